"""One block of a test as the simulator's recipe: its rows and keys, as columns."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import Any

from difdb.design import limits
from difdb.design.item_rows import ItemRows, Surroundings, locations_of
from difdb.design.language import Block
from difdb.design.parameters import per_item, require_drawn, squeeze
from difdb.design.testlets import Testlets
from difdb.design.validation import canonical, collecting, list_problems, show, validate
from difdb.errors import InputError
from difdb.model.items import usual_value
from difdb.model.recipes import ABILITY, BlockRecipe, DistributionRecipe
from difdb.simulate.item_draws import DECIMALS, GRADED, MODELS

_STEP_KEYS = {"thresholds": "b", "intercepts": "d"}
_BLOCK_PARAMETERS = ("a", "b", "c", "d", "u", "nuisance_a", *_STEP_KEYS)
_NO_NUMBERS = ("item", "block", "model", "trait", "compensatory", "testlet", "b", "d", *_STEP_KEYS)


@dataclass(frozen=True)
class BlockPlan:
    recipe: BlockRecipe
    names: list[str | None]
    labels: list[str]
    categories: list[int]
    models: list[str | None]
    forms: int


def surroundings_in(block: Any, traits: Collection[str]) -> Surroundings:
    """Say what a block's keys, as the file has them, mean for its table."""
    if not isinstance(block, dict):
        return Surroundings(traits=traits)
    given = {key: block[key] for key in ("model", *_BLOCK_PARAMETERS, "testlet_sd") if key in block}
    try:
        check_row = partial(_flatten, block=validate(Block, given, ""))
    except InputError:  # it has a factor, or a fault that is reported with its cell
        check_row = None
    model = given.get("model")
    return Surroundings(model if model in MODELS else None, list(given), check_row, traits)


def plan_block(block: Block, name: str, key: str, scale: float, testlets: Testlets) -> BlockPlan:
    table = _source_rows(block, key)
    rows, problems = [], list[str]()
    for row, place in zip(table.rows, table.places, strict=True):
        with collecting(problems):
            rows.append(_flatten(row, place, block))
    with collecting(problems):
        table.check_scale(scale, f"{key}.{'bank' if block.bank else 'items'}")
    problems += _absent_slopes(table, block)
    if problems:
        raise InputError(list_problems(problems))
    count = block.count if block.bank and block.count else len(rows)
    listed = _as_columns(rows)
    filled = _fill_columns(block, table, count, key) | testlets.columns(block, table, count, key)
    _check_models(block, rows, filled, key)
    categories = [row["categories"] for row in rows]
    random_columns = [
        name for name, values in filled.items() if isinstance(values, DistributionRecipe)
    ]
    drawn = require_drawn(block.drawn, key) if block.bank or random_columns else None
    steps = tuple([column for column in filled if column[1:].isdigit()])
    sort = steps if block.model == "grm" and set(steps) & set(random_columns) else ()
    models: list[str | None] = [MODELS[row["model"]] for row in rows]
    if not block.bank:
        columns = {column: squeeze(values) for column, values in listed.items()} | filled
        recipe = BlockRecipe(name, count, columns, sort=sort, drawn=drawn)
        names = [row.get("item") for row in table.rows]
        labels = [row.get("block", name) for row in table.rows]
        return BlockPlan(recipe, names, labels, categories, models, block.forms)
    if len(set(categories)) > 1:
        raise InputError(
            f"{key}.bank mixes items of {min(categories)} and {max(categories)} categories. "
            "Use a block, with its own bank, for each."
        )
    sources = [row.get("item", str(number)) for number, row in enumerate(table.rows, 1)]
    recipe = BlockRecipe(name, count, filled, listed | {"source": sources}, sort, drawn)
    model = models[0] if len(set(models)) == 1 else None
    return BlockPlan(
        recipe, [None] * count, [name] * count, categories[:count], [model] * count, block.forms
    )


def _source_rows(block: Block, key: str) -> ItemRows:
    """Give the rows of the table, bank or grid; or empty rows if there is only a count."""
    sources = block.given("items", "bank", "grid")
    if len(sources) > 1:
        raise InputError(f"{key} has both {sources[0]} and {sources[1]}. Keep one.")
    if not block.count and (block.count == 0 or not sources or block.bank):
        advice = "Give a count above 0." if sources else "Give items, a bank, a grid or a count."
        raise InputError(f"{key} has no items. {advice}")
    if block.copies > 1 and (block.bank or not sources):
        raise InputError(f"{key}.copies repeats only items or a grid. Remove it, and raise count.")
    if block.grid:
        axes = block.grid.model_dump(exclude_none=True)
        size = math.prod(map(len, axes.values()))
        limits.check_limit(
            size, limits.POSITIONS, f"{key}.grid has {{}} items", "Use fewer values."
        )
        crossed = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        table = ItemRows(crossed, [f"{key}.grid"] * size)
    else:
        table = (
            block.items
            or block.bank
            or ItemRows([{}] * (block.count or 0), [key] * (block.count or 0))
        )
    size = len(table.rows) * block.copies
    limits.check_limit(size, limits.POSITIONS, f"{key} has {{}} items", "Use fewer copies.")
    if block.count and block.count > size:
        raise InputError(
            f"{key}.count is {block.count}, but its {sources[0]} has only {size} rows. "
            "Lower the count, or add rows."
        )
    if block.bank:
        return table
    rows = [
        row | {"item": f"{row['item']}_{copy}"} if copy > 1 and "item" in row else row
        for copy in range(1, block.copies + 1)
        for row in table.rows
    ]
    return ItemRows(
        rows[: block.count], (list(table.places) * block.copies)[: block.count], table.scale
    )


def _flatten(row: dict[str, Any], place: str, block: Block) -> dict[str, Any]:
    """Give a row as the simulator's columns, with its model and its number of categories."""
    model = row.get("model", block.model)
    locations = locations_of(row, model)
    if row.keys() & {"d", "intercepts"} and "a" not in row and block.a is None:
        raise InputError(f"{place} has an intercept but no a. Add the slope.")
    if locations.keys() in ({"b1"}, {"d1"}) and model not in ("grm", "gpcm"):
        # With one step, every model is the dichotomous one.
        locations = {name[0]: value for name, value in locations.items()}
    own_steps = [value for name, value in locations.items() if name[1:]]
    block_steps = block.thresholds or block.intercepts or ()
    steps = len(own_steps or block_steps)
    if not locations and not block.given("b", "d") and not steps:
        raise InputError(
            f"{place} has no difficulty. Give b, or thresholds for a polytomous item. If a file "
            'has them under other names, say so, as in { file = "...", columns = { b = "..." } }.'
        )
    if steps and model not in ("grm", "gpcm"):
        raise InputError(
            f'{place} has thresholds, so it needs model = "grm" or "gpcm", whichever they were '
            "estimated for. A table with both needs a column model."
        )
    if not steps and model in ("grm", "gpcm"):
        if "model" in row:
            raise InputError(f"{place} is {model}, which needs thresholds. Add them.")
        model = None  # a dichotomous row in a table of mixed formats
    given_steps = own_steps or [x for x in block_steps if isinstance(x, float)]
    if "d1" in locations or (block.intercepts and not own_steps):
        if model == "grm" and any(later >= earlier for earlier, later in pairwise(given_steps)):
            raise InputError(f"{place} is graded, so its intercepts must fall. Correct them.")
        given_steps = []
    if model == "grm" and any(later <= earlier for earlier, later in pairwise(given_steps)):
        raise InputError(
            f"{place} has the thresholds {show(canonical(given_steps))}, but a graded item's must "
            "rise. Values that fall throughout are mostly intercepts, or offsets from a location: "
            "see `convention` in the manual. Otherwise the item may be gpcm, or mistyped."
        )
    if model == "4pl" and "u" not in row and block.u is None:
        raise InputError(f"{place} is 4pl but has no u. Add it, or change the model.")
    model = _name_model(model, row.get("a", block.a), row.get("c", block.c), place)
    values = {key: value for key, value in row.items() if key not in _NO_NUMBERS} | locations
    rounded = {key: canonical(round(value, DECIMALS)) for key, value in values.items()}
    if row.get("trait", ABILITY) != ABILITY:
        rounded[f"{row['trait']}_own"] = 1
    if row.get("compensatory") is False:
        rounded["noncompensatory"] = 1
    return rounded | {"model": MODELS.index(model), "categories": max(steps, 1) + 1}


def _name_model(stated: str | None, a: Any, c: Any, place: str) -> str:
    """Check a stated model against the parameters given, or name the simplest that has them."""
    if stated == "4pl":  # which the simulator knows by its u
        return "3pl"
    if c and stated not in (None, "3pl"):
        raise InputError(f"{place} is {stated}, which has no c. Remove c, or change the model.")
    if stated == "3pl" and c is None:
        raise InputError(f"{place} is 3pl but has no c. Add it, or change the model.")
    return stated or ("3pl" if c else "1pl" if a is None else "2pl")


def _check_models(
    block: Block, rows: Sequence[Mapping[str, Any]], filled: Mapping[str, Any], key: str
) -> None:
    if block.model in ("grm", "gpcm") and all(row["model"] < GRADED for row in rows):
        raise InputError(f"{key} is {block.model}, which needs thresholds. Add them.")
    slopes = {row.get("a", 1) for row in rows if MODELS[row["model"]] == "1pl"}
    if len(slopes) > 1 or (slopes and isinstance(filled.get("a"), list | DistributionRecipe)):
        raise InputError(f"{key} has 1pl items with different slopes. Give one a, or use 2pl.")


def _as_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    keys = sorted({key for row in rows for key in row} - {"categories"})
    columns = {key: [row.get(key, _neutral(key)) for row in rows] for key in keys}
    return {key: values for key, values in columns.items() if set(values) != {_neutral(key)}}


def _neutral(column: str) -> int | None:
    """Give the value with which a column can be left out, if there is one."""
    return None if column == "model" or column[1:].isdigit() else usual_value(column)


def _absent_slopes(table: ItemRows, block: Block) -> list[str]:
    problems = []
    if any("a" in row for row in table.rows):
        for row, place in zip(table.rows, table.places, strict=True):
            if "a" not in row and row.get("model", block.model) != "1pl":
                problems.append(f"{place} has no a, though other rows do. Fill it in.")
    return problems


def _fill_columns(block: Block, table: ItemRows, count: int, key: str) -> dict[str, Any]:
    """Give the parameters that the block sets for all of its items."""
    present = {column for row in table.rows for column in row}
    present |= {"b", "d"} if present & {"b", "d"} else set()
    present |= {"b", "d", *_STEP_KEYS} if present & _STEP_KEYS.keys() else set()
    for first, second in product(("b", "thresholds"), ("d", "intercepts")):
        if len(block.given(first, second)) == 2:
            raise InputError(f"{key} has both {first} and {second}. Keep one.")
    filled: dict[str, Any] = {}
    for column in block.given(
        *_BLOCK_PARAMETERS, "trait", "compensatory", *block.model_extra or ()
    ):
        given = getattr(block, column)
        if column in present:
            raise InputError(f"{key}.{column} is also given by the rows of {key}. Keep one.")
        if column in _STEP_KEYS:
            for step, value in enumerate(given, 1):
                name = f"{_STEP_KEYS[column]}{step}"
                filled[name] = per_item(value, count, f"{key}.{column}[{step}]")
        elif column == "trait":
            traits = given if isinstance(given, list) else [given]
            for trait in sorted(set(traits) - {ABILITY}):
                is_own = [int(each == trait) for each in traits]
                filled[f"{trait}_own"] = per_item(is_own, count, f"{key}.trait")
        elif column == "compensatory":
            filled["noncompensatory"] = int(not given)
        else:
            filled[column] = per_item(given, count, f"{key}.{column}")
    return {column: values for column, values in filled.items() if values != _neutral(column)}
