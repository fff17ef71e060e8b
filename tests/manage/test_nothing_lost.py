"""Commands that meet another's work: a name that is taken, a file, or a deletion under way."""

import pytest

import difdb
from difdb.manage import audit, copying
from tests.manage.test_merging import copy, with_sizes
from tests.postgres import running_server
from tests.studies import complete, one, register, snapshot

SCENARIO = difdb.Scenario("mh", b_difference=1.5, test_length=6)


def test_a_plan_takes_nothing_from_a_stored_study(tmp_path):
    db = tmp_path / "lab.sqlite"
    asked = {"design": SCENARIO, "db": db, "name": "ours", "replications": 60, "sizes": (50, 100)}
    register(db, tmp_path, with_sizes(40))
    difdb.plan(**asked)
    before = db.read_bytes()
    for change in (
        {"name": "small"},
        {"replications": 50},
        {"alpha": 0.01},
        {"design": difdb.Scenario("logistic", b_difference=1.5, test_length=6)},
        {"design": difdb.Scenario("mh", b_difference=1, test_length=6)},
    ):
        with pytest.raises(difdb.ConflictError, match="it is not this plan"):
            difdb.plan(**asked | change)
    assert db.read_bytes() == before
    difdb.plan(**asked | {"replications": 70})
    assert set(difdb.rates("ours", db=db, by="n").column("replications")) == {70}


def test_no_export_or_report_replaces_a_database(tmp_path):
    db, other = tmp_path / "results.csv", tmp_path / "lab.html"
    complete(db, tmp_path, with_sizes(40))
    copy(db, other)
    rows = snapshot(db)
    with pytest.raises(difdb.InputError, match="is a database"):
        difdb.export("small", db, db=db, overwrite=True)
    with pytest.raises(difdb.InputError, match="is a database"):
        difdb.write_report("small", other, db=db, overwrite=True)
    assert snapshot(db) == snapshot(other) == rows


def delete_before(monkeypatch, module, function, db):
    """Have a colleague delete the study just before this step of a command."""
    step = getattr(module, function)

    def delete_first(*arguments):
        difdb.delete("small", db=db)
        return step(*arguments)

    monkeypatch.setattr(module, function, delete_first)


@pytest.mark.parametrize("deleted", ["source", "target"])
def test_a_copy_that_meets_a_deletion_says_so(db, tmp_path, monkeypatch, deleted):
    laptop = tmp_path / "laptop.sqlite"
    source, target = (db, laptop) if deleted == "source" else (laptop, db)
    complete(source, tmp_path, with_sizes(40))
    delete_before(monkeypatch, copying, "_read_after", db)
    with pytest.raises(difdb.InputError, match="has just been deleted"):
        copy(source, target)
    assert len(difdb.db_check(db=db)) == len(difdb.db_check(db=laptop)) == 0


def test_an_audit_that_meets_a_deletion_says_so(db, tmp_path, monkeypatch):
    complete(db, tmp_path, with_sizes(40))
    delete_before(monkeypatch, audit, "check_results", db)
    with pytest.raises(difdb.InputError, match="has just been deleted"):
        difdb.verify("small", db=db)


@pytest.mark.slow
def test_a_copy_of_many_conditions_needs_few_locks(tmp_path):
    laptop = tmp_path / "laptop.sqlite"
    complete(laptop, tmp_path, with_sizes(*range(10, 1210), replications=1))
    with running_server(
        "-c fsync=off -c max_locks_per_transaction=10 -c max_connections=10"
    ) as server:
        db = server.new_database()
        assert copy(laptop, db) == one(db, "SELECT COUNT(*) FROM outcomes") == 1200
