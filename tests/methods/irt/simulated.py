"""Responses from known item parameters, drawn without difdb's simulator."""

import numpy as np

from tests.methods.references import data_sets


def simulate(model="2pl", *, sets=1, size=400, items=12, impact=-0.5, shift=0.0, seed=0):
    """Two groups of `size`. The first item is harder for the focal group by `shift`."""
    random = np.random.default_rng(seed)
    a = np.full(items, 1.3) if model == "1pl" else random.uniform(0.9, 2.0, items)
    b = random.permutation(np.linspace(-1.5, 1.5, items))
    b[0] = 0.0
    steps = np.array([-0.9, 0.0, 0.9] if model == "grm" else [0.0])
    c = 0.2 if model == "3pl" else 0.0
    groups = np.repeat([0, 1], size)
    harder = np.outer(groups, np.arange(items) == 0) * shift
    responses = []
    for _ in range(sets):
        logits = a * (random.normal(impact * groups)[:, None] - b - harder)
        above = c + (1 - c) / (1 + np.exp(a[:, None] * steps - logits[..., None]))
        responses.append((random.random((2 * size, items, 1)) < above).sum(axis=2))
    return data_sets(responses, groups)


def with_missing(data, items, seed=1):
    """Blank 40% of the focal group's responses to `items`, completely at random."""
    blank = np.zeros(data.responses.shape, bool)
    blank[..., items] = np.random.default_rng(seed).random(blank[..., items].shape) < 0.4
    return data_sets(np.where(blank & (data.groups == 1)[:, None], -1, data.responses), data.groups)
