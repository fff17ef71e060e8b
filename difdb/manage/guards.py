"""Owners and locks. They guard against mistakes; only the server's roles guard against people."""

import sqlalchemy as sa

from difdb.errors import ConflictError
from difdb.model.stored import StoredStudy
from difdb.store.log import add_to_log
from difdb.store.signatures import user_name


def require_right(
    connection: sa.Connection, study: StoredStudy, verb: str, *, force: bool, advice: str = ""
) -> None:
    """Refuse to change a held study that is locked or, unless forced, belongs to someone else."""
    refuse_if_locked(study, verb)
    require_owner(connection, study, verb, force=force, advice=advice)


def refuse_if_locked(study: StoredStudy, verb: str) -> None:
    if study.locked:
        raise ConflictError(
            f"{study.name!r} is locked, so nobody can {verb} it, even with --force. Nothing was "
            f"changed. `difdb unlock {study.name}` lifts the lock."
        )


def require_owner(
    connection: sa.Connection, study: StoredStudy, verb: str, *, force: bool, advice: str = ""
) -> None:
    """The log keeps every use of force."""
    if is_forced(connection, study.name, study.owner, verb, force=force, advice=advice):
        add_to_log(connection, study, "force", f"uses --force to {verb} the study of {study.owner}")


def is_forced(
    connection: sa.Connection,
    name: str,
    owner: str | None,
    verb: str,
    *,
    force: bool,
    advice: str = "",
) -> bool:
    """Whether the study is another's, which without `force` is an error."""
    user = user_name(connection)
    if owner in (None, user):
        return False
    if not force:
        raise ConflictError(
            f"{name!r} belongs to {owner}, and you are {user}. Nothing was changed. "
            f"{advice}To {verb} it all the same, add --force."
        )
    return True
