"""Two analyses on the data sets that both have."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from difdb.errors import InputError
from difdb.model.choices import Weight
from difdb.model.table import Table, as_rows
from difdb.stats.flags import PLAIN, within
from difdb.stats.intervals import difference_interval
from difdb.stats.measures import paired
from difdb.summarize.answer_rows import AnswerRows
from difdb.summarize.notes import averaging_notes, left_out_notes, untested_notes
from difdb.summarize.questions import Procedure, Question, two_labels
from difdb.summarize.rates import describe_criteria
from difdb.summarize.scan import Counted, GroupedChunk, Scan

COMPARISON_COLUMNS = (
    *("analysis_a", "analysis_b", "alpha", "kind", "rate_a", "mcse_a", "rate_b", "mcse_b"),
    *("difference", "mcse", "ci_low", "ci_high", "agreement", "agreement_mcse"),
    *("both", "only_a", "only_b", "neither", "tests", "undefined", "replications"),
)

_COUNTS = ("both", "only_a", "only_b", "neither", "tests", "undefined")


def comparison_table(connection: sa.Connection, question: Question, weight: Weight) -> Table:
    """The question has the procedures of two analyses or rules, A's first."""
    question = replace(question, paired=True)
    first, second = two_labels(question)
    pairs = _pair_up(
        [each for each in question.procedures if each.label == first],
        [each for each in question.procedures if each.label == second],
    )
    if question.layout.overall and question.layout.focal:
        raise InputError(
            f"One of {first} and {second} tests each group and the other all groups at once, so "
            "they share no tests. Set their rates side by side with `difdb rates`."
        )
    sums = Scan(connection, question).add_up(lambda chunk: [_count(chunk, a, b) for a, b in pairs])
    headings = [a._replace(alpha=a.alpha or b.alpha) for a, b in pairs]
    rows = AnswerRows([replace(question, procedures=headings)], [sums])
    # Where one side never has a statistic, there is nothing to set the other against.
    compared = (rows.counts("defined_a") > 0) & (rows.counts("defined_b") > 0)
    a, b, difference, agreement = (
        rows.average(rows.ratio(name, compared), weight)
        for name in ("a", "b", "difference", "agreement")
    )
    counts = {name: rows.total(rows.counts(name)) for name in _COUNTS}
    figures = [a.mean, a.mcse, b.mean, b.mcse, difference.mean, difference.mcse]
    figures += difference_interval(a, b, difference, agreement)
    figures += [agreement.mean, agreement.mcse]
    replications = rows.total(rows.counts("replications") * compared)
    values = as_rows([*figures, *counts.values(), replications])

    columns, criteria = list(COMPARISON_COLUMNS), []
    if question.criteria != PLAIN:
        columns.append("criteria")
        criteria.append(describe_criteria(question.criteria, question.procedures))
    name, body = question.study.name, []
    for index, (key, _, alpha, kind) in rows.headings():
        if counts["tests"][index] or counts["undefined"][index]:
            body.append((name, *key, first, second, alpha, kind, *values[index], *criteria))
    notes = left_out_notes(connection, [question], [name] if body else [])
    if len(set(question.scorings.values())) > 1:
        notes.append(
            f"{name}: {first} and {second} test for different DIF, so an item that has it for only "
            "one of them is left out. `difdb rates` has each on all its items."
        )
    if body:
        notes += averaging_notes([question], weight)
        untested = ~compared & (rows.counts("undefined") > 0)
        notes += untested_notes(rows, untested, f"{first} or {second}")
    return Table(question.selection.heading(columns), body, tuple(notes))


def _pair_up(a: Sequence[Procedure], b: Sequence[Procedure]) -> list[tuple[Procedure, Procedure]]:
    """One that has no alpha meets the other at each of its alphas."""
    return [(a[index % len(a)], b[index % len(b)]) for index in range(max(len(a), len(b)))]


def _count(grouped: GroupedChunk, first: Procedure, second: Procedure) -> Counted:
    a, b = grouped.flags(first), grouped.flags(second)
    by_both = a.tested & b.tested
    tests_a, tests_b = grouped.as_tests(within(a, by_both)), grouped.as_tests(within(b, by_both))
    omit = grouped.question.criteria.omit_undefined
    return a.succeeded & b.succeeded, paired(tests_a, tests_b, omit_undefined=omit)
