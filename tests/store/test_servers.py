"""Postgres as labs meet it: behind a pooler, shared with others, and with settings of its own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

import difdb
from difdb.store.opening import open_database
from difdb.store.readers import read_each
from difdb.store.studies import study_ids
from tests.postgres import execute, find_programs
from tests.studies import complete, one, rate_rows, register, snapshot

DESIGN = {"replications": 4, "alphas": [0.05 / 3]}
SESSION = """
    SELECT name, setting FROM pg_settings WHERE name <> 'application_name'
    UNION ALL SELECT name, statement FROM pg_prepared_statements
    UNION ALL SELECT locktype, mode FROM pg_locks
        WHERE locktype = 'advisory' AND pid = pg_backend_pid()"""


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    complete(folder / "plain.sqlite", folder, DESIGN)
    return folder / "plain.sqlite"


@pytest.fixture(autouse=True)
def server_programs(monkeypatch, postgres):
    monkeypatch.setenv("PATH", str(find_programs()), prepend=os.pathsep)


def assert_like(db, plain):
    query = "SELECT alpha, SUM(flagged) FROM item_rates GROUP BY alpha"
    assert snapshot(db) == snapshot(plain) and rate_rows(db) == rate_rows(plain)
    assert difdb.sql(query, db=db).rows == difdb.sql(query, db=plain).rows
    assert len(difdb.db_check(db=db)) == 0


def alter(db, setting):
    [(name,)] = execute(db, "SELECT current_database()")
    execute(db, f"ALTER DATABASE {name} SET {setting}")


def restored(postgres, db, file):
    difdb.db_backup(file, db=db)
    target = postgres.emptied_database()
    subprocess.run(["pg_restore", "--exit-on-error", "--dbname", target, file], check=True)
    return target


def test_the_servers_ways_of_printing_change_nothing(postgres, tmp_path, plain):
    db = postgres.new_database()
    for setting in (
        "extra_float_digits = 0",
        "DateStyle = 'SQL, DMY'",
        "IntervalStyle = sql_standard",
        "TimeZone = 'Asia/Kathmandu'",
        "bytea_output = escape",
        "standard_conforming_strings = off",
        "default_transaction_isolation = serializable",
    ):
        alter(db, setting)
    complete(db, tmp_path, DESIGN)
    assert_like(db, plain)
    assert difdb.status(db=db, by="run").column("state") == ["finished"]
    assert one(db, "SELECT heartbeat_at - started_at FROM runs").days == 0


def test_runners_share_a_pool_in_transaction_mode(postgres, pooled, tmp_path, plain):
    with pooled(postgres.emptied_database(), size=2) as db, ThreadPoolExecutor(3) as threads:
        register(db, tmp_path, DESIGN)
        runs = [threads.submit(difdb.run, db=db, workers=1, batch_size=1) for _ in range(3)]
        assert sum(each.result().computed for each in runs) == 72
        assert_like(db, plain)


def test_one_pooled_connection_serves_every_command_and_is_left_as_it_was(
    postgres, pooled, tmp_path, plain, short_patience
):
    direct = postgres.new_database()
    alter(direct, "DateStyle = 'SQL, DMY'")
    with pooled(direct, size=1) as pool:
        before, db = execute(pool, SESSION), f"{pool}&schema=lab"
        difdb.copy("small", db=plain, to=db)
        assert difdb.run("small", db=db, recompute="mh", batch_size=1).computed == 24
        assert_like(db, plain)
        assert len(difdb.verify("small", db=db)) == 0
        with open_database(db) as database, database.reading() as connection:
            [seen] = read_each(connection, lambda own, *_: study_ids(own), [1], is_long=True)
            assert list(seen) == ["small"]
        with pytest.raises(difdb.DatabaseError, match="leads to a pooler"):
            difdb.db_backup(tmp_path / "lab.dump", db=db)
        difdb.delete("small", db=db)
        difdb.db_vacuum(db=db)
        assert execute(pool, SESSION) == before


def test_a_backup_passes_a_pool_of_whole_sessions(postgres, pooled, tmp_path):
    with pooled(postgres.emptied_database(), size=5, mode="session") as db:
        register(db, tmp_path)
        copy = restored(postgres, db, tmp_path / "lab.dump")
    assert difdb.status(db=copy).column("study") == ["small"]


def test_another_applications_tables_are_never_touched(postgres, tmp_path, plain):
    db = postgres.new_database()
    execute(
        db,
        """CREATE TABLE patients (name text) WITH (autovacuum_enabled = off);
        INSERT INTO patients VALUES ('Ann'); CREATE SEQUENCE outcomes_id_seq;
        CREATE VIEW names AS SELECT * FROM patients;
        CREATE SCHEMA shop; CREATE TABLE shop.runs (id int)""",
    )
    complete(db, tmp_path, DESIGN)
    execute(db, "CREATE VIEW mixed AS SELECT * FROM results, patients")
    difdb.db_vacuum(db=db)
    analysed = "SELECT reltuples >= 0 FROM pg_class WHERE oid = '{}'::regclass"
    for table, is_ours in (("statistics", True), ("patients", False), ("shop.runs", False)):
        assert execute(db, analysed.format(table)) == [(is_ours,)]
    assert execute(db, "SELECT is_called FROM outcomes_id_seq") == [(False,)]

    copy = restored(postgres, db, tmp_path / "lab.dump")
    assert_like(copy, plain)
    views = "SELECT viewname FROM pg_views WHERE schemaname = 'public'"
    assert set(execute(db, views)) - set(execute(copy, views)) == {("names",), ("mixed",)}
    for name in ("patients", "shop.runs", "outcomes_id_seq"):
        assert execute(copy, f"SELECT to_regclass('{name}')") == [(None,)]
    assert complete(copy, tmp_path, DESIGN | {"replications": 5}).computed == 18


@pytest.mark.parametrize("theirs", ["TABLE results ()", "TABLE runs ()", "TYPE items AS ENUM ()"])
def test_a_name_that_is_taken_is_refused_with_the_remedy(postgres, tmp_path, theirs):
    execute(db := postgres.emptied_database(), f"CREATE {theirs}")
    with pytest.raises(difdb.DatabaseError, match="schema=difdb"):
        register(db, tmp_path)
    assert execute(db, "SELECT to_regclass('studies')") == [(None,)]


def test_a_schema_of_its_own_works_wherever_it_stands_in_the_path(postgres, tmp_path, plain):
    shared = postgres.new_database()
    execute(shared, "CREATE TABLE results (x int); CREATE TABLE runs (); CREATE TABLE mine ()")
    option = '&schema=Our "lab" 5%25'
    complete(shared + option, tmp_path, DESIGN | {"replications": 2})
    alter(shared, 'search_path = public, "Our ""lab"" 5%"')
    complete(shared, tmp_path, DESIGN)
    assert_like(shared, plain)
    assert one(shared, "SELECT COUNT(*) FROM mine") == 0
    copy = restored(postgres, shared, tmp_path / "lab.dump")
    assert_like(copy + option, plain)
    assert execute(copy, "SELECT to_regclass('mine')") == [(None,)]


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("53100", "is full"),
        ("53200", "raise the limit"),
        ("54000", "raise the limit"),
        ("57014", "statement_timeout"),
        ("58030", "administrator"),
        ("XX001", "administrator"),
        ("P0001", "refused a statement"),
    ],
)
def test_an_error_of_the_server_is_explained_and_loses_nothing(postgres, tmp_path, state, words):
    register(db := postgres.emptied_database(), tmp_path, {"replications": 1})
    execute(
        db,
        f"""CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE 'no {{luck}}' USING ERRCODE = '{state}'; END $$;
        CREATE TRIGGER fail BEFORE INSERT ON statistics EXECUTE FUNCTION fail()""",
    )
    with pytest.raises(difdb.DifdbError, match=words):
        difdb.run(db=db)
    assert difdb.status(db=db, by="run").column("state") == ["error"]
    execute(db, "DROP TRIGGER fail ON statistics")
    assert difdb.run(db=db).computed == 18


def test_the_servers_statement_timeout_is_respected(postgres, tmp_path):
    register(db := postgres.emptied_database(), tmp_path)
    with pytest.raises(difdb.DifdbError, match="statement_timeout = 0"):
        difdb.sql("SELECT pg_sleep(60)", db=f"{db}&options=-cstatement_timeout%3D300")


def test_a_latin1_database_takes_what_it_can_hold(postgres, tmp_path):
    db = postgres.new_database("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with pytest.raises(difdb.DatabaseError, match="ENCODING 'UTF8'"):
        register(db, tmp_path, {"description": "θ"})

    @difdb.method(version="1")
    def greek(responses, groups):
        raise ValueError("θ is too large")

    changes = {"description": "é", "replications": 1, "analyses.greek": {"method": "greek"}}
    assert complete(db, tmp_path, changes).failed == 6
    assert one(db, "SELECT MAX(error) FROM failures") == "ValueError: \\u03b8 is too large"


def test_a_dropped_table_gives_a_message(db, tmp_path):
    register(db, tmp_path)
    with open_database(db) as database, database.writing() as connection:
        connection.exec_driver_sql(f"DROP TABLE work {'CASCADE' * db.startswith('postgres')}")
    with pytest.raises(difdb.DatabaseError, match="restore a backup"):
        difdb.run(db=db)


def test_alembic_prints_the_schema_without_connecting(postgres, tmp_path):
    db = postgres.emptied_database()
    settings = Path(__file__).parents[2] / "alembic.ini"
    command = [sys.executable, "-m", "alembic", "-c", settings, "upgrade", "head", "--sql"]
    for url in ("", db):
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"DIFDB_URL": url}, capture_output=True
        )
        assert b"CREATE TABLE studies" in done.stdout, done.stderr
    assert not list(tmp_path.iterdir())
    with psycopg.connect(db, autocommit=True) as connection:
        connection.execute(done.stdout)
    assert complete(db, tmp_path, {"replications": 1}).computed == 18
