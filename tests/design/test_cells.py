import json

import pytest

from difdb.design import load_design
from tests.design.designs import ITEMS, condition, focal, load, write

CROSSED = {
    "factors": {"n": [50, 100, 200], "size": [0, 0.5], "which": {"10": [1], "20": [1, 2]}},
    "sizes": "$n",
    "dif": [{"items": "$which", "b": "$size"}],
}


def cells(**crossing):
    return [" ".join(x.labels.values()) for x in load(**CROSSED, crossing=crossing).cells]


def test_cells_with_the_same_generating_values_share_a_condition_and_equal_tests_one_object():
    study = load(**CROSSED)
    assert (len(study.cells), len(study.conditions)) == (12, 9)
    assert study.cells[0].condition_key == study.cells[1].condition_key
    assert len({id(each.test) for each in study.conditions}) == 3


def test_a_label_that_is_a_number_counts_as_one():
    factors = {"size": [1.0, -0.25], "n": {"small": 50, "1e3": 1000, "nan": 70}}
    study = load(factors=factors, sizes="$n", dif=[{"items": [1], "b": "$size"}])
    assert [[(x.label, x.number, x.definition) for x in each.levels] for each in study.factors] == [
        [("1", 1, 1), ("-0.25", -0.25, -0.25)],
        [("small", None, 50), ("1e3", 1000, 1000), ("nan", None, 70)],
    ]


def test_a_key_ignores_labels_order_spelling_defaults_and_analyses():
    plain = condition(sizes=[50, 80], dif=[{"items": [1, 2], "b": 1}])
    spelled_out = condition(
        factors={"shift": {"big": 1.0}, "m": [80]},
        replications=7,
        sizes=None,
        test={"items": [row | {"c": 0.0} for row in ITEMS], "scale": 1.7},
        groups={
            "focal": {"size": "$m", "ability": {"mean": -0.0, "sd": 1.0}, "missing": {"rate": 0}},
            "reference": {"size": 50, "nuisance": {"mean": 2}},
        },
        dif=[{"b": "$shift", "a": 0, "items": [2, 1]}, {"items": [3], "a": 0}],
        analyses={"other": {"method": "mh"}},
    )
    assert spelled_out.key == plain.key


def test_every_generating_value_changes_the_key():
    one = [{"items": [1], "b": 1}]
    variants = [
        {},
        {"name": "other"},
        {"seed": 2},
        {"sizes": [50, 51]},
        {"sizes": [51, 50]},
        {"test": {"scale": 1, "items": ITEMS}},
        {"test": {"scale": 1.7, "items": ITEMS[::-1]}},
        {"test": {"scale": 1.7, "items": ITEMS, "forms": 2}},
        *(
            {"test": {"scale": 1, "count": 2, "model": x, "thresholds": [0, 1]}}
            for x in ("grm", "gpcm")
        ),
        {"groups": focal(ability={"sd": 2})},
        {"groups": focal(missing={"rate": 0.1})},
        {"groups": focal(missing={"rate": 0.1, "as_wrong": True})},
        {"dif": one},
        {"dif": [{"items": [2], "b": 1}]},
        {"dif": [{"items": [1], "area": 1}]},
        {"dif": [{"items": [1, 2], "b": [1, 2]}]},
        {"dif": [{"items": [2, 1], "b": [1, 2]}]},
        {"dif": one, "groups": {"reference": {}, "x": {}, "y": {}}},
        {"dif": one, "groups": {"reference": {}, "y": {}, "x": {}}},
        {"dif": [one[0] | {"groups": ["x"]}], "groups": {"reference": {}, "x": {}, "y": {}}},
    ]
    assert len({condition(**changes).key for changes in variants}) == len(variants)


def test_a_level_can_be_a_table_with_parts_and_can_use_another_factor():
    kinds = {
        "uniform": {"items": [1], "b": "$size.value"},
        "crossing": {"items": [1], "a": "$size.value"},
    }
    factors = {
        "shape": kinds,
        "size": {"small": {"value": 0.2, "n": 60}, "large": {"value": 0.4, "n": 30}},
    }
    study = load(factors=factors, dif=["$shape"], sizes="$size.n")
    found = [
        (x.groups[0].size, x.test.truth.a_difference.max(), x.test.truth.b_difference.max())
        for x in study.conditions
    ]
    assert found == [(60, 0, 0.2), (30, 0, 0.4), (60, 0.2, 0), (30, 0.4, 0)]


def test_a_factor_can_stand_inside_an_inline_item():
    test = {"scale": 1, "items": [{"b": 0}, {"b": "$studied_b"}]}
    study = load(
        factors={"studied_b": [1, 2]}, test=test, dif=[{"table": [{"b": "$studied_b"}, {}]}]
    )
    assert study.conditions[1].test.parameters.b[0].tolist() == [[0, 2], [2, 2]]


def test_a_level_that_names_a_file_is_defined_by_its_content(tmp_path):
    def definitions(second):
        (tmp_path / "one.csv").write_text("b\n0\n1\n", encoding="utf-8")
        (tmp_path / "two.csv").write_text(second, encoding="utf-8")
        factors, test = {"pool": ["one.csv", "two.csv"]}, {"scale": 1, "items": "$pool"}
        (factor,) = load_design(write(tmp_path, factors=factors, test=test)).factors
        return len({json.dumps(level.definition) for level in factor.levels})

    assert (definitions("B\r\n0.0\r\n1.00\r\n"), definitions("b\n0\n2\n")) == (1, 2)


@pytest.mark.parametrize(
    ("sizes", "groups", "expected"),
    [
        ([300, 100], 2, [300, 100]),
        ({"total": 400, "ratio": 3}, 2, [300, 100]),
        ({"total": 101, "ratio": [0.1, 0.9]}, 2, [10, 91]),
        ({"total": 100, "ratio": 1}, 3, [34, 33, 33]),
    ],
)
def test_sizes_come_as_a_list_or_as_a_total_and_a_ratio(sizes, groups, expected):
    own = condition(sizes=sizes, groups={name: {} for name in ["reference", "x", "y"][:groups]})
    assert [group.size for group in own.groups] == expected


def test_factors_can_vary_together():
    assert cells(together=[["which", "size"]])[:3] == ["50 0 10", "50 0.5 20", "100 0 10"]


def test_cells_can_be_excluded():
    excluded = [{"n": [100, 200]}, {"size": 0.0, "which": 20}]
    assert cells(exclude=excluded) == ["50 0 10", "50 0.5 10", "50 0.5 20"]


def test_scenarios_list_cells_and_cross_the_factors_that_they_leave_out():
    scenarios = [{"n": 200, "size": 0.5}, {"n": [50, 200], "size": 0.5, "which": "10"}]
    assert cells(scenarios=scenarios) == ["200 0.5 10", "200 0.5 20", "50 0.5 10"]


def test_scenarios_can_be_picked_from_a_grid_too_large_to_cross():
    factors = {name: list(range(2, 1002)) for name in "xyz"}
    crossing = {"scenarios": [{"x": 5, "y": 6, "z": 7}]}
    study = load(factors=factors, crossing=crossing, sizes=["$x", "$y"], replications="$z")
    assert [cell.replications for cell in study.cells] == [7]


def test_replications_differ_by_cell_and_the_last_match_holds():
    overrides = [{"where": {"size": 0}, "count": 9}, {"where": {"n": 50, "which": 20}, "count": 1}]
    study = load(**CROSSED, crossing={"replications": overrides})
    assert [cell.replications for cell in study.cells[:8]] == [9, 1, 3, 1, 9, 9, 3, 3]


@pytest.mark.parametrize(
    "changes",
    [
        CROSSED | {"crossing": {"replications": [{"where": {"n": 50}, "count": 9}]}},
        {"factors": {"count": [1, 2]}, "replications": "$count"},
    ],
)
def test_a_given_number_of_replications_replaces_every_count_and_is_kept(tmp_path, changes):
    study = load_design(write(tmp_path, **changes), replications=40)
    (tmp_path / "stored.toml").write_text(study.document, encoding="utf-8")
    for each in (study, load_design(tmp_path / "stored.toml")):
        assert {cell.replications for cell in each.cells} == {40}
