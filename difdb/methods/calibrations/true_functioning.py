"""The true values of robust scaling's constants and of response functioning, in simulations."""

import numpy as np

from difdb.irt.functioning import normal_weights
from difdb.irt.item_scores import ItemCurves
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets
from difdb.model.truth import Truth

_Z = np.linspace(-6, 6, 241)


def _is_modelled(truth: Truth) -> Mask:
    """Give [data set, item]: whether the item is one that a one-dimensional model can describe."""
    parameters = truth.parameters
    modelled = np.asarray((parameters.nuisance_a == 0).all(axis=1))
    for name, values in parameters.further.items():
        if name != "shifted":
            modelled &= (np.nan_to_num(values) == (name == "u")).all(axis=1)
    return modelled


def true_scalings(data: DataSets, kind: str, scale: str) -> tuple[Floats, Floats] | None:
    """Give each data set's linking constant for intercepts or slopes, and its items' mean value."""
    truth = data.truth
    if truth is None or truth.ability_means is None or truth.ability_sds is None:
        return None
    means, sds = truth.ability_means[..., None], truth.ability_sds[..., None]
    # An item without DIF, with slope 1 and intercept 0, comes first and gives the constant.
    slopes = np.insert(np.where(_is_modelled(truth)[:, None], truth.slopes, np.nan), 0, 1, axis=2)
    a, d = slopes * sds, np.insert(truth.intercepts, 0, 0, axis=2) + slopes * means
    with np.errstate(divide="ignore", invalid="ignore"):
        if kind == "slopes":
            y = np.log(a[:, 1] / a[:, 0]) if scale == "pooled" else a[:, 1] / a[:, 0]
        else:
            pooled = np.copysign(np.sqrt((a**2).mean(axis=1)), a.sum(axis=1))
            y = (d[:, 1] - d[:, 0]) / (pooled if scale == "pooled" else a[:, 1])
    y[~np.isfinite(y)] = np.nan
    values_each = data.categories - 1 if kind == "intercepts" else None
    return y[:, 0], np.average(y[:, 1:], axis=1, weights=values_each)


def true_gaps(data: DataSets, each: int, focal: int, density: str) -> tuple[Floats, Floats] | None:
    """Give the true gaps [item, point] of one focal group, and the weights of those abilities.

    Abilities are taken as normal, with the design's means and SDs. EAP scores have no truth.
    """
    truth = data.truth
    if truth is None or truth.ability_means is None or truth.ability_sds is None:
        return None
    if density == "eap" or data.item_models is None:
        return None
    groups = [focal] if density == "focal" else [0, focal]
    means, sds = truth.ability_means[each, groups, None], truth.ability_sds[each, groups, None]
    sizes = np.bincount(data.groups)[groups]
    weights = np.outer(sizes / sizes.sum(), normal_weights(_Z, 0, 1)).ravel()

    pair = each, [0, focal]
    a, thresholds = truth.slopes[pair], truth.parameters.thresholds[pair]
    d = np.full((*a.shape, max(thresholds.shape[2], 1)), np.nan)
    d[..., : thresholds.shape[2]] = -a[..., None] * thresholds
    d[..., 0] = np.where(data.categories == 2, truth.intercepts[pair], d[..., 0])
    c = np.nan_to_num(truth.parameters.c[pair])
    curves = ItemCurves(a, d, c, data.item_models[each] == "gpcm")
    scores = curves.scores((means + sds * _Z).ravel())
    gaps = np.where(_is_modelled(truth)[each, :, None], scores[1] - scores[0], np.nan)
    return np.where(truth.dif[each, focal, :, None], gaps, 0), weights
