"""What each item's responses allow: which items can be fitted, and in which categories."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Integers, Mask
from difdb.model.statistics import Status
from difdb.numerics.compiling import lean_kernel


class Screened(NamedTuple):
    responses: NDArray[np.int8]
    groups: Integers
    codes: NDArray[np.int8]
    """[item, category]. The categories as they are fitted."""
    counts: Integers
    """[group, item, category]. How many gave each response."""
    status: NDArray[np.uint8]
    """[item]. SEPARATION where some group's responses do not vary, though the item's do."""
    uniform: Mask
    """[group, item]. Which groups those are."""

    @property
    def varying(self) -> Integers:
        """The items that can be fitted."""
        return np.flatnonzero((self.status == Status.OK) | (self.status == Status.SEPARATION))


def screen(
    responses: NDArray[np.int8],
    groups: NDArray[np.integer],
    differs: Mask | bool = True,
    fewest_groups: int = 2,
) -> Screened:
    """Look at the [person, item] responses of one data set.

    `differs` marks the items that may get parameters of their own in some group. An item that
    under `fewest_groups` groups answered is left out.
    """
    groups = groups.astype(np.int64)
    group_count = max(int(groups.max()) + 1, fewest_groups)
    shape = group_count, responses.shape[1], max(2, int(responses.max()) + 1)
    counts, status = np.zeros(shape, np.int64), np.zeros(shape[1], np.uint8)
    _count(responses, groups, counts)
    if counts.all():
        codes = np.tile(np.arange(shape[2], dtype=np.int8), (shape[1], 1))
        return Screened(responses, groups, codes, counts, status, counts[..., 0] == 0)
    pooled = counts.sum(axis=0)
    judged = np.where(np.reshape(differs, (-1, 1)), counts, pooled)
    codes = _join_categories(judged)
    lowest, answered = (judged * (codes == 0)).sum(axis=2), judged.sum(axis=2)
    uniform = (answered > 0) & ((lowest == 0) | (lowest == answered))
    status[uniform.any(axis=0)] = Status.SEPARATION
    status[np.count_nonzero(pooled, axis=1) < 2] = Status.CONSTANT_ITEM
    status[counts.any(axis=2).sum(axis=0) < fewest_groups] = Status.EMPTY_GROUP
    return Screened(responses, groups, codes, counts, status, uniform)


def _join_categories(counts: Integers) -> NDArray[np.int8]:
    """Give [item, category]: new codes under which each group that saw an item uses them all.

    A threshold beside a category that a group lacks has no estimate, so the category joins the
    one above it, or below at the top. An item always keeps two categories.
    """
    below, answered = counts.cumsum(axis=2), counts.sum(axis=2)
    codes, at_last_cut = np.zeros(counts.shape[1:], np.int8), np.zeros_like(answered)
    for category in range(1, counts.shape[2]):
        lower = below[..., category - 1]
        cuts = (((lower > at_last_cut) & (lower < answered)) | (answered == 0)).all(axis=0)
        codes[:, category] = codes[:, category - 1] + cuts
        at_last_cut[:, cuts] = lower[:, cuts]
    pooled = below.sum(axis=0)
    for item in np.flatnonzero(codes[:, -1] == 0):
        lower = pooled[item, :-1]
        codes[item, 1 + np.minimum(lower, pooled[item, -1] - lower).argmax() :] = 1
    return codes


@lean_kernel
def _count(responses: NDArray[np.int8], groups: Integers, counts: Integers) -> None:
    for person in range(len(groups)):
        of_group = counts[groups[person]]
        for item in range(responses.shape[1]):
            if responses[person, item] >= 0:
                of_group[item, np.uint8(responses[person, item])] += 1
