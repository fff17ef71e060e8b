"""Item tables, from a file or inline."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from difdb.design import limits
from difdb.design.parameters import Number
from difdb.design.validation import (
    Section,
    canonical,
    collecting,
    digest,
    either,
    list_problems,
    located,
    show,
    trait_keys,
    validate,
)
from difdb.errors import InputError, suggest

if TYPE_CHECKING:
    from difdb.files import ItemTable

_STEP_COLUMNS = {
    key: [f"{letter}{step}" for step in range(1, limits.CATEGORIES)]
    for key, letter in (("thresholds", "b"), ("intercepts", "d"))
}
STEPS = Field(min_length=1, max_length=limits.CATEGORIES - 1)
Model = Literal["1pl", "2pl", "3pl", "4pl", "grm", "gpcm"]
Text = Annotated[str, Field(min_length=1, max_length=100)]


class Row(Section):
    """A row of an item table. Give one of b, thresholds, d and intercepts."""

    model_config = trait_keys("a|b|d", "As in a block.")
    __pydantic_extra__: dict[str, Number] = Field(init=False)

    item: Text | None = None
    """The item's name. By default its position, after the block's name if there are blocks."""
    block: Text | None = None
    """The block to report the item under, such as a subtest."""
    model: Model | None = None
    """Overrides the block's model."""
    a: Annotated[float, Field(ge=0, le=100)] | None = None
    """The slope."""
    b: Number | None = None
    """The difficulty."""
    c: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The lower asymptote."""
    u: Annotated[float, Field(gt=0, le=1)] | None = None
    """The upper asymptote."""
    thresholds: Annotated[list[Number], STEPS] | None = None
    """The steps of a polytomous item. In a file, the columns b1, b2 and so on."""
    d: Number | None = None
    """The intercept, where the logit is D (a theta + d)."""
    intercepts: Annotated[list[Number], STEPS] | None = None
    """In a file, d1, d2 and so on. For gpcm, category k has the logit D (k a theta + dk)."""
    nuisance_a: Number | None = None
    """The slope on the nuisance trait."""
    trait: Text | None = None
    """The trait that a and b are on. By default `ability`."""
    compensatory: bool | None = None
    """As in a block."""
    testlet: Text | None = None
    """A name that the items of one testlet share."""
    testlet_sd: Annotated[float, Field(ge=0, le=100)] | None = None
    """The SD of the testlet effect."""
    a_difference: Number | None = None
    """Added to a in the focal groups."""
    b_difference: Number | None = None
    """Added to b in the focal groups."""


class TableFile(Section):
    """A file of item parameters, and what its columns do not tell."""

    file: str
    """The file's name."""
    columns: Annotated[Any, either(table=dict[str, str], list=list[str])] | None = None
    """The file's name for each of ours, as { a = "slope" }; or all columns' names, in order."""
    ignore: list[str] = Field(default=[])
    """Columns that are not parameters, though they look like some."""
    convention: Literal["thresholds", "intercepts", "offsets", "deviations"] | None = None
    """What the numbered columns are. Offsets are taken from b, and deviations added to it."""
    group: Annotated[Any, either(number=int, text=str)] | None = None
    """Whose parameters to take, of a calibration with several groups."""
    scale: Annotated[float, Field(gt=0, le=10)] | None = None
    """The D that the slopes are for, if not that of the program whose columns they have."""
    sheet: str | None = None
    """The sheet of a workbook, or the object of an .rda file."""
    encoding: str | None = None
    """Of a text file that is not in UTF-8, UTF-16 or Windows-1252."""


class ItemRows:
    """A checked item table. Each row has only the keys given, and a place for messages."""

    def __init__(
        self, rows: Sequence[dict[str, Any]], places: Sequence[str], scale: float | None = None
    ) -> None:
        self.rows, self.places, self.scale = rows, places, scale

    @cached_property
    def digest(self) -> str:
        return digest(self.rows)

    def check_scale(self, scale: float, key: str) -> None:
        """Refuse a test's D if the file's slopes are known to be for another."""
        if self.scale is not None and abs(self.scale - scale) > 0.005:
            raise InputError(
                f"{key} has the columns of a program whose slopes are for D = {self.scale:g}, but "
                f"test.scale is {scale:g}. Set scale = {self.scale:g}. Only if you have rescaled "
                f'the slopes yourself, write {{ file = "...", scale = {scale:g} }}.'
            )


@dataclass(frozen=True)
class Surroundings:
    """What a table's block says, so that the table is read and checked in its light."""

    model: str | None = None
    parameters: Collection[str] = ()
    check_row: Callable[[dict[str, Any], str], Any] | None = None
    traits: Collection[str] = ()
    """Those that the design declares."""


def read_rows(given: Any, folder: Path, key: str, around: Surroundings) -> ItemRows:
    """Check a list of rows, or read the file that `given` names. A refusal has every problem."""
    if isinstance(given, ItemRows):
        return given
    problems: list[str] = []
    unfinished: Collection[int] = ()
    note = scale = None
    if isinstance(given, str | dict):
        file = validate(TableFile, {"file": given} if isinstance(given, str) else given, key)
        table = _read_file(file, folder, key, around)
        rows, places, problems = table.rows, table.places, table.problems
        unfinished, note, scale = table.unfinished, table.note, file.scale or table.scale
    elif isinstance(given, list) and all(isinstance(row, dict) for row in given):
        rows, places = given, [f"{key}[{number}]" for number in range(1, len(given) + 1)]
    else:
        raise InputError(
            f"{key} is {show(given)}, but it should be a file's name or a list of tables such as "
            "{ a = 1.2, b = 0.5 }. For a number of items, use count."
        )
    if not rows and not problems:
        raise InputError(f"{key} has no rows. Give at least one item.")
    limits.check_limit(len(rows), limits.POSITIONS, f"{key} has {{}} rows", "Use fewer.")
    checked = {}
    for index, (row, place) in enumerate(zip(rows, places, strict=True)):
        try:
            checked[index] = _check_row(row, place)
        except InputError as error:
            problems += _faulty_values(row, place) or ([] if index in unfinished else [str(error)])
    if problems and around.check_row:  # otherwise the block finds these, in the rows that it uses
        for index in sorted(checked.keys() - unfinished):
            with collecting(problems):
                around.check_row(checked[index], places[index])
    if problems and not isinstance(given, list):
        raise InputError(f"{key}: {list_problems(problems)}{_where_to_say(problems, key, given)}")
    if problems:
        raise InputError(list_problems(problems))
    if note:
        logging.getLogger("difdb").info("%s", note)
    return ItemRows(list(checked.values()), places, scale)


def _read_file(file: TableFile, folder: Path, key: str, around: Surroundings) -> "ItemTable":
    from difdb.files.item_tables import Reading, read_item_table
    from difdb.files.item_tables.names import key_of, role_of

    further = _further_columns(around)
    for name in file.columns if isinstance(file.columns, dict) else ():
        if role_of(key_of(name)) is None and name not in (*further, "testlet"):
            known = [each for each in Row.model_fields if each not in _STEP_COLUMNS]
            advice = suggest(name, [*known, *further, "b1", "b2", "d1", "d2"])
            raise InputError(f"{key}.columns has the unknown key {name!r}. {advice}")
    reading = Reading(
        **file.model_dump(exclude={"file", "scale"}, exclude_none=True),
        model=around.model,
        given_beside=around.parameters,
        further=further,
        most_items=limits.POSITIONS,
    )
    with located(f"{key}: "):
        return read_item_table(folder / file.file, reading)


def _further_columns(around: Surroundings) -> list[str]:
    """A file's column such as trait or se_a means something only if the design gives it a use."""
    further = ["testlet_sd", "compensatory", "nuisance_b", "nuisance_d"]
    further += ["testlet"] if "testlet_sd" in around.parameters else []
    if traits := [name for name in around.traits if name != "nuisance"]:
        further += ["trait", *(f"{name}_{x}" for name in ["ability", *traits] for x in "abd")]
    return further


def _where_to_say(problems: Sequence[str], key: str, given: Any) -> str:
    settings = ("columns = ", "ignore", "convention = ")
    if isinstance(given, dict) or not any(word in text for word in settings for text in problems):
        return ""
    return f"\nSuch keys stand beside the file's name: {{ file = {show(given)}, ... }} as {key}."


def _faulty_values(row: dict[str, Any], place: str) -> list[str]:
    problems: list[str] = []
    for key, value in row.items():
        with collecting(problems):
            _validate_row({key: value}, place)
    return problems


def _validate_row(row: dict[str, Any], place: str) -> Any:
    row = row | {key: str(row[key]) for key in ("item", "testlet") if type(row.get(key)) is int}
    with located(f"{place}: "):
        return validate(Row, row, "", whole="The row")


def _check_row(row: dict[str, Any], place: str) -> dict[str, Any]:
    checked = _validate_row(row, place)
    locations = checked.given("b", "thresholds", "d", "intercepts")
    if len(locations) > 1:
        raise InputError(
            f"{place} has both {locations[0]} and {locations[1]}. If the steps count from a "
            "location, work each out and give them as thresholds; if one only repeats the other, "
            "remove it."
        )
    return dict(canonical(checked.model_dump(exclude_none=True)))


def locations_of(row: dict[str, Any], model: str | None) -> dict[str, float]:
    """Give a row's b, or its thresholds as b1, b2 and so on, from whichever form it has.

    Without a slope above 0, intercepts stay as they are: d, or d1, d2 and so on.
    """
    if not row.get("a") and row.keys() & {"d", "intercepts"}:
        intercepts = zip(_STEP_COLUMNS["intercepts"], row.get("intercepts", ()), strict=False)
        return dict(intercepts) or {"d": row["d"]}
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
