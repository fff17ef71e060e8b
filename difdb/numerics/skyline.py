"""Large positive definite systems whose rows start with zeros, as blocks with a border do.

The Cholesky factor keeps those zeros, so eighty groups cost about eighty times what one does.
LAPACK has no such factorization, and its last digits depend on how many threads it starts.
"""

from typing import NamedTuple

import numpy as np

from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import inner_kernel, summing_kernel

_LEAST_PIVOT = 1e-12


class Factor(NamedTuple):
    """The L of L L'."""

    rows: Floats
    """Each holds from its first column up to the diagonal, where the reciprocal stands."""
    firsts: Integers


@inner_kernel
def _dot(one: Floats, other: Floats, first: int, last: int) -> float:
    total = 0.0
    for i in range(np.uint64(first), np.uint64(last)):
        total += one[i] * other[i]
    return total


@summing_kernel
def factor(matrix: Floats, damping: float, found: Factor) -> bool:
    """Factor the lower triangle, with the diagonal raised by a share of its size plus 1.

    False unless that is positive definite.
    """
    rows, firsts = found
    for i in range(len(matrix)):
        given, row, first = matrix[i], rows[i], 0
        while first < i and given[np.uint64(first)] == 0:
            first += 1
        firsts[i] = first
        for j in range(first, i):
            row[j] = (given[j] - _dot(row, rows[j], max(first, firsts[j]), j)) * rows[j, j]
        pivot = given[i] + damping * (abs(given[i]) + 1) - _dot(row, row, first, i)
        if not pivot > _LEAST_PIVOT:
            return False
        row[i] = 1 / np.sqrt(pivot)
    return True


@inner_kernel
def _solve_forward(found: Factor, vector: Floats) -> None:
    rows, firsts = found
    lowest, highest = len(vector), -1  # of the entries so far that are not 0
    for i in range(len(vector)):
        if firsts[i] <= highest:
            vector[i] -= _dot(rows[i], vector, max(firsts[i], lowest), highest + 1)
        if vector[i] != 0:
            vector[i] *= rows[i, i]
            lowest, highest = min(lowest, i), i


@inner_kernel
def solve(found: Factor, vector: Floats) -> None:
    """Overwrite the vector b with the x of A x = b."""
    rows, firsts = found
    _solve_forward(found, vector)
    for i in range(len(vector) - 1, -1, -1):
        if vector[i] != 0:
            row = rows[i]
            value = vector[i] = vector[i] * row[i]
            for earlier in range(np.uint64(firsts[i]), np.uint64(i)):
                vector[earlier] -= row[earlier] * value


@summing_kernel
def invert_root(found: Factor, vectors: Floats) -> None:
    """Turn the rows of an identity into vectors whose products are the entries of the inverse."""
    for row in range(len(vectors)):
        _solve_forward(found, vectors[row])
