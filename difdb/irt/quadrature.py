"""The nodes over which ability is integrated."""

import math
from functools import cache

import numpy as np

from difdb.model.arrays import Floats
from difdb.numerics.mixtures import NODE_MULTIPLE

ABILITY_RANGE = 6.0
FEWEST_NODES = {1: 32, 2: 24}
"""Along each axis, by the number of dimensions."""
_MOST_NODES = {1: 512, 2: 96}
_NODES_STEP = {1: 16, 2: 4}


@cache
def quadrature(size: int, dimensions: int = 1) -> Floats:
    """Give `size` evenly spaced nodes on each axis: a row of each coordinate, then the weights.

    The weights are standard normal. In two dimensions the corners, which weigh nothing, are cut.
    """
    axis = np.linspace(-ABILITY_RANGE, ABILITY_RANGE, size)
    nodes = np.reshape(np.meshgrid(*[axis] * dimensions, indexing="ij"), (dimensions, -1))
    squares = (nodes**2).sum(axis=0)
    inside = squares <= ABILITY_RANGE**2
    density = np.exp(-squares[inside] / 2)
    return np.vstack([nodes[:, inside], density / density.sum()])


@cache
def kernel_grid(size: int, dimensions: int) -> Floats:
    """Give the quadrature with a row of ones before the weights, padded by weightless nodes.

    Its first rows are thus the derivatives of a logit by each slope, and by its intercept.
    """
    grid = quadrature(size, dimensions)
    grid = np.pad(grid, ((0, 0), (0, -grid.shape[1] % NODE_MULTIPLE)))
    return np.ascontiguousarray(np.insert(grid, dimensions, 1.0, axis=0))


def nodes_needed(information: float, steepest: float, dimensions: int) -> int:
    """Space the nodes finely enough for the narrowest posterior and the steepest curve.

    The trapezoid rule errs by about exp(-2 (pi sd / spacing)^2) on the first, and by about
    exp(-2 pi^2 / (slope spacing)) on the second.
    """
    per_unit, step = max(math.sqrt(1 + information) / 1.25, steepest / 1.6), _NODES_STEP[dimensions]
    nodes = step * math.ceil(2 * ABILITY_RANGE * per_unit / step)
    return min(_MOST_NODES[dimensions], max(FEWEST_NODES[dimensions], nodes))
