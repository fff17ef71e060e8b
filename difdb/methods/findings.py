"""A batch's results, collected one data set at a time."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from difdb.methods.interface import DeclaredEstimates, Estimate
from difdb.model.arrays import Floats, Indices, Integers
from difdb.model.datasets import DataSets
from difdb.model.statistics import EstimateKind, ItemStatistics


class Findings:
    """An array is made, full of NaN, when it is first named."""

    def __init__(self, data: DataSets, of_items: Sequence[str]) -> None:
        sets, _, items = data.responses.shape
        focal = max(int(data.groups.max()), 1)
        self._shapes = {
            "test": (sets,),
            "group": (sets, focal),
            "item": (sets, items),
            "item_group": (sets, focal, items),
        }
        self.status = np.zeros((sets, items), np.uint8)
        self.values: dict[str, Floats] = {}
        """Those of items, and of items in focal groups."""
        self._of_test: dict[str, Floats] = {}
        for name in of_items:
            self.array(name, "item")

    def array(self, name: str, kind: EstimateKind) -> Floats:
        """Give the array to fill in. Its first axis is the data set."""
        place = self._of_test if kind in ("test", "group") else self.values
        if name not in place:
            place[name] = np.full(self._shapes[kind], np.nan)
        return place[name]

    def declare(self, estimates: DeclaredEstimates, with_errors: Collection[str]) -> None:
        for name, estimate in estimates.items():
            assert isinstance(estimate, Estimate)
            self.array(name, estimate.kind)
            if name in with_errors:
                self.array(f"{name}_se", estimate.kind)

    def record(self, each: int, items: int | Indices | Integers, **values: float | Floats) -> None:
        for name, value in values.items():
            self.array(name, "item")[each][..., items] = value

    def record_of_groups(self, each: int, **values: Floats) -> None:
        for name, value in values.items():
            self.array(name, "group")[each] = value

    def statistics(self, notes: tuple[str, ...] = ()) -> ItemStatistics:
        if np.isnan(self.values["statistic"]).all():
            notes = ()  # they tell what was fitted, and nothing was
        found = ItemStatistics.of(self.status, self.values, notes)
        return replace(found, test_estimates=self._of_test)
