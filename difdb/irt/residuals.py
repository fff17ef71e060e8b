"""Maximum likelihood abilities under fitted items, and the item residuals at them."""

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers, Mask
from difdb.numerics.compiling import lean_kernel, summing_kernel

_STRIDE, _COARSE = 8, 64
THETA = np.linspace(-5, 5, (_COARSE - 1) * _STRIDE + 1)
"""Abilities are limited to this range. Every eighth point is searched, since the 3PL has local
maxima, and then those about the best."""


@lean_kernel
def _highest(values: Floats) -> int:
    best, highest = 0, values[0]
    for point in range(len(values)):
        if values[point] > highest:
            best, highest = point, values[point]
    return best


@lean_kernel
def _peak(coarse: Floats, table: Floats, rows: Integers, count: int, near: Floats) -> float:
    """Give the place among THETA where the sum of some rows of the table is highest.

    `coarse` is that sum at every eighth point. A parabola gives the fraction of a step.
    """
    last = 2 * _STRIDE
    first = np.uint64((min(max(_highest(coarse), 1), _COARSE - 2) - 1) * _STRIDE)
    for point in range(last + 1):
        near[point] = 0.0
    for k in range(count):
        for point in range(last + 1):
            near[point] += table[np.uint64(rows[k]), first + np.uint64(point)]
    best = _highest(near)
    middle = min(max(best, 1), last - 1)
    curvature = 2 * near[middle] - near[middle - 1] - near[middle + 1]
    if not curvature > 0:
        return float(first) + best
    top = middle + (near[middle + 1] - near[middle - 1]) / (2 * curvature)
    return float(first) + float(min(max(top, 0.0), last))


@summing_kernel
def sum_residuals(
    responses: NDArray[np.int8],
    groups: NDArray[np.integer],
    anchors: Mask,
    log_probabilities: Floats,
    moments: Floats,
) -> Floats:
    """Give [sum, group, item] over the persons who answered: 1, e, e², and e's moments 2, 3 and 4.

    The last is that of e² about its mean. An item's residual e is its score less the expected one,
    at the ability that the anchors and the item itself give. `log_probabilities` is [item,
    category, point of THETA], and `moments` [item, point, moment] of the score: its mean, then the
    central moments 2 to 4.
    """
    persons, items = responses.shape
    _, categories, points = log_probabilities.shape
    table = log_probabilities.reshape(items * categories, points)
    coarse = np.ascontiguousarray(table[:, ::_STRIDE])
    sums, rows = np.zeros((6, 2, items)), np.empty(items, np.int64)
    of_anchors, with_item = np.empty(_COARSE), np.empty(_COARSE)
    near, at_theta = np.empty(2 * _STRIDE + 1), np.empty(4)
    for person in range(persons):
        of_anchors[:] = 0.0
        count = 0
        for item in range(items):
            if anchors[item] and responses[person, item] >= 0:
                row = rows[count] = item * categories + responses[person, item]
                count += 1
                for point in range(_COARSE):
                    of_anchors[point] += coarse[row, point]
        by_anchors = _peak(of_anchors, table, rows, count, near)
        for item in range(items):
            score, place = responses[person, item], by_anchors
            if score < 0:
                continue
            if not anchors[item]:
                row = rows[count] = item * categories + score
                for point in range(_COARSE):
                    with_item[point] = of_anchors[point] + coarse[row, point]
                place = _peak(with_item, table, rows, count + 1, near)
            low = min(int(place), points - 2)
            for k in range(4):
                rise = moments[item, low + 1, k] - moments[item, low, k]
                at_theta[k] = moments[item, low, k] + (place - low) * rise
            residual, group = score - at_theta[0], groups[person]
            sums[0, group, item] += 1
            sums[1, group, item] += residual
            sums[2, group, item] += residual**2
            sums[3, group, item] += at_theta[1]
            sums[4, group, item] += at_theta[2]
            sums[5, group, item] += at_theta[3] - at_theta[1] ** 2
    return sums
