"""Both groups' item parameters as slopes and difficulties, each group on its own scale."""

from dataclasses import dataclass, replace

import numpy as np

from difdb.methods.irt.algebra import triangulate
from difdb.methods.irt.fits import Fit
from difdb.records.arrays import Floats, Integers, Mask


@dataclass(frozen=True, eq=False)
class Estimates:
    """An item's parameters are a, then each threshold b, in the logistic metric."""

    parameters: Floats
    """[group, item, parameter]."""
    steps: Mask
    """[item, threshold]. Which thresholds the item has."""
    c: Floats
    errors: Floats | None = None
    """[item, group, parameter, :]. Vectors whose products are the parameters' covariances."""

    @property
    def a(self) -> Floats:
        return self.parameters[..., :1]

    @property
    def b(self) -> Floats:
        return self.parameters[..., 1:]

    def of_items(self, items: Mask | Integers) -> "Estimates":
        errors = None if self.errors is None else self.errors[items]
        return Estimates(self.parameters[:, items], self.steps[items], self.c[items], errors)

    def linked(self, slope: float, intercept: float) -> "Estimates":
        """Put the focal group on the scale slope * theta + intercept, taken as free of error."""
        scales = np.ones((2, self.parameters.shape[2]))
        scales[1] = slope
        scales[1, 0] = 1 / slope
        parameters = self.parameters * scales[:, None]
        parameters[1, :, 1:] += intercept
        errors = None if self.errors is None else self.errors * scales[..., None]
        return replace(self, parameters=parameters, errors=errors)

    def itemwise(self) -> "Estimates":
        """Keep only the covariances within items, which take far less room."""
        assert self.errors is not None
        items, groups, count, length = self.errors.shape
        rest = self.errors.reshape(items, groups * count, length).copy()
        roots = np.zeros((items, groups * count, groups * count))
        triangulate(rest, roots)
        return replace(self, errors=roots.reshape(items, groups, count, -1))


def estimates_of(found: Fit, errors: Floats | None = None, common_slope: bool = False) -> Estimates:
    """Turn a fit's slopes and intercepts, and their `sampling_errors`, into a and b = -d / a."""
    values, sample = found.state.values, found.sample
    _, items, width = values.shape
    count = width - sample.estimates_guessing
    slopes = np.where(values[..., :1] == 0, 1e-12, values[..., :1])
    parameters = np.concatenate([slopes, -values[..., 1:count] / slopes], axis=2)
    if errors is not None:
        errors = errors.reshape(items, 2, width, -1)[:, :, :count].copy()
        if common_slope:  # it is the unit of the scale, and cancels in linking
            errors[:, :, 0] = 0
        by_item = parameters.transpose(1, 0, 2)[..., None]
        errors[:, :, 1:] += by_item[:, :, 1:] * errors[:, :, :1]
        errors[:, :, 1:] /= -by_item[:, :, :1]
    c = np.full(items, sample.guessing)
    if sample.estimates_guessing:
        c = 1 / (1 + np.exp(-values[0, :, 2]))
    return Estimates(parameters, np.arange(1, count) < sample.categories[:, None], c, errors)


def logistic(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)
