"""Who may do what: read-only queries, roles, passwords and journals."""

import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import traceback
from collections import namedtuple
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import psutil
import psycopg
import pytest

import difdb
from difdb.store.opening import open_database
from tests.commands import difdb_command
from tests.postgres import find_programs
from tests.processes import posix_only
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


MISTYPED = [
    "postgresql://ann:hush@/lab?host={folder}",
    "postgresql://ann@/lab?host={folder}&password=hush",
    "postgresql://ann@/lab?host={folder}&PASSWORD=hush",
    "postgresql://ann@/lab?host={folder}&pasword=hush",
    "postgresql://ann:hush@/lab?host={folder}&colour=red",
    "postgresql://ann:hush@/lab?host={folder}&autocommit=true",
    "postgresql://ann:hush@/lab?host={folder}&plugin=x",
    "postgresql://ann:hush@/lab?host={folder}&connect_timeout=soon",
    "postgresql://ann:hush@/lab?host={folder}&port=soon",
    "postgresql://ann:hush@/lab?host={folder}&port=99999",
    "postgresql://ann:a@hush@/lab?host={folder}",
    "postgresql://ann:a@b/hush@/lab?host={folder}",
    "postgresql://ann;hush@/lab?host={folder}",
    "postgresql://ann hush@/lab?host={folder}",
    "postgresql://ann@hush@/lab?host={folder}",
    "postgresql://ann@/lab&password=hush?host={folder}",
    "postgresql://ann@/lab;password=hush?host={folder}",
    "postgresql://ann@/lab password=hush?host={folder}",
    "postgresql://ann@/lab?host={folder}?password=hush",
    "postgresql://ann@/lab?host={folder}&sslmode=require;pwd=hush",
    "postgresql://ann:hush@localhost:port/lab",
    "postgresql://ann:hush/lab",
    "postgresql://ann:hush@a..b/lab",
    " postgresql://ann:hush@/lab?host={folder}\n",
    "'postgresql://ann:hush@/lab?host={folder}'",
    "DIFDB_URL=postgresql://ann:hush@/lab?host={folder}",
    "jdbc:postgresql:///lab?host={folder}&password=hush",
    "postgresql:/ann:hush@/lab?host={folder}",
    "postgresql//ann:hu/hush@/lab?host={folder}",
    "ann:hush@localhost",
    "mysql://ann:hush@localhost/lab",
    "sqlite:///lab&password=hush",
    "host={folder} password=hush",
    "host={folder} password=my hush",
    "host={folder} password='hush",
    "host={folder},password=hush",
    "host={folder} dbname=lab",
    "Server=x;Pwd=hush",
    "service=lab",
]


@pytest.mark.parametrize("url", MISTYPED)
def test_a_mistyped_url_shows_no_password_and_makes_no_file(tmp_path, monkeypatch, postgres, url):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PGHOST", str(tmp_path))
    monkeypatch.setenv("PGSERVICEFILE", os.devnull)
    monkeypatch.setenv("PGSYSCONFDIR", str(tmp_path))
    # With no server, and with one that repeats the names of roles and databases it does not know.
    for folder in (tmp_path, postgres.folder):
        with pytest.raises(difdb.DifdbError) as refusal:
            register(url.format(folder=folder), tmp_path)
        assert refusal.value.exit_status == 2
        assert "hush" not in "".join(traceback.format_exception(refusal.value))
    assert [each.name for each in tmp_path.iterdir()] == ["design.toml"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["status", "postgresql://ann:hush@/lab"],
        ["db", "check", "postgresql://ann@/lab?password=hush"],
        ["db", "backup", "postgresql://ann:hush@/lab"],
        ["status", "--db", "dbname=lab", "password=hush"],
    ],
)
def test_a_url_in_the_wrong_place_is_not_repeated(tmp_path, arguments):
    done = difdb_command(*arguments, cwd=tmp_path, expect=2)
    assert "after --db" in done.stderr and "hush" not in done.stderr


def test_a_url_given_as_a_name_is_not_repeated(tmp_path):
    register(db := tmp_path / "lab.sqlite", tmp_path)
    for use in (difdb.status, difdb.register, difdb.db_backup):
        with pytest.raises(difdb.InputError) as refusal:
            use("postgresql://ann:hush@/lab", db=db)
        assert "hush" not in str(refusal.value)


def test_libpq_keywords_and_services_name_a_server(postgres, tmp_path, monkeypatch):
    register(postgres.emptied_database(), tmp_path)
    keywords = f"host={postgres.folder} dbname=postgres user=owner"
    (tmp_path / "services").write_text("[lab]\n" + keywords.replace(" ", "\n"))
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    for db in (keywords, "service=lab", f" {postgres.url('postgres')} "):
        assert difdb.status(db=db).column("study") == ["small"]


def test_pg_dump_gets_no_secret_as_an_argument(postgres, tmp_path, monkeypatch):
    register(db := postgres.emptied_database(), tmp_path)
    monkeypatch.setenv("PATH", str(find_programs()), prepend=os.pathsep)
    started, start = [], subprocess.Popen

    def note_and_start(command, **options):
        started.append(command)
        return start(command, **options)

    monkeypatch.setattr(subprocess, "Popen", note_and_start)
    difdb.db_backup(tmp_path / "1.dump", db=db.replace("owner", "owner:hush"))
    difdb.db_backup(tmp_path / "2.dump", db=f"{db}&password=hush")
    with pytest.raises(difdb.InputError, match="pg_service"):
        difdb.db_backup(tmp_path / "3.dump", db=f"{db}&sslpassword=hush")
    assert len(started) == 2 and "hush" not in str(started)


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
    assert register(analyst, tmp_path, dry_run=True, replications=13, force=True).pending == 18
    difdb.copy("small", db=analyst, to=tmp_path / "mine.sqlite")
    assert b"hush" not in (tmp_path / "mine.sqlite").read_bytes()
    for write in (partial(register, analyst, tmp_path), partial(difdb.delete, "small", db=analyst)):
        with pytest.raises(difdb.DatabaseError, match="Your role may not"):
            write(force=True)  # which passes the owner's guard, and no role's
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


def journal_mode_in_header(db):
    return {1: "delete", 2: "wal"}[db.read_bytes()[18]]


def test_a_reader_that_outlasts_a_run_leaves_the_file_whole(tmp_path, caplog):
    register(db := tmp_path / "lab.sqlite", tmp_path)
    with ExitStack() as reader:
        opened = []

        def start_reading(*_):
            if not opened:
                opened.append(reader.enter_context(open_database(db)))
                reader.enter_context(opened[0].reading())

        difdb.run(db=db, on_progress=start_reading)
        assert "difdb db backup" in caplog.text
    assert journal_mode_in_header(db) == "delete"
    assert difdb.status(db=shutil.copy(db, tmp_path / "copy")).column("state") == ["done"]


def test_another_programs_idle_connection_keeps_no_result_out_of_the_file(tmp_path, caplog):
    register(db := tmp_path / "lab.sqlite", tmp_path)
    with closing(sqlite3.connect(db)) as theirs:
        difdb.run(db=db, on_progress=lambda *_: theirs.execute("PRAGMA schema_version").fetchall())
        shutil.copy(db, tmp_path / "copy")
    assert difdb.status(db=tmp_path / "copy").column("state") == ["done"]
    assert "backup" not in caplog.text and journal_mode_in_header(db) == "wal"
    difdb.status(db=db)
    assert journal_mode_in_header(db) == "delete"


@contextmanager
def without_roots_rights():
    is_root = os.geteuid() == 0
    if is_root:
        os.seteuid(65534)
    try:
        yield
    finally:
        if is_root:
            os.seteuid(0)


@posix_only
def test_an_archive_left_in_the_logs_mode_opens_in_a_read_only_folder(tmp_path):
    with tempfile.TemporaryDirectory() as folder:
        complete(db := Path(folder) / "lab.sqlite", tmp_path, {"replications": 1})
        rows = snapshot(db)
        with closing(sqlite3.connect(db)) as connection:
            connection.execute("PRAGMA journal_mode = wal")
        db.chmod(0o444)
        db.parent.chmod(0o555)
        with without_roots_rights():
            assert snapshot(db) == rows
        with (
            pytest.raises(difdb.DatabaseError, match="changed while it was being read"),
            ExitStack() as stack,
        ):
            with without_roots_rights():
                stack.enter_context(stack.enter_context(open_database(db)).reading())
            os.utime(db, (0, 0))


def test_someone_elses_journal_mode_is_left_alone(tmp_path):
    with closing(sqlite3.connect(db := tmp_path / "theirs.db")) as connection:
        connection.executescript("PRAGMA journal_mode = wal; CREATE TABLE theirs (x)")
    with pytest.raises(difdb.DatabaseError, match="not a difdb database"):
        difdb.status(db=db)
    assert journal_mode_in_header(db) == "wal"


def test_a_file_name_may_hold_any_character(tmp_path):
    db = tmp_path / "my lab #1 100% é.sqlite"
    register(db, tmp_path)
    assert db.exists() and difdb.status(db=f"sqlite:///{tmp_path}/{db.name}").column("study") == [
        "small"
    ]
