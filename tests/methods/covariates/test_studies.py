"""Methods along covariates in designs: the truth of their estimates, and a paper."""

import pytest

import difdb

DESIGN = {
    "name": "ages",
    "seed": 1,
    "replications": 4,
    "groups": {
        "reference": {"size": 2000, "ability": {"mean": 1, "sd": 2}},
        "focal": {"size": 2000, "ability": {"mean": 0, "sd": 1.5}},
    },
    "covariates": {
        "age": {"levels": 5, "kind": "ordinal", "ability": 0.6, "ability_sd_ratio": 1.2}
    },
    "test": {"scale": 1.7, "count": 8, "a": 0.5, "b": {"from": -1, "to": 2}},
    "dif": [{"items": [1], "along": "age", "d": 0.3, "a": 0.1}, {"items": [2], "b": 0.6, "a": 0.2}],
}
TERMS = ["a_age", "d_age", "a_group", "d_group"]


@pytest.mark.parametrize(
    "options",
    [{"method": "mnlfa", "anchors": ["3:8"], "test": "wald"}, {"method": "lasso", "penalty": 1.5}],
)
def test_estimates_lie_near_their_declared_truth(options, tmp_path):
    db = tmp_path / "a.sqlite"
    analysis = options | {"covariates": ["group", "age"], "keep": TERMS}
    difdb.register(DESIGN | {"analyses": {"only": analysis}}, db=db)
    difdb.run(db=db, workers=1)
    query = (
        "SELECT name, item, avg(value), avg(truth) FROM estimates "
        "WHERE name NOT IN ('penalty', 'bic') AND coalesce(item, '1') IN ('1', '2') GROUP BY 1, 2"
    )
    rows = difdb.sql(query, db=db).rows
    assert len(rows) == 4 + 2 * len(TERMS)
    assert sum(abs(truth) > 0.15 for *_, truth in rows) == 8
    for name, item, value, truth in rows:
        assert value == pytest.approx(truth, abs=0.15 if item else 0.06), (name, item)


def test_an_effect_has_no_truth_where_the_item_changes_in_another_way(tmp_path):
    db = tmp_path / "a.sqlite"
    graded = {"model": "grm", "a": 1, "thresholds": [-1, 0, 1]}
    design = DESIGN | {
        "replications": 1,
        "groups": {"reference": {"size": 200}, "focal": {"size": 200}},
        "test": {"scale": 1, "items": [graded] * 5},
        "dif": [
            {"items": [1], "thresholds": [0.5, 0.2, 0]},
            {"items": [2], "a": 0.5},  # the thresholds stay, and so the intercepts fan out
            {"items": [3], "b": 0.4},
        ],
        "analyses": {"only": {"method": "mnlfa", "covariates": ["group", "age"], "keep": TERMS}},
    }
    difdb.register(design, db=db)
    difdb.run(db=db, workers=1)
    query = "SELECT truth FROM estimates WHERE name = '{}' ORDER BY item"
    for name, shift in ("d_group", -0.4), ("a_group", 0), ("d_age", 0):
        truths = [truth for (truth,) in difdb.sql(query.format(name), db=db).rows]
        assert truths == [None, None, pytest.approx(shift), 0, 0]


@pytest.mark.slow
def test_schneider_differs_only_where_the_papers_quadrature_is_too_narrow(tmp_path):
    found = difdb.reproduce("schneider-2022-score-tests", db=tmp_path / "a.sqlite", replications=40)
    differing = [row for row in found.table if not row["agrees"]]
    assert len(found.table) == 48
    assert differing
    assert all("quadratic" in str(row) and "groups_1'" not in str(row) for row in differing)
