import pytest

import difdb
from difdb.manage import copying
from difdb.store import replications, tables
from tests.commands import difdb_command
from tests.studies import complete, one, rate_rows, register, snapshot, tamper

RICH = {"analyses.pure": {"method": "mh", "purify": True}, "analyses.coin": {"method": "coin"}}


def test_a_study_goes_to_the_lab_and_back_whole(db, tmp_path, monkeypatch):
    laptop, archive = tmp_path / "laptop.sqlite", tmp_path / "archive.sqlite"
    monkeypatch.setenv("COIN_FAILS", "0.2")
    complete(laptop, tmp_path, RICH)
    register(laptop, tmp_path, {**RICH, "factors.n": [40], "replications": 13})
    complete(db, tmp_path, {"name": "another", "replications": 2})  # so that ids differ
    assert difdb.copy("small", db=laptop, to=db) == 6 * 12 * 5
    assert difdb.copy("small", db=laptop, to=db) == 0
    difdb.copy("small", db=db, to=archive)
    assert snapshot(archive) == snapshot(laptop)
    for view in (difdb.status, difdb.rates, difdb.show, difdb.show_design):
        assert view("small", db=archive) == view("small", db=laptop)
    assert difdb.show("small", "history", db=archive) == difdb.show("small", "history", db=laptop)
    assert difdb.status(db=archive, by="run") == difdb.status(db=laptop, by="run")
    assert len(difdb.verify("small", db=archive, sample=None)) == 0


def test_copies_that_grew_apart_merge_without_doubling(db, tmp_path):
    laptop, whole = tmp_path / "laptop.sqlite", tmp_path / "whole.sqlite"
    complete(whole, tmp_path)
    complete(laptop, tmp_path, {"replications": 5})
    complete(db, tmp_path, {"analyses.low": None, "analyses.lr": None, "rules": None})
    assert difdb.copy("small", db=laptop, to=db) == 6 * 5 * 2
    assert difdb.run(db=db).computed == 6 * 7 * 2
    assert snapshot(db) == snapshot(whole) and rate_rows(db) == rate_rows(whole)


def test_an_older_copy_does_not_undo_an_amendment(tmp_path):
    old, lab = tmp_path / "old.sqlite", tmp_path / "lab.sqlite"
    complete(old, tmp_path)
    difdb.copy("small", db=old, to=lab)
    register(lab, tmp_path, {"analyses.lr": None})
    difdb.copy("small", db=old, to=lab)
    assert "lr" not in difdb.rates(db=lab).column("analysis")
    difdb.copy("small", db=lab, to=old)
    assert difdb.rates(db=old) == difdb.rates(db=lab)


def test_a_partial_copy_with_gaps_is_resumed(db, tmp_path):
    laptop = tmp_path / "laptop.sqlite"
    complete(laptop, tmp_path)
    difdb.copy("small", db=laptop, to=db)
    lost = "SELECT id FROM outcomes WHERE replication IN (3, 4, 12)"
    tamper(db, f"DELETE FROM statistics WHERE outcome_id IN ({lost})")
    tamper(db, f"DELETE FROM outcomes WHERE id IN ({lost})")
    difdb.db_rebuild(db=db)
    assert difdb.status(db=db).column("pending") == [6 * 3 * 3]
    assert difdb.copy("small", db=laptop, to=db) == 6 * 3 * 3
    assert snapshot(db) == snapshot(laptop) and difdb.status(db=db).column("state") == ["done"]


def test_a_conflicting_namesake_is_refused(db, tmp_path):
    complete(tmp_path / "laptop.sqlite", tmp_path)
    complete(db, tmp_path, {"test.scale": 1, "replications": 1})
    before = snapshot(db)
    with pytest.raises(difdb.ConflictError, match=r"scale 1(\.0)? -> 1.7"):
        difdb.copy("small", db=tmp_path / "laptop.sqlite", to=db)
    assert snapshot(db) == before


def test_a_long_condition_is_copied_in_chunks_with_the_runs_that_made_it(tmp_path, monkeypatch):
    laptop, lab = tmp_path / "laptop.sqlite", tmp_path / "lab.sqlite"
    complete(lab, tmp_path, {"name": "another", "replications": 1})  # so that run ids differ
    complete(laptop, tmp_path, {"replications": 5})
    monkeypatch.setattr(replications, "_VALUES_PER_CHUNK", 2 * 8 * 3)
    assert difdb.copy("small", db=laptop, to=lab) == 6 * 5 * 3
    tokens = "SELECT DISTINCT token FROM results JOIN runs ON id = run_id WHERE study = 'small'"
    assert one(lab, tokens) == one(laptop, tokens)


def test_a_copy_stops_if_the_target_is_amended_meanwhile(tmp_path, monkeypatch):
    """It would tally the results without the new alpha."""
    laptop, lab = tmp_path / "laptop.sqlite", tmp_path / "lab.sqlite"
    complete(laptop, tmp_path, {"replications": 1})
    read = copying._read_after

    def amend_first(*arguments):
        register(lab, tmp_path, {"replications": 1, "alphas": [0.1]})
        return read(*arguments)

    monkeypatch.setattr(copying, "_read_after", amend_first)
    with pytest.raises(difdb.DifdbError, match="Repeat the command"):
        difdb.copy("small", db=laptop, to=lab)
    assert difdb.copy("small", db=laptop, to=lab) == 6 * 3
    assert len(difdb.db_check(db=lab)) == 0


def test_results_of_another_version_of_a_method_are_not_merged(tmp_path):
    laptop, lab = tmp_path / "laptop.sqlite", tmp_path / "lab.sqlite"
    complete(laptop, tmp_path, {"replications": 1})
    register(lab, tmp_path)
    tamper(lab, "UPDATE analyses SET method_version = '0' WHERE name = 'lr'")
    with pytest.raises(difdb.ConflictError, match="run small --recompute lr"):
        difdb.copy("small", db=laptop, to=lab)


def test_another_version_of_the_generator_must_give_the_same_responses(tmp_path):
    laptop, lab = tmp_path / "laptop.sqlite", tmp_path / "lab.sqlite"
    register(lab, tmp_path)
    tamper(lab, "UPDATE conditions SET generator_version = 1")
    complete(laptop, tmp_path, {"replications": 1})
    assert difdb.copy("small", db=laptop, to=lab) == 6 * 3
    complete(laptop, tmp_path, {"replications": 2})
    tamper(laptop, "UPDATE replications SET checksum = 1 WHERE replication = 2")
    with pytest.raises(difdb.ConflictError, match="draws other responses"):
        difdb.copy("small", db=laptop, to=lab)


def test_delete_removes_every_row_of_one_study_only(db, tmp_path):
    complete(db, tmp_path, {"name": "kept"})

    def counts():
        names = tables.metadata.tables.keys() - {"log"}
        return {name: one(db, f"SELECT COUNT(*) FROM {name}") for name in names}

    before, rows = counts(), snapshot(db)
    complete(db, tmp_path, RICH)
    difdb.delete("small", db=db)
    assert counts() == before and snapshot(db) == rows


def test_an_interrupted_deletion_is_invisible_and_can_be_finished(db, tmp_path):
    complete(db, tmp_path)
    tamper(db, "UPDATE studies SET name = NULL")
    assert snapshot(db) == [] and len(difdb.status(db=db)) == 0
    assert "db vacuum" in difdb.db_check(db=db).rows[0][1]
    difdb.db_vacuum(db=db)
    assert one(db, "SELECT COUNT(*) FROM statistics") == 0


def test_delete_asks_first(tmp_path):
    register(tmp_path / "difdb.sqlite", tmp_path)
    assert "Delete small" in difdb_command("delete", "small", cwd=tmp_path, expect=1).stderr
    assert len(difdb.status(db=tmp_path / "difdb.sqlite")) == 1
    difdb_command("delete", "small", cwd=tmp_path, stdin="y\n")
    assert len(difdb.status(db=tmp_path / "difdb.sqlite")) == 0
