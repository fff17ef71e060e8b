"""Detection and false-positive rates."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.errors import InputError, suggest
from difdb.records.stored import StoredStudy
from difdb.records.study import RATE_COLUMNS, Analysis, Rule
from difdb.records.table import Table
from difdb.store.tables import TALLY_SUMS
from difdb.summarize.completeness import completeness_notes
from difdb.summarize.estimates import RatioSums, Weight, pool, rate_interval
from difdb.summarize.gathering import EFFECT_SUMS, Measure, Question, gather
from difdb.summarize.selection import KINDS, Key, Selection, level_value

_COUNTS = ("flagged", "tests", "undefined", "failed", "replications")
_RATE_SUMS = ("replications", "flagged", "tests", "flagged_squares", "tests_squares", "products")


def choose_measures(
    studies: Sequence[StoredStudy], names: Sequence[str], alphas: Sequence[float]
) -> list[list[Measure]]:
    """For each study, the named analyses and rules (or all) at the given or declared alphas."""
    sources: list[list[Analysis | Rule]] = [[*each.analyses, *each.rules] for each in studies]
    known = dict.fromkeys(source.name for each in sources for source in each)
    for name in names:
        if name not in known:
            raise InputError(f"There is no analysis or rule {name!r}. {suggest(name, known)}")
    for alpha in alphas:
        if not 0 < alpha < 1:
            raise InputError(f"--alpha {alpha} is not between 0 and 1. For 5%, give 0.05.")
    return [
        [
            Measure(source, alpha)
            for name in dict.fromkeys(names or (source.name for source in available))
            for source in available
            if source.name == name
            for alpha in (
                dict.fromkeys(alphas or study.alphas) if _uses_alpha(study, source) else [None]
            )
        ]
        for study, available in zip(studies, sources, strict=True)
    ]


def _uses_alpha(study: StoredStudy, source: Analysis | Rule) -> bool:
    if isinstance(source, Analysis):
        return source.has_p_value
    return any(each.has_p_value for each in study.analyses if each.name in source.members)


def rate_table(connection: sa.Connection, questions: Sequence[Question], weight: Weight) -> Table:
    """Answer the same question of each study."""
    rows, notes = [], []
    for question in (each for each in questions if each.measures):
        study_rows, study_notes = _study_rates(connection, question, weight)
        rows += study_rows
        notes += study_notes
    if not rows and not notes:
        notes.append("No results match.")
    effects = ("mean_effect", "effect_mcse") if questions[0].with_effects else ()
    return Table(("study", *questions[0].selection.by, *RATE_COLUMNS, *effects), rows, tuple(notes))


def _study_rates(
    connection: sa.Connection, question: Question, weight: Weight
) -> tuple[list[tuple[Any, ...]], list[str]]:
    study, selection, measures = question.study, question.selection, question.measures
    conditions = selection.conditions(study)
    notes = completeness_notes(connection, question, conditions)
    # A group is the rows with the same `by` values and kind: one row for each measure.
    groups: dict[tuple[Key, bool], int] = {}
    members, gathered = [], []
    all_sums = gather(connection, question, list(conditions))
    for cell_keys, sums in zip(conditions.values(), all_sums, strict=True):
        for (*item_key, is_dif), each in sums.items():
            for cell_key in cell_keys:
                group = selection.arrange(cell_key, tuple(item_key)), is_dif
                members.append(groups.setdefault(group, len(groups)))
                gathered.append(each)
    if not groups:
        return [], notes
    row_of_sums = (np.array(members)[:, None] * len(measures) + np.arange(len(measures))).ravel()
    values = _estimate(np.concatenate(gathered), row_of_sums, question.with_effects, weight)
    kinds = defaultdict(list)
    for (key, is_dif), group_index in sorted(groups.items(), key=lambda each: -each[0][1]):
        kinds[key].append((KINDS[is_dif], group_index))
    rows = [
        (study.name, *key, source.name, alpha, kind, *row)
        for key in _in_reading_order(study, selection, list(kinds))
        for index, (source, alpha) in enumerate(measures)
        for kind, group_index in kinds[key]
        if (row := values[group_index * len(measures) + index])
    ]
    return rows, notes


def _estimate(
    sums: NDArray[Any], rows: NDArray[np.intp], with_effects: bool, weight: Weight
) -> list[tuple[Any, ...]]:
    """The values of each output row, or an empty tuple for one with nothing to count."""
    row_count = int(rows.max()) + 1
    named = dict(zip((*TALLY_SUMS, *EFFECT_SUMS), sums.T, strict=False))
    # A condition without such items has no part in the row.
    named["replications"] = np.where(named["tests"] > 0, named["replications"], 0)
    rates = pool(RatioSums(*(named[name] for name in _RATE_SUMS)), rows, row_count, weight)
    counts = {name: np.bincount(rows, named[name], row_count).astype(int) for name in _COUNTS}
    columns = [rates.mean, rates.mcse, *rate_interval(rates), *counts.values()]
    if with_effects:
        effect_sums = RatioSums(named["replications"], *(named[name] for name in EFFECT_SUMS))
        effects = pool(effect_sums, rows, row_count, weight)
        columns += [effects.mean, effects.mcse]
    plain = [np.where(np.isnan(each), np.array(None), each).tolist() for each in columns]
    counted = counts["tests"] + counts["failed"] > 0
    return [
        row if keep else () for row, keep in zip(zip(*plain, strict=True), counted, strict=True)
    ]


def _in_reading_order(study: StoredStudy, selection: Selection, keys: list[Key]) -> list[Key]:
    """Levels as the design lists them, numbers rising, and other text as the test has it."""
    declared = {factor.name: list(map(level_value, factor.levels)) for factor in study.factors}
    ranks = []
    for index, column in enumerate(selection.by):
        found = list(dict.fromkeys(key[index] for key in keys if key[index] is not None))
        if column in declared:
            found = declared[column]
        elif column not in ("item", "block"):
            found.sort()
        ranks.append({value: rank for rank, value in enumerate([*found, None])})
    return sorted(keys, key=lambda key: list(map(dict.__getitem__, ranks, key)))
