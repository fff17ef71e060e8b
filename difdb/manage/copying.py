"""Copying a study into another database, or merging it with the one that is there."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.errors import ConflictError, DifdbError
from difdb.manage.changes import describe_changes
from difdb.manage.registration import amend, conflicts_with
from difdb.records.results import Piece
from difdb.records.stored import MERGED, Part, StoredCondition, StoredStudy, parts_of
from difdb.records.study import Cell, Study
from difdb.store.conditions import ConditionReader
from difdb.store.counts import Progress, read_progress
from difdb.store.database import Database
from difdb.store.designs import add_history, hold_or_create
from difdb.store.pieces import Request, read_pieces
from difdb.store.queue import plan_work
from difdb.store.replications import chunk_size, read_replications
from difdb.store.results import name_statuses
from difdb.store.runs import copy_runs, read_runs, whoami
from difdb.store.studies import hold_study, read_document, read_history, read_study, refresh_study
from difdb.summarize.tallies import store_and_tally

_ROWS_PER_COMMIT = 100_000


@dataclass(frozen=True)
class _Original:
    stored: StoredStudy
    design: Study
    """With its retired parts."""
    history: Sequence[Mapping[str, Any]]


def copy_study(source: Database, study_id: int, target: Database) -> int:
    """Bring the target up to the source, and count the outcomes that it lacked."""
    with source.reading() as connection:
        original = _read_original(connection, study_id)
    target.prepare_for_long_writes()
    with target.writing() as connection:
        merged = _merge_design(connection, original)
        name_statuses(connection)
        there = read_progress(connection, merged)
    count, starts = 0, _complete_there(source, original.stored, merged, there)
    try:
        for pieces in _read_after(source, original, starts):
            with source.reading() as connection:
                runs = read_runs(connection, study_id)
            with target.writing() as connection:
                _require_unchanged(hold_study(connection, merged, shared=True), merged)
                ids = dict(
                    zip(runs, copy_runs(connection, merged.id, [*runs.values()]), strict=True)
                )
                fresh = store_and_tally(
                    connection, merged, [_renumber(each, ids) for each in pieces]
                )
            count += sum(piece.outcome_count for piece in fresh)
    finally:
        with target.writing() as connection:
            plan_work(connection, hold_study(connection, merged, shared=False))
    return count


def _read_original(connection: sa.Connection, study_id: int) -> _Original:
    stored = read_study(connection, study_id)
    design = Study(
        name=stored.name,
        description=stored.description,
        seed=stored.seed,
        alphas=stored.alphas,
        factors=stored.factors,
        cells=stored.cells,
        conditions=tuple(ConditionReader().read(connection, stored.conditions_by_id).values()),
        analyses=stored.analyses,
        rules=stored.rules,
        document=read_document(connection, study_id),
    )
    return _Original(stored, design, read_history(connection, study_id))


def _merge_design(connection: sa.Connection, original: _Original) -> StoredStudy:
    design = original.design
    there = hold_or_create(connection, design)
    _refuse_conflicts(connection, there, design)
    history, document = read_history(connection, there.id), read_document(connection, there.id)
    ours, theirs = parts_of(original.stored.current), parts_of(there.current)
    entries = [entry for entry in original.history if entry not in history]
    if document != design.document and _has(original.history, document):
        current = ours
    elif document != design.document and _has(history, design.document):
        current = theirs
    else:
        current = _union(theirs, ours)
    if theirs and _asks(current) != _asks(ours):
        design = replace(design, description=there.description, document=document)
        if _asks(current) != _asks(theirs):
            changes = "; ".join([MERGED, *describe_changes(there, current)])
            entries.append({**whoami(), "changes": changes, "document": document})
    add_history(connection, there.id, entries)
    return amend(connection, there, design, current)


def _has(history: Sequence[Mapping[str, Any]], document: str) -> bool:
    """A study that once had the other's design has been amended since, and so is the later one."""
    return any(entry["document"] == document for entry in history)


def _asks(parts: Mapping[Part, Any]) -> dict[Part, int]:
    return {
        part: each.replications if isinstance(each, Cell) else 0 for part, each in parts.items()
    }


def _union(first: Mapping[Part, Any], second: Mapping[Part, Any]) -> dict[Part, Any]:
    asked = _asks(first)
    more = {
        part: second[part] for part, count in _asks(second).items() if count > asked.get(part, -1)
    }
    return {**first, **more}


def _refuse_conflicts(connection: sa.Connection, there: StoredStudy, design: Study) -> None:
    versions = {analysis.name: analysis.version for analysis in there.analyses}
    conflicts = conflicts_with(connection, there, design) or [
        f"the method version of {each.name!r}: {versions[each.name]} -> {each.version} "
        f"(`difdb run --recompute {each.name}` brings the older one up to date)"
        for each in design.analyses
        if versions.get(each.name, each.version) != each.version
    ]
    if conflicts:
        raise ConflictError(
            f"The target has another study named {design.name!r} (there -> here):\n"
            + "".join(f"  {each}\n" for each in conflicts)
            + "Nothing was copied. Copy it to another database, or delete the study there."
        )


def _require_unchanged(now: StoredStudy, before: StoredStudy) -> None:
    if now.revision != before.revision:
        raise DifdbError(
            f"{before.name!r} was amended during the copy. Repeat the command to finish it."
        )


def _complete_there(
    source: Database,
    study: StoredStudy,
    merged: StoredStudy,
    there: Mapping[tuple[int, int], Progress],
) -> dict[StoredCondition, int]:
    """For each condition that has results, up to which replication the target surely has them."""
    with source.reading() as connection:
        here = read_progress(connection, study)
    complete: dict[StoredCondition, int] = {}
    for condition_id, analysis_id in sorted(here):
        condition, name = (
            study.conditions_by_id[condition_id],
            study.analyses_by_id[analysis_id].name,
        )
        found = there.get(
            (merged.conditions[condition.key].id, merged.analysis_id(name)), Progress()
        )
        last = 0 if found.has_gaps else found.stored
        complete[condition] = min(last, complete.get(condition, last))
    return complete


def _read_after(
    source: Database, original: _Original, starts: Mapping[StoredCondition, int]
) -> Iterator[list[Piece]]:
    """Read the replications after these, a commit's worth in each short transaction."""
    study, tests = original.stored, {each.key: each.test for each in original.design.conditions}
    remaining = deque(starts.items())
    while remaining:
        requests, rows = [], 0
        with source.reading() as connection:
            _require_unchanged(refresh_study(connection, study), study)
            while remaining and rows < _ROWS_PER_COMMIT:
                condition, after = remaining.popleft()
                count = chunk_size(condition, len(study.analyses))
                chunk = read_replications(connection, condition, after=after, count=count)
                if len(chunk.numbers) == count:
                    remaining.appendleft((condition, int(chunk.numbers[-1])))
                if len(chunk.numbers):
                    requests.append(Request(condition, chunk, tests[condition.key]))
                    rows += len(chunk.numbers) * condition.item_total * len(study.analyses)
            pieces = read_pieces(connection, study, requests)
        yield pieces


def _renumber(piece: Piece, run_ids: Mapping[int, int]) -> Piece:
    translate = np.vectorize(lambda run_id: run_ids.get(run_id, 0), otypes=[np.int64])
    results = {
        name: replace(each, run_ids=translate(each.run_ids)) for name, each in piece.results.items()
    }
    return replace(piece, results=results)
