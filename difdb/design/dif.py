"""The [[dif]] entries as the simulator's recipes: which items and groups, and what changes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from difdb.design import limits
from difdb.design.dif_scope import (
    CELL_KEYS,
    GroupNames,
    count_of_share,
    find_groups,
    named_groups,
    plan_cells,
    plan_contrast,
)
from difdb.design.item_rows import ItemRows, locations_of
from difdb.design.language import Dif
from difdb.design.parameters import per_item, require_drawn, squeeze
from difdb.design.test_plan import ItemList, TestPlan
from difdb.design.validation import canonical, digest
from difdb.errors import InputError, suggest
from difdb.model.recipes import (
    ContrastRecipe,
    DifRecipe,
    DistributionRecipe,
    GroupRecipe,
    PersonsRecipe,
    as_json,
)
from difdb.simulate.assembly import settle_dif
from difdb.simulate.dif import TARGETS, check_enough_items
from difdb.simulate.item_draws import DECIMALS

_PARAMETERS = ("a", "b", "c", "nuisance_a", "thresholds")
_CHANGES = (
    *(*_PARAMETERS, *(f"{each}_ratio" for each in _PARAMETERS)),
    *("d", "intercepts", "u", "testlet_sd", "shared_nuisance_a", *TARGETS),
)
_FOR_EACH_STEP = {"thresholds": "b{}", "thresholds_ratio": "b{}_ratio", "intercepts": "d{}"}
# What a table of a group's own parameters cannot change.
_STRUCTURE = ("item", "block", "model", "trait", "compensatory", "testlet")
_LOCATIONS = ("b", "d", "thresholds", "intercepts")


def plan_dif(
    entries: Sequence[Dif], test: TestPlan, groups: GroupNames, persons: PersonsRecipe, study: str
) -> tuple[list[DifRecipe], tuple[ContrastRecipe, ...]]:
    """Resolve the entries of one cell, and leave out those that change nothing."""
    recipes, contrasts = [], dict[ContrastRecipe, int]()
    for number, entry in enumerate(entries, 1):
        recipe = _plan_entry(entry, test, groups, f"dif[{number}]")
        some_groups = recipe.groups if len(recipe.groups) < len(groups) else []
        if contrast := plan_contrast(entry, persons, some_groups, recipe.key):
            _check_along(recipe, contrast)
            recipe = replace(recipe, contrast=contrasts.setdefault(contrast, len(contrasts)))
        recipes.append(recipe)
    what = "dif has {} different ways of along and when"
    limits.check_limit(len(contrasts), limits.CONTRASTS, what, "Use fewer.")
    # Entries of size 0 take their items too, so that the others keep theirs from cell to cell.
    for index, entry in enumerate(entries):
        if recipes[index].among and entry.at != "random":
            taking = [x for x, given in zip(recipes, entries, strict=True) if _takes_items(given)]
            items = _take_fixed(entry.at, recipes[index], taking)
            recipes[index] = replace(recipes[index], items=items, among=None, count=None)
    for entry, recipe in zip(entries, recipes, strict=True):
        _check_thresholds(entry, recipe, test.items)
    whole = replace(test.recipe, groups=[GroupRecipe(name) for name, _ in groups], dif=recipes)
    recipes = [each for each in settle_dif(whole, "study", study) if each.changes or each.table]
    used = list(dict.fromkeys(each.contrast for each in recipes if each.contrast is not None))
    for index, recipe in enumerate(recipes):
        if recipe.contrast is not None:
            recipes[index] = replace(recipe, contrast=used.index(recipe.contrast))
    return recipes, tuple([list(contrasts)[number] for number in used])


def _takes_items(entry: Dif) -> bool:
    """Cells that are drawn from a whole test leave its items to other entries."""
    return not entry.given(*CELL_KEYS) or bool(entry.given("items", "count", "share"))


def _plan_entry(entry: Dif, test: TestPlan, groups: GroupNames, key: str) -> DifRecipe:
    own_groups = find_groups(entry, groups, key)
    if entry.changes:
        return _plan_listed_changes(entry, test.items, groups, own_groups, key)
    chosen = _choose(entry, test.items, key)
    count = chosen["count"] if "count" in chosen else len(chosen["items"])
    if not entry.given("table", *_CHANGES, *entry.model_extra or ()):
        raise InputError(f"{key} changes nothing. Add a change, such as b = 0.5.")
    cells = plan_cells(entry, len(own_groups), count, key)
    table = {}
    if entry.table:
        entry.table.check_scale(test.recipe.scale, f"{key}.table")
        table = _focal_table(entry.table, chosen["items"], test)
    changes = _read_changes(entry, count, key) if count and cells.get("cell_count", 1) else {}
    if entry.balanced and (table or any(isinstance(each, list) for each in changes.values())):
        raise InputError(f"{key} is balanced and has a value for each item. Write the signs in.")
    if (shared := [name for name in changes if name.startswith("shared_")]) and cells:
        raise InputError(f"{key}.{shared[0]} is for all groups alike, so it takes no cells.")
    is_drawn = bool(cells) or any(isinstance(x, DistributionRecipe) for x in changes.values())
    return DifRecipe(
        key=key,
        groups=own_groups,
        changes=changes,
        block=entry.block or None,
        table=table,
        solve=entry.by if changes.keys() & TARGETS else None,
        balanced=bool(entry.balanced),
        drawn=require_drawn(entry.drawn, key) if is_drawn or entry.at == "random" else None,
        **chosen,
        **cells,
    )


def _plan_listed_changes(
    entry: Dif, items: ItemList, groups: GroupNames, own_groups: list[int], key: str
) -> DifRecipe:
    assert entry.changes
    beside = ("changes", "groups", "along", "cut", "quantile", "when")
    if other := sorted(entry.model_fields_set.difference(beside)):
        raise InputError(f"{key} has both changes and {other[0]}. Give each an entry of its own.")
    by_group = any("group" in row for row in entry.changes.rows)
    if by_group and (entry.along or entry.when):
        raise InputError(f"{key}.changes is along a covariate, so it takes no column group.")
    cells: dict[tuple[int, int], dict[str, Any]] = {}
    for row, place in zip(entry.changes.rows, entry.changes.places, strict=True):
        [item] = items.find([row["item"]], place)
        of_row = named_groups(row["group"], groups, place) if "group" in row else own_groups
        for group in of_row if by_group else [0]:
            if cells.setdefault((item, group), row) is not row:
                raise InputError(f"{place} repeats item {items.names[item]}. Remove one row.")
    order = sorted(cells)
    names = sorted({name for row in cells.values() for name in row} - {"item", "group"})
    if not names:
        raise InputError(f"{key}.changes changes nothing. Add a column, such as b.")
    changes = {
        name: squeeze([cells[cell].get(name, _no_change(name)) for cell in order]) for name in names
    }
    return DifRecipe(
        key=key,
        groups=sorted({group for _, group in order}) if by_group else own_groups,
        changes=_real_changes(changes, key),
        items=[item for item, _ in order],
        cell_groups=[group for _, group in order] if by_group else None,
    )


def _check_along(recipe: DifRecipe, contrast: ContrastRecipe) -> None:
    for name in (*recipe.changes, *recipe.table):
        if name.startswith("shared_"):
            raise InputError(
                f"{recipe.key}.{name} is for all persons. Give it an entry of its own."
            )
        if contrast.is_linear and name in ("c", "c_ratio", "u"):
            raise InputError(
                f"{recipe.key} changes {name[0]} for each SD, which would take it out of its range "
                "for some persons. Add a cut or a quantile."
            )


def _choose(entry: Dif, items: ItemList, key: str) -> dict[str, Any]:
    """Give the `items`, or else the `count` to take from `among`."""
    among = [index for index, label in enumerate(items.labels) if entry.block in (None, label)]
    if not among:
        known = dict.fromkeys(items.labels)
        raise InputError(f"{key}.block is no block of the test. {suggest(str(entry.block), known)}")
    ways = entry.given("items", "count", "share")
    if len(ways) > 1:
        raise InputError(f"{key} has both {ways[0]} and {ways[1]}. Keep one.")
    if entry.given("at") and ways in ([], ["items"]):
        raise InputError(f"{key}.at places a count or a share. Give one of those, or remove at.")
    if entry.table:
        if ways and ways != ["items"]:
            raise InputError(f"{key} has both table and {ways[0]}. List the items instead.")
        if not ways and all("item" in row for row in entry.table.rows):
            named = [row["item"] for row in entry.table.rows]
            return {"items": items.find(named, f"{key}.table", among)}
    if entry.items is not None:
        return {"items": items.find(entry.items, f"{key}.items", among)}
    if not ways:
        if not entry.given("block", "table", *CELL_KEYS):
            raise InputError(f"{key} chooses no items. Give items, a count, a share or a block.")
        return {"items": among}
    count = entry.count or 0
    if entry.share:
        count = count_of_share(entry.share, len(among), f"{key}.share", "items")
    check_enough_items(key, count, len(among))
    return {"count": count, "among": among}


def _take_fixed(at: str, recipe: DifRecipe, recipes: Sequence[DifRecipe]) -> list[int]:
    taken: set[int] = set()
    for other in recipes:
        if set(other.groups) & set(recipe.groups):
            taken.update(other.items or ())
    free, count = [item for item in recipe.among or () if item not in taken], recipe.count or 0
    check_enough_items(recipe.key, count, len(free))
    if at == "spread":  # the middle of each of `count` equal stretches
        return [free[(2 * part + 1) * len(free) // (2 * count)] for part in range(count)]
    return free[:count] if at == "first" else free[len(free) - count :]


def _read_changes(entry: Dif, count: int, key: str) -> dict[str, Any]:
    changes = {}
    for name in entry.given(*_CHANGES, *entry.model_extra or ()):
        if name in _FOR_EACH_STEP:
            for step, value in enumerate(getattr(entry, name), 1):
                column = _FOR_EACH_STEP[name].format(step)
                changes[column] = per_item(value, count, f"{key}.{name}[{step}]")
        else:
            changes[name] = per_item(getattr(entry, name), count, f"{key}.{name}")
    if len(entry.given(*TARGETS)) > 1:
        raise InputError(f"{key} has both area and p_difference. Keep one.")
    if entry.by == "a" and entry.area is None:
        raise InputError(f'{key}.by = "a" solves for an area. Give area, or remove by.')
    if entry.balanced and any(name.endswith("_ratio") and x == 0 for name, x in changes.items()):
        raise InputError(f"{key} is balanced, and a ratio of 0 has no opposite. Use a shift.")
    real = _real_changes(changes, key)
    # Beside other changes a target of 0 has a meaning: that they cancel out.
    targets = {name: changes[name] for name in TARGETS if name in changes}
    return real | targets if real or entry.table else {}


def _no_change(name: str) -> int:
    return int(name.endswith("_ratio"))


def _real_changes(changes: dict[str, Any], key: str) -> dict[str, Any]:
    """Leave out the changes of no size. Beside one of the slope, a d of 0 has a meaning."""
    real = {name: x for name, x in changes.items() if x != _no_change(name)}
    if any(re.fullmatch(r"d\d*", name) for name in changes):
        if any(re.fullmatch(r"b\d*(_ratio)?", name) for name in real):
            raise InputError(
                f"{key} changes both difficulties and intercepts. Keep to b or to d in one entry."
            )
        if real.keys() & {"a", "a_ratio"} or any(re.fullmatch(r"d\d+", name) for name in real):
            real.setdefault("d", 0)
    return real


def _check_thresholds(entry: Dif, recipe: DifRecipe, items: ItemList) -> None:
    for name in entry.given(*_FOR_EACH_STEP):
        for item in recipe.items or recipe.among or ():
            if (count := len(getattr(entry, name))) != items.categories[item] - 1:
                raise InputError(
                    f"{recipe.key}.{name} has {count} value(s), but item {items.names[item]} has "
                    f"{items.categories[item] - 1} step(s). Give one for each step."
                )


def _focal_table(table: ItemRows, chosen: Sequence[int], test: TestPlan) -> dict[str, list[Any]]:
    if len(table.rows) != len(chosen):
        raise InputError(
            f"{table.places[-1]} ends a table of {len(table.rows)} rows for {len(chosen)} items. "
            "Give a row for each item, or name the rows in a column item."
        )
    rows = []
    for row, place, item in zip(table.rows, table.places, chosen, strict=True):
        name, steps = test.items.names[item], test.items.categories[item] - 1
        if row.get("item", name) != name:
            raise InputError(f"{place} is item {row['item']!r} in the place of {name!r}. Reorder.")
        if row.keys() & {"a_difference", "b_difference"}:
            raise InputError(f"{place} has a difference. Give the focal group's own parameters.")
        locations = locations_of(row, test.models[item] or row.get("model"))
        if len(locations) not in (0, steps):
            raise InputError(
                f"{place} has {len(locations)} step(s), but item {name} has {steps}. Give as many."
            )
        if odd := [key for key in row if key.endswith("_b")]:
            raise InputError(f"{place} has {odd[0]}. Give the intercept, {odd[0][:-1]}d, instead.")
        others = {key: x for key, x in row.items() if key not in (*_STRUCTURE, *_LOCATIONS)}
        rows.append(others | locations)
    columns = sorted({key for row in rows for key in row})
    return {
        key: [canonical(round(row[key], DECIMALS)) if key in row else None for row in rows]
        for key in columns
    }


def declare_dif(
    recipes: Sequence[DifRecipe], contrasts: Sequence[ContrastRecipe], groups: Sequence[str]
) -> list[dict[str, Any]]:
    """Describe the entries briefly, and alike however the file chooses their items."""
    entries = []
    for recipe in recipes:
        data = as_json(recipe)
        plain = ("count", "drawn", "solve", "balanced", "cells", "cell_count", "cell_groups")
        entry = {key: data[key] for key in plain if key in data}
        if recipe.contrast is not None:
            entry["contrast"] = as_json(contrasts[recipe.contrast])
        entry |= data["changes"]
        if recipe.drawn and recipe.block:
            entry["block"] = recipe.block
        if recipe.items is not None:
            listed = any(isinstance(values, list) for values in recipe.changes.values())
            positions = [item + 1 for item in recipe.items]
            in_order = listed or recipe.balanced or recipe.table or recipe.cell_groups
            entry["items"] = positions if in_order else sorted(positions)
        else:
            entry["among"] = f"list {digest(recipe.among)[:16]}"
        if recipe.table:
            entry["table"] = f"table {digest(recipe.table)[:16]}"
        if recipe.groups != list(range(1, len(groups))):
            entry["groups"] = [groups[index] for index in recipe.groups]
        entries.append(entry)
    return entries
