"""Tables of item parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from difdb.errors import InputError, suggest
from difdb.files.cells import as_number, holds_remarks, is_absent, name_key
from difdb.files.columns import Column, Sheet
from difdb.files.sheets import read_sheet

_SUMMARIES = ("total", "totals", "sum", "mean", "average", "sd", "median", "min", "max")
_NAMES_IN_R = {"a1": "a", "g": "c", "dscrmn": "a", "dffclt": "b", "gussng": "c"}  # mirt and ltm


@dataclass(frozen=True)
class ItemTable:
    """A row for each item. Keys are spelled as the caller gave them; empty cells are left out."""

    source: str
    rows: tuple[dict[str, float | str], ...]
    row_numbers: tuple[int, ...]
    """Where each row stands in the file, from 1."""

    def where(self, index: int) -> str:
        """Name `rows[index]`, for a message."""
        return f"{self.source}, row {self.row_numbers[index]}"


def read_item_table(
    path: str | Path, *, numbers: Sequence[str], texts: Sequence[str] = ("item",)
) -> ItemTable:
    """Read a table that may have the columns `numbers` and `texts`.

    Any other column but remarks is refused, since a misspelt parameter would silently take its
    default. Row names, as R writes them, serve as the column `item` where there is none.
    """
    known = {name_key(name): name for name in (*numbers, *texts)}
    table = _with_item_names(read_sheet(path, [*known.values(), *_NAMES_IN_R]), "item" in texts)
    first = table.columns[0]
    rows: list[dict[str, float | str]] = [{} for _ in first.rows]
    for column in table.columns:
        name = known.get(name_key(column.name))
        if name is None and holds_remarks(column.name):
            continue
        if name is None:
            raise _unknown_column(table.source, column.name, list(known.values()))
        for position, row in enumerate(rows):
            text = column.text(position)
            if name in numbers and not is_absent(text):
                row[name] = _number(column, position)
            elif name not in numbers and text not in ("", "NA"):
                row[name] = text
    items = ItemTable(table.source, tuple(rows), tuple(first.rows.tolist()))
    _refuse_summaries(items)
    return items


def _unknown_column(source: str, name: str, known: Sequence[str]) -> InputError:
    advice = f"Rename or remove it. {suggest(name, known)}"
    if (ours := _NAMES_IN_R.get(name_key(name))) in known:
        advice = f"Name it {ours}."
    elif name_key(name) == "u":
        advice = "Items have no upper asymptote here. Remove it."
    return InputError(f"{source} has the unknown column {name!r}. {advice}")


def _refuse_summaries(items: ItemTable) -> None:
    for index, row in enumerate(items.rows):
        if index and name_key(str(row.get("item", ""))).rstrip(":") in _SUMMARIES:
            raise InputError(
                f"{items.where(index)}: {row['item']!r} looks like a summary of the items above. "
                "Remove the row, or rename the item."
            )


def _with_item_names(table: Sheet, wanted: bool) -> Sheet:
    names = table.row_names
    if not wanted or names is None or any(name_key(each.name) == "item" for each in table.columns):
        return table
    if all(text.isdigit() for text in names.texts if text):
        return table
    return Sheet(table.source, [replace(names, name="item"), *table.columns])


def _number(column: Column, position: int) -> float:
    number = as_number(column.text(position))
    if number is None:
        raise InputError(
            f"{column.where(position)}: {column.text(position)!r} is not a number. "
            "Write it like -0.75."
        )
    return number
