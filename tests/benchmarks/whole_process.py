"""Timing commands as a user meets them, and the functions behind them."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.commands import DIFDB
from tests.postgres import running_server


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float

    def __str__(self):
        return f"{self.wall:.2f} s, {self.megabytes:.0f} MB"


# A child's peak memory starts at its parent's size, so a small process has to be the parent.
_STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes)
"""


def timed(*arguments, db=None, env=(), program=DIFDB):
    command = [*program, *map(str, arguments), *(("--db", str(db)) if db else ())]
    done = subprocess.run(
        [sys.executable, "-c", _STOPWATCH, *command],
        env=os.environ | dict(env),
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr
    return Cost(*map(float, done.stdout.split()))


def seconds(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def ways():
    """Each database with each way to call difdb; or, with --quick, just the first pair."""
    pairs = [(kind, way) for kind in ("SQLite", "Postgres") for way in ("Python", "command")]
    return pairs[:1] if "--quick" in sys.argv else pairs


def chosen(names):
    """The names that have a word of the command line in them, or all if it has none."""
    words = [word for word in sys.argv[1:] if word != "--quick"]
    return [name for name in names if not words or any(word in name for word in words)]


def typical(*arguments, **options):
    """The median of three."""
    return sorted(timed(*arguments, **options) for _ in range(3))[1]


@contextmanager
def both_databases(*, reuse=False):
    """Gives a folder, and for each kind a function that makes a place for a new database.

    With `reuse` it empties the last place, so that writing out old ones slows no later timing.
    """

    def new_file():
        file = Path(folder) / f"{0 if reuse else next(numbers)}.sqlite"
        file.unlink(missing_ok=True)
        return str(file)

    with TemporaryDirectory() as folder, running_server(settings="") as server:
        numbers = count()
        on_server = server.emptied_database if reuse else server.new_database
        yield Path(folder), {"SQLite": new_file, "Postgres": on_server}


def line(what, figure, beside=""):
    print(f"{what:<58}{figure!s:>22}  {beside}".rstrip(), flush=True)
