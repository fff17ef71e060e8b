"""Choosing a plan's group and analysis."""

import pytest

import difdb
from difdb.design import write_toml

DESIGN = {
    "name": "countries",
    "seed": 1,
    "replications": 1,
    "factors": {"n": [100], "p": [False, True]},
    "groups": {name: {"size": "$n"} for name in ("reference", "DE", "FR")},
    "test": {"scale": 1.7, "count": 6, "b": 0},
    "dif": [{"items": [1], "groups": ["DE"], "b": 1}, {"items": [2], "groups": ["FR"], "b": 0.1}],
    "analyses": {
        "mh": {"method": "mh", "per_group": True, "purify": "$p"},
        "gmh": {"method": "gmh"},
        "anchored": {"method": "gmh", "anchors": [1, 2]},
        "impact": {"method": "only_impact"},
    },
}


@difdb.method(version="1", estimates={"impact": "test"}, many_groups=True)
def only_impact(responses, groups):
    return {"impact": responses[groups > 0].mean() - responses[groups == 0].mean()}


def plan(tmp_path, **options):
    path = tmp_path / "countries.toml"
    path.write_text(write_toml(DESIGN), encoding="utf-8")
    return difdb.plan(path, db=tmp_path / "a.sqlite", replications=50, sizes=(50, 200), **options)


@pytest.mark.parametrize("analysis", ["mh", None])
def test_where_chooses_a_group_and_the_level_of_an_option(tmp_path, analysis):
    [row] = plan(tmp_path, analysis=analysis, where="p = true and group = DE").table
    assert row["analysis"] == "mh.p-true" and row["size"]
    where = [f"n = {row['size']}", "group = DE"]
    rates = difdb.rates(row["study"], db=tmp_path / "a.sqlite", where=where)
    by_kind = {each["kind"]: each["rate"] for each in rates}
    assert by_kind == {"detection": row["power"], "false_positive": row["false_positive_rate"]}
    assert plan(tmp_path, analysis=analysis, where="p = true and group = FR").size is None


@pytest.mark.parametrize(
    ("analysis", "where", "message"),
    [
        ("mh", (), "Choose from: mh.p-false, mh.p-true"),
        ("mh.p-false", "p = true", "leaves none of the analyses mh.p-false"),
        ("mh.p-true", "group = de", "no focal group. Did you mean 'DE'"),
        ("mh.p-true", "item = 3", "--where leaves no item"),
        ("gmh", "group = DE", "Set per_group to true"),
        ("anchored", "item = 1", "^anchored tests no item"),
        ("impact", (), "^impact tests no item"),
    ],
)
def test_a_choice_that_leaves_nothing_is_explained(tmp_path, analysis, where, message):
    with pytest.raises(difdb.InputError, match=message):
        plan(tmp_path, analysis=analysis, where=where)
