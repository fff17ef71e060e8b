"""rates."""

from enum import StrEnum
from typing import Annotated

import typer

import difdb
from difdb.cli.shared import (
    DbOption,
    Format,
    FormatOption,
    StudiesArgument,
    WhereOption,
    print_sections,
    print_table,
    say,
)

app = typer.Typer()


class Weight(StrEnum):
    CONDITIONS = "conditions"
    TESTS = "tests"


@app.command()
def rates(
    studies: StudiesArgument = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A factor or item column to split by. Repeatable."),
    ] = None,
    where: WhereOption = None,
    alpha: Annotated[
        list[float] | None, typer.Option(metavar="A", help="Default: the design's. Repeatable.")
    ] = None,
    analysis: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An analysis or rule. Repeatable.")
    ] = None,
    weight: Annotated[
        Weight, typer.Option(help="Average over conditions, or give flagged / tests.")
    ] = Weight.CONDITIONS,
    effects: Annotated[
        bool, typer.Option("--effects", help="Add mean effect estimates, such as MH delta.")
    ] = False,
    retired: Annotated[
        bool, typer.Option("--retired", help="Include what was dropped from the design.")
    ] = False,
    format: FormatOption = Format.TABLE,
    db: DbOption = None,
) -> None:
    """Give detection and false-positive rates."""
    from difdb.report.rates_layout import paper_tables

    table = difdb.rates(
        *studies or (),
        db=db,
        by=by or (),
        where=where or (),
        alpha=alpha or (),
        analysis=analysis or (),
        weight=weight.value,
        effects=effects,
        retired=retired,
    )
    if format is not Format.TABLE:
        print_table(table, format)
        return
    print_sections(paper_tables(table))
    for note in table.notes:
        say(note)
