"""Running what is pending."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from difdb.errors import DeletedError, DifdbError, InputError, StoppedError, suggest
from difdb.execute.executors import Workers, dask_workers, local_workers
from difdb.execute.runner import Runner, Settings
from difdb.execute.schedule import ProgressCallback, Schedule
from difdb.execute.stopping import INTERRUPTED, Stop
from difdb.manage.own_checks import check_own_code
from difdb.manage.own_notes import missing_generator, warning_notes
from difdb.manage.redoing import discard_analyses, retry_failures
from difdb.manage.status import failure_notes, obstacle, read_standing
from difdb.model.stored import StoredStudy
from difdb.plugins.pools import lasting_workers
from difdb.store.database import Database
from difdb.store.location import Target
from difdb.store.opening import open_database
from difdb.store.studies import read_studies, refresh_study
from difdb.workflows.arguments import Modules, Studies, as_list, load_methods, study_names


@dataclass(frozen=True)
class RunSummary:
    """Counts are of pairs of replication and analysis."""

    computed: int
    """Stored by this run."""
    failed: int
    """Recorded with an error, by this run or an earlier one."""
    pending: int
    stopped: str | None
    """Why the run ended early: "terminated" or "time limit"."""
    notes: tuple[str, ...]
    """What failed, and what this process could not do."""


def run(
    *studies: Studies,
    db: Target = None,
    workers: int | None = None,
    dask: Any = None,
    time_limit: float | None = None,
    call_limit: float | None = None,
    retry_failed: bool = False,
    recompute: str | Sequence[str] = (),
    methods_from: Modules = (),
    batch_size: int | None = None,
    on_progress: ProgressCallback | None = None,
    watch: bool = False,
    force: bool = False,
) -> RunSummary:
    """Compute what is pending in the named studies, or in all.

    Higher priorities go first, and studies of one priority share the time. Any number of runs may
    share a database. On Ctrl-C the batches in hand are committed, and KeyboardInterrupt is raised.

    Args:
        db: an SQLite file or a postgresql:// URL; by default DIFDB_URL, else ./difdb.sqlite.
        workers: how many batches to compute at once; by default one for each core.
        dask: a Dask client or a scheduler's address, to compute on in place of threads.
        time_limit: seconds after which no further batch is started.
        call_limit: seconds that one call of an own function may take, over its own `time_limit`.
        retry_failed: try the analyses that raised again.
        recompute: analyses whose results are all made again, with the methods installed here.
        methods_from: modules, .py files or .R files that define your own methods and generators.
        batch_size: the most replications to commit at once; by default about a second's worth.
        on_progress: called with a study's name, the work done and the work there is.
        watch: stay when nothing is left, and take up new work, until a signal or the time limit.
        force: recompute in a study that belongs to someone else.
    """
    stop = Stop(time_limit)
    if batch_size is not None and batch_size < 1:
        raise InputError(f"--batch-size is {batch_size}; give 1 or more.")
    names = study_names(studies)
    if recompute and not names:
        raise InputError("--recompute replaces results, so name the study to do it in.")
    if call_limit is not None and not call_limit > 0:
        raise InputError(f"--call-limit is {call_limit}; give a time above 0.")
    recompute = as_list(recompute)
    with ExitStack() as stack:
        stack.enter_context(lasting_workers(time_limit=call_limit))
        load_methods(methods_from)
        executor = stack.enter_context(
            local_workers(workers) if dask is None else dask_workers(dask)
        )
        stack.enter_context(stop.on_signals())
        database = stack.enter_context(open_database(db))
        with database.reading() as connection:
            chosen = read_studies(connection, names)
        _check_names(chosen, recompute)
        # All is made pending before any is computed, so that a plain run resumes after a stop.
        if recompute:
            stop.persist(partial(_discard, database, chosen, recompute, force))
        for study in chosen if retry_failed else ():
            with suppress(DeletedError):
                stop.persist(partial(_retry, database, study))
        ids = None if watch and not names else {study.id for study in chosen}
        admit = partial(_admit, database, executor, stop, watch)
        schedule = Schedule(
            database, ids, batch_size=batch_size, on_progress=on_progress, admit=admit
        )
        for study in () if watch else chosen:
            with suppress(DeletedError, StoppedError):  # the summary tells of both
                stop.persist(partial(check_own_code, database, study, executor, stop))
        Runner(schedule, Settings(executor, stop, watch)).run()
        if stop.reason == INTERRUPTED:
            raise KeyboardInterrupt
        covered = None if ids is None else chosen
        summarize = partial(_summarize, database, named=bool(names))
        return stop.persist(partial(summarize, covered, schedule.computed, stop.reason))


def _admit(
    database: Database, workers: Workers, stop: Stop, watch: bool, study: StoredStudy
) -> bool:
    """A runner that stays for everybody's work passes over a study that it must not add to."""
    with database.reading() as connection:
        reason = missing_generator(connection, study)
    if watch and not reason:
        try:
            check_own_code(database, study, workers, stop, pending_only=False)
        except DeletedError:
            raise
        except InputError as error:
            reason = str(error)
    if watch and reason:
        logging.getLogger("difdb").warning("%s", reason)
    return not reason


def _check_names(studies: Sequence[StoredStudy], names: Sequence[str]) -> None:
    known = dict.fromkeys(each.name for study in studies for each in study.current.analyses)
    for name in names:
        if name in known:
            continue
        if any(each.name == name for study in studies for each in study.analyses):
            raise InputError(
                f"--recompute: {name!r} is retired. Register a design that names it, and repeat."
            )
        raise InputError(f"--recompute: there is no analysis {name!r}. {suggest(name, known)}")


def _discard(
    database: Database, studies: Sequence[StoredStudy], analyses: Sequence[str], force: bool
) -> None:
    """Remove the analyses' results in all the studies or in none, and say so."""
    changes = []
    with database.writing() as connection:
        for study in sorted(studies, key=lambda each: each.id):  # the order of their locks
            for change in discard_analyses(connection, study, analyses, force=force):
                changes.append(f"{study.name}: {change}.")
    for change in changes:
        logging.getLogger("difdb").warning("%s", change)


def _retry(database: Database, study: StoredStudy) -> None:
    with database.writing() as connection:
        retry_failures(connection, study)


def _summarize(
    database: Database,
    studies: Sequence[StoredStudy] | None,
    computed: int,
    stopped: str | None,
    *,
    named: bool,
) -> RunSummary:
    failed = pending = 0
    notes = []
    with database.reading() as connection:
        for each in read_studies(connection, ()) if studies is None else studies:
            try:
                study = refresh_study(connection, each)
            except DeletedError as error:
                if named:
                    raise
                notes.append(str(error))
                continue
            standing = read_standing(connection, study)
            if study.locked:
                if standing.pending or standing.failing_pairs:
                    notes.append(f"{study.name} is locked, and stays as it is.")
                if not named:
                    continue
            failed += standing.failed.total()
            pending += standing.pending.total()
            notes += failure_notes(connection, study, standing)
            notes += warning_notes(connection, study)
            if standing.pending and (reason := missing_generator(connection, study)):
                notes.append(f"{reason} Its work stays pending.")
            notes += [
                f"{note} {count:,} replications stay pending."
                for analysis_id, count in standing.pending.items()
                if (note := obstacle(study, study.analyses_by_id[analysis_id]))
            ]
    return RunSummary(computed, failed, pending, stopped if pending else None, tuple(notes))


def run_to_the_end(study: str, **options: Any) -> None:
    """Run a study for a caller that needs all of its results. Takes the options of `run`."""
    summary = run(study, **options)
    if summary.pending or summary.failed:
        raise DifdbError("\n".join([f"{study} did not finish.", *summary.notes]))
