"""forest."""

from pathlib import Path
from typing import Annotated, Any

import typer

import difdb
from difdb.cli.query_options import with_query_options
from difdb.cli.shared import DbOption, FormatOption, StudiesArgument, print_laid_out, say
from difdb.model.query_options import OF_FOREST
from difdb.report.pooled_layout import pooled_tables

app = typer.Typer()


@app.command()
@with_query_options(OF_FOREST)
def forest(
    studies: StudiesArgument = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .pdf, .svg or .png.")] = Path(
        "forest.pdf"
    ),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    format: FormatOption = "table",
    db: DbOption = None,
    **options: Any,
) -> None:
    """Draw each study's rate and weight above the pooled rate, and print them."""
    from difdb.workflows.forest import draw_forest

    table = difdb.rates(*studies or (), db=db, each_study=True, **options)
    draw_forest(table, out, overwrite=overwrite)
    print_laid_out(table, format, pooled_tables)
    say(f"Wrote {out}.")
