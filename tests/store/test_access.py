"""Who may do what: read-only queries, roles, passwords and journals."""

import re
import sqlite3
from collections import namedtuple
from contextlib import closing
from pathlib import Path

import psutil
import psycopg
import pytest

import difdb
from tests.studies import OWN_METHODS, complete, one, register, snapshot

DOCS = Path(__file__).parents[2] / "docs"


def test_sql_cannot_write(db, tmp_path):
    complete(db, tmp_path, {"replications": 1})
    before, file = snapshot(db), tmp_path / "made"
    for query in (
        "DELETE FROM statistics",
        "SELECT 1; DELETE FROM statistics",
        "SELECT 1; COMMIT; DELETE FROM statistics; COMMIT",
        "WITH gone AS (DELETE FROM statistics RETURNING 1) SELECT * FROM gone",
        "CREATE TABLE more AS SELECT 1",
        "SELECT 1 AS x INTO more",
        "PRAGMA query_only = OFF",
        "SELECT nextval('outcomes_id_seq')",
        f"VACUUM INTO '{file}'",
        f"ATTACH '{file}' AS more",
        f"COPY studies TO '{file}'",
        "SELECT nothing FROM results",
        "",
    ):
        with pytest.raises(difdb.InputError, match="one SELECT"):
            difdb.sql(query, db=db)
    assert snapshot(db) == before and not file.exists()


def test_sql_answers_alike_on_both_databases(db, tmp_path):
    complete(db, tmp_path, {"replications": 1})
    query = """SELECT is_dif, AVG(replication) AS x, '5% :of' AS x FROM results
        WHERE is_dif AND analysis LIKE 'm%' GROUP BY is_dif;"""
    assert list(difdb.sql(query, db=db)) == [{"is_dif": 1, "x": 1.0, "x_2": "5% :of"}]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hush@/lab?host={folder}",
        "postgresql://ann@/lab?host={folder}&password=hush",
        "postgresql://ann:hush@/lab?host={folder}&colour=red",
        "postgresql://ann:a@hush@/lab?host={folder}",
        "postgresql://ann:hush@localhost:port/lab",
        "postgresql:/ann:hush@localhost/lab",
        "mysql://ann:hush@localhost/lab",
        "host={folder} password=hush",
    ],
)
def test_a_password_is_never_printed(tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(difdb.DifdbError) as refusal:
        register(url.format(folder=tmp_path), tmp_path)
    assert refusal.value.exit_status == 2 and "hush" not in str(refusal.value)
    assert [each.name for each in tmp_path.iterdir()] == ["design.toml"]


def test_the_documented_roles_suffice_and_no_password_is_stored(postgres, tmp_path):
    db = postgres.new_database()
    register(db, tmp_path, {"name": "first", "replications": 1})
    [grants] = re.findall(r"```sql\n(CREATE ROLE.*?)```", (DOCS / "lab.md").read_text(), re.DOTALL)
    with psycopg.connect(db) as connection:
        connection.execute(grants)
        connection.execute("CREATE USER member IN ROLE difdb_member")
        connection.execute("CREATE USER analyst IN ROLE difdb_analyst")
    member, analyst = (db.replace("owner", f"{each}:hush") for each in ("member", "analyst"))
    complete(member, tmp_path)
    complete(member, tmp_path, {"alphas": [0.1], "analyses.gap": {"method": "gap"}})
    assert difdb.run("small", db=member, recompute=["mh"]).computed == 72

    assert difdb.status(db=analyst).column("state") == ["done", "done"]
    assert len(difdb.rates(db=analyst, by="item")) and len(difdb.show("small", db=analyst))
    assert len(
        difdb.responses(
            "small", db=analyst, condition=one(analyst, "SELECT MAX(id) FROM conditions")
        )
    )
    assert len(difdb.verify("small", db=analyst, methods_from=OWN_METHODS)) == 0
    assert len(difdb.db_check(db=analyst)) == 0
    assert register(analyst, tmp_path, dry_run=True, replications=13).pending == 18
    difdb.copy("small", db=analyst, to=tmp_path / "mine.sqlite")
    assert b"hush" not in (tmp_path / "mine.sqlite").read_bytes()
    for write in (lambda: register(analyst, tmp_path), lambda: difdb.delete("small", db=analyst)):
        with pytest.raises(difdb.DatabaseError, match="Your role may not"):
            write()
    with psycopg.connect(member) as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
        connection.execute("DROP VIEW results")
    difdb.delete("small", db=member)


@pytest.mark.parametrize(
    ("file_system", "mode"), [("ext4", "wal"), ("nfs4", "delete"), ("lustre", "delete")]
)
def test_the_write_ahead_log_is_used_only_during_a_run_on_a_local_disk(
    tmp_path, monkeypatch, file_system, mode
):
    # A test cannot mount a network file system, so the table of mounts says that it is one.
    mount = namedtuple("Mount", "mountpoint fstype opts")
    mounts = [
        mount(tmp_path.anchor, "ext4", "rw"),
        mount(str(tmp_path.resolve()), file_system, "rw"),
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    db, seen = tmp_path / "lab.sqlite", set()

    def journal():
        with closing(sqlite3.connect(db)) as connection:
            return connection.execute("PRAGMA journal_mode").fetchone()[0]

    complete(db, tmp_path, on_progress=lambda *_: seen.add(journal()))
    assert seen == {mode} and journal() == "delete"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["design.toml", "lab.sqlite"]


def test_a_file_name_may_hold_any_character(tmp_path):
    db = tmp_path / "my lab #1 100% é.sqlite"
    register(db, tmp_path)
    assert db.exists() and difdb.status(db=f"sqlite:///{tmp_path}/{db.name}").column("study") == [
        "small"
    ]
