"""Choosing anchors from the data, for any method."""

import re
from dataclasses import replace

import numpy as np
import pytest

from difdb.errors import InputError
from difdb.methods import resolve_analysis
from difdb.methods.analyses import describe
from difdb.methods.anchor_selection import anchor_criteria
from difdb.methods.registry import find_method
from difdb.methods.selections import SELECTIONS
from tests.methods.references import assert_close, data_sets, expected, load, run
from tests.methods.samples import assert_same, flags, simulate

RANKINGS = ["ao", "mpt", "mtt", "forward_mtt", "gini", "clf"]


@pytest.mark.parametrize("selection", RANKINGS)
def test_criteria_anchors_and_tests_are_those_of_psychotools(selection):
    data = load("modern/rasch")
    theirs = expected("modern/rasch")["anchor_wald", f"select={selection}"]
    found = run(data, "rasch_wald", anchor_selection=selection)
    assert (found.estimates["in_anchor"] == (theirs["in_anchor"] == 1)).all()
    assert_close(found.statistic, theirs["z"], 1e-7)
    assert_close(found.effect, theirs["diff"], 1e-7)

    method = find_method("rasch_wald")

    def test(data, anchors, tested):
        return method.test(data, method.options(), anchors, tested)

    criteria = anchor_criteria(test, data, np.ones((1, 20), bool), selection)
    assert_close(criteria, theirs["criterion"], 1e-7)


@pytest.mark.parametrize("selection", ["one_at_a_time", "all_significant"])
@pytest.mark.parametrize("method", ["mh", "rasch_wald"])
def test_removal_is_the_loop_that_a_user_would_write(method, selection):
    data, left, p_values = load("modern/rasch"), list(range(20)), np.empty(20)
    while True:
        p_values[left] = run(data, method, subtest=[x + 1 for x in left]).p_value[0, left]
        flagged = sorted((x for x in left if p_values[x] <= 0.1), key=p_values.item)
        if not flagged:
            break
        left = [x for x in left if x not in flagged[: 1 if selection == "one_at_a_time" else None]]
    found = run(data, method, anchor_selection=selection, purify_alpha=0.1)
    assert np.flatnonzero(found.estimates["in_anchor"]).tolist() == left
    np.testing.assert_allclose(found.p_value[0], p_values)


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("method", ["mh", "rasch_wald"])
def test_a_selection_depends_on_no_other_data_set(method, selection):
    data = simulate(1, 5, (200, 150), 9, impact=-0.4, shift=0.9)
    data.responses[1, :, 3] = 0
    data.responses[2] = 1
    together = run(data, method, anchor_selection=selection)
    for index in range(5):
        alone = run(replace(data).select([index]), method, anchor_selection=selection)
        assert_same(together, alone, index, 0)
        for name, values in alone.test_estimates.items():
            np.testing.assert_array_equal(together.test_estimates[name][index], values[0])


@pytest.mark.parametrize("method", ["mh", "logistic", "irt_lrt", "lord"])
def test_other_methods_choose_clean_anchors_where_a_third_of_the_items_have_dif(method):
    rng, groups = np.random.default_rng(4), np.repeat([0, 1], 1500)
    logits = rng.normal(size=(3000, 1)) - np.outer(groups, np.arange(12) < 4)
    data = data_sets(logits + rng.logistic(size=logits.shape) > np.linspace(-1, 1, 12), groups)
    found = run(data, method, anchor_selection="mpt", anchor_count=5)
    chosen = np.flatnonzero(found.estimates["in_anchor"])
    assert len(chosen) == 5 and chosen.min() >= 4
    assert_same(found, run(data, method, subtest=(chosen + 1).tolist()), tolerance=1e-6)
    assert flags(found)[0, 4:].sum() < flags(run(data, method))[0, 4:].sum()


def test_anchors_are_chosen_within_a_subtest_and_never_among_constant_items():
    data = simulate(2, 3, (200, 200), 10)
    data.responses[:, :, 0] = 1
    for selection in SELECTIONS:
        found = run(data, "rasch_wald", anchor_selection=selection, subtest=["1:7"])
        assert not found.estimates["in_anchor"][:, 7:].any()
        assert selection not in RANKINGS or not found.estimates["in_anchor"][:, 0].any()
        assert not np.isnan(found.p_value[:, 7:]).any()


def test_a_simulation_breaks_ties_without_regard_to_an_items_place():
    data = simulate(3, 200, (100, 100), 10)
    shuffled = [
        each[:, np.random.default_rng(x).permutation(10)] for x, each in enumerate(data.responses)
    ]
    shares = []
    for is_dif in None, np.zeros((200, 10), bool):
        found = run(
            data_sets(shuffled, data.groups, is_dif=is_dif), "rasch_wald", anchor_selection="mtt"
        )
        shares.append(found.estimates["in_anchor"][:, :5].sum(axis=1) / 4)
    by_order, at_random = ((x.mean() - 0.5) / x.std() * np.sqrt(200) for x in shares)
    assert abs(at_random) < 3 < by_order


def test_the_description_names_the_selection():
    analysis = resolve_analysis("a", "mh", {"anchor_selection": "mpt", "anchor_count": 3})
    assert "the 3 items ranked best by the mean p-value threshold" in describe(analysis)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("mh", {"anchor_count": 3}, "no effect unless anchor_selection is"),
        ("mh", {"anchor_selection": "forward_mtt", "anchor_count": 3}, "no effect unless"),
        ("mh", {"anchor_selection": "mpt", "purify_alpha": 0.1}, "no effect unless"),
        ("mh", {"anchor_selection": "ao", "purify": True}, "give those as subtest"),
        ("mh", {"anchor_selection": "ao", "anchor_count": 20}, "would choose 20 of 20 items"),
        ("sibtest", {"anchor_selection": "mpt"}, "tests against single anchors"),
        ("delta_plot", {"anchor_selection": "ao"}, "needs p-values"),
        ("gmh", {"anchor_selection": "gini"}, "compares effects, and this method has none"),
    ],
)
def test_a_selection_that_cannot_work_is_refused(method, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        run(load("modern/rasch"), method, **options)
