"""Expected item scores as functions of ability, and the areas between them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.records.statistics import Floats
from difdb.simulate.items import PARTIAL_CREDIT, Items
from difdb.simulate.roots import find_roots

Regression = tuple[float, float, float]
"""A group's nuisance trait given theta is normal: the intercept, the slope and the SD."""

# Where to look for crossings, in units of the logit around each step of each curve.
_SEARCH = np.sinh(np.linspace(-3.7, 3.7, 11))


@dataclass(frozen=True)
class Curves:
    """A flat list of items. Step k has the logit slope * theta + intercepts[k] + spread * noise,

    where the standard normal noise is what theta leaves unknown of the nuisance trait.
    """

    slope: Floats
    intercepts: Floats
    """[item, step], padded with minus infinity."""
    spread: Floats
    floor: Floats
    partial_credit: NDArray[np.bool_]

    @classmethod
    def of(cls, items: Items, scale: float, nuisance: Regression) -> "Curves":
        intercept, slope, sd = nuisance
        intercepts = (items.nuisance_a * intercept)[:, None] - items.a[:, None] * items.steps
        return cls(
            slope=scale * (items.a + items.nuisance_a * slope),
            intercepts=np.where(np.isnan(intercepts), -np.inf, scale * intercepts),
            spread=scale * sd * np.abs(items.nuisance_a),
            floor=items.c,
            partial_credit=items.model == PARTIAL_CREDIT,
        )

    def __getitem__(self, index: Any) -> "Curves":
        return Curves(*(values[index] for values in vars(self).values()))

    def scores(self, theta: Floats) -> Floats:
        """Give the expected scores [item, point] at `theta`, which is [point] or [item, point]."""
        scores = self._average(theta, _cumulative_score, _partial_credit_score)
        return self.floor[:, None] + (1 - self.floor[:, None]) * scores

    def integrals(self, theta: Floats) -> Floats:
        """Give the area between the floor and the curve, up to `theta`."""
        integrals = self._average(theta, _cumulative_integral, _partial_credit_integral)
        return integrals * ((1 - self.floor) / self.slope)[:, None]

    def locations(self) -> Floats:
        """Give the sum of the abilities at which each step's logit is 0."""
        total = np.where(np.isinf(self.intercepts), 0, self.intercepts).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(-total / self.slope)

    def step_counts(self) -> NDArray[np.int64]:
        return np.asarray(np.isfinite(self.intercepts).sum(axis=1))

    def _average(self, theta: Floats, *formulas: Callable[[Floats], Floats]) -> Floats:
        """Apply each item's formula to its logits [step, item, point], averaging over the noise."""
        logits = self.intercepts.T[:, :, None] + self.slope[:, None] * theta
        result = np.empty(logits.shape[1:])
        kinds = self.partial_credit + 2 * (self.spread > 0)
        for kind in set(kinds.tolist()):
            formula, rows = formulas[kind % 2], np.flatnonzero(kinds == kind)
            chosen = logits if len(rows) == len(kinds) else logits[:, rows]
            if kind < 2:
                result[rows] = formula(chosen)
            else:
                spread = self.spread[rows, None]
                result[rows] = sum(w * formula(chosen + x * spread) for x, w in _noise_points())
        return result


@cache
def _noise_points() -> list[tuple[float, float]]:
    points, weights = np.polynomial.hermite_e.hermegauss(21)
    return list(zip(points, weights / weights.sum(), strict=True))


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


def expected_scores(curves: Curves, quadrature: tuple[Floats, Floats]) -> Floats:
    """Give each item's mean score over an ability distribution."""
    points, weights = quadrature
    return np.asarray((curves.scores(points) * weights).sum(axis=1))


def areas(reference: Curves, focal: Curves) -> tuple[Floats, Floats]:
    """Give the signed area (reference minus focal) and the unsigned; NaN if asymptotes differ."""
    finite = (reference.floor == focal.floor) & (reference.slope > 0) & (focal.slope > 0)
    signed = np.where(
        finite, (1 - focal.floor) * (focal.locations() - reference.locations()), np.nan
    )
    unsigned = np.abs(signed)

    higher, lower = focal.intercepts > reference.intercepts, focal.intercepts < reference.intercepts
    may_cross = (reference.slope != focal.slope) | (reference.spread != focal.spread)
    may_cross = finite & (may_cross | (higher.any(axis=1) & lower.any(axis=1)))
    logistic = (focal.step_counts() == 1) & (focal.spread == 0) & (reference.spread == 0)
    for rows, formula in (
        (may_cross & logistic, _raju_area),
        (may_cross & ~logistic, _summed_area),
    ):
        if rows.any():
            unsigned[rows] = formula(reference[rows], focal[rows], signed[rows])
    return signed, unsigned


def _raju_area(reference: Curves, focal: Curves, signed: Floats) -> Floats:
    """The closed form for two logistic curves of unequal slope."""
    width = (1 - focal.floor) * np.abs(1 / reference.slope - 1 / focal.slope)
    with np.errstate(divide="ignore"):
        return np.asarray(np.abs(signed) + 2 * width * np.log1p(np.exp(-np.abs(signed) / width)))


def _summed_area(reference: Curves, focal: Curves, signed: Floats) -> Floats:
    """Find where the curves cross, and add up the exact areas between the crossings."""
    grids = []
    for curves in (reference, focal):
        steps = np.where(np.isinf(curves.intercepts), 0, curves.intercepts)
        grids += [(_SEARCH - step[:, None]) / curves.slope[:, None] for step in steps.T]
    theta = np.sort(np.concatenate(grids, axis=1), axis=1)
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
