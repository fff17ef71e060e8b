"""Small symmetric systems that may be singular, eight abreast.

A matrix is [row, column, lane], of which only the lower triangle counts; a vector is [row, lane].
"""

from difdb.compiled import kernel
from difdb.lanes import Lanes, fill, load, store, where
from difdb.records.arrays import Floats

# What is left of a diagonal entry, as a share of it, when its row depends on earlier rows.
_DEPENDENT = 1e-10


@kernel
def clear(array: Floats) -> None:
    for index in range(array.size):
        array.flat[index] = 0


@kernel
def factor(matrix: Floats, size: int) -> Lanes:
    """Overwrite the leading rows with L and D of L D L', and give the rank.

    A row that depends on earlier ones gets a D of 0, and so drops out of every solution.
    """
    rank = fill(0)
    for column in range(size):
        pivot = fill(0)
        for row in range(column, size):
            entry = rest = load(matrix, (row, column, 0))
            for earlier in range(column):
                product = load(matrix, (row, earlier, 0)) * load(matrix, (column, earlier, 0))
                rest -= product * load(matrix, (earlier, earlier, 0))
            if row == column:
                pivot = where(rest > _DEPENDENT * entry, rest, 0)
                store(matrix, (row, column, 0), pivot)
            else:
                store(matrix, (row, column, 0), where(pivot, rest / pivot, 0))
        rank += pivot > 0
    return rank


@kernel
def solve(factors: Floats, size: int, vector: Floats) -> Lanes:
    """Overwrite the vector b with the x of A x = b, and give b' x."""
    quadratic = fill(0)
    for row in range(size):
        rest = load(vector, (row, 0))
        for earlier in range(row):
            rest -= load(factors, (row, earlier, 0)) * load(vector, (earlier, 0))
        store(vector, (row, 0), rest)
    for row in range(size - 1, -1, -1):
        pivot, forward = load(factors, (row, row, 0)), load(vector, (row, 0))
        rest = where(pivot, forward / pivot, 0)
        quadratic += rest * forward
        for later in range(row + 1, size):
            rest -= load(factors, (later, row, 0)) * load(vector, (later, 0))
        store(vector, (row, 0), rest)
    return quadratic
