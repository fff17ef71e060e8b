"""The slope and intercept that put the focal group's scale on the reference group's.

A linking takes the anchors' estimates, and gives None where they fix no such line. A `slope` that
the model already implies, as the 1PL does, is kept.
"""

import math
from dataclasses import replace

import numpy as np

from difdb.methods.irt.algebra import summing_kernel
from difdb.methods.irt.estimates import Estimates, logistic
from difdb.methods.irt.sample import quadrature
from difdb.records.arrays import Floats, Mask

_CURVE_NODES = 41
_MOST_STEPS = 200
_TOLERANCE = 1e-6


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
    anchors = anchors.linked(slope, 0) if slope else anchors
    items, steps = np.nonzero(anchors.steps)
    a, b, ranges = anchors.a[:, items, 0], anchors.b[:, items, steps], 1 - anchors.c[items]
    curves = np.array([[a[group], b[group], ranges] for group in range(2)])
    log_slope, intercept = _match_totals(curves, quadrature(_CURVE_NODES), slope is None)
    return None if math.isnan(intercept) else (slope or math.exp(log_slope), intercept)


@summing_kernel
def _total_score(curves: Floats, theta: float) -> tuple[float, float]:
    """Give the expected total above the asymptotes, and its rise. `curves` is a, b and 1 - c."""
    total = rise = 0.0
    for step in range(curves.shape[1]):
        height = 1 / (1 + np.exp(curves[0, step] * (curves[1, step] - theta)))
        total += curves[2, step] * height
        rise += curves[2, step] * curves[0, step] * height * (1 - height)
    return total, rise


@summing_kernel
def _match_totals(curves: Floats, grid: Floats, free: bool) -> tuple[float, float]:
    """Give the log slope and the intercept by Gauss-Newton steps, or NaN if they do not settle.

    SciPy's solver holds the GIL, and costs half as much as fitting a small sample.
    """
    nodes, weights, target = grid[0], grid[1], np.empty(grid.shape[1])
    for q in range(len(nodes)):
        target[q] = _total_score(curves[0], nodes[q])[0]
    intercept = log_slope = shift = stretch = 0.0
    least = np.inf
    for _ in range(_MOST_STEPS):
        scale = np.exp(log_slope + stretch)
        misfit = ii = si = ss = by_intercept = by_slope = 0.0
        for q in range(len(nodes)):
            theta = (nodes[q] - intercept - shift) / scale
            total, rise = _total_score(curves[1], theta)
            gap, i, s, weight = total - target[q], rise / scale, rise * theta * free, weights[q]
            misfit += weight * gap * gap
            ii, si, ss = ii + weight * i * i, si + weight * s * i, ss + weight * s * s
            by_intercept, by_slope = by_intercept + weight * i * gap, by_slope + weight * s * gap
        if misfit <= least:
            intercept, log_slope, least = intercept + shift, log_slope + stretch, misfit
            ss += not free
            shift = (ss * by_intercept - si * by_slope) / (ii * ss - si * si)
            stretch = (ii * by_slope - si * by_intercept) / (ii * ss - si * si)
            shortening = max(1.0, abs(shift) + abs(stretch))
        else:
            shortening = 2.0
        shift, stretch = shift / shortening, stretch / shortening
        if abs(shift) + abs(stretch) < _TOLERANCE:
            return log_slope + stretch, intercept + shift
    return np.nan, np.nan


def with_linking_error(
    linked: Estimates, anchors: Mask, linking: str, has_slope: bool
) -> Estimates:
    """Add the error of the linking constants to that of linked estimates, by the delta method.

    Each linking solves one equation for each constant. When the anchors' estimates move, the
    constants move so that the equations still hold.
    """
    assert linked.errors is not None
    shifts = np.zeros((2, *linked.parameters.shape[1:]))  # of focal parameters, by each constant
    shifts[0, :, 1:], shifts[1] = 1, linked.parameters[1]
    shifts[1, :, 0] *= -1
    shifts = shifts[: 1 + has_slope]
    chosen = linked.of_items(anchors)
    if linking == "mean_sigma":
        equations = np.zeros((2, *chosen.parameters.shape))
        equations[0, ..., 1:] = chosen.steps
        equations[1, ..., 1:] = chosen.b * chosen.steps  # with equal means, equal squares
        equations = equations[: 1 + has_slope]
    else:
        nodes, weights = quadrature(_CURVE_NODES)
        distances = nodes[:, None, None, None] - chosen.b
        curves = logistic(chosen.a * distances)
        rises = curves * (1 - curves) * chosen.steps * (1 - chosen.c[:, None])
        rates = np.concatenate([(rises * distances).sum(3, keepdims=True), -rises * chosen.a], 3)
        directions = np.einsum("qjv,ejv->eq", rates[:, 1], shifts[:, anchors]) * weights
        equations = np.einsum("eq,qgjv->egjv", directions, rates)
    equations[:, 0] *= -1
    by_constants = np.einsum("ejv,fjv->ef", equations[:, 1], shifts[:, anchors])
    imbalance = np.einsum("egjv,jgvn->en", equations, linked.errors[anchors])
    constants = np.einsum("ef,fn->en", np.linalg.pinv(by_constants), imbalance)
    errors = linked.errors.copy()
    errors[:, 1] -= np.einsum("ejv,en->jvn", shifts, constants)
    return replace(linked, errors=errors)


LINKINGS = {"mean_sigma": mean_sigma, "stocking_lord": stocking_lord}
