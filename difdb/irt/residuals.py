"""Maximum likelihood abilities under fitted items, and the item residuals at them."""

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Mask
from difdb.numerics.compiling import summing_kernel

THETA = np.linspace(-5, 5, 512)
"""Abilities are limited to this range. All of it is searched, for the 3PL has local maxima."""


@summing_kernel
def _peak(log_likelihood: Floats) -> float:
    """Give the maximum's place among the points, by a parabola through the three highest."""
    best, last = 0, len(log_likelihood) - 1
    for point in range(last + 1):
        if log_likelihood[point] > log_likelihood[best]:
            best = point
    middle = min(max(best, 1), last - 1)
    below, here, above = log_likelihood[middle - 1 : middle + 2]
    curvature = 2 * here - below - above
    if not curvature > 0:
        return float(best)
    return float(min(max(middle + (above - below) / (2 * curvature), 0.0), last))


@summing_kernel
def sum_residuals(
    responses: NDArray[np.int8],
    groups: NDArray[np.int16],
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
    points = log_probabilities.shape[2]
    sums = np.zeros((6, 2, items))
    of_anchors, with_item = np.empty(points), np.empty(points)
    at_theta = np.empty(4)
    for person in range(persons):
        of_anchors[:] = 0.0
        for item in range(items):
            score = responses[person, item]
            if anchors[item] and score >= 0:
                for point in range(points):
                    of_anchors[point] += log_probabilities[item, score, point]
        by_anchors = _peak(of_anchors)
        for item in range(items):
            score, place = responses[person, item], by_anchors
            if score < 0:
                continue
            if not anchors[item]:
                for point in range(points):
                    with_item[point] = of_anchors[point] + log_probabilities[item, score, point]
                place = _peak(with_item)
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
