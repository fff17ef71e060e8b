"""The common cumulative odds ratio of Liu and Agresti (1996).

ln alpha is positive against the focal group. Its Wald test is undefined if alpha is 0 or infinite.
"""

import math

from difdb.methods.interface import DeclaredEstimates, Method
from difdb.methods.scores.each_item import FOCAL, REFERENCE, Found, Strata, for_each_item
from difdb.methods.scores.matching_options import StrataOptions
from difdb.methods.scores.score_table import on_score_table
from difdb.methods.scores.shared_formulas import ets_class, moments, odds_ratio_status
from difdb.model.arrays import Floats
from difdb.model.statistics import Status
from difdb.numerics.chi_square import chi_square_tail
from difdb.numerics.compiling import lean_kernel

ESTIMATES: DeclaredEstimates = {"alpha": "item"}


class LiuAgrestiOptions(StrataOptions):
    def describe(self) -> str:
        return (
            "The Wald test of Liu and Agresti's (1996) cumulative odds ratio. "
            f"{self.describe_matching()}"
        )


@for_each_item("statistic", "df", "p_value", "effect", "effect_se", "effect_class", *ESTIMATES)
def _test_item(strata: Strata, found: Found) -> Status:
    r, s, _ = _add_strata(strata.counts, 1.0)
    status = odds_ratio_status(r, s)
    if status != Status.OK:
        return status
    found.alpha = r / s
    found.effect = math.log(found.alpha)
    found.effect_se = math.sqrt(_add_strata(strata.counts, found.alpha)[2]) / r
    found.statistic = (found.effect / found.effect_se) ** 2
    found.df = 1
    found.p_value = chi_square_tail(found.statistic, 1.0)
    found.effect_class = ets_class(2.35 * found.effect, 2.35 * found.effect_se, found.p_value)
    return status


@lean_kernel
def _add_strata(counts: Floats, alpha: float) -> tuple[float, float, float]:
    """Give r and s, whose ratio is alpha, and the variance of r - alpha s at the given alpha."""
    r = s = variance = 0.0
    for stratum in range(len(counts)):
        reference = moments(counts, stratum, REFERENCE)[0]
        focal = moments(counts, stratum, FOCAL)[0]
        if reference == 0 or focal == 0:
            continue
        per_person = 1 / (reference + focal)
        # Persons at or below a cut, and twice the sum of those at the earlier cuts, with which
        # this one covaries
        low_reference = low_focal = earlier_reference = earlier_focal = 0.0
        for category in range(counts.shape[2] - 1):
            low_reference += counts[stratum, REFERENCE, category]
            low_focal += counts[stratum, FOCAL, category]
            high_reference, high_focal = reference - low_reference, focal - low_focal
            r += low_focal * high_reference * per_person
            s += high_focal * low_reference * per_person
            one = high_focal * (earlier_reference + low_reference)
            one *= alpha * (high_reference + alpha * low_reference)
            other = high_reference * (earlier_focal + low_focal) * (alpha * high_focal + low_focal)
            variance += (one + other) * per_person**2
            earlier_reference += 2 * low_reference
            earlier_focal += 2 * low_focal
    return r, s, variance


METHOD = Method(
    "liu_agresti",
    "The common cumulative odds ratio for ordered categories.",
    LiuAgrestiOptions,
    on_score_table(_test_item),
    estimates=ESTIMATES,
    ordered=True,
    sources=(
        "Liu, I., & Agresti, A. (1996). Mantel-Haenszel-type inference for cumulative odds ratios"
        " with a stratified ordinal response. Biometrics, 52(4), 1223-1234.",
    ),
)
