"""From the arrays that a method returns to the estimates that a study stores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets
from difdb.model.results import NO_GROUP, NO_ITEM, Estimates
from difdb.model.statistics import ESTIMATE_PARTS, EstimateKind, ItemStatistics, Status

# A larger value counts as infinite: the sums of its fourth powers would be.
_LARGEST = 1e60


def list_estimate(
    name: str, kind: EstimateKind, found: ItemStatistics, data: DataSets, group_count: int
) -> Estimates:
    """Give one estimate's values, with rows and positions counted within these data sets."""
    has_items, has_groups = kind in ("item", "item_group"), kind in ("group", "item_group")
    arrays = found.estimates if has_items else found.test_estimates
    given = {part: arrays.get(name + ending) for part, ending in ESTIMATE_PARTS.items()}
    if data.truth and name in data.truth.named:
        given["truth"] = data.truth.named[name]
    parts = {part: np.asarray(x, float) for part, x in given.items() if x is not None}

    groups = np.array([NO_GROUP])
    if has_groups:
        sizes = [
            x.shape[1] for part, x in parts.items() if part != "truth" and x.ndim > 1 + has_items
        ]
        groups = np.arange(0 if group_count in sizes else 1, group_count)
    sets, _, items = data.responses.shape
    positions = np.arange(1, items + 1) if has_items else np.array([NO_ITEM])
    shape = sets, len(groups), len(positions)
    values = {}
    for part in ESTIMATE_PARTS:
        try:
            values[part] = _spread(parts.get(part, np.array(np.nan)), kind, shape, group_count)
        except ValueError as error:
            raise InputError(
                f"{name!r} is an estimate of the kind {kind!r}, and its {part} has the shape "
                f"{parts[part].shape[1:]}. There are {group_count} groups and {items} items."
            ) from error

    listed = np.ones(shape, bool)
    if has_items:
        tested = _tested(found, groups)
        tests_no_items = ~tested.any(axis=(1, 2), keepdims=True)
        listed = ~np.isnan(values["value"]) | tested | tests_no_items
    row, group, item = np.nonzero(listed)
    flat = {part: each[listed] for part, each in values.items()}
    return Estimates(row, np.ones_like(row), groups[group], positions[item], flat)


def _spread(
    values: Floats, kind: EstimateKind, shape: tuple[int, int, int], group_count: int
) -> Floats:
    """Give [data set, group, item]. Values that lack an axis are the same all along it."""
    if values.ndim == 2 and kind in ("item", "item_group"):
        values = values[:, None, :]
    elif values.ndim >= 2 and kind in ("group", "item_group"):
        if values.shape[1] == group_count - 1:
            values = np.insert(values, 0, np.nan, axis=1)
        values = values[:, group_count - shape[1] :] if values.shape[1] == group_count else values
    values = values.reshape(*values.shape, *(1,) * (3 - values.ndim))
    return np.broadcast_to(np.where(np.abs(values) <= _LARGEST, values, np.nan), shape)


def _tested(found: ItemStatistics, groups: NDArray[Any]) -> Mask:
    """[data set, group, item]. An item that was left out on purpose lacks no estimate."""
    tested = np.stack([x.status != Status.NOT_TESTED for x in found.by_group or [found]], axis=1)
    if found.by_group and groups[0] == 1:
        return tested
    return np.asarray(tested.any(axis=1, keepdims=True))
