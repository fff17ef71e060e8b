"""Angoff's delta plot: items that lie far from the major axis of the groups' difficulties."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from difdb.compiled import kernel
from difdb.methods.interface import once
from difdb.methods.scores import DeltaPlotOptions, results
from difdb.methods.scores.tables import unmatched_table
from difdb.records.arrays import Floats, Mask
from difdb.records.datasets import DataSets
from difdb.records.statistics import ItemStatistics

_DETAILS = (
    "decision",
    "delta_reference",
    "delta_focal",
    "axis_intercept",
    "axis_slope",
    "threshold",
)
# Distances below this are rounding error, however small their spread.
_NEGLIGIBLE = 1e-6


def delta_plot(
    data: DataSets, options: DeltaPlotOptions, anchors: Mask, tested: Mask
) -> ItemStatistics:
    """The distance from the anchors' major axis, negative against the focal group.

    Undefined without three anchors whose difficulties rise together in the two groups.
    """
    table = once(data.shared, "unmatched table", lambda: unmatched_table(data))
    fails, passes = table.counts[:, :, 0, 0, 0], table.counts[:, :, 0, 0, 1]
    deltas = 13 + 4 * ndtri((fails / np.maximum(fails + passes, 1)).clip(0.001, 0.999))
    if options.threshold == "normal":
        threshold = 0.0, -float(ndtri(options.threshold_alpha / 2))
    else:
        threshold = options.threshold, 0.0
    lacks = ("df", "p_value", "effect_se", "effect_class")
    found = table.run(
        _test, deltas, table.status, anchors, threshold, lacks=lacks, details=_DETAILS
    )
    details = dict(found.details)
    return replace(found, decision=details.pop("decision"), details=details)


@kernel
def _major_axis(deltas: Floats, screened: Floats, anchors: Mask) -> tuple[float, float, float]:
    """Give the intercept, the slope, and the SD of the anchors' distances."""
    count = x = y = xx = yy = xy = 0.0
    for item in range(len(anchors)):
        if anchors[item] and screened[item] == results.OK:
            reference, focal = deltas[0, item] - 13, deltas[1, item] - 13
            count, x, y = count + 1, x + reference, y + focal
            xx, yy, xy = xx + reference * reference, yy + focal * focal, xy + reference * focal
    xx, yy, xy = xx - x * x / count, yy - y * y / count, xy - x * y / count
    if count < 3 or xy < _NEGLIGIBLE:
        return np.nan, np.nan, np.nan
    gap = math.hypot(yy - xx, 2 * xy)
    slope = (yy - xx + gap) / (2 * xy)
    minor_variance = max(xx + yy - gap, 0.0) / (2 * (count - 1))
    return 13 + y / count - slope * (13 + x / count), slope, math.sqrt(minor_variance)


@kernel
def _test(
    deltas: Floats, screened: Floats, anchors: Mask, threshold: tuple[float, float], values: Floats
) -> None:
    """`threshold` is a distance plus a number of SDs."""
    for data_set in range(len(deltas)):
        intercept, slope, sd = _major_axis(deltas[data_set], screened[data_set], anchors[data_set])
        limit = max(threshold[0] + threshold[1] * sd, _NEGLIGIBLE)
        for item in range(anchors.shape[1]):
            if np.isnan(slope):
                values[results.STATUS, data_set, item] = results.NOT_IDENTIFIED
                continue
            reference, focal = deltas[data_set, 0, item], deltas[data_set, 1, item]
            distance = (intercept + slope * reference - focal) / math.hypot(1.0, slope)
            values[results.STATUS, data_set, item] = results.OK
            values[results.STATISTIC, data_set, item] = distance
            values[results.EFFECT, data_set, item] = distance
            details = 1.0 * (abs(distance) > limit), reference, focal, intercept, slope, limit
            for row in range(len(details)):
                values[results.DETAILS + row, data_set, item] = details[row]
