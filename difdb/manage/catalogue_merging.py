"""A copy's part in the catalogue: which study there is the same one, and who may change it."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from difdb.errors import ConflictError
from difdb.manage.catalogue import refuse_taken_name, settings_of
from difdb.manage.guards import require_owner
from difdb.model.history import HistoryEntry
from difdb.model.log import LogEntry, Settings, merge_logs
from difdb.model.stored import StoredStudy
from difdb.store.catalogue import write_settings
from difdb.store.designs import create_study, hold_named, revise
from difdb.store.dialects import Lock, lock
from difdb.store.history import find_by_history, read_history
from difdb.store.log import copy_to_log, read_log
from difdb.store.queue import count_pending
from difdb.store.signatures import user_name
from difdb.store.studies import read_seeds
from difdb.store.surveys import count_stored

_OWNERS_ACTIONS = ("rename", "claim", "lock", "unlock", "exclude", "include", "priority")


@dataclass(frozen=True)
class CatalogueEntry:
    """A study in the database that it is copied from."""

    stored: StoredStudy
    history: Sequence[HistoryEntry]
    log: Sequence[LogEntry]
    settings: Settings
    is_own: bool
    """Whether it belongs to the one who copies, who may have another name in the target."""


def read_catalogue_entry(connection: sa.Connection, stored: StoredStudy) -> CatalogueEntry:
    # That a copy came in is news of one database, and would otherwise go back and forth for ever.
    log = [each for each in read_log(connection, [stored.id]) if each.action != "copy"]
    is_own = stored.owner == user_name(connection)
    history, settings = read_history(connection, stored.id), settings_of(connection, stored)
    return CatalogueEntry(stored, history, log, settings, is_own)


def name_of_counterpart(connection: sa.Connection, source: CatalogueEntry) -> str:
    """A study of another database is known by the data that it draws, whatever its name here.

    An imported study draws none, and is known by its history.
    """
    study = source.stored
    if study.seed_name is None:
        return find_by_history(connection, source.history) or study.name
    return read_seeds(connection).get((study.seed_name, study.seed), study.name)


def hold_counterpart(connection: sa.Connection, source: CatalogueEntry) -> StoredStudy:
    """Take sole hold of the study that a copy goes into. A new one has no parts yet."""
    here = source.stored
    lock(connection, Lock.NAMES, 0)
    there = hold_named(connection, name_of_counterpart(connection, source))
    if there is None:
        return create_study(connection, here.name, here.seed)
    is_alike = bool(there.citation) == bool(here.citation)
    if not is_alike or (there.seed == here.seed and there.seed_name != here.seed_name):
        raise ConflictError(
            f"The target has another study named {here.name!r}, which draws other data. Nothing "
            "was copied. Give one of them another name with `difdb rename`, and copy again."
        )
    tokens = {entry.token for entry in source.history}
    is_related = any(entry.token in tokens for entry in read_history(connection, there.id))
    if there.name != here.name and not is_related:
        raise ConflictError(
            f"{here.name!r} draws the same data as {there.name!r} in the target, since both were "
            f"first registered as {here.seed_name!r} with one seed. Nothing was copied. If they "
            "are one study, give them one name with `difdb rename`, and copy again. If not, "
            "register yours under a new name."
        )
    return there


def merge_catalogue(
    connection: sa.Connection,
    there: StoredStudy,
    source: CatalogueEntry,
    *,
    amends: bool,
    alters_results: bool,
    adds_results: bool,
    force: bool,
) -> StoredStudy:
    """Refuse what the owner or a lock forbids, or else merge the logs and follow them."""
    known = read_log(connection, [there.id])
    log = merge_logs(known, source.log)
    news = [entry for entry in log if entry not in known]
    old = settings_of(connection, there)
    # A journal archive has its settings without the log.
    new = (old if there.revision else source.settings).after(log)
    owner = _merged_owner(connection, there, source, log, news)
    latest_lock = _latest(log, "lock", "unlock")
    if there.locked and latest_lock not in news:
        changes_results = alters_results or (
            adds_results and _is_whole(connection, there, latest_lock)
        )
        if changes_results or new.name != old.name:
            raise ConflictError(
                f"{there.name!r} is locked in the target, and this copy would change it. Nothing "
                f"was copied. `difdb unlock {there.name}` there lifts the lock."
            )
    changes_settings = owner != there.owner or new.without_tags() != old.without_tags()
    if (amends or changes_settings) and _authors(connection, there, source, news) - {there.owner}:
        require_owner(connection, there, "amend", force=force)

    if new.name != old.name:
        advice = f"In the source, that is the new name of {old.name!r}. Rename one of the two."
        refuse_taken_name(connection, new.name, advice)
    copy_to_log(connection, there.id, news)
    if owner != there.owner:
        there = revise(connection, there, owner=owner)
    return write_settings(connection, there, new)


def _is_whole(connection: sa.Connection, study: StoredStudy, lock: LogEntry | None) -> bool:
    """The copy of a locked study may have been interrupted, and then lacks some of it."""
    if lock is None:
        return not count_pending(connection, study.id)
    return bool(count_stored(connection, study) >= lock.value)


def _latest(log: Sequence[LogEntry], *actions: str) -> LogEntry | None:
    return next((entry for entry in reversed(log) if entry.action in actions), None)


def _merged_owner(
    connection: sa.Connection,
    there: StoredStudy,
    source: CatalogueEntry,
    log: Sequence[LogEntry],
    news: Sequence[LogEntry],
) -> str | None:
    is_new = not there.revision
    if is_new or there.owner is None or _latest(log, "claim") in news:
        return user_name(connection) if source.is_own else source.stored.owner
    return there.owner


def _authors(
    connection: sa.Connection, there: StoredStudy, source: CatalogueEntry, news: Sequence[LogEntry]
) -> set[str]:
    """Who made the changes that a copy brings. Anyone may pass on those of the owner."""
    known = {entry.token for entry in read_history(connection, there.id)}
    authors = {x.user_name for x in source.history if x.is_registration and x.token not in known}
    return authors | {entry.user_name for entry in news if entry.action in _OWNERS_ACTIONS}
