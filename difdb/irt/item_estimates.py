"""The groups' item parameters as slopes and difficulties, with their sampling errors."""

from dataclasses import dataclass, replace

import numpy as np

from difdb.irt.fits import Fit
from difdb.model.arrays import Floats, Integers, Mask


@dataclass(frozen=True, eq=False)
class ItemEstimates:
    """An item's parameters are a, then each threshold b, in the logistic metric."""

    parameters: Floats
    """[group, item, parameter]."""
    steps: Mask
    """[item, threshold]. Which thresholds the item has."""
    c: Floats
    partial_credit: Mask
    """[item]."""
    errors: Floats | None = None
    """[item, group, parameter, :]. Vectors whose products are the parameters' covariances."""
    private_errors: int = 0
    """How many of their last entries do not count between two focal groups."""

    @property
    def a(self) -> Floats:
        return self.parameters[..., :1]

    @property
    def b(self) -> Floats:
        return self.parameters[..., 1:]

    def of_items(self, items: Mask | Integers) -> "ItemEstimates":
        errors = None if self.errors is None else self.errors[items]
        return ItemEstimates(
            self.parameters[:, items],
            self.steps[items],
            self.c[items],
            self.partial_credit[items],
            errors,
            self.private_errors,
        )

    def of_pair(self, focal: int) -> "ItemEstimates":
        """Keep the reference group and one other."""
        if len(self.parameters) == 2:
            return self
        errors = None if self.errors is None else self.errors[:, [0, focal]]
        return replace(self, parameters=self.parameters[[0, focal]], errors=errors)

    def heights(self, logits: Floats) -> Floats:
        """Give the probability of reaching each step, before guessing.

        Both are [point, group, item, threshold]. An item's heights add up to its expected score.
        """
        heights = 0.5 + 0.5 * np.tanh(logits / 2)
        if self.partial_credit.any():
            heights[:, :, self.partial_credit] = _sum_from_each(self._categories(logits)[0])
        return heights * self.steps

    def integrals(self, logits: Floats) -> Floats:
        """Give [point, group, item]: a times the integral of the heights' sum, up to the point."""
        integrals = (np.logaddexp(0, logits) * self.steps).sum(axis=3)
        if self.partial_credit.any():
            integrals[:, :, self.partial_credit] = self._categories(logits)[1]
        return np.asarray(integrals)

    def score_derivatives(self, theta: Floats) -> Floats:
        """Give those of the expected score at [point, item], as [point, group, item, parameter]."""
        distances = theta[:, None, :, None] - self.b
        logits = self.a * distances
        heights = self.heights(logits)
        rises = heights * (1 - heights) * (1 - self.c[:, None])
        if self.partial_credit.any():  # the covariance of the score with reaching the step
            probability = self._categories(logits)[0]
            scores = np.arange(1, logits.shape[3] + 1)
            deviations = scores - (scores * probability).sum(axis=3, keepdims=True)
            rises[:, :, self.partial_credit] = _sum_from_each(probability * deviations)
        return np.concatenate([(rises * distances).sum(3, keepdims=True), -rises * self.a], 3)

    def _categories(self, logits: Floats) -> tuple[Floats, Floats]:
        """Give the partial credit items' probabilities of 1, 2, ..., and minus the log of 0's."""
        log_odds = np.where(self.steps, logits, -np.inf)[:, :, self.partial_credit].cumsum(axis=3)
        log_total = np.logaddexp.reduce(log_odds, axis=3, initial=0)
        return np.exp(log_odds - log_total[..., None]), log_total

    def with_intercepts(self) -> "ItemEstimates":
        """Put the intercept d = -a b in the place of each threshold."""
        assert self.errors is not None
        by_item = self.parameters.transpose(1, 0, 2)[..., None]
        a, b = by_item[:, :, :1], by_item[:, :, 1:]
        parameters, errors = self.parameters.copy(), self.errors.copy()
        parameters[..., 1:] *= -self.a
        errors[:, :, 1:] = -(a * errors[:, :, 1:] + b * errors[:, :, :1])
        return replace(self, parameters=parameters, errors=errors)

    def with_log_gaps(self) -> "ItemEstimates":
        """Put their mean, and the logarithms of their gaps, in place of graded items' intercepts.

        A gap's error shrinks with the gap, so a category that few chose would look like sure DIF.
        """
        assert self.errors is not None
        parameters, errors = self.parameters.copy(), self.errors.copy()
        counts = self.steps.sum(axis=1)
        for item in np.flatnonzero((counts > 1) & ~self.partial_credit):
            end = counts[item] + 1
            d, d_errors = self.parameters[:, item, 1:end], self.errors[item, :, 1:end]
            gaps = -np.diff(d, axis=1)
            parameters[:, item, 1], errors[item, :, 1] = d.mean(axis=1), d_errors.mean(axis=1)
            parameters[:, item, 2:end] = np.log(gaps)
            errors[item, :, 2:end] = -np.diff(d_errors, axis=1) / gaps[..., None]
        return replace(self, parameters=parameters, errors=errors)

    def linked(self, slope: float, intercept: float) -> "ItemEstimates":
        """Put the focal group on the scale slope * theta + intercept, taken as free of error."""
        scales = np.ones((2, self.parameters.shape[2]))
        scales[1] = slope
        scales[1, 0] = 1 / slope
        parameters = self.parameters * scales[:, None]
        parameters[1, :, 1:] += intercept
        errors = None if self.errors is None else self.errors * scales[..., None]
        return replace(self, parameters=parameters, errors=errors)


def estimates_of(found: Fit, values: Floats, errors: Floats | None = None) -> ItemEstimates:
    """Turn a fit's [group, fitted item, parameter] slopes and intercepts into a and b = -d / a.

    `errors` are theirs, laid out as in the result, and are used up.
    """
    items = found.solution.structure.items
    count = int(items.categories.max())
    slopes = np.where(values[..., :1] == 0, 1e-12, values[..., :1])
    parameters = np.concatenate([slopes, -values[..., 1:count] / slopes], axis=2)
    if errors is not None:
        errors = errors[:, :, :count]
        by_item = parameters.transpose(1, 0, 2)[..., None]
        errors[:, :, 1:] += by_item[:, :, 1:] * errors[:, :, :1]
        errors[:, :, 1:] /= -by_item[:, :, :1]
    c = items.guessing.copy()
    if items.estimates_guessing.any():
        c[items.estimates_guessing] = 1 / (1 + np.exp(-values[0, items.estimates_guessing, 2]))
    steps = np.arange(1, count) < items.categories[:, None]
    return ItemEstimates(parameters, steps, c, items.partial_credit, errors)


def _sum_from_each(values: Floats) -> Floats:
    """Sum each place of the last axis with those after it."""
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]
