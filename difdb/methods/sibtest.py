"""SIBTEST (Shealy and Stout, 1993; Chang, Mazzeo and Roussos, 1996, for polytomous items).

Beta is reference minus focal, and so positive against the focal group.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from difdb.errors import InputError
from difdb.methods.interface import DeclaredEstimates, Method, once
from difdb.methods.scores.each_item import FOCAL, REFERENCE, EachItem, Found, Strata, for_each_item
from difdb.methods.scores.matching_options import ScoreOptions
from difdb.methods.scores.samples import MatchedSample
from difdb.methods.scores.score_table import ScoreTable, on_score_table
from difdb.methods.scores.shared_formulas import moments, size_class
from difdb.methods.scores.true_scores import TrueScoreLines, true_score_lines
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tail
from difdb.numerics.compiling import formula, kernel, lean_kernel

ESTIMATES: DeclaredEstimates = {"strata": "item"}


class SibtestOptions(ScoreOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"variance": "separate"}
    FEWEST_ANCHORS: ClassVar[int] = 2

    match: Literal["rest", "block"] = Field(
        default="rest", description="All other anchors, or the others in the item's own block."
    )
    min_cell: int = Field(
        default=2, ge=2, le=10**9, description="The fewest persons of each group at a score in use."
    )
    cells: Literal["all", "varying"] = Field(
        default="all",
        description="With varying, use only scores at which each group's responses differ.",
    )
    correct: bool = Field(default=True, description="Apply the regression correction.")
    guessing: float = Field(
        default=0.0, ge=0, lt=1, description="The chance of guessing right, to correct for."
    )
    variance: Literal["pooled", "separate"] = Field(
        default="pooled",
        description="The item's variance at a score: over both groups, or each group's own, which "
        "flags too often with a small group.",
    )

    @model_validator(mode="after")
    def _check_own_score(self) -> Self:
        if self.match_on:
            raise ValueError(
                "SIBTEST needs the reliability of its matching score, so match_on cannot go with "
                "it. Use mh, mantel or logistic"
            )
        return self

    @property
    def leaves_item_out(self) -> bool:
        return True

    @property
    def takes_list(self) -> bool:
        return super().takes_list and self.cells == "all"

    def describe(self) -> str:
        return f"SIBTEST (Shealy and Stout, 1993), {self.describe_form()}"

    def describe_form(self) -> str:
        words = "with" if self.correct else "without"
        words += " the regression correction"
        if self.guessing:
            words += f" for a guessing rate of {self.guessing:g}"
        if self.variance == "pooled":
            words += ", and with the item's variance at each score pooled over the groups"
        else:
            words += ", and with each group's own variance at each score"
        return f"{words}. {self.describe_matching()}"


class Rules(NamedTuple):
    """The options, and what else the comparison at each score needs."""

    min_cell: int
    must_vary: bool
    correct: bool
    pooled: bool
    lines: TrueScoreLines
    in_half: Any
    """[data set, level, score, item]: the persons in the half that is tested; empty for all."""
    lowest_score: Floats
    """[data set, item]. Lower scores could come from guessing alone."""
    is_dichotomous: Mask
    """[item]."""


class Comparisons(NamedTuple):
    """The groups compared in each stratum. One that is not used has 0 in the first three."""

    weights: Floats
    differences: Floats
    variances: Floats
    line_weights: Floats
    """For the line through the differences, from which crossing SIBTEST takes its crossing."""


@for_each_item("statistic", "df", "p_value", "effect", "effect_se", "effect_class", *ESTIMATES)
def _test_item(strata: Strata, found: Found, rules: Rules) -> Status:
    compared = compare_groups(strata, rules)
    found.strata = np.count_nonzero(compared.weights)
    beta, variance = add_strata(compared, strata.scores, -math.inf, math.inf)
    if not variance > 0:
        return why_untested(strata, rules)
    found.effect = beta
    found.effect_se = math.sqrt(variance)
    found.statistic = beta**2 / variance
    found.df = 1
    found.p_value = chi_square_tail(found.statistic, 1.0)
    if rules.is_dichotomous[strata.item]:
        found.effect_class = size_class(beta, 0.059, 0.088, found.p_value)
    return Status.OK


@kernel
def compare_groups(strata: Strata, rules: Rules) -> Comparisons:
    counts, count = strata.counts, len(strata.counts)
    compared = Comparisons(np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count))
    means, in_level = np.empty((2, count)), np.zeros(strata.levels[-1] + 1)
    for stratum in range(count):
        for group in range(2):
            persons, points, _ = moments(counts, stratum, group)
            means[group, stratum] = points / persons
            in_level[strata.levels[stratum]] += persons

    for stratum in range(count):
        level, score = strata.levels[stratum], strata.scores[stratum]
        n_reference, reference_points, reference_squares = moments(counts, stratum, REFERENCE)
        n_focal, focal_points, focal_squares = moments(counts, stratum, FOCAL)
        if not (n_reference and n_focal):
            continue
        in_half = rules.in_half
        if in_half.size and in_half[strata.data_set, level, int(score), strata.item] == 0:
            continue
        difference = means[REFERENCE, stratum] - means[FOCAL, stratum]
        if rules.correct:
            difference += _correction(strata, means, stratum, rules.lines)
        reference_variance = _variance(n_reference, reference_points, reference_squares)
        focal_variance = _variance(n_focal, focal_points, focal_squares)
        is_used = min(n_reference, n_focal) >= rules.min_cell and not math.isnan(difference)
        is_used &= score >= rules.lowest_score[strata.data_set, strata.item]
        is_on_line = is_used
        if rules.must_vary:
            # As in R's mirt, whose line also passes through the large unused strata.
            is_used &= reference_variance * focal_variance > 0
            is_used &= _is_inside_level(strata, stratum)
            is_on_line = max(n_reference, n_focal) / in_level[level] > 0.01
        if is_on_line:
            compared.line_weights[stratum] = max(n_reference, n_focal)
        if not is_used:
            continue
        if rules.pooled:
            reference_variance = focal_variance = _variance(
                n_reference + n_focal,
                reference_points + focal_points,
                reference_squares + focal_squares,
            )
        compared.weights[stratum] = n_reference + n_focal
        compared.differences[stratum] = difference
        compared.variances[stratum] = reference_variance / n_reference + focal_variance / n_focal
    return compared


@kernel
def _variance(n: float, points: float, squares: float) -> float:
    return (n * squares - points**2) / (n * (n - 1))


@formula
def _is_inside_level(strata: Strata, stratum: int) -> bool:
    """Whether its level has a lower and a higher score."""
    if stratum == 0 or stratum == len(strata.levels) - 1:
        return False
    return bool(strata.levels[stratum - 1] == strata.levels[stratum + 1])


@formula
def _correction(strata: Strata, means: Floats, stratum: int, lines: TrueScoreLines) -> float:
    """What moving both groups to their mean true score adds to the difference; NaN if unknown."""
    if not _is_inside_level(strata, stratum):
        return math.nan
    if strata.scores[stratum + 1] - strata.scores[stratum - 1] != 2:
        return math.nan
    slopes = gap = 0.0
    for group in range(2):
        at = strata.data_set, group, strata.levels[stratum], strata.item
        mean, reliability = lines.means[at], lines.reliabilities[at]
        slopes += (means[group, stratum + 1] - means[group, stratum - 1]) / (2 * reliability)
        true_score = mean + reliability * (strata.scores[stratum] - mean)
        gap += true_score if group == FOCAL else -true_score
    return slopes * gap / 2


@lean_kernel
def add_strata(
    compared: Comparisons, scores: Floats, above: float, up_to: float
) -> tuple[float, float]:
    """Give the part of beta that comes from scores in a range, and its variance."""
    persons = beta = variance = 0.0
    for stratum in range(len(scores)):
        persons += compared.weights[stratum]
        if above < scores[stratum] <= up_to:
            beta += compared.weights[stratum] * compared.differences[stratum]
            variance += compared.weights[stratum] ** 2 * compared.variances[stratum]
    return beta / persons, variance / persons**2


@kernel
def why_untested(strata: Strata, rules: Rules) -> Status:
    reliabilities = rules.lines.reliabilities[strata.data_set, :, :, strata.item]
    if rules.correct and np.isnan(reliabilities[REFERENCE] * reliabilities[FOCAL]).all():
        return Status.UNRELIABLE_SCORE
    return Status.NO_USABLE_STRATA


def run_with_rules(
    test_item: EachItem, sample: MatchedSample, options: SibtestOptions, *settings: Any
) -> ItemStatistics:
    # The regression of true on observed scores, and the slopes between neighbouring scores, are
    # everyone's, even when half of them are tested.
    whole, in_half = sample, np.empty((0, 0, 0, 0), np.int32)
    if isinstance(sample, ScoreTable) and sample.whole:
        whole, in_half = sample.whole, sample.persons_by_score
    is_estimated = options.missing == "estimate"
    lines = once(
        whole.shared,
        ("true scores", options.guessing, is_estimated),
        lambda: true_score_lines(whole, options.guessing, is_estimated),
    )
    matching_items = sample.anchors.sum(axis=1, keepdims=True) - sample.anchors
    rules = Rules(
        min_cell=options.min_cell,
        must_vary=options.cells == "varying",
        correct=options.correct,
        pooled=options.variance == "pooled",
        lines=lines,
        in_half=in_half,
        lowest_score=options.guessing * matching_items,
        is_dichotomous=sample.categories <= 2,
    )
    if whole is not sample:
        whole = replace(whole, status=sample.status)
    return test_item(whole, options, rules, *settings)


def check_guessing(options: SibtestOptions, categories: Integers) -> None:
    if options.guessing and categories.max() > 2:
        raise InputError("guessing is for tests of dichotomous items only. Remove it.")


@on_score_table
def _test(sample: MatchedSample, options: SibtestOptions) -> ItemStatistics:
    return run_with_rules(_test_item, sample, options)


METHOD = Method(
    "sibtest",
    "Shealy and Stout's regression-corrected difference in item means.",
    SibtestOptions,
    _test,
    estimates=ESTIMATES,
    ordered=True,
    check=check_guessing,
    sources=(
        "Shealy, R., & Stout, W. (1993). A model-based standardization approach that separates "
        "true bias/DIF from group ability differences and detects test bias/DTF as well as item "
        "bias/DIF. Psychometrika, 58(2), 159-194.",
    ),
)
