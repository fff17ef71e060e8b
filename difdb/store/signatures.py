"""Who does something to a database, where and when."""

import getpass
import socket
from datetime import UTC, datetime

import sqlalchemy as sa

from difdb.store.dialects import is_sqlite
from difdb.store.tables import Moment


def user_name(connection: sa.Connection) -> str:
    """The Postgres role that logged in, or the account that uses an SQLite file."""
    if not is_sqlite(connection):
        return str(connection.scalar(sa.select(sa.func.session_user())))
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def is_user(connection: sa.Connection, name: str) -> bool:
    """An SQLite file may go to any machine, and so to any account."""
    if is_sqlite(connection):
        return bool(name)
    query = sa.text("SELECT 1 FROM pg_roles WHERE rolname = :name AND rolcanlogin")
    return bool(connection.scalar(query, {"name": name}))


def whoami(connection: sa.Connection) -> dict[str, str]:
    return {"user_name": user_name(connection), "host": socket.gethostname()}


def now(connection: sa.Connection) -> datetime:
    """By the database's clock, never a runner's. SQLite's is this machine's."""
    if is_sqlite(connection):
        return datetime.now(UTC)
    return connection.execute(sa.select(sa.func.clock_timestamp(type_=Moment))).scalar_one()
