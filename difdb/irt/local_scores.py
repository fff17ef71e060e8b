"""Each person's scores for an item and for their group's ability, with the covariance of these.

The covariance is the model's, given the person's other responses. It is far steadier in a small
group than the scores' own cross-products, and allows for whatever the person skipped.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.irt.fits import Fit
from difdb.irt.probabilities import Curves, log_derivatives, new_curves, trace
from difdb.irt.quadrature import kernel_grid
from difdb.irt.sample import Items
from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import summing_kernel

ABILITY_TERMS = 2


class LocalScores(NamedTuple):
    """The terms: the group's mean and variance, the item's intercepts, its slope, and any c."""

    scores: Floats
    """[person, item, term]. 0 for an item not answered or not fitted, and a step not there."""
    products: Floats
    """[group, item, term, term]. The scores' expected products, summed over the persons."""


def local_scores(fit: Fit, groups: Integers) -> LocalScores:
    """For a fit of one dimension, without covariates, to these groups."""
    items, fitted = fit.solution.structure.items, fit.layout.fitted
    terms = ABILITY_TERMS + items.categories.max() + items.estimates_guessing.any()
    count = len(fit.categories)
    found = LocalScores(
        np.zeros((len(groups), count, terms)), np.zeros((len(fit.mean), count, terms, terms))
    )
    grid = kernel_grid(fit.solution.nodes, 1)
    curves, posterior = new_curves(items, grid.shape[1]), np.ascontiguousarray(fit.posterior)
    for group, (values, theta) in enumerate(zip(fit.solution.values, fit.nodes, strict=True)):
        table = _tabulate(items, values, grid, theta, curves, terms)
        persons = np.flatnonzero(groups == group)
        responses, products = fit.responses, found.products[group]
        _add_persons(table, items, fitted, responses, posterior, persons, found.scores, products)
    return found


@summing_kernel
def _tabulate(
    items: Items, values: Floats, grid: Floats, theta: Floats, curves: Curves, terms: int
) -> Floats:
    """Give [item, category, 1 + term, node]: the probability, and then that times each term."""
    count, top, z = len(values), items.categories.max(), grid[0]
    derivatives = np.zeros((count, items.levels, items.width, len(z)))
    trace(items, values, grid, curves)
    log_derivatives(items, curves, grid, derivatives)
    table = np.zeros((count, top, 1 + terms, len(theta)))
    slope = ABILITY_TERMS + top
    for j in range(count):
        for k in range(items.categories[j]):
            for q in range(len(theta)):
                p = table[j, k, 0, q] = curves.probability[j, k, q]
                table[j, k, 1, q], table[j, k, 2, q] = p * z[q], p * (z[q] ** 2 - 1)
                for step in range(1, items.categories[j]):
                    table[j, k, ABILITY_TERMS + step, q] = p * derivatives[j, k, step, q]
                    table[j, k, slope, q] += p * derivatives[j, k, step, q] * theta[q]
                if items.estimates_guessing[j]:
                    table[j, k, slope + 1, q] = p * derivatives[j, k, 2, q]
    return table


@summing_kernel
def _add_persons(
    table: Floats,
    items: Items,
    fitted: Integers,
    responses: NDArray[np.int8],
    posterior: Floats,
    persons: Integers,
    scores: Floats,
    products: Floats,
) -> None:
    terms, nodes = table.shape[2] - 1, table.shape[3]
    given_others, sums = np.empty(nodes), np.empty(1 + terms)
    for j, item in enumerate(fitted):
        inverse = 1 / table[j, :, 0]
        for person in persons:
            answer = responses[person, item]
            if answer < 0:
                continue
            total = 0.0
            for q in range(nodes):
                given_others[q] = posterior[person, q] * inverse[np.uint8(answer), q]
                total += given_others[q]
            # Each response that the person might have given: its chance, and its scores
            for k in range(items.categories[j]):
                for term in range(1 + terms):
                    own = 0.0
                    for q in range(nodes):
                        own += given_others[q] * table[j, k, term, q]
                    sums[term] = own
                share = 1 / (sums[0] * total)
                for term in range(terms):
                    if k == answer:
                        scores[person, item, term] = sums[1 + term] / sums[0]
                    for other in range(terms):
                        products[item, term, other] += sums[1 + term] * sums[1 + other] * share
