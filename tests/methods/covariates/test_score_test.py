"""Score-based tests: their null distributions, Type I error under impact, and options."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import linalg, stats

from difdb.errors import InputError
from difdb.methods.covariates.functionals import fluctuation
from difdb.methods.covariates.variables import slice_up
from difdb.numerics import bridges
from tests.methods.covariates.data import assert_holds_alpha, expected, load, simulate
from tests.methods.references import run
from tests.methods.samples import flags


def test_tails_keep_their_relative_accuracy_far_out():
    for x in 0.05, 0.5, 9.0:
        series = sum(-2 * (-1) ** n * np.exp(-((n * np.pi) ** 2) * x / 2) for n in range(1, 99))
        assert bridges.mean_square_tail(x, 2) == pytest.approx(series, rel=1e-8, abs=0)
    for x in 0.5, 1.4, 6.0:
        assert bridges.largest_value_tail(x, 1) == pytest.approx(stats.kstwobign.sf(x), 1e-9, 0)
    # DeLong's expansion, whose error falls with the square of the statistic
    x, k, duration = 400.0, 3, np.log(81)
    expansion = x * stats.chi2.pdf(x, k) * ((1 - k / x) * duration + 4 / x)
    assert bridges.supremum_tail(x, k, 0.1, 0.9) == pytest.approx(expansion, rel=1e-4, abs=0)


@pytest.mark.parametrize("k", [1, 300])
def test_the_tail_at_several_looks_is_that_of_simulated_bridges(k):
    times, x = np.array([0.05, 0.3, 0.31, 0.6, 0.9]), stats.chi2.isf(0.04, k)
    rng, lengths, largest = np.random.default_rng(k), 1.0, 0.0
    for odds in np.diff(np.log(times / (1 - times)), prepend=-50):
        fresh = -np.expm1(-odds)
        centre = lengths * np.exp(-odds) / fresh
        lengths = fresh * rng.noncentral_chisquare(k, centre, 100_000)
        largest = np.maximum(largest, lengths)
    assert bridges.largest_look_tail(x, k, times) == pytest.approx((largest > x).mean(), abs=0.004)


def test_maxlm_allows_for_a_covariate_with_few_values():
    scores, years = np.random.default_rng(1).normal(size=(3000, 130, 1)), np.arange(130) // 10
    scores -= scores.mean(axis=1, keepdims=True)
    p_values = np.array([fluctuation(each, years, "maxlm", 1).p_value for each in scores])
    assert_holds_alpha(p_values <= 0.05)


def test_the_whole_test_lacks_the_two_df_that_are_abilitys():
    found = run(simulate(10, items=5), "score_test", along="region").test_estimates
    tail = stats.chi2.sf(found["whole_test"], (2 * 5 - 2) * 3)
    np.testing.assert_allclose(found["whole_test_p"], tail)


def test_the_scores_of_psychotools_leave_out_those_of_ability():
    """They are worked out here from R's estimates."""
    data, fitted = load("moderated"), expected("moderated", "score_2pl")["default"]
    y, theta = data.responses[0, :, :, None], np.linspace(-7, 7, 71)
    p = 1 / (1 + np.exp(-fitted["a"][:, None] * theta - fitted["d"][:, None]))
    priors = stats.norm.pdf(
        theta, [[0], [fitted["*focal_mean"]]], [[1], [fitted["*focal_var"] ** 0.5]]
    )
    posterior = np.where(y, p, 1 - p).prod(axis=1) * priors[data.groups]
    residuals = (y - p) * (posterior / posterior.sum(axis=1, keepdims=True))[:, None]
    scores = np.c_[residuals @ theta, residuals.sum(axis=2)][data.covariates["age"][0].argsort()]
    bridge = scores.cumsum(axis=0) @ linalg.inv(linalg.sqrtm(scores.T @ scores))
    options = {"along": "age", "functional": "dm", "classic": True, "scores": "psychotools"}
    found = run(data, "score_test", **options).test_estimates["whole_test"]
    assert found[0] == pytest.approx(np.abs(bridge).max(), rel=1e-4)


@cache
def with_impact():
    return simulate(11, 120, 600, 8, impact=0.8)


@pytest.mark.parametrize(
    ("along", "functional"),
    [("age", each) for each in ("dm", "cvm", "maxlm", "lmuo")]
    + [("band", each) for each in ("maxlmo", "wdmo", "lmuo")],
)
def test_impact_along_the_covariate_is_no_dif(along, functional):
    found = run(with_impact(), "score_test", along=along, functional=functional)
    assert_holds_alpha(flags(found))
    assert_holds_alpha(found.test_estimates["whole_test_p"] <= 0.05)


def test_the_textbook_form_takes_that_impact_for_dif():
    found = run(with_impact().select(slice(10)), "score_test", along="age", classic=True)
    assert flags(found).mean() > 0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "options"),
    [
        ({"categories": 4, "skipped": 0.2}, {}),
        ({"c": 0.2, "items": 15}, {"functional": "cvm"}),
        ({}, {"parameters": "slopes"}),
        ({}, {"parameters": "intercepts", "anchors": ["i05:i08"]}),
    ],
)
def test_other_models_and_options_hold_alpha_too(data, options):
    found = run(simulate(12, 300, 800, impact=0.7, **data), "score_test", along="age", **options)
    assert_holds_alpha(flags(found)[:, :4])


def test_an_item_that_only_older_persons_see_holds_alpha():
    data = with_impact()
    responses = data.responses.copy()
    responses[..., :4][data.covariates["age"] < 48] = -1
    found = run(replace(data, responses=responses, has_missing=True), "score_test", along="age")
    assert_holds_alpha(flags(found)[:, :4])


def test_between_groups_it_is_raos_test():
    """They differ only in the information: expected here, and observed there."""
    data = simulate(13, 1, 20_000, 8)
    data = replace(data, groups=(data.covariates["age"][0] > 50).astype(int))
    rao = run(data, "irt_score", information="observed").statistic
    np.testing.assert_allclose(run(data, "score_test").statistic, rao, rtol=0.05)


def test_it_finds_the_items_that_change_with_age():
    found = run(load("moderated"), "score_test", along="age", model="2pl")
    assert np.flatnonzero(flags(found)).tolist() == [0, 1]


def test_the_cut_is_where_an_item_changes():
    data = simulate(17, 1, 10_000)
    data.responses[0, :, 4] *= (data.covariates["age"][0] < 30) | (np.arange(10_000) % 2 == 0)
    assert run(data, "score_test", along="age").estimates["cut"][0, 4] == pytest.approx(30, abs=0.5)


def test_anchors_keep_one_items_dif_from_the_others():
    data = simulate(14, 1, 6000, 6, dif=1.5)
    assert flags(run(data, "score_test", along="age"), 0.01)[0, 1:].any()
    purified = run(data, "score_test", along="age", subtest=["i02:i06"])
    assert flags(purified, 0.01)[0].tolist() == [True] + 5 * [False]


def test_slopes_and_intercepts_are_told_apart():
    data = simulate(15, 1, 3000, 10, dif=0.5)
    intercepts, slopes = (
        run(data, "score_test", along="age", parameters=each) for each in ("intercepts", "slopes")
    )
    assert intercepts.p_value[0, 0] < 1e-6 < 0.01 < slopes.p_value[0, 0]
    assert intercepts.df[0, 0] == slopes.df[0, 0] == 1


def test_slices_are_equal_keep_ties_together_and_join_rare_categories():
    assert np.bincount(slice_up(np.arange(1000.0), "continuous", 25)).tolist() == [40] * 25
    assert np.bincount(slice_up(np.r_[np.zeros(60), 1:41], "continuous", 5)).tolist() == [
        60,
        20,
        20,
    ]
    nominal = np.repeat([0.0, 1, 2, 3], [30, 6, 50, 7])
    assert np.bincount(slice_up(nominal, "nominal")).tolist() == [30, 13, 50]


def test_a_statistic_that_needs_an_order_is_refused_without_one():
    with pytest.raises(InputError, match="dm needs an order, and 'region' has unordered"):
        run(simulate(16), "score_test", along="region", functional="dm")
