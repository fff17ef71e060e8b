"""Pooled rates laid out for the terminal: a row for each, with its interval and its studies."""

from dataclasses import dataclass

from difdb.model.table import RowByName, Table
from difdb.report.formats import display, fit_to_terminal
from difdb.report.rates_layout import (
    TITLES,
    Sections,
    by_columns,
    heading,
    interval_of,
    legend_of_marks,
    marks_of,
    paper_tables,
)

_SHARES_TOLD = 3


@dataclass(frozen=True)
class Pooled:
    title: str
    outcome: str
    row: RowByName
    studies: list[RowByName]


def pools_in(rates: Table) -> list[Pooled]:
    """Of a table with `each_study`, where the studies' rows stand before their pooled row."""
    pools = []
    studies: list[RowByName] = []
    for row in rates:
        if row["studies"] is not None:
            words = [f"{name} = {display(row[name])}" for name in by_columns(rates)]
            title = ", ".join(filter(None, [heading(row), row.get("criteria"), *words]))
            pools.append(Pooled(title, TITLES.get(row["kind"], row["kind"]), row, studies))
            studies = []
        elif row["rate"] is not None:
            studies.append(row)
    return pools


def pooled_tables(rates: Table) -> Sections:
    by, each_study = by_columns(rates), rates.columns[-1] == "weight"
    keys = [*by, "analysis"]
    if "criteria" in rates.columns:
        keys.append("criteria")
    if each_study:
        keys.append("study")
    figures = "rate", "95% interval", "SD studies", "SD conditions"
    sections = []
    for kind in dict.fromkeys(rates.column("kind")):
        rows, body = [row for row in rates if row["kind"] == kind], []
        for row in rows:
            names = [heading(row) if key == "analysis" else row[key] for key in keys]
            weights = _percent(row["weight"], 1) if each_study else _shares(row)
            spreads = _percent(row["study_sd"]), _percent(row["condition_sd"])
            body.append((*names, _rate(row), interval_of(row), *spreads, weights))
        table = Table((*keys, *figures, "weight"), body, tuple(legend_of_marks(rows)))
        title = f"pooled: {TITLES.get(kind, kind)}, % (standard error)"
        sections += [(title, part) for part in fit_to_terminal(table, len(keys))]
    if {"mean_effect", "persons_dropped"} & set(rates.columns):
        sections += paper_tables(rates)
    return sections


def _percent(value: float | None, decimals: int = 2) -> str:
    return "" if value is None else f"{100 * value:.{decimals}f}"


def _rate(row: RowByName) -> str:
    error = _percent(row["mcse"] if row["se"] is None else row["se"])
    return " ".join(filter(None, [_percent(row["rate"]), error and f"({error})", marks_of(row)]))


def _shares(row: RowByName) -> str:
    names, weights = ((row[column] or "").split() for column in ("studies", "weights"))
    shares = sorted(zip(names, map(float, weights), strict=True), key=lambda pair: -pair[1])
    told = [f"{name} {share:.0%}" for name, share in shares[:_SHARES_TOLD]]
    if len(shares) > _SHARES_TOLD:
        told.append(f"{len(shares) - _SHARES_TOLD:,} more")
    return ", ".join(told)
