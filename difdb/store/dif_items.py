"""Reading which items have DIF."""

from collections.abc import Collection

import sqlalchemy as sa

from difdb.model.stored import StoredCondition
from difdb.store.dialects import among
from difdb.store.tables import items


def read_dif_items(
    connection: sa.Connection, conditions: Collection[StoredCondition]
) -> dict[int, list[str]]:
    """Give their names, by the id of each condition that has one fixed test."""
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
