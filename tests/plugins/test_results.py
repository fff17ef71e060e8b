"""What users' methods can ask for and return, and options as factors."""

import numpy as np
import pytest

import difdb
from difdb.design import load_design
from difdb.methods.own_results import read_result
from difdb.plugins.functions import own_functions
from tests.plugins.designs import ITEMS, column, complete, design, rows

THREE_GROUPS = {
    "groups": {"reference": {}, "east": {}, "west": {}},
    "dif": [{"items": [1], "b": 0.8, "groups": ["west"]}],
}


def test_estimates_of_every_kind_are_stored_in_their_places():
    kinds = {"whole": "test", "level": "group", "easiness": "item", "shift": "item_group"}

    @difdb.method(version="1", estimates=kinds, many_groups=True)
    def numbered(responses, groups):
        shift = 10 * np.arange(1, 3)[:, None] + np.arange(1, ITEMS + 1)
        found = {"whole": 7, "whole_se": 2, "whole_p": 0.25, "level": [0, 1, 2]}
        return found | {"easiness": np.arange(1, ITEMS + 1), "shift": shift, "shift_se": 2 * shift}

    complete(design("numbered", replications=1, **THREE_GROUPS))
    query = "SELECT name, item, group_name, value, se, p_value FROM estimates"
    found = rows(query)
    assert len(found) == 1 + 3 + ITEMS + 2 * ITEMS
    assert {
        ("whole", None, None, 7, 2, 0.25),
        ("level", None, "east", 1, None, None),
        ("easiness", "4", None, 4, None, None),
        ("shift", "3", "west", 23, 46, None),
    } <= set(found)
    assert set(column("SELECT status FROM results")) <= {"not_tested"}


def test_an_oracle_gets_the_truth_and_the_levels():
    names = ("size", "levels", "shift", "scale", "dif", "correlation")

    @difdb.method(version="1", estimates=dict.fromkeys(names, "test"))
    def oracle(responses, groups, traits, item_parameters, is_dif, levels, covariates=None):
        assert covariates is None
        return {
            "size": levels["n"],
            "levels": len(levels),
            "shift": np.diff(item_parameters["b"][:, 0])[0],
            "scale": item_parameters["scale"],
            "dif": is_dif.sum(),
            "correlation": np.corrcoef(traits[:, 0], responses.sum(axis=1))[0, 1],
        }

    factors = {"n": [200], "size": [0, 0.5], "count": [1, 2]}
    dif = [{"count": "$count", "b": "$size"}]
    complete(design("oracle", replications=1, factors=factors, sizes="$n", dif=dif))

    def found(name):
        return column(f"SELECT value FROM estimates WHERE name = '{name}' ORDER BY condition_id")

    assert found("size") == [200] * 3 and found("scale") == [1.7] * 3
    assert found("levels") == [2, 3, 3]  # both counts share the condition without DIF
    assert found("shift") == [0, 0.5, 0.5] and found("dif") == [0, 1, 2]
    assert min(found("correlation")) > 0.6


def test_asking_for_what_the_data_lack_is_explained():
    @difdb.method(version="1")
    def needy(responses, groups, covariates):
        return {}

    with pytest.raises(difdb.InputError, match="asks for covariates, which these data lack"):
        complete(design("needy"))


def test_chosen_anchors_count_in_no_rate():
    @difdb.method(version="1")
    def flags_all(responses, groups, levels=3):
        assert levels == 3  # with a default it is an option
        return {"p_value": np.zeros(ITEMS), "not_tested": np.arange(ITEMS) >= 3}

    complete(design("flags_all"))
    assert sorted(difdb.rates().column("tests")) == [8, 2 * 8]


def test_each_groups_tests_are_scored_against_its_own_truth():
    @difdb.method(version="1", per_group=True)
    def compares_east(responses, groups):
        untested = np.array([[False], [True]]).repeat(ITEMS, axis=1)
        return {"p_value": np.tile([0, 1, 1, 1, 1], (2, 1)), "not_tested": untested}

    complete(design("compares_east", **THREE_GROUPS))
    [row] = [each for each in difdb.rates() if each["tests"]]
    assert (row["kind"], row["flagged"], row["tests"]) == ("false_positive", 8, 8 * ITEMS)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ({"gap": 1}, "declares the estimate 'shift', and did not return it"),
        ({"gap": [1, 2], "shift": None}, "gap with 2 values; it needs one value"),
        ({"gap": 1, "shift": np.ones((4, 3))}, "4 x 3 values; it needs 3 x 4 values or 2 x 4"),
        ({"gap": 1, "gap_p": 2, "shift": None}, "gap_p outside 0 to 1"),
        ({"gap": 1, "gap_se": -1, "shift": None}, "negative gap_se"),
        ({"gap": 1, "shift": None, "gap_sd": 1}, "Did you mean 'gap_se'"),
        ({"gap": 1, "shift": None, "effect": np.ones(4)}, "must return a dict with 'p_value'"),
    ],
)
def test_a_malformed_estimate_is_explained(returned, message):
    estimates = {"gap": "test", "shift": "item_group"}
    difdb.method(version="1", name="mine", estimates=estimates)(lambda responses, groups: None)
    with pytest.raises(difdb.InputError, match=message):
        read_result(own_functions()["method", "mine"], returned, 3, 4)


@pytest.mark.parametrize(
    "estimates", [{"gap": "items"}, {"gap_se": "test"}, {"effect": "item"}, {"a b": "test"}]
)
def test_a_faulty_declaration_is_refused(estimates):
    with pytest.raises(difdb.InputError, match="declare"):
        difdb.method(version="1", name="mine", estimates=estimates)(lambda responses, groups: None)


def test_a_factor_of_analyses_gives_what_writing_them_out_gives():
    written = {
        f"mh.k-{str(value).lower()}": {"method": "mh", "correct": value} for value in (True, False)
    }
    complete(design(analyses=written), db="written.sqlite")
    given = design({"method": "mh", "correct": "$k"}, factors={"k": [True]})
    complete(given)
    assert complete(given | {"factors": {"k": [True, False]}}).computed == 8
    query = "SELECT analysis, replication, item, statistic FROM results ORDER BY 1, 2, 3"
    assert rows(query) == rows(query, "written.sqlite")
    assert set(difdb.rates(by="k").column("k")) == {"true", "false"}
    assert set(difdb.rates(where="k = false").column("analysis")) == {"mh.k-false"}


def test_rules_crossing_and_labels_follow_the_factors_of_analyses():
    given = design(
        "logistic",
        {"method": "mh", "purify": "$pure", "sample": "$part"},
        factors={"pure": [False, True], "part": ["all", "low"]},
        crossing={"exclude": [{"pure": True, "part": "low"}]},
        rules={"both": {"all": ["mh", "logistic"]}},
        labels={"analyses": {"mh": "MH"}, "levels": {"pure": {"true": "yes"}}},
    )
    study = load_design(given)
    endings = [".pure-false.part-all", ".pure-false.part-low", ".pure-true.part-all"]
    assert [each.name for each in study.analyses] == ["logistic", *(f"mh{x}" for x in endings)]
    assert [each.members for each in study.rules] == [(f"mh{x}", "logistic") for x in endings]
    assert len(study.cells) == 1 and "MH (pure = yes, part = all)" in study.document


def test_an_option_follows_a_factor_that_shapes_the_data():
    levels = {"one": {"dif": [1], "anchors": [4, 5]}, "two": {"dif": [1, 2], "anchors": [3, 4, 5]}}
    given = design(
        {"method": "mh", "anchors": "$case.anchors"},
        factors={"case": levels},
        dif=[{"items": "$case.dif", "b": 0.8}],
    )
    complete(given)
    query = """SELECT DISTINCT condition_id, position FROM results WHERE status = 'not_tested'
        ORDER BY 1, 2"""
    assert rows(query) == [(1, 4), (1, 5), (2, 3), (2, 4), (2, 5)]
    assert len(difdb.verify("own", workers=1)) == 0
    difdb.show_design("own", out="stored.toml")
    assert difdb.register("stored.toml").changes == difdb.register(given).changes == ()

    with pytest.raises(difdb.InputError, match="same data, and would give mh different options"):
        load_design(given | {"dif": [{"items": "$case.dif", "b": 0}]})
    levels["two"]["anchors"] = [9]
    with pytest.raises(difdb.InputError, match=r"anchors has position 9.*case = two"):
        load_design(given)
