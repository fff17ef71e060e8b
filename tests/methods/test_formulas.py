"""Statistics that the reference files lack, against other libraries or their definitions."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.stats.multitest import multipletests

from difdb.model.statistics import Status
from difdb.numerics.chi_square import chi_square_tail
from difdb.stats.adjustments import benjamini_hochberg, holm
from tests.methods.references import data_sets, load, run
from tests.methods.samples import assert_same, simulate


def test_chi_square_tails_match_scipy():
    for df in 1, 2, 3, 4, 9, 60, 2001:
        for statistic in 0.0, 1e-9, df / 2, df, 1.2 * df, df + 300:
            tail = chi_square_tail(float(statistic), float(df))
            assert tail == pytest.approx(stats.chi2.sf(statistic, df), rel=1e-9, abs=0)


@pytest.mark.parametrize(("adjust", "name"), [(holm, "holm"), (benjamini_hochberg, "fdr_bh")])
def test_adjustments_match_statsmodels_and_pass_over_nan(adjust, name):
    rng = np.random.default_rng(30)
    p_values = (rng.random((3, 100)) ** 12).round(5)  # statsmodels collects garbage on each call
    p_values[rng.random(p_values.shape) < 0.2] = np.nan
    for ours, given in zip(adjust(p_values), p_values, strict=True):
        known = ~np.isnan(given)
        np.testing.assert_allclose(ours[known], multipletests(given[known], method=name)[1])
        assert np.isnan(ours[~known]).all()
    assert np.isnan(adjust(np.full(3, np.nan))).all()


def test_ets_classes_weigh_size_and_significance():
    found = run(simulate(31, 300, (200, 200), 10, shift=0.8), "mh")
    size = np.abs(found.effect)
    large = (size >= 1.5) & ((size - 1) / found.effect_se > stats.norm.ppf(0.95))
    classes = np.where((size < 1) | (found.p_value > 0.05), 0, 1 + large)
    np.testing.assert_array_equal(found.effect_class, classes)
    assert set(classes[size >= 1.5]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("method", "limits"),
    [
        ("standardization", (0.05, 0.1)),
        ("logistic", (0.035, 0.07)),
        ("sibtest", (0.059, 0.088)),
        ("mantel", (0.17, 0.25)),
    ],
)
def test_other_classes_follow_their_limits(method, limits):
    found = run(simulate(32, 100, (400, 400), 10, shift=0.9), method)
    classes = np.digitize(np.abs(found.estimates.get("effect_in_sd", found.effect)), limits)
    classes *= (found.p_value <= 0.05) | (method == "standardization")
    np.testing.assert_array_equal(found.effect_class, classes)
    assert set(classes.flat) == {0, 1, 2}


def test_ordered_methods_reduce_to_their_binary_forms():
    data = load("sparse")
    mh = run(data, "mh", correct=False)
    for method in "mantel", "gmh":
        np.testing.assert_allclose(run(data, method).statistic, mh.statistic, atol=1e-10)
    np.testing.assert_allclose(-2.35 * run(data, "liu_agresti").effect, mh.effect, atol=1e-10)
    np.testing.assert_allclose(run(data, "mantel").effect, run(data, "standardization").effect)


def test_the_standardized_mean_difference_follows_its_definition():
    data = load("poly")
    score, answers, focal = data.responses[0].sum(axis=1), data.responses[0, :, 0], data.groups == 1
    shared = focal & np.isin(score, score[~focal])
    gaps = [y - answers[~focal & (score == s)].mean() for y, s in np.c_[answers, score][shared]]
    sd = np.sqrt((answers[focal].var(ddof=1) + answers[~focal].var(ddof=1)) / 2)
    found = run(data, "mantel")
    assert found.effect[0, 0] == pytest.approx(np.mean(gaps))
    assert found.estimates["effect_in_sd"][0, 0] == pytest.approx(np.mean(gaps) / sd)


def test_sibtest_with_guessing_follows_its_definition():
    data, c = load("sim3pl"), 0.2
    means, sizes, true_scores = [], [], []
    for group in 0, 1:
        responses = data.responses[0][data.groups == group]
        answers, score = responses[:, 0], responses[:, 1:].sum(axis=1)
        knowing = np.maximum((responses[:, 1:].mean(axis=0) - c) / (1 - c), 0)
        alpha = 19 / 18 * (1 - (knowing * (1 - knowing)).sum() / score.var(ddof=1))
        cells = [np.ma.masked_array(answers, score != each) for each in range(20)]
        sizes.append(np.bincount(score, minlength=20))
        means.append(np.array([cell.mean() if cell.count() else np.nan for cell in cells]))
        true_scores.append(score.mean() + alpha * (np.arange(20) - score.mean()))
    target = np.mean(true_scores, axis=0)
    moved = [y + np.gradient(y, v) * (target - v) for y, v in zip(means, true_scores, strict=True)]
    used = (np.min(sizes, axis=0) >= 2) & ~np.isnan(moved[0] - moved[1])
    used[: int(np.ceil(19 * c))] = used[19] = False
    beta = np.average((moved[0] - moved[1])[used], weights=np.sum(sizes, axis=0)[used])
    assert run(data, "sibtest", guessing=c).effect[0, 0] == pytest.approx(beta, rel=1e-9)


def test_the_halves_of_sibtest_share_out_its_strata():
    data = load("sim3pl")
    whole, low, high = (run(data, "sibtest", sample=sample) for sample in ("all", "low", "high"))
    assert (low.estimates["strata"] + high.estimates["strata"] == whole.estimates["strata"]).all()
    assert ((low.effect - whole.effect) * (high.effect - whole.effect) < 0).all()


def test_sibtest_needs_a_reliable_matching_score():
    data = load("sim3pl")
    assert run(data, "sibtest", anchors=[20]).status[0, 0] == Status.UNRELIABLE_SCORE
    assert run(data, "sibtest", anchors=[20], correct=False).status[0, 0] == Status.OK


@pytest.mark.parametrize("categories", [2, 4])
def test_logistic_with_a_second_variable_and_three_groups_matches_statsmodels(categories):
    school = np.random.default_rng(33).integers(3, size=(1, 450))
    data = simulate(34, 1, (150,) * 3, 6, categories=categories, covariates={"school": school})
    score, groups = data.responses[0].sum(axis=1), np.eye(3)[data.groups, 1:]
    terms = np.c_[score, np.eye(3)[school[0], 1:], groups, groups * score[:, None]]

    def fit(columns):
        answers = data.responses[0, :, 0]
        if categories == 2:
            return sm.Logit(answers, sm.add_constant(terms[:, :columns], prepend=False)).fit(disp=0)
        return OrderedModel(answers, terms[:, :columns], distr="logit").fit(method="newton", disp=0)

    small, large = fit(3), fit(7)
    found = run(data, "logistic", keep=["b_score"], stratify_by="school")
    assert found.df[0, 0] == 4
    assert found.statistic[0, 0] == pytest.approx(2 * (large.llf - small.llf), abs=1e-6)
    assert found.estimates["b_interaction"][0, 1, 0] == pytest.approx(large.params[6], abs=1e-5)
    # statsmodels differentiates the ordered likelihood numerically
    assert found.estimates["b_group_se"][0, 0, 0] == pytest.approx(large.bse[3], rel=1e-4)
    wald = large.params[3:7] @ np.linalg.solve(large.cov_params()[3:7, 3:7], large.params[3:7])
    found = run(data, "logistic", stratify_by="school", test="wald")
    assert found.statistic[0, 0] == pytest.approx(wald, rel=1e-4)


@pytest.mark.parametrize("hypothesis", ["uniform", "nonuniform", "both"])
@pytest.mark.parametrize("sizes", [(6, 6), (25, 15), (12, 12, 12), (300, 8)])
def test_an_unused_category_changes_nothing_under_separation(hypothesis, sizes):
    binary = simulate(35, 60, sizes, 13, impact=-1.0)
    with_unused_category = replace(binary, categories=np.full(13, 3))
    found = run(binary, "logistic", hypothesis=hypothesis)
    assert (found.status == Status.SEPARATION).sum() > 20
    other = run(with_unused_category, "logistic", hypothesis=hypothesis)
    assert_same(replace(found, p_value=None), replace(other, p_value=None), tolerance=1e-6)


def test_a_steep_item_in_a_long_test_converges():
    rng = np.random.default_rng(36)
    score = rng.integers(200, size=20_000)
    responses = np.c_[score > 100, np.arange(200) < score[:, None]]
    responses[np.flatnonzero(score == 100)[:6], 0] = True
    responses[np.flatnonzero(score == 101)[:6], 0] = False
    data = data_sets(responses, np.arange(len(score)) % 2)
    found = run(
        data,
        "logistic",
        keep=["b_score"],
        hypothesis="uniform",
        anchors=list(range(2, 202)),
        match="rest",
    )
    near = np.abs(score - 100) < 20
    terms = np.c_[np.ones(len(score)), score - 100, data.groups][near]
    small, large = (sm.Logit(responses[near, 0], terms[:, :n]).fit(disp=0) for n in (2, 3))
    assert found.status[0, 0] == Status.OK
    assert found.estimates["b_score"][0, 0] == pytest.approx(large.params[1], rel=1e-6)
    assert found.statistic[0, 0] == pytest.approx(2 * (large.llf - small.llf), abs=1e-6)


@pytest.mark.parametrize("method", ["gmh", "logistic", "liu_agresti"])
def test_categories_that_nobody_uses_do_not_count(method):
    data = load("poly")
    gapped = data.responses.copy()
    gapped[:, :, 0] += 1 + (method != "liu_agresti") * (gapped[:, :, 0] > 1)
    options = {"anchors": [8, 9, 10, 11, 12], "match": "rest"}
    found = run(data_sets(gapped, data.groups), method, **options)
    assert_same(found, run(data, method, **options), tolerance=1e-7)
