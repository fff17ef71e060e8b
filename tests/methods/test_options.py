"""Resolving and checking analyses."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from difdb.errors import InputError
from difdb.methods import check_analysis, compute, list_methods, resolve_analysis
from difdb.records.statistics import Status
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
        ("mh", {"correct": "no"}, "correct cannot be 'no'; it should be a valid boolean"),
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
        ("mh", {"stratify_by": "shool"}, {"covariates": ["school"]}, "Did you mean 'school'"),
        ("sibtest", {"guessing": 0.2}, {"categories": (2, 3, 2)}, "right-or-wrong items only"),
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


def test_a_second_variable_with_too_many_levels_is_refused():
    data = simulate(51, 1, (200, 200), 4, covariates={"person": np.arange(400)[None]})
    with pytest.raises(InputError, match=r"^Analysis 'logistic': .* past the limit of 250"):
        run(data, "logistic", stratify_by="person")
