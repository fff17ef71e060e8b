"""Tests: items with their parameters in each group, and their true DIF."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Mask

ONLY_BLOCK = "test"
"""The block of the items in a test that names none."""
DIF_TYPES = ("none", "uniform", "nonuniform", "mixed")
DIFFERENCES = ("a_difference", "b_difference", "p_difference", "signed_area", "unsigned_area")


class ItemArrays:
    """A dataclass of arrays with the same first axes. Those in its `further` count as fields."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        own = dict(vars(self))
        further = own.pop("further", {})
        return {**own, **further}

    def with_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> Self:
        own: dict[str, Any] = {name: arrays[name] for name in vars(self) if name != "further"}
        if "further" in vars(self):
            own["further"] = {name: x for name, x in arrays.items() if name not in own}
        return type(self)(**own)

    def map(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Self:
        own: dict[str, Any] = {}
        for name, values in vars(self).items():
            if name == "further":
                own[name] = {key: change(x) for key, x in values.items()}
            else:
                own[name] = change(values)
        return type(self)(**own)

    def beside(self, other: Self) -> Self:
        """Join the arrays along their second axis, as groups with contrasts."""
        more = other.arrays()
        return self.with_arrays(
            {name: np.concatenate([x, more[name]], axis=1) for name, x in self.arrays().items()}
        )


Arrays = TypeVar("Arrays", bound=ItemArrays)


@dataclass(frozen=True, eq=False)
class ItemParameters(ItemArrays):
    """Arrays are [test, group, item], the reference group first. NaN where a model has none."""

    a: Floats
    b: Floats
    """For a polytomous item, the mean of the thresholds. Where a is 0, minus the intercept."""
    c: Floats
    nuisance_a: Floats
    """The slope on a second trait; 0 for an item that measures one trait."""
    thresholds: Floats
    """[test, group, item, step], padded with NaN. The last axis is empty if all are dichotomous."""
    further: Mapping[str, Floats] = field(default_factory=dict)
    """Those that only some tests have: u; testlet, its number from 1, and testlet_sd; for a trait
    such as speed, the slope speed_a, the intercept speed_d, and speed_own, which is 1 where a and b
    are on that trait; noncompensatory, 1 or 0; and shifted, as `Truth` explains it."""


def usual_value(parameter: str) -> int:
    """Give the value that a parameter has where nothing is said of it."""
    return int(parameter in ("a", "u"))


@dataclass(frozen=True, eq=False)
class TrueDif(ItemArrays):
    """Arrays are [test, focal group, item]. Differences are 0 where `dif_type` is none."""

    dif_type: NDArray[np.int8]
    """An index into DIF_TYPES."""
    a_difference: Floats
    b_difference: Floats
    p_difference: Floats
    signed_area: Floats
    unsigned_area: Floats


@dataclass(frozen=True, eq=False)
class CovariateDif:
    """DIF along covariates. Arrays have contrasts in place of groups: [test, contrast, item].

    A contrast compares the reference group's item with that of persons who are one SD above the
    mean, above a cut, or at certain levels.
    """

    names: tuple[str, ...]
    """Each contrast's covariates, such as "age" or "sex:region"."""
    contrasts: tuple[str, ...]
    """Each one in words, such as "age above 50"."""
    parameters: ItemParameters
    truth: TrueDif


@dataclass(frozen=True, eq=False)
class ItemSets:
    """One test, or one for each of several replications when items are redrawn.

    A test that is dealt into forms lists them one after another, so a core item has a position
    in each form, under one name.
    """

    names: tuple[str, ...]
    blocks: tuple[str, ...]
    forms: tuple[int, ...]
    """Each item's form, from 1, in rising order."""
    models: NDArray[np.str_]
    """[test, item]: 1pl to 4pl, grm, gpcm, or observed for an item of a real population."""
    parameters: ItemParameters
    truth: TrueDif
    sources: NDArray[np.str_] | None = None
    """[test, item]. The bank item that fills each position, or "" where there is none."""
    along: CovariateDif | None = None

    @property
    def is_dif(self) -> Mask:
        """[test, item]. An item has DIF if it differs for any focal group or along a covariate."""
        between_groups = np.asarray(self.truth.dif_type.any(axis=1))
        if self.along is None:
            return between_groups
        return np.asarray(between_groups | self.along.truth.dif_type.any(axis=1))

    def dif_along(self) -> NDArray[np.object_]:
        """Say [test, item] what each item differs along: "none", or such as "group+age"."""
        sources = {"group": self.truth.dif_type.any(axis=1)}
        if self.along:
            for index, name in enumerate(self.along.names):
                sources[name] = sources.get(name, False) | (self.along.truth.dif_type[:, index] > 0)
        words = np.full(self.models.shape, "none", object)
        for name, differs in sources.items():
            words[differs] = [name if x == "none" else f"{x}+{name}" for x in words[differs]]
        return words


def observed_test(
    names: Sequence[str], blocks: Sequence[str], is_dif: Mask, group_count: int
) -> ItemSets:
    """Give a test of which only `is_dif` [focal group, item] is known.

    With one group, `is_dif` has one row, of DIF along the covariates.
    """
    unknown = np.where(is_dif, np.nan, 0.0)[None]
    dif_type = (is_dif[None] * DIF_TYPES.index("mixed")).astype(np.int8)
    truth = TrueDif(dif_type, unknown, unknown, unknown, unknown, unknown)
    none = np.full((1, group_count, len(names)), np.nan)
    parameters = ItemParameters(none, none, none, np.zeros(none.shape), np.empty((*none.shape, 0)))
    along = None
    if group_count == 1:
        along = CovariateDif(("covariates",), ("the covariates",), parameters, truth)
        truth = truth.map(lambda values: values[:, :0])
    forms, models = (1,) * len(names), np.full((1, len(names)), "observed")
    return ItemSets(tuple(names), tuple(blocks), forms, models, parameters, truth, along=along)


def item_facts(tests: ItemSets) -> dict[str, float]:
    """Give the facts of a condition that follow from its tests, averaged over these."""
    further = tests.parameters.further
    cells = further.get("shifted", tests.truth.dif_type)
    along = tests.along.truth.dif_type.any(axis=1).mean() if tests.along else 0
    return {
        "testlet_count": int(further["testlet"].max()) if "testlet" in further else 0,
        "dif_cell_share": round(int(np.count_nonzero(cells)) / max(cells.size, 1), 12),
        "covariate_dif_share": round(float(along), 12),
    }


def combine_tests(parts: Sequence[ItemSets], rows: Any = slice(None)) -> ItemSets:
    """Join sets of tests that have the same items, and keep the given rows."""

    def join(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        if arrays[0].ndim == 4:  # thresholds, whose padding depends on the items drawn
            steps = max(array.shape[3] for array in arrays)
            arrays = [
                np.pad(array, [(0, 0)] * 3 + [(0, steps - array.shape[3])], constant_values=np.nan)
                for array in arrays
            ]
        return np.asarray(np.concatenate(arrays)[rows])

    return _from_parts(parts, join)


def split_tests(tests: ItemSets) -> Iterator[ItemSets]:
    """Give each test on its own."""

    def take(row: int, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return arrays[0][row : row + 1]

    return (_from_parts([tests], partial(take, row)) for row in range(len(tests.models)))


def _from_parts(
    parts: Sequence[ItemSets], join: Callable[[Sequence[NDArray[Any]]], NDArray[Any]]
) -> ItemSets:
    """Give tests like the first, with each array made by `join` from those of all the parts."""

    def join_fields(records: Sequence[Arrays]) -> Arrays:
        arrays = [record.arrays() for record in records]
        joined = {name: join([each[name] for each in arrays]) for name in arrays[0]}
        return records[0].with_arrays(joined)

    def join_dif(records: Sequence[Any]) -> dict[str, Any]:
        return {
            "parameters": join_fields([each.parameters for each in records]),
            "truth": join_fields([each.truth for each in records]),
        }

    sources = [part.sources for part in parts if part.sources is not None]
    along = [part.along for part in parts if part.along is not None]
    return replace(
        parts[0],
        models=join([part.models for part in parts]),
        sources=join(sources) if sources else None,
        along=replace(along[0], **join_dif(along)) if along else None,
        **join_dif(parts),
    )
