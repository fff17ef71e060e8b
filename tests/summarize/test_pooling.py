"""Rates over several studies."""

from functools import partial

import pandas
import pytest

import difdb
from tests.studies import complete, register, tamper
from tests.summarize import by_hand


def test_studies_pool_on_the_facts_of_their_conditions(lab):
    rows = pandas.concat(by_hand.results(lab, study, "mh") for study in by_hand.STUDIES)
    rows = rows.assign(hit=(rows["p_value"] <= 0.05) * 1.0, focal_n=rows["n"])
    found = difdb.rates(db=lab, pool=True, fixed=True, by="focal_n", analysis="mh")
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


def test_options_that_make_no_difference_do_not_keep_analyses_apart(tmp_path):
    db, common = tmp_path / "lab.sqlite", {"rules": None, "replications": 1}
    complete(db, tmp_path, {**common, "name": "old", "analyses.mh.classic": True})
    # As it was stored before the option existed.
    tamper(db, "UPDATE analyses SET options = json_remove(options, '$.curve')")
    complete(db, tmp_path, {**common, "name": "new"})
    assert set(difdb.rates(db=db, pool=True).column("studies")) == {"new old"}
    complete(db, tmp_path, {**common, "name": "gaps", "groups.focal.missing": {"rate": 0.05}})
    assert set(difdb.rates(db=db, pool=True).column("studies")) == {"gaps new old"}
    changes = {"groups.focal.missing": {"rate": 0.05}, "analyses.mh.classic": True}
    complete(db, tmp_path, {**common, "name": "old-gaps", **changes})
    found = difdb.rates("gaps", "old-gaps", db=db, pool=True, analysis="mh")
    assert {row["analysis"]: row["studies"] for row in found} == {
        'mh (missing="estimate")': "gaps",
        'mh (missing="exclude")': "old-gaps",
    }


def test_a_named_study_is_never_dropped_in_silence(sqlite_lab, namesakes):
    asked = {"db": sqlite_lab, "analysis": "anchored"}
    for question in (partial(difdb.rates, pool=True), partial(difdb.regress, formula="rate ~ n")):
        with pytest.raises(difdb.InputError, match="forms has no part in the results of anchored"):
            question("fixed", "forms", **asked)
        for found in (question(**asked), question("fixed", "forms", db=sqlite_lab)):
            assert any("forms has no part in the results of anchored" in x for x in found.notes)
        found = question("fixed", "forms", db=sqlite_lab, where="block = studied")
        assert "fixed has no results that match, and is left out." in found.notes
    for question in (difdb.rates, lambda *x, **y: difdb.null_check(*x, **y).tests):
        with pytest.raises(difdb.InputError, match="three has no factor 'share'"):
            question("one", "three", db=namesakes, where="share <= 1")
        found = question(db=namesakes, where="share <= 1")
        assert "three has no factor 'share', and is left out." in found.notes


def test_a_regression_says_what_each_study_adds(sqlite_lab):
    found = difdb.regress(["fixed", "forms"], db=sqlite_lab, formula="rate ~ n", analysis="mh")
    assert "mh at 0.05: fitted to observations of fixed (4), forms (4)." in found.notes
    assert "fixed: the fit pools over dif_size." in found.notes


def halves(*totals):
    return {"factors.n": {str(total): total // 2 for total in totals}}


def impact(group):
    return {"factors.impact": [0, 1], f"groups.{group}.ability": {"mean": "$impact"}}


@pytest.mark.parametrize(
    ("factor", "first", "second", "message"),
    [
        ("n", {}, halves(40, 90), "is reference_n and focal_n in one, but is total_n in two"),
        ("n", {"factors.n": [50]}, halves(400), "but is total_n"),
        ("n", {}, {"factors.n": [60], "groups.reference.size": 500}, None),
        ("n", {"factors.n": {"S": 40, "L": 90}}, {"factors.n": {"S": 20, "L": 40}}, "at 'S' has"),
        ("impact", impact("focal"), impact("reference"), "is -ability_gap in one"),
        ("impact", impact("focal"), impact("focal") | {"factors.impact": [0]}, None),
        ("dif_size", {}, {"dif": [{"items": "$share", "a": "$dif_size"}]}, "sets dif.b in one"),
        ("dif_size", {}, {"factors.dif_size": [1]}, None),
    ],
)
def test_studies_pool_on_a_factor_only_if_it_means_the_same(
    tmp_path, factor, first, second, message
):
    db = tmp_path / "lab.sqlite"
    register(db, tmp_path, {"name": "one", **first})
    register(db, tmp_path, {"name": "two", **second})
    for question in (
        partial(difdb.rates, pool=True, by=factor),
        partial(difdb.regress, formula=f"rate ~ {factor}"),
    ):
        if message is None:
            assert "0% done" in question(db=db).notes[0]
        else:
            with pytest.raises(difdb.InputError, match=message):
                question(db=db)


def test_a_factor_that_a_study_lacks_is_refused(namesakes):
    with pytest.raises(difdb.InputError, match="three has no factor 'share'"):
        difdb.rates(db=namesakes, pool=True, where="share = 1")
    assert len(difdb.rates("one", "two", db=namesakes, pool=True, by="share", analysis="mh")) == 4


def test_options_that_follow_factors_pool_by_their_levels_and_not_by_the_factors_name(tmp_path):
    db = tmp_path / "lab.sqlite"
    for name, factor, levels in (("a", "j", [2, 3]), ("b", "k", [3, 2]), ("c", "j", [4, 5])):
        changes = {
            "name": name,
            "replications": 2,
            "factors": {"n": [40], factor: levels},
            "dif": [{"count": f"${factor}", "b": 0.5}],
            "analyses": {"mh": {"method": "mh", "purify": True, "purify_passes": f"${factor}"}},
            "rules": None,
        }
        complete(db, tmp_path, changes)
    pools = difdb.rates(db=db, pool=True, alpha=0.05, where="kind = detection")
    assert sorted(pools.column("studies")) == ["a b", "c"]
    assert difdb.rates("a", db=db, by="purify_passes").column("purify_passes")[0] == "varies with j"
