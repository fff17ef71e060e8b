"""Sampling weights, and matching on an external score."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

from difdb.errors import InputError
from difdb.model.statistics import Status
from tests.methods.references import data_sets, run
from tests.methods.samples import ALL, assert_same, flags, simulate

WEIGHTED = ["mh", "standardization", "mantel", "logistic"]


def with_weights(data, seed=90):
    weights = np.random.default_rng(seed).lognormal(0, 0.8, len(data.groups))
    return replace(data, weights=weights)


@cache
def null_data():
    return with_weights(simulate(91, 120, (700, 700), 16, impact=-0.5))


@pytest.mark.parametrize("method", WEIGHTED)
def test_the_level_holds_under_unequal_weights(method):
    options = {"curve": "cubic"} if method == "logistic" else {}
    rates = flags(run(null_data(), method, **options)).mean(axis=1)
    assert abs(rates.mean() - 0.05) < 0.015 + 2 * stats.sem(rates)


@pytest.mark.parametrize("method", ["mh", "standardization"])
def test_weighted_intervals_cover(method):
    found = run(null_data(), method)
    assert np.mean(np.abs(found.effect) < 1.96 * found.effect_se) == pytest.approx(0.95, abs=0.015)


def test_the_weighted_interval_for_delta_covers_true_dif():
    found = run(with_weights(simulate(92, 400, (500, 500), 10, shift=0.8)), "mh")
    covered = np.abs(found.effect[:, 0] + 2.35 * 0.8) < 1.96 * found.effect_se[:, 0]
    assert covered.mean() == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("method", WEIGHTED)
def test_whole_weights_give_the_effect_of_repeated_rows_on_any_scale(method):
    data = simulate(93, 1, (200, 200), 8, shift=0.8)
    data.responses[0, ::7, 3] = -1
    data = data_sets(data.responses, data.groups)
    times = np.random.default_rng(94).integers(1, 5, 400)
    repeated = data_sets(data.responses.repeat(times, axis=1), data.groups.repeat(times))
    options = {"subtest": [1, 2, 3, 5, 6, 7, 8]}
    found = run(replace(data, weights=times * 1.0), method, **options)
    expected = run(repeated, method, **options)
    np.testing.assert_allclose(found.effect, expected.effect, rtol=1e-7, atol=1e-10)
    assert found.estimates["persons"][0, 0] == 400
    assert_same(found, run(replace(data, weights=times * 37.5), method, **options), tolerance=1e-8)


def test_weighted_logistic_matches_statsmodels_sandwich():
    data = with_weights(simulate(95, 1, (300, 300), 8, shift=0.8))
    score = data.responses[0].sum(axis=1)
    terms = np.c_[np.ones(600), score, data.groups, data.groups * score]
    model = sm.GLM(data.responses[0, :, 0], terms, sm.families.Binomial(), var_weights=data.weights)
    peer = model.fit(cov_type="HC0", tol=1e-12)
    found = run(data, "logistic", keep=["b_score"])
    wald = peer.params[2:] @ np.linalg.solve(peer.cov_params()[2:, 2:], peer.params[2:])
    assert found.statistic[0, 0] == pytest.approx(wald, rel=1e-6)
    assert found.estimates["b_group_se"][0, 0, 0] == pytest.approx(peer.bse[2], rel=1e-6)
    assert found.estimates["b_intercept"][0, 0] == pytest.approx(peer.params[0], rel=1e-6)


@pytest.mark.parametrize("method", [each for each in ALL if each not in WEIGHTED])
def test_a_method_without_errors_for_weights_refuses_them(method):
    with pytest.raises(InputError, match="no errors that allow for sampling weights"):
        run(null_data(), method)


def test_weighted_logistic_refuses_ordered_categories():
    with pytest.raises(InputError, match="Use mantel"):
        run(with_weights(simulate(96, 1, (50, 50), 4, categories=3)), "logistic")


@pytest.fixture
def with_criterion():
    data = simulate(97, 1, (300, 300), 8, impact=-0.5, shift=0.8)
    criterion = 50 + 3 * data.responses.sum(axis=2) + np.random.default_rng(98).normal(0, 4, 600)
    criterion[0, ::20] = np.nan
    return replace(data, covariates={"exact": criterion, "whole": criterion.round()})


def test_logistic_takes_an_external_score_as_it_stands(with_criterion):
    data, score = with_criterion, with_criterion.covariates["exact"][0]
    terms = np.c_[np.ones(600), score, data.groups, data.groups * score]
    small, large = (
        sm.Logit(data.responses[0, :, 0], terms[:, :n], missing="drop").fit(disp=0) for n in (2, 4)
    )
    found = run(data, "logistic", keep=["b_score"], match_on="exact")
    assert found.statistic[0, 0] == pytest.approx(2 * (large.llf - small.llf), abs=1e-7)
    assert found.estimates["b_group"][0, 0, 0] == pytest.approx(large.params[2], rel=1e-6)
    assert found.estimates["b_score_se"][0, 0] == pytest.approx(large.bse[1], rel=1e-6)
    assert found.estimates["persons"][0, 0] == 570


@pytest.mark.parametrize("name", ["whole", "exact"])
def test_whole_external_scores_are_strata_and_others_are_rounded(with_criterion, name):
    data, score = with_criterion, with_criterion.covariates[name][0]
    known = ~np.isnan(score)
    strata = score[known] if name == "whole" else np.round(10 * stats.zscore(score[known]))
    strata = np.unique(strata, return_inverse=True)[1]
    tables = np.zeros((2, 2, strata.max() + 1))
    np.add.at(tables, (data.groups[known], 1 - data.responses[0, known, 0], strata), 1)
    peer = StratifiedTable(tables[:, :, tables.sum(axis=(0, 1)) > 1])
    found = run(data, "mh", match_on=name, correct=False)
    assert (found.status == Status.OK).all()
    assert found.statistic[0, 0] == pytest.approx(peer.test_null_odds().statistic, rel=1e-9)


def test_the_total_as_an_external_score_changes_nothing():
    data = simulate(99, 3, (200, 200), 8)
    data = replace(data, covariates={"total": data.responses.sum(axis=2).astype(float)})
    for method in "mh", "gmh", "breslow_day", "logistic":
        for options in {}, {"sample": "low"}:
            found = run(data, method, match_on="total", **options)
            assert_same(found, run(data, method, **options), tolerance=1e-7)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("sibtest", {"match_on": "exact"}, "needs the reliability"),
        ("mh", {"match_on": "exact", "purify": True}, "purify has no effect"),
        ("mh", {"match_on": "exakt"}, "Did you mean 'exact'"),
    ],
)
def test_an_external_score_that_cannot_serve_is_refused(with_criterion, method, options, message):
    with pytest.raises(InputError, match=message):
        run(with_criterion, method, **options)


def test_weighted_errors_are_those_of_linearizing_by_each_persons_weight():
    data = with_weights(simulate(89, 1, (60, 60), 8, shift=0.8))
    y, score, focal = data.responses[0, :, 0], data.responses[0].sum(axis=1), data.groups
    strata = np.eye(9)[score]

    def sums(w):
        a, b, c, d = ((w * (focal == g) * (y == k)) @ strata for g in (0, 1) for k in (1, 0))
        n = np.maximum(a + b + c + d, 1e-300)
        r, s = (a * d / n).sum(), (b * c / n).sum()
        return np.array([s - r, np.log(r / s)])

    w = data.weights
    slopes = np.array([sums(w + step) - sums(w - step) for step in 1e-6 * np.eye(120)]) / 2e-6
    kish = ((w @ strata) ** 2 / np.maximum(w**2 @ strata, 1e-300))[score]
    factors = np.divide(kish, kish - 1, out=np.zeros(120), where=kish > 1 + 1e-9)
    excess_variance, log_variance = (w**2 * factors) @ slopes**2
    found = run(data, "mh")
    assert found.effect_se[0, 0] == pytest.approx(2.35 * np.sqrt(log_variance), rel=1e-6)
    for method in "mh", "mantel":
        statistic = run(data, method).statistic[0, 0]
        assert statistic == pytest.approx(sums(w)[0] ** 2 / excess_variance, rel=1e-6)
