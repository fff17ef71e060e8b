"""The mean, spread, bias and coverage of effect estimates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.errors import InputError, suggest
from difdb.model.arrays import Floats, Mask
from difdb.model.choices import Weight
from difdb.model.results import Wanted
from difdb.model.study import Analysis
from difdb.model.table import as_rows
from difdb.stats.flags import PLAIN
from difdb.stats.measures import Figures
from difdb.stats.monte_carlo import Averages
from difdb.stats.performance import covers, mean_of, root_of
from difdb.store.stored_results import stores_any
from difdb.summarize.answer_rows import AnswerRows, Heading
from difdb.summarize.filters import rounded
from difdb.summarize.questions import Question
from difdb.summarize.scan import Counted, GroupedChunk, GroupSums, Scan
from difdb.summarize.spread import Spread
from difdb.summarize.truths import TrueValues, Truths

EFFECT_COLUMNS = (
    *("mean_effect", "effect_mcse", "effect_sd", "effect_sd_mcse"),
    *("effect_bias", "effect_bias_mcse", "coverage", "coverage_mcse"),
    *("effect_against_focal", "effect_against_focal_mcse"),
    *("effect_for_focal", "effect_for_focal_mcse", "finite_effects", "infinite_effects"),
)

_RATIOS = ("effect", "variance", "bias", "coverage", "against_focal", "for_focal")


def by_analysis(question: Question) -> Question:
    """The same question of each analysis once, whatever the alphas. Rules have no effect."""
    procedures = {x.label: x._replace(alpha=None) for x in question.procedures}
    kept = [each for each in procedures.values() if isinstance(each.source, Analysis)]
    return replace(question, procedures=kept, criteria=PLAIN)


def check_true_effects(
    connection: sa.Connection, questions: Sequence[Question], truths: Truths
) -> None:
    """Each method has its effect on a scale of its own, so one truth cannot serve two."""
    asked = [(x.study, each.source) for x in questions for each in by_analysis(x).procedures]
    names = dict.fromkeys(source.name for _, source in asked)
    for name in truths:
        if name is not None and name not in names:
            raise InputError(
                f"--true-effect: the answer has no analysis {name!r}. {suggest(name, names)}"
            )
    if None not in truths:
        return
    for question in map(by_analysis, questions):
        TrueValues(question, truths[None], "--true-effect")  # a misspelt name comes first
    scales = {}
    for study, source in asked:
        assert isinstance(source, Analysis)
        if source.name not in truths and stores_any(connection, study, source.name, "effect"):
            scales[source.method, source.options.get("area")] = source.name
    if len(scales) > 1:
        first, second, *_ = scales.values()
        raise InputError(
            f"--true-effect cannot serve both {first} and {second}, whose effects are on "
            f'different scales. Give one for each, as in "{first}=...", or choose with --analysis.'
        )


def summarize_effects(
    connection: sa.Connection, questions: Sequence[Question], truths: Truths, weight: Weight
) -> tuple[dict[Heading, tuple[Any, ...]], list[str]]:
    """Give EFFECT_COLUMNS under headings that have no alpha, and notes on them."""
    questions = [each for each in map(by_analysis, questions) if each.procedures]
    if not questions:
        return {}, []
    sums = [_gather(connection, question, truths) for question in questions]
    rows = AnswerRows(questions, sums)
    effect, variance, bias, coverage, against_focal, for_focal = (
        rows.average(rows.ratio(name), weight) for name in _RATIOS
    )
    # Over DIF in both directions, a signed effect and its bias cancel and so say nothing.
    cancels = against_focal.mean * for_focal.mean < 0

    def unless_cancelling(found: Averages) -> list[Floats]:
        return [np.where(cancels, np.nan, found.mean), np.where(cancels, np.nan, found.mcse)]

    infinite = rows.total(rows.counts("infinite"))
    columns = [
        *unless_cancelling(effect),
        *root_of(variance),
        *unless_cancelling(bias),
        *(coverage.mean, coverage.mcse),
        *(against_focal.mean, against_focal.mcse, for_focal.mean, for_focal.mcse),
        *(rows.total(rows.ratio("effect").n), infinite),
    ]
    values = as_rows(columns)
    headings = dict(rows.headings())

    def labels(chosen: Mask) -> str:
        return ", ".join(dict.fromkeys(x.label for row, x in headings.items() if chosen[row]))

    notes = []
    if infinite.any():
        notes.append(
            f"Some effects of {labels(infinite > 0)} are infinite. They are counted, and left out "
            "of the mean, SD, bias and coverage, which so understate the largest effects."
        )
    if cancels.any():
        notes.append(
            f"Some rows have DIF both against and for the focal group. Effects of "
            f"{labels(cancels)} would cancel there, so each direction has its own mean. For the "
            'bias, choose one, as with --where "p_difference > 0".'
        )
    return {heading: values[index] for index, heading in headings.items()}, notes


def _gather(connection: sa.Connection, question: Question, truths: Truths) -> GroupSums:
    names = [each.source.name for each in question.procedures]
    spreads = {name: Spread() for name in names}
    truth_of = {}
    for source, _, _ in question.procedures:
        assert isinstance(source, Analysis)
        truth_of[source.name] = TrueValues.choose(
            question, source, "effect", truths, "--true-effect"
        )

    def count(grouped: GroupedChunk) -> list[Counted]:
        chunk, groups = grouped.chunk, grouped.groups

        wanted = dict.fromkeys(names, Wanted(("effect", "effect_se")))
        harder = rounded(chunk.items["p_difference"])[chunk.tests]
        is_dif = chunk.items["is_dif"][chunk.tests]
        counted = []
        for name, results in grouped.read(wanted, grouped.selected).items():
            effect = np.where(grouped.selected, results.values["effect"], np.nan)
            # An effect should be 0 without DIF; with DIF only the user can say.
            truth = truth_of[name]
            with_dif = truth.of(grouped, is_dif & grouped.selected) if truth else np.nan
            error = effect - np.where(is_dif, with_dif, 0.0)
            se = results.values["effect_se"]
            terms = {
                "effect": effect,
                "variance": spreads[name].squares(grouped, effect),
                "bias": error,
                "coverage": covers(error, se),
                "against_focal": np.where(harder > 0, effect, np.nan),
                "for_focal": np.where(harder < 0, effect, np.nan),
            }
            figures: Figures = {key: mean_of(each, groups) for key, each in terms.items()}
            figures["infinite"] = groups.count(grouped.infinite_effects(name, results))
            counted.append((results.succeeded, figures))
        return counted

    columns = [column for truth in truth_of.values() if truth for column in truth.item_columns]
    return Scan(connection, question, ["p_difference", *columns]).add_up(count)
