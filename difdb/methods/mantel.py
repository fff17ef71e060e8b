"""Mantel's (1963) test for polytomous items, with the standardized mean difference.

The difference is focal minus reference. The test is undefined unless some stratum holds both
groups and more than one response.
"""

import math

from difdb.methods.interface import DeclaredEstimates, Method
from difdb.methods.scores.each_item import Found, Strata, for_each_item
from difdb.methods.scores.matching_options import StrataOptions
from difdb.methods.scores.score_table import on_score_table
from difdb.methods.scores.shared_formulas import focal_excess, mean_difference, moments, size_class
from difdb.model.arrays import Floats
from difdb.model.statistics import Status
from difdb.numerics.chi_square import chi_square_tail
from difdb.numerics.compiling import lean_kernel

ESTIMATES: DeclaredEstimates = {"z": "item", "effect_in_sd": "item"}


class MantelOptions(StrataOptions):
    def describe(self) -> str:
        return f"Mantel's (1963) chi-square, without correction. {self.describe_matching()}"


@for_each_item("statistic", "df", "p_value", "effect", "effect_se", "effect_class", *ESTIMATES)
def _test_item(strata: Strata, found: Found) -> Status:
    excess = variance = 0.0
    for stratum in range(len(strata.counts)):
        _, _, own_excess, own_variance = focal_excess(
            strata.counts, strata.squared_weights, stratum
        )
        excess += own_excess
        variance += own_variance
    found.effect, error = mean_difference(strata, 0.0, 1.0)
    if not variance > 0:
        return Status.NO_USABLE_STRATA
    found.z = excess / math.sqrt(variance)
    found.statistic = found.z**2
    found.df = 1
    found.p_value = chi_square_tail(found.statistic, 1.0)
    found.effect_se = error
    found.effect_in_sd = found.effect / _pooled_sd(strata.counts)
    if not math.isnan(found.effect_in_sd):
        found.effect_class = size_class(found.effect_in_sd, 0.17, 0.25, found.p_value)
    return Status.OK


@lean_kernel
def _pooled_sd(counts: Floats) -> float:
    """The item's SD within groups."""
    within = df = 0.0
    for group in range(2):
        persons = points = squares = 0.0
        for stratum in range(len(counts)):
            own_persons, own_points, own_squares = moments(counts, stratum, group)
            persons += own_persons
            points += own_points
            squares += own_squares
        within += squares - points**2 / persons
        df += persons - 1
    return math.sqrt(within / df)


METHOD = Method(
    "mantel",
    "Mantel's test for ordered categories, with the standardized mean difference.",
    MantelOptions,
    on_score_table(_test_item),
    estimates=ESTIMATES,
    ordered=True,
    takes_weights=True,
    sources=(
        "Mantel, N. (1963). Chi-square tests with one degree of freedom: Extensions of the "
        "Mantel-Haenszel procedure. Journal of the American Statistical Association, 58, 690-700.",
    ),
)
