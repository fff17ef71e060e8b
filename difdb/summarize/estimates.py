"""The mean, SD, bias, RMSE, coverage and rejection rate of estimates."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Mask
from difdb.model.choices import Weight
from difdb.model.table import Table, as_rows
from difdb.stats.measures import Figures
from difdb.stats.performance import ROOTS, least_error_of_sd, mean_of, rejects, root_of
from difdb.summarize.answer_rows import AnswerRows
from difdb.summarize.estimate_values import (
    EstimateReader,
    Terms,
    about_estimates,
    estimate_names,
)
from difdb.summarize.notes import averaging_notes, fold_notes, left_out_notes
from difdb.summarize.questions import Question
from difdb.summarize.scan import Counted, GroupedChunk, GroupSums, Scan
from difdb.summarize.truths import Truths

FIGURES = ("mean", "sd", "bias", "rmse", "coverage", "rejection_rate", "error_sd", "model_se")
ESTIMATE_COLUMNS = (
    *("analysis", "name", "count"),
    *(name for figure in FIGURES for name in (figure, f"{figure}_mcse")),
    *("truth", "alpha", "undefined", "replications"),
)


def estimate_table(
    connection: sa.Connection,
    questions: Sequence[Question],
    names: Sequence[str] = (),
    *,
    truths: Truths | None = None,
    alphas: Sequence[float] = (),
    weight: Weight = "auto",
) -> Table:
    """Summarize the named estimates, or all, of the analyses in questions as `ask` gives them."""
    heading = questions[0].selection.heading(ESTIMATE_COLUMNS)
    asked = about_estimates(questions, names, truths or {}, alphas)
    body, notes, answered = [], [], []
    for together in asked:
        sums = [_gather(connection, question, truths or {}) for question in together]
        rows = AnswerRows(together, sums)
        if own := _body(together[0], rows, weight):
            body += own
            notes += _notes(together, rows)
            answered += together
    studies = [each.study.name for each in answered]
    left_out = left_out_notes(connection, [x for each in asked for x in each], studies)
    left_out += fold_notes(_lacking_notes(questions, names))
    notes = [*left_out, *averaging_notes(answered, weight), *notes]
    return Table(heading, body, tuple(dict.fromkeys(notes)))


def _lacking_notes(questions: Sequence[Question], names: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs of a study and a note, for the studies that do not keep what is asked for."""
    kept: dict[str, set[str]] = defaultdict(set)
    for question in questions:
        kept[question.study.name].update(estimate_names([question]))
    notes = [(x.study.name, note) for x in questions if not x.procedures for note in x.notes]
    for study in dict.fromkeys(each.study.name for each in questions if each.procedures):
        if lacking := [name for name in names if name not in kept[study]]:
            notes.append(
                (study, f"{study} keeps no {', '.join(lacking)}, and is left out of that.")
            )
        elif not kept[study]:
            notes.append((study, f"{study} keeps no estimates, and is left out."))
    return notes


def _gather(connection: sa.Connection, question: Question, truths: Truths) -> GroupSums:
    reader = EstimateReader(question, truths)
    terms = {each.source.name: Terms() for each in question.procedures}
    omit = question.criteria.omit_undefined

    def count(grouped: GroupedChunk) -> list[Counted]:
        groups, counted, last = grouped.groups, [], None
        for source, alpha, _ in question.procedures:
            if source is not last:  # its alphas stand together
                last, values = source, reader.read(grouped, source.name)
                own = terms[source.name].of(grouped, values)
                figures: Figures = {name: mean_of(each, groups) for name, each in own.items()}
                figures["listed"] = groups.count(values.listed)
                figures["p_values"] = groups.count(~np.isnan(values.p_value))
            rejections = mean_of(rejects(values, alpha or 0, omit_undefined=omit), groups)
            counted.append((values.stored, {**figures, "rejection_rate": rejections}))
        return counted

    return Scan(connection, question, reader.item_columns).add_up(count)


def figure_with_error(
    rows: AnswerRows, figure: str, weight: Weight, key: str = "", counted: Mask | bool = True
) -> tuple[Floats, Floats]:
    """[row]. `key` names the figure's sums, if its own name does not."""
    sums = rows.ratio(key or figure, counted)
    found = rows.average(sums, weight)
    if figure not in ROOTS:
        return found.mean, found.mcse
    root, error = root_of(found)
    if figure in ("sd", "error_sd"):
        error = np.maximum(error, least_error_of_sd(sums, rows.of_parts, root, weight))
    return root, error


def _body(question: Question, rows: AnswerRows, weight: Weight) -> list[tuple[Any, ...]]:
    listed, counts = rows.counts("listed"), rows.total(rows.ratio("mean").n)
    # A condition without any p-value says nothing of the rejection rate.
    has_tests = rows.counts("p_values") > 0
    columns: list[NDArray[Any]] = [counts]
    for figure in FIGURES:
        counted = has_tests if figure == "rejection_rate" else True
        columns += figure_with_error(rows, figure, weight, counted=counted)
    truth = rows.average(rows.ratio("truth"), weight).mean
    alphas = np.where(rows.total(has_tests) > 0, rows.alphas, np.nan)
    replications = rows.total(rows.counts("replications") * (listed > 0))
    values = as_rows([*columns, truth, alphas, rows.total(listed) - counts, replications])
    body: dict[tuple[Any, ...], None] = {}
    for index, (key, label, _, _) in rows.headings():
        if replications[index]:  # without p-values, the rows of all alphas are one
            body[question.study.name, *key, label, question.estimate, *values[index]] = None
    return list(body)


def _notes(questions: Sequence[Question], rows: AnswerRows) -> list[str]:
    study, name = questions[0].study.name, questions[0].estimate
    notes = []
    for question in questions:
        selection, layout = question.selection, question.layout
        pooled = ["items"] if layout.has_items and "item" not in selection.by else []
        has_several = any(each.facts["group_count"] > 2 for each in question.conditions)
        if layout.focal and has_several and set(selection.group_columns).isdisjoint(selection.by):
            pooled.append("groups")
        if pooled:
            notes.append(
                f"{study}: rows of {name} pool the {' and '.join(pooled)}; the SD is within each."
            )

    values = rows.ratio("mean").n
    for lacking, what in (
        (rows.counts("listed") - values, "could not be computed, and are left out of the mean"),
        (_partly(rows, values, rows.ratio("bias").n), "have no truth, and so no part in the bias"),
        (
            _partly(rows, rows.ratio("bias").n, rows.ratio("coverage").n),
            "have no standard error, and so no part in the coverage",
        ),
    ):
        labels = dict.fromkeys(rows.source_of(part)[2] for part in np.flatnonzero(lacking).tolist())
        if labels:
            notes.append(f"{study}: some values of {name} by {', '.join(labels)} {what}.")
    return notes


def _partly(rows: AnswerRows, whole: Floats, some: Floats) -> Floats:
    """[part]. How many are lacking, in the rows that do not lack all."""
    return np.asarray((whole - some) * (rows.total(some) > 0)[rows.of_parts])
