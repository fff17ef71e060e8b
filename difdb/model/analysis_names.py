"""The names of the analyses that a factor makes out of one, such as mh.purified-true."""

import re
from collections.abc import Collection, Mapping

from difdb.model.levels import Level, as_number

_BEFORE_LEVEL = r"\.([A-Za-z_]\w*)-"


def name_with_levels(name: str, labels: Mapping[str, str]) -> str:
    for factor, label in labels.items():
        name += f".{factor}-" + re.sub(r"[^\w.+-]", "_", label)
    return name


def levels_in_name(name: str) -> dict[str, int | float | str]:
    """By factor, the level as tables show it."""
    _, *parts = re.split(_BEFORE_LEVEL, name)
    labels = dict(zip(parts[::2], parts[1::2], strict=True))
    return {factor: Level(x, as_number(x), None).value for factor, x in labels.items()}


def without_levels(name: str, factors: Collection[str]) -> str:
    """Such as mh for mh.purified-true, where the level of `purified` stands beside the name."""
    stem, *parts = re.split(_BEFORE_LEVEL, name)
    labels = zip(parts[::2], parts[1::2], strict=True)
    return name_with_levels(stem, {x: label for x, label in labels if x not in factors})
