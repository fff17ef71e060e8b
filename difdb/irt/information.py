"""The information that known abilities would give.

The observed information is that, less each person's posterior covariance of the scores.
"""

import numpy as np

from difdb.irt.probabilities import Curves
from difdb.irt.sample import Items
from difdb.model.arrays import Floats
from difdb.numerics.compiling import inner_kernel


@inner_kernel
def _triple_product(one: Floats, two: Floats, three: Floats) -> float:
    total = 0.0
    for q in range(len(one)):
        total += one[q] * two[q] * three[q]
    return total


@inner_kernel
def add_complete_information(
    items: Items, curves: Curves, scores: Floats, counts: Floats, grid: Floats, matrix: Floats
) -> None:
    """Add the items' blocks to the lower triangle, and mirror it. `counts` is as the curves."""
    probability, above, below, guessing, spare = curves
    size, dimensions, ones = grid.shape[1], items.dimensions, grid[items.dimensions]
    for j in range(len(guessing)):
        at, c, top = j * items.width, guessing[j], items.categories[j]
        everyone, persons = spare[0], spare[1]
        for q in range(size):
            everyone[q] = 0.0
        for k in range(top):
            for q in range(size):
                everyone[q] += counts[j, k, q]
        is_partial = items.partial_credit[j]
        for k in range(top):
            # A partial credit item is an exponential family: its information is the expected.
            for q in range(size):
                persons[q] = everyone[q] * probability[j, k, q] if is_partial else counts[j, k, q]
            for one in range(items.width):
                for other in range(one + 1):
                    product = _triple_product(persons, scores[j, k, one], scores[j, k, other])
                    matrix[at + one, at + other] += product
        if is_partial:
            continue
        rise, bend = spare[0], spare[1]
        for k in range(1, top):
            by_guessing = 0.0
            for q in range(size):
                ratio = counts[j, k, q] / probability[j, k, q]
                ratio = (1 - c) * (ratio - counts[j, k - 1, q] / probability[j, k - 1, q])
                rise[q] = ratio * above[j, k, q] * below[j, k, q]
                bend[q] = rise[q] * (below[j, k, q] - above[j, k, q])
                by_guessing += ratio * below[j, k, q]
            last = at + dimensions + 1
            for m in range(dimensions + 1):  # each slope, then the step's intercept
                row = at + m + (k - 1) * (m == dimensions)
                for n in range(m + 1):
                    column = row if n == m else at + n
                    matrix[row, column] -= _triple_product(bend, grid[m], grid[n])
                if items.estimates_guessing[j]:
                    matrix[last, row] += c * _triple_product(rise, grid[m], ones)
            if items.estimates_guessing[j]:
                matrix[last, last] -= c * (1 - 2 * c) * by_guessing
    for row in range(len(matrix)):
        for column in range(row):
            matrix[np.uint64(column), row] = matrix[row, column]
