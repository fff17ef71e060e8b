import io

import pandas
import pytest

import difdb
from tests.cli.in_process import printed
from tests.commands import difdb_command
from tests.manage.lab import TINY
from tests.studies import complete, one, rate_rows, tamper

FIRST = "(SELECT MIN(id) FROM outcomes)"


def test_an_untouched_study_verifies(db, tmp_path):
    complete(db, tmp_path)
    for sample, count in ((None, 72), (10, 10)):
        found = difdb.verify("small", db=db, sample=sample)
        assert len(found) == 0 and f"{count} regenerated" in found.notes[0]


@pytest.mark.parametrize(
    ("change", "check", "words"),
    [
        (f"UPDATE statistics SET statistic = 9 WHERE outcome_id = {FIRST}", "statistic", "as 9,"),
        ("UPDATE replications SET checksum = 1 WHERE replication = 4", "checksum", "responses"),
        ("UPDATE tallies SET flagged = flagged + 1", "tally", "flagged among"),
        ("UPDATE item_tallies SET tests = 9 WHERE position = 3", "tally", "tests at position 3"),
        ("UPDATE progress SET done = 3", "progress", "3 replications are counted"),
        ("UPDATE focal_items SET p_difference = 0.5", "design", "p_difference"),
        ("UPDATE items SET p_difference = 0.5 WHERE position = 1", "design", "p_difference"),
        ("UPDATE items SET p_difference = 0.5 WHERE position = 2", "design", "p_difference"),
        (f"DELETE FROM statistics WHERE outcome_id = {FIRST} AND position = 2", "reference", "row"),
        ("DELETE FROM replications WHERE replication = 2", "reference", "replication is missing"),
        ("DELETE FROM items WHERE position = 8", "reference", "items of its test"),
    ],
)
def test_a_change_by_hand_is_named(db, tmp_path, change, check, words):
    complete(db, tmp_path, TINY | {"replications": 4})
    tamper(db, change)
    found = difdb.verify("small", db=db, sample=None)
    assert any(row["check"] == check and words in row["detail"] for row in found), found.rows


def test_the_command_exits_1_and_its_advice_mends_the_study(tmp_path):
    db = tmp_path / "difdb.sqlite"
    complete(db, tmp_path)
    rates = rate_rows(db)
    tamper(db, f"UPDATE statistics SET p_value = 0 WHERE outcome_id = {FIRST} AND position = 3")
    done = difdb_command("verify", "small", "--all", cwd=tmp_path, expect=1)
    assert "p_value is stored as 0," in done.stdout
    difdb.run("small", db=db, recompute=["mh"])
    assert len(difdb.verify("small", db=db, sample=None)) == 0 and rate_rows(db) == rates


def test_results_are_not_added_to_responses_that_have_changed(db, tmp_path):
    complete(db, tmp_path, {"analyses.lr": None})
    tamper(db, "UPDATE items SET b = b + 1")
    with pytest.raises(difdb.DifdbError, match="other responses"):
        complete(db, tmp_path)
    assert one(db, "SELECT COUNT(*) FROM results WHERE analysis = 'lr'") == 0


def test_written_responses_give_the_stored_statistic_in_statsmodels(tmp_path):
    from statsmodels.formula.api import logit

    db = tmp_path / "difdb.sqlite"
    complete(db, tmp_path)
    where = "n = 90 and dif_size = 0.9 and share = 2"
    written = printed("responses", "small", "--where", where, "--replication", 7, "--db", db)
    data = pandas.read_csv(io.StringIO(written))
    assert data["group"].value_counts().to_dict() == {"reference": 90, "focal": 90}
    data = data.assign(score=data.iloc[:, 1:].sum(axis=1), y=data.iloc[:, 2])
    small, large = (
        logit(each, data).fit(disp=0).llf for each in ("y ~ score", "y ~ score * group")
    )
    [condition] = set(difdb.rates(db=db, by="condition_id", where=where).column("condition_id"))
    query = f"""SELECT statistic FROM results
        WHERE condition_id = {condition} AND replication = 7 AND analysis = 'lr' AND position = 2"""
    assert one(db, query) == pytest.approx(2 * (large - small), abs=1e-6)


def test_responses_need_one_condition_and_a_replication_that_exists(tmp_path):
    db = tmp_path / "difdb.sqlite"
    complete(db, tmp_path, {"replications": 2})
    with pytest.raises(difdb.InputError, match="3 conditions of 'small' match"):
        difdb.responses("small", db=db, where="n = 40")
    with pytest.raises(difdb.InputError, match="has 1 to 2"):
        difdb.responses("small", db=db, condition=1, replication=3)


def test_lost_statistics_are_not_exported_as_undefined(db, tmp_path):
    complete(db, tmp_path, {"replications": 2})
    tamper(db, f"DELETE FROM statistics WHERE outcome_id = {FIRST} AND position = 2")
    with pytest.raises(difdb.DatabaseError, match="statistics are missing"):
        difdb.export("small", tmp_path / "out.csv", db=db)


def test_an_infinite_effect_that_was_stored_without_a_class_shows_one_and_verifies(db, tmp_path):
    complete(db, tmp_path, {"replications": 3, "factors.dif_size": [4], "analyses.lr": None})
    tamper(db, "UPDATE statistics SET effect_class = NULL WHERE status = 5")
    query = "SELECT p_value, effect_class FROM results WHERE status = 'infinite_effect'"
    found = {(p <= 0.05, label) for p, label in difdb.sql(query, db=db).rows}
    assert found == {(True, "C"), (False, "A")}
    difdb.export("small", tmp_path / "out.csv", db=db)
    rows = pandas.read_csv(tmp_path / "out.csv").query("status == 'infinite_effect'")
    assert set(zip(rows["p_value"] <= 0.05, rows["effect_class"], strict=True)) == found
    assert len(difdb.verify("small", db=db, sample=None)) == 0
