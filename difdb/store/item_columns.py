"""Reading the item columns of many tests at once."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.errors import DatabaseError
from difdb.model.arrays import Floats, Integers
from difdb.model.items import DIF_TYPES
from difdb.model.stored import StoredCondition
from difdb.store.dialects import among
from difdb.store.numbers import fetch_numbers
from difdb.store.tables import focal_items, items, tests


def as_number(column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    if column.key != "dif_type":
        return column
    return sa.case({name: code for code, name in enumerate(DIF_TYPES)}, value=column)


def read_item_numbers(
    connection: sa.Connection,
    test_ids: Integers,
    item_total: int,
    names: Sequence[str],
    *,
    only_dif: bool = False,
) -> dict[str, Floats]:
    """Read numeric columns as [test, item], for rising ids; `dif_type` as an index of DIF_TYPES.

    With `only_dif`, items without DIF are not read, and have 0 in every column.
    """
    columns = map(as_number, items.c[*names])
    query = sa.select(items.c.test_id, items.c.position, *columns)
    query = query.where(among(connection, items.c.test_id, test_ids.tolist()))
    if only_dif:
        query = query.where(items.c.dif_type != DIF_TYPES[0])
    read = fetch_numbers(connection, query)
    if not only_dif and read.shape[1] != len(test_ids) * item_total:
        raise DatabaseError("Stored items are missing. Run `difdb verify` on the study.")
    values = np.zeros((len(names), len(test_ids), item_total))
    values[:, np.searchsorted(test_ids, read[0]), read[1].astype(np.intp) - 1] = read[2:]
    return dict(zip(names, values, strict=True))


def read_focal_numbers(
    connection: sa.Connection, test_ids: Integers, shape: tuple[int, int], names: Sequence[str]
) -> dict[str, Floats]:
    """Likewise each group's true DIF, as [test, group, item]; 0 where a group has none."""
    query = sa.select(*focal_items.c["test_id", "group_number", "position"])
    query = query.add_columns(*map(as_number, focal_items.c[*names]))
    read = fetch_numbers(
        connection, query.where(among(connection, focal_items.c.test_id, test_ids.tolist()))
    )
    ids, group, position = read[:3].astype(np.int64)
    values = np.zeros((len(names), len(test_ids), *shape))
    values[:, np.searchsorted(test_ids, ids), group, position - 1] = read[3:]
    return dict(zip(names, values, strict=True))


def _of_studies(
    connection: sa.Connection, column: str, study_ids: Collection[int]
) -> sa.Select[Any]:
    query = sa.select(items.c[column]).join(tests, tests.c.id == items.c.test_id)
    return query.where(among(connection, tests.c.study_id, study_ids))


def has_item(connection: sa.Connection, study_ids: Collection[int], column: str, name: str) -> bool:
    """Whether some item of these studies has this text in a column."""
    query = _of_studies(connection, column, study_ids).where(items.c[column] == name)
    return connection.scalar(query.limit(1)) is not None


def some_item_names(
    connection: sa.Connection, study_ids: Collection[int], column: str
) -> list[str]:
    """The texts that the first items of these studies have in a column."""
    query = _of_studies(connection, column, study_ids).limit(20_000)
    return list(dict.fromkeys(connection.scalars(query)))


def read_dif_items(
    connection: sa.Connection, conditions: Collection[StoredCondition]
) -> dict[int, list[str]]:
    """The names of the items with DIF, by the id of each condition that has one fixed test."""
    by_test: dict[int, list[str]] = {x.test_id: [] for x in conditions if x.test_id is not None}
    query = sa.select(items.c.test_id, items.c.item).order_by(items.c.test_id, items.c.position)
    query = query.where(
        among(connection, items.c.test_id, list(by_test)), items.c.dif_type != "none"
    )
    for test_id, name in connection.execute(query):
        by_test[test_id].append(name)
    return {
        each.id: list(dict.fromkeys(by_test[each.test_id]))
        for each in conditions
        if each.test_id is not None
    }
