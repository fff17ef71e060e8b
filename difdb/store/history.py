"""Reading and writing a study's history."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from difdb.model.history import FIRST_FORMAT, HistoryEntry, merge_histories
from difdb.store.dialects import insert_rows
from difdb.store.signatures import now, whoami
from difdb.store.tables import amendments, studies


def read_history(connection: sa.Connection, study_id: int) -> list[HistoryEntry]:
    """Oldest first."""
    query = amendments.select().where(amendments.c.study_id == study_id).order_by(amendments.c.id)
    entries: list[HistoryEntry] = []
    seen: Counter[str] = Counter()
    for row in connection.execute(query):
        facts = row.registered_at, row.user_name, row.host, row.changes, row.document
        token, earlier = row.token, row.earlier
        if token is None:
            # Format 0001 copied an entry unchanged, so its content names it in every database.
            digest = hashlib.sha256("\0".join(map(str, facts)).encode()).hexdigest()[:16]
            seen[digest] += 1  # a script can make one amendment twice within a second
            token = f"{FIRST_FORMAT}{digest}-{seen[digest]}"
            earlier = [entry.token for entry in entries]
        recomputed, surplus = tuple(row.recomputed or ()), row.surplus or {}
        entries.append(HistoryEntry(token, *facts, frozenset(earlier), recomputed, surplus))
    return merge_histories(entries)


def find_by_history(connection: sa.Connection, history: Sequence[HistoryEntry]) -> str | None:
    """The name of a study that has any of these entries."""
    query = sa.select(studies.c.name).join(amendments).where(studies.c.name.is_not(None))
    tokens = [entry.token for entry in history]
    return connection.execute(query.where(amendments.c.token.in_(tokens))).scalar()


def add_to_history(
    connection: sa.Connection,
    study_id: int,
    changes: str,
    document: str,
    *,
    recomputed: Sequence[str] | None = None,
    surplus: Mapping[str, int] | None = None,
) -> None:
    """Record what has just been done to a held study."""
    history = read_history(connection, study_id)
    entry = amendments.insert().values(
        study_id=study_id,
        token=secrets.token_hex(8),
        # An entry that was copied here may come from a clock that is ahead.
        registered_at=max([now(connection), *(each.registered_at for each in history)]),
        **whoami(connection),
        changes=changes,
        document=document,
        earlier=[each.token for each in history],
        recomputed=recomputed,
        surplus=surplus or None,
    )
    connection.execute(entry)


def replace_history(
    connection: sa.Connection, study_id: int, entries: Sequence[HistoryEntry]
) -> None:
    """Store a merged history in place of a held study's own."""
    connection.execute(amendments.delete().where(amendments.c.study_id == study_id))
    rows = [
        vars(entry)
        | {
            "study_id": study_id,
            "earlier": sorted(entry.earlier),
            "recomputed": entry.recomputed or None,
            "surplus": entry.surplus or None,
        }
        for entry in entries
    ]
    insert_rows(connection, amendments, rows)
