"""Symmetric systems that may be singular. Entries are numbers, or lanes of eight systems.

LAPACK has no factorization that keeps the order of the rows while it drops the dependent ones, and
its last digits depend on how many threads it starts. Only a matrix's lower triangle counts.
"""

from typing import Any

import numpy as np

from difdb.numerics.compiling import inner_kernel
from difdb.numerics.lanes import any_lane, where

DEPENDENT = 1e-10
"""What is left of a diagonal entry, as a share of it, when its row depends on earlier rows."""


@inner_kernel
def factor(matrix: Any, size: int, dependent: float) -> Any:
    """Overwrite the leading rows with L and D of L D L', and give the rank.

    A row that depends on earlier ones gets a D of 0, and so drops out of every solution.
    """
    rank = 0.0
    for row in range(size):
        first = 0
        while first < row and not any_lane(matrix[row, first]):  # unrelated blocks cost nothing
            first += 1
        # First the row of L D, and from it that of L. Unsigned indexes let the sums vectorise.
        for column in range(first, row):
            rest = matrix[row, column]
            for earlier in range(np.uint64(first), np.uint64(column)):
                rest -= matrix[row, earlier] * matrix[column, earlier]
            matrix[row, column] = rest
        pivot = matrix[row, row]
        for column in range(first, row):
            share = _divide(matrix[row, column], matrix[column, column])
            pivot -= share * matrix[row, column]
            matrix[row, column] = share
        is_new = pivot > dependent * matrix[row, row]
        matrix[row, row] = where(is_new, pivot, 0.0)
        rank += matrix[row, row] > 0
    return rank


@inner_kernel
def solve(factors: Any, size: int, vector: Any) -> Any:
    """Overwrite the vector b with the x of A x = b, and give b' x."""
    _solve_forward(factors, size, vector)
    quadratic = 0.0
    for row in range(size):
        value = _divide(vector[row], factors[row, row])
        quadratic += value * vector[row]
        vector[row] = value
    for row in range(size - 1, 0, -1):
        value = vector[row]
        for earlier in range(row):
            vector[earlier] -= factors[row, earlier] * value
    return quadratic


@inner_kernel
def _solve_forward(factors: Any, size: int, vector: Any) -> None:
    first = 0
    while first < size and not any_lane(vector[first]):
        first += 1
    for row in range(first, size):
        rest = vector[row]
        for earlier in range(np.uint64(first), np.uint64(row)):
            rest -= factors[row, earlier] * vector[earlier]
        vector[row] = rest


@inner_kernel
def _divide(value: Any, pivot: Any) -> Any:
    return where(pivot > 0, value / pivot, 0.0)
