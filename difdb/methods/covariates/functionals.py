"""Statistics of how summed scores wander along a covariate (Merkle and Zeileis, 2013).

The scores are in the covariate's order, uncorrelated, with variance 1 and sum 0. B(t) is the sum of
the first share t of them, over the root of their number, and Q(t) is its squared length. Without
DIF, B is a Brownian bridge. It is looked at only where the covariate changes, so that the order of
tied persons does not matter.
"""

from typing import Literal, NamedTuple

import numpy as np

from difdb.model.arrays import Floats, Integers
from difdb.numerics import bridges
from difdb.numerics.chi_square import chi_square_tail

Functional = Literal["dm", "cvm", "maxlm", "lmuo", "maxlmo", "wdmo"]
FOR_CATEGORIES = ("lmuo", "maxlmo", "wdmo")
BY_COMPONENT = ("dm", "wdmo")
"""These take the largest of B's components, and the others take its length."""
NAMES = {
    "dm": "double-maximum statistic",
    "cvm": "Cramér-von Mises statistic",
    "maxlm": "maximum Lagrange multiplier statistic",
    "lmuo": "Lagrange multiplier statistic for unordered categories",
    "maxlmo": "ordinal maximum Lagrange multiplier statistic",
    "wdmo": "ordinal weighted double-maximum statistic",
}

_TRIMMED = 0.1
_FEW_LOOKS = 60


class Fluctuation(NamedTuple):
    statistic: float
    df: float
    """Of the chi-square for lmuo. Otherwise the number of B's components."""
    p_value: float
    cut: float
    """The covariate's value up to which the sum wanders farthest. NaN if it has no order."""


UNDEFINED = Fluctuation(np.nan, np.nan, np.nan, np.nan)


def fluctuation(scores: Floats, covariate: Floats, functional: Functional, k: int) -> Fluctuation:
    """Test scores [person, column], which have the rank k, along a sorted covariate."""
    n = len(scores)
    ends = np.flatnonzero(covariate[1:] != covariate[:-1]) + 1
    has_ties = len(ends) < n - 1
    if functional == "maxlm":
        ends = ends[(ends >= int(_TRIMMED * n)) & (ends <= int((1 - _TRIMMED) * n))]
    if not len(ends) or k < 1:
        return UNDEFINED
    bridge, t = scores.cumsum(axis=0)[ends - 1] / np.sqrt(n), ends / n
    if functional == "lmuo":
        return _between_categories(bridge, t, k)

    squares = bridge**2
    heights = squares.max(axis=1) if functional in BY_COMPONENT else squares.sum(axis=1)
    if functional not in ("dm", "cvm"):
        heights /= t * (1 - t)
    highest = heights.argmax()
    statistic = heights[highest]
    if functional == "cvm":
        statistic = (heights * _persons_at(ends, n)).sum() / n
        p_value = bridges.mean_square_tail(statistic, k)
    elif functional == "dm":
        statistic = np.sqrt(statistic)
        p_value = bridges.largest_value_tail(statistic, k)
    elif functional == "wdmo":
        p_value = bridges.any_of(bridges.largest_look_tail(statistic, 1, t), k)
        statistic = np.sqrt(statistic)
    elif functional == "maxlmo" or (has_ties and len(t) <= _FEW_LOOKS):
        p_value = bridges.largest_look_tail(statistic, k, t)
    else:
        p_value = bridges.supremum_tail(statistic, k, _TRIMMED, 1 - _TRIMMED)
    return Fluctuation(statistic, k, p_value, covariate[ends[highest] - 1])


def _between_categories(bridge: Floats, t: Floats, k: int) -> Fluctuation:
    rises = np.diff(bridge, axis=0, prepend=0, append=0)
    statistic = ((rises**2).sum(axis=1) / np.diff(t, prepend=0, append=1)).sum()
    df = float(k * len(t))
    return Fluctuation(statistic, df, chi_square_tail(statistic, df), np.nan)


def _persons_at(ends: Integers, n: int) -> Floats:
    """How many persons each look stands for: half of those on either side of it."""
    bounds = np.r_[0, ends, n]
    return np.asarray((bounds[2:] - bounds[:-2]) / 2)
