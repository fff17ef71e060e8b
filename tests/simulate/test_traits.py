import numpy as np
import pytest
from scipy import special

from difdb.simulate import generate
from tests.design.designs import condition, focal, uniform
from tests.r import rscript
from tests.simulate.observed import (
    assert_correlation,
    assert_follows,
    assert_sd,
    listed,
    sample,
    types,
)
from tests.simulate.theory import Z, assert_mean, chances, integrated_effects, score

TRAITS = {
    "verbal": {"correlation": 0.5, "sd": 1.2},
    "speed": {"mean": 0.3, "correlations": {"ability": -0.2, "verbal": 0.3}, "nuisance": True},
}
OWN = {"verbal": {"mean": -0.6, "correlation": 0.2}, "speed": {"mean": -0.5, "sd": 1.4}}
GROUPS = focal(ability={"mean": -0.4, "sd": 0.9}, traits=OWN)
MEANS = np.array([[0, 0, 0.3], [-0.4, -0.6, -0.5]])
SDS = np.array([[1, 1.2, 1], [0.9, 1.2, 1.4]])
CORRELATIONS = np.array([[[1, r, -0.2], [r, 1, 0.3], [-0.2, 0.3, 1]] for r in (0.5, 0.2)])
COVARIANCES = CORRELATIONS * SDS[:, :, None] * SDS[:, None]
GRADED = {"model": "grm", "a": 1.1, "thresholds": [-1, 0.2, 1]}
PARTIAL = {"model": "gpcm", "a": 0.8, "thresholds": [0.4, -0.5, 1]}


def logistic(logit):
    return special.expit(1.7 * logit)


# Each item, with its chances or expected score as a function of ability, verbal and speed.
ITEMS = [
    ({"a": 1.3, "b": 0.2, "trait": "verbal"}, lambda t, v, s: logistic(1.3 * (v - 0.2))),
    (
        {"a": 1, "d": 0.5, "verbal_a": 0.6, "c": 0.2, "u": 0.9},
        lambda t, v, s: 0.2 + 0.7 * logistic(t + 0.6 * v + 0.5),
    ),
    (
        {"a": 0.9, "b": 0, "trait": "verbal", "ability_a": 0.4, "speed_a": 0.7},
        lambda t, v, s: logistic(0.9 * v + 0.4 * t + 0.7 * s),
    ),
    ({"a": 0, "d": -0.3, "speed_a": 0.8}, lambda t, v, s: logistic(0.8 * s - 0.3)),
    (
        {"a": 1, "b": -1, "c": 0.1, "compensatory": False, "speed_a": 0.8, "speed_b": -1},
        lambda t, v, s: 0.1 + 0.9 * logistic(t + 1) * logistic(0.8 * (s + 1)),
    ),
    (
        {"a": 1, "d": 1, "compensatory": False, "verbal_a": 0.5, "verbal_d": 1, "speed_a": 0.6},
        lambda t, v, s: logistic(t + 1) * logistic(0.5 * v + 1) * logistic(0.6 * s),
    ),
    (GRADED | {"speed_a": 0.55}, lambda t, v, s: chances(GRADED, t + 0.5 * s)),
    (PARTIAL | {"trait": "verbal", "speed_a": 0.4}, lambda t, v, s: chances(PARTIAL, v + 0.5 * s)),
]
DESIGN = {"traits": TRAITS, "groups": GROUPS, "test": listed(*(row for row, _ in ITEMS))}


@pytest.fixture(scope="module")
def data():
    return sample(**DESIGN)


def test_each_group_has_its_means_and_covariances(data):
    for group in 0, 1:
        traits = data.traits[0, data.groups == group].T
        for trait, values in enumerate(traits):
            assert_mean(values, MEANS[group, trait])
            assert_sd(values, SDS[group, trait])
            assert_correlation(values, traits[trait - 1], CORRELATIONS[group, trait, trait - 1])


def test_responses_follow_simple_cross_and_noncompensatory_loadings(data):
    traits = data.traits[0].T
    for scores, (_, formula) in zip(data.responses[0].T, ITEMS, strict=True):
        assert_follows(scores, formula(*traits), *traits, data.groups)


def speed_given_targets(group, ability, verbal):
    slopes = np.linalg.solve(COVARIANCES[group, :2, :2], COVARIANCES[group, :2, 2])
    mean = MEANS[group, 2] + slopes @ (np.array([ability, verbal]) - MEANS[group, :2, None])
    return mean, np.sqrt(COVARIANCES[group, 2, 2] - slopes @ COVARIANCES[group, :2, 2])


def expected_gap(formula, ability, verbal):
    """Reference minus focal, for persons with these target traits."""
    points, weights = np.polynomial.hermite_e.hermegauss(25)
    gap = 0
    for group, sign in (0, 1), (1, -1):
        mean, sd = speed_given_targets(group, ability, verbal)
        for point, weight in zip(points, weights / weights.sum(), strict=True):
            found = formula(ability, verbal, mean + sd * point)
            gap += sign * weight * (np.arange(len(found)) @ found if found.ndim == 2 else found)
    return gap


def test_only_a_nuisance_makes_dif_and_its_size_is_that_at_equal_targets(data):
    truth = data.truth.effects
    assert types(truth) == ["none"] * 2 + ["mixed"] * 6
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    grid = np.array(np.meshgrid(points, points)).reshape(2, -1)
    targets = MEANS[1, :2, None] + np.linalg.cholesky(COVARIANCES[1, :2, :2]) @ grid
    shares = np.outer(weights, weights).ravel() / weights.sum() ** 2
    expected = [expected_gap(formula, *targets) @ shares for _, formula in ITEMS]
    assert truth.p_difference[0, 0] == pytest.approx(expected, abs=2e-5)


def test_areas_run_along_the_items_own_trait(data):
    verbal, step = np.linspace(-25, 25, 1001, retstep=True)
    points, weights = np.polynomial.hermite_e.hermegauss(15)
    mean, sd = -0.4 + 0.2 * 0.9 / 1.2 * (verbal + 0.6), 0.9 * (1 - 0.2**2) ** 0.5
    gaps = [expected_gap(ITEMS[2][1], mean + sd * point, verbal) for point in points]
    gap, truth = weights @ gaps / weights.sum(), data.truth.effects
    found = truth.signed_area[0, 0, 2], truth.unsigned_area[0, 0, 2]
    assert found == pytest.approx((gap.sum() * step, np.abs(gap).sum() * step), abs=2e-4)


def test_a_noncompensatory_item_has_the_areas_of_its_averaged_curves():
    row = {"a": 1, "d": 2, "compensatory": False, "nuisance_a": 1.2, "nuisance_d": 2}
    truth = condition(
        test=listed(row, {"a": 1, "b": 0}, scale=1),
        traits={"nuisance": {"correlation": 0.5}},
        groups=focal(ability={"mean": -0.5}, nuisance={"mean": -1}),
    ).test.truth
    theta, step = np.linspace(-60, 60, 6001, retstep=True)
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    eta = 0.5 * theta + 0.75**0.5 * points[:, None]
    hurdles = special.expit(1.2 * eta + 2) - special.expit(1.2 * (eta - 0.75) + 2)
    area = special.expit(theta + 2) @ (weights @ hurdles) / weights.sum() * step
    assert types(truth) == ["uniform", "none"]
    assert truth.signed_area[0, 0, 0] == pytest.approx(area, abs=1e-3)


def test_two_nuisances_can_cancel_out():
    traits = {name: {"nuisance": True} for name in "xy"}
    groups = focal(traits={"x": {"mean": 0.5}, "y": {"mean": -0.5}})
    rows = [{"b": 0, "x_a": 0.4, "y_a": slope} for slope in (0.4, 0.2)]
    truth = condition(traits=traits, groups=groups, test=listed(*rows)).test.truth
    assert types(truth) == ["none", "uniform"]


def test_the_nuisance_trait_is_one_condition_under_either_spelling():
    test = {"scale": 1, "count": 4, "b": 0, "nuisance_a": 0.5}
    first = condition(
        test=test,
        groups={
            "reference": {"nuisance": {"correlation": 0.3}},
            "focal": {"nuisance": {"correlation": 0.3, "mean": -1}},
        },
    )
    second = condition(
        test=test,
        traits={"nuisance": {"correlation": 0.3}},
        groups=focal(traits={"nuisance": {"mean": -1}}),
    )
    assert first.key == second.key


def test_a_testlet_effect_ties_its_items_and_no_others():
    test = {"scale": 1, "count": 6, "a": 1.5, "b": 0, "testlet_size": 2, "testlet_sd": [1, 0.5, 0]}
    data = sample(test=test, dif=[{"items": [5, 6], "testlet_sd": 1.2}])
    points, weights = np.polynomial.hermite_e.hermegauss(30)
    theta, scores, weights = data.traits[0, :, 0], data.responses[0].T, weights / weights.sum()
    given = [
        special.expit(1.5 * (theta + sd * points[:, None])) for sd in (1, 0.5, 1.2 * data.groups)
    ]
    for testlet, chance in enumerate(given):
        both, one = weights @ chance**2, 2 * weights @ (chance * (1 - chance))
        total = scores[2 * testlet] + scores[2 * testlet + 1]
        assert_follows(total, np.array([1 - one - both, one, both]), data.groups)
    assert_follows(scores[1] & scores[2], (weights @ given[0]) * (weights @ given[1]))
    truth = data.truth.effects
    assert types(truth) == ["none"] * 4 + ["mixed"] * 2
    theta, step = np.linspace(-30, 30, 6001, retstep=True)
    gap = special.expit(1.5 * theta) - weights @ special.expit(
        1.5 * (theta + 1.2 * points[:, None])
    )
    assert truth.unsigned_area[0, 0, 4] == pytest.approx(np.abs(gap).sum() * step, abs=1e-4)


def test_an_upper_asymptote_scales_the_areas_and_can_differ():
    item = {"a": 1.2, "b": 0.1, "c": 0.2, "u": 0.9}
    entries = [{"items": [1], "b": 0.5, "a": -0.4}, {"items": [2], "u": -0.1}]
    entries.append({"items": [3], "p_difference": -0.2})
    data = sample(test=listed(item, item, item), dif=entries)
    plain, truth = {"a": 1.2, "b": 0.1}, data.truth.effects
    found = [x[0, 0, 0] for x in (truth.p_difference, truth.signed_area, truth.unsigned_area)]
    assert found == pytest.approx(0.7 * np.array(integrated_effects(plain, {"a": 0.8, "b": 0.6})))
    assert np.isnan(truth.unsigned_area[0, 0, 1])
    solved = {"a": 1.2, "b": data.truth.parameters.b[0, 1, 2]}
    assert 0.7 * integrated_effects(plain, solved)[0] == pytest.approx(-0.2)
    chance = 0.2 + (0.7 - 0.1 * data.groups) * score(plain, data.traits[0, :, 0])
    assert_follows(data.responses[0, :, 1], chance, data.groups)
    assert (data.truth.tests.models[0, 0], data.item_models[0, 0]) == ("4pl", "3pl")


def test_a_slope_of_0_leaves_the_intercept_or_nothing():
    rows = [{"a": 0, "d": 0.5}, {"a": 0, "b": 2}, {"a": 1, "b": 1}, {"a": 1, "b": 1}]
    rows += [{"a": 0, "d": 0.5}, {"model": "grm", "a": 0, "intercepts": [0.5, -0.5]}]
    entries = [{"items": [3], "a_ratio": 0}, {"items": [4], "a": -1, "d": 0}]
    entries += [{"items": [5], "a": 1}, {"items": [1], "b": 1}]
    data = sample(test=listed(*rows), dif=entries)
    theta, is_focal, scores = data.traits[0, :, 0], data.groups, data.responses[0].T
    kept = theta * (1 - is_focal)
    logits = [0.5 + 0 * theta, 0 * theta, kept - 1 + is_focal, kept - 1, 0.5 + theta * is_focal]
    for own, logit in zip(scores, logits, strict=False):
        assert_follows(own, logistic(logit), theta, is_focal)
    assert_follows(scores[5], chances({"thresholds": [-0.5, 0.5]}, 0 * theta), theta)
    truth = data.truth.effects
    assert [x != "none" for x in types(truth)] == [False, False, True, True, True, False]
    assert truth.p_difference[0, 0, 2] == pytest.approx(
        integrated_effects({"b": 1}, {"a": 0, "b": 0})[0]
    )
    assert np.isnan([truth.b_difference[0, 0, 2], truth.signed_area[0, 0, 2]]).all()
    assert data.truth.intercepts[0, 1, :5] == pytest.approx(1.7 * np.array([0.5, 0, 0, -1, 0.5]))


@pytest.mark.parametrize("model", ["grm", "gpcm"])
def test_intercepts_are_drawn_and_changed_as_intercepts(model):
    steps = [uniform(0.5, 1), uniform(-1, 0.6)]
    drawn = {"a": uniform(0.5, 2), "drawn": "replication", "count": 4}
    blocks = {"x": drawn | {"d": uniform(1, 2)}, "y": drawn | {"model": model, "intercepts": steps}}
    entries = [{"items": [1], "d": 0.4}, {"items": [5], "intercepts": [0.3, -0.1]}]
    tests = generate(condition(test={"scale": 1, "blocks": blocks}, dif=entries), range(200)).tests
    a = tests.parameters.a
    d, of_steps = -a * tests.parameters.b, -a[..., None] * tests.parameters.thresholds
    of_steps = of_steps.cumsum(axis=3) if model == "gpcm" else of_steps
    assert (d[:, 0, :4].min(), d[:, 0, :4].max()) == pytest.approx((1, 2), abs=0.02)
    assert_correlation(a[:, 0, :4].ravel(), d[:, 0, :4].ravel(), 0)
    assert d[:, 1, 0] - d[:, 0, 0] == pytest.approx(0.4)
    assert (of_steps[:, 0, 4:, 0].max(), of_steps[:, 0, 4:, 1].min()) == pytest.approx(
        (1, -1), abs=0.02
    )
    assert of_steps[:, 1, 4] - of_steps[:, 0, 4] == pytest.approx(np.tile([0.3, -0.1], (200, 1)))


def test_a_table_of_intercepts_inherits_the_slopes(tmp_path):
    (tmp_path / "focal.csv").write_text("item,d\n5,0.7\n2,-0.4\n", encoding="utf-8")
    test = condition(dif=[{"table": str(tmp_path / "focal.csv")}]).test
    assert test.parameters.b[0, 1, [4, 1]].tolist() == [-0.5, 0.5]
    assert not test.truth.a_difference.any()


MIRT = """
suppressMessages(library(mirt))
set.seed(1)
n <- 40000
theta <- matrix(rnorm(3 * n), n) %*% chol(matrix(c(1, .5, 0, .5, 1, 0, 0, 0, .64), 3))
a <- rbind(c(1.2, .6, 0), c(1, .8, 0), c(1.1, 0, 1.1), c(.9, 0, .9), c(0, 1.3, 0))
d <- rbind(c(.4, NA, NA), c(1, 1.5, 99), c(1, -1, NA), c(0, .5, -.3), c(-.2, NA, NA))
kinds <- c("dich", "partcomp", "graded", "gpcm", "dich")
y <- simdata(a, d, n, kinds, Theta = theta, guess = c(.2, .1, 0, 0, 0), upper = c(.9, 1, 1, 1, 1))
write.table(y, col.names = FALSE, row.names = FALSE)
"""


@pytest.mark.slow
def test_pairs_of_responses_are_as_frequent_as_from_mirts_simdata():
    theirs = np.loadtxt(rscript(MIRT).splitlines(), dtype=int)
    in_testlet = {"testlet": "t", "testlet_sd": 0.8}
    rows = [
        {"a": 1.2, "d": 0.4, "second_a": 0.6, "c": 0.2, "u": 0.9},
        {"a": 1, "d": 1, "second_a": 0.8, "second_d": 1.5, "c": 0.1, "compensatory": False},
        {"model": "grm", "a": 1.1, "intercepts": [1, -1], **in_testlet},
        {"model": "gpcm", "a": 0.9, "intercepts": [0.5, -0.3], **in_testlet},
        {"a": 1.3, "d": -0.2, "trait": "second"},
    ]
    data = sample(test=listed(*rows, scale=1), traits={"second": {"correlation": 0.5}})
    for first, second in zip(*np.triu_indices(5, 1), strict=True):
        ours, mirts = (
            np.bincount(3 * y[:, first] + y[:, second], minlength=9)
            for y in (data.responses[0], theirs)
        )
        assert (np.abs(ours - mirts) <= Z * np.sqrt(ours + mirts)).all(), (first, second)


def test_an_item_on_another_trait_is_measured_over_that_traits_own_distribution():
    test = condition(
        traits={"verbal": {"mean": 0.5}},
        test=listed({"b": 0, "trait": "verbal"}, {"b": 0}),
        groups=focal(ability={"distribution": "skewed", "skewness": 2}),
        dif=[{"items": [1], "b": 0.5}],
    ).test
    expected = integrated_effects({"b": 0}, {"b": 0.5}, mean=0.5)[0]
    assert test.truth.p_difference[0, 0, 0] == pytest.approx(expected, abs=1e-6)


def test_dif_from_a_correlated_nuisance_follows_each_replications_impact():
    one = condition(
        traits={"nuisance": {"correlation": 0.5}},
        test=listed({"b": 0, "nuisance_a": -0.8}, {"b": 0}),
        groups=focal(ability={"mean": {"drawn": "replication"}}),
    )
    data = generate(one, [1, 2, 3]).forms[0]
    # At equal ability the focal nuisance is lower by half the impact; the slope on theta is 0.6.
    expected = -0.8 * 0.5 * data.truth.ability_means[:, 1] / 0.6
    assert data.truth.effects.signed_area[:, 0, 0] == pytest.approx(expected)
    assert set(data.item_models.flat) == {"2pl"}


def test_each_copy_of_a_table_has_testlets_of_its_own():
    rows = [{"b": 0, "testlet": "passage"}] * 2
    test = condition(test=listed(*rows) | {"copies": 2, "testlet_sd": 1}).test
    assert test.parameters.further["testlet"][0, 0].tolist() == [1, 1, 2, 2]
