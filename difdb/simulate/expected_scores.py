"""Expected item scores as functions of ability, and the areas between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from difdb.model.arrays import Floats, Integers, Mask
from difdb.numerics.logistic_means import mean_cumulative_scores
from difdb.numerics.roots import find_roots

# Where to look for crossings beyond an item's outermost steps, in units of the logit.
_TAILS = np.array([0.5, 1, 1.5, 2, 3, 5, 9, 20])
_MOST_SEARCH_POINTS = 1000
_VALUES_AT_ONCE = 100_000
# Noise that spreads a logit by more than this needs more points.
_WIDE = 2.5
# For curves whose areas have no formula: close together in the middle, and out to 200 either way.
_FAR_AND_NEAR = np.sinh(np.linspace(-6, 6, 401))


@dataclass(frozen=True)
class Curves:
    """A flat list of items. Step k has the logit slope * theta + intercepts[k] + spread * noise,

    where the standard normal noise is what theta leaves unknown of the item's other traits.
    """

    slope: Floats
    intercepts: Floats
    """[item, step], padded with minus infinity."""
    spread: Floats
    floor: Floats
    ceiling: Floats
    partial_credit: Mask
    hurdles: Floats
    """[item, hurdle, term]. A noncompensatory item has a hurdle for each further trait, whose logit
    is its terms times 1, theta and some standard normal noises. Unused ones are always passed."""

    def __getitem__(self, index: Any) -> "Curves":
        return Curves(*(values[index] for values in vars(self).values()))

    def scores(self, theta: Floats) -> Floats:
        """Give the expected scores [item, point] at `theta`, which is [point] or [item, point]."""
        scores = self._average(theta, _cumulative_score, _partial_credit_score)
        if self.hurdles.size:
            scores *= self._pass_hurdles(theta)
        return self.floor[:, None] + self.height()[:, None] * scores

    def rescaled(self, mean: Floats, sd: Floats) -> "Curves":
        """Give the same curves as functions of (theta - mean) / sd."""
        hurdles = self.hurdles.copy()
        hurdles[:, :, 0] += hurdles[:, :, 1] * mean[:, None]
        hurdles[:, :, 1] *= sd[:, None]
        intercepts = self.intercepts + (self.slope * mean)[:, None]
        return replace(self, slope=self.slope * sd, intercepts=intercepts, hurdles=hurdles)

    def means(self, shapes: Integers, points: Floats, weights: Floats, *, compiled: bool) -> Floats:
        """Give the mean scores, each over the points and weights of its row in `shapes`.

        The compiled way is several times as quick, once Numba has taken its time to load.
        """
        means = np.empty(len(shapes))
        is_plain = compiled & ~(self.partial_credit | self.has_hurdles() | (self.spread > _WIDE))
        if is_plain.any():
            plain, noises = self if is_plain.all() else self[is_plain], _noise_points(wide=False)
            logits = plain.slope, np.ascontiguousarray(plain.intercepts), plain.spread, noises
            found = mean_cumulative_scores(*logits, shapes[is_plain], points, weights)
            means[is_plain] = plain.floor + plain.height() * found
        others, step = np.flatnonzero(~is_plain), max(1, _VALUES_AT_ONCE // points.shape[1])
        for start in range(0, len(others), step):
            some = others[start : start + step]
            scores = (self if len(some) == len(means) else self[some]).scores(points[shapes[some]])
            means[some] = np.einsum("ip,ip->i", scores, weights[shapes[some]])
        return means

    def height(self) -> Floats:
        return self.ceiling - self.floor

    def has_hurdles(self) -> Mask:
        return np.asarray(np.isfinite(self.hurdles[:, :, 0]).any(axis=1))

    def _pass_hurdles(self, theta: Floats) -> Floats:
        """Give the chance [item, point] of passing them all."""
        terms = self.hurdles.T[..., None]
        logits = terms[0] + terms[1] * theta
        chance = np.zeros(logits.shape[1:])
        wide = bool(np.abs(terms[2:]).max() > _WIDE)
        for node in product(_noise_points(wide=wide), repeat=len(logits)):
            noises, weights = np.transpose(node)
            if (weight := weights.prod()) > 1e-12:
                shifted = logits + np.tensordot(noises, terms[2:], axes=1)
                chance += weight * ((np.tanh(shifted / 2) + 1) / 2).prod(axis=0)
        return chance

    def integrals(self, theta: Floats) -> Floats:
        """Give the area between the floor and the curve, up to `theta`."""
        integrals = self._average(theta, _cumulative_integral, _partial_credit_integral)
        return integrals * (self.height() / self.slope)[:, None]

    def locations(self) -> Floats:
        """Give the sum of the abilities at which each step's logit is 0."""
        total = np.where(np.isinf(self.intercepts), 0, self.intercepts).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(-total / self.slope)

    def step_counts(self) -> Integers:
        return np.asarray(np.isfinite(self.intercepts).sum(axis=1))

    def steepness(self) -> Floats:
        """Give the fastest that a logit can change. Partial credit steps out of order add up."""
        own = np.abs(self.slope) * np.where(self.partial_credit, self.step_counts(), 1)
        return np.asarray(own + np.abs(self.hurdles[:, :, 1]).sum(axis=1))

    def _average(self, theta: Floats, *formulas: Callable[[Floats], Floats]) -> Floats:
        """Apply each item's formula to its logits [step, item, point], averaging over the noise."""
        logits = self.intercepts.T[:, :, None] + self.slope[:, None] * theta
        result = np.empty(logits.shape[1:])
        kinds = self.partial_credit + 2 * (self.spread > 0) + 2 * (self.spread > _WIDE)
        for kind in set(kinds.tolist()):
            formula, rows = formulas[kind % 2], np.flatnonzero(kinds == kind)
            chosen = logits if len(rows) == len(kinds) else logits[:, rows]
            if kind < 2:
                result[rows] = formula(chosen)
            else:
                spread = self.spread[rows, None]
                points = _noise_points(wide=kind >= 4)
                result[rows] = sum(w * formula(chosen + x * spread) for x, w in points)
        return result


@cache
def _noise_points(*, wide: bool) -> Floats:
    """Gauss-Hermite points; or an even grid, where a curve is too abrupt beside the noise."""
    points, weights = np.polynomial.hermite_e.hermegauss(21)
    if wide:
        points = np.linspace(-6, 6, 121)
        weights = np.exp(-(points**2) / 2)
    return np.column_stack([points, weights / weights.sum()])


def _cumulative_score(logits: Floats) -> Floats:
    return np.asarray((np.tanh(logits / 2).sum(axis=0) + len(logits)) / 2)


def _cumulative_integral(logits: Floats) -> Floats:
    return np.asarray(np.logaddexp(0, logits).sum(axis=0))


def _partial_credit_score(logits: Floats) -> Floats:
    # From the top category down, `odds` are those of passing a step once it is reached.
    odds, score = np.zeros((2, *logits.shape[1:]))
    for step_odds in np.exp(np.minimum(logits[::-1], 300)):
        odds = np.minimum(step_odds * (1 + odds), 1e150)
        score = odds / (1 + odds) * (1 + score)
    return np.asarray(score)


def _partial_credit_integral(logits: Floats) -> Floats:
    return np.asarray(np.logaddexp.reduce(logits.cumsum(axis=0), axis=0, initial=0))


def areas(reference: Curves, focal: Curves) -> tuple[Floats, Floats]:
    """Give the signed area (reference minus focal) and the unsigned; NaN if asymptotes differ."""
    finite = (reference.floor == focal.floor) & (reference.ceiling == focal.ceiling)
    finite &= (reference.slope > 0) & (focal.slope > 0)
    has_hurdles = reference.has_hurdles() | focal.has_hurdles()
    with np.errstate(invalid="ignore"):
        signed = focal.height() * (focal.locations() - reference.locations())
    signed[~finite] = np.nan
    unsigned = np.abs(signed)

    higher, lower = focal.intercepts > reference.intercepts, focal.intercepts < reference.intercepts
    may_cross = (reference.slope != focal.slope) | (reference.spread != focal.spread)
    may_cross = finite & ~has_hurdles & (may_cross | (higher.any(axis=1) & lower.any(axis=1)))
    logistic = (focal.step_counts() == 1) & (focal.spread == 0) & (reference.spread == 0)
    for rows, formula in (
        (may_cross & logistic, _raju_area),
        (may_cross & ~logistic, _summed_area),
    ):
        if rows.any():
            unsigned[rows] = formula(reference[rows], focal[rows], signed[rows])
    if (rows := finite & has_hurdles).any():
        signed[rows], unsigned[rows] = _areas_on_grid(reference[rows], focal[rows])
    return signed, unsigned


def _areas_on_grid(reference: Curves, focal: Curves) -> tuple[Floats, Floats]:
    gaps = reference.scores(_FAR_AND_NEAR) - focal.scores(_FAR_AND_NEAR)
    gaps[np.abs(gaps[:, [0, -1]]).max(axis=1) > 1e-9] = np.nan
    widths = np.gradient(_FAR_AND_NEAR)
    return (gaps * widths).sum(axis=1).round(4), (np.abs(gaps) * widths).sum(axis=1).round(4)


def _raju_area(reference: Curves, focal: Curves, signed: Floats) -> Floats:
    """The closed form for two logistic curves of unequal slope."""
    width = focal.height() * np.abs(1 / reference.slope - 1 / focal.slope)
    with np.errstate(divide="ignore"):
        return np.asarray(np.abs(signed) + 2 * width * np.log1p(np.exp(-np.abs(signed) / width)))


def _summed_area(reference: Curves, focal: Curves, signed: Floats) -> Floats:
    """Find where the curves cross, and add up the exact areas between the crossings."""
    theta = _search_grid(reference, focal)
    above = reference.scores(theta) > focal.scores(theta)
    rows, cells = np.nonzero(above[:, 1:] != above[:, :-1])
    first, second = reference[rows], focal[rows]
    crossings = find_roots(
        lambda x: (first.scores(x[:, None]) - second.scores(x[:, None]))[:, 0],
        theta[rows, cells],
        theta[rows, cells + 1],
    )[:, None]
    so_far = (first.integrals(crossings) - second.integrals(crossings))[:, 0]
    turns = np.bincount(rows, np.where(above[rows, cells], so_far, -so_far), len(signed))
    return np.asarray(2 * turns + np.where(above[:, -1], signed, -signed))


def _search_grid(*both: Curves) -> Floats:
    """Give rising abilities [item, point], padded by repeats so that no row depends on another."""
    steps = np.hstack([-each.intercepts / each.slope[:, None] for each in both])
    low, high = (
        steps.min(axis=1)[:, None],
        np.where(np.isinf(steps), -np.inf, steps).max(axis=1)[:, None],
    )
    steepness = np.maximum(*(each.steepness() for each in both))[:, None]
    counts = np.clip(np.ceil(2 * steepness * (high - low)), 1, _MOST_SEARCH_POINTS)
    between = low + (high - low) * np.minimum(np.arange(counts.max() + 1) / counts, 1)
    tails = np.maximum(*((1 + each.spread) / each.slope for each in both))[:, None] * _TAILS
    return np.hstack([low - tails[:, ::-1], between, high + tails])
