"""The values of R's strucchange, psychotools, mirt and regDIF."""

import numpy as np
import pytest

from tests.methods.covariates.data import expected, load
from tests.methods.references import assert_close, run

SETS = ["moderated", "twopl"]


def score_cases(name, method):
    for text, values in expected(name, method).items():
        if text != "default":
            theirs = dict(pair.split("=") for pair in text.split(";"))
            options = {"along": theirs["by"], "functional": theirs["stat"], "classic": True}
            yield options, "decor" not in theirs, values


@pytest.mark.parametrize("name", SETS)
def test_score_tests_of_the_2pl(name):
    # mirt's nodes end at -6, which cuts twopl's wide focal group off at 4.5 SDs.
    tolerance = 2e-3 if name == "twopl" else 1e-4
    for options, _, theirs in score_cases(name, "score_2pl"):
        found = run(load(name), "score_test", **options)
        assert_close(found.statistic, theirs["stat"], tolerance)
        assert_close(found.p_value, theirs["p"], tolerance)
        assert_close(found.test_estimates["whole_test"], theirs["*stat"], tolerance)
        assert_close(found.test_estimates["whole_test_p"], theirs["*p"], tolerance)


@pytest.mark.parametrize("name", ["moderated", "rasch"])
def test_score_tests_of_the_rasch_model(name):
    """The peer's decorrelated tests of items, and its largest component, depend on item order."""
    for options, is_decorrelated, theirs in score_cases(name, "score_rasch"):
        found = run(load(name), "score_test", model="rasch", **options)
        if not is_decorrelated:
            assert_close(found.statistic, theirs["stat"], 1e-6)
            assert_close(found.p_value, theirs["p"], 1e-5)
        elif options["functional"] not in ("dm", "wdmo"):
            assert_close(found.test_estimates["whole_test"], theirs["*stat"], 1e-6)
            assert_close(found.test_estimates["whole_test_p"], theirs["*p"], 1e-5)


def covariates(name):
    """regDIF standardizes the group, as difdb does any covariate that is a number."""
    return ["focal", "age"] if name == "moderated" else ["focal"]


def compare_estimates(found, theirs, name, tolerance):
    tested = ~np.isnan(found.statistic[0])
    for ours in "a", "d", *(f"{kind}_{each}" for kind in "ad" for each in covariates(name)):
        values = np.nan_to_num(theirs.get(ours.replace("focal", "group"), 0 * tested))
        assert_close(found.estimates[ours][0, tested], values[tested], tolerance)
        assert ((found.estimates[ours][0] == 0) == (values == 0))[tested].all()
    for ours in covariates(name):
        covariate = ours.replace("focal", "group")
        assert_close(found.test_estimates[f"mean_{ours}"], theirs[f"*mean_{covariate}"], tolerance)
        log_variance = 2 * found.test_estimates[f"log_sd_{ours}"]
        assert_close(log_variance, theirs[f"*logvar_{covariate}"], tolerance)


# regDIF integrates on 21 points, which moves its estimates by up to .004 beyond their own error.
COARSE_GRID = 5e-3


@pytest.mark.parametrize("name", SETS)
def test_mnlfa(name):
    [(text, theirs)] = expected(name, "mnlfa").items()
    anchors = text.removeprefix("anchor=").split("+")
    found = run(load(name), "mnlfa", model="2pl", covariates=covariates(name), anchors=anchors)
    compare_estimates(found, theirs, name, COARSE_GRID)


@pytest.mark.parametrize("name", SETS)
def test_lasso(name):
    cases = expected(name, "regdif")
    options = {"model": "2pl", "covariates": covariates(name)}
    penalties = [float(text[4:]) for text in cases if text.startswith("tau=")]
    for penalty in penalties:
        theirs = cases[f"tau={penalty:g}"]
        found = run(load(name), "lasso", penalty=penalty, **options)
        if "a" in theirs:
            compare_estimates(found, theirs, name, COARSE_GRID)
    chosen = run(load(name), "lasso", penalties=penalties, **options).test_estimates["penalty"]
    assert chosen == cases["select=bic"]["*tau"]
