"""What is stored about users' own code: generators, warnings, and replications without data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Integers
from difdb.model.stored import StoredStudy
from difdb.store import tables
from difdb.store.dialects import among, fetch_tuples
from difdb.store.replications import StoredReplications
from difdb.store.tables import conditions, outcomes, replications


class Warned(NamedTuple):
    analysis_id: int
    message: str
    """The first of a replication's."""
    replications: int
    warnings: int


def read_generators(connection: sa.Connection, study: StoredStudy) -> list[tuple[str, str]]:
    """The name and version of each own generator that the study's current conditions use."""
    current = study.current.conditions.values()
    ids = [each.id for each in current if each.facts["item_model"] == "generated"]
    if not ids:
        return []
    query = sa.select(conditions.c.declared).where(among(connection, conditions.c.id, ids))
    named = [declared["generator"] for declared in connection.scalars(query)]
    return sorted({(each["function"], each["version"]) for each in named})


def pick_replication(
    connection: sa.Connection, pair: tuple[int, int], place: float
) -> StoredReplications:
    """The replication with results of a condition and analysis at this share of their range."""
    number = outcomes.c.replication
    succeeded = sa.and_(
        outcomes.c.condition_id == pair[0],
        outcomes.c.analysis_id == pair[1],
        outcomes.c.error.is_(None),
    )
    last = connection.scalar(sa.select(sa.func.max(number)).where(succeeded)) or 0
    chosen = sa.select(sa.func.min(number)).where(succeeded, number > int(place * last))
    query = sa.select(*replications.c["replication", "test_id", "checksum"]).where(
        replications.c.condition_id == pair[0],
        replications.c.replication == chosen.scalar_subquery(),
    )
    return StoredReplications(*np.array(fetch_tuples(connection, query), np.int64).reshape(-1, 3).T)


def count_warnings(
    connection: sa.Connection, study: StoredStudy, analysis_ids: Sequence[int]
) -> list[Warned]:
    """In the current conditions, the most frequent first."""
    count = sa.func.count()
    query = sa.select(
        outcomes.c.analysis_id, outcomes.c.warning, count, sa.func.sum(outcomes.c.warnings)
    ).where(
        among(connection, outcomes.c.condition_id, study.current.conditions_by_id),
        among(connection, outcomes.c.analysis_id, analysis_ids),
        outcomes.c.warnings.is_not(None),
    )
    query = query.group_by(*outcomes.c["analysis_id", "warning"])
    rows = fetch_tuples(connection, query.order_by(count.desc(), outcomes.c.warning))
    return [Warned(*row) for row in rows]


def read_warnings(connection: sa.Connection, outcome_ids: Integers) -> dict[int, tuple[int, str]]:
    """By the place of its id, each outcome's number of warnings and the first of them."""
    row_of = {outcome_id: row for row, outcome_id in enumerate(outcome_ids.tolist())}
    query = sa.select(*outcomes.c["id", "warnings", "warning"]).where(
        among(connection, outcomes.c.id, row_of), outcomes.c.warnings.is_not(None)
    )
    return {row_of[each]: (count, text) for each, count, text in fetch_tuples(connection, query)}


def forget_failed_data(connection: sa.Connection, condition_id: int, number: int) -> bool:
    """Remove a replication that could not be generated, unless failures still refer to it."""
    analyses = sa.select(tables.progress.c.analysis_id).where(
        tables.progress.c.condition_id == condition_id
    )
    failure = sa.select(outcomes.c.id).where(
        outcomes.c.condition_id == condition_id,
        outcomes.c.analysis_id.in_(analyses),
        outcomes.c.replication == number,
    )
    if connection.scalar(failure.limit(1)):
        return False
    chosen = (replications.c.condition_id == condition_id) & (replications.c.replication == number)
    test_id = connection.scalar(sa.select(replications.c.test_id).where(chosen))
    connection.execute(replications.delete().where(chosen))
    for table in tables.OF_TESTS:
        connection.execute(table.delete().where(table.c.test_id == test_id))
    connection.execute(tables.tests.delete().where(tables.tests.c.id == test_id))
    return True
