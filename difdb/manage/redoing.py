"""Making stored results pending again, and rebuilding the caches."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from difdb import methods
from difdb.errors import InputError
from difdb.execute.tallies import rebuild_tallies
from difdb.manage.guards import require_right
from difdb.manage.importing import refuse_if_imported
from difdb.model.ranges import without
from difdb.model.stored import StoredStudy, count_of
from difdb.model.study import Analysis
from difdb.store.designs import revise, set_method, write_option_values
from difdb.store.history import add_to_history
from difdb.store.owed import Ranges, failed_ranges, stored_ranges
from difdb.store.queue import plan_work
from difdb.store.removal import remove_outcomes
from difdb.store.studies import hold_study, read_document, read_studies
from difdb.store.tallies import read_progress, recount_progress


def retry_failures(connection: sa.Connection, study: StoredStudy) -> StoredStudy:
    """Make the analyses that raised pending again, in what is not retired or locked."""
    study = hold_study(connection, study, shared=False)
    if study.locked:
        return study
    current = study.current
    progress = {
        pair: each
        for pair, each in read_progress(connection, study).items()
        if pair[0] in current.conditions_by_id and pair[1] in current.analyses_by_id
    }
    failed = failed_ranges(connection, progress)
    return reopen_failures(connection, study, failed) if failed else study


def reopen_failures(connection: sa.Connection, study: StoredStudy, failed: Ranges) -> StoredStudy:
    """Make these failures of a held study pending again."""
    failed = {pair: ranges for pair, ranges in failed.items() if ranges}
    remove_outcomes(connection, failed)
    return rebuild_caches(connection, study, {condition_id for condition_id, _ in failed})


def discard_analyses(
    connection: sa.Connection, study: StoredStudy, names: Sequence[str], *, force: bool = False
) -> list[str]:
    """Make all results of these analyses pending again, for the methods installed here.

    Gives what the history now says of each.
    """
    study = hold_study(connection, study, shared=False)
    chosen = [each for each in study.current.analyses if each.name in names]
    if not chosen:
        return []
    refuse_if_imported(study, "results to recompute")
    require_right(connection, study, "recompute", force=force)
    progress = read_progress(connection, study)
    changes, touched = [], set()
    for analysis in chosen:
        installed = _as_installed(analysis)
        set_method(connection, study, installed)
        stored = {
            pair: stored_ranges(connection, pair, progress)
            for pair in progress
            if pair[1] == study.analysis_id(analysis.name)
        }
        remove_outcomes(connection, stored)
        touched |= {condition_id for condition_id, _ in stored}
        changes.append(_describe_recompute(study, analysis, installed, stored))
    document, recomputed = read_document(connection, study.id), [each.name for each in chosen]
    add_to_history(connection, study.id, "; ".join(changes), document, recomputed=recomputed)
    rebuild_caches(connection, study, touched)
    return changes


def _as_installed(analysis: Analysis) -> Analysis:
    if methods.installed_version(analysis.method) is None:
        raise InputError(
            f"{analysis.name!r} cannot be recomputed without its method {analysis.method!r}. "
            "Install it, or name its module with --methods-from."
        )
    return methods.as_installed(analysis)


def _describe_recompute(study: StoredStudy, old: Analysis, new: Analysis, removed: Ranges) -> str:
    total = unasked = 0
    for (condition_id, _), ranges in removed.items():
        asked = range(1, study.conditions_by_id[condition_id].replications + 1)
        total += sum(map(len, ranges))
        unasked += sum(map(len, without(ranges, [asked])))
    text = f"recomputes {old.name}"
    if new.version != old.version:
        text += f" with version {new.version} of {old.method} in place of {old.version}"
    text += f": removes its results of {count_of(total, 'replication')}"
    text += f" in {count_of(len(removed), 'condition')}"
    if unasked:
        text += f" ({unasked:,} of them retired or past the count)"
    return f"{text}, to make them again"


def rebuild_caches(
    connection: sa.Connection, study: StoredStudy, condition_ids: Collection[int]
) -> StoredStudy:
    """Count some conditions of a held study again from their results, and plan what is left."""
    study = revise(connection, study)
    recount_progress(connection, condition_ids)
    rebuild_tallies(connection, study, [study.conditions_by_id[each] for each in condition_ids])
    plan_work(connection, study)
    return study


def list_gained_options(connection: sa.Connection) -> None:
    """Add to `analysis_options` those that are newer than an analysis, as they were in effect."""
    gained = {}
    for study in read_studies(connection, ()):
        for analysis_id, analysis in study.analyses_by_id.items():
            if (options := methods.all_options(analysis)).keys() - analysis.options.keys():
                gained[analysis_id] = options
    write_option_values(connection, gained)
