"""Kernels that count responses into a score table.

Counts are [data set, group, level, score, category, item], where a level is a booklet or a value of
the second stratifying variable. They are whole numbers, or sums of sampling weights.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Integers, Mask
from difdb.model.datasets import GroupCodes
from difdb.numerics.compiling import kernel

Counts = NDArray[Any]


class Persons(NamedTuple):
    """Arrays that are empty do not apply."""

    responses: NDArray[np.int8]
    """[data set, person, item]."""
    groups: GroupCodes
    """[person]."""
    levels: Integers
    """[data set, person]. Negative where unknown."""
    criterion: Integers
    """[data set, person]. An external score's place on the table's axis; negative where unknown."""
    weights: NDArray[Any]
    """[person], of the same type as the counts."""
    has_missing: bool


@kernel
def count_complete_persons(persons: Persons, anchors: Mask, counts: Counts) -> None:
    """Count the answers of the persons who answered every anchor, by their score on the anchors."""
    responses, groups, levels, criterion, weights, has_missing = persons
    sets, person_count, items = responses.shape
    _, _, _, scores, categories, _ = counts.shape
    # Right answers add up many at a time, and the wrong ones are what they leave.
    only_passes = categories == 2 and not has_missing and not weights.size
    for data_set in range(sets):
        for person in range(person_count):
            # The narrow types let the processor take many items in one step.
            points, signs, highest = np.int32(0), np.int8(0), np.int8(0)
            for item in range(items):
                answer = np.int8(responses[data_set, person, item] * anchors[data_set, item])
                points = np.int32(points + answer)
                signs = np.int8(signs | answer)
                highest = max(highest, responses[data_set, person, item])
            group = int(groups[person])
            score = criterion[data_set, person] if criterion.size else int(points)
            level = levels[data_set, person] if levels.size else 0
            if signs < 0 or level < 0 or score < 0:
                continue
            if score >= scores or highest >= categories:
                raise ValueError("A response is beyond its item's categories.")
            if only_passes:
                counts[data_set, group, level, score, 0, 0] += 1
                for item in range(items):
                    answer = responses[data_set, person, item]
                    counts[data_set, group, level, score, 1, item] += answer
            else:
                weight = weights[person] if weights.size else 1
                for item in range(items):
                    answer = responses[data_set, person, item]
                    category = np.uint8(max(answer, 0))
                    counts[data_set, group, level, score, category, item] += weight * (answer >= 0)
        if only_passes:
            _fill_in_fails(counts[data_set], items)


@kernel
def _fill_in_fails(counts: Counts, items: int) -> None:
    """Each row of fails begins with the number of persons at that score."""
    rows = counts.reshape(-1, 2, counts.shape[-1])
    for row in range(len(rows)):
        persons = rows[row, 0, 0]
        if persons:
            for item in range(items):
                rows[row, 0, item] = persons - rows[row, 1, item]


@kernel
def add_own_response(counts: Counts, shifted: Mask, sign: int, moved: Counts) -> None:
    """Add each `shifted` item's response, times `sign`, to the score that it is matched on."""
    sets, groups, levels, scores, categories, _ = counts.shape
    for data_set, group, level in np.ndindex(sets, groups, levels):
        for score in range(scores):
            for category in range(categories):
                source = score - sign * category
                exists = np.int32(0 <= source < scores)
                source = min(max(source, 0), scores - 1)
                for item in range(shifted.shape[1]):
                    stays = counts[data_set, group, level, score, category, item]
                    comes = counts[data_set, group, level, source, category, item] * exists
                    count = comes if shifted[data_set, item] else stays
                    moved[data_set, group, level, score, category, item] = count


@kernel
def add_margins(counts: Counts, by_score: Counts, by_response: Counts) -> None:
    """Fill by_score[set, level, score, item] and by_response[set, group, category, item]."""
    sets, groups, levels, scores, categories, width = counts.shape
    for data_set, group, level in np.ndindex(sets, groups, levels):
        for score in range(scores):
            for category in range(categories):
                for item in range(width):
                    count = counts[data_set, group, level, score, category, item]
                    by_score[data_set, level, score, item] += count
                    by_response[data_set, group, category, item] += count


@kernel
def count_answers(responses: NDArray[np.int8], groups: GroupCodes, answers: Counts) -> None:
    """Count who answered each item, in answers[data set, group, item]."""
    sets, persons, items = responses.shape
    for data_set in range(sets):
        for person in range(persons):
            group = int(groups[person])
            for item in range(items):
                answers[data_set, group, item] += responses[data_set, person, item] >= 0
