"""Rates laid out as a paper has them: percent, with analyses across."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from math import floor, log10
from typing import Any

from difdb.model.analysis_names import levels_in_name, without_levels
from difdb.model.labels import PrintedNames
from difdb.model.table import RowByName, Table
from difdb.report.formats import display, fit_to_terminal

Sections = list[tuple[str, Table]]

TITLES = {
    "detection": "Detection",
    "false_positive": "False positives",
    "fdr": "False discovery rate",
    "auc": "Area under the ROC curve",
    "all_right": "Data sets with every flag right",
}
_VERDICT_MARKS = {"inflated": "^", "conservative": "v", "undecided": "?"}
_LEGEND = {
    "-": "has no rate, since no test gave a statistic.",
    "*": "has undefined tests, which count as not flagged unless they are omitted.",
    "!": "has analyses that raised an error, which are left out.",
    "^": "false positives are inflated: above Bradley's band.",
    "v": "false positives are below Bradley's band.",
    "?": "undecided: the interval reaches across a limit of Bradley's band, or has few data sets.",
}
# A heading, the columns of its value and of its error, and their unit.
_EFFECTS = (
    ("effect", "mean_effect", "effect_mcse", 1),
    ("effect against focal", "effect_against_focal", "effect_against_focal_mcse", 1),
    ("effect for focal", "effect_for_focal", "effect_for_focal_mcse", 1),
    ("SD", "effect_sd", "effect_sd_mcse", 1),
    ("bias", "effect_bias", "effect_bias_mcse", 1),
    ("coverage %", "coverage", "coverage_mcse", 100),
)
# How a design prints an analysis that a factor has made, such as "MH (purified = yes)".
_WITH_LEVELS = re.compile(r"(.*) \(((?:[^()]|\([^()]*\))*)\)")


def by_columns(table: Table, first_fixed: str = "analysis") -> tuple[str, ...]:
    """The columns that an answer was split by, which follow `study`."""
    return table.columns[1 : table.columns.index(first_fixed)]


def with_levels_apart(rates: Table) -> Table:
    """Where a factor of analyses has a column, print its labels there and not in their names."""
    by = by_columns(rates)
    return replace(rates, printed_names={x: _apart(y, by) for x, y in rates.printed_names.items()})


def _apart(names: PrintedNames, by: Sequence[str]) -> PrintedNames:
    factors, levels, analyses = dict(names.factors), dict(names.levels), dict(names.analyses)
    for name, label in names.analyses.items():
        own, found = levels_in_name(name), _WITH_LEVELS.fullmatch(label)
        parts = found[2].split(", ") if found else []
        if not found or len(parts) != len(own) or not all(" = " in part for part in parts):
            continue
        kept = []
        for (factor, level), part in zip(own.items(), parts, strict=True):
            if factor in by:
                factors[factor], _, printed = part.partition(" = ")
                levels[factor] = {**levels.get(factor, {}), str(level): printed}
            else:
                kept.append(part)
        analyses[name] = f"{found[1]} ({', '.join(kept)})" if kept else found[1]
    return PrintedNames(factors, levels, analyses)


def _sections(table: Table, by: tuple[str, ...]) -> Iterable[tuple[str, list[RowByName]]]:
    """Give a title and rows for each study and kind.

    The `by` values go under "key", so that no factor is taken for one of the optional columns.
    """
    sections: dict[tuple[str, str], list[RowByName]] = {}
    for row in table:
        key = tuple(map(row.pop, by))
        sections.setdefault((row["study"], row["kind"]), []).append({**row, "key": key})
    kinds = dict.fromkeys([*TITLES, *table.column("kind")])
    for study, kind in product(dict.fromkeys(table.column("study")), kinds):
        if rows := sections.get((study, kind)):
            yield f"{study}: {TITLES.get(kind, kind)}, % (Monte Carlo error)", rows


def paper_tables(rates: Table, *, fit: bool = True) -> Sections:
    """Give titled tables, one for each study and kind, and with `fit` as the terminal needs."""
    by = by_columns(rates)
    return [
        (title, part)
        for title, rows in _sections(rates, by)
        for part in (fit_to_terminal(pivot(rows, by), len(by)) if fit else [pivot(rows, by)])
    ]


def pivot(rows: Sequence[RowByName], by: tuple[str, ...]) -> Table:
    """Rows of one kind of rate, each with its values of `by` under "key", with analyses across."""
    rows = [{**row, "analysis": without_levels(row["analysis"], by)} for row in rows]
    cells: dict[str, dict[tuple[Any, ...], str]] = {}
    alphas = list(dict.fromkeys(row["alpha"] for row in rows))
    rules = Counter(name for name, _ in {(heading(row), row.get("criteria")) for row in rows})
    for row in sorted(rows, key=lambda row: alphas.index(row["alpha"])):
        name = heading(row)
        if rules[name] > 1:  # several cut-offs
            name += f", {row['criteria']}"
        marks = marks_of(row)
        cell = with_error(row, "rate", "mcse") + (f" {marks}" if "v" in marks else marks)
        cells.setdefault(name, {})[row["key"]] = cell
    for row in rows:
        for name, value, error, unit in _EFFECTS:
            is_repeat = name == "bias" and row["kind"] == "false_positive"  # the mean itself
            if name.endswith("focal"):  # these stand in for a mean in which they would cancel
                is_repeat = row.get("mean_effect") is not None
            if row.get(value) is not None and not is_repeat:
                cell = with_error(row, value, error, unit)
                cells.setdefault(f"{row['analysis']} {name}", {})[row["key"]] = cell
        if row.get("persons_dropped"):
            cell = f"{100 * row['persons_dropped']:.1f}"
            cells.setdefault(f"{row['analysis']} persons dropped %", {})[row["key"]] = cell
        if infinite := row.get("infinite_effects"):
            cell = f"{infinite:,} / {infinite + row['finite_effects']:,}"
            cells.setdefault(f"{row['analysis']} infinite", {})[row["key"]] = cell
    keys = dict.fromkeys(row["key"] for row in rows)
    body = [(*key, *(column.get(key) for column in cells.values())) for key in keys]
    told = [{**row, "criteria": None} if rules[heading(row)] > 1 else row for row in rows]
    return Table((*by, *cells), body, _notes(told, "analysis"))


def comparison_tables(comparison: Table) -> Sections:
    by = by_columns(comparison, "analysis_a")
    tables = []
    for title, rows in _sections(comparison, by):
        names = rows[0]["analysis_a"], rows[0]["analysis_b"]
        body = [
            (
                *row["key"],
                row["alpha"],
                *(with_error(row, f"rate_{side}", f"mcse_{side}") for side in "ab"),
                with_error(row, "difference", "mcse") + marks_of(row),
                interval_of(row),
                with_error(row, "agreement", "agreement_mcse"),
            )
            for row in rows
        ]
        columns = *by, "alpha", *names, "difference", "95% interval", "agreement"
        table = Table(columns, body, _notes(rows))
        tables += [(title, part) for part in fit_to_terminal(table, len(by) + 1)]
    return tables


def interval_of(row: RowByName) -> str:
    if row["ci_low"] is None:
        return ""
    return f"{100 * row['ci_low']:.2f} to {100 * row['ci_high']:.2f}"


def heading(row: RowByName) -> str:
    """Such as "mh .05"."""
    return f"{row['analysis']} {display(row['alpha']).removeprefix('0')}".strip()


def marks_of(row: RowByName) -> str:
    verdict = row.get("bradley")
    marks = ""
    if row["ci_low"] is None:
        marks += "-"
    elif row["undefined"]:
        marks += "*"
    if row.get("failed"):
        marks += "!"
    if verdict and (row["kind"] == "false_positive" or verdict == "inflated"):
        marks += _VERDICT_MARKS.get(verdict, "")
    return marks


def legend_of_marks(rows: Sequence[RowByName]) -> list[str]:
    used = set().union(*map(marks_of, rows))
    return [f"{mark} {meaning}" for mark, meaning in _LEGEND.items() if mark in used]


def _notes(rows: Sequence[RowByName], *name: str) -> tuple[str, ...]:
    notes = legend_of_marks(rows)
    for column in ("criteria", "studies"):
        pairs = dict.fromkeys((*map(row.get, name), row[column]) for row in rows if row.get(column))
        alike = len({pair[-1] for pair in pairs}) == 1 and all(row[column] for row in rows)
        lines = (pair[-1] if alike else ": ".join(map(str, pair)) for pair in pairs)
        notes += [f"{column.capitalize()}: {line}." for line in dict.fromkeys(lines)]
    return tuple(notes)


def with_error(row: RowByName, value: str, error: str, unit: int = 100) -> str:
    if row[value] is None:
        return ""
    decimals = 2 if unit == 100 else 3
    if abs(row[value]) < 1e-12 and not (row[error] or 0) > 1e-12:  # mere rounding
        row = {value: 0, error: row[error] and 0}
    if unit == 1 and row[error]:  # effects come in all sizes: reach the error's first digit
        decimals = min(max(decimals, -floor(log10(row[error]))), 8)
    text = f"{unit * row[value]:.{decimals}f}"
    return text if row[error] is None else f"{text} ({unit * row[error]:.{decimals}f})"
