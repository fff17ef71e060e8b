"""The default forms hold their level where the classic ones do not, and keep their power."""

from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

from difdb.methods import all_options, compute, describe, resolve_analysis
from difdb.model.statistics import Status
from difdb.model.study import Analysis
from tests.methods.references import data_sets, load, run
from tests.methods.samples import ALL, assert_same, flags, simulate

CURVED = {"curve": "cubic"}


@cache
def null_data(sizes, impact):
    return simulate(60, 150, sizes, 20, impact=impact)


def rate(found):
    return flags(found)[~np.isnan(found.statistic)].mean()


def assert_holds_level(found):
    tested = ~np.isnan(found.statistic)
    assert tested.mean() > 0.75
    errors = flags(found).sum(axis=1) - rate(found) * tested.sum(axis=1)
    assert rate(found) < 0.075 + 2 * np.sqrt((errors**2).sum()) / tested.sum()


@pytest.mark.parametrize("sizes", [(500, 25), (100, 100), (1000, 1000)])
@pytest.mark.parametrize("impact", [0.0, -1.0])
@pytest.mark.parametrize("method", ALL)
def test_every_default_holds_its_level(method, sizes, impact):
    assert_holds_level(
        run(null_data(sizes, impact), method, **CURVED if method == "logistic" else {})
    )


@pytest.mark.parametrize(
    ("method", "sizes", "at_least"),
    [
        ("sibtest", (500, 25), 0.12),
        ("crossing_sibtest", (500, 25), 0.15),
        ("breslow_day", (500, 25), 0.075),
        ("logistic", (1000, 1000), 0.09),
    ],
)
def test_the_classic_forms_keep_their_faults_for_study(method, sizes, at_least):
    assert rate(run(null_data(sizes, -1.0), method, classic=True)) > at_least


@pytest.mark.parametrize(
    ("method", "dif"),
    [
        ("sibtest", {"shift": 0.6}),
        ("crossing_sibtest", {"slope": 0.45}),
        ("breslow_day", {"slope": 0.3}),
        ("logistic", {"shift": 0.6}),
        ("logistic", {"slope": 0.5}),
    ],
)
def test_at_equal_size_power_is_within_ten_points_of_the_classic_forms(method, dif):
    null = simulate(61, 400, (250, 250), 20, impact=-0.5)
    data = simulate(62, 400, (250, 250), 20, impact=-0.5, **dif)

    def power(**options):
        critical = np.nanquantile(run(null, method, **options).p_value, 0.05)
        return np.mean(run(data, method, **options).p_value[:, 0] <= critical)

    classic = power(classic=True)
    assert 0.3 < classic < 0.95
    assert power(**CURVED if method == "logistic" else {}) > classic - 0.1


def test_the_delta_plot_finds_what_its_fixed_threshold_misses():
    data = simulate(63, 40, (1000, 1000), 20, shift=0.6)
    assert flags(run(data, "delta_plot"))[:, 0].mean() > 0.9
    assert flags(run(data, "delta_plot", classic=True))[:, 0].mean() < 0.1


def test_sibtests_pooled_variance_follows_its_definition():
    data = load("sim3pl")
    answers, score = data.responses[0, :, 0], data.responses[0, :, 1:].sum(axis=1)
    sizes, variances = [], []
    for each in np.unique(score):
        n = np.bincount(data.groups[score == each], minlength=2)
        if n.min() >= 2:
            sizes.append(n.sum())
            variances.append(answers[score == each].var(ddof=1) * (1 / n).sum())
    error = np.sqrt(np.square(sizes) @ variances) / sum(sizes)
    found = run(data, "sibtest", correct=False)
    assert found.effect_se[0, 0] == pytest.approx(error, rel=1e-12)
    assert found.effect[0, 0] == run(data, "sibtest", correct=False, classic=True).effect[0, 0]
    assert (run(data, "crossing_sibtest").df == 2).all()


def cubic_terms(data, item, score):
    kept = (score > 0) & (score < (data.categories - 1).sum())
    z, group = (score[kept] - score.mean()) / score.std(), data.groups[kept]
    return data.responses[0, kept, item], np.c_[z, z**2, z**3, group, group * z]


@pytest.mark.parametrize("categories", [2, 3])
def test_the_curved_logistic_matches_statsmodels(categories):
    data = simulate(64, 1, (300, 200), 7, impact=-1.0, shift=0.5, categories=categories)
    score = data.responses[0].sum(axis=1)
    answers, terms = cubic_terms(data, 0, score)
    assert len(answers) < 500
    small, large = (
        OrderedModel(answers, terms[:, :n], distr="logit").fit(method="newton", disp=0)
        for n in (3, 5)
    )
    found = run(data, "logistic", keep=["b_interaction"], **CURVED)
    assert found.statistic[0, 0] == pytest.approx(2 * (large.llf - small.llf), abs=1e-6)
    assert found.estimates["persons"][0, 0] == len(answers)
    slope = found.estimates["b_interaction"][0, 0, 0]
    assert slope == pytest.approx(large.params[4] / score.std(), rel=1e-4)


def test_the_curved_logistic_has_the_score_test_where_one_group_is_separated():
    data = simulate(65, 1, (400, 20), 12)
    data.responses[0, 400:, 0] = 0
    answers, terms = cubic_terms(data, 0, data.responses[0].sum(axis=1))
    small = sm.GLM(answers, sm.add_constant(terms[:, :3]), sm.families.Binomial()).fit(tol=1e-12)
    found = run(data, "logistic", **CURVED)
    assert found.status[0, 0] == Status.SEPARATION
    expected = small.score_test(exog_extra=terms[:, 3:])[0].item()
    assert found.statistic[0, 0] == pytest.approx(expected, rel=1e-6)
    assert found.p_value[0, 0] < 0.001


def test_an_item_that_never_converges_leaves_those_fitted_beside_it_right():
    data = simulate(66, 150, (8, 8), 20, impact=-2.0, categories=4)
    found = run(data, "logistic", **CURVED)
    assert (found.status == Status.NOT_CONVERGED).sum() >= 3
    backwards = run(data_sets(data.responses[:, :, ::-1], data.groups), "logistic", **CURVED)
    fine = found.status == Status.OK
    np.testing.assert_allclose(backwards.statistic[:, ::-1][fine], found.statistic[fine], atol=1e-6)


def test_logistic_is_linear_in_a_design_and_curved_for_real_data():
    assert resolve_analysis("a", "logistic", {}).options["curve"] == "linear"
    for given, curve in (
        ({}, "cubic"),
        ({"classic": True}, "linear"),
        ({"curve": "linear"}, "linear"),
    ):
        analysis = resolve_analysis("a", "logistic", given, real_data=True)
        assert analysis.options["curve"] == curve
        assert curve in describe(analysis)


def test_a_stated_option_stands_beside_classic():
    options = resolve_analysis("a", "breslow_day", {"classic": True, "variant": "trend"}).options
    assert (options["strata"], options["variant"], options["missing"]) == (
        "thin",
        "trend",
        "exclude",
    )
    assert resolve_analysis("a", "sibtest", {"classic": False}) == resolve_analysis(
        "a", "sibtest", {}
    )


def test_an_analysis_stored_before_an_option_existed_stays_classic():
    stored = Analysis("a", "crossing_sibtest", {"min_cell": 2}, "1")
    data = load("sim3pl")
    assert_same(compute(stored, data), run(data, "crossing_sibtest", classic=True))
    assert all_options(stored)["variance"] == "separate"
    assert "each group's own variance" in describe(stored)


def test_a_significant_infinite_delta_is_class_c():
    data = simulate(67, 1, (200, 200), 10)
    data.responses[0, 200:, 0] = 0
    data.responses[0, :, 1] = np.arange(400) == 0
    found = run(data, "mh")
    assert (found.status[0, :2] == Status.INFINITE_EFFECT).all()
    assert found.effect_class[0, :2].tolist() == [2, 0]


def test_standardizations_error_is_hypergeometric():
    data = load("sim3pl")
    answers, score = data.responses[0, :, 0], data.responses[0].sum(axis=1)
    weights, variances = [], []
    for each in np.unique(score):
        reference, focal = np.bincount(data.groups[score == each], minlength=2)
        if reference and focal:
            passes = stats.hypergeom(reference + focal, answers[score == each].sum(), focal)
            weights.append(focal)
            variance = passes.expect(lambda k: k**2) - passes.expect() ** 2
            variances.append(variance * (1 / reference + 1 / focal) ** 2)
    error = np.sqrt(np.square(weights) @ variances) / sum(weights)
    found = run(data, "standardization")
    assert found.effect_se[0, 0] == pytest.approx(error, rel=1e-10)
    assert found.statistic[0, 0] == pytest.approx(found.effect[0, 0] / error, rel=1e-10)
