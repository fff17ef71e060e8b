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
    Counted,
    Layers,
    Listed,
    empty_layers,
    gather_counted,
    gather_listed,
    padded_width,
)
from difdb.numerics.symmetric import DEPENDENT, factor, solve

CONVERGED, SEPARATED, NOT_CONVERGED, NOT_IDENTIFIED = range(4)

_MOST_STEPS = 500
# Newton's decrement, about twice the log-likelihood that is left to gain.
_SETTLED = 1e-14
_NEARLY_SETTLED = 1e-7
# A Newton step that changes no weight by more than e to this is sure to raise the likelihood.
_SHORT = 1.5
# Near separation a step can be so long that rounding swamps the likelihood.
_LONGEST = 100.0
TIMES_Z = 7
"""Added to a term's power of x if it multiplies z too. A product of two terms then has the sum."""
# A layer's sums: the residuals times each term, the weights times each product, and the loss.
_WEIGHTS, _LOSS = 9, 26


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
        counted, listed = persons, None
    else:
        sets, categories = len(persons.x), persons.categories
        points = max(np.bincount(each).max() for each in persons.classes) + 1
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
    _fit_all(counted, listed, design, reported, room, fits)
    return fits


def _make_room(layers: Layers, design: Terms) -> _Work:
    cuts = len(layers.totals) - 1
    size = cuts + len(design.powers)
    parameters = np.full((len(design.in_class), cuts, design.in_class.sum(axis=1).max() + 1), -1)
    parameters[:, :, 0] = np.arange(cuts)
    for index, in_class in enumerate(design.in_class):
        terms = np.flatnonzero(in_class)
        parameters[index, :, 1 : len(terms) + 1] = cuts + terms
    informed, estimates, step, trial, gradient = np.empty((5, size, LANES))
    return _Work(
        layers=layers,
        parameters=parameters.reshape(len(layers.x), -1),
        powers=np.concatenate([np.zeros(cuts, np.int64), design.powers]),
        curved=2 in design.powers,
        has_z=TIMES_Z in design.powers,
        totals=layers.totals,
        coefficients=np.empty((_WEIGHTS, LANES)),
        sums=np.empty((len(layers.x), _LOSS + 1, LANES)),
        informed=informed,
        estimates=estimates,
        step=step,
        trial=trial,
        gradient=gradient,
        information=np.empty((size, size, LANES)),
    )


@lean_kernel
def _fit_all(
    counted: Counted | None,
    listed: Listed | None,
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
                gather_listed(listed, data_set, first, room.layers)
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
    ending = fill(CONVERGED)
    for model in range(len(design.model_sizes)):
        size = cuts + design.model_sizes[model]
        if any_lane(ending):  # a model starts from the one before, if that has estimates
            _start(work, ending == CONVERGED)
        likelihood, ending = _maximize(work, size)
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
    _weigh(work, False)
    return likelihood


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
def _weigh(work: _Work, with_loss: bool) -> None:
    """Fill in each layer's sums at the trial values. Nearly all the time is spent here."""
    for layer in range(len(work.sums)):
        # The usual cases get copies of the loop that have no branches for the others.
        if work.curved or work.has_z:
            _weigh_layer(work, layer, with_loss, work.curved, work.has_z)
        elif with_loss:
            _weigh_layer(work, layer, True, False, False)
        else:
            _weigh_layer(work, layer, False, False, False)


@formula
def _weigh_layer(work: _Work, layer: int, with_loss: bool, curved: bool, has_z: bool) -> None:
    layers, b = work.layers, work.coefficients
    _collect(work, layer, work.trial)
    constant, linear, square, cube = b[0], b[1], b[2], b[3]
    r0 = r1 = r2 = r3 = w0 = w1 = w2 = w3 = w4 = w5 = w6 = loss = fill(0)
    if has_z:
        for index in range(_LOSS):
            work.sums[layer, index] = 0
    # Along a line, evenly spaced points multiply the odds by one ratio, which saves half the
    # time. That will not do where the odds could leave the range of a float.
    by_ratio = not (curved or any_lane(_reach(work, layer) > 300))
    odds, ratio = fill(0), exp(linear * layers.spacing[layer])
    for point in range(layers.point_counts[layer]):
        at = layer, point, 0
        x, n, y = load(layers.x, at), load(layers.persons, at), load(layers.passes, at)
        x2 = x * x
        logit = constant + linear * x
        if curved:
            logit += (square + cube * x) * x2
        if has_z:
            logit += (b[TIMES_Z] + b[TIMES_Z + 1] * x) * load(layers.z, at)
        odds = odds * ratio if by_ratio and layers.follows[layer, point] else exp(logit)
        q = 1 / (1 + odds)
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
            _add_z_terms(work.sums, layer, x, load(layers.z, at), residual, weight)
        if with_loss:
            loss += n * greater(log(1 + odds), logit) - y * logit
    residuals, weights = (r0, r1, r2, r3), (w0, w1, w2, w3, w4, w5, w6)
    for power in range(len(residuals)):
        work.sums[layer, power] = residuals[power]
    for power in range(len(weights)):
        work.sums[layer, _WEIGHTS + power] = weights[power]
    work.sums[layer, _LOSS] = loss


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


@formula
def _differentiate(work: _Work, size: int) -> Lanes:
    """Fill in the gradient and information from the sums, and give the log-likelihood.

    That is minus infinity for cuts out of order. Otherwise it holds only if the sums have the loss.
    """
    for row in range(size):
        work.gradient[row] = 0
        for column in range(row + 1):
            work.information[row, column] = 0
    likelihood = fill(0)
    for layer in range(len(work.sums)):
        likelihood -= work.sums[layer, _LOSS]
        for slot in range(work.parameters.shape[1]):
            row = work.parameters[layer, slot]
            if not 0 <= row < size:
                break
            work.gradient[row] += work.sums[layer, work.powers[row]]
            for earlier in range(slot + 1):
                column = work.parameters[layer, earlier]
                power = work.powers[row] + work.powers[column]
                work.information[row, column] += work.sums[layer, _WEIGHTS + power]
    for cut in range(1, len(work.totals) - 1):
        between, gap = _between(work.totals, cut), work.trial[cut - 1] - work.trial[cut]
        likelihood += where(between, where(gap > 0, between * log(1 - exp(0 - gap)), -np.inf), 0)
        slope = where(between, 1 / (exp(gap) - 1), 0)
        work.gradient[cut - 1] += between * slope
        work.gradient[cut] -= between * slope
        curvature = between * slope * (1 + slope)
        work.information[cut - 1, cut - 1] += curvature
        work.information[cut, cut] += curvature
        work.information[cut, cut - 1] -= curvature
    return likelihood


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
def _maximize(work: _Work, size: int) -> tuple[Lanes, Lanes]:
    """Newton's method from the estimates, halving a step that may lose. Give likelihood, ending."""
    estimates, step, trial = work.estimates, work.step, work.trial
    for row in range(len(step)):
        step[row] = 0
    likelihood = rank = done = decrement = fill(0)
    with_loss = False
    for steps_left in range(_MOST_STEPS, 0, -1):
        likelihood = _differentiate(work, size)
        accepted = _has_gained(work, size) * (likelihood > -np.inf) * (1 - done)
        rank = factor(work.information, size, DEPENDENT)
        decrement = where(accepted, solve(work.information, size, work.gradient), decrement)
        done += accepted * (decrement < _SETTLED)
        longest = fill(_LONGEST)
        for row in range(size):
            longest = greater(longest, absolute(work.gradient[row]))
        share = _LONGEST / longest
        for row in range(size):
            estimates[row] = where(accepted, trial[row], estimates[row])
            step[row] = where(accepted, work.gradient[row] * share, step[row] * where(done, 1, 0.5))
            trial[row] = estimates[row] + where(done, 0, step[row])
        if with_loss and not any_lane(1 - done):
            break
        # One lane that never settles must not leave the others without their likelihood.
        with_loss = steps_left <= 2 or not any_lane(decrement > _NEARLY_SETTLED)
        _weigh(work, with_loss)
    # Where the likelihood has settled and the estimates go on, they are on their way to infinity.
    reach = fill(0)
    for row in range(size):
        reach = greater(reach, absolute(step[row]))
        rank -= work.informed[row]
    ending = where((reach > 0.01) + (rank < 0), SEPARATED, CONVERGED)
    return likelihood, where(done, ending, NOT_CONVERGED)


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
