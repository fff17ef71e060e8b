"""Writing many rows from arrays, as fast as each database takes them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate, groupby, pairwise
from math import prod
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import ArrayLike, NDArray

from difdb.store.dialects import is_sqlite
from difdb.store.tables import item_tallies, progress, tallies

Columns = Mapping[str, NDArray[Any]]

_ROWS_PER_STATEMENT = 1024
_USUAL = {"status": 0, "df": 1}
_ROWS_PER_COPY_BLOCK = 8192
_COPY_HEADER = b"PGCOPY\n\xff\r\n\x00" + bytes(8)
_COPY_TRAILER = b"\xff\xff"
_WIRE_TYPES = {"SMALLINT": ">i2", "INTEGER": ">i4", "BIGINT": ">i8", "BOOLEAN": "u1"}


class Inserts:
    """Gathers rows, however they come, into few large writes."""

    def __init__(self) -> None:
        self._parts: dict[sa.Table, list[Mapping[str, ArrayLike]]] = defaultdict(list)

    def add(self, table: sa.Table, /, **columns: ArrayLike) -> None:
        """Add a row for each element of the broadcast columns. NaN and None become NULL."""
        self._parts[table].append(columns)

    def write(self, connection: sa.Connection) -> None:
        """Insert the rows. In a table of counts, they are added to those with the same key."""
        for table, parts in self._parts.items():
            upsert = _adding_clause(table) if table in (progress, tallies, item_tallies) else ""
            for _, alike in groupby(parts, key=tuple):
                columns = _join(list(alike))
                if not len(next(iter(columns.values()))):
                    continue
                if is_sqlite(connection):
                    _insert_sqlite(connection, table, columns, upsert)
                elif upsert:
                    _upsert_postgres(connection, table, columns, upsert)
                else:
                    _copy_postgres(connection, table, columns)


def insert_columns(connection: sa.Connection, table: sa.Table, /, **columns: ArrayLike) -> None:
    """Insert a row for each element of the broadcast columns."""
    rows = Inserts()
    rows.add(table, **columns)
    rows.write(connection)


def _join(parts: list[Mapping[str, ArrayLike]]) -> Columns:
    shapes = [np.broadcast(*part.values()).shape for part in parts]
    ends = list(accumulate(map(prod, shapes), initial=0))
    joined = {}
    for name in parts[0]:
        arrays = [np.asarray(part[name]) for part in parts]
        column = np.empty(ends[-1], np.result_type(*{array.dtype for array in arrays}))
        for array, shape, (start, end) in zip(arrays, shapes, pairwise(ends), strict=True):
            column[start:end].reshape(shape)[...] = array
        if column.dtype.kind == "f":
            column += 0.0  # SQLite cannot keep the sign of a zero, so neither database gets it
        joined[name] = column
    return joined


def _adding_clause(table: sa.Table) -> str:
    key = table.primary_key.columns.keys()
    sums = (
        f"{column.name} = {table.name}.{column.name} + excluded.{column.name}"
        for column in table.columns
        if not column.primary_key
    )
    return f" ON CONFLICT ({', '.join(key)}) DO UPDATE SET {', '.join(sums)}"


def _blocks(columns: Columns, size: int) -> Iterator[list[NDArray[Any]]]:
    arrays = list(columns.values())
    for start in range(0, len(arrays[0]), size):
        yield [array[start : start + size] for array in arrays]


def _insert_sqlite(
    connection: sa.Connection, table: sa.Table, columns: Columns, upsert: str
) -> None:
    # Many rows go in one statement, because each step of a statement gives up the GIL and has
    # to win it back. Statements have a power of two of rows, so that few need to be prepared.
    driver: Any = connection.connection.driver_connection
    limit = driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
    allowed = min(_ROWS_PER_STATEMENT, limit // len(columns))
    # OR FAIL spares the journal of each statement; a failure rolls the transaction back anyway.
    start = f"INSERT OR FAIL INTO {table.name} ({', '.join(columns)}) VALUES "
    for whole in _blocks(columns, 1 << allowed.bit_length() - 1):
        marks = list(map(_placeholder, columns, whole))
        block = [array for array, mark in zip(whole, marks, strict=True) if mark == "?"]
        row, width = f"({','.join(marks)})", len(block)
        values: list[Any] = [None] * (width * len(block[0]))
        for offset, array in enumerate(block):
            values[offset::width] = array.tolist()  # SQLite binds NaN as NULL
        while values:
            count = 1 << (len(values) // width).bit_length() - 1
            taken = values
            if values := values[count * width :]:
                del taken[count * width :]
            driver.execute(start + ",".join([row] * count) + upsert, taken)


def _placeholder(name: str, column: NDArray[Any]) -> str:
    """A column that has only its usual value need not be bound, which saves a tenth of the time."""
    if name in _USUAL and column.tobytes() == np.full_like(column, _USUAL[name]).tobytes():
        return str(_USUAL[name])
    return "?"


def _upsert_postgres(
    connection: sa.Connection, table: sa.Table, columns: Columns, upsert: str
) -> None:
    arrays = (f"%s::{table.c[name].type.compile(connection.dialect)}[]" for name in columns)
    names, key = ", ".join(columns), table.primary_key.columns.keys()
    # One statement may touch a row only once, so rows with the same key are added up first.
    sums = (name if name in key else f"SUM({name})" for name in columns)
    connection.exec_driver_sql(
        f"INSERT INTO {table.name} ({names}) SELECT {', '.join(sums)} "
        f"FROM unnest({', '.join(arrays)}) AS given ({names}) GROUP BY {', '.join(key)}{upsert}",
        tuple(f"{{{str(array.tolist())[1:-1]}}}" for array in columns.values()),
    )


def _copy_postgres(connection: sa.Connection, table: sa.Table, columns: Columns) -> None:
    driver: Any = connection.connection.driver_connection
    types = [table.c[name].type.compile(connection.dialect) for name in columns]
    for name in columns.keys() & {"error", "warning"}:
        if driver.info.parameter_status("server_encoding") != "UTF8":
            # What a method said must be stored, even where the database lacks its characters.
            escaped = [x and x.encode("ascii", "backslashreplace").decode() for x in columns[name]]
            columns = {**columns, name: np.array(escaped)}
    statement = f"COPY {table.name} ({', '.join(columns)}) FROM STDIN (FORMAT BINARY)"
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.write(_COPY_HEADER)
        for block in _blocks(columns, _ROWS_PER_COPY_BLOCK):
            copy.write(_encode_rows(list(map(_encode_field, block, types))))
        copy.write(_COPY_TRAILER)


def _encode_field(array: NDArray[Any], sql_type: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Give values in the wire format at a fixed width, and their true lengths (-1 for NULL)."""
    if sql_type == "TEXT":
        texts = array.tolist()
        known = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        encoded = [b"" if text is None else text.encode() for text in known]
        lengths = [-1 if text is None else len(text.encode()) for text in known]
        codes = np.fromiter(map(known.__getitem__, texts), np.intp, len(texts))
        return np.array(encoded)[codes], np.array(lengths)[codes]
    missing = np.isnan(array)
    values = np.where(missing, 0, array).astype(_WIRE_TYPES.get(sql_type, ">f8"))
    return values, np.where(missing, -1, values.itemsize)


def _encode_rows(fields: list[tuple[NDArray[Any], NDArray[Any]]]) -> bytes:
    layout: list[tuple[str, Any]] = [("count", ">i2")]
    for index, (values, _) in enumerate(fields):
        layout += [(f"length{index}", ">i4"), (f"value{index}", values.dtype)]
    rows = np.empty(len(fields[0][0]), layout)
    rows["count"] = len(fields)
    keep = np.ones((len(rows), rows.itemsize), bool)
    end = 2
    for index, (values, lengths) in enumerate(fields):
        rows[f"length{index}"], rows[f"value{index}"] = lengths, values
        end += 4 + values.itemsize
        short = np.flatnonzero(lengths < values.itemsize)
        keep[short, end - values.itemsize : end] = np.arange(values.itemsize) < lengths[short, None]
    return rows.view(np.uint8)[keep.ravel()].tobytes()
