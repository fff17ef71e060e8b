"""Size-adjusted power. A critical value takes a whole condition, so one is held at a time."""

from collections import defaultdict
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers
from difdb.model.stored import count_of
from difdb.stats.item_groups import LEFT_OUT
from difdb.stats.size_adjustment import FEWEST_EXPECTED, adjust_to_size, power_sums
from difdb.summarize.questions import Question
from difdb.summarize.scan import GroupedChunk, GroupSums, Scan

_Arrays = dict[str, NDArray[Any]]
"""Each is [procedure, replication, item], or broadcasts to that."""


def size_adjusted_sums(connection: sa.Connection, question: Question) -> GroupSums:
    """Give the sums of the items with DIF. All others of their condition set its critical value."""
    scan, conditions = Scan(connection, question), list(question.conditions)
    group_ids, parts, too_few = [], [], defaultdict(list)
    for condition, pieces in groupby(chain.from_iterable(scan.map(_pieces)), itemgetter(0)):
        arrays = [each for _, each in pieces]
        whole = {name: np.concatenate([x[name] for x in arrays], axis=1) for name in arrays[0]}
        ids, groups = np.unique(whole["group_ids"][0], return_inverse=True)
        if ids[-1] == LEFT_OUT:
            continue
        by_procedure = []
        for index, procedure in enumerate(question.procedures):
            figures, is_adjusted = _add_up(question, whole, index, groups, len(ids))
            by_procedure.append(figures)
            if not is_adjusted:
                too_few[procedure.label, procedure.alpha].append(conditions[condition])
        kept = ids != LEFT_OUT
        group_ids.append(ids[kept])
        parts.append({x: np.stack([y[x][kept] for y in by_procedure], axis=1) for x in figures})

    notes = [
        f"{question.study.name}: {label} at {alpha:g} has too few tests of items without DIF to "
        f"adjust its size in {count_of(len(places), 'condition')}, such as "
        f"{question.study.describe(places[0])}, and is left out there. It takes "
        f"{FEWEST_EXPECTED / (alpha or 1):,.0f}: add replications, or test more such items."
        for (label, alpha), places in too_few.items()
    ]
    if not parts:
        return GroupSums(np.empty(0, np.intp), [], {})
    totals = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return GroupSums(*scan.describe(np.concatenate(group_ids)), totals, notes)


def _pieces(grouped: GroupedChunk) -> list[tuple[int, _Arrays]]:
    """Cut a chunk into its conditions."""
    is_dif = grouped.chunk.items["is_dif"][grouped.chunk.tests]
    ids = np.append(grouped.group_ids, LEFT_OUT)[np.where(is_dif, grouped.codes, LEFT_OUT)]
    arrays = {"is_dif": is_dif[None], "group_ids": ids[None]}
    flags = [grouped.flags(procedure) for procedure in grouped.question.procedures]
    for name in "p_value", "tested", "undefined", "succeeded", "lost":
        arrays[name] = np.stack([getattr(each, name) for each in flags])
    pieces = []
    for condition in dict.fromkeys(grouped.chunk.conditions.tolist()):
        own = grouped.chunk.conditions == condition
        pieces.append((condition, {name: values[:, own] for name, values in arrays.items()}))
    return pieces


def _add_up(
    question: Question, whole: _Arrays, procedure: int, groups: Integers, group_count: int
) -> tuple[dict[str, Floats], bool]:
    """Give one procedure's figures, each [group, sum], and whether it could be adjusted."""
    is_dif, tested = whole["is_dif"][0], whole["tested"][procedure]
    undefined, groups = whole["undefined"][procedure], groups.reshape(is_dif.shape)
    has_dif_tests = (tested & (whole["group_ids"][0] != LEFT_OUT)).any()
    if question.criteria.omit_undefined:
        tested = tested & ~undefined
    alpha = question.procedures[procedure].alpha or 0
    adjusted = adjust_to_size(whole["p_value"][procedure], tested & ~is_dif, alpha)

    def count(mask: NDArray[Any]) -> Floats:
        return np.bincount(groups[mask], minlength=group_count)[:, None].astype(float)

    if adjusted:
        rate = power_sums(adjusted, tested & is_dif, groups, group_count)
    else:
        rate, undefined = np.zeros((group_count, 5)), np.zeros_like(undefined)
    figures = {
        "rate": rate,
        "flagged": rate[:, :1].round(),
        "tests": rate[:, 1:2],
        "undefined": count(undefined),
        "failed": count(whole["lost"][procedure] & is_dif),
        "replications": np.full((group_count, 1), whole["succeeded"][procedure].sum() * 1.0),
    }
    return figures, adjusted is not None or not has_dif_tests
