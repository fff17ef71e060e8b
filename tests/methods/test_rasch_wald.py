"""Conditional maximum likelihood, and the Wald test on it."""

from itertools import product

import numpy as np
import pytest

from difdb.errors import InputError
from difdb.irt.conditional import fit_conditional
from difdb.model.statistics import Status
from tests.methods.references import assert_close, data_sets, expected, load, run
from tests.methods.samples import simulate


@pytest.mark.parametrize(
    ("name", "groups"), [("reference", [0]), ("focal", [1]), ("pooled", [0, 1])]
)
def test_conditional_estimates_are_those_of_psychotools(name, groups):
    data, theirs = load("modern/rasch"), expected("modern/rasch")["rasch_cml", f"group={name}"]
    found = fit_conditional(data.responses[0, np.isin(data.groups, groups)])
    assert_close(found.b, theirs["b"], 1e-8)
    assert_close(found.se, theirs["se"], 1e-8)
    assert_close(found.log_likelihood, theirs["loglik"], 1e-8)


def test_with_missing_responses_the_fit_is_that_of_every_pattern_written_out():
    responses = simulate(1, 1, (150,), 6).responses[0]
    responses[np.random.default_rng(2).random(responses.shape) < 0.25] = -1
    found = fit_conditional(np.where(responses < 0, np.nan, responses))
    log_likelihood, information, scores = 0.0, np.zeros((6, 6)), []
    patterns = np.array(list(product((0, 1), repeat=6)))
    for given in responses:
        right = given.clip(0)
        rivals = patterns[
            (patterns.sum(axis=1) == right.sum()) & ~patterns[:, given < 0].any(axis=1)
        ]
        weights = np.exp(-rivals @ found.b)
        log_likelihood += -right @ found.b - np.log(weights.sum())
        mean = weights @ rivals / weights.sum()
        information += (rivals - mean).T * weights / weights.sum() @ (rivals - mean)
        scores.append(mean - right)
    assert found.log_likelihood == pytest.approx(log_likelihood)
    np.testing.assert_allclose(found.scores(), scores, atol=1e-10)
    np.testing.assert_allclose(np.sum(scores, axis=0), 0, atol=1e-7)
    np.testing.assert_allclose(found.covariance, np.linalg.pinv(information, 1e-9), atol=1e-10)


def test_a_long_test_with_extreme_items_loses_no_digits():
    rng, b = np.random.default_rng(3), np.linspace(-7, 7, 300)
    found = fit_conditional(rng.normal(0, 4, (1500, 1)) - b + rng.logistic(size=(1500, 300)) > 0)
    np.testing.assert_allclose(found.scores().sum(axis=1), 0, atol=1e-9)
    np.testing.assert_allclose(found.covariance.sum(axis=1), 0, atol=1e-9)
    assert np.std((found.b - b) / found.se) == pytest.approx(1, abs=3 / np.sqrt(600))


def test_items_that_nobody_gets_right_before_the_others_have_no_estimates():
    responses = simulate(4, 1, (300,), 7).responses[0]
    responses[responses[:, :5].sum(axis=1) < 5, 5:] = 0  # each varies, and both do with the other
    found = fit_conditional(responses)
    assert np.isnan(found.b[5:]).all()
    np.testing.assert_allclose(found.b[:5], fit_conditional(responses[:, :5]).b)


@pytest.mark.parametrize("responses", [[[0, 2]], [0, 1], [["a", "b"]], [[0.5, 1]], [[]]])
def test_other_scores_are_refused(responses):
    with pytest.raises(InputError, match="holds 0 and 1"):
        fit_conditional(responses)


@pytest.mark.parametrize(
    ("anchor", "options"), [("all_other", {}), ("i17+i18+i19+i20", {"subtest": ["17:20"]})]
)
def test_the_wald_test_and_andersens_are_those_of_psychotools(anchor, options):
    found, theirs = run(load("modern/rasch"), "rasch_wald", **options), expected("modern/rasch")
    wald = theirs["anchor_wald", f"anchor={anchor}"]
    for ours, name in (found.effect, "diff"), (found.statistic, "z"), (found.p_value, "p"):
        assert_close(ours, wald[name], 1e-7)
    andersen = theirs["andersen", "default"]
    assert found.test_estimates["andersen"] == pytest.approx(andersen["chi2"])
    assert found.test_estimates["andersen_p"] == pytest.approx(andersen["p"], rel=1e-6, abs=0)


def test_intervals_cover_the_true_difference_under_impact():
    data = simulate(5, 300, (300, 200), 8, impact=-1.0, shift=0.6)
    found = run(data, "rasch_wald", anchors=[5, 6, 7, 8])
    errors = ((found.effect - [0.6, *[0] * 7]) / found.effect_se)[:, :4]
    covered = (np.abs(errors) < 1.96).mean(axis=0)
    assert covered == pytest.approx([0.95] * 4, abs=3 * np.sqrt(0.05 * 0.95 / 300))


def test_an_item_that_one_group_never_passes_spares_the_others():
    data = simulate(6, 1, (200, 200), 6)
    data.responses[0, 200:, 0] = 0
    data.responses[0, 200:, 1] = -1
    found = run(data_sets(data.responses, data.groups), "rasch_wald")
    assert found.status[0].tolist() == [Status.SEPARATION, Status.EMPTY_GROUP, *[Status.OK] * 4]
    assert np.isnan(found.p_value[0]).tolist() == [True] * 2 + [False] * 4


def test_by_default_an_item_is_set_against_the_others_alone():
    data = simulate(1, 1, (200, 200), 6, shift=0.5)
    default, others = run(data, "rasch_wald"), run(data, "rasch_wald", anchors=["2:6"])
    for name in "statistic", "effect", "effect_se":
        assert getattr(default, name)[0, 0] == pytest.approx(getattr(others, name)[0, 0])
