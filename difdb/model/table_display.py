"""A table as a console or a notebook shows it: cut when long, with its notes."""

import re
import shutil
from collections.abc import Sequence
from html import escape
from typing import Any

MOST_ROWS = 30
"""A longer table shows only its first and last few."""

_HEAD, _TAIL = 12, 5
_MOST_COLUMNS = 60
_MOST_NOTES = 12
_LONGEST_TEXT = 60
_GAP = "  "
# Line breaks, terminal codes, marks that reorder text, and what XML cannot hold.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]+")

Rows = Sequence[Sequence[Any]]


def display(value: Any) -> str:
    """Give a value as people read it: on one line, with floats to four significant digits."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 9999.5 <= abs(value) < 1e15 else f"{value + 0:.4g}"
    return _CONTROLS.sub(" ", str(value))


def text_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shown_rows(rows: Rows) -> Rows:
    return rows if len(rows) <= MOST_ROWS else [*rows[:_HEAD], *rows[-_TAIL:]]


class Excerpt:
    def __init__(
        self, columns: Sequence[str], shown: Rows, row_count: int, notes: Sequence[str]
    ) -> None:
        """`shown` has the rows that `shown_rows` picks of the `row_count`."""
        self._columns: list[list[str]] = []
        """Each has its name first."""
        self._is_numeric = []
        for index, name in enumerate(columns[:_MOST_COLUMNS]):
            values = [row[index] for row in shown]
            self._is_numeric.append(not any(isinstance(value, str) for value in values))
            self._columns.append([_cell(value) for value in (name, *values)])
            if len(shown) < row_count:
                self._columns[-1].insert(1 + _HEAD, "...")
        self._footer = [display(note) for note in notes[:_MOST_NOTES]]
        if len(notes) > _MOST_NOTES:
            self._footer.append(f"{len(notes) - _MOST_NOTES:,} more notes are in .notes.")
        size = f"{row_count:,} rows, {len(columns):,} columns"
        if len(shown) < row_count or len(columns) > _MOST_COLUMNS:
            self._footer.insert(0, f"[{size}; .to_pandas() has them all]")
        elif not row_count:
            self._footer.insert(0, f"[{size}]")

    def as_text(self) -> str:
        """Columns that do not fit go on below, as in R."""
        room = shutil.get_terminal_size((120, 0)).columns
        blocks: list[list[list[str]]] = []
        used = room
        for cells, to_the_right in zip(self._columns, self._is_numeric, strict=True):
            width, padded = max(map(text_width, cells)), []
            for text in cells:
                padding = " " * (width - text_width(text))
                padded.append(padding + text if to_the_right else text + padding)
            if used + width > room:
                blocks.append([])
                used = 0
            blocks[-1].append(padded)
            used += width + len(_GAP)
        parts = [
            "\n".join(_GAP.join(line).rstrip() for line in zip(*block, strict=True))
            for block in blocks
        ]
        return "\n".join(filter(None, ["\n\n".join(parts), *self._footer]))

    def as_html(self) -> str:
        lines = []
        for number, line in enumerate(zip(*self._columns, strict=True)):
            tag, cells = "td" if number else "th", ""
            for text, to_the_right in zip(line, self._is_numeric, strict=True):
                side = "right" if to_the_right else "left"
                cells += f'<{tag} style="text-align: {side}">{escape(text)}</{tag}>'
            lines.append(f"<tr>{cells}</tr>")
        table = f"<thead>{''.join(lines[:1])}</thead>\n<tbody>{''.join(lines[1:])}</tbody>"
        notes = "".join(f"<p>{escape(note)}</p>\n" for note in self._footer)
        # Jupyter would set what stands between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">\n<table>{table}</table>\n{notes}</div>'


def _cell(value: Any) -> str:
    text = display(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."
