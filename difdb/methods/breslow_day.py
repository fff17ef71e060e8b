"""The Breslow-Day test of one odds ratio in all strata, with Tarone's and the trend variants.

Undefined unless the common odds ratio is finite and two strata hold both groups and both responses.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field

from difdb.methods.interface import Method
from difdb.methods.scores.each_item import Found, Strata, for_each_item
from difdb.methods.scores.matching_options import StrataOptions
from difdb.methods.scores.samples import MatchedSample
from difdb.methods.scores.score_table import on_score_table
from difdb.methods.scores.shared_formulas import odds_ratio_status, odds_ratio_sums, two_by_two
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tail
from difdb.numerics.compiling import kernel


class BreslowDayOptions(StrataOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"strata": "thin", "variant": "plain"}
    FEWEST_ANCHORS: ClassVar[int] = 2

    strata: Literal["thin", "equal_width", "equal_count", "min_cell"] = Field(
        default="min_cell",
        description="A way to join scores, or thin: a stratum for each, which flags too often.",
    )
    variant: Literal["tarone", "plain", "trend"] = Field(
        default="tarone", description="With Tarone's correction, without it, or for a trend."
    )

    def describe(self) -> str:
        variants = {
            "tarone": "with Tarone's correction",
            "plain": "without correction",
            "trend": "for a trend in the odds ratio",
        }
        return f"The Breslow-Day test, {variants[self.variant]}. {self.describe_matching()}"

    def sources(self) -> tuple[str, ...]:
        if self.variant != "tarone":
            return super().sources()
        return (
            *super().sources(),
            "Tarone, R. E. (1985). On heterogeneity tests based on efficient scores. Biometrika, "
            "72(1), 91-95.",
        )


@for_each_item("statistic", "df", "p_value")
def _test_item(strata: Strata, found: Found, tarone: bool, trend: bool) -> Status:
    r, s, _ = odds_ratio_sums(strata.counts)
    status = odds_ratio_status(r, s)
    if status != Status.OK:
        return status

    used = statistic = residuals = variances = slope = moment = squares = 0.0
    for stratum in range(len(strata.counts)):
        a, b, c, d = two_by_two(strata.counts, stratum)
        if (a + b) * (c + d) * (a + c) * (b + d) == 0:
            continue
        residual = a - _expected_passes(a + b, c + d, a + c, r / s)
        precision = (
            1 / (a - residual) + 1 / (b + residual) + 1 / (c + residual) + 1 / (d - residual)
        )
        variance, x = 1 / precision, strata.scores[stratum]
        used += 1
        statistic += residual**2 * precision
        residuals += residual
        variances += variance
        slope += residual * x
        moment += variance * x
        squares += variance * x**2
    spread = squares - moment**2 / variances
    if used < 2 or (trend and spread <= 1e-12 * squares):
        return Status.NO_USABLE_STRATA

    if trend:
        found.statistic, found.df = slope**2 / spread, 1
    elif tarone:
        found.statistic, found.df = max(statistic - residuals**2 / variances, 0.0), used - 1
    else:
        found.statistic, found.df = statistic, used - 1
    found.p_value = chi_square_tail(found.statistic, found.df)
    return Status.OK


@kernel
def _expected_passes(reference: float, focal: float, passes: float, alpha: float) -> float:
    """The reference group's right answers that a stratum's margins and the odds ratio imply."""
    # The root of the quadratic that lies within the margins, in a form that holds at alpha = 1.
    linear = alpha * (reference + passes) + focal - passes
    constant = 2 * alpha * reference * passes
    return constant / (linear + math.sqrt(linear**2 - 2 * (alpha - 1) * constant))


@on_score_table
def _test(sample: MatchedSample, options: BreslowDayOptions) -> ItemStatistics:
    return _test_item(sample, options, options.variant == "tarone", options.variant == "trend")


METHOD = Method(
    "breslow_day",
    "Whether the odds ratio differs between strata: non-uniform DIF.",
    BreslowDayOptions,
    _test,
    has_effect=False,
    sources=(
        "Penfield, R. D. (2003). Application of the Breslow-Day test of trend in odds ratio "
        "heterogeneity to the detection of nonuniform DIF. Alberta Journal of Educational "
        "Research, 49, 231-243.",
    ),
)
