"""The loop that takes a method's algebra for one item through every item of every data set."""

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.methods.scores.matching_options import ScoreOptions, StrataOptions
from difdb.methods.scores.samples import MatchedSample
from difdb.methods.scores.strata import (
    JOINING,
    THIN,
    ListArrays,
    Room,
    TableArrays,
    join_scores,
    lay_out,
    strata_from_list,
    strata_from_table,
)
from difdb.model.arrays import Floats, Integers
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.compiling import kernel

REFERENCE, FOCAL = 0, 1

Found = Any
"""One item's results: a record with a field for each value that the method declared, all NaN."""


class Strata(NamedTuple):
    """One item's persons, in the strata that hold anyone, by rising level and score.

    Strata that hold one group alone compare nobody. They may come pooled, as a first stratum for
    each group, with a negative score.
    """

    counts: Floats
    """[stratum, group, category]. With sampling weights, their sums."""
    squared_weights: Floats
    """As `counts`, and empty without sampling weights."""
    scores: Floats
    """[stratum]. The matching score or, where scores are joined, the stratum's number from 0."""
    levels: Integers
    """[stratum]. The booklet, or the value of `stratify_by`."""
    data_set: int
    item: int


class EachItem:
    """A compiled test of one item, which is called on a whole sample."""

    def __init__(self, test_item: Callable[..., Status], values: Sequence[str]) -> None:
        self._values = tuple(values)
        self._record = np.dtype([(name, np.float64) for name in values])
        # Numba caches a function only if what it calls is a global name. So each method gets a
        # copy of the loop, in which `_test_item` is its own function.
        compiled = kernel(test_item)
        loop = FunctionType(_loop.__code__, globals() | {"_test_item": compiled})
        loop.__qualname__ = f"{test_item.__module__}.{test_item.__qualname__}"
        self._loop = kernel(loop)

    def __call__(
        self, sample: MatchedSample, options: ScoreOptions, *settings: Any
    ) -> ItemStatistics:
        """`settings` go to the test of each item, after its strata and its record."""
        joining = THIN, 0
        if isinstance(options, StrataOptions):
            size = options.strata_min_cell if options.strata == "min_cell" else options.strata_count
            joining = JOINING.index(options.strata), size
        status = sample.status.copy()
        values = np.empty((*status.shape, len(self._values)))
        table, listed, room = lay_out(sample)
        records = values.view(self._record)
        self._loop(table, listed, room, joining, settings, status, values, records)
        by_name = {name: values[:, :, index] for index, name in enumerate(self._values)}
        return ItemStatistics.of(status, by_name)


def for_each_item(*values: str) -> Callable[[Callable[..., Status]], EachItem]:
    """Compile `test_item(strata, found, *settings)`, which sets `values` and gives a status.

    The values are those of `VALUE_FIELDS` that the method has, and then its estimates. What is left
    unset, or is infinite, is reported as missing.
    """
    return lambda test_item: EachItem(test_item, values)


_test_item: Any = None


def _loop(
    table: TableArrays | None,
    listed: ListArrays | None,
    room: Room,
    joining: tuple[int, int],
    settings: tuple[Any, ...],
    status: NDArray[np.uint8],
    values: Floats,
    records: NDArray[Any],
) -> None:
    cells, squares, scores, levels, places = room
    for data_set, item in np.ndindex(status.shape):
        for index in range(values.shape[2]):
            values[data_set, item, index] = np.nan
        if status[data_set, item] != Status.OK.value:
            continue
        # Numba compiles only the branch whose argument is given.
        if table is not None:
            used = strata_from_table(table, data_set, item, room)
            if joining[0] != THIN:
                used = join_scores(cells, squares, scores, levels, used, joining, places)
        if listed is not None:
            used = strata_from_list(listed, data_set, item, room)
        strata = Strata(cells[:used], squares[:used], scores[:used], levels[:used], data_set, item)
        status[data_set, item] = _test_item(strata, records[data_set, item, 0], *settings).value
        for index in range(values.shape[2]):
            if np.isinf(values[data_set, item, index]):
                values[data_set, item, index] = np.nan
