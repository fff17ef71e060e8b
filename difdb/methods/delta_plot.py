"""Angoff's delta plot: items that lie far from the major axis of the groups' difficulties.

The distance is negative against the focal group. It is undefined without three anchors whose
difficulties rise together in the two groups.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from difdb.methods.combining import withhold
from difdb.methods.interface import DeclaredEstimates, Method, once
from difdb.methods.options import AnchorOptions, refuse_idle
from difdb.methods.scores.score_table import count_unmatched
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status

# Distances below this are rounding error, however small their spread.
_NEGLIGIBLE = 1e-6

ESTIMATES: DeclaredEstimates = {
    "delta_reference": "item",
    "delta_focal": "item",
    "axis_intercept": "test",
    "axis_slope": "test",
    "threshold": "test",
}


class DeltaPlotOptions(AnchorOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"threshold": 1.5}

    threshold: Annotated[float, Field(gt=0)] | Literal["normal"] = Field(
        default="normal",
        description="The distance that flags an item; normal takes it from the distances' spread.",
    )
    threshold_alpha: float = Field(
        default=0.05, gt=0, lt=1, description="The level of the normal threshold."
    )

    @model_validator(mode="after")
    def _check_threshold(self) -> Self:
        normal = self.threshold == "normal"
        refuse_idle(self, "threshold_alpha", used=normal, needs="threshold is normal")
        refuse_idle(self, "purify_alpha", used=False, needs="the method has a p-value")
        return self

    def describe(self) -> str:
        if self.threshold == "normal":
            return (
                "Angoff's delta plot, with Magis and Facon's (2012) normal threshold at a level "
                f"of {self.threshold_alpha:g}."
            )
        return f"Angoff's delta plot, with a fixed threshold of {self.threshold:g}."

    def sources(self) -> tuple[str, ...]:
        if self.threshold != "normal":
            return super().sources()
        return (
            *super().sources(),
            "Magis, D., & Facon, B. (2012). Angoff's delta method revisited: Improving DIF "
            "detection under small samples. British Journal of Mathematical and Statistical "
            "Psychology, 65(2), 302-321.",
        )


def _test(data: DataSets, options: DeltaPlotOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    from scipy.special import ndtri  # slow to import, and not needed to read the options

    counts, persons, status = once(data.shared, "unmatched", lambda: count_unmatched(data))
    wrong = counts[:, :, 0] / np.maximum(counts.sum(axis=2), 1)
    deltas = 13 + 4 * ndtri(wrong.clip(0.001, 0.999))
    reference, focal = deltas[:, 0], deltas[:, 1]
    usable = status == Status.OK

    intercept, slope, sd = _major_axis(reference, focal, anchors & usable)
    distance = (intercept + slope * reference - focal) / np.hypot(1.0, slope)
    if options.threshold == "normal":
        threshold = np.maximum(-ndtri(options.threshold_alpha / 2) * sd, _NEGLIGIBLE)
    else:
        threshold = np.full_like(sd, max(options.threshold, _NEGLIGIBLE))

    by_item = np.ones_like(distance)
    estimates = {
        "delta_reference": reference,
        "delta_focal": focal,
        "axis_intercept": intercept * by_item,
        "axis_slope": slope * by_item,
        "threshold": threshold * by_item,
    }
    decision = (np.abs(distance) > threshold) * by_item
    found = ItemStatistics(
        status, distance, effect=distance, decision=decision, estimates=estimates
    )
    found = withhold(found, ~usable | np.isnan(slope), Status.NOT_IDENTIFIED)
    status = np.where(usable, found.status, status)
    return replace(found, status=status, estimates={**found.estimates, "persons": persons})


def _major_axis(x: Floats, y: Floats, used: Mask) -> tuple[Floats, Floats, Floats]:
    """Give each data set's intercept and slope, and the SD of the used items' distances."""

    def total(values: Any) -> Any:
        return (values * used).sum(axis=1, keepdims=True)

    with np.errstate(divide="ignore", invalid="ignore"):
        count = total(1.0)
        mean_x, mean_y = total(x) / count, total(y) / count
        x, y = x - mean_x, y - mean_y
        xx, yy, xy = total(x * x), total(y * y), total(x * y)
        gap = np.hypot(yy - xx, 2 * xy)
        slope = np.where((count >= 3) & (xy >= _NEGLIGIBLE), (yy - xx + gap) / (2 * xy), np.nan)
        minor_variance = np.maximum(xx + yy - gap, 0) / (2 * (count - 1))
        return mean_y - slope * mean_x, slope, np.sqrt(minor_variance)


METHOD = Method(
    "delta_plot",
    "Angoff's distance from the major axis of the groups' item difficulties.",
    DeltaPlotOptions,
    _test,
    estimates=ESTIMATES,
    has_p_value=False,
    sources=(
        "Angoff, W. H., & Ford, S. F. (1973). Item-race interaction on a test of scholastic "
        "aptitude. Journal of Educational Measurement, 10(2), 95-106.",
    ),
)
