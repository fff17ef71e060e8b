"""Deleting a study, and restoring it from what the log has kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import sqlalchemy as sa

from difdb.errors import ConflictError, InputError, suggest
from difdb.manage.activity import amendments_and_runs
from difdb.manage.ancestry import standing_entries, united
from difdb.manage.catalogue import change, hold, refuse_taken_name
from difdb.manage.guards import is_forced, require_right
from difdb.manage.importing import restore_imported
from difdb.manage.registration import amend
from difdb.model.documents import with_names
from difdb.model.history import was_amended_apart
from difdb.model.log import LogEntry, Settings
from difdb.model.stored import Named, StoredStudy, asked_of, parts_of
from difdb.model.study import Study
from difdb.store import log
from difdb.store.catalogue import write_settings
from difdb.store.conditions import read_populations
from difdb.store.designs import create_study, revise, write_design
from difdb.store.dialects import Lock, lock
from difdb.store.history import replace_history
from difdb.store.kept import Kept, keep, restore_populations
from difdb.store.signatures import user_name
from difdb.store.studies import find_study, read_seeds
from difdb.store.surveys import count_stored


def hide_study(connection: sa.Connection, name: str, *, force: bool, purge: bool) -> None:
    """Make a study vanish at once. Its rows are then for `finish_deletions` to clear away."""
    deletions = log.find_deletions(connection, name) if purge else []
    for study_id, token in deletions:
        owner = Kept(**log.read_kept(connection, study_id, token)).owner
        is_forced(connection, name, owner, "purge", force=force)
        log.forget_kept(connection, study_id)
        log.add_to_log(connection, Named(study_id, name), "purge", "removes the deleted design")
    if deletions and not find_study(connection, name):
        return
    study = hold(connection, name)
    require_right(connection, study, "delete", force=force)
    log.copy_to_log(connection, study.id, amendments_and_runs(connection, study.id, name))
    detail = f"deletes the study with {describe_holdings(connection, study)}"
    kept = None if purge else vars(keep(connection, study))
    log.add_to_log(connection, study, "delete", detail, [study.seed_name, study.seed], kept=kept)
    revise(connection, study, name=None, seed_name=None)


def describe_holdings(connection: sa.Connection, study: StoredStudy) -> str:
    if study.citation:
        return "its imported rates"
    return f"its {count_stored(connection, study):,} replications x analyses"


@dataclass(frozen=True)
class Deleted:
    study_id: int
    name: str
    kept: Kept
    log: Sequence[LogEntry]
    was_own: bool


def read_deleted(connection: sa.Connection, name: str) -> Deleted:
    """The study that was last deleted under this name, and has not been restored."""
    if not (deletions := log.find_deletions(connection, name)):
        advice = suggest(name, log.restorable_names(connection))
        raise InputError(f"The log keeps no deleted study {name!r}. {advice}")
    study_id, token = deletions[0]
    kept = Kept(**log.read_kept(connection, study_id, token))
    was_own = kept.owner == user_name(connection)
    return Deleted(study_id, name, kept, log.read_log(connection, [study_id]), was_own)


def restore_study(connection: sa.Connection, deleted: Deleted, name: str) -> StoredStudy:
    """Register a deleted study with its history, owner and tags. All its results are pending."""
    kept = deleted.kept
    lock(connection, Lock.NAMES, 0)
    if kept.seed_name and (other := read_seeds(connection).get((kept.seed_name, kept.seed))):
        raise ConflictError(
            f"The deleted {deleted.name!r} draws the same data as {other!r}, which is in the "
            "database now. Nothing was changed. Restore it into another database with --to."
        )
    refuse_taken_name(connection, name, "Restore the deleted one under another, with --name.")
    study = create_study(connection, name, kept.seed)
    restore_populations(connection, study.id, kept)
    replace_history(connection, study.id, kept.history_entries())
    if kept.seed_name is None:
        study = restore_imported(connection, study, kept.document)
    else:
        study = _restore_design(connection, study, kept)
    study = revise(connection, study, owner=study.owner if deleted.was_own else kept.owner)
    log.copy_to_log(connection, study.id, deleted.log)
    settings = Settings(name).after(deleted.log)
    study = write_settings(connection, study, replace(settings, name=name))
    log.add_to_log(connection, study, "restore", "restores the study")
    if name != deleted.name:
        study = change(connection, study, "rename", f"renames {deleted.name} to {name}", name)
    return study


def _restore_design(connection: sa.Connection, study: StoredStudy, kept: Kept) -> StoredStudy:
    from difdb.design.loading import asked_by, load_stored_design

    populations, history = read_populations(connection, study.id), kept.history_entries()

    def load(document: str) -> Study:
        design = load_stored_design(with_names(document, study.name, kept.seed_name), populations)
        versions = kept.generator_versions  # so that each condition draws the same responses again
        conditions = (
            replace(each, generator_version=versions.get(each.key, each.generator_version))
            for each in design.conditions
        )
        return replace(design, conditions=tuple(conditions))

    design = load(kept.document)
    if not was_amended_apart(history):
        return amend(connection, study, design, parts_of(design))
    standing = standing_entries(history, cache(partial(asked_by, populations=populations)))
    designs = [load(entry.document) for entry in reversed(standing)]
    for each in designs:
        study = write_design(connection, study, each, parts_of(each))
    parts, asked = parts_of(study), united([asked_of(each) for each in designs])
    return amend(connection, study, design, {x: cell or parts[x] for x, cell in asked.items()})
