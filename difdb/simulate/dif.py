"""Choosing the items of a test plan's `dif` entries, and changing their parameters.

An entry has its `key` in the design, its `groups` (indices), perhaps a `block`, and either `items`
(indices) or a `count` to draw from `among`. Its `changes` are each a number, a list with a value
for each item, or a law; `table` has parameters that replace the old ones; `solve` names the
parameter that meets a target.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from difdb.errors import InputError
from difdb.records.arrays import Floats, Integers
from difdb.simulate.curves import areas
from difdb.simulate.items import DRAWN_DECIMALS, Items, Plan
from difdb.simulate.laws import draw
from difdb.simulate.roots import find_roots
from difdb.simulate.streams import Draws
from difdb.simulate.truth import Comparison

Positions = Integers

TARGETS = ("area", "p_difference")
# A target that needs more than this is called unreachable.
_LARGEST_B_SHIFT = 10.0
_LARGEST_A_RATIO = 20.0


def choose_items(plan: Plan, entries: Sequence[Plan], draws: Draws) -> list[Positions]:
    """Give each entry's items, [test, item]. A draw avoids those that its groups already have."""
    tests = np.arange(len(draws))[:, None]
    taken = np.zeros((len(plan["groups"]), len(draws), len(plan["names"])), np.bool_)
    for entry in plan["dif"]:
        for group in entry["groups"]:
            taken[group][:, entry.get("items", [])] = True
    chosen = []
    for entry in entries:
        if "items" in entry:
            chosen.append(np.tile(np.array(entry["items"], np.int64), (len(draws), 1)))
            continue
        among, count = np.array(entry["among"], np.int64), entry["count"]
        order = among[draws.sample(_purpose(entry), len(among), len(among))]
        used = np.asarray(taken[entry["groups"]].any(axis=0))[tests, order]
        check_enough_items(entry["key"], count, int((~used).sum(axis=1).min()))
        chosen.append(order[tests, np.argsort(used, axis=1, kind="stable")[:, :count]])
        for group in entry["groups"]:
            taken[group][tests, chosen[-1]] = True
    return chosen


def _purpose(entry: Plan) -> str:
    return f"dif/{entry.get('block', '')}/{entry['groups']}"


def check_enough_items(key: str, wanted: int, free: int) -> None:
    if wanted > free:
        raise InputError(
            f"{key} asks for {wanted} DIF items, but only {free} are left to choose from. "
            "Ask for fewer, or lengthen the test."
        )


def draw_changes(plan: Plan, entry: Plan, positions: Positions, draws: Draws) -> dict[str, Floats]:
    """Give each of the entry's changes as [test, item]."""
    changes = {}
    for name, values in entry["changes"].items():
        if isinstance(values, Mapping):
            # Counting from the block's start keeps its values when earlier blocks grow.
            start = plan["labels"].index(entry["block"]) if "block" in entry else 0
            uniforms = draws.uniforms(f"{_purpose(entry)}/{name}", len(plan["names"]) - start)
            own = np.take_along_axis(uniforms, positions - start, 1)
            values = draw(values, own).round(DRAWN_DECIMALS)
        changes[name] = np.full(positions.shape, values, np.float64)
    return changes


def apply_dif(plan: Plan, groups: Sequence[Items], draws: Draws) -> None:
    """Change the groups' items, [test, item], in place."""
    tests = np.arange(len(draws))[:, None]
    for entry, positions in zip(plan["dif"], choose_items(plan, plan["dif"], draws), strict=True):
        changes = draw_changes(plan, entry, positions, draws)
        if entry.get("balanced"):
            for name, values in changes.items():
                values[:, 1::2] = 1 / values[:, 1::2] if "ratio" in name else -values[:, 1::2]
        if "shared_nuisance_a" in changes:
            for items in groups:
                items.nuisance_a[tests, positions] += changes["shared_nuisance_a"]
        rows = tests.repeat(positions.shape[1]), positions.ravel()
        changes = {name: values.ravel() for name, values in changes.items()}
        table = {
            name: np.tile(np.array(values, np.float64), len(draws))
            for name, values in entry.get("table", {}).items()
        }
        for group in entry["groups"]:
            items = _change(groups[group][rows], table, changes)
            if "solve" in entry:
                comparison = Comparison.of(plan, group)
                items = _solve(entry["solve"], changes, groups[0][rows], items, comparison)
                _check_solved(plan, entry, items, rows[1], changes)
            groups[group][rows] = items


def _change(items: Items, table: Mapping[str, Floats], changes: Mapping[str, Floats]) -> Items:
    """Replace, then multiply, then add, in place. b stands for all of an item's thresholds."""
    parameters = {"a": items.a, "c": items.c, "nuisance_a": items.nuisance_a, "b": items.steps.T}
    parameters |= {f"b{step + 1}": values for step, values in enumerate(items.steps.T)}
    for name, values in parameters.items():
        if name in table:
            np.copyto(values, table[name], where=~np.isnan(table[name]))
    for suffix, operation in (("_ratio", np.multiply), ("", np.add)):
        for name, values in parameters.items():
            if name + suffix in changes:
                operation(values, changes[name + suffix], out=values)
    return items


def _solve(
    parameter: str, changes: Mapping[str, Floats], reference: Items, focal: Items, pair: Comparison
) -> Items:
    """Move one parameter of the focal items until each meets its target; NaN where none does."""
    curves = pair.reference_curves(reference)

    def moved(amount: Floats) -> Items:
        if parameter == "a":  # areas are nearly linear in 1 / a, so few steps are needed
            return replace(focal, a=focal.a / (1 + amount))
        return replace(focal, steps=focal.steps + amount[:, None])

    start = np.zeros(len(focal.a))
    if "p_difference" in changes:
        lowest, highest = focal.c, np.isfinite(focal.steps).sum(axis=1)

        def logit(mean: Floats) -> Floats:  # nearly linear in b, so few steps are needed
            return np.asarray(
                np.log(np.maximum(mean - lowest, 1e-16) / np.maximum(highest - mean, 1e-16))
            )

        wanted = pair.mean_scores(curves) - changes["p_difference"]
        wanted = logit(np.where((lowest < wanted) & (wanted < highest), wanted, np.nan))

        def misfit(amount: Floats) -> Floats:
            return logit(pair.mean_scores(pair.focal_curves(moved(amount)))) - wanted

        return moved(find_roots(misfit, start, np.copysign(_LARGEST_B_SHIFT, misfit(start))))

    def excess(amount: Floats) -> Floats:
        return areas(curves, pair.focal_curves(moved(amount)))[1] - np.abs(changes["area"])

    if parameter == "a":
        end = np.where(changes["area"] > 0, 1 / _LARGEST_A_RATIO, _LARGEST_A_RATIO) - 1
    else:
        end = np.copysign(_LARGEST_B_SHIFT, changes["area"])
    return moved(find_roots(excess, start, end))


def _check_solved(
    plan: Plan, entry: Plan, items: Items, positions: Positions, changes: Mapping[str, Floats]
) -> None:
    unsolved = np.flatnonzero(np.isnan(items.a) | np.isnan(items.steps[:, 0]))
    if len(unsolved):
        target = next(name for name in TARGETS if name in changes)
        advice = {
            ("area", "a"): "Ask for less, or for a negative area, which lowers a.",
            ("area", "b"): "The entry's other changes must give a smaller area, and leave c alone.",
            ("p_difference", "b"): "Ask for less, or choose an item of middling difficulty.",
        }[target, entry["solve"]]
        raise InputError(
            f"{entry['key']}.{target} = {changes[target][unsolved[0]]:g} cannot be reached on item "
            f"{plan['names'][positions[unsolved[0]]]} by changing {entry['solve']}. {advice}"
        )
