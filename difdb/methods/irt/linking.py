"""The slope and intercept that put the focal group's scale on the reference group's.

Each function takes the anchors' estimates, and gives None where they fix no such line. A `slope`
that the model already implies, as the 1PL does, is kept.
"""

import math

import numpy as np

from difdb.methods.irt.estimates import Estimates, logistic
from difdb.methods.irt.sample import quadrature
from difdb.records.statistics import Floats

_CURVE_NODES = 41


def mean_sigma(anchors: Estimates, slope: float | None = None) -> tuple[float, float] | None:
    """Give the anchors' thresholds the same mean and SD in both groups."""
    thresholds = anchors.b[:, anchors.steps]
    means = thresholds.mean(axis=1)
    if slope is None:
        reference, focal = ((thresholds - means[:, None]) ** 2).sum(axis=1)
        if min(reference, focal) < 1e-12:
            return None
        slope = math.sqrt(reference / focal)
    return slope, float(means[0] - slope * means[1])


def stocking_lord(anchors: Estimates, slope: float | None = None) -> tuple[float, float] | None:
    """Bring the anchors' expected total scores nearest, over the reference group's abilities."""
    from scipy.optimize import leastsq

    nodes, weights = quadrature(_CURVE_NODES)
    ranges = anchors.steps * (1 - anchors.c[:, None])

    def expected_score(group: int, abilities: Floats) -> Floats:
        curves = logistic(anchors.a[group] * (abilities[:, None, None] - anchors.b[group]))
        return np.asarray(np.einsum("qjk,jk->q", curves, ranges))

    def line(free: Floats) -> tuple[float, float]:
        return math.exp(min(max(free[1], -20), 20)) if slope is None else slope, float(free[0])

    def misfit(free: Floats) -> Floats:
        scale, intercept = line(free)
        return np.asarray(roots * (expected_score(1, (nodes - intercept) / scale) - target))

    target, roots = expected_score(0, nodes), np.sqrt(weights)
    start = np.zeros(2 if slope is None else 1)
    free, covariance, *_, outcome = leastsq(misfit, start, full_output=True, ftol=1e-12)
    return line(free) if outcome in (1, 2, 3, 4) and covariance is not None else None


LINKINGS = {"mean_sigma": mean_sigma, "stocking_lord": stocking_lord}
