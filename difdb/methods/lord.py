"""Lord's (1980) chi-square for the differences in an item's slope and intercepts or thresholds.

In a small group b = -d / a is far from normal, and d is not. The 1PL has no slope to test.
With several focal groups, each is linked to the reference group and all differences are tested
at once (Kim, Cohen and Park, 1995).
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from difdb.irt.item_estimates import ItemEstimates
from difdb.methods.calibrations.model_options import LinkingOptions, check_model
from difdb.methods.calibrations.separate_fits import LINKED_ESTIMATES, compare_linked, differences
from difdb.methods.interface import Method
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics
from difdb.numerics.chi_square import chi_square_tails


class LordOptions(LinkingOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"compare": "thresholds"}

    compare: Literal["intercepts", "thresholds"] = Field(
        default="intercepts",
        description="What is compared beside the slope a: the intercepts -ab, or the thresholds b.",
    )

    def describe(self) -> str:
        graded = ""
        if self.compare == "intercepts":
            graded = "; for a graded item, their mean and the logarithms of their gaps"
        return (
            f"Lord's chi-square on the differences in an item's slope and {self.compare} "
            f"({self.compare} alone under the one-parameter model{graded}). "
            f"{self.describe_calibration()}"
        )


def _test(data: DataSets, options: LordOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    def test_items(
        linked: ItemEstimates, groups: Mask, with_slope: bool, z: Floats
    ) -> dict[str, Floats]:
        compared = linked
        if options.compare == "intercepts":
            compared = linked.with_intercepts().with_log_gaps()
        statistic, df = chi_square(compared, groups, with_slope=with_slope)
        return {"statistic": statistic, "df": df, "p_value": chi_square_tails(statistic, df)}

    return compare_linked(data, options, anchors, test_items, ("statistic", "df", "p_value"))


def chi_square(linked: ItemEstimates, groups: Mask, *, with_slope: bool) -> tuple[Floats, Floats]:
    """Give each item's Wald statistic, NaN if its covariance is singular, and its df."""
    difference, covariance, df = differences(linked, groups, with_slope=with_slope)
    singular = np.linalg.slogdet(covariance).sign == 0
    covariance[singular], difference[singular] = np.eye(difference.shape[1]), np.nan
    weighted = np.linalg.solve(covariance, difference[..., None])[..., 0]
    return np.maximum((difference * weighted).sum(axis=1), 0), df


METHOD = Method(
    "lord",
    "Lord's chi-square on the linked item parameters of two or more groups.",
    LordOptions,
    _test,
    sources=(
        "Lord, F. M. (1980). Applications of item response theory to practical testing problems. "
        "Lawrence Erlbaum.",
        "Kim, S.-H., Cohen, A. S., & Park, T.-H. (1995). Detection of differential item "
        "functioning in multiple groups. Journal of Educational Measurement, 32, 261-276.",
    ),
    estimates=LINKED_ESTIMATES,
    ordered=True,
    many_groups=True,
    check=check_model,
)
