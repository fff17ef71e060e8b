"""From the standard normal nodes of a fit to the scale of ability."""

import numpy as np

from difdb.irt.sample import Persons
from difdb.model.arrays import Floats


def ability_scales(natural: Floats, dimensions: int) -> tuple[Floats, Floats]:
    """Give the means, and the triangular root of the covariance, for [row, natural value]."""
    if dimensions == 1:
        return natural[:, -2:-1], np.exp(natural[:, -1:, None])
    r, roots = np.tanh(natural[:, -1]), np.zeros((len(natural), 2, 2))
    roots[:, 0, 0], roots[:, 1, 0], roots[:, 1, 1] = 1.0, r, np.sqrt(1 - r**2)
    return natural[:, -5:-3], roots * np.exp(natural[:, -3:-1, None])


def posterior_moments(
    persons: Persons, natural: Floats, posteriors: Floats, z: Floats
) -> tuple[Floats, Floats]:
    """Give means and SDs [person, dimension], from posteriors over the nodes z[dimension, node]."""
    abilities = natural[persons.groups, :, 1 - 3 * len(z) :]
    of_cells = ability_scales((abilities * persons.terms[..., None]).sum(axis=1), len(z))
    means, roots = (each.repeat(np.diff(persons.starts), axis=0) for each in of_cells)
    posteriors = posteriors[:, : z.shape[1]]
    shifts = np.einsum("pmn,pn->pm", roots, np.einsum("pq,nq->pn", posteriors, z))
    squares = np.einsum("pq,nkq->pnk", posteriors, z[:, None] * z)
    variances = np.einsum("pmn,pnk,pmk->pm", roots, squares, roots) - shifts**2
    return means + shifts, np.sqrt(np.abs(variances))
