"""A study whose rates were found elsewhere: in a paper, or by another program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from difdb.model.study import Analysis

MOST_CONDITIONS = 99_999
# The item columns that an imported rate may have
ITEM_TEXTS = ("item", "block", "dif_type")
ITEM_NUMBERS = (
    *("form", "a", "b", "c", "a_difference", "b_difference"),
    *("p_difference", "signed_area", "unsigned_area"),
)


@dataclass(frozen=True)
class ExternalRate:
    analysis: str
    alpha: float | None
    is_dif: bool
    rate: float
    variance: float
    replications: int
    tests: int
    item_columns: Mapping[str, Any]
    """Those that are known. With `item`, the rate is of that one item."""


@dataclass(frozen=True)
class ExternalCondition:
    levels: Mapping[str, str]
    facts: Mapping[str, Any]
    """Those that are known."""
    rates: Sequence[ExternalRate]


@dataclass(frozen=True)
class ExternalStudy:
    name: str
    citation: str
    description: str
    analyses: Sequence[Analysis]
    conditions: Sequence[ExternalCondition]
    document: str
    """TOML with every row in it, from which the study is imported again."""
    notes: Sequence[str] = ()
    """What was assumed in reading it."""

    @property
    def alphas(self) -> list[float]:
        found = (each.alpha for condition in self.conditions for each in condition.rates)
        return [alpha for alpha in dict.fromkeys(found) if alpha is not None]
