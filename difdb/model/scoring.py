"""The true DIF that an analysis or a rule is scored against: that of what it tests."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats
from difdb.model.dif_sources import Verdict
from difdb.model.items import DIFFERENCES, ItemSets
from difdb.model.stored import StoredCondition, StoredStudy

Combine = Literal["any", "all", "alike"]
"""As in a rule; or, for a comparison, unclear wherever the verdicts differ."""


class Scoring(NamedTuple):
    """Names a truth: the one that some analyses share, or else that of the members combined."""

    analysis_ids: tuple[int, ...] = ()
    combine: Combine = "any"
    members: tuple["Scoring", ...] = ()


@dataclass(frozen=True, eq=False)
class ScoredItems:
    """Arrays are [test, item]. An item without DIF has 0 for its type and its differences."""

    verdict: NDArray[Any]
    dif_type: NDArray[Any]
    differences: Floats
    """[test, item, difference], in the order of DIFFERENCES. NaN where the verdict is unclear."""


def scored_apart(
    study: StoredStudy, conditions: Iterable[StoredCondition]
) -> list[StoredCondition]:
    """Give the conditions in which an item may have DIF for one analysis and not for another."""
    if study.citation:
        return []
    if not any(each.tested_along for each in study.analyses):
        return [each for each in conditions if each.facts["covariate_dif_share"]]
    return [x for x in conditions if x.facts["dif_item_share"] or (x.facts["trait_count"] or 1) > 1]


def score_items(
    tests: ItemSets, verdicts: Sequence[Verdict], of_other_traits: Verdict = Verdict.NO_DIF
) -> ScoredItems:
    """`verdicts` says what DIF is for a test in each focal group, and then along each contrast.

    `of_other_traits` says what it is that an item measures more than ability.
    """
    truth = tests.truth.beside(tests.along.truth) if tests.along else tests.truth
    differences = np.stack([getattr(truth, name) for name in DIFFERENCES], axis=-1)
    slopes = [x for name, x in tests.parameters.arrays().items() if name.endswith("_a")]
    measures_more = np.asarray((np.abs(slopes) > 0).any(axis=(0, 2)))
    nothing = np.zeros((*measures_more.shape, len(DIFFERENCES)))
    parts = [ScoredItems(measures_more * of_other_traits, 0 * measures_more, nothing)]
    for index, verdict in enumerate(verdicts):
        dif_type = truth.dif_type[:, index]
        parts.append(ScoredItems((dif_type > 0) * verdict, dif_type, differences[:, index]))
    return combine_scores(parts, "any")


def combine_scores(parts: Sequence[ScoredItems], combine: Combine) -> ScoredItems:
    """An item with DIF has the types of all parts with DIF, and the differences of the largest."""
    verdicts = np.array([each.verdict for each in parts])
    verdict = verdicts.min(axis=0) if combine == "all" else verdicts.max(axis=0)
    if combine == "alike":
        verdict[verdict != verdicts.min(axis=0)] = Verdict.UNCLEAR
    counts = (verdicts == Verdict.DIF) & (verdict == Verdict.DIF)
    # As bits, uniform and nonuniform together make mixed.
    dif_type = np.bitwise_or.reduce(counts * np.array([each.dif_type for each in parts]))
    of_parts = np.array([each.differences for each in parts])
    sizes = np.nan_to_num(np.abs(of_parts[..., DIFFERENCES.index("p_difference")]), nan=-0.5)
    largest = np.where(counts, sizes, -1).argmax(axis=0)
    differences = np.take_along_axis(of_parts, largest[None, ..., None], axis=0)[0]
    differences[verdict == Verdict.NO_DIF] = 0
    differences[verdict == Verdict.UNCLEAR] = np.nan
    return ScoredItems(verdict, dif_type, differences)
