"""Each item's own value of the constant that links two separate calibrations (Halpin, 2024)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from difdb.irt.fits import Fit
from difdb.model.arrays import Floats, Integers, Mask

Scale = Literal["pooled", "focal"]


@dataclass(frozen=True, eq=False)
class Scalings:
    """Values y of one constant t. Errors are vectors whose products are the covariances."""

    items: Integers
    """[value]. The item that each is of: a polytomous item has one for each intercept."""
    y: Floats
    fixed: Floats
    per_unit: Floats
    """[value, :]. If t is true, the error of y is fixed + t x per_unit."""

    def errors(self, t: float | Floats) -> Floats:
        return np.asarray(self.fixed + np.reshape(t, (-1, 1)) * self.per_unit)

    def variance_terms(self) -> Floats:
        """Give [power, value]: the variance of y as a polynomial in t."""
        pairs = (self.fixed, self.fixed), (self.fixed, 2 * self.per_unit), (self.per_unit,) * 2
        return np.array([np.einsum("vn,vn->v", *pair) for pair in pairs])

    def only(self, kept: Mask) -> "Scalings":
        return Scalings(self.items[kept], self.y[kept], self.fixed[kept], self.per_unit[kept])


def intercept_scalings(fit: Fit, errors: Floats, usable: Mask, scale: Scale) -> Scalings:
    """y = (d_focal - d_reference) / s, where s is the focal slope or the slopes' root mean square.

    Without DIF it is the focal mean over the focal SD, or over the SDs' root mean square. The
    slope's sign stays in s, so that a reversed item gives the same value.
    """
    items, steps = np.nonzero(usable[:, None] & ~np.isnan(fit.d).any(axis=0))
    a, of_log_a = _slopes(fit, errors, items)
    shares = np.array([[0.0], [1.0]]) if scale == "focal" else a**2 / (a**2).sum(axis=0)
    s = a[1] if scale == "focal" else np.copysign(np.sqrt((a**2).mean(axis=0)), a.sum(axis=0))
    d, of_d = fit.d[:, items, steps], errors[fit.index.d[:, items, steps]]
    of_log_s = (shares[..., None] * of_log_a).sum(axis=0)
    return Scalings(items, (d[1] - d[0]) / s, (of_d[1] - of_d[0]) / s[:, None], -of_log_s)


def slope_scalings(fit: Fit, errors: Floats, usable: Mask, scale: Scale) -> Scalings:
    """y = a_focal / a_reference on the focal scale, or its logarithm, which treats both alike."""
    items = np.flatnonzero(usable & (fit.a[0] * fit.a[1] > 0) if scale == "pooled" else usable)
    a, of_log_a = _slopes(fit, errors, items)
    ratio = a[1] / a[0]
    if scale == "pooled":
        return Scalings(items, np.log(ratio), of_log_a[1] - of_log_a[0], 0 * of_log_a[0])
    return Scalings(items, ratio, ratio[:, None] * of_log_a[1], -of_log_a[0])


def _slopes(fit: Fit, errors: Floats, items: Integers) -> tuple[Floats, Floats]:
    """Give the slopes [group, item] for a standard normal ability, and their logs' errors."""
    a = fit.a[:, items]
    of_log_a = errors[fit.index.a[:, items]] / a[..., None] + errors[fit.index.log_sd][:, None]
    return a * fit.sd[:, None], of_log_a


def independent_errors(fit: Fit, errors: Floats, usable: Mask) -> Floats:
    """Give error vectors under which estimates of different items do not covary."""
    apart = np.zeros_like(errors)
    for item in np.flatnonzero(usable).tolist():
        places = np.append(fit.index.a[:, item], fit.index.d[:, item])
        places = places[places >= 0]
        covariance = np.einsum("an,bn->ab", errors[places], errors[places])
        apart[places[:, None], places] = np.linalg.cholesky(covariance)
    return apart
