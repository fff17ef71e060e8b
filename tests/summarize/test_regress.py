"""Regressions against statsmodels, and their Monte Carlo errors against the jackknife."""

from itertools import combinations

import numpy as np
import pandas
import pytest
from scipy.special import expit
from scipy.stats import linregress
from statsmodels.formula.api import glm, ols, wls
from statsmodels.genmod.families import Binomial
from statsmodels.stats.anova import anova_lm

import difdb
from difdb.stats.regression import formulas
from difdb.stats.regression.formulas import build_design, read_formula
from tests.studies import complete
from tests.summarize import by_hand

FORMULA = "rate ~ p_difference * n"


def dif_items(db, study, name="mh"):
    rows = by_hand.results(db, study, name).query("kind == 'detection'")
    return rows.assign(rate=(rows["p_value"] <= 0.05) * 1.0, mean_effect=rows["effect"])


def per_item(rows):
    columns = ["rate", "mean_effect", "p_difference", "n", "b", "dif_size"]
    return rows.groupby(["condition_id", "item"])[columns].mean().reset_index()


def least_squares(items, *terms, outcome="rate"):
    """Coefficients and R², quickly enough for a jackknife."""
    x = np.column_stack([np.ones(len(items)), *(items[x.split(":")].prod(axis=1) for x in terms)])
    y, weights = items[outcome].to_numpy(), items.get("weight", np.ones(len(items)))
    root = np.sqrt(np.asarray(weights))
    coefficients, [unexplained], *_ = np.linalg.lstsq(x * root[:, None], y * root)
    total = weights @ (y - np.average(y, weights=weights)) ** 2
    return np.array([*coefficients, 1 - unexplained / total])


@pytest.mark.parametrize("study", ["fixed", "forms"])
@pytest.mark.parametrize("outcome", ["rate", "mean_effect"])
def test_least_squares_is_statsmodels(lab, study, outcome):
    formula = f"{outcome} ~ p_difference * log(n) + C(dif_size)"
    found = difdb.regress(study, db=lab, formula=formula, analysis="mh").to_pandas()
    fit = ols(formula.replace("log", "np.log"), per_item(dif_items(lab, study))).fit()
    assert sorted(found["estimate"]) == pytest.approx(sorted(fit.params))
    assert sorted(found["se"]) == pytest.approx(sorted(fit.bse))
    assert (found["r_squared"][0], found["observations"][0]) == pytest.approx((fit.rsquared, 12))
    assert set(found["kind"]) == {"detection"}


def test_errors_of_coefficients_r_squared_shares_and_correlations(sqlite_lab):
    rows = dif_items(sqlite_lab, "fixed")
    rows["other"] = dif_items(sqlite_lab, "fixed", "lr")["rate"]

    def figures(rows):
        sums = (
            rows[["rate", "other", "p_difference", "n"]].assign(count=1).mul(rows["weight"], axis=0)
        )
        sums = sums.groupby([rows["condition_id"], rows["item"]]).sum()
        items = sums.div(sums["count"], axis=0).drop(columns="count")
        full = least_squares(items, "p_difference", "n", "p_difference:n")
        added = full[-1] - least_squares(items, "p_difference", "n")[-1]
        return [*full, added, *np.corrcoef(items.T)[0, 1:3]]

    asked = {"db": sqlite_lab, "formula": FORMULA, "analysis": ["mh", "lr"]}
    fit, shares, pairs = (
        list(difdb.regress("fixed", show=each, **asked))
        for each in ("coefficients", "shares", "correlations")
    )
    assert [each["y"] for each in pairs[:2]] == ["rate of lr at 0.05", "p_difference"]
    ours = [
        *((each["estimate"], each["mcse"]) for each in fit[:4]),
        (fit[0]["r_squared"], fit[0]["r_squared_mcse"]),
        (shares[2]["unique"], shares[2]["unique_mcse"]),
        *((each["r"], each["mcse"]) for each in pairs[:2]),
    ]
    values, errors = np.transpose(ours)
    assert values == pytest.approx(figures(rows.assign(weight=1.0)))
    assert errors == by_hand.jackknife(rows, figures)


def test_the_draws_of_a_redrawn_item_share_its_weight(sqlite_lab):
    def weighed(rows):
        totals = rows.groupby(["condition_id", "item"])["weight"].transform("sum")
        return rows.assign(weight=rows["weight"] / totals)

    def figures(rows):
        return least_squares(weighed(rows), "p_difference", "n", "p_difference:n")

    rows = dif_items(sqlite_lab, "redrawn")[[*by_hand.ITEM, "item", "rate", "p_difference", "n"]]
    rows = rows.assign(weight=1.0)
    found = difdb.regress("redrawn", db=sqlite_lab, formula=FORMULA, analysis="mh")
    fit = wls(FORMULA, rows, weights=weighed(rows)["weight"]).fit()
    assert found.column("estimate") == pytest.approx(list(fit.params))
    assert found.column("se") == pytest.approx(list(fit.bse))
    errors = [*found.column("mcse"), found.column("r_squared_mcse")[0]]
    assert errors == by_hand.jackknife(rows, figures)


def test_shares_are_the_analysis_of_variance(sqlite_lab):
    formula = "rate ~ C(dif_size) + b + n + b:n"
    found = difdb.regress("fixed", db=sqlite_lab, formula=formula, analysis="mh", show="shares")
    items = per_item(dif_items(sqlite_lab, "fixed"))
    fit = ols(formula, items).fit()
    first, second = (anova_lm(fit, typ=each)[:-1] for each in (1, 2))
    assert found.column("term") == list(first.index)
    assert found.column("sequential") == pytest.approx(list(first["sum_sq"] / fit.centered_tss))
    assert found.column("unique") == pytest.approx(list(second["sum_sq"] / fit.centered_tss))
    assert found.column("p_value") == pytest.approx(list(second["PR(>F)"]))
    assert found.column("alone")[2] == pytest.approx(items["rate"].corr(items["n"]) ** 2)


def test_best_subsets_keep_an_interactions_parts(sqlite_lab):
    terms = ["p_difference", "n", "b", "dif_size", "p_difference:n"]
    asked = {"formula": f"rate ~ {' + '.join(terms)}", "analysis": "mh", "show": "subsets"}
    items = per_item(dif_items(sqlite_lab, "fixed"))
    found = list(difdb.regress("fixed", db=sqlite_lab, **asked))
    for size in range(1, 6):
        allowed = (
            x for x in combinations(terms, size) if terms[4] not in x or x[:2] == tuple(terms[:2])
        )
        best = sorted(
            ((least_squares(items, *x)[-1], " + ".join(x)) for x in allowed), reverse=True
        )
        ours = [(pytest.approx(x["r_squared"]), x["terms"]) for x in found if x["size"] == size]
        assert ours == best[:3]
    whole = difdb.regress("fixed", db=sqlite_lab, **asked | {"show": "coefficients"})
    assert found[-1]["r_squared_mcse"] == pytest.approx(whole.column("r_squared_mcse")[0])


def test_correlations_among_predictors(sqlite_lab):
    asked = {"formula": "rate ~ p_difference + b", "analysis": "mh", "show": "correlations"}
    *_, last = difdb.regress("fixed", db=sqlite_lab, **asked)
    items = per_item(dif_items(sqlite_lab, "fixed"))
    assert (last["x"], last["y"]) == ("p_difference", "b")
    assert last["r"] == pytest.approx(items["p_difference"].corr(items["b"]))


def test_undefined_tests_can_be_omitted_from_a_fit(sqlite_lab):
    rows = dif_items(sqlite_lab, "fixed", "coin").dropna(subset="p_value")
    asked = {"formula": "rate ~ 1", "analysis": "coin", "undefined": "omit"}
    [row] = difdb.regress("fixed", db=sqlite_lab, **asked)
    assert row["estimate"] == pytest.approx(per_item(rows)["rate"].mean())


def test_the_binomial_model_has_study_effects_and_errors_clustered_on_the_replication(sqlite_lab):
    rows = pandas.concat([dif_items(sqlite_lab, x) for x in by_hand.STUDIES], ignore_index=True)
    fit = glm("rate ~ study + p_difference * n", rows, family=Binomial()).fit()
    scores = pandas.DataFrame(fit.model.score_obs(fit.params))
    scores = scores.groupby([rows["condition_id"], rows["replication"]]).sum()
    meat = sum(len(part) * part.cov().to_numpy() for _, part in scores.groupby(level=0))
    covariance = fit.cov_params().to_numpy() @ meat @ fit.cov_params().to_numpy()
    asked = {"db": sqlite_lab, "formula": FORMULA, "analysis": "mh", "model": "binomial"}
    asked["fixed"] = True
    found = difdb.regress(**asked).to_pandas().set_index("term").loc[fit.params.index]
    assert list(found["estimate"]) == pytest.approx(list(fit.params), rel=1e-5)
    assert list(found["se"]) == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)

    near, far = difdb.regress(
        at="study = forms and p_difference = 0.2 and n in (100, 900)", **asked
    )
    point = np.array([1, 1, 0, 0.2, 100, 20])
    rate = expit(point @ fit.params)
    error = rate * (1 - rate) * np.sqrt(point @ covariance @ point)
    assert (near["fitted"], near["mcse"]) == pytest.approx((rate, error), rel=1e-4)
    assert near["fitted"] < far["fitted"] <= 1
    fitted = difdb.regress(show="fitted", **asked).to_pandas()
    assert fitted["fitted"] @ fitted["tests"] == pytest.approx(rows["rate"].sum())
    assert len(difdb.regress(**{**asked, "formula": f"{FORMULA} - study"})) == 4


def test_a_study_that_lacks_an_analysis_has_no_part_in_its_fit(sqlite_lab):
    asked = {"db": sqlite_lab, "formula": FORMULA}
    among_all = [row for row in difdb.regress(**asked).rows if row[0] == "anchored"]
    alone = difdb.regress("fixed", analysis="anchored", **asked).rows
    assert [row[4:10] for row in among_all] == [pytest.approx(row[4:]) for row in alone]


@pytest.mark.parametrize("figure", ["mean", "bias", "mse", "coverage", "rejection_rate"])
@pytest.mark.parametrize("name", ["gap", "shift"])
def test_an_estimate_is_regressed_as_it_is_summarized(sqlite_groups, name, figure):
    asked = {"db": sqlite_groups, "name": name, "analysis": "noisy", "truth": "0.1"}
    found = difdb.regress("fixed", formula=f"{figure} ~ 0 + C(n)", **asked)
    summary = difdb.estimates("fixed", by="n", **asked).to_pandas()
    if figure == "mse":
        by_condition = difdb.estimates("fixed", by=["n", "size"], **asked).to_pandas()
        expected = (by_condition["rmse"] ** 2).groupby(by_condition["n"]).mean()
    else:
        expected = summary[figure].dropna()
        assert found.column("mcse") == pytest.approx(list(summary[f"{figure}_mcse"].dropna()))
    assert found.column("estimate") == pytest.approx(list(expected))


def test_estimates_and_tests_by_group_are_regressed_across_studies(sqlite_groups):
    asked = {"db": sqlite_groups, "analysis": "noisy", "name": "shift", "weight": "conditions"}
    found = difdb.regress(formula="mean ~ 0 + kind", show="fitted", **asked).to_pandas()
    own = difdb.estimates(
        "redrawn", db=sqlite_groups, analysis="noisy", name="shift", where="kind = detection"
    )
    ours = found.query("study == 'redrawn' and kind == 'detection'")
    assert list(ours["mean"]) == pytest.approx(own.column("mean"))
    asked = {"db": sqlite_groups, "analysis": "mh"}
    fit = difdb.regress("fixed", formula="rate ~ 0 + group", where="item = 1", **asked)
    rates = difdb.rates("fixed", by="group", where="item = 1 and kind = detection", **asked)
    assert fit.column("estimate") == pytest.approx(rates.column("rate"))


def test_items_without_dif_are_fitted_when_asked_for(sqlite_lab):
    for where in ("kind = false_positive", "dif_type = none"):
        [row] = difdb.regress(
            "fixed", db=sqlite_lab, formula="rate ~ 1", analysis="mh", where=where
        )
        [rate] = difdb.rates("fixed", db=sqlite_lab, analysis="mh", where=where)
        assert (row["estimate"], row["mcse"]) == pytest.approx((rate["rate"], rate["mcse"]))


@pytest.mark.parametrize(
    ("term", "meaning"),
    [
        ("I(n^2)", lambda x: x["n"] ** 2),
        ("I(-b^2 + 1)", lambda x: 1 - x["b"] ** 2),
        ("I(total_n**9)", lambda x: (2 * x["n"]) ** 9),  # past the largest 64-bit integer
        ("I(n**-1)", lambda x: 1 / x["n"]),
        ("log(n, 2)", lambda x: np.log2(x["n"])),
        ("I(n.clip(50, 100))", lambda x: x["n"].clip(50, 100)),
        ("I(n - n.mean())", lambda x: x["n"] - 87.5),
        ("poly(n, 1, raw=TRUE)", lambda x: x["n"]),
        ("factor(n)", lambda x: x["n"] == 150),
    ],
)
def test_a_term_means_what_it_does_in_r_or_python(sqlite_lab, term, meaning):
    items = per_item(dif_items(sqlite_lab, "fixed"))
    line = linregress(meaning(items).astype(float), items["rate"])
    found = difdb.regress("fixed", db=sqlite_lab, formula=f"rate ~ {term}", analysis="mh")
    assert found.column("estimate") == pytest.approx([line.intercept, line.slope], rel=1e-6, abs=0)


def test_predictions_use_the_centre_and_levels_of_the_data(sqlite_lab):
    def predict(term, at):
        asked = {"db": sqlite_lab, "formula": f"rate ~ {term}", "analysis": "mh", "at": at}
        return difdb.regress("fixed", **asked).column("fitted")

    small, large = per_item(dif_items(sqlite_lab, "fixed")).groupby("n")["rate"].mean()
    line = [small + (large - small) * (n - 25) / 125 for n in (100, 300)]
    for term in ("n", "center(n)", "scale(n)", "poly(n, 1)"):
        assert predict(term, "n in (100, 300)") == pytest.approx(line)
    assert predict("C(n)", "n = 150") == pytest.approx([large])
    assert predict("C(dif_size)", "dif_size = 1") == pytest.approx(
        predict("dif_size", "dif_size = 1")
    )
    terms = difdb.regress("fixed", db=sqlite_lab, formula="rate ~ (C(n) + b)^2").column("term")
    assert terms[:4] == ["Intercept", "C(n)[T.150]", "b", "C(n)[T.150]:b"]


@pytest.mark.parametrize("term", ["item", "C(b)", "item:C(n)"])
def test_a_matrix_that_would_fill_the_memory_is_refused_before_it_is_made(term):
    columns = {"item": list(map(str, range(20_000))), "b": list(range(20_000)), "n": [1] * 20_000}
    with pytest.raises(difdb.InputError, match="20,001 columns for 20,000 observations"):
        build_design(read_formula(f"rate ~ {term}", columns), columns, {})


def test_the_size_of_the_matrix_is_limited_too(sqlite_lab, monkeypatch):
    monkeypatch.setattr(formulas, "MOST_VALUES", 47)
    with pytest.raises(difdb.InputError, match="4 columns for 12 observations"):
        difdb.regress("fixed", db=sqlite_lab, formula=FORMULA)


def test_a_factor_may_have_any_name(tmp_path):
    design = {
        "replications": 2,
        "factors": {"Intercept": [40, 90], "fitted": [0.5, 1], "is_dif": [0, -1]},
        "groups": {
            "reference": {"size": "$Intercept"},
            "focal": {"size": 50, "ability": {"mean": "$is_dif"}},
        },
        "dif": [{"items": [1], "b": "$fitted"}],
    }
    complete(db := tmp_path / "lab.sqlite", tmp_path, design)
    asked = {"db": db, "analysis": "mh", "alpha": 0.2}
    named = difdb.regress(formula="rate ~ Intercept + fitted + is_dif", **asked)
    plain = difdb.regress(formula="rate ~ reference_n + b_difference + I(-ability_gap)", **asked)
    assert named.column("estimate") == pytest.approx(plain.column("estimate"))
    for view in ({"show": "fitted"}, {"at": "fitted = 0.5 and kind = detection"}):
        table = difdb.regress(formula="rate ~ fitted + kind", **asked, **view)
        assert len(set(table.columns)) == len(table.columns)
        assert 0.5 in table.column("factor_fitted") and "detection" in table.column("kind")


def test_nothing_in_the_database_runs_as_code(tmp_path):
    marker = tmp_path / "ran"
    labels = [f"open({str(marker)!r}, 'w')", "{0.__class__} `x` + y"]
    design = {
        "factors": {"n": [40, 90], "log": dict(zip(labels, [[1], [1, 2]], strict=True))},
        "dif": [{"items": "$log", "b": 1}],
    }
    complete(db := tmp_path / "lab.sqlite", tmp_path, design)
    for show in ("coefficients", "shares", "subsets", "correlations", "fitted"):
        assert len(difdb.regress(db=db, formula="rate ~ log + np.log(n)", show=show))
    assert f"log[T.{labels[1]}]" in difdb.regress(db=db, formula="rate ~ log").column("term")
    assert "log(n)" in difdb.regress(db=db, formula="rate ~ log(n)").column("term")
    assert not marker.exists()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("power ~ n", {}, "needs rate or mean_effect"),
        ("bias ~ n", {}, "with --name"),
        ("rate ~ n", {"name": "alpha"}, "are of an estimate"),
        ("rate ~ n", {"fixed": True, "weight": "studies"}, "Drop --fixed"),
        ("rate ~ p_diference", {}, "Did you mean 'p_difference'"),
        ("rate ~ log(dif_sise)", {}, "Did you mean 'dif_size'"),
        ("rate ~ n +* (", {}, "cannot be used"),
        ("rate ~ n | b", {}, "cannot be used"),
        ("rate ~ .", {}, "cannot be used"),
        ("rate ~ 0", {}, "no terms"),
        ("rate ~ dif_size + b_difference", {}, "b_difference cannot be estimated"),
        ("rate ~ log(b)", {}, "infinite or undefined"),
        ("rate ~ n - 1", {"show": "shares"}, "need an intercept"),
        ("mean_effect ~ n", {"model": "binomial"}, "is of rates"),
        ("rate ~ C(n)", {"model": "binomial", "alpha": 1e-7}, "no finite estimates"),
        ("rate ~ n + b", {"at": "n = 100"}, "each predictor once"),
        ("rate ~ n", {"at": "n = many"}, "Give a number"),
        ("rate ~ n + n^2", {}, r"write I\(n\^2\)"),
        ("rate ~ log(n)**2", {}, r"write I\(log\(n\)\^2\)"),
        ("rate ~ I((n > 50) + (b > 0))", {}, "adds comparisons"),
        ("rate ~ C(n)", {"at": "n = 100"}, "not among its levels"),
        ("rate ~ C(b, levels=[-1, 0])", {}, "not among its levels"),
        ("rate ~ I(n - n.mean())", {"at": "n in (100, 300)"}, "depends on the others"),
        ("rate ~ I(n / max(n))", {"at": "n = 100"}, "depends on the others"),
        ("rate ~ bs(p_difference, df=3)", {"at": "p_difference = 9"}, "Keep within the values"),
        ("rate ~ log(n)", {"at": "n = 0"}, "--at: log.n. is infinite"),
    ],
)
def test_bad_regressions_are_refused(sqlite_lab, formula, options, message):
    with pytest.raises(difdb.InputError, match=message):
        difdb.regress("fixed", db=sqlite_lab, formula=formula, analysis="mh", **options)
