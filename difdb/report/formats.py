"""Tables as text: for the terminal, as CSV and JSON, and cut to fit a screen or a page."""

import csv
import json
import re
import shutil
from collections.abc import Callable, Sequence
from itertools import zip_longest
from math import isfinite
from typing import Any, TextIO

from difdb.model.table import Table
from difdb.model.table_display import display as display
from difdb.model.table_display import text_width

_GAP = "  "
_NARROWEST_TEXT = 20
_MOST_KEYS = 4
_WIDEST_UNWRAPPED = 24
_FORMULA = re.compile(r"[\t\r]|\s*(?:[=@]|[+-](?![\d.]*(?:\d\.?[eE][+-]?\d+)?\Z))")
# A number, perhaps with its error and marks, or the marks alone. "2pl" and "1, 2" are text.
_FIGURE = re.compile(r"(?:< ?|[+-])?\.?\d(?!.*(?:[^\W\d_]{2}|[,;:] )).*|\W*")


def write_table(table: Table, format: str, stream: TextIO) -> None:
    """Write the rows of `table` as "table", "csv" or "json"."""
    _WRITERS[format](table, stream)


def as_spreadsheet_text(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula, by a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def numeric_columns(table: Table) -> list[bool]:
    """Whether each column holds figures, which align to the right and are never wrapped."""
    return [
        all(
            not isinstance(value := row[index], str) or _FIGURE.fullmatch(value)
            for row in table.rows
        )
        for index in range(len(table.columns))
    ]


def fit_to_terminal(table: Table, key_count: int) -> list[Table]:
    """Cut a table into as few as fit the terminal, each with the first `key_count` columns."""
    room = shutil.get_terminal_size((120, 0)).columns
    return _split(table, key_count, _widths(as_text(table)), room)


def count_keys(table: Table) -> int:
    """How many leading columns tell the rows apart; 1 if that takes more than a few."""
    counts = range(1, min(_MOST_KEYS, len(table.columns) - 1) + 1)
    return next((x for x in counts if len({tuple(row[:x]) for row in table.rows}) == len(table)), 1)


def overflows_terminal(table: Table) -> bool:
    """Whether a table is wider than the terminal even with its text wrapped. No pipe is."""
    if not (room := shutil.get_terminal_size((0, 0)).columns):
        return False
    widths = _widths(_wrapped(as_text(table), numeric_columns(table), room))
    return sum(widths) + len(_GAP) * (len(widths) - 1) > room


def page_widths(table: Table) -> list[int]:
    """How many characters each column needs on a page, where headings and long text wrap."""
    header, *body = as_text(table)
    widths = []
    for index, is_number in enumerate(numeric_columns(table)):
        longest = max((text_width(row[index]) for row in body), default=0)
        word = min(_WIDEST_UNWRAPPED, max(map(text_width, header[index].split()), default=0))
        widths.append(max(word, longest if is_number else min(longest, _WIDEST_UNWRAPPED)))
    return widths


def fit_to_page(table: Table, key_count: int, width: int) -> list[Table]:
    """Cut a table into as few as fit a page of `width` characters, each with the key columns."""
    return _split(table, key_count, page_widths(table), width)


def _split(table: Table, key_count: int, needs: Sequence[int], width: int) -> list[Table]:
    widths = [len(_GAP) + each for each in needs]
    keys = list(range(key_count))
    parts = [keys.copy()]
    for index in range(key_count, len(widths)):
        needed = sum(widths[each] for each in (*parts[-1], index)) - len(_GAP)
        if needed > width and parts[-1] != keys:
            parts.append(keys.copy())
        parts[-1].append(index)
    return [
        Table(
            tuple(table.columns[index] for index in part),
            [[row[index] for index in part] for row in table.rows],
            table.notes if part is parts[-1] else (),
        )
        for part in parts
    ]


def as_text(table: Table) -> list[Sequence[str]]:
    return [[display(value) for value in row] for row in (table.columns, *table.rows)]


def _widths(lines: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(text_width, column)) for column in zip(*lines, strict=True)]


def _write_terminal(table: Table, stream: TextIO) -> None:
    # Padded by hand: rich fits a table by cutting digits off, and takes seconds over long ones.
    lines, numeric = as_text(table), numeric_columns(table)
    if room := shutil.get_terminal_size((0, 0)).columns:  # in a pipe, a row stays on one line
        lines = _wrapped(lines, numeric, room)
    widths = _widths(lines)
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        padded = []
        for text, width, to_the_right in zip(line, widths, numeric, strict=True):
            padding = " " * (width - text_width(text))
            padded.append(padding + text if to_the_right else text + padding)
        stream.write(_GAP.join(padded).rstrip() + "\n")


def _wrapped(lines: list[Sequence[str]], numeric: list[bool], room: int) -> list[Sequence[str]]:
    """Narrow the widest columns of text until the table fits, breaking only between words."""
    natural = _widths(lines)
    excess = sum(natural) + len(_GAP) * (len(natural) - 1) - room
    if excess <= 0:
        return lines
    floors = {
        index: max(
            _NARROWEST_TEXT,
            text_width(column[0]),
            *(text_width(word) for text in set(column) for word in text.split(" ")),
        )
        for index, column in enumerate(zip(*lines, strict=True))
        if not numeric[index]
    }
    widths = natural.copy()
    for _ in range(excess):
        if not (loose := [index for index, floor in floors.items() if widths[index] > floor]):
            break
        widths[max(loose, key=widths.__getitem__)] -= 1
    return [part for line in lines for part in zip_longest(*map(_wrap, line, widths), fillvalue="")]


def _wrap(text: str, width: int) -> list[str]:
    """textwrap would count a wide character as one column."""
    first, *words = text.split(" ")
    lines = [first]
    for word in words:
        if text_width(lines[-1]) + 1 + text_width(word) <= width:
            lines[-1] += f" {word}"
        elif word:
            lines.append(word)
    return lines


def _write_csv(table: Table, stream: TextIO) -> None:
    # csv quotes a lone \r only if rows end in one, so they do until they are written.
    class Lines:
        def write(self, line: str) -> None:
            stream.write(line.removesuffix("\r\n") + "\n")

    csv.writer(Lines()).writerows(
        map(as_spreadsheet_text, row) for row in (table.columns, *table.rows)
    )


def _write_json(table: Table, stream: TextIO) -> None:
    def legal(value: Any) -> Any:
        return str(value) if isinstance(value, float) and not isfinite(value) else value

    rows = (dict(zip(table.columns, map(legal, row), strict=True)) for row in table.rows)
    stream.write("[\n" + ",\n".join(json.dumps(row, default=str) for row in rows) + "\n]\n")


_WRITERS: dict[str, Callable[[Table, TextIO], None]] = {
    "table": _write_terminal,
    "csv": _write_csv,
    "json": _write_json,
}
