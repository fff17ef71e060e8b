"""A reproduction laid out as the paper's tables, with both figures in each cell."""

from collections import defaultdict
from typing import Any

from difdb.model.table import Table
from difdb.report.formats import fit_to_terminal
from difdb.report.rates_layout import heading
from difdb.summarize.reproduction import Reproduction


def paper_sections(found: Reproduction, *, fit: bool = True) -> list[tuple[str, Table]]:
    """Give every titled table of a reproduction. With `fit`, wide ones are split."""
    return [
        *side_by_side(found.table, fit=fit),
        *_estimates_side_by_side(found.estimates, fit),
        *regressions_side_by_side(found.regressions, fit=fit),
    ]


def side_by_side(comparisons: Table, *, fit: bool = True) -> list[tuple[str, Table]]:
    tables: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for row in comparisons:
        tables[row["table"]][row["row"]][heading(row)] = _cell(row)
    return _sections(tables, "% ours / paper", fit)


def _estimates_side_by_side(estimates: Table, fit: bool) -> list[tuple[str, Table]]:
    tables: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for row in estimates:
        cell = f"{row['estimate']:6.3f} / {row['published']:6.3f}{_mark(row)}"
        tables[row["table"]][row["row"]][heading(row)] = cell
    return _sections(tables, "ours / paper", fit)


def _sections(
    tables: dict[str, dict[str, dict[str, str]]], corner: str, fit: bool
) -> list[tuple[str, Table]]:
    sections = []
    for title, rows in tables.items():
        headings = list(dict.fromkeys(name for cells in rows.values() for name in cells))
        body = [(label, *map(cells.get, headings)) for label, cells in rows.items()]
        table = Table((corner, *headings), body)
        sections += [(title, part) for part in (fit_to_terminal(table, 1) if fit else [table])]
    return sections


def regressions_side_by_side(regressions: Table, *, fit: bool = True) -> list[tuple[str, Table]]:
    tables: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for row in regressions:
        decimals = 4 if abs(row["published"]) < 0.1 else 3 if abs(row["published"]) < 5 else 2
        cell = " / ".join(f"{row[each]:.{decimals}f}" for each in ("estimate", "published"))
        tables[row["table"]][row["term"]][heading(row)] = cell + _mark(row)
    return _sections(tables, "ours / paper", fit)


def _mark(row: dict[str, Any]) -> str:
    return " (!)" if row["agrees"] is False else ""


def _cell(row: dict[str, Any]) -> str:
    published = "-" if row["published"] is None else f"{100 * row['published']:.1f}"
    return f"{100 * row['rate']:.1f} / {published:>4}{_mark(row)}"
