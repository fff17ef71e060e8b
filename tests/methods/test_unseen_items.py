"""Items that some group or category never saw."""

from dataclasses import replace

import numpy as np
import pytest

import difdb
from difdb.methods.unadministered import without_unadministered
from difdb.model.statistics import ItemStatistics, Status
from tests.methods.covariates.data import assert_holds_alpha
from tests.methods.references import run
from tests.methods.samples import flags, simulate


def unseen(sizes, group, items=(0,), sets=1, **more):
    data = simulate(1, sets, sizes, 7, **more)
    data.responses[np.ix_(range(sets), data.groups == group, items)] = -1
    return replace(data, has_missing=True)


@pytest.mark.parametrize("group", [0, 1, 2])
def test_mnlfa_has_the_likelihood_ratio_test_of_the_groups_that_saw_the_item(group):
    data = unseen((300, 300, 300), group)
    ours, theirs = run(data, "mnlfa", model="2pl"), run(data, "irt_lrt", model="2pl")
    assert ours.df[0].tolist() == theirs.df[0].tolist() == [2] + [4] * 6
    np.testing.assert_allclose(ours.statistic, theirs.statistic, atol=0.01)
    has_effect = ~np.isnan(ours.estimates["d_group"][0, :, 0])
    assert has_effect.tolist() == [group == 2, group == 1]
    assert np.isnan(ours.estimates["d"][0, 0]) == (group == 0)
    assert run(data, "mnlfa", model="2pl", test="wald").df[0, 0] == 2


@pytest.mark.parametrize("group", [0, 1])
@pytest.mark.parametrize(
    ("method", "options"),
    [
        *((method, {}) for method in ("mnlfa", "lasso", "score_test", "logistic", "drf")),
        ("score_test", {"classic": True}),
    ],
)
def test_an_item_of_one_group_has_no_test(method, options, group):
    found = run(unseen((300, 300), group), method, **options)
    assert found.status[0].tolist() == [Status.EMPTY_GROUP] + [Status.OK] * 6
    assert np.isnan(found.statistic[0, 0])


def test_anchors_that_a_group_never_saw_link_nothing():
    data = unseen((300, 300, 300), 2, items=(0, 1))
    found = run(data, "mnlfa", anchors=[1, 2])
    assert (found.status[0, 2:] == Status.NO_ANCHORS).all() and not found.test_estimates


def test_a_covariate_that_repeats_another_adds_no_terms():
    data = simulate(1, 1, (300, 300), 6)
    twice = replace(data, covariates={"focal": 1.0 * data.groups[None]})
    found = run(twice, "mnlfa", covariates=["group", "focal"])
    np.testing.assert_allclose(found.p_value, run(data, "mnlfa").p_value, atol=1e-3)
    assert np.isnan(found.test_estimates["mean_group"]).all()


@pytest.mark.parametrize("classic", [False, True])
def test_the_score_test_compares_the_groups_that_saw_the_item(classic):
    found = run(unseen((300, 300, 300), 2, (0, 1, 2), sets=100), "score_test", classic=classic)
    assert (found.df == [2] * 3 + [4] * 4).all()
    assert_holds_alpha(flags(found)[:, :3])
    assert found.statistic[:, :3].mean() == pytest.approx(2, abs=0.4)
    assert np.isnan(found.test_estimates["whole_test"]).all()


def run_study(db, analyses, **booklets):
    groups = {name: {"size": 300} for name in ("reference", "north", "south")}
    for name, own in booklets.items():
        groups[name]["booklets"] = own
    design = {
        "name": "booklets",
        "seed": 1,
        "replications": 2,
        "groups": groups,
        "booklets": {"first": [1, 2, 3, 4, 5, 6], "second": [3, 4, 5, 6, 7, 8]},
        "test": {"scale": 1.7, "count": 8, "b": {"from": -1, "to": 1}},
        "analyses": analyses,
    }
    difdb.register(design, db=db)
    difdb.run(db=db, workers=1)


@pytest.mark.parametrize(
    ("booklets", "north", "south", "among_some", "among_all"),
    [
        ({"south": ["first"]}, 8, 6, 8, 6),
        ({"reference": ["first"]}, 6, 6, 8, 6),
        ({"north": ["first"], "south": ["first"]}, 6, 6, 6, 6),
    ],
)
def test_rates_leave_out_what_the_booklets_rule_out(
    tmp_path, booklets, north, south, among_some, among_all
):
    db = tmp_path / "a.sqlite"
    by_group = {x: {"method": x, "per_group": True} for x in ("mh", "irt_lrt", "mnlfa", "drf")}
    overall = {"some": {"method": "irt_lrt"}, "all": {"method": "gmh"}}
    run_study(db, by_group | overall, **booklets)
    rows = [*difdb.rates(db=db, by="group", analysis=list(by_group))]
    assert len(rows) == 8
    for row in rows:
        assert (row["tests"], row["undefined"]) == (
            2 * {"north": north, "south": south}[row["group"]],
            0,
        )
    rows = difdb.rates(db=db, analysis=list(overall))
    counts = {row["analysis"]: (row["tests"], row["undefined"]) for row in rows}
    assert counts == {"some": (2 * among_some, 0), "all": (2 * among_all, 0)}


def test_an_item_that_one_group_alone_got_is_not_tested_whatever_the_method_says():
    claimed = ItemStatistics(np.zeros((1, 3), np.uint8), np.ones((1, 3)))
    administered = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1]], bool)
    found = without_unadministered(claimed, administered)
    assert found.status[0].tolist() == [Status.OK, Status.NOT_TESTED, Status.NOT_TESTED]
    assert np.isnan(found.statistic[0, 1:]).all()
