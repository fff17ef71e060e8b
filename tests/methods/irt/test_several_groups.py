"""The tests in several groups: their level, estimates and errors, and what groups never saw."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from difdb import InputError
from difdb.irt import fit
from difdb.methods import compute, resolve_analysis
from difdb.model.statistics import Status
from difdb.simulate import generate
from tests.design.designs import condition
from tests.methods.irt.simulated import simulate
from tests.methods.references import assert_close, data_sets, run

NESTED = ["irt_lrt", "irt_wald", "irt_score"]


def three_groups(model="2pl", size=400, **settings):
    """The last group alone has any DIF and impact."""
    data = simulate(model, size=(2 * size, size), **settings)
    return data_sets(data.responses, np.repeat([0, 1, 2], size))


def rate_and_error(p_values):
    rates = np.nanmean(p_values <= 0.05, axis=1)
    return rates.mean(), rates.std(ddof=1) / np.sqrt(len(rates))


@pytest.mark.parametrize("anchors", [[], "i05:i12"])
@pytest.mark.parametrize("method", [*NESTED, "lord"])
def test_the_test_for_each_group_finds_the_group(method, anchors):
    data = three_groups(size=1500, shift=1.0)
    clean, shifted = run(data, method, model="2pl", anchors=anchors, per_group=True).by_group
    assert clean.p_value[0, 0] > 0.01 > 1e-8 > shifted.p_value[0, 0]


def test_the_classic_test_for_each_group_blames_a_clean_one_for_anothers_dif():
    found = run(three_groups(size=1500, shift=1.0), "irt_lrt", classic=True, per_group=True)
    assert found.by_group[0].p_value[0, 0] < 1e-8


@pytest.mark.parametrize("method", NESTED)
def test_slopes_and_intercepts_are_told_apart(method):
    def p_values(**dif):
        data = simulate(size=3000, impact=0, **dif)
        options = {"model": "2pl", "anchors": "i02:i12"}
        return [
            run(data, method, parameters=x, **options).p_value[0, 0]
            for x in ("slopes", "intercepts")
        ]

    (slopes, intercepts), (crossing, level) = p_values(shift=0.4), p_values(ratio=0.5)
    assert max(intercepts, crossing) < 1e-6 < 1e-3 < min(slopes, level)


@pytest.mark.parametrize("method", [*NESTED, "lord"])
def test_the_order_of_the_focal_groups_does_not_matter(method):
    data = three_groups("grm", items=6, shift=0.5)
    found = run(data, method, model="grm")
    swapped = run(data_sets(data.responses, -data.groups % 3), method, model="grm")
    assert_close(swapped.statistic, found.statistic[0], 1e-4)
    assert (found.df == 8).all()
    for name, values in found.test_estimates.items():
        assert_close(swapped.test_estimates[name], values[0, ::-1], 1e-4)


@pytest.mark.parametrize("method", [*NESTED, "lord"])
def test_an_item_is_compared_between_the_groups_that_saw_it(method):
    data = three_groups(size=800, shift=1.0)
    responses = data.responses.copy()
    responses[:, data.groups == 0, :2] = responses[:, data.groups == 2, 2] = -1
    responses[:, data.groups > 0, 3] = -1
    found = run(data_sets(responses, data.groups), method, model="2pl", per_group=method != "lord")
    assert found.status[0, :5].tolist() == [0, 0, 0, Status.EMPTY_GROUP, 0]
    assert found.df[0, [0, 1, 2, 4]].tolist() == [2, 2, 2, 4]
    assert np.nanargmin(found.p_value) == 0
    if found.by_group:
        assert [each.status[0, 2] for each in found.by_group] == [0, Status.EMPTY_GROUP]


def test_lords_test_of_an_item_that_the_reference_group_lacks_ignores_the_groups_order():
    data = three_groups(shift=0.5)
    responses = data.responses.copy()
    responses[:, data.groups == 0, 0] = -1
    found, swapped = (run(data_sets(responses, x), "lord") for x in (data.groups, -data.groups % 3))
    assert_close(swapped.statistic, found.statistic[0], 1e-4)


@pytest.mark.parametrize("method", [*NESTED, "lord", "raju"])
def test_the_rasch_model_is_the_1pl_on_another_scale(method):
    data = simulate("1pl", shift=0.5)
    ours, theirs = (run(data, method, model=model) for model in ("rasch", "1pl"))
    assert_close(ours.statistic, theirs.statistic[0], 1e-3)
    for name, values in (ours.test_estimates | ours.estimates).items():
        assert_close(values, (theirs.test_estimates | theirs.estimates)[name].squeeze(), 1e-3)


def test_slopes_are_tested_by_the_2pl_where_a_design_has_rasch_items():
    data = replace(simulate("1pl"), item_models=np.full((1, 12), "1pl"))
    ours, theirs = (run(data, "irt_lrt", parameters="slopes", model=x) for x in ("auto", "2pl"))
    np.testing.assert_array_equal(ours.statistic, theirs.statistic)
    with pytest.raises(InputError, match="no item a slope of its own"):
        run(data, "irt_lrt", parameters="slopes", model="rasch")


@pytest.mark.parametrize("information", ["observed", "cross_product"])
@pytest.mark.parametrize("items", [12, 70], ids=["factored anew", "updated"])
def test_the_score_statistic_is_its_definition(items, information):
    data = simulate(size=500, items=items, shift=0.4)
    found = run(data, "irt_score", model="2pl", information=information)
    larger = fit(data.responses[0], data.groups).at(free=np.arange(items) == 0)
    matrix = larger.information if information == "observed" else larger.scores.T @ larger.scores
    assert_close(
        found.statistic[0, 0], larger.gradient @ np.linalg.solve(matrix, larger.gradient), 1e-6
    )


def test_a_separated_item_has_no_wald_test_and_spares_the_others():
    data = simulate()
    responses = data.responses.copy()
    responses[:, 400:, 0] = 0
    data = data_sets(responses, data.groups)
    wald, score = (run(data, method, model="2pl", anchors="i07:i12") for method in NESTED[1:])
    assert (
        wald.status[0, :6].tolist() == score.status[0, :6].tolist() == [Status.SEPARATION] + [0] * 5
    )
    assert np.isnan(wald.p_value[0, 0])
    assert score.p_value[0, 0] < 1e-6


@pytest.mark.filterwarnings("error")
def test_degenerate_data_in_several_groups_give_finite_values_or_a_status():
    random = np.random.default_rng(1)
    for _ in range(30):
        model, items = (
            str(random.choice(["rasch", "2pl", "3pl", "grm", "pcm"])),
            random.integers(3, 7),
        )
        groups = np.repeat([0, 1, 2], random.choice([2, 12, 60], 3))
        logits = random.normal(size=(len(groups), 1)) * random.choice([0, 1, 1, -1, 50], items)
        logits += random.logistic(size=logits.shape) + random.normal(0, 1.5, items)
        responses = np.digitize(logits, [-1, 0, 1] if model in ("grm", "pcm") else [0])
        responses[(random.random((3, items)) < random.choice([0, 0.3]))[groups]] = -1
        options = {"model": model, "anchors": [[], [1, 2]][random.integers(2)]}
        for method in *NESTED, "lord":
            found = run(data_sets(responses, groups), method, per_group=method != "lord", **options)
            for each in found, *found.by_group:
                assert np.isfinite(each.p_value[each.status == Status.OK]).all()
            for values in (
                found.statistic,
                *found.estimates.values(),
                *found.test_estimates.values(),
            ):
                assert not np.isinf(values).any()


@pytest.mark.slow
def test_null_rates_are_alpha_in_three_groups():
    data = three_groups(size=600, sets=80, items=8, impact=-1)
    for method in *NESTED, "lord":
        rate, error = rate_and_error(run(data, method, model="2pl").p_value)
        assert abs(rate - 0.05) < 0.01 + 3 * error


@pytest.mark.slow
def test_the_default_score_test_holds_its_level_where_the_classic_one_does_not():
    data = simulate("3pl", sets=60, size=500, items=16, impact=-1)
    default, classic = (
        run(data, "irt_score", model="3pl", classic=x).p_value for x in (False, True)
    )
    rate, error = rate_and_error(default)
    assert rate < 0.06 + 2 * error
    rate, error = rate_and_error(classic)
    assert rate > 0.06 + 2 * error


@pytest.mark.slow
def test_the_wald_test_holds_its_level_under_sampling_weights():
    data = simulate(sets=80, size=1000, items=8)
    weights = np.random.default_rng(0).lognormal(0, 0.8, 2000)
    found = run(replace(data, weights=weights), "irt_wald", model="2pl", anchors="i06:i08")
    rate, error = rate_and_error(found.p_value[:, :5])
    assert abs(rate - 0.05) < 0.01 + 3 * error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "items"),
    [
        ("irt_lrt", {"model": "grm", "a": 0.8, "thresholds": [-1, 0, 1.5]}),
        ("irt_wald", {"b": [-1, 0, 1] * 2}),
        ("lord", {"b": [-1, 0, 1] * 2}),
        ("lord", {"a": 0.8, "b": [-1, 0, 1] * 2}),
    ],
)
def test_intervals_cover_the_truth_where_the_reference_group_is_not_standard(method, items):
    abilities = {"reference": (0.3, 1.3), "low": (-1, 1), "wide": (0.5, 1.6)}
    groups = {
        x: {"size": 700, "ability": {"mean": m, "sd": sd}} for x, (m, sd) in abilities.items()
    }
    test = {"scale": 1.7, "count": 6, **items}
    design = condition(test=test, sizes=None, groups=groups, dif=[{"items": [1], "b": 0.5}])
    keep = ["a_reference", "a_focal", "b_reference", "b_focal"]
    analysis = resolve_analysis(method, method, {"anchors": [3, 4, 5, 6], "keep": keep})
    found = compute(analysis, generate(design, range(1, 151)).forms[0])
    values = found.test_estimates | {name: x[..., :2] for name, x in found.estimates.items()}
    names = [name.removesuffix("_se") for name in values if name.endswith("_se")]
    assert len(names) == 6
    for name in names:
        z = (values[name] - values[f"{name}_truth"]) / values[f"{name}_se"]
        assert np.mean(np.abs(z) < 1.96) == pytest.approx(
            0.95, abs=3 * np.sqrt(0.05 * 0.95 / 150)
        ), name
        assert z.std() == pytest.approx(1, abs=3 / np.sqrt(2 * 150)), name


@pytest.mark.parametrize("anchors", [[], "i05:i12"])
def test_the_manuals_method_is_the_built_in_test_of_intercepts(anchors):
    page = (Path(__file__).parents[3] / "docs" / "fitting.md").read_text(encoding="utf-8")
    code = re.search(r"# intercept_test.py\n(.*?)```", page, re.DOTALL)[1]
    names = {}
    exec(re.sub(r"@method.*\n", "", code), names)
    data = simulate(shift=0.8)
    mask = np.arange(12) >= 4 * bool(anchors)
    ours = names["intercept_test"](data.responses[0], data.groups, anchors=mask)
    theirs = run(data, "irt_lrt", model="2pl", parameters="intercepts", anchors=anchors)
    assert_close(ours["p_value"][:4], theirs.p_value[0, :4], 1e-4)
    assert ours["effect"][0] < -0.5
