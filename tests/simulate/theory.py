"""The item models as a textbook writes them, sharing no code with the simulator."""

import numpy as np
from scipy import special, stats

# Two-sided 1 in 100,000 for each comparison; the tests make about a thousand.
Z = stats.norm.isf(5e-6)
THETA = np.linspace(-9, 9, 3601)
NORMAL = stats.norm.pdf(THETA) / stats.norm.pdf(THETA).sum()


def chances(item, theta, scale=1.7, eta=0):
    """[category, point] for an item given as a design's row."""
    steps = np.array(item.get("thresholds", [item.get("b")]))[:, None]
    logits = scale * (item.get("a", 1) * (theta - steps) + item.get("nuisance_a", 0) * eta)
    if item.get("model") == "gpcm":
        return special.softmax(np.vstack([0 * logits[0], logits.cumsum(axis=0)]), axis=0)
    c = item.get("c", 0)
    at_least = c + (1 - c) * special.expit(logits)
    return -np.diff(at_least, axis=0, prepend=1, append=0)


def score(item, theta, **keys):
    table = chances(item, theta, **keys)
    return np.arange(len(table)) @ table


def as_row(tests, group, item, test=0):
    """A stored item as a design's row."""
    at, parameters = (test, group, item), tests.parameters
    row = {"model": tests.models[test, item], "a": parameters.a[at]}
    if row["model"] in ("grm", "gpcm"):
        return row | {"thresholds": [x for x in parameters.thresholds[at] if not np.isnan(x)]}
    return row | {"b": parameters.b[at], "c": parameters.c[at]}


def integrated_effects(reference, focal, mean=0, sd=1):
    """The p-value difference and the two areas, by brute force."""
    gap = score(reference, mean + sd * THETA) - score(focal, mean + sd * THETA)
    theta, step = np.linspace(-120, 120, 120_001, retstep=True)
    wide = score(reference, theta) - score(focal, theta)
    return gap @ NORMAL, wide.sum() * step, np.abs(wide).sum() * step


def assert_proportions(counts, expected):
    """Each count is within the exact binomial limits."""
    counts = np.asarray(counts)
    low, high = stats.binom.interval(
        1 - 2 * stats.norm.sf(Z), counts.sum(), np.clip(expected, 0, 1)
    )
    assert np.all((low <= counts) & (counts <= high)), (counts, expected * counts.sum())


def assert_share(hits, expected):
    assert_proportions(
        [np.sum(hits), np.size(hits) - np.sum(hits)], np.array([expected, 1 - expected])
    )


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < Z * values.std() / np.sqrt(values.size)
