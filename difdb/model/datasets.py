"""Responses, as the simulator or a file gives them and as the methods take them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Indices, Integers, Mask
from difdb.model.recipes import CovariateKind as CovariateKind
from difdb.model.truth import Truth

MISSING = -1

GroupCodes = NDArray[np.integer[Any]]


@dataclass(frozen=True, eq=False)
class Covariate:
    """A variable of the persons in a file, or in what a user's generator returns."""

    values: Floats
    """[person]. The numbers given, or codes from 0 for `levels`. NaN where unknown."""
    kind: CovariateKind
    levels: tuple[str, ...] = ()

    @property
    def distinct(self) -> int:
        return len(np.unique(self.values[~np.isnan(self.values)]))


@dataclass(frozen=True, eq=False)
class DataSets:
    """One or more data sets with the same items and the same group sizes."""

    responses: NDArray[np.int8]
    """[data set, person, item], C-contiguous. Categories count from 0; MISSING is no answer."""
    groups: GroupCodes
    """[person], in any order. 0 is the reference group; focal groups count from 1. Whatever
    integers are given, they are kept as int16."""
    item_names: tuple[str, ...]
    categories: Integers
    """[item]. How many categories each item has: 2 if it is dichotomous."""
    seeds: NDArray[np.uint64]
    """[data set]. Entropy for methods that draw random numbers."""
    has_missing: bool = False
    """Whether any response may be MISSING."""
    administered: Mask | None = None
    """[group, item]. Whether a design's booklets give the item to the group. None without them."""
    item_blocks: tuple[str, ...] | None = None
    is_dif: Mask | None = None
    """[data set, item]. The truth, known only in a simulation."""
    traits: Floats | None = None
    """[data set, person, trait]. The true abilities, known only for simulated persons."""
    covariates: Mapping[str, Floats] = field(default_factory=dict)
    """Any variables of the persons, each [data set, person] with NaN where it is unknown. A
    categorical one is coded by numbers, from 0 in a simulation."""
    covariate_kinds: Mapping[str, CovariateKind] = field(default_factory=dict)
    """A covariate that is not named here is continuous."""
    covariate_levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What the codes of a categorical covariate stand for, where that is known."""
    truth: Truth | None = None
    """What generated the data sets; None for a real file."""
    levels: Mapping[str, Any] = field(default_factory=dict)
    """The condition's level of each factor, for own methods."""
    weights: Floats | None = None
    """[person]. Positive sampling weights, on any scale."""
    item_models: NDArray[np.str_] | None = None
    """[data set, item]. The family that generated each item, such as "3pl"; None for real data."""
    category_names: tuple[tuple[str, ...], ...] | None = None
    """[item][category]. The scores as the response file has them; None where they are 0, 1, ..."""
    shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    """Work that analyses of these data sets have in common, such as score tables."""

    def __post_init__(self) -> None:
        # With one type, each kernel is compiled once.
        object.__setattr__(self, "groups", self.groups.astype(np.int16, copy=False))

    def kind_of(self, covariate: str) -> CovariateKind:
        return self.covariate_kinds.get(covariate, "continuous")

    def as_written(self, covariate: str) -> NDArray[np.object_]:
        """Give a covariate as a table shows it: levels by their labels, and None if unknown."""
        values, known = self.covariates[covariate], ~np.isnan(self.covariates[covariate])
        written = np.where(known, values, np.array(None))
        if labels := self.covariate_levels.get(covariate):
            written[known] = np.array(labels, object)[values[known].astype(np.intp)]
        return written

    def select(self, sets: Indices | slice) -> "DataSets":
        """Give some of the data sets, with the shared work that is kept as an object for each."""

        def of_sets(values: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if values is None else values[sets]

        some = replace(
            self,
            responses=self.responses[sets],
            seeds=self.seeds[sets],
            is_dif=of_sets(self.is_dif),
            traits=of_sets(self.traits),
            truth=self.truth and self.truth.select(sets),
            item_models=of_sets(self.item_models),
            covariates={name: values[sets] for name, values in self.covariates.items()},
        )
        for key, work in self.shared.items():
            if isinstance(work, np.ndarray) and work.dtype == object:
                some.shared[key] = work[sets]
        return some

    def of_groups(self, numbers: Sequence[int]) -> "DataSets":
        """Give the persons of some groups, numbered anew in that order. The reference stays first.

        An item then has DIF only if it differs between these groups.
        """
        assert numbers[0] == 0, "the truth is known only against the reference group"
        renumbered = np.full(max(self.groups.max(), *numbers) + 1, -1)
        renumbered[list(numbers)] = range(len(numbers))
        persons = np.flatnonzero(renumbered[self.groups] >= 0)
        truth = self.truth and self.truth.of_groups(numbers, persons)
        return replace(
            self,
            responses=self.responses.take(persons, axis=1),
            groups=renumbered[self.groups[persons]],
            is_dif=np.asarray(truth.dif.any(axis=1)) if truth else self.is_dif,
            administered=None if self.administered is None else self.administered[list(numbers)],
            truth=truth,
            traits=None if self.traits is None else self.traits.take(persons, axis=1),
            covariates={name: x.take(persons, axis=1) for name, x in self.covariates.items()},
            weights=None if self.weights is None else self.weights[persons],
        )
