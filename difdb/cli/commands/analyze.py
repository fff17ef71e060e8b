"""`analyze` and `methods`: DIF procedures on real responses."""

import re
import shutil
import textwrap
from itertools import groupby
from typing import Annotated, Any

import typer

import difdb
from difdb.cli.shared import (
    DbOption,
    FormatOption,
    ModulesOption,
    print_laid_out,
    print_table,
    read_settings,
    say,
    split_commas,
)
from difdb.errors import InputError
from difdb.records.choices import (
    Adjustment,
)
from difdb.report.analyze_layout import item_tables

app = typer.Typer()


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
        method=split_commas(method) or ["mh"],
        options=read_settings(settings or []),
        alpha=alpha,
        adjust=adjust,
        seed=seed,
        methods_from=methods_from or (),
        focal=focal or (),
        items=split_commas(items),
        ignore=split_commas(ignore),
        missing=split_commas(missing),
        scores=_score_range(scores) if scores else None,
        long=split_commas([long or ""]),
        sheet=sheet,
    )
    print_laid_out(table, format, item_tables)


@app.command()
def methods(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Explain this method's options.")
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


def _score_range(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,9}) *[-:,] *(\d{1,9})", text)):
        raise InputError(f"--scores {text}: give the lowest and the highest score, as in 1-5.")
    return int(match[1]), int(match[2])


def _wrap(text: str, first: int, later: int) -> None:
    width = shutil.get_terminal_size().columns
    print(textwrap.fill(text, width, initial_indent=" " * first, subsequent_indent=" " * later))
