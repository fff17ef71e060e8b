"""How far studies have come, and who works on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import sqlalchemy as sa

from difdb import methods
from difdb.manage.own_notes import warning_notes
from difdb.model.stored import Named, StoredStudy, describe_labels
from difdb.model.study import Analysis
from difdb.model.table import Table
from difdb.store.catalogue import read_owners, read_settings
from difdb.store.queue import count_pending, count_pending_by_study
from difdb.store.runs import Run, read_runs, read_runs_by_study
from difdb.store.studies import read_study
from difdb.store.surveys import (
    count_conditions,
    count_imported_conditions,
    count_results,
    read_current_analyses,
)
from difdb.store.tallies import Progress, read_failures, read_progress
from difdb.summarize.notes import percent_done

_OF_STUDY = (
    *("study", "state", "conditions", "done", "failed", "pending", "percent", "workers"),
    *("per_second", "seconds_left", "priority", "owner", "locked", "excluded", "tags"),
)


@dataclass(frozen=True)
class Standing:
    """Counts of replications by analysis id, over what is current in a study."""

    done: Counter[int]
    failed: Counter[int]
    pending: Counter[int]
    failing_pairs: list[tuple[int, int]]


def read_standing(connection: sa.Connection, study: StoredStudy) -> Standing:
    standing = Standing(Counter(), Counter(), Counter(count_pending(connection, study.id)), [])
    current = study.current
    for (condition_id, analysis_id), each in read_progress(connection, study).items():
        if condition_id in current.conditions_by_id and analysis_id in current.analyses_by_id:
            standing.done[analysis_id] += each.done
            standing.failed[analysis_id] += each.failed
            if each.failed:
                standing.failing_pairs.append((condition_id, analysis_id))
    return standing


def obstacle(study: StoredStudy | Named, analysis: Analysis) -> str | None:
    """Why this process cannot add to an analysis, and what to do about it."""
    installed = methods.installed_version(analysis.method)
    if installed is None:
        return (
            f"{study.name}: {analysis.name} needs the method {analysis.method!r}, which is not "
            "loaded here. Install it, or name its module with --methods-from."
        )
    if installed != analysis.version:
        return (
            f"{study.name}: {analysis.name} is stale. It uses version {analysis.version} of "
            f"{analysis.method}, and version {installed} is installed. "
            f"`difdb run {study.name} --recompute {analysis.name}` replaces its results."
        )
    return None


def failure_notes(connection: sa.Connection, study: StoredStudy, standing: Standing) -> list[str]:
    firsts: dict[int, tuple[int, int]] = {}
    for pair in sorted(standing.failing_pairs):
        firsts.setdefault(pair[1], pair)
    notes = []
    for analysis_id, pair in firsts.items():
        condition_id, _, replication, error = read_failures(connection, [pair])[0]
        notes.append(
            f"{study.name}: {study.analyses_by_id[analysis_id].name} failed in "
            f"{standing.failed[analysis_id]:,} replications, first in replication {replication} "
            f"of {study.describe(study.conditions_by_id[condition_id])}, with {error}"
        )
    if notes:
        notes.append(
            f"`difdb replay {study.name}` shows the first in full, and "
            f"`difdb run {study.name} --retry-failed` tries them again."
        )
    return notes


def by_study(connection: sa.Connection, studies: Sequence[StoredStudy | Named]) -> Table:
    """This reads no design, unless to describe a failure, and so is quick for any number."""
    ids = [study.id for study in studies]
    settings, owners = read_settings(connection, ids), read_owners(connection)
    conditions, analyses = count_conditions(connection, ids), read_current_analyses(connection, ids)
    results, queued = count_results(connection, ids), count_pending_by_study(connection)
    runs = read_runs_by_study(connection, [each for each in ids if each in queued])
    imported = count_imported_conditions(connection)
    rows, notes = [], []
    for study in studies:
        own, waiting = settings[study.id], queued.get(study.id, Counter())
        done = sum(results.get(key, (0, 0))[0] for key in analyses[study.id])
        failed = sum(results.get(key, (0, 0))[1] for key in analyses[study.id])
        pending = waiting.total()
        all_runs = list(runs.get(study.id, {}).values())
        alive = [run for run in all_runs if run.ending is None]
        state = "failures" if failed else "done"
        if pending:
            state = "running" if alive else "pending"
        elif study.id in imported:
            state, conditions[study.id], analyses[study.id] = "imported", imported[study.id], {}
        speed = _speed(all_runs)
        row = {
            "study": study.name,
            "state": state,
            "conditions": conditions.get(study.id, 0),
            "done": done,
            "failed": failed,
            "pending": pending,
            "percent": percent_done(done + failed, pending),
            "workers": sum(run.workers for run in alive),
            "per_second": speed,
            "seconds_left": ceil(pending / speed) if speed else None,
            "priority": own.priority,
            "owner": owners[study.id],
            "locked": own.locked,
            "excluded": own.excluded,
            "tags": ", ".join(sorted(own.tags)),
        }
        rows.append(tuple(row[name] for name in _OF_STUDY))
        notes += [f"{study.name}: {_describe_run(run)}" for run in alive]
        if failed:
            stored = read_study(connection, study.id)
            notes += failure_notes(connection, stored, read_standing(connection, stored))
        for analysis_id, analysis in analyses[study.id].items():
            matters = waiting[analysis_id] or methods.installed_version(analysis.method)
            if matters and (note := obstacle(study, analysis)):
                notes.append(note)
    return Table(_OF_STUDY, rows, tuple(notes))


def _speed(runs: Sequence[Run]) -> float | None:
    """Results a second: of all that run now, or else of the last run that was measured."""
    if any(run.ending is None for run in runs):
        return sum(run.speed or 0 for run in runs if run.ending is None) or None
    return next((run.speed for run in reversed(runs) if run.speed), None)


def _describe_run(run: Run) -> str:
    return (
        f"{run.user_name} runs {run.workers} workers on {run.host} (process {run.pid}), "
        f"since {run.started_at:%Y-%m-%d %H:%M} UTC."
    )


def by_analysis(connection: sa.Connection, studies: Sequence[StoredStudy]) -> Table:
    rows = []
    for study in studies:
        standing = read_standing(connection, study)
        for key, analysis in study.current.analyses_by_id.items():
            installed = methods.installed_version(analysis.method)
            versions = analysis.version, installed, installed not in (None, analysis.version)
            counts = standing.done[key], standing.failed[key], standing.pending[key]
            rows.append((study.name, analysis.name, analysis.method, *versions, *counts))
    columns = ("study", "analysis", "method", "version", "installed", "stale")
    return Table((*columns, "done", "failed", "pending"), rows)


def by_condition(connection: sa.Connection, studies: Sequence[StoredStudy]) -> Table:
    rows = []
    for study in (each.current for each in studies):
        progress = read_progress(connection, study)
        for condition in study.conditions.values():
            counts = [progress.get((condition.id, key), Progress()) for key in study.analyses_by_id]
            done, failed = min(each.done for each in counts), max(each.failed for each in counts)
            levels = describe_labels(study.first_cells[condition.key].labels)
            rows.append((study.name, condition.id, levels, condition.replications, done, failed))
    return Table(("study", "condition_id", "levels", "replications", "done", "failed"), rows)


def by_run(connection: sa.Connection, studies: Sequence[StoredStudy]) -> Table:
    rows: list[tuple[Any, ...]] = [
        (
            *(study.name, run_id, run.user_name, run.host, run.pid, run.workers),
            *(f"{moment:%Y-%m-%d %H:%M:%S}" for moment in (run.started_at, run.heartbeat_at)),
            run.ending or "running",
            ", ".join(map(" ".join, run.versions.items())),
        )
        for study in studies
        for run_id, run in read_runs(connection, study.id).items()
    ]
    columns = ("study", "run_id", "user", "host", "pid", "workers", "started_utc", "last_seen_utc")
    return Table((*columns, "state", "versions"), rows)


def by_failure(connection: sa.Connection, studies: Sequence[StoredStudy]) -> Table:
    rows = [
        (study.name, condition_id, study.analyses_by_id[analysis_id].name, replication, error)
        for study in studies
        for condition_id, analysis_id, replication, error in read_failures(
            connection, read_standing(connection, study).failing_pairs
        )
    ]
    notes = [note for study in studies for note in warning_notes(connection, study)]
    return Table(("study", "condition_id", "analysis", "replication", "error"), rows, tuple(notes))
