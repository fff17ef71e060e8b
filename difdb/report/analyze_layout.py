"""The results of `analyze` for the terminal: a table of items for each method."""

from itertools import groupby
from typing import Any

from difdb.records.table import Table
from difdb.report.formats import display, overflows_terminal

_DECIMALS = {"statistic": 2, "p_value": 4, "p_holm": 3, "p_bh": 3, "effect": 3, "effect_se": 3}
_EXTRAS = ("p_holm", "p_bh", "class")

Columns = dict[str, list[str | None]]


def item_tables(results: Table) -> list[tuple[str, Table]]:
    """Adjusted p-values, and then classes, follow below if the terminal has no room for them."""
    names = results.columns[1 : results.columns.index("flagged") + 1]
    sections = []
    for method, found in groupby(results, key=lambda row: row["method"]):
        rows = list(found)
        cells = {
            x.replace("effect_class", "class"): [_cell(x, row[x]) for row in rows] for x in names
        }
        columns = {name: each for name, each in cells.items() if name not in _EXTRAS or any(each)}
        below: Columns = {}
        for extras in _EXTRAS[:2], _EXTRAS[2:]:
            if overflows_terminal(_table(columns)):
                below |= {name: columns.pop(name) for name in extras if name in columns}
        flagged = sum(row["flagged"] for row in rows)
        sections.append(
            (f"{display(method)}: {flagged} of {len(rows)} items flagged", _table(columns))
        )
        if below:
            sections.append(("", _table({"item": columns["item"], **below})))
    return sections


def _table(columns: Columns) -> Table:
    return Table(tuple(columns), list(zip(*columns.values(), strict=True)))


def _cell(name: str, value: Any) -> str | None:
    if name == "flagged":
        return "yes" if value else "no"
    if value is None:
        return None
    if name not in _DECIMALS or abs(value) >= 1e6:
        return display(value)
    smallest = 10.0 ** -_DECIMALS[name]
    if name.startswith("p_") and value < smallest:
        return f"<{smallest:.{_DECIMALS[name]}f}".replace("0.", ".")
    return f"{value:.{_DECIMALS[name]}f}"
