"""Proportional-odds regressions on score tables, with any second variable, eight items abreast.

With F(c) = P(Y >= c), a category's probability is F(c) (1 - F(c + 1)) (1 - exp(-gap)), where the
gap is the distance between its two cuts. So the likelihood is that of a binary line for each cut,
whose passes and fails are the categories on its two sides, times a term in the gaps alone.

Parameters come in the order cuts, score, levels, groups, interactions: each model's are the first
so many.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.compiled import kernel
from difdb.lanes import (
    LANES,
    Lanes,
    absolute,
    any_lane,
    exp,
    fill,
    greater,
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
from difdb.methods.scores.linear import add, clear, factor, solve
from difdb.records.statistics import Floats

_MOST_STEPS = 500
# Newton's decrement, about twice the log-likelihood that is left to gain.
_SETTLED = 1e-9


class _Work(NamedTuple):
    """Room for one fit. The last axis of each array is the lane."""

    terms: NDArray[np.int64]
    """[layer, term]: which parameters add to a layer's intercept (three) and slope (two), or -1.
    A layer is a group, a level and a cut."""
    cells: Floats
    scores: NDArray[np.int64]
    """[layer, start or end]: the range of scores in use."""
    totals: Floats
    """Persons in each category, the unused categories of an item coming last."""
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
    for lane in range(LANES):
        rank = 0
        for category in range(categories):
            for part in range(groups * levels):
                group, level, above = part // levels, part % levels, part * (categories - 1) + rank
                for score in range(scores):
                    count = counts[data_set, group, level, score, category, first + lane]
                    if count == 0:
                        continue
                    totals[rank, lane] += count
                    if rank > 0:
                        cells[above - 1, score, PERSONS, lane] += count
                        cells[above - 1, score, PASSES, lane] += count
                    if rank < categories - 1:
                        cells[above, score, PERSONS, lane] += count
            rank += totals[rank, lane] > 0
    for layer in range(len(cells)):
        start, end = scores, 0
        for score in range(scores):
            if any_lane(load(cells, (layer, score, PERSONS, 0))):
                start, end = min(start, score), score + 1
        work.scores[layer, 0], work.scores[layer, 1] = start, end


@kernel
def _start(work: _Work) -> Lanes:
    """Set the estimates to the model of cuts alone, and give the number of persons."""
    totals = work.totals
    persons = below = fill(0)
    for category in range(len(totals)):
        persons += load(totals, (category, 0))
    clear(work.estimates)
    clear(work.step)
    for cut in range(len(totals) - 1):
        below += load(totals, (cut, 0))
        store(work.estimates, (cut, 0), where(persons - below, log((persons - below) / below), 0))
    return persons


@kernel
def _add_layer(work: _Work, layer: int, size: int) -> Lanes:
    terms, cells, gradient = work.terms, work.cells, work.gradient
    intercept = slope = fill(0)
    for term in range(5):
        if terms[layer, term] >= 0:
            value = load(work.trial, (terms[layer, term], 0))
            intercept, slope = (
                (intercept + value, slope) if term < 3 else (intercept, slope + value)
            )
    scores = work.scores[layer, 0], work.scores[layer, 1]
    sums = weigh_line(cells, layer, scores, (intercept, slope), size > 0)
    exists = load(work.totals, (terms[layer, 0] + 1, 0))
    for term in range(5):
        row = terms[layer, term]
        if not 0 <= row < size:
            continue
        store(gradient, (row, 0), load(gradient, (row, 0)) + where(exists, sums[int(term >= 3)], 0))
        for other in range(5):
            column = terms[layer, other]
            if 0 <= column <= row:
                weight = sums[2 + int(term >= 3) + int(other >= 3)]
                add(work.information, row, column, where(exists, weight, 0))
    return where(exists, 0 - sums[5], 0)


@kernel
def _evaluate(work: _Work, size: int) -> Lanes:
    """Fill in the gradient and information at the trial values, and give the log-likelihood."""
    totals, trial, gradient, information = work.totals, work.trial, work.gradient, work.information
    clear(gradient)
    clear(information)
    likelihood = fill(0)
    for layer in range(len(work.terms)):
        likelihood += _add_layer(work, layer, size)
    for cut in range(1, len(totals) - 1):
        between = where(load(totals, (cut + 1, 0)), load(totals, (cut, 0)), 0)
        gap = load(trial, (cut - 1, 0)) - load(trial, (cut, 0))
        likelihood += where(between, where(gap > 0, between * log(1 - exp(0 - gap)), -np.inf), 0)
        pull = where(between, 1 / (exp(gap) - 1), 0)
        store(gradient, (cut - 1, 0), load(gradient, (cut - 1, 0)) + between * pull)
        store(gradient, (cut, 0), load(gradient, (cut, 0)) - between * pull)
        curvature = between * pull * (1 + pull)
        add(information, cut - 1, cut - 1, curvature)
        add(information, cut, cut, curvature)
        add(information, cut, cut - 1, 0 - curvature)
    return likelihood


@kernel
def _fit(work: _Work, size: int, first_tested: int) -> tuple[Lanes, Lanes]:
    """Newton's method, halving a step that loses likelihood. Give likelihood and status."""
    estimates, step, trial = work.estimates, work.step, work.trial
    slack = 1e-11 * _start(work)
    clear(trial)
    best, decrement, identified = fill(-np.inf), fill(np.inf), fill(1)
    rank = full_rank = done = fill(0)
    for attempt in range(_MOST_STEPS):
        for row in range(size):
            store(trial, (row, 0), load(estimates, (row, 0)) + where(done, 0, load(step, (row, 0))))
        likelihood = _evaluate(work, size)
        rank = factor(work.information, size)
        if attempt == 0:  # the weights are all moderate here, so only the design can lose rank
            full_rank = rank
            for row in range(first_tested, size):
                identified *= load(work.information, (row, row, 0)) > 0
        left = solve(work.information, size, work.gradient)
        accepted = (likelihood >= best - slack) * (1 - done)
        for row in range(size):
            kept = where(accepted, load(trial, (row, 0)), load(estimates, (row, 0)))
            store(estimates, (row, 0), kept)
            shorter = load(step, (row, 0)) * where(done, 1, 0.5)
            store(step, (row, 0), where(accepted, load(work.gradient, (row, 0)), shorter))
        done += accepted * (decrement < _SETTLED)
        best, decrement = where(accepted, likelihood, best), where(accepted, left, decrement)
        if not any_lane(1 - done):
            break
    # Where the likelihood has settled and the estimates go on, they are on their way to infinity.
    reach = fill(0)
    for row in range(size):
        reach = greater(reach, absolute(load(step, (row, 0))))
    status = where((reach > 0.01) + (rank < full_rank), results.SEPARATION, results.OK)
    status = where(done, status, results.NOT_CONVERGED)
    return best, where(identified, status, results.NOT_IDENTIFIED)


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
            for model in range(INTERCEPT, INTERACTION + 1):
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
