"""A reproduction laid out as the paper's tables, with both figures in each cell."""

from collections.abc import Callable

from difdb.model.labels import PrintedNames
from difdb.model.table import RowByName, Table
from difdb.report.formats import fit_to_terminal
from difdb.report.rates_layout import Sections, heading
from difdb.summarize.reproduction import Reproduction


def paper_sections(found: Reproduction, names: PrintedNames, *, fit: bool = True) -> Sections:
    """Give every titled table of a reproduction. With `fit`, wide ones are split."""
    sections = [
        *_side_by_side(found.table, names, "row", "% ours / paper", _rates),
        *_side_by_side(found.estimates, names, "row", "ours / paper", _estimates),
        *_side_by_side(found.regressions, names, "term", "ours / paper", _coefficients),
    ]
    if not fit:
        return sections
    return [(title, part) for title, table in sections for part in fit_to_terminal(table, 1)]


def _side_by_side(
    comparisons: Table, names: PrintedNames, key: str, corner: str, both: Callable[[RowByName], str]
) -> Sections:
    tables: dict[str, dict[str, dict[str, str]]] = {}
    for row in comparisons:
        cells = tables.setdefault(row["table"], {}).setdefault(row[key], {})
        column = heading(row | {"analysis": names.analysis(row["analysis"])})
        cells[column] = both(row) + (" (!)" if row["agrees"] is False else "")
    sections = []
    for title, rows in tables.items():
        columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
        body = [(_printed(text, names), *map(cells.get, columns)) for text, cells in rows.items()]
        sections.append((title, Table((corner, *columns), body)))
    return sections


def _printed(text: str, names: PrintedNames) -> str:
    """Of a row such as "n = 100, a = 0.7", or a term such as "p_difference:n"."""
    parts = []
    for part in text.split(", "):
        factors, equals, level = part.partition(" = ")
        printed = ":".join(map(names.factor, factors.split(":")))
        parts.append(f"{printed}{equals}{names.level(factors, level)}")
    return ", ".join(parts)


def _rates(row: RowByName) -> str:
    published = "-" if row["published"] is None else f"{100 * row['published']:.1f}"
    return f"{100 * row['rate']:.1f} / {published:>4}"


def _estimates(row: RowByName) -> str:
    return f"{row['estimate']:6.3f} / {row['published']:6.3f}"


def _coefficients(row: RowByName) -> str:
    decimals = 4 if abs(row["published"]) < 0.1 else 3 if abs(row["published"]) < 5 else 2
    return f"{row['estimate']:.{decimals}f} / {row['published']:.{decimals}f}"
