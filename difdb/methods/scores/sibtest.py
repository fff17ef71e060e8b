"""SIBTEST (Shealy and Stout, 1993) and crossing SIBTEST with the chi-square of Chalmers (2018)."""

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import (
    LANES,
    Lanes,
    absolute,
    fill,
    greater,
    lesser,
    load,
    root,
    store,
    where,
)
from difdb.methods.scores import SibtestOptions, results
from difdb.methods.scores.counting import Counts, moments
from difdb.methods.scores.reliability import MEAN, RELIABILITY, true_score_lines
from difdb.methods.scores.results import size_class
from difdb.methods.scores.tables import ScoreTable, on_score_table
from difdb.records.arrays import Floats
from difdb.records.statistics import ItemStatistics, Status

# `cells` is [group, score, quantity, lane] and `strata` is [level, score, quantity, lane].
_PERSONS, _ITEM_MEAN, _MEAN_VARIANCE = range(3)
_WEIGHT, _DIFFERENCE, _VARIANCE, _LINE_WEIGHT = range(4)
# `items` is [quantity, data set, item].
_LOWEST_SCORE, _IS_BINARY = range(2)

Rules = tuple[int, bool, bool]
"""The options min_cell, whether cells must vary, and correct."""


@on_score_table
def sibtest(table: ScoreTable, options: SibtestOptions) -> ItemStatistics:
    """Beta, reference minus focal and so positive against the focal group, and its chi-square."""
    return table.run(_test, *_inputs(table, options), False, details=("strata",))


@on_score_table
def crossing_sibtest(table: ScoreTable, options: SibtestOptions) -> ItemStatistics:
    """The unsigned difference of the betas on the two sides of the crossing, and a chi-square."""
    details, lacks = ("strata", "crossing"), ("effect_class",)
    return table.run(_test, *_inputs(table, options), True, details=details, lacks=lacks)


def _inputs(table: ScoreTable, options: SibtestOptions) -> tuple[object, ...]:
    sets, groups, levels, scores, categories, width = table.whole.shape
    # The regression of true on observed scores is everyone's, even when half of them are tested.
    whole = table.whole.reshape(sets, groups, levels * scores, categories, width)
    lines = np.full((2, sets, groups, levels, width), np.nan)
    true_score_lines(whole, table.anchors, options.guessing, lines)
    items, anchors = np.zeros((2, sets, width)), table.anchors
    if options.guessing:
        matching_items = anchors.sum(axis=1, keepdims=True) - anchors
        items[_LOWEST_SCORE, :, : anchors.shape[1]] = options.guessing * matching_items
    items[_IS_BINARY, :, : anchors.shape[1]] = table.categories <= 2
    rules = options.min_cell, options.cells == "varying", options.correct
    return whole, table.strata, lines, items, rules


@kernel
def _describe_cells(whole: Counts, at: tuple[int, int, int], cells: Floats) -> tuple[Lanes, ...]:
    """Fill `cells` for one level. Give its persons, and the lowest and highest score seen."""
    data_set, level, first = at
    scores = cells.shape[1]
    everyone, lowest, highest = fill(0), fill(np.inf), fill(-1)
    for score in range(scores):
        for group in range(2):
            n, points, squares = moments(whole, data_set, group, level * scores + score, first)
            store(cells, (group, score, _PERSONS, 0), n)
            store(cells, (group, score, _ITEM_MEAN, 0), points / n)
            mean_variance = (n * squares - points * points) / (n * n * (n - 1))
            store(cells, (group, score, _MEAN_VARIANCE, 0), mean_variance)
            everyone += n
            lowest, highest = lesser(lowest, where(n, score, np.inf)), where(n, score, highest)
    return everyone, lowest, highest


@kernel
def _correction(cells: Floats, score: int, lines: Floats, at: tuple[int, int, int]) -> Lanes:
    """What moving both groups to their mean true score adds to the difference; NaN if unknown."""
    data_set, level, first = at
    if score == 0 or score == cells.shape[1] - 1:
        return fill(np.nan)
    slopes = gap = fill(0)
    for group in range(2):
        mean = load(lines, (MEAN, data_set, group, level, first))
        reliability = load(lines, (RELIABILITY, data_set, group, level, first))
        above = load(cells, (group, score + 1, _ITEM_MEAN, 0))
        slopes += (above - load(cells, (group, score - 1, _ITEM_MEAN, 0))) / (2 * reliability)
        gap = mean + reliability * (score - mean) - gap
    return slopes * gap / 2


@kernel
def _compare_level(
    tables: tuple[Counts, Counts],
    at: tuple[int, int, int],
    lines: Floats,
    lowest_score: Lanes,
    rules: Rules,
    scratch: tuple[Floats, Floats],
) -> None:
    """Fill one level's strata. Those that are not used get a weight and a difference of 0."""
    (whole, sample), (data_set, level, first), (cells, strata) = tables, at, scratch
    min_cell, must_vary, correct = rules
    everyone, lowest, highest = _describe_cells(whole, at, cells)
    scores = cells.shape[1]
    for score in range(scores):
        reference = moments(sample, data_set, 0, level * scores + score, first)[0]
        focal = moments(sample, data_set, 1, level * scores + score, first)[0]
        reference_variance = load(cells, (0, score, _MEAN_VARIANCE, 0))
        focal_variance = load(cells, (1, score, _MEAN_VARIANCE, 0))
        difference = load(cells, (0, score, _ITEM_MEAN, 0)) - load(cells, (1, score, _ITEM_MEAN, 0))
        if correct:
            difference += _correction(cells, score, lines, at)
        used = (lesser(reference, focal) >= min_cell) * (absolute(difference) >= 0)
        used *= lowest_score <= score
        larger, on_line = greater(reference, focal), used
        if must_vary:  # as in R's mirt, whose line also passes through the large unused strata
            used *= (reference_variance * focal_variance > 0) * (lowest < score) * (highest > score)
            on_line = reference * focal * (larger / everyone > 0.01)
        variance = where(used, reference_variance + focal_variance, 0)
        store(strata, (level, score, _WEIGHT, 0), where(used, reference + focal, 0))
        store(strata, (level, score, _DIFFERENCE, 0), where(used, difference, 0))
        store(strata, (level, score, _VARIANCE, 0), variance)
        store(strata, (level, score, _LINE_WEIGHT, 0), where(on_line, larger, 0))


@kernel
def _crossing(strata: Floats) -> Lanes:
    """The root of the weighted line through the differences; infinite if it has none."""
    weights = x = y = xx = xy = fill(0)
    for level in range(strata.shape[0]):
        for score in range(strata.shape[1]):
            weight = load(strata, (level, score, _LINE_WEIGHT, 0))
            difference = load(strata, (level, score, _DIFFERENCE, 0))
            weights, x, y = weights + weight, x + weight * score, y + weight * difference
            xx, xy = xx + weight * (score * score), xy + weight * difference * score
    spread = weights * xx - x * x
    slope = (weights * xy - x * y) / spread
    return where(
        (spread > 1e-12 * x * x) * (absolute(slope) > 1e-10), (x - y / slope) / weights, np.inf
    )


@kernel
def _add_sides(strata: Floats, crossing: Lanes) -> tuple[Lanes, ...]:
    """Give the strata in use, then beta and its variance up to the crossing, and above it."""
    used = weights = low = low_variance = high = high_variance = fill(0)
    for level in range(strata.shape[0]):
        for score in range(strata.shape[1]):
            weight, is_low = load(strata, (level, score, _WEIGHT, 0)), crossing >= score
            part = weight * load(strata, (level, score, _DIFFERENCE, 0))
            variance = weight * weight * load(strata, (level, score, _VARIANCE, 0))
            used, weights = used + (weight > 0), weights + weight
            low, low_variance = low + is_low * part, low_variance + is_low * variance
            high += (1 - is_low) * part
            high_variance += (1 - is_low) * variance
    square = weights * weights
    return used, low / weights, low_variance / square, high / weights, high_variance / square


@kernel
def _test(
    whole: Counts,
    sample: Counts,
    lines: Floats,
    items: Floats,
    rules: Rules,
    crosses: bool,
    values: Floats,
) -> None:
    _, sets, _, levels, width = lines.shape
    scores = whole.shape[2] // levels
    cells, strata = np.empty((2, scores, 3, LANES)), np.empty((levels, scores, 4, LANES))
    for data_set in range(sets):
        for first in range(0, width, LANES):
            lowest_score = load(items, (_LOWEST_SCORE, data_set, first))
            reliable = fill(not rules[2])
            for level in range(levels):
                at = data_set, level, first
                _compare_level((whole, sample), at, lines, lowest_score, rules, (cells, strata))
                reference = load(lines, (RELIABILITY, data_set, 0, level, first))
                reliable += reference * load(lines, (RELIABILITY, data_set, 1, level, first)) > 0
            crossing = _crossing(strata) if crosses else fill(np.inf)
            used, low, low_variance, high, high_variance = _add_sides(strata, crossing)
            df = (low_variance > 0) + (high_variance > 0)
            statistic = where(low_variance, low * low / low_variance, 0)
            statistic += where(high_variance, high * high / high_variance, 0)
            beta = where(df, absolute(low - high) if crosses else low, np.nan)
            error = where(df, root(low_variance + high_variance), np.nan)
            binary = load(items, (_IS_BINARY, data_set, first))
            size = where(binary, size_class(beta, 0.059, 0.088), np.nan)
            why = where(reliable, results.NO_USABLE_STRATA, Status.UNRELIABLE_SCORE.value)
            store(values, (results.STATUS, data_set, first), where(df, results.OK, why))
            store(values, (results.STATISTIC, data_set, first), where(df, statistic, np.nan))
            store(values, (results.DF, data_set, first), df)
            store(values, (results.EFFECT, data_set, first), beta)
            store(values, (results.EFFECT_SE, data_set, first), error)
            store(values, (results.EFFECT_CLASS, data_set, first), size)
            store(values, (results.DETAILS, data_set, first), used)
            if crosses:
                store(values, (results.DETAILS + 1, data_set, first), crossing)
