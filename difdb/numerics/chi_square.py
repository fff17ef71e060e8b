"""Tail probabilities in closed form, for use inside kernels."""

import math

import numpy as np

from difdb.model.arrays import Floats
from difdb.numerics.compiling import kernel, lean_kernel


@kernel
def chi_square_tail(statistic: float, df: float) -> float:
    """The upper tail for a whole number of degrees of freedom. NaN gives NaN."""
    half = statistic / 2
    odd = int(df) % 2
    tail = math.erfc(math.sqrt(half)) if odd else math.exp(-half)
    if df <= 2:
        return tail
    # Each two further degrees add a Poisson term. Logarithms keep the large ones from underflow.
    log_half = math.log(half)
    shape = 0.5 if odd else 1.0
    log_term = shape * log_half - half - math.lgamma(shape + 1)
    while 2 * shape < df:
        tail += math.exp(log_term)
        shape += 1
        log_term += log_half - math.log(shape)
    return 1.0 if tail > 1 else tail


def chi_square_tails(statistics: Floats, df: Floats | float) -> Floats:
    """The same for an array of any shape."""
    tails = np.full(statistics.shape, df, float)
    _replace_df_by_tails(statistics.ravel(), tails.ravel())
    return tails


@lean_kernel
def _replace_df_by_tails(statistics: Floats, df: Floats) -> None:
    for index in range(len(df)):
        df[index] = np.nan if np.isnan(df[index]) else chi_square_tail(statistics[index], df[index])
