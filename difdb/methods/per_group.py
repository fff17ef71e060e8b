"""Testing each focal group against the reference group, for methods that give one test an item."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.methods.interface import once
from difdb.model.datasets import DataSets
from difdb.model.statistics import EstimateKind, ItemStatistics

KIND_PER_GROUP: Mapping[EstimateKind, EstimateKind] = {
    "test": "group",
    "group": "group",
    "item": "item_group",
    "item_group": "item_group",
}
"""What an estimate of two groups is, once every focal group has its own."""

# Analyses share the tables and fits of a pair, but each pair holds the reference group again.
_MOST_PAIRS_KEPT = 8


def run_in_pairs(run: Callable[[DataSets], ItemStatistics], data: DataSets) -> ItemStatistics:
    """Run an analysis on the reference group with each focal group, as if there were no other."""
    group_count = data.truth.tests.parameters.a.shape[1] if data.truth else data.groups.max() + 1
    focal_groups = range(1, group_count)
    pairs = []
    for group in focal_groups:
        make_pair = partial(_pair, data, group)
        if len(focal_groups) <= _MOST_PAIRS_KEPT:
            pairs.append(run(once(data.shared, ("pair", group), make_pair)))
        else:
            pairs.append(run(make_pair()))
    sets, _, items = data.responses.shape
    found = ItemStatistics.untested(
        sets,
        items,
        by_group=tuple(pairs),
        estimates=_of_focal_groups([pair.estimates for pair in pairs], dimensions=2),
        test_estimates=_of_focal_groups([pair.test_estimates for pair in pairs], dimensions=1),
        notes=tuple(dict.fromkeys(note for pair in pairs for note in pair.notes)),
    )
    return _with_longest_purification(found, pairs)


def _pair(data: DataSets, group: int) -> DataSets:
    # Other seeds, so that a method which draws numbers draws other ones for each group.
    return replace(data.of_groups((0, group)), seeds=data.seeds + np.uint64(group - 1))


def _of_focal_groups(
    pairs: Sequence[Mapping[str, NDArray[Any]]], *, dimensions: int
) -> dict[str, NDArray[Any]]:
    """Add a group axis. An array that has one already gives the values of its focal group."""
    stacked = {}
    for name in dict.fromkeys(name for pair in pairs for name in pair):
        found = [pair.get(name, np.array(np.nan)) for pair in pairs]
        focal = [each[:, -1] if each.ndim > dimensions else each for each in found]
        stacked[name] = np.stack(np.broadcast_arrays(*focal), axis=1)
    return stacked


def _with_longest_purification(
    found: ItemStatistics, pairs: Sequence[ItemStatistics]
) -> ItemStatistics:
    if pairs[0].purification_stop is None:
        return found
    passes = np.array([pair.purification_passes for pair in pairs])
    stops = np.array([pair.purification_stop for pair in pairs])
    longest = passes.argmax(axis=0), np.arange(passes.shape[1])
    return replace(
        found, purification_passes=passes[longest], purification_stop=tuple(stops[longest].tolist())
    )
