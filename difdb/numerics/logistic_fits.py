"""Nested logistic and proportional-odds regressions, eight outcomes abreast.

Persons fall into classes, and have predictors x and z. In each class, logit P(Y >= k) is a cut,
plus a cubic in x, plus z times a line in x.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import formula, lean_kernel
from difdb.numerics.lanes import (
    LANES,
    Lanes,
    absolute,
    aligned_zeros,
    any_lane,
    as_lanes,
    exp,
    fill,
    greater,
    lesser,
    load,
    log,
    store,
    where,
)
from difdb.numerics.logistic_layers import (
    ODDS,
    PASSES,
    PERSONS,
    Counted,
    Layers,
    Listed,
    X,
    Z,
    empty_layers,
    empty_sorting,
    gather_counted,
    gather_listed,
    padded_width,
)
from difdb.numerics.symmetric import DEPENDENT, factor, solve

CONVERGED, SEPARATED, NOT_CONVERGED, NOT_IDENTIFIED = range(4)

_MOST_STEPS = 500
# Newton's decrement, about twice the log-likelihood that is left to gain. That gain is known long
# before the information has settled, unless the estimates are on their way to infinity.
_SETTLED = 1e-14
_GAIN_KNOWN = 1e-7
# A Newton step that changes no weight by more than e to this is sure to raise the likelihood.
_SHORT = 1.5
# Near separation a step can be so long that rounding swamps the likelihood.
_LONGEST = 100.0
TIMES_Z = 7
"""Added to a term's power of x if it multiplies z too. A product of two terms then has the sum."""
# A layer's sums: the residuals times each term, then the weights times each product.
_WEIGHTS, _SUMS = 9, 26


class Terms(NamedTuple):
    """The parameters are the cuts, then the terms. Each model has the first so many."""

    in_class: NDArray[np.bool_]
    """[class, term]. Whether the term adds to that class's logit."""
    powers: Integers
    """[term]. The power of x that it multiplies, from 0 to 3, or TIMES_Z plus 0 or 1."""
    needed: NDArray[np.bool_]
    """[term]. A model is not identified if the data cannot tell this term from earlier ones."""
    model_sizes: Integers
    """[model]. How many terms each has, rising."""


class Fits(NamedTuple):
    """Arrays end in [data set, outcome]."""

    null_log_likelihood: Floats
    """Of the cuts alone."""
    log_likelihood: Floats
    """[model]. Under separation, its limit."""
    ending: Floats
    """[model]. CONVERGED, or why not."""
    estimates: Floats
    """[model, reported parameter]; 0 for one that the model lacks."""
    covariance: Floats
    """[model, reported parameter, reported parameter]."""
    score_statistic: Floats
    """[smaller model, larger model]. Rao's, for curved models only."""


class _Work(NamedTuple):
    """Room for one fit. `_fit_all` views the arrays from `totals` on as lanes."""

    layers: Layers
    parameters: Any
    """[layer, slot]. The layer's parameters, rising and so its cut first, then -1."""
    powers: Any
    """[parameter]."""
    curved: Any
    has_z: Any
    totals: Any
    coefficients: Any
    """[power]. Those of one layer."""
    sums: Any
    informed: Any
    """Whether the design tells each parameter from those before it."""
    estimates: Any
    step: Any
    trial: Any
    gradient: Any
    information: Any


def fit_nested(persons: Counted | Listed, design: Terms, reported: Integers) -> Fits:
    """Fit each model. `reported` lists the parameters whose estimates are wanted."""
    classes, models = len(design.in_class), len(design.model_sizes)
    if isinstance(persons, Counted):
        sets, _, points, categories, width = persons.counts.shape
        counted, listed, sorting = persons, None, None
    else:
        sets, categories = len(persons.x), persons.categories
        points = max(np.bincount(each).max() for each in persons.classes)
        sorting = empty_sorting(classes, categories, persons.x.shape[2])
        width, counted, listed = padded_width(persons.x.shape[1]), None, persons
    fits = Fits(
        np.empty((sets, width)),
        np.empty((models, sets, width)),
        np.empty((models, sets, width)),
        np.zeros((models, len(reported), sets, width)),
        np.zeros((models, len(reported), len(reported), sets, width)),
        np.zeros((models, models, sets, width)),
    )
    room = _make_room(empty_layers(classes, categories, points), design)
    _fit_all(counted, listed, sorting, design, reported, room, fits)
    if listed is None:
        return fits
    places = np.argsort(listed.order, axis=1)
    return Fits(*(each[..., np.arange(sets)[:, None], places].copy() for each in fits))


def _make_room(layers: Layers, design: Terms) -> _Work:
    cuts = len(layers.totals) - 1
    size = cuts + len(design.powers)
    parameters = np.full((len(design.in_class), cuts, design.in_class.sum(axis=1).max() + 1), -1)
    parameters[:, :, 0] = np.arange(cuts)
    for index, in_class in enumerate(design.in_class):
        terms = np.flatnonzero(in_class)
        parameters[index, :, 1 : len(terms) + 1] = cuts + terms
    informed, estimates, step, trial, gradient = aligned_zeros(5, size, LANES)
    return _Work(
        layers=layers,
        parameters=parameters.reshape(len(layers.points), -1),
        powers=np.concatenate([np.zeros(cuts, np.int64), design.powers]),
        curved=2 in design.powers,
        has_z=TIMES_Z in design.powers,
        totals=layers.totals,
        coefficients=aligned_zeros(_WEIGHTS, LANES),
        sums=aligned_zeros(len(layers.points), _SUMS, LANES),
        informed=informed,
        estimates=estimates,
        step=step,
        trial=trial,
        gradient=gradient,
        information=aligned_zeros(size, size, LANES),
    )


@lean_kernel
def _fit_all(
    counted: Counted | None,
    listed: Listed | None,
    sorting: Any,
    design: Terms,
    reported: Integers,
    room: _Work,
    fits: Fits,
) -> None:
    work = _Work(
        room.layers,
        room.parameters,
        room.powers,
        room.curved,
        room.has_z,
        as_lanes(room.totals),
        as_lanes(room.coefficients),
        as_lanes(room.sums),
        as_lanes(room.informed),
        as_lanes(room.estimates),
        as_lanes(room.step),
        as_lanes(room.trial),
        as_lanes(room.gradient),
        as_lanes(room.information),
    )
    sets, width = fits.null_log_likelihood.shape
    for data_set in range(sets):
        for first in range(0, width, LANES):
            # Numba compiles only the branch whose argument is given.
            if counted is not None:
                gather_counted(counted, data_set, first, room.layers)
            if listed is not None:
                gather_listed(listed, data_set, first, sorting, room.layers)
            _fit_models(design, reported, work, data_set, first, fits)


@lean_kernel
def _fit_models(
    design: Terms, reported: Integers, work: _Work, data_set: int, first: int, fits: Fits
) -> None:
    cuts, everything = len(work.totals) - 1, len(work.estimates)
    store(fits.null_log_likelihood, (data_set, first), _start(work, fill(0)))
    # The weights are all moderate here, so only the design can lose rank.
    _differentiate(work, everything)
    factor(work.information, everything, DEPENDENT)
    for row in range(everything):
        work.informed[row] = work.information[row, row] > 0
    _guess_slope(work)
    needs_information = len(reported) > 0 or work.curved
    ending = fill(CONVERGED)
    for model in range(len(design.model_sizes)):
        size = cuts + design.model_sizes[model]
        if any_lane(ending):  # a model starts from the one before, if that has estimates
            _start(work, ending == CONVERGED)
        likelihood, ending = _maximize(work, size, needs_information)
        for row in range(cuts, size):
            if design.needed[row - cuts]:
                ending = where(work.informed[row], ending, NOT_IDENTIFIED)
        store(fits.log_likelihood, (model, data_set, first), likelihood)
        store(fits.ending, (model, data_set, first), ending)
        _report(work, size, reported, (model, data_set, first), fits)
        for larger in range(model + 1, len(design.model_sizes) if work.curved else 0):
            size = cuts + design.model_sizes[larger]
            _differentiate(work, size)
            factor(work.information, size, DEPENDENT)
            statistic = solve(work.information, size, work.gradient)
            store(fits.score_statistic, (model, larger, data_set, first), statistic)


@lean_kernel
def _start(work: _Work, kept: Lanes) -> Lanes:
    """Move all but the `kept` lanes to the model of cuts alone, and give its log-likelihood."""
    persons = below = likelihood = fill(0)
    for category in range(len(work.totals)):
        persons += work.totals[category]
    for category in range(len(work.totals)):
        count = work.totals[category]
        likelihood += where(count, count * log(count / persons), 0)
    for row in range(len(work.estimates)):
        value = fill(0)
        if row < len(work.totals) - 1:
            below += work.totals[row]
            value = where(work.totals[row + 1], log((persons - below) / below), 0)
        work.estimates[row] = work.trial[row] = where(kept, work.estimates[row], value)
    _weigh(work)
    return likelihood


@lean_kernel
def _guess_slope(work: _Work) -> None:
    """Move from the cuts alone to a line in x, by a Newton step that is corrected for attenuation.

    Averaged over a normal x, a logit whose variance is v shrinks by the root of 1 + 0.35 v.
    """
    cuts, weights = len(work.totals) - 1, fill(0)
    for layer in range(len(work.sums)):
        weights += work.sums[layer, _WEIGHTS]
    _differentiate(work, cuts + 1)
    factor(work.information, cuts + 1, DEPENDENT)
    shrinkage = 1 - 0.35 * solve(work.information, cuts + 1, work.gradient) / weights
    is_mild = shrinkage > 0.1
    stretch = where(is_mild, exp(-0.5 * log(greater(shrinkage, 0.25))), 1)
    work.estimates[cuts] = where(is_mild, work.gradient[cuts], 0)
    for row in range(cuts + 1):
        work.estimates[row] = work.trial[row] = stretch * work.estimates[row]
    _weigh(work)


@formula
def _collect(work: _Work, layer: int, values: Any) -> None:
    """Add up a layer's parameters into its coefficient of each power."""
    for power in range(_WEIGHTS):
        work.coefficients[power] = 0
    for slot in range(work.parameters.shape[1]):
        row = work.parameters[layer, slot]
        if row < 0:
            break
        work.coefficients[work.powers[row]] += values[row]


@formula
def _reach(work: _Work, layer: int) -> Lanes:
    """A bound on the absolute value, at the layer's points, of the logit that was collected."""
    b, ranges = work.coefficients, work.layers.ranges
    low, high = load(ranges, (layer, 0, 0)), load(ranges, (layer, 1, 0))
    far = greater(absolute(low), absolute(high))
    line = greater(absolute(b[0] + b[1] * low), absolute(b[0] + b[1] * high))
    curve = (absolute(b[2]) + absolute(b[3]) * far) * (far * far)
    by_z = (absolute(b[TIMES_Z]) + absolute(b[TIMES_Z + 1]) * far) * load(ranges, (layer, 2, 0))
    return line + curve + by_z


@formula
def _logit(work: _Work, points: Floats, point: int) -> Lanes:
    b, x = work.coefficients, load(points, (point, X, 0))
    logit = b[0] + b[1] * x
    if work.curved:
        logit += (b[2] + b[3] * x) * (x * x)
    if work.has_z:
        logit += (b[TIMES_Z] + b[TIMES_Z + 1] * x) * load(points, (point, Z, 0))
    return logit


@formula
def _find_odds(work: _Work, layer: int) -> None:
    """At the trial values. A loop of their own keeps later sums from waiting for exponentials."""
    layers, points = work.layers, work.layers.points[layer]
    _collect(work, layer, work.trial)
    # Along a line, evenly spaced points multiply the odds by one ratio, which saves half the
    # time. That will not do where the odds could leave the range of a float.
    spacing = layers.spacing[layer]
    by_ratio = spacing > 0 and not (work.curved or any_lane(_reach(work, layer) > 300))
    odds, ratio = fill(0), exp(work.coefficients[1] * spacing) if by_ratio else fill(1)
    for point in range(layers.point_counts[layer]):
        if by_ratio and layers.follows[layer, point]:
            odds *= ratio
        else:
            odds = exp(_logit(work, points, point))
        store(points, (point, ODDS, 0), odds)


@lean_kernel
def _log_likelihood(work: _Work) -> Lanes:
    """At the trial values, once they have been weighed."""
    layers, likelihood = work.layers, fill(0)
    for layer in range(len(work.sums)):
        _collect(work, layer, work.trial)
        points = layers.points[layer]
        for point in range(layers.point_counts[layer]):
            logit = _logit(work, points, point)
            loss = greater(
                log(1 + load(points, (point, ODDS, 0))), logit
            )  # the odds have a ceiling
            n, y = load(points, (point, PERSONS, 0)), load(points, (point, PASSES, 0))
            likelihood += y * logit - n * loss
    for cut in range(1, len(work.totals) - 1):
        between, gap = _between(work.totals, cut), work.trial[cut - 1] - work.trial[cut]
        likelihood += where(between, between * log(1 - exp(0 - gap)), 0)
    return likelihood


@lean_kernel
def _weigh(work: _Work) -> None:
    """Fill in each layer's sums at the trial values."""
    for layer in range(len(work.sums)):
        _find_odds(work, layer)
        # The usual case gets a copy of the loop that has no branches for the others.
        if work.curved or work.has_z:
            _weigh_layer(work, layer, work.curved, work.has_z)
        else:
            _weigh_layer(work, layer, False, False)


@formula
def _weigh_layer(work: _Work, layer: int, curved: bool, has_z: bool) -> None:
    layers, points = work.layers, work.layers.points[layer]
    r0 = r1 = r2 = r3 = w0 = w1 = w2 = w3 = w4 = w5 = w6 = fill(0)
    if has_z:
        for index in range(_SUMS):
            work.sums[layer, index] = 0
    for point in range(layers.point_counts[layer]):
        x, odds = load(points, (point, X, 0)), load(points, (point, ODDS, 0))
        n, y = load(points, (point, PERSONS, 0)), load(points, (point, PASSES, 0))
        x2, q = x * x, 1 / (1 + odds)
        expected = n * (odds * q)
        residual, weight = y - expected, expected * q
        r0, r1 = r0 + residual, r1 + residual * x
        w0, w1, w2 = w0 + weight, w1 + weight * x, w2 + weight * x2
        if curved:
            x3 = x2 * x
            r2, r3 = r2 + residual * x2, r3 + residual * x3
            w3, w4 = w3 + weight * x3, w4 + weight * (x2 * x2)
            w5, w6 = w5 + weight * (x3 * x2), w6 + weight * (x3 * x3)
        if has_z:
            _add_z_terms(work.sums, layer, x, load(points, (point, Z, 0)), residual, weight)
    sums = work.sums[layer]
    sums[0], sums[1] = r0, r1
    sums[_WEIGHTS], sums[_WEIGHTS + 1], sums[_WEIGHTS + 2] = w0, w1, w2
    if curved:
        sums[2], sums[3], sums[_WEIGHTS + 3], sums[_WEIGHTS + 4] = r2, r3, w3, w4
        sums[_WEIGHTS + 5], sums[_WEIGHTS + 6] = w5, w6


@formula
def _add_z_terms(sums: Any, layer: int, x: Lanes, z: Lanes, residual: Lanes, weight: Lanes) -> None:
    term = z
    for power in range(5):
        sums[layer, _WEIGHTS + TIMES_Z + power] += weight * term
        if power < 3:
            sums[layer, _WEIGHTS + 2 * TIMES_Z + power] += weight * term * z
        if power < 2:
            sums[layer, TIMES_Z + power] += residual * term
        term *= x


@lean_kernel
def _differentiate(work: _Work, size: int) -> Lanes:
    """Fill in the gradient and information from the sums. Give whether the cuts are in order."""
    for row in range(size):
        work.gradient[row] = 0
        for column in range(row + 1):
            work.information[row, column] = 0
    for layer in range(len(work.sums)):
        for slot in range(work.parameters.shape[1]):
            row = work.parameters[layer, slot]
            if not 0 <= row < size:
                break
            work.gradient[row] += work.sums[layer, work.powers[row]]
            for earlier in range(slot + 1):
                column = work.parameters[layer, earlier]
                power = work.powers[row] + work.powers[column]
                work.information[row, column] += work.sums[layer, _WEIGHTS + power]
    in_order = fill(1)
    for cut in range(1, len(work.totals) - 1):
        between, gap = _between(work.totals, cut), work.trial[cut - 1] - work.trial[cut]
        in_order *= where(between, gap > 0, 1)
        slope = where(between, 1 / (exp(gap) - 1), 0)
        work.gradient[cut - 1] += between * slope
        work.gradient[cut] -= between * slope
        curvature = between * slope * (1 + slope)
        work.information[cut - 1, cut - 1] += curvature
        work.information[cut, cut] += curvature
        work.information[cut, cut - 1] -= curvature
    return in_order


@formula
def _between(totals: Any, cut: int) -> Lanes:
    """The persons between a cut and the one before it."""
    return where(totals[cut + 1], totals[cut], 0)


@formula
def _has_gained(work: _Work, size: int) -> Lanes:
    """Whether the step to the trial values surely raised the likelihood, which is costly to find.

    The likelihood is concave, so it did if it still rises there, or if the step was short.
    """
    rise = reach = fill(0)
    for row in range(size):
        rise += work.gradient[row] * work.step[row]
    if not any_lane(rise < 0):
        return rise >= 0
    for layer in range(len(work.sums)):
        if work.layers.point_counts[layer]:
            _collect(work, layer, work.step)
            reach = greater(reach, _reach(work, layer))
    for cut in range(1, len(work.totals) - 1):
        before = work.estimates[cut - 1] - work.estimates[cut]
        after = work.trial[cut - 1] - work.trial[cut]
        change = absolute(after - before) * (1 + 2 / lesser(before, after))
        reach = greater(reach, where(_between(work.totals, cut), change, 0))
    return greater(rise >= 0, reach <= _SHORT)


@lean_kernel
def _maximize(work: _Work, size: int, needs_information: bool) -> tuple[Lanes, Lanes]:
    """Newton's method from the estimates, halving a step that may lose. Give likelihood, ending."""
    estimates, step, trial = work.estimates, work.step, work.trial
    for row in range(len(step)):
        step[row] = 0
    rank = done = decrement = fill(0)
    for _ in range(_MOST_STEPS):
        in_order = _differentiate(work, size)
        accepted = _has_gained(work, size) * in_order * (1 - done)
        rank = factor(work.information, size, DEPENDENT)
        decrement = where(accepted, solve(work.information, size, work.gradient), decrement)
        longest = fill(0)
        for row in range(size):
            longest = greater(longest, absolute(work.gradient[row]))
        enough = where(longest < (0.0 if needs_information else 1e-3), _GAIN_KNOWN, _SETTLED)
        done += accepted * (decrement < enough)
        share = _LONGEST / greater(longest, _LONGEST)
        for row in range(size):
            estimates[row] = where(accepted, trial[row], estimates[row])
            step[row] = where(accepted, work.gradient[row] * share, step[row] * where(done, 1, 0.5))
            trial[row] = estimates[row] + where(done, 0, step[row])
        if not any_lane(1 - done):
            break
        _weigh(work)
    # Where the likelihood has settled and the estimates go on, they are on their way to infinity.
    reach = fill(0)
    for row in range(size):
        reach = greater(reach, absolute(step[row]))
        rank -= work.informed[row]
    ending = where((reach > 0.01) + (rank < 0), SEPARATED, CONVERGED)
    return _log_likelihood(work) + decrement / 2, where(done, ending, NOT_CONVERGED)


@lean_kernel
def _report(
    work: _Work, size: int, reported: Integers, at: tuple[int, int, int], fits: Fits
) -> None:
    model, data_set, first = at
    for index in range(len(reported)):
        row = reported[index]
        if row >= size:
            continue
        store(fits.estimates, (model, index, data_set, first), work.estimates[row] + work.step[row])
        for other in range(size):
            work.gradient[other] = 1 if other == row else 0
        solve(work.information, size, work.gradient)
        for other in range(len(reported)):
            if reported[other] < size:
                covariance = work.gradient[reported[other]]
                store(fits.covariance, (model, index, other, data_set, first), covariance)
