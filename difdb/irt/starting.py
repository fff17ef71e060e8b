"""Rough values to start from, out of proportions and item-rest correlations."""

import numpy as np
from numpy.typing import NDArray

from difdb.irt.constraints import INTERCEPTS, Structure
from difdb.irt.sample import Persons
from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import lean_kernel

_CORRELATION = 0.4


def starting_values(structure: Structure, persons: Persons) -> Floats:
    """Give [group, item, parameter], each group on its own scale."""
    items, dimensions = structure.items, structure.items.dimensions
    steps = int(items.categories.max()) - 1
    moments = np.zeros((len(structure.seen), 6 + steps, len(items.categories)))
    _sum_moments(persons.responses, persons.starts, persons.groups, items.categories, moments)
    moments = moments.transpose(1, 0, 2)
    sizes = moments[0] + 1e-9
    score, rest, squares, rest_squares, product = moments[1:6] / sizes
    spread = np.sqrt(np.abs((squares - score**2) * (rest_squares - rest**2)) + 1e-12)
    correlation = (product - score * rest) / spread
    c = items.guessing
    loading = np.minimum(
        np.maximum(correlation * (1.35 if steps == 1 else 1.15) / (1 - c), -0.5), 0.85
    )
    stretch = 1 / np.sqrt(1 - loading**2)
    above = (moments[6:] + 0.5) / (sizes + 1)
    if c.any():
        above = np.where(c > 0, np.maximum((above - c) / (1 - c), 0.05), above)
    values = np.zeros((len(sizes), len(c), items.width))
    shares = structure.loadings / structure.loadings.sum(axis=1, keepdims=True)
    values[..., :dimensions] = (1.7 * loading * stretch)[..., None] * shares
    intercepts = np.log(above / (1 - above)) * stretch
    values[..., dimensions : dimensions + steps] = intercepts.transpose(1, 2, 0)
    if items.partial_credit.any():
        # A slope between neighbours is flatter than one between all above and all below.
        values[:, items.partial_credit] /= np.sqrt(items.categories[items.partial_credit, None] - 1)
    for item in np.flatnonzero(items.estimates_guessing):
        values[:, item, dimensions + 1] = np.log(c[item] / (1 - c[item]))
    return values


def on_one_scale(structure: Structure, values: Floats) -> Floats:
    """Turn each group's own starting values into [group, term, natural value]."""
    dimensions, seen = structure.items.dimensions, structure.seen
    natural = np.zeros((len(values), 1 + len(structure.impact), structure.weights.shape[2]))
    count = values[0].size
    abilities, values = natural[:, 0, count:], values.copy()
    slopes = (values[..., :dimensions].sum(axis=2) * seen).sum(axis=0) / np.maximum(seen.sum(0), 1)
    given = np.nan_to_num(structure.given[:, :dimensions]).sum(axis=1)
    unit = 1.0
    if given.any():
        unit = max(slopes @ given / (given @ given), 0.3)
        values[..., :dimensions] /= unit
    if not structure.separate:
        gaps, shared = values[..., dimensions] - values[0, :, dimensions], seen * seen[0] * slopes
        means = (gaps * shared).sum(axis=1) / (1 + (shared * slopes).sum(axis=1))
        values -= (means[:, None] * slopes)[..., None] * (structure.kinds == INTERCEPTS)
        abilities[:, :dimensions] = unit * means[:, None]
    abilities[:, dimensions : 2 * dimensions] = np.log(unit)
    abilities[:, 2 * dimensions :] = _CORRELATION
    natural[:, 0, :count] = values.reshape(len(values), -1)
    return natural


@lean_kernel
def _sum_moments(
    responses: NDArray[np.int8],
    starts: Integers,
    groups: Integers,
    categories: Integers,
    moments: Floats,
) -> None:
    """Sum 1, x, r, x^2, r^2, x r and each x > k, where r is the mean of the other responses."""
    for cell in range(len(groups)):
        sums = moments[groups[cell]]
        for person in range(starts[cell], starts[cell + 1]):
            given = responses[person]
            total = answered = 0
            for j in range(len(given)):
                total += given[j] * (given[j] < categories[j])
                answered += given[j] < categories[j]
            share = 1 / max(answered - 1, 1)
            for j in range(len(given)):
                is_seen = 1.0 * (given[j] < categories[j])
                x, rest = is_seen * given[j], is_seen * (total - given[j]) * share
                sums[0, j] += is_seen
                sums[1, j] += x
                sums[2, j] += rest
                sums[3, j] += x * x
                sums[4, j] += rest * rest
                sums[5, j] += x * rest
            for step in range(len(sums) - 6):
                reached = sums[6 + step]
                for j in range(len(given)):
                    reached[j] += (given[j] > step) & (given[j] < categories[j])
