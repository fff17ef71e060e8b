"""Both groups' item parameters as slopes and difficulties, each group on its own scale."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from difdb.methods.interface import Mask
from difdb.methods.irt.fits import Fit
from difdb.records.statistics import Floats


@dataclass(frozen=True, eq=False)
class Estimates:
    """An item's parameters are a, then each threshold b, in the logistic metric."""

    parameters: Floats
    """[group, item, parameter]."""
    steps: Mask
    """[item, threshold]. Which thresholds the item has."""
    c: Floats
    covariance: Floats | None = None
    """[item, group and parameter, group and parameter]."""

    @property
    def a(self) -> Floats:
        return self.parameters[..., :1]

    @property
    def b(self) -> Floats:
        return self.parameters[..., 1:]

    def of_items(self, items: Mask | NDArray[np.int64]) -> "Estimates":
        covariance = None if self.covariance is None else self.covariance[items]
        return Estimates(self.parameters[:, items], self.steps[items], self.c[items], covariance)

    def linked(self, slope: float, intercept: float) -> "Estimates":
        """Put the focal group on the scale slope * theta + intercept, taken as free of error."""
        scales = np.ones((2, 1, self.parameters.shape[2]))
        scales[1] = slope
        scales[1, 0, 0] = 1 / slope
        parameters = self.parameters * scales
        parameters[1, :, 1:] += intercept
        covariance = None if self.covariance is None else self.covariance * np.outer(scales, scales)
        return replace(self, parameters=parameters, covariance=covariance)


def estimates_of(
    found: Fit, covariance: Floats | None = None, common_slope: bool = False
) -> Estimates:
    """Turn a fit's slopes and intercepts, and their covariance, into b = -d / a."""
    values, sample = found.state.values, found.sample
    _, items, width = values.shape
    count = width - sample.estimates_guessing
    slopes = np.where(values[..., :1] == 0, 1e-12, values[..., :1])
    parameters = np.concatenate([slopes, -values[..., 1:count] / slopes], axis=2)
    if covariance is not None:
        rates = np.zeros((items, 2, count, 2, width))
        thresholds = np.arange(1, count)
        for group in range(2):
            rates[:, group, thresholds, group, thresholds] = -1 / slopes[group]
            if not common_slope:  # a common slope is the unit of the scale, and cancels in linking
                rates[:, group, :, group, 0] = -parameters[group] / slopes[group]
                rates[:, group, 0, group, 0] = 1
        flat = rates.reshape(items, 2 * count, 2 * width)
        covariance = np.einsum("jab,jcb->jac", np.einsum("jab,jbc->jac", flat, covariance), flat)
    c = np.full(items, sample.guessing)
    if sample.estimates_guessing:
        c = 1 / (1 + np.exp(-values[0, :, 2]))
    return Estimates(parameters, np.arange(1, count) < sample.categories[:, None], c, covariance)


def logistic(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)
