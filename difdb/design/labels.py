"""`[labels]`: printed names, which no result depends on."""

from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import Field

from difdb.design.validation import Section
from difdb.errors import InputError, suggest
from difdb.model.study import RESERVED_NAMES

_Names = dict[str, Annotated[str, Field(min_length=1, max_length=200)]]


class Labels(Section):
    """The names to print in tables, figures and reports. Changing them changes no result."""

    factors: _Names = Field(default={})
    """For each factor, as { n = "Persons in each group" }."""
    levels: dict[str, _Names] = Field(default={})
    """For a factor's levels, as levels.share = { 9 = "9%" }."""
    analyses: _Names = Field(default={})
    """For each analysis or rule."""


def check_labels(
    labels: Labels, levels: Mapping[str, Collection[str]], analyses: Collection[str]
) -> None:
    _check("labels.factors", labels.factors, levels, RESERVED_NAMES)
    _check("labels.analyses", labels.analyses, analyses)
    for factor, printed in labels.levels.items():
        if factor not in levels:
            raise InputError(
                f"labels.levels: there is no factor {factor!r}. {suggest(factor, levels)}"
            )
        _check(f"labels.levels.{factor}", printed, levels[factor])


def _check(
    key: str, printed: Mapping[str, str], names: Collection[str], reserved: Collection[str] = ()
) -> None:
    """Two things with one printed name could not be told apart in a table."""
    for name in printed:
        if name not in names:
            raise InputError(f"{key}: there is no {name!r}. {suggest(name, names)}")
    seen = set(reserved)
    for name in names:
        label = printed.get(name, name)
        if label in seen:
            raise InputError(f"{key}: {label!r} would name two things. Give {name} another label.")
        seen.add(label)
