"""Changing a study's name, owner, lock, exclusion, priority and tags. The log keeps each change."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from difdb.errors import ConflictError
from difdb.manage.guards import require_owner, require_right
from difdb.model.log import Settings
from difdb.model.stored import StoredStudy
from difdb.store.catalogue import read_settings, write_settings
from difdb.store.designs import hold_named, revise
from difdb.store.dialects import Lock, lock
from difdb.store.log import add_to_log
from difdb.store.studies import find_studies, find_study
from difdb.store.surveys import count_stored


def hold(connection: sa.Connection, name: str) -> StoredStudy:
    """Take sole hold of a study that the user has named."""
    while not (study := hold_named(connection, name)):
        find_studies(connection, [name])  # says what became of it
    return study


def settings_of(connection: sa.Connection, study: StoredStudy) -> Settings:
    return read_settings(connection, [study.id])[study.id]


def change(
    connection: sa.Connection, study: StoredStudy, action: str, detail: str, value: Any = None
) -> StoredStudy:
    """Log an action on a held study, and give the study as that leaves it."""
    entry = add_to_log(connection, study, action, detail, value)
    return write_settings(connection, study, settings_of(connection, study).after([entry]))


def rename(connection: sa.Connection, old: str, new: str, *, force: bool) -> None:
    lock(connection, Lock.NAMES, 0)
    study = hold(connection, old)
    if new != old:
        require_right(connection, study, "rename", force=force)
        refuse_taken_name(connection, new, "Choose another name, or rename that one first.")
        change(connection, study, "rename", f"renames {old} to {new}", new)


def refuse_taken_name(connection: sa.Connection, name: str, advice: str) -> None:
    if find_study(connection, name):
        raise ConflictError(f"There is already a study {name!r}. Nothing was changed. {advice}")


def set_owner(connection: sa.Connection, study: StoredStudy, owner: str, *, force: bool) -> None:
    if owner != study.owner:
        require_owner(connection, study, "claim", force=force)
        before = f"in place of {study.owner}" if study.owner else "of a study that had none"
        add_to_log(connection, study, "claim", f"makes {owner} the owner {before}")
        revise(connection, study, owner=owner)


def set_locked(
    connection: sa.Connection, study: StoredStudy, locked: bool, *, why: str, force: bool
) -> None:
    if locked != study.locked:
        action = "lock" if locked else "unlock"
        require_owner(connection, study, action, force=force)
        stored = count_stored(connection, study)
        change(connection, study, action, _with_reason(f"{action}s the study", why), stored)


def set_excluded(
    connection: sa.Connection, study: StoredStudy, excluded: bool, *, why: str, force: bool
) -> StoredStudy:
    if excluded == study.excluded:
        return study
    action = "exclude" if excluded else "include"
    require_owner(connection, study, action, force=force)
    detail = "excludes the study from pools" if excluded else "includes the study in pools"
    return change(connection, study, action, _with_reason(detail, why))


def _with_reason(detail: str, why: str) -> str:
    return f"{detail}: {why}" if why else detail


def set_priority(
    connection: sa.Connection, study: StoredStudy, priority: int, *, force: bool
) -> None:
    if priority != (old := settings_of(connection, study).priority):
        require_owner(connection, study, "change the priority of", force=force)
        detail = f"changes the priority from {old} to {priority}"
        change(connection, study, "priority", detail, priority)


def change_tags(
    connection: sa.Connection,
    study: StoredStudy,
    *,
    add: Collection[str] = (),
    remove: Collection[str] = (),
) -> None:
    """Anyone may tag any study, since no result depends on it."""
    tags = settings_of(connection, study).tags
    if dropped := sorted(tags.intersection(remove)):
        change(connection, study, "untag", f"removes the tags {', '.join(dropped)}", dropped)
    if added := sorted(set(add) - tags):
        change(connection, study, "tag", f"adds the tags {', '.join(added)}", added)
