"""Crossing SIBTEST, with the chi-square of Chalmers (2018).

Beta is the unsigned difference of SIBTEST's betas on the two sides of the crossing.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from difdb.methods.interface import DeclaredEstimates, Method
from difdb.methods.scores.each_item import Found, Strata, for_each_item
from difdb.methods.scores.samples import MatchedSample
from difdb.methods.scores.score_table import on_score_table
from difdb.methods.sibtest import (
    Comparisons,
    Rules,
    SibtestOptions,
    add_strata,
    check_guessing,
    compare_groups,
    run_with_rules,
    why_untested,
)
from difdb.model.arrays import Floats
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tail
from difdb.numerics.compiling import kernel

ESTIMATES: DeclaredEstimates = {"strata": "item", "crossing": "item"}


class CrossingSibtestOptions(SibtestOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"df": "sides"}

    df: Literal["two", "sides"] = Field(
        default="two",
        description="Always 2 df, or one for each side of the crossing that has strata, which "
        "flags too often as the same data choose the crossing.",
    )

    def describe(self) -> str:
        df = "2 df" if self.df == "two" else "1 df for each side of the crossing"
        return f"Crossing SIBTEST (Chalmers, 2018) on {df}, {self.describe_form()}"


@for_each_item("statistic", "df", "p_value", "effect", "effect_se", *ESTIMATES)
def _test_item(strata: Strata, found: Found, rules: Rules, two_df: bool) -> Status:
    compared = compare_groups(strata, rules)
    found.strata = np.count_nonzero(compared.weights)
    found.crossing = _find_crossing(compared, strata.scores)
    low, low_variance = add_strata(compared, strata.scores, -math.inf, found.crossing)
    high, high_variance = add_strata(compared, strata.scores, found.crossing, math.inf)
    statistic = sides = 0.0
    for beta, variance in (low, low_variance), (high, high_variance):
        if variance > 0:
            statistic += beta**2 / variance
            sides += 1
    if sides == 0:
        return why_untested(strata, rules)
    found.effect = abs(low - high)
    found.effect_se = math.sqrt(low_variance + high_variance)
    found.statistic = statistic
    found.df = 2.0 if two_df else sides
    found.p_value = chi_square_tail(statistic, found.df)
    return Status.OK


@kernel
def _find_crossing(compared: Comparisons, scores: Floats) -> float:
    """The root of the weighted line through the differences; infinite if it has none."""
    weights = x = y = xx = xy = 0.0
    for stratum in range(len(scores)):
        weight, score = compared.line_weights[stratum], scores[stratum]
        weights += weight
        x += weight * score
        y += weight * compared.differences[stratum]
        xx += weight * score**2
        xy += weight * score * compared.differences[stratum]
    spread = weights * xx - x * x
    slope = (weights * xy - x * y) / spread
    if spread > 1e-12 * x * x and abs(slope) > 1e-10:
        return (x - y / slope) / weights
    return math.inf


@on_score_table
def _test(sample: MatchedSample, options: CrossingSibtestOptions) -> ItemStatistics:
    return run_with_rules(_test_item, sample, options, options.df == "two")


METHOD = Method(
    "crossing_sibtest",
    "SIBTEST on each side of the score where the groups cross, with Chalmers's chi-square.",
    CrossingSibtestOptions,
    _test,
    estimates=ESTIMATES,
    ordered=True,
    check=check_guessing,
    sources=(
        "Chalmers, R. P. (2018). Improving the crossing-SIBTEST statistic for detecting "
        "non-uniform DIF. Psychometrika, 83(2), 376-386.",
        "Li, H.-H., & Stout, W. (1996). A new procedure for detection of crossing DIF. "
        "Psychometrika, 61, 647-677.",
    ),
)
