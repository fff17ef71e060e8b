"""The results of `analyze` for the terminal: a table of items for each method."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from difdb.model.table import RowByName, Table
from difdb.report.formats import display, overflows_terminal

_DECIMALS = {"statistic": 2, "p_value": 4, "p_holm": 3, "p_bh": 3, "effect": 3, "effect_se": 3}
_EXTRAS = ("p_holm", "p_bh", "class")

ShownColumns = dict[str, list[str | None]]


def title_of(row: RowByName) -> str:
    """Name a row's method and, if that goes by pairs, its focal group."""
    focal = "" if row.get("focal") is None else f", focal group {display(row['focal'])}"
    return f"{display(row['method'])}{focal}"


def was_tested(row: RowByName) -> bool:
    """A method without p-values has a verdict where its status is ok."""
    return bool(row["p_value"] is not None or row["status"] == "ok" or row["flagged"])


def why_untested(rows: Sequence[RowByName]) -> str:
    """Count the items without a test by their status, as in "2 constant_item"."""
    counts = Counter(row["status"] for row in rows if not was_tested(row))
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def item_tables(results: Table, *, fit: bool = True) -> list[tuple[str, Table]]:
    """With `fit`, adjusted p-values and then classes follow below if the terminal lacks room."""
    names = results.columns[results.columns.index("item") : results.columns.index("flagged") + 1]
    sections = []
    for title, found in groupby(results, key=title_of):
        rows = list(found)
        cells = {x.replace("effect_class", "class"): [_cell(x, row) for row in rows] for x in names}
        columns = {name: each for name, each in cells.items() if name not in _EXTRAS or any(each)}
        below: ShownColumns = {}
        for extras in _EXTRAS[:2], _EXTRAS[2:]:
            if fit and overflows_terminal(_table(columns)):
                below |= {name: columns.pop(name) for name in extras if name in columns}
        sections.append((f"{title}: {_count_flags(rows)}", _table(columns)))
        if below:
            sections.append(("", _table({"item": columns["item"], **below})))
    return sections


def _count_flags(rows: Sequence[RowByName]) -> str:
    flagged, tested = sum(row["flagged"] for row in rows), sum(map(was_tested, rows))
    if tested == len(rows):
        return f"{flagged} of {tested} items flagged"
    if tested == 0:
        return f"none of the {len(rows)} items could be tested"
    return f"{flagged} of {tested} tested items flagged; {len(rows) - tested} not tested"


def _table(columns: ShownColumns) -> Table:
    return Table(tuple(columns), list(zip(*columns.values(), strict=True)))


def _cell(name: str, row: RowByName) -> str | None:
    value = row[name]
    if name == "flagged":
        if not was_tested(row):
            return None
        return "yes" if value else "no"
    if value is None:
        return None
    if name not in _DECIMALS or abs(value) >= 1e6:
        return display(value)
    smallest = 10.0 ** -_DECIMALS[name]
    if name.startswith("p_") and value < smallest:
        return f"<{smallest:.{_DECIMALS[name]}f}".replace("0.", ".")
    return f"{value:.{_DECIMALS[name]}f}"
