import numpy as np
import pytest

from difdb.design import load_design
from difdb.simulate import generate
from tests.design.designs import condition, load, uniform, write
from tests.simulate.theory import assert_mean, assert_share

TEN = {"scale": 1, "count": 10, "a": 1.5, "b": 0.5, "c": 0.2}
THREE_GROUPS = {"reference": {}, "east": {}, "west": {}}


def shifts(*entries, test=TEN, **changes):
    return condition(test=test, dif=list(entries), **changes).test.truth.b_difference[0]


@pytest.mark.parametrize(
    ("choice", "positions"),
    [
        ({"items": [7, "2"]}, [2, 7]),
        ({"count": 3}, [1, 2, 3]),
        ({"count": 2, "at": "last"}, [9, 10]),
        ({"count": 2, "at": "spread"}, [3, 8]),
        ({"share": 0.25}, [1, 2, 3]),
        ({"share": 0.35, "at": "last"}, [7, 8, 9, 10]),
    ],
)
def test_items_are_chosen_by_list_count_or_share(choice, positions):
    own = condition(test=TEN, dif=[choice | {"b": 1}])
    assert (np.flatnonzero(own.test.is_dif) + 1).tolist() == positions
    assert own.dif_item_share == len(positions) / 10
    assert own.key == condition(test=TEN, dif=[{"items": positions, "b": 1.0}]).key


def test_a_block_narrows_the_choice():
    test = {"scale": 1, "blocks": {"core": {"count": 2, "b": 0}, "own": {"count": 4, "b": 0}}}
    for choice, expected in [
        ({}, [1] * 4),
        ({"items": [2]}, [0, 1, 0, 0]),
        ({"share": 0.5}, [1, 1, 0, 0]),
    ]:
        assert shifts({"block": "own", "b": 1} | choice, test=test).tolist() == [[0, 0, *expected]]


def test_counted_entries_take_different_items_even_beside_one_of_size_zero():
    entries = {"count": 2, "b": 0}, {"count": 2, "b": 2}, {"items": [3], "b": 3}
    assert shifts(*entries).tolist() == [[0, 0, 3, 2, 2, 0, 0, 0, 0, 0]]


def test_a_ratio_applies_before_a_shift_and_listed_entries_add_up():
    first = {"items": [1], "a_ratio": 2, "a": 0.1, "b_ratio": -1, "c_ratio": 0.5, "c": 0.05}
    parameters = condition(test=TEN, dif=[first, {"items": [1], "b": 0.2}]).test.parameters
    assert [each[0, :, 0].tolist() for each in (parameters.a, parameters.b, parameters.c)] == [
        [1.5, 3.1],
        [0.5, -0.3],
        [0.2, 0.15],
    ]


def test_thresholds_change_one_by_one_or_all_at_once():
    test = {"scale": 1, "count": 3, "model": "grm", "thresholds": [-1, 2]}
    dif = [
        {"items": [1], "thresholds": [0, 0.5]},
        {"items": [2], "thresholds_ratio": [2, 1]},
        {"items": [3], "b": 0.5},
    ]
    own = condition(test=test, dif=dif).test
    assert own.parameters.thresholds[0, 1].tolist() == [[-1, 2.5], [-2, 2], [-0.5, 2.5]]
    assert own.truth.b_difference.tolist() == [[[0.25, -0.5, 0.5]]]


def test_a_list_of_sizes_follows_the_items_and_repeats():
    assert shifts({"items": [4, 1, 2, 3], "b": [0.2, -0.35]})[0, :5].tolist() == [
        -0.35,
        0.2,
        -0.35,
        0.2,
        0,
    ]


def test_balanced_dif_alternates_shifts_ratios_and_targets():
    dif = [
        {"count": 2, "b": 0.4, "a_ratio": 2, "balanced": True},
        {"count": 2, "area": 0.4, "balanced": True},
    ]
    own = condition(test=TEN, dif=dif).test
    assert own.parameters.a[0, 1, :2].tolist() == [3, 0.75]
    assert own.truth.b_difference[0, 0, :4].tolist() == [0.4, -0.4, 0.5, -0.5]


def test_a_full_table_sets_the_focal_parameters_by_name_or_in_order(tmp_path):
    (tmp_path / "focal.csv").write_text("item,a,b\n3,2,\n1,1.5,0.9\n2,1.5,0.5\n", encoding="utf-8")
    test = TEN | {"count": 3}
    by_name = load_design(write(tmp_path, test=test, dif=[{"table": "focal.csv"}])).conditions[0]
    in_order = condition(test=test, dif=[{"table": [{"b": 0.9}, {}, {"a": 2, "d": -1}]}])
    for own in (by_name.test, in_order.test):
        assert own.parameters.a[0, 1].tolist() == [1.5, 1.5, 2]
        assert own.parameters.b[0, 1].tolist() == [0.9, 0.5, 0.5]
        assert own.truth.dif_type.tolist() == [[[1, 0, 2]]]


def test_each_focal_group_has_its_own_differences():
    dif = [{"count": 1, "groups": ["west"], "b": 1}, {"count": 2, "groups": ["east"], "b": -1}]
    own = condition(test=TEN | {"count": 3}, groups=THREE_GROUPS, dif=dif).test
    assert own.truth.b_difference.tolist() == [[[-1, -1, 0], [1, 0, 0]]]
    assert own.is_dif.tolist() == [[True, True, False]]


@pytest.mark.parametrize(("drawn", "choices"), [("study", 1), ("condition", 2), ("replication", 6)])
def test_random_positions_are_drawn_when_the_design_says(drawn, choices):
    dif = [{"count": 10, "at": "random", "drawn": drawn, "b": 1}]
    study = load(factors={"n": [50, 60]}, sizes="$n", test=TEN | {"count": 40}, dif=dif)
    chosen = np.concatenate([generate(x, [1, 2, 3]).forms[0].is_dif for x in study.conditions])
    assert (chosen.sum(axis=1) == 10).all()
    assert len(np.unique(chosen, axis=0)) == choices
    assert {each.dif_item_share for each in study.conditions} == {0.25}


def test_dif_drawn_once_in_a_block_stays_when_another_block_grows():
    blocks = {"core": {"count": "$length", "b": 0}, "own": {"count": 8, "b": 0}}
    dif = [{"block": "own", "count": 3, "at": "random", "b": uniform(0, 1), "drawn": "study"}]
    study = load(factors={"length": [2, 9]}, test={"scale": 1, "blocks": blocks}, dif=dif)
    short, long = (x.test.truth.b_difference[0, 0, -8:].tolist() for x in study.conditions)
    assert short == long
    assert len(set(short)) == 4


def test_random_entries_spread_evenly_over_the_items_that_are_free():
    random = {"at": "random", "drawn": "replication"}
    dif = [
        random | {"count": 2, "b": uniform(1, 2)},
        random | {"count": 3, "a": 1},
        {"items": [1, 2], "c": 0.1},
    ]
    truth = generate(condition(sizes=2, test=TEN, dif=dif), range(1, 3001)).tests.truth
    assert (np.sort(truth.dif_type[:, 0]) == [0, 0, 0, 1, 1, 2, 2, 2, 3, 3]).all()
    for item in range(2, 10):
        assert_share(truth.dif_type[:, 0, item] == 1, 2 / 8)
    assert_mean(truth.b_difference[truth.dif_type == 1], 1.5)


@pytest.mark.parametrize(
    "entry",
    [
        {"items": [1], "b": 0, "a_ratio": 1},
        {"items": [], "b": 1},
        {"share": 0, "b": 1},
        {"count": 2, "area": 0, "by": "a"},
        {"count": 2, "p_difference": [0, 0], "at": "random", "drawn": "replication"},
    ],
)
def test_a_size_of_zero_is_the_condition_without_dif(entry):
    assert condition(dif=[entry]).key == condition().key
