"""Detection and false-positive rates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Floats
from difdb.model.choices import Strictness, Weight
from difdb.model.study import RATE_COLUMNS
from difdb.model.table import Table, as_rows, nan_to_none
from difdb.stats.bradley import FEWEST_DATA_SETS, band, verdict
from difdb.stats.flags import PLAIN, Criteria, analyses_behind
from difdb.stats.intervals import rate_interval
from difdb.stats.measures import (
    OF_P_VALUES,
)
from difdb.stats.monte_carlo import Averages, RatioSums, average
from difdb.summarize.answer_rows import AnswerRows
from difdb.summarize.effects import EFFECT_COLUMNS, summarize_effects
from difdb.summarize.flag_sums import add_up_flags
from difdb.summarize.notes import (
    at_most_a_screenful,
    averaging_notes,
    fold_notes,
    left_out_notes,
    read_dropped_shares,
    untested_notes,
)
from difdb.summarize.pooled_rates import PLAIN_EFFECTS, POOL_COLUMNS, POOLED, PooledRates
from difdb.summarize.questions import Procedure, Question
from difdb.summarize.scan import GroupSums
from difdb.summarize.selection import DETECTION, FALSE_POSITIVE
from difdb.summarize.stored_sums import COUNTS
from difdb.summarize.truths import Truths


@dataclass(frozen=True)
class Summary:
    """How rows are averaged, and what they hold besides the rate."""

    weight: Weight = "auto"
    pooled: bool = False
    bradley: Strictness | None = None
    effects: Truths | None = None
    """None for no columns of effects."""
    fixed: bool = False
    """A pool allows for nothing but the Monte Carlo error."""


def rate_table(
    connection: sa.Connection,
    questions: Sequence[Question],
    summary: Summary,
    sums: Sequence[GroupSums] = (),
) -> Table:
    """Answer the same question of each study, or of all together.

    `sums` are those of the questions that have procedures, if they are known already.
    """
    asked = [each for each in questions if each.procedures]
    criteria = questions[0].criteria
    columns = list(RATE_COLUMNS)
    if summary.effects is not None:
        columns += EFFECT_COLUMNS
    if summary.bradley:
        columns += ["bradley", "false_positive_rate"]
    if summary.pooled:
        columns += POOL_COLUMNS
    if criteria != PLAIN:
        columns.append("criteria")
    sums = sums or add_up_flags(connection, asked)
    dropped, on_dropping = [], []
    for question, (shares, own) in zip(asked, read_dropped_shares(connection, asked), strict=True):
        dropped.append(shares)
        on_dropping += [(question.study.name, note) for note in own]
    groups = [slice(None)] if summary.pooled else [slice(x, x + 1) for x in range(len(asked))]
    pools = [_Rates(connection, asked[x], sums[x], dropped[x], summary) for x in groups]
    if any((rates.persons_dropped > 0).any() for rates in pools):
        columns.append("persons_dropped")
    heading = questions[0].selection.heading(columns)

    rows, notes, answered = [], [], []
    for rates in pools:
        rows += rates.body(columns)
        notes += rates.notes
        answered += rates.answered
    names = [question.study.name for question in answered]
    is_modelled = summary.pooled and not summary.fixed and len(set(names)) > 1
    averaging = averaging_notes(answered, None if is_modelled else summary.weight)
    notes += fold_notes(note for question in asked for note in _groupless_notes(question))
    left_out = left_out_notes(connection, questions, names, on_dropping=False)
    return Table(heading, rows, (*left_out, *fold_notes(on_dropping), *averaging, *notes))


def _groupless_notes(question: Question) -> list[tuple[str, str]]:
    """Name the analyses that have no rate for a group, where one is asked for."""
    selection, name = question.selection, question.study.name
    if set(selection.group_columns).isdisjoint(selection.item_columns):
        return []
    overall = dict.fromkeys(
        x.label for x in question.procedures if not question.is_per_group(x.source)
    )
    if not overall or all(each.facts["group_count"] < 3 for each in question.conditions):
        return []
    note = (
        f"{name}: the tests of {', '.join(overall)} are of all groups at once, and so of no one "
        "group. For a test of each, add an analysis with per_group = true."
    )
    return [(name, note)]


def describe_criteria(criteria: Criteria, procedures: Sequence[Procedure]) -> str:
    """Say in a few words how these procedures flag, apart from alpha."""
    names = analyses_behind(each.source for each in procedures)
    words = []
    if criteria.adjust:
        words.append(criteria.adjust)
    if criteria.effect_class:
        words.append(f"class >= {criteria.effect_class}")
    for name in names:
        if cut := criteria.min_effect(name):
            words.append(
                f"{name} |effect| >= {cut:g}" if len(names) > 1 else f"|effect| >= {cut:g}"
            )
    if criteria.size_adjusted:
        words.append("size-adjusted")
    if criteria.familywise:
        words.append("familywise")
    if criteria.omit_undefined:
        words.append("undefined omitted")
    return ", ".join(words)


class _Rates:
    """The rates of one study, or of several that are pooled."""

    def __init__(
        self,
        connection: sa.Connection,
        questions: Sequence[Question],
        sums: Sequence[GroupSums],
        dropped: Sequence[Mapping[str, Floats]],
        summary: Summary,
    ) -> None:
        self._connection, self._questions, self._summary = connection, questions, summary
        self._sums = sums
        self._rows = rows = AnswerRows(questions, self._sums)
        self._counts = counts = {name: rows.counts(name) for name in COUNTS}
        # A condition that has no such items, or no statistic for any, says nothing of the rate.
        self._has_evidence = self._count_defined(rows) > 0
        self._ratios = rows.ratio("rate", self._has_evidence)
        self._rates, self._low, self._high, self._pool = self._average(rows, self._ratios)
        has_results = counts["tests"] + counts["undefined"] + counts["failed"] > 0
        self.answered = [questions[each] for each in np.unique(rows.studies_of_parts[has_results])]
        self.persons_dropped = self._mean_share_dropped(dropped)
        untested = (counts["undefined"] > 0) & ~self._has_evidence
        self.notes = [note for each in self._sums for note in each.notes]
        self.notes += [*untested_notes(rows, untested), *self._hidden_inflation()]
        if self._pool:
            self.notes += self._pool.notes()

    def _average(
        self, rows: AnswerRows, ratios: RatioSums
    ) -> tuple[Averages, Floats, Floats, PooledRates | None]:
        """Give each row's rate and the limits of its interval."""
        summary = self._summary
        if summary.pooled:
            pool = PooledRates(rows, ratios, summary.weight, fixed=summary.fixed)
            return pool.rates, pool.low, pool.high, pool
        rates = rows.average(ratios, summary.weight)
        return rates, *rate_interval(rates), None

    def _count_defined(self, rows: AnswerRows) -> Floats:
        """[part]. The tests that have a statistic."""
        if self._questions[0].criteria.omit_undefined:
            return rows.counts("tests")
        return rows.counts("tests") - rows.counts("undefined")

    def _mean_share_dropped(self, dropped: Sequence[Mapping[str, Floats]]) -> Floats:
        """[row]. Over all its conditions, since dropping may be why one has no statistic."""
        rows, parts = self._rows, self._counts
        shares = []
        ends = np.bincount(rows.studies_of_parts, minlength=len(dropped)).cumsum()
        own = np.split(rows.conditions_of_parts, ends[:-1])
        for question, by_label, conditions in zip(self._questions, dropped, own, strict=True):
            of_rules = np.full(len(question.conditions), np.nan)
            by_procedure = np.array([by_label.get(x.label, of_rules) for x in question.procedures])
            shares.append(by_procedure[np.arange(len(conditions)) % len(by_procedure), conditions])
        weights = parts["tests"]
        if self._summary.weight != "tests":
            weights = (parts["tests"] + parts["undefined"] > 0).astype(float)
        weighted = np.where(weights > 0, weights * np.concatenate(shares), 0)
        total = np.bincount(rows.of_parts, weights, rows.count)
        return np.asarray(
            np.bincount(rows.of_parts, weighted, rows.count) / np.where(total, total, np.nan)
        )

    def body(self, columns: Sequence[str]) -> list[tuple[Any, ...]]:
        rows, questions, summary = self._rows, self._questions, self._summary
        counts = {name: rows.total(parts) for name, parts in self._counts.items()}
        counts["replications"] = rows.total(self._ratios.replications * self._has_evidence)
        if questions[0].selection.measure in OF_P_VALUES:
            counts["flagged"] = np.full(rows.count, np.nan)
        rates = self._rates
        values = as_rows([rates.mean, rates.mcse, self._low, self._high, *counts.values()])
        counted = (counts["tests"] + counts["undefined"] + counts["failed"]).tolist()
        if summary.effects is not None:
            effects, notes = summarize_effects(
                self._connection, questions, summary.effects, summary.weight
            )
            self.notes += notes
            if self._pool and not summary.fixed:
                self.notes.append(PLAIN_EFFECTS)
        if summary.bradley:
            verdicts = self._verdicts(summary.bradley)
        dropped = nan_to_none(self.persons_dropped.tolist())
        described = {}
        for question in questions if "criteria" in columns else ():
            for procedure in question.procedures:
                described[procedure.label] = describe_criteria(question.criteria, [procedure])
        name = POOLED if summary.pooled else questions[0].study.name
        body = []
        for index, heading in rows.headings():
            if not counted[index]:
                continue
            key, label, alpha, kind = heading
            row = name, *key, label, alpha, kind, *values[index]
            if summary.effects is not None:
                row += effects.get(heading._replace(alpha=None), (None,) * len(EFFECT_COLUMNS))
            if summary.bradley:
                row += verdicts[index]
            if self._pool:
                row += self._pool.columns.get(index, (None,) * len(POOL_COLUMNS))
            if "criteria" in columns:
                row += (described[label],)
            if "persons_dropped" in columns:
                row += (dropped[index],)
            body.append(row)
        return body

    def _verdicts(self, strictness: Strictness) -> list[tuple[str | None, float | None]]:
        """For each row, Bradley's verdict and the false-positive rate that it judges."""
        rows = self._rows.with_sums(list(map(self._false_positives, self._questions, self._sums)))
        defined = self._count_defined(rows)
        ratios = rows.ratio("rate", (defined > 0) & self._has_evidence)
        rates, low, high, _ = self._average(rows, ratios)
        # Undefined tests count as not flagged, but are no evidence that a test holds its level.
        defined_share = rows.average(replace(ratios, x=defined), self._summary.weight)
        high = high / defined_share.mean
        verdicts: list[tuple[str | None, float | None]] = []
        figures = as_rows([rates.mean, low, high, rates.data_sets.round(), rows.alphas])
        for mean, least, most, data_sets, alpha in figures:
            if mean is None or alpha is None:
                verdicts.append((None, mean))
            elif data_sets < FEWEST_DATA_SETS:
                verdicts.append(("undecided", mean))
            else:
                verdicts.append((verdict(least, most, alpha, strictness), mean))
        return verdicts

    def _false_positives(self, question: Question, own: GroupSums) -> GroupSums:
        """Give the sums with, in place of items with DIF, all items without in that condition."""
        is_dif = np.array([key[-1] == DETECTION for key in own.keys], bool)
        if not is_dif.any():
            return own
        selection, nulls = question.selection, own
        if selection.item_columns or not selection.wants_kind(False):
            without_dif = replace(question, selection=selection.without_dif())
            [nulls] = add_up_flags(self._connection, [without_dif])
        is_null = np.array([key[-1] == FALSE_POSITIVE for key in nulls.keys], bool)
        figures = {}
        for name, values in own.figures.items():
            by_condition = np.zeros((len(question.conditions), *values.shape[1:]))
            if is_null.any():
                by_condition[nulls.conditions[is_null]] = nulls.figures[name][is_null]
            figures[name] = np.where(is_dif[:, None, None], by_condition[own.conditions], values)
        return replace(own, figures=figures)

    def _hidden_inflation(self) -> list[str]:
        """Tell of conditions with inflated false positives in rows whose mean is not inflated."""
        rows, ratios = self._rows, self._ratios
        limits = rows.alphas * band(1.0)[1]
        looks_fine = (rows.kinds == FALSE_POSITIVE) & (self._low <= limits)
        searched = looks_fine[rows.of_parts] & self._has_evidence
        searched &= ratios.replications >= FEWEST_DATA_SETS
        limits = limits[rows.of_parts]
        suspects = np.flatnonzero(searched & (ratios.x > limits * ratios.n))
        if not len(suspects):
            return []
        own = RatioSums(*(sums[suspects] for sums in vars(ratios).values()))
        rates = average(own, np.arange(len(suspects)), len(suspects), self._summary.weight)
        # Bonferroni's correction, or chance would find some among many conditions.
        low, _ = rate_interval(rates, 0.05 / np.count_nonzero(searched))
        found = defaultdict(list)
        for index in np.flatnonzero(low > limits[suspects]).tolist():
            study, condition, label = rows.source_of(suspects[index])
            alpha = rows.alphas[rows.of_parts[suspects[index]]]
            found[study, label, alpha].append((rates.mean[index], study.describe(condition)))
        notes = []
        for (study, label, alpha), inflated in found.items():
            highest, place = max(inflated)
            notes.append(
                f"{study.name}: the average hides inflated false positives of {label} at "
                f"{alpha:g}, up to {highest:.1%} in {place}."
            )
        return at_most_a_screenful(notes)
