"""Kernels that make one score table from another: other scores, half samples, thick strata."""

import numpy as np

from difdb.compiled import kernel
from difdb.methods.scores.counting import Counts
from difdb.records.arrays import Integers, Mask

EQUAL_WIDTH, EQUAL_COUNT, MIN_CELL = range(3)


@kernel
def add_own_response(counts: Counts, shifted: Mask, sign: int, moved: Counts) -> None:
    """Add each `shifted` item's response, times `sign`, to the score that it is matched on."""
    sets, groups, levels, scores, categories, _ = counts.shape
    for data_set in range(sets):
        for group in range(groups):
            for level in range(levels):
                for score in range(scores):
                    for category in range(categories):
                        source = score - sign * category
                        within = np.int32(0 <= source < scores)
                        source = min(max(source, 0), scores - 1)
                        for item in range(shifted.shape[1]):
                            stays = counts[data_set, group, level, score, category, item]
                            comes = counts[data_set, group, level, source, category, item] * within
                            moved[data_set, group, level, score, category, item] = (
                                comes if shifted[data_set, item] else stays
                            )


@kernel
def keep_half(counts: Counts, low: bool, half: Counts) -> None:
    """Keep the scores below each item's mean matching score, or those at or above it."""
    sets, groups, levels, scores, categories, width = counts.shape
    for data_set in range(sets):
        persons, points = np.zeros(width), np.zeros(width)
        for group in range(groups):
            for level in range(levels):
                for score in range(scores):
                    for category in range(categories):
                        for item in range(width):
                            count = float(counts[data_set, group, level, score, category, item])
                            persons[item] += count
                            points[item] += count * score
        for group in range(groups):
            for level in range(levels):
                for score in range(scores):
                    for category in range(categories):
                        for item in range(width):
                            kept = (score * persons[item] < points[item]) == low
                            half[data_set, group, level, score, category, item] = (
                                counts[data_set, group, level, score, category, item] * kept
                            )


@kernel
def _split_equally(persons: Integers, rule: int, count: int, strata: Counts) -> None:
    lowest, highest, everyone = len(persons), 0, 0
    for score in range(len(persons)):
        if persons[score]:
            lowest, highest, everyone = min(lowest, score), score, everyone + persons[score]
    below = 0
    for score in range(lowest, highest + 1):
        if rule == EQUAL_WIDTH:
            strata[score] = (score - lowest) * count // (highest - lowest + 1)
        else:  # persons with one score stay together, where their middle rank falls
            strata[score] = (2 * below + persons[score]) * count // (2 * everyone)
        below += persons[score]


@kernel
def _split_by_cells(cells: Integers, fewest: int, strata: Counts) -> None:
    """Close a stratum, from the lowest score up, once every cell in use has enough persons."""
    scores, cell_count = cells.shape
    used, held = np.zeros(cell_count, np.int64), np.zeros(cell_count, np.int64)
    for score in range(scores):
        for cell in range(cell_count):
            used[cell] += cells[score, cell]
    stratum = 0
    for score in range(scores):
        strata[score] = stratum
        full = True
        for cell in range(cell_count):
            held[cell] += cells[score, cell]
            full &= held[cell] >= fewest or used[cell] == 0
        if full:
            stratum += 1
            for cell in range(cell_count):
                held[cell] = 0
    for score in range(scores):  # what is left over at the top joins the last full stratum
        strata[score] = min(strata[score], max(stratum - 1, 0))


@kernel
def thicken(counts: Counts, rule: int, size: int, thick: Counts) -> None:
    """Join neighbouring scores, within each level. `size` is a count of strata or of persons."""
    sets, groups, levels, scores, categories, width = counts.shape
    persons, strata = np.zeros(scores, np.int64), np.zeros(scores, np.int32)
    cells = np.zeros((scores, groups * categories), np.int64)
    for data_set in range(sets):
        for level in range(levels):
            for item in range(width):
                for score in range(scores):
                    persons[score] = 0
                    for group in range(groups):
                        for category in range(categories):
                            count = counts[data_set, group, level, score, category, item]
                            cells[score, group * categories + category] = count
                            persons[score] += count
                if rule == MIN_CELL:
                    _split_by_cells(cells, size, strata)
                else:
                    _split_equally(persons, rule, size, strata)
                for score in range(scores):
                    if persons[score] == 0:
                        continue
                    for group in range(groups):
                        for category in range(categories):
                            thick[data_set, group, level, strata[score], category, item] += cells[
                                score, group * categories + category
                            ]
