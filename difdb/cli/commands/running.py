"""run and replay."""

import re
import time
from pathlib import Path
from typing import Annotated

import typer

import difdb
from difdb.cli.progress_bar import show_progress
from difdb.cli.shared import (
    DbOption,
    FormatOption,
    ModulesOption,
    Repeated,
    StudiesArgument,
    StudyArgument,
    WhereOption,
    WorkersOption,
    option,
    print_table,
    say,
)
from difdb.errors import DifdbError, InputError

app = typer.Typer()

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(flag: str, duration: str | None) -> float | None:
    if duration is None:
        return None
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", duration):
        return float(found[1]) * _SECONDS[found[2]]
    if found := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", duration):  # as SLURM has it
        return sum(
            int(part or 0) * _SECONDS[unit]
            for part, unit in zip(found.groups(), "dhms", strict=True)
        )
    raise InputError(f"{flag} {duration!r} cannot be read. Write 90s, 45m, 12h or 1:30:00.")


@app.command()
def run(
    studies: StudiesArgument = None,
    workers: WorkersOption = None,
    time_limit: Annotated[
        str | None, option("TIME", "Stop cleanly after this long: 90s, 45m, 12h, 1:30:00.")
    ] = None,
    call_limit: Annotated[
        str | None,
        option("TIME", "The longest call of an own function, over the limit that it has."),
    ] = None,
    dask: Annotated[str | None, option("ADDRESS", "Compute on this Dask scheduler.")] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try the analyses that raised again.")
    ] = False,
    recompute: Annotated[
        Repeated, option("ANALYSIS", "Make all its results again, as after an update.")
    ] = None,
    batch_size: Annotated[int | None, option("N", "Commit at most N replications at once.")] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Stay when nothing is left, and take up new work.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Recompute even in another's study.")
    ] = False,
    methods_from: ModulesOption = None,
    db: DbOption = None,
) -> None:
    """Compute what is pending. Ctrl-C keeps what is done."""
    started = time.monotonic()
    with show_progress() as on_progress:
        summary = difdb.run(
            *studies or (),
            db=db,
            workers=workers,
            dask=dask,
            time_limit=_seconds("--time-limit", time_limit),
            call_limit=_seconds("--call-limit", call_limit),
            retry_failed=retry_failed,
            recompute=recompute or (),
            methods_from=methods_from or (),
            batch_size=batch_size,
            on_progress=on_progress,
            watch=watch,
            force=force,
        )
    if summary.computed or summary.pending:
        seconds = time.monotonic() - started
        say(f"Stored {summary.computed:,} replications x analyses in {seconds:.1f} s.")
    else:
        say("Nothing is pending.")
    for note in summary.notes:
        say(note)
    if summary.stopped:
        say(f"Stopped ({summary.stopped}) with {summary.pending:,} pending; run again to resume.")
    if summary.failed or (summary.pending and not summary.stopped):
        raise typer.Exit(1)


@app.command()
def replay(
    study: StudyArgument,
    analysis: Annotated[str | None, option("NAME", "Which analysis.")] = None,
    condition: Annotated[int | None, option("ID", "Which condition.")] = None,
    where: WhereOption = None,
    replication: Annotated[int | None, option("N", "Which one, from 1.")] = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="Open Python's debugger where the function raises.")
    ] = False,
    save: Annotated[
        Path | None, option("FILE", "For R: write an .RData file that repeats the call.")
    ] = None,
    methods_from: ModulesOption = None,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Compute a failed replication again in the foreground, to find the fault."""
    import faulthandler
    import pdb
    import traceback

    is_new = save is not None and not save.exists()
    faulthandler.enable(2)  # a crash then shows where it happened
    try:
        table = difdb.replay(
            study,
            db=db,
            analysis=analysis,
            condition=condition,
            where=where or (),
            replication=replication,
            save=save,
            methods_from=methods_from or (),
        )
    except DifdbError as error:
        if calls := "\n".join(getattr(error, "__notes__", ())):
            say(f"The calls that led to the error, the innermost last:\n{calls}")
        raise
    except Exception as error:
        traceback.print_exception(error)
        if debug:
            pdb.post_mortem(error.__traceback__)
        raise typer.Exit(1) from error
    finally:
        if is_new and save and save.exists():
            say(f'In R, load("{save.as_posix()}") and then replay() repeats the call.')
    print_table(table, format)
