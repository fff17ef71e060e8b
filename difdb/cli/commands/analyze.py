"""`analyze` and `methods`: DIF procedures on real responses."""

import re
import shutil
import sys
import textwrap
from itertools import groupby
from typing import Annotated, Any

import typer

import difdb
from difdb.cli.shared import (
    DbOption,
    FormatOption,
    ModulesOption,
    print_table,
    read_settings,
    say,
)
from difdb.errors import InputError
from difdb.records.choices import (
    Adjustment,
)
from difdb.records.table import Table
from difdb.report.formats import display

app = typer.Typer()

_DECIMALS = {"statistic": 2, "p_value": 4, "p_holm": 3, "p_bh": 3, "effect": 3, "effect_se": 3}
_EXTRAS = ("p_holm", "p_bh", "class")


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


Repeated = list[str] | None


@app.command()
def analyze(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A CSV, TSV, xlsx or SPSS file.")],
    group: Annotated[str, _option("COLUMN", "The column that holds each person's group.")],
    reference: Annotated[str, _option("VALUE", "The reference group.")],
    method: Annotated[
        Repeated, _option("NAME", "A method, or LABEL=NAME. Repeatable. Default: mh.")
    ] = None,
    settings: Annotated[
        Repeated,
        _option("KEY=VALUE", "An option of the methods; NAME.KEY=VALUE for one.", "--set"),
    ] = None,
    focal: Annotated[
        Repeated, _option("VALUE", "A focal group. Repeatable. Default: all the others.")
    ] = None,
    items: Annotated[
        Repeated, _option("COLUMNS", "The items, as in q1,q2 or q1:q20 or 'q*'. Default: all.")
    ] = None,
    ignore: Annotated[Repeated, _option("COLUMNS", "Columns that are no items.")] = None,
    missing: Annotated[Repeated, _option("CODES", "Codes for no answer, as in 9,-99.")] = None,
    scores: Annotated[
        str | None,
        _option("LOW-HIGH", "The valid scores, as in 1-5. Default: what most items have."),
    ] = None,
    long: Annotated[
        str | None,
        _option("PERSON,ITEM,RESPONSE", "The columns of a file with a row per response."),
    ] = None,
    sheet: Annotated[str | None, _option("NAME", "The workbook's sheet.")] = None,
    alpha: Annotated[float, _option("A", "The level at which an item is flagged.")] = 0.05,
    adjust: Annotated[
        Adjustment | None, typer.Option(help="Flag on Holm or Benjamini-Hochberg p-values.")
    ] = None,
    seed: Annotated[int, _option("N", "For methods that draw random numbers.")] = 0,
    methods_from: ModulesOption = None,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Test real responses for DIF. No database is used."""
    table = difdb.analyze(
        file,
        group=group,
        reference=reference,
        method=_split(method) or ["mh"],
        options=read_settings(settings or []),
        alpha=alpha,
        adjust=adjust,
        seed=seed,
        methods_from=methods_from or (),
        focal=focal or (),
        items=_split(items),
        ignore=_split(ignore),
        missing=_split(missing),
        scores=_score_range(scores) if scores else None,
        long=_split([long or ""]),
        sheet=sheet,
    )
    if format == "table":
        _show_results(table)
    else:
        print_table(table, format)


@app.command()
def methods(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Explain this method's options.")
    ] = None,
    methods_from: ModulesOption = None,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """List the DIF methods with their options."""
    table = difdb.list_methods(name, methods_from=methods_from or ())
    if format != "table":
        print_table(table, format)
        return
    for _, rows in groupby(table, key=lambda row: row["method"]):
        method, *options = rows
        _wrap(f"{method['method']} (version {method['version']}): {method['description']}", 0, 4)
        if name:
            for option in options:
                choices = f"  [{option['choices']}]" if option["choices"] else ""
                _wrap(f"{option['option']}={option['default'] or ''}{choices}", 4, 8)
                _wrap(option["description"] or "", 8, 8)
        elif options:
            _wrap(" ".join(f"{each['option']}={each['default'] or ''}" for each in options), 4, 4)
    if not name:
        say("Options are shown with their defaults. `difdb methods NAME` explains them.")


def _split(values: Repeated) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def _score_range(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,9}) *[-:,] *(\d{1,9})", text)):
        raise InputError(f"--scores {text}: give the lowest and the highest score, as in 1-5.")
    return int(match[1]), int(match[2])


def _wrap(text: str, first: int, later: int) -> None:
    width = shutil.get_terminal_size().columns
    print(textwrap.fill(text, width, initial_indent=" " * first, subsequent_indent=" " * later))


def _show_results(table: Table) -> None:
    """Print a table for each method. Columns that the terminal has no room for follow below."""
    room = shutil.get_terminal_size(fallback=(sys.maxsize, 0)).columns  # a file has no edge
    names = table.columns[1 : table.columns.index("flagged") + 1]
    for index, (method, found) in enumerate(groupby(table, key=lambda row: row["method"])):
        rows = list(found)
        columns = {
            name.replace("effect_class", "class"): [_cell(name, row[name]) for row in rows]
            for name in names
        }
        columns = {
            name: cells for name, cells in columns.items() if name not in _EXTRAS or any(cells)
        }
        below: dict[str, list[str | None]] = {}
        for extras in _EXTRAS[:2], _EXTRAS[2:]:
            if _width(columns) > room:
                below |= {name: columns.pop(name) for name in extras if name in columns}
        flagged = sum(row["flagged"] for row in rows)
        print("\n" * bool(index) + f"{display(method)}: {flagged} of {len(rows)} items flagged")
        _print_columns(columns)
        if below:
            print()
            _print_columns({"item": columns["item"], **below})
    for note in table.notes:
        say(note)


def _width(columns: dict[str, list[str | None]]) -> int:
    return sum(max(len(c or "") for c in (name, *cells)) + 2 for name, cells in columns.items()) - 2


def _print_columns(columns: dict[str, list[str | None]]) -> None:
    print_table(Table(tuple(columns), list(zip(*columns.values(), strict=True))), "table")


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
