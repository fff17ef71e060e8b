"""Resolving and checking analyses."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from difdb.design import load_design
from difdb.errors import InputError
from difdb.methods import check_analysis, compute, list_methods, resolve_analysis
from difdb.methods.analyses import as_installed, describe
from difdb.methods.estimates import estimates_of
from difdb.methods.interface import SHARED_ESTIMATES
from difdb.methods.options import read_options
from difdb.methods.registry import find_method, is_built_in
from difdb.model.statistics import Status
from tests.methods.covariates.data import simulate as with_covariates
from tests.methods.references import load, run
from tests.methods.samples import ALL, assert_same, simulate

PAGE = (Path(__file__).parents[2] / "docs" / "methods.md").read_text(encoding="utf-8")
SHAPE = {
    "item_names": ("alpha", "beta", "gamma"),
    "item_blocks": ("core", "core", "studied"),
    "categories": (2, 2, 2),
    "group_count": 2,
}


@pytest.mark.parametrize("method", ALL)
def test_resolved_options_survive_toml_and_resolve_to_themselves(method):
    analysis = resolve_analysis("a", method, {"subtest": ("core", 3), "purify": True})
    assert resolve_analysis("a", method, tomllib.loads(tomli_w.dumps(analysis.options))) == analysis
    assert analysis.has_p_value == (method != "delta_plot")


def test_options_stored_without_newer_keys_take_the_defaults():
    analysis = replace(resolve_analysis("a", "mh", {}), options={"correct": True})
    assert_same(compute(analysis, load("sparse")), run(load("sparse"), "mh"))


def test_text_values_are_read_as_typed_on_a_command_line():
    typed = {
        "anchors": "i05, 6,i07",
        "correct": "false",
        "strata": "min_cell",
        "strata_min_cell": "3",
    }
    analysis = resolve_analysis("a", "mh", typed, from_text=True)
    options = {"anchors": [5, 6, 7], "correct": False, "strata": "min_cell", "strata_min_cell": 3}
    assert_same(compute(analysis, load("sim3pl")), run(load("sim3pl"), "mh", **options))
    for text, value in ("2", 2.0), ("normal", "normal"):
        analysis = resolve_analysis("a", "delta_plot", {"threshold": text}, from_text=True)
        assert analysis.options["threshold"] == value


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("logistik", {}, "no method 'logistik'. Did you mean 'logistic'"),
        ("mh", {"purfy": True}, "'a': mh has no option 'purfy'. Did you mean 'purify'"),
        ("mh", {"correct": "no"}, "correct cannot be 'no'; it should be true or false"),
        ("mh", {"sample": "top"}, "it should be 'all', 'low' or 'high'"),
        ("mh", {"purify": True, "purify_alpha": 5}, "purify_alpha cannot be 5"),
        ("mh", {"purify": True, "purify_alpha": float("nan")}, "purify_alpha cannot be nan"),
        ("mh", {"purify_alpha": 0.01}, "no effect unless purify is true"),
        ("mh", {"strata_count": 3}, "no effect unless strata is"),
        ("mh", {"anchors": [1], "purify": True}, "give it as subtest"),
        ("mh", {"anchors": [1.5]}, "anchors cannot be"),
        ("sibtest", {"match": "total"}, "'rest' or 'block'"),
        ("delta_plot", {"threshold": -1}, "greater than 0 or 'normal'"),
    ],
)
def test_bad_options_are_explained(method, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        resolve_analysis("a", method, options)


@pytest.mark.parametrize(
    ("method", "options", "shape", "message"),
    [
        ("mh", {"anchors": ["betta"]}, {}, "Did you mean 'beta'"),
        ("mh", {"anchors": [0]}, {}, "positions run from 1 to 3"),
        ("mh", {"subtest": [4]}, {}, "subtest has position 4"),
        ("mh", {"anchors": ["core", 3]}, {}, "none is left to test"),
        ("mh", {"anchors": ["delta"]}, {"study_names": ["delta"]}, "no item of one form"),
        ("mh", {}, {"categories": (2, 4, 2)}, "item 'beta' has 4 categories"),
        ("mantel", {}, {"group_count": 3}, "compares two groups, and there are 3"),
        ("gmh", {}, {"group_count": 1}, "at least one focal group"),
        ("mh", {"true_anchors": True}, {"has_truth": False}, "simulation's known DIF"),
        ("mh", {"match": "block"}, {"item_blocks": None}, "items that come in blocks"),
        ("mh", {"stratify_by": "shool"}, {"covariates": {"school": 3}}, "Did you mean 'school'"),
        ("sibtest", {"guessing": 0.2}, {"categories": (2, 3, 2)}, "dichotomous items only"),
        ("logistic", {"stratify_by": "id"}, {"covariates": {"id": 400}}, "past the limit of 250"),
        ("mh", {"anchors": ["1"]}, {"item_names": ("2", "3", "4")}, "no item or block"),
        ("mh", {"anchors": ["alpha:omega"]}, {}, "no item or block"),
        ("mh", {}, {"categories": [2] * 6000}, "past the limit"),
    ],
)
def test_an_analysis_that_cannot_run_on_the_data_is_refused(method, options, shape, message):
    with pytest.raises(InputError, match=f"^Analysis 'a': .*{re.escape(message)}"):
        check_analysis(resolve_analysis("a", method, options), **SHAPE | shape)


def test_a_form_passes_over_an_anchor_that_it_lacks():
    analysis = resolve_analysis("a", "mh", {"anchors": ["alpha", "delta"]})
    check_analysis(analysis, **SHAPE, study_names=["delta"])
    data = simulate(50, 1, (50, 50), 3, item_names=SHAPE["item_names"])
    assert_same(compute(analysis, data), run(data, "mh", anchors=["alpha"]))


def test_a_form_never_takes_the_number_that_names_another_forms_item_for_a_position():
    data = simulate(50, 1, (50, 50), 4, item_names=("1", "4", "5", "8"))
    analysis = resolve_analysis("a", "mh", {"anchors": ["1", "2"]})
    assert_same(compute(analysis, data), run(data, "mh", anchors=["1"]))


@pytest.mark.parametrize("span", ["i05:i08", "5:8", "8 : 5"])
def test_anchors_may_be_a_range(span):
    data = load("sim3pl")
    assert_same(run(data, "mh", anchors=[span]), run(data, "mh", anchors=[5, 6, 7, 8]))


def test_the_documented_analyses_run():
    data = load("sim3pl")
    data = replace(data, is_dif=data.responses[:, 0] < 0)
    analyses = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])["analyses"]
    for options in analyses.values():
        assert (run(data, **options).status == Status.OK).all()


def test_every_option_and_status_is_described():
    rows = [row for row in list_methods() if row["method"] in ALL]
    assert {row["method"] for row in rows} == set(ALL)
    for row in rows:
        assert row["description"]
        assert f"`{row['option'] or row['method']}" in PAGE
    for status in Status:
        assert f"| `{status.name.lower()}` |" in PAGE


BUILT_IN = [
    name for name in dict.fromkeys(x["method"] for x in list_methods()) if is_built_in(name)
]
FORMS = [
    *((method, {}) for method in BUILT_IN),
    ("drf", {"anchors": ["3:6"]}),
    ("logistic", {"hypothesis": "uniform"}),
    ("logistic", {"along": "age"}),
    ("logistic", {"along": "age", "hypothesis": "uniform"}),
    ("robust_scaling", {"parameters": "all"}),
    ("mnlfa", {"parameters": "slopes", "covariates": ["group", "age"]}),
    ("lasso", {"model": "1pl"}),
]


@pytest.mark.parametrize(("method", "options"), FORMS)
def test_a_method_gives_just_the_estimates_that_it_declares(method, options):
    declared = find_method(method)
    read = read_options("a", declared, options)
    known = estimates_of(declared, read)
    keep = [name for name in known if known[name].applies(read)]
    found = run(with_covariates(1, persons=300, items=6), method, keep=keep, **options)
    names = {re.sub("_(se|p)$", "", name) for name in found.estimates | found.test_estimates}
    assert set(keep) <= names <= {*keep, *SHARED_ESTIMATES}
    assert declared.has_effect == (found.effect is not None)
    for name in known.keys() - keep:
        with pytest.raises(InputError, match=f"keep has '{name}', .* with these options"):
            resolve_analysis("a", method, {**options, "keep": [name]})


def test_the_whole_tests_functioning_needs_anchors_which_may_follow_a_factor():
    assert not run(simulate(1, 1, (200, 200), 6, shift=1), "drf").test_estimates
    with pytest.raises(InputError, match="Set anchors, subtest"):
        resolve_analysis("a", "drf", {"keep": ["sdtf"]})
    following = resolve_analysis("a", "drf", {"anchors": {"factor": "j"}, "keep": ["cdif"]})
    assert {"sdtf", "cdif"} <= following.estimates.keys()
    assert as_installed(following).estimates == following.estimates


def test_an_effect_that_the_chosen_model_lacks_has_no_value():
    data = replace(with_covariates(1, persons=300, items=6), item_models=np.full((1, 6), "1pl"))
    found = run(data, "mnlfa").estimates
    assert np.isnan(found["a_group"]).all() and np.isfinite(found["d_group"]).all()


@pytest.mark.parametrize(
    ("options", "followed", "said", "unsaid"),
    [
        ({"anchor_selection": "mpt"}, "anchor_count", "mean p-value threshold", "4"),
        ({"anchor_selection": "one_at_a_time"}, "purify_alpha", "most significant", "0.05"),
        ({"purify": True}, "purify_alpha", "up to 10 times", "0.05"),
        ({"purify": True}, "purify_passes", "0.05 level", "10"),
    ],
)
@pytest.mark.parametrize("method", ["mh", "irt_lrt"])
def test_a_description_gives_no_default_for_an_option_that_follows_a_factor(
    method, options, followed, said, unsaid
):
    text = describe(resolve_analysis("a", method, {**options, followed: {"factor": "j.part"}}))
    assert f"Its option {followed} follows the factor j." in text
    assert said in text and unsaid not in text


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        ({"method": "score_test", "along": "region", "functional": "dm"}, "dm needs an order"),
        ({"method": "score_test", "functional": "maxlmo"}, "'group' has unordered"),
        ({"method": "logistic", "along": "region"}, "no line can run"),
        ({"method": "gmh", "anchor_selection": "gini"}, "compares effects"),
        ({"method": "mnlfa", "anchor_selection": "clf"}, "compares effects"),
    ],
)
def test_what_would_fail_in_every_replication_is_refused_with_the_design(analysis, message):
    design = {
        "name": "regions",
        "seed": 1,
        "replications": 1,
        "groups": {name: {"size": 50} for name in ("reference", "north", "south")},
        "covariates": {"region": {"levels": 3, "kind": "nominal"}},
        "test": {"scale": 1, "count": 6, "b": 0},
    }
    load_design(design | {"analyses": {"a": {"method": "score_test", "along": "region"}}})
    with pytest.raises(InputError, match=message):
        load_design(design | {"analyses": {"a": analysis}})
