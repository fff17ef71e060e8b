"""Checks of the references that no foreign key guards, and of the database as a whole."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from difdb.model.stored import StoredStudy
from difdb.store import tables
from difdb.store.dialects import is_sqlite
from difdb.store.tables import conditions, items, outcomes, replications, statistics

_MOST_NAMED = 20


def _lacks(table: sa.Table, *conditions: Any) -> Any:
    return ~sa.exists().select_from(table).where(*conditions)


def _count(table: sa.Table, *conditions: Any) -> Any:
    return sa.select(sa.func.count()).select_from(table).where(*conditions).scalar_subquery()


def broken_references(
    connection: sa.Connection, study: StoredStudy
) -> Iterator[tuple[int, int | None, int | None, str]]:
    """Give the condition id, replication and analysis id of each fault, and what it is."""
    runs, analyses = tables.runs, tables.analyses
    ids = [key for key, analysis in study.analyses_by_id.items() if analysis.per_group]
    per_group = outcomes.c.analysis_id.in_(ids)
    tests = conditions.c.item_total * sa.case((per_group, conditions.c.group_count - 1), else_=1)
    expected_rows = sa.case((outcomes.c.error.is_(None), tests), else_=0)
    by_group, overall = (
        _count(
            table, table.c.outcome_id == outcomes.c.id, table.c.position <= conditions.c.item_total
        )
        for table in (tables.group_statistics, statistics)
    )
    faults: dict[sa.Table, dict[str, Any]] = {
        outcomes: {
            "its replication is missing": _lacks(
                replications,
                replications.c.condition_id == outcomes.c.condition_id,
                replications.c.replication == outcomes.c.replication,
            ),
            "its analysis is missing": outcomes.c.analysis_id.not_in(
                sa.select(analyses.c.id).where(analyses.c.study_id == study.id)
            ),
            "its run is missing": _lacks(runs, runs.c.id == outcomes.c.run_id),
            "it does not have one row of statistics for each item": expected_rows
            != sa.case((per_group, by_group), else_=overall),
        },
        replications: {
            "it does not point at its condition's test": replications.c.test_id
            != conditions.c.test_id,
            "items of its test are missing": conditions.c.test_id.is_(None)
            & (conditions.c.item_total != _count(items, items.c.test_id == replications.c.test_id)),
        },
        conditions: {
            "items of its test are missing": conditions.c.test_id.is_not(None)
            & (conditions.c.item_total != _count(items, items.c.test_id == conditions.c.test_id)),
        },
    }
    for table, checks in faults.items():
        place = (table.c.get(name, sa.null()) for name in ("replication", "analysis_id"))
        query = sa.select(conditions.c.id, *place).where(conditions.c.study_id == study.id)
        if table is not conditions:
            query = query.where(table.c.condition_id == conditions.c.id)
        for fault, is_faulty in checks.items():
            for row in connection.execute(query.where(is_faulty).limit(_MOST_NAMED)).all():
                yield row[0], row[1], row[2], fault


def database_faults(connection: sa.Connection) -> Iterator[str]:
    """Damage to an SQLite file, and rows that belong to nothing."""
    if is_sqlite(connection):
        for line in connection.exec_driver_sql("PRAGMA integrity_check").scalars().all():
            if line != "ok":
                yield line
        for table in {row[0] for row in connection.exec_driver_sql("PRAGMA foreign_key_check")}:
            yield f"rows of {table} have lost the rows they refer to"
    for column, parent in (
        *((table.c.outcome_id, outcomes) for table in tables.OF_OUTCOMES),
        (tables.estimate_values.c.name_id, tables.estimate_names),
        (outcomes.c.condition_id, conditions),
        (replications.c.condition_id, conditions),
        (tables.item_tallies.c.condition_id, conditions),
        (tables.tests.c.study_id, tables.studies),
        *((table.c.test_id, tables.tests) for table in tables.OF_TESTS),
    ):
        used = sa.select(column.label("id")).distinct().subquery()
        query = sa.select(sa.func.count()).select_from(used)
        if count := connection.scalar(query.where(_lacks(parent, parent.c.id == used.c.id))):
            yield f"rows of {column.table.name} refer to {count} missing {parent.name}"
