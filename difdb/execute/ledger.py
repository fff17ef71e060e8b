"""A runner's dealings with the database. Each method is one transaction, safe to repeat."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import sqlalchemy as sa

from difdb import methods
from difdb.execute.compute import Task
from difdb.execute.sizing import BatchSizer, round_size
from difdb.execute.speed import Speed
from difdb.execute.tallies import store_and_tally
from difdb.model.results import Piece
from difdb.model.stored import StoredStudy
from difdb.model.study import Analysis
from difdb.store import queue, runs
from difdb.store.conditions import ConditionReader
from difdb.store.database import Database
from difdb.store.dialects import Lock, lock
from difdb.store.queue import AnalysisIds, Work
from difdb.store.results import name_statuses
from difdb.store.studies import hold_study

_TASKS_PER_BATCH = 128


@dataclass(frozen=True)
class Batch:
    study: StoredStudy
    claims: Sequence[Work]
    tasks: Sequence[Task]


def can_compute(analysis: Analysis) -> bool:
    return methods.installed_version(analysis.method) == analysis.version


class Ledger:
    def __init__(self, database: Database, study: StoredStudy, sizer: BatchSizer) -> None:
        self.study = study
        self._database = database
        self._sizer = sizer
        self._conditions = ConditionReader()
        self._beyond_us: set[AnalysisIds] = set()
        self._look_ahead = 4
        self._run_id = 0
        self._speed = Speed()
        self._versions: dict[str, str] = {}

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self._database.writing() as connection:
            study = hold_study(connection, self.study, shared=True)
            if study is not self.study:
                self.study, self._beyond_us = study, set()
            yield connection

    def start(self, workers: int) -> None:
        with self._transaction() as connection:
            name_statuses(connection)
            self._run_id = runs.start_run(connection, self.study.id, workers)

    def beat(self, workers: int, *, idle: bool) -> int:
        """Show that we live, free the claims of those who do not, and count what we can do.

        An idle runner frees its own claims too: one may have been granted just as the
        connection broke, without its knowing. A run that had ended goes on.
        """
        with self._transaction() as connection:
            speed = self._speed.per_second()
            runs.beat(connection, self._run_id, workers=workers, speed=speed, ending=None)
            self._release_claims(connection, own=idle)
            pending = {} if self.study.locked else queue.count_pending(connection, self.study.id)
        analyses = self.study.analyses_by_id
        return sum(count for key, count in pending.items() if can_compute(analyses[key]))

    def claim(self) -> Batch | None:
        """Claim about a second's work, if any is free that this process has the methods for."""
        with self._transaction() as connection:
            if self.study.locked:
                return None
            while True:
                known = len(self._beyond_us)
                free = queue.next_work(
                    connection, self.study.id, limit=self._look_ahead, skip=self._beyond_us
                )
                if shares := self._choose(free):
                    break
                if len(self._beyond_us) == known:
                    return None
            self._look_ahead = min(_TASKS_PER_BATCH, 4 * len(shares))
            queue.claim(connection, self.study.id, self._run_id, shares)
            claims = [share for _, share in shares]
            conditions = self._conditions.read(connection, {each.condition_id for each in claims})
        analyses = self.study.analyses_by_id
        tasks = [
            Task(
                conditions[each.condition_id],
                each.replications,
                tuple(analyses[analysis_id] for analysis_id in each.analysis_ids),
            )
            for each in claims
        ]
        return Batch(self.study, claims, tasks)

    def _choose(self, free: Sequence[Work]) -> list[tuple[Work, Work]]:
        study = self.study
        usable = {key for key, each in study.analyses_by_id.items() if can_compute(each)}
        shares: dict[int, tuple[Work, Work]] = {}
        room = 1.0
        for whole in free:
            analysis_ids = tuple(each for each in whole.analysis_ids if each in usable)
            if not analysis_ids:
                self._beyond_us.add(whole.analysis_ids)
                continue
            if whole.condition_id in shares:
                continue  # its replications may be the same ones, and pieces must not overlap
            condition = study.conditions_by_id[whole.condition_id]
            fitting, cost = self._sizer.fit(condition, analysis_ids, room)
            step = round_size(condition, len(study.current.conditions))
            numbers = whole.replications[:step]
            if shares and fitting < len(numbers):
                break  # not a sliver of the next one
            numbers = numbers[: max(1, fitting)]
            shares[condition.id] = whole, Work(whole.id, condition.id, numbers, analysis_ids)
            room -= cost * len(numbers)
        return list(shares.values())

    def commit(
        self, batch: Batch, pieces: Sequence[Piece], versions: Mapping[str, str] | None = None
    ) -> list[Piece]:
        """Store a batch and strike it from the queue. Gives what was not there before."""
        with self._transaction() as connection:
            if self.study.locked:  # since the batch was claimed
                return []
            current = [
                replace(piece, results={name: piece.results[name] for name in names})
                for claim, task, piece in zip(batch.claims, batch.tasks, pieces, strict=True)
                if (names := self._still_wanted(claim, task))
            ]
            fresh = store_and_tally(connection, self.study, current, self._run_id)
            queue.finish(connection, [claim.id for claim in batch.claims])
            known = self._versions | dict(versions or {})
            if known != self._versions:
                runs.record_versions(connection, self._run_id, known)
        self._versions = known
        self._speed.add(sum(piece.outcome_count for piece in fresh))
        return fresh

    def _still_wanted(self, claim: Work, task: Task) -> list[str]:
        """While the batch ran, a method's version or an unrun design may have been replaced."""
        return [
            analysis.name
            for analysis_id, analysis in zip(claim.analysis_ids, task.analyses, strict=True)
            if self.study.analyses_by_id.get(analysis_id) == analysis
        ]

    def end(self, ending: str) -> None:
        with self._transaction() as connection:
            runs.beat(connection, self._run_id, speed=self._speed.per_second(), ending=ending)
            self._release_claims(connection, own=True)
        self._conditions = ConditionReader()  # a runner may go through thousands of studies

    def _release_claims(self, connection: sa.Connection, *, own: bool) -> None:
        lock(connection, Lock.QUEUE, self.study.id)
        alive = runs.live_runs(connection, self.study.id).keys()
        queue.release_claims(
            connection, self.study.id, keep=alive - {self._run_id} if own else alive
        )
