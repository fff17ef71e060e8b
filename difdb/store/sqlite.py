"""An SQLite file: connections, waits for its locks, and its journal."""

import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import sqlalchemy as sa

from difdb.errors import UnavailableError
from difdb.store.failures import SQLITE_BUSY_CODES, sqlite_code
from difdb.store.location import is_on_local_disk
from difdb.store.sqlite_scanner import Scanner
from difdb.store.waiting import Wait

Value = TypeVar("Value")

# SQLite's own waiting is deaf to signals, so it gets short turns. Others pass between them.
_TURN_SECONDS = 0.25
_PAUSE_SECONDS = 0.06
_LONGEST_WAIT_SECONDS = 120
_STEPS_BETWEEN_SIGNAL_CHECKS = 5_000_000
_TAKE_READ_LOCK = "PRAGMA schema_version"
_SETTINGS = (
    "foreign_keys = ON",
    "page_size = 16384",
    "cache_size = -32768",
    "secure_delete = OFF",
    "wal_autocheckpoint = 4000",
    "trusted_schema = OFF",
)


class SqliteFile:
    def __init__(self, path: Path, label: str, *, create: bool) -> None:
        self._path, self._label, self._create = path, label, create
        self._log = path.with_name(f"{path.name}-wal")
        self._uses_log = self._has_written = False
        self._unlocked_state: tuple[int, int] | None = None
        self._state_when_read: tuple[int, int] | None = None
        self.engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.StaticPool)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA query_only = ON")
            connection.exec_driver_sql("BEGIN")
            self._execute(connection, _TAKE_READ_LOCK)
            self._state_when_read = self._state()
            yield connection
        if self._unlocked_state:
            self._check_unchanged(self._unlocked_state)

    @contextmanager
    def reading_beside(self, first: sa.Connection) -> Iterator[sa.Connection | None]:
        """A further reader of what `first` sees, whose lock keeps writers out and so serves both.

        There is none during a run, whose write-ahead log lets the file change under a reader.
        """
        if self._execute(first, "PRAGMA journal_mode") == "wal":
            yield None
            return
        with (
            closing(Scanner(self._uri("immutable=1"))) as scanner,
            closing(self._open("immutable=1", any_thread=True)) as driver,
            sa.create_engine("sqlite://", creator=lambda: driver).connect() as connection,
        ):
            yield connection.execution_options(scanner=scanner)
        self._check_unchanged(self._state_when_read)

    def _state(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_ino, status.st_mtime_ns

    def _check_unchanged(self, earlier: tuple[int, int] | None) -> None:
        if self._state() != earlier:
            raise UnavailableError(f"{self._label} changed while it was being read. Try again.")

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        self._has_written = True
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA query_only = OFF")
            if not self._uses_log:
                # Outwait a long reader now: a commit that waits for one shuts out all others.
                self._execute(connection, "BEGIN EXCLUSIVE")
                self._execute(connection, "ROLLBACK")
            # A deferred transaction fails at once, without waiting, if another wrote first.
            self._execute(connection, "BEGIN IMMEDIATE")
            yield connection
            self._execute(connection, "COMMIT")

    @contextmanager
    def migrating(self) -> Iterator[sa.Connection]:
        # SQLite alters a table by dropping it, which with foreign keys on empties its children.
        self._execute_alone("PRAGMA foreign_keys = OFF")
        try:
            with self.writing() as connection:
                yield connection
        finally:
            self._execute_alone("PRAGMA foreign_keys = ON")

    def vacuum(self) -> None:
        self._execute_alone("VACUUM")

    def recover(self) -> None:
        """A file that was busy needs no new connection."""

    def prepare_for_long_writes(self) -> None:
        """Use the write-ahead log, with which readers and a writer never wait for each other.

        It needs memory that all users share, so it would corrupt a file on a network. The
        rollback journal is safe anywhere, and so is the mode of a file at rest.
        """
        with suppress(sqlite3.Error, sa.exc.DBAPIError):  # the first write reports what is wrong
            if not is_on_local_disk(self._path):
                self._try_rollback_journal()
            elif self._execute_alone("PRAGMA journal_mode = wal") == "wal":
                self._execute_alone(_TAKE_READ_LOCK)  # after which nobody can change the mode
                if self._execute_alone("PRAGMA journal_mode") == "wal":
                    self._uses_log = True
                    # A power cut then loses only recent batches.
                    self._execute_alone("PRAGMA synchronous = NORMAL")

    def leave_write_ahead_log(self) -> None:
        """Put everything in the main file. The last to leave can, be it a writer or a reader."""
        if not self._log.exists():
            return
        with suppress(sqlite3.Error, sa.exc.DBAPIError):
            if self._try_rollback_journal():
                return
            if self._has_written:
                self._empty_log()
            self.engine.dispose()
            if not self._log.exists():  # the other user was leaving just as we were
                self._try_rollback_journal()

    def _try_rollback_journal(self) -> bool:
        with self.engine.connect() as connection, suppress(sqlite3.OperationalError):
            driver = _driver(connection)
            driver.execute("PRAGMA query_only = OFF")
            return bool(driver.execute("PRAGMA journal_mode = delete").fetchone()[0] == "delete")
        return False

    def _empty_log(self) -> None:
        with self.engine.connect() as connection:
            checkpoint = _driver(connection).execute("PRAGMA wal_checkpoint(FULL)")
            _, logged, moved = checkpoint.fetchone()
        if moved < logged:
            logging.getLogger("difdb").warning(
                "Another program is still using %s, and until it ends the latest results are in "
                "%s. To copy them before then, use `difdb db backup`.",
                self._label,
                self._log.name,
            )

    def _execute_alone(self, statement: str) -> Any:
        """Run a statement that cannot be part of a transaction."""
        with self.engine.connect() as connection:
            self._execute(connection, "PRAGMA query_only = OFF")
            return self._execute(connection, statement)

    def _execute(self, connection: sa.Connection, statement: str) -> Any:
        """Run a statement that may have to wait for a lock, and give its first value."""
        rows = self._patiently(lambda: _driver(connection).execute(statement).fetchall())
        return rows[0][0] if rows else None

    def _patiently(self, attempt: Callable[[], Value]) -> Value:
        wait = Wait()
        while True:
            try:
                return attempt()
            except sqlite3.OperationalError as error:
                if sqlite_code(error) not in SQLITE_BUSY_CODES:
                    raise
                wait.announce(f"another program's query or write on {self._label} to end")
                if wait.must_end() or wait.seconds > _LONGEST_WAIT_SECONDS:
                    raise
                time.sleep(_PAUSE_SECONDS)

    def _connect(self) -> sqlite3.Connection:
        try:
            # Readers too open for writing if they may, to roll back what a crash left behind.
            return self._open("mode=rwc" if self._create else "mode=rw")
        except sqlite3.OperationalError as error:
            no_rights = sqlite_code(error) in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
            journal = self._path.with_name(f"{self._path.name}-journal")
            if not no_rights or self._log.exists() or journal.exists() or not self._path.is_file():
                raise
        # A file left in the log's mode is whole without a log, but in a read-only folder it
        # opens only without locks. So `reading` makes sure that nobody has written meanwhile.
        self._unlocked_state = self._state()
        return self._open("immutable=1")

    def _uri(self, options: str) -> str:
        # Path.as_uri would make a Windows share's server the URI's authority, which SQLite refuses.
        quoted = quote(os.fsencode(self._path.as_posix()), safe="/:")
        return f"file:///{quoted.removeprefix('/')}?{options}"

    def _open(self, options: str, *, any_thread: bool = False) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._uri(options),
            uri=True,
            timeout=_TURN_SECONDS,
            isolation_level=None,
            check_same_thread=not any_thread,
        )
        # Any call into Python lets it notice Ctrl-C during a long statement.
        connection.set_progress_handler(lambda: None, _STEPS_BETWEEN_SIGNAL_CHECKS)
        settings = "".join(f"PRAGMA {setting};" for setting in _SETTINGS)
        try:
            self._patiently(lambda: connection.executescript(settings))
        except BaseException:
            connection.close()
            raise
        return connection


def _driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection
