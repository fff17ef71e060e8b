"""Owners and locks, in one database and through copies."""

import pytest

import difdb
from difdb.execute.compute import compute_task
from difdb.manage import copying
from difdb.store.anonymous import remove_people
from difdb.store.opening import open_database
from tests.manage.lab import TINY, actions, status_of
from tests.processes import started_ledger
from tests.store.test_formats import restore
from tests.studies import complete, register, snapshot

MORE = TINY | {"replications": 4}


def changes_to_results(db, folder):
    return [
        lambda **force: register(db, folder, MORE, dry_run=True, **force),
        lambda **force: register(db, folder, MORE, **force),
        lambda **force: difdb.run("small", db=db, recompute="mh", **force),
        lambda **force: difdb.rename("small", "other", db=db, **force),
        lambda **force: difdb.delete("small", db=db, **force),
    ]


def test_anothers_study_changes_only_by_force_but_anyone_runs_it(db, member, tmp_path):
    register(member("ann", db), tmp_path, TINY)
    bob = member("bob", db)
    assert register(bob, tmp_path, TINY).changes == ()
    assert difdb.run(db=bob).computed == 3
    before = snapshot(db), actions(db)
    for change in (
        *changes_to_results(bob, tmp_path),
        lambda: register(bob, tmp_path, TINY | {"seed": 8}),
        lambda: difdb.lock("small", db=bob),
        lambda: difdb.exclude("small", db=bob),
        lambda: difdb.priority("small", 1, db=bob),
        lambda: difdb.claim("small", db=bob),
    ):
        with pytest.raises(difdb.ConflictError, match=r"belongs to ann, and you are bob.*--force"):
            change()
    assert (snapshot(db), actions(db)) == before

    assert register(bob, tmp_path, MORE, force=True).pending == 1
    assert status_of(db)["owner"] == "ann"
    assert difdb.claim("small", db=bob, force=True) == status_of(db)["owner"] == "bob"
    assert actions(db) == [
        ("ann", "register"),
        *(("bob", each) for each in ("run", "force", "amend", "force", "claim")),
    ]
    difdb.claim("small", db=bob, owner="ann")
    difdb.delete("small", db=member("ann", db))


def test_a_study_is_handed_only_to_a_role_that_exists(postgres, tmp_path):
    register(db := postgres.emptied_database(), tmp_path, TINY)
    with pytest.raises(difdb.InputError, match="no user 'anne'"):
        difdb.claim("small", db=db, owner="anne")


@pytest.mark.slow
def test_an_upgraded_study_is_nobodys_until_it_is_claimed(db, member):
    restore(db, "0001")
    difdb.db_upgrade(db=db)
    difdb.rename("kept", "old", db=member("bob", db))
    assert difdb.status(db=db, owner="none").column("study") == ["old"]
    assert len(difdb.verify("old", db=db, sample=None)) == 0
    difdb.claim("old", db=member("ann", db))
    with pytest.raises(difdb.ConflictError, match="belongs to ann"):
        difdb.delete("old", db=member("bob", db))


def test_a_lock_freezes_a_study_even_for_its_owner_and_against_force(db, tmp_path):
    complete(db, tmp_path, TINY)
    register(db, tmp_path, TINY | {"replications": 5})
    difdb.lock("small", db=db, why="published")
    before = snapshot(db)
    for change in changes_to_results(db, tmp_path):
        with pytest.raises(difdb.ConflictError, match="is locked"):
            change(force=True)
    summary = difdb.run(db=db)
    assert (summary.computed, summary.pending) == (0, 0) and "is locked" in summary.notes[0]
    labelled = TINY | {"replications": 5, "labels": {"analyses": {"mh": "Mantel-Haenszel"}}}
    assert register(db, tmp_path, labelled).changes == ("changes the labels",)
    assert snapshot(db) == before
    assert "locks the study: published" in difdb.show("small", db=db).column("detail")
    difdb.unlock("small", db=db)
    assert difdb.run(db=db).computed == 2


def test_a_batch_in_hand_adds_nothing_after_a_lock(tmp_path):
    register(db := tmp_path / "lab.sqlite", tmp_path, TINY)
    with started_ledger(db) as ledger:
        batch = ledger.claim()
        difdb.lock("small", db=db)
        assert ledger.commit(batch, list(map(compute_task, batch.tasks))) == []
        assert ledger.claim() is None and ledger.beat(1, idle=True) == 0
    difdb.unlock("small", db=db)
    assert difdb.run(db=db).computed == 3


def test_a_copy_brings_results_to_anothers_study_but_no_amendment(db, member, tmp_path):
    laptop = tmp_path / "bobs.sqlite"
    register(member("ann", db), tmp_path, TINY)
    bob = member("bob", db)
    member("bob", laptop)
    difdb.copy("small", db=bob, to=laptop)
    assert status_of(laptop)["owner"] == "ann"
    difdb.run(db=laptop)
    assert difdb.copy("small", db=laptop, to=bob) == 3

    register(member("ann", db), tmp_path, MORE)
    member("bob", laptop)
    difdb.copy("small", db=bob, to=laptop)  # the owner's own amendment passes
    register(laptop, tmp_path, TINY | {"replications": 6}, force=True)
    with pytest.raises(difdb.ConflictError, match="belongs to ann"):
        difdb.copy("small", db=laptop, to=bob)
    assert status_of(db)["pending"] == 1
    difdb.copy("small", db=laptop, to=bob, force=True)
    assert (status_of(db)["pending"], status_of(db)["owner"]) == (3, "ann")


def test_the_owner_stays_the_owner_under_another_name(postgres, member, tmp_path):
    lab = member("ann", postgres.emptied_database())
    laptop, second = member("annie", tmp_path / "laptop.sqlite"), tmp_path / "second.sqlite"
    register(laptop, tmp_path, TINY)
    difdb.copy("small", db=laptop, to=lab)
    register(laptop, tmp_path, MORE)
    difdb.copy("small", db=laptop, to=lab)
    difdb.copy("small", db=lab, to=second)
    assert [status_of(each)["owner"] for each in (lab, second)] == ["ann", "annie"]


def test_a_locked_study_is_copied_whole_and_then_takes_nothing_more(db, tmp_path):
    laptop, archive = tmp_path / "laptop.sqlite", tmp_path / "archive.sqlite"
    complete(db, tmp_path, TINY)
    register(db, tmp_path, MORE)
    difdb.copy("small", db=db, to=laptop)
    difdb.lock("small", db=db)
    assert difdb.copy("small", db=laptop, to=db) == 0
    assert difdb.copy("small", db=db, to=archive) == 3 and status_of(archive)["locked"]
    for change in (lambda: difdb.run(db=laptop), lambda: register(laptop, tmp_path, TINY)):
        change()
        for target in (db, archive):
            with pytest.raises(difdb.ConflictError, match="locked in the target"):
                difdb.copy("small", db=laptop, to=target, force=True)
    assert snapshot(db) == snapshot(archive)
    difdb.unlock("small", db=db)
    difdb.copy("small", db=laptop, to=db)
    assert difdb.copy("small", db=db, to=archive) == 1 and not status_of(archive)["locked"]


def test_an_interrupted_copy_of_a_locked_study_can_be_finished(tmp_path, monkeypatch):
    lab, archive = tmp_path / "lab.sqlite", tmp_path / "archive.sqlite"
    complete(lab, tmp_path, TINY)
    difdb.lock("small", db=lab)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(copying, "store_and_tally", lambda *_: 1 / 0)
        difdb.copy("small", db=lab, to=archive)
    assert difdb.copy("small", db=lab, to=archive) == 3


def test_an_archive_without_names_keeps_its_lock_and_blanks_no_names(tmp_path):
    lab, archive, reader = (tmp_path / f"{name}.sqlite" for name in ("lab", "archive", "reader"))
    complete(lab, tmp_path, TINY | {"tags": ["thesis"]})
    difdb.lock("small", db=lab)
    history = difdb.show("small", "history", db=lab)
    difdb.copy("small", db=lab, to=archive)
    with open_database(archive) as database, database.writing() as connection:
        remove_people(connection)
    for target in (reader, lab):
        difdb.copy("small", db=archive, to=target)
        assert (status_of(target)["locked"], status_of(target)["tags"]) == (True, "thesis")
        assert "locked" in difdb.show("small", db=target).column("part")
    assert difdb.show("small", "history", db=lab) == history


@pytest.mark.parametrize("change", ["lock", "exclude", "claim"])
def test_what_was_forced_in_a_copy_must_be_forced_into_the_lab_too(member, tmp_path, change):
    lab, laptop = member("ann", tmp_path / "lab.sqlite"), tmp_path / "laptop.sqlite"
    register(lab, tmp_path, TINY)
    difdb.copy("small", db=lab, to=laptop)
    getattr(difdb, change)("small", db=member("bob", laptop), force=True)
    with pytest.raises(difdb.ConflictError, match="belongs to ann"):
        difdb.copy("small", db=laptop, to=lab)
    difdb.copy("small", db=laptop, to=lab, force=True)
    assert status_of(lab) == status_of(laptop)
