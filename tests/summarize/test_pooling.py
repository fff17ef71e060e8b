"""Rates over several studies."""

import pandas
import pytest

import difdb
from tests.studies import complete, tamper
from tests.summarize import by_hand


def test_studies_pool_on_the_facts_of_their_conditions(lab):
    rows = pandas.concat(by_hand.results(lab, study, "mh") for study in by_hand.STUDIES)
    rows = rows.assign(hit=(rows["p_value"] <= 0.05) * 1.0, focal_n=rows["n"])
    found = difdb.rates(db=lab, pool=True, by="focal_n", analysis="mh")
    for row, part in by_hand.parts(found, rows, ["focal_n"]):
        expected = by_hand.mean_over_conditions(part, "hit", by_hand.replications_of(rows))
        assert (row["rate"], row["mcse"]) == expected
        assert (row["study"], row["studies"]) == ("pooled", "fixed forms redrawn")


@pytest.fixture(scope="module")
def namesakes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("namesakes")
    db = folder / "lab.sqlite"
    complete(db, folder, {"name": "one"})
    complete(db, folder, {"name": "two", "alphas": [0.2, 0.1]})
    other = {
        "analyses.mh.correct": False,
        "factors.share": None,
        "dif": [{"items": [1], "b": "$dif_size"}],
    }
    complete(db, folder, {"name": "three", **other})
    tamper(db, "UPDATE analyses SET method_version = 'old' WHERE name = 'lr' AND study_id = 1")
    return db


def test_analyses_that_share_only_a_name_are_not_pooled(namesakes):
    found = difdb.rates(db=namesakes, pool=True, where="kind = detection")
    behind = {row["studies"]: [] for row in found}
    for row in found:
        behind[row["studies"]].append(row["analysis"])
    assert behind.pop("one two") == ["mh (correct=true)", "either (mh.correct=true)"]
    assert behind.pop("three") == ["mh (correct=false)", "either (mh.correct=false)"]
    assert behind.pop("one three two") == ["low"]
    assert behind.pop("one") == ['lr (method_version="old")']
    assert list(behind) == ["three two"] and set(found.column("alpha")) == {0.2}


def test_a_factor_that_a_study_lacks_is_refused(namesakes):
    with pytest.raises(difdb.InputError, match="three has no factor 'share'"):
        difdb.rates(db=namesakes, pool=True, where="share = 1")
    assert len(difdb.rates("one", "two", db=namesakes, pool=True, by="share", analysis="mh")) == 4
