"""The sums behind rates, for each condition: from the tallies where they serve, else by a scan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.records.stored import StoredCondition, StoredStudy
from difdb.records.study import Analysis, Rule
from difdb.store.counts import TallyKey, read_tallies
from difdb.store.scans import Wanted
from difdb.summarize.counting import LEFT_OUT, Grouping
from difdb.summarize.flags import Flags, analyses_behind, flag, needed_for_flags
from difdb.summarize.scanning import Chunk, read_items, scan
from difdb.summarize.selection import Key, Selection


class Measure(NamedTuple):
    """An analysis or a rule at one alpha, which is None if it has no p-value."""

    source: Analysis | Rule
    alpha: float | None


@dataclass(frozen=True)
class Question:
    study: StoredStudy
    selection: Selection
    measures: Sequence[Measure]
    with_effects: bool = False


Sums = dict[Key, NDArray[Any]]
"""For each group of items, [measure, sum]: those of a tally, then any EFFECT_SUMS."""

EFFECT_SUMS = ("effect", "effects", "effect_squares", "effects_squares", "effect_products")


def gather(
    connection: sa.Connection, question: Question, conditions: Sequence[StoredCondition]
) -> Iterator[Sums]:
    """Give the sums of each condition in turn."""
    declared = all(each.alpha in (*question.study.alphas, None) for each in question.measures)
    if declared and not question.selection.item_columns and not question.with_effects:
        return _from_tallies(connection, question, conditions)
    return (_from_scan(connection, question, condition) for condition in conditions)


def _from_tallies(
    connection: sa.Connection, question: Question, conditions: Sequence[StoredCondition]
) -> Iterator[Sums]:
    study = question.study
    tallies = read_tallies(connection, study)
    nothing = np.zeros(8, np.int64)
    measures = [
        (study.analysis_id(source.name), alpha or study.alphas[0])
        for source, alpha in question.measures
    ]
    kinds = [is_dif for is_dif in (True, False) if question.selection.wants_kind(is_dif)]
    for condition in conditions:
        yield {
            (is_dif,): np.array(
                [tallies.get(TallyKey(condition.id, *each, is_dif), nothing) for each in measures]
            )
            for is_dif in kinds
        }


def _from_scan(connection: sa.Connection, question: Question, condition: StoredCondition) -> Sums:
    selection, measures = question.selection, question.measures
    wanted = needed_for_flags(each.alpha or 0 for each in measures)
    if question.with_effects:
        wanted = Wanted((*wanted.values, "effect"))
    fixed = groups = None
    if condition.test_id:
        fixed = read_items(connection, [condition.test_id], selection.item_columns)
        groups = selection.group_items(fixed)
        positions = np.flatnonzero(groups[0][0] != LEFT_OUT) + 1
        if 2 * len(positions) < condition.item_total:  # else looking each one up is slower
            wanted = replace(wanted, positions=positions.tolist())
    names = analyses_behind(each.source for each in measures)
    sums: Sums = {}
    replications = np.zeros(len(measures), np.int64)
    for chunk in scan(
        connection,
        question.study,
        condition,
        names,
        wanted,
        item_columns=selection.item_columns,
        fixed_items=fixed,
    ):
        codes, keys = groups or selection.group_items(chunk.items)
        grouping = Grouping(codes, len(keys), len(chunk.replications))
        flags = [flag(source, chunk.results, alpha or 0) for source, alpha in measures]
        replications += [each.succeeded.sum() for each in flags]
        counted = [
            _count(question, grouping, chunk, measure, each)
            for measure, each in zip(measures, flags, strict=True)
        ]
        for key, each in zip(keys, np.stack(counted, axis=1), strict=True):
            sums[key] = sums.get(key, 0) + each
    for each in sums.values():
        each[:, 0] = replications  # a group of redrawn items may be missing from a whole chunk
    return sums


def _count(
    question: Question, grouping: Grouping, chunk: Chunk, measure: Measure, flags: Flags
) -> NDArray[Any]:
    counts = grouping.count(flags)
    if not question.with_effects:
        return counts
    effect = np.full(flags.tested.shape, np.nan)
    if isinstance(measure.source, Analysis):
        effect = chunk.results[measure.source.name].values["effect"]
    known = flags.tested & ~np.isnan(effect)
    total, count = grouping.per_slot(known, effect), grouping.per_slot(known)
    return np.hstack(
        [counts, grouping.per_group(total, count, total * total, count * count, total * count)]
    )
