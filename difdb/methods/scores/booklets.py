"""Finding booklets: sets of items that were given to different persons by design."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Integers, Mask
from difdb.model.datasets import GroupCodes
from difdb.numerics.compiling import kernel

MOST_BOOKLETS = 200
# Scattered skips also leave persons with different items. Booklets differ in that many persons
# share each one, and answer all of it.
_FEWEST_A_BOOKLET = 10
_LEAST_FINISHED = 0.25
# Matching within booklet sets aside those whose booklet another group never got.
_LEAST_SHARED = 0.9


class Booklets(NamedTuple):
    of_person: Integers
    items: Mask
    """[booklet, item]."""


def find_booklets(responses: NDArray[np.int8], groups: GroupCodes) -> Booklets | None:
    """Give the booklets of responses[person, item], or None if it has none that groups share.

    A booklet is a set of items that somebody answered, and that is no part of a larger such set.
    """
    answered = _count_answered(responses)
    if answered.max() == responses.shape[1]:
        return None
    of_person = np.zeros(len(responses), np.int64)
    items = np.zeros((MOST_BOOKLETS, responses.shape[1]), bool)
    count = _assign(responses, np.argsort(-answered, kind="stable"), of_person, items)
    if not 2 <= count <= MOST_BOOKLETS:
        return None
    finished = np.count_nonzero(answered == items.sum(axis=1)[of_person])
    if finished < max(_LEAST_FINISHED * len(responses), _FEWEST_A_BOOKLET * count):
        return None
    sizes = np.zeros((groups.max() + 1, count))
    np.add.at(sizes, (groups, of_person), 1)
    shared = sizes[:, sizes.min(axis=0) > 0]
    if (shared.sum(axis=1) < _LEAST_SHARED * sizes.sum(axis=1)).any():
        return None
    return Booklets(of_person, items[:count])


@kernel
def _count_answered(responses: NDArray[np.int8]) -> Integers:
    answered = np.zeros(len(responses), np.int64)
    for person in range(len(responses)):
        for item in range(responses.shape[1]):
            answered[person] += responses[person, item] >= 0
    return answered


@kernel
def _assign(responses: NDArray[np.int8], order: Integers, of_person: Integers, items: Mask) -> int:
    """Put each person, the fullest first, in the first booklet that has all that they answered.

    Give the number of booklets, which is past the limit if there is no room for them.
    """
    count = 0
    for person in order:
        booklet = 0
        while booklet < count and not _lies_within(responses[person], items[booklet]):
            booklet += 1
        if booklet == len(items):
            return booklet + 1
        if booklet == count:
            for item in range(responses.shape[1]):
                items[booklet, item] = responses[person, item] >= 0
            count += 1
        of_person[person] = booklet
    return count


@kernel
def _lies_within(answers: NDArray[np.int8], items: Mask) -> bool:
    outside = 0
    for item in range(len(answers)):
        outside += (answers[item] >= 0) & (not items[item])
    return outside == 0
