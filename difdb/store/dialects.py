"""The few operations that SQLite and Postgres spell differently."""

import json
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cache
from importlib import import_module
from typing import Any

import sqlalchemy as sa

LOCK_SPACE = 0x64696600  # "dif": apart from other programs' advisory locks


class Lock(IntEnum):
    """Locks are taken in this order."""

    SCHEMA = 0
    NAMES = 1
    STUDY = 2  # exclusive to change the design or remove results; shared to add results
    QUEUE = 3
    CONDITION = 4


def is_sqlite(connection: sa.Connection) -> bool:
    return connection.dialect.name == "sqlite"


def lock(connection: sa.Connection, kind: Lock, *ids: int, shared: bool = False) -> None:
    """Hold locks to the end of the transaction. An SQLite writer already excludes all others."""
    if not is_sqlite(connection):
        connection.exec_driver_sql(
            f"SELECT pg_advisory_xact_lock{'_shared' * shared}(%s::int, id) "
            "FROM unnest(%s::int[]) AS id",
            (LOCK_SPACE + kind, sorted({each % 2**31 for each in ids})),
        )


def among(
    connection: sa.Connection, column: sa.ColumnElement[Any], ids: Iterable[int]
) -> sa.ColumnElement[bool]:
    """`column IN ids` with one parameter, so that any number of ids makes the same statement."""
    parameter = _as_one_parameter(connection, ids)
    if is_sqlite(connection):
        return column.in_(sa.select(sa.column("value")).select_from(sa.func.json_each(parameter)))
    return column == sa.any_(parameter)


def listed(connection: sa.Connection, integers: Iterable[int]) -> sa.ColumnElement[int]:
    """A column of these integers, to join a table to."""
    parameter = _as_one_parameter(connection, integers)
    if is_sqlite(connection):
        return sa.func.json_each(parameter).table_valued(sa.column("value", sa.BigInteger)).c.value
    return sa.func.unnest(parameter, type_=sa.BigInteger).column_valued()


def _as_one_parameter(connection: sa.Connection, integers: Iterable[int]) -> Any:
    """JSON text for SQLite, and an array for Postgres."""
    text = json.dumps(list(integers))
    if is_sqlite(connection):
        return text
    # Untyped, so that the server reads it once. As text, it would be parsed for every row.
    untyped = sa.literal(f"{{{text[1:-1]}}}", sa.types.NullType())
    return sa.cast(untyped, sa.ARRAY(sa.BigInteger))


def allocate_ids(connection: sa.Connection, table: sa.Table, count: int) -> list[int]:
    """Give rising ids for rows that the caller inserts before it asks again."""
    if not count:
        return []
    if is_sqlite(connection):
        query = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        last = connection.exec_driver_sql(query, (table.name,)).scalar() or 0
        return list(range(last + 1, last + 1 + count))
    query = (
        "SELECT array_agg(nextval(sequence)) FROM generate_series(1, %s::int), "
        "CAST(pg_get_serial_sequence(%s, 'id') AS regclass) AS sequence"
    )
    return sorted(connection.exec_driver_sql(query, (count, table.name)).scalar_one())


def insert_rows(
    connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]
) -> list[int]:
    """Insert rows into a table that has ids, and give their ids."""
    ids = allocate_ids(connection, table, len(rows))
    if rows:
        connection.execute(
            table.insert(), [{**row, "id": each} for row, each in zip(rows, ids, strict=True)]
        )
    return ids


def update_rows(
    connection: sa.Connection, table: sa.Table, changes: Mapping[int, Mapping[str, Any]]
) -> None:
    """Set the same columns in several rows, given by id."""
    if changes:
        connection.execute(
            table.update().where(table.c.id == sa.bindparam("row_id")),
            [{**values, "row_id": row_id} for row_id, values in changes.items()],
        )


def insert_missing(
    connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]
) -> None:
    """Insert the rows whose keys are not there yet."""
    connection.execute(_insert(connection.dialect.name, table).on_conflict_do_nothing(), rows)


@cache
def _insert(dialect: str, table: sa.Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


def fetch_tuples(
    connection: sa.Connection, query: sa.Executable, parameters: Mapping[str, Any] | None = None
) -> list[tuple[Any, ...]]:
    """Fetch plain numbers and text straight from the driver, which halves the cost of a scan."""
    with connection.execute(query, parameters) as result:
        assert result.cursor
        return list(result.cursor.fetchall())
