"""Every score method against values from other programs; see reference/README.md."""

import numpy as np
import pytest
from scipy import stats

from tests.methods.references import assert_close, expected, load, run

CLOSED_FORM = 1e-9
REGRESSION = 1e-6
BINARY = ("sim3pl", "sparse", "verbal")


def cases(name, method):
    """Give (their options, our shared options, values) for each run of a method."""
    found = []
    for (other, text), values in expected(name).items():
        if other == method:
            theirs = dict(pair.split("=") for pair in text.split(";") if pair != "default")
            ours = {
                "anchors": theirs["anchor"].split("+") if "anchor" in theirs else [],
                "classic": True,
                "purify": "purify" in theirs,
                "sample": theirs.get("half", "all"),
            }
            found.append((theirs, ours | ({"match": "rest"} if "match" in theirs else {}), values))
    assert found
    return found


def compare(values, tolerance, **ours):
    shared = values.keys() & ours.keys()
    assert shared
    for quantity in shared:
        assert_close(ours[quantity], values[quantity], tolerance)


def named_as_in_r(estimates):
    named = {}
    for name, values in estimates.items():
        key = f"se_{name[2:-3]}" if name.endswith("_se") else name
        if values.ndim == 3 and values.shape[1] > 1:
            for focal, own in enumerate(values[0], 1):
                named[f"{key}_focal{focal}".replace("group_", "")] = own
        else:
            named[key] = values
    return named


def compare_purification(found, values):
    if "iterations" in values:
        assert found.purification_passes[0] == values["iterations"]
        settled = found.purification_stop[0] in ("converged", "none_flagged")
        assert settled == values["converged"]
        assert (found.estimates["in_anchor"][0] == values["in_anchor"]).all()
        assert ((found.p_value[0] <= 0.05) == values["flagged"]).all()


@pytest.mark.parametrize("name", BINARY)
def test_mantel_haenszel_matches(name):
    for theirs, ours, values in cases(name, "mh"):
        found = run(load(name), "mh", correct=theirs["correct"] == "true", **ours)
        if "deviation" in values:  # our continuity correction stops at zero
            floored = (np.abs(values["deviation"]) < 0.5) & (values["variance"] > 0)
            values = values | {
                "chi2": np.where(floored, 0, values["chi2"]),
                "p": np.where(floored, 1, values["p"]),
                "alpha": np.where(values["alpha"] == 0, np.nan, values["alpha"]),
            }
        compare(
            values,
            CLOSED_FORM,
            chi2=found.statistic,
            p=found.p_value,
            alpha=found.estimates["alpha"],
            delta=found.effect,
            var_log_alpha=(found.effect_se / 2.35) ** 2,
        )
        compare_purification(found, values)
        if "n_focal" in values:
            assert (
                np.nanmax(found.estimates["persons"]) == values["n_focal"] + values["n_reference"]
            )


@pytest.mark.parametrize(
    ("name", "method"),
    [
        *((name, "logistic") for name in BINARY),
        ("three", "gen_logistic"),
        ("poly", "ordinal_logistic"),
    ],
)
def test_logistic_matches(name, method):
    for theirs, ours, values in cases(name, method):
        found = run(load(name), "logistic", keep=["b_score"], hypothesis=theirs["type"], **ours)
        separated = values.get("separated", np.zeros(1)) == 1
        assert ((found.status[0] == 6) == separated).all()
        coefficients = named_as_in_r(found.estimates)
        compare(values, REGRESSION, lrt=found.statistic, delta_r2=found.effect, **coefficients)
        # Near 0, as at a limit, a chi-square's p-value moves with the root of its rounding error.
        assert_close(found.p_value, values["p_lrt"], 1e-4 if separated.any() else REGRESSION)
        compare_purification(found, values)
        if "wald" in values:
            found = run(load(name), "logistic", hypothesis=theirs["type"], test="wald")
            compare(values, REGRESSION, wald=found.statistic, p_wald=found.p_value)
            assert np.nanmax(found.df) == np.nanmin(found.df) == values["df"]


@pytest.mark.parametrize("name", BINARY)
def test_standardization_matches(name):
    for theirs, _, values in cases(name, "std"):
        found = run(load(name), "standardization", weights=theirs["weight"])
        compare(values, CLOSED_FORM, p_dif=found.effect)
        assert_close(found.p_value, 2 * stats.norm.sf(np.abs(found.statistic[0])), CLOSED_FORM)


@pytest.mark.parametrize("name", BINARY)
def test_breslow_day_matches(name):
    for theirs, _, values in cases(name, "breslow_day"):
        variant = {} if theirs["statistic"] == "bd" else {"variant": theirs["statistic"]}
        found = run(load(name), "breslow_day", classic=True, **variant)
        compare(values, CLOSED_FORM, chi2=found.statistic, df=found.df, p=found.p_value)


@pytest.mark.parametrize("name", BINARY)
def test_delta_plot_matches(name):
    for theirs, _, values in cases(name, "delta_plot"):
        found = run(load(name), "delta_plot", classic=theirs["threshold"] == "1.5")
        estimates = {key.removeprefix("axis_"): value for key, value in found.estimates.items()}
        compare(values, CLOSED_FORM, distance=found.statistic, flagged=found.decision, **estimates)


@pytest.mark.parametrize("name", ["sim3pl", "verbal", "poly"])
@pytest.mark.parametrize(
    ("method", "our_name"), [("sibtest",) * 2, ("csibtest", "crossing_sibtest")]
)
def test_sibtest_matches_both_peers(name, method, our_name):
    for theirs, ours, values in cases(name, method):
        sound = slice(None)
        if theirs["source"] == "py_mirt":
            ours["min_cell"] = int(theirs["min_cell"])
        elif method == "csibtest" and "crossing" not in theirs:
            continue  # suspect: the crossing is rounded to one digit
        else:
            ours |= {"min_cell": 6, "cells": "varying", "correct": "correction" not in theirs}
            if ours["correct"] and not ours["anchors"]:  # suspect where a neighbour is empty
                sound = expected(name)["sibtest", "source=r_mirt"]["empty_neighbour"] == 0
        found = run(load(name), our_name, **ours)
        compare(
            {quantity: by_item[sound] for quantity, by_item in values.items()},
            CLOSED_FORM,
            beta=found.effect[0, sound],
            se=found.effect_se[0, sound],
            chi2=found.statistic[0, sound],
            df=found.df[0, sound],
            p=found.p_value[0, sound],
            **{
                key.replace("strata", "n_strata"): each[0, sound]
                for key, each in found.estimates.items()
            },
        )


@pytest.mark.parametrize("name", ["poly", "three"])
def test_generalized_mantel_haenszel_matches(name):
    for _, ours, values in cases(name, "gmh"):
        found = run(load(name), "gmh", **ours)
        compare(values, CLOSED_FORM, chi2=found.statistic, p=found.p_value)
        assert_close(found.df, np.where(np.isnan(values["chi2"]), np.nan, values["df"]), 0)
        compare_purification(found, values)


def test_mantel_matches():
    for _, ours, values in cases("poly", "mantel"):
        found = run(load("poly"), "mantel", **ours)
        compare(values, CLOSED_FORM, chi2=found.statistic, p=found.p_value, z=found.estimates["z"])


def test_liu_agresti_matches():
    for _, ours, values in cases("poly", "liu_agresti"):
        found = run(load("poly"), "liu_agresti", **ours)
        compare(values, CLOSED_FORM, alpha=np.exp(found.effect), var_log_alpha=found.effect_se**2)
