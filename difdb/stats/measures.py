"""Outcome measures: what is said of an analysis, from its flags and the truth.

A measure is a function from the tests in some replications to a Ratio for each sample. Averaging
it over replications and conditions, and its Monte Carlo error, are the same for all.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Indices, Mask
from difdb.stats.flags import Flags
from difdb.stats.item_groups import ItemGroups, Ratio

Figures = dict[str, Ratio | NDArray[Any]]
"""By name, ratios and plain counts for each sample."""


@dataclass(frozen=True, eq=False)
class Tests:
    """One analysis's tests. Masks are [replication, item]."""

    tested: Mask
    flagged: Mask
    undefined: Mask
    is_dif: Mask
    count: Callable[[Mask], NDArray[Any]]
    """Gives, for each sample, how many of its items a mask has."""
    samples: Indices | None = None
    """The sample that each item is in."""
    p_value: Floats | None = None


Measure = Callable[[Tests], Ratio]


def rate(tests: Tests) -> Ratio:
    """The share of tests that flag: power among items with DIF, else the Type I error rate."""
    return Ratio(tests.count(tests.flagged), tests.count(tests.tested))


def false_discovery_rate(tests: Tests) -> Ratio:
    """The share of a data set's flags that are on items without DIF; 0 where it has no flag."""
    false_share = tests.count(tests.flagged & ~tests.is_dif) / np.maximum(
        tests.count(tests.flagged), 1
    )
    return Ratio(false_share, tests.count(tests.tested) > 0)


def all_right(tests: Tests) -> Ratio:
    """The share of data sets in which just the items with DIF are flagged."""
    is_tested = tests.count(tests.tested) > 0
    mistakes = tests.count(tests.tested & (tests.flagged != tests.is_dif))
    return Ratio(is_tested & (mistakes == 0), is_tested)


def area_under_roc(tests: Tests) -> Ratio:
    """The share of pairs of items, with DIF and without, in which the first has the smaller p.

    A tie counts half, and an undefined test has the largest p-value of all.
    """
    assert tests.samples is not None and tests.p_value is not None
    with_dif = tests.count(tests.tested & tests.is_dif)
    clean = tests.count(tests.tested & ~tests.is_dif)
    _, ranks = np.unique(tests.p_value[tests.tested], return_inverse=True)  # NaN comes last
    # Sorting these sorts the items by sample, and then by p-value.
    starts = tests.samples[tests.tested] * len(ranks)
    is_dif = tests.is_dif[tests.tested]
    others, own = np.sort((starts + ranks)[~is_dif]), (starts + ranks)[is_dif]
    place = (np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")) / 2
    beaten = np.searchsorted(others, starts[is_dif] + len(ranks)) - place
    wins = np.bincount(tests.samples[tests.tested & tests.is_dif], beaten, len(clean))
    return Ratio(wins / np.maximum(with_dif * clean, 1), with_dif * clean > 0)


def in_samples_of_both_kinds(tests: Tests) -> Tests:
    has_both = tests.count(tests.tested & tests.is_dif) * tests.count(tests.tested & ~tests.is_dif)
    return without(tests, has_both[tests.samples] == 0)


MEASURES: dict[str, Measure] = {
    "fdr": false_discovery_rate,
    "auc": area_under_roc,
    "all_right": all_right,
}
"""Those of whole data sets, with and without DIF together, which `rates --measure` gives."""
OF_P_VALUES = ("auc",)
"""The measures that compare p-values, and so have no flags and no alpha."""


def item_tests(flags: Flags, is_dif: Mask, groups: ItemGroups) -> Tests:
    masks = flags.tested, flags.flagged, flags.undefined, is_dif
    return Tests(*masks, groups.count, groups.samples, flags.p_value)


def familywise(tests: Tests) -> Tests:
    """Take each sample for one test: flagged if any item is, and undefined if all of them are."""
    tested = tests.count(tests.tested) > 0
    defined = tests.count(tests.tested & ~tests.undefined) > 0
    return Tests(
        tested=tested,
        flagged=tests.count(tests.flagged) > 0,
        undefined=tested & ~defined,
        is_dif=tests.count(tests.tested & tests.is_dif) > 0,
        count=lambda mask: mask.astype(np.int64),
    )


def without(tests: Tests, left_out: Mask) -> Tests:
    kept = ~left_out
    return replace(
        tests,
        tested=tests.tested & kept,
        flagged=tests.flagged & kept,
        undefined=tests.undefined & kept,
    )


def measure_with_counts(
    measure: Measure, tests: Tests, failed: NDArray[Any], *, omit_undefined: bool = False
) -> Figures:
    """Give a measure as "rate", with the counts that say what it rests on and what it leaves out.

    `failed` is [sample]: the tests that an analysis which raised an error would have made.
    """
    undefined = tests.count(tests.undefined)
    if omit_undefined:
        tests = without(tests, tests.undefined)
    found = measure(tests)
    flagged, count = found if measure is rate else rate(tests)
    return {
        "rate": found,
        "flagged": flagged,
        "tests": count,
        "undefined": undefined,
        "failed": failed,
    }


def count_failed(flags: Flags, groups: ItemGroups) -> NDArray[Any]:
    """[sample]. The items of replications in which the analysis raised an error."""
    if not flags.failed.any():
        return np.zeros(len(groups.groups), np.int64)
    return groups.count(flags.lost)


def paired(a: Tests, b: Tests, *, omit_undefined: bool) -> Figures:
    """Two analyses' rates on the same tests, their difference, and how often they agree."""
    either_undefined = a.undefined | b.undefined
    undefined = a.count(either_undefined)
    if omit_undefined:
        a, b = without(a, either_undefined), without(b, either_undefined)
    tests, both = a.count(a.tested), a.count(a.flagged & b.flagged)
    only_a, only_b = a.count(a.flagged) - both, b.count(b.flagged) - both
    neither = tests - both - only_a - only_b
    return {
        "a": Ratio(both + only_a, tests),
        "b": Ratio(both + only_b, tests),
        "difference": Ratio(only_a - only_b, tests),
        "agreement": Ratio(both + neither, tests),
        "both": both,
        "only_a": only_a,
        "only_b": only_b,
        "neither": neither,
        "tests": tests,
        "undefined": undefined,
        "defined_a": a.count(a.tested & ~a.undefined),
        "defined_b": b.count(b.tested & ~b.undefined),
    }
