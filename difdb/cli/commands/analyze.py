"""`analyze`, `calibrate` and `methods`: what is done with real responses."""

import shutil
import textwrap
from itertools import groupby
from typing import Annotated, Any

import typer

import difdb
from difdb.cli.response_options import ResponseFile, with_layout_options
from difdb.cli.shared import (
    DbOption,
    FormatOption,
    ModulesOption,
    OverwriteOption,
    Repeated,
    option,
    print_laid_out,
    print_table,
    read_pairs,
    say,
    split_commas,
)
from difdb.model.choices import Adjustment
from difdb.report.analyze_layout import item_tables

app = typer.Typer()


@app.command()
@with_layout_options
def analyze(
    file: ResponseFile,
    layout: dict[str, Any],
    method: Annotated[
        Repeated, option("NAME", "A method, or LABEL=NAME. Repeatable. Default: mh.")
    ] = None,
    settings: Annotated[
        Repeated, option("KEY=VALUE", "An option of the methods; NAME.KEY=VALUE for one.", "--set")
    ] = None,
    covariates: Annotated[
        Repeated, option("COLUMNS", "Variables of the persons for methods of your own.")
    ] = None,
    nominal: Annotated[
        Repeated, option("COLUMNS", "Covariates whose numbers only name categories.")
    ] = None,
    order: Annotated[
        Repeated, option("COLUMN=LOW,...,HIGH", "The order of a covariate's categories.")
    ] = None,
    alpha: Annotated[float, option("A", "The level at which an item is flagged.")] = 0.05,
    adjust: Annotated[
        Adjustment | None, typer.Option(help="Flag on Holm or Benjamini-Hochberg p-values.")
    ] = None,
    seed: Annotated[int, option("N", "For methods that draw random numbers.")] = 0,
    out: Annotated[
        str | None, option("FILE", "Also write a report: .html, .docx, .md or .tex.")
    ] = None,
    overwrite: OverwriteOption = False,
    methods_from: ModulesOption = None,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Test real responses for DIF. No database is used."""
    table = difdb.analyze(
        file,
        method=split_commas(method) or ["mh"],
        options=read_pairs("--set", settings, "purify=true"),
        alpha=alpha,
        adjust=adjust,
        seed=seed,
        out=out,
        overwrite=overwrite,
        methods_from=methods_from or (),
        covariates=split_commas(covariates),
        nominal=split_commas(nominal),
        order=order or (),
        **layout,
    )
    print_laid_out(table, format, item_tables)


@app.command()
@with_layout_options
def calibrate(
    file: ResponseFile,
    layout: dict[str, Any],
    design: Annotated[str, option("FILE", "The design file to write.")] = "design.toml",
    model: Annotated[str, option("NAME", "auto, rasch, 1pl, 2pl, 3pl, grm, pcm or gpcm.")] = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    db: DbOption = None,
) -> None:
    """Fit real responses, and write a design with their items, group sizes and impact."""
    written = difdb.calibrate(file, design, model=model, overwrite=overwrite, **layout)
    say(f"Wrote {written}. Edit it, then: difdb register {written}")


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
            for each in options:
                choices = f"  [{each['choices']}]" if each["choices"] else ""
                _wrap(f"{each['option']}={each['default'] or ''}{choices}", 4, 8)
                _wrap(each["description"] or "", 8, 8)
        elif options:
            _wrap(" ".join(f"{each['option']}={each['default'] or ''}" for each in options), 4, 4)
    if not name:
        say("Options are shown with their defaults. `difdb methods NAME` explains them.")


def _wrap(text: str, first: int, later: int) -> None:
    width = shutil.get_terminal_size().columns
    print(textwrap.fill(text, width, initial_indent=" " * first, subsequent_indent=" " * later))
