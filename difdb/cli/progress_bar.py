"""A run's progress on standard error: a bar in a terminal, and occasional lines in a log."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from difdb.cli.shared import say

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def show_progress() -> Iterator[Callable[[str, int, int], None]]:
    try:
        with _bar() if sys.stderr.isatty() else _lines() as update:
            yield update
    except KeyboardInterrupt:
        say("Interrupted. What is done is kept; run the command again to resume.")
        if any(thread.name.startswith("difdb") for thread in threading.enumerate()):
            os._exit(130)  # the database is closed, and Python would wait for abandoned batches
        raise


@contextmanager
def _bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich import console, progress

    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        "left",
        console=console.Console(stderr=True),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=False,
    ) as bar:

        def update(study: str, done: int, total: int) -> None:
            if study not in tasks:
                tasks[study] = bar.add_task(study)
            bar.update(tasks[study], completed=done, total=total)

        yield update


@contextmanager
def _lines() -> Iterator[Callable[[str, int, int], None]]:
    began: dict[str, float] = {}
    last_line = time.monotonic()

    def update(study: str, done: int, total: int) -> None:
        nonlocal last_line
        now = time.monotonic()
        elapsed = now - began.setdefault(study, now)
        if done and now - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = now
            left = timedelta(seconds=round(elapsed * (total - done) / done))
            say(f"{study}: {done / total:.0%} done, about {left} left")

    yield update
