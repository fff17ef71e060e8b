"""Item tables, from a file or inline."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from difdb.design import limits
from difdb.design.validation import Part, canonical, digest, located, show, validate
from difdb.design.values import Number
from difdb.errors import InputError

_STEP_COLUMNS = {
    key: [f"{letter}{step}" for step in range(1, limits.CATEGORIES)]
    for key, letter in (("thresholds", "b"), ("intercepts", "d"))
}
_TEXTS = ("item", "block", "model")
STEPS = Field(min_length=1, max_length=limits.CATEGORIES - 1)
Model = Literal["1pl", "2pl", "3pl", "grm", "gpcm"]
Text = Annotated[str, Field(min_length=1, max_length=100)]


class Row(Part):
    """A row of an item table. Give one of b, thresholds, d and intercepts."""

    item: Text | None = None
    """The item's name. By default its position, after the block's name if there are blocks."""
    block: Text | None = None
    """The block to report the item under, such as a subtest."""
    model: Model | None = None
    """Overrides the block's model."""
    a: Annotated[float, Field(gt=0, le=100)] | None = None
    """The slope."""
    b: Number | None = None
    """The difficulty."""
    c: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The lower asymptote."""
    thresholds: Annotated[list[Number], STEPS] | None = None
    """The steps of an ordered item. In a file, the columns b1, b2 and so on."""
    d: Number | None = None
    """The intercept, where the logit is D (a theta + d)."""
    intercepts: Annotated[list[Number], STEPS] | None = None
    """In a file, d1, d2 and so on. For gpcm, category k has the logit D (k a theta + dk)."""
    nuisance_a: Number | None = None
    """The slope on the nuisance trait."""
    a_difference: Number | None = None
    """Added to a in the focal groups."""
    b_difference: Number | None = None
    """Added to b in the focal groups."""


class Rows:
    """A checked item table. Each row has only the keys given, and a place for messages."""

    def __init__(self, rows: Sequence[dict[str, Any]], places: Sequence[str]) -> None:
        self.rows, self.places = rows, places

    @cached_property
    def digest(self) -> str:
        return digest(self.rows)


def read_rows(given: Any, folder: Path, key: str) -> Rows:
    """Check a list of rows, or read the file that `given` names."""
    if isinstance(given, Rows):
        return given
    if isinstance(given, str):
        with located(f"{key}: "):
            rows, places = _read_file(folder / given)
    elif isinstance(given, list) and all(isinstance(row, dict) for row in given):
        rows, places = given, [f"{key}[{number}]" for number in range(1, len(given) + 1)]
    else:
        raise InputError(
            f"{key} is {show(given)}, but it should be a file's name or a list of tables such as "
            "{ a = 1.2, b = 0.5 }. For a number of items, use count."
        )
    if not rows:
        raise InputError(f"{key} has no rows. Give at least one item.")
    limits.check_limit(len(rows), limits.POSITIONS, f"{key} has {{}} rows", "Use fewer.")
    return Rows([_check_row(row, place) for row, place in zip(rows, places, strict=True)], places)


def _read_file(path: Path) -> tuple[list[dict[str, Any]], list[str]]:
    from difdb.files import read_item_table

    plain = [key for key in Row.model_fields if key not in (*_TEXTS, *_STEP_COLUMNS)]
    steps = [name for names in _STEP_COLUMNS.values() for name in names]
    table = read_item_table(path, numbers=[*plain, *steps], texts=_TEXTS)
    rows: list[dict[str, Any]] = [dict(row) for row in table.rows]
    for index, row in enumerate(rows):
        if "model" in row:
            row["model"] = row["model"].lower()
        for key, names in _STEP_COLUMNS.items():
            if present := [name for name in names if name in row]:
                if present != names[: len(present)]:
                    gap = next(name for name in names if name not in row)
                    raise InputError(
                        f"{table.where(index)} has {present[-1]} but no {gap}. Add it."
                    )
                row[key] = [row.pop(name) for name in present]
    return rows, [table.where(index) for index in range(len(rows))]


def _check_row(row: dict[str, Any], place: str) -> dict[str, Any]:
    if type(row.get("item")) is int:
        row = row | {"item": str(row["item"])}
    with located(f"{place}: "):
        checked = validate(Row, row, "", whole="The row")
    locations = checked.given("b", "thresholds", "d", "intercepts")
    if len(locations) > 1:
        raise InputError(f"{place} has both {locations[0]} and {locations[1]}. Keep one.")
    if checked.given("d", "intercepts") and checked.a is None:
        raise InputError(f"{place} has an intercept but no a. Add the slope.")
    return dict(canonical(checked.model_dump(exclude_none=True)))


def locations_of(row: dict[str, Any], model: str | None) -> dict[str, float]:
    """Give a row's b, or its thresholds as b1, b2 and so on, from whichever form it has."""
    if "d" in row:
        return {"b": -row["d"] / row["a"]}
    thresholds = row.get("thresholds", [])
    if "intercepts" in row:
        steps = row["intercepts"]
        if model == "gpcm":
            steps = [later - earlier for earlier, later in pairwise([0, *steps])]
        thresholds = [-step / row["a"] for step in steps]
    named = dict(zip(_STEP_COLUMNS["thresholds"], thresholds, strict=False))
    return named | ({"b": row["b"]} if "b" in row else {})
