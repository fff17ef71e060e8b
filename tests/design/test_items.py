from collections import Counter

import numpy as np
import pytest

from difdb.design import load_design
from difdb.simulate import generate
from tests.design.designs import ITEMS, condition, load, uniform, write
from tests.simulate.theory import NORMAL, THETA, assert_proportions, chances

BANK = [{"item": f"bank{row}", "a": 1 + row / 100, "b": row / 10} for row in range(10)]


def items_of(**test):
    return condition(test={"scale": 1.7} | test).test


def from_file(tmp_path, text, **test):
    (tmp_path / "items.csv").write_text(text, encoding="utf-8")
    return load_design(write(tmp_path, test={"scale": 1.7, "items": "items.csv"} | test))


def test_a_file_a_list_and_a_grid_of_the_same_items_are_one_condition(tmp_path):
    text = "A;B\n" + "".join(f"{row['a']};{row['b']:.2f}\n".replace(".", ",") for row in ITEMS)
    grid = {"scale": 1.7, "grid": {"b": [-1, 0, 0.5, 1], "a": [0.8, 1.4]}, "c": 0}
    lists = {"scale": 1.7, "count": 8, "a": [0.8] * 4 + [1.4] * 4, "b": [-1, 0, 0.5, 1]}
    keys = {condition().key, condition(test=grid).key, condition(test=lists).key}
    assert keys == {from_file(tmp_path, text).conditions[0].key}


def test_one_file_can_hold_every_model_with_names_and_subtests(tmp_path):
    text = (
        "item,block,model,a,b,c,b1,b2,b3\n"
        "area,maths,,1.2,0.5,0.2,,,\n"
        "essay,writing,GRM,0.9,,,-1,0,2.5\n"
        "proof,maths,gpcm,1.1,,,1,0,\n"
        "quiz,maths,,1.5,-1,,,,\n"
    )
    (only,) = from_file(tmp_path, text).conditions
    test = only.test
    assert test.names == ("area", "essay", "proof", "quiz")
    assert test.blocks == ("maths", "writing", "maths", "maths")
    assert (only.model, test.models.tolist()) == ("mixed", [["3pl", "grm", "gpcm", "2pl"]])
    assert test.parameters.b[0, 0].tolist() == [0.5, 0.5, 0.5, -1]
    assert np.array_equal(test.parameters.c[0, 0], [0.2, np.nan, np.nan, 0], equal_nan=True)
    assert np.array_equal(test.parameters.thresholds[0, 1, 2], [1, 0, np.nan], equal_nan=True)


def test_slopes_and_intercepts_give_the_curves_that_they_describe(tmp_path):
    text = "model,a,d,d1,d2\n,2,1,,\ngrm,2,,1,-3\ngpcm,2,,1,-3\n"
    parameters = from_file(tmp_path, text, scale=1).conditions[0].test.parameters
    assert parameters.b[0, 0, 0] == -0.5
    assert parameters.thresholds[0, 0, 1].tolist() == [-0.5, 1.5]
    credit = {"a": 2, "model": "gpcm", "thresholds": parameters.thresholds[0, 0, 2]}
    weights = np.exp([0 * THETA, 2 * THETA + 1, 4 * THETA - 3])
    assert chances(credit, THETA, 1) @ NORMAL == pytest.approx(weights / weights.sum(0) @ NORMAL)


@pytest.mark.parametrize(
    ("keys", "model"), [({}, "1pl"), ({"a": [1, 2]}, "2pl"), ({"c": 0.2}, "3pl")]
)
def test_a_binary_model_is_named_for_the_parameters_given(keys, model):
    assert condition(test={"scale": 1, "count": 4, "b": 0} | keys).model == model


def test_blocks_join_in_order_and_an_empty_one_is_left_out():
    blocks = {
        "anchor": {"count": 2, "b": {"from": -1, "to": 1}},
        "none": {"count": 0, "b": 0},
        "studied": {"items": [{"item": "x", "b": 3}, {"b": 4}], "copies": 2, "count": 3},
    }
    test = items_of(blocks=blocks)
    assert test.names == ("anchor_1", "anchor_2", "x", "studied_2", "x_2")
    assert test.blocks == ("anchor",) * 2 + ("studied",) * 3
    assert test.parameters.b[0, 0].tolist() == [-1, 1, 3, 4, 3]


@pytest.mark.parametrize("source", [{"bank": BANK}, {"b": {"sd": 1}}, {"items": BANK}])
def test_a_longer_test_keeps_the_items_of_a_shorter_one(source):
    test = {"scale": 1, "count": "$length", "drawn": "study"} | source
    short, long = (
        x.test.parameters.b[0, 0] for x in load(factors={"length": [4, 9]}, test=test).conditions
    )
    assert len(set(long)) == 9
    assert short.tolist() == long[:4].tolist()


@pytest.mark.parametrize(("drawn", "tests"), [("study", 1), ("condition", 2), ("replication", 6)])
@pytest.mark.parametrize("source", [{"bank": BANK}, {"b": {"sd": 1}}], ids=["bank", "law"])
def test_items_are_drawn_when_the_design_says(source, drawn, tests):
    test = {"scale": 1, "count": 6, "drawn": drawn} | source
    study = load(factors={"n": [50, 60]}, sizes="$n", test=test)
    drawn_b = [generate(each, [1, 2, 3]).tests.parameters.b[:, 0] for each in study.conditions]
    assert len(np.unique(np.concatenate(drawn_b), axis=0)) == tests


def test_blocks_drawn_at_different_times_keep_apart():
    times = ("study", "condition", "replication")
    blocks = {drawn: {"bank": BANK, "count": 4, "drawn": drawn} for drawn in times}
    study = load(factors={"n": [50, 60]}, sizes="$n", test={"scale": 1, "blocks": blocks})
    sources = np.concatenate([generate(each, [1, 2]).tests.sources for each in study.conditions])
    assert [len(np.unique(part, axis=0)) for part in np.split(sources, 3, axis=1)] == [1, 2, 4]


def test_what_is_drawn_once_depends_on_the_name_seed_and_block_alone():
    def core(others=None, block="core", **changes):
        blocks = (others or {}) | {block: {"count": 5, "b": {"sd": 1}, "drawn": "study"}}
        return tuple(
            condition(test={"scale": 1, "blocks": blocks}, **changes).test.parameters.b[0, 0, -5:]
        )

    assert core() == core({"more": {"count": 3, "b": {"sd": 1}, "drawn": "study"}}, sizes=99)
    assert len({core(), core(seed=2), core(name="other"), core(block="other")}) == 4


def test_a_bank_is_sampled_evenly_without_replacement_and_names_its_rows():
    own = condition(sizes=2, test={"scale": 1, "bank": BANK, "count": 3, "drawn": "replication"})
    tests = generate(own, range(1, 2001)).tests
    rows = np.char.lstrip(tests.sources, "bank").astype(int)
    assert np.array_equal(tests.parameters.b[:, 0], rows / 10)
    assert np.allclose(tests.parameters.a[:, 0], 1 + rows / 100)
    assert (np.diff(np.sort(rows)) > 0).all()
    assert_proportions(np.bincount(rows[:, 2]), np.full(10, 0.1))


def test_drawn_thresholds_are_sorted_for_graded_items_only():
    def steps(model):
        test = items_of(count=30, model=model, thresholds=[{"sd": 1}] * 3, drawn="study")
        return test.parameters.thresholds[0, 0]

    assert np.array_equal(steps("grm"), np.sort(steps("gpcm")))
    assert not np.array_equal(steps("grm"), steps("gpcm"))


def test_parameters_of_one_block_are_drawn_independently():
    test = items_of(count=1000, a=uniform(1, 2), b=uniform(1, 2), drawn="study")
    correlation = np.corrcoef(test.parameters.a[0, 0], test.parameters.b[0, 0])[0, 1]
    assert abs(correlation) < 4.4 / np.sqrt(1000)


def test_mazors_grid_is_dealt_once_into_forms_beside_the_core():
    equal, unequal = load_design("mazor-1993").conditions
    test = equal.test
    assert (equal.form_count, equal.item_total) == (25, 1875)
    assert test.names == unequal.test.names
    layout = Counter(zip(test.forms, test.blocks, strict=True))
    assert {(block, count) for (_, block), count in layout.items()} == {
        ("core", 59),
        ("studied", 16),
    }
    core = np.array(test.blocks) == "core"
    assert len(np.unique(test.parameters.b[0, 0, core].reshape(25, 59), axis=0)) == 1
    assert not test.is_dif[0, core].any()
    columns = test.parameters.a, test.parameters.b, test.truth.a_difference, test.truth.b_difference
    assert len(set(zip(*(values[0, 0, ~core] for values in columns), strict=True))) == 400
    assert Counter(test.truth.dif_type[0, 0, ~core].tolist()) == {0: 20, 1: 60, 2: 80, 3: 240}
    assert len(set(test.parameters.a[0, 0, 59:75])) > 1
