"""Least squares, with the Monte Carlo error of everything that it gives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from difdb.model.arrays import Floats, Indices
from difdb.stats.influence import Influence, Series

NO_FINITE_ESTIMATES = (
    "The binomial model has no finite estimates: the formula sets apart items that are always or "
    "never flagged. Drop that term, or those items with --where."
)


@dataclass(frozen=True, eq=False)
class Sample:
    """The observations of one outcome that a model is fitted to.

    Each item of each condition weighs the same. A redrawn item is an observation for each draw,
    and those share its weight.
    """

    series: Series
    rows: Indices
    items: Indices
    """[row]. Numbers from 0, alike for the draws of one item."""

    @cached_property
    def y(self) -> Floats:
        return self.series.values[self.rows]

    @cached_property
    def counts(self) -> Floats:
        return self.series.counts[self.rows]

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(self.counts / np.bincount(self.items, self.counts)[self.items])

    def centred(self, values: Floats) -> Floats:
        return np.asarray(values - np.average(values, axis=0, weights=self.weights))

    def influence(self, of_value: Floats, of_presence: Floats) -> Influence:
        """Allow for the fixed total weight of an item's draws."""
        totals = np.transpose([np.bincount(self.items, each) for each in of_presence.T])
        return Influence(of_value, of_presence - self.weights[:, None] * totals[self.items])

    def errors(self, influence: Influence) -> Floats:
        return self.series.errors(self.rows, influence)


class LeastSquares:
    """A fit to a matrix [row, column] of full rank."""

    def __init__(self, sample: Sample, matrix: Floats) -> None:
        self._sample = sample
        root = np.sqrt(sample.weights)
        q, r = np.linalg.qr(matrix * root[:, None])
        self._solver = np.linalg.solve(r, q.T).T * root[:, None]  # from values to coefficients
        self.coefficients: Floats = sample.y @ self._solver
        self.residuals: Floats = sample.y - matrix @ self.coefficients
        self._deviations = sample.centred(sample.y)
        self._total = float(sample.weights @ self._deviations**2) or np.nan
        self.residual_df = len(matrix) - matrix.shape[1]
        self.r_squared = 1 - float(sample.weights @ self.residuals**2) / self._total

    @property
    def standard_errors(self) -> Floats:
        """The textbook ones, which take the model's misfit for noise."""
        weights = self._sample.weights
        variance = weights @ self.residuals**2 / (self.residual_df or np.nan)
        return np.asarray(np.sqrt(variance * (1 / weights) @ self._solver**2))

    @property
    def influence(self) -> Influence:
        """On the coefficients."""
        return self._sample.influence(self._solver, self._solver * self.residuals[:, None])

    @property
    def r_squared_influence(self) -> Influence:
        share, unexplained = self._sample.weights / self._total, 1 - self.r_squared
        of_value = 2 * share * (unexplained * self._deviations - self.residuals)
        of_presence = share * (unexplained * self._deviations**2 - self.residuals**2)
        return self._sample.influence(of_value[:, None], of_presence[:, None])


def gain(larger: LeastSquares, smaller: LeastSquares) -> tuple[float, Influence]:
    """How much more of the variance one fit explains than another."""
    pairs = zip(larger.r_squared_influence, smaller.r_squared_influence, strict=True)
    return larger.r_squared - smaller.r_squared, Influence(*(x - y for x, y in pairs))
