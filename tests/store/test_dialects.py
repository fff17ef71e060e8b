"""Lists of ids reach either database as one parameter, and Postgres plans well for them."""

import pytest
import sqlalchemy as sa

from difdb.store import tables
from difdb.store.dialects import among, listed
from difdb.store.opening import open_database


@pytest.mark.parametrize("ids", [[], [7], [3, -1, 2**63 - 1]])
def test_a_list_selects_its_own_ids(db, ids):
    with open_database(db, create=True) as database, database.reading() as connection:
        offered = listed(connection, [1, *ids, 8])
        found = connection.scalars(sa.select(offered).where(among(connection, offered, ids)))
        assert sorted(found) == sorted(ids)


def test_postgres_does_not_parse_a_list_again_for_each_row(postgres):
    db = postgres.emptied_database()
    with open_database(db, create=True) as database, database.reading() as connection:
        query = sa.select(tables.cells).where(among(connection, tables.cells.c.position, [4, 5]))
        statement = query.compile(connection)
        plan = connection.exec_driver_sql(f"EXPLAIN {statement}", statement.params).scalars()
        assert "ANY ('{4,5}'::bigint[])" in " ".join(plan)


def test_postgres_starts_no_workers_for_a_piece_of_a_scan(postgres):
    db = postgres.emptied_database()
    with open_database(db, create=True) as database, database.reading() as connection:
        # These make workers look free, as they nearly do beside a large table.
        for name in "parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size":
            connection.exec_driver_sql(f"SET LOCAL {name} = 0")
        connection.exec_driver_sql("SET LOCAL enable_seqscan = on")  # its penalty hides all else
        query = "EXPLAIN SELECT sum(effect) FROM statistics"
        assert "Gather" not in " ".join(connection.exec_driver_sql(query).scalars())
