"""The check of null distributions."""

import numpy as np
import pytest
from scipy import stats

import difdb
from difdb.summarize.nulls import uniformity
from tests.studies import complete
from tests.summarize import by_hand


@difdb.method(version="1")
def in_step(responses, groups, rng):
    """Uniform p-values, the same for every item of a data set."""
    p_value = np.full(responses.shape[1], rng.random())
    return {"statistic": p_value, "p_value": p_value}


def test_distances_and_p_values_are_scipys():
    values = np.sort(np.random.default_rng(1).random(300) ** 1.3)
    count, distance, p_value, liberal, conservative, verdict = uniformity(values)
    both, above, below = (
        stats.kstest(values, "uniform", alternative=side, method="exact")
        for side in ("two-sided", "greater", "less")
    )
    assert (count, verdict) == (300, "liberal")
    assert (distance, p_value) == pytest.approx((both.statistic, both.pvalue), rel=1e-5)
    assert (liberal, conservative) == pytest.approx((above.pvalue, below.pvalue))


@pytest.mark.parametrize(
    ("study", "name"), [("forms", "coin"), ("redrawn", "lr"), ("fixed", "anchored")]
)
def test_one_tested_item_without_dif_is_taken_from_each_data_set(lab, study, name):
    rows = by_hand.results(lab, study, name).query("kind == 'false_positive'")
    rows = rows.dropna(subset="p_value")
    found = difdb.null_check(study, db=lab, analysis=name, by="condition_id")
    assert len(found.tests) == 4
    for row in found.tests:
        own = rows[rows["condition_id"] == row["condition_id"]]
        points = [x for x in found.quantiles if x["condition_id"] == row["condition_id"]]
        assert row["values"] == len(points) == own.groupby(["replication", "form"]).ngroups
        taken = own[own["p_value"].isin([x["observed"] for x in points])]
        assert taken.groupby(["replication", "form"]).ngroups == row["values"]
        if study == "fixed":  # the same items are there each time, and take turns
            assert set(taken["position"]) == set(own["position"])
        assert points[0]["band_high"] == pytest.approx(1 - 0.025 ** (1 / row["values"]))


def test_dependent_items_raise_no_false_alarms_and_a_correction_is_not_called_liberal(tmp_path):
    conditions = 200
    design = {
        "replications": 40,
        "factors": {"n": list(range(30, 30 + conditions))},
        "analyses": {"in_step": {"method": "in_step"}, "mh": {"method": "mh"}},
        "dif": None,
        "rules": None,
    }
    complete(db := tmp_path / "null.sqlite", tmp_path, design)
    verdicts = difdb.null_check(db=db, by="n", analysis="in_step").tests.column("verdict")
    assert stats.binomtest(conditions - verdicts.count("fits"), conditions, 0.05).pvalue > 0.001
    [corrected] = difdb.null_check(db=db, analysis="mh", replications=10).tests
    assert (corrected["verdict"], corrected["values"]) == ("conservative", 10 * conditions)


def test_only_analyses_with_p_values_are_checked(sqlite_lab):
    verdicts = {x["analysis"]: x["verdict"] for x in difdb.null_check("fixed", db=sqlite_lab).tests}
    assert list(verdicts) == ["mh", "lr", "coin", "anchored"] and verdicts["coin"] == "liberal"
