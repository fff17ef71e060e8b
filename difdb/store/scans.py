"""Reading stored results as arrays."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from difdb.records.arrays import Floats, Integers, Mask
from difdb.records.results import STORED_VALUES, Purification, Results
from difdb.records.statistics import Status
from difdb.records.stored import StoredCondition, StoredStudy
from difdb.store import tables
from difdb.store.dialects import among, fetch_tuples, listed
from difdb.store.numbers import fetch_numbers, places_among
from difdb.store.tables import outcomes, statistics

# Looking an item up costs about as much as passing over this many.
_LOOKUP_COST = 3
_POSITIONS = 2**15  # more than any test has


@dataclass(frozen=True)
class Wanted:
    """What to read of the statistics. The less, the faster."""

    values: Sequence[str] = STORED_VALUES
    p_at_most: float | None = None
    """Skip items whose p-value is larger. They read as tested, with p = 1."""
    effect_at_least: float | None = None
    class_at_least: int | None = None
    """Skip items whose absolute effect, or its class, is smaller. They read as 0."""
    purifications: bool = False


class Rows(NamedTuple):
    """Replications of conditions whose tests have one length. Arrays are [row]."""

    condition_ids: Integers
    numbers: Integers
    item_total: int


def read_results(
    connection: sa.Connection,
    study: StoredStudy,
    condition: StoredCondition,
    numbers: Integers,
    names: Sequence[str],
    wanted: Wanted,
) -> dict[str, Results]:
    """Read analyses of the replications with these rising numbers; each has a row for each."""
    rows = Rows(np.full(len(numbers), condition.id), numbers, condition.item_total)
    return read_rows(connection, study, rows, dict.fromkeys(names, wanted))


def read_rows(
    connection: sa.Connection,
    study: StoredStudy,
    rows: Rows,
    wanted: Mapping[str, Wanted],
    needed: Mask | None = None,
) -> dict[str, Results]:
    """Read analyses by name. Items outside `needed`, a mask [row, item], may be skipped."""
    ids, run_ids, failed = _read_outcomes(connection, list(map(study.analysis_id, wanted)), rows)
    return {
        name: Results(
            ids[index] > 0,
            _read_statistics(connection, ids[index], rows.item_total, each, needed),
            _read_errors(connection, np.where(failed[index], ids[index], 0)),
            _read_purifications(connection, ids[index]) if each.purifications else {},
            run_ids[index],
        )
        for index, (name, each) in enumerate(wanted.items())
    }


def _read_outcomes(connection: sa.Connection, analysis_ids: Sequence[int], rows: Rows) -> Integers:
    """Give the id, run id and whether it failed, each [analysis, row] and 0 where there is none."""
    failed = sa.case((outcomes.c.error.is_(None), 0), else_=1)
    query = sa.select(*outcomes.c["condition_id", "analysis_id", "replication", "id", "run_id"])
    query = query.add_columns(failed).where(
        among(connection, outcomes.c.condition_id, np.unique(rows.condition_ids).tolist()),
        among(connection, outcomes.c.analysis_id, analysis_ids),
        outcomes.c.replication.between(int(rows.numbers.min()), int(rows.numbers.max())),
    )
    read = fetch_numbers(connection, query).astype(np.int64)
    asked, stored = rows.condition_ids << 32 | rows.numbers, read[0] << 32 | read[2]
    analysis, row = places_among(np.array(analysis_ids), read[1]), places_among(asked, stored)
    kept = asked[row] == stored
    found = np.zeros((3, len(analysis_ids), len(asked)), np.int64)
    found[:, analysis[kept], row[kept]] = read[3:, kept]
    return found


def _rows_by_id(ids: Integers) -> dict[int, int]:
    return {int(ids[row]): row for row in np.flatnonzero(ids).tolist()}


def _read_errors(connection: sa.Connection, ids: Integers) -> dict[int, str]:
    if not (row_of := _rows_by_id(ids)):
        return {}
    query = sa.select(*outcomes.c["id", "error"]).where(among(connection, outcomes.c.id, row_of))
    return {row_of[outcome_id]: error for outcome_id, error in fetch_tuples(connection, query)}


def _read_purifications(connection: sa.Connection, ids: Integers) -> dict[int, list[Purification]]:
    table, row_of = tables.purifications, _rows_by_id(ids)
    query = table.select().where(among(connection, table.c.outcome_id, row_of))
    found = defaultdict(list)
    for outcome_id, *purification in fetch_tuples(connection, query.order_by(table.c.form)):
        found[row_of[outcome_id]].append(Purification(*purification))
    return found


def _read_statistics(
    connection: sa.Connection,
    ids: Integers,
    item_total: int,
    wanted: Wanted,
    needed: Mask | None,
) -> dict[str, Floats]:
    key = statistics.c.outcome_id * _POSITIONS + statistics.c.position  # one column is quicker
    query = sa.select(key, *statistics.c[tuple(wanted.values)])
    if needed is not None and _LOOKUP_COST * np.count_nonzero(needed) < needed.size:
        row, item = np.nonzero(needed & (ids > 0)[:, None])
        asked = listed(connection, (ids[row] * _POSITIONS + item + 1).tolist())
        query = query.where(
            statistics.c.outcome_id == asked // _POSITIONS,
            statistics.c.position == asked % _POSITIONS,
        )
    else:
        query = query.where(among(connection, statistics.c.outcome_id, np.sort(ids).tolist()))
    tests, skipped = _skipping(wanted)
    keys, *read = fetch_numbers(connection, query.where(*tests))
    outcome_ids, positions = np.divmod(keys.astype(np.int64), _POSITIONS)
    places = places_among(ids, outcome_ids), positions - 1
    values = {}
    for name, column in zip(wanted.values, read, strict=True):
        values[name] = np.full((len(ids), item_total), skipped.get(name, np.nan), np.float64)
        values[name][places] = column
    return values


def _skipping(wanted: Wanted) -> tuple[list[sa.ColumnElement[bool]], dict[str, float]]:
    """What an item must pass to be read, and what the others read as. NULL is always read."""
    columns, coalesce = statistics.c, sa.func.coalesce
    tests = []
    if wanted.p_at_most is not None:
        tests.append(coalesce(columns.p_value, 1 - columns.decision, 0) <= wanted.p_at_most)
    if (least := wanted.effect_at_least) is not None:
        tests.append(coalesce(sa.func.abs(columns.effect), least) >= least)
    if (least := wanted.class_at_least) is not None:
        tests.append(coalesce(columns.effect_class, least) >= least)
    skipped = {"p_value": 1.0, "status": Status.OK, "effect": 0, "effect_class": 0}
    return tests, skipped if tests else {}


def stores_any(connection: sa.Connection, study: StoredStudy, analysis: str, value: str) -> bool:
    """Whether any of an analysis's results has this value, such as an effect class."""
    query = sa.select(outcomes.c.id).where(
        among(connection, outcomes.c.condition_id, study.conditions_by_id),
        outcomes.c.analysis_id == study.analysis_id(analysis),
        sa.exists().where(
            statistics.c.outcome_id == outcomes.c.id, statistics.c[value].is_not(None)
        ),
    )
    return connection.scalar(query.limit(1)) is not None
