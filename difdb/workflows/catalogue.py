"""Naming, owning, locking, tagging and ranking studies, and the log of who did what."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral

import sqlalchemy as sa

from difdb.errors import InputError, suggest
from difdb.manage import catalogue
from difdb.manage.activity import activity
from difdb.model.stored import StoredStudy
from difdb.model.table import Table
from difdb.store.location import Target
from difdb.store.log import add_to_log
from difdb.store.opening import open_database
from difdb.store.queue import count_pending
from difdb.store.signatures import is_user, user_name
from difdb.workflows.arguments import Studies, as_list, study_name, study_names

_HIGHEST_PRIORITY = 1_000_000
_LONGEST_NOTE = 10_000


@contextmanager
def _holding(db: Target, study: str) -> Iterator[tuple[sa.Connection, StoredStudy]]:
    with open_database(db) as database, database.writing() as connection:
        yield connection, catalogue.hold(connection, study_name(study))


def checked_name(name: str, what: str) -> str:
    """A name that a design could give."""
    from difdb.design import language, validation  # slow to import

    return str(validation.validate(language.Name, name, what))


def _checked_text(text: str, what: str) -> str:
    if not isinstance(text, str) or not all(each.isprintable() for each in text.split()):
        raise InputError(f"{what} must be text, without control characters.")
    if len(text) > _LONGEST_NOTE:
        raise InputError(f"{what} has {len(text):,} characters. Keep it to {_LONGEST_NOTE:,}.")
    return text.strip()


def rename(old: str, new: str, *, db: Target = None, force: bool = False) -> None:
    """Give a study another name. It keeps its results, and goes on drawing the same data.

    Change `name` in its design file too: under the old name that file registers a new study.
    """
    new = checked_name(new, "The new name")
    with open_database(db) as database, database.writing() as connection:
        catalogue.rename(connection, study_name(old), new, force=force)


def claim(study: str, *, db: Target = None, owner: str | None = None, force: bool = False) -> str:
    """Become a study's owner, or hand it over to `owner`. Gives the name of the new owner.

    Taking a study from someone else needs `force`.
    """
    with _holding(db, study) as (connection, stored):
        owner = user_name(connection) if owner is None else _checked_text(owner, "--owner")
        if not is_user(connection, owner):
            raise InputError(f"--owner: the database knows no user {owner!r}. Give a login name.")
        catalogue.set_owner(connection, stored, owner, force=force)
    return owner


def lock(study: str, *, db: Target = None, why: str = "", force: bool = False) -> None:
    """Freeze a study: until `unlock`, nobody can amend, run, recompute, rename or delete it."""
    why = _checked_text(why, "--why")
    with _holding(db, study) as (connection, stored):
        catalogue.set_locked(connection, stored, True, why=why, force=force)
        pending = sum(count_pending(connection, stored.id).values())
    if pending:
        logging.getLogger("difdb").warning(
            "%s", f"{study} has {pending:,} replications x analyses pending, which the lock stops."
        )


def unlock(study: str, *, db: Target = None, why: str = "", force: bool = False) -> None:
    """Lift the lock of a study."""
    why = _checked_text(why, "--why")
    with _holding(db, study) as (connection, stored):
        catalogue.set_locked(connection, stored, False, why=why, force=force)


def exclude(study: str, *, db: Target = None, why: str = "", force: bool = False) -> None:
    """Keep a study out of every pool and regression across studies. Its results stay."""
    why = _checked_text(why, "--why")
    with _holding(db, study) as (connection, stored):
        catalogue.set_excluded(connection, stored, True, why=why, force=force)


def include(study: str, *, db: Target = None, why: str = "", force: bool = False) -> None:
    """Let an excluded study count in pools again."""
    why = _checked_text(why, "--why")
    with _holding(db, study) as (connection, stored):
        catalogue.set_excluded(connection, stored, False, why=why, force=force)


def priority(study: str, level: int, *, db: Target = None, force: bool = False) -> None:
    """Set how urgent a study is. Runners take the highest first; a study starts at 0."""
    if not isinstance(level, Integral) or abs(level) > _HIGHEST_PRIORITY:
        raise InputError(
            f"The priority is {level!r}; give a whole number between -{_HIGHEST_PRIORITY:,} and "
            f"{_HIGHEST_PRIORITY:,}."
        )
    with _holding(db, study) as (connection, stored):
        catalogue.set_priority(connection, stored, int(level), force=force)


def tag(
    study: str, *tags: str | Sequence[str], db: Target = None, remove: bool = False
) -> list[str]:
    """Add tags to a study, or remove them. Gives all the tags that it then has."""
    given = [checked_name(each, "A tag") for some in tags for each in as_list(some)]
    with _holding(db, study) as (connection, stored):
        if remove:
            known = sorted(catalogue.settings_of(connection, stored).tags)
            for each in given:
                if each not in known:
                    raise InputError(f"{study!r} has no tag {each!r}. {suggest(each, known)}")
            catalogue.change_tags(connection, stored, remove=given)
        else:
            catalogue.change_tags(connection, stored, add=given)
        return sorted(catalogue.settings_of(connection, stored).tags)


def note(study: str, text: str, *, db: Target = None) -> None:
    """Add a note to a study, with your name and the time. `show` and `log` list the notes."""
    if not (text := _checked_text(text, "The note")):
        raise InputError("The note is empty. Give its text, in quotes.")
    with _holding(db, study) as (connection, stored):
        add_to_log(connection, stored, "note", text)


def log(*studies: Studies, db: Target = None, user: str | Sequence[str] = ()) -> Table:
    """Say who did what and when, oldest first, to the named studies or to all, deleted or not."""
    with open_database(db) as database, database.reading() as connection:
        return activity(connection, study_names(studies), as_list(user))
