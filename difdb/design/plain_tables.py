"""Tables of groups and of changes to items, from a file or inline."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from difdb.design.item_rows import ItemRows, Text
from difdb.design.parameters import Number, Positive
from difdb.design.validation import (
    Section,
    canonical,
    collecting,
    list_problems,
    located,
    show,
    trait_keys,
    validate,
)
from difdb.design.value_types import ItemEntry, Size
from difdb.errors import InputError, suggest

_TEXT_COLUMNS = ("item", "group")
_OTHER_NAMES = {"n": "size", "name": "group", "country": "group"}


class GroupRow(Section):
    """A row of a table of groups."""

    group: Text | None = None
    """The group's name. In a file the column may be `name` or `country`."""
    size: Size | None = None
    """Its persons. In a file the column may be `n`."""
    mean: Number | None = None
    """The mean of its abilities."""
    sd: Positive | None = None
    """Their standard deviation."""


class ChangeRow(Section):
    """A row of a table of changes. What it leaves blank stays as it is."""

    model_config = trait_keys("a|d", "Added to the slope or the intercept on another trait.")
    __pydantic_extra__: dict[str, Number] = Field(init=False)

    item: ItemEntry
    """The item's name or position."""
    group: ItemEntry | None = None
    """The group's name or position. By default the entry's groups."""
    a: Number | None = None
    """Added to a."""
    b: Number | None = None
    """Added to b, or to every threshold."""
    c: Number | None = None
    """Added to c."""
    d: Number | None = None
    """Added to the intercept."""
    u: Number | None = None
    """Added to the upper asymptote."""
    a_ratio: Number | None = None
    """Multiplies a."""


class PlainFile(Section):
    """A file with such rows."""

    file: str
    """The file's name."""
    columns: dict[str, str] = Field(default={})
    """The file's name for each of ours, as { size = "students" }."""
    ignore: list[str] = Field(default=[])
    """Columns to pass over. Any other that is unknown is refused."""
    sheet: str | None = None
    """The sheet of a workbook, or the object of an .rda file."""
    encoding: str | None = None
    """Of a text file that is not in UTF-8, UTF-16 or Windows-1252."""


class PlainRows(ItemRows):
    """A checked table that is kept in a stored design as a table of items is."""

    ROW: ClassVar[type[Section]]

    @classmethod
    def read(cls, given: Any, key: str, folder: Path, most: int) -> "PlainRows":
        if isinstance(given, cls):
            return given
        if isinstance(given, str | dict):
            file = validate(PlainFile, {"file": given} if isinstance(given, str) else given, key)
            with located(f"{key}: "):
                rows, places = _read_file(file, folder, cls.ROW, most)
        elif isinstance(given, list) and all(isinstance(row, dict) for row in given):
            rows, places = given, [f"{key}[{number}]" for number in range(1, len(given) + 1)]
        else:
            raise InputError(
                f"{key} is {show(given)}, but it should be a file's name or a list of rows."
            )
        if not 1 <= len(rows) <= most:
            raise InputError(f"{key} has {len(rows):,} rows. Give 1 to {most:,}.")
        checked, problems = [], list[str]()
        for row, place in zip(rows, places, strict=True):
            with collecting(problems), located(f"{place}: "):
                model = validate(cls.ROW, row, "", whole="The row")
                checked.append(canonical(model.model_dump(exclude_none=True)))
        if problems:
            raise InputError(list_problems(problems))
        return cls(checked, places)


class GroupRows(PlainRows):
    ROW = GroupRow


class ChangeRows(PlainRows):
    ROW = ChangeRow


def _read_file(
    file: PlainFile, folder: Path, kind: type[Section], most: int
) -> tuple[list[dict[str, Any]], list[str]]:
    from difdb.files.cells import as_number, holds_remarks, is_absent, name_key
    from difdb.files.sheets import read_sheet

    known = list(kind.model_fields)
    expected = [*known, *_OTHER_NAMES, *file.columns.values()]
    sheet = read_sheet(folder / file.file, expected, file.sheet, encoding=file.encoding)
    numbers = sheet.columns[0].rows.tolist()
    if len(numbers) > most:
        raise InputError(f"{sheet.source} has {len(numbers):,} rows. Give at most {most:,}.")
    roles = {sheet.column(theirs): ours for ours, theirs in file.columns.items()}
    ignored = set(map(sheet.column, file.ignore))
    for column in sheet.columns:
        if column in roles or column in ignored or holds_remarks(column.name):
            continue
        name = column.name if kind.takes(column.name) else name_key(column.name)
        name = _OTHER_NAMES.get(name, name)
        if not kind.takes(name) or name in roles.values():
            raise InputError(
                f"{sheet.source} has the {'second' if kind.takes(name) else 'unknown'} column "
                f"{column.name!r}. {suggest(name, known)} To pass it over, write "
                f"{{ file = {show(file.file)}, ignore = [{show(column.name)}] }}."
            )
        roles[column] = name
    names = sheet.row_names
    if names and known[0] not in roles.values() and not all(x.isdigit() for x in names.texts if x):
        roles[names] = known[0]
    rows: list[dict[str, Any]] = [{} for _ in numbers]
    for column, name in roles.items():
        for position, row in enumerate(rows):
            text = column.text(position)
            if name in _TEXT_COLUMNS and text:  # NA may be Namibia
                row[name] = text
            elif not is_absent(text):
                is_thousands = name == "size" and re.fullmatch(r"\d{1,3}[.,]000", text)
                number = None if is_thousands else as_number(text)
                row[name] = text if number is None else canonical(number)
    places = [f"{sheet.source}, row {number}" for number in numbers]
    if kind is GroupRow:
        _check_groups(rows, places)
    return rows, places


def _check_groups(rows: Sequence[Mapping[str, Any]], places: Sequence[str]) -> None:
    from difdb.files.item_tables.items import is_summary

    columns = {name for row in rows for name in row}
    for row, place in zip(rows, places, strict=True):
        if is_summary(row.get("group", "")):
            raise InputError(
                f"{place}: {row['group']!r} looks like a summary of the groups. Remove the row, or "
                "rename the group."
            )
        if blank := sorted(columns - row.keys()):
            raise InputError(f"{place} has no {blank[0]}, though other rows do. Fill it in.")
