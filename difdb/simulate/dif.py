"""Choosing the items of a test's [[dif]] entries, and changing their parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.recipes import DifRecipe, DistributionRecipe, TestRecipe
from difdb.numerics.roots import find_roots
from difdb.simulate.comparisons import Comparisons, Rows
from difdb.simulate.distributions import draw
from difdb.simulate.expected_scores import Curves, areas
from difdb.simulate.item_draws import DRAWN_DECIMALS, Items, change_items, parameter
from difdb.simulate.streams import Draws

Positions = Integers

TARGETS = ("area", "p_difference")
# A target that needs more than this is called unreachable.
_LARGEST_B_SHIFT = 10.0
_LARGEST_A_RATIO = 20.0


def choose_items(recipe: TestRecipe, entries: Sequence[DifRecipe], draws: Draws) -> list[Positions]:
    """Give each entry's items, [test, item]. A draw avoids those that its groups already have."""
    tests = np.arange(len(draws))[:, None]
    taken = np.zeros((len(recipe.groups), len(draws), len(recipe.names)), np.bool_)
    for entry in recipe.dif:
        if entry.items and not entry.cells and not entry.cell_groups:
            taken[np.array(entry.groups)[:, None, None], tests, entry.items] = True
    chosen = []
    for entry in entries:
        if entry.items is not None:
            chosen.append(np.tile(np.array(entry.items, np.int64), (len(draws), 1)))
            continue
        among, count = np.array(entry.among, np.int64), entry.count or 0
        order = among[draws.sample(_purpose(entry), len(among), len(among))]
        used = np.asarray(taken[entry.groups].any(axis=0))[tests, order]
        check_enough_items(entry.key, count, int((~used).sum(axis=1).min()))
        chosen.append(order[tests, np.argsort(used, axis=1, kind="stable")[:, :count]])
        taken[np.array(entry.groups)[:, None, None], tests, chosen[-1]] = True
    return chosen


def _purpose(entry: DifRecipe) -> str:
    purpose = f"dif/{entry.block or ''}/{entry.groups}"
    return purpose if entry.contrast is None else f"{purpose}/along {entry.contrast}"


def check_enough_items(key: str, wanted: int, free: int) -> None:
    if wanted > free:
        raise InputError(
            f"{key} asks for {wanted} DIF items, but only {free} are left to choose from. "
            "Ask for fewer, or lengthen the test."
        )


@dataclass(frozen=True)
class Choice:
    """What one entry changes. Arrays are [test, choice]."""

    items: Positions
    groups: Integers | None
    """Each item's group, if the entry chooses cells. Otherwise each is for all of its groups."""
    changes: dict[str, Floats]


def choose(recipe: TestRecipe, entries: Sequence[DifRecipe], draws: Draws) -> list[Choice]:
    """Draw the entries' items, cells and sizes."""
    taken = np.zeros((len(draws), len(recipe.groups), len(recipe.names)), np.bool_)
    for entry in recipe.dif:
        if entry.cell_groups:
            taken[:, entry.cell_groups, entry.items] = True
    tests, choices = np.arange(len(draws))[:, None], []
    for entry, items in zip(entries, choose_items(recipe, entries, draws), strict=True):
        # Counting from the block's start keeps its values when earlier blocks grow.
        start = recipe.labels.index(entry.block) if entry.block else 0
        purpose, places, size = _purpose(entry), items - start, len(recipe.names) - start
        slots = np.arange(items.shape[1])
        groups = None if entry.cell_groups is None else np.tile(entry.cell_groups, (len(draws), 1))
        if entry.cells:
            earlier = recipe.dif[: recipe.dif.index(entry)]
            purpose += f"/cells {sum(bool(each.cells or each.cell_groups) for each in earlier)}"
            is_taken = np.take_along_axis(taken[:, entry.groups], items[:, None], axis=2)
            which, slots = _choose_cells(entry, is_taken, purpose, draws)
            groups, items = np.array(entry.groups)[which], items[tests, slots]
            taken[tests, groups, items] = True
            places = np.broadcast_to(np.arange(items.shape[1]), items.shape)
            size = items.shape[1]
        changes = {}
        for name, values in entry.changes.items():
            if isinstance(values, DistributionRecipe):
                uniforms = np.take_along_axis(draws.uniforms(f"{purpose}/{name}", size), places, 1)
                changes[name] = draw(values, uniforms).round(DRAWN_DECIMALS)
            else:
                listed = np.array(values)[slots] if isinstance(values, list) else values
                changes[name] = np.full(items.shape, listed, np.float64)
        choices.append(Choice(items, groups, changes))
    return choices


def _choose_cells(
    entry: DifRecipe, is_taken: Mask, purpose: str, draws: Draws
) -> tuple[Integers, Integers]:
    """Give indices [test, cell] into the groups and items of `is_taken`, free cells first."""
    tests, groups, items = is_taken.shape
    # Plain draws: the extreme ones that try a recipe out would favour some cells.
    uniforms = Draws(draws.sources).uniforms(purpose, groups * items)
    order, count = uniforms.reshape(is_taken.shape) + is_taken, entry.cell_count
    if entry.cells == "group":
        slots = order.argsort(axis=2)[:, :, :count]
        which = np.broadcast_to(np.arange(groups)[:, None], slots.shape)
    elif entry.cells == "item":
        which = order.swapaxes(1, 2).argsort(axis=2)[:, :, :count]
        slots = np.broadcast_to(np.arange(items)[:, None], which.shape)
    else:
        which, slots = np.divmod(order.reshape(tests, -1).argsort(axis=1)[:, :count], items)
    return which.reshape(tests, -1), slots.reshape(tests, -1)


def apply_dif(
    recipe: TestRecipe, common: Items, items: Items, comparisons: Comparisons, draws: Draws
) -> None:
    """Change `items`, [test, group or contrast, item], in place.

    `common`, [test, item], gets what all groups share. Sizes to reach are measured from it.
    """
    group_count, tests = len(recipe.groups), np.arange(len(draws))[:, None]
    choices = list(zip(recipe.dif, choose(recipe, recipe.dif, draws), strict=True))
    for entry, choice in choices:
        if entry.balanced:
            for name, values in choice.changes.items():
                values[:, 1::2] = 1 / values[:, 1::2] if "ratio" in name else -values[:, 1::2]
        for name, values in choice.changes.items():
            if (slope := name.removeprefix("shared_")) != name:
                common.arrays()[slope][tests, choice.items] += values
                items.arrays()[slope][tests, :, choice.items] += values[..., None]
        if entry.contrast is None:
            _apply(recipe, entry, choice, common, items, comparisons)
    if recipe.persons.contrasts:
        items[:, group_count:] = items[:, :1]
    for entry, choice in choices:
        if entry.contrast is not None:
            _apply(recipe, entry, choice, items[:, 0], items, comparisons)


def _apply(
    recipe: TestRecipe,
    entry: DifRecipe,
    choice: Choice,
    before: Items,
    items: Items,
    comparisons: Comparisons,
) -> None:
    columns = entry.groups if entry.contrast is None else [len(recipe.groups) + entry.contrast]
    groups = np.array(columns)[:, None, None] if choice.groups is None else choice.groups
    shape = np.broadcast_shapes(groups.shape, choice.items.shape)

    def flat(values: Any) -> NDArray[Any]:
        return np.full(shape, values).ravel()

    rows = Rows(flat(np.arange(len(choice.items))[:, None]), flat(groups), flat(choice.items))
    changes = {name: flat(values) for name, values in choice.changes.items()}
    table = {name: flat(np.array(values, np.float64)) for name, values in entry.table.items()}
    changed = items[rows]
    change_items(changed, table, changes)
    if entry.solve:
        reference = before[rows.tests, rows.items]
        changed = _solve(entry.solve, changes, reference, changed, comparisons, rows)
        _check_solved(recipe, entry, changed, rows.items, changes)
    items[rows] = changed


def _solve(
    moving: str,
    changes: Mapping[str, Floats],
    reference: Items,
    focal: Items,
    comparisons: Comparisons,
    rows: Rows,
) -> Items:
    """Move one parameter of the focal items until each meets its target; NaN where none does."""
    curves = comparisons.reference_curves(reference, rows)

    def moved(amount: Floats) -> Items:
        if moving == "a":  # areas are nearly linear in 1 / a, so few steps are needed
            return replace(focal, a=focal.a / (1 + amount))
        return replace(focal, steps=focal.steps + amount[:, None])

    def curves_at(amount: Floats) -> Curves:
        return comparisons.focal_curves(moved(amount), rows)

    start = np.where(focal.a == 0, np.nan, 0)  # such an item has no b to move
    if "p_difference" in changes:
        lowest, highest = focal.c, parameter(focal, "u") * np.isfinite(focal.steps).sum(axis=1)
        mean_scores = partial(comparisons.mean_scores, items=focal, rows=rows)

        def logit(mean: Floats) -> Floats:  # nearly linear in b, so few steps are needed
            return np.asarray(
                np.log(np.maximum(mean - lowest, 1e-16) / np.maximum(highest - mean, 1e-16))
            )

        wanted = mean_scores(curves) - changes["p_difference"]
        wanted = logit(np.where((lowest < wanted) & (wanted < highest), wanted, np.nan))

        def misfit(amount: Floats) -> Floats:
            return logit(mean_scores(curves_at(amount))) - wanted

        return moved(find_roots(misfit, start, np.copysign(_LARGEST_B_SHIFT, misfit(start))))

    def excess(amount: Floats) -> Floats:
        return areas(curves, curves_at(amount))[1] - np.abs(changes["area"])

    if moving == "a":
        end = np.where(changes["area"] > 0, 1 / _LARGEST_A_RATIO, _LARGEST_A_RATIO) - 1
    else:
        end = np.copysign(_LARGEST_B_SHIFT, changes["area"])
    return moved(find_roots(excess, start, end))


def _check_solved(
    recipe: TestRecipe,
    entry: DifRecipe,
    items: Items,
    positions: Positions,
    changes: Mapping[str, Floats],
) -> None:
    unsolved = np.flatnonzero(np.isnan(items.a) | np.isnan(items.steps[:, 0]))
    if len(unsolved):
        target = next(name for name in TARGETS if name in changes)
        advice = {
            ("area", "a"): "Ask for less, or for a negative area, which lowers a.",
            ("area", "b"): "The entry's other changes must give a smaller area, and leave c alone.",
            ("p_difference", "b"): "Ask for less, or choose an item of middling difficulty.",
        }[target, str(entry.solve)]
        raise InputError(
            f"{entry.key}.{target} = {changes[target][unsolved[0]]:g} cannot be reached on item "
            f"{recipe.names[positions[unsolved[0]]]} by changing {entry.solve}. {advice}"
        )
