"""Raju's (1988) z: the area between the groups' linked curves, over its standard error.

The area is a far from linear function of the estimates, so in a small group its delta-method error
is smallest just when the focal slope is overestimated. By default the gap between the curves is
expanded about the reference curve, in slope and intercepts. The signed z is then normal.

The unsigned area is never negative, and its z is not. Scale the item's k differences so that their
errors are independent and standard normal. Their squared length is then chi-square on k df, and
their direction is uniform and independent of it. The area grows in proportion to the length, so
z is the length times the cosine between the direction and the area's gradient there. A tail of z
is therefore the mean, over directions, of a tail of chi-square.
"""

from collections.abc import Mapping
from dataclasses import replace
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
from difdb.numerics.chi_square import chi_square_tail, chi_square_tails
from difdb.numerics.compiling import summing_kernel
from difdb.numerics.directions import directions
from difdb.numerics.products import dot

_POINTS = 64
_REACH = 8.0  # in logits beyond the outer thresholds, where the curves have all but met


class RajuOptions(LinkingOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"z": "delta"}

    z: Literal["linearized", "delta"] = Field(
        default="linearized",
        description="Test the area to first order, or the area itself over its delta-method error.",
    )

    def describe(self) -> str:
        form = "over its delta-method error"
        if self.z == "linearized":
            form = "taken to first order in slope and intercepts about the reference curve"
        distribution = "the normal distribution"
        if self.z == "linearized" and self.area == "unsigned":
            distribution = "its own large-sample null distribution"
        return (
            f"Raju's z for the {self.area} area, {form}, and referred to {distribution}. "
            f"{self.describe_calibration()}"
        )


def _test(data: DataSets, options: RajuOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    def test_items(
        linked: ItemEstimates, groups: Mask, with_slope: bool, z: Floats
    ) -> dict[str, Floats]:
        if options.z == "linearized" and with_slope:  # with equal slopes the area is linear
            difference, covariance, _ = differences(
                linked.with_intercepts(), groups, with_slope=True
            )
            z, p_value = linearized_test(linked, difference, covariance, options.area)
            return {"statistic": z, "p_value": p_value}
        return {"statistic": z, "p_value": chi_square_tails(z**2, 1)}

    return compare_linked(data, options, anchors, test_items, ("statistic", "p_value"))


def linearized_test(
    linked: ItemEstimates, difference: Floats, covariance: Floats, kind: str
) -> tuple[Floats, Floats]:
    """Give z and its p-value, from [item, parameter] differences in slope and intercepts."""
    rates = _gap_rates(linked)
    z, p_values = np.empty(len(difference)), np.empty(len(difference))
    counts = 1 + linked.steps.sum(axis=1)
    for count in np.unique(counts).tolist():
        items = counts == count
        variances, axes = np.linalg.eigh(covariance[items, :count, :count])
        sds = np.sqrt(np.abs(variances))
        standardized = np.einsum("jv,jvw->jw", difference[items, :count], axes) / sds
        gaps = np.einsum("qjv,jvw,jw->jwq", rates[:, items, :count], axes, sds, order="C")
        if kind == "signed":
            gradient = gaps.sum(axis=2)
            z[items] = -(gradient * standardized).sum(axis=1) / np.linalg.norm(gradient, axis=1)
            p_values[items] = chi_square_tails(z[items] ** 2, 1)
        else:
            z[items], p_values[items] = _unsigned_tests(standardized, gaps, directions(count))
    return z, p_values


def _gap_rates(linked: ItemEstimates) -> Floats:
    """Give [point, item, parameter]: the reference curve's derivatives by a and each intercept."""
    reference = replace(linked, parameters=linked.parameters[:1])
    a, b = reference.a[0], reference.b[0]
    reach = _REACH / np.abs(a[:, 0])
    lowest = np.where(reference.steps, b, np.inf).min(axis=1) - reach
    highest = np.where(reference.steps, b, -np.inf).max(axis=1) + reach
    theta = np.linspace(lowest, highest, _POINTS)
    by_intercepts = reference.score_derivatives(theta)[:, 0, :, 1:] / -a
    by_slope = by_intercepts.sum(axis=2) * theta
    return np.concatenate([by_slope[..., None], by_intercepts], axis=2)


@summing_kernel
def _unsigned_z(differences: Floats, gaps: Floats, sides: Floats) -> float:
    """`gaps` is [difference, point]: the gap between the curves that one unit of each makes."""
    for q in range(len(sides)):
        sides[q] = 0.0
    for k in range(len(differences)):
        for q in range(len(sides)):
            sides[q] += differences[k] * gaps[k, q]
    for q in range(len(sides)):
        sides[q] = 1.0 if sides[q] > 0 else -1.0
    area = variance = 0.0
    for k in range(len(differences)):
        gradient = dot(sides, gaps[k])
        area += gradient * differences[k]
        variance += gradient * gradient
    return float(area / np.sqrt(variance))


@summing_kernel
def _unsigned_tests(differences: Floats, gaps: Floats, ways: Floats) -> tuple[Floats, Floats]:
    items, count, points = gaps.shape
    z, p_values, sides = np.empty(items), np.zeros(items), np.empty(points)
    for item in range(items):
        z[item] = _unsigned_z(differences[item], gaps[item], sides)
        for row in range(len(ways)):
            cosine = _unsigned_z(ways[row], gaps[item], sides)
            p_values[item] += chi_square_tail((z[item] / cosine) ** 2, float(count))
        p_values[item] /= len(ways)
    return z, p_values


METHOD = Method(
    "raju",
    "Raju's z for the area between the groups' linked item curves.",
    RajuOptions,
    _test,
    sources=(
        "Raju, N. S. (1988). The area between two item characteristic curves. Psychometrika, "
        "53(4), 495-502.",
        "Raju, N. S. (1990). Determining the significance of estimated signed and unsigned areas "
        "between two item response functions. Applied Psychological Measurement, 14(2), 197-207.",
    ),
    estimates=LINKED_ESTIMATES,
    ordered=True,
    check=check_model,
)
