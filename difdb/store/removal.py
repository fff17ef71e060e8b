"""Removing results and whole studies."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain

import sqlalchemy as sa

from difdb.model.stored import StoredStudy
from difdb.store import tables
from difdb.store.database import Database
from difdb.store.designs import revise
from difdb.store.dialects import among
from difdb.store.owed import Ranges, owe
from difdb.store.tables import conditions, outcomes, replications, studies, tests

_ROWS_PER_STEP = 200_000
_CONDITIONS_PER_STEP = 100
_HOLD_SECONDS = 0.6
_PAUSE_SECONDS = 0.11  # a waiting SQLite writer tries again every 0.1 s

_OF_OUTCOME = (*(table.c.outcome_id for table in tables.OF_OUTCOMES), outcomes.c.id)
_OF_CONDITION = (replications.c.condition_id, tables.item_tallies.c.condition_id, conditions.c.id)
_OF_TEST = (*(table.c.test_id for table in tables.OF_TESTS), tests.c.id)


def remove_outcomes(connection: sa.Connection, removed: Ranges) -> None:
    """Remove results, which are owed from then on. The caller has then to rebuild the caches."""
    owe(connection, removed)
    alike = defaultdict(list)  # conditions that lose the same replications share their queries
    for (condition_id, analysis_id), ranges in removed.items():
        alike[analysis_id, tuple(ranges)].append(condition_id)
    for (analysis_id, numbers), condition_ids in alike.items():
        for start in range(0, len(condition_ids), _CONDITIONS_PER_STEP):
            some = condition_ids[start : start + _CONDITIONS_PER_STEP]
            query = sa.select(outcomes.c.id).where(
                among(connection, outcomes.c.condition_id, some),
                outcomes.c.analysis_id == analysis_id,
                among(connection, outcomes.c.replication, chain(*numbers)),
            )
            _remove(connection, query, _OF_OUTCOME)


def _remove(
    connection: sa.Connection, query: sa.Select[int], columns: Collection[sa.Column[int]]
) -> bool:
    ids = connection.scalars(query).all()
    for column in columns if ids else ():
        connection.execute(column.table.delete().where(among(connection, column, ids)))
    return bool(ids)


def clear_design(connection: sa.Connection, study: StoredStudy) -> StoredStudy:
    """Empty a held study that has no results, keeping its name and history."""
    _remove(connection, sa.select(tests.c.id).where(tests.c.study_id == study.id), _OF_TEST)
    ours = sa.select(conditions.c.id).where(conditions.c.study_id == study.id)
    _remove(connection, ours, _OF_CONDITION)
    for table in (tables.factors, tables.alphas, tables.analyses, tables.populations):
        connection.execute(table.delete().where(table.c.study_id == study.id))
    return revise(connection, study)


def unfinished_deletions(connection: sa.Connection) -> list[int]:
    return list(connection.scalars(sa.select(studies.c.id).where(studies.c.name.is_(None))))


def finish_deletions(database: Database) -> None:
    """Remove the rows of nameless studies in short transactions, between which others write."""
    while True:
        with database.writing() as connection:
            deadline = time.monotonic() + _HOLD_SECONDS
            if all(time.monotonic() < deadline for _ in _deletion_steps(connection)):
                return
        if database.path:
            time.sleep(_PAUSE_SECONDS)


def _deletion_steps(connection: sa.Connection) -> Iterator[None]:
    for study_id in unfinished_deletions(connection):
        ours = conditions.c.study_id == study_id
        longest = connection.scalar(sa.select(sa.func.max(conditions.c.item_total)).where(ours))
        step = max(1, _ROWS_PER_STEP // (longest or 1))
        query = sa.select(tests.c.id).where(tests.c.study_id == study_id).limit(step)
        while _remove(connection, query, _OF_TEST):
            yield
        some = sa.select(conditions.c.id).where(ours).order_by(conditions.c.id)
        some = some.limit(_CONDITIONS_PER_STEP)
        while ids := connection.scalars(some).all():
            query = sa.select(outcomes.c.id).where(among(connection, outcomes.c.condition_id, ids))
            while _remove(connection, query.limit(step), _OF_OUTCOME):
                yield
            _remove(connection, some, _OF_CONDITION)
            yield
        connection.execute(studies.delete().where(studies.c.id == study_id))
