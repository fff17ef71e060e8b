"""Reading a paper's figures, which are bundled beside its design."""

import csv
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from difdb.design.bundled import STUDIES
from difdb.errors import InputError, suggest
from difdb.model.levels import as_number
from difdb.model.published import (
    Finding,
    Margin,
    Outcome,
    Paper,
    Printed,
    PrintedCells,
    PrintedFit,
    PrintedResults,
)
from difdb.summarize.filters import parse_filters


def published_studies() -> list[str]:
    return sorted(path.parent.name for path in STUDIES.glob("*/published.toml"))


def read_paper(name: str) -> Paper:
    if name not in (known := published_studies()):
        raise InputError(f"There are no published figures for {name!r}. {suggest(name, known)}")
    document = tomllib.loads((STUDIES / name / "published.toml").read_text(encoding="utf-8"))
    cells = {
        key: PrintedCells(
            each["kind"],
            each["keys"],
            _read_figures(STUDIES / name / each["file"]),
            _where(each),
            each.get("rounded_to", 0),
        )
        for key, each in document.get("cells", {}).items()
    }
    margins: list[Margin] = []
    for table in document.get("tables", ()):
        margins += _margins(table, cells[table["cells"]])
    regressions = [(each, list(_fits(each))) for each in document.get("regressions", ())]
    named = {each.get("name"): fits for each, fits in regressions}
    findings = [
        Finding(each["claim"], list(zip(named[each["better"]], named[each["than"]], strict=True)))
        for each in document.get("findings", ())
    ]
    all_fits = [fit for _, fits in regressions for fit in fits]
    return Paper(
        document["source"],
        document["replications"],
        cells,
        margins,
        all_fits,
        findings,
        [_results(STUDIES / name, each) for each in document.get("results", ())],
        document.get("notes", ()),
    )


def _results(folder: Path, table: Mapping[str, Any]) -> PrintedResults:
    return PrintedResults(
        table["title"],
        _chosen(_read_figures(folder / table["file"]), _where(table)),
        table["keys"],
        table.get("rows", table["keys"]),
        table["figure"],
        table.get("estimate"),
        table.get("familywise", False),
    )


def _fits(regression: Mapping[str, Any]) -> Iterator[PrintedFit]:
    terms = [term.split(":") for term in regression["terms"]]
    for row in regression["printed"]:
        name, unit = ("rate", 100) if "alpha" in row else ("mean_effect", 1)
        printed = {
            column: (float(text), 10.0 ** -len(text.partition(".")[2]))
            for column, text in zip(regression["columns"], row["figures"].split(), strict=True)
        }
        outcome = Outcome(name, row["analysis"], row.get("alpha"))
        yield PrintedFit(regression["title"], regression["cells"], outcome, unit, terms, printed)


def _where(section: Mapping[str, Any]) -> list[str]:
    return [section["where"]] if "where" in section else []


def _read_figures(path: Path) -> list[Printed]:
    with path.open(encoding="utf-8", newline="") as file:
        return [
            {
                key: (text or None) if (number := as_number(text)) is None else number
                for key, text in row.items()
            }
            for row in csv.DictReader(file)
        ]


def _margins(table: Mapping[str, Any], cells: PrintedCells) -> Iterator[Margin]:
    rows = table.get("rows")
    if rows is None:
        values = dict.fromkeys(figure[table["by"]] for figure in cells.figures)
        labels = (f"{table['by']} = {value:g}" for value in sorted(values))
        rows = {label: label for label in labels}
    for label, expression in rows.items():
        figures = _chosen(cells.figures, [*_where(table), expression])
        yield Margin(table["title"], label, table["cells"], figures)


def _chosen(figures: Sequence[Printed], where: Sequence[str]) -> Sequence[Printed]:
    for text in where:
        for test in parse_filters(text):
            figures = [figure for figure in figures if test.accepts(figure[test.column])]
    return figures
