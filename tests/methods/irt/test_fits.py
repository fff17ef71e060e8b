"""`fit` against the definition of its model, evaluated directly."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit, logsumexp

from difdb import InputError
from difdb.irt import fit
from difdb.model.statistics import Status
from tests.methods.irt.simulated import partial_credit, simulate, with_missing

MIXED = ("3pl", "grm", "2pl", "gpcm") * 2
ITEMS, SIZE = 8, 250
RANDOM = np.random.default_rng(5)
TWO_DIMENSIONS = np.array([[1, 0]] * 3 + [[0, 1]] * 4 + [[1, 1]])
SOME = np.arange(ITEMS) < 2
CASES = {
    **{
        name: {"model": name, "free": SOME} for name in ("rasch", "1pl", "2pl", "3pl", "grm", "pcm")
    },
    "gpcm": {"model": "gpcm", "separate": True, "weak_priors": True},
    "mixed": {"model": MIXED, "free": SOME, "weights": RANDOM.uniform(0.5, 2, 3 * SIZE)},
    "covariates": {
        "model": MIXED,
        "covariates": np.c_[RANDOM.normal(size=3 * SIZE), RANDOM.integers(0, 2, 3 * SIZE)],
        "moderated": SOME,
    },
    "two dimensions": {"model": ("2pl", "grm", "gpcm", "2pl") * 2, "loadings": TWO_DIMENSIONS},
    "two dimensions and a covariate": {
        "loadings": TWO_DIMENSIONS,
        "covariates": RANDOM.integers(-1, 2, (3 * SIZE, 1)),
        "moderated": SOME[::-1],
    },
}


def three_groups(arguments):
    model = arguments.get("model", "2pl")
    drawn = {"rasch": "1pl", "pcm": "gpcm"}.get(model, model)
    data = with_missing(simulate(drawn, size=(2 * SIZE, SIZE), items=ITEMS), [0, 1])
    responses = data.responses[0]
    if "loadings" in arguments:
        random = np.random.default_rng(0)
        theta = random.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 3 * SIZE)
        logits = theta @ TWO_DIMENSIONS.T + random.logistic(size=responses.shape)
        is_dichotomous = np.resize(model, ITEMS) == "2pl"
        responses = np.where(is_dichotomous, logits > 0.3, np.digitize(logits, [-1, 0, 1]))
    return responses, np.repeat([0, 1, 2], SIZE)


def log_likelihoods(found, groups, arguments):
    """Each person's, from the named parameters alone; and the posterior mean of ability."""
    given, effects, persons = found.parameters, found.effects, len(groups)
    x = arguments.get("covariates", np.empty((persons, 0)))

    def by_person(name):
        return getattr(given, name)[groups] + np.tensordot(x, getattr(effects, name), 1)

    axis = np.linspace(-6, 6, 25 if "loadings" in arguments else 61)
    z = axis[None, :, None]
    if "loadings" in arguments:
        first, second = (each.ravel() for each in np.meshgrid(axis, axis))
        r = found.correlation[groups, None]
        z = np.stack(np.broadcast_arrays(first, r * first + np.sqrt(1 - r**2) * second), axis=2)
        joint = -(first**2 + second**2) / 2
    else:
        joint = -(axis**2) / 2
    joint = joint - logsumexp(joint)
    shape = persons, 1, -1
    theta = by_person("mean").reshape(shape) + np.exp(by_person("log_sd")).reshape(shape) * z
    slopes, intercepts = by_person("a").reshape(persons, len(found.categories), -1), by_person("d")
    for item, family in enumerate(np.resize(arguments.get("model", "2pl"), len(found.categories))):
        d = intercepts[:, item, None, : found.categories[item] - 1]
        logits = theta @ slopes[:, item, :, None] + d
        above = partial_credit(logits) if "pcm" in family else expit(logits)
        above = found.c[0, item] + (1 - found.c[0, item]) * above
        shares = -np.diff(above, prepend=1, append=0)
        answers = found.responses[:, item]
        chosen = np.abs(shares[np.arange(persons), :, answers]) + 1e-300
        joint = joint + np.log(chosen) * (answers >= 0)[:, None]
    totals = logsumexp(joint, axis=1)
    return totals, (np.exp(joint - totals[:, None])[:, None] @ theta)[:, 0]


def log_prior(found, arguments):
    c = found.c[0][found.c[0] > 0]
    total = (4 * np.log(c) + 16 * np.log1p(-c)).sum()  # beta(5, 17)
    if arguments.get("weak_priors"):
        total -= (((found.a / 3) ** 2).sum() + np.nansum((found.d / 5) ** 2)) / 2
    return total


@pytest.mark.parametrize("case", CASES)
def test_a_fit_is_the_maximum_of_its_definition_and_has_its_derivatives(case):
    arguments = CASES[case]
    responses, groups = three_groups(arguments)
    found, weights = fit(responses, groups, **arguments), arguments.get("weights", 1)
    at, eap = log_likelihoods(found, groups, arguments)
    assert found.log_likelihood == pytest.approx((weights * at).sum(), abs=0.01)
    height = (weights * at).sum() + log_prior(found, arguments)
    assert found.log_posterior == pytest.approx(height, abs=0.01)
    np.testing.assert_allclose(found.eap.reshape(eap.shape), eap, atol=1e-3)
    # In coordinates that the errors whiten, the slope is 0 and the curvature 1 in every direction.
    direction = np.random.default_rng(0).normal(size=len(found.estimates))
    step = 0.02 * np.linalg.cholesky(found.covariance) @ direction / np.linalg.norm(direction)
    near = [found.at(found.estimates + sign * step) for sign in (-1, 1)]
    persons = [log_likelihoods(each, groups, arguments)[0] for each in near]
    below, above = (
        (weights * x).sum() + log_prior(y, arguments) for x, y in zip(persons, near, strict=True)
    )
    assert (above - below) / 0.04 == pytest.approx(0, abs=2e-3)
    assert (2 * height - below - above) / 0.02**2 == pytest.approx(1, abs=2e-3)
    np.testing.assert_allclose(found.scores @ step, (persons[1] - persons[0]) / 2, atol=5e-6)


@pytest.mark.parametrize("case", ["rasch", "mixed", "covariates", "two dimensions and a covariate"])
def test_away_from_the_maximum_the_information_is_still_the_gradients_change(case):
    responses, groups = three_groups(CASES[case])
    found, random = fit(responses, groups, **CASES[case]), np.random.default_rng(0)
    found = found.at(found.estimates + random.normal(0, 0.1, len(found.estimates)))
    step = 1e-5 * random.normal(size=len(found.estimates))
    below, above = (found.at(found.estimates + sign * step).gradient for sign in (-1, 1))
    change = (below - above) / 2
    np.testing.assert_allclose(found.information @ step, change, atol=2e-3 * np.abs(change).max())


@pytest.mark.parametrize("name", ["3pl", "grm", "gpcm"])
def test_a_long_test_gets_enough_nodes_and_does_not_underflow(name):
    data = simulate(name, size=60, items=200)
    found = fit(data.responses[0], data.groups, model=name, weak_priors=True)
    logs = np.log(
        found.probabilities(found.mean[:, None] + found.sd[:, None] * np.linspace(-7, 7, 401))
        + 1e-300
    )
    joint = -(np.linspace(-7, 7, 401) ** 2) / 2
    joint = joint - logsumexp(joint)
    for item, answers in enumerate(found.responses.T):
        joint = joint + logs[data.groups, item, answers]
    assert found.log_likelihood == pytest.approx(logsumexp(joint, axis=1).sum(), abs=1e-3)


@pytest.mark.parametrize("anchors", [range(70), range(5)], ids=["freeing", "holding equal"])
def test_a_refit_of_a_long_test_is_the_fit_from_afar(anchors):
    data = simulate(size=300, items=70, shift=1.0)
    others = np.setxor1d(anchors, [0, 20])
    near = fit(data.responses[0], data.groups, anchors=anchors).refit(anchors=others)
    afar = fit(data.responses[0], data.groups, anchors=others)
    assert near.log_likelihood == pytest.approx(afar.log_likelihood, abs=1e-5)
    np.testing.assert_allclose(near.d, afar.d, atol=1e-3)


@pytest.mark.parametrize("parameter", [0, 1], ids=["slope", "intercept"])
def test_a_refit_of_a_long_test_may_free_one_parameter(parameter):
    data, free = simulate(size=300, items=70, shift=1.0), np.zeros((2, 70, 2), bool)
    free[1, 0, parameter] = True
    near = fit(data.responses[0], data.groups).refit(free=free)
    afar = fit(data.responses[0], data.groups, free=free)
    assert near.log_likelihood == pytest.approx(afar.log_likelihood, abs=1e-5)


def test_whole_weights_count_as_copies_of_persons():
    data, copies = simulate(size=150), np.random.default_rng(0).integers(1, 4, 300)
    weighted = fit(data.responses[0], data.groups, weights=copies)
    copied = fit(data.responses[0].repeat(copies, axis=0), data.groups.repeat(copies))
    np.testing.assert_allclose(weighted.estimates, copied.estimates, atol=1e-4)
    np.testing.assert_allclose(weighted.covariance, copied.covariance, atol=1e-5)
    np.testing.assert_allclose(weighted.expected_counts, copied.expected_counts, atol=1e-2)


def test_a_covariate_that_marks_a_group_gives_the_two_group_model():
    data = simulate(shift=0.6)
    grouped = fit(data.responses[0], data.groups, anchors=range(1, 12))
    moderated = fit(data.responses[0], covariates=data.groups, moderated=np.arange(12) < 1)
    assert moderated.log_likelihood == pytest.approx(grouped.log_likelihood, abs=1e-5)
    assert moderated.effects.mean[0] == pytest.approx(grouped.mean[1], abs=1e-4)
    assert moderated.effect_se.mean[0] == pytest.approx(grouped.se.mean[1], rel=1e-3)
    np.testing.assert_allclose(moderated.effects.d[0], grouped.d[1] - grouped.d[0], atol=1e-3)


def test_fixed_items_put_every_group_on_their_scale():
    data = simulate(size=600)
    first = fit(data.responses[0], data.groups)
    fixed = {"a": first.a[0] / 2, "d": first.d[0, :, 0] - first.a[0] / 2}
    again = fit(data.responses[0], data.groups, fixed=fixed)
    assert len(again.estimates) == 4
    np.testing.assert_allclose(
        [again.mean, again.sd], [1 + 2 * first.mean, 2 * first.sd], atol=1e-3
    )


def test_groups_with_the_same_tie_share_an_items_parameters():
    responses, groups = three_groups({})
    ties = np.zeros((3, ITEMS, 2))
    ties[1:, 0, 1], ties[:, 1, 0] = 7, [1, 2, 1]
    found = fit(responses, groups, ties=ties)
    assert found.d[0, 0, 0] != found.d[1, 0, 0] == found.d[2, 0, 0]
    assert found.a[0, 1] == found.a[2, 1] != found.a[1, 1]
    assert len(found.estimates) == 2 * ITEMS + 2 + 4


def test_guessing_without_a_prior_is_the_plain_maximum_even_where_c_is_0():
    data = simulate(("3pl", "2pl"), size=2000, items=10)
    found = fit(data.responses[0], data.groups, model="3pl", guessing="free")
    prior = fit(data.responses[0], data.groups, model="3pl")
    assert found.log_likelihood > prior.log_likelihood
    assert found.log_likelihood > fit(data.responses[0], data.groups).log_likelihood
    assert found.c.min() < 0.002 < 0.1 < found.c.max()


def test_forms_that_share_some_items_are_linked_through_them():
    data = simulate(size=(1500, 3000), impact=-1)
    responses, groups = data.responses[0].copy(), np.repeat([0, 1, 2], 1500)
    responses[groups == 0, 8:] = responses[groups == 2, :8] = -1
    found = fit(responses, groups)
    assert np.abs(found.mean[1:] + 1).max() < 3 * found.se.mean[1:].max() < 0.3
    apart = fit(responses, groups, anchors=range(8))
    assert apart.status == Status.NO_ANCHORS
    assert np.isnan(fit(responses, groups, anchors=[0, 11]).a[0, 8:11]).all()


def test_a_reference_group_that_shows_no_variance_still_gives_a_fit():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(10), 40)
    responses = random.normal(0, 1 + groups / 3)[:, None] + random.logistic(size=(400, 6)) > 0
    responses[:40] = random.permuted(np.tile([True, False], (40, 3)), axis=1)  # all score 3
    found, swapped = fit(responses, groups), fit(responses, 9 - groups)
    assert found.log_likelihood == pytest.approx(swapped.log_likelihood, abs=0.5)


def test_an_item_that_one_group_never_passes_is_separated_only_where_it_is_free():
    data, first = simulate(), np.arange(12) == 0
    responses = np.where(np.outer(data.groups, first), 0, data.responses[0])
    equal = fit(responses, data.groups)
    assert not equal.item_status.any()
    for free in equal.refit(free=first), fit(responses, data.groups, free=first):
        assert free.item_status.tolist() == [Status.SEPARATION] + [Status.OK] * 11


def test_a_constant_item_is_left_out_and_the_others_keep_their_numbers():
    data = simulate()
    responses = data.responses[0].astype(float)
    responses[:, 3], responses[0] = 1, np.nan
    found, without = fit(responses, data.groups), fit(np.delete(responses, 3, 1), data.groups)
    assert found.item_status[3] == Status.CONSTANT_ITEM
    assert np.isnan([found.a[0, 3], found.c[0, 3], found.expected_scores([0])[0, 3, 0]]).all()
    np.testing.assert_array_equal(np.delete(found.b, 3, 1), without.b)
    assert (found.eap[0], found.eap_sd[0]) == pytest.approx((0, 1), abs=1e-6)  # the prior


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ({"responses": np.ones((10, 4))}, Status.NOT_IDENTIFIED),
        ({"responses": np.full((10, 4), -1)}, Status.NOT_IDENTIFIED),
        ({"groups": np.repeat([0, 2], 400)}, Status.EMPTY_GROUP),
        ({"groups": np.repeat([0, 1], 400), "anchors": []}, Status.NO_ANCHORS),
    ],
)
def test_a_fit_that_fails_says_why_and_gives_no_numbers(arguments, status):
    found = fit(**{"responses": simulate().responses[0]} | arguments)
    assert (found.status, found.converged, found.covariance) == (status, False, None)
    assert found.refit(free=False).status == status
    for name in (
        "log_likelihood",
        "a",
        "b",
        "c",
        "mean",
        "sd",
        "eap",
        "posterior",
        "expected_counts",
    ):
        assert np.isnan(getattr(found, name)).all(), name
    assert np.isnan(found.probabilities([0.0])).all()


def test_threads_may_refit_one_fit_at_once():
    data = simulate("grm")
    start = fit(data.responses[0], data.groups, model="grm")

    def height(item):
        return start.refit(free=np.arange(12) == item).log_likelihood

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(height, range(12))) == list(map(height, range(12)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"responses": [0, 1, 1]}, "a row for each person"),
        ({"responses": [["yes", "no"]]}, "array of numbers"),
        ({"responses": [[0, 1, -9]]}, r"responses\[0, 2\] is -9"),
        ({"responses": [[0, 0.5, 1]]}, r"responses\[0, 1\] is 0.5"),
        ({"responses": [[1, 2, 1]], "groups": None}, "column 1 has a 2"),
        ({"groups": [0, 1]}, "each of the 40 persons"),
        ({"groups": [-1] * 40}, "Number the groups from 0"),
        ({"model": "graded"}, "no model 'graded'"),
        ({"model": ["2pl"] * 3}, "each of the 12 items"),
        ({"anchors": [12]}, "from 0 to 11"),
        ({"anchors": [0], "free": True}, "only one"),
        ({"anchors": [0], "separate": True}, "cannot go with it"),
        ({"free": [1, 2]}, "free must be True, False"),
        ({"weights": [0] * 40}, "must be positive"),
        ({"covariates": [np.nan] * 40}, r"covariates\[0\] is missing"),
        ({"moderated": True}, "needs covariates"),
        ({"loadings": np.ones((12, 2))}, "loads on it alone"),
        ({"fixed": {"b": [0] * 12}}, "can have 'a', 'd' and 'c'"),
        ({"fixed": {"c": [0.2] * 12}}, "estimates no c"),
        ({"c": 1}, "between 0 and 1"),
        ({"responses": np.eye(1200), "groups": None}, "limit of 2,000"),
        ({"responses": np.eye(200), "groups": np.arange(200) % 20, "separate": True}, "is 6,000"),
    ],
)
def test_arguments_that_make_no_sense_are_refused(arguments, message):
    data = simulate(size=20)
    with pytest.raises(InputError, match=message):
        fit(**{"responses": data.responses[0], "groups": data.groups} | arguments)
