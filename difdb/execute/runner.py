"""The loop that keeps an executor busy and commits what it computes."""

import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from difdb.errors import DifdbError, StoppedError
from difdb.execute.compute import compute_batch
from difdb.execute.executors import Workers
from difdb.execute.ledger import Batch
from difdb.execute.levels import with_levels
from difdb.execute.schedule import ProgressCallback as ProgressCallback
from difdb.execute.schedule import Schedule
from difdb.execute.stopping import INTERRUPTED, Stop
from difdb.model.results import Piece
from difdb.store.waiting import Wait

_Computing = Future[tuple[list[tuple[Piece, float]], dict[str, str]]]

_HEARTBEAT_SECONDS = 2.0
_POLL_SECONDS = 0.2
_WATCH_SECONDS = 1.0


@dataclass(frozen=True)
class Settings:
    workers: Workers
    stop: Stop
    watch: bool = False
    """Stay when nothing is left, and take up new work."""


class Runner:
    """Only the calling thread uses the database; workers only compute."""

    def __init__(self, schedule: Schedule, settings: Settings) -> None:
        self._schedule = schedule
        self._settings = settings
        self._persist = settings.stop.persist
        self._running: dict[_Computing, Batch] = {}
        self._last_beat = 0.0
        self._worker_count = 0

    def run(self) -> None:
        """Work until nothing is left or a stop is asked for."""
        ending = "error"
        try:
            self._count_workers()
            self._work()
            ending = self._settings.stop.reason or "finished"
        except StoppedError:  # what stays undone is for the caller to find and report
            ending = self._settings.stop.reason or ending
        except KeyboardInterrupt:
            ending = INTERRUPTED
            raise
        finally:
            for future in self._running:
                future.cancel()
            with suppress(DifdbError):  # the claims then lapse by themselves
                self._schedule.end(ending)

    def _work(self) -> None:
        lull = Wait()
        while True:
            self._fill()
            if not self._running:
                has_work = self._beat()
                if self._settings.stop.reason or not (has_work or self._settings.watch):
                    return
                self._fill()
            if self._running and self._worker_count:
                lull = Wait()
            elif self._running:
                lull.announce("the Dask cluster to have a worker")
            elif names := ", ".join(self._schedule.claimed_by_others()):
                lull.announce(
                    f"the other runners that have claimed the rest of {names}, in case one dies"
                )
                time.sleep(_POLL_SECONDS)
            elif self._settings.watch:
                lull.announce("new work")
                time.sleep(_WATCH_SECONDS)
            for future in wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done:
                self._collect(future)
                self._beat_if_due()
            self._beat_if_due()

    def _count_workers(self) -> int:
        self._worker_count = self._settings.workers.count()
        return self._worker_count

    def _fill(self) -> None:
        """Keep one batch waiting beyond those being computed, so that no worker waits on us."""
        settings = self._settings
        workers = self._count_workers()
        if settings.stop.reason:
            if settings.workers.cancels_only_unstarted or not workers:
                for future in list(self._running):
                    if future.cancel():
                        del self._running[future]
            return
        while len(self._running) <= workers:
            if not (batch := self._persist(self._schedule.claim)):
                return
            tasks = [with_levels(batch.study, task) for task in batch.tasks]
            self._running[settings.workers.submit(compute_batch, tasks, tasks)] = batch

    def _collect(self, future: _Computing) -> None:
        batch = self._running.pop(future)
        timed, versions = future.result()
        pieces, seconds = zip(*timed, strict=True)
        self._schedule.learn(batch, seconds)
        self._fill()  # so that workers compute while we write
        self._persist(partial(self._schedule.commit, batch, pieces, seconds, versions))

    def _beat_if_due(self) -> None:
        if time.monotonic() - self._last_beat > _HEARTBEAT_SECONDS:
            self._beat()

    def _beat(self) -> bool:
        has_work = self._persist(partial(self._schedule.beat, self._worker_count))
        self._last_beat = time.monotonic()
        return has_work
