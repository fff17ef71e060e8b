"""What generated some data sets. Nothing here is worked out until it is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Indices, Mask
from difdb.model.items import ItemParameters, ItemSets, TrueDif


@dataclass(frozen=True, eq=False)
class Truth:
    """Wherever an array has an axis of groups, the reference group is first."""

    tests: ItemSets
    test_of: Indices
    """[data set]. Which of the tests it was drawn from."""
    items: slice
    """The positions of the data sets' form."""
    scale: float | None = None
    """D. None where no item response model is known."""
    ability_means: Floats | None = None
    ability_sds: Floats | None = None
    """[data set, group]. Of the distribution that the persons were drawn from, not the sample."""
    named: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The truths that an own generator names. Each has the data sets as its first axis."""
    hidden: Mapping[str, Floats] = field(default_factory=dict)
    """Covariates that methods do not see, such as latent classes, each [data set, person]."""

    @cached_property
    def dif(self) -> Mask:
        """[data set, group, item]. Whether the item differs from the reference group's."""
        return np.insert(self.effects.dif_type > 0, 0, False, axis=1)

    @cached_property
    def shifted(self) -> Mask:
        """[data set, group, item]. Whether the item differs from the test that all groups share.

        This is `dif`, unless the design puts DIF in the reference group too.
        """
        marks = self.tests.parameters.further.get("shifted")
        return self.dif if marks is None else self._take(marks) > 0

    @cached_property
    def effects(self) -> TrueDif:
        """Arrays are [data set, focal group, item]."""
        return self.tests.truth.map(self._take)

    @cached_property
    def parameters(self) -> ItemParameters:
        """Arrays are [data set, group, item], on the design's metric: D a (theta - b)."""
        return self.tests.parameters.map(self._take)

    @cached_property
    def slopes(self) -> Floats:
        """[data set, group, item], for the logit slope * theta + intercept. NaN if unknown."""
        return (self.scale or np.nan) * self.parameters.a

    @cached_property
    def intercepts(self) -> Floats:
        """[data set, group, item]. For a polytomous item, the mean over its steps."""
        a, b = self.parameters.a, self.parameters.b
        return -(self.scale or np.nan) * np.where(a == 0, 1, a) * b

    def select(self, sets: Indices | slice) -> "Truth":
        return replace(
            self,
            test_of=self.test_of[sets],
            ability_means=None if self.ability_means is None else self.ability_means[sets],
            ability_sds=None if self.ability_sds is None else self.ability_sds[sets],
            named={name: values[sets] for name, values in self.named.items()},
            hidden={name: values[sets] for name, values in self.hidden.items()},
        )

    def of_groups(self, numbers: Sequence[int], persons: Indices) -> "Truth":
        """Keep some groups, of which the reference group is the first, and their persons."""
        groups = np.array(numbers)
        tests = replace(
            self.tests,
            parameters=self.tests.parameters.map(lambda values: values[:, groups]),
            truth=self.tests.truth.map(lambda values: values[:, groups[1:] - 1]),
        )
        return replace(
            self,
            tests=tests,
            ability_means=None if self.ability_means is None else self.ability_means[:, groups],
            ability_sds=None if self.ability_sds is None else self.ability_sds[:, groups],
            hidden={name: values[:, persons] for name, values in self.hidden.items()},
        )

    def _take(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[self.test_of, :, self.items]
