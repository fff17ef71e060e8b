import numpy as np
import pytest
from scipy import special, stats

from difdb.model.dif_sources import Verdict, judge_sources
from difdb.model.items import DIFFERENCES
from difdb.model.scoring import score_items
from difdb.simulate import generate
from difdb.simulate.streams import Draws
from tests.design.designs import condition, focal, load, uniform
from tests.simulate.observed import (
    assert_correlation,
    assert_follows,
    assert_sd,
    listed,
    sample,
    types,
)
from tests.simulate.theory import (
    THETA,
    assert_mean,
    assert_proportions,
    assert_share,
    chances,
    integrated_effects,
    score,
)

AGE = uniform(18, 70)
AGE_SD = 52 / 12**0.5
SEX = {"levels": ["f", "m"]}
ITEM = {"a": 1.2, "b": 0.3, "c": 0.1}
GRADED = {"model": "grm", "a": 1.1, "thresholds": [-1, 0.2, 1]}
PARTIAL = {"model": "gpcm", "a": 0.8, "thresholds": [0.4, -0.5, 1]}


def test_the_quick_normals_are_the_quantiles_of_their_bits():
    state = Draws(["a"]).states("p")[0].tolist()
    generator = np.random.PCG64DXSM()
    words = {"state": state[0] << 64 | state[1], "inc": state[2] << 64 | state[3] | 1}
    generator.state = generator.state | {"state": words}
    bits = generator.random_raw(100_000).view(np.int32)
    expected = special.ndtri((bits + 0.5) / 2**32 + 0.5)
    assert np.abs(expected).max() > 4
    assert Draws(["a"]).normals("p", 200_000)[0] == pytest.approx(expected, abs=3e-6)


def test_covariates_have_their_distributions_and_underlying_correlations():
    data = sample(
        covariates={
            "age": AGE,
            "iq": {"mean": 100, "sd": 15, "correlations": {"age": -0.4, "grade": 0.5}},
            "grade": {"kind": "ordinal", "shares": [1, 2, 1]},
            "region": {"levels": ["north", "south", "east"], "shares": [5, 3, 2]},
        }
    )
    age, iq, grade, region = (values[0] for values in data.covariates.values())
    assert stats.kstest(age, stats.uniform(18, 52).cdf).pvalue > 1e-5
    assert stats.kstest(iq, stats.norm(100, 15).cdf).pvalue > 1e-5
    assert_correlation(special.ndtri((age - 18) / 52), iq, -0.4)
    assert_proportions(np.bincount(region.astype(int)), np.array([0.5, 0.3, 0.2]))
    top_quarter = stats.norm.pdf(stats.norm.isf(0.25)) / 0.25
    assert_mean(iq[grade == 2], 100 + 15 * 0.5 * top_quarter)
    assert_correlation(iq, data.traits[0, :, 0], 0)
    kinds = ["continuous", "continuous", "ordinal", "nominal"]
    assert list(map(data.kind_of, data.covariates)) == kinds
    assert set(data.as_written("region")[0]) == {"north", "south", "east"}


def test_ability_follows_the_covariates_in_its_mean_and_its_sd():
    data = sample(
        covariates={
            "age": AGE | {"ability": 0.3, "ability_sd_ratio": 1.2},
            "sex": SEX | {"ability": [0, 0.4], "ability_sd_ratio": [1, 0.5]},
        },
        groups=focal(ability={"mean": -0.5, "sd": 1.5}, covariates={"sex": {"shares": [1, 3]}}),
    )
    theta, z = data.traits[0, :, 0], (data.covariates["age"][0] - 44) / AGE_SD
    is_male, is_focal = data.covariates["sex"][0] == 1, data.groups == 1
    assert_share(is_male[is_focal], 0.75)
    mean = 0.3 * z + 0.4 * is_male - 0.5 * is_focal
    residual = (theta - mean) / (1.2**z * 0.5**is_male * 1.5**is_focal)
    assert stats.kstest(residual, "norm").pvalue > 1e-5
    for variable in z, is_male, is_focal:
        assert_correlation(residual, variable, 0)
        assert_correlation(np.abs(residual), variable, 0)
    reach = 2 * np.log(1.2) * 3**0.5
    own = np.array([0.625, 1.5**2 * 0.4375]) * np.sinh(reach) / reach
    sds = np.sqrt(0.09 + 0.16 * np.array([0.25, 0.1875]) + own)
    assert data.truth.ability_means[0] == pytest.approx([0.2, -0.2], abs=1e-3)
    assert data.truth.ability_sds[0] == pytest.approx(sds, abs=1e-3)
    assert data.truth.own_sds[0].tolist() == [1, 1.5]


def test_a_formula_has_traits_levels_noise_and_factors():
    data = sample(
        factors={"weight": [0.5]},
        covariates={
            "sex": SEX,
            "x": {"formula": "ability^2 + $weight * (sex == 'm') + noise", "sd": 2},
            "fifth": {"formula": "x", "levels": 5},
        },
    )
    sex, x, fifth = (values[0] for values in data.covariates.values())
    noise = x - data.traits[0, :, 0] ** 2 - 0.5 * sex
    assert stats.kstest(noise, stats.norm(0, 2).cdf).pvalue > 1e-5
    assert_correlation(noise, sex, 0)
    assert np.array_equal(fifth[np.argsort(x)], np.arange(5).repeat(8000))


@pytest.mark.parametrize("order", ["ascending", "descending"])
def test_groups_are_cut_from_a_covariate_with_the_impact_that_follows(order):
    data = sample(
        sizes=[30_000, 10_000],
        covariates={"x": {"formula": "ability + noise", "cuts_groups": order}},
    )
    sign = 1 if order == "ascending" else -1
    x, theta = sign * data.covariates["x"][0], data.traits[0, :, 0]
    assert x[data.groups == 0].max() < x[data.groups == 1].min()
    assert_correlation(x[:30_000], np.arange(30_000), 0)
    means = sign * 0.5**0.5 * stats.norm.pdf(stats.norm.isf(0.25)) / np.array([-0.75, 0.25])
    assert data.truth.ability_means[0] == pytest.approx(means, abs=2e-3)
    assert_mean(theta[data.groups == 1], means[1])
    assert_follows(data.responses[0, :, 0], chances({"a": 0.8, "b": -1}, theta), data.groups)


def moved(item, a=0, b=0):
    changed = item | {"a": item["a"] + a}
    if "b" in item:
        return changed | {"b": item["b"] + b}
    return changed | {"thresholds": [step + b for step in item["thresholds"]]}


@pytest.mark.parametrize("item", [ITEM, GRADED, PARTIAL], ids=["3pl", "grm", "gpcm"])
def test_responses_follow_dif_along_covariates(item):
    data = sample(
        test=listed(*[item] * 7),
        covariates={"age": AGE | {"ability": 0.3}, "sex": SEX, "class": {"levels": 3}},
        dif=[
            {"items": [1], "along": "age", "d": 0.45},
            {"items": [2], "along": "age", "a": 0.2},
            {"items": [3], "along": "age", "cut": 50, "b": 0.6, "a": 0.5},
            {"items": [4], "along": "age", "quantile": 0.25, "b": -0.6},
            {"items": [5], "when": {"sex": "m", "class": [1, 3]}, "b": 0.8},
            {"items": [6], "groups": ["focal"], "along": "age", "b": 0.4},
            {"items": [6], "b": 0.3},
        ],
    )
    theta, (age, sex, level) = data.traits[0, :, 0], (x[0] for x in data.covariates.values())
    z, is_focal, both = (age - 44) / AGE_SD, data.groups == 1, (sex == 1) & (level != 1)
    steps = np.array(item.get("thresholds", [item.get("b")]))[:, None]
    with_slope = np.array(
        [chances(moved(item, a=0.2 * x), t)[:, 0] for x, t in zip(z[:5000], theta, strict=False)]
    )
    assert len(steps) + 1 == with_slope.shape[1]
    expected = [
        chances(item, theta + 0.45 * z / item["a"]),
        with_slope.T,
        np.where(age > 50, chances(moved(item, 0.5, 0.6), theta), chances(item, theta)),
        chances(item, theta + 0.6 * (age > np.quantile(age, 0.25))),
        chances(item, theta - 0.8 * both),
        chances(item, theta - is_focal * (0.3 + 0.4 * z)),
        chances(item, theta),
    ]
    for scores, chance in zip(data.responses[0].T, expected, strict=True):
        some = slice(chance.shape[1])
        along = (x[some] for x in (z, z * theta, both, is_focal, age > 50))
        assert_follows(scores[some], chance, *along)
    assert data.is_dif[0].tolist() == [True] * 6 + [False]


def test_a_change_of_slope_beside_one_of_the_intercept_keeps_that():
    entry = {"items": [1], "along": "age", "a": 0.3, "d": -0.2}
    data = sample(test=listed({"a": 1.2, "d": 1}, ITEM), covariates={"age": AGE}, dif=[entry])
    theta, z = data.traits[0, :, 0], (data.covariates["age"][0] - 44) / AGE_SD
    chance = special.expit(1.7 * ((1.2 + 0.3 * z) * theta + 1 - 0.2 * z))
    assert_follows(data.responses[0, :, 0], chance, z, z * theta)
    slopes, intercepts = data.truth.changes_along("age")
    assert (slopes[0], intercepts[0]) == (pytest.approx([0.51, 0]), pytest.approx([-0.34, 0]))


def test_a_latent_class_shapes_the_responses_and_is_not_shown():
    data = sample(
        covariates={"class": {"levels": 2, "hidden": True}},
        test=listed(ITEM, ITEM),
        dif=[{"items": [1], "when": {"class": 2}, "b": 1, "c": 0.2}],
    )
    theta, second = data.traits[0, :, 0], data.truth.hidden["class"][0] == 1
    changed = chances(ITEM | {"b": 1.3, "c": 0.3}, theta)
    assert_follows(data.responses[0, :, 0], np.where(second, changed, chances(ITEM, theta)), second)
    assert not data.covariates


def test_effects_along_a_covariate_are_over_the_persons_concerned():
    entries = [
        {"items": [1], "when": {"sex": "m"}, "b": 0.5, "a_ratio": 0.7},
        {"items": [2], "when": {"sex": "m"}, "p_difference": 0.1},
    ]
    test = condition(
        covariates={"sex": SEX | {"ability": [0, -1]}}, test=listed(ITEM, ITEM), dif=entries
    ).test
    truth, changed = test.along.truth, ITEM | {"a": 0.84, "b": 0.8}
    found = [x[0, 0, 0] for x in (truth.p_difference, truth.signed_area, truth.unsigned_area)]
    assert found == pytest.approx(integrated_effects(ITEM, changed, mean=-1), abs=3e-4)
    solved = ITEM | {"b": test.along.parameters.b[0, 0, 1]}
    gap = (score(ITEM, THETA - 1) - score(solved, THETA - 1)) @ stats.norm.pdf(THETA) / 200
    assert gap == pytest.approx(0.1, abs=3e-4)
    assert (types(truth), test.along.contrasts) == (["mixed", "uniform"], ("sex is m",))


TIED = {"ability": 0.5}
LINKS = {
    "unrelated": ({"x": {}}, {}, False),
    "unrelated, with impact": ({"x": {}}, {"ability": {"mean": -1}}, False),
    "another mean": ({"x": {}}, {"covariates": {"x": {"mean": 1}}}, True),
    "tied": ({"x": TIED}, {}, False),
    "tied, with impact": ({"x": TIED}, {"ability": {"mean": -1}}, True),
    "tied beside one that differs": (
        {"x": TIED, "y": TIED},
        {"covariates": {"y": {"mean": 2}}},
        True,
    ),
    "correlated with one that differs": (
        {"x": {"correlations": {"y": 0.7}}, "y": {}},
        {"covariates": {"y": {"mean": 1}}},
        False,
    ),
    "from ability, with impact": (
        {"x": {"formula": "ability + noise"}},
        {"ability": {"mean": -1}},
        False,
    ),
    "from a nuisance": ({"x": {"formula": "nuisance + noise"}}, {"nuisance": {"mean": 1}}, True),
    "cutting the groups": ({"x": {"cuts_groups": "ascending"}}, {}, True),
    "correlated with the cut": (
        {"x": {"correlations": {"y": 0.5}}, "y": {"cuts_groups": "ascending"}},
        {},
        True,
    ),
    "tied, like the cut": ({"x": TIED, "y": {"ability": 1, "cuts_groups": "ascending"}}, {}, True),
    "tied, and cut from ability": (
        {"x": TIED, "y": {"formula": "ability + noise", "cuts_groups": "ascending"}},
        {},
        False,
    ),
}


@pytest.mark.parametrize(("covariates", "group", "differs"), LINKS.values(), ids=LINKS)
def test_dif_along_a_covariate_is_dif_between_groups_that_differ_in_it_at_equal_ability(
    covariates, group, differs
):
    entry = {"items": [1], "along": "x", "b": 0.5}
    data = sample(covariates=covariates, groups=focal(**group), dif=[entry])
    predictors = np.column_stack([np.ones(40_000), data.traits[0, :, 0], data.groups])
    fit, [squares], *_ = np.linalg.lstsq(predictors, data.covariates["x"][0])
    z = fit[2] / np.sqrt(squares / 40_000 * np.linalg.inv(predictors.T @ predictors)[2, 2])
    assert (abs(z) > 4.4) == data.truth.dif[0, 1, 0] == differs
    assert data.truth.tests.dif_along()[0, :2].tolist() == ["group+x" if differs else "x", "none"]
    assert np.isnan(data.truth.effects.p_difference[0, 0, 0]) == differs


@pytest.mark.parametrize("order", ["ascending", "descending"])
def test_groups_on_one_side_of_a_cut_do_not_differ(order):
    test = condition(
        covariates={"x": {"cuts_groups": order}},
        groups={"quarter": {"count": 4}},
        dif=[{"items": [1], "along": "x", "quantile": 0.5, "b": 0.5}],
    ).test
    assert test.truth.dif_type[0, :, 0].tolist() == [0, 1, 1]


def test_dif_along_a_covariate_in_the_reference_group_alone_sets_it_apart():
    entry = {"items": [1], "along": "x", "b": 0.5, "groups": ["reference"]}
    assert types(condition(covariates={"x": {}}, dif=[entry]).test.truth)[:2] == ["uniform", "none"]


def test_groups_that_draw_their_impact_alike_still_differ_in_a_tied_covariate():
    one = condition(
        covariates={"x": TIED},
        groups={"land": {"count": 2, "ability": {"mean": {"drawn": "replication"}}}},
        dif=[{"items": [1], "along": "x", "b": 0.5}],
    )
    assert generate(one, [1, 2]).forms[0].truth.dif[:, 1, :2].tolist() == [[True, False]] * 2


def test_a_contrast_within_a_group_is_measured_with_that_groups_nuisance():
    item = {"a": 1, "b": 0, "nuisance_a": 0.8}
    test = condition(
        test=listed(item, ITEM),
        covariates={"x": {}},
        groups=focal(nuisance={"mean": -2, "sd": 1e-4}),
        dif=[{"items": [1], "along": "x", "b": 0.5, "groups": ["focal"]}],
    ).test
    expected = integrated_effects({"b": 1.6}, {"b": 2.1})[0]
    assert test.along.truth.p_difference[0, 0, 0] == pytest.approx(expected, abs=0.001)


def test_an_item_that_changes_at_a_cut_has_no_true_change_for_each_sd():
    entries = [{"items": [1], "along": "x", "cut": 0, "b": 0.5}]
    slopes, intercepts = sample(10, covariates={"x": {}}, dif=entries).truth.changes_along("x")
    np.testing.assert_equal([slopes[0, :2], intercepts[0, :2]], [[np.nan, 0]] * 2)


@pytest.mark.parametrize(("icc", "verdict"), [(0, "NO_DIF"), (0.3, "UNCLEAR")])
def test_clusters_of_unlike_ability_go_with_a_covariate_that_is_tied_to_it(icc, verdict):
    recipe = condition(
        clusters={"size": 10, "icc": icc},
        covariates={"x": TIED},
        dif=[{"items": [1], "along": "x", "b": 0.5}],
    ).recipe
    assert judge_sources(recipe, ["cluster"])[-1].name == verdict


def test_an_item_with_several_sources_of_dif_has_the_sizes_of_the_largest():
    entries = [{"items": [1], "b": 0.2}, {"items": [1], "along": "x", "b": -0.6}]
    test = condition(covariates={"x": {}}, dif=entries).test
    both = score_items(test, [Verdict.DIF, Verdict.DIF])
    between_groups = score_items(test, [Verdict.DIF, Verdict.NO_DIF])
    b = DIFFERENCES.index("b_difference")
    assert (both.differences[0, 0, b], between_groups.differences[0, 0, b]) == (-0.6, 0.2)


def test_cells_without_dif_along_a_covariate_share_their_condition():
    study = load(
        factors={"size": [0, 0.5], "cut": [-1, 1]},
        covariates={"x": {}},
        dif=[{"items": [1], "along": "x", "cut": "$cut", "b": "$size"}],
    )
    assert (len(study.cells), len(study.conditions)) == (4, 3)


@pytest.mark.parametrize("mixed", [False, True])
def test_clusters_share_part_of_ability_and_their_own_covariates(mixed):
    data = sample(
        clusters={"size": 20, "icc": 0.3, "mixed": mixed},
        covariates={"pupil": {"correlations": {"school": 0.5}}, "school": {"per": "cluster"}},
        groups=focal(ability={"sd": 1}),
    )
    assert set(np.bincount(data.covariates["cluster"][0].astype(int))) == {20}
    order = np.argsort(data.covariates["cluster"][0], kind="stable").reshape(-1, 20)
    theta, school = data.traits[0, order, 0], data.covariates["school"][0, order]
    assert (
        np.ptp(data.covariates["cluster"][0, order], axis=1).max() == np.ptp(school, 1).max() == 0
    )
    assert set(data.groups[order].sum(axis=1)) == ({10} if mixed else {0, 20})
    assert_sd(theta.mean(axis=1), (0.3 + 0.7 / 20) ** 0.5)
    assert_sd((theta[:, 0::2] - theta[:, 1::2]).ravel(), (2 * 0.7) ** 0.5)
    assert_correlation(school[:, 0], data.covariates["pupil"][0, order[:, 0]], 0.5)


def test_one_group_is_enough_with_covariates():
    analyses = {"lr": {"method": "logistic", "along": "x"}}
    entry = {"items": [2], "along": "x", "b": 0.5}
    one = condition(groups={"reference": {}}, covariates={"x": {}}, dif=[entry], analyses=analyses)
    data = generate(one, [1, 2]).forms[0]
    assert data.responses.shape == (2, 50, 8)
    assert np.flatnonzero(data.is_dif[1]).tolist() == [1]
