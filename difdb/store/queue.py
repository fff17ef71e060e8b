"""Pending work, as ranges of replications that runners split and claim.

A claim only avoids double effort. Whether a result is stored is decided when it is committed.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import sqlalchemy as sa

from difdb.model.ranges import joined, without
from difdb.model.stored import StoredStudy
from difdb.store.dialects import Lock, among, fetch_tuples, insert_rows, lock, update_rows
from difdb.store.estimates import lacking_estimates
from difdb.store.owed import Ranges, settle_owed, stored_ranges
from difdb.store.tables import runs, studies, work
from difdb.store.tallies import Pair, Progress, read_progress

UNCLAIMED = 0
AnalysisIds = tuple[int, ...]


@dataclass(frozen=True)
class Work:
    id: int
    condition_id: int
    replications: range
    analysis_ids: AnalysisIds


def _row(study_id: int, condition_id: int, numbers: range, ids: AnalysisIds) -> dict[str, Any]:
    return {
        "study_id": study_id,
        "condition_id": condition_id,
        "first_replication": numbers.start,
        "last_replication": numbers.stop - 1,
        "analysis_ids": ids,
        "run_id": UNCLAIMED,
    }


def plan_work(connection: sa.Connection, study: StoredStudy) -> None:
    """Replace a held study's queue by all that is asked for or owed, and is not stored."""
    connection.execute(work.delete().where(work.c.study_id == study.id))
    progress = read_progress(connection, study)
    owed = settle_owed(connection, study, progress)
    lacking = lacking_estimates(connection, study, progress)
    rows = []
    for condition in study.conditions.values():
        missing = {}
        for analysis_id in sorted(study.current.analyses_by_id):
            pair = condition.id, analysis_id
            unstored = missing_ranges(connection, pair, condition.replications, progress, owed)
            missing[analysis_id] = joined([*unstored, *lacking.get(pair, ())])
        rows += [_row(study.id, condition.id, *each) for each in _overlay(missing)]
    insert_rows(connection, work, rows)


def missing_ranges(
    connection: sa.Connection,
    pair: Pair,
    asked: int,
    progress: Mapping[Pair, Progress],
    owed: Ranges,
) -> list[range]:
    """The replications to compute for a condition and an analysis that is not retired."""
    wanted = [range(1, asked + 1), *owed.get(pair, ())]
    return without(wanted, stored_ranges(connection, pair, progress))


def _overlay(missing: Mapping[int, list[range]]) -> Iterator[tuple[range, AnalysisIds]]:
    """Cut ranges wherever one starts or ends, so that a data set is generated only once."""
    switches = defaultdict(set)
    for analysis_id, ranges in missing.items():
        for numbers in ranges:
            switches[numbers.start].add(analysis_id)
            switches[numbers.stop].add(analysis_id)
    pending: set[int] = set()
    for start, stop in pairwise(sorted(switches)):
        if pending := pending ^ switches[start]:
            yield range(start, stop), tuple(sorted(pending))


def next_work(
    connection: sa.Connection, study_id: int, *, limit: int, skip: Collection[AnalysisIds]
) -> list[Work]:
    """Hold the queue, and give unclaimed work with the lowest replication numbers first."""
    lock(connection, Lock.QUEUE, study_id)
    query = work.select().where(work.c.study_id == study_id, work.c.run_id == UNCLAIMED)
    if skip:
        query = query.where(work.c.analysis_ids.not_in(list(skip)))
    return [
        Work(
            row.id,
            row.condition_id,
            range(row.first_replication, row.last_replication + 1),
            tuple(row.analysis_ids),
        )
        for row in connection.execute(query.order_by(work.c.first_replication).limit(limit))
    ]


def claim(
    connection: sa.Connection, study_id: int, run_id: int, shares: Sequence[tuple[Work, Work]]
) -> None:
    """For each pair, claim the share, which starts where the whole does and keeps its id."""
    rest = []
    for whole, share in shares:
        others = tuple(each for each in whole.analysis_ids if each not in share.analysis_ids)
        if others:
            rest.append(_row(study_id, whole.condition_id, whole.replications, others))
        if later := whole.replications[len(share.replications) :]:
            rest.append(_row(study_id, whole.condition_id, later, share.analysis_ids))
    claimed = {
        share.id: {
            "last_replication": share.replications[-1],
            "analysis_ids": share.analysis_ids,
            "run_id": run_id,
        }
        for _, share in shares
    }
    update_rows(connection, work, claimed)
    insert_rows(connection, work, rest)


def finish(connection: sa.Connection, ids: Collection[int]) -> None:
    """Remove committed work. Whoever holds it now, a row only ever shrinks, so it is covered."""
    connection.execute(work.delete().where(among(connection, work.c.id, ids)))


def release_claims(connection: sa.Connection, study_id: int, *, keep: Collection[int]) -> None:
    """Put back what any runs but those in `keep` have claimed."""
    claimed = work.c.study_id == study_id, work.c.run_id > UNCLAIMED
    query = work.update().where(*claimed, work.c.run_id.not_in(list(keep)))
    connection.execute(query.values(run_id=UNCLAIMED))


def count_pending(connection: sa.Connection, study_id: int) -> Counter[int]:
    """How many replications each analysis still lacks, claimed or not, by analysis id."""
    return count_pending_by_study(connection, work.c.study_id == study_id).get(study_id, Counter())


def count_pending_by_study(
    connection: sa.Connection, *where: sa.ColumnElement[bool]
) -> dict[int, Counter[int]]:
    size = sa.func.sum(work.c.last_replication - work.c.first_replication + 1)
    key = work.c.study_id, work.c.analysis_ids
    query = sa.select(*key, size).where(*where).group_by(*key)
    pending: dict[int, Counter[int]] = defaultdict(Counter)
    for study_id, analysis_ids, count in connection.execute(query):
        pending[study_id].update(dict.fromkeys(analysis_ids, count))
    return dict(pending)


class Waiting(NamedTuple):
    """A study with work that may be run."""

    study_id: int
    priority: int
    revision: int


def waiting_studies(connection: sa.Connection) -> list[Waiting]:
    """Those that have gone longest without a runner come first."""
    last_run = sa.select(sa.func.max(runs.c.heartbeat_at)).where(runs.c.study_id == studies.c.id)
    query = sa.select(*studies.c["id", "priority", "revision"]).where(
        studies.c.name.is_not(None),
        ~studies.c.locked,
        sa.exists().where(work.c.study_id == studies.c.id),
    )
    query = query.order_by(last_run.scalar_subquery().nulls_first(), studies.c.id)
    return [Waiting(*row) for row in fetch_tuples(connection, query)]
