"""Rates laid out as a paper has them: percent, with analyses across."""

from typing import Any

from difdb.records.table import Table
from difdb.report.formats import display, fit_to_terminal

_TITLES = {"detection": "Detection", "false_positive": "False positives"}


def paper_tables(rates: Table) -> list[tuple[str, Table]]:
    """Give titled tables, one for each study and kind."""
    by = rates.columns[1 : rates.columns.index("analysis")]
    sections: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in rates:
        sections.setdefault((row["study"], row["kind"]), []).append(row)
    tables = []
    for (study, kind), rows in sections.items():
        title = f"{study}: {_TITLES[kind]}, % (Monte Carlo error)"
        tables += [(title, each) for each in fit_to_terminal(_pivot(rows, by), len(by))]
    return tables


def _pivot(rows: list[dict[str, Any]], by: tuple[str, ...]) -> Table:
    cells: dict[str, dict[tuple[Any, ...], str]] = {}
    alphas = list(dict.fromkeys(row["alpha"] for row in rows))
    for row in sorted(rows, key=lambda row: alphas.index(row["alpha"])):
        cells.setdefault(heading(row), {})[tuple(row[column] for column in by)] = _rate(row)
    for row in rows:
        if row.get("mean_effect") is not None:
            effect = _with_error(row["mean_effect"], row["effect_mcse"], 3)
            cells.setdefault(f"{row['analysis']} effect", {})[tuple(map(row.get, by))] = effect
    keys = dict.fromkeys(tuple(row[column] for column in by) for row in rows)
    notes = tuple(
        note
        for column, note in (
            ("undefined", "* has undefined tests, which count as not flagged."),
            ("failed", "! has analyses that raised an error, which are left out."),
        )
        if any(row[column] for row in rows)
    )
    body = [(*key, *(column.get(key) for column in cells.values())) for key in keys]
    return Table((*by, *cells), body, notes)


def heading(row: dict[str, Any]) -> str:
    """Such as "mh .05"."""
    return f"{row['analysis']} {display(row['alpha']).removeprefix('0')}".strip()


def _rate(row: dict[str, Any]) -> str:
    marks = "*" * bool(row["undefined"]) + "!" * bool(row["failed"])
    if row["rate"] is None:
        return marks
    return _with_error(100 * row["rate"], row["mcse"] and 100 * row["mcse"], 2) + marks


def _with_error(value: float, error: float | None, decimals: int) -> str:
    return f"{value:.{decimals}f}" + ("" if error is None else f" ({error:.{decimals}f})")
