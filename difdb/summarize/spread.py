"""Variances within each item of each condition, in one pass over its replications."""

import numpy as np

from difdb.model.arrays import Floats, Integers
from difdb.summarize.scan import GroupedChunk

_COLUMN_BITS = 23


class Spread:
    """Splits each item's sum of squares about its own mean among its replications.

    The kth value adds (k - 1) / k times its squared distance from the mean of those before it
    (Welford). These terms add up to the exact sum of squares, and each has the variance as its
    expectation.
    """

    def __init__(self) -> None:
        # What earlier chunks saw of the items of the last condition, which may go on.
        self._condition = -1
        self._items = np.empty(0, np.int64)
        self._sums: Floats = np.empty((2, 0))
        """Their counts and their totals."""

    def squares(self, grouped: GroupedChunk, values: Floats) -> Floats:
        """Give [row, column], with NaN for an item's first value. Those left out must be NaN."""
        squares = np.full(values.T.shape, np.nan)
        known = ~np.isnan(values.T)
        if not known.any():
            return squares.T
        group_count = len(grouped.group_ids)
        items = (grouped.codes + group_count * np.arange(values.shape[1])).T[known]
        order = np.argsort(items, kind="stable")  # with a fixed test, nothing moves
        items, x = items[order], values.T[known][order]
        firsts = np.flatnonzero(np.diff(items, prepend=-1))
        counts, totals = np.diff(firsts, append=len(x)), np.add.reduceat(x, firsts)
        columns, groups = np.divmod(items[firsts], group_count)
        earlier_counts, earlier_totals = self._carry(grouped, groups, columns, counts, totals)

        # About each item's mean, so that one of huge values leaves the sums of the next exact.
        means = totals / counts
        x -= means.repeat(counts)
        running = x.cumsum() - x
        sums_before = running + (earlier_totals - earlier_counts * means - running[firsts]).repeat(
            counts
        )
        before = np.arange(len(x)) + (earlier_counts - firsts).repeat(counts)
        terms = np.empty(len(x))
        before[before == 0] = np.nan
        terms[order] = (x - sums_before / before) ** 2 * before / (before + 1)
        squares[known] = terms
        return squares.T

    def _carry(
        self,
        grouped: GroupedChunk,
        groups: Integers,
        columns: Integers,
        counts: Integers,
        totals: Floats,
    ) -> Floats:
        """Give the count and the total that each item had so far, and add these."""
        conditions, keys = grouped.split_ids(grouped.group_ids[groups])
        items = keys << _COLUMN_BITS | columns
        earlier = np.zeros((2, len(items)))
        grouped.wait_for_earlier()
        seen = (conditions == self._condition) & np.isin(items, self._items)
        places = np.searchsorted(self._items, items[seen])
        earlier[:, seen] = self._sums[:, places]

        last = grouped.chunk.conditions[-1]
        own = conditions == last
        items, sums = items[own], np.array([counts, totals])[:, own]
        if last == self._condition:
            items, sums = np.concatenate([items, self._items]), np.hstack([sums, self._sums])
        self._items, index = np.unique(items, return_inverse=True)
        self._sums = np.array([np.bincount(index, each) for each in sums], float)
        self._condition = last
        return earlier
