"""Proportional-odds regressions on score tables, with any second variable, eight items abreast.

With F(c) = P(Y >= c), a category's probability is F(c) (1 - F(c + 1)) (1 - exp(-gap)), where the
gap is the distance between its two cuts. So the likelihood is that of a binary line for each cut,
whose passes and fails are the categories on its two sides, times a term in the gaps alone.

Parameters come in the order cuts, score, levels, groups, interactions: each model's are the first
so many.
"""

from typing import NamedTuple

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import (
    LANES,
    Lanes,
    absolute,
    any_lane,
    exp,
    fill,
    greater,
    increase,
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
from difdb.methods.scores.linear import clear, factor, solve
from difdb.records.arrays import Floats, Integers

_MOST_STEPS = 500
# Newton's decrement, about twice the log-likelihood that is left to gain.
_SETTLED = 1e-14
_NEARLY_SETTLED = 1e-5
# A Newton step that changes no weight by more than e to this is sure to raise the likelihood.
_SHORT = 1.5


class _Work(NamedTuple):
    """Room for one fit. The last axis of each array is the lane."""

    terms: Integers
    """[layer, term]: which parameters add to a layer's intercept (three) and slope (two), or -1.
    A layer is a group, a level and a cut."""
    cells: Floats
    scores: Integers
    """[layer, start or end]: the range of scores in use."""
    totals: Floats
    """Persons in each category, the unused categories of an item coming last."""
    sums: Floats
    """[layer, sum]: what `weigh_line` gives at the trial values."""
    informed: Floats
    """Whether the design tells each parameter from those before it."""
    estimates: Floats
    step: Floats
    trial: Floats
    gradient: Floats
    information: Floats


def fit_ordinal(counts: Counts, fits: Fits) -> None:
    """Fit the nested models to counts[data set, group, level, score, category, item]."""
    _, groups, levels, scores, categories, _ = counts.shape
    cuts = categories - 1
    ends = cuts, cuts + levels, cuts + levels + groups - 1, cuts + levels + 2 * (groups - 1)
    size = ends[INTERACTION]
    group, level, cut = np.indices((groups, levels, cuts)).reshape(3, -1)
    terms = (
        cut,
        np.where(level, cuts + level, -1),
        np.where(group, ends[SCORE] + group - 1, -1),
        np.full_like(cut, cuts),
        np.where(group, ends[GROUP] + group - 1, -1),
    )
    work = _Work(
        np.stack(terms, axis=1),
        np.empty((len(cut), scores, 2, LANES)),
        np.empty((len(cut), 2), np.int64),
        np.empty((categories, LANES)),
        np.empty((len(cut), 6, LANES)),
        np.empty((size, LANES)),
        np.empty((size, LANES)),
        np.empty((size, LANES)),
        np.empty((size, LANES)),
        np.empty((size, LANES)),
        np.empty((size, size, LANES)),
    )
    _fit_all(counts, ends, work, fits)


@kernel
def _gather(counts: Counts, data_set: int, first: int, work: _Work) -> None:
    """Copy eight items' counts into the cuts' layers, closing up categories that nobody used."""
    _, groups, levels, scores, categories, _ = counts.shape
    cells, totals = work.cells, work.totals
    clear(cells)
    clear(totals)
    ranks = fill(0)
    for category in range(categories):
        total = fill(0)
        for rank in range(category + 1):
            chosen = ranks == rank
            if not any_lane(chosen):
                continue
            for part in range(groups * levels):
                group, level, above = part // levels, part % levels, part * (categories - 1) + rank
                for score in range(scores):
                    count = chosen * load(counts, (data_set, group, level, score, category, first))
                    total += count
                    if rank > 0:
                        increase(cells, (above - 1, score, PERSONS, 0), count)
                        increase(cells, (above - 1, score, PASSES, 0), count)
                    if rank < categories - 1:
                        increase(cells, (above, score, PERSONS, 0), count)
            increase(totals, (rank, 0), chosen * total)
        ranks += total > 0
    for layer in range(len(cells)):
        start, end = scores, 0
        for score in range(scores):
            if any_lane(load(cells, (layer, score, PERSONS, 0))):
                start, end = min(start, score), score + 1
        work.scores[layer, 0], work.scores[layer, 1] = start, end


@kernel
def _start(work: _Work, kept: Lanes) -> Lanes:
    """Move all but the `kept` lanes to the model of cuts alone, and give its log-likelihood."""
    totals, estimates = work.totals, work.estimates
    persons = below = likelihood = fill(0)
    for category in range(len(totals)):
        persons += load(totals, (category, 0))
    for category in range(len(totals)):
        count = load(totals, (category, 0))
        likelihood += where(count, count * log(count / persons), 0)
    for row in range(len(estimates)):
        value = fill(0)
        if row < len(totals) - 1:
            below += load(totals, (row, 0))
            value = where(persons - below, log((persons - below) / below), 0)
        value = where(kept, load(estimates, (row, 0)), value)
        store(estimates, (row, 0), value)
        store(work.trial, (row, 0), value)
    _weigh(work, False)
    return likelihood


@kernel
def _line(terms: Integers, layer: int, parameters: Floats) -> tuple[Lanes, Lanes]:
    intercept = slope = fill(0)
    for term in range(5):
        if terms[layer, term] >= 0:
            value = load(parameters, (terms[layer, term], 0))
            intercept, slope = (
                (intercept + value, slope) if term < 3 else (intercept, slope + value)
            )
    return intercept, slope


@kernel
def _weigh(work: _Work, with_loss: bool) -> None:
    """Go through the cells at the trial values. Nearly all the time is spent here."""
    for layer in range(len(work.terms)):
        scores = work.scores[layer, 0], work.scores[layer, 1]
        line = _line(work.terms, layer, work.trial)
        sums = weigh_line(work.cells, layer, scores, line, with_loss)
        exists = load(work.totals, (work.terms[layer, 0] + 1, 0))
        for index in range(len(sums)):
            store(work.sums, (layer, index, 0), where(exists, sums[index], 0))


@kernel
def _differentiate(work: _Work, size: int) -> Lanes:
    """Fill in the gradient and information from the sums, and give the log-likelihood.

    That is minus infinity for cuts out of order. Otherwise it holds only if the sums have the loss.
    """
    terms, sums, gradient, information = work.terms, work.sums, work.gradient, work.information
    clear(gradient)
    clear(information)
    likelihood = fill(0)
    for layer in range(len(terms)):
        likelihood -= load(sums, (layer, 5, 0))
        for term in range(5):
            row = terms[layer, term]
            if not 0 <= row < size:
                continue
            increase(gradient, (row, 0), load(sums, (layer, int(term >= 3), 0)))
            for other in range(5):
                if 0 <= terms[layer, other] <= row:
                    weight = load(sums, (layer, 2 + int(term >= 3) + int(other >= 3), 0))
                    increase(information, (row, terms[layer, other], 0), weight)
    for cut in range(1, len(work.totals) - 1):
        between, gap = _between(work.totals, cut), _gap(work.trial, cut)
        likelihood += where(between, where(gap > 0, between * log(1 - exp(0 - gap)), -np.inf), 0)
        pull = where(between, 1 / (exp(gap) - 1), 0)
        increase(gradient, (cut - 1, 0), between * pull)
        increase(gradient, (cut, 0), 0 - between * pull)
        curvature = between * pull * (1 + pull)
        increase(information, (cut - 1, cut - 1, 0), curvature)
        increase(information, (cut, cut, 0), curvature)
        increase(information, (cut, cut - 1, 0), 0 - curvature)
    return likelihood


@kernel
def _between(totals: Floats, cut: int) -> Lanes:
    """The persons between a cut and the one before it."""
    return where(load(totals, (cut + 1, 0)), load(totals, (cut, 0)), 0)


@kernel
def _gap(parameters: Floats, cut: int) -> Lanes:
    return load(parameters, (cut - 1, 0)) - load(parameters, (cut, 0))


@kernel
def _has_gained(work: _Work, size: int) -> Lanes:
    """Whether the step to the trial values surely raised the likelihood, which is costly to find.

    The likelihood is concave, so it did if it still rises there, or if the step was short.
    """
    rise = reach = fill(0)
    for row in range(size):
        rise += load(work.gradient, (row, 0)) * load(work.step, (row, 0))
    for layer in range(len(work.terms)):
        intercept, slope = _line(work.terms, layer, work.step)
        for end in range(2):
            reach = greater(reach, absolute(intercept + slope * work.scores[layer, end]))
    for cut in range(1, len(work.totals) - 1):
        narrowest = lesser(_gap(work.estimates, cut), _gap(work.trial, cut))
        change = absolute(_gap(work.step, cut)) * (1 + 2 / narrowest)
        reach = greater(reach, where(_between(work.totals, cut), change, 0))
    return greater(rise >= 0, reach <= _SHORT)


@kernel
def _fit(work: _Work, size: int, first_tested: int) -> tuple[Lanes, Lanes]:
    """Newton's method from the estimates, halving a step that may lose. Give likelihood, status."""
    estimates, step, trial = work.estimates, work.step, work.trial
    clear(step)
    likelihood = rank = done = decrement = fill(0)
    with_loss = False
    for _ in range(_MOST_STEPS):
        likelihood = _differentiate(work, size)
        accepted = _has_gained(work, size) * (likelihood > -np.inf) * (1 - done)
        rank = factor(work.information, size)
        decrement = where(accepted, solve(work.information, size, work.gradient), decrement)
        done += accepted * (decrement < _SETTLED)
        for row in range(size):
            kept = where(accepted, load(trial, (row, 0)), load(estimates, (row, 0)))
            shorter = load(step, (row, 0)) * where(done, 1, 0.5)
            change = where(accepted, load(work.gradient, (row, 0)), shorter)
            store(estimates, (row, 0), kept)
            store(step, (row, 0), change)
            store(trial, (row, 0), kept + where(done, 0, change))
        if with_loss and not any_lane(1 - done):
            break
        with_loss = not any_lane(decrement > _NEARLY_SETTLED)
        _weigh(work, with_loss)
    # Where the likelihood has settled and the estimates go on, they are on their way to infinity.
    reach, identified = fill(0), fill(1)
    for row in range(size):
        reach = greater(reach, absolute(load(step, (row, 0))))
        rank -= load(work.informed, (row, 0))
        if row >= first_tested:
            identified *= load(work.informed, (row, 0))
    status = where((reach > 0.01) + (rank < 0), results.SEPARATION, results.OK)
    status = where(done, status, results.NOT_CONVERGED)
    return likelihood, where(identified, status, results.NOT_IDENTIFIED)


@kernel
def _wald(work: _Work, first_tested: int, size: int) -> Lanes:
    """The last rows of the factors are those of the last parameters' own information."""
    statistic = fill(0)
    for column in range(first_tested, size):
        part = load(work.estimates, (column, 0))
        for row in range(column + 1, size):
            part += load(work.information, (row, column, 0)) * load(work.estimates, (row, 0))
        statistic += part * part * load(work.information, (column, column, 0))
    return statistic


@kernel
def _record(work: _Work, ends: tuple[int, ...], at: tuple[int, int, int], out: Floats) -> None:
    model, data_set, first = at
    for is_slope in range(2):
        for group in range(out.shape[3]):
            row = ends[SCORE + is_slope] + group - 1 if group else is_slope * ends[INTERCEPT]
            if row >= ends[model]:
                continue
            clear(work.gradient)
            store(work.gradient, (row, 0), fill(1))
            error = root(solve(work.information, ends[model], work.gradient))
            estimate = load(work.estimates, (row, 0))
            store(out, (model - GROUP, 0, is_slope, group, data_set, first), estimate)
            store(out, (model - GROUP, 1, is_slope, group, data_set, first), error)


@kernel
def _fit_all(counts: Counts, ends: tuple[int, ...], work: _Work, fits: Fits) -> None:
    for data_set in range(len(counts)):
        for first in range(0, counts.shape[-1], LANES):
            _gather(counts, data_set, first, work)
            status = fill(results.OK)
            store(fits.log_likelihood, (INTERCEPT, data_set, first), _start(work, fill(0)))
            # The weights are all moderate here, so only the design can lose rank.
            _differentiate(work, ends[INTERACTION])
            factor(work.information, ends[INTERACTION])
            for row in range(ends[INTERACTION]):
                store(work.informed, (row, 0), load(work.information, (row, row, 0)) > 0)
            for model in range(SCORE, INTERACTION + 1):
                if any_lane(status):  # a model starts from the one before, if that has estimates
                    _start(work, status == results.OK)
                likelihood, status = _fit(work, ends[model], ends[SCORE])
                store(fits.log_likelihood, (model, data_set, first), likelihood)
                store(fits.status, (model, data_set, first), status)
                if model < GROUP:
                    continue
                hypothesis = UNIFORM if model == GROUP else BOTH
                store(
                    fits.wald, (hypothesis, data_set, first), _wald(work, ends[SCORE], ends[model])
                )
                store(
                    fits.wald, (NONUNIFORM, data_set, first), _wald(work, ends[GROUP], ends[model])
                )
                _record(work, ends, (model, data_set, first), fits.coefficients)
