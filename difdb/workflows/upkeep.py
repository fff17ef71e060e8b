"""Auditing, copying and deleting studies, and looking after a database."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from difdb.errors import DeletedError, InputError
from difdb.execute.executors import local_workers
from difdb.execute.ledger import can_compute
from difdb.manage import audit
from difdb.manage.audit import Mismatch
from difdb.manage.copying import copy_study
from difdb.manage.deleting import describe_holdings, hide_study, read_deleted, restore_study
from difdb.manage.guards import is_forced, refuse_if_locked
from difdb.manage.importing import copy_imported, refuse_if_imported
from difdb.manage.own_notes import missing_generator
from difdb.manage.redoing import list_gained_options, rebuild_caches
from difdb.manage.status import obstacle
from difdb.model.table import Table
from difdb.plugins.pools import lasting_workers
from difdb.store import maintenance
from difdb.store.integrity import database_faults
from difdb.store.location import Target
from difdb.store.log import forget_kept
from difdb.store.opening import newest_version, open_database
from difdb.store.queue import count_pending
from difdb.store.removal import finish_deletions, unfinished_deletions
from difdb.store.studies import find_study, hold_study, read_studies
from difdb.workflows.arguments import Modules, Studies, load_methods, study_name, study_names
from difdb.workflows.catalogue import checked_name

_MOST_MISMATCHES = 200


@lasting_workers()
def verify(
    study: str,
    *,
    db: Target = None,
    sample: int | None = 200,
    workers: int | None = None,
    methods_from: Modules = (),
) -> Table:
    """Audit a study, and give a row for each mismatch: an empty table means that all is well.

    References, tallies and the design are checked in full. `sample` replications, chosen at
    random, are generated and analysed again; None takes all.
    """
    if sample is not None and sample < 1:
        raise InputError(f"--sample is {sample}; give 1 or more, or use --all.")
    load_methods(methods_from)
    with open_database(db) as database, local_workers(workers) as pool:
        with database.reading() as connection:
            [stored] = read_studies(connection, [study_name(study)])
            refuse_if_imported(stored, "results to verify")
            if found := list(audit.check_references(connection, stored)):
                advice = "Rows are missing, so nothing further was checked. Restore a backup."
                return Table(Mismatch._fields, found, (advice,))
            found += islice(audit.check_caches(connection, stored), _MOST_MISMATCHES)
            no_data = missing_generator(connection, stored)
            if not no_data and all(map(can_compute, stored.current.analyses)):
                found += islice(audit.check_design(connection, stored), _MOST_MISMATCHES)
            chosen = [] if no_data else audit.choose_replications(connection, stored, sample)
        found += islice(audit.check_results(database, stored, chosen, pool), _MOST_MISMATCHES)
    notes = [
        f"Not recomputed: {note}" for each in stored.analyses if (note := obstacle(stored, each))
    ]
    if no_data:
        notes.append(f"Not regenerated: {no_data}")
    if found:
        notes.append(
            f"{study} has mismatches. `difdb run {study} --recompute ANALYSIS` replaces wrong "
            f"statistics, and `difdb db rebuild {study}` wrong tallies."
        )
    else:
        count = sum(len(chunk.numbers) for _, chunk in chosen)
        notes.append(f"{study}: references, tallies and {count:,} regenerated replications agree.")
    return Table(Mismatch._fields, found, tuple(notes))


def copy(study: str, *, to: str | Path, db: Target = None, force: bool = False) -> int:
    """Copy a study to another database, merging it with any copy that is there.

    Gives how many pairs of replication and analysis were added. It can be repeated or resumed.
    `force` lets it amend a study that belongs to someone else there.

    Raises:
        InputError: the target has a study of that name whose design conflicts, or the copy would
            change a study that is locked or another's.
    """
    if not to:
        raise InputError("--to is empty. Give an SQLite file or a postgresql:// URL.")
    with open_database(db) as source:
        with source.reading() as connection:
            [stored] = read_studies(connection, [study_name(study)])
        with open_database(to, create=True) as target:
            if stored.citation:
                copy_imported(source, stored, target, force=force)
                return 0
            return copy_study(source, stored, target, force=force)


def describe_deletion(study: str, db: Target, force: bool, purge: bool) -> str:
    """The question to ask first. What would be refused is refused before it."""
    with open_database(db) as database, database.reading() as connection:
        if purge and not find_study(connection, study):
            read_deleted(connection, study)
            return f"Remove the design of the deleted {study}, for good?"
        [stored] = read_studies(connection, [study])
        refuse_if_locked(stored, "delete")
        is_forced(connection, study, stored.owner, "delete", force=force)
        return f"Delete {study} with {describe_holdings(connection, stored)}?"


def delete(study: str, *, db: Target = None, force: bool = False, purge: bool = False) -> None:
    """Remove a study and all its results, without asking. The log keeps its design for `restore`.

    Args:
        force: delete a study that belongs to someone else.
        purge: keep no design, and so no file of real responses that it names. This also works on
            a study that was deleted before.
    """
    with open_database(db) as database:
        database.prepare_for_long_writes()
        with database.writing() as connection:
            hide_study(connection, study_name(study), force=force, purge=purge)
        finish_deletions(database)


def restore(
    study: str,
    *,
    db: Target = None,
    name: str | None = None,
    to: str | Path | None = None,
    methods_from: Modules = (),
) -> int:
    """Register a deleted study again from the log. `run` then gives the same results as before.

    Gives how many pairs of replication and analysis are pending.

    Args:
        name: a name to restore it under, in place of its last.
        to: another database to restore it into.
    """
    load_methods(methods_from)
    name = study if name is None else checked_name(name, "--name")
    with open_database(db) as database, database.reading() as connection:
        deleted = read_deleted(connection, study_name(study))
    with open_database(to or db, create=True) as database, database.writing() as connection:
        stored = restore_study(connection, deleted, name)
        if not to:
            forget_kept(connection, deleted.study_id)
        return sum(count_pending(connection, stored.id).values())


def db_upgrade(*, db: Target = None, backup: bool = True) -> str:
    """Bring a database to this release's schema, and say what was done.

    An SQLite file is first backed up beside itself, unless `backup` is false.
    """
    with open_database(db, allow_older=True) as database:
        version, old_file = maintenance.upgrade(database, back_up_first=backup)
        with database.writing() as connection:
            list_gained_options(connection)
    if version == newest_version():
        return f"{database.label} already has schema {version}."
    done = f"Upgraded {database.label} from schema {version} to {newest_version()}."
    return f"{done} The old file is kept as {old_file}." if old_file else done


def db_backup(file: str | Path, *, db: Target = None) -> None:
    """Write a consistent copy to a new file: an SQLite database, or an archive for pg_restore."""
    with open_database(db, allow_older=True) as database:
        maintenance.back_up(database.location, Path(file))


def db_check(*, db: Target = None) -> Table:
    """Check a database's structure and every study's references and tallies; a row is a fault."""
    with open_database(db) as database, database.reading() as connection:
        rows: list[tuple[str | None, str]] = [(None, each) for each in database_faults(connection)]
        if unfinished_deletions(connection):
            rows.append((None, "a deletion has not finished; `difdb db vacuum` finishes it"))
        for study in read_studies(connection, ()):
            broken = list(audit.check_references(connection, study))
            found = broken or audit.check_caches(connection, study)
            rows += [(study.name, str(each)) for each in islice(found, _MOST_MISMATCHES)]
    return Table(("study", "fault"), rows, () if rows else (f"{database.label} is sound.",))


def db_rebuild(*studies: Studies, db: Target = None) -> None:
    """Count the progress and tallies of the named studies, or of all, again from their results."""
    with open_database(db) as database:
        with database.reading() as connection:
            chosen = read_studies(connection, study_names(studies))
        for study in chosen:
            with suppress(DeletedError), database.writing() as connection:
                held = hold_study(connection, study, shared=False)
                rebuild_caches(connection, held, held.conditions_by_id)


def db_vacuum(*, db: Target = None) -> None:
    """Finish any interrupted deletion, and give back the space of deleted rows."""
    with open_database(db) as database:
        finish_deletions(database)
        maintenance.vacuum(database)
