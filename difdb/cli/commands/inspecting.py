"""status, show, responses and sql."""

from pathlib import Path
from typing import Annotated, Any

import typer

import difdb
from difdb.cli.shared import (
    DbOption,
    FormatOption,
    ModulesOption,
    Repeated,
    StudiesArgument,
    StudyArgument,
    WhereOption,
    option,
    print_sections,
    print_table,
    say,
    split_commas,
)
from difdb.cli.status_layout import print_again_and_again, print_status
from difdb.errors import InputError
from difdb.model.choices import StatusBy, StudyPart

app = typer.Typer()

ConditionOption = Annotated[
    int | None, option("ID", "A condition's id; or choose it with --where.")
]
ReplicationOption = Annotated[int, option("N", "The replication, from 1.")]


@app.command()
def status(
    studies: StudiesArgument = None,
    by: Annotated[StatusBy, typer.Option(help="What to give a row for.")] = "study",
    tag: Annotated[Repeated, option("TAG", "Only studies with this tag.", "--tag")] = None,
    owner: Annotated[Repeated, option("USER", 'Only this user\'s, or "none".')] = None,
    method: Annotated[Repeated, option("NAME", "Only those that use this method.")] = None,
    where: Annotated[
        Repeated, option("EXPR", 'By option, fact or factor: "purify = true".')
    ] = None,
    search: Annotated[str, option("WORDS", "In the name, the description or a note.")] = "",
    watch: Annotated[
        bool, typer.Option("--watch", help="Refresh until nothing is left to run.")
    ] = False,
    every: Annotated[float, option("SECONDS", "How often to refresh.")] = 2,
    methods_from: ModulesOption = None,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Find studies, and show their progress, speed and failures."""
    options: dict[str, Any] = {
        "db": db,
        "by": by,
        "tag": split_commas(tag),
        "owner": split_commas(owner),
        "method": split_commas(method),
        "where": where or (),
        "search": search,
        "methods_from": methods_from or (),
    }
    if watch:
        print_again_and_again(difdb.follow_status(*studies or (), every=every, **options), format)
    else:
        print_status(difdb.status(*studies or (), **options), format)


@app.command()
def show(
    study: StudyArgument,
    history: Annotated[bool, typer.Option("--history", help="List the registrations.")] = False,
    conditions: Annotated[bool, typer.Option("--conditions", help="List the conditions.")] = False,
    items: Annotated[
        bool, typer.Option("--items", help="List one condition's items and their true DIF.")
    ] = False,
    condition: ConditionOption = None,
    where: WhereOption = None,
    replication: ReplicationOption = 1,
    design: Annotated[bool, typer.Option("--design", help="Print the design as TOML.")] = False,
    out: Annotated[Path | None, option("FILE", "Write the design to a new file.")] = None,
    revision: Annotated[int | None, option("N", "As this revision had it; see --history.")] = None,
    methods_from: ModulesOption = None,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Show a stored design, its history, conditions and items."""
    items = items or condition is not None or bool(where)
    if history + conditions + items + (design or out is not None) > 1:
        raise InputError("Give just one of --history, --conditions, --items and --design.")
    if items and revision is not None:
        raise InputError("A condition has the same items in every revision. Leave --revision out.")
    if out is not None:
        difdb.show_design(study, db=db, out=out, revision=revision)
        say(f"Wrote {out}.")
    elif design:
        print(difdb.show_design(study, db=db, revision=revision), end="")
    elif items:
        table = difdb.show_items(
            study,
            db=db,
            condition=condition,
            where=where or (),
            replication=replication,
            methods_from=methods_from or (),
        )
        print_table(table, format)
    elif history or conditions:
        part: StudyPart = "history" if history else "conditions"
        print_table(difdb.show(study, part, db=db, revision=revision), format)
    else:
        print_table(difdb.show(study, db=db, revision=revision), format)
        if format == "table":
            print()
            print_sections([("History", difdb.show(study, "history", db=db))])
            say("\nSee also --conditions, --items and --design.")


@app.command()
def responses(
    study: StudyArgument,
    condition: ConditionOption = None,
    where: WhereOption = None,
    replication: ReplicationOption = 1,
    form: Annotated[int | None, option("N", "The form, from 1.")] = None,
    methods_from: ModulesOption = None,
    format: FormatOption = "csv",
    db: DbOption = None,
) -> None:
    """Write one replication's responses as CSV."""
    table = difdb.responses(
        study,
        db=db,
        condition=condition,
        where=where or (),
        replication=replication,
        form=form,
        methods_from=methods_from or (),
    )
    print_table(table, format)


@app.command()
def sql(
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help="A SELECT over the views, such as `results`.")
    ],
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Run one read-only query."""
    print_table(difdb.sql(query, db=db), format)
