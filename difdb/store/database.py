"""An open database of either kind, and its transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import sqlalchemy as sa

from difdb.errors import StoppedError, UnavailableError
from difdb.store.dialects import Lock, lock
from difdb.store.failures import explain
from difdb.store.location import Location
from difdb.store.readers import Readers
from difdb.store.sqlite import SqliteFile
from difdb.store.waiting import stop_reason

if TYPE_CHECKING:
    from difdb.store.postgres import PostgresServer


class Database:
    """An open database. Use it from one thread."""

    def __init__(self, location: Location, *, create: bool = False) -> None:
        self.location = location
        self.label = location.label
        self.path = location.path
        self.backend: SqliteFile | PostgresServer
        if location.path:
            self.backend = SqliteFile(location.path, location.label, create=create)
        else:
            from difdb.store import postgres  # its driver is slow to import

            self.backend = postgres.PostgresServer(location)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A consistent snapshot, in which nothing can be written."""
        with (
            self.explaining(),
            self.backend.reading() as connection,
            Readers(partial(self.backend.reading_beside, connection)) as readers,
        ):
            yield connection.execution_options(readers=readers)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that commits unless the block raises."""
        with self.explaining(), self.backend.writing() as connection:
            yield connection

    @contextmanager
    def migrating(self) -> Iterator[sa.Connection]:
        """A transaction for changing the schema, which one process holds at a time."""
        with self.explaining(), self.backend.migrating() as connection:
            lock(connection, Lock.SCHEMA, 0)
            yield connection

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the drivers' errors into difdb's."""
        try:
            yield
        except Exception as error:
            explained = explain(error, self.location)
            if explained is None:
                raise
            if isinstance(explained, UnavailableError):
                self.backend.recover()
                if reason := stop_reason():
                    explained = StoppedError(
                        f"Stopped ({reason}) while waiting for {self.label}. "
                        "What was committed is kept."
                    )
            raise explained from None  # the driver's own words may hold a mistyped password

    def prepare_for_long_writes(self) -> None:
        """Let others read an SQLite file during writes, where that is safe."""
        if isinstance(self.backend, SqliteFile):
            self.backend.prepare_for_long_writes()

    def tidy(self) -> None:
        """Leave an SQLite file whole in itself. Only for a file that is known to be difdb's."""
        if isinstance(self.backend, SqliteFile):
            self.backend.leave_write_ahead_log()

    def close(self) -> None:
        self.backend.engine.dispose()
