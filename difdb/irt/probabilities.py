"""Items' response probabilities at the quadrature nodes, and their derivatives."""

from typing import NamedTuple

import numpy as np

from difdb.irt.sample import Items
from difdb.model.arrays import Floats
from difdb.numerics.compiling import inner_kernel, summing_kernel
from difdb.numerics.mixtures import exponentiate
from difdb.numerics.padding import aligned_zeros, padded_width

_LEAST_PROBABILITY = 1e-100


class Curves(NamedTuple):
    """Arrays are [item, level, node]."""

    probability: Floats
    """Of each category; 1 for no answer."""
    above: Floats
    """Of this category or a higher one, before guessing."""
    below: Floats
    """One minus `above`, without loss of digits."""
    guessing: Floats
    """[item]."""
    spare: Floats
    """[2, node]. Room for working."""


def new_curves(items: Items, nodes: int) -> Curves:
    """Make room for the curves, with the entries that no parameter changes."""
    count, levels = len(items.categories), items.levels
    above, below = aligned_zeros(2, count, levels + 1, nodes)
    probability = aligned_zeros(count, levels, nodes)
    above[:, 0] = below[:, 1:] = probability[:] = 1.0
    return Curves(probability, above, below, np.empty(count), aligned_zeros(2, nodes))


@inner_kernel
def trace(items: Items, values: Floats, grid: Floats, curves: Curves) -> None:
    """Write the curves for [item, parameter]. A graded item's thresholds must be in order."""
    probability, above, below, guessing, spare = curves
    size, last = grid.shape[1], np.uint64(items.dimensions - 1)
    for j in range(len(values)):
        top, d = np.uint64(items.categories[j]), values[j, last:]  # step k has the intercept d[k]
        a1, a2 = values[j, 0], values[j, last] * last
        c = guessing[j] = (
            1 / (1 + np.exp(-d[2])) if items.estimates_guessing[j] else items.guessing[j]
        )
        for k in range(np.uint64(1), top):
            intercept = d[k]
            for q in range(size):
                below[j, k, q] = -(a1 * grid[0, q] + a2 * grid[last, q] + intercept)
        if items.partial_credit[j]:
            _trace_partial_credit(items.categories[j], probability[j], above[j], below[j], spare)
            continue
        exponentiate(below[j], 1, items.categories[j])
        for k in range(np.uint64(1), top):
            for q in range(size):
                passes = above[j, k, q] = 1 / (1 + below[j, k, q])
                below[j, k, q] *= passes
        for k in range(items.categories[j]):
            scale, floor = 1 - c, _LEAST_PROBABILITY + (c if k else 0.0)
            if 0 < k < items.categories[j] - 1:
                scale = -np.expm1(d[k + 1] - d[k])
            for q in range(size):
                probability[j, k, q] = floor + scale * above[j, k, q] * below[j, k + 1, q]


@inner_kernel
def _trace_partial_credit(
    top: int, probability: Floats, above: Floats, below: Floats, spare: Floats
) -> None:
    """Write one item's curves. `below` comes in with minus the logit of each step."""
    size, highest, total = spare.shape[1], spare[0], spare[1]
    for q in range(size):
        probability[0, q] = highest[q] = total[q] = 0.0
    for k in range(top - 1):
        for q in range(size):
            logit = probability[k + 1, q] = probability[k, q] - below[k + 1, q]
            highest[q] = logit if logit > highest[q] else highest[q]
    for k in range(top):
        for q in range(size):
            probability[k, q] -= highest[q]
    exponentiate(probability, 0, top)
    for k in range(top):
        for q in range(size):
            total[q] += probability[k, q]
    for k in range(top):
        for q in range(size):
            probability[k, q] = _LEAST_PROBABILITY + probability[k, q] / total[q]
    for k in range(top - 1):
        down = top - 1 - k
        for q in range(size):
            below[k + 1, q] = below[k, q] + probability[k, q]
            above[down, q] = above[down + 1, q] + probability[down, q]


@inner_kernel
def log_derivatives(items: Items, curves: Curves, grid: Floats, scores: Floats) -> None:
    """Write the derivatives of each log probability into [item, level, parameter, node].

    The entries that are always 0 are left as they come.
    """
    probability, above, below, guessing, spare = curves
    size, dimensions, by_logit = grid.shape[1], items.dimensions, spare[0]
    for j in range(len(guessing)):
        c, top = guessing[j], items.categories[j]
        for k in range(top):
            for q in range(size):
                by_logit[q] = 0.0
            for step in range(1, top):
                score = scores[j, k, dimensions + step - 1]
                if items.partial_credit[j]:
                    sign, curve = (1.0, below[j, step]) if k >= step else (-1.0, above[j, step])
                    for q in range(size):
                        score[q] = sign * curve[q]
                        by_logit[q] += score[q]
                elif k <= step <= k + 1:
                    sign = 1 - c if k == step else c - 1
                    for q in range(size):
                        score[q] = (
                            sign * above[j, step, q] * below[j, step, q] / probability[j, k, q]
                        )
                        by_logit[q] += score[q]
            for m in range(dimensions):
                for q in range(size):
                    scores[j, k, m, q] = by_logit[q] * grid[m, q]
            if items.estimates_guessing[j]:
                sign, score = c * (1 - c if k else c - 1), scores[j, k, dimensions + 1]
                for q in range(size):
                    score[q] = sign * below[j, 1, q] / probability[j, k, q]


@summing_kernel
def peak_information(items: Items, values: Floats, grid: Floats, curves: Curves) -> float:
    """Give the most that the whole test tells about a dimension, in any cell and at any node."""
    probability, above, below, guessing, spare = curves
    size, expected, information = grid.shape[1], spare[0], spare[1]
    peak = 0.0
    for cell in range(len(values)):
        trace(items, values[cell], grid, curves)
        for m in range(items.dimensions):
            for q in range(size):
                information[q] = 0.0
            for j in range(len(guessing)):
                slope, is_partial = values[cell, j, m] * (1 - guessing[j]), items.partial_credit[j]
                for q in range(size):
                    expected[q] = 0.0
                for k in range(1, items.categories[j] * is_partial):
                    for q in range(size):
                        expected[q] += above[j, k, q]
                for k in range(items.categories[j]):
                    for q in range(size):
                        rise = above[j, k, q] * below[j, k, q]
                        rise -= above[j, k + 1, q] * below[j, k + 1, q]
                        if is_partial:
                            rise = (k - expected[q]) * probability[j, k, q]
                        information[q] += slope * slope * rise * rise / probability[j, k, q]
            for q in range(size):
                peak = max(peak, information[q])
    return peak


def probabilities_at(items: Items, natural: Floats, points: Floats) -> Floats:
    """Give [group, item, category, point] for [group, natural value] at [..., point, dimension]."""
    count, top, size = len(items.categories), items.categories.max(), points.shape[-2]
    grids = np.zeros((len(natural), items.dimensions, padded_width(size)))
    grids[..., :size] = points.swapaxes(-1, -2)
    curves, found = new_curves(items, grids.shape[2]), np.empty((len(natural), count, top, size))
    for group, grid in enumerate(grids):
        _trace_for_python(
            items, natural[group, : count * items.width].reshape(count, -1), grid, curves
        )
        found[group] = curves.probability[:, :top, :size]
    found[:, np.arange(top) >= items.categories[:, None]] = 0.0
    return found


@summing_kernel
def _trace_for_python(items: Items, values: Floats, grid: Floats, curves: Curves) -> None:
    trace(items, values, grid, curves)
