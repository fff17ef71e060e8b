"""Runs: who computed, where, when and with which versions, and whether they still are."""

import os
import platform
import secrets
import socket
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import cache
from importlib.metadata import version

import psutil
import sqlalchemy as sa

from difdb import __version__
from difdb.store.dialects import among, insert_rows
from difdb.store.signatures import now, whoami
from difdb.store.tables import runs

LEASE = timedelta(seconds=15)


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
    speed: float | None
    """Results stored each second, in about the last minute that it ran."""


def start_run(connection: sa.Connection, study_id: int, workers: int) -> int:
    started = now(connection)
    row = {
        "study_id": study_id,
        "token": secrets.token_hex(16),
        **whoami(connection),
        "pid": os.getpid(),
        "workers": workers,
        "versions": _own_versions(),
        "started_at": started,
        "heartbeat_at": started,
    }
    return insert_rows(connection, runs, [row])[0]


@cache
def _own_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "scipy")}
    return {"difdb": __version__, **libraries, "python": platform.python_version()}


def record_versions(connection: sa.Connection, run_id: int, others: Mapping[str, str]) -> None:
    """Add the versions of what users' own code computed with, such as R and its packages."""
    query = runs.update().where(runs.c.id == run_id)
    connection.execute(query.values(versions={**_own_versions(), **others}))


def beat(connection: sa.Connection, run_id: int, **news: float | str | None) -> None:
    """Show that a run is alive, with its `workers` and `speed` as they are now, or its `ending`."""
    query = runs.update().where(runs.c.id == run_id)
    connection.execute(query.values(heartbeat_at=now(connection), **news))


def read_runs(connection: sa.Connection, study_id: int, *, unended: bool = False) -> dict[int, Run]:
    """A study's runs by id, oldest first."""
    return read_runs_by_study(connection, [study_id], unended=unended)[study_id]


def read_runs_by_study(
    connection: sa.Connection, study_ids: Collection[int], *, unended: bool = False
) -> dict[int, dict[int, Run]]:
    query = runs.select().where(among(connection, runs.c.study_id, study_ids))
    if unended:
        query = query.where(runs.c.ending.is_(None))
    found: dict[int, dict[int, Run]] = {study_id: {} for study_id in study_ids}
    moment = now(connection)
    for row in connection.execute(query.order_by(runs.c.started_at, runs.c.id)).mappings():
        values = {name: row[name] for name in Run.__dataclass_fields__}
        if row["ending"] is None and (
            moment - row["heartbeat_at"] > LEASE or _died_here(row["host"], row["pid"])
        ):
            values["ending"] = "lost"
        found[row["study_id"]][row["id"]] = Run(**values)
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
