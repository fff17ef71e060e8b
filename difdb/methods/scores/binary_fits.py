"""Logistic regressions of right-or-wrong items on their score tables, eight items abreast.

A *layer* is one group's persons, or everyone. Each model is a set of layers whose lines have one
slope and their own intercepts: the pooled layer alone, the groups together, or each group alone.
Such a model has a Newton step in closed form, and the order of the scores alone decides whether
it is separated.
"""

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import (
    LANES,
    Lanes,
    absolute,
    any_lane,
    fill,
    greater,
    lesser,
    load,
    log,
    root,
    store,
    where,
)
from difdb.methods.scores import results
from difdb.methods.scores.counting import Counts
from difdb.methods.scores.fits import (
    BOTH,
    GROUP,
    INTERACTION,
    INTERCEPT,
    NONUNIFORM,
    PASSES,
    PERSONS,
    SCORE,
    UNIFORM,
    Fits,
    weigh_line,
)
from difdb.records.arrays import Floats

# `cells` is [layer, score, PERSONS or PASSES, lane], and `layers` is [layer, quantity, lane].
_PERSONS, _PASSES, _LOWEST, _HIGHEST, _VARIES, _RISES, _FALLS = range(7)
# The line, then its weight, the weighted mean and sum of squares of the scores, and its residual.
_INTERCEPT, _SLOPE, _WEIGHT, _CENTRE, _SPREAD, _RESIDUAL, _QUANTITIES = range(7, 14)

_MOST_STEPS = 2000
# A step that moves no logit further than this leaves an error of about its square.
_SETTLED = 1e-3


@kernel
def _describe(cells: Floats, layer: int, scores: tuple[int, int], layers: Floats) -> None:
    """Sum a layer, see how its passes and fails lie, and start it on the discriminant line."""
    persons, passes, points, pass_points, squares = fill(0), fill(0), fill(0), fill(0), fill(0)
    first_pass, first_fail, last_pass, last_fail = fill(1e9), fill(1e9), fill(-1), fill(-1)
    for score in range(scores[0], scores[1]):
        n, y = load(cells, (layer, score, PERSONS, 0)), load(cells, (layer, score, PASSES, 0))
        persons += n
        passes += y
        points += n * score
        pass_points += y * score
        squares += n * (score * score)
        first_pass = lesser(first_pass, where(y, score, 1e9))
        first_fail = lesser(first_fail, where(n - y, score, 1e9))
        last_pass, last_fail = where(y, score, last_pass), where(n - y, score, last_fail)
    store(layers, (layer, _PERSONS, 0), persons)
    store(layers, (layer, _PASSES, 0), passes)
    store(layers, (layer, _LOWEST, 0), lesser(first_pass, first_fail))
    store(layers, (layer, _HIGHEST, 0), greater(last_pass, last_fail))
    store(layers, (layer, _VARIES, 0), (passes > 0) * (passes < persons))
    store(layers, (layer, _RISES, 0), last_fail <= first_pass)
    store(layers, (layer, _FALLS, 0), last_pass <= first_fail)
    fails = persons - passes
    pass_mean, fail_mean = pass_points / passes, (points - pass_points) / fails
    within = (squares - passes * pass_mean * pass_mean - fails * fail_mean * fail_mean) / persons
    slope = (pass_mean - fail_mean) / greater(within, 0.25)
    store(layers, (layer, _SLOPE, 0), slope)
    store(layers, (layer, _INTERCEPT, 0), log(passes / fails) - slope * (pass_mean + fail_mean) / 2)


@kernel
def _weigh(
    cells: Floats, layer: int, scores: tuple[int, int], layers: Floats, last: bool
) -> tuple[Lanes, Lanes]:
    """Evaluate a layer's line. Give the slope's gradient, and the log-likelihood if `last`."""
    line = load(layers, (layer, _INTERCEPT, 0)), load(layers, (layer, _SLOPE, 0))
    residual, pull, weight, moment, squares, loss = weigh_line(cells, layer, scores, line, last)
    centre = moment / weight
    store(layers, (layer, _WEIGHT, 0), weight)
    store(layers, (layer, _CENTRE, 0), centre)
    store(layers, (layer, _SPREAD, 0), greater(squares - moment * centre, 1e-14 * squares))
    store(layers, (layer, _RESIDUAL, 0), residual)
    return pull - centre * residual, 0 - loss


@kernel
def _saturate(cells: Floats, span: tuple[int, int], scores: tuple[int, int]) -> Lanes:
    """The log-likelihood that separated lines approach: each score gets its own proportion."""
    total = fill(0)
    for layer in range(span[0], span[1]):
        for score in range(scores[0], scores[1]):
            n, y = load(cells, (layer, score, PERSONS, 0)), load(cells, (layer, score, PASSES, 0))
            total += where(y * (n - y), y * log(y / n) + (n - y) * log((n - y) / n), 0)
    return total


@kernel
def _step(layers: Floats, span: tuple[int, int], slope_step: Lanes, finite: Lanes) -> Lanes:
    """Move the lines, and give the most that a full Newton step would move a logit."""
    reach = fill(0)
    for layer in range(span[0], span[1]):
        rise = load(layers, (layer, _RESIDUAL, 0)) / load(layers, (layer, _WEIGHT, 0))
        centre = load(layers, (layer, _CENTRE, 0))
        low = absolute(rise + slope_step * (load(layers, (layer, _LOWEST, 0)) - centre))
        high = absolute(rise + slope_step * (load(layers, (layer, _HIGHEST, 0)) - centre))
        moves = finite * load(layers, (layer, _VARIES, 0))
        reach = greater(reach, where(moves, greater(low, high), 0))
    # A weight changes by at most e to the change in its logit, so this share of the step is sure
    # to raise the likelihood, and no line search is needed.
    share = fill(1)
    if any_lane(reach > 1.5):
        share = lesser(greater(log(1 + reach), 1.5) / reach, 1)
    for layer in range(span[0], span[1]):
        rise = load(layers, (layer, _RESIDUAL, 0)) / load(layers, (layer, _WEIGHT, 0))
        rise -= slope_step * load(layers, (layer, _CENTRE, 0))
        moves = finite * load(layers, (layer, _VARIES, 0))
        intercept, slope = load(layers, (layer, _INTERCEPT, 0)), load(layers, (layer, _SLOPE, 0))
        store(layers, (layer, _INTERCEPT, 0), where(moves, intercept + share * rise, intercept))
        store(layers, (layer, _SLOPE, 0), where(finite, slope + share * slope_step, slope))
    return reach


@kernel
def _fit(
    cells: Floats, span: tuple[int, int], scores: tuple[int, int], layers: Floats
) -> tuple[Lanes, Lanes]:
    """Fit one slope to a span of layers, from their present lines. Give likelihood and status."""
    rises, falls, all_vary, ranges = fill(1), fill(1), fill(1), fill(0)
    for layer in range(span[0], span[1]):
        rises *= load(layers, (layer, _RISES, 0))
        falls *= load(layers, (layer, _FALLS, 0))
        all_vary *= load(layers, (layer, _VARIES, 0))
        ranges += load(layers, (layer, _HIGHEST, 0)) > load(layers, (layer, _LOWEST, 0))
    finite = (rises + falls) == 0
    reach, likelihood, last = fill(0), fill(0), False
    for step in range(_MOST_STEPS):
        gradient, spread, likelihood = fill(0), fill(0), fill(0)
        for layer in range(span[0], span[1]):
            # A layer of one response has an infinite intercept, a perfect fit and no say.
            varies = load(layers, (layer, _VARIES, 0))
            own_gradient, own_likelihood = _weigh(cells, layer, scores, layers, last)
            gradient += where(varies, own_gradient, 0)
            likelihood += where(varies, own_likelihood, 0)
            spread += where(varies, load(layers, (layer, _SPREAD, 0)), 0)
        reach = _step(layers, span, gradient / spread, finite)
        settled = not any_lane(1 - (reach < _SETTLED))
        if last:
            break
        last = settled or step == _MOST_STEPS - 2
    if any_lane((1 - finite) * ranges):
        likelihood = where(finite, likelihood, _saturate(cells, span, scores))
    status = where(finite * all_vary, results.OK, results.SEPARATION)
    status = where(reach < _SETTLED, status, results.NOT_CONVERGED)
    return likelihood, where(ranges, status, results.NOT_IDENTIFIED)


@kernel
def _wald(layers: Floats, groups: int) -> tuple[Lanes, Lanes]:
    """Wald statistics for one line in all groups, and for one slope.

    A line's height at its centre and its slope are uncorrelated, so each statistic is what a
    weighted least-squares fit of the smaller model to those estimates leaves over.
    """
    weights = spreads = mean_height = mean_centre = mean_slope = fill(0)
    for group in range(groups):
        weight, spread = load(layers, (group, _WEIGHT, 0)), load(layers, (group, _SPREAD, 0))
        centre, slope = load(layers, (group, _CENTRE, 0)), load(layers, (group, _SLOPE, 0))
        weights += weight
        spreads += spread
        mean_height += weight * (load(layers, (group, _INTERCEPT, 0)) + slope * centre)
        mean_centre += weight * centre
        mean_slope += spread * slope
    mean_height, mean_centre = mean_height / weights, mean_centre / weights
    mean_slope /= spreads
    slopes, heights, product, centres = fill(0), fill(0), fill(0), fill(0)
    for group in range(groups):
        weight, spread = load(layers, (group, _WEIGHT, 0)), load(layers, (group, _SPREAD, 0))
        centre, slope = load(layers, (group, _CENTRE, 0)), load(layers, (group, _SLOPE, 0))
        offset = centre - mean_centre
        height = load(layers, (group, _INTERCEPT, 0)) + slope * centre
        height -= mean_height + mean_slope * offset
        slopes += spread * (slope - mean_slope) * (slope - mean_slope)
        heights += weight * height * height
        product += weight * height * offset
        centres += weight * offset * offset
    return slopes + heights - product * product / (centres + spreads), slopes


@kernel
def _record(layers: Floats, groups: int, at: tuple[int, int, int], coefficients: Floats) -> None:
    """Write a model's lines as the reference group's and the focal groups' differences."""
    model, data_set, first = at
    spreads = fill(0)
    for group in range(groups):
        spreads += load(layers, (group, _SPREAD, 0))
    base_intercept = base_slope = base_centre = base_height_variance = base_slope_variance = fill(0)
    for group in range(groups):
        intercept, slope = load(layers, (group, _INTERCEPT, 0)), load(layers, (group, _SLOPE, 0))
        centre = load(layers, (group, _CENTRE, 0))
        height_variance = 1 / load(layers, (group, _WEIGHT, 0))
        if model == GROUP:
            slope_variance = 1 / spreads
            leverage = (centre - base_centre) * (centre - base_centre) * slope_variance
        else:
            slope_variance = 1 / load(layers, (group, _SPREAD, 0))
            leverage = centre * centre * slope_variance
            leverage += base_centre * base_centre * base_slope_variance
        intercept_error = root(height_variance + base_height_variance + leverage)
        slope_error = root(slope_variance + base_slope_variance)
        row = model - GROUP
        store(coefficients, (row, 0, 0, group, data_set, first), intercept - base_intercept)
        store(coefficients, (row, 0, 1, group, data_set, first), slope - base_slope)
        store(coefficients, (row, 1, 0, group, data_set, first), intercept_error)
        store(coefficients, (row, 1, 1, group, data_set, first), slope_error)
        if group == 0:
            base_intercept, base_slope, base_centre = intercept, slope, centre
            base_height_variance, base_slope_variance = height_variance, slope_variance


@kernel
def _gather(counts: Counts, data_set: int, first: int, cells: Floats) -> tuple[int, int]:
    """Copy eight items' counts into layers, the pooled one last. Give the scores in use."""
    _, groups, scores, _, _ = counts.shape
    lowest, highest = scores, 0
    for score in range(scores):
        persons, passes = fill(0), fill(0)
        for group in range(groups):
            y = load(counts, (data_set, group, score, 1, first))
            n = load(counts, (data_set, group, score, 0, first)) + y
            store(cells, (group, score, PERSONS, 0), n)
            store(cells, (group, score, PASSES, 0), y)
            persons += n
            passes += y
        store(cells, (groups, score, PERSONS, 0), persons)
        store(cells, (groups, score, PASSES, 0), passes)
        if any_lane(persons):
            lowest, highest = min(lowest, score), score
    return lowest, highest + 1


@kernel
def fit_binary(counts: Counts, fits: Fits) -> None:
    """Fit the nested models to counts[data set, group, score, response, item]."""
    sets, groups, score_count, _, width = counts.shape
    cells = np.empty((groups + 1, score_count, 2, LANES))
    layers = np.empty((groups + 1, _QUANTITIES, LANES))
    for data_set in range(sets):
        for first in range(0, width, LANES):
            scores = _gather(counts, data_set, first, cells)
            for layer in range(groups + 1):
                _describe(cells, layer, scores, layers)
            n, y = load(layers, (groups, _PERSONS, 0)), load(layers, (groups, _PASSES, 0))
            likelihood = y * log(y / n) + (n - y) * log((n - y) / n)
            store(fits.log_likelihood, (INTERCEPT, data_set, first), likelihood)
            for model in range(SCORE, INTERACTION + 1):
                likelihood, status = fill(0), fill(0)
                for part in range(groups if model == INTERACTION else 1):
                    span = (groups, groups + 1) if model == SCORE else (part, groups)
                    if model == INTERACTION:
                        span = (part, part + 1)
                    own_likelihood, own_status = _fit(cells, span, scores, layers)
                    likelihood += own_likelihood
                    status = greater(status, own_status)
                store(fits.log_likelihood, (model, data_set, first), likelihood)
                store(fits.status, (model, data_set, first), status)
                if model == SCORE:
                    for group in range(groups):
                        for term in range(_INTERCEPT, _SLOPE + 1):
                            store(layers, (group, term, 0), load(layers, (groups, term, 0)))
                    continue
                lines, slopes = _wald(layers, groups)
                store(fits.wald, (UNIFORM if model == GROUP else BOTH, data_set, first), lines)
                store(fits.wald, (NONUNIFORM, data_set, first), slopes)
                _record(layers, groups, (model, data_set, first), fits.coefficients)
