"""A study keeps its data under any name, and no two studies share data."""

import pytest

import difdb
from tests.manage.lab import TINY, status_of
from tests.studies import complete, one, register, snapshot

NORMAL = {"distribution": "normal", "mean": 0, "sd": 1}
DRAWN = TINY | {"test": {"scale": 1, "count": 6, "a": 1, "b": NORMAL, "drawn": "study"}}


def data(db, study):
    return [row[1:] for row in snapshot(db) if row[0] == study]


def test_a_renamed_study_goes_on_with_the_same_data(db, tmp_path):
    wider = DRAWN | {"replications": 5, "factors": {"n": [40, 50]}}
    complete(unrenamed := tmp_path / "unrenamed.sqlite", tmp_path, wider)
    complete(db, tmp_path, DRAWN)
    difdb.rename("small", "größer", db=db)
    assert register(db, tmp_path, DRAWN | {"name": "größer"}).changes == ()
    for dry_run in (True, False):
        assert register(db, tmp_path, wider | {"name": "größer"}, dry_run=dry_run).pending == 7
    difdb.run(db=db)
    assert data(db, "größer") == data(unrenamed, "small")
    assert len(difdb.verify("größer", db=db, sample=None)) == 0

    difdb.show_design("größer", db=db, out=tmp_path / "stored.toml")
    assert difdb.register(tmp_path / "stored.toml", db=db).changes == ()
    difdb.register(tmp_path / "stored.toml", db=(elsewhere := tmp_path / "elsewhere.sqlite"))
    difdb.run(db=elsewhere)
    assert snapshot(elsewhere) == snapshot(db)
    with pytest.raises(difdb.InputError, match="renamed it to 'größer'"):
        difdb.rates("small", db=db)
    difdb.rename("größer", "small", db=db)
    assert "seed_name" not in difdb.show_design("small", db=db)


def test_an_old_name_that_is_used_again_draws_other_data(db, tmp_path):
    for name in ("first", "second"):
        complete(db, tmp_path, TINY)
        difdb.rename("small", name, db=db)
    assert "renamed to 'first'" in register(db, tmp_path, TINY).notes[0]
    complete(db, tmp_path, TINY | {"replications": 4})
    assert one(db, "SELECT COUNT(DISTINCT checksum) FROM replications") == 3 + 3 + 4
    assert len(difdb.verify("small", db=db, sample=None)) == 0
    with pytest.raises(difdb.ConflictError, match="same data as 'first'"):
        register(db, tmp_path, TINY | {"name": "third", "seed_name": "small"})
    with pytest.raises(difdb.ConflictError, match="would draw other data"):
        register(db, tmp_path, TINY | {"name": "first", "seed_name": "first"})
    with pytest.raises(difdb.ConflictError, match="already a study 'second'"):
        difdb.rename("first", "second", db=db)
    with pytest.raises(difdb.InputError, match="The new name cannot be"):
        difdb.rename("first", "small#2", db=db)


def test_a_renamed_study_that_is_deleted_keeps_its_data_to_itself(tmp_path):
    complete(db := tmp_path / "lab.sqlite", tmp_path, TINY)
    difdb.rename("small", "first", db=db)
    difdb.delete("first", db=db)
    register(db, tmp_path, TINY)
    difdb.restore("first", db=db)
    difdb.run(db=db)
    assert one(db, "SELECT COUNT(DISTINCT checksum) FROM replications") == 6


def test_copies_find_a_study_under_its_new_name(db, tmp_path):
    laptop = tmp_path / "laptop.sqlite"
    complete(db, tmp_path, TINY)
    difdb.copy("small", db=db, to=laptop)
    difdb.rename("small", "renamed", db=db)
    complete(db, tmp_path, TINY)
    complete(laptop, tmp_path, TINY | {"factors": {"n": [40, 50]}})
    with pytest.raises(difdb.ConflictError, match="draws other data"):
        difdb.copy("small", db=db, to=laptop)
    assert difdb.copy("small", db=laptop, to=db) == 3
    assert [status_of(db, name)["done"] for name in ("renamed", "small")] == [6, 3]
    for name in ("renamed", "small"):
        difdb.copy(name, db=db, to=laptop)
        assert difdb.show_design(name, db=db) == difdb.show_design(name, db=laptop)
        assert len(difdb.verify(name, db=laptop, sample=None)) == 0
    assert snapshot(laptop) == snapshot(db)


def test_a_stranger_of_the_old_name_is_not_merged_into_a_renamed_study(tmp_path):
    lab, laptop = tmp_path / "lab.sqlite", tmp_path / "laptop.sqlite"
    register(lab, tmp_path, TINY)
    difdb.rename("small", "renamed", db=lab)
    register(laptop, tmp_path, TINY | {"factors": {"n": [50]}})
    with pytest.raises(difdb.ConflictError, match="same data as 'renamed'"):
        difdb.copy("small", db=laptop, to=lab)
    difdb.rename("small", "renamed", db=laptop)
    difdb.copy("renamed", db=laptop, to=lab)
    assert status_of(lab, "renamed")["conditions"] == 2


def test_a_rename_does_not_arrive_where_its_name_is_taken(tmp_path):
    lab, laptop = tmp_path / "lab.sqlite", tmp_path / "laptop.sqlite"
    register(lab, tmp_path, TINY)
    difdb.copy("small", db=lab, to=laptop)
    register(lab, tmp_path, TINY | {"name": "taken"})
    difdb.rename("small", "taken", db=laptop)
    with pytest.raises(difdb.ConflictError, match="already a study 'taken'"):
        difdb.copy("taken", db=laptop, to=lab)
