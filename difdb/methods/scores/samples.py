"""Who enters each item's test, and whether they allow one."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.methods.interface import once
from difdb.methods.scores.count_kernels import Counts, count_answers
from difdb.methods.scores.estimated_scores import RaschItems, fit_items
from difdb.methods.scores.matching_options import ScoreOptions
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import Status
from difdb.numerics.compiling import kernel

# With fewer complete persons than this, and under half of a group, a test would miss most DIF.
_FEWEST_COMPLETE = 100


@dataclass(eq=False, kw_only=True)
class MatchedSample:
    """Persons with their matching score for each item: a ScoreTable or a ScoreList."""

    status: NDArray[np.uint8]
    """[data set, item]. Not OK where no method could test the item."""
    persons: Floats
    """[data set, item]."""
    persons_in_whole: Floats
    """As `persons`, before any were left out for their score."""
    anchors: Mask
    categories: Integers
    stretch: Floats
    """[data set, group, level]. How many times as long the score's scale is, on average, as the
    part of it that a person answered. 1 without estimated scores."""
    is_weighted: bool
    notes: tuple[str, ...] = ()
    shared: dict[Hashable, Any] = field(default_factory=dict, init=False)
    """Work that analyses of this sample have in common. Nothing in it may refer back to the sample,
    or that would outlive its batch."""

    @property
    def group_count(self) -> int:
        return int(self.stretch.shape[1])

    @property
    def level_count(self) -> int:
        return int(self.stretch.shape[2])


def screen(
    by_response: Counts, items: int, sizes: Integers | None = None
) -> tuple[Floats, NDArray[np.uint8]]:
    """Give each item's persons and status, from counts[data set, group, category, item].

    The groups' `sizes` are given where missing responses leave persons out.
    """
    sets, groups = by_response.shape[:2]
    persons, status = np.empty((sets, items)), np.empty((sets, items), np.uint8)
    _find_untestable(
        by_response, np.zeros(groups, np.int64) if sizes is None else sizes, persons, status
    )
    return persons, status


@kernel
def _find_untestable(
    by_response: Counts, sizes: Integers, persons: Floats, status: NDArray[np.uint8]
) -> None:
    _, groups, categories, _ = by_response.shape
    for data_set, item in np.ndindex(status.shape):
        everyone, commonest, is_empty, is_thinned = 0, 0, False, False
        for group in range(groups):
            size = 0
            for category in range(categories):
                size += by_response[data_set, group, category, item]
            everyone += size
            is_empty |= size == 0
            is_thinned |= size < min(sizes[group] / 2, _FEWEST_COMPLETE)
        for category in range(categories):
            total = 0
            for group in range(groups):
                total += by_response[data_set, group, category, item]
            commonest = max(commonest, total)
        persons[data_set, item] = everyone
        if is_thinned:
            status[data_set, item] = Status.TOO_MANY_MISSING.value
        elif is_empty:
            status[data_set, item] = Status.EMPTY_GROUP.value
        elif commonest == everyone:
            status[data_set, item] = Status.CONSTANT_ITEM.value
        else:
            status[data_set, item] = Status.OK.value


def with_missing_scored(data: DataSets, options: ScoreOptions) -> DataSets:
    """Give the data with skipped items scored 0, if the options ask for that."""
    if not (data.has_missing and options.missing == "zero"):
        return data
    return once(
        data.shared,
        "missing as zero",
        lambda: replace(data, responses=np.maximum(data.responses, 0), has_missing=False),
    )


def rasch_items(data: DataSets) -> RaschItems:
    return once(data.shared, "rasch", lambda: fit_items(data.responses, data.categories))


def without_unseen(data: DataSets, anchors: Mask) -> tuple[Mask, tuple[str, ...]]:
    """Take the items that some group never answered out of the matching, and say which."""
    unseen = anchors & (answer_counts(data).min(axis=1) == 0)
    if not unseen.any():
        return anchors, ()
    names = ", ".join(np.array(data.item_names)[unseen.any(axis=0)])
    return anchors & ~unseen, (f"left out of the matching, as a group never answered: {names}.",)


def group_sizes(data: DataSets) -> Integers:
    def count() -> Integers:  # np.bincount would first copy the groups, at eight times their size
        groups = range(int(data.groups.max(initial=1)) + 1)
        return np.array([np.count_nonzero(data.groups == group) for group in groups], np.int64)

    return once(data.shared, "group sizes", count)


def answer_counts(data: DataSets) -> Counts:
    """[data set, group, item]."""

    def count() -> Counts:
        sets, _, items = data.responses.shape
        answers = np.zeros((sets, len(group_sizes(data)), items), np.int32)
        count_answers(data.responses, data.groups, answers)
        return answers

    return once(data.shared, "answers", count)
