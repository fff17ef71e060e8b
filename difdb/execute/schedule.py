"""Which study a runner works on next.

The highest priority with free work goes first. Studies of equal priority get equal shares of the
workers' time, in short turns. Like a ledger's, each method is safe to repeat after an outage.
"""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from difdb.errors import DeletedError
from difdb.execute.ledger import Batch, Ledger
from difdb.execute.sizing import BatchSizer
from difdb.model.results import Piece
from difdb.model.stored import StoredStudy
from difdb.store.database import Database
from difdb.store.queue import Waiting, waiting_studies
from difdb.store.studies import require_study

ProgressCallback = Callable[[str, int, int], None]
"""Takes a study's name, how much of this run's work is done, and how much there is."""
Admit = Callable[[StoredStudy], bool]
"""Is asked before the first work on a study. One that it turns away stays pending."""

_TURN_SECONDS = 1.0  # of every worker, so that few studies are open at once on a large cluster
_PAUSE_SECONDS = 10  # a study that has had no turn for so long no longer counts as running


@dataclass(eq=False)
class _Share:
    """One study's part in this run."""

    waiting: Waiting
    seconds: float = 0
    """Of the workers' time. Only differences between studies of one priority matter."""
    last_batch_seconds: float = 0
    ledger: Ledger | None = None
    is_running: bool = False
    has_free_work: bool = True
    batches_out: int = 0
    last_turn: float = 0
    pending: int | None = None
    """What this process could compute, claimed by anyone or not. None until it has looked."""
    total: int = 0

    @property
    def served(self) -> float:
        """Its seconds, with a guess for the batches that are still out."""
        return self.seconds + self.batches_out * self.last_batch_seconds


class Schedule:
    def __init__(
        self,
        database: Database,
        study_ids: Collection[int] | None,
        *,
        batch_size: int | None = None,
        on_progress: ProgressCallback | None = None,
        admit: Admit = lambda study: True,
    ) -> None:
        """With None for `study_ids`, studies that are registered later are taken up too."""
        self.computed = 0
        self._database = database
        self._study_ids = study_ids
        self._sizer = BatchSizer(batch_size)
        self._on_progress, self._admit = on_progress, admit
        self._shares: dict[int, _Share] = {}
        self._current: _Share | None = None
        self._workers = 0

    def beat(self, workers: int) -> bool:
        """Show that we live, look for new work, and say whether any is left that we can do."""
        self._workers = workers
        with self._database.reading() as connection:
            waiting = waiting_studies(connection)
        if self._study_ids is not None:
            waiting = [each for each in waiting if each.study_id in self._study_ids]
        self._take_up(waiting)
        for share in list(self._shares.values()):
            if share.is_running:
                with self._unless_deleted(share):
                    self._look_at(share)
        return any(share.pending != 0 for share in self._shares.values())

    def claimed_by_others(self) -> list[str]:
        """The names of the studies that an idle runner waits for."""
        return [x.ledger.study.name for x in self._shares.values() if x.ledger and x.pending]

    def claim(self) -> Batch | None:
        while share := self._next_share():
            with self._unless_deleted(share):
                ledger = self._running_ledger(share)
                if ledger and (batch := ledger.claim()):
                    share.batches_out += 1
                    self._current = share
                    return batch
                share.has_free_work = False
        return None

    def commit(
        self,
        batch: Batch,
        pieces: Sequence[Piece],
        seconds: Sequence[float],
        versions: Mapping[str, str] | None = None,
    ) -> None:
        """`seconds` has what each piece took, and `versions` what else helped to compute them."""
        share = self._shares.get(batch.study.id)
        if share and share.ledger:
            with self._unless_deleted(share):
                fresh = share.ledger.commit(batch, pieces, versions)
                count = sum(piece.outcome_count for piece in fresh)
                self.computed += count
                share.last_batch_seconds = sum(seconds)
                share.seconds += share.last_batch_seconds
                share.batches_out -= 1
                self._report(share, (share.pending or 0) - count)

    def learn(self, batch: Batch, seconds: Sequence[float]) -> None:
        """Size later batches by what each piece of this one took."""
        conditions = batch.study.conditions_by_id
        self._sizer.learn(
            [
                (conditions[claim.condition_id], claim.analysis_ids, len(claim.replications), taken)
                for claim, taken in zip(batch.claims, seconds, strict=True)
            ]
        )

    def end(self, ending: str) -> None:
        for share in self._shares.values():
            if share.ledger and share.is_running:
                with suppress(DeletedError):
                    share.ledger.end(ending if share.pending else "finished")

    def _take_up(self, waiting: Sequence[Waiting]) -> None:
        """A study that is new to its priority starts level with the others, and is owed nothing."""
        news = {each.study_id: each for each in waiting}
        least: dict[int, float] = {}
        for study_id, share in self._shares.items():
            if study_id not in news and not share.is_running:
                share.pending, share.has_free_work = 0, False
                share.waiting = share.waiting._replace(revision=-1)
            elif share.pending != 0:
                priority = share.waiting.priority
                least[priority] = min(share.seconds, least.get(priority, share.seconds))
        for study_id, each in news.items():
            level = least.get(each.priority, 0)
            share = self._shares.setdefault(study_id, _Share(each, level))
            if share.pending == 0 and each.revision != share.waiting.revision:
                share.pending, share.total, share.has_free_work = None, 0, True
                share.seconds = level
            if each.priority != share.waiting.priority:
                share.seconds = level
            share.waiting = each

    def _next_share(self) -> _Share | None:
        free = [share for share in self._shares.values() if share.has_free_work]
        if not free:
            return None
        first = min(free, key=lambda share: (-share.waiting.priority, share.served))
        current = self._current
        if (
            current is not None
            and current.has_free_work
            and current.waiting.priority == first.waiting.priority
            and current.served < first.served + self._workers * _TURN_SECONDS
        ):
            return current
        return first

    def _running_ledger(self, share: _Share) -> Ledger | None:
        share.last_turn = time.monotonic()
        if not share.ledger:
            with self._database.reading() as connection:
                study = require_study(connection, share.waiting.study_id)
            if not self._admit(study):
                share.pending = 0
                return None
            ledger = Ledger(self._database, study, self._sizer)
            self._database.prepare_for_long_writes()
            ledger.start(self._workers)
            share.ledger = ledger
        if not share.is_running:
            self._report(share, share.ledger.beat(self._workers, idle=True))
            share.is_running = True
        return share.ledger

    def _look_at(self, share: _Share) -> None:
        assert share.ledger
        self._report(share, share.ledger.beat(self._workers, idle=not share.batches_out))
        is_passed_over = share.has_free_work and time.monotonic() - share.last_turn > _PAUSE_SECONDS
        share.has_free_work = bool(share.pending)  # a runner may have died, and left its claims
        if not share.batches_out and (is_passed_over or not share.pending):
            share.ledger.end("paused" if share.pending else "finished")
            share.is_running = False

    def _report(self, share: _Share, pending: int) -> None:
        share.pending = max(0, pending)
        share.total = max(share.total, share.pending)
        if self._on_progress and share.ledger and share.total:
            self._on_progress(share.ledger.study.name, share.total - share.pending, share.total)

    @contextmanager
    def _unless_deleted(self, share: _Share) -> Iterator[None]:
        try:
            yield
        except DeletedError:  # the summary of the run tells of it
            del self._shares[share.waiting.study_id]
            self._current = None
