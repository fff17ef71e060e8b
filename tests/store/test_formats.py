"""A database of each format version opens whole, regenerates and takes more work."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

import difdb
from tests.store.formats.make import FOLDER
from tests.studies import one, snapshot

VERSIONS = sorted(file.stem for file in FOLDER.glob("[0-9]*.json"))


def restore(db, version):
    if db.startswith("postgres"):
        with psycopg.connect(db) as connection:
            connection.execute((FOLDER / f"{version}.postgres.sql").read_text())
    else:
        with closing(sqlite3.connect(db)) as connection:
            connection.executescript((FOLDER / f"{version}.sqlite.sql").read_text())


def in_order(rows):
    """To 13 digits, because SQLite can read a dump's decimals one bit off."""
    return sorted(
        [
            f"{value:.13g}" if isinstance(value, int | float) else repr(value)
            for value in row.values()
        ]
        for row in rows
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_database_opens_whole_and_takes_more_work(db, version):
    restore(db, version)
    difdb.db_upgrade(db=db)
    for view, rows in json.loads((FOLDER / f"{version}.json").read_text()).items():
        found = difdb.sql(f"SELECT {', '.join(rows[0])} FROM {view}", db=db)
        assert in_order(found) == in_order(rows), view
    assert difdb.register(FOLDER / "design.toml", db=db, replications=3).changes == ()
    assert len(difdb.show("kept", "history", db=db)) == 2
    assert len(difdb.verify("kept", db=db, sample=None)) == 0
    assert difdb.register(FOLDER / "design.toml", db=db, replications=4).pending == 8
    assert difdb.run(db=db).computed == 8
    assert len(difdb.verify("kept", db=db, sample=None)) == len(difdb.db_check(db=db)) == 0


def execute(db, statement):
    """Use a database of any format."""
    connect = psycopg.connect if db.startswith("postgres") else sqlite3.connect
    with closing(connect(db)) as connection:
        cursor = connection.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        connection.commit()
    return rows


def test_the_first_format_is_upgraded_in_place_and_keeps_its_meaning(db, tmp_path):
    restore(db, "0001")
    execute(db, "INSERT INTO replications VALUES (99, 1, 1, 0)")  # left by a replaced design
    with pytest.raises(difdb.DatabaseError, match="difdb db upgrade"):
        difdb.status(db=db)
    files = "SELECT relfilenode FROM pg_class WHERE relname IN ('statistics', 'outcomes')"
    pages = "SELECT rootpage FROM sqlite_master WHERE name IN ('statistics', 'outcomes')"
    where = f"{files if db.startswith('postgres') else pages} ORDER BY 1"
    before = execute(db, where)
    difdb.db_upgrade(db=db)
    assert execute(db, where) == before and len(difdb.db_check(db=db)) == 0
    assert one(db, "SELECT COUNT(persons_dropped) FROM outcomes") == 0

    difdb.run(db=db)
    assert one(db, "SELECT SUM(dropped_count) FROM progress") == 4
    assert difdb.show_design("kept", db=db, out=tmp_path / "kept.toml").count("classic = true") == 2
    elsewhere = tmp_path / "elsewhere.sqlite"
    difdb.register(tmp_path / "kept.toml", db=elsewhere)
    difdb.run(db=elsewhere)
    for ours, theirs in zip(snapshot(db), snapshot(elsewhere), strict=True):
        assert ours == pytest.approx(theirs)


def test_an_own_method_is_never_taken_for_a_built_in_one_that_got_its_name(db):
    restore(db, "0001")
    execute(db, "UPDATE analyses SET method = 'rmsd' WHERE method = 'mantel'")
    execute(db, """UPDATE studies SET document = REPLACE(document, '"mantel"\n', '"rmsd"\n')""")
    difdb.db_upgrade(db=db)
    assert 'method = "own_rmsd"' in difdb.show_design("kept", db=db)
    assert "needs the method 'own_rmsd'" in " ".join(difdb.status(db=db).notes)


def test_grants_made_before_an_upgrade_hold_whoever_upgrades(postgres):
    db = postgres.new_database()
    restore(db, "0001")
    page = (Path(__file__).parents[2] / "docs/lab.md").read_text()
    [grants] = re.findall(r"```sql\n(CREATE ROLE.*?)```", page, re.DOTALL)
    execute(db, grants.replace("difdb_member", "writers").replace("difdb_analyst", "readers"))
    execute(db, "CREATE USER writer IN ROLE writers; CREATE USER reader IN ROLE readers")
    execute(db, "CREATE USER administrator SUPERUSER; CREATE VIEW ours AS SELECT * FROM results")
    writer, reader, administrator = (
        db.replace("owner", name) for name in ("writer", "reader", "administrator")
    )
    difdb.db_upgrade(db=administrator)
    assert difdb.run("kept", db=writer, recompute="lr").computed == 8
    assert one(reader, "SELECT COUNT(*) FROM results") == 48
    assert one(reader, "SELECT COUNT(*) FROM owed") == 2
    relations = """SELECT relname, relkind, CAST(CAST(relowner AS regrole) AS text) FROM pg_class
        WHERE relnamespace = CAST('public' AS regnamespace) AND relkind IN ('r', 'v', 'S')"""
    for name, kind, owner in execute(db, relations):
        assert owner == "owner", name
        execute(reader, f"SELECT * FROM {name} LIMIT 1")
        for right in ("INSERT", "UPDATE", "DELETE") if kind == "r" else ():
            may = f"SELECT has_table_privilege('{name}', '{right}')"
            assert (one(writer, may), one(reader, may)) == (name != "difdb_version", False), name
    difdb.claim("kept", db=writer)
    difdb.tag("kept", "old", db=writer)
    difdb.rename("kept", "renamed", db=writer)
    difdb.delete("renamed", db=writer)
    difdb.restore("renamed", db=writer)
    assert difdb.status(db=reader, tag="old", method="logistic").column("owner") == ["writer"]
    assert difdb.log(db=reader).column("action")[-1] == "restore"
    with pytest.raises(difdb.DatabaseError, match=r"permission|may not|right"):
        difdb.claim("renamed", db=reader, force=True)


def test_the_backup_of_an_upgrade_can_be_left_out(tmp_path):
    restore(db := str(tmp_path / "lab.sqlite"), "0001")
    difdb.db_upgrade(db=db, backup=False)
    assert [each.name for each in tmp_path.iterdir()] == ["lab.sqlite"]
    assert difdb.status(db=db).column("study") == ["kept"]
