"""Detection and false-positive rates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.records.choices import Strictness, Weight
from difdb.records.study import RATE_COLUMNS
from difdb.records.table import Table, as_rows
from difdb.store.tables import TALLY_SUMS
from difdb.summarize.bradley import verdict
from difdb.summarize.completeness import completeness_notes
from difdb.summarize.effects import EFFECT_COLUMNS, TrueEffect, summarize_effects
from difdb.summarize.estimates import Estimates, RatioSums, pool, rate_interval
from difdb.summarize.flags import Criteria, analyses_behind
from difdb.summarize.gathering import Sums, count_flags
from difdb.summarize.questions import Measure, Question
from difdb.summarize.rows import Rows
from difdb.summarize.selection import KINDS

POOLED = "pooled"

_COUNTS = ("flagged", "tests", "undefined", "failed", "replications")
_RATE_SUMS = ("replications", "flagged", "tests", "flagged_squares", "tests_squares", "products")


@dataclass(frozen=True)
class Summary:
    """How rows are averaged, and what they hold besides the rate."""

    weight: Weight = "conditions"
    pooled: bool = False
    bradley: Strictness | None = None
    effects: TrueEffect | None = None

    def columns(self, criteria: Criteria) -> tuple[str, ...]:
        return (
            *RATE_COLUMNS,
            *(EFFECT_COLUMNS if self.effects else ()),
            *(("bradley", "false_positive_rate") if self.bradley else ()),
            *(("studies",) if self.pooled else ()),
            *(("criteria",) if criteria != Criteria() else ()),
        )


def rate_table(connection: sa.Connection, questions: Sequence[Question], summary: Summary) -> Table:
    """Answer the same question of each study, or of all together."""
    answered = [each for each in questions if each.measures]
    pools = [answered] if summary.pooled else [[each] for each in answered]
    columns = questions[0].selection.heading(summary.columns(questions[0].criteria))
    rows = [row for each in pools for row in _pool_rates(connection, each, summary)]
    return Table(columns, rows, notes_on(connection, questions, rows))


def notes_on(
    connection: sa.Connection, questions: Sequence[Question], rows: Sequence[Any]
) -> tuple[str, ...]:
    """What a reader of an answer must know."""
    notes: list[str] = []
    for question in questions:
        notes += question.notes
        notes += completeness_notes(connection, question) if question.measures else ()
    return tuple(notes or ["No results match."] * (not rows))


def describe_criteria(criteria: Criteria, measures: Sequence[Measure]) -> str:
    """Say in a few words how these measures flag, apart from alpha."""
    names = analyses_behind(each.source for each in measures)
    cuts = {name: cut for name in names if (cut := criteria.min_effect(name))}
    words = [
        criteria.adjust,
        criteria.effect_class and f"class >= {criteria.effect_class}",
        *(f"{name * (len(names) > 1)} |effect| >= {cut:g}".strip() for name, cut in cuts.items()),
        criteria.familywise and "familywise",
        criteria.omit_undefined and "undefined omitted",
    ]
    return ", ".join(word for word in words if word)


def _pool_rates(
    connection: sa.Connection, questions: Sequence[Question], summary: Summary
) -> list[tuple[Any, ...]]:
    sums = [count_flags(connection, question) for question in questions]
    rows = Rows(questions, sums)
    parts = rows.parts([each.values for each in sums], TALLY_SUMS)
    # A condition without such items has no part in the row.
    parts["replications"] *= parts["tests"] > 0
    rates = _rates(rows, parts, summary.weight)
    counts = {name: rows.total(parts[name]) for name in _COUNTS}
    values = as_rows([rates.mean, rates.mcse, *rate_interval(rates), *counts.values()])
    counted = (counts["tests"] + counts["undefined"] + counts["failed"]).tolist()
    if summary.effects:
        effects = summarize_effects(connection, questions, summary.effects, summary.weight)
    if summary.bradley:
        nulls = _false_positives(connection, questions, sums, rows, parts, summary.weight)
    studies = _studies_behind(questions, rows, parts) if summary.pooled else {}
    criteria = questions[0].criteria
    described = {x.label: describe_criteria(criteria, [x]) for q in questions for x in q.measures}
    name = POOLED if summary.pooled else questions[0].study.name
    found = []
    for index, heading in (each for each in rows.headings() if counted[each[0]]):
        key, label, alpha, is_dif = heading
        row = name, *key, label, alpha, KINDS[is_dif], *values[index]
        if summary.effects:
            row += effects.get(heading._replace(alpha=None), (None,) * len(EFFECT_COLUMNS))
        if summary.bradley:
            rate, low, high = nulls[index]
            known = alpha and rate is not None
            row += (verdict(low, high, alpha or 0, summary.bradley) if known else None), rate
        row += (studies.get(index),) * summary.pooled
        found.append(row + (described[label],) * (criteria != Criteria()))
    return found


def _rates(rows: Rows, parts: Mapping[str, NDArray[Any]], weight: Weight) -> Estimates:
    return pool(RatioSums(*(parts[name] for name in _RATE_SUMS)), rows.of_parts, rows.count, weight)


def _false_positives(
    connection: sa.Connection,
    questions: Sequence[Question],
    sums: Sequence[Sums],
    rows: Rows,
    parts: Mapping[str, NDArray[Any]],
    weight: Weight,
) -> list[tuple[Any, ...]]:
    """For each row a false-positive rate with its interval.

    That of a detection row is over all items without DIF in the conditions that it is made of.
    """
    values = []
    for question, own in zip(questions, sums, strict=True):
        values.append(own.values.copy())
        if not (is_dif := np.array([key[-1] for key in own.keys], bool)).any():
            continue
        selection, nulls = question.selection, own
        if selection.item_columns or not selection.wants_kind(False):
            nulls = count_flags(connection, replace(question, selection=selection.without_dif()))
        is_null = np.array([not key[-1] for key in nulls.keys], bool)
        by_condition = np.zeros((len(question.conditions), *own.values.shape[1:]))
        by_condition[nulls.conditions[is_null]] = nulls.values[is_null]
        values[-1][is_dif] = by_condition[own.conditions[is_dif]]
    null_parts = rows.parts(values, TALLY_SUMS)
    null_parts["tests"] *= parts["tests"] > 0
    rates = _rates(rows, null_parts, weight)
    return as_rows([rates.mean, *rate_interval(rates)])


def _studies_behind(
    questions: Sequence[Question], rows: Rows, parts: Mapping[str, NDArray[Any]]
) -> dict[int, str]:
    pairs = (rows.of_parts * len(questions) + rows.studies_of_parts)[parts["tests"] > 0]
    names = defaultdict(list)
    for pair in np.unique(pairs).tolist():
        row, study = divmod(pair, len(questions))
        names[row].append(questions[study].study.name)
    return {row: " ".join(each) for row, each in names.items()}
