"""Probability distributions, for abilities and for item parameters.

Each is handled as a function of a standard normal variable, tabulated once, so that all cost the
same to draw from and share one rule of integration.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from difdb.errors import InputError
from difdb.model.arrays import Floats
from difdb.model.recipes import DistributionRecipe

Function = Callable[[Any], Any]
Cubic = tuple[float, ...]

_REACH, _STEPS_PER_UNIT = 7.2, 300
_GRID = np.linspace(-_REACH, _REACH, round(2 * _REACH * _STEPS_PER_UNIT) + 1)
_DENSITY = np.exp(-(_GRID**2) / 2)
# With less, the gamma's quantiles are lost to rounding, and the normal's are as good.
_LEAST_SKEWNESS = 1e-6


def as_of_version(part: Any, version: int) -> Any:
    """Give a recipe, or a part of one, marked to draw as that generator version did.

    Version 1 took t quantiles from SciPy's `stdtrit`, whose tenth decimal changed between SciPy's
    releases, and had no least skewness.
    """
    if version > 1:
        return part
    if isinstance(part, DistributionRecipe) and not part.components:
        return replace(part, generator_version=version)
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **as_of_version(vars(part), version))
    if isinstance(part, Mapping):
        return {key: as_of_version(value, version) for key, value in part.items()}
    if isinstance(part, list | tuple) and part and is_dataclass(part[0]):
        return tuple([as_of_version(each, version) for each in part])
    return part


def draw(distribution: DistributionRecipe, uniforms: Floats) -> Floats:
    """Turn uniform numbers into values of the distribution, one for one."""
    from scipy.special import ndtri

    if distribution.components:
        return _draw_mixture(distribution, uniforms)
    return from_normals(distribution, ndtri(uniforms))


def from_normals(distribution: DistributionRecipe, values: Floats) -> Floats:
    """Turn standard normal numbers, which may be overwritten, into values of the distribution."""
    if distribution.components:
        from scipy.special import ndtr

        return _draw_mixture(distribution, ndtr(values))
    location, scale, table = _standardize(distribution)
    if table is not _GRID:
        place = np.clip((values + _REACH) * _STEPS_PER_UNIT, 0, len(table) - 1.001)
        below = place.astype(np.int64)
        values = table[below] + (place - below) * (table[below + 1] - table[below])
    values *= scale
    values += location
    return values


def _draw_mixture(mixture: DistributionRecipe, uniforms: Floats) -> Floats:
    values = np.empty_like(uniforms)
    start = 0.0
    for component in mixture.components:
        assert component.weight is not None
        # Where a number falls within its component's share is itself uniform.
        chosen = uniforms >= start
        within = (uniforms[chosen] - start) / component.weight
        values[chosen] = draw(component, np.clip(within, 2.0**-53, 1 - 2.0**-53))
        start += component.weight
    return values


def quadrature(distribution: DistributionRecipe, stride: int) -> tuple[Floats, Floats]:
    """Give points, and weights that sum to 1, for expectations: every `stride`-th of 4,321."""
    if not distribution.components:
        location, scale, table = _standardize(distribution)
        return location + scale * table[::stride], _DENSITY[::stride] / _DENSITY[::stride].sum()
    all_points, all_weights = [], []
    for component in distribution.components:
        assert component.weight is not None
        points, weights = quadrature(component, stride)
        all_points.append(points)
        all_weights.append(component.weight * weights)
    return np.concatenate(all_points), np.concatenate(all_weights)


def sample_quadrature(sample: Floats, stride: int) -> tuple[Floats, Floats]:
    """Give such points and weights for the distribution that a large sample stands for."""
    from scipy.special import ndtr

    weights = _DENSITY[::stride]
    return np.quantile(sample, ndtr(_GRID[::stride]), method="hazen"), weights / weights.sum()


@lru_cache(maxsize=1024)
def moments(distribution: DistributionRecipe) -> tuple[float, float]:
    """Give the mean and the standard deviation, after any truncation."""
    is_truncated = distribution.min is not None or distribution.max is not None
    if distribution.mean is not None and distribution.sd is not None and not is_truncated:
        _standardize(distribution)  # refuses a shape that does not exist
        return float(distribution.mean), float(distribution.sd)
    points, weights = quadrature(distribution, stride=1)
    mean = float((points * weights).sum())
    return round(mean, 9) + 0.0, round(math.sqrt(((points - mean) ** 2 * weights).sum()), 9)


@lru_cache(maxsize=1024)
def _standardize(given: DistributionRecipe) -> tuple[float, float, Floats]:
    """Give the location, the scale, and the standard form's value at each point of the grid."""
    name, is_version_1 = given.distribution, given.generator_version == 1
    shapes = given.df, given.skewness, given.kurtosis, given.shape1, given.shape2, given.sdlog
    shape = tuple([each for each in shapes if each is not None])
    low, high = _bounds(given.min, given.max)
    location, scale = given.mean or 0, given.sd or 1
    if name in ("uniform", "beta"):
        location, scale = low, high - low
        low, high = _bounds(given.above, given.below)
    elif name == "fleishman":
        return location, scale, _tabulate_fleishman(*shape, usual=given.root == "usual")
    elif name == "lognormal":
        scale = math.exp(given.meanlog or 0)
    elif name == "t":
        scale *= math.sqrt(1 - 2 / shape[0])
        name = "t of version 1" if is_version_1 else name
    elif name == "skewed" and abs(shape[0]) < _LEAST_SKEWNESS and not is_version_1:
        name = "normal"
    elif name == "skewed":
        scale = math.copysign(scale, shape[0])
    bounds = sorted((bound - location) / scale for bound in (low, high))
    table = _tabulate(name, shape, *bounds)
    return (location, scale, table) if scale > 0 else (location, -scale, -table[::-1])


def _bounds(low: float | None, high: float | None) -> tuple[float, float]:
    return -math.inf if low is None else low, math.inf if high is None else high


@lru_cache(maxsize=256)
def _tabulate(name: str, shape: tuple[float, ...], low: float, high: float) -> Floats:
    if name == "normal" and math.isinf(low) and math.isinf(high):
        return _GRID
    from scipy.special import ndtr

    cdf, quantile = _standard_form(name, *shape)
    first = 0.0 if math.isinf(low) else cdf(low)
    last = 1.0 if math.isinf(high) else cdf(high)
    if last - first < 1e-3:
        raise InputError(
            f"min and max leave less than a thousandth of the {name} distribution. Widen them."
        )
    shares = np.minimum(first + (last - first) * ndtr(_GRID), 1 - 2.0**-53)
    return np.asarray(np.clip(quantile(shares), low, high), np.float64)


def _standard_form(name: str, *shape: float) -> tuple[Function, Function]:
    """Give the distribution function and its inverse."""
    from scipy import special

    if name == "normal":
        return special.ndtr, special.ndtri
    if name == "t":
        return partial(_t_cdf, shape[0]), partial(_t_quantile, shape[0])
    if name == "t of version 1":
        return partial(special.stdtr, *shape), partial(special.stdtrit, *shape)
    if name == "lognormal":
        return (
            lambda x: special.ndtr(math.log(x) / shape[0]) if x > 0 else 0.0,
            lambda share: np.exp(shape[0] * special.ndtri(share)),
        )
    if name == "skewed":  # a gamma distribution with mean 0 and variance 1
        root = 2 / abs(shape[0])
        return (
            lambda x: special.gammainc(root**2, max(0, root * (x + root))),
            lambda share: special.gammaincinv(root**2, share) / root - root,
        )
    shape = shape or (1, 1)  # the uniform
    return (
        lambda x: special.betainc(*shape, min(max(x, 0), 1)),
        partial(special.betaincinv, *shape),
    )


# t^2 / (df + t^2) is beta(1/2, df/2), and SciPy's beta functions are right to the last digits.
def _t_cdf(df: float, t: float) -> float:
    from scipy.special import betainc

    return 0.5 + math.copysign(betainc(0.5, df / 2, t * t / (df + t * t)), t) / 2


def _t_quantile(df: float, shares: Floats) -> Floats:
    from scipy.special import betainccinv, betaincinv

    tails = 2 * np.minimum(shares, 1 - shares)
    x = betainccinv(0.5, df / 2, tails)
    one_minus_x = betaincinv(df / 2, 0.5, tails)  # subtracting would lose the far tails
    return np.asarray(np.copysign(np.sqrt(df * x / one_minus_x), shares - 0.5))


@lru_cache(maxsize=256)
def _tabulate_fleishman(skewness: float, kurtosis: float, *, usual: bool) -> Floats:
    first, best = solve_fleishman(skewness, kurtosis)
    if (solution := best if usual else first) is None:
        raise InputError(
            f"No Fleishman distribution has skewness {skewness} and excess kurtosis {kurtosis}. "
            "Raise the kurtosis or lower the skewness."
        )
    b, c, d = solution
    return np.asarray(np.polyval([d, c, b, -c], _GRID), np.float64)


@lru_cache(maxsize=256)
def solve_fleishman(skewness: float, kurtosis: float) -> tuple[Cubic | None, Cubic | None]:
    """Give b, c and d for which -c + b z + c z^2 + d z^3 has these moments, or None.

    Cubics of very different shapes share their moments. This gives two, which are mostly the same:
    the first that is found from the normal, and the usual one, which correlates most with z.
    """
    from scipy.optimize import root

    def misfit(coefficients: Floats) -> list[float]:
        b, c, d = coefficients
        fourth = b * d + c * c * (1 + b * b + 28 * b * d)
        fourth += d * d * (12 + 48 * b * d + 141 * c * c + 225 * d * d)
        return [
            b * b + 6 * b * d + 2 * c * c + 15 * d * d - 1,
            2 * c * (b * b + 24 * b * d + 105 * d * d + 2) - skewness,
            24 * fourth - kurtosis,
        ]

    def solve(*start: float) -> Cubic | None:
        solution = root(misfit, start, tol=1e-14)
        return tuple(solution.x.round(10)) if np.abs(solution.fun).max() <= 1e-10 else None

    def correlation(cubic: Cubic) -> float:
        b, _, d = cubic
        return b + 3 * d

    first = usual = solve(1, 0, 0)
    for b, c, d in (0.9, 0.1, 0.03), (0.5, 0.1, 0.15), (0.1, 0.05, 0.25):
        other = solve(b, c * skewness, d)
        if other and (usual is None or correlation(other) > correlation(usual) + 1e-6):
            usual = other
    return first, usual
