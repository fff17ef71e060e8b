"""Two readers of one snapshot."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import sqlalchemy as sa

from difdb.store.dialects import is_sqlite

Value = TypeVar("Value")


@contextmanager
def read_meanwhile(
    connection: sa.Connection, read: Callable[[sa.Connection], Value]
) -> Iterator[Callable[[], Value]]:
    """Start `read` on what `connection` sees, and give a function that waits for its value.

    A Postgres server scans for one reader while Python works for the other. SQLite's scans hold
    the GIL, so there `read` just runs when its value is asked for.
    """
    if is_sqlite(connection):
        yield partial(read, connection)
        return
    snapshot = connection.exec_driver_sql("SELECT pg_export_snapshot()").scalar_one()

    def read_apart() -> Value:
        with connection.engine.connect() as other:
            other.exec_driver_sql(
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;"
                f"SET TRANSACTION SNAPSHOT '{snapshot}'"
            )
            return read(other)

    with ThreadPoolExecutor(1) as thread:
        yield thread.submit(read_apart).result
