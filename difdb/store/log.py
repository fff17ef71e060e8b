"""The log, which outlives the studies that it tells of."""

import secrets
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from difdb.model.log import LogEntry, merge_logs
from difdb.model.stored import Named, StoredStudy
from difdb.store.dialects import among, insert_missing
from difdb.store.signatures import now, whoami
from difdb.store.tables import log

_TICK = timedelta(microseconds=1)


def add_to_log(
    connection: sa.Connection,
    study: StoredStudy | Named,
    action: str,
    detail: str,
    value: Any = None,
    *,
    kept: Any = None,
) -> LogEntry:
    """Record what is being done to a held study. `kept` is what restores a deleted one."""
    moment = now(connection)
    query = sa.select(sa.func.max(log.c.logged_at)).where(log.c.study_id == study.id)
    if latest := connection.scalar(query):  # it may come from a clock that is ahead
        moment = max(moment, latest + _TICK)
    entry = LogEntry(
        secrets.token_hex(8),
        study.name,
        moment,
        **whoami(connection),
        action=action,
        detail=detail,
        value=value,
    )
    connection.execute(log.insert().values(study_id=study.id, **vars(entry), kept=kept))
    return entry


def copy_to_log(connection: sa.Connection, study_id: int, entries: Iterable[LogEntry]) -> None:
    """Store those of these entries that a study's log lacks."""
    if rows := [vars(entry) | {"study_id": study_id} for entry in entries]:
        insert_missing(connection, log, rows)


def read_log(connection: sa.Connection, study_ids: Collection[int]) -> list[LogEntry]:
    """Oldest first."""
    query = sa.select(*log.c[tuple(LogEntry.__dataclass_fields__)])
    rows = connection.execute(query.where(among(connection, log.c.study_id, study_ids)))
    return merge_logs(LogEntry(*row) for row in rows)


def logged_names(connection: sa.Connection) -> dict[str, set[int]]:
    """Every name in the log, with the ids of the studies that have had it, deleted or not."""
    found: dict[str, set[int]] = {}
    for name, study_id in connection.execute(sa.select(log.c.study, log.c.study_id).distinct()):
        found.setdefault(name, set()).add(study_id)
    return found


def find_deletions(connection: sa.Connection, name: str) -> list[tuple[int, str]]:
    """The study id and token of each deletion under this name that can be undone, latest first."""
    query = sa.select(log.c.study_id, log.c.token).where(
        log.c.study == name, log.c.kept.is_not(None)
    )
    return [(row[0], row[1]) for row in connection.execute(query.order_by(log.c.logged_at.desc()))]


def deleted_seeds(connection: sa.Connection) -> list[tuple[tuple[str, int], str]]:
    """The seed name and seed of each deleted study that can be restored, with its last name."""
    query = sa.select(log.c.value, log.c.study).where(log.c.kept.is_not(None))
    return [(tuple(seeds), name) for seeds, name in connection.execute(query)]


def restorable_names(connection: sa.Connection) -> list[str]:
    query = sa.select(log.c.study).where(log.c.kept.is_not(None)).distinct()
    return sorted(connection.scalars(query))


def read_kept(connection: sa.Connection, study_id: int, token: str) -> Any:
    query = sa.select(log.c.kept).where(log.c.study_id == study_id, log.c.token == token)
    return connection.scalar(query)


def forget_kept(connection: sa.Connection, study_id: int) -> None:
    connection.execute(log.update().where(log.c.study_id == study_id).values(kept=None))
