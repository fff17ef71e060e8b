"""Storing results exactly once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.errors import DifdbError
from difdb.model.arrays import Integers
from difdb.model.items import combine_tests
from difdb.model.results import NO_DATA, Estimates, Piece, Results
from difdb.model.statistics import Status
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.store import tables
from difdb.store.bulk import Inserts
from difdb.store.dialects import Lock, allocate_ids, fetch_tuples, insert_missing, lock
from difdb.store.estimates import make_name_ids, outcomes_with
from difdb.store.items import write_tests
from difdb.store.own_code import forget_failed_data
from difdb.store.tables import outcomes, replications
from difdb.store.tallies import Progress

# Shares are stored as multiples of this, so that their sum is exact in any order.
_SHARE_STEP = 2.0**-30

_CONDITION, _FIRST, _LAST = (
    sa.bindparam(name, type_=sa.BigInteger) for name in ("condition", "first", "last")
)
_STORED_CHECKSUMS = sa.select(*replications.c["replication", "checksum"]).where(
    replications.c.condition_id == _CONDITION, replications.c.replication.between(_FIRST, _LAST)
)
_STORED_OUTCOMES = sa.select(*outcomes.c["replication", "id"], outcomes.c.error.is_not(None)).where(
    outcomes.c.condition_id == _CONDITION,
    outcomes.c.analysis_id == sa.bindparam("analysis"),
    outcomes.c.replication.between(_FIRST, _LAST),
)


def name_statuses(connection: sa.Connection) -> None:
    """Make sure that the views can name every status that this release may store."""
    rows = [{"code": int(status), "name": status.name.lower()} for status in Status]
    insert_missing(connection, tables.statuses, rows)


def store_pieces(
    connection: sa.Connection, study: StoredStudy, pieces: Sequence[Piece], run_id: int = 0
) -> list[Piece]:
    """Store what is not stored yet, and give the pieces with only that marked as present.

    The caller holds the study, and the pieces do not overlap. Commits to one condition take
    turns, so each sees all earlier ones: the first wins, and a late one adds nothing.
    """
    conditions = [study.conditions[piece.condition_key] for piece in pieces]
    lock(connection, Lock.CONDITION, *(condition.id for condition in conditions))
    rows = Inserts()
    names = {name for x in pieces for each in x.results.values() for name in each.estimates}
    name_ids = make_name_ids(connection, names)
    fresh = [
        _keep_unstored(connection, study, condition, piece, rows, name_ids)
        for condition, piece in zip(conditions, pieces, strict=True)
    ]
    count = sum(piece.outcome_count - piece.supplemented for piece in fresh)
    ids = np.array(allocate_ids(connection, outcomes, count), np.int64)
    # Analysis by analysis, so that rows with the same columns have neighbouring ids.
    for name in dict.fromkeys(name for piece in fresh for name in piece.results):
        for condition, piece in zip(conditions, fresh, strict=True):
            if (results := piece.results.get(name)) and (count := int(results.present.sum())):
                key = {"condition_id": condition.id, "analysis_id": study.analysis_id(name)}
                _add_results(rows, key, piece.replications, results, ids[:count], run_id)
                outcome_ids = np.zeros(len(results.present), np.int64)
                outcome_ids[results.present] = ids[:count]
                outcome_ids[results.failed] = 0
                for estimate, values in results.estimates.items():
                    _add_estimate(rows, key, outcome_ids, name_ids[estimate], values)
                ids = ids[count:]
    rows.write(connection)
    return fresh


def _keep_unstored(
    connection: sa.Connection,
    study: StoredStudy,
    condition: StoredCondition,
    piece: Piece,
    rows: Inserts,
    name_ids: Mapping[str, int],
) -> Piece:
    numbers = piece.replications
    span = {"condition": condition.id, "first": int(numbers[0]), "last": int(numbers[-1])}
    stored = dict(fetch_tuples(connection, _STORED_CHECKSUMS, span))
    new: Any = slice(None)
    if stored:
        piece = _with_same_data(connection, study, condition, piece, stored)
        new = ~np.isin(numbers, list(stored))
        results, supplemented = {}, 0
        for name, each in piece.results.items():
            key = {"condition_id": condition.id, "analysis_id": study.analysis_id(name)}
            query = _STORED_OUTCOMES, {**span, "analysis": key["analysis_id"]}
            ids = {
                number: 0 if failed else x for number, x, failed in fetch_tuples(connection, *query)
            }
            results[name] = replace(each, present=each.present & ~np.isin(numbers, list(ids)))
            if ids and each.estimates:
                outcome_ids = np.array([ids.get(number, 0) for number in numbers.tolist()])
                supplemented += _supplement(connection, rows, key, outcome_ids, each, name_ids)
        piece = replace(piece, results=results, supplemented=supplemented)
    if len(numbers[new]):
        test_ids: Any = condition.test_id
        if piece.redrawn_tests:
            [test_ids] = write_tests(
                connection, study.id, [combine_tests([piece.redrawn_tests], new)]
            )
        rows.add(
            replications,
            condition_id=condition.id,
            replication=numbers[new],
            test_id=test_ids,
            checksum=piece.checksums[new],
        )
    return piece


def _with_same_data(
    connection: sa.Connection,
    study: StoredStudy,
    condition: StoredCondition,
    piece: Piece,
    stored: dict[int, int],
) -> Piece:
    """Refuse results of other data than the `stored` checksums, from which retries are struck."""
    for row, (number, checksum) in enumerate(
        zip(piece.replications.tolist(), piece.checksums.tolist(), strict=True)
    ):
        if stored.get(number, checksum) == checksum:
            continue
        fault = "has other responses than those behind its stored results"
        advice = f"verify {study.name}"
        if stored[number] == NO_DATA:
            if forget_failed_data(connection, condition.id, number):
                del stored[number]
                continue
            fault = "is stored as a failure of its generator, which has now succeeded"
            advice = f"run {study.name} --retry-failed"
        elif checksum == NO_DATA:
            if all(each.run_ids is not None for each in piece.results.values()):
                piece = _without_row(piece, row)  # a copy, from where the generator failed
                continue
            fault = "has stored results, and its generator has now failed"
        raise DifdbError(
            f"Replication {number} of {study.describe(condition)} in {study.name!r} {fault}, so "
            f"nothing was added to it. Run `difdb {advice}`."
        )
    return piece


def _without_row(piece: Piece, row: int) -> Piece:
    others = np.arange(len(piece.replications)) != row
    results = {name: replace(x, present=x.present & others) for name, x in piece.results.items()}
    return replace(piece, results=results)


def _supplement(
    connection: sa.Connection,
    rows: Inserts,
    key: dict[str, int],
    outcome_ids: Integers,
    results: Results,
    name_ids: Mapping[str, int],
) -> int:
    """Give stored outcomes the estimates that they lack, and count those that gain any."""
    gains = np.zeros(len(outcome_ids), bool)
    for name, values in results.estimates.items():
        has_it = np.isin(outcome_ids, outcomes_with(connection, outcome_ids, name_ids[name]))
        lacking = np.where(results.succeeded & ~has_it, outcome_ids, 0)
        _add_estimate(rows, key, lacking, name_ids[name], values)
        gains[values.row] |= lacking[values.row] > 0
    return int(gains.sum())


def _add_estimate(
    rows: Inserts, key: dict[str, int], outcome_ids: Integers, name_id: int, values: Estimates
) -> None:
    """Add the values of the rows whose outcome id is not 0."""
    own = values.take(outcome_ids[values.row] > 0)
    if not len(own.row):
        return
    rows.add(
        tables.estimate_values,
        outcome_id=outcome_ids[own.row],
        name_id=name_id,
        group_number=own.group,
        position=own.position,
        form=own.form,
        **own.parts,
    )
    _add_progress(rows, key, Progress(estimate_count=len(np.unique(own.row))))


def _add_progress(rows: Inserts, key: dict[str, int], progress: Progress) -> None:
    rows.add(tables.progress, **key, **progress._asdict())


def _add_results(
    rows: Inserts,
    key: dict[str, int],
    numbers: Integers,
    results: Results,
    ids: Integers,
    run_id: int,
) -> None:
    present, succeeded = results.present, results.succeeded
    errors = {}
    if results.errors:
        errors["error"] = np.array(
            [results.errors.get(row) for row in np.flatnonzero(present).tolist()]
        )
    if results.warnings:
        warned = [
            results.warnings.get(row, (np.nan, None)) for row in np.flatnonzero(present).tolist()
        ]
        errors["warnings"] = np.array([count for count, _ in warned], float)
        errors["warning"] = np.array([text for _, text in warned], object)
    run_ids = run_id if results.run_ids is None else results.run_ids[present]
    shares = np.nan if results.persons_dropped is None else results.persons_dropped
    dropped = np.where(succeeded, np.rint(shares / _SHARE_STEP) * _SHARE_STEP, np.nan)
    rows.add(
        outcomes,
        id=ids,
        **key,
        replication=numbers[present],
        run_id=run_ids,
        persons_dropped=dropped[present],
        **errors,
    )
    done = int(succeeded.sum())
    progress = Progress(
        done=done,
        failed=len(ids) - done,
        replication_sum=int(numbers[present].sum()),
        dropped_count=int(np.count_nonzero(~np.isnan(dropped))),
        dropped_sum=float(np.nansum(dropped)),
    )
    _add_progress(rows, key, progress)
    if not done:
        return
    ids = ids[succeeded[present]]
    values = {name: array[succeeded] for name, array in results.values.items()}
    width = values["status"].shape[1]
    if results.focal_groups:
        group, item = np.divmod(np.arange(width), width // results.focal_groups)
        place = {"group_number": group + 1, "position": item + 1}
        rows.add(tables.group_statistics, outcome_id=ids[:, None], **place, **values)
    else:
        positions = np.arange(1, width + 1)
        rows.add(tables.statistics, outcome_id=ids[:, None], position=positions, **values)
    if results.purifications:
        purified = [
            (outcome_id, *each)
            for outcome_id, row in zip(ids, np.flatnonzero(succeeded).tolist(), strict=True)
            for each in results.purifications.get(row, ())
        ]
        names = tables.purifications.columns.keys()
        rows.add(
            tables.purifications, **dict(zip(names, zip(*purified, strict=True), strict=False))
        )
