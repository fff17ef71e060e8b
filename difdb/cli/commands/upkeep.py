"""verify, copy, delete, restore and db."""

from pathlib import Path
from typing import Annotated

import typer

import difdb
from difdb.cli.shared import (
    DbOption,
    ForceOption,
    FormatOption,
    ModulesOption,
    StudiesArgument,
    StudyArgument,
    WorkersOption,
    option,
    print_table,
    say,
)
from difdb.model.choices import TableFormat
from difdb.model.table import Table

app = typer.Typer()
db_app = typer.Typer(help="Upgrade, back up, check or tidy a database.", no_args_is_help=True)
app.add_typer(db_app, name="db")


def _report_faults(faults: Table, format: TableFormat) -> None:
    if faults or format != "table":
        print_table(faults, format)
    else:
        say("\n".join(faults.notes))
    raise typer.Exit(1 if faults else 0)


@app.command()
def verify(
    study: StudyArgument,
    sample: Annotated[int, option("N", "Replications to regenerate.")] = 200,
    every: Annotated[bool, typer.Option("--all", help="Regenerate every replication.")] = False,
    workers: WorkersOption = None,
    methods_from: ModulesOption = None,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Audit a study by regenerating its results."""
    mismatches = difdb.verify(
        study,
        db=db,
        sample=None if every else sample,
        workers=workers,
        methods_from=methods_from or (),
    )
    _report_faults(mismatches, format)


@app.command()
def copy(
    study: StudyArgument,
    to: Annotated[str, option("PATH_OR_URL", "The database to copy into.")],
    force: ForceOption = False,
    db: DbOption = None,
) -> None:
    """Copy or merge a study into another database."""
    count = difdb.copy(study, to=to, db=db, force=force)
    say(f"Copied {count:,} replications x analyses that it lacked.")


@app.command()
def delete(
    study: StudyArgument,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    purge: Annotated[
        bool, typer.Option("--purge", help="Keep no design or real responses to restore it from.")
    ] = False,
    force: ForceOption = False,
    db: DbOption = None,
) -> None:
    """Remove a study and all its results."""
    if not yes:
        from difdb.workflows.upkeep import describe_deletion

        typer.confirm(describe_deletion(study, db, force, purge), abort=True, err=True)
    difdb.delete(study, db=db, force=force, purge=purge)
    say(f"Deleted {study}.")
    if not purge:
        say(
            f"The log keeps its design, with any real responses, for `difdb restore {study}`. "
            f"`difdb delete {study} --purge` removes that too."
        )


@app.command()
def restore(
    study: StudyArgument,
    name: Annotated[str | None, option("NAME", "Restore it under this name.", "--name")] = None,
    to: Annotated[str | None, option("PATH_OR_URL", "Restore it into this database.")] = None,
    methods_from: ModulesOption = None,
    db: DbOption = None,
) -> None:
    """Register a deleted study again, from the log."""
    pending = difdb.restore(study, db=db, name=name, to=to, methods_from=methods_from or ())
    say(f"Restored {name or study}.")
    if pending:
        say(f"`difdb run {name or study}` makes its {pending:,} replications x analyses again.")


@db_app.command()
def upgrade(
    backup: Annotated[
        bool, typer.Option(help="Keep a copy of an SQLite file, which is most of the time taken.")
    ] = True,
    db: DbOption = None,
) -> None:
    """Bring the schema up to date; an SQLite file is backed up first."""
    say(difdb.db_upgrade(db=db, backup=backup))


@db_app.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file to write.")],
    db: DbOption = None,
) -> None:
    """Write a consistent copy, even during a run."""
    difdb.db_backup(file, db=db)
    say(f"Wrote {file}.")


@db_app.command()
def check(format: FormatOption = "table", db: DbOption = None) -> None:
    """Check the structure, references and tallies."""
    _report_faults(difdb.db_check(db=db), format)


@db_app.command()
def rebuild(studies: StudiesArgument = None, db: DbOption = None) -> None:
    """Count progress and tallies again from the results."""
    difdb.db_rebuild(*studies or (), db=db)


@db_app.command()
def vacuum(db: DbOption = None) -> None:
    """Give back the space of deleted studies."""
    difdb.db_vacuum(db=db)
