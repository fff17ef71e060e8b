"""Timing commands as a user meets them: a new process each time."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from tests.commands import DIFDB
from tests.postgres import running_server


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def timed(*arguments, db=None, env=(), program=DIFDB):
    command = [*program, *map(str, arguments), *(("--db", str(db)) if db else ())]
    with TemporaryFile() as messages:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=messages, env=os.environ | dict(env)
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        messages.seek(0)
        assert not process.returncode, messages.read().decode()
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)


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
