"""What the log keeps of a deleted study, as JSON data: enough to register it again."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from difdb.model.history import HistoryEntry
from difdb.model.stored import StoredStudy
from difdb.store.conditions import read_generator_versions
from difdb.store.dialects import insert_rows
from difdb.store.history import read_history
from difdb.store.studies import read_document
from difdb.store.tables import populations

_BYTES = [each.name for each in populations.c if isinstance(each.type, sa.LargeBinary)]


@dataclass(frozen=True)
class Kept:
    seed_name: str | None
    seed: int
    owner: str | None
    document: str
    generator_versions: dict[str, int]
    """By condition key."""
    history: list[dict[str, Any]]
    populations: list[dict[str, Any]]
    """Their rows, with bytes in Base64."""

    def history_entries(self) -> list[HistoryEntry]:
        entries = []
        for values in self.history:
            typed: dict[str, Any] = {
                "registered_at": datetime.fromisoformat(values["registered_at"]),
                "earlier": frozenset(values["earlier"]),
                "recomputed": tuple(values["recomputed"]),
            }
            entries.append(HistoryEntry(**values | typed))
        return entries


def keep(connection: sa.Connection, study: StoredStudy) -> Kept:
    history = [
        vars(x) | {"registered_at": x.registered_at.isoformat(), "earlier": sorted(x.earlier)}
        for x in read_history(connection, study.id)
    ]
    query = populations.select().where(populations.c.study_id == study.id)
    rows = [dict(row) for row in connection.execute(query).mappings()]
    for row in rows:
        row |= {name: b64encode(row[name]).decode() for name in _BYTES if row[name] is not None}
    document, versions = (
        read_document(connection, study.id),
        read_generator_versions(connection, study.id),
    )
    return Kept(study.seed_name, study.seed, study.owner, document, versions, history, rows)


def restore_populations(connection: sa.Connection, study_id: int, kept: Kept) -> None:
    for row in kept.populations:
        decoded = {name: b64decode(row[name]) for name in _BYTES if row.get(name) is not None}
        insert_rows(connection, populations, [row | decoded | {"study_id": study_id}])
