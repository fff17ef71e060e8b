"""Which replications are stored, a bounded number at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Integers
from difdb.model.stored import StoredCondition
from difdb.store.dialects import among, fetch_tuples
from difdb.store.numbers import fetch_numbers
from difdb.store.tables import replications

ALL_REPLICATIONS = 2**31 - 1

_VALUES_PER_CHUNK = 300_000


@dataclass(frozen=True, eq=False)
class StoredReplications:
    """Stored replications of one condition, in rising order."""

    numbers: Integers
    test_ids: Integers
    checksums: Integers


_NEXT_REPLICATIONS = (
    sa.select(*replications.c["replication", "test_id", "checksum"])
    .where(
        replications.c.condition_id == sa.bindparam("condition"),
        replications.c.replication > sa.bindparam("after"),
    )
    .order_by(replications.c.replication)
    .limit(sa.bindparam("count"))
)


def read_replications(
    connection: sa.Connection, condition: StoredCondition, *, after: int, count: int
) -> StoredReplications:
    """Read up to `count` stored replications whose numbers follow `after`."""
    span = {"condition": condition.id, "after": after, "count": count}
    rows = fetch_tuples(connection, _NEXT_REPLICATIONS, span)
    return StoredReplications(*np.array(rows, np.int64).reshape(-1, 3).T)


def chunk_size(condition: StoredCondition, analysis_count: int) -> int:
    """How many replications' results to hold in memory at once."""
    return max(1, _VALUES_PER_CHUNK // (condition.item_total * max(1, analysis_count)))


def chunk_replications(
    connection: sa.Connection,
    condition: StoredCondition,
    analysis_count: int,
    last: int = ALL_REPLICATIONS,
) -> Iterator[StoredReplications]:
    """Go through a condition's stored replications in chunks whose results fit in memory."""
    after = 0
    while count := min(chunk_size(condition, analysis_count), max(0, last - after)):
        chunk = read_replications(connection, condition, after=after, count=count)
        if len(chunk.numbers):
            yield chunk
        if len(chunk.numbers) < count:
            return
        after = int(chunk.numbers[-1])


def _up_to(
    connection: sa.Connection, condition_ids: Collection[int], last: int
) -> sa.ColumnElement[bool]:
    of_conditions = among(connection, replications.c.condition_id, condition_ids)
    return of_conditions & (replications.c.replication <= last)


def count_replications(
    connection: sa.Connection, condition_ids: Collection[int], last: int
) -> dict[int, int]:
    """How many replications up to the last are stored, for the conditions that have any."""
    condition = replications.c.condition_id
    query = sa.select(condition, sa.func.count()).where(_up_to(connection, condition_ids, last))
    return dict(fetch_tuples(connection, query.group_by(condition)))


def read_all_replications(
    connection: sa.Connection, condition_ids: Collection[int], last: int
) -> Integers:
    """Give three arrays: the condition id, number and test id of replications up to the last."""
    query = sa.select(*replications.c["condition_id", "replication", "test_id"])
    query = query.where(_up_to(connection, condition_ids, last))
    return fetch_numbers(connection, query).astype(np.int64)
