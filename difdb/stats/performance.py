"""How well an estimator does: its mean, SD, bias, RMSE, coverage and rejection rate.

Each figure is the mean of one term for each value, or the root of such a mean. So its Monte Carlo
error comes from `monte_carlo`, like that of a rate.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from difdb.model.arrays import Floats, Indices, Mask
from difdb.model.choices import Weight
from difdb.stats.item_groups import ItemGroups, Ratio
from difdb.stats.monte_carlo import Averages, RatioSums

ROOTS = ("sd", "rmse", "error_sd", "model_se")
"""The figures whose terms are squares."""

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, eq=False)
class EstimateValues:
    """Arrays are [replication, column], with NaN for what is not known or not asked for."""

    stored: Mask
    """[replication]. Whether the estimate is stored there."""
    listed: Mask
    """Where the analysis was to give a value, whether or not it could."""
    value: Floats
    se: Floats
    p_value: Floats
    truth: Floats


def covers(error: Floats, se: Floats) -> Floats:
    """1 where the 95% Wald interval holds the truth, 0 where it does not, and else NaN."""
    return np.where(np.isnan(error + se), np.nan, np.abs(error) <= _Z * se)


def rejects(values: EstimateValues, alpha: float, *, omit_undefined: bool) -> Floats:
    """As with items, a test that has no p-value does not reject, unless it is omitted."""
    counted = ~np.isnan(values.p_value) if omit_undefined else values.listed
    return np.where(counted, values.p_value <= alpha, np.nan)


def mean_of(terms: Floats, groups: ItemGroups) -> Ratio:
    known = ~np.isnan(terms)
    return Ratio(groups.count(known, terms), groups.count(known))


def root_of(squares: Averages) -> tuple[Floats, Floats]:
    """The root of a mean of squares, with its error by the delta method."""
    root = np.sqrt(squares.mean)
    return root, squares.mcse * slope_of_root(root)


def slope_of_root(root: Floats) -> Floats:
    return 1 / np.where(root > 0, 2 * root, np.inf)


def least_error_of_sd(squares: RatioSums, rows: Indices, sd: Floats, weight: Weight) -> Floats:
    """The error that an SD would have if the values were normal: sd / sqrt(2 (n - 1)).

    The error from the values' own fourth moments allows for heavy tails, but few values often
    understate it. `squares` has each condition's sum of squares and its degrees of freedom.
    """
    degrees = np.maximum(squares.n, 1)
    weights = squares.n if weight == "tests" else np.minimum(squares.n, 1)
    variances = 2 * (squares.x / degrees) ** 2 / degrees
    total = np.maximum(np.bincount(rows, weights, len(sd)), 1)
    return np.sqrt(np.bincount(rows, weights**2 * variances, len(sd))) / total * slope_of_root(sd)


def error_of_difference(
    errors: tuple[Floats, Floats], of_difference: Floats, slopes: tuple[Floats, Floats]
) -> Floats:
    """The error of f(a) - f(b), from those of a, b and a - b, and the slopes of f at a and b."""
    (a, b), (at_a, at_b) = errors, slopes
    covariance = (a**2 + b**2 - of_difference**2) / 2
    variance = (at_a * a) ** 2 + (at_b * b) ** 2 - 2 * at_a * at_b * covariance
    return np.asarray(np.sqrt(np.maximum(variance, 0)))
