"""Runs: who computed, where, when and with which versions, and whether they still are."""

import getpass
import os
import platform
import secrets
import socket
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from importlib.metadata import version

import psutil
import sqlalchemy as sa

from difdb import __version__
from difdb.store.dialects import insert_rows
from difdb.store.tables import Moment, runs

LEASE = timedelta(seconds=15)

_NOW = sa.func.current_timestamp(type_=Moment)  # the database's clock, never a runner's


@dataclass(frozen=True)
class Run:
    token: str
    user_name: str
    host: str
    pid: int
    workers: int
    versions: dict[str, str]
    started_at: datetime
    heartbeat_at: datetime
    ending: str | None
    """None while the run is alive; "lost" if it went silent."""


def whoami() -> dict[str, str]:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "unknown"
    return {"user_name": user, "host": socket.gethostname()}


def start_run(connection: sa.Connection, study_id: int, workers: int) -> int:
    versions = {"difdb": __version__} | {
        name: version(name) for name in ("numpy", "numba", "scipy")
    }
    now = connection.execute(sa.select(_NOW)).scalar_one()
    row = {
        "study_id": study_id,
        "token": secrets.token_hex(16),
        **whoami(),
        "pid": os.getpid(),
        "workers": workers,
        "versions": {**versions, "python": platform.python_version()},
        "started_at": now,
        "heartbeat_at": now,
    }
    return insert_rows(connection, runs, [row])[0]


def beat(connection: sa.Connection, run_id: int, **news: int | str) -> None:
    """Show that a run is alive, with its `workers` as they are now, or with its `ending`."""
    query = runs.update().where(runs.c.id == run_id)
    connection.execute(query.values(heartbeat_at=_NOW, **news))


def read_runs(connection: sa.Connection, study_id: int, *, unended: bool = False) -> dict[int, Run]:
    """A study's runs by id, oldest first."""
    query = sa.select(runs, _NOW.label("now")).where(runs.c.study_id == study_id)
    if unended:
        query = query.where(runs.c.ending.is_(None))
    found = {}
    for row in connection.execute(query.order_by(runs.c.started_at, runs.c.id)):
        values = {name: getattr(row, name) for name in Run.__dataclass_fields__}
        if row.ending is None and (
            row.now - row.heartbeat_at > LEASE or _died_here(row.host, row.pid)
        ):
            values["ending"] = "lost"
        found[row.id] = Run(**values)
    return found


def live_runs(connection: sa.Connection, study_id: int) -> dict[int, Run]:
    unended = read_runs(connection, study_id, unended=True)
    return {run_id: run for run_id, run in unended.items() if run.ending is None}


def _died_here(host: str, pid: int) -> bool:
    """On its own machine a killed runner is known at once. To be wrong costs only effort."""
    try:
        return host == socket.gethostname() and psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def copy_runs(connection: sa.Connection, study_id: int, others: Sequence[Run]) -> list[int]:
    """Record runs from another database unless they are known, and give their ids here."""
    known = {run.token: run_id for run_id, run in read_runs(connection, study_id).items()}
    new = [run for run in others if run.token not in known]
    rows = [{**asdict(run), "study_id": study_id, "ending": run.ending or "copied"} for run in new]
    known.update(zip((run.token for run in new), insert_rows(connection, runs, rows), strict=True))
    return [known[run.token] for run in others]
