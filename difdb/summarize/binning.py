"""Rates along a scale with too many values to plot: the size of DIF, or a fine factor.

Values are joined before anything is averaged, so each joined rate has its true error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log10
from statistics import fmean

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.model.arrays import Indices
from difdb.model.levels import Level
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.model.table import Table
from difdb.store.items import read_item_columns
from difdb.store.layouts import ItemColumns
from difdb.store.replications import read_replications
from difdb.summarize.filters import Filter, tidy
from difdb.summarize.questions import Question
from difdb.summarize.rates import Summary, rate_table
from difdb.summarize.selection import Key, Selection

_DETECTION = Filter("kind", "in", ("detection",))
_MOST_LEVELS = 40
_RUNS_OF_LEVELS = 15
_MOST_STEPS = 12
# The scale is chosen from a sample of the tests. Any item that lies beyond it still has its row.
_CONDITIONS_SAMPLED = 100
_REDRAWN_TESTS_SAMPLED = 10


@dataclass(frozen=True)
class BySize:
    column: str
    """p_difference or unsigned_area."""
    step: float
    rates: Table
    """By `dif_type` and by the column's absolute value, rounded to a multiple of `step`."""


@dataclass(frozen=True)
class _Rounding(Selection):
    step: float

    def group_items(self, items: ItemColumns) -> tuple[Indices, list[Key]]:
        """Filters see the true sizes, and groups the rounded ones."""
        selected = (
            Selection((), self.filters, group_columns=self.group_columns).group_items(items)[0] >= 0
        )
        sizes = np.round(np.abs(items[self.by[-1]]) / self.step) * self.step
        rounded = {**items, self.by[-1]: sizes, "is_dif": selected}
        return Selection(self.by, (_DETECTION,)).group_items(rounded)


@dataclass(frozen=True)
class _Joining(Selection):
    joined: dict[StoredCondition, list[Key]]
    mixed: list[str]

    def conditions(self, study: StoredStudy) -> dict[StoredCondition, list[Key]]:
        return self.joined

    def mixed_factors(self, study: StoredStudy) -> list[str]:
        return self.mixed


def join_levels(question: Question) -> Question | None:
    """Ask for runs of neighbouring levels, if the last `by` is a factor with too many numbers."""
    selection = question.selection
    if not selection.by or selection.by[-1] not in (each.name for each in question.study.factors):
        return None
    levels = {key[-1] for keys in question.conditions.values() for key in keys}
    if len(levels) <= _MOST_LEVELS or not all(isinstance(x, int | float) for x in levels):
        return None
    runs = np.array_split(np.array(sorted(levels), object), _RUNS_OF_LEVELS)
    means = {level: tidy(fmean(run)) for run in runs for level in run}
    joined = {
        condition: list(dict.fromkeys((*key[:-1], means[key[-1]]) for key in keys))
        for condition, keys in question.conditions.items()
    }
    coarse = tuple(Level(str(mean), mean, None) for mean in sorted(set(means.values())))
    factors = (
        replace(each, levels=coarse) if each.name == selection.by[-1] else each
        for each in question.study.factors
    )
    return replace(
        question,
        study=replace(question.study, factors=tuple(factors)),
        selection=_Joining(
            selection.by,
            selection.filters,
            joined,
            selection.mixed_factors(question.study),
            group_columns=selection.group_columns,
        ),
    )


def detection_by_size(
    connection: sa.Connection, question: Question, summary: Summary
) -> BySize | None:
    """Size is the p-value difference; or the area if curves cross, as their differences cancel."""
    with_dif = [each for each in question.conditions if each.facts["dif_item_share"] != 0]
    types, differences, areas = _sample_dif(connection, with_dif)
    column, sizes = "p_difference", np.abs(differences.astype(float))
    if (types != "uniform").any() and not np.isnan(areas.astype(float)).any():
        column, sizes = "unsigned_area", areas.astype(float)
    if not (largest := float(np.nan_to_num(sizes).max(initial=0))):
        return None
    power = 10.0 ** floor(log10(largest / _MOST_STEPS))
    step = next(each * power for each in (1, 2, 5, 10) if each * power * _MOST_STEPS >= largest)
    filters, free = question.selection.filters, question.selection.group_columns
    selection = _Rounding(("dif_type", column), (*filters, _DETECTION), step, group_columns=free)
    return BySize(
        column, step, rate_table(connection, [replace(question, selection=selection)], summary)
    )


def _sample_dif(
    connection: sa.Connection, conditions: Sequence[StoredCondition]
) -> NDArray[np.object_]:
    """[3, item]: the type, p-value difference and unsigned area of some items with DIF."""
    names = ("dif_type", "p_difference", "unsigned_area")
    found = [np.empty((len(names), 0), object)]
    for condition in conditions[:: ceil(len(conditions) / _CONDITIONS_SAMPLED) or 1]:
        run = read_replications(connection, condition, after=0, count=_REDRAWN_TESTS_SAMPLED)
        if test_ids := np.unique(run.test_ids).tolist():
            items = read_item_columns(connection, test_ids, names)
            found.append(np.array([items[x][items["dif_type"] != "none"] for x in names], object))
    return np.concatenate(found, axis=1)
