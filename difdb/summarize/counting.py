"""Counting flags in groups of items, replication by replication."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.records.arrays import Indices, Integers, Mask
from difdb.records.table import nan_to_none
from difdb.summarize.flags import Flags

LEFT_OUT = -1


class Grouping:
    """Puts each item of each replication in a group, or leaves it out."""

    def __init__(self, codes: NDArray[Any], group_count: int, replication_count: int) -> None:
        """`codes` is [replication, item], or [1, item] if all replications are alike."""
        self.group_count = group_count
        # A slot is one group in one replication. The last group takes what is left out.
        stride = group_count + 1
        slots = codes % stride + stride * np.arange(replication_count)[:, None]
        used = np.arange(stride * replication_count if stride <= codes.shape[1] + 1 else 0)
        if not len(used):  # redrawn items can make more groups than one replication has items
            used, inverse = np.unique(slots, return_inverse=True)
            slots = inverse.reshape(slots.shape)
        self._slots = slots
        self.slot_replications, self.slot_groups = np.divmod(used, stride)

    def per_slot(self, mask: Mask, values: NDArray[Any] | None = None) -> NDArray[Any]:
        """Count the masked items in each slot, or add their values up."""
        weights = None if values is None else values[mask]
        return np.bincount(self._slots[mask], weights, len(self.slot_groups))

    def per_group(self, *per_slot: NDArray[Any]) -> NDArray[Any]:
        """Add each quantity up over the replications, giving [group, quantity]."""
        totals = [np.bincount(self.slot_groups, each, self.group_count + 1) for each in per_slot]
        return np.transpose(totals)[:-1]

    def ratio_sums(self, x: NDArray[Any], n: NDArray[Any]) -> NDArray[Any]:
        """From a numerator and a count for each slot, give [group, sum] as in RatioSums."""
        return self.per_group(x, n, x * x, n * n, x * n)

    def count(self, flags: Flags, *, omit_undefined: bool = False) -> Integers:
        """Give [group, sum], with the sums that a tally holds."""
        flagged, tests = self.per_slot(flags.flagged), self.per_slot(flags.tested)
        failed = self.per_slot(np.broadcast_to(flags.failed[:, None], flags.tested.shape))
        undefined = self.per_slot(flags.undefined)
        if omit_undefined:
            tests -= undefined
        sums = np.empty((self.group_count, 8), np.int64)
        sums[:, 0] = np.count_nonzero(flags.succeeded)
        sums[:, 1:] = self.per_group(
            flagged, tests, undefined, failed, flagged * flagged, tests * tests, flagged * tests
        )
        return sums


def factorize(values: NDArray[Any]) -> tuple[Indices, list[Any]]:
    """Give the distinct values of a flat array, with None for NaN, and each value's place there."""
    if values.dtype == object:
        texts = values.tolist()
        known = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        return np.fromiter(map(known.__getitem__, texts), np.intp, len(texts)), list(known)
    distinct, codes = np.unique(values, return_inverse=True)
    return codes, nan_to_none(distinct.tolist())


def combinations(*codes: NDArray[Any]) -> tuple[Indices, Indices]:
    """Number the distinct combinations of flat arrays of codes from 0, in the order of the codes.

    Gives each element's number, and the first element with each number.
    """
    numbers, first = codes[0], None
    for each in codes[1:] or (np.zeros_like(numbers),):
        joined = numbers * (int(each.max(initial=0)) + 1) + each
        _, first, numbers = np.unique(joined, return_index=True, return_inverse=True)
    assert first is not None
    return numbers, first
