"""The [test] table as the simulator's recipe: blocks of items, their names and their forms."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise, product
from typing import Any

from difdb.design import limits
from difdb.design.item_rows import ItemRows, Surroundings, locations_of
from difdb.design.language import Block, Test
from difdb.design.parameters import per_item, read_drawn, squeeze
from difdb.design.testlets import Testlets
from difdb.design.validation import canonical, collecting, digest, list_problems, show, validate
from difdb.errors import InputError, suggest
from difdb.model.item_names import ItemNames
from difdb.model.items import usual_value
from difdb.model.recipes import BlockRecipe, DistributionRecipe, TestRecipe, as_json
from difdb.simulate.assembly import settle_blocks
from difdb.simulate.item_draws import DECIMALS, GRADED, MODELS
from difdb.simulate.streams import Draws
from difdb.simulate.traits import ABILITY

ONLY_BLOCK = "test"
_STEP_KEYS = {"thresholds": "b", "intercepts": "d"}
_BLOCK_PARAMETERS = ("a", "b", "c", "d", "u", "nuisance_a", *_STEP_KEYS)
_NO_NUMBERS = ("item", "block", "model", "trait", "compensatory", "testlet", "b", "d", *_STEP_KEYS)


@dataclass(frozen=True, eq=False)
class ItemList:
    """A study's items before any dealing into forms."""

    names: list[str]
    labels: list[str]
    """Each item's block."""
    categories: list[int]
    forms: list[list[int]]

    @cached_property
    def identity(self) -> str:
        return digest([self.names, self.labels, self.categories, self.forms])

    def find(self, items: Sequence[int | str], key: str, among: Sequence[int] = ()) -> list[int]:
        """Give the indices of items named, or counted from 1 within `among` or the whole test."""
        among = among or range(len(self.names))
        known = [self.names[index] for index in among]
        found, names = [], ItemNames(known)
        for item in items:
            index = names.find(item)
            if index is None and isinstance(item, int):
                raise InputError(f"{key} has position {item}. Use 1 to {len(among)}.")
            if index is None:
                raise InputError(
                    f"{key} has no item {item!r} to choose. {suggest(str(item), known)}"
                )
            found.append(among[index])
        if len(set(found)) < len(found):
            twice = self.names[Counter(found).most_common(1)[0][0]]
            raise InputError(f"{key} has item {twice} twice. Remove one.")
        return found


@dataclass(frozen=True, eq=False)
class TestPlan:
    """A test before any `dif` entry, with what is drawn once for the study already drawn."""

    items: ItemList
    models: list[str | None]
    """Each item's model; None where a bank has several."""
    recipe: TestRecipe
    declared: dict[str, Any]


@dataclass(frozen=True)
class _Planned:
    recipe: BlockRecipe
    names: list[str | None]
    labels: list[str]
    categories: list[int]
    models: list[str | None]
    forms: int


def plan_test(test: Test, study: str) -> TestPlan:
    """Resolve the test of one cell. `study` is the source of what is drawn once."""
    testlets = Testlets()
    if test.blocks is None:
        blocks = [_plan_block(test, ONLY_BLOCK, "test", test.scale, testlets)]
    elif beside := test.given(*Block.model_fields, *test.model_extra or ()):
        raise InputError(f"test has both blocks and {beside[0]}. Move {beside[0]} into a block.")
    else:
        present = {name: block for name, block in test.blocks.items() if block.count != 0}
        blocks = [
            _plan_block(block, name, f"test.blocks.{name}", test.scale, testlets)
            for name, block in present.items()
        ]
    items = ItemList(
        names=_name_items(blocks, by_block=test.blocks is not None),
        labels=[label for block in blocks for label in block.labels],
        categories=[count for block in blocks for count in block.categories],
        forms=_deal(blocks, study),
    )
    recipes = [block.recipe for block in blocks]
    return TestPlan(
        items=items,
        models=[model for block in blocks for model in block.models],
        recipe=TestRecipe(
            scale=test.scale,
            blocks=settle_blocks(recipes, "study", study),
            names=items.names,
            labels=items.labels,
            forms=items.forms,
            steps=max(items.categories) - 1,
        ),
        declared={"scale": canonical(test.scale), "blocks": [_declare(each) for each in blocks]},
    )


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


def _plan_block(block: Block, name: str, key: str, scale: float, testlets: Testlets) -> _Planned:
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
    drawn = read_drawn(block, key, random=bool(block.bank or random_columns))
    steps = tuple([column for column in filled if column[1:].isdigit()])
    sort = steps if block.model == "grm" and set(steps) & set(random_columns) else ()
    models: list[str | None] = [MODELS[row["model"]] for row in rows]
    if not block.bank:
        columns = {column: squeeze(values) for column, values in listed.items()} | filled
        recipe = BlockRecipe(name, count, columns, sort=sort, drawn=drawn)
        names = [row.get("item") for row in table.rows]
        labels = [row.get("block", name) for row in table.rows]
        return _Planned(recipe, names, labels, categories, models, block.forms)
    if len(set(categories)) > 1:
        raise InputError(
            f"{key}.bank mixes items of {min(categories)} and {max(categories)} categories. "
            "Use a block, with its own bank, for each."
        )
    sources = [row.get("item", str(number)) for number, row in enumerate(table.rows, 1)]
    recipe = BlockRecipe(name, count, filled, listed | {"source": sources}, sort, drawn)
    model = models[0] if len(set(models)) == 1 else None
    return _Planned(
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
            f"{place} has no difficulty. Give b, or thresholds for an ordered item. If a file has "
            'them under other names, say so, as in { file = "...", columns = { b = "..." } }.'
        )
    if steps and model not in ("grm", "gpcm"):
        raise InputError(
            f'{place} has thresholds, so it needs model = "grm" or "gpcm", whichever they were '
            "estimated for. A table with both needs a column model."
        )
    if not steps and model in ("grm", "gpcm"):
        if "model" in row:
            raise InputError(f"{place} is {model}, which needs thresholds. Add them.")
        model = None  # a binary row in a table of mixed formats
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
    """Check a stated model against the parameters given, or name the binary one that has them."""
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


def _name_items(blocks: Sequence[_Planned], *, by_block: bool) -> list[str]:
    names = [
        name or (f"{block.recipe.name}_{number}" if by_block else str(number))
        for block in blocks
        for number, name in enumerate(block.names, 1)
    ]
    if len(names) < 2:
        raise InputError(f"test has {len(names)} item(s). Give at least 2.")
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"test has two items named {twice!r}. Give each its own name.")
    return names


def _deal(blocks: Sequence[_Planned], study: str) -> list[list[int]]:
    counts = {block.forms for block in blocks} - {1}
    if len(counts) > 1:
        raise InputError(
            f"test.blocks are dealt into {min(counts)} and {max(counts)} forms. Use one."
        )
    forms: list[list[int]] = [[] for _ in range(max(counts, default=1))]
    start = 0
    for block in blocks:
        name, count = block.recipe.name, block.recipe.count
        if block.forms > count:
            raise InputError(
                f"The block {name} has {count} items for {block.forms} forms. Use fewer."
            )
        order = list(range(count))
        if block.forms > 1:
            order = Draws([study]).sample(f"deal/{name}", count, count)[0].tolist()
        for index, form in enumerate(forms):
            form += sorted(start + item for item in order[index % block.forms :: block.forms])
        start += count
    lengths = [len(form) for form in forms]
    if min(lengths) < 2:
        raise InputError("test has a form of 1 item. Use fewer forms.")
    advice = "Use fewer items."
    limits.check_limit(max(lengths), limits.FORM_ITEMS, "test has {} items in a form", advice)
    limits.check_limit(sum(lengths), limits.POSITIONS, "test has {} items over all forms", advice)
    return forms


def _declare(block: _Planned) -> dict[str, Any]:
    """Describe a block briefly, and alike however the file spells it."""
    recipe = as_json(block.recipe)
    declared: dict[str, Any] = {
        key: recipe[key] for key in ("name", "count", "drawn") if key in recipe
    }
    listed = {"item": block.names} if any(block.names) else {}
    if set(block.labels) != {recipe["name"]}:
        listed["block"] = list(block.labels)
    for column, values in _without_binary_models(recipe["columns"]).items():
        (listed if isinstance(values, list) else declared)[column] = values
    declared |= {column: f"list {digest(values)[:16]}" for column, values in listed.items()}
    if "bank" in recipe:
        declared["bank"] = f"table {digest(_without_binary_models(recipe['bank']))[:16]}"
    return declared | ({"forms": block.forms} if block.forms > 1 else {})


def _without_binary_models(columns: dict[str, Any]) -> dict[str, Any]:
    """1pl, 2pl and 3pl only label the parameters; grm and gpcm decide the responses."""
    codes = columns.get("model", [])
    models = [
        MODELS[x] if x >= GRADED else None for x in (codes if isinstance(codes, list) else [codes])
    ]
    others = {column: values for column, values in columns.items() if column != "model"}
    return others | ({"model": squeeze(models)} if any(models) else {})
