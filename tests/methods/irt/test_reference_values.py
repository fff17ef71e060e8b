"""Agreement with R's mirt 1.46.1, ltm and difR."""

import numpy as np
import pytest

from difdb.irt import fit
from difdb.irt.item_estimates import ItemEstimates
from difdb.irt.linking import mean_sigma
from difdb.methods.calibrations.separate_fits import area_with_error, calibration_of
from difdb.methods.lord import chi_square
from tests.methods.references import assert_close, data_sets, expected, load, run

BINARY = ["sim3pl", "verbal"]
GROUPS = "reference", "focal"


def peer_estimates(name, engine):
    fits = [expected(name)["irt_2pl", f"engine={engine};group={group}"] for group in GROUPS]
    items = len(fits[0]["a"])
    errors = np.zeros((items, 2, 2, 4))
    for group, each in enumerate(fits):
        covariance = [[each["se_a"] ** 2, each["cov_ab"]], [each["cov_ab"], each["se_b"] ** 2]]
        roots = np.linalg.cholesky(np.transpose(covariance, (2, 0, 1)))
        errors[:, group, :, 2 * group : 2 * group + 2] = roots
    parameters = np.array([np.column_stack([each["a"], each["b"]]) for each in fits])
    return ItemEstimates(
        parameters, np.ones((items, 1), bool), np.zeros(items), np.zeros(items, bool), errors
    )


@pytest.mark.parametrize("name", BINARY)
def test_2pl_estimates_and_their_covariances_match_mirt(name):
    data = load(name)
    ours = calibration_of(fit(data.responses[0], data.groups, separate=True)).estimates
    for group, label in enumerate(GROUPS):
        theirs = expected(name)["irt_2pl", f"engine=mirt;group={label}"]
        a_errors, b_errors = ours.errors[:, group].transpose(1, 0, 2)
        assert_close(ours.a[group], theirs["a"], 1e-3)
        assert_close(ours.b[group], theirs["b"], 1e-3)
        assert_close(np.linalg.norm(a_errors, axis=1), theirs["se_a"], 1e-3)
        assert_close(np.linalg.norm(b_errors, axis=1), theirs["se_b"], 1e-3)
        assert_close((a_errors * b_errors).sum(axis=1), theirs["cov_ab"], 1e-3)


@pytest.mark.parametrize("engine", ["mirt", "ltm"])
@pytest.mark.parametrize("name", BINARY)
def test_formulas_give_difrs_values_from_its_estimates(name, engine):
    estimates, lord = peer_estimates(name, engine), expected(name)["lord", f"engine={engine}"]
    line = mean_sigma(estimates)
    assert_close(line, [lord["link_slope"], lord["link_intercept"]], 1e-9)
    both = np.ones(estimates.parameters.shape[:2], bool)
    assert_close(chi_square(estimates.linked(*line), both, with_slope=True)[0], lord["chi2"], 1e-9)
    for kind in "signed", "unsigned":
        raju = expected(name)["raju", f"engine={engine};area={kind}"]
        assert_close(
            area_with_error(estimates.linked(*line), kind), [raju["area"], raju["se"]], 1e-9
        )


@pytest.mark.parametrize("name", BINARY)
def test_lord_and_raju_match_from_the_responses(name):
    data, theirs = load(name), expected(name)["lord", "engine=mirt"]
    ours = run(data, "lord", classic=True)
    assert_close([ours.statistic, ours.p_value], [theirs["chi2"], theirs["p"]], 1e-3)
    assert_close(ours.test_estimates["link_slope"], theirs["link_slope"], 1e-3)
    assert (ours.df == 2).all()
    for kind in "signed", "unsigned":
        ours, theirs = (
            run(data, "raju", classic=True, area=kind),
            expected(name)["raju", f"engine=mirt;area={kind}"],
        )
        assert_close(
            [ours.statistic, ours.p_value, ours.effect, ours.effect_se],
            [theirs[quantity] for quantity in ("z", "p", "area", "se")],
            1e-3,
        )


@pytest.mark.parametrize("scheme", ["drop", "add"])
@pytest.mark.parametrize("name", [*BINARY, "poly"])
def test_likelihood_ratios_match_mirt(name, scheme):
    [(settings, theirs)] = [
        (dict(pair.split("=") for pair in options.split(";")), values)
        for (method, options), values in expected(name).items()
        if method == "irt_lrt" and f"scheme={scheme}" in options
    ]
    anchors = settings["anchor"].split("+") if scheme == "add" else []
    ours = run(load(name), "irt_lrt", model=settings["model"], anchors=anchors)
    assert_close(
        [ours.statistic, ours.df, ours.p_value], [theirs[q] for q in ("lrt", "df", "p")], 1e-3
    )
    assert_close(ours.test_estimates["focal_mean"], theirs["focal_mean"], 1e-3)
    assert_close(ours.test_estimates["focal_sd"] ** 2, theirs["focal_var"], 1e-3)


@pytest.mark.parametrize(
    ("options", "gaps", "theirs"),
    [  # multipleGroup() on the first 12 items, freeing each of the first four in turn
        ({"model": "1pl"}, 0, [9.108112, 23.11745, 18.06287, 4.997059]),
        (
            {"model": "3pl", "guessing": "fixed", "c": 0.15},
            0,
            [6.567944, 19.7615, 18.09707, 11.48566],
        ),
        ({"model": "2pl"}, 3, [6.1277, 12.87095, 10.67995, 6.7595]),
    ],
)
def test_other_models_and_missing_responses_match_mirt(options, gaps, theirs):
    data = load("sim3pl")
    responses = data.responses[0, :, :12]
    person, item = np.indices(responses.shape)
    responses = np.where((7 * person + 3 * item) % 10 < gaps, -1, responses)
    ours = run(data_sets(responses, data.groups), "irt_lrt", **options)
    assert_close(ours.statistic[0, :4], theirs, 1e-3)
