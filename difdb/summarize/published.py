"""A paper's figures, as bundled beside its design."""

import csv
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from difdb.errors import InputError, suggest
from difdb.summarize.filters import as_number, parse_filters

_STUDIES = Path(__file__).parents[1] / "studies"

Printed = Mapping[str, Any]
"""One printed figure: its `percent`, `analysis` and `alpha`, and the columns that place it."""


@dataclass(frozen=True)
class PrintedCells:
    """A paper's most detailed table of one kind of rate."""

    kind: str
    keys: Sequence[str]
    """The factors and item columns that tell its cells apart."""
    figures: Sequence[Printed]
    where: Sequence[str]
    """The items that it covers."""
    rounded_to: float
    """In percentage points; 0 if nothing to speak of was rounded away."""


@dataclass(frozen=True)
class Margin:
    """One row of a summary table: the plain mean of some printed cells."""

    table: str
    label: str
    cells: PrintedCells
    where: Sequence[str]
    figures: Sequence[Printed]


@dataclass(frozen=True)
class Paper:
    source: str
    replications: int
    cells: Mapping[str, PrintedCells]
    margins: Sequence[Margin]


def published_studies() -> list[str]:
    return sorted(path.parent.name for path in _STUDIES.glob("*/published.toml"))


def read_paper(name: str) -> Paper:
    if name not in (known := published_studies()):
        raise InputError(f"There are no published figures for {name!r}. {suggest(name, known)}")
    document = tomllib.loads((_STUDIES / name / "published.toml").read_text(encoding="utf-8"))
    cells = {
        key: PrintedCells(
            each["kind"],
            each["keys"],
            _read_figures(_STUDIES / name / each["file"]),
            _where(each),
            each.get("rounded_to", 0),
        )
        for key, each in document["cells"].items()
    }
    margins = [
        each for table in document["tables"] for each in _margins(table, cells[table["cells"]])
    ]
    return Paper(document["source"], document["replications"], cells, margins)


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
        where = [*_where(table), expression]
        figures = cells.figures
        for test in (each for text in where for each in parse_filters(text)):
            figures = [figure for figure in figures if test.accepts(figure[test.column])]
        yield Margin(table["title"], label, cells, [*cells.where, *where], figures)
