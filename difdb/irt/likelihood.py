"""The marginal log likelihood of every model, with its gradient and information."""

from typing import NamedTuple

import numpy as np

from difdb.irt.cells import (
    Constraints,
    gather_gradient,
    gather_information,
    standardize,
)
from difdb.irt.information import add_complete_information
from difdb.irt.probabilities import Curves, log_derivatives, trace
from difdb.irt.room import Room
from difdb.irt.sample import Items, Persons
from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import inner_kernel, summing_kernel
from difdb.numerics.mixtures import (
    find_posteriors,
    fold_tally,
    multiply_out,
    subtract_covariances,
)
from difdb.numerics.products import dot

# Past these, a penalty stops an estimate that is on its way to infinity. Within them it is zero.
STEEPEST = 10.0
FARTHEST = 40.0
_HIGHEST_LOG_SD = 4.0  # reached where the reference group's variance is on its way to 0
_LEAST_LOGIT_C = -7.0  # for a c without a prior

PERSONS_AT_ONCE = 128


class Likelihood(NamedTuple):
    """A model of a data set on a grid."""

    items: Items
    persons: Persons
    constraints: Constraints
    grid: Floats
    room: Room
    narrows: bool
    """Whether each person's window may shed the nodes that weigh next to nothing."""


class State(NamedTuple):
    """What an evaluation finds in each cell.

    The last three arrays keep everything if they have the room, and else only the latest.
    """

    values: Floats
    """[cell, item, parameter]."""
    gradient: Floats
    """[cell, value]."""
    windows: Integers
    """[person, 2]. The nodes that matter to the posterior."""
    information: Floats
    """[cell, value, value], padded to MATRIX_MULTIPLE."""
    counts: Floats
    """[cell, item, level, node]. The weighted posteriors of those who gave each response."""
    posteriors: Floats
    """[person, node]."""


@inner_kernel
def _differentiate(
    items: Items, curves: Curves, counts: Floats, grid: Floats, gradient: Floats
) -> None:
    probability, above, below, guessing, spare = curves
    size, last = grid.shape[1], np.uint64(items.dimensions - 1)
    for j in range(len(guessing)):
        c, top, by_value = guessing[j], items.categories[j], gradient[j * items.width :]
        is_partial, everyone, reached = items.partial_credit[j], spare[0], spare[1]
        if is_partial:
            for q in range(size):
                everyone[q] = reached[q] = counts[j, 0, q]
            for k in range(1, top):
                for q in range(size):
                    everyone[q] = reached[q] = everyone[q] + counts[j, k, q]
        for k in range(1, top):
            by_first = by_last = by_intercept = by_guessing = 0.0
            for q in range(size):
                if is_partial:  # those who passed step k, less those expected to
                    reached[q] -= counts[j, k - 1, q]
                    residual = reached[q] - everyone[q] * above[j, k, q]
                else:
                    ratio = counts[j, k, q] / probability[j, k, q]
                    ratio = (ratio - counts[j, k - 1, q] / probability[j, k - 1, q]) * below[
                        j, k, q
                    ]
                    residual = ratio * above[j, k, q]
                    by_guessing += ratio
                by_first += residual * grid[0, q]
                by_last += residual * grid[last, q]
                by_intercept += residual
            by_value[0] += (1 - c) * by_first
            by_value[last] += (1 - c) * by_last * last
            by_value[items.dimensions + k - 1] += (1 - c) * by_intercept
            if items.estimates_guessing[j]:
                by_value[items.dimensions + 1] += (1 - c) * c * by_guessing


@inner_kernel
def penalize(
    items: Items, values: Floats, share: float, gradient: Floats, information: Floats
) -> float:
    """Start the gradient, and any information, with a share of the priors' and limits' terms."""
    for row in range(len(information)):
        for column in range(len(information)):
            information[row, column] = 0.0
    log_prior, dimensions = 0.0, items.dimensions
    for j in range(len(values)):
        guesses, lucky = items.prior_weight, items.prior_weight * items.guessing[j]
        used = dimensions + items.categories[j] - 1
        for k in range(items.width):
            value, slope, curvature = values[j, k], 0.0, 0.0
            excess = abs(value) - (STEEPEST if k < dimensions else FARTHEST)
            if k >= used:
                excess = -1.0 if guesses else abs(value) + _LEAST_LOGIT_C
                if items.estimates_guessing[j] and k == used and guesses:
                    c = 1 / (1 + np.exp(-value))
                    log_prior += lucky * value + guesses * np.log1p(-c)
                    slope, curvature = lucky - guesses * c, guesses * c * (1 - c)
            elif k > dimensions and not items.partial_credit[j] and value >= values[j, k - 1]:
                return -np.inf
            if excess > 0:
                log_prior -= excess * excess / 2
                slope, curvature = -excess if value > 0 else excess, 1.0
            if k < used:
                precision = items.precisions[0] if k < dimensions else items.precisions[1]
                log_prior -= precision * value * value / 2
                slope, curvature = slope - precision * value, curvature + precision
            at = j * items.width + k
            gradient[at] = share * slope
            if len(information):
                information[at, at] = share * curvature
    return share * log_prior


@inner_kernel
def _limit_sds(
    items: Items,
    constraints: Constraints,
    point: Floats,
    gradient: Floats,
    rows: Integers,
    information: Floats,
) -> float:
    """Add the penalty on the groups' log SDs, to the information too if it has rows."""
    penalty, first = 0.0, len(items.categories) * items.width + items.dimensions
    for group in range(len(constraints.slots)):
        for m in range(items.dimensions):
            slot = constraints.slots[group, 0, first + m]
            if slot >= 0 and point[slot] > _HIGHEST_LOG_SD:
                excess = point[slot] - _HIGHEST_LOG_SD
                penalty -= excess * excess / 2
                gradient[slot] -= excess
                if len(information) and rows[slot] >= 0:
                    information[rows[slot], slot] += 1.0
    return penalty


@summing_kernel
def evaluate(
    likelihood: Likelihood,
    state: State,
    point: Floats,
    gradient: Floats,
    cutoff: float,
    information: Floats,
) -> float:
    """Give the log posterior at `point`, or -inf for unordered thresholds, and write its gradient.

    A positive `cutoff` for its series also adds the information, to first order in the Jacobian.
    """
    items, persons, constraints, grid, room, narrows = likelihood
    curves, jacobian, table, tally, scores, basis, terms, spare = room
    padded, renews = state.information.shape[1], int(cutoff > 0)
    half, every = np.zeros((len(point) * renews, padded + 1)), np.empty(len(point), np.int64)
    for i in range(len(point)):
        gradient[i], every[i] = 0.0, i
    log_posterior = _limit_sds(items, constraints, point, gradient, every, information[: len(half)])
    for cell in range(len(persons.groups)):
        values, by_value = state.values[cell], state.gradient[cell]
        counts = state.counts[min(cell, len(state.counts) - 1)]
        matrix = state.information[min(cell, len(state.information) - 1)][: padded * renews]
        slots = constraints.slots[persons.groups[cell]]
        entries = standardize(
            items, slots, constraints.constants, persons.terms[cell], point, values, jacobian
        )
        log_posterior += penalize(items, values, persons.shares[cell], by_value, matrix)
        if log_posterior == -np.inf:
            break
        trace(items, values, grid, curves)
        multiply_out(curves.probability, persons.bundle, table, tally)
        if renews:
            log_derivatives(items, curves, grid, scores)
        for start in range(persons.starts[cell], persons.starts[cell + 1], PERSONS_AT_ONCE):
            end = min(start + PERSONS_AT_ONCE, persons.starts[cell + 1])
            posteriors = state.posteriors[start * (len(state.posteriors) == len(persons.weights)) :]
            weights, windows = persons.weights[start:end], state.windows[start:end]
            log_posterior += find_posteriors(
                table,
                persons.patterns[start:end],
                weights,
                grid[-1],
                narrows,
                windows,
                posteriors,
                tally,
                spare,
            )
            if renews:
                subtract_covariances(
                    scores,
                    persons.responses[start:end],
                    weights,
                    grid[: items.dimensions],
                    windows,
                    posteriors,
                    cutoff,
                    basis,
                    terms,
                    matrix,
                    spare,
                )
        fold_tally(tally, persons.bundle, counts)
        _differentiate(items, curves, counts, grid, by_value)
        gather_gradient(jacobian, entries, by_value, gradient)
        if renews:
            add_complete_information(items, curves, scores, counts, grid, matrix)
            gather_information(jacobian, entries, matrix, every, half, information)
    return log_posterior


@summing_kernel
def gather(
    likelihood: Likelihood,
    state: State,
    point: Floats,
    gradient: Floats,
    rows: Integers,
    information: Floats,
) -> None:
    """Write the cells' values at `point`, and add up the derivatives that they found earlier.

    `rows` gives each free parameter's row of `information`, or -1.
    """
    items, persons, constraints, _, room, _ = likelihood
    jacobian = room.jacobian
    half = np.zeros((len(information), state.information.shape[1] + 1))
    _limit_sds(items, constraints, point, gradient, rows, information)
    for cell in range(len(persons.groups)):
        slots, values = constraints.slots[persons.groups[cell]], state.values[cell]
        entries = standardize(
            items, slots, constraints.constants, persons.terms[cell], point, values, jacobian
        )
        gather_gradient(jacobian, entries, state.gradient[cell], gradient)
        if len(information):
            gather_information(jacobian, entries, state.information[cell], rows, half, information)


@summing_kernel
def write_scores(
    likelihood: Likelihood,
    point: Floats,
    posteriors: Floats,
    scores: Floats,
) -> None:
    """Add to [person, free parameter] the derivatives of each person's log likelihood."""
    items, persons, constraints, grid, room, _ = likelihood
    curves, jacobian, at_nodes = room.curves, room.jacobian, room.scores
    count = len(items.categories)
    values, by_value = np.empty((count, items.width)), np.empty(count * items.width)
    for cell in range(len(persons.groups)):
        slots = constraints.slots[persons.groups[cell]]
        entries = standardize(
            items, slots, constraints.constants, persons.terms[cell], point, values, jacobian
        )
        trace(items, values, grid, curves)
        log_derivatives(items, curves, grid, at_nodes)
        for person in range(persons.starts[cell], persons.starts[cell + 1]):
            for j in range(count):
                given = at_nodes[j, persons.responses[person, j]]
                for k in range(items.width):
                    by_value[j * items.width + k] = dot(posteriors[person], given[k])
            gather_gradient(jacobian, entries, by_value, scores[person])
