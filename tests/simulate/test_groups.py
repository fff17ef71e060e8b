import numpy as np
import pytest
from scipy import stats

from difdb import InputError
from difdb.model.datasets import MISSING
from difdb.simulate import generate
from tests.design.designs import ITEMS, condition, focal, load, uniform
from tests.simulate.observed import assert_correlation, assert_follows, listed, sample
from tests.simulate.theory import (
    assert_mean,
    assert_proportions,
    assert_share,
    chances,
    integrated_effects,
)

GMH = {"gmh": {"method": "gmh"}}


def countries(count, **keys):
    return {"groups": {"country": {"count": count, **keys}}, "analyses": GMH}


def described(one):
    return [tuple(vars(group).values()) for group in one.groups]


def test_200_groups_each_answer_their_own_items():
    ability = {"mean": {"from": -1, "to": 1}, "sd": uniform(0.7, 1.3), "drawn": "study"}
    entry = {"cell_share": 0.5, "groups": "all", "b": {"sd": 1}, "drawn": "replication"}
    data = sample(sizes=200, **countries(200, ability=ability), dif=[entry])
    truth, theta = data.truth, data.traits[0, :, 0]
    assert np.array_equal(np.bincount(data.groups), [200] * 200)
    assert truth.ability_means[0] == pytest.approx(np.linspace(-1, 1, 200))
    standard = (theta - truth.ability_means[0, data.groups]) / truth.ability_sds[0, data.groups]
    assert stats.kstest(standard, "norm").pvalue > 1e-5
    for item, row in enumerate(ITEMS):
        shift = truth.parameters.b[0, data.groups, item] - row["b"]
        assert_follows(data.responses[0, :, item], chances(row, theta - shift), shift)
    assert truth.shifted.sum() == 800
    assert np.array_equal(truth.shifted[0], truth.parameters.b[0] != [x["b"] for x in ITEMS])
    assert np.array_equal(truth.dif[0], truth.parameters.b[0] != truth.parameters.b[0, 0])


def test_a_table_of_groups_is_the_same_from_a_file_and_inline(tmp_path):
    text = "Country;N;mean;SD\nNA;374;-0,1;0,8\nKuwait;327;-0,4;1\nOman;483;0,2;1,1\n"
    (tmp_path / "groups.csv").write_text(text, encoding="utf-8")
    rows = [
        {"group": "NA", "size": 374, "mean": -0.1, "sd": 0.8},
        {"group": "Kuwait", "size": 327, "mean": -0.4},
    ]
    from_file = condition(sizes=None, **countries(2, table=str(tmp_path / "groups.csv")))
    assert described(from_file) == [("NA", 374, -0.1, 0.8), ("Kuwait", 327, -0.4, 1)]
    assert from_file.key == condition(sizes=None, **countries(2, table=rows)).key
    assert from_file.key != condition(sizes=None, **countries(2, table=rows[::-1])).key


def test_more_groups_keep_what_the_study_drew_for_fewer():
    keys = {"size": uniform(200, 2000) | {"drawn": "study"}}
    keys["ability"] = {"mean": {"sd": 0.5, "drawn": "study"}}
    few, many = load(sizes=None, factors={"k": [3, 9]}, **countries("$k", **keys)).conditions
    assert described(few) == described(many)[:3]
    assert len({group.size for group in many.groups}) == 9


def test_each_condition_draws_its_own_impact_and_is_described_by_it():
    groups = focal(ability={"mean": {"sd": 1, "drawn": "condition"}})
    entry = {"items": [1], "b": 0.5}
    study = load(factors={"n": [9000, 9001]}, sizes="$n", groups=groups, dif=[entry])
    assert len({one.groups[1].ability_mean for one in study.conditions}) == 2
    for one in study.conditions:
        mean, data = one.groups[1].ability_mean, generate(one, [1]).forms[0]
        assert_mean(data.traits[0, data.groups == 1, 0], mean)
        expected = integrated_effects(ITEMS[0], ITEMS[0] | {"b": -0.5}, mean)[0]
        assert one.test.truth.p_difference[0, 0, 0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("second", [{"p_difference": 0.05}, {"b": -0.3}], ids=["solved", "fixed"])
def test_each_replication_draws_its_impact_and_the_truth_follows(second):
    ability = {"mean": uniform(-1, 1), "sd": uniform(0.5, 1.5), "drawn": "replication"}
    entries = [{"items": [1], "b": 0.5}, {"items": [2]} | second]
    one = condition(sizes=100, groups=focal(ability=ability), dif=entries)
    data = generate(one, range(1, 301)).forms[0]
    truth = data.truth
    means, sds = truth.ability_means[:, 1], truth.ability_sds[:, 1]
    assert stats.kstest(means, stats.uniform(-1, 2).cdf).pvalue > 1e-5
    assert_correlation(means, sds, 0)
    standard = (data.traits[:, 100:, 0] - means[:, None]) / sds[:, None]
    assert stats.kstest(standard.ravel(), "norm").pvalue > 1e-5
    assert (truth.ability_means[:, 0] == 0).all()
    for row in 0, 299:
        for item in 0, 1:
            changed = ITEMS[item] | {"b": truth.parameters.b[row, 1, item]}
            expected = integrated_effects(ITEMS[item], changed, means[row], sds[row])[0]
            assert truth.effects.p_difference[row, 0, item] == pytest.approx(expected, abs=1e-6)
    assert (truth.effects.p_difference[:, 0, 1] == 0.05).all() == ("p_difference" in second)
    alone = generate(one, [300]).forms[0]
    assert (alone.responses[0] == data.responses[-1]).all()
    assert described(one)[1] == ("focal", 100, 0, 1)


@pytest.mark.parametrize(
    ("keys", "axis", "count"),
    [
        ({"cell_count": 7}, (1, 2), 7),
        ({"groups_per_item": 2}, 1, 2),
        ({"items_per_group": 3}, 2, 3),
    ],
)
def test_cells_are_drawn_evenly_among_the_items_and_groups_named(keys, axis, count):
    entry = keys | {"items": [2, 3, 5, 8], "b": 0.5, "drawn": "replication"}
    dif = generate(condition(sizes=2, **countries(6), dif=[entry]), range(500)).forms[0].truth.dif
    named = dif[:, 1:, [1, 2, 4, 7]]
    assert (named.sum(axis=axis) == count).all()
    assert named.sum() == dif.sum()
    assert_proportions(named.sum(axis=0).ravel(), np.full(20, 1 / 20))


@pytest.mark.parametrize("drawn", ["study", "condition", "replication"])
def test_two_entries_draw_different_cells(drawn):
    entries = [{"cell_share": 0.5, "drawn": drawn, key: 0.3, "balanced": True} for key in "ab"]
    truth = generate(condition(**countries(4), dif=entries), [1]).tests.truth
    assert np.bincount(truth.dif_type.ravel()).tolist() == [0, 12, 12]
    assert truth.b_difference.sum() == pytest.approx(0)


def test_a_table_of_changes_reaches_any_cell(tmp_path):
    text = "item,group,a,b\n3,country_1,,0.5\n3,country_3,0.2,0.5\n1,2,,-0.25\n"
    (tmp_path / "dif.csv").write_text(text, encoding="utf-8")
    test = condition(**countries(3), dif=[{"changes": str(tmp_path / "dif.csv")}]).test
    assert test.parameters.b[0, :, [0, 2]].tolist() == [[-1, -1.25, -1], [1, 0.5, 1]]
    assert test.truth.a_difference[0, :, 2].tolist() == [0, 0.2]
    assert test.truth.b_difference[0, :, 2].tolist() == [-0.5, 0]


def test_the_same_change_in_every_group_is_no_dif():
    assert not condition(dif=[{"items": [1], "groups": "all", "b": 1}]).test.is_dif.any()


def test_a_pair_of_groups_has_its_own_persons_and_truth():
    entries = [{"items": [1], "groups": [2], "b": 1}, {"items": [2], "groups": [3], "b": 1}]
    ability = {"mean": [0, 1, 2]}
    data = sample(sizes=[2, 3, 4], **countries(3, ability=ability), dif=entries)
    pair = data.of_groups((0, 2))
    assert pair.groups.tolist() == [0, 0, 1, 1, 1, 1]
    assert np.array_equal(pair.responses[0, 2:], data.responses[0, 5:])
    assert np.flatnonzero(pair.is_dif).tolist() == [1]
    assert pair.truth.ability_means.tolist() == [[0, 2]]


def test_booklets_rotate_evenly_and_leave_the_chances_alone():
    data = sample(sizes=10_001, booklets={"parts": 4, "first": [1, 3, 4]})
    booklet, given = data.covariates["booklet"][0].astype(int), data.responses[0] != MISSING
    assert np.bincount(booklet).tolist() == [5001, 5001, 5000, 5000]
    assert np.array_equal(given, np.arange(8) // 2 != (booklet[:, None] + 1) % 4)
    for item, row in enumerate(ITEMS):
        chance = chances(row, data.traits[0, given[:, item], 0])
        assert_follows(data.responses[0, given[:, item], item], chance)
    assert data.has_missing


def test_persons_stop_at_the_end_of_their_own_booklet():
    easy = [{"b": -30, "block": block} for block in "AABBCC"]
    missing = {"unfinished": 0.4, "last": 2, "as_wrong": True}
    data = sample(
        test=listed(*easy),
        booklets={"x": ["A", "B"], "y": ["C", 2, 1]},
        groups=focal(booklets=["y"], missing=missing),
    )
    patterns, counts = np.unique(data.responses[0, data.groups == 1], axis=0, return_counts=True)
    assert patterns.tolist() == [[*start, -1, -1, 1, 1] for start in ([0, 0], [0, 1], [1, 1])]
    assert_proportions(counts, np.array([0.2, 0.2, 0.6]))
    assert_share(data.as_written("booklet")[0, data.groups == 0] == "x", 0.5)


def test_a_group_too_small_for_all_booklets_is_not_given_the_items_of_the_others():
    data = sample(sizes=2, booklets={"parts": 4, "first": [1]})
    assert data.administered.tolist() == [[True] * 4 + [False] * 4, [False] * 4 + [True] * 4]


@pytest.mark.parametrize(("key", "most"), [("groups_per_item", 2), ("items_per_group", 8)])
def test_no_more_cells_are_drawn_than_there_are(key, most):
    entry = {"b": 0.5, "drawn": "study"}
    assert condition(**countries(3), dif=[entry | {key: most}]).test.truth.dif_type.all()
    with pytest.raises(InputError, match=f"allow {most}"):
        condition(**countries(3), dif=[entry | {key: most + 1}])
