"""rename, claim, lock, unlock, exclude, include, priority, tag, note and log."""

from typing import Annotated

import typer

import difdb
from difdb.cli.shared import (
    DbOption,
    ForceOption,
    FormatOption,
    Repeated,
    StudiesArgument,
    StudyArgument,
    option,
    print_table,
    say,
    split_commas,
)

app = typer.Typer()

WhyOption = Annotated[str, option("TEXT", "A reason, for the log.")]


@app.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The study's name.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
    force: ForceOption = False,
    db: DbOption = None,
) -> None:
    """Give a study another name; it keeps its data."""
    difdb.rename(old, new, db=db, force=force)
    say(f'Renamed {old} to {new}. Write name = "{new}" in its design file, if any.')


@app.command()
def claim(
    study: StudyArgument,
    owner: Annotated[str | None, option("USER", "Hand it over to this role or account.")] = None,
    force: ForceOption = False,
    db: DbOption = None,
) -> None:
    """Become a study's owner, or hand it over."""
    say(f"{study} belongs to {difdb.claim(study, db=db, owner=owner, force=force)}.")


@app.command()
def lock(
    study: StudyArgument, why: WhyOption = "", force: ForceOption = False, db: DbOption = None
) -> None:
    """Freeze a published study."""
    difdb.lock(study, db=db, why=why, force=force)
    say(f"{study} is locked.")


@app.command()
def unlock(
    study: StudyArgument, why: WhyOption = "", force: ForceOption = False, db: DbOption = None
) -> None:
    """Lift the lock of a study."""
    difdb.unlock(study, db=db, why=why, force=force)
    say(f"{study} is not locked.")


@app.command()
def exclude(
    study: StudyArgument, why: WhyOption = "", force: ForceOption = False, db: DbOption = None
) -> None:
    """Keep a study out of every pool, without deleting it."""
    difdb.exclude(study, db=db, why=why, force=force)
    say(f"Pools leave {study} out.")


@app.command()
def include(
    study: StudyArgument, why: WhyOption = "", force: ForceOption = False, db: DbOption = None
) -> None:
    """Let an excluded study count in pools again."""
    difdb.include(study, db=db, why=why, force=force)
    say(f"{study} counts in pools.")


@app.command(context_settings={"ignore_unknown_options": True})  # -1 is a level, and no option
def priority(
    study: StudyArgument,
    level: Annotated[int, typer.Argument(metavar="LEVEL", help="Higher goes first. Usually 0.")],
    force: ForceOption = False,
    db: DbOption = None,
) -> None:
    """Set which studies runners take first."""
    difdb.priority(study, level, db=db, force=force)
    say(f"{study} has priority {level}.")


@app.command()
def tag(
    study: StudyArgument,
    tags: Annotated[list[str], typer.Argument(metavar="TAG", help="One or more words.")],
    remove: Annotated[bool, typer.Option("--remove", help="Take these tags off.")] = False,
    db: DbOption = None,
) -> None:
    """Tag a study, for `status --tag` to find."""
    now = difdb.tag(study, split_commas(tags), db=db, remove=remove)
    say(f"Tags of {study}: {', '.join(now) or 'none'}.")


@app.command()
def note(
    study: StudyArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The note, in quotes.")],
    db: DbOption = None,
) -> None:
    """Add a note to a study."""
    difdb.note(study, text, db=db)
    say(f"Added a note to {study}.")


@app.command()
def log(
    studies: StudiesArgument = None,
    user: Annotated[Repeated, option("NAME", "Only what this user did. Repeatable.")] = None,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Say who did what and when, also to deleted studies."""
    print_table(difdb.log(*studies or (), db=db, user=user or ()), format)
