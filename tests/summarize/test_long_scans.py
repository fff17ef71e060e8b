"""Long scans have several readers, which must give what one does."""

import os
import shutil
import sqlite3
import time
import weakref
from contextlib import closing, contextmanager

import numpy as np
import psutil
import pytest
import sqlalchemy as sa

import difdb
from difdb.store import readers, replications
from difdb.store.numbers import fetch_numbers
from difdb.store.opening import open_database
from difdb.store.readers import read_each
from difdb.store.studies import study_ids
from difdb.store.tables import statistics
from difdb.summarize import scan
from tests.studies import register


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(readers, "available_cores", lambda: 3)


@contextmanager
def reading(db):
    with open_database(db) as database, database.reading() as connection:
        yield connection


def on_a_reader(connection, read):
    [value] = read_each(connection, lambda own, *_: read(own), [1], is_long=True)
    return value


def scanners():
    children = psutil.Process().children()
    return [x for x in children if x.status() != "zombie" and "scanner" in " ".join(x.cmdline())]


def answers(lab, groups, folder):
    for kind, options in ("results", {"db": lab}), ("estimates", {"db": groups, "estimates": True}):
        difdb.export("redrawn", folder / f"{kind}.csv", overwrite=True, **options)
        yield (folder / f"{kind}.csv").read_text()
    yield difdb.rates(db=lab, by="item", effects=True, adjust="holm").rows
    yield difdb.rates("fixed", db=lab, analysis="mh", alpha=0.2, size_adjusted=True).rows
    yield difdb.null_check("forms", db=lab).quantiles.rows
    yield difdb.regress("fixed", db=lab, formula="mean_effect ~ n", analysis="mh").rows
    yield difdb.estimates(db=groups).rows


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_several_readers_give_the_answers_of_one(kind, request, monkeypatch, tmp_path):
    dbs = request.getfixturevalue(f"{kind}_lab"), request.getfixturevalue(f"{kind}_groups")
    monkeypatch.setattr(replications, "_VALUES_PER_CHUNK", 900)
    alone = list(answers(*dbs, tmp_path))
    monkeypatch.setattr(scan, "_RESULTS_OF_LONG_SCAN", 0)
    assert all(alone) and list(answers(*dbs, tmp_path)) == alone
    assert not scanners()


def test_a_part_can_wait_for_all_earlier_ones(sqlite_lab):
    finished = []

    def read(_, part, wait_for_earlier):
        time.sleep(0.2 * (part % 3 == 0))
        if part % 3 == 2:
            wait_for_earlier()
        finished.append(part)
        return len(finished)

    with reading(sqlite_lab) as connection:
        counts = list(read_each(connection, read, range(6), is_long=True))
    assert counts[2] >= 3 and counts[5] == 6 and finished.index(1) < finished.index(0)


def test_a_value_that_keeps_its_way_to_wait_keeps_no_earlier_value(sqlite_lab):
    class Value:
        def __init__(self, connection, part, wait_for_earlier):
            self.wait_for_earlier = wait_for_earlier

    alive = weakref.WeakSet()
    with reading(sqlite_lab) as connection:
        for value in read_each(connection, Value, range(40), is_long=True):
            alive.add(value)
            assert len(alive) < 20


def test_the_scanner_gives_every_bit_and_its_death_loses_nothing(sqlite_lab):
    query = sa.select(*statistics.c).order_by(*statistics.primary_key)
    with reading(sqlite_lab) as connection:
        expected = fetch_numbers(connection, query)

        def scanned(own):
            return own.get_execution_options()["scanner"].fetch(str(query))

        np.testing.assert_array_equal(on_a_reader(connection, scanned), expected)
        assert np.isnan(expected).any() and len(scanners()) == 3
        for process in scanners():
            assert not any("pandas" in each.path for each in process.memory_maps())
            process.kill()
        read = on_a_reader(connection, lambda own: fetch_numbers(own, query))
        np.testing.assert_array_equal(read, expected)


@pytest.mark.parametrize("kind", ["postgres", "sqlite during a run"])
def test_a_further_reader_sees_nothing_newer_than_the_first(kind, request, tmp_path):
    db = str(tmp_path / "lab.sqlite")
    if kind == "postgres":
        db = request.getfixturevalue("postgres").new_database()
    register(db, tmp_path)
    with open_database(db) as runner:
        runner.prepare_for_long_writes()
        with reading(db) as connection:
            seen = study_ids(connection)
            register(db, tmp_path, {"name": "newer"})
            assert on_a_reader(connection, study_ids) == seen
            # They would not see what is still in the log.
            assert not scanners()


def test_further_readers_leave_the_lock_that_keeps_writers_out(sqlite_lab, tmp_path):
    db = shutil.copy(sqlite_lab, tmp_path)
    with reading(db) as connection, closing(sqlite3.connect(db, timeout=0)) as writer:
        assert on_a_reader(connection, study_ids)
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            writer.execute("BEGIN EXCLUSIVE")


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let an open file be replaced")
def test_a_file_that_is_replaced_during_a_scan_gives_no_answer(sqlite_lab, sqlite_groups, tmp_path):
    db = shutil.copy(sqlite_lab, tmp_path)
    with pytest.raises(difdb.DatabaseError, match="changed while"), reading(db) as connection:
        shutil.move(shutil.copy(sqlite_groups, tmp_path / "other"), db)
        on_a_reader(connection, study_ids)
