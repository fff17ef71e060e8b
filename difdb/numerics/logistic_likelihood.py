"""The log likelihood of eight logistic regressions, with its gradient and information.

In each layer the logit is a cut, plus a cubic in x, plus z times a line in x.
"""

from typing import Any, NamedTuple

from difdb.model.arrays import Floats
from difdb.numerics.compiling import formula, inner_kernel
from difdb.numerics.lanes import (
    Lanes,
    absolute,
    any_lane,
    exp,
    fill,
    greater,
    load,
    log,
    store,
    where,
)
from difdb.numerics.logistic_layers import ODDS, PASSES, PERSONS, Layers, X, Z

TIMES_Z = 7
"""Added to a term's power of x if it multiplies z too. A product of two terms then has the sum."""
# A layer's sums: the residuals times each term, then the weights times each product.
WEIGHTS, SUMS = 9, 26


class Work(NamedTuple):
    """Room for one fit. Kernels view the arrays from `totals` on as lanes."""

    layers: Layers
    parameters: Any
    """[layer, slot]. The layer's parameters, rising and so its cut first, then -1."""
    powers: Any
    """[parameter]."""
    curved: Any
    has_z: Any
    totals: Any
    coefficients: Any
    """[power]. Those of one layer."""
    sums: Any
    informed: Any
    """Whether the design tells each parameter from those before it."""
    estimates: Any
    step: Any
    trial: Any
    gradient: Any
    information: Any


@formula
def collect(work: Work, layer: int, values: Any) -> None:
    """Add up a layer's parameters into its coefficient of each power."""
    for power in range(WEIGHTS):
        work.coefficients[power] = 0
    for slot in range(work.parameters.shape[1]):
        row = work.parameters[layer, slot]
        if row < 0:
            break
        work.coefficients[work.powers[row]] += values[row]


@formula
def logit_bound(work: Work, layer: int) -> Lanes:
    """A bound on the absolute value, at the layer's points, of the logit that was collected."""
    b, ranges = work.coefficients, work.layers.ranges
    low, high = load(ranges, (layer, 0, 0)), load(ranges, (layer, 1, 0))
    far = greater(absolute(low), absolute(high))
    line = greater(absolute(b[0] + b[1] * low), absolute(b[0] + b[1] * high))
    curve = (absolute(b[2]) + absolute(b[3]) * far) * (far * far)
    by_z = (absolute(b[TIMES_Z]) + absolute(b[TIMES_Z + 1]) * far) * load(ranges, (layer, 2, 0))
    return line + curve + by_z


@formula
def _logit(work: Work, points: Floats, point: int) -> Lanes:
    b, x = work.coefficients, load(points, (point, X, 0))
    logit = b[0] + b[1] * x
    if work.curved:
        logit += (b[2] + b[3] * x) * (x * x)
    if work.has_z:
        logit += (b[TIMES_Z] + b[TIMES_Z + 1] * x) * load(points, (point, Z, 0))
    return logit


@formula
def _find_odds(work: Work, layer: int) -> None:
    """At the trial values. A loop of their own keeps later sums from waiting for exponentials."""
    layers, points = work.layers, work.layers.points[layer]
    collect(work, layer, work.trial)
    # Along a line, evenly spaced points multiply the odds by one ratio, which saves half the
    # time. That will not do where the odds could leave the range of a float.
    spacing = layers.spacing[layer]
    by_ratio = spacing > 0 and not (work.curved or any_lane(logit_bound(work, layer) > 300))
    odds, ratio = fill(0), exp(work.coefficients[1] * spacing) if by_ratio else fill(1)
    for point in range(layers.point_counts[layer]):
        if by_ratio and layers.follows[layer, point]:
            odds *= ratio
        else:
            odds = exp(_logit(work, points, point))
        store(points, (point, ODDS, 0), odds)


@inner_kernel
def log_likelihood(work: Work) -> Lanes:
    """At the trial values, once they have been weighed."""
    layers, likelihood = work.layers, fill(0)
    for layer in range(len(work.sums)):
        collect(work, layer, work.trial)
        points = layers.points[layer]
        for point in range(layers.point_counts[layer]):
            logit = _logit(work, points, point)
            loss = greater(
                log(1 + load(points, (point, ODDS, 0))), logit
            )  # the odds have a ceiling
            n, y = load(points, (point, PERSONS, 0)), load(points, (point, PASSES, 0))
            likelihood += y * logit - n * loss
    for cut in range(1, len(work.totals) - 1):
        between, gap = between_cuts(work.totals, cut), work.trial[cut - 1] - work.trial[cut]
        likelihood += where(between, between * log(1 - exp(0 - gap)), 0)
    return likelihood


@inner_kernel
def weigh(work: Work) -> None:
    """Fill in each layer's sums at the trial values."""
    for layer in range(len(work.sums)):
        _find_odds(work, layer)
        # The usual case gets a copy of the loop that has no branches for the others.
        if work.curved or work.has_z:
            _weigh_layer(work, layer, work.curved, work.has_z)
        else:
            _weigh_layer(work, layer, False, False)


@formula
def _weigh_layer(work: Work, layer: int, curved: bool, has_z: bool) -> None:
    layers, points = work.layers, work.layers.points[layer]
    r0 = r1 = r2 = r3 = w0 = w1 = w2 = w3 = w4 = w5 = w6 = fill(0)
    if has_z:
        for index in range(SUMS):
            work.sums[layer, index] = 0
    for point in range(layers.point_counts[layer]):
        x, odds = load(points, (point, X, 0)), load(points, (point, ODDS, 0))
        n, y = load(points, (point, PERSONS, 0)), load(points, (point, PASSES, 0))
        x2, q = x * x, 1 / (1 + odds)
        expected = n * (odds * q)
        residual, weight = y - expected, expected * q
        r0, r1 = r0 + residual, r1 + residual * x
        w0, w1, w2 = w0 + weight, w1 + weight * x, w2 + weight * x2
        if curved:
            x3 = x2 * x
            r2, r3 = r2 + residual * x2, r3 + residual * x3
            w3, w4 = w3 + weight * x3, w4 + weight * (x2 * x2)
            w5, w6 = w5 + weight * (x3 * x2), w6 + weight * (x3 * x3)
        if has_z:
            _add_z_terms(work.sums, layer, x, load(points, (point, Z, 0)), residual, weight)
    sums = work.sums[layer]
    sums[0], sums[1] = r0, r1
    sums[WEIGHTS], sums[WEIGHTS + 1], sums[WEIGHTS + 2] = w0, w1, w2
    if curved:
        sums[2], sums[3], sums[WEIGHTS + 3], sums[WEIGHTS + 4] = r2, r3, w3, w4
        sums[WEIGHTS + 5], sums[WEIGHTS + 6] = w5, w6


@formula
def _add_z_terms(sums: Any, layer: int, x: Lanes, z: Lanes, residual: Lanes, weight: Lanes) -> None:
    term = z
    for power in range(5):
        sums[layer, WEIGHTS + TIMES_Z + power] += weight * term
        if power < 3:
            sums[layer, WEIGHTS + 2 * TIMES_Z + power] += weight * term * z
        if power < 2:
            sums[layer, TIMES_Z + power] += residual * term
        term *= x


@inner_kernel
def differentiate(work: Work, size: int) -> Lanes:
    """Fill in the gradient and information from the sums. Give whether the cuts are in order."""
    for row in range(size):
        work.gradient[row] = 0
        for column in range(row + 1):
            work.information[row, column] = 0
    for layer in range(len(work.sums)):
        for slot in range(work.parameters.shape[1]):
            row = work.parameters[layer, slot]
            if not 0 <= row < size:
                break
            work.gradient[row] += work.sums[layer, work.powers[row]]
            for earlier in range(slot + 1):
                column = work.parameters[layer, earlier]
                power = work.powers[row] + work.powers[column]
                work.information[row, column] += work.sums[layer, WEIGHTS + power]
    in_order = fill(1)
    for cut in range(1, len(work.totals) - 1):
        between, gap = between_cuts(work.totals, cut), work.trial[cut - 1] - work.trial[cut]
        in_order *= where(between, gap > 0, 1)
        slope = where(between, 1 / (exp(gap) - 1), 0)
        work.gradient[cut - 1] += between * slope
        work.gradient[cut] -= between * slope
        curvature = between * slope * (1 + slope)
        work.information[cut - 1, cut - 1] += curvature
        work.information[cut, cut] += curvature
        work.information[cut, cut - 1] -= curvature
    return in_order


@formula
def between_cuts(totals: Any, cut: int) -> Lanes:
    """The persons between a cut and the one before it."""
    return where(totals[cut + 1], totals[cut], 0)
