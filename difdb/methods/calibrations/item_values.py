"""The estimates that the IRT methods share."""

from collections.abc import Callable
from functools import partial

import numpy as np

from difdb.irt.item_estimates import ItemEstimates
from difdb.methods.findings import Findings
from difdb.methods.interface import DeclaredEstimates, Estimate, Options
from difdb.model.arrays import Floats, Integers
from difdb.model.datasets import DataSets


def true_focal_means(data: DataSets, options: Options) -> Floats | None:
    """Give [data set, focal group], on the scale where the reference group is standard."""
    truth = data.truth
    if truth is None or truth.ability_means is None or truth.ability_sds is None:
        return None
    return (truth.ability_means[:, 1:] - truth.ability_means[:, :1]) / truth.ability_sds[:, :1]


def true_focal_sds(data: DataSets, options: Options) -> Floats | None:
    if data.truth is None or (sds := data.truth.ability_sds) is None:
        return None
    return sds[:, 1:] / sds[:, :1]


def _true_parameters(
    name: str, groups: int | slice, data: DataSets, options: Options
) -> Floats | None:
    truth = data.truth
    if truth is None or truth.ability_means is None or truth.ability_sds is None:
        return None
    mean, sd = truth.ability_means[:, :1, None], truth.ability_sds[:, :1, None]
    values = truth.slopes * sd if name == "a" else (truth.parameters.b - mean) / sd
    return np.asarray(values[:, groups])


def _truth(name: str, groups: int | slice) -> Callable[[DataSets, Options], Floats | None]:
    return partial(_true_parameters, name, groups)


IMPACT: DeclaredEstimates = {
    "focal_mean": Estimate("group", true_focal_means, "Mean ability, on the reference scale."),
    "focal_sd": Estimate("group", true_focal_sds, "The SD of ability, on the reference scale."),
}
LINK: DeclaredEstimates = {
    "link_slope": Estimate("group", true_focal_sds, "A of the link A theta + B: the group's SD."),
    "link_intercept": Estimate("group", true_focal_means, "B of that link: the group's mean."),
}
PARAMETERS: DeclaredEstimates = {
    "a_reference": Estimate("item", _truth("a", 0), "The logistic slope in the reference group."),
    "a_focal": Estimate("item_group", _truth("a", slice(1, None)), "The same in a focal group."),
    "b_reference": Estimate("item", _truth("b", 0), "The mean threshold in the reference group."),
    "b_focal": Estimate("item_group", _truth("b", slice(1, None)), "The same in a focal group."),
}


def record_parameters(
    found: Findings, each: int, items: Integers, a: Floats, b: Floats, suffix: str = ""
) -> None:
    """Record [group, item] slopes and mean thresholds, or with `_se` their errors."""
    names = [name + suffix for name in PARAMETERS]
    found.record(each, items, **dict(zip(names, (a[0], a[1:], b[0], b[1:]), strict=True)))


def mean_thresholds(estimates: ItemEstimates) -> Floats:
    """Give [group, item]."""
    return np.asarray((estimates.b * estimates.steps).sum(axis=2) / estimates.steps.sum(axis=1))


def largest(areas: Floats) -> tuple[Integers, Integers]:
    """Give the place of each item's area that is largest in size, among [focal group, item]."""
    return np.fmax(np.abs(areas), -1).argmax(axis=0), np.arange(areas.shape[1])
