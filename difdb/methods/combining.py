"""Putting the statistics of batches together, and withholding some."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Mask
from difdb.model.statistics import VALUE_FIELDS, ItemStatistics, Status


def combine(parts: Sequence[ItemStatistics], join: Callable[..., NDArray[Any]]) -> ItemStatistics:
    """Make each array by calling `join` with that array of every part. Data sets are axis 0."""

    def join_named(arrays: Sequence[Mapping[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
        # A user's method may give a standard error for some data sets only.
        shapes = {name: x.shape[1:] for each in arrays for name, x in each.items()}
        joined = {}
        for name, shape in shapes.items():
            own = [
                each[name] if name in each else np.full((len(part.status), *shape), np.nan)
                for part, each in zip(parts, arrays, strict=True)
            ]
            joined[name] = join(*own)
        return joined

    fields: dict[str, Any] = join_named([_tests_of(part) for part in parts])
    by_group = zip(*(part.by_group for part in parts), strict=True)
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    return ItemStatistics(
        **fields,
        estimates=join_named([part.estimates for part in parts]),
        test_estimates=join_named([part.test_estimates for part in parts]),
        by_group=tuple(combine(of_group, join) for of_group in by_group),
        notes=tuple(notes),
    )


def _tests_of(statistics: ItemStatistics) -> dict[str, NDArray[Any]]:
    arrays = {name: getattr(statistics, name) for name in ("status", *VALUE_FIELDS)}
    return {name: array for name, array in arrays.items() if array is not None}


def concatenate(parts: Sequence[ItemStatistics]) -> ItemStatistics:
    """Join the statistics of successive batches."""
    return combine(parts, lambda *arrays: np.concatenate(arrays))


def withhold(statistics: ItemStatistics, where: Mask, status: Status) -> ItemStatistics:
    """Blank the values at `where`, which broadcasts to [data set, item], and say why."""
    if not where.any():
        return statistics
    where = np.broadcast_to(where, statistics.status.shape)

    def blank(values: NDArray[Any]) -> NDArray[Any]:
        return np.where(where[:, None] if values.ndim == 3 else where, np.nan, values)

    fields: dict[str, Any] = {name: blank(each) for name, each in _tests_of(statistics).items()}
    fields["status"] = np.where(where, np.uint8(status), statistics.status)
    return replace(
        statistics,
        **fields,
        estimates={name: blank(values) for name, values in statistics.estimates.items()},
        by_group=tuple(withhold(each, where, status) for each in statistics.by_group),
    )
