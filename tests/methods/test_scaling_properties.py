"""What must hold for rasch_wald, robust_scaling, residual, rmsd and drf, whatever the data."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from difdb.irt.item_scores import ItemCurves
from difdb.model.statistics import VALUE_FIELDS, Status
from tests.methods.irt.simulated import simulate, with_missing
from tests.methods.references import data_sets, run
from tests.methods.samples import assert_same, flags

METHODS = ["rasch_wald", "robust_scaling", "residual", "rmsd", "drf"]
CASES = [(method, "2pl") for method in METHODS] + [(method, "grm") for method in METHODS[1:]]
each_case = pytest.mark.parametrize(("method", "model"), CASES)
SIGNS = {"rasch_wald": 1, "robust_scaling": -1, "residual": -1, "rmsd": 1, "drf": -1}


def sample(model="2pl", sets=2, **more):
    return simulate(model, sets=sets, size=(330, 270), items=7, shift=0.9, **more)


def analyze(data, method, model="2pl", **options):
    return run(data, method, **options | ({} if method == "rasch_wald" else {"model": model}))


@each_case
def test_the_order_of_persons_and_items_does_not_matter(method, model):
    data, rng = with_missing(sample(model), [2]), np.random.default_rng(1)
    persons, items = rng.permutation(600), rng.permutation(7)
    shuffled = data_sets(data.responses[:, persons][:, :, items], data.groups[persons])
    found = analyze(data, method, model)
    assert_same(found, analyze(shuffled, method, model), np.s_[:, items], tolerance=2e-3)


@each_case
def test_swapping_the_groups_keeps_the_test_and_flips_a_signed_effect(method, model):
    data = sample(model)
    options = {"density": "marginal"} if method == "drf" else {}
    found = analyze(data, method, model, **options)
    swapped = analyze(data_sets(data.responses, 1 - data.groups), method, model, **options)
    sign = 1 if method == "rmsd" else -1
    np.testing.assert_allclose(swapped.effect, sign * found.effect, atol=1e-3)
    if method not in ("rmsd", "drf"):  # the errors of drf allow for the focal density alone
        np.testing.assert_allclose(swapped.p_value, found.p_value, atol=1e-3)
    assert (np.sign(found.effect[:, 0]) == SIGNS[method]).all()
    assert (np.abs(found.effect).argmax(axis=1) == 0).all()


@each_case
def test_a_result_depends_on_no_other_data_set_or_analysis(method, model):
    data = sample(model)
    for other in METHODS[1:]:
        analyze(data, other, model)
    alone = analyze(replace(data).select([1]), method, model)
    assert_same(analyze(data, method, model), alone, 1, 0)


@pytest.mark.parametrize("method", METHODS)
def test_identical_groups_are_never_flagged(method):
    half = simulate(size=1500, items=7).responses
    found = analyze(data_sets(np.tile(half, (1, 2, 1)), np.repeat([0, 1], 3000)), method)
    assert not flags(found, alpha=0.99).any()


@pytest.mark.parametrize("method", METHODS)
def test_an_item_without_information_has_a_status_and_spares_the_others(method):
    responses = sample().responses
    responses[:, :, 3], responses[:, 330:, 4] = 1, -1
    found = analyze(data_sets(responses, sample().groups), method)
    assert (found.status == [0, 0, 0, Status.CONSTANT_ITEM, Status.EMPTY_GROUP, 0, 0]).all()
    assert (np.isnan(found.statistic) == (found.status != Status.OK)).all()


@each_case
def test_tiny_and_lopsided_data_give_values_or_a_reason(method, model):
    rng, categories = np.random.default_rng(5), 2 if model == "2pl" else 3
    variants = {
        "robust_scaling": [{}, {"parameters": "all", "independent_items": True}],
        "drf": [{"effect": "ncdif", "purify": True}, {"anchors": [1, 2], "density": "eap"}],
        "rmsd": [{}, {"per_group": True}],
    }
    for persons, items in (4, 3), (12, 4), (40, 5):
        chances = rng.beta(0.6, 0.6, size=(8, 1, items))
        responses = rng.binomial(categories - 1, chances, size=(8, persons, items))
        responses[:3][rng.random((3, persons, items)) < 0.1] = -1
        data = data_sets(responses, np.arange(persons) % 2, categories=np.full(items, categories))
        for options in variants.get(method, [{}, {"anchor_selection": "one_at_a_time"}]):
            found = analyze(data, method, model, **options)
            verdict = found.decision if found.p_value is None else found.p_value
            assert not ((verdict < 0) | (verdict > 1)).any()
            for name in VALUE_FIELDS:
                if (values := getattr(found, name)) is not None:
                    assert not np.isinf(values).any()
                    assert not np.isnan(values[found.status == Status.OK]).any(), name


@pytest.mark.parametrize("model", ["rasch", "1pl", "3pl", "gpcm", "pcm"])
@pytest.mark.parametrize("method", METHODS[1:])
def test_every_model_finds_the_item_with_dif(method, model):
    generating = {"rasch": "1pl", "pcm": "gpcm"}.get(model, model)
    data = simulate(generating, size=1500, items=10, shift=1.0)
    found = analyze(data, method, model, **{"subtest": ["5:10"]} if method == "drf" else {})
    assert (found.status == Status.OK).all()
    assert np.abs(found.statistic).argmax() == 0


def test_the_two_stage_baseline_is_the_mean_over_the_items_that_it_leaves():
    data = simulate(size=1500, items=10, shift=0.8)
    found = analyze(data, "robust_scaling", estimator="lrt")
    assert found.estimates["weight"][0].tolist() == [0] + [1] * 9
    given = analyze(data, "robust_scaling", estimator="mean", subtest=["2:10"])
    for name in "impact", "dtf_p", "left_out":
        assert found.test_estimates[name] == pytest.approx(given.test_estimates[name])


def test_a_selection_that_frees_no_item_estimates_no_test_functioning():
    data = simulate(size=300, items=6)
    found = analyze(data, "drf", anchor_selection="one_at_a_time", purify_alpha=1e-6)
    assert np.isnan([found.test_estimates[x] for x in ("sdtf", "sdtf_se", "sdtf_p", "dtf")]).all()


def test_the_derivatives_of_expected_scores_are_their_slopes():
    d = np.array([[0.3, np.nan, np.nan], [1.0, 0.1, -0.8], [0.2, 0.9, -0.5], [0.4, -1.0, np.nan]])
    curves = ItemCurves(np.linspace(0.7, 2, 4), d, np.array([0.2, 0, 0, 0]), np.arange(4) > 1)
    theta, step = np.linspace(-3, 3, 7), 1e-7
    moved = [curves._replace(a=curves.a + step)]
    moved += [curves._replace(d=d + step * row) for row in np.eye(3)]
    moved += [curves._replace(c=curves.c + step * curves.c * (1 - curves.c))]
    slopes = np.stack([(x.scores(theta) - curves.scores(theta)) / step for x in moved], axis=1)
    np.testing.assert_allclose(curves.derivatives(theta), slopes, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["2pl", "grm"])
def test_null_rates_are_near_alpha_under_impact(model):
    data = simulate(model, sets=120, size=500, items=16, impact=-0.5, seed=7)
    anchors = {"anchors": ["1:6"]}
    for method, options in [
        *(("drf", {"effect": effect} | anchors) for effect in ("signed", "unsigned", "ncdif")),
        *(("robust_scaling", {"parameters": each}) for each in ("intercepts", "slopes", "all")),
        *(("residual", {"statistic": each}) for each in ("r", "s", "rs")),
        ("residual", anchors),
    ]:
        found = analyze(data, method, model, **options)
        rates = flags(found)[:, found.status[0] != Status.NOT_TESTED].mean(axis=1)
        # Bradley's liberal band, give or take 2 Monte Carlo errors
        assert abs(rates.mean() - 0.05) < 0.025 + 2 * rates.std() / np.sqrt(120), (method, options)


def test_a_two_stage_test_that_leaves_nothing_out_finds_no_test_functioning_and_says_why():
    twice = np.concatenate([sample().responses[0, :300]] * 2)
    found = run(data_sets(twice, np.repeat([0, 1], 300)), "robust_scaling", estimator="lrt")
    of_test = [found.test_estimates[x][0] for x in ("left_out", "dtf", "dtf_se", "dtf_p")]
    assert of_test == [0, 0, 0, 1]
    assert "0 by definition" in found.notes[-1]


def test_drf_takes_the_least_p_value_of_several_groups_times_their_number():
    data = simulate(size=(600, 300), items=7, shift=0.5)
    data = data_sets(data.responses, np.repeat([0, 1, 2], 300))
    apart = analyze(data, "drf", subtest=["4:7"], per_group=True).by_group
    bound = np.minimum(2 * np.minimum(apart[0].p_value, apart[1].p_value), 1)
    np.testing.assert_allclose(analyze(data, "drf", subtest=["4:7"]).p_value, bound)


@pytest.mark.parametrize(("scale", "equal"), [("focal", 1), ("pooled", 0)])
def test_the_spread_is_tested_against_equal_sds(scale, equal):
    found = analyze(sample(), "robust_scaling", parameters="slopes", scale=scale).test_estimates
    for name, null in ("spread", equal), ("naive_spread", equal), ("slope_dtf", 0):
        z = (found[name] - null) / found[f"{name}_se"]
        np.testing.assert_allclose(found[f"{name}_p"], 2 * stats.norm.sf(np.abs(z)))


def test_the_second_stage_of_the_baseline_controls_the_false_discovery_rate():
    """With one slope for all items, `irt_lrt` makes the same tests."""
    spared = 0
    for responses in simulate("1pl", sets=4, size=300, items=20, shift=1.0).responses:
        data = data_sets(responses, np.repeat([0, 1], 300))
        anchors = np.flatnonzero(analyze(data, "irt_lrt", "1pl").p_value[0] > 0.05) + 1
        p_values = analyze(data, "irt_lrt", "1pl", subtest=anchors.tolist()).p_value[0]
        left = stats.false_discovery_control(p_values) > 0.05
        found = analyze(data, "robust_scaling", "1pl", estimator="lrt")
        np.testing.assert_array_equal(found.estimates["weight"][0], left)
        spared += np.count_nonzero(left & (p_values <= 0.05))
    assert spared
