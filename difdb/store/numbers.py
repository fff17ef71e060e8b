"""Reading many numbers from a query into NumPy."""

from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Floats, Indices, Integers
from difdb.store.dialects import is_sqlite


def fetch_numbers(connection: sa.Connection, query: sa.Select[Any]) -> Floats:
    """Give a query's answer as [column, row], with NaN for NULL. Only SQLite keeps an order."""
    columns = query.selected_columns
    if scanner := connection.get_execution_options().get("scanner"):
        text = str(query.compile(connection, compile_kwargs={"literal_binds": True}))
        # If it fails, the usual driver either answers or says what is wrong with the file.
        if (numbers := scanner.fetch(text)) is not None:
            return np.asarray(numbers)
    if is_sqlite(connection):
        with connection.execute(query) as result:
            values = np.fromiter(chain.from_iterable(result.cursor or ()), np.float64)  # type: ignore[arg-type]
        return values.reshape(-1, len(columns)).T
    # Postgres packs each column into one value, which spares a Python object for each number.
    nan, nothing = sa.text("'NaN'"), sa.text("''")
    doubles = (sa.func.float8send(sa.func.coalesce(each.cast(sa.Double), nan)) for each in columns)
    packing = query.with_only_columns(*(sa.func.string_agg(each, nothing) for each in doubles))
    statement = packing.compile(connection)
    driver: Any = connection.connection.driver_connection
    packed = driver.execute(str(statement), statement.params, binary=True).fetchone()
    return np.array([np.frombuffer(each or b"", ">f8") for each in packed], np.float64)


def places_among(known: Integers, values: Integers) -> Indices:
    """Where each value is among the known ones. One that is not there gets some other's place."""
    order = np.argsort(known)
    return order.take(np.searchsorted(known, values, sorter=order), mode="clip")
