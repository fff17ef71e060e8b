"""Storing, replacing and copying imported studies."""

import logging
from hashlib import sha256

import sqlalchemy as sa

from difdb.errors import ConflictError
from difdb.manage.catalogue_merging import hold_counterpart, merge_catalogue, read_catalogue_entry
from difdb.manage.guards import require_right
from difdb.model.external import ExternalStudy
from difdb.model.stored import StoredStudy
from difdb.store.database import Database
from difdb.store.designs import create_study, hold_named
from difdb.store.dialects import Lock, lock
from difdb.store.external import find_same_rates, write_external
from difdb.store.history import add_to_history, read_history, replace_history
from difdb.store.studies import read_document, refresh_study


def import_study(
    connection: sa.Connection, study: ExternalStudy, *, replace: bool, force: bool
) -> bool:
    """Give whether anything changed."""
    lock(connection, Lock.NAMES, 0)
    stored, changes = hold_named(connection, study.name), "imports the study"
    if stored is None:
        stored = create_study(connection, study.name, 0)
    elif read_document(connection, stored.id) == study.document:
        return False
    elif not stored.citation or not replace:
        advice = "Give another --name"
        if stored.citation:
            advice += ", or add --replace to put these rates in its place"
        raise ConflictError(f"There is a study {study.name!r}. Nothing was changed. {advice}.")
    else:
        require_right(connection, stored, "replace", force=force)
        changes = "replaces the imported rates"
    _store_rates(connection, stored, study)
    add_to_history(connection, stored.id, changes, study.document)
    return True


def _store_rates(connection: sa.Connection, held: StoredStudy, study: ExternalStudy) -> StoredStudy:
    """Refuse rates that are there under another name, which every pool would count twice."""
    rates = sorted(
        (each.rate, each.replications, each.is_dif, sorted(condition.levels.values()))
        for condition in study.conditions
        for each in condition.rates
    )
    # A few rates may be equal by chance.
    content = rates, study.citation if len(rates) < 5 else ""
    fingerprint = int.from_bytes(sha256(repr(content).encode()).digest()[:7])
    if other := find_same_rates(connection, held, fingerprint):
        raise ConflictError(
            f"These rates are there already, as {other!r}, and pools would count them twice. "
            f"Nothing was changed. To correct that study, use --name {other} --replace."
        )
    return write_external(connection, held, study, fingerprint)


def restore_imported(connection: sa.Connection, held: StoredStudy, document: str) -> StoredStudy:
    from difdb.design.external import load_stored_external  # the file readers load slowly

    return _store_rates(connection, held, load_stored_external(document, held.name))


def refuse_if_imported(study: StoredStudy, lacking: str) -> None:
    if study.citation:
        raise ConflictError(
            f"{study.name!r} is imported, and has rates but no {lacking}. `difdb rates "
            f"{study.name}` gives them, and `difdb import --replace` corrects them."
        )


def copy_imported(source: Database, study: StoredStudy, target: Database, *, force: bool) -> None:
    """Bring the target up to the source. Rates that each side has replaced are not merged."""
    with source.reading() as connection:
        here = read_catalogue_entry(connection, refresh_study(connection, study))
        document = read_document(connection, study.id)
    with target.writing() as connection:
        there = hold_counterpart(connection, here)
        ours = {entry.token for entry in here.history}
        theirs = {entry.token for entry in read_history(connection, there.id)}
        if not (
            ours >= theirs or ours <= theirs or read_document(connection, there.id) == document
        ):
            raise ConflictError(
                f"The target has other rates under the name {study.name!r}. Nothing was copied. "
                "Delete or rename one of the two, and copy again."
            )
        is_newer = ours > theirs
        there = merge_catalogue(
            connection,
            there,
            here,
            amends=is_newer,
            alters_results=is_newer,
            adds_results=False,
            force=force,
        )
        if is_newer:
            replace_history(connection, there.id, here.history)
            restore_imported(connection, there, document)
    if is_newer:
        logging.getLogger("difdb").info("In %s, this stores the imported rates.", target.label)
