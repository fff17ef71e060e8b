"""Items as arrays, and how a block of a test gives them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers
from difdb.model.items import ItemArrays, usual_value
from difdb.model.recipes import BlockRecipe, DistributionRecipe, TestRecipe
from difdb.simulate.distributions import draw
from difdb.simulate.streams import Draws

MODELS = ("1pl", "2pl", "3pl", "grm", "gpcm")
GRADED, PARTIAL_CREDIT = MODELS.index("grm"), MODELS.index("gpcm")
# So that 0.1 + 0.2 is 0.3 in tables and filters.
DECIMALS = 12
# Far coarser than any difference between machines or library versions.
DRAWN_DECIMALS = 6
_BASIC = re.compile(r"model|source|[abcd]|[bd]\d+|nuisance_a|[ab]_difference|area|p_difference")


@dataclass(frozen=True)
class Items(ItemArrays):
    """Arrays of one shape, such as [test, group, item]; `steps` has a further axis."""

    model: Integers
    """An index into MODELS."""
    a: Floats
    c: Floats
    nuisance_a: Floats
    steps: Floats
    """The thresholds, padded with NaN. A dichotomous item has one, its b. Where a is 0 there are no
    thresholds, and these are minus the intercepts."""
    further: Mapping[str, Floats]
    """As in `ItemParameters`."""

    def __getitem__(self, index: Any) -> "Items":
        return self.map(lambda values: values[index])

    def __setitem__(self, index: Any, other: "Items") -> None:
        for values, new in zip(self.arrays().values(), other.arrays().values(), strict=True):
            values[index] = new


def parameter(items: ItemArrays, name: str) -> Floats:
    """Give any parameter of some items, which has its usual value if they lack it."""
    arrays = items.arrays()
    return arrays[name] if name in arrays else np.full(arrays["a"].shape, float(usual_value(name)))


def by_trait(items: ItemArrays, traits: Sequence[str], suffix: str) -> Floats:
    """Give a parameter such as the slope, "a", with a last axis of traits."""
    return np.stack([parameter(items, f"{trait}_{suffix}") for trait in traits], axis=-1)


def own_traits(items: ItemArrays, traits: Sequence[str]) -> Floats:
    """Give 1 for the trait that a and b are on, along a last axis of traits."""
    is_own = by_trait(items, traits, "own")
    is_own[..., 0] = 1 - is_own[..., 1:].sum(axis=-1)
    return is_own


def step_slopes(a: Floats) -> Floats:
    """Give what turns `Items.steps` into minus the intercepts, with an axis for the steps."""
    return np.where(a == 0, 1, a)[..., None]


def step_intercepts(model: Integers, intercepts: Floats) -> Floats:
    """Give each step's own. A partial credit item's d1, d2, ... are those of its categories."""
    is_adjacent = (model == PARTIAL_CREDIT)[..., None]
    return np.where(is_adjacent, np.diff(intercepts, axis=-1, prepend=0), intercepts)


def further_parameters(recipe: TestRecipe) -> list[str]:
    """Name the parameters that these tests have besides a, b, c and nuisance_a."""
    keys: set[str] = set()
    for block in recipe.blocks:
        keys.update(block.columns, block.bank)
    for entry in recipe.dif:
        keys.update(entry.changes, entry.table)
    names = {key.removeprefix("shared_").removesuffix("_ratio") for key in keys}
    return sorted({re.sub("_b$", "_d", name) for name in names if not _BASIC.fullmatch(name)})


def mean_step(steps: Floats) -> Floats:
    """Give the mean over the last axis without its padding: b, for any model."""
    mean = steps[..., 0] if steps.shape[-1] == 1 else np.nanmean(steps, axis=-1)
    return np.asarray(mean.round(DECIMALS) + 0.0)


def draw_columns(block: BlockRecipe, draws: Draws) -> dict[str, NDArray[Any]]:
    """Give the block's columns, each able to broadcast to [test, item]."""
    columns = {}
    purpose = f"items/{block.name}"
    if block.bank:
        rows = draws.sample(purpose, len(block.bank["source"]), block.count)
        columns = {name: _column(name, values)[rows] for name, values in block.bank.items()}
    for name, values in block.columns.items():
        if isinstance(values, DistributionRecipe):
            uniforms = draws.uniforms(f"{purpose}/{name}", block.count)
            columns[name] = draw(values, uniforms).round(DRAWN_DECIMALS)
        else:
            columns[name] = _column(name, values)
    if block.sort:
        ordered = np.sort(np.broadcast_arrays(*(columns[name] for name in block.sort)), axis=0)
        are_intercepts = block.sort[0] == "d1"  # which fall
        columns.update(zip(block.sort, ordered[::-1] if are_intercepts else ordered, strict=True))
    return columns


def _column(name: str, values: Any) -> NDArray[Any]:
    return np.array(values, np.str_ if name == "source" else np.float64)


def join_blocks(recipe: TestRecipe, draws: Draws) -> tuple[Items, Items, NDArray[np.str_] | None]:
    """Give the common items, the focal ones before any `dif` entry, and the bank names.

    All are [test, item].
    """
    blocks = [(block.count, draw_columns(block, draws)) for block in recipe.blocks]
    given = {name for _, columns in blocks for name in columns}

    def join(name: str, default: Any, dtype: Any = np.float64) -> NDArray[Any]:
        joined = np.empty((len(draws), len(recipe.names)), dtype)
        start = 0
        for count, columns in blocks:
            joined[:, start : start + count] = columns.get(name, default)
            start += count
        return joined

    def join_steps(letter: str) -> Floats:
        return np.stack([join(f"{letter}{k + 1}", np.nan) for k in range(recipe.steps)], axis=-1)

    model, a, steps = join("model", 0, np.int64), join("a", 1), join_steps("b")
    steps[model < GRADED, 0] = 0
    steps += join("b", 0)[..., None]
    steps[a == 0] *= 0
    if "d1" in given:
        of_intercepts = -step_intercepts(model, join_steps("d")) / step_slopes(a)
        steps = np.where(np.isnan(steps), of_intercepts, steps)
    if "d" in given:
        steps -= join("d", 0)[..., None] / step_slopes(a)
    further = {name: join(name, usual_value(name)) for name in further_parameters(recipe)}
    common = Items(model, a, join("c", 0), join("nuisance_a", 0), steps.round(DECIMALS), further)
    if "testlet_sd" in further:  # a block's is for those of its items that are in testlets
        further["testlet_sd"] *= parameter(common, "testlet") > 0
    for trait in (name.removesuffix("_b") for name in given if name.endswith("_b")):
        further[f"{trait}_d"] -= parameter(common, f"{trait}_a") * join(f"{trait}_b", 0)
    focal = common.map(np.copy)
    if given & {"a_difference", "b_difference"}:
        change_items(focal, {}, {name: join(f"{name}_difference", 0) for name in "ab"})
    sources = join("source", "", object).astype(np.str_) if "source" in given else None
    return common, focal, sources


def change_items(items: Items, table: Mapping[str, Floats], changes: Mapping[str, Floats]) -> None:
    """Replace, then multiply, then add, in place. b stands for all of an item's thresholds.

    A change of slope leaves b alone, unless it comes with one of intercepts: then it leaves those.
    """

    def change(parameters: Mapping[str, Floats]) -> None:
        for name, values in parameters.items():
            if name in table:
                np.copyto(values, table[name], where=~np.isnan(table[name]))
        for suffix, operation in (("_ratio", np.multiply), ("", np.add)):
            for name, values in parameters.items():
                if name + suffix in changes:
                    operation(values, changes[name + suffix], out=values)

    def by_step(letter: str, steps: Floats) -> dict[str, Floats]:
        steps = np.moveaxis(steps, -1, 0)
        return {letter: steps} | {f"{letter}{k}": values for k, values in enumerate(steps, 1)}

    was_flat, intercepts = items.a == 0, -step_slopes(items.a) * items.steps
    change({"a": items.a, "c": items.c, "nuisance_a": items.nuisance_a, **items.further})
    items.a[items.a.round(DECIMALS) == 0] = 0
    keeps_intercepts = was_flat | bool(changes.keys() & {"d", "d1"})
    if keeps_intercepts.any():
        np.copyto(
            items.steps, -intercepts / step_slopes(items.a), where=keeps_intercepts[..., None]
        )
    change(by_step("b", items.steps))
    if (is_flat := items.a == 0).any():
        items.steps[is_flat] = (-intercepts * keeps_intercepts[..., None])[is_flat]
    if {*changes, *table} & {"d", "d1"}:
        _change_intercepts(items, table, changes)


def _change_intercepts(
    items: Items, table: Mapping[str, Floats], changes: Mapping[str, Floats]
) -> None:
    def of_steps(source: Mapping[str, Floats], absent: float) -> Floats:
        nothing = np.full(items.a.shape, absent)
        columns = [source.get(f"d{k + 1}", nothing) for k in range(items.steps.shape[-1])]
        return step_intercepts(items.model, np.stack(columns, axis=-1))

    slopes = step_slopes(items.a)
    new = of_steps(table, np.nan)
    if "d" in table:
        new[..., 0] = np.where(np.isnan(table["d"]), new[..., 0], table["d"])
    np.copyto(items.steps, -new / slopes, where=~np.isnan(new))
    items.steps[:] -= (of_steps(changes, 0) + np.asarray(changes.get("d", 0))[..., None]) / slopes
