"""reproduce."""

from pathlib import Path
from typing import Annotated

import typer

import difdb
from difdb.cli.progress_bar import show_progress
from difdb.cli.shared import (
    DbOption,
    FormatOption,
    ReplicationsOption,
    WorkersOption,
    print_sections,
    print_table,
    say,
)

app = typer.Typer()


@app.command()
def reproduce(
    name: Annotated[str, typer.Argument(metavar="NAME", help="kennedy-1994 or mazor-1993.")],
    replications: ReplicationsOption = None,
    design: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run your edit of the bundled design.")
    ] = None,
    workers: WorkersOption = None,
    regressions: Annotated[
        bool, typer.Option("--regressions", help="With --format, give the regressions, not rates.")
    ] = False,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Run a published study and compare with its figures."""
    from difdb.report.reproduction_layout import regressions_side_by_side, side_by_side

    with show_progress() as on_progress:
        found = difdb.reproduce(
            name,
            db=db,
            replications=replications,
            design=design,
            workers=workers,
            on_progress=on_progress,
        )
    if format == "table":
        print_sections([*side_by_side(found.table), *regressions_side_by_side(found.regressions)])
        print(f"\n{found.verdict}")
    else:
        print_table(found.regressions if regressions else found.table, format)
        say(found.verdict)
    if not found.agrees:
        raise typer.Exit(1)
