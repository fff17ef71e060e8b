"""Tables as text: for the terminal, and as CSV, JSON, Markdown and LaTeX."""

import csv
import json
import re
import shutil
from collections.abc import Callable
from typing import Any, TextIO

from difdb.records.table import Table

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row these would be read as arguments of the \\ before them.
        "[": "{[}",
        "*": "{*}",
    }
)


def write_table(table: Table, format: str, stream: TextIO) -> None:
    """Write `table` in one of the formats of `--format`."""
    _WRITERS[format](table, stream)


def display(value: Any) -> str:
    """Give a value as people read it: on one line, with floats to four significant digits."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", str(value))


def as_spreadsheet_text(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula, by a leading apostrophe."""
    is_formula = isinstance(value, str) and re.match(r"[=@\t\r]|[+-](?![\d.]*$)", value)
    return f"'{value}" if is_formula else value


def fit_to_terminal(table: Table, key_count: int) -> list[Table]:
    """Cut a table into as few as fit the terminal, each with the first `key_count` columns."""
    width = shutil.get_terminal_size((120, 0)).columns
    widths = [
        2 + max(len(display(value)) for value in column)
        for column in zip(table.columns, *table.rows, strict=True)
    ]
    keys = list(range(key_count))
    parts = [[*keys, key_count]]
    for index in range(key_count + 1, len(widths)):
        if sum(widths[each] for each in (*parts[-1], index)) > width + 2:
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


def _numeric_columns(table: Table) -> list[bool]:
    return [
        all(row[index] is None or re.match(r"-?\.?\d", str(row[index])) for row in table.rows)
        for index in range(len(table.columns))
    ]


def _write_terminal(table: Table, stream: TextIO) -> None:
    from rich.cells import cell_len

    # Padded by hand: a table that is fitted to the terminal would cut digits off.
    lines = [[display(value) for value in row] for row in (table.columns, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    numeric = _numeric_columns(table)
    for line in lines:
        padded = []
        for text, width, to_the_right in zip(line, widths, numeric, strict=True):
            padding = " " * (width - cell_len(text))
            padded.append(padding + text if to_the_right else text + padding)
        stream.write("  ".join(padded).rstrip() + "\n")


def _write_csv(table: Table, stream: TextIO) -> None:
    csv.writer(stream, lineterminator="\n").writerows(
        map(as_spreadsheet_text, row) for row in (table.columns, *table.rows)
    )


def _write_json(table: Table, stream: TextIO) -> None:
    rows = ",\n".join(json.dumps(row, default=str) for row in table)
    stream.write(f"[\n{rows}\n]\n")


def _write_markdown(table: Table, stream: TextIO) -> None:
    lines = [
        [re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", display(value)) for value in row]
        for row in (table.columns, *table.rows)
    ]
    lines.insert(1, ["---:" if numeric else "---" for numeric in _numeric_columns(table)])
    stream.writelines(f"| {' | '.join(line)} |\n" for line in lines)


def _write_latex(table: Table, stream: TextIO) -> None:
    header, *body = (
        " & ".join(display(value).translate(_LATEX_ESCAPES) for value in row) + r" \\"
        for row in (table.columns, *table.rows)
    )
    alignment = "".join("r" if numeric else "l" for numeric in _numeric_columns(table))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body]
    stream.write("\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""]))


_WRITERS: dict[str, Callable[[Table, TextIO], None]] = {
    "table": _write_terminal,
    "csv": _write_csv,
    "json": _write_json,
    "markdown": _write_markdown,
    "latex": _write_latex,
}
