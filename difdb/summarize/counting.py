"""Counting flags in groups of items, replication by replication."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.summarize.flags import Flags, Mask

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

    def count(self, flags: Flags) -> NDArray[np.int64]:
        """Give [group, sum], with the sums that a tally holds."""
        flagged, tests = self.per_slot(flags.flagged), self.per_slot(flags.tested)
        failed = self.per_slot(np.broadcast_to(flags.failed[:, None], flags.tested.shape))
        undefined = self.per_slot(flags.undefined)
        sums = np.empty((self.group_count, 8), np.int64)
        sums[:, 0] = np.count_nonzero(flags.succeeded)
        sums[:, 1:] = self.per_group(
            flagged, tests, undefined, failed, flagged * flagged, tests * tests, flagged * tests
        )
        return sums
