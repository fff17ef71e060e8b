"""The standardization procedure (Dorans and Kulick, 1986).

P-DIF is focal minus reference. It is undefined unless some stratum holds both groups and both
responses.
"""

from typing import Literal

from pydantic import Field

from difdb.methods.interface import Method
from difdb.methods.scores.each_item import Found, Strata, for_each_item
from difdb.methods.scores.matching_options import StrataOptions
from difdb.methods.scores.samples import MatchedSample
from difdb.methods.scores.score_table import on_score_table
from difdb.methods.scores.shared_formulas import mean_difference, size_class
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tail


class StandardizationOptions(StrataOptions):
    weights: Literal["focal", "reference", "total"] = Field(
        default="focal", description="Whose counts weigh the strata."
    )

    def describe(self) -> str:
        return (
            f"The standardized P-DIF (Dorans and Kulick, 1986), with {self.weights} weights, over "
            f"its standard error without DIF. {self.describe_matching()}"
        )


@for_each_item("statistic", "p_value", "effect", "effect_se", "effect_class")
def _test_item(
    strata: Strata, found: Found, reference_weight: float, focal_weight: float
) -> Status:
    difference, error = mean_difference(strata, reference_weight, focal_weight)
    found.effect = difference
    if not error > 0:
        return Status.NO_USABLE_STRATA
    found.effect_se = error
    found.statistic = difference / error
    found.p_value = chi_square_tail(found.statistic**2, 1.0)
    found.effect_class = size_class(difference, 0.05, 0.10, 0.0)  # these go by size alone
    return Status.OK


@on_score_table
def _test(sample: MatchedSample, options: StandardizationOptions) -> ItemStatistics:
    reference_weight = 0.0 if options.weights == "focal" else 1.0
    focal_weight = 0.0 if options.weights == "reference" else 1.0
    return _test_item(sample, options, reference_weight, focal_weight)


METHOD = Method(
    "standardization",
    "The weighted difference in proportions right, P-DIF.",
    StandardizationOptions,
    _test,
    takes_weights=True,
    sources=(
        "Dorans, N. J., & Kulick, E. (1986). Demonstrating the utility of the standardization "
        "approach to assessing unexpected differential item performance on the Scholastic "
        "Aptitude Test. Journal of Educational Measurement, 23, 355-368.",
    ),
)
