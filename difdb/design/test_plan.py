"""A cell's whole test before any DIF: its blocks joined, its items named, its forms dealt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from difdb.design import limits
from difdb.design.blocks import BlockPlan, plan_block
from difdb.design.language import Block, Test
from difdb.design.parameters import squeeze
from difdb.design.testlets import Testlets
from difdb.design.validation import canonical, digest
from difdb.errors import InputError, suggest
from difdb.model.item_names import ItemNames
from difdb.model.items import ONLY_BLOCK
from difdb.model.recipes import TestRecipe, as_json
from difdb.simulate.assembly import settle_blocks
from difdb.simulate.item_draws import GRADED, MODELS
from difdb.simulate.streams import Draws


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


def plan_test(test: Test, study: str) -> TestPlan:
    """Resolve the test of one cell. `study` is the source of what is drawn once."""
    testlets = Testlets()
    if test.blocks is None:
        blocks = [plan_block(test, ONLY_BLOCK, "test", test.scale, testlets)]
    elif beside := test.given(*Block.model_fields, *test.model_extra or ()):
        raise InputError(f"test has both blocks and {beside[0]}. Move {beside[0]} into a block.")
    else:
        present = {name: block for name, block in test.blocks.items() if block.count != 0}
        blocks = [
            plan_block(block, name, f"test.blocks.{name}", test.scale, testlets)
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


def _name_items(blocks: Sequence[BlockPlan], *, by_block: bool) -> list[str]:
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


def _deal(blocks: Sequence[BlockPlan], study: str) -> list[list[int]]:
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


def _declare(block: BlockPlan) -> dict[str, Any]:
    """Describe a block briefly, and alike however the file spells it."""
    recipe = as_json(block.recipe)
    declared: dict[str, Any] = {
        key: recipe[key] for key in ("name", "count", "drawn") if key in recipe
    }
    listed = {"item": block.names} if any(block.names) else {}
    if set(block.labels) != {recipe["name"]}:
        listed["block"] = list(block.labels)
    for column, values in _without_dichotomous_models(recipe["columns"]).items():
        (listed if isinstance(values, list) else declared)[column] = values
    declared |= {column: f"list {digest(values)[:16]}" for column, values in listed.items()}
    if "bank" in recipe:
        declared["bank"] = f"table {digest(_without_dichotomous_models(recipe['bank']))[:16]}"
    return declared | ({"forms": block.forms} if block.forms > 1 else {})


def _without_dichotomous_models(columns: dict[str, Any]) -> dict[str, Any]:
    """1pl, 2pl and 3pl only label the parameters; grm and gpcm decide the responses."""
    codes = columns.get("model", [])
    models = [
        MODELS[x] if x >= GRADED else None for x in (codes if isinstance(codes, list) else [codes])
    ]
    others = {column: values for column, values in columns.items() if column != "model"}
    return others | ({"model": squeeze(models)} if any(models) else {})
