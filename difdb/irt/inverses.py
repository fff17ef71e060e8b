"""The inverse of an information matrix, kept as factors that a similar model can borrow."""

from typing import NamedTuple

import numpy as np

from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import summing_kernel
from difdb.numerics.products import dot
from difdb.numerics.symmetric import factor, solve

SLIGHT_DAMPING = 1e-9


class Inverse(NamedTuple):
    """That of a factored matrix, on the parameters that it has, plus left' right."""

    factors: Floats
    places: Integers
    """[free parameter]. Its row of `factors`, or -1."""
    left: Floats
    right: Floats


NO_INVERSE = Inverse(np.empty((0, 0)), np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, 0)))


@summing_kernel
def factor_damped(matrix: Floats, damping: float, factors: Floats) -> bool:
    """Factor a matrix with its diagonal raised by a share. False unless it is positive definite."""
    size = len(matrix)
    for row in range(size):
        for column in range(row + 1):
            factors[row, column] = matrix[row, column]
        factors[row, row] += damping * (abs(matrix[row, row]) + 1.0)
    factor(factors, size, 0.0)
    for row in range(size):  # noqa: SIM110 - Numba has no generators
        if not factors[row, row] > 1e-12:
            return False
    return True


@summing_kernel
def factor_somehow(matrix: Floats, factors: Floats) -> None:
    """Away from the maximum the information need not be positive definite, so make it so."""
    damping = SLIGHT_DAMPING
    while not factor_damped(matrix, damping, factors) and damping < 1e9:
        damping = max(4 * damping, 1e-3)


@summing_kernel
def apply_inverse(inverse: Inverse, vectors: Floats) -> None:
    """Multiply each row by the inverse, in place."""
    factors, places, left, right = inverse
    known, shares = np.empty(len(factors)), np.empty(len(left))
    for row in range(len(vectors)):
        vector = vectors[row]
        for i in range(len(known)):
            known[i] = 0.0
        for i in range(len(places)):
            if places[i] >= 0:
                known[places[i]] = vector[i]
        solve(factors, len(known), known)
        for k in range(len(left)):
            shares[k] = dot(right[k], vector)
        for i in range(len(places)):
            vector[i] = known[places[i]] if places[i] >= 0 else 0.0
        for k in range(len(left)):
            for i in range(len(places)):
                vector[i] += shares[k] * left[k, i]


def invert(matrix: Floats, damping: float = SLIGHT_DAMPING) -> Inverse | None:
    """None unless the matrix is positive definite."""
    factors = np.empty(matrix.shape)
    return _of_factors(factors) if factor_damped(matrix, damping, factors) else None


def invert_somehow(matrix: Floats) -> Inverse:
    factors = np.empty(matrix.shape)
    factor_somehow(matrix, factors)
    return _of_factors(factors)


def _of_factors(factors: Floats) -> Inverse:
    none = np.empty((0, len(factors)))
    return Inverse(factors, np.arange(len(factors)), none, none)


def update(old: Inverse, places: Integers, rows: Floats) -> Inverse | None:
    """Invert a matrix that has lost some of the old one's parameters, and gained others.

    `places` gives each parameter's place in the old matrix, or -1, and `rows` are the new matrix's
    rows for those with -1. None unless it is positive definite. Both steps are the inversion of a
    partitioned matrix, at the cost of one solution for each parameter that comes or goes.
    """
    is_new, is_gone = places < 0, np.ones(len(old.factors) + 1, bool)
    is_gone[places] = is_gone[-1] = False
    gone, new = np.flatnonzero(is_gone), np.flatnonzero(is_new)
    columns = np.zeros((len(gone), len(old.factors)))
    columns[np.arange(len(gone)), gone] = 1.0
    apply_inverse(old, columns)
    left = np.ascontiguousarray(columns[:, places] * ~is_new)
    kept = Inverse(old.factors, places, left, -np.linalg.solve(columns[:, gone], left))
    borders = rows.copy()
    apply_inverse(kept, borders)
    rest = invert(np.ascontiguousarray(rows[:, new] - borders @ rows.T))
    if rest is None:
        return None
    borders[np.arange(len(new)), new] = -1.0
    weighted = borders.T.copy()
    apply_inverse(rest, weighted)
    return Inverse(
        old.factors, places, np.vstack([left, borders]), np.vstack([kept.right, weighted.T])
    )
