"""The shortcuts of the kernels change no result."""

import numpy as np
import pytest
from scipy.special import expit

from difdb.numerics.bits import fill_words
from difdb.numerics.logistic_draws import LogisticModels, draw_outcomes
from tests.methods.references import run
from tests.methods.samples import assert_same, simulate


@pytest.mark.parametrize("floor", [0.0, 0.2])
@pytest.mark.parametrize("margin", [1e-9, 1e-6, 4e-6])
def test_a_response_follows_its_probability_however_near_the_uniform_number_is(floor, margin):
    """Each person has a row, so that no doubtful response sends another to double precision."""
    count = 50_000
    rng = np.random.default_rng(1)
    states = rng.integers(2**63, size=(count, 4), dtype=np.uint64)
    words, spent = np.empty((count, 1), np.uint64), states.copy()
    for row in range(count):
        fill_words(spent, row, words[row], 1)
    uniforms = (words.view(np.int32)[:, 0] + 0.5) / 2**32 + 0.5
    chances = (uniforms + rng.choice([-margin, margin], count) - floor) / (1 - floor)
    chances = chances.clip(1e-12, 1 - 1e-12)
    logits = np.log(chances / (1 - chances))

    one = np.ones((1, 1, 1))
    item = LogisticModels(one[None], 0 * one, np.empty((1, 1, 0, 1)), one, floor * one, one < 0)
    drawn = np.empty((count, 1), np.int8)
    draw_outcomes(states, logits.reshape(-1, 1, 1), np.array([0, 1]), item, drawn)
    np.testing.assert_array_equal(drawn[:, 0], uniforms < floor + (1 - floor) * expit(logits))


@pytest.mark.parametrize(("items", "categories"), [(20, 2), (9, 4), (30, 15)])
def test_a_likelihood_ratio_is_that_of_fits_whose_estimates_have_settled(items, categories):
    data = simulate(1, 10, (200, 200), items, impact=-0.5, shift=0.5, categories=categories)
    settled = run(data, "logistic", keep=["b_group"])
    assert_same(run(data, "logistic"), settled, tolerance=1e-9)
