"""Symmetries, error rates, anchors and awkward data."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from difdb import InputError
from difdb.model.statistics import Status
from tests.methods.irt.simulated import simulate, with_missing
from tests.methods.references import assert_close, data_sets, load, run

METHODS = ["lord", "raju", "irt_lrt"]
ALL = [*METHODS, "irt_wald", "irt_score"]
MODELS = ["1pl", "2pl", "3pl", "grm", "gpcm"]
CALIBRATED = [  # the tests that theory gives a known null distribution
    ("irt_lrt", {}),
    ("lord", {}),
    ("lord", {"linking": "mean_sigma", "compare": "thresholds"}),
    ("raju", {}),
    ("raju", {"area": "signed"}),
]


def assert_rate_is_alpha(p_values):
    """Within 4 Monte Carlo errors, with the data set as the independent unit."""
    assert np.isfinite(p_values).mean() > 0.99
    rates = (p_values <= 0.05).mean(axis=1)
    assert abs(rates.mean() - 0.05) < 4 * rates.std(ddof=1) / np.sqrt(len(rates))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("method", ALL)
def test_the_order_of_persons_and_items_does_not_matter(method, model):
    data = with_missing(simulate(model, size=600, shift=0.5), [1])
    random = np.random.default_rng(0)
    persons, items = random.permutation(1200), random.permutation(12)
    shuffled = data_sets(data.responses[:, persons][..., items], data.groups[persons])
    ours, theirs = run(shuffled, method, model=model), run(data, method, model=model)
    assert_close(ours.statistic, theirs.statistic[0, items], 1e-4)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("method", METHODS)
def test_swapping_the_groups_flips_the_sign_and_keeps_the_classic_p_value(method, model):
    data = simulate(model, size=600, shift=0.8)
    options = {"classic": True, "model": model, "area": "signed"}
    ours = run(data, method, **options)
    swapped = run(data_sets(data.responses, 1 - data.groups), method, **options)
    assert ours.effect[0, 0] > 0 > swapped.effect[0, 0]
    assert_close(swapped.p_value, ours.p_value[0], 1e-3)


@pytest.mark.parametrize("method", ALL)
def test_a_result_is_identical_in_any_batch_and_thread(method):
    responses = simulate("grm", sets=6, size=150, shift=0.8).responses
    responses[1, ::3, 2], responses[2] = -1, responses[2].clip(0, 1)
    groups = np.repeat([0, 1], 150)

    def statistics(some):
        return run(data_sets(some, groups), method, purify=True).statistic

    with ThreadPoolExecutor(3) as pool:
        alone = np.concatenate(list(pool.map(statistics, responses)))
    assert np.isfinite(alone).mean() > 0.9
    np.testing.assert_array_equal(alone, statistics(responses))


@pytest.mark.parametrize(
    "model", ["1pl", "2pl", *(pytest.param(x, marks=pytest.mark.slow) for x in MODELS[2:])]
)
def test_null_rates_are_alpha_under_impact(model):
    data = simulate(model, sets=60, size=2000 if model == "3pl" else 1000, items=10)
    # A prior narrows the estimates more than their errors show, so Wald tests need a fixed c.
    guessing = {"guessing": "fixed"} if model == "3pl" else {}
    for method, options in CALIBRATED:
        assert_rate_is_alpha(run(data, method, model=model, **options, **guessing).p_value)
    if guessing:
        assert_rate_is_alpha(run(data, "irt_lrt", model=model).p_value)


@pytest.mark.slow
def test_linking_error_keeps_the_null_rate_with_few_anchors():
    data, anchors = simulate(sets=150, size=1000), [9, 10, 11, 12]
    for method, options in CALIBRATED:
        assert_rate_is_alpha(run(data, method, anchors=anchors, **options).p_value[:, :8])


@cache
def complete_data():
    """Shared, so that it is calibrated once."""
    return simulate(sets=100, size=1000)


@pytest.mark.slow
@pytest.mark.parametrize("items", [[0], slice(None)], ids=["one item", "all items"])
def test_missing_responses_keep_null_rates_and_power(items):
    null = with_missing(complete_data(), items)
    planted = with_missing(simulate(sets=20, size=1000, shift=0.8), items)
    for method, options in CALIBRATED:
        p_values = run(null, method, **options).p_value
        assert_rate_is_alpha(p_values)
        assert (p_values[:, 0] <= 0.05).mean() < 0.05 + 4 * np.sqrt(0.05 * 0.95 / 100)
    for method in "lord", "raju":
        # The classical tests have no exact level, so they answer to their rate on complete data.
        both = [run(data, method, classic=True) for data in (complete_data(), null)]
        rates = [(found.p_value <= 0.05).mean(axis=1) for found in both]
        change = rates[1] - rates[0]
        assert abs(change.mean()) < 4 * change.std(ddof=1) / np.sqrt(len(change))
    for method in METHODS:
        assert (run(planted, method).p_value[:, 0] <= 0.05).mean() >= 0.9


@pytest.mark.parametrize("method", METHODS)
def test_purification_links_on_the_clean_items_and_recovers_the_area(method):
    data = simulate(size=20_000, items=8, shift=1.0)
    found = run(data, method, area="signed", purify=True, purify_alpha=1e-30)
    assert found.estimates["in_anchor"][0].tolist() == [False] + [True] * 7
    assert found.effect[0] == pytest.approx([1] + [0] * 7, abs=0.1)
    assert run(data, method, area="signed").effect[0, 1:].mean() < -0.05


@pytest.mark.parametrize("method", ALL)
def test_items_without_estimates_get_a_status_and_spare_the_others(method):
    data = simulate()
    responses = data.responses.copy()
    responses[..., 0], responses[:, 400:, 1] = 1, -1
    found = run(data_sets(responses, data.groups), method)
    assert found.status[0, :2].tolist() == [Status.CONSTANT_ITEM, Status.EMPTY_GROUP]
    assert np.isnan(found.p_value[0, :2]).all()
    without = run(data_sets(responses[..., 2:], data.groups), method)
    assert_close(found.statistic[0, 2:], without.statistic[0], 1e-9)


def test_under_separation_the_likelihood_ratio_stands_and_the_classic_wald_test_does_not():
    data, nobody_passes = load("sparse"), 27
    lord, ratio = run(data, "lord", classic=True), run(data, "irt_lrt")
    assert lord.status[0, nobody_passes] == ratio.status[0, nobody_passes] == Status.SEPARATION
    assert np.isnan([lord.p_value[0, nobody_passes], ratio.effect[0, nobody_passes]]).all()
    assert ratio.p_value[0, nobody_passes] < 0.01


@pytest.mark.parametrize("method", ["lord", "raju"])
def test_under_weak_priors_a_separated_item_is_tested_but_has_no_effect(method):
    data = simulate()
    responses = data.responses.copy()
    responses[:, 400:, 0] = 0
    found = run(data_sets(responses, data.groups), method)
    assert found.status[0].tolist() == [Status.SEPARATION] + [Status.OK] * 11
    assert found.p_value[0, 0] < 0.05
    assert np.isnan([found.effect[0, 0], found.effect_se[0, 0]]).all()


def test_a_slope_that_grows_without_bound_is_not_converged():
    data = simulate()
    responses = data.responses.copy()
    responses[..., 1] = responses[..., 0]
    found = run(data_sets(responses, data.groups), "lord", classic=True)
    assert (found.status[0, :2] == Status.NOT_CONVERGED).all()
    assert np.isnan(found.p_value[0, :2]).all()


def test_a_category_that_one_group_lacks_joins_its_neighbour():
    data = simulate("grm")
    responses = data.responses.copy()
    responses[:, 400:, 0] = responses[:, 400:, 0].clip(0, 2)
    found = run(data_sets(responses, data.groups), "lord", model="grm")
    responses[..., 0] = responses[..., 0].clip(0, 2)
    assert found.df[0, :2].tolist() == [3, 4]
    assert_close(
        found.statistic, run(data_sets(responses, data.groups), "lord", model="grm").statistic, 1e-9
    )


def test_too_few_anchors_are_a_status():
    data = simulate()
    one, two = (run(data, "lord", classic=True, subtest=items) for items in ([1], [1, 2]))
    assert (one.status == Status.NO_ANCHORS).all()
    assert two.status[0, :3].tolist() == [Status.NO_ANCHORS] * 2 + [0]
    assert not run(data, "lord", anchors=[1]).status[0, 1:].any()
    assert run(data, "irt_lrt", subtest=[1]).status[0].tolist() == [Status.NO_ANCHORS] + [0] * 11


@pytest.mark.filterwarnings("error")
def test_degenerate_data_give_finite_values_or_a_status():
    random = np.random.default_rng(0)
    for _ in range(120):
        model, items = str(random.choice([*MODELS, "auto"])), random.integers(3, 8)
        groups = np.repeat([0, 1], random.choice([2, 5, 12, 60], 2))
        logits = random.normal(size=(len(groups), 1)) * random.choice([0, 1, -1, 50], items)
        logits += random.logistic(size=logits.shape) + random.normal(0, 1.5, items)
        responses = np.digitize(logits, [-1, 0, 1] if model in ("grm", "gpcm", "auto") else [0])
        responses[random.random(logits.shape) < random.choice([0, 0, 0.3, 1])] = -1
        for method, options in [("raju", {"classic": True}), *CALIBRATED]:
            found = run(data_sets(responses, groups), method, model=model, purify=True, **options)
            values = np.array([found.statistic, found.p_value, found.effect])
            assert not np.isinf(values).any()
            assert np.isfinite(values[:, found.status == Status.OK]).all()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (simulate("grm", size=20), {"classic": True}, "Set model to grm"),
        (simulate(size=20, items=2), {}, "at least 3 items"),
        (simulate(size=2, items=1001), {}, "limit of 2,000"),
        (simulate(size=20), {"c": 0.25}, "no effect unless model is 3pl"),
        (simulate(size=20), {"model": "3pl", "c": 1.0}, "less than 1"),
    ],
)
def test_a_model_that_does_not_suit_is_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        run(data, "lord", **options)
