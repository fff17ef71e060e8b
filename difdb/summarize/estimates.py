"""Means over conditions with their Monte Carlo errors. The replication is the independent unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from difdb.records.arrays import Floats, Indices
from difdb.records.choices import Weight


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
class Estimates:
    """One value for each output row; NaN where there is none."""

    mean: Floats
    mcse: Floats
    degrees_of_freedom: Floats
    independent_n: Floats
    """How many independent observations with equal weights would be as precise."""


def pool(sums: RatioSums, rows: Indices, row_count: int, weight: Weight) -> Estimates:
    """Average x / n over the conditions of each row. Those with no n are left out.

    Within a condition x / n is a ratio of sums over replications, with the usual linearized
    variance R / (R - 1) * sum (x - ratio * n)^2 / (sum n)^2. Conditions are independent.
    """
    used = sums.n > 0
    count, x, n, xx, nn, xn = (each[used].astype(float) for each in vars(sums).values())
    rows = rows[used]

    def by_row(values: Floats) -> Floats:
        return np.bincount(rows, values, row_count).astype(float)

    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = x / n
        residual = xx - 2 * ratio * xn + ratio * ratio * nn
        residual = np.where(residual > 1e-13 * xx, residual, 0)  # below that, it is rounding
        several = nn < n * n  # more than one replication has something to count
        variance = np.where(several, residual * count / (count - 1) / n**2, np.nan)
        weights = n if weight == "tests" else np.ones_like(n)
        total = by_row(weights)
        parts = weights**2 * variance
        return Estimates(
            mean=by_row(x if weight == "tests" else ratio) / total,
            mcse=np.sqrt(by_row(parts)) / total,
            degrees_of_freedom=by_row(parts) ** 2 / by_row(parts**2 / (count - 1)),  # Satterthwaite
            independent_n=total**2 / by_row(weights**2 / n),
        )


def critical_values(degrees_of_freedom: Floats, alpha: float = 0.05) -> Floats:
    """The two-sided critical values of Student's t; those of z where the df are NaN."""
    return np.asarray(stdtrit(np.nan_to_num(degrees_of_freedom, nan=np.inf), 1 - alpha / 2))


def rate_interval(rates: Estimates) -> tuple[Floats, Floats]:
    """Wilson's 95% interval, at the sample size that the Monte Carlo error implies.

    Where that error is 0 or unknown (a rate of 0 or 1, one replication), tests count as
    independent, so that the interval keeps a width.
    """
    rate = rates.mean
    with np.errstate(divide="ignore", invalid="ignore"):
        implied_n = rate * (1 - rate) / rates.mcse**2
        n = np.where(rates.mcse > 0, implied_n, rates.independent_n)
        shrink = critical_values(rates.degrees_of_freedom) ** 2 / n
        centre = (rate + shrink / 2) / (1 + shrink)
        half = np.sqrt(shrink * rate * (1 - rate) + shrink**2 / 4) / (1 + shrink)
    return np.where(rate == 0, 0, centre - half), np.where(rate == 1, 1, centre + half)
