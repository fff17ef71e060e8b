"""The log, and restoring a deleted study from it."""

import pytest

import difdb
from tests.manage.lab import TINY, actions, status_of
from tests.store.test_formats import restore
from tests.studies import complete, one, register, snapshot, tamper


def test_the_log_outlives_a_study_and_brings_it_back(db, member, tmp_path):
    ann = member("ann", db)
    complete(ann, tmp_path, TINY | {"tags": ["pilot"]})
    difdb.rename("small", "renamed", db=ann)
    complete(ann, tmp_path, TINY | {"name": "renamed", "tags": ["pilot"], "replications": 4})
    difdb.exclude("renamed", db=ann)
    difdb.note("renamed", "'; DROP TABLE log; -- 5% ü", db=ann)
    before = snapshot(db), status_of(db, "renamed"), difdb.show("renamed", "history", db=db)
    told = difdb.log(db=db)
    assert told.column("action") == [
        "register",
        "tag",
        "run",
        "rename",
        "amend",
        "run",
        "exclude",
        "note",
    ]
    assert told.rows[-1][-1] == "'; DROP TABLE log; -- 5% ü"

    difdb.delete("renamed", db=ann)
    assert difdb.log("small", db=db).rows[:-1] == told.rows and len(difdb.status(db=db)) == 0
    with pytest.raises(difdb.InputError, match="ann deleted it, and `difdb restore renamed`"):
        difdb.show("renamed", db=db)
    bob = member("bob", db)
    assert difdb.restore("renamed", db=bob) == 4
    assert difdb.run(db=bob).computed == 4
    assert (
        snapshot(db),
        status_of(db, "renamed"),
        difdb.show("renamed", "history", db=db),
    ) == before
    assert actions(db)[len(told) :] == [("ann", "delete"), ("bob", "restore"), ("bob", "run")]
    assert difdb.log(db=db, user="bob").column("action") == ["restore", "run"]
    with pytest.raises(difdb.InputError, match="keeps no deleted study"):
        difdb.restore("renamed", db=db)


@pytest.mark.slow
def test_a_study_of_the_first_format_comes_back_with_its_own_generator(db):
    restore(db, "0001")
    difdb.db_upgrade(db=db)
    difdb.run(db=db)
    before = snapshot(db)
    difdb.delete("kept", db=db)
    difdb.restore("kept", db=db)
    difdb.run(db=db)
    assert one(db, "SELECT MAX(generator_version) FROM conditions") == 1
    for ours, theirs in zip(snapshot(db), before, strict=True):
        assert ours == pytest.approx(theirs)


@pytest.mark.slow
def test_real_responses_are_kept_until_they_are_purged(db):
    difdb.register("resampling", db=db, replications=1)
    [name] = difdb.status(db=db).column("study")
    first = difdb.responses(name, db=db, condition=1)
    difdb.delete(name, db=db)
    difdb.restore(name, db=db)
    assert (
        difdb.responses(name, db=db, condition=one(db, "SELECT MIN(id) FROM conditions")) == first
    )
    difdb.delete(name, db=db)
    assert one(db, "SELECT COUNT(kept) FROM log") == 1
    difdb.delete(name, db=db, purge=True)
    assert one(db, "SELECT COUNT(kept) FROM log") == 0
    assert difdb.log(db=db).column("action")[-2:] == ["delete", "purge"]


def test_a_merged_study_comes_back_whole_and_takes_its_results_from_a_copy(tmp_path):
    lab, laptop = tmp_path / "lab.sqlite", tmp_path / "laptop.sqlite"
    complete(lab, tmp_path, TINY)
    complete(laptop, tmp_path, TINY | {"factors": {"n": [50]}, "replications": 2})
    difdb.copy("small", db=laptop, to=lab)
    difdb.copy("small", db=lab, to=laptop)
    difdb.delete("small", db=lab)
    difdb.restore("small", db=lab)
    assert status_of(lab)["pending"] == 5 == difdb.copy("small", db=laptop, to=lab)
    assert snapshot(lab) == snapshot(laptop)


def test_a_restored_study_takes_neither_the_name_nor_the_data_of_another(tmp_path):
    lab, elsewhere = tmp_path / "lab.sqlite", tmp_path / "elsewhere.sqlite"
    complete(lab, tmp_path, TINY)
    before = snapshot(lab)
    difdb.delete("small", db=lab)
    complete(lab, tmp_path, TINY)
    assert snapshot(lab) == before
    with pytest.raises(difdb.ConflictError, match=r"same data as 'small'.*--to"):
        difdb.restore("small", db=lab, name="old")
    difdb.restore("small", db=lab, to=elsewhere)
    difdb.run(db=elsewhere)
    assert snapshot(elsewhere) == before

    difdb.delete("small", db=elsewhere)
    register(elsewhere, tmp_path, TINY | {"seed": 8})
    with pytest.raises(difdb.ConflictError, match="--name"):
        difdb.restore("small", db=elsewhere)
    difdb.restore("small", db=elsewhere, name="old")
    difdb.run("old", db=elsewhere)
    assert [row[1:] for row in snapshot(elsewhere)] == [row[1:] for row in before]


def test_copies_agree_on_the_latest_word_on_each_matter(db, tmp_path):
    laptop = tmp_path / "laptop.sqlite"
    register(db, tmp_path, TINY | {"tags": ["a", "b"]})
    difdb.copy("small", db=db, to=laptop)
    difdb.priority("small", 5, db=db)
    difdb.priority("small", -1, db=laptop)
    difdb.exclude("small", db=db)
    difdb.tag("small", "c", db=db)
    difdb.tag("small", "a", db=laptop, remove=True)
    difdb.note("small", "From the train.", db=laptop)
    difdb.rename("small", "early", db=laptop)
    difdb.rename("small", "late", db=db)
    difdb.copy("early", db=laptop, to=db)
    difdb.copy("late", db=db, to=laptop)
    for each in (db, laptop):
        row = status_of(each, "late")
        assert (row["priority"], row["excluded"], row["tags"]) == (-1, True, "b, c")
    ours, theirs = ([x for x in difdb.log(db=y) if x["action"] != "copy"] for y in (db, laptop))
    assert ours == theirs and len(ours) == 10


def test_a_later_entry_wins_over_one_from_a_clock_that_is_ahead(tmp_path):
    lab, laptop = tmp_path / "lab.sqlite", tmp_path / "laptop.sqlite"
    register(lab, tmp_path, TINY)
    difdb.exclude("small", db=lab)
    tamper(lab, "UPDATE log SET logged_at = '2999-01-01 00:00:00.000000'")
    difdb.copy("small", db=lab, to=laptop)
    difdb.include("small", db=laptop)
    difdb.copy("small", db=laptop, to=lab)
    assert not status_of(lab)["excluded"]


@pytest.mark.slow
def test_an_imported_study_is_renamed_copied_and_restored_like_any(db, tmp_path):
    archive = tmp_path / "archive.sqlite"
    difdb.import_rates("kennedy-1994", name="printed", db=db)
    rates = [row[1:] for row in difdb.rates(db=db).rows]
    difdb.copy("printed", db=db, to=archive)
    difdb.rename("printed", "thesis", db=db)
    difdb.copy("thesis", db=db, to=archive)
    difdb.delete("thesis", db=archive)
    assert difdb.restore("thesis", db=archive) == 0
    [row] = difdb.status(db=archive, search="kennedy", method="mh", where="focal_n >= 400")
    assert (row["study"], row["state"], row["conditions"]) == ("thesis", "imported", 40)
    assert [row[1:] for row in difdb.rates(db=archive).rows] == rates
