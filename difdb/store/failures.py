"""What the drivers' errors mean for the user."""

import sqlite3

from difdb.errors import DatabaseError, DifdbError, StorageError, UnavailableError

_INTACT = "Nothing that was stored before is lost."
# Lost connections, shutdowns, deadlocks, too many clients and idle transactions that were ended.
_PASSING_STATES = ("08", "57P", "40", "53300", "55P03", "25P03")


def explain(error: BaseException, label: str) -> DifdbError | None:
    """Translate a driver's error, or give None for one that only a bug can cause."""
    if isinstance(error, sqlite3.Error):
        return _explain_sqlite(error, label)
    if type(error).__module__.startswith("psycopg"):
        return _explain_postgres(error, label)
    return None


def _explain_sqlite(error: sqlite3.Error, label: str) -> DifdbError | None:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED | sqlite3.SQLITE_PROTOCOL:
            return UnavailableError(
                f"Another program holds a long transaction on {label}. Try again when it ends."
            )
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return StorageError(
                f"Cannot write to {label} ({error}): the disk or your quota may be full. "
                f"{_INTACT} Free some space and repeat the command."
            )
        case sqlite3.SQLITE_NOTADB:
            return DatabaseError(f"{label} is not a difdb database. Name another with --db.")
        case sqlite3.SQLITE_CORRUPT:
            return DatabaseError(f"{label} is damaged ({error}). Restore it from a backup.")
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
            return DatabaseError(
                f"Cannot use {label} ({error}). Check your rights to the file and its folder."
            )
    return None


def _explain_postgres(error: BaseException, label: str) -> DifdbError | None:
    import psycopg

    state = getattr(error, "sqlstate", None) or ""
    reason = str(error).partition("\n")[0]
    if state == "53100":
        return StorageError(
            f"The disk of {label} is full. {_INTACT} Free some space and repeat the command."
        )
    if state in ("42501", "25006", "3F000"):
        return DatabaseError(
            f"Your role may not do this in {label} ({reason}). "
            "Ask the database's owner for the grants in docs/lab.md."
        )
    if state.startswith(_PASSING_STATES) or (
        not state and isinstance(error, psycopg.OperationalError)
    ):
        return UnavailableError(
            f"Cannot reach {label} ({reason}). Check that the server runs, and the URL."
        )
    if not state and "connection option" in reason:
        return DatabaseError(f"The URL of {label} has an option that Postgres does not know.")
    return None
