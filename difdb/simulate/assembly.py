"""Turning a test's recipe into tests."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.items import CovariateDif, ItemParameters, ItemSets
from difdb.model.recipes import BlockRecipe, DifRecipe, DistributionRecipe, Drawn, TestRecipe
from difdb.model.table import nan_to_none
from difdb.simulate.comparisons import MOST_HURDLES, Comparisons
from difdb.simulate.covariates import describe_contrast
from difdb.simulate.dif import apply_dif, choose
from difdb.simulate.item_draws import (
    DECIMALS,
    GRADED,
    MODELS,
    PARTIAL_CREDIT,
    Items,
    by_trait,
    draw_columns,
    join_blocks,
    mean_step,
    parameter,
)
from difdb.simulate.persons import Impact, draw_impact
from difdb.simulate.streams import Draws
from difdb.simulate.traits import trait_names
from difdb.simulate.truth import for_each_test, shifted_items, true_dif

_MODEL_NAMES = np.array(MODELS)
_TRIALS = 64
_GROUPS_AT_ALL_TRIALS = 20


def build_tests(recipe: TestRecipe, draws: Draws, impact: Impact | None = None) -> ItemSets:
    """Give a test for each source of `draws`, or refuse parameters that no item can have.

    `impact` is that of these sources, if it has been drawn already.
    """
    comparisons = Comparisons(recipe, impact or draw_impact(recipe.groups, Draws(draws.sources)))
    # With one trait, impact bears on nothing but the p-value differences.
    is_one_test = recipe.has_fixed_items and len(comparisons.names) == 1
    own_draws = Draws(draws.sources[:1]) if is_one_test else draws
    common, items, sources = _draw_items(recipe, comparisons, own_draws)
    truth = true_dif(recipe, items, comparisons, len(draws))
    group_count, further = len(recipe.groups), dict(items.further)
    if any(entry.contrast is None and 0 in entry.groups for entry in recipe.dif):
        further["shifted"] = shifted_items(recipe, common, items, comparisons)
    order = [item for form in recipe.forms for item in form]
    layout: Any = order if len(recipe.forms) > 1 else slice(None)
    polytomous, steps = items.model >= GRADED, items.steps
    thresholds = (
        np.where(polytomous[..., None], steps, np.nan) if polytomous.any() else steps[..., :0]
    )
    c = np.where(polytomous, np.nan, items.c)
    parameters = ItemParameters(items.a, mean_step(steps), c, items.nuisance_a, thresholds, further)
    models = _MODEL_NAMES[common.model]
    if "u" in further:
        models[common.further["u"] < 1] = "4pl"
    if len(own_draws) < len(draws):
        parameters = parameters.map(lambda values: for_each_test(values, len(draws)))
        models = for_each_test(models, len(draws))
        sources = None if sources is None else for_each_test(sources, len(draws))
    along = None
    if contrasts := recipe.persons.contrasts:
        along = CovariateDif(
            names=tuple([":".join(contrast.covariates) for contrast in contrasts]),
            contrasts=tuple(_contrasts_in_words(recipe)),
            parameters=parameters.map(lambda values: values[:, group_count:, layout]),
            truth=truth.map(lambda values: values[:, group_count - 1 :, layout]),
        )
    return ItemSets(
        names=tuple([recipe.names[item] for item in order]),
        blocks=tuple([recipe.labels[item] for item in order]),
        forms=tuple([number for number, form in enumerate(recipe.forms, 1) for _ in form]),
        models=models[:, layout],
        parameters=parameters.map(lambda values: values[:, :group_count, layout]),
        truth=truth.map(lambda values: values[:, : group_count - 1, layout]),
        sources=None if sources is None else sources[:, layout],
        along=along,
    )


def _contrasts_in_words(recipe: TestRecipe) -> list[str]:
    groups = [group.name for group in recipe.groups]
    return [describe_contrast(each, recipe.persons, groups) for each in recipe.persons.contrasts]


def _draw_items(
    recipe: TestRecipe, comparisons: Comparisons, draws: Draws
) -> tuple[Items, Items, NDArray[np.str_] | None]:
    """Give the common items, those of each group and then each contrast, and the bank names."""
    common, focal, sources = join_blocks(recipe, draws)
    _check_items(recipe, common[:, None], after_dif=False)
    count = len(recipe.groups) + len(recipe.persons.contrasts)
    items = focal.map(lambda values: values[:, None].repeat(count, axis=1))
    items[:, 0] = common
    apply_dif(recipe, common, items, comparisons, draws)
    for each in common, items:
        for values in (each.a, each.c, each.nuisance_a, each.steps, *each.further.values()):
            np.add(values.round(DECIMALS), 0.0, out=values)  # adding 0 turns -0 into 0
    _check_items(recipe, items, after_dif=True)
    return common, items, sources


def _check_items(recipe: TestRecipe, items: Items, *, after_dif: bool) -> None:
    for name, values, wrong, rule in _faults(recipe, items):
        if wrong.any():
            test, column, item = np.argwhere(wrong)[0]
            numbers = np.atleast_1d(values[test, column, item])
            shown = ", ".join(f"{x:g}" for x in numbers if not np.isnan(x))
            places = [f"in the group {group.name}" for group in recipe.groups]
            places += [f"for {words}" for words in _contrasts_in_words(recipe)]
            raise InputError(
                f"Item {recipe.names[item]} gets {name} = {shown} {places[column]}, but {rule}. "
                f"Change {'its DIF' if after_dif else 'its parameters in the test'}."
            )


def _faults(recipe: TestRecipe, items: Items) -> Iterator[tuple[str, Floats, Mask, str]]:
    """Give parameters, each with where it breaks a rule, and that rule."""
    polytomous = items.model >= GRADED
    yield "a", items.a, items.a < 0, "a cannot be negative"
    yield "c", items.c, (items.c < 0) | (items.c >= 1), "c must be at least 0 and below 1"
    if polytomous.any():
        yield "c", items.c, (items.c != 0) & polytomous, "only a dichotomous item has a c"
        unordered = (items.steps[..., 1:] < items.steps[..., :-1]).any(axis=-1)
        yield "thresholds", items.steps, unordered & (items.model == GRADED), "they must rise"
    if (is_adjacent := items.model == PARTIAL_CREDIT).any():
        # The weights of the categories must fit in a float.
        spread = np.nansum(np.abs(items.steps - mean_step(items.steps)[..., None]), axis=-1)
        too_wide = is_adjacent & (recipe.scale * items.a * spread > 1200)
        yield "thresholds", items.steps, too_wide, "they are too far apart for its slope"
    if (u := items.further.get("u")) is not None:
        yield "u", u, (u <= items.c) | (u > 1), "u must be above c and at most 1"
        yield "u", u, (u != 1) & polytomous, "only a dichotomous item has a u"
    if (sd := items.further.get("testlet_sd")) is not None:
        yield "testlet_sd", sd, sd < 0, "it cannot be negative"
        yield "testlet_sd", sd, (sd > 0) & (parameter(items, "testlet") == 0), "it is in no testlet"
    traits = trait_names(recipe.groups[0])
    has_hurdles = parameter(items, "noncompensatory") > 0
    for name in (f"{trait}_d" for trait in traits if f"{trait}_d" in items.further):
        d = items.further[name]
        yield name, d, (d != 0) & ~has_hurdles, "only an item with compensatory = false has one"
    if has_hurdles.any():
        slopes = by_trait(items, traits, "a")
        too_many = has_hurdles & (np.count_nonzero(slopes, axis=-1) > MOST_HURDLES)
        rule = f"a noncompensatory item has at most {MOST_HURDLES} besides a"
        yield "slopes", slopes, too_many, rule
        # A contrast adds to the logits of hurdles, so it can neither make nor remove one.
        terms, is_used = np.stack([slopes, by_trait(items, traits, "d")]), slopes != 0
        is_changed = has_hurdles & (terms != terms[:, :, :1]).any(axis=(0, 4))
        is_changed[:, : len(recipe.groups)] = False
        is_uneven = (is_used != is_used[:, :1]).any(axis=(1, 3))[:, None]
        rule = "a noncompensatory item must rest on the same traits for all persons"
        yield "slopes", slopes, is_changed & is_uneven, rule
        rule = "only a dichotomous item can be noncompensatory"
        yield "thresholds", items.steps, has_hurdles & polytomous, rule


def settle_blocks(blocks: Sequence[BlockRecipe], when: Drawn, source: str) -> list[BlockRecipe]:
    """Draw the blocks that are drawn `when`, and give them back with plain values."""
    settled = list(blocks)
    for index, block in enumerate(blocks):
        if block.drawn != when:
            continue
        columns = {}
        for name, values in draw_columns(block, Draws([source])).items():
            columns[name] = nan_to_none(np.resize(values, block.count).tolist())
        settled[index] = BlockRecipe(block.name, block.count, columns)
    return settled


def settle_dif(recipe: TestRecipe, when: Drawn, source: str) -> list[DifRecipe]:
    """Draw the [[dif]] entries that are drawn `when`, and give them back with plain values."""
    settled = list(recipe.dif)
    due = {index: entry for index, entry in enumerate(settled) if entry.drawn == when}
    if not due:
        return settled
    choices = choose(recipe, list(due.values()), Draws([source]))
    for (index, entry), choice in zip(due.items(), choices, strict=True):
        changes = dict(entry.changes)
        for name, drawn in choice.changes.items():
            is_for_each_cell = entry.cells and isinstance(changes[name], list)
            if isinstance(changes[name], DistributionRecipe) or is_for_each_cell:
                changes[name] = drawn[0].tolist()
        settled[index] = replace(
            entry,
            items=choice.items[0].tolist(),
            changes=changes,
            cell_groups=None if choice.groups is None else choice.groups[0].tolist(),
            among=None,
            count=None,
            drawn=None,
            cells=None,
            cell_count=None,
        )
    return settled


class _ExtremeDraws(Draws):
    """Favours the far ends of every distribution, and puts every row in every place of a sample."""

    def uniforms(self, purpose: str, count: int) -> Floats:
        stretched = 3 * super().uniforms(purpose, count) - 1
        return np.clip(stretched, 1e-9, 1 - 1e-9)

    def sample(self, purpose: str, size: int, count: int) -> Integers:
        return (np.array(self.sources, np.int64)[:, None] + np.arange(count)) % size


def check_redrawing(recipe: TestRecipe) -> ItemSets:
    """Refuse a recipe that some replication, however rare, could not be drawn from.

    Gives some of the tests that were tried, which have the recipe's models and share of DIF.
    """
    pools = [len(block.bank["source"]) for block in recipe.blocks if block.bank]
    pools += [len(entry.among) for entry in recipe.dif if entry.among]
    fewer = math.ceil(len(recipe.groups) / _GROUPS_AT_ALL_TRIALS)
    first, step = _TRIALS // fewer, 256 // fewer
    trials = [str(trial) for trial in range(max([_TRIALS, *pools]))]
    try:
        for start in range(first, len(trials), step):
            draws = _ExtremeDraws(trials[start : start + step])
            impact = draw_impact(recipe.groups, Draws(draws.sources))
            _draw_items(recipe, Comparisons(recipe, impact), draws)
        return build_tests(recipe, _ExtremeDraws(trials[:first]))
    except InputError as error:
        raise InputError(
            f"{error} This can happen when a replication draws its test; "
            "min and max keep a distribution within bounds."
        ) from None
