"""Summaries of estimates as a paper has them: each figure with its Monte Carlo error."""

from collections import defaultdict

from difdb.model.table import RowByName, Table
from difdb.report.formats import fit_to_terminal
from difdb.report.rates_layout import Sections, by_columns, with_error

_HEADINGS = {
    "mean": "mean",
    "sd": "SD",
    "model_se": "mean SE",
    "bias": "bias",
    "rmse": "RMSE",
    "coverage": "coverage %",
    "rejection_rate": "rejections %",
    "error_sd": "SD of errors",
}
_IN_PERCENT = ("coverage", "rejection_rate")


def _sections(table: Table, by: tuple[str, ...]) -> dict[str, list[RowByName]]:
    sections: dict[str, list[RowByName]] = defaultdict(list)
    for row in table:
        key = tuple(map(row.pop, by))
        sections[f"{row['study']}: {row['name']} (Monte Carlo error)"].append({**row, "key": key})
    return sections


def _text(row: RowByName, figure: str, value: str, error: str) -> str:
    return with_error(row, value, error, 100 if figure in _IN_PERCENT else 1)


def estimate_tables(estimates: Table, *, fit: bool = True) -> Sections:
    """Give a titled table for each study and estimate, with the figures that it has."""
    by, tables = by_columns(estimates), []
    for title, rows in _sections(estimates, by).items():
        figures = [x for x in _HEADINGS if any(row[x] is not None for row in rows)]
        if "error_sd" in figures and not any(_truth_varies(row) for row in rows):
            figures.remove("error_sd")
        counts = ["count", "undefined"] if any(row["undefined"] for row in rows) else ["count"]
        keys = ["analysis", "alpha"] if "rejection_rate" in figures else ["analysis"]
        body = [
            (
                *row["key"],
                *(row[name] for name in (*keys, *counts)),
                *(_text(row, figure, figure, f"{figure}_mcse") for figure in figures),
            )
            for row in rows
        ]
        table = Table((*by, *keys, *counts, *map(_HEADINGS.__getitem__, figures)), body)
        parts = fit_to_terminal(table, len(by) + len(keys)) if fit else [table]
        tables += [(title, part) for part in parts]
    return tables


def _truth_varies(row: RowByName) -> bool:
    return row["error_sd"] is not None and abs(row["error_sd"] - row["sd"]) > 1e-9 * row["sd"]


def estimate_comparison_tables(comparison: Table) -> Sections:
    by, tables = by_columns(comparison, "analysis_a"), []
    for title, rows in _sections(comparison, by).items():
        body = []
        for row in rows:
            figure = row["figure"]
            sides = [_text(row, figure, f"value_{side}", f"mcse_{side}") for side in "ab"]
            difference = _text(row, figure, "difference", "mcse")
            body.append((*row["key"], _HEADINGS[figure], *sides, difference))
        table = Table(
            (*by, "figure", rows[0]["analysis_a"], rows[0]["analysis_b"], "difference"), body
        )
        tables += [(title, part) for part in fit_to_terminal(table, len(by) + 1)]
    return tables
