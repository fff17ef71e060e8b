"""Two analyses' estimates, on the data sets where both have one."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from difdb.errors import InputError
from difdb.model.arrays import Floats, Mask
from difdb.model.choices import Weight
from difdb.model.table import Table, as_rows
from difdb.stats.intervals import critical_values
from difdb.stats.measures import Figures
from difdb.stats.performance import (
    ROOTS,
    EstimateValues,
    error_of_difference,
    mean_of,
    rejects,
    slope_of_root,
)
from difdb.summarize.answer_rows import AnswerRows
from difdb.summarize.estimate_values import (
    EstimateReader,
    Terms,
    about_estimate,
    check_estimate_names,
    check_truths,
    idle_columns,
)
from difdb.summarize.estimates import FIGURES, figure_with_error
from difdb.summarize.notes import averaging_notes, left_out_notes
from difdb.summarize.questions import Question, two_labels
from difdb.summarize.scan import Counted, GroupedChunk, GroupSums, Scan
from difdb.summarize.truths import Truths

_COLUMNS = (
    *("analysis_a", "analysis_b", "name", "figure", "value_a", "mcse_a", "value_b", "mcse_b"),
    *("difference", "mcse", "ci_low", "ci_high", "count", "unpaired", "replications"),
)


def estimate_comparison_table(
    connection: sa.Connection,
    question: Question,
    name: str,
    *,
    truths: Truths,
    alphas: list[float],
    weight: Weight,
) -> Table:
    """The question has the procedures of two analyses, A's first. Each figure has a row."""
    question = _narrow(question, name, alphas)
    check_truths([question], truths)
    first, second = (each.label for each in question.procedures)
    sums = _gather(connection, question, truths)
    rows = AnswerRows([replace(question, procedures=question.procedures[:1])], [sums])
    has_tests = (rows.counts("p_values_a") > 0) & (rows.counts("p_values_b") > 0)
    by_figure = {
        figure: as_rows(
            _compare(rows, figure, weight, has_tests if figure == "rejection_rate" else True)
        )
        for figure in FIGURES
    }
    pairs = rows.ratio("mean_a").n
    replications = rows.total(rows.counts("replications") * (rows.counts("listed") > 0))
    counts = as_rows([rows.total(pairs), rows.total(rows.counts("listed") - pairs), replications])

    study, body = question.study.name, []
    for index, heading in rows.headings():
        for figure, values in by_figure.items():
            if values[index][0] is not None:
                labels = first, second, name, figure
                body.append((study, *heading.key, *labels, *values[index], *counts[index]))
    notes = left_out_notes(connection, [question], [study] if body else [])
    notes += averaging_notes([question] if body else [], weight)
    if has_tests.any():
        notes.append(f"Rejection rates are at alpha {question.procedures[0].alpha:g}.")
    return Table(question.selection.heading(_COLUMNS), body, tuple(notes))


def _narrow(question: Question, name: str, alphas: list[float]) -> Question:
    if len(alphas) > 1:
        raise InputError("Estimates are compared at one --alpha. Ask for each apart.")
    for label in two_labels(question):
        own = [each for each in question.procedures if each.label == label]
        try:
            check_estimate_names([replace(question, procedures=own)], [name])
        except InputError as error:
            raise InputError(f"{label} cannot be compared on {name!r}. {error}") from error
    narrowed, *others = about_estimate(question, name, alphas)
    if others:
        raise InputError(
            f"{name} is of another kind in each analysis, as with per_group in just one, so its "
            "values have no pairs. Set them side by side with `difdb estimates`."
        )
    if idle := idle_columns(narrowed):
        raise InputError(f"{name} is no estimate of an item, so it has no {idle[0]}.")
    return replace(narrowed, paired=True)


def _gather(connection: sa.Connection, question: Question, truths: Truths) -> GroupSums:
    reader, terms = EstimateReader(question, truths), (Terms(), Terms())
    alpha, omit = question.procedures[0].alpha or 0, question.criteria.omit_undefined

    def count(grouped: GroupedChunk) -> list[Counted]:
        groups = grouped.groups
        a, b = (reader.read(grouped, each.source.name) for each in question.procedures)
        listed = a.listed & b.listed
        figures: Figures = {"listed": groups.count(listed)}
        sides = []
        for side, values, other, own_terms in zip("ab", (a, b), (b, a), terms, strict=True):
            own = own_terms.of(grouped, _where_both(values, other))
            sides.append(own | {"rejection_rate": rejects(values, alpha, omit_undefined=omit)})
            figures[f"p_values_{side}"] = groups.count(listed & ~np.isnan(values.p_value))
        for figure in FIGURES:
            difference = sides[0][figure] - sides[1][figure]
            figures[figure] = mean_of(difference, groups)
            for side, own in zip("ab", sides, strict=True):
                paired = np.where(np.isnan(difference), np.nan, own[figure])
                figures[f"{figure}_{side}"] = mean_of(paired, groups)
        return [(a.stored & b.stored, figures)]

    return Scan(connection, question, reader.item_columns).add_up(count)


def _where_both(values: EstimateValues, other: EstimateValues) -> EstimateValues:
    """So that the two SDs are of the same replications too."""
    value = np.where(np.isnan(other.value), np.nan, values.value)
    return replace(values, value=value, truth=np.where(np.isnan(other.truth), np.nan, values.truth))


def _compare(rows: AnswerRows, figure: str, weight: Weight, counted: Mask | bool) -> list[Floats]:
    """Each side with its error, and the difference with its error and Student's 95% interval."""
    keys = f"{figure}_a", f"{figure}_b"
    (a, error_a), (b, error_b) = (figure_with_error(rows, figure, weight, x, counted) for x in keys)
    difference = rows.average(rows.ratio(figure, counted), weight)
    error = difference.mcse
    if figure in ROOTS:
        of_a, of_b = (rows.average(rows.ratio(key), weight).mcse for key in keys)
        error = error_of_difference((of_a, of_b), error, (slope_of_root(a), slope_of_root(b)))
    half = critical_values(difference.degrees_of_freedom) * error
    return [a, error_a, b, error_b, a - b, error, a - b - half, a - b + half]
