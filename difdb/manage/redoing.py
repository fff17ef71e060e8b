"""Making stored results pending again, and rebuilding the caches."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from difdb import methods
from difdb.errors import InputError
from difdb.records.stored import StoredStudy
from difdb.store.counts import read_progress, recount_progress
from difdb.store.designs import revise, set_method
from difdb.store.queue import plan_work
from difdb.store.removal import remove_outcomes
from difdb.store.studies import hold_study
from difdb.summarize.tallies import rebuild_tallies


def retry_failures(connection: sa.Connection, study: StoredStudy) -> StoredStudy:
    """Make the analyses that raised pending again."""
    study = hold_study(connection, study, shared=False)
    current = study.current
    failed = {
        condition_id
        for (condition_id, _), progress in read_progress(connection, study).items()
        if progress.failed and condition_id in current.conditions_by_id
    }
    remove_outcomes(connection, failed, current.analyses_by_id, only_failed=True)
    return rebuild_caches(connection, study, failed)


def discard_analyses(
    connection: sa.Connection, study: StoredStudy, names: Sequence[str]
) -> StoredStudy:
    """Remove all results of these analyses, and move them to the methods installed here."""
    study = hold_study(connection, study, shared=False)
    chosen = {key: each for key, each in study.current.analyses_by_id.items() if each.name in names}
    for analysis in chosen.values():
        if methods.installed_version(analysis.method) is None:
            raise InputError(
                f"{analysis.name!r} cannot be recomputed without its method {analysis.method!r}. "
                "Install it, or name its module with --methods-from."
            )
        set_method(
            connection,
            study,
            methods.resolve_analysis(analysis.name, analysis.method, analysis.options),
        )
    touched = {pair[0] for pair in read_progress(connection, study) if pair[1] in chosen}
    remove_outcomes(connection, touched, chosen)
    return rebuild_caches(connection, study, touched)


def rebuild_caches(
    connection: sa.Connection, study: StoredStudy, condition_ids: Collection[int]
) -> StoredStudy:
    """Count some conditions of a held study again from their results, and plan what is left."""
    study = revise(connection, study)
    recount_progress(connection, condition_ids)
    rebuild_tallies(connection, study, [study.conditions_by_id[each] for each in condition_ids])
    plan_work(connection, study)
    return study
