"""The fits and areas against their definitions, evaluated directly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from difdb.methods.irt.areas import area
from difdb.methods.irt.constraints import constrain
from difdb.methods.irt.estimates import Estimates
from difdb.methods.irt.fits import fit, sampling_errors
from difdb.methods.irt.linking import stocking_lord
from difdb.methods.irt.sample import Model, lay_out, screen
from tests.methods.irt.simulated import simulate, with_missing

MODELS = {
    "1pl": Model(True, 0.0, 0.0),
    "2pl": Model(False, 0.0, 0.0),
    "3pl": Model(False, 0.2, 20.0),
    "grm": Model(False, 0.0, 0.0),
}


def log_posterior(data, model, constraints, point, nodes=81):
    z = np.linspace(-7, 7, nodes)
    log_weights = -(z**2) / 2 - np.logaddexp.reduce(-(z**2) / 2)
    total = 0.0
    for group, values in enumerate(point[constraints.slots]):
        theta = point[-2] + np.exp(point[-1]) * z if group and constraints.linked else z
        c = expit(values[:, 2]) if model.prior_weight else np.zeros(len(values))
        intercepts = values[:, 1:2] if model.prior_weight else values[:, 1:]
        above = expit(values[:, 0, None, None] * theta + intercepts[..., None])
        above = c[:, None, None] + (1 - c[:, None, None]) * above
        logs = np.log(-np.diff(above, axis=1, prepend=1, append=0) + 1e-300)
        logs = np.pad(logs, ((0, 0), (0, 1), (0, 0)))  # no answer, -1, finds a row of zeros
        answers = data.responses[0, data.groups == group]
        joint = log_weights + sum(item[own] for item, own in zip(logs, answers.T, strict=True))
        peaks = joint.max(axis=1, keepdims=True)
        total += (peaks + np.log(np.exp(joint - peaks).sum(axis=1, keepdims=True))).sum()
    if model.prior_weight:
        total += (4 * np.log(c) + 16 * np.log1p(-c)).sum()  # beta(5, 17)
    return total


def fitted(data, model, equal=None):
    items = np.arange(len(data.item_names))
    sample = lay_out(screen(data.responses[0], data.groups), items, model)
    return fit(sample, constrain(sample, model.common_slope, equal), 1e-8)


@pytest.mark.parametrize("name", MODELS)
def test_a_linked_fit_is_at_the_maximum_of_the_marginal_likelihood(name):
    data = with_missing(simulate(name, size=300, items=6), [0, 1])
    found = fitted(data, MODELS[name], np.arange(6) > 1)

    def depth(point):
        return -log_posterior(data, MODELS[name], found.constraints, point)

    assert found.log_posterior == pytest.approx(-depth(found.point), abs=1e-3)
    assert minimize(depth, found.point).fun > depth(found.point) - 1e-5


@pytest.mark.parametrize("name", MODELS)
def test_covariances_are_the_inverse_curvature_of_the_likelihood(name):
    data = with_missing(simulate(name, size=1500, items=8), [0])
    found = fitted(data, MODELS[name])
    assert not found.unbounded.any()  # the definition above has no penalty
    slots = found.constraints.slots.transpose(1, 0, 2).ravel()
    errors = sampling_errors(found).reshape(len(slots), -1)[np.unique(slots, return_index=True)[1]]
    # In coordinates that these errors whiten, the curvature is 1 in every direction.
    for direction in np.random.default_rng(0).normal(size=(10, len(errors))):
        step = 0.01 * errors @ direction / np.linalg.norm(direction)
        below, at, above = (
            log_posterior(data, MODELS[name], found.constraints, found.point + sign * step)
            for sign in (-1, 0, 1)
        )
        assert (2 * at - below - above) / 0.01**2 == pytest.approx(1, abs=2e-3)


def test_a_long_test_gets_enough_nodes_and_does_not_underflow():
    data = simulate("grm", size=200, items=200)
    found = fitted(data, MODELS["grm"], np.ones(200, bool))
    exact = log_posterior(data, MODELS["grm"], found.constraints, found.point, nodes=1001)
    assert found.log_posterior == pytest.approx(exact, abs=1e-3)


def random_estimates(steps, items=30):
    random = np.random.default_rng(steps)
    thresholds = np.sort(random.normal(size=(2, items, steps)), axis=2)
    slopes = (
        random.uniform(0.6, 2.5, (2, items, 1)) * np.where(np.arange(items) < 3, -1, 1)[:, None]
    )
    slopes[1, 3:6] = slopes[0, 3:6]
    present = np.arange(steps) < random.integers(1, steps + 1, (items, 1))
    c = random.uniform(0, 0.3, items) * (steps == 1)
    return Estimates(np.concatenate([slopes, thresholds], axis=2), present, c)


def expected_scores(estimates, theta):
    curves = expit(estimates.a * (theta[:, None, None, None] - estimates.b))
    return (curves * estimates.steps).sum(axis=3) * (1 - estimates.c)


@pytest.mark.parametrize("kind", ["signed", "unsigned"])
@pytest.mark.parametrize("steps", [1, 4])
def test_areas_and_their_gradients_match_numerical_integration(steps, kind):
    estimates, theta = random_estimates(steps), np.linspace(-40, 40, 8001)

    def integral(parameters):
        gaps = -np.diff(expected_scores(replace(estimates, parameters=parameters), theta), axis=1)
        return np.trapezoid(gaps if kind == "signed" else np.abs(gaps), theta, axis=0)[0]

    areas, gradient = area(estimates, kind)
    np.testing.assert_allclose(areas, integral(estimates.parameters), atol=1e-4)
    step = 1e-3 * np.random.default_rng(0).normal(size=gradient.shape)
    change = (integral(estimates.parameters + step) - integral(estimates.parameters - step)) / 2
    np.testing.assert_allclose((gradient * step).sum(axis=(0, 2)), change, atol=2e-5)


@pytest.mark.parametrize("steps", [1, 4])
def test_stocking_lord_minimizes_the_gap_between_expected_total_scores(steps):
    estimates, theta = random_estimates(steps), np.linspace(-6, 6, 201)

    def gap(line):
        totals = expected_scores(estimates.linked(*line), theta).sum(axis=2)
        return (np.diff(totals)[:, 0] ** 2 * np.exp(-(theta**2) / 2)).sum()

    np.testing.assert_allclose(stocking_lord(estimates), minimize(gap, [1, 0]).x, atol=1e-4)
