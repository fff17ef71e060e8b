"""Robust scaling, residual DIF, RMSD and response functioning: other programs' values."""

import numpy as np
import pytest

from difdb.irt import fit
from tests.methods.irt import references as irt
from tests.methods.references import assert_close, expected, load, run
from tests.methods.samples import flags

ANCHORS = {"sim3pl": [17, 18, 19, 20], "gpcm2": [11, 12, 13, 14], "mixed4": [6, 7, 13, 14]}
MODELS = {"sim3pl": "2pl", "gpcm2": "gpcm", "mixed4": "grm"}


def z_values(found):
    return found.effect / found.effect_se


@pytest.mark.parametrize(
    ("y", "parameters", "scale", "names"),
    [
        ("d_pooled", "intercepts", "pooled", ("impact", "naive_impact", "dtf")),
        ("d_focal", "intercepts", "focal", ("impact", "naive_impact", "dtf")),
        ("a_log", "slopes", "pooled", ("spread", "naive_spread", "slope_dtf")),
        ("a_ratio", "slopes", "focal", ("spread", "naive_spread", "slope_dtf")),
    ],
)
def test_robust_scaling_is_that_of_robustdif(y, parameters, scale, names):
    data, theirs = load("modern/twopl"), expected("modern/twopl")["robust", f"y={y}"]
    options = {"parameters": parameters, "scale": scale, "item_test": "efficient"}
    found = run(data, "robust_scaling", model="2pl", **options)
    assert_close(z_values(found), theirs["z"], 1e-3)
    assert_close(found.p_value, theirs["p"], 1e-3)
    assert_close(found.estimates["weight"], theirs["weight"], 1e-3)
    for ours, name in zip(names, ("estimate", "naive", "delta"), strict=True):
        assert_close(found.test_estimates[ours], theirs[name], 1e-3)
        se = theirs["se" if name == "estimate" else f"{name}_se"]
        assert found.test_estimates[f"{ours}_se"] == pytest.approx(se, rel=1e-3)
    assert_close(found.test_estimates[f"{names[2]}_p"], theirs["delta_p"], 1e-3)


@pytest.mark.parametrize(("y", "parameters"), [("d_focal", "intercepts"), ("a_ratio", "slopes")])
def test_classic_robust_scaling_is_that_of_the_paper(y, parameters):
    theirs = expected("modern/twopl")["robust_2024", f"y={y}"]
    found = run(load("modern/twopl"), "robust_scaling", classic=True, parameters=parameters)
    assert_close(z_values(found), theirs["z"], 1e-3)
    assert_close(found.estimates["weight"], theirs["weight"], 1e-3)
    assert (flags(found) == (found.estimates["weight"] == 0)).all()


@pytest.mark.parametrize(("peer", "classic"), [("robust", False), ("robust_2024", True)])
def test_the_joint_test_takes_each_derivative_at_its_own_estimate(peer, classic):
    theirs = expected("modern/twopl")[peer, "y=both"]
    options = {"parameters": "all", "classic": classic, "item_test": "efficient"}
    found = run(load("modern/twopl"), "robust_scaling", model="2pl", **options)
    assert_close(found.statistic, theirs["chi2"], 1e-3)
    assert_close(found.p_value, theirs["p"], 1e-3)


def test_residual_dif_is_that_of_irtq():
    data, theirs = load("modern/twopl"), expected("modern/twopl")["residual", "default"]
    for statistic, value, p in ("rs", "chi2", "p"), ("r", "z_r", "p_r"), ("s", "z_s", "p_s"):
        found = run(data, "residual", model="2pl", statistic=statistic)
        assert_close(found.statistic, theirs[value], 1e-3)
        assert_close(found.p_value, theirs[p], 1e-3)
    assert_close(found.effect, theirs["r"], 2e-5)
    assert_close(found.estimates["rdif_s"], theirs["s"] - theirs["mean_s"], 2e-5)


@pytest.mark.parametrize(("statistic", "value"), [("rs", "chi2"), ("r", "z_r")])
def test_removing_one_item_at_a_time_is_irtqs_purification(statistic, value):
    theirs = expected("modern/twopl")["residual", f"purify={statistic}"]
    options = {"model": "2pl", "statistic": statistic, "anchor_selection": "one_at_a_time"}
    found = run(load("modern/twopl"), "residual", **options)
    assert (flags(found) == theirs["flagged"]).all()
    assert_close(found.statistic, theirs[value], 1e-3)


@pytest.mark.parametrize("options", ["default", "weights=true"])
def test_rmsd_and_md_are_those_of_mirt_with_the_weights_in_the_observed_curve_too(options):
    data = irt.load("booklet", weighted=options != "default")
    found = run(data, "rmsd", model="2pl", per_group=True, cutoff=0.08)
    theirs = irt.expected("booklet")["rmsd", options]
    for name in "rmsd", "md":
        values = np.array([theirs[f"{name}@{group}"] for group in irt.group_names("booklet")])
        assert_close(found.estimates[name], values, 2e-5)
    rmsd = found.estimates["rmsd"][0]
    assert (flags(found) == (rmsd > 0.08).any(axis=0)).all()
    assert (np.array([flags(each)[0] for each in found.by_group]) == (rmsd[1:] > 0.08)).all()


def test_rmsd_of_polytomous_items_over_the_mean_posterior_is_its_definition():
    data = irt.load("mixed4")
    found = run(data, "rmsd", model="grm", density="posterior")
    model = fit(data.responses[0], data.groups, model="grm").at(nodes=101)
    for group, item in (0, 0), (1, 7), (2, 8):
        posteriors = model.posterior[data.groups == group]
        given = data.responses[0, data.groups == group, item]
        scores = np.arange(given.max() + 1)
        observed = (given == scores[:, None]) @ posteriors / posteriors.sum(axis=0)
        gaps = observed - model.probabilities(model.nodes)[group, item, scores]
        density = posteriors.mean(axis=0)
        rmsd = np.sqrt((gaps**2).mean(axis=0) @ density)
        assert_close(found.estimates["rmsd"][0, group, item], rmsd, 2e-5)
        assert_close(found.estimates["md"][0, group, item], scores @ gaps @ density, 2e-5)


OUR_NAMES = {"ddrf": "root_ncdif", "*sdrf": "sdtf", "*udrf": "udtf", "*ddrf": "root_dtf"}


@pytest.mark.parametrize(
    ("name", "peer", "text"),
    [(name, peer, text) for peer in ("drf", "dfit") for name, text in irt.cases(peer, *ANCHORS)],
)
def test_response_functioning_is_that_of_mirt_and_dfit(name, peer, text):
    options = {"model": MODELS[name], "anchors": ANCHORS[name]}
    options["density"] = text.partition("=")[2].replace("normal", "focal")
    theirs, focal = irt.expected(name)[peer, text], int(name == "mixed4")
    found = run(irt.load(name), "drf", **options)
    if any("se_" in each for each in theirs):
        drawn = run(irt.load(name), "drf", draws=4000, **options)
    for quantity, value in theirs.items():
        measure = quantity.partition("@")[0].replace("se_", "")
        ours = OUR_NAMES.get(measure, measure.lstrip("*"))
        kind = "test_estimates" if quantity.startswith("*") else "estimates"
        if "se_" not in quantity:
            assert_close(getattr(found, kind)[ours][0, focal], value, 2e-4)
            continue
        # The delta method agrees with draws only for the measure that is smooth at 0.
        for each in (drawn, found) if "sdrf" in quantity else (drawn,):
            np.testing.assert_allclose(getattr(each, kind)[f"{ours}_se"][0, focal], value, 0.06)
