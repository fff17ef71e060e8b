"""Measures of whole data sets, against pandas on the results view."""

import inspect
import json

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

import difdb
from difdb.report.rates_layout import paper_tables
from tests.commands import difdb_command
from tests.summarize.by_hand import mean_over_conditions, replications_of, results


def by_data_set(lab, study, analysis):
    query = f"""SELECT condition_id, replication, form, is_dif, p_value FROM results
        WHERE study = '{study}' AND analysis = '{analysis}' AND status <> 'not_tested'"""
    tests = difdb.sql(query, db=lab).to_pandas()
    tests["flagged"] = tests.p_value.astype(float) <= 0.05
    tests["false"] = tests.flagged & ~tests.is_dif.astype(bool)
    tests["wrong"] = tests.flagged != tests.is_dif.astype(bool)
    sums = tests.groupby(["condition_id", "replication", "form"])[
        ["flagged", "false", "wrong"]
    ].sum()
    return sums.assign(fdr=(sums.false / sums.flagged).fillna(0), all_right=sums.wrong == 0)


@pytest.mark.parametrize("study", ["fixed", "redrawn", "forms"])
@pytest.mark.parametrize("measure", ["fdr", "all_right"])
def test_a_measure_is_the_mean_over_data_sets_with_the_error_of_replications(lab, study, measure):
    by_replication = by_data_set(lab, study, "lr")[measure].groupby(level=[0, 1]).mean()
    by_condition = by_replication.groupby(level=0)
    [row] = difdb.rates(study, db=lab, analysis="lr", measure=measure)
    assert row["kind"] == measure
    assert row["rate"] == pytest.approx(by_condition.mean().mean())
    assert row["mcse"] == pytest.approx(np.sqrt((by_condition.sem() ** 2).sum()) / 4)
    assert row["flagged"] == by_data_set(lab, study, "lr").flagged.sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "fwe"}, "give one of fdr, auc, all_right"),
        ({"measure": "fdr", "bradley": "liberal"}, "--bradley cannot go with it"),
        ({"measure": "fdr", "where": "kind = detection"}, "Remove kind"),
        ({"measure": "auc", "alpha": 0.1}, "--alpha cannot go with it"),
        ({"size_adjusted": True, "adjust": "bh"}, "--adjust cannot go with it"),
        ({"size_adjusted": True, "measure": "fdr"}, "--measure cannot go with it"),
        ({"min_effect": []}, "empty list"),
        ({"mesure": "fdr"}, "Did you mean 'measure'"),
    ],
)
def test_what_cannot_go_with_a_measure_is_refused(sqlite_lab, options, message):
    with pytest.raises(difdb.InputError, match=message):
        difdb.rates(db=sqlite_lab, **options)


def test_help_shows_each_option_of_a_question():
    assert inspect.signature(difdb.rates).parameters["undefined"].default == "unflagged"
    assert "adjust: Adjust p-values" in difdb.compare.__doc__
    assert "pool" not in inspect.signature(difdb.compare).parameters


@pytest.mark.parametrize("study", ["fixed", "redrawn", "forms"])
@pytest.mark.parametrize("undefined", ["unflagged", "omit"])
def test_the_area_under_the_roc_curve_is_mann_and_whitneys(lab, study, undefined):
    tests = results(lab, study, "mh")
    tests = tests.dropna(subset="p_value") if undefined == "omit" else tests.fillna({"p_value": 2})

    def area(own):
        clean, dif = (own.p_value[own.is_dif == kind].astype(float) for kind in (False, True))
        pairs = len(clean) * len(dif)
        return mannwhitneyu(clean, dif, method="asymptotic").statistic / pairs if pairs else np.nan

    areas = tests.groupby(["condition_id", "replication", "form"])[["p_value", "is_dif"]].apply(
        area
    )
    areas = areas.rename("area").reset_index()
    [row] = difdb.rates(study, db=lab, analysis="mh", measure="auc", undefined=undefined)
    assert (row["rate"], row["mcse"]) == mean_over_conditions(areas, "area", replications_of(tests))
    assert (row["kind"], row["alpha"], row["flagged"]) == ("auc", None, None)


def test_what_has_no_p_value_has_no_area(sqlite_lab):
    found = difdb.rates(
        "fixed", db=sqlite_lab, analysis=["mh", "gap", "any(mh, lr)"], measure="auc"
    )
    assert found.column("analysis") == ["mh"]
    assert "fixed: gap is left out, as it has no p-value." in found.notes
    assert "fixed: any(mh, lr) is left out, as it has no p-value." in found.notes


def test_several_cutoffs_give_the_rows_of_each(sqlite_lab, tmp_path):
    asked = {"db": sqlite_lab, "analysis": ["mh", "lr"]}
    found = difdb.rates("fixed", min_effect={"mh": [1, 2]}, **asked)
    first, second = (difdb.rates("fixed", min_effect={"mh": cut}, **asked) for cut in (1, 2))
    assert list(found) == [*first, *(row for row in second if row["analysis"] == "mh")]
    (_, detection), _ = paper_tables(found, fit=False)
    assert detection.columns == ("mh, |effect| >= 1", "mh, |effect| >= 2", "lr .05")

    options = "fixed --analysis mh --analysis lr --min-effect mh=1 --min-effect mh=2 --format json"
    done = difdb_command("rates", *options.split(), "--db", sqlite_lab, cwd=tmp_path)
    assert json.loads(done.stdout) == list(found)
    with pytest.raises(difdb.InputError, match="Only `rates` takes several"):
        difdb.compare("fixed", "mh", "lr", db=sqlite_lab, min_effect=[1, 2])


def test_items_all_of_one_kind_have_no_area(sqlite_lab):
    assert len(difdb.rates("fixed", db=sqlite_lab, analysis="mh", measure="auc", by="item")) == 0
