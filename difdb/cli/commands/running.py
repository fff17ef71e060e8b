"""run."""

import re
import time
from typing import Annotated

import typer

import difdb
from difdb.cli.progress_bar import show_progress
from difdb.cli.shared import (
    DbOption,
    ModulesOption,
    StudiesArgument,
    WorkersOption,
    say,
)
from difdb.errors import InputError

app = typer.Typer()

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(duration: str) -> float:
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", duration):
        return float(found[1]) * _SECONDS[found[2]]
    if found := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", duration):  # as SLURM has it
        return sum(
            int(part or 0) * _SECONDS[unit]
            for part, unit in zip(found.groups(), "dhms", strict=True)
        )
    raise InputError(f"--time-limit {duration!r} cannot be read. Write 90s, 45m, 12h or 1:30:00.")


@app.command()
def run(
    studies: StudiesArgument = None,
    workers: WorkersOption = None,
    time_limit: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Stop cleanly after this long: 90s, 45m, 12h, 1:30:00."),
    ] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Compute on this Dask scheduler.")
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try the analyses that raised again.")
    ] = False,
    recompute: Annotated[
        list[str] | None,
        typer.Option(metavar="ANALYSIS", help="Make all its results again, as after an update."),
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(metavar="N", help="Commit at most N replications at once.")
    ] = None,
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
            time_limit=None if time_limit is None else _seconds(time_limit),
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
