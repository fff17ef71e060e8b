"""Which items truly have DIF, of what type, and how much."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Mask
from difdb.model.items import DIF_TYPES, TrueDif
from difdb.model.recipes import TestRecipe
from difdb.simulate.comparisons import Comparisons, Rows
from difdb.simulate.dependence import groups_that_differ
from difdb.simulate.expected_scores import Curves, areas
from difdb.simulate.item_draws import DECIMALS, Items, by_trait, mean_step, parameter

# Coarser than the solver's error, so that items sized to one target report the same value.
_EFFECT_DECIMALS = 9
_ROUNDING_ERROR = 1e-11
_UNIFORM, _NONUNIFORM, _MIXED = map(DIF_TYPES.index, ("uniform", "nonuniform", "mixed"))

Types = NDArray[np.int8]


def true_dif(recipe: TestRecipe, items: Items, comparisons: Comparisons, count: int) -> TrueDif:
    """Compare the items of each later column, [test, column, item], with the reference group's.

    `items` has `count` tests, or one that stands for them all.
    """
    dif_type = _classify(items[:, :1], items, comparisons)
    effects = np.zeros((4, *dif_type.shape))
    p_difference = np.zeros((count, *dif_type.shape[1:]))
    rows = Rows(*np.nonzero(dif_type))
    if len(rows.tests):
        reference, focal = items[rows.tests, 0, rows.items], items[rows]
        curves = (
            comparisons.reference_curves(reference, rows),
            comparisons.focal_curves(focal, rows),
        )
        effects[:, *rows] = _differences(reference, focal, *curves)
        if len(dif_type) < count:
            rows = rows._replace(tests=np.arange(count)[:, None])
        first, second = (comparisons.mean_scores(each, focal, rows) for each in curves)
        p_difference[rows] = (first - second).round(_EFFECT_DECIMALS) + 0.0
    if recipe.persons.contrasts:
        through_covariates = _through_covariates(recipe, dif_type)
        is_unknown = (through_covariates > 0) & (dif_type == 0)
        effects[:, is_unknown] = np.nan
        np.copyto(p_difference, np.nan, where=is_unknown)
        dif_type |= through_covariates
    a, b, signed, unsigned = effects + 0.0
    truth = TrueDif(dif_type, a, b, p_difference, signed, unsigned)
    return truth.map(lambda values: for_each_test(values[:, 1:], count))


def for_each_test(values: NDArray[Any], count: int) -> NDArray[Any]:
    """Let one test's values stand for `count` tests, without a copy."""
    return values if len(values) == count else np.broadcast_to(values, (count, *values.shape[1:]))


def shifted_items(
    recipe: TestRecipe, common: Items, items: Items, comparisons: Comparisons
) -> Floats:
    """Give 1 where a column's item differs from the one that all groups share, and else 0."""
    dif_type = _classify(common[:, None], items, comparisons)
    if recipe.persons.contrasts:
        dif_type |= _through_covariates(recipe, _classify(items[:, :1], items, comparisons))
    return (dif_type > 0).astype(np.float64)


def _through_covariates(recipe: TestRecipe, dif_type: Types) -> Types:
    """Give each group the types of DIF along the covariates in which it differs.

    As bits, uniform and nonuniform together make mixed.
    """
    found = np.zeros_like(dif_type)
    for column, contrast in enumerate(recipe.persons.contrasts, len(recipe.groups)):
        groups = 1 + np.flatnonzero(groups_that_differ(contrast, recipe.groups, recipe.persons))
        found[:, groups] |= dif_type[:, column, None]
    return found


def _classify(reference: Items, focal: Items, comparisons: Comparisons) -> Types:
    shifts = focal.steps - reference.steps
    tilted = focal.a != reference.a
    # A slope that falls to 0 takes b with it.
    shifts[tilted & (focal.a == 0) & (focal.steps[..., 0] == 0)] = 0
    moved = (np.abs(shifts) > 0).any(axis=-1)
    other = (np.abs(shifts - shifts[..., :1]) > _ROUNDING_ERROR).any(axis=-1)
    other |= (focal.c != reference.c) | (focal.nuisance_a != reference.nuisance_a)
    for name, values in focal.further.items():
        other |= values != reference.further[name]
    if not comparisons.is_target.all():
        # A nuisance trait that is only lower at every theta moves the curve as a higher b would.
        lower, otherwise = _nuisance_differs(reference, comparisons)
        moved |= lower
        other |= otherwise
    return np.where(other, _MIXED, _UNIFORM * moved + _NONUNIFORM * tilted).astype(np.int8)


def _nuisance_differs(reference: Items, comparisons: Comparisons) -> tuple[Mask, Mask]:
    """Say where the nuisance in an item's logit differs: in its level, and in any other way."""
    given = comparisons.given_targets
    gaps = [
        values[:, comparisons.focal_side] - values[:, comparisons.reference_side]
        for values in (given.intercepts[..., None], given.slopes, given.noise)
    ]

    def differences(loadings: Floats, level: Floats, slopes: Floats, noise: Floats) -> Mask:
        in_spread = np.abs(((loadings @ noise) * loadings).sum(axis=-1))
        otherwise = in_spread + np.abs(loadings @ slopes).sum(axis=-1)
        return np.array([np.abs(loadings @ level)[..., 0], otherwise]) > 10 * _ROUNDING_ERROR

    loadings = by_trait(reference, comparisons.names, "a")
    found = differences(loadings, *gaps)
    if (has_hurdles := parameter(reference, "noncompensatory") > 0).any():
        # Differences in separate hurdles cannot cancel out.
        found |= has_hurdles & differences(np.abs(loadings), *map(np.abs, gaps))
    return found[0], found[1]


def _differences(reference: Items, focal: Items, first: Curves, second: Curves) -> list[Floats]:
    """Give those of a and of b, and the signed and the unsigned area."""
    has_b = (reference.a != 0) & (focal.a != 0)
    return [
        (focal.a - reference.a).round(DECIMALS),
        np.where(has_b, mean_step(focal.steps - reference.steps), np.nan),
        *(area.round(_EFFECT_DECIMALS) for area in areas(first, second)),
    ]
