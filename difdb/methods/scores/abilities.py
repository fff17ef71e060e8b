"""Estimates of ability to match on, in place of the observed score."""

import numpy as np

from difdb.irt.fits import Fit
from difdb.methods.calibrations.model_options import ModelOptions
from difdb.methods.calibrations.shared_fits import pooled_fit
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets


def estimate_abilities(data: DataSets, options: ModelOptions, anchors: Mask) -> Floats:
    """Give [data set, item, person]: the posterior mean, from the anchors and the studied item.

    Everybody has the same prior. With each group's own, equal responses would give unequal
    estimates, and that would pass for DIF. A data set that allows no fit has NaN.
    """
    sets, persons, items = data.responses.shape
    abilities = np.empty((sets, items, persons))
    for each in range(sets):
        fit = pooled_fit(data, each, options)
        abilities[each] = fit.eap if anchors[each].all() else _from_anchors(fit, anchors[each])
    return abilities


def _from_anchors(fit: Fit, anchors: Mask) -> Floats:
    theta = fit.nodes[0]
    # A last category of ones serves the -1 of no answer.
    chances = np.pad(fit.probabilities(theta)[0], ((0, 0), (0, 1), (0, 0)), constant_values=1.0)
    posterior = np.tile(fit.node_weights, (len(fit.responses), 1))
    for count, item in enumerate(np.flatnonzero(anchors), 1):
        posterior *= chances[item, fit.responses[:, item]]
        if count % 8 == 0:  # often enough to keep a long product from vanishing
            posterior /= posterior.max(axis=1, keepdims=True)
    abilities = np.tile((posterior * theta).sum(axis=1) / posterior.sum(axis=1), (len(anchors), 1))
    for item in np.flatnonzero(~anchors):
        with_item = posterior * chances[item, fit.responses[:, item]]
        abilities[item] = (with_item * theta).sum(axis=1) / with_item.sum(axis=1)
    return abilities if fit.converged else abilities * np.nan
