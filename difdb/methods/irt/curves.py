"""Items' response probabilities at the quadrature nodes, and their derivatives."""

from typing import NamedTuple

import numpy as np

from difdb.methods.irt.algebra import summing_kernel
from difdb.methods.irt.sample import Sample
from difdb.records.arrays import Floats

_LEAST_PROBABILITY = 1e-100


class Curves(NamedTuple):
    """Arrays are [item, level, node]."""

    probability: Floats
    """Of each category; 1 for no answer."""
    above: Floats
    """The logistic curve for this category or a higher one, before guessing."""
    below: Floats
    """One minus `above`, without loss of digits."""
    guessing: Floats
    """[item]."""


@summing_kernel
def trace(sample: Sample, values: Floats, nodes: Floats) -> Curves:
    """Give the curves for [item, parameter]. Thresholds must be in order."""
    items, size = len(values), len(nodes)
    probability = np.empty((items, sample.levels, size))
    above = np.empty((items, sample.levels + 1, size))
    below = np.empty((items, sample.levels + 1, size))
    guessing, falling = np.empty(items), np.empty(size)
    for j in range(items):
        top = sample.categories[j]
        c = 1 / (1 + np.exp(-values[j, 2])) if sample.estimates_guessing else sample.guessing
        guessing[j] = c
        # The nodes are evenly spaced, so exp(-a z) is a geometric series.
        term, ratio = np.exp(-values[j, 0] * nodes[0]), np.exp(values[j, 0] * (nodes[0] - nodes[1]))
        for q in range(size):
            falling[q] = term
            term *= ratio
            above[j, 0, q] = below[j, top, q] = 1.0
            below[j, 0, q] = above[j, top, q] = 0.0
        for k in range(1, top):
            odds = np.exp(-values[j, k])
            for q in range(size):
                passes = 1 / (1 + odds * falling[q])
                above[j, k, q] = passes
                below[j, k, q] = passes * (odds * falling[q])
        for k in range(sample.levels):
            scale, floor = 1 - c, _LEAST_PROBABILITY + (c if k else 0.0)
            if k >= top:
                scale, floor = 0.0, 1.0
            elif 0 < k < top - 1:
                scale = -np.expm1(values[j, k + 1] - values[j, k])
            row = min(k, top - 1)
            for q in range(size):
                probability[j, k, q] = floor + scale * above[j, row, q] * below[j, row + 1, q]
    return Curves(probability, above, below, guessing)


@summing_kernel
def log_derivatives(sample: Sample, curves: Curves, nodes: Floats, width: int) -> Floats:
    """Give the derivatives of each log probability, as [item, level, parameter, node]."""
    probability, above, below, guessing = curves
    scores = np.zeros((len(guessing), sample.levels, width, len(nodes)))
    for j in range(len(guessing)):
        c = guessing[j]
        for step in range(1, sample.categories[j]):
            for k in range(step - 1, step + 1):
                sign = 1 - c if k == step else c - 1
                for q in range(len(nodes)):
                    score = sign * above[j, step, q] * below[j, step, q] / probability[j, k, q]
                    scores[j, k, 0, q] += score * nodes[q]
                    scores[j, k, step, q] = score
                if sample.estimates_guessing:
                    for q in range(len(nodes)):
                        scores[j, k, 2, q] = sign * c * below[j, 1, q] / probability[j, k, q]
    return scores


@summing_kernel
def peak_information(sample: Sample, values: Floats, nodes: Floats) -> float:
    """Give the most that the whole test tells about ability at any node."""
    probability, above, below, guessing = trace(sample, values, nodes)
    information = np.zeros(len(nodes))
    for j in range(len(values)):
        slope = values[j, 0] * (1 - guessing[j])
        for k in range(sample.categories[j]):
            for q in range(len(nodes)):
                rise = above[j, k, q] * below[j, k, q] - above[j, k + 1, q] * below[j, k + 1, q]
                information[q] += slope * slope * rise * rise / probability[j, k, q]
    peak = 0.0
    for q in range(len(nodes)):
        peak = max(peak, information[q])
    return peak
