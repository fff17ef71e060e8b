"""The engine, and the tests on it, against R's mirt, equateIRT and difR in several groups."""

import csv

import numpy as np
import pytest

from difdb.irt import fit
from difdb.model.statistics import Status
from tests.methods.irt.references import cases, expected, group_names, load, settings
from tests.methods.references import BUNDLED, assert_close, run

SETS = "sim3pl", "mixed4", "gpcm2", "booklet", "twodim"
LOADINGS = [[1, 0]] * 7 + [[1, 1]] + [[0, 1]] * 7 + [[1, 1]]
METHODS = {"lrt": "irt_lrt", "wald": "irt_wald", "score": "irt_score"}


def model_in(options):
    return options["model"].replace("graded", "grm")


def fit_as(name, text):
    options, labels = settings(text), group_names(name)
    data = load(name, weighted="weights" in options)
    free = np.zeros((len(labels), len(data.item_names)), bool)
    if options.get("anchor", "all") != "all":
        free[:] = ~np.isin(data.item_names, options["anchor"].split("+"))
    for cell in filter(None, options.get("free", "").split("+")):
        item, group = cell.split("@")
        free[labels.index(group), data.item_names.index(item)] = True
    return fit(
        data.responses[0],
        data.groups,
        model=model_in(options),
        free=free,
        weights=data.weights,
        loadings=LOADINGS if name == "twodim" else None,
    )


def as_mirt_names_them(found, is_partial_credit):
    """Give {quantity: [group] or [group, item]}."""
    values = {}
    if found.a.ndim == 2:
        values = {"a": found.a, "*mean": found.mean, "*var": found.sd**2}
    else:
        for m in 0, 1:
            values |= {f"a{m + 1}": found.a[..., m], f"*mean{m + 1}": found.mean[:, m]}
            values[f"*var{m + 1}"] = found.sd[:, m] ** 2
        values["*cov12"] = found.correlation * found.sd.prod(axis=1)
    d = found.d.cumsum(axis=2) if is_partial_credit else found.d
    return values | {"d": d[..., 0]} | {f"d{k + 1}": d[..., k] for k in range(d.shape[2])}


@pytest.mark.parametrize(("name", "text"), cases("mg_fit", *SETS))
def test_fits_match_mirt(name, text):
    found, theirs = fit_as(name, text), dict(expected(name)["mg_fit", text])
    assert found.log_likelihood == pytest.approx(theirs.pop("*loglik"), abs=1e-3)
    assert len(found.estimates) == theirs.pop("*n_par")
    ours = as_mirt_names_them(found, "pcm" in text)
    # The delta method, with each column of a root of the covariance as a small step.
    for prefix, covariance in ("se_", found.covariance), ("sandwich_se_", found.sandwich):
        steps = 1e-6 * np.linalg.cholesky(covariance).T
        if any(quantity.lstrip("*").startswith(prefix) for quantity in theirs):
            moved = [
                as_mirt_names_them(found.at(found.estimates + x), "pcm" in text) for x in steps
            ]
            for quantity in moved[0]:
                changes = np.array([each[quantity] for each in moved]) - ours[quantity]
                label = "*" * quantity.count("*") + prefix + quantity.lstrip("*")
                ours[label] = 1e6 * np.linalg.norm(changes, axis=0)
    for label, values in theirs.items():
        quantity, _, group = label.partition("@")
        value = ours[quantity][group_names(name).index(group) if group else 0]
        assert_close(np.where(np.isnan(values), np.nan, value), values, 1e-3)


@pytest.mark.parametrize(("name", "text"), cases("eap", *SETS))
def test_abilities_match_mirt(name, text):
    found = fit_as(name, text)
    for label, value in expected(name)["eap", text].items():
        quantity, person = label.split("@p")
        ours = np.atleast_1d((found.eap if "eap" in quantity else found.eap_sd)[int(person) - 1])
        assert_close(ours[int(quantity.endswith("2"))], value, 1e-3)


@pytest.mark.parametrize(("name", "text"), cases("irt_test", *SETS[:-1]))
def test_likelihood_ratio_wald_and_score_tests_match(name, text):
    theirs, options, data = expected(name)["irt_test", text], settings(text), load(name)
    given = {
        "model": model_in(options),
        "parameters": options["par"],
        "anchors": options["anchor"].split("+") if "anchor" in options else [],
        "per_group": any("@" in quantity for quantity in theirs),
    }
    for quantity in METHODS.keys() & theirs.keys():
        found = run(data, METHODS[quantity], classic=True, **given)
        tests = {"": found, **{f"@focal{k}": each for k, each in enumerate(found.by_group, 1)}}
        for suffix, ours in tests.items():
            if quantity + suffix in theirs:
                known = ~np.isnan(theirs[quantity + suffix])
                assert_close(ours.statistic[0, known], theirs[quantity + suffix][known], 1e-3)
                assert_close(ours.df, theirs["df" + suffix], 0)


def test_the_score_test_finds_dif_too_strong_for_the_observed_information():
    theirs = expected("booklet")["irt_test", "model=2pl;scheme=drop;par=all"]
    found, strong = run(load("booklet"), "irt_score", classic=True), np.isnan(theirs["score"])
    assert strong.sum() == 2
    assert (found.status == Status.OK).all()
    np.testing.assert_allclose(found.statistic[0, strong], theirs["lrt"][strong], rtol=0.3)


@pytest.mark.parametrize(("name", "text"), cases("irt_test", "twodim"))
def test_refits_in_two_dimensions_give_mirts_likelihood_ratios(name, text):
    theirs, options = expected(name)["irt_test", text], settings(text)
    start = fit_as(name, text)
    for item in 0, 7:
        free = start.ties > 0
        free[:, item, slice(None) if options["par"] == "all" else 1] = options["scheme"] == "drop"
        other = start.refit(free=free)
        assert abs(len(other.estimates) - len(start.estimates)) == theirs["df"][item]
        assert_close(
            2 * abs(other.log_likelihood - start.log_likelihood), theirs["lrt"][item], 1e-3
        )


LINKS = [x for x in cases("link", "sim3pl") if not {"source", "grid"} & set(settings(x[1]))]


@pytest.mark.parametrize(("name", "text"), LINKS)
def test_links_and_their_errors_match_equateirt(name, text):
    theirs, options = expected(name)["link", text], settings(text)
    anchors = options["anchor"].split("+") if "anchor" in options else []
    found = run(load(name), "lord", classic=True, linking=options["method"], anchors=anchors)
    for ours, quantity in ("link_slope", "A"), ("link_intercept", "B"):
        assert_close(found.test_estimates[ours], theirs[f"*{quantity}"], 1e-3)
        assert_close(found.test_estimates[f"{ours}_se"], theirs[f"*se_{quantity}"], 1e-3)


def test_lords_test_for_three_groups_matches_difr():
    found, theirs = (
        run(load("three"), "lord", classic=True),
        expected("three")["gen_lord", "default"],
    )
    assert_close([found.statistic, found.p_value], [theirs["chi2"], theirs["p"]], 1e-3)
    assert (found.df == theirs["*df"]).all()
    for ours, quantity in ("link_slope", "*A"), ("link_intercept", "*B"):
        assert_close(
            found.test_estimates[ours], [theirs[f"{quantity}@focal{k}"] for k in (1, 2)], 1e-3
        )


def test_a_model_with_covariates_reaches_the_maximum_that_regdif_does():
    with (BUNDLED / "modern" / "moderated.csv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    with (BUNDLED / "modern" / "moderated.expected.csv").open(encoding="utf-8") as file:
        theirs = {row[3]: float(row[4]) for row in csv.reader(file) if row[0] == "mnlfa"}
    covariates = np.array([[row[0] == "focal", float(row[1])] for row in rows])
    covariates = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0, ddof=1)
    found = fit([row[3:] for row in rows], covariates=covariates, moderated=np.arange(12) < 9)
    assert found.log_likelihood == pytest.approx(theirs["loglik_61"], abs=1e-3)
    assert len(found.estimates) == theirs["df"]
