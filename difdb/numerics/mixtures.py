"""Posteriors over the nodes of a quadrature, and covariances under them, eight nodes abreast.

A person's likelihood at each node is a product of rows of a table. The number of nodes is a
multiple of LANES. In a long test most nodes are out of the question for any one person, so each
has a window [first, last) of nodes, which follows the posterior from one call to the next.
"""

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import inner_kernel
from difdb.numerics.lanes import LANES, Lanes, any_lane, exp, fill, load, store

NODE_MULTIPLE = LANES
MATRIX_MULTIPLE = 2 * LANES
MOST_POLYNOMIALS = 45
TERMS_AT_ONCE = 96 + MOST_POLYNOMIALS
_TINY = 1e-200  # keeps products clear of subnormal numbers, which are slow

_FACTORS_PER_RESCALING = 20
_NEGLIGIBLE, _NOTICEABLE = 1e-15, 1e-9  # a window sheds the first, and reopens at the second
_HIGHEST_DEGREE = 20  # further on, rounding spoils the recurrence


@inner_kernel
def exponentiate(rows: Floats, first: int, last: int) -> None:
    for row in range(first, last):
        for q in range(0, rows.shape[1], LANES):
            store(rows, (row, q), exp(load(rows, (row, q))))


@inner_kernel
def _total(lanes: Lanes, spare: Floats) -> float:
    store(spare, (0,), lanes)
    total = 0.0
    for lane in range(LANES):
        total += spare[lane]
    return total


@inner_kernel
def multiply_out(factors: Floats, size: int, table: Floats, tally: Floats) -> None:
    """Tabulate the products of [set, choice, node] factors, `size` sets to a bundle.

    A bundle has a row for each pattern of choices, so that a person costs one row a bundle. The
    `tally` of the same rows is cleared.
    """
    sets, choices, nodes = factors.shape
    first = place = 0
    for each in range(sets):
        if each % size == 0:
            first, place = first + place, 1
        is_last = each % size == size - 1 or each == sets - 1
        for choice in range(choices - 1, -1, -1):
            for earlier in range(first, first + place):
                row = earlier + choice * place
                for q in range(0, nodes, LANES):
                    product = load(factors, (each, choice, q))
                    if each % size:
                        product = product * load(table, (earlier, q)) + _TINY
                    store(table, (row, q), product)
                    if is_last:
                        store(tally, (row, q), fill(0.0))
        place *= choices


@inner_kernel
def fold_tally(tally: Floats, size: int, counts: Floats) -> None:
    """Add up the tally of patterns, which is used up, into [set, choice, node] counts."""
    sets, choices, nodes = counts.shape
    for each in range(sets - 1, -1, -1):
        first, place = each // size * choices**size, choices ** (each % size)
        for choice in range(choices):
            for q in range(0, nodes, LANES):
                total = fill(0.0)
                for earlier in range(first, first + place):
                    found = load(tally, (earlier + choice * place, q))
                    total += found
                    if choice and place > 1:
                        store(tally, (earlier, q), load(tally, (earlier, q)) + found)
                store(counts, (each, choice, q), total)


@inner_kernel
def find_posteriors(
    table: Floats,
    rows: NDArray[np.int32],
    weights: Floats,
    prior: Floats,
    narrows: bool,
    windows: Integers,
    posteriors: Floats,
    tally: Floats,
    spare: Floats,
) -> float:
    """Write some persons' posteriors, and give their weighted log likelihood.

    `rows` [person, factor] names rows of `table`. Each weighted posterior is added to the same rows
    of `tally`. If it `narrows`, the windows are cut to the posteriors.
    """
    size, factors = len(prior), rows.shape[1]
    total = 0.0
    for person in range(len(rows)):
        first, last = windows[person, 0], windows[person, 1]
        while True:
            log_likelihood, share = 0.0, 1.0
            for block in range(0, factors, _FACTORS_PER_RESCALING):
                sums, end = fill(0.0), min(block + _FACTORS_PER_RESCALING, factors)
                for q in range(first, last, LANES):
                    product = load(posteriors, (person, q)) * share if block else load(prior, (q,))
                    for factor in range(np.uint64(block), np.uint64(end)):
                        product = product * load(table, (rows[person, factor], q)) + _TINY
                    store(posteriors, (person, q), product)
                    sums += product
                likelihood = _total(sums, spare)
                log_likelihood, share = log_likelihood + np.log(likelihood), 1 / likelihood
            spills_below = first > 0 and posteriors[person, first] * share > _NOTICEABLE
            spills_above = last < size and posteriors[person, last - 1] * share > _NOTICEABLE
            if not (spills_below or spills_above):
                break
            first, last = 0, size
        total += weights[person] * log_likelihood
        lowest, highest = size, 0
        for q in range(first, last, LANES):
            posterior = load(posteriors, (person, q)) * share
            store(posteriors, (person, q), posterior)
            if any_lane(posterior > _NEGLIGIBLE):
                lowest, highest = min(lowest, q), q + LANES
            posterior *= weights[person]
            for factor in range(factors):
                at = rows[person, factor], q
                store(tally, at, load(tally, at) + posterior)
        if narrows and lowest < highest:
            windows[person, 0], windows[person, 1] = lowest, highest
    return total


@inner_kernel
def _subtract_products(terms: Floats, count: int, matrix: Floats) -> None:
    """Take the outer product of each of the first rows from the lower triangle, at least."""
    for j in range(0, len(matrix), 2 * LANES):
        for i in range(j, len(matrix), 4):
            l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = fill(0.0)
            for k in range(count):
                left, right = load(terms, (k, j)), load(terms, (k, j + LANES))
                x0, x1 = terms[k, np.uint64(i)], terms[k, np.uint64(i + 1)]
                x2, x3 = terms[k, np.uint64(i + 2)], terms[k, np.uint64(i + 3)]
                l0, l1, l2, l3 = l0 + x0 * left, l1 + x1 * left, l2 + x2 * left, l3 + x3 * left
                r0, r1, r2, r3 = r0 + x0 * right, r1 + x1 * right, r2 + x2 * right, r3 + x3 * right
            for row, left, right in (i, l0, r0), (i + 1, l1, r1), (i + 2, l2, r2), (i + 3, l3, r3):
                store(matrix, (row, j), load(matrix, (row, j)) - left)
                store(matrix, (row, j + LANES), load(matrix, (row, j + LANES)) - right)


@inner_kernel
def subtract_covariances(
    functions: Floats,
    choices: NDArray[np.int8],
    weights: Floats,
    nodes: Floats,
    windows: Integers,
    posteriors: Floats,
    cutoff: float,
    basis: Floats,
    terms: Floats,
    matrix: Floats,
    spare: Floats,
) -> None:
    """Subtract each person's weighted posterior covariance of some functions of the nodes.

    `functions` is [set, choice, function, node], and `choices` [person, set] picks from it.
    `nodes` is [dimension, node]. Only the lower triangle of `matrix` counts.

    The functions are smooth, so a few of the polynomials that are orthonormal under the posterior
    carry the covariance, at a fraction of the cost of every node. The series stops at a degree
    that adds under `cutoff` times the first, over the degree cubed: the longer a series has run,
    the slower it falls.
    """
    sets, _, width, _ = functions.shape
    weighted, filled = len(basis) - 1, 0
    for person in range(len(choices)):
        first, last = windows[person, 0], windows[person, 1]
        for q in range(first, last, LANES):
            store(basis, (0, q), fill(1.0))
        oldest, previous, current = 0, 0, 1  # where the last two degrees start, and this one
        linear, root = 0.0, np.sqrt(weights[person])
        for degree in range(1, _HIGHEST_DEGREE + 1):
            end, strength = current + (degree + 1 if len(nodes) == 2 else 1), 0.0
            if end > MOST_POLYNOMIALS:
                break
            for k in range(current, end):
                # Raise each of the previous degree by one coordinate, and its last by the other.
                parent = previous + k - current
                dimension, parent = int(parent == current), min(parent, current - 1)
                for q in range(first, last, LANES):
                    store(basis, (k, q), load(basis, (parent, q)) * load(nodes, (dimension, q)))
                for other in range(oldest, k + 1):  # Gram-Schmidt, and at last the length
                    sums = fill(0.0)
                    for q in range(first, last, LANES):
                        product = load(basis, (k, q)) * load(basis, (other, q))
                        sums += product * load(posteriors, (person, q))
                    overlap = _total(sums, spare)
                    if other == k:
                        overlap = 1 - 1 / np.sqrt(overlap + 1e-30)
                    for q in range(first, last, LANES):
                        rest = load(basis, (k, q)) - overlap * load(basis, (other, q))
                        store(basis, (k, q), rest)
                        store(basis, (weighted, q), rest * load(posteriors, (person, q)) * root)
                for each in range(sets):
                    choice = choices[person, each]
                    for function in range(width):
                        sums = fill(0.0)
                        for q in range(first, last, LANES):
                            values = load(functions, (each, choice, function, q))
                            sums += load(basis, (weighted, q)) * values
                        term = _total(sums, spare)
                        terms[np.uint64(filled), np.uint64(each * width + function)] = term
                        strength += term * term
                filled += 1
            oldest, previous, current = previous, current, end
            linear = strength if degree == 1 else linear
            if strength * degree**3 <= cutoff * linear:
                break
        if filled + MOST_POLYNOMIALS > len(terms) or person == len(choices) - 1:
            _subtract_products(terms, filled, matrix)
            filled = 0
