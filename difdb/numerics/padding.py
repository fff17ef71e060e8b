"""Arrays that kernels can read as lanes."""

import math

import numpy as np

from difdb.model.arrays import Floats
from difdb.numerics.lanes import LANES


def padded_width(count: int) -> int:
    """The length that an axis of so many values must have, to be read as lanes."""
    return count + -count % LANES


def aligned_zeros(*shape: int) -> Floats:
    """Lanes that straddle two cache lines would make a kernel up to a third slower."""
    room = np.zeros(math.prod(shape) + LANES)
    start = -(room.ctypes.data // room.itemsize) % LANES
    return room[start : start - LANES].reshape(shape)
