"""Each analysis is scored against the true DIF of what it tests."""

import csv
from collections import Counter

import numpy as np
import pytest

import difdb
from difdb.model.dif_sources import judge_sources
from difdb.simulate import generate
from tests.design.designs import as_dict, condition, focal
from tests.studies import one, rate_rows, tamper

REPLICATIONS = 30
# Items 1 to 4 differ along age, between groups, both, and along income, which goes with age.
DIF = [
    {"items": [1], "along": "age", "d": 0.2},
    {"items": [2, 3], "b": 0.4},
    {"items": [3], "along": "age", "a": 0.2, "b": 0.9},
    {"items": [4], "along": "income", "d": 1.5},
]
DESIGN = {
    "replications": REPLICATIONS,
    "sizes": 150,
    "covariates": {"age": {}, "income": {"correlations": {"age": 0.5}}},
    "dif": DIF,
    "analyses": {
        "mh": {"method": "mh"},
        "lr": {"method": "logistic"},
        "age": {"method": "logistic", "along": "age"},
        "each": {"method": "mh", "per_group": True},
    },
    "rules": {"either": {"any": ["mh", "age"]}, "both": {"all": ["mh", "age"]}},
}
OF_GROUPS = [False, True, True, False]
IS_DIF = {
    "mh": OF_GROUPS,
    "lr": OF_GROUPS,
    "each": OF_GROUPS,
    "age": [True, False, True, None],
    "either": [True, True, True, None],
    "both": [False, False, True, False],
}
KINDS = {True: "detection", False: "false_positive"}


def run(db, **changes):
    difdb.register(as_dict(**DESIGN | changes), db=db)
    difdb.run(db=db, workers=1)


def truth(name):
    return [*IS_DIF[name], *[False] * 4]


def statistics(db, name, column="p_value"):
    """[replication, item], without regard to any truth."""
    view = "group_results" if name == "each" else "results"
    query = f"SELECT {column} FROM {view} WHERE analysis = '{name}' ORDER BY replication, position"
    return np.array(difdb.sql(query, db=db).column(column), float).reshape(-1, 8)


def of_kind(values, name, is_dif):
    return values[:, [each is is_dif for each in truth(name)]]


def test_rates_are_of_what_each_analysis_tests(db):
    run(db)
    flags = {name: statistics(db, name) <= 0.05 for name in DESIGN["analyses"]}
    flags |= {"either": flags["mh"] | flags["age"], "both": flags["mh"] & flags["age"]}
    parts = {(x, KINDS[y]): of_kind(flags[x], x, y) for x in IS_DIF for y in KINDS}
    expected = {key: (each.sum(), each.size) for key, each in parts.items()}

    def counts(rows):
        return {(x["analysis"], x["kind"]): (x["flagged"], x["tests"]) for x in rows}

    tallied = difdb.rates(db=db)
    assert counts(tallied) == expected
    assert [note for note in tallied.notes if "left out" in note] == [tallied.notes[0]]
    assert "for age, items are left out in condition 1" in tallied.notes[0]
    assert rate_rows(db) == rate_rows(db, where="form > 0")
    for name, kind in expected:
        alone = difdb.rates(db=db, analysis=name, where=["form > 0", f"kind = {kind}"])
        assert counts(alone) == {(name, kind): expected[name, kind]}
    for kind in KINDS.values():
        names = ["mh", "age", "either", "both"]
        together = difdb.rates(db=db, analysis=names, where=["form > 0", f"kind = {kind}"])
        assert counts(together) == {(name, kind): expected[name, kind] for name in names}
    # A rule needs its members' tests of items that are not of its kind for them.
    often = (statistics(db, "mh") <= 0.5) | (statistics(db, "age") <= 0.5)
    [row] = difdb.rates(db=db, analysis="either", alpha=0.5, where="kind = detection")
    assert row["flagged"] == of_kind(often, "either", True).sum()
    beside = difdb.rates(
        db=db, analysis=["mh", "age", "either"], alpha=0.5, where="kind = detection"
    )
    assert beside.column("flagged")[-1] == row["flagged"]
    in_view = difdb.sql("SELECT *, ROUND(rate * tests) AS flagged FROM condition_rates", db=db)
    assert counts(in_view) == expected
    assert counts(difdb.rates(db=db, familywise=True)) == {
        key: (each.any(axis=1).sum(), REPLICATIONS) for key, each in parts.items()
    }
    p_values = statistics(db, "age")
    steps = (np.sort(p_values) <= 0.05 / np.arange(8, 0, -1)).cumprod(axis=1).sum(axis=1)
    by_holm = of_kind(p_values.argsort().argsort() < steps[:, None], "age", True)
    adjusted = counts(difdb.rates(db=db, adjust="holm", analysis=["mh", "age"]))
    assert adjusted["age", "detection"] == (by_holm.sum(), by_holm.size)

    for row in difdb.rates(db=db, analysis=["mh", "age"], size_adjusted=True, alpha=0.2):
        p_values = statistics(db, row["analysis"])
        nulls = np.sort(of_kind(p_values, row["analysis"], False), axis=None)
        edge, with_dif = round(0.2 * len(nulls)), of_kind(p_values, row["analysis"], True)
        assert row["tests"] == with_dif.size
        assert (with_dif <= nulls[edge - 1]).mean() - 1e-9 <= row["rate"]
        assert row["rate"] <= (with_dif <= nulls[edge]).mean() + 1e-9
    for row in difdb.rates(db=db, analysis=["mh", "age"], effects=True):
        effects = statistics(db, row["analysis"], "effect")
        own = of_kind(effects, row["analysis"], row["kind"] == "detection")
        assert row["finite_effects"] == own.size
        if row["kind"] == "false_positive":
            assert row["effect_bias"] == pytest.approx(own.mean())

    compared = difdb.compare("trial", "mh", "age", db=db)
    assert {x["kind"]: x["tests"] / REPLICATIONS for x in compared} == {
        "detection": 1,
        "false_positive": 4,
    }
    assert any("test for different DIF" in note for note in compared.notes)
    assert not difdb.compare("trial", "mh", "lr", db=db).notes
    checked = difdb.null_check(db=db, by="dif_along", analysis=["mh", "age"])
    assert {(x["analysis"], x["dif_along"]) for x in checked.tests} == {
        *(("mh", x) for x in ("none", "age", "income")),
        *(("age", x) for x in ("none", "group")),
    }
    fitted = difdb.regress(
        db=db, formula="rate ~ 1", analysis=["mh", "age"], where="kind = detection"
    )
    assert fitted.column("estimate") == pytest.approx(
        [parts[name, "detection"].mean() for name in ("mh", "age")]
    )


def test_estimates_of_items_are_of_the_kind_that_they_have_for_the_analysis(tmp_path):
    analyses = {
        "lr": {"method": "logistic", "keep": ["b_score"]},
        "age": {"method": "logistic", "along": "age", "keep": ["b_score"]},
    }
    run(db := tmp_path / "lab.sqlite", replications=2, analyses=analyses, rules=None)

    def found(**options):
        rows = difdb.estimates(db=db, name="b_score", truth="b_difference", **options)
        return {x["analysis"]: (x["count"], x["truth"]) for x in rows}

    assert [count for count, _ in found().values()] == [16, 16]
    assert found(where=["kind = detection", "dif_along != age"]) == {
        "lr": (4, pytest.approx(0.4)),
        "age": (2, pytest.approx(0.9)),
    }
    assert found(where="kind = false_positive") == {"lr": (12, 0), "age": (10, 0)}


def test_views_and_exports_have_each_analysis_s_truth(db, tmp_path):
    run(db, replications=2)
    columns = "is_dif, dif_type, b_difference"
    for name in "mh", "age":
        query = f"SELECT {columns} FROM results WHERE analysis = '{name}' AND replication = 1"
        rows = difdb.sql(f"{query} ORDER BY position", db=db).rows
        assert [x[0] for x in rows] == truth(name)
        assert rows[2][1:] == {"mh": ("uniform", 0.4), "age": ("mixed", 0.9)}[name]
        assert rows[3][1:] == {"mh": ("none", 0), "age": (None, None)}[name]
        query = f"SELECT {columns} FROM item_rates WHERE analysis = '{name}' ORDER BY item"
        assert difdb.sql(query, db=db).rows == [x for x in rows if x[1]]

        def exported(**options):
            difdb.export(
                "trial", file := tmp_path / f"{len(list(tmp_path.iterdir()))}.csv", db=db, **options
            )
            with file.open(encoding="utf-8") as text:
                return list(csv.DictReader(text))

        written = [x for x in exported() if x["analysis"] == name][:8]
        words = {"true": True, "false": False, "": None}
        assert [words[x["is_dif"].lower()] for x in written] == truth(name)
        assert [x["dif_type"] or None for x in written] == [x[1] for x in rows]
        assert [x["b_difference"] and float(x["b_difference"]) for x in written] == [
            "" if x[2] is None else x[2] for x in rows
        ]
        assert len(exported(analysis=name, where="kind = false_positive")) == 2 * truth(name).count(
            False
        )
    assert len(difdb.verify("trial", db=db)) == 0
    tamper(db, "DELETE FROM scored_items WHERE position = 1")
    assert "true DIF at position 1" in str(difdb.verify("trial", db=db).rows)


def test_redrawn_items_and_options_that_follow_a_factor(db, tmp_path):
    redrawn = {"count": 2, "at": "random", "drawn": "replication"}
    design = {
        "replications": 4,
        "sizes": "$case.n",
        "factors": {
            "case": {
                "a": {"n": 60, "x": "age"},
                "b": {"n": 61, "x": "height"},
                "c": {"n": 62, "x": "group"},
            }
        },
        "covariates": {"age": {}, "height": {}},
        "dif": [redrawn | {"along": "age", "b": 0.5}, {"items": [1], "b": 0.5}],
        "analyses": {"lr": {"method": "logistic", "along": "$case.x"}},
        "rules": None,
    }
    run(part := tmp_path / "part.sqlite", **design | {"replications": 2})
    difdb.copy("trial", db=part, to=db)
    run(db, **design)
    design["analyses"]["mh"] = {"method": "mh"}
    run(db, **design | {"rules": {"either": {"any": ["lr", "mh"]}}})
    rates = difdb.rates(db=db, by="case", where="kind = detection", analysis=["lr", "mh"])
    assert {(x["case"], x["analysis"]): x["tests"] for x in rates} == {
        **{(case, "mh"): 4 for case in "abc"},
        ("a", "lr"): 8,
        ("c", "lr"): 4,
    }
    assert rate_rows(db, by="case") == rate_rows(db, by="case", where="form > 0")
    marked = difdb.sql("SELECT analysis FROM results WHERE is_dif", db=db).column("analysis")
    assert Counter(marked) == {"mh": 12, "lr": 12}
    assert len(difdb.verify("trial", db=db, sample=None)) == 0
    difdb.delete("trial", db=db)
    assert one(db, "SELECT COUNT(*) FROM scored_items") == 0


def test_an_item_has_no_differences_among_the_groups_in_which_it_has_no_dif(db):
    groups = {"reference": {}, "one": {}, "two": {}}
    dif = [{"items": [1], "groups": ["one"], "b": 0.5}]
    analyses = {"each": DESIGN["analyses"]["each"]}
    run(db, replications=1, groups=groups, dif=dif, analyses=analyses, rules=None)
    query = (
        "SELECT b_difference, signed_area FROM item_rates WHERE b = -1 AND a < 1 ORDER BY is_dif"
    )
    assert difdb.sql(query, db=db).rows == [(0, 0), (0.5, 0.5)]


def test_a_test_along_a_covariate_has_no_dif_to_find_where_only_groups_differ(tmp_path):
    run(db := tmp_path / "lab.sqlite", replications=2, dif=[DIF[1]], rules=None)
    rates = difdb.rates(db=db, analysis="age")
    assert [(x["kind"], x["tests"]) for x in rates] == [("false_positive", 16)]


def test_an_item_that_measures_what_a_covariate_is_computed_from_is_left_out(tmp_path):
    run(
        db := tmp_path / "lab.sqlite",
        replications=2,
        groups={"reference": {"nuisance": {}}, "focal": {"nuisance": {}}},
        covariates={"age": {"formula": "nuisance + noise"}},
        dif=[{"items": [1], "shared_nuisance_a": 0.6}],
    )
    rates = difdb.rates(db=db, analysis=["mh", "age"])
    assert [(x["analysis"], x["tests"]) for x in rates] == [("mh", 16), ("age", 14)]


TIED, IMPACT = {"ability": 0.8}, focal(ability={"mean": -1})
# The covariates, the groups, what the item differs along, and what that is for a test along x.
LINKS = {
    "itself": ({"x": {}}, None, "x", "DIF"),
    "its bands": ({"z": {}, "x": {"formula": "z", "levels": 3}}, None, "z", "DIF"),
    "cut from it": ({"x": {"cuts_groups": "ascending"}}, None, "group", "DIF"),
    "independent": ({"x": {}, "z": {}}, None, "z", "NO_DIF"),
    "one tied": ({"x": TIED, "z": {}}, None, "z", "NO_DIF"),
    "both tied": ({"x": TIED, "z": TIED}, None, "z", "UNCLEAR"),
    "correlated": ({"z": {}, "x": {"correlations": {"z": 0.5}}}, None, "z", "UNCLEAR"),
    "through a third": (
        {"w": {}, "z": {"correlations": {"w": 0.5}}, "x": {"correlations": {"w": 0.5}}},
        *(None, "z", "NO_DIF"),
    ),
    "a pretest": ({"z": TIED, "x": {"formula": "ability + noise"}}, IMPACT, "z", "NO_DIF"),
    "a noisy copy": ({"z": {}, "x": {"formula": "z + noise"}}, None, "z", "UNCLEAR"),
    "both by group": (
        {"x": {}, "z": {}},
        *(focal(covariates={"x": {"mean": 1.5}, "z": {"mean": 1.5}}), "z", "UNCLEAR"),
    ),
    "impact": ({"x": {}}, IMPACT, "group", "NO_DIF"),
    "tied, no impact": ({"x": TIED}, None, "group", "NO_DIF"),
    "tied, with impact": ({"x": TIED}, IMPACT, "group", "UNCLEAR"),
    "unlike groups": ({"x": {}}, focal(covariates={"x": {"mean": 1}}), "group", "UNCLEAR"),
    "cut from a kin": (
        {"z": {"cuts_groups": "ascending"}, "x": {"correlations": {"z": 0.5}}},
        *(None, "group", "UNCLEAR"),
    ),
}


@pytest.mark.parametrize(("covariates", "groups", "along", "verdict"), LINKS.values(), ids=LINKS)
def test_an_item_has_no_dif_just_where_x_says_nothing_at_equal_ability(
    covariates, groups, along, verdict
):
    entry = {"items": [2], "b": 1} | ({} if along == "group" else {"along": along})
    made = condition(covariates=covariates, groups=groups, dif=[entry], sizes=20_000)
    assert judge_sources(made.recipe, ["x"])[-1].name == verdict
    data = generate(made, [1]).forms[0]
    ability, x = data.traits[0, :, 0], data.covariates["x"][0]
    predictors = np.column_stack([x, np.vander(np.tanh(ability / 2), 10)])
    fit, (squares,), *_ = np.linalg.lstsq(predictors, data.responses[0, :, 1] * 1.0, rcond=None)
    z = fit[0] / np.sqrt(squares / len(x) * np.linalg.inv(predictors.T @ predictors)[0, 0])
    assert (abs(z) > 4) == (verdict != "NO_DIF")


def test_a_joint_test_has_the_dif_of_all_that_it_names():
    dif = [{"items": [1], "along": name, "b": 0.5} for name in ("x", "z")]
    recipe = condition(covariates={"x": {}, "z": {}}, dif=dif).recipe
    verdicts = judge_sources(recipe, ["group", "x"])
    assert [each.name for each in verdicts] == ["DIF", "DIF", "NO_DIF"]
