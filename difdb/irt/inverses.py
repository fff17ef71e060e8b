"""The inverse of an information matrix, kept as factors that a similar model can borrow."""

from typing import NamedTuple

import numpy as np

from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import summing_kernel
from difdb.numerics.products import dot
from difdb.numerics.skyline import Factor, factor, solve

SLIGHT_DAMPING = 1e-9


class Inverse(NamedTuple):
    """That of a factored matrix, on the parameters that it has, plus left' right."""

    factored: Factor
    places: Integers
    """[free parameter]. Its row of that matrix, or -1."""
    left: Floats
    right: Floats


def _new_factor(size: int) -> Factor:
    return Factor(np.empty((size, size)), np.empty(size, np.int64))


def _of_factor(factored: Factor) -> Inverse:
    none = np.empty((0, len(factored.rows)))
    return Inverse(factored, np.arange(len(factored.rows)), none, none)


NO_INVERSE = _of_factor(_new_factor(0))


@summing_kernel
def factor_somehow(matrix: Floats, factored: Factor) -> None:
    """Away from the maximum the information need not be positive definite, so make it so."""
    damping = SLIGHT_DAMPING
    while not factor(matrix, damping, factored):
        if damping >= 1e9:  # it holds NaN, and so shall every solution
            for i in range(len(matrix)):
                factored.rows[i, i], factored.firsts[i] = np.nan, i
            return
        damping = max(4 * damping, 1e-3)


@summing_kernel
def apply_inverse(inverse: Inverse, vectors: Floats) -> None:
    """Multiply each row by the inverse, in place."""
    factored, places, left, right = inverse
    known, shares = np.empty(len(factored.rows)), np.empty(len(left))
    for row in range(len(vectors)):
        vector = vectors[row]
        for i in range(len(known)):
            known[i] = 0.0
        for i in range(len(places)):
            if places[i] >= 0:
                known[places[i]] = vector[i]
        solve(factored, known)
        for k in range(len(left)):
            shares[k] = dot(right[k], vector)
        for i in range(len(places)):
            vector[i] = known[places[i]] if places[i] >= 0 else 0.0
        for k in range(len(left)):
            for i in range(len(places)):
                vector[i] += shares[k] * left[k, i]


def invert(matrix: Floats, damping: float = SLIGHT_DAMPING) -> Inverse | None:
    """None unless the matrix is positive definite."""
    factored = _new_factor(len(matrix))
    return _of_factor(factored) if factor(matrix, damping, factored) else None


def invert_somehow(matrix: Floats) -> Inverse:
    factored = _new_factor(len(matrix))
    factor_somehow(matrix, factored)
    return _of_factor(factored)


def update(old: Inverse, places: Integers, rows: Floats) -> Inverse | None:
    """Invert a matrix that has lost some of the old one's parameters, and gained others.

    `places` gives each parameter's place in the old matrix, or -1, and `rows` are the new matrix's
    rows for those with -1. None unless it is positive definite. Both steps are the inversion of a
    partitioned matrix, at the cost of one solution for each parameter that comes or goes.
    """
    is_new, is_gone = places < 0, np.ones(len(old.places) + 1, bool)
    is_gone[places] = is_gone[-1] = False
    gone, new = np.flatnonzero(is_gone), np.flatnonzero(is_new)
    columns = np.zeros((len(gone), len(old.places)))
    columns[np.arange(len(gone)), gone] = 1.0
    apply_inverse(old, columns)
    left = np.ascontiguousarray(columns[:, places] * ~is_new)
    right = np.ascontiguousarray(-np.linalg.solve(columns[:, gone], left), float)
    kept = Inverse(old.factored, places, left, right)
    borders = rows.copy()
    apply_inverse(kept, borders)
    rest = invert(np.ascontiguousarray(rows[:, new] - borders @ rows.T))
    if rest is None:
        return None
    borders[np.arange(len(new)), new] = -1.0
    weighted = borders.T.copy()
    apply_inverse(rest, weighted)
    left, right = np.vstack([left, borders]), np.vstack([right, weighted.T])
    return Inverse(old.factored, places, np.ascontiguousarray(left), np.ascontiguousarray(right))
