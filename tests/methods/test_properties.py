"""What must hold for every method, whatever the data."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from difdb.methods.per_group import run_in_pairs
from difdb.model.statistics import VALUE_FIELDS, ItemStatistics, Status
from tests.methods.references import data_sets, run
from tests.methods.samples import ALL, ON_SCORES, ORDERED, assert_same, flags, simulate

CASES = [*((method, 2) for method in ALL), *((method, 4) for method in ORDERED)]
each_case = pytest.mark.parametrize(("method", "categories"), CASES)


def sample(categories, sets=4):
    return simulate(1, sets, (260, 190), 11, impact=-0.4, shift=0.8, categories=categories)


@each_case
def test_the_order_of_persons_does_not_matter(method, categories):
    data = sample(categories)
    order = np.random.default_rng(2).permutation(len(data.groups))
    assert_same(
        run(data, method), run(data_sets(data.responses[:, order], data.groups[order]), method)
    )


@each_case
def test_the_order_of_items_does_not_matter(method, categories):
    data = sample(categories)
    order = np.random.default_rng(3).permutation(11)
    shuffled = data_sets(data.responses[:, :, order], data.groups)
    assert_same(run(data, method), run(shuffled, method), np.s_[:, order], tolerance=1e-7)


@each_case
def test_swapping_the_groups_keeps_the_test_and_flips_a_signed_effect(method, categories):
    data = sample(categories)
    options = {"weights": "total"} if method == "standardization" else {}
    found = run(data, method, **options)
    swapped = run(data_sets(data.responses, 1 - data.groups), method, **options)
    sign = -1 if method in ("standardization", "delta_plot") else 1
    np.testing.assert_allclose(swapped.statistic, sign * found.statistic, rtol=1e-7, atol=1e-8)
    if method == "mantel":  # the focal group gives the weights, so only z mirrors exactly
        np.testing.assert_allclose(swapped.estimates["z"], -found.estimates["z"])
    elif found.effect is not None:
        sign = 1 if method in ("logistic", "crossing_sibtest") else -1
        np.testing.assert_allclose(swapped.effect, sign * found.effect, atol=1e-9)


@pytest.mark.parametrize(
    "method", ["mh", "standardization", "delta_plot", "mantel", "sibtest", "liu_agresti"]
)
def test_an_item_that_is_harder_for_the_focal_group_has_the_documented_sign(method):
    sign = 1 if method in ("sibtest", "liu_agresti") else -1
    assert (np.sign(run(sample(2), method).effect[:, 0]) == sign).all()


@each_case
@pytest.mark.parametrize("purify", [False, True])
def test_a_result_depends_on_no_other_data_set_or_analysis(method, categories, purify):
    data = sample(categories, sets=6)
    for other in ORDERED:
        run(data, other, sample="low", purify=True)
    together = run(data, method, purify=purify)
    for index in range(6):
        alone = run(replace(data).select(slice(index, index + 1)), method, purify=purify)
        assert_same(together, alone, index, 0)
        if purify:
            assert together.purification_stop[index] == alone.purification_stop[0]
            assert together.purification_passes[index] == alone.purification_passes[0]


def test_a_batch_too_large_for_one_table_gives_the_same_results():
    data = simulate(4, 13, (30, 30), 300)
    assert_same(run(data, "mh"), run(data.select(slice(12, 13)), "mh"), 12, 0)


def test_threads_get_the_same_results():
    data = sample(2, sets=20)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda method: run(replace(data), method, purify=True), ALL * 2))
    for method, result in zip(ALL * 2, found, strict=True):
        assert_same(result, run(data, method, purify=True))


@each_case
def test_tiny_and_lopsided_data_give_values_or_a_reason(method, categories):
    rng = np.random.default_rng(5)
    for persons, items in (4, 2), (7, 3), (12, 5), (40, 9):
        chances = rng.beta(0.4, 0.4, size=(150, 1, items))
        responses = rng.binomial(categories - 1, chances, size=(150, persons, items))
        responses[:30][rng.random((30, persons, items)) < 0.1] = -1
        data = data_sets(responses, np.arange(persons) % 2, categories=np.full(items, categories))
        variants = [{}, {"purify": True}]
        variants += [{"sample": "low"}, {"match": "rest"}] if method in ON_SCORES else []
        variants += [{"test": "wald"}, {"curve": "cubic"}] if method == "logistic" else []
        for options in variants:
            found = run(data, method, **options)
            verdict = found.decision if found.p_value is None else found.p_value
            assert (found.status[np.isnan(verdict)] != Status.OK).all()
            assert (np.isnan(verdict) == np.isnan(found.statistic)).all()
            assert not ((verdict < 0) | (verdict > 1)).any()
            assert "curve" in options or Status.NOT_CONVERGED not in found.status
            standing = [Status.OK, Status.SEPARATION, Status.INFINITE_EFFECT]
            assert np.isin(found.status[~np.isnan(verdict)], standing).all()
            for name in VALUE_FIELDS:
                if (values := getattr(found, name)) is not None:
                    assert not np.isinf(values).any()
                    if name != "effect_class":
                        assert not np.isnan(values[found.status == Status.OK]).any(), name


@pytest.mark.parametrize("method", ALL)
def test_a_constant_item_has_a_status_and_no_values(method):
    data = sample(2)
    data.responses[:, :, 3], data.responses[:, :, 4] = 1, 0
    found = run(data, method)
    assert (found.status[:, 3:5] == Status.CONSTANT_ITEM).all()
    assert np.isnan(found.statistic[:, 3:5]).all()
    assert not np.isnan(found.statistic[:, 5:]).any()


@pytest.mark.parametrize("method", ALL)
def test_identical_groups_are_never_flagged(method):
    half = sample(2).responses
    data = data_sets(np.concatenate([half, half], axis=1), np.repeat([0, 1], half.shape[1]))
    found = run(data, method)
    assert not flags(found, alpha=0.999).any()
    assert np.abs(found.statistic).max() < 1e-8


@pytest.mark.parametrize("method", [method for method in ON_SCORES if method != "logistic"])
def test_strata_of_one_group_give_no_test(method):
    responses = sample(2, sets=1).responses[0]
    data = data_sets(responses, responses[:, 1:].sum(axis=1) % 2)
    found = run(data, method, match="rest", classic=True)
    assert found.status[0, 0] == Status.NO_USABLE_STRATA
    assert np.isnan(found.p_value[0, 0])


@pytest.mark.parametrize("method", ON_SCORES)
def test_an_empty_half_says_so(method):
    responses = sample(2, sets=1).responses[0]
    data = data_sets(responses, responses.sum(axis=1) > 9)
    assert (run(data, method, sample="low").status == Status.EMPTY_GROUP).all()


def test_a_million_persons_a_group_do_not_overflow():
    small = simulate(6, 1, (500, 500), 6, shift=0.3)
    large = data_sets(np.tile(small.responses, (1, 2000, 1)), np.tile(small.groups, 2000))
    for method in "mh", "standardization", "mantel", "liu_agresti", "logistic", "delta_plot":
        np.testing.assert_allclose(run(large, method).effect, run(small, method).effect, atol=1e-9)
    for method in "logistic", "breslow_day", "liu_agresti":
        scaled = run(large, method, classic=True).statistic / 2000
        np.testing.assert_allclose(
            scaled, run(small, method, classic=True).statistic, rtol=1e-7, atol=1e-9
        )
    uncorrected = run(large, "mh", correct=False).statistic
    np.testing.assert_allclose(run(large, "gmh").statistic, uncorrected, rtol=1e-7)
    assert run(large, "sibtest").status.max() == Status.OK


def test_each_focal_group_has_its_own_seeds_and_the_first_those_of_two_groups():
    data, seeds = simulate(1, 1, (5, 5, 5, 5), 3), []

    def note_seeds(pair):
        seeds.append(int(pair.seeds[0]))
        return ItemStatistics.untested(1, 3)

    run_in_pairs(note_seeds, data)
    assert seeds[0] == data.seeds[0] and len(set(seeds)) == 3
