"""Eight float64 values that a kernel handles as one, so that eight items go abreast.

Numba's own vectoriser keeps a loop's running sums in memory and needs long loops to pay off.
`Lanes` are LLVM vectors: sums stay in registers, on any processor. Arithmetic mixes them with
numbers; a comparison gives 1 or 0 in each lane. They serve only the loops in which a study spends
most of its time, drawing responses and fitting models; the benchmark `lanes` measures the gain.
"""

import math
from functools import partial
from typing import Any

from difdb.numerics.compiling import kernel, primitive

LANES = 8
Lanes = Any

_operation = partial(primitive, "difdb.numerics.lane_type")

# `load(array, index)` and `store(array, index, lanes)` reach the eight elements from the index
# tuple on. The array is C-contiguous, its last axis padded to a multiple of LANES.
load = _operation("load")
store = _operation("store")
# `as_lanes(array)` views a float array whose last axis is LANES long as an array of lanes. The view
# does not keep the array alive, so use it only on one that Python passed in.
as_lanes = _operation("as_lanes")
fill = _operation("fill")
where = _operation("where")
any_lane = _operation("any_lane")
lesser = _operation("lesser")
greater = _operation("greater")
absolute = _operation("absolute")
_low_bits_as_exponent = _operation("low_bits_as_exponent")
_biased_exponent = _operation("biased_exponent")

# Adding this rounds a number to an integer and leaves it, plus the exponent bias, in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_LOG_2 = math.log(2)


@kernel
def exp(x: Lanes) -> Lanes:
    """e to the x, with x held within 700 of zero. The relative error is under 1e-13."""
    x = lesser(greater(x, -700.0), 700.0)
    rounded = x * (1 / _LOG_2) + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LOG_2
    r2 = r * r
    r4 = r2 * r2
    low = (1 + r) + r2 * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + r2 * (1 / 3628800 + r * (1 / 39916800))
    return (low + r4 * (middle + r4 * high)) * _low_bits_as_exponent(rounded)


@kernel
def log(x: Lanes) -> Lanes:
    """The natural logarithm of x from 1e-305 to 1e305, by the series of artanh. Finite at 0."""
    power = _biased_exponent(x * math.sqrt(2)) - 1023
    mantissa = x * _low_bits_as_exponent(_ROUNDER - power)
    z = (mantissa - 1) / (mantissa + 1)
    z2 = z * z
    z4 = z2 * z2
    low = (2 + z2 * (2 / 3)) + z4 * (2 / 5 + z2 * (2 / 7))
    high = (2 / 9 + z2 * (2 / 11)) + z4 * (2 / 13 + z2 * (2 / 15) + z4 * (2 / 17))
    return power * _LOG_2 + z * (low + z4 * z4 * high)
