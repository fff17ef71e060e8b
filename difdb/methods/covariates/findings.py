"""A batch's results, collected one data set at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from difdb.model.arrays import Floats, Indices
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics


class Findings:
    """An array is made, full of NaN, when it is first named."""

    def __init__(self, data: DataSets, of_items: Sequence[str]) -> None:
        sets, _, items = data.responses.shape
        self.status = np.zeros((sets, items), np.uint8)
        self._focal_groups = int(data.groups.max())
        self._of_items: dict[str, Floats] = {}
        self._of_test: dict[str, Floats] = {}
        for name in of_items:
            self.of_items(name)

    def of_items(self, name: str, *, by_group: bool = False) -> Floats:
        """Give the array to fill in: [data set, item], or [data set, focal group, item]."""
        if name not in self._of_items:
            sets, items = self.status.shape
            shape = (sets, self._focal_groups, items) if by_group else (sets, items)
            self._of_items[name] = np.full(shape, np.nan)
        return self._of_items[name]

    def of_test(self, name: str, *, by_group: bool = False) -> Floats:
        """Likewise [data set], or [data set, focal group]."""
        if name not in self._of_test:
            shape = (len(self.status), self._focal_groups) if by_group else len(self.status)
            self._of_test[name] = np.full(shape, np.nan)
        return self._of_test[name]

    def record(self, each: int, items: int | Indices, **values: float | Floats) -> None:
        for name, value in values.items():
            self.of_items(name)[each, items] = value

    def statistics(self, notes: tuple[str, ...]) -> ItemStatistics:
        found = ItemStatistics.of(self.status, self._of_items, notes)
        return replace(found, test_estimates=self._of_test)
