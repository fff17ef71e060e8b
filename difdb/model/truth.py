"""What generated some data sets. Nothing here is worked out until it is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Indices, Mask
from difdb.model.items import ItemParameters, ItemSets, TrueDif
from difdb.model.recipes import PLAIN_PERSONS, ContrastRecipe, PersonsRecipe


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
    persons: PersonsRecipe = PLAIN_PERSONS
    ability_means: Floats | None = None
    ability_sds: Floats | None = None
    """[data set, group]. Of the distribution that the persons were drawn from, not the sample."""
    own_means: Floats | None = None
    own_sds: Floats | None = None
    """The same without what covariates add. None where the groups are cut from one."""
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
        return self._intercepts(self.parameters)

    def changes_along(self, covariate: str) -> tuple[Floats, Floats]:
        """Give what each SD of a covariate adds to the slopes and the intercepts, [data set, item].

        They are NaN where an item depends on the covariate in any other way than linearly.
        """
        changes = np.zeros((2, *self.slopes[:, 0].shape)) * self.slopes[:, 0]
        if along := self.tests.along:
            parameters, has_dif = along.parameters.map(self._take), self._take(along.truth.dif_type)
            slopes = (self.scale or np.nan) * parameters.a - self.slopes[:, :1]
            intercepts = self._intercepts(parameters) - self.intercepts[:, :1]
            for index, contrast in enumerate(self.persons.contrasts):
                if contrast == ContrastRecipe(covariate):
                    changes += [slopes[:, index], intercepts[:, index]]
                elif covariate in contrast.covariates:
                    changes[:, has_dif[:, index] > 0] = np.nan
        return changes[0], changes[1]

    def _intercepts(self, parameters: ItemParameters) -> Floats:
        a, b = parameters.a, parameters.b
        return -(self.scale or np.nan) * np.where(a == 0, 1, a) * b

    def select(self, sets: Indices | slice) -> "Truth":
        return replace(
            self,
            test_of=self.test_of[sets],
            **self._moments_at(sets),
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
            **self._moments_at(np.s_[:, groups]),
            hidden={name: values[:, persons] for name, values in self.hidden.items()},
        )

    def _moments_at(self, index: Any) -> dict[str, Any]:
        names = "ability_means", "ability_sds", "own_means", "own_sds"
        return {x: getattr(self, x)[index] for x in names if getattr(self, x) is not None}

    def _take(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[self.test_of, :, self.items]
