"""The table of studies as people read it, once or again and again."""

import io
import sys
from collections.abc import Iterable
from datetime import timedelta

from difdb.cli.shared import print_table
from difdb.model.choices import TableFormat
from difdb.model.table import Table
from difdb.report.formats import write_table

_ALWAYS = ("study", "state", "conditions", "done", "failed", "pending", "percent")


def print_status(table: Table, format: TableFormat) -> None:
    print_table(_for_people(table) if format == "table" else table, format)


def _for_people(table: Table) -> Table:
    """Only the columns that say something, with times and marks in words."""
    if "seconds_left" not in table.columns:
        return table
    rows = []
    for row in table:
        marks = [name for name in ("locked", "excluded") if row.pop(name)]
        row["state"] = ", ".join([row["state"], *marks])
        speed, seconds = row["per_second"], row["seconds_left"]
        row["per_second"] = speed and (f"{speed:,.0f}" if speed >= 100 else f"{speed:.3g}")
        row["seconds_left"] = seconds and str(timedelta(seconds=seconds))
        rows.append(row)
    names = [x for x in table.columns if x in _ALWAYS or any(row.get(x) for row in rows)]
    heading = tuple("time_left" if name == "seconds_left" else name for name in names)
    return Table(heading, [[row[name] for name in names] for row in rows], table.notes)


def print_again_and_again(tables: Iterable[Table], format: TableFormat) -> None:
    """In a terminal each table takes the place of the last. Elsewhere it follows, if it differs."""
    if format == "table" and sys.stdout.isatty():
        _redraw(tables)
        return
    last = None
    for table in tables:
        if table != last:
            print_status(last := table, format)


def _redraw(tables: Iterable[Table]) -> None:
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False) as screen:
        for table in tables:
            text = io.StringIO()
            write_table(_for_people(table), "table", text)
            screen.update(Text(text.getvalue() + "\n".join(table.notes)), refresh=True)
