"""Logistic regression along a covariate, and on ability."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

from difdb.errors import InputError
from difdb.model.statistics import Status
from tests.methods.covariates.data import assert_holds_alpha, expected, load, simulate
from tests.methods.references import assert_close, run
from tests.methods.samples import assert_same, flags


@pytest.mark.parametrize("hypothesis", ["uniform", "nonuniform", "both"])
def test_along_age_it_matches_glm(hypothesis):
    found = run(load("moderated"), "logistic", keep=["b_score"], along="age", hypothesis=hypothesis)
    theirs = expected("moderated", "logistic_age")[f"type={hypothesis}"]
    added = "b_covariate" if hypothesis == "uniform" else "b_covariate_score"
    ours = {"lrt": found.statistic, "p": found.p_value, "delta_r2": found.effect}
    ours |= {"b": found.estimates[added], "se": found.estimates[f"{added}_se"]}
    for quantity, values in theirs.items():
        assert_close(ours[quantity], values, 1e-6)


def test_every_coefficient_is_in_the_units_of_the_data():
    data = simulate(1, dif=0.5)
    data.covariates["age"][0, :40] = np.nan
    answers, age = data.responses[0, 40:], data.covariates["age"][0, 40:]
    rest = answers[:, 1:].sum(axis=1)
    peer = sm.Logit(answers[:, 0], np.c_[np.ones(560), rest, age, age * rest]).fit(disp=0)
    found = run(data, "logistic", keep=["b_score"], along="age", match="rest").estimates
    for index, name in enumerate(["b_intercept", "b_score", "b_covariate", "b_covariate_score"]):
        assert found[name][0, 0] == pytest.approx(peer.params[index], rel=1e-6)
        assert found[f"{name}_se"][0, 0] == pytest.approx(peer.bse[index], rel=1e-6)
    assert found["persons"][0, 0] == 560


def test_a_cubic_with_ordered_categories_and_anchors_matches_statsmodels():
    data = simulate(2, persons=300, dif=0.5, categories=4)
    answers, age = data.responses[0], (data.covariates["age"][0] - 44) / 15
    score = answers[:, [0, 4, 5, 6, 7]].sum(axis=1)
    kept, x = (score > 0) & (score < 15), (score - 7) / 4
    terms = np.c_[x, x**2, x**3, age, age * x][kept]
    small, large = (
        OrderedModel(answers[kept, 0], terms[:, :size], distr="logit").fit(method="newton", disp=0)
        for size in (3, 5)
    )
    found = run(data, "logistic", along="age", curve="cubic", anchors=["i05:i08"])
    assert found.statistic[0, 0] == pytest.approx(2 * (large.llf - small.llf), abs=1e-6)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_sampling_weights_give_the_sandwich_test():
    data, weights = simulate(3, dif=0.5), np.random.default_rng(3).uniform(0.2, 3, 600)
    total, age = data.responses[0].sum(axis=1), data.covariates["age"][0]
    terms = np.c_[np.ones(600), total, age]
    model = sm.GLM(data.responses[0, :, 0], terms, sm.families.Binomial(), var_weights=weights)
    peer = model.fit(cov_type="HC0", tol=1e-12)
    found = run(replace(data, weights=weights), "logistic", along="age", hypothesis="uniform")
    assert found.statistic[0, 0] == pytest.approx(peer.tvalues[2] ** 2, rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"curve": "cubic"}, {"sample": "low"}, {"purify": True}])
def test_along_a_covariate_of_0_and_1_it_is_the_test_of_two_groups(options):
    data = simulate(4, 3, skipped=0.05)
    data = replace(data, covariates={"focal": np.tile(data.groups * 1.0, (3, 1))})
    along = run(data, "logistic", along="focal", **options)
    assert_same(along, run(data, "logistic", **options), tolerance=1e-7)


def test_impact_along_the_covariate_is_no_dif():
    data = simulate(5, 100, items=15)
    assert_holds_alpha(flags(run(data, "logistic", along="age", curve="cubic")))


def test_a_constant_covariate_gives_no_test_and_a_nominal_one_is_refused():
    data = simulate(6)
    data.covariates["age"][:] = 0.1
    assert (run(data, "logistic", along="age").status == Status.NOT_IDENTIFIED).all()
    with pytest.raises(InputError, match="'region' has unordered categories"):
        run(data, "logistic", along="region")


def test_on_theta_it_matches_a_regression_on_the_posterior_mean():
    """The items are R's mirt's estimates for everybody, and the studied one joins the anchors."""
    data, items = load("twopl"), expected("twopl", "irt_2pl")["group=pooled"]
    answers, nodes = data.responses[0], np.linspace(-6, 6, 61)
    logits = items["a"][:, None] * nodes + items["d"][:, None]
    chances = 1 / (1 + np.exp((1 - 2 * answers[..., None]) * logits))
    for options, used in ({}, slice(None)), ({"anchors": ["i07:i16"]}, np.r_[0, 6:16]):
        posterior = chances[:, used].prod(axis=1) * np.exp(-(nodes**2) / 2)
        theta = posterior @ nodes / posterior.sum(axis=1)
        terms = np.c_[np.ones(1300), theta, data.groups, data.groups * theta]
        small, large = (sm.Logit(answers[:, 0], terms[:, :n]).fit(disp=0) for n in (2, 4))
        found = run(
            data, "logistic", keep=["b_score"], match="theta", model="2pl", classic=True, **options
        )
        assert found.statistic[0, 0] == pytest.approx(2 * (large.llf - small.llf), rel=1e-3)
        assert found.estimates["b_score"][0, 0] == pytest.approx(large.params[1], rel=1e-3)


def test_theta_is_the_remedy_for_guessing_with_impact():
    data = simulate(7, 40, 3000, 15, impact=0.6, c=0.2)
    assert flags(run(data, "logistic", along="age", curve="cubic")).mean() > 0.1
    assert_holds_alpha(flags(run(data, "logistic", along="age", match="theta")))
