"""Counting within groups of items, such as those with DIF in one condition."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Indices, Mask
from difdb.model.table import nan_to_none

LEFT_OUT = -1


class Ratio(NamedTuple):
    """A figure whose average is the sum of its numerators over that of its denominators."""

    numerator: NDArray[Any]
    denominator: NDArray[Any]


class ItemGroups:
    """Puts each item of each replication in a group, or leaves it out.

    A *sample* is one group's items in one replication or, if `forms` are given, in one data set.
    """

    def __init__(
        self,
        codes: NDArray[Any],
        group_count: int,
        replication_count: int,
        forms: NDArray[Any] | None = None,
    ) -> None:
        """`codes` is [replication, item], or [1, item] for all. `forms` is [item], from 1."""
        self.group_count = group_count
        self._form_count = 1 if forms is None else int(forms.max())
        stride = group_count + 1  # the last group takes what is left out
        samples = codes % stride + stride * np.arange(replication_count)[:, None]
        if forms is not None:
            samples = samples * self._form_count + forms - 1
        if stride * self._form_count <= codes.shape[1] + 1:
            used = np.arange(stride * self._form_count * replication_count)
        else:  # redrawn items can make more groups than one replication has items
            used, inverse = np.unique(samples, return_inverse=True)
            samples = inverse.reshape(samples.shape)
        self.samples = samples
        """[replication, item]. The sample that it is in."""
        self._in_replication = used // self._form_count
        self.replications, self.groups = np.divmod(self._in_replication, stride)
        """[sample]"""

    def count(self, mask: Mask, values: NDArray[Any] | None = None) -> NDArray[Any]:
        """Give [sample]: the number of masked items, or the sum of their values."""
        if mask.all():
            weights = None if values is None else values.ravel()
            return np.bincount(self.samples.ravel(), weights, len(self.groups))
        weights = None if values is None else values[mask]
        return np.bincount(self.samples[mask], weights, len(self.groups))

    def add_up(self, figure: Ratio | NDArray[Any]) -> NDArray[Any]:
        """Give [group, sum] over the replications: a count's one sum, or a ratio's RatioSums."""
        if not isinstance(figure, Ratio):
            if not figure.any():  # as a rule, nothing failed and nothing is undefined
                return np.zeros((self.group_count, 1))
            return self._by_group(self.groups, [figure])
        x, n, groups = figure.numerator * 1.0, figure.denominator * 1.0, self.groups
        if self._form_count > 1:  # the replication is the independent unit
            starts = np.flatnonzero(np.diff(self._in_replication, prepend=-1))
            x, n = np.add.reduceat(x, starts), np.add.reduceat(n, starts)
            groups = groups[starts]
        return self._by_group(groups, [x, n, x * x, n * n, x * n])

    def _by_group(self, groups: Indices, columns: list[NDArray[Any]]) -> NDArray[Any]:
        totals = [np.bincount(groups, each, self.group_count + 1) for each in columns]
        return np.transpose(totals)[:-1]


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
