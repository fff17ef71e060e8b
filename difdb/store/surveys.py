"""Looking over many studies at once, without reading their designs."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from difdb.model.stored import StoredStudy
from difdb.model.study import Analysis
from difdb.store.dialects import among, fetch_tuples
from difdb.store.studies import as_analysis_or_rule
from difdb.store.tables import (
    analyses,
    conditions,
    external_conditions,
    external_levels,
    factors,
    log,
    progress,
    studies,
)
from difdb.store.tallies import read_progress


def count_conditions(connection: sa.Connection, study_ids: Collection[int]) -> dict[int, int]:
    """Those that are not retired, by study id."""
    query = sa.select(conditions.c.study_id, sa.func.count()).where(
        among(connection, conditions.c.study_id, study_ids), conditions.c.replications > 0
    )
    return dict(fetch_tuples(connection, query.group_by(conditions.c.study_id)))


def count_imported_conditions(connection: sa.Connection) -> dict[int, int]:
    """By study id, for every study that was imported."""
    study_id = external_conditions.c.study_id
    return dict(fetch_tuples(connection, sa.select(study_id, sa.func.count()).group_by(study_id)))


def read_current_analyses(
    connection: sa.Connection, study_ids: Collection[int]
) -> dict[int, dict[int, Analysis]]:
    """By study id and analysis id."""
    query = analyses.select().where(
        among(connection, analyses.c.study_id, study_ids), ~analyses.c.retired
    )
    found: dict[int, dict[int, Analysis]] = defaultdict(dict)
    for row in connection.execute(query.order_by(analyses.c.position)):
        if isinstance(analysis := as_analysis_or_rule(row), Analysis):
            found[row.study_id][row.id] = analysis
    return found


def count_results(
    connection: sa.Connection, study_ids: Collection[int]
) -> dict[int, tuple[int, int]]:
    """The replications done and failed in conditions that are not retired, by analysis id."""
    sums = sa.func.sum(progress.c.done), sa.func.sum(progress.c.failed)
    query = sa.select(progress.c.analysis_id, *sums).select_from(conditions.join(progress))
    query = query.where(
        among(connection, conditions.c.study_id, study_ids), conditions.c.replications > 0
    )
    rows = fetch_tuples(connection, query.group_by(progress.c.analysis_id))
    return {analysis_id: (done, failed) for analysis_id, done, failed in rows}


def count_stored(connection: sa.Connection, study: StoredStudy) -> int:
    """Pairs of replication and analysis, the failed and the retired ones included."""
    return sum(each.stored for each in read_progress(connection, study).values())


def read_factor_names(connection: sa.Connection) -> list[str]:
    query = sa.union(sa.select(factors.c.name), sa.select(external_levels.c.factor))
    return list(connection.scalars(query))


def read_texts(connection: sa.Connection) -> list[tuple[int, str]]:
    """Every name, description, citation and note, with its study's id."""
    query = sa.union_all(
        sa.select(studies.c.id, studies.c.name).where(studies.c.name.is_not(None)),
        sa.select(studies.c.id, studies.c.description),
        sa.select(studies.c.id, studies.c.citation).where(studies.c.citation.is_not(None)),
        sa.select(log.c.study_id, log.c.detail).where(log.c.action == "note"),
    )
    return fetch_tuples(connection, query)


def read_view(
    connection: sa.Connection, view: str, columns: Sequence[str], **equal: str
) -> list[tuple[Any, ...]]:
    """The distinct values of some columns of a view, over what is not retired."""
    query = sa.table(view, *map(sa.column, columns)).select().distinct()
    query = query.where(~sa.column("retired", sa.Boolean))
    for name, value in equal.items():
        query = query.where(sa.column(name) == value)
    return fetch_tuples(connection, query)
