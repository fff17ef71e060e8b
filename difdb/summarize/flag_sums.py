"""The sums of flags behind rates: from the tallies where they serve, else from the statistics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from difdb.stats.flags import Criteria
from difdb.stats.measures import (
    MEASURES,
    OF_P_VALUES,
    count_failed,
    in_samples_of_both_kinds,
    measure_with_counts,
    rate,
)
from difdb.summarize.questions import Procedure, Question
from difdb.summarize.scan import Counted, GroupedChunk, GroupSums, Scan
from difdb.summarize.size_adjusted import size_adjusted_sums
from difdb.summarize.stored_sums import imported_sums, is_tallied, tallied_sums


def add_up_flags(connection: sa.Connection, questions: Sequence[Question]) -> list[GroupSums]:
    tallied = {index: each for index, each in enumerate(questions) if is_tallied(each)}
    sums = dict(zip(tallied, tallied_sums(connection, list(tallied.values())), strict=True))
    return [sums.get(index) or _untallied(connection, x) for index, x in enumerate(questions)]


def _untallied(connection: sa.Connection, question: Question) -> GroupSums:
    if question.study.citation:
        return imported_sums(connection, question)
    if question.criteria.size_adjusted:
        return size_adjusted_sums(connection, question)
    return _scan(connection, [question])[0]


def add_up_at_cutoffs(
    connection: sa.Connection, at_cutoffs: Sequence[Sequence[Question]]
) -> list[Sequence[GroupSums]]:
    """For lists of questions that differ only in their cut-offs. Each study is read once."""
    asked = [[each for each in questions if each.procedures] for questions in at_cutoffs]
    if len(asked) == 1:
        return [add_up_flags(connection, asked[0])]
    by_study = [_scan(connection, versions) for versions in zip(*asked, strict=True)]
    return list(zip(*by_study, strict=True))


def _scan(connection: sa.Connection, versions: Sequence[Question]) -> list[GroupSums]:
    question, criteria = versions[0], [each.criteria for each in versions]
    lowest = {x: min(each.min_effects[x] for each in criteria) for x in criteria[0].min_effects}
    widest = replace(question, criteria=replace(criteria[0], min_effects=lowest))

    def count(grouped: GroupedChunk) -> list[Counted]:
        return [_count(grouped, x, each) for each in criteria for x in question.procedures]

    sums = Scan(connection, widest).add_up(count)
    parts = {name: np.split(values, len(criteria), axis=1) for name, values in sums.figures.items()}
    return [
        replace(sums, figures={name: values[index] for name, values in parts.items()})
        for index in range(len(criteria))
    ]


def _count(grouped: GroupedChunk, procedure: Procedure, criteria: Criteria) -> Counted:
    measure = grouped.question.selection.measure
    flags = grouped.flags(procedure, criteria)
    failed = count_failed(flags, grouped.groups)
    tests = grouped.as_tests(flags)
    figures = measure_with_counts(
        MEASURES[measure] if measure else rate,
        in_samples_of_both_kinds(tests) if measure in OF_P_VALUES else tests,
        failed > 0 if criteria.familywise else failed,
        omit_undefined=criteria.omit_undefined,
    )
    return flags.succeeded, figures
