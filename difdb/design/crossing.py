"""Which combinations of levels are the design's cells, and which get other replications."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from difdb.design import limits
from difdb.design.factors import Factors, Labels
from difdb.design.language import Crossing
from difdb.errors import InputError, suggest

Pattern = Mapping[str, set[str]]


def list_cells(factors: Factors, crossing: Crossing) -> list[Labels]:
    """Give the cells, with the first factor changing slowest."""
    axes = _axes(factors, crossing.together)
    scenarios = _patterns(factors, crossing.scenarios, "scenarios")
    # Each scenario is crossed by itself, so that a few may be picked from a vast grid.
    crossings = [
        [[step for step in axis if _matches(step, scenario)] for axis in axes]
        for scenario in scenarios or [{}]
    ]
    counts = [math.prod(map(len, each)) for each in crossings]
    limits.check_limit(sum(counts), limits.CELLS, "The factors make {} cells", "Use fewer levels.")
    if 0 in counts:
        raise _no_match("scenarios", counts.index(0))
    cells = {}
    for steps in (steps for each in crossings for steps in product(*each)):
        labels = {name: label for step in steps for name, label in step.items()}
        ordered = {name: labels[name] for name in factors.levels}
        cells[tuple(ordered.values())] = ordered
    kept: list[Labels] = list(cells.values())
    for index, pattern in enumerate(_patterns(factors, crossing.exclude, "exclude")):
        if not any(_matches(cell, pattern) for cell in cells.values()):
            raise _no_match("exclude", index)
        kept = [cell for cell in kept if not _matches(cell, pattern)]
    if not kept:
        raise InputError("crossing.exclude leaves no cells. Exclude fewer.")
    return kept


def override_replications(
    factors: Factors, crossing: Crossing, cells: Sequence[Labels], counts: Sequence[int]
) -> list[int]:
    """Give each cell's replications after the overrides."""
    counts = list(counts)
    patterns = _patterns(factors, [each.where for each in crossing.replications], "replications")
    for index, pattern in enumerate(patterns):
        matching = [place for place, cell in enumerate(cells) if _matches(cell, pattern)]
        if not matching:
            raise _no_match("replications", index)
        for place in matching:
            counts[place] = crossing.replications[index].count
    return counts


def _axes(factors: Factors, together: Sequence[Sequence[str]]) -> list[list[Labels]]:
    partners: dict[str, Sequence[str]] = {}
    for names in together:
        for name in names:
            _check_factor(factors, name, "crossing.together")
            if name in partners:
                raise InputError(
                    f"crossing.together has {name} twice. Put its partners in one list."
                )
            partners[name] = names
        if len({len(factors.levels[name]) for name in names}) > 1:
            counts = " and ".join(f"{name} has {len(factors.levels[name])}" for name in names)
            raise InputError(
                f"crossing.together needs as many levels in each factor, but {counts}."
            )
    sets = dict.fromkeys(tuple(partners.get(name, [name])) for name in factors.levels)
    return [
        [
            dict(zip(names, labels, strict=True))
            for labels in zip(*(factors.levels[name] for name in names), strict=True)
        ]
        for names in sets
    ]


def _patterns(
    factors: Factors, given: Sequence[Mapping[str, Any]], list_name: str
) -> list[Pattern]:
    patterns: list[Pattern] = []
    for number, entry in enumerate(given, 1):
        key, pattern = f"crossing.{list_name}[{number}]", {}
        for name, labels in entry.items():
            _check_factor(factors, name, key)
            labels = labels if isinstance(labels, list) else [labels]
            pattern[name] = {factors.find_label(name, label, key) for label in labels}
        patterns.append(pattern)
    return patterns


def _check_factor(factors: Factors, name: str, key: str) -> None:
    if name not in factors.levels:
        raise InputError(
            f"{key} names {name!r}, which is no factor. {suggest(name, factors.levels)}"
        )


def _matches(labels: Labels, pattern: Pattern) -> bool:
    return all(labels[name] in wanted for name, wanted in pattern.items() if name in labels)


def _no_match(list_name: str, index: int) -> InputError:
    return InputError(f"crossing.{list_name}[{index + 1}] matches no cell. Correct or remove it.")
