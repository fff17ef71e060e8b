"""Copying a study into another database, or merging it with the one that is there."""

import logging
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from difdb.errors import ConflictError, DifdbError
from difdb.execute.compute import Task, compute_task
from difdb.execute.tallies import store_and_tally
from difdb.manage.merging import Snapshot, merge_study, read_snapshot, same_pair
from difdb.manage.recomputed import refuse_outdated_results
from difdb.model.results import Piece, rows_per_item
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.model.study import Condition
from difdb.store.conditions import ConditionReader, read_generator_versions
from difdb.store.database import Database
from difdb.store.owed import Ranges, read_owed
from difdb.store.pieces import PieceRequest, read_pieces
from difdb.store.queue import plan_work
from difdb.store.replications import chunk_size, read_replications
from difdb.store.results import name_statuses
from difdb.store.runs import Run, copy_runs, read_runs
from difdb.store.studies import hold_study, refresh_study
from difdb.store.tallies import Pair, Progress, read_progress

_ROWS_PER_COMMIT = 100_000
# Each takes a Postgres lock, and by default a server has room for 64 for each connection.
_CONDITIONS_PER_COMMIT = 60


def copy_study(
    source: Database, study: StoredStudy, target: Database, *, force: bool = False
) -> int:
    """Bring the target up to the source, and count the outcomes that it lacked."""
    with source.reading() as connection:
        original = read_snapshot(connection, refresh_study(connection, study))
        runs = read_runs(connection, study.id)
    refuse_outdated_results(source, original, target)
    target.prepare_for_long_writes()
    with target.writing() as connection:
        merged, changes = merge_study(connection, original, origin=source.label, force=force)
        name_statuses(connection)
        copy_runs(connection, merged.id, list(runs.values()))
        progress = read_progress(connection, merged)
        owed = read_owed(connection, merged, progress)
        doubtful = _with_other_generator(connection, merged, original)
    if changes:
        logging.getLogger("difdb").info("In %s, this %s.", target.label, "; ".join(changes))
    count, starts = 0, _complete_there(original, merged, progress)
    try:
        for pieces, runs in _read_after(source, original, starts):
            for piece in pieces:
                if piece.condition_key in doubtful:
                    _require_same_responses(merged, doubtful[piece.condition_key], piece)
            with target.writing() as connection:
                _require_unchanged(hold_study(connection, merged, shared=True), merged)
                ids = copy_runs(connection, merged.id, list(runs.values()))
                run_ids = dict(zip(runs, ids, strict=True))
                adapted = [_adapt(piece, merged, run_ids, owed) for piece in pieces]
                fresh = store_and_tally(connection, merged, adapted)
            count += sum(piece.outcome_count for piece in fresh)
    finally:
        with target.writing() as connection:
            plan_work(connection, hold_study(connection, merged, shared=False))
    return count


def _require_unchanged(now: StoredStudy, before: StoredStudy) -> None:
    if now.revision != before.revision:
        raise DifdbError(
            f"{before.name!r} was amended during the copy. Repeat the command to finish it."
        )


def _with_other_generator(
    connection: sa.Connection, merged: StoredStudy, original: Snapshot
) -> dict[str, Condition]:
    """The target's conditions that another version of the generator registered in the source."""
    versions = read_generator_versions(connection, merged.id)
    ids = [
        merged.conditions[each.key].id
        for each in original.design.conditions
        if each.generator_version != versions[each.key]
    ]
    return {each.key: each for each in ConditionReader().read(connection, ids).values()}


def _require_same_responses(merged: StoredStudy, condition: Condition, piece: Piece) -> None:
    """Versions give the same responses nearly always, and only then can results be shared."""
    fresh = compute_task(Task(condition, piece.replications.tolist(), ()))
    if not np.array_equal(fresh.checksums, piece.checksums):
        raise ConflictError(
            f"In the target, {merged.describe(merged.conditions[condition.key])} of "
            f"{merged.name!r} was registered by another release, which draws other responses. "
            "The copy stopped there. Copy the study to another database."
        )


def _complete_there(
    original: Snapshot, merged: StoredStudy, there: Mapping[Pair, Progress]
) -> dict[StoredCondition, int]:
    """For each condition that has results, up to which replication the target surely has them."""
    complete: dict[StoredCondition, int] = {}
    for pair in sorted(original.progress):
        there_pair = same_pair(pair, original.stored, merged)
        found = there.get(there_pair, Progress())
        kept = len(merged.analyses_by_id[there_pair[1]].estimates)
        lacks_estimates = found.estimate_count < found.done * kept
        last = 0 if found.has_gaps or lacks_estimates else found.stored
        condition = original.stored.conditions_by_id[pair[0]]
        complete[condition] = min(last, complete.get(condition, last))
    return complete


def _read_after(
    source: Database, original: Snapshot, starts: Mapping[StoredCondition, int]
) -> Iterator[tuple[list[Piece], dict[int, Run]]]:
    """Read the replications after these with their runs, a commit's worth in each transaction."""
    study, tests = original.stored, {each.key: each.test for each in original.design.conditions}
    remaining = deque(starts.items())
    while remaining:
        requests: list[PieceRequest] = []
        rows = 0
        with source.reading() as connection:
            _require_unchanged(refresh_study(connection, study), study)
            while remaining and rows < _ROWS_PER_COMMIT and len(requests) < _CONDITIONS_PER_COMMIT:
                condition, after = remaining.popleft()
                per_item = rows_per_item(study.analyses, condition.facts["group_count"])
                count = chunk_size(condition, per_item)
                chunk = read_replications(connection, condition, after=after, count=count)
                if len(chunk.numbers) == count:
                    remaining.appendleft((condition, int(chunk.numbers[-1])))
                if len(chunk.numbers):
                    requests.append(PieceRequest(condition, chunk, tests[condition.key]))
                    rows += len(chunk.numbers) * condition.item_total * per_item
            found = read_pieces(connection, study, requests), read_runs(connection, study.id)
        yield found


def _adapt(piece: Piece, merged: StoredStudy, run_ids: Mapping[int, int], owed: Ranges) -> Piece:
    """Give a piece the target's run ids, and leave out the failures that are being retried."""
    translate = np.vectorize(lambda run_id: run_ids.get(run_id, 0), otypes=[np.int64])
    results = {}
    for name, each in piece.results.items():
        pair = merged.conditions[piece.condition_key].id, merged.analysis_id(name)
        present = each.present.copy()
        for row in each.errors:
            number = int(piece.replications[row])
            present[row] = not any(number in numbers for numbers in owed.get(pair, ()))
        results[name] = replace(each, present=present, run_ids=translate(each.run_ids))
    return replace(piece, results=results)
