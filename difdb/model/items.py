"""Tests: items with their parameters in each group, and their true DIF."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Mask

DIF_TYPES = ("none", "uniform", "nonuniform", "mixed")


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
        return self.with_arrays({name: change(x) for name, x in self.arrays().items()})


Arrays = TypeVar("Arrays", bound=ItemArrays)


@dataclass(frozen=True, eq=False)
class ItemParameters(ItemArrays):
    """Arrays are [test, group, item], the reference group first. NaN where a model has none."""

    a: Floats
    b: Floats
    """For ordered categories, the mean of the thresholds. Where a is 0, minus the intercept."""
    c: Floats
    nuisance_a: Floats
    """The slope on a second trait; 0 for an item that measures one trait."""
    thresholds: Floats
    """[test, group, item, step], padded with NaN. The last axis is empty if all are binary."""
    further: Mapping[str, Floats] = field(default_factory=dict)
    """Those that only some tests have, such as u, or speed_a for the slope on the trait speed."""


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
    """[test, item]: 1pl, 2pl, 3pl, grm, gpcm, or observed for an item of a real population."""
    parameters: ItemParameters
    truth: TrueDif
    sources: NDArray[np.str_] | None = None
    """[test, item]. The bank item that fills each position, or "" where there is none."""

    @property
    def is_dif(self) -> Mask:
        """[test, item]. An item has DIF if it differs for any focal group."""
        return np.asarray(self.truth.dif_type.any(axis=1))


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

    def join_fields(records: Sequence[Arrays]) -> Arrays:
        arrays = [record.arrays() for record in records]
        joined = {name: join([each[name] for each in arrays]) for name in arrays[0]}
        return records[0].with_arrays(joined)

    sources = [part.sources for part in parts if part.sources is not None]
    return replace(
        parts[0],
        models=join([part.models for part in parts]),
        parameters=join_fields([part.parameters for part in parts]),
        truth=join_fields([part.truth for part in parts]),
        sources=join(sources) if sources else None,
    )


def split_tests(tests: ItemSets) -> Iterator[ItemSets]:
    """Give each test on its own."""
    for row in (slice(index, index + 1) for index in range(len(tests.models))):
        yield replace(
            tests,
            models=tests.models[row],
            parameters=tests.parameters.map(itemgetter(row)),
            truth=tests.truth.map(itemgetter(row)),
            sources=None if tests.sources is None else tests.sources[row],
        )
