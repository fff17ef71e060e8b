"""Kernels that make one score table from another: other scores, half samples, thick strata."""

import numpy as np
from numpy.typing import NDArray

from difdb.compiled import kernel
from difdb.methods.scores.counting import Counts

EQUAL_WIDTH, EQUAL_COUNT, MIN_CELL = range(3)


@kernel
def add_own_response(counts: Counts, weights: NDArray[np.int8], moved: Counts) -> None:
    """Add each item's response, times its weight of -1, 0 or 1, to the score it is matched on."""
    sets, groups, levels, scores, categories, _ = counts.shape
    for data_set in range(sets):
        for group in range(groups):
            for level in range(levels):
                for score in range(scores):
                    for category in range(categories):
                        for weight in range(-1, 2):
                            target = score + weight * category
                            if not 0 <= target < scores:
                                continue
                            for item in range(weights.shape[1]):
                                moved[data_set, group, level, target, category, item] += counts[
                                    data_set, group, level, score, category, item
                                ] * (weights[data_set, item] == weight)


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
def _split_equally(persons: NDArray[np.int64], rule: int, count: int, strata: Counts) -> None:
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
def _split_by_cells(cells: NDArray[np.int64], fewest: int, strata: Counts) -> None:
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
