"""In a study, the estimates of robust_scaling, drf and rasch_wald centre on their truths."""

import pytest

import difdb

ANCHORS = {"subtest": ["4:10"]}
PARTIAL_CREDIT = {"model": "gpcm", "a": 0.6, "thresholds": [-0.4, 0.7]}
RASCH = {"count": 10, "a": 0.7, "b": {"from": -1, "to": 1}}


def estimates(tmp_path, test, dif, analyses):
    """The reference group is not standard, so that a truth on the wrong scale shows."""
    design = {
        "name": "truths",
        "seed": 1,
        "replications": 60,
        "sizes": [1200, 900],
        "groups": {
            "reference": {"ability": {"mean": 0.4, "sd": 0.8}},
            "focal": {"ability": {"mean": -0.1, "sd": 1.1}},
        },
        "test": {"scale": 1.7, **test},
        "dif": [{"items": [1, 2], **dif}],
        "analyses": analyses,
    }
    difdb.register(design, db=tmp_path / "lab.sqlite")
    difdb.run(db=tmp_path / "lab.sqlite")
    return [row for row in difdb.estimates(db=tmp_path / "lab.sqlite") if row["truth"] is not None]


def assert_centred(rows):
    for row in rows:
        assert abs(row["bias"]) < 4 * row["bias_mcse"] + 1e-9, row
        assert row["coverage"] is None or row["coverage"] > 0.95 - 4 * (0.05 * 0.95 / 60) ** 0.5, (
            row
        )


@pytest.mark.parametrize("test", [RASCH, {"items": [PARTIAL_CREDIT, {"a": 1, "b": 0}] * 5}])
def test_scaling_constants_and_response_functioning(tmp_path, test):
    scaling = {"method": "robust_scaling", "parameters": "all", "estimator": "mean", **ANCHORS}
    analyses = {
        "pooled": scaling,
        "focal": scaling | {"scale": "focal"},
        "drf": {"method": "drf", "anchors": ["3:10"], "keep": ["sdrf", "ncdif", "cdif"]},
        "marginal": {"method": "drf", "anchors": ["3:10"], "density": "marginal"},
    }
    rows = estimates(tmp_path, test, {"b": 0.8, "a": 0.3}, analyses)
    assert len(rows) == 6 + 6 + 7 + 4
    assert_centred([row for row in rows if not row["name"].startswith("naive")])
    by_name = {row["name"]: row for row in rows if row["analysis"] == "pooled"}
    assert by_name["impact"]["truth"] == pytest.approx(-0.5 / ((0.8**2 + 1.1**2) / 2) ** 0.5)
    assert by_name["naive_impact"]["bias"] == pytest.approx(by_name["dtf"]["truth"], abs=0.03)


def test_rasch_difficulties(tmp_path):
    analyses = {"wald": {"method": "rasch_wald", "keep": ["b_reference", "b_focal"], **ANCHORS}}
    rows = estimates(tmp_path, RASCH, {"b": 0.8}, analyses)
    assert len(rows) == 2 and all(row["rmse"] < 0.12 for row in rows)
    assert_centred(rows)
