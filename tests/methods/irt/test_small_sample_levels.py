"""The default score test and robust scaling hold their level in small groups and short tests."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from difdb.irt import fit
from difdb.irt.bisquare import TUNING, excess_variances
from difdb.model.statistics import Status
from tests.methods.irt.simulated import simulate, with_missing
from tests.methods.references import assert_close, run


def assert_level(p_values, alpha, lowest, highest):
    """The rate is within these bounds, give or take 2 Monte Carlo errors."""
    assert not np.isnan(p_values).any()
    rates = (p_values <= alpha).mean(axis=1)
    error = rates.std(ddof=1) / np.sqrt(len(rates))
    assert lowest - 2 * error < rates.mean() < highest + 2 * error


@pytest.mark.parametrize("items", [12, 70], ids=["factored anew", "updated"])
def test_the_projected_score_is_close_to_the_textbook_one_in_large_groups(items):
    data = with_missing(simulate(size=6000, items=items, shift=0.1), [0, 1])
    default, classic = (run(data, "irt_score", model="2pl", classic=x) for x in (False, True))
    np.testing.assert_allclose(default.statistic, classic.statistic, rtol=0.1, atol=0.02)


@pytest.mark.parametrize("model", ["3pl", "grm"])
def test_the_complete_information_is_that_of_known_abilities(model):
    data = with_missing(simulate(model, items=5), [0])
    found = fit(data.responses[0], data.groups, model=model)
    theta, step = found.nodes[1], 1e-5
    chances = found.probabilities(theta)[1, 0]
    moved = found.estimates.copy()
    moved[found.index.d[1, 0, 0]] += step
    rates = (found.at(moved).probabilities(theta)[1, 0] - chances) / step
    answered = found.expected_counts[1, 0].sum(axis=0)
    theirs = (rates**2 / chances).sum(axis=0) @ answered
    assert found.solution.expected.complete.information[1, 1, 1] == pytest.approx(theirs, rel=1e-3)


@pytest.mark.parametrize("model", ["2pl", "3pl", "grm", "gpcm"])
def test_the_score_test_finds_very_strong_dif(model):
    found = run(simulate(model, sets=5, shift=2.5), "irt_score", model=model)
    assert (found.p_value[:, 0] < 1e-6).all()


def test_a_variance_near_zero_gives_the_score_test_no_tiny_p_value():
    found = run(simulate(sets=40, size=(200, 25), items=8, impact=-1), "irt_score", model="2pl")
    assert found.p_value.min() > 0.001 / found.p_value.size


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "size", "items", "anchors", "sets"),
    [("3pl", 100, 40, [], 60), ("2pl", (500, 50), 16, ["13:16"], 120), ("grm", 50, 10, [], 150)],
)
def test_the_score_test_holds_its_level_in_small_groups(model, size, items, anchors, sets):
    data = simulate(model, sets=sets, size=size, items=items, impact=-1)
    found = run(data, "irt_score", model=model, anchors=anchors)
    p_values = found.p_value[:, found.status[0] != Status.NOT_TESTED]
    assert_level(p_values, 0.05, 0.03, 0.06)
    assert_level(p_values, 0.001, 0.0, 0.002)


@pytest.mark.parametrize("share", [1.0, 0.6, 0.05])
def test_the_bisquares_excess_variance_is_its_integral(share):
    limit = TUNING / np.sqrt(share)

    def mean(function):
        return quad(lambda z: function(z, (z / limit) ** 2) * norm.pdf(z), -limit, limit)[0]

    slope = mean(lambda z, u2: (1 - u2) * (1 - 5 * u2))
    excess = 3 * share * (mean(lambda z, u2: z**2 * (1 - u2) ** 4) / slope**2 - 1)
    assert_close(
        np.ravel(excess_variances(np.array([3.0]), np.array([3 * share]))), [slope, excess], 1e-4
    )


def test_leaving_an_item_out_changes_no_estimate_of_the_whole_test():
    data = simulate(size=1000, shift=1.0)
    default, efficient = (
        run(data, "robust_scaling", model="2pl", item_test=x) for x in ("leave_out", "efficient")
    )
    np.testing.assert_equal(default.test_estimates, efficient.test_estimates)
    assert default.estimates["weight"][0, 0] == 0
    assert_close(default.effect[0, 0], efficient.effect[0, 0], 1e-8)
    assert default.effect_se[0, 0] > efficient.effect_se[0, 0]
    assert default.p_value[0, 0] < 1e-6


def test_two_anchors_that_disagree_still_give_tests():
    found = run(simulate(size=1000, shift=1.0), "robust_scaling", model="2pl", anchors=["1:2"])
    assert (found.p_value[0, 2:] >= 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("parameters", ["intercepts", "slopes", "all"])
def test_robust_scaling_holds_its_level_in_a_short_test(parameters):
    data = simulate(sets=500, size=1000, items=8)
    found = run(data, "robust_scaling", model="2pl", parameters=parameters)
    assert_level(found.p_value, 0.05, 0.04, 0.06)
