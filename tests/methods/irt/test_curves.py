"""Areas and links against their definitions, evaluated directly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from difdb.irt.areas import area
from difdb.irt.item_estimates import ItemEstimates
from difdb.irt.linking import LINKINGS, with_linking_error
from tests.methods.irt.simulated import partial_credit


def random_estimates(steps, items=30):
    random = np.random.default_rng(steps)
    thresholds = np.sort(random.normal(size=(2, items, steps)), axis=2)
    slopes = (
        random.uniform(0.6, 2.5, (2, items, 1)) * np.where(np.arange(items) < 3, -1, 1)[:, None]
    )
    slopes[1, 3:6] = slopes[0, 3:6]
    present = np.arange(steps) < random.integers(1, steps + 1, (items, 1))
    c = random.uniform(0, 0.3, items) * (steps == 1)
    is_partial_credit = (np.arange(items) % 2 == 0) & (steps > 1)
    return ItemEstimates(
        np.concatenate([slopes, thresholds], axis=2), present, c, is_partial_credit
    )


def expected_scores(estimates, theta):
    logits = estimates.a * (theta[:, None, None, None] - estimates.b)
    logits = np.where(estimates.steps, logits, -np.inf)
    curves = expit(logits)
    curves[:, :, estimates.partial_credit] = partial_credit(logits[:, :, estimates.partial_credit])
    return curves.sum(axis=3) * (1 - estimates.c)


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
def test_the_derivatives_of_the_expected_score_match_its_differences(steps):
    estimates, theta = random_estimates(steps), np.linspace(-3, 3, 7)
    step = 1e-5 * np.random.default_rng(0).normal(size=estimates.parameters.shape)
    below, above = (
        expected_scores(replace(estimates, parameters=estimates.parameters + sign * step), theta)
        for sign in (-1, 1)
    )
    change = (estimates.score_derivatives(theta[:, None]) * step).sum(axis=3)
    np.testing.assert_allclose(change, (above - below) / 2, atol=1e-11)


@pytest.mark.parametrize("linking", ["stocking_lord", "haebara"])
@pytest.mark.parametrize("steps", [1, 4])
def test_a_link_minimizes_the_gap_between_expected_scores(steps, linking):
    estimates, theta = random_estimates(steps), np.linspace(-6, 6, 201)

    def gap(line):
        gaps = np.diff(expected_scores(estimates.linked(*line), theta), axis=1)[:, 0]
        squares = (gaps**2).sum(axis=1) if linking == "haebara" else gaps.sum(axis=1) ** 2
        return squares @ np.exp(-(theta**2) / 2)

    np.testing.assert_allclose(LINKINGS[linking](estimates), minimize(gap, [1, 0]).x, atol=1e-3)


@pytest.mark.parametrize("linking", LINKINGS)
@pytest.mark.parametrize("steps", [1, 4])
def test_a_links_error_is_how_far_it_moves_with_the_estimates(steps, linking):
    estimates, random = random_estimates(steps).of_items(np.arange(3, 30)), np.random.default_rng(0)
    estimates.parameters[1] = estimates.parameters[0] + random.normal(0, 0.05, (27, 1 + steps))
    estimates = estimates.linked(1.2, 0.4)
    step = 0.01 * random.normal(size=estimates.parameters.shape)
    below, line, above = (
        np.array(LINKINGS[linking](replace(estimates, parameters=estimates.parameters + x * step)))
        for x in (-1, 0, 1)
    )
    linked = replace(estimates, errors=step.transpose(1, 0, 2)[..., None]).linked(*line)
    shift, stretch = with_linking_error(linked, np.ones(27, bool), linking, True)[1][:, 0]
    moved = line[0] * stretch, shift + line[1] * stretch
    np.testing.assert_allclose(moved, (above - below) / 2, rtol=0.02)
