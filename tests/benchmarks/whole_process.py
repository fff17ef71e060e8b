"""Timing commands as a user meets them: a new process each time."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.commands import DIFDB
from tests.postgres import running_server


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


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


def typical(*arguments, **options):
    """The median of three."""
    return sorted(timed(*arguments, **options) for _ in range(3))[1]


@contextmanager
def both_databases():
    """Gives a folder, and for each kind a function that makes a place for a new database."""
    with TemporaryDirectory() as folder, running_server(settings="") as server:
        numbers = iter(range(10**6))
        makers = {
            "SQLite": lambda: str(Path(folder) / f"{next(numbers)}.sqlite"),
            "Postgres": server.new_database,
        }
        yield Path(folder), makers


def line(what, figure, beside=""):
    print(f"{what:<58}{figure:>22}  {beside}".rstrip(), flush=True)
