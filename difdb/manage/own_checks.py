"""Trying users' functions before a run adds to a study.

A function that returns the wrong shape is reported once. One that no longer gives the stored
results is refused, since its new results would be pooled with the old.
"""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from typing import Any

import numpy as np

from difdb.errors import ConflictError, InputError, StoppedError
from difdb.execute.compute import Task, compute_task
from difdb.execute.executors import Workers
from difdb.execute.ledger import can_compute
from difdb.execute.levels import with_levels
from difdb.execute.replaying import find_wrong_return
from difdb.execute.stopping import Stop
from difdb.manage.agreement import compare_results
from difdb.manage.own_notes import missing_generator
from difdb.model.results import NO_DATA, Piece
from difdb.model.stored import StoredStudy
from difdb.model.study import Analysis
from difdb.plugins.functions import is_own
from difdb.store.conditions import ConditionReader
from difdb.store.database import Database
from difdb.store.own_code import pick_replication, read_generators
from difdb.store.pieces import PieceRequest, read_pieces
from difdb.store.queue import count_pending
from difdb.store.studies import refresh_study
from difdb.store.tallies import read_progress
from difdb.store.waiting import Wait

# So many replications are always computed again, and more while the check is quick.
_FEWEST, _MOST, _SECONDS = 3, 24, 2.0
_MOST_SHAPES = 4


def check_own_code(
    database: Database,
    study: StoredStudy,
    workers: Workers,
    stop: Stop,
    *,
    pending_only: bool = True,
) -> None:
    """Raise InputError unless the functions that are loaded may add to the study."""
    _Check(database, workers, stop).run(study, pending_only)


class _Check:
    def __init__(self, database: Database, workers: Workers, stop: Stop) -> None:
        self._database, self._workers, self._stop = database, workers, stop
        self._conditions = ConditionReader()

    def run(self, study: StoredStudy, pending_only: bool) -> None:
        with self._database.reading() as connection:
            self._study = study = refresh_study(connection, study)
            own = {}
            for key, analysis in study.analyses_by_id.items():
                if is_own(analysis.method) and can_compute(analysis):
                    own[key] = analysis
            is_generated = bool(read_generators(connection, study))
            if study.locked or not (own or is_generated) or missing_generator(connection, study):
                return
            pending = count_pending(connection, study.id)
            done = [pair for pair, each in read_progress(connection, study).items() if each.done]
        # A retired condition may be of a generator that is no longer there.
        done = [x for x in done if not is_generated or x[0] in study.current.conditions_by_id]
        if pending_only and not pending:
            return
        if is_generated:
            self._recompute(done, None)
        for key, analysis in own.items():
            if key in pending or not pending_only:
                pairs = [pair for pair in done if pair[1] == key]
                self._recompute(pairs, analysis)
                if key in pending:
                    self._try_out(analysis, {condition_id for condition_id, _ in pairs})

    def _try_out(self, analysis: Analysis, proven: set[int]) -> None:
        """Call a method on one data set of each shape for which it has no result yet."""
        shapes: dict[tuple[int, int], int | None] = {}
        for each in self._study.current.conditions.values():
            shape = each.item_total, each.facts["group_count"]
            shapes[shape] = None if each.id in proven else shapes.get(shape, each.id)
        ids = [each for each in shapes.values() if each][:_MOST_SHAPES]
        with self._database.reading() as connection:
            conditions = self._conditions.read(connection, ids)
        tasks = [Task(conditions[each], [1], (analysis,)) for each in ids]
        for condition_id, fault in zip(ids, self._compute(find_wrong_return, tasks), strict=True):
            if fault:
                place = self._study.describe(self._study.conditions_by_id[condition_id])
                raise InputError(
                    f"{self._study.name}: {fault} (In replication 1 of {place}.) Nothing was run."
                )

    def _recompute(self, pairs: Sequence[tuple[int, int]], analysis: Analysis | None) -> None:
        """Compare stored replications of these conditions and analyses; with None, their data."""
        # The same few each time, spread over the conditions, so that a refusal repeats.
        chance = random.Random(0)
        pairs = chance.sample(sorted(pairs), len(pairs))
        picks = [(pairs[x % len(pairs)], chance.random()) for x in range(_MOST if pairs else 0)]
        started, step, seen = time.monotonic(), max(_FEWEST, self._workers.count()), set()
        for start in range(0, len(picks), step):
            tasks, requests = [], []
            with self._database.reading() as connection:
                for pair, place in picks[start : start + step]:
                    chosen = pick_replication(connection, pair, place)
                    if len(chosen.numbers) and (pair[0], chosen.numbers[0]) not in seen:
                        seen.add((pair[0], chosen.numbers[0]))
                        condition = self._conditions.read(connection, [pair[0]])[pair[0]]
                        analyses = (analysis,) if analysis else ()
                        tasks.append(Task(condition, chosen.numbers.tolist(), analyses))
                        stored = self._study.conditions_by_id[pair[0]]
                        requests.append(PieceRequest(stored, chosen, condition.test))
                pieces = read_pieces(connection, self._study, requests)
            for task, old, new in zip(
                tasks, pieces, self._compute(compute_task, tasks), strict=True
            ):
                self._compare(task, old, new)
            if time.monotonic() - started > _SECONDS:
                return

    def _compare(self, task: Task, old: Piece, new: Piece) -> None:
        name, condition = self._study.name, self._study.conditions[task.condition.key]
        place = f"replication {task.replications[0]} of {self._study.describe(condition)}"
        generator = task.condition.recipe.generator
        if generator and not np.array_equal(old.checksums, new.checksums):
            change = "fails" if new.checksums[0] == NO_DATA else "gives other data"
            raise ConflictError(
                f"{name}: the generator {generator.function!r} now {change} in {place}, so nothing "
                "was added. Restore its code; or keep the edit, and register the design under "
                f"another name or after `difdb delete {name}`."
            )
        for analysis in task.analyses:
            for _, position, detail in compare_results(
                old.results[analysis.name], new.results[analysis.name]
            ):
                item = "" if position is None else f", item {position + 1}"
                raise ConflictError(
                    f"{name}: the method {analysis.method!r} now answers otherwise than when "
                    f"{analysis.name} was stored, so nothing was added. In {place}{item}, {detail}."
                    f"\n  - To replace the stored results: `difdb run {name} --recompute "
                    f"{analysis.name}`, best with a new `version`."
                    "\n  - To keep both: restore the old code, and give the new another name."
                    "\n  - If the code is unchanged: it may draw only from `rng` (in R, from R's "
                    "own functions), and keep nothing between calls."
                )

    def _compute(self, work: Callable[[Task], Any], tasks: Sequence[Task]) -> Iterator[Any]:
        futures: list[Future[Any]] = []
        try:
            for task in tasks:
                futures.append(self._workers.submit(work, with_levels(self._study, task), [task]))
            lull = Wait()
            for future in futures:
                while not wait([future], 0.2).done:
                    if self._stop.reason:
                        raise StoppedError("The run was stopped before it began.")
                    if not self._workers.count():
                        lull.announce("the Dask cluster to have a worker")
                yield future.result()[0]
        finally:
            for future in futures:
                future.cancel()
