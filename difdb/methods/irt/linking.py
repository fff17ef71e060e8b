"""The slope and intercept that put the focal group's scale on the reference group's.

A linking takes the anchors' estimates, and gives None where they fix no such line. A `slope` that
the model already implies, as the 1PL does, is kept.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from difdb.methods.interface import Mask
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
    roots = np.sqrt(weights)
    items, steps = np.nonzero(anchors.steps)
    a, b, ranges = anchors.a[:, items, 0], anchors.b[:, items, steps], 1 - anchors.c[items]
    target = np.einsum("qk,k->q", logistic(a[0] * (nodes[:, None] - b[0])), ranges)

    def line(intercept: float, log_slope: float = 0.0) -> tuple[float, float]:
        return slope or math.exp(min(max(log_slope, -20), 20)), intercept

    @cache  # the solver asks for the misfit and its derivatives in turn
    def misfit(*free: float) -> tuple[Floats, Floats]:
        scale, intercept = line(*free)
        abilities = (nodes - intercept) / scale
        curves = logistic(a[1] * (abilities[:, None] - b[1]))
        falls = -roots * np.einsum("qk,qk,k->q", curves, 1 - curves, ranges * a[1])
        derivatives = np.array([falls / scale, falls * abilities])[: len(free)]
        return roots * (np.einsum("qk,k->q", curves, ranges) - target), derivatives

    free, covariance, *_, outcome = leastsq(
        lambda free: misfit(*free)[0].copy(),
        np.zeros(1 if slope else 2),
        Dfun=lambda free: misfit(*free)[1].copy(),
        col_deriv=True,
        full_output=True,
    )
    return line(*free.tolist()) if outcome in (1, 2, 3, 4) and covariance is not None else None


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
