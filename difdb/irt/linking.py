"""The slope and intercept that put the focal group's scale on the reference group's.

A linking takes the anchors' estimates, and gives None where they fix no such line. A `slope` that
the model already implies, as the 1PL does, is kept.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from difdb.irt.item_estimates import ItemEstimates
from difdb.irt.quadrature import quadrature
from difdb.model.arrays import Floats, Integers, Mask
from difdb.numerics.compiling import inner_kernel, summing_kernel

_CURVE_NODES = 41
_MOST_STEPS = 200
_TOLERANCE = 1e-6
_NUDGE = 1e-4  # of ability, for a central difference


class _Curves(NamedTuple):
    parameters: Floats
    """[group, item, parameter]: a, then each b."""
    steps: Integers
    ranges: Floats
    """[item]. 1 - c."""
    partial_credit: Mask
    together: int
    """How many items add up to each total that is matched."""


def mean_sigma(anchors: ItemEstimates, slope: float | None = None) -> tuple[float, float] | None:
    """Give the anchors' thresholds the same mean and SD in both groups."""
    thresholds = anchors.b[:, anchors.steps]
    means = thresholds.mean(axis=1)
    if slope is None:
        reference, focal = ((thresholds - means[:, None]) ** 2).sum(axis=1)
        if min(reference, focal) < 1e-12:
            return None
        slope = math.sqrt(reference / focal)
    return slope, float(means[0] - slope * means[1])


def mean_mean(anchors: ItemEstimates, slope: float | None = None) -> tuple[float, float] | None:
    """Give the anchors' slopes, and their thresholds, the same mean in both groups."""
    if slope is None:
        reference, focal = anchors.a.sum(axis=(1, 2))
        if not reference * focal > 0:
            return None
        slope = float(focal / reference)
    means = anchors.b[:, anchors.steps].mean(axis=1)
    return slope, float(means[0] - slope * means[1])


def stocking_lord(anchors: ItemEstimates, slope: float | None = None) -> tuple[float, float] | None:
    """Bring the anchors' expected total scores nearest, over the reference group's abilities."""
    return _match(anchors, slope, together=len(anchors.steps))


def haebara(anchors: ItemEstimates, slope: float | None = None) -> tuple[float, float] | None:
    """Bring each anchor's expected scores nearest, over the reference group's abilities."""
    return _match(anchors, slope, together=1)


def _match(
    anchors: ItemEstimates, slope: float | None, together: int
) -> tuple[float, float] | None:
    anchors = anchors.linked(slope, 0) if slope else anchors
    curves = _Curves(
        np.ascontiguousarray(anchors.parameters),
        anchors.steps.sum(axis=1),
        1 - anchors.c,
        anchors.partial_credit,
        together,
    )
    log_slope, intercept = _match_totals(curves, quadrature(_CURVE_NODES), slope is None)
    return None if math.isnan(intercept) else (slope or math.exp(log_slope), intercept)


@inner_kernel
def _partial_credit_score(parameters: Floats, theta: float) -> tuple[float, float]:
    """Give the mean and variance of an item's score."""
    log_odds = highest = mean = square = 0.0
    total = 1.0
    for k in range(1, len(parameters)):
        log_odds += parameters[0] * (theta - parameters[k])
        odds = np.exp(-abs(log_odds - highest))
        if log_odds > highest:  # odds are taken against the likeliest category, lest they overflow
            total, mean, square = total * odds, mean * odds, square * odds
            highest, odds = log_odds, 1.0
        total, mean, square = total + odds, mean + k * odds, square + k * k * odds
    return mean / total, square / total - (mean / total) ** 2


@inner_kernel
def _total_score(curves: _Curves, group: int, which: int, theta: float) -> tuple[float, float]:
    """Give one expected total above the asymptotes, and its rise."""
    parameters, steps, ranges, partial_credit, together = curves
    total = rise = 0.0
    for item in range(which * together, (which + 1) * together):
        a = parameters[group, item, 0]
        if partial_credit[item]:
            score, spread = _partial_credit_score(parameters[group, item, : steps[item] + 1], theta)
            total, rise = total + score, rise + a * spread
            continue
        for step in range(1, steps[item] + 1):
            height = 1 / (1 + np.exp(a * (parameters[group, item, step] - theta)))
            total += ranges[item] * height
            rise += ranges[item] * a * height * (1 - height)
    return total, rise


@summing_kernel
def _match_totals(curves: _Curves, grid: Floats, free: bool) -> tuple[float, float]:
    """Give the log slope and the intercept by Gauss-Newton steps, or NaN if they do not settle.

    SciPy's solver holds the GIL, and costs half as much as fitting a small sample.
    """
    focal = len(curves.parameters) - 1
    nodes, weights, size = grid[0], grid[1], grid.shape[1]
    target = np.empty(len(curves.steps) // curves.together * size)  # each total at each node
    for at in range(len(target)):
        target[at] = _total_score(curves, focal - 1, at // size, nodes[at % size])[0]
    intercept = log_slope = shift = stretch = 0.0
    least = np.inf
    for _ in range(_MOST_STEPS):
        scale = np.exp(log_slope + stretch)
        misfit = ii = si = ss = by_intercept = by_slope = 0.0
        for at in range(len(target)):
            theta, weight = (nodes[at % size] - intercept - shift) / scale, weights[at % size]
            total, rise = _total_score(curves, focal, at // size, theta)
            gap, i, s = total - target[at], rise / scale, rise * theta * free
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
    linked: ItemEstimates, anchors: Mask, linking: str, has_slope: bool
) -> tuple[ItemEstimates, Floats]:
    """Add the error of the linking constants to that of linked estimates, by the delta method.

    Each linking solves one equation for each constant. When the anchors' estimates move, the
    constants move so that the equations still hold. Also gives that movement's error vectors: of
    a shift of the linked scale and, if it `has_slope`, of a stretch about 0.
    """
    assert linked.errors is not None
    shifts = np.zeros((2, *linked.parameters.shape[1:]))  # of focal parameters, by each constant
    shifts[0, :, 1:], shifts[1] = 1, linked.parameters[1]
    shifts[1, :, 0] *= -1
    shifts = shifts[: 1 + has_slope]
    chosen, moves = replace(linked, errors=None).of_items(anchors), shifts[:, anchors]
    if linking in ("mean_sigma", "mean_mean"):
        equations = np.zeros((2, *chosen.parameters.shape))
        equations[0, ..., 1:] = chosen.steps
        if linking == "mean_mean":
            equations[1, ..., 0] = 1
        else:
            equations[1, ..., 1:] = chosen.b * chosen.steps  # with equal means, equal squares
        equations = equations[: 1 + has_slope]
    else:
        nodes, weights = quadrature(_CURVE_NODES)
        rates = chosen.score_derivatives(nodes[:, None])
        directions = np.einsum("qjv,ejv->eqj", rates[:, 1], moves) * weights[:, None]
        if linking == "stocking_lord":
            equations = np.einsum("eq,qgjv->egjv", directions.sum(axis=2), rates)
        else:
            equations = np.einsum("eqj,qgjv->egjv", directions, rates)
            equations[:, 1] += _misfit_terms(chosen)[: 1 + has_slope]
    equations[:, 0] *= -1
    by_constants = np.einsum("ejv,fjv->ef", equations[:, 1], moves)
    imbalance = np.einsum("egjv,jgvn->en", equations, linked.errors[anchors])
    constants = -np.einsum("ef,fn->en", np.linalg.pinv(by_constants), imbalance)
    errors = linked.errors.copy()
    errors[:, 1] += np.einsum("ejv,en->jvn", shifts, constants)
    return replace(linked, errors=errors), constants


def _misfit_terms(anchors: ItemEstimates) -> Floats:
    """Give [equation, item, parameter]: what the gaps that Haebara's link leaves add to its rates.

    Items' gaps cancel in a total, so Stocking and Lord's link can do without such terms.
    """
    nodes, weights = quadrature(_CURVE_NODES)
    scores = anchors.heights(anchors.a * (nodes[:, None, None, None] - anchors.b)).sum(axis=3)
    gaps = (scores[:, 1] - scores[:, 0]) * (1 - anchors.c) * weights[:, None]
    below, above = (anchors.score_derivatives(nodes[:, None] + x)[:, 1] for x in (-_NUDGE, _NUDGE))
    bends = (above - below) / (2 * _NUDGE)
    return np.asarray(-np.einsum("eq,qj,qjv->ejv", [nodes**0, nodes], gaps, bends))


LINKINGS = {
    "stocking_lord": stocking_lord,
    "haebara": haebara,
    "mean_sigma": mean_sigma,
    "mean_mean": mean_mean,
}
