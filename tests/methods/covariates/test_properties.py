"""What must hold for every method along a covariate, whatever the data."""

from dataclasses import replace

import numpy as np
import pytest

from difdb.model.statistics import VALUE_FIELDS, Status
from tests.methods.covariates.data import simulate
from tests.methods.references import data_sets, run
from tests.methods.samples import assert_same, flags

CASES = {
    "maxlm": ("score_test", {"along": "age"}),
    "dm": ("score_test", {"along": "age", "functional": "dm"}),
    "cvm": ("score_test", {"along": "age", "functional": "cvm", "model": "rasch"}),
    "mirt": ("score_test", {"along": "age", "scores": "mirt"}),
    "maxlmo": ("score_test", {"along": "band"}),
    "wdmo": ("score_test", {"along": "band", "functional": "wdmo"}),
    "lmuo": ("score_test", {"along": "region"}),
    "mnlfa": ("mnlfa", {"covariates": ["band", "group"]}),
    "wald": ("mnlfa", {"covariates": ["region"], "test": "wald", "subtest": ["i02:i06"]}),
    "lasso": ("lasso", {"covariates": ["band"]}),
    "logistic": ("logistic", {"along": "age"}),
    "theta": ("logistic", {"along": "age", "match": "theta"}),
}
each_case = pytest.mark.parametrize(("method", "options"), CASES.values(), ids=CASES)
FITTED = 2e-3  # how far two searches for one maximum may end apart


def sample(sets=1, **more):
    data = simulate(1, sets, 500, 6, dif=0.9, **more)
    data.covariates["age"][:] = data.covariates["age"].round(1)  # with ties
    return data


def of_persons(data, rows):
    covariates = {name: values[:, rows] for name, values in data.covariates.items()}
    responses = np.ascontiguousarray(data.responses[:, rows])
    return replace(data, responses=responses, groups=data.groups[rows], covariates=covariates)


@each_case
def test_an_item_that_changes_along_the_covariate_stands_out(method, options):
    found = run(sample(), method, **options)
    assert flags(found, 0.01)[0, 0]
    assert found.statistic[0].argmax() == 0


@each_case
def test_the_order_of_persons_does_not_matter(method, options):
    data = sample(skipped=0.05)
    shuffled = of_persons(data, np.random.default_rng(2).permutation(500))
    assert_same(run(data, method, **options), run(shuffled, method, **options), tolerance=FITTED)


@each_case
def test_the_order_of_items_does_not_matter(method, options):
    data, order = sample(), [0, 4, 2, 5, 1, 3]
    found = run(data, method, **options)
    shuffled = replace(data, responses=np.ascontiguousarray(data.responses[:, :, order]))
    other = run(shuffled, method, **options)
    assert_same(found, other, np.s_[:, order], tolerance=FITTED)
    for name, values in found.test_estimates.items():
        np.testing.assert_allclose(other.test_estimates[name], values, rtol=FITTED, atol=FITTED)


@each_case
def test_the_units_of_the_covariate_do_not_matter(method, options):
    data = sample()
    rescaled = {name: 1000 * values + 2**20 for name, values in data.covariates.items()}
    other = run(replace(data, covariates=rescaled), method, **options)
    assert_same(run(data, method, **options), other, tolerance=FITTED)


@each_case
def test_a_person_without_the_covariate_is_left_out(method, options):
    data = sample()
    known = of_persons(data, np.arange(50, 500))
    for values in data.covariates.values():
        values[:, :50] = np.nan
    found = run(data, method, **options)
    assert (found.estimates["persons"] == run(known, method, **options).estimates["persons"]).all()
    if options.get("match") != "theta":  # everybody's responses serve to calibrate
        assert_same(found, run(known, method, **options), tolerance=FITTED)


@each_case
def test_a_result_depends_on_no_other_data_set_or_analysis(method, options):
    data = sample(sets=2)
    run(data, "score_test", along="age", functional="dm", purify=True)
    alone = run(replace(data).select(slice(1, 2)), method, **options)
    assert_same(run(data, method, **options), alone, 1, 0)


@each_case
def test_a_constant_item_or_covariate_has_a_status_and_no_values(method, options):
    data = sample(sets=2)
    data.responses[0, :, 3] = 1
    for values in data.covariates.values():
        values[1] = 1
    found = run(data, method, **options)
    assert found.status[0].tolist() == [0, 0, 0, Status.CONSTANT_ITEM, 0, 0]
    assert (found.status[1] == Status.NOT_IDENTIFIED).all()
    assert (np.isnan(found.statistic) == (found.status != Status.OK)).all()


@each_case
@pytest.mark.parametrize("categories", [2, 3])
def test_tiny_and_lopsided_data_give_values_or_a_reason(method, options, categories):
    rng = np.random.default_rng(5)
    if options.get("model") == "rasch" and categories > 2:
        options = options | {"model": "pcm"}
    for persons in 4, 12, 40:
        chances = rng.beta(0.5, 0.5, size=(3, 1, 6))
        responses = rng.binomial(categories - 1, chances, size=(3, persons, 6))
        responses[0][rng.random((persons, 6)) < 0.2] = -1
        like = simulate(6, 3, persons, 6, categories=categories)
        like.covariates["age"][1, 1:] = np.nan
        fields = "categories", "covariates", "covariate_kinds", "item_models"
        data = data_sets(responses, like.groups, **{key: getattr(like, key) for key in fields})
        found = run(data, method, **options)
        verdict = found.decision if found.p_value is None else found.p_value
        assert (found.status[np.isnan(verdict)] != Status.OK).all()
        assert not ((verdict < 0) | (verdict > 1)).any()
        assert np.isin(found.status[~np.isnan(verdict)], [Status.OK, Status.SEPARATION]).all()
        for values in filter(np.ndim, (getattr(found, name) for name in VALUE_FIELDS)):
            assert not np.isinf(values).any()
