"""Kernels that count responses into score tables and reshape them.

Tables are int32 [data set, group, level, score, category, item], where a level is a value of the
second stratifying variable.
"""

import numpy as np
from numpy.typing import NDArray

from difdb.compiled import kernel
from difdb.lanes import LANES, Lanes, any_lane, fill, lesser, load, store, where
from difdb.records.arrays import Floats, Indices, Integers, Mask
from difdb.records.statistics import Status

Counts = NDArray[np.int32]

# With fewer complete persons than this, and under half of a group, a test would miss most DIF.
FEWEST_COMPLETE = 100


@kernel
def count_by_anchor_score(
    responses: NDArray[np.int8],
    groups: NDArray[np.int8],
    levels: Integers,
    anchors: Mask,
    has_missing: bool,
    counts: Counts,
) -> None:
    """Count each answer of the persons who answered every anchor. `levels` may be empty."""
    sets, persons, items = responses.shape
    _, group_count, level_count, scores, categories, _ = counts.shape
    # Right answers add up many at a time, and the wrong ones are what they leave.
    adding = categories == 2 and not has_missing
    for data_set in range(sets):
        for person in range(persons):
            points, signs, highest = np.int32(0), np.int8(0), np.int8(0)
            for item in range(items):
                answer = np.int8(responses[data_set, person, item] * anchors[data_set, item])
                points = np.int32(points + answer)
                signs = np.int8(signs | answer)
                highest = max(highest, responses[data_set, person, item])
            group, score = int(groups[person]), int(points)
            level = levels[data_set, person] if levels.size else 0
            if signs < 0 or level < 0:
                continue
            if score >= scores or highest >= categories:
                raise ValueError("A response is beyond its item's categories.")
            if adding:
                counts[data_set, group, level, score, 0, 0] += 1
                for item in range(items):
                    counts[data_set, group, level, score, 1, item] += responses[
                        data_set, person, item
                    ]
            else:
                for item in range(items):
                    answer = responses[data_set, person, item]
                    counts[data_set, group, level, score, np.uint8(max(answer, 0)), item] += (
                        answer >= 0
                    )
        for group in range(group_count if adding else 0):
            for level in range(level_count):
                for score in range(scores):
                    total = counts[data_set, group, level, score, 0, 0]
                    for item in range(items if total else 0):
                        passes = counts[data_set, group, level, score, 1, item]
                        counts[data_set, group, level, score, 0, item] = total - passes


@kernel
def screen(counts: Counts, group_sizes: Indices, status: Floats, persons: Floats) -> None:
    """Find the items that no method can test. `counts` has levels and scores on one axis.

    `group_sizes` is 0 for a group where missing answers cannot be what leaves persons out.
    """
    sets, groups, strata, categories, width = counts.shape
    for data_set in range(sets):
        for first in range(0, width, LANES):
            everyone, smallest, thinned = fill(0), fill(np.inf), fill(0)
            answers, squares = fill(0), fill(0)
            for group in range(groups):
                size = fill(0)
                for category in range(categories):
                    count = fill(0)
                    for stratum in range(strata):
                        count += load(counts, (data_set, group, stratum, category, first))
                    size += count
                    answers += count * category
                    squares += count * category * category
                everyone += size
                smallest = lesser(smallest, size)
                thinned += size < min(group_sizes[group] / 2, FEWEST_COMPLETE)
            mean = answers / everyone
            found = where(mean * answers == squares, Status.CONSTANT_ITEM.value, Status.OK.value)
            found = where(smallest == 0, Status.EMPTY_GROUP.value, found)
            if any_lane(thinned):
                found = where(thinned, Status.TOO_MANY_MISSING.value, found)
            store(status, (data_set, first), found)
            store(persons, (data_set, first), everyone)


@kernel
def moments(
    counts: Counts, data_set: int, group: int, stratum: int, first: int
) -> tuple[Lanes, Lanes, Lanes]:
    """A group's persons in one stratum, and the sum and the sum of squares of their responses."""
    persons = points = squares = fill(0)
    for category in range(counts.shape[3]):
        count = load(counts, (data_set, group, stratum, category, first))
        persons += count
        points += count * category
        squares += count * (category * category)
    return persons, points, squares
