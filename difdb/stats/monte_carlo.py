"""Every Monte Carlo error comes from here. The replication is the independent unit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Indices
from difdb.model.choices import Weight


@dataclass(frozen=True)
class RatioSums:
    """For each of several conditions, sums over its replications of a numerator x and a count n."""

    replications: NDArray[Any]
    x: NDArray[Any]
    n: NDArray[Any]
    xx: NDArray[Any]
    nn: NDArray[Any]
    xn: NDArray[Any]


@dataclass(frozen=True)
class Averages:
    """One value for each output row; NaN where there is none."""

    mean: Floats
    mcse: Floats
    degrees_of_freedom: Floats
    data_sets: Floats
    """How many replications with equal weights would be as precise."""
    heaviest: Floats
    """The largest share of the mean that one replication decides."""


def variance_of_sum(squares: Floats, replications: Floats) -> Floats:
    """The variance of a sum over replications, from their squared deviations from their mean.

    NaN with fewer than two.
    """
    return np.where(
        replications > 1, squares * replications / np.maximum(replications - 1, 1), np.nan
    )


def satterthwaite(
    variances: Floats, replications: Floats, add_up: Callable[[Floats], Any] = np.sum
) -> Any:
    """The degrees of freedom of a sum of conditions' variances."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return add_up(variances) ** 2 / add_up(variances**2 / np.maximum(replications - 1, 1))


def average(sums: RatioSums, rows: Indices, row_count: int, weight: Weight | Floats) -> Averages:
    """Average x / n over the conditions of each row. Those with no n are left out.

    Within a condition x / n is a ratio of sums over replications, whose linearized variance is that
    of the sum of x - ratio * n, over the squared sum of n. Conditions are independent.
    """
    used = sums.n > 0
    replications, x, n, xx, nn, xn = (each[used].astype(float) for each in vars(sums).values())
    rows = rows[used]

    def by_row(values: Floats) -> Floats:
        return np.bincount(rows, values, row_count).astype(float)

    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = x / n
        squares = xx - 2 * ratio * xn + ratio * ratio * nn
        squares = np.where(squares > 1e-13 * xx, squares, 0)  # below that, it is rounding
        several = nn < n * n  # more than one replication has something to count
        variance = np.where(several, variance_of_sum(squares, replications) / n**2, np.nan)
        if isinstance(weight, str):
            weights = n if weight == "tests" else np.ones_like(n)
        else:
            weights = weight[used]
        total = by_row(weights)
        parts = weights**2 * variance
        data_sets = n * n / nn  # fewer than the replications, if their counts differ
        heaviest = np.zeros(row_count)
        np.maximum.at(heaviest, rows, weights / data_sets)
        return Averages(
            mean=by_row(x if weights is n else weights * ratio) / total,
            mcse=np.sqrt(by_row(parts)) / total,
            degrees_of_freedom=satterthwaite(parts, replications, by_row),
            data_sets=total**2 / by_row(weights**2 / data_sets),
            heaviest=heaviest / total,
        )
