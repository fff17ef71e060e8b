"""What the covariates truly do, on the scale of the model that is fitted."""

from collections.abc import Sequence

import numpy as np

from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets
from difdb.model.study import GROUP
from difdb.model.truth import Truth

_ROUNDING_ERROR = 1e-6


def true_effect(
    data: DataSets, parameter: str, covariate: str, in_model: Sequence[str], *, centred: bool
) -> Floats | None:
    """Give the effect of a focal group, or of an SD of a covariate. NaN where it is not known.

    The model's scale is standard in the reference group or, if `centred`, in the average group.
    """
    truth = data.truth
    if truth is None or truth.own_means is None or truth.own_sds is None:
        return None
    if covariate != GROUP and data.kind_of(covariate) == "nominal":
        return None
    shares = np.bincount(data.groups) / len(data.groups)
    if not centred:
        shares = np.arange(len(shares)) == 0
    origin, unit = truth.own_means @ shares, np.exp(np.log(truth.own_sds) @ shares)
    is_known = _holds(truth, in_model)
    if GROUP not in in_model:
        is_known &= (np.ptp(truth.own_means, axis=1) == 0) & (np.ptp(truth.own_sds, axis=1) == 0)
    unit = np.where(is_known, unit, np.nan)

    if parameter in ("a", "d"):
        if covariate == GROUP:
            slopes = truth.slopes[:, 1:] - truth.slopes[:, :1]
            intercepts = truth.intercepts[:, 1:] - truth.intercepts[:, :1]
        else:
            slopes, intercepts = truth.changes_along(covariate)
        # Only where the slope changes does the scale matter.
        scale = unit if parameter == "a" else origin + 0 * unit
        change = np.where(slopes == 0, 0.0, (slopes.T * scale).T)
        change = change if parameter == "a" else intercepts + change
        holds = _items_hold(truth)
        return np.where(holds[:, None] if covariate == GROUP else holds, change, np.nan)
    if covariate == GROUP:
        if parameter == "mean":
            return np.asarray((truth.own_means[:, 1:] - truth.own_means[:, :1]) / unit[:, None])
        return np.asarray(np.log(truth.own_sds[:, 1:] / truth.own_sds[:, :1]) + 0 * unit[:, None])
    if not np.any(is_known):
        return None
    recipe = truth.persons.covariate(covariate)
    return (
        recipe.ability / unit if parameter == "mean" else np.log(recipe.ability_sd_ratio) + 0 * unit
    )


def _items_hold(truth: Truth) -> Mask:
    """[data set, item]. Whether its DIF is all in the slope and in one shift of its intercepts."""
    tests, reference = truth.tests, truth.tests.parameters.map(lambda values: values[:, :1])
    compared = [(tests.parameters.map(lambda values: values[:, 1:]), tests.truth)]
    if tests.along:
        compared.append((tests.along.parameters, tests.along.truth))
    fails = np.zeros(reference.a[:, 0].shape, bool)
    for own, effects in compared:
        shifts = reference.a[..., None] * reference.thresholds - own.a[..., None] * own.thresholds
        other = (np.abs(shifts - shifts[..., :1]) > _ROUNDING_ERROR).any(axis=-1)
        other |= np.abs(own.c - reference.c) > 0
        # DIF on an item with a second trait may come from that trait's distribution.
        has_second_trait = (np.abs(own.nuisance_a) + np.abs(reference.nuisance_a)) > 0
        for name in own.further.keys() - {"shifted"}:
            other |= np.abs(own.further[name] - reference.further[name]) > 0
            if name.endswith("_a"):
                has_second_trait |= np.abs(own.further[name]) > 0
        fails |= (other | (has_second_trait & (effects.dif_type > 0))).any(axis=1)
    return np.asarray(~fails[truth.test_of, truth.items])


def _holds(truth: Truth, in_model: Sequence[str]) -> bool:
    """Whether the model has every covariate that moves ability, and each does so linearly."""
    recipes = {each.name: each for each in truth.persons.covariates}
    for name in in_model:
        if name != GROUP and (name not in recipes or recipes[name].formula):
            return False
    for name, recipe in recipes.items():
        by_level = isinstance(recipe.ability, tuple) or isinstance(recipe.ability_sd_ratio, tuple)
        if recipe.is_tied and (by_level or name not in in_model):
            return False
    return truth.persons.cut_from is None
