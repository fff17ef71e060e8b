"""The Mantel-Haenszel procedure (Holland and Thayer, 1988).

Delta is -2.35 ln alpha, which is negative against the focal group. The test is undefined unless
some stratum holds both groups and both responses.
"""

import math

import numpy as np
from pydantic import Field

from difdb.methods.interface import DeclaredEstimates, Estimate, Method, Options
from difdb.methods.scores.each_item import Found, Strata, for_each_item
from difdb.methods.scores.matching_options import StrataOptions
from difdb.methods.scores.samples import MatchedSample
from difdb.methods.scores.score_table import on_score_table
from difdb.methods.scores.shared_formulas import (
    ets_class,
    focal_excess,
    odds_ratio_status,
    odds_ratio_sums,
    size_class,
    small_sample_factor,
    two_by_two,
)
from difdb.methods.truths import true_logit_shift
from difdb.model.arrays import Floats
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tail
from difdb.numerics.compiling import kernel, summing_kernel


def _true_z(data: DataSets, options: Options) -> Floats | None:
    shift = true_logit_shift(data, options)
    return None if shift is None else shift[:, 0] / 1.7


def _true_alpha(data: DataSets, options: Options) -> Floats | None:
    z = _true_z(data, options)
    return None if z is None else np.exp(-1.7 * z)


ESTIMATES: DeclaredEstimates = {
    "alpha": Estimate("item", _true_alpha, "The common odds ratio, reference over focal."),
    "mh_z": Estimate("item", _true_z, "Minus its logarithm, over 1.7."),
}


class MantelHaenszelOptions(StrataOptions):
    correct: bool = Field(default=True, description="Apply the continuity correction.")

    def describe(self) -> str:
        correction = "with" if self.correct else "without"
        return (
            f"The Mantel-Haenszel chi-square (Holland and Thayer, 1988), {correction} the "
            f"continuity correction. {self.describe_matching()}"
        )


@for_each_item("statistic", "df", "p_value", "effect", "effect_se", "effect_class", *ESTIMATES)
def _test_item(strata: Strata, found: Found, correction: float) -> Status:
    r, s, variance = odds_ratio_sums(strata.counts)
    if strata.squared_weights.size:
        variance = 0.0
        for stratum in range(len(strata.counts)):
            variance += focal_excess(strata.counts, strata.squared_weights, stratum)[3]
    status = odds_ratio_status(r, s)
    if status == Status.NO_USABLE_STRATA:
        return status

    found.statistic = max(abs(r - s) - correction, 0.0) ** 2 / variance
    found.df = 1
    found.p_value = chi_square_tail(found.statistic, 1.0)
    if status == Status.INFINITE_EFFECT:
        found.effect_class = size_class(math.inf, 1.0, 1.5, found.p_value)
        return status

    found.alpha = r / s
    found.effect = -2.35 * math.log(found.alpha)
    found.mh_z = -math.log(found.alpha) / 1.7
    if strata.squared_weights.size:
        log_variance = _linearized_variance(strata.counts, strata.squared_weights, r, s)
    else:
        log_variance = _robins_breslow_greenland(strata.counts, r, s)
    found.effect_se = 2.35 * math.sqrt(log_variance)
    found.effect_class = ets_class(found.effect, found.effect_se, found.p_value)
    return status


@summing_kernel
def _robins_breslow_greenland(counts: Floats, r: float, s: float) -> float:
    """The variance of ln alpha."""
    with_r = mixed = with_s = 0.0
    for stratum in range(len(counts)):
        a, b, c, d = two_by_two(counts, stratum)
        per_square = 1 / (a + b + c + d) ** 2
        with_r += (a + d) * a * d * per_square
        mixed += ((a + d) * b * c + (b + c) * a * d) * per_square
        with_s += (b + c) * b * c * per_square
    return (with_r / r**2 + mixed / (r * s) + with_s / s**2) / 2


@kernel
def _linearized_variance(counts: Floats, squared_weights: Floats, r: float, s: float) -> float:
    """The variance of ln alpha under sampling weights: that of r - alpha s, over r squared."""
    alpha, variance = r / s, 0.0
    for stratum in range(len(counts)):
        a, b, c, d = two_by_two(counts, stratum)
        if a * d + b * c > 0:
            n = a + b + c + d
            term = (a * d - alpha * b * c) / n
            in_a, in_b, in_c, in_d = two_by_two(squared_weights, stratum)
            squares = in_a * (d - term) ** 2 + in_b * (alpha * c + term) ** 2
            squares += in_c * (alpha * b + term) ** 2 + in_d * (a - term) ** 2
            variance += squares / n**2 * small_sample_factor(counts, squared_weights, stratum)
    return variance / r**2


@on_score_table
def _test(sample: MatchedSample, options: MantelHaenszelOptions) -> ItemStatistics:
    # Sums of weights are not whole numbers, and so have no steps to correct for.
    correction = 0.5 if options.correct and not sample.is_weighted else 0.0
    return _test_item(sample, options, correction)


METHOD = Method(
    "mh",
    "Mantel-Haenszel chi-square, with delta and the ETS classes.",
    MantelHaenszelOptions,
    _test,
    estimates=ESTIMATES,
    takes_weights=True,
    sources=(
        "Holland, P. W., & Thayer, D. T. (1988). Differential item performance and the "
        "Mantel-Haenszel procedure. In H. Wainer & H. I. Braun (Eds.), Test validity (pp. "
        "129-145). Lawrence Erlbaum.",
        "Mantel, N., & Haenszel, W. (1959). Statistical aspects of the analysis of data from "
        "retrospective studies of disease. Journal of the National Cancer Institute, 22, 719-748.",
    ),
)
