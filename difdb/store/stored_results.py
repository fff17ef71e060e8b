"""Reading the results of chosen replications and analyses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.results import Purification, Results, Wanted
from difdb.model.statistics import Status
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.store import tables
from difdb.store.dialects import among, fetch_tuples
from difdb.store.estimates import read_estimates
from difdb.store.numbers import fetch_numbers, places_among
from difdb.store.own_code import read_warnings
from difdb.store.statistic_values import StoredTests, read_values
from difdb.store.tables import outcomes


class ReplicationRows(NamedTuple):
    """Replications of conditions whose tests have one length. Arrays are [row]."""

    condition_ids: Integers
    numbers: Integers
    item_total: int
    """If tests by group are read, the conditions have one number of groups too."""


class Outcomes(NamedTuple):
    """One analysis's outcomes. Arrays are [row], with 0 where there is none."""

    ids: Integers
    run_ids: Integers
    failed: Integers

    @property
    def successes(self) -> Integers:
        return np.where(self.failed, 0, self.ids)


def read_results(
    connection: sa.Connection,
    study: StoredStudy,
    condition: StoredCondition,
    numbers: Integers,
    names: Sequence[str],
    wanted: Wanted,
) -> dict[str, Results]:
    """Read analyses of the replications with these rising numbers; each has a row for each."""
    rows = ReplicationRows(np.full(len(numbers), condition.id), numbers, condition.item_total)
    return read_rows(connection, study, rows, dict.fromkeys(names, wanted))


def read_rows(
    connection: sa.Connection,
    study: StoredStudy,
    rows: ReplicationRows,
    wanted: Mapping[str, Wanted],
    needed: Mask | None = None,
) -> dict[str, Results]:
    """Read analyses by name. Items outside `needed`, a mask [row, item], may be skipped."""
    return {
        name: read_analysis(connection, study, rows, name, found, wanted[name], needed)
        for name, found in read_outcomes(connection, study, rows, list(wanted)).items()
    }


def read_analysis(
    connection: sa.Connection,
    study: StoredStudy,
    rows: ReplicationRows,
    name: str,
    found: Outcomes,
    wanted: Wanted,
    needed: Mask | None = None,
) -> Results:
    analysis = study.analyses_by_id[study.analysis_id(name)]
    group_count = study.conditions_by_id[rows.condition_ids[0]].facts["group_count"]
    tests = StoredTests(rows.item_total, group_count - 1 if analysis.per_group else 0)
    ids = found.successes
    return Results(
        found.ids > 0,
        read_values(connection, ids, tests, wanted, needed),
        _read_errors(connection, found.ids - ids),
        _read_purifications(connection, ids) if wanted.purifications else {},
        found.run_ids,
        _read_persons_dropped(connection, found.ids) if wanted.purifications else None,
        read_estimates(connection, ids, analysis.estimates) if wanted.estimates else {},
        tests.focal_groups,
        read_warnings(connection, found.ids) if wanted.purifications else {},
    )


def read_outcomes(
    connection: sa.Connection, study: StoredStudy, rows: ReplicationRows, names: Sequence[str]
) -> dict[str, Outcomes]:
    analysis_ids = list(map(study.analysis_id, names))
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
    return {name: Outcomes(*found[:, index]) for index, name in enumerate(names)}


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


def _read_persons_dropped(connection: sa.Connection, ids: Integers) -> Floats:
    query = sa.select(outcomes.c.id, outcomes.c.persons_dropped)
    query = query.where(among(connection, outcomes.c.id, ids.tolist()))
    outcome_ids, shares = fetch_numbers(connection, query)
    found = np.full(len(ids), np.nan)
    found[places_among(ids, outcome_ids.astype(np.int64))] = shares
    return found


def stores_any(connection: sa.Connection, study: StoredStudy, analysis: str, value: str) -> bool:
    """Whether any of an analysis's results has this value, such as an effect class."""
    per_group = study.analyses_by_id[study.analysis_id(analysis)].per_group
    statistics = tables.group_statistics if per_group else tables.statistics
    has_value: sa.ColumnElement[bool] = statistics.c[value].is_not(None)
    if value == "effect":
        has_value |= statistics.c.status == Status.INFINITE_EFFECT.value
    query = sa.select(outcomes.c.id).where(
        among(connection, outcomes.c.condition_id, study.conditions_by_id),
        outcomes.c.analysis_id == study.analysis_id(analysis),
        sa.exists().where(statistics.c.outcome_id == outcomes.c.id, has_value),
    )
    return connection.scalar(query.limit(1)) is not None
