"""Nested logistic and proportional-odds regressions, eight outcomes abreast.

Persons fall into classes, and have predictors x and z. In each class, logit P(Y >= k) is a cut,
plus a cubic in x, plus z times a line in x.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import formula, inner_kernel, lean_kernel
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
    log,
    store,
    where,
)
from difdb.numerics.logistic_layers import (
    Counted,
    Layers,
    Listed,
    empty_layers,
    empty_sorting,
    gather_counted,
    gather_listed,
)
from difdb.numerics.logistic_likelihood import (
    SUMS,
    TIMES_Z,
    WEIGHTS,
    Work,
    between_cuts,
    collect,
    differentiate,
    log_likelihood,
    logit_bound,
    weigh,
)
from difdb.numerics.padding import aligned_zeros, padded_width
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


def _make_room(layers: Layers, design: Terms) -> Work:
    cuts = len(layers.totals) - 1
    size = cuts + len(design.powers)
    parameters = np.full((len(design.in_class), cuts, design.in_class.sum(axis=1).max() + 1), -1)
    parameters[:, :, 0] = np.arange(cuts)
    for index, in_class in enumerate(design.in_class):
        terms = np.flatnonzero(in_class)
        parameters[index, :, 1 : len(terms) + 1] = cuts + terms
    informed, estimates, step, trial, gradient = aligned_zeros(5, size, LANES)
    return Work(
        layers=layers,
        parameters=parameters.reshape(len(layers.points), -1),
        powers=np.concatenate([np.zeros(cuts, np.int64), design.powers]),
        curved=2 in design.powers,
        has_z=TIMES_Z in design.powers,
        totals=layers.totals,
        coefficients=aligned_zeros(WEIGHTS, LANES),
        sums=aligned_zeros(len(layers.points), SUMS, LANES),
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
    room: Work,
    fits: Fits,
) -> None:
    work = Work(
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


@inner_kernel
def _fit_models(
    design: Terms, reported: Integers, work: Work, data_set: int, first: int, fits: Fits
) -> None:
    cuts, everything = len(work.totals) - 1, len(work.estimates)
    store(fits.null_log_likelihood, (data_set, first), _start(work, fill(0)))
    # The weights are all moderate here, so only the design can lose rank.
    differentiate(work, everything)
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
            differentiate(work, size)
            factor(work.information, size, DEPENDENT)
            statistic = solve(work.information, size, work.gradient)
            store(fits.score_statistic, (model, larger, data_set, first), statistic)


@inner_kernel
def _start(work: Work, kept: Lanes) -> Lanes:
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
    weigh(work)
    return likelihood


@inner_kernel
def _guess_slope(work: Work) -> None:
    """Move from the cuts alone to a line in x, by a Newton step that is corrected for attenuation.

    Averaged over a normal x, a logit whose variance is v shrinks by the root of 1 + 0.35 v.
    """
    cuts, weights = len(work.totals) - 1, fill(0)
    for layer in range(len(work.sums)):
        weights += work.sums[layer, WEIGHTS]
    differentiate(work, cuts + 1)
    factor(work.information, cuts + 1, DEPENDENT)
    shrinkage = 1 - 0.35 * solve(work.information, cuts + 1, work.gradient) / weights
    is_mild = shrinkage > 0.1
    stretch = where(is_mild, exp(-0.5 * log(greater(shrinkage, 0.25))), 1)
    work.estimates[cuts] = where(is_mild, work.gradient[cuts], 0)
    for row in range(cuts + 1):
        work.estimates[row] = work.trial[row] = stretch * work.estimates[row]
    weigh(work)


@formula
def _has_gained(work: Work, size: int) -> Lanes:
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
            collect(work, layer, work.step)
            reach = greater(reach, logit_bound(work, layer))
    for cut in range(1, len(work.totals) - 1):
        before = work.estimates[cut - 1] - work.estimates[cut]
        after = work.trial[cut - 1] - work.trial[cut]
        change = absolute(after - before) * (1 + 2 / lesser(before, after))
        reach = greater(reach, where(between_cuts(work.totals, cut), change, 0))
    return greater(rise >= 0, reach <= _SHORT)


@inner_kernel
def _maximize(work: Work, size: int, needs_information: bool) -> tuple[Lanes, Lanes]:
    """Newton's method from the estimates, halving a step that may lose. Give likelihood, ending."""
    estimates, step, trial = work.estimates, work.step, work.trial
    for row in range(len(step)):
        step[row] = 0
    rank = done = decrement = fill(0)
    for _ in range(_MOST_STEPS):
        in_order = differentiate(work, size)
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
        weigh(work)
    # Where the likelihood has settled and the estimates go on, they are on their way to infinity.
    reach = fill(0)
    for row in range(size):
        reach = greater(reach, absolute(step[row]))
        rank -= work.informed[row]
    ending = where((reach > 0.01) + (rank < 0), SEPARATED, CONVERGED)
    return log_likelihood(work) + decrement / 2, where(done, ending, NOT_CONVERGED)


@inner_kernel
def _report(
    work: Work, size: int, reported: Integers, at: tuple[int, int, int], fits: Fits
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
