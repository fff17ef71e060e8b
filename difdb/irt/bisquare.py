"""Halpin's (2024) robust estimate of one scaling constant from every item's value of it."""

import numpy as np

from difdb.model.arrays import Floats, Mask
from difdb.numerics.compiling import kernel

TUNING = 1.959963984540054
"""The normal deviate of a two-sided test at .05. A value that lies further out has no weight."""

_GRID_STEP, _GRID_LIMIT = 0.01, 2.0
_TOLERANCE, _MOST_STEPS = 1e-10, 2_000
_MIDPOINTS = (np.arange(64) + 0.5) / 64


@kernel
def _residuals(y: Floats, variance: Floats, t: float, as_tests: bool, u: Floats, v: Floats) -> None:
    """Write each value's variance v if t is true, and its residual u in units of TUNING."""
    precision = 0.0
    for j in range(len(y)):
        v[j] = variance[0, j] + t * variance[1, j] + t * t * variance[2, j]
        precision += 1 / v[j]
    of_estimate = 1 / precision if as_tests else 0.0
    for j in range(len(y)):
        u[j] = (y[j] - t) / np.sqrt(v[j] - of_estimate) / TUNING


@kernel
def _loss(u: Floats) -> float:
    loss = 0.0
    for each in u:
        loss += 1 - max(1 - each * each, 0.0) ** 3
    return loss


@kernel
def _best_on_grid(y: Floats, variance: Floats, as_tests: bool) -> float:
    u, v = np.empty(len(y)), np.empty(len(y))
    best, least = np.nan, np.inf
    t, last = max(y.min(), -_GRID_LIMIT), min(y.max(), _GRID_LIMIT)
    while t <= last:
        _residuals(y, variance, t, as_tests, u, v)
        if _loss(u) < least:
            best, least = t, _loss(u)
        t += _GRID_STEP
    return best


@kernel
def _reweight(y: Floats, variance: Floats, t: float, as_tests: bool) -> tuple[float, float]:
    """Iterate the weighted mean from t. Give where it settles, or NaN, and the loss there."""
    u, v = np.empty(len(y)), np.empty(len(y))
    for _ in range(_MOST_STEPS):
        _residuals(y, variance, t, as_tests, u, v)
        total = weights = 0.0
        for j in range(len(y)):
            weight = max(1 - u[j] ** 2, 0.0) ** 2 / v[j]
            total += weight * y[j]
            weights += weight
        if not weights > 0:
            break
        if abs(total / weights - t) < _TOLERANCE:
            return t, _loss(u)
        t = total / weights
    return np.nan, np.inf


def bisquare(y: Floats, variance: Floats, *, as_tests: bool) -> tuple[float, Floats]:
    """Give the estimate t, or NaN, and each value's residual in units of TUNING.

    `variance` is [power, value]: if t is true, y has the variance v0 + v1 t + v2 t². With
    `as_tests` a residual's variance is less that of the estimate, as in the item's test.
    The loss has several minima, so the best of three starts is taken.
    """
    ordered = np.sort(y)
    halves = np.lib.stride_tricks.sliding_window_view(ordered, max(len(y) // 2, 1))
    median = (ordered[len(y) // 2] + ordered[(len(y) - 1) // 2]) / 2
    tightest_half = halves[halves.var(axis=1).argmin()].mean()
    t, least = np.nan, np.inf
    for start in median, tightest_half, _best_on_grid(y, variance, as_tests):
        solution, loss = _reweight(y, variance, start, as_tests)
        if loss < least:
            t, least = solution, loss
    u, v = np.empty((2, len(y)))
    _residuals(y, variance, t, as_tests, u, v)
    return t, u


def without_each_item(
    y: Floats, variance: Floats, others: Mask, t: float, *, as_tests: bool
) -> Floats:
    """Give where the estimate t settles on each row of `others` [value, value]; NaN for none."""
    estimates = np.full(len(y), np.nan)
    for value, kept in enumerate(others):
        rest, terms = y[kept], np.ascontiguousarray(variance[:, kept])
        if len(rest) == 1:
            estimates[value] = rest[0]
        elif len(rest):
            estimates[value] = _reweight(rest, terms, t, as_tests)[0]
            if np.isnan(estimates[value]):  # t rested on this item alone
                estimates[value] = bisquare(rest, terms, as_tests=as_tests)[0]
    return estimates


def excess_variances(variances: Floats, of_residuals: Floats) -> tuple[Floats, Floats]:
    """Give each value's E psi', and E psi² / (E psi')² less the variance of its normal residual r.

    psi(r) = r (1 - u²)², with u = r / (TUNING x the value's SD) between -1 and 1. The second result
    is what the value adds to the variance of an M estimate beyond what it adds to that of a mean.
    """
    # In SDs of the residual. Past 8, the density is 0 for all purposes.
    limits = TUNING * np.sqrt(variances / np.maximum(of_residuals, 1e-12 * variances))[:, None]
    reach = np.minimum(limits, 8.0)
    z = reach * _MIDPOINTS
    chances = 2 * reach / len(_MIDPOINTS) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    psi = z * (1 - (z / limits) ** 2) ** 2
    slopes = (chances * psi * z).sum(axis=1)  # by Stein's lemma
    return slopes, of_residuals * ((chances * psi**2).sum(axis=1) / slopes**2 - 1).clip(0)
