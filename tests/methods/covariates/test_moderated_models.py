"""Moderated nonlinear factor analysis and its lasso."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from difdb.errors import InputError
from tests.methods.covariates.data import assert_holds_alpha, load, simulate
from tests.methods.references import run
from tests.methods.samples import flags


def log_likelihood(data, a, d, a_age, d_age, mean, log_sd):
    z = stats.zscore(data.covariates["age"][0], ddof=1)[:, None, None]
    nodes = np.linspace(-7, 7, 57)
    theta = mean * z + np.exp(log_sd * z) * nodes
    logits = (a[:, None] + a_age[:, None] * z) * theta + d[:, None] + d_age[:, None] * z
    signs = 2 * data.responses[0, :, :, None] - 1
    chances = (1 / (1 + np.exp(-signs * logits))).prod(axis=1)
    return np.log(chances @ stats.norm.pdf(nodes) / 4).sum()


def test_the_lasso_meets_the_conditions_of_its_maximum():
    """The likelihood's slope is the penalty at a term that is not 0, and less at the others."""
    data, penalty = simulate(1, 1, 400, 5, dif=0.6), 4.0
    found = run(data, "lasso", covariates="age", penalty=penalty)
    items = np.concatenate([found.estimates[name][0] for name in ("a", "d", "a_age", "d_age")])
    point = np.r_[items, found.test_estimates["mean_age"], found.test_estimates["log_sd_age"]]

    def height(values):
        return log_likelihood(data, *values[:20].reshape(4, 5), *values[20:])

    slopes = np.array([height(point + step) - height(point - step) for step in np.eye(22) / 1e4])
    slopes, terms = slopes * 5000, point[10:20]
    assert 0 < np.count_nonzero(terms) < 10
    np.testing.assert_allclose(np.delete(slopes, range(10, 20)), 0, atol=0.02)
    np.testing.assert_allclose(
        slopes[10:20][terms != 0], penalty * np.sign(terms[terms != 0]), 5e-3
    )
    assert (np.abs(slopes[10:20][terms == 0]) < penalty).all()
    bic = -2 * height(point) + np.log(400) * np.count_nonzero(point)
    assert found.test_estimates["bic"][0] == pytest.approx(bic, abs=0.01)


def test_both_find_the_three_items_with_dif():
    options = {"covariates": ["group", "age"], "model": "2pl"}
    for found in (
        run(load("moderated"), "lasso", **options),
        run(load("moderated"), "mnlfa", anchors=["i10:i12"], test="wald", **options),
    ):
        assert np.flatnonzero(flags(found)).tolist() == [0, 1, 2]
        assert found.test_estimates["mean_group"][0, 0] == pytest.approx(-0.5, abs=0.15)


def test_with_the_group_alone_it_is_the_likelihood_ratio_test_of_two_groups():
    ours, theirs = (run(load("twopl"), method, model="2pl") for method in ("mnlfa", "irt_lrt"))
    np.testing.assert_allclose(ours.statistic, theirs.statistic, rtol=1e-3, atol=1e-3)
    assert (ours.df == 2).all()
    np.testing.assert_allclose(
        ours.test_estimates["mean_group"], theirs.test_estimates["focal_mean"], atol=1e-3
    )


@pytest.mark.parametrize(
    ("options", "df"),
    [({"parameters": "intercepts"}, 4), ({"model": "1pl"}, 4), ({"model": "grm"}, 8)],
)
def test_each_category_after_the_first_has_its_own_terms(options, df):
    data = replace(simulate(2), covariate_levels={"region": ("N", "E", "S", "W")})
    found = run(data, "mnlfa", covariates=["region", "group"], anchors=["i02:i08"], **options)
    assert found.df[0, 0] == df
    assert {"d_region_E", "d_region_S", "d_region_W", "d_group"} <= found.estimates.keys()


@pytest.mark.slow
def test_impact_is_no_dif_and_errors_cover_the_truth():
    data = simulate(3, 200, 600, 6, impact=0.6, dif=0.4, categories=3)
    found = run(data, "mnlfa", covariates="age", anchors=["i05:i06"], keep=["d_age"])
    assert_holds_alpha(flags(found)[:, 1:4])
    misses = np.abs(found.estimates["d_age"] - 0.4 * (np.arange(6) == 0))
    assert_holds_alpha((misses > 1.96 * found.estimates["d_age_se"])[:, :4])
    impact = found.test_estimates
    assert_holds_alpha(np.abs(impact["mean_age"] - 0.6) > 1.96 * impact["mean_age_se"])


def test_without_dif_the_lasso_seldom_keeps_a_term():
    assert flags(run(simulate(4, 20), "lasso", covariates="band")).mean() < 0.03


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["age", "age"]}, "a name twice"),
        ({"covariates": "ages"}, "'ages' is no variable of these data. Did you mean 'age'"),
        ({"penalty": 0}, "penalty cannot be 0"),
        ({"penalty": 5, "penalties": [3]}, "no effect unless penalty is bic"),
        ({"covariates": "id"}, "599 predictors"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, message):
    data = simulate(5)
    data.covariates["id"], data.covariate_kinds["id"] = np.arange(600.0)[None], "nominal"
    with pytest.raises(InputError, match=message):
        run(data, "lasso", **options)
