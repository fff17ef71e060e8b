"""reproduce."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

import difdb
from difdb.cli.progress_bar import show_progress
from difdb.cli.shared import (
    DbOption,
    ForceOption,
    FormatOption,
    ReplicationsOption,
    WorkersOption,
    option,
    print_sections,
    print_table,
)
from difdb.errors import InputError
from difdb.model.labels import PrintedNames

app = typer.Typer()


@app.command()
def reproduce(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A bundled paper, such as kennedy-1994.")
    ],
    replications: ReplicationsOption = None,
    design: Annotated[Path | None, option("FILE", "Run your edit of the bundled design.")] = None,
    workers: WorkersOption = None,
    regressions: Annotated[
        bool, typer.Option("--regressions", help="With --format, give the regressions, not rates.")
    ] = False,
    estimates: Annotated[
        bool, typer.Option("--estimates", help="With --format, give biases and SDs, not rates.")
    ] = False,
    force: ForceOption = False,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Run a published study and compare with its figures."""
    from difdb.report.reproduction_layout import paper_sections

    if regressions and estimates:
        raise InputError("--regressions and --estimates are different tables. Ask for each apart.")
    with show_progress() as on_progress:
        found = difdb.reproduce(
            name,
            db=db,
            replications=replications,
            design=design,
            workers=workers,
            on_progress=on_progress,
            force=force,
        )
    if format == "table":
        [names] = found.table.printed_names.values() or [PrintedNames()]
        print_sections(paper_sections(found, names))
    elif regressions or estimates:
        print_table(found.regressions if regressions else found.estimates, format)
    else:
        print_table(found.table, format)
    _announce(found.verdict, agrees=found.agrees, apart=format != "table")
    if not found.agrees:
        raise typer.Exit(1)


def _announce(verdict: str, *, agrees: bool, apart: bool) -> None:
    """End with the verdict itself, between rules. `apart` keeps it out of piped data."""
    headline, _, details = verdict.partition("\n")
    rule = "=" * min(len(headline), shutil.get_terminal_size().columns)
    typer.echo(f"\n{details}\n", err=apart)
    typer.secho(
        f"{rule}\n{headline}\n{rule}", err=apart, bold=True, fg="green" if agrees else "red"
    )
