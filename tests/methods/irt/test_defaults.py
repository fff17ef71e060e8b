"""The default forms: their level where the classic ones fail, their power, and their model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from difdb import InputError
from difdb.irt import fit
from difdb.irt.item_estimates import ItemEstimates
from difdb.methods import all_options, check_analysis, compute, describe, resolve_analysis
from difdb.methods.calibrations.model_choice import boundary_tail
from difdb.methods.raju import linearized_test
from difdb.model.statistics import Status
from difdb.simulate import generate
from tests.design.designs import condition
from tests.methods.irt.simulated import simulate
from tests.methods.references import assert_close, data_sets, load, run

METHODS = ["lord", "raju", "irt_lrt"]


def rate_and_error(p_values):
    rates = (p_values <= 0.05).mean(axis=1)
    return rates.mean(), rates.std(ddof=1) / np.sqrt(len(rates))


@pytest.mark.parametrize(
    ("model", "size", "c", "classic_fails"),
    [
        ("2pl", (500, 25), 0, ["lord", "raju"]),
        ("3pl", (500, 25), 0.2, ["lord", "raju"]),
        ("3pl", 250, 0.2, ["lord", "raju"]),
        pytest.param("3pl", 1000, [0, 0.35], METHODS, marks=pytest.mark.slow),
        ("gpcm", (500, 25), 0, []),
    ],
)
def test_defaults_hold_their_level_under_impact_without_knowing_the_model(
    model, size, c, classic_fails
):
    data = simulate(model, sets=30, size=size, items=8 if model == "gpcm" else 20, impact=-1, c=c)
    for method in METHODS:
        p_values = run(data, method).p_value
        assert np.isfinite(p_values).mean() > 0.99
        rate, error = rate_and_error(p_values)
        assert rate < 0.075 + 2 * error
    for method in classic_fails:
        rate, error = rate_and_error(run(data, method, classic=True).p_value)
        assert rate > 0.075 + 2 * error


def test_lord_holds_its_level_with_many_graded_categories_and_a_small_group():
    items = {"model": "grm", "count": 10, "a": 1.8, "thresholds": [-1.8, -1.1, -0.4, 0.4, 1.1, 1.8]}
    groups = {"reference": {"size": 500}, "focal": {"size": 25}}
    design = condition(test={"scale": 1.7, **items}, sizes=None, groups=groups)
    rate, error = rate_and_error(run(generate(design, range(1, 61)).forms[0], "lord").p_value)
    assert rate < 0.075 + 2 * error


@pytest.mark.parametrize("model", ["2pl", "grm", "gpcm"])
def test_in_a_large_sample_lords_chi_square_is_the_same_on_intercepts_and_thresholds(model):
    data = simulate(model, size=30_000, items=8)
    ours, lords = (run(data, "lord", model=model, compare=x) for x in ("intercepts", "thresholds"))
    np.testing.assert_allclose(ours.statistic, lords.statistic, rtol=0.05, atol=0.05)


@pytest.mark.parametrize(("c", "mode"), [(0.1, 0.2), (0.4, 0.4)])
def test_the_prior_on_c_follows_items_that_are_easy_to_guess(c, mode):
    data = simulate("3pl", size=3000, items=15, impact=-1, c=c)
    found = run(data, "lord")
    assert found.notes[0].endswith(f"whose mode is {mode}.")
    assert_close(found.statistic, run(data, "lord", model="3pl", c=mode).statistic, 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("dif", [{"shift": 0.5}, {"ratio": 0.4}], ids=["uniform", "crossing"])
def test_defaults_detect_as_much_as_the_classic_forms_at_equal_size(dif):
    null, planted = simulate(sets=60, size=300), simulate(sets=60, size=300, **dif)
    for method in "lord", "raju":
        power = []
        for classic in False, True:
            critical = np.nanquantile(run(null, method, classic=classic).p_value, 0.05)
            power.append((run(planted, method, classic=classic).p_value[:, 0] <= critical).mean())
        assert power[0] > max(0.5, power[1] - 0.1)


@pytest.mark.parametrize("kind", ["signed", "unsigned"])
@pytest.mark.parametrize("model", ["2pl", "3pl", "grm", "gpcm"])
def test_in_a_large_sample_the_linearized_z_is_rajus(model, kind):
    data = simulate(model, size=30_000, items=8)
    ours, rajus = (run(data, "raju", model=model, area=kind, z=z) for z in ("linearized", "delta"))
    np.testing.assert_allclose(ours.statistic, rajus.statistic, rtol=0.1, atol=0.1)


@pytest.mark.parametrize("steps", [1, 4])
def test_the_unsigned_areas_p_value_is_uniform_for_normal_errors(steps):
    random, draws = np.random.default_rng(0), 4000
    parameters = np.tile([1.4, *np.linspace(0.5, 2, steps)], (2, draws, 1))
    item = ItemEstimates(
        parameters, np.ones((draws, steps), bool), np.zeros(draws), np.zeros(draws, bool)
    )
    root = random.normal(size=(steps + 1, steps + 1))
    differences = random.normal(size=(draws, steps + 1)) @ root.T
    covariance = np.tile(root @ root.T, (draws, 1, 1))
    p_values = linearized_test(item, differences, covariance, "unsigned")[1]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert (p_values <= 0.05).mean() == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / draws))


@pytest.mark.parametrize(
    ("model", "named"),
    [
        ("1pl", ["2pl"]),
        ("2pl", ["2pl"]),
        ("3pl", ["3pl"]),
        ("grm", ["grm"]),
        ("gpcm", ["gpcm"]),
        (("3pl", "3pl", "gpcm"), ["3pl", "gpcm"]),
    ],
)
def test_real_responses_get_the_model_that_they_favour_and_it_is_named(model, named):
    data = simulate(model, size=1000, items=15, impact=-1)
    found = run(data, "lord", purify=True)
    assert [
        name for name in ("2pl", "3pl", "grm", "gpcm") if f"({name})" in found.notes[0]
    ] == named
    if len(named) == 1:
        stated = run(data, "lord", purify=True, model=named[0])
        np.testing.assert_array_equal(found.statistic, stated.statistic)
        assert stated.notes == ()


def test_guessing_is_noticed_in_small_samples_and_seldom_imagined():
    def share_with_guessing(model):
        data = simulate(model, sets=30, size=200, items=20, impact=-1)
        notes = [run(data_sets(each, data.groups), "lord").notes[0] for each in data.responses]
        return np.mean(["(3pl)" in note for note in notes])

    assert share_with_guessing("3pl") > 0.7
    assert share_with_guessing("2pl") < 0.2


def test_the_3pl_is_chosen_when_the_likelihood_ratio_rejects_the_2pl_at_5_percent():
    data, items = simulate("3pl", sets=40, size=150, items=10), np.arange(10)
    p_values, chosen = [], []
    for responses in data.responses:
        heights = []
        for family in "2pl", "3pl":
            priors = {"c": 0.05, "prior_weight": 1.0, "weak_priors": True}
            heights.append(fit(responses, data.groups, model=family, **priors).log_likelihood)
        tails = stats.chi2.sf(2 * (heights[1] - heights[0]), items + 1)
        p_values.append(stats.binom.pmf(items + 1, 10, 0.5) @ tails)
        chosen.append("(3pl)" in run(data_sets(responses, data.groups), "lord").notes[0])
    assert np.histogram(p_values, [0.025, 0.05, 0.1])[0].all()  # some lie near on either side
    assert chosen == [p <= 0.05 for p in p_values]


def test_analyses_of_one_data_set_share_no_fit_that_their_options_change():
    data = simulate("3pl")
    changes = {"weak_priors": False, "guessing": "fixed", "c": 0.1, "prior_weight": 5.0}
    changes |= {"linking_error": False, "model": "2pl"}
    run(data, "lord", model="3pl")
    for key, value in changes.items():
        options = {"model": "3pl", key: value}
        alone = run(data_sets(data.responses, data.groups), "lord", **options)
        np.testing.assert_array_equal(run(data, "lord", **options).statistic, alone.statistic)


def test_a_second_trait_makes_rasch_items_differ_in_slope():
    items = [{"b": b} for b in (-1, 0, 1)] + [{"b": 0, "nuisance_a": 0.8}]
    data = generate(condition(test={"scale": 1.7, "items": items}), [1]).forms[0]
    assert data.item_models.tolist() == [["2pl"] * 4]


def generated(blocks, dif=()):
    design = condition(test={"scale": 1.7, "blocks": blocks}, sizes=400, dif=list(dif))
    return generate(design, range(1, 5)).forms[0]


RASCH = {"count": 5, "b": [-1, -0.5, 0, 0.5, 1]}
GUESSED = RASCH | {"a": 1, "c": 0.2}
GRADED = {"model": "grm", "count": 2, "a": 1, "thresholds": [-1, 0, 1]}


@pytest.mark.parametrize(
    ("blocks", "dif", "families"),
    [
        ({"x": RASCH}, [{"items": [1], "b": 0.5}], ["1pl"] * 5),
        ({"x": RASCH}, [{"items": [1], "a": 0.5}], ["2pl"] * 5),
        ({"x": RASCH | {"a": 1}}, [{"items": [1], "c": 0.1}], ["3pl"] + ["2pl"] * 4),
        ({"x": RASCH, "y": RASCH | {"model": "1pl", "a": 2}}, [], ["2pl"] * 10),
        ({"x": GUESSED}, [], ["3pl"] * 5),
        ({"x": GUESSED, "y": GRADED}, [], ["3pl"] * 5 + ["grm"] * 2),
        ({"x": RASCH, "y": GRADED | {"model": "gpcm"}}, [], ["2pl"] * 5 + ["gpcm"] * 2),
    ],
)
def test_a_design_is_fitted_by_the_families_that_generated_it(blocks, dif, families):
    data = generated(blocks, dif)
    assert data.item_models.tolist() == [families] * 4
    for method in METHODS:
        found = run(data, method)
        assert np.isfinite(found.p_value).all()
        if set(families) in ({"1pl"}, {"2pl"}):
            assert_close(found.statistic, run(data, method, model=families[0]).statistic, 1e-12)


def test_each_replication_has_its_own_families_also_in_purification():
    data = simulate("3pl", sets=3, shift=1.0)
    names = ["3pl", "2pl", "1pl"]
    data = replace(data, item_models=np.repeat(names, 12).reshape(3, 12))
    found = run(data.select(np.array([2, 1])), "lord", purify=True)
    for row, each in enumerate([2, 1]):
        alone = run(
            data_sets(data.responses[each], data.groups), "lord", purify=True, model=names[each]
        )
        assert_close(found.statistic[row], alone.statistic[0], 1e-9)


def test_a_resampled_population_gets_the_model_that_its_sample_favours():
    data = simulate("3pl", size=1000, items=15)
    resampled = replace(data, item_models=np.full((1, 15), "observed"))
    assert_close(run(resampled, "lord").statistic, run(data, "lord", model="3pl").statistic, 1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_joined_categories_are_named_as_the_file_has_them(method):
    data = simulate("grm", items=6)
    responses = data.responses.copy()
    responses[:, 400:, 2] = responses[:, 400:, 2].clip(0, 2)
    responses[..., 3] = responses[..., 3].clip(0, 2)  # a category that nobody uses joins nothing
    data = data_sets(responses, data.groups, category_names=(tuple("1234"),) * 6)
    [note] = run(data, method, model="grm").notes
    assert note.startswith("in item i03, categories 3 and 4 were joined")


@pytest.mark.parametrize("method", METHODS)
def test_rotated_booklets_are_tested_on_every_item(method):
    data = simulate(size=900, shift=1.0)
    booklet, block = np.arange(1800)[:, None] % 3, np.arange(12) // 4
    found = run(data_sets(np.where(booklet == block, -1, data.responses), data.groups), method)
    assert (found.status == Status.OK).all()
    assert found.p_value.argmin() == 0


@pytest.mark.parametrize("method", METHODS)
def test_sampling_weights_are_refused(method):
    with pytest.raises(InputError, match="sampling weights"):
        check_analysis(
            resolve_analysis(method, method, {}),
            item_names=list("abc"),
            item_blocks=None,
            categories=[2, 2, 2],
            group_count=2,
            weighted=True,
        )


@pytest.mark.parametrize(
    ("method", "stated", "statistics"),
    [
        ("lord", {"model": "3pl"}, [4.30756195, 13.2765198]),
        ("lord", {"linking": "stocking_lord", "linking_error": True}, [7.31226722, 18.8260819]),
        ("raju", {"model": "1pl"}, [2.45866466, 3.97243777]),
        (
            "raju",
            {"model": "grm", "linking": "stocking_lord", "linking_error": True},
            [4.04059483, 2.94036666],
        ),
        ("irt_lrt", {"model": "3pl"}, [6.47186673, 24.1071437]),
    ],
)
def test_a_stored_analysis_of_the_first_release_gives_what_it_gave(method, stated, statistics):
    stored = {
        "model": "2pl",
        "area": "unsigned",
        "guessing": "prior",
        "c": 0.2,
        "prior_weight": 20.0,
    }
    if method != "irt_lrt":
        stored |= {"linking": "mean_sigma", "linking_error": False}
    analysis = replace(resolve_analysis(method, method, {}), options=stored | stated)
    found = compute(analysis, load("poly" if stated.get("model") == "grm" else "sim3pl"))
    np.testing.assert_allclose(found.statistic[0, :2], statistics, rtol=1e-6)
    assert resolve_analysis(method, method, {"classic": True} | stated).options == all_options(
        analysis
    )


@pytest.mark.parametrize(
    ("method", "options", "phrases"),
    [
        ("lord", {}, ["slope and intercepts", "Stocking-Lord", "allowed for", "beta(5, 17)"]),
        ("lord", {"classic": True}, ["slope and thresholds", "mean-sigma", "exact", "two-param"]),
        ("raju", {}, ["unsigned", "first order", "its own", "SDs of 3 on slopes and 5"]),
        ("raju", {"classic": True}, ["delta-method", "the normal distribution", "without priors"]),
        ("irt_lrt", {"model": "3pl", "guessing": "fixed", "c": 0.1}, ["c fixed at 0.1"]),
    ],
)
def test_an_analysis_says_which_form_it_is(method, options, phrases):
    text = describe(resolve_analysis(method, method, options))
    assert [phrase for phrase in phrases if phrase not in text] == []


@pytest.mark.parametrize("count", [1, 4, 20])
def test_the_test_for_guessing_allows_for_estimates_that_cannot_be_negative(count):
    draws = (np.random.default_rng(0).normal(size=(20_000, count)).clip(0) ** 2).sum(axis=1)
    tail = boundary_tail(np.quantile(draws, 0.95), count)
    assert tail == pytest.approx(0.05, abs=4 * np.sqrt(0.05 * 0.95 / len(draws)))
