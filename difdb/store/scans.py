"""Reading stored results as arrays."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.records.results import STORED_VALUES, Piece, Purification, Results
from difdb.records.statistics import Status
from difdb.records.stored import StoredCondition, StoredStudy
from difdb.store import tables
from difdb.store.dialects import among, fetch_tuples
from difdb.store.items import read_tests
from difdb.store.tables import outcomes, replications, statistics

_VALUES_PER_CHUNK = 150_000


@dataclass(frozen=True)
class Wanted:
    """What to read of the statistics. The less, the faster."""

    values: Sequence[str] = STORED_VALUES
    p_at_most: float | None = None
    """Skip items whose p-value is larger. They read as tested, with p = 1 and no other value."""
    positions: Collection[int] | None = None
    """Read only these items, counted from 1."""
    purifications: bool = False


EVERYTHING = Wanted(purifications=True)


@dataclass(frozen=True, eq=False)
class Replications:
    """Stored replications of one condition, in rising order."""

    numbers: NDArray[np.int64]
    test_ids: NDArray[np.int64]
    checksums: NDArray[np.int64]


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
) -> Replications:
    """Read up to `count` stored replications whose numbers follow `after`."""
    span = {"condition": condition.id, "after": after, "count": count}
    rows = fetch_tuples(connection, _NEXT_REPLICATIONS, span)
    return Replications(*np.array(rows, np.int64).reshape(-1, 3).T)


def chunk_size(condition: StoredCondition, analysis_count: int) -> int:
    """How many replications' results to hold in memory at once."""
    return max(1, _VALUES_PER_CHUNK // (condition.item_total * max(1, analysis_count)))


def chunk_replications(
    connection: sa.Connection, condition: StoredCondition, analysis_count: int
) -> Iterator[Replications]:
    """Go through a condition's stored replications in chunks whose results fit in memory."""
    count = chunk_size(condition, analysis_count)
    after = 0
    while len(
        (chunk := read_replications(connection, condition, after=after, count=count)).numbers
    ):
        yield chunk
        if len(chunk.numbers) < count:
            return
        after = int(chunk.numbers[-1])


def read_results(
    connection: sa.Connection,
    study: StoredStudy,
    condition: StoredCondition,
    numbers: NDArray[np.int64],
    names: Sequence[str],
    wanted: Wanted,
) -> dict[str, Results]:
    """Read analyses of the replications with these rising numbers; each has a row for each."""
    index_of = {study.analysis_id(name): index for index, name in enumerate(names)}
    row_of = {number: row for row, number in enumerate(numbers.tolist())}
    query = sa.select(*outcomes.c["id", "analysis_id", "replication", "run_id", "error"]).where(
        outcomes.c.condition_id == condition.id,
        among(connection, outcomes.c.analysis_id, index_of),
        outcomes.c.replication.between(int(numbers[0]), int(numbers[-1])),
    )
    present = np.zeros((len(names), len(numbers)), bool)
    run_ids = np.zeros(present.shape, np.int64)
    errors: list[dict[int, str]] = [{} for _ in names]
    places = {}
    for outcome_id, analysis_id, number, run_id, error in fetch_tuples(connection, query):
        if number in row_of:
            index, row = places[outcome_id] = index_of[analysis_id], row_of[number]
            present[index, row], run_ids[index, row] = True, run_id
            if error is not None:
                errors[index][row] = error
    values = _read_statistics(connection, places, (*present.shape, condition.item_total), wanted)
    purified: list[dict[int, list[Purification]]] = [defaultdict(list) for _ in names]
    if wanted.purifications:
        table = tables.purifications
        query = table.select().where(among(connection, table.c.outcome_id, places))
        for outcome_id, *purification in fetch_tuples(connection, query.order_by(table.c.form)):
            index, row = places[outcome_id]
            purified[index][row].append(Purification(*purification))
    return {
        name: Results(
            present[index],
            {column: array[index] for column, array in values.items()},
            errors[index],
            purified[index],
            run_ids[index],
        )
        for index, name in enumerate(names)
    }


def _read_statistics(
    connection: sa.Connection,
    places: dict[int, tuple[int, int]],
    shape: tuple[int, ...],
    wanted: Wanted,
) -> dict[str, NDArray[np.float64]]:
    ids = sorted(places)
    columns = statistics.c[("outcome_id", "position", *wanted.values)]
    query = sa.select(*columns).where(among(connection, statistics.c.outcome_id, ids))
    unread: dict[str, float] = {}
    if wanted.p_at_most is not None:
        query = query.where(sa.func.coalesce(statistics.c.p_value, 0) <= wanted.p_at_most)
        unread = {"p_value": 1.0, "status": Status.OK}
    if wanted.positions is not None:
        query = query.where(among(connection, statistics.c.position, wanted.positions))
    rows = fetch_tuples(connection, query)
    flat = np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * len(columns))
    outcome_ids, positions, *read = flat.reshape(-1, len(columns)).T
    located = np.array([places[each] for each in ids], np.intp).reshape(-1, 2)
    index, row = located[np.searchsorted(ids, outcome_ids)].T
    values = {name: np.full(shape, unread.get(name, np.nan), np.float64) for name in wanted.values}
    for array, column in zip(values.values(), read, strict=True):
        array[index, row, positions.astype(np.intp) - 1] = column
    return values


def read_piece(
    connection: sa.Connection,
    study: StoredStudy,
    condition: StoredCondition,
    chunk: Replications,
) -> Piece:
    """Read all that is stored of some replications."""
    names = [analysis.name for analysis in study.analyses]
    tests = read_tests(
        connection, [condition.test_id] if condition.test_id else chunk.test_ids.tolist()
    )
    return Piece(
        condition_key=condition.key,
        replications=chunk.numbers,
        checksums=chunk.checksums,
        is_dif=tests.is_dif,
        redrawn_tests=None if condition.test_id else tests,
        results=read_results(connection, study, condition, chunk.numbers, names, EVERYTHING),
    )
