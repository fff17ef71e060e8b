"""Connections and transactions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa

from difdb.errors import UnavailableError
from difdb.store.dialects import Lock, lock
from difdb.store.failures import explain
from difdb.store.location import Location, is_on_local_disk

_BUSY_MILLISECONDS = 120_000
_POSTGRES_SETTINGS = (
    # Every query here goes by a key, and the planner's statistics lag far behind a running study.
    "SET enable_seqscan = off",
    "SET jit = off",
    # A runner that freezes inside a transaction must not hold its locks for good.
    "SET idle_in_transaction_session_timeout = '2min'",
)


class Database:
    """An open database. Use it from one thread."""

    def __init__(self, location: Location, *, create: bool = False) -> None:
        self.location = location
        self.label = location.label
        self.path = location.path
        self._has_written = False
        if location.path:
            self._engine = _sqlite_engine(location.path, create)
        else:
            assert location.url
            self._engine = _postgres_engine(location.url)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A consistent snapshot, in which nothing can be written."""
        with self.connected() as connection:
            if self.path:
                connection.exec_driver_sql("PRAGMA query_only = ON")
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql(
                    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;"
                    "SET LOCAL idle_in_transaction_session_timeout = 0"
                )
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that commits unless the block raises."""
        self._has_written = True
        with self.connected() as connection:
            if self.path:
                connection.exec_driver_sql("PRAGMA query_only = OFF")
                # A deferred transaction fails at once, without waiting, if another wrote first.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def migrating(self) -> Iterator[sa.Connection]:
        """A transaction for changing the schema, which one process holds at a time."""
        # SQLite alters a table by dropping it, which with foreign keys on empties its children.
        self._set_foreign_keys("OFF")
        try:
            with self.writing() as connection:
                lock(connection, Lock.SCHEMA, 0)
                yield connection
        finally:
            self._set_foreign_keys("ON")

    def _set_foreign_keys(self, state: str) -> None:
        if self.path:
            with self.connected() as connection:
                connection.exec_driver_sql(f"PRAGMA foreign_keys = {state}")

    @contextmanager
    def connected(self) -> Iterator[sa.Connection]:
        """A connection whose errors are explained. What is left open is rolled back."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except Exception as error:
            cause = error.orig if isinstance(error, sa.exc.DBAPIError) and error.orig else error
            if (explained := explain(cause, self.label)) is None:
                raise
            if isinstance(explained, UnavailableError) and not self.path:
                self._engine.dispose()
            raise explained from cause

    def prepare_for_long_writes(self) -> None:
        """Let others read an SQLite file during writes, where that is safe.

        The write-ahead log needs memory that all users share, so it would corrupt a file on a
        network. The rollback journal is safe anywhere, and so is the mode of a file at rest.
        """
        if self.path:
            self._try_journal("wal" if is_on_local_disk(self.path) else "delete", wait=2000)

    def close(self) -> None:
        try:
            if self.path and self._has_written:
                self._try_journal("delete", wait=0)
        finally:
            self._engine.dispose()

    def _try_journal(self, mode: str, *, wait: int) -> None:
        # Another user of the file can prevent the change; the last one to leave makes it.
        with suppress(sa.exc.DBAPIError), self._engine.connect() as connection:
            execute = connection.exec_driver_sql
            execute("PRAGMA query_only = OFF")
            execute(f"PRAGMA busy_timeout = {wait}")
            try:
                if execute(f"PRAGMA journal_mode = {mode}").scalar() == "wal":
                    execute("PRAGMA synchronous = NORMAL")  # a power cut loses only recent batches
            finally:
                execute(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")


def _sqlite_engine(path: Path, create: bool) -> sa.Engine:
    # Path.as_uri would make a Windows share's server the URI's authority, which SQLite refuses.
    quoted = quote(os.fsencode(path.as_posix()), safe="/:")
    uri = f"file://{quoted}" if quoted.startswith("/") else f"file:///{quoted}"

    def connect() -> sqlite3.Connection:
        # Readers too open for writing if they may, to roll back what a crash left behind.
        connection = sqlite3.connect(
            f"{uri}?mode={'rwc' if create else 'rw'}",
            uri=True,
            timeout=_BUSY_MILLISECONDS / 1000,
            isolation_level=None,
        )
        for setting in (
            "foreign_keys = ON",
            "page_size = 16384",
            "cache_size = -32768",
            "secure_delete = OFF",
            "wal_autocheckpoint = 4000",
            "trusted_schema = OFF",
        ):
            connection.execute(f"PRAGMA {setting}")
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.StaticPool)


def _postgres_engine(url: sa.URL) -> sa.Engine:
    defaults = {"connect_timeout": "10", "keepalives_idle": "30", "client_encoding": "utf8"}
    engine = sa.create_engine(
        url.set(query={**defaults, "application_name": "difdb", **url.query}),
        isolation_level="READ COMMITTED",  # a statement sees what was committed before its lock
        use_native_hstore=False,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute(";".join(_POSTGRES_SETTINGS))
        connection.commit()

    return engine
