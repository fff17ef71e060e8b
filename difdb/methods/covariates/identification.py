"""Which DIF terms the data can tell apart, when some persons never saw an item."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from difdb.model.arrays import Floats, Mask

_NEGLIGIBLE_VARIANCE = 1e-9  # predictors are z scores, or 0 and 1


class Terms(NamedTuple):
    """What some persons' predictors allow of a constant and a term for each column."""

    covariance: Floats
    """[column, column]."""
    fitted: Mask
    """[column]. Whether it is independent of the constant and of the columns before it."""
    estimable: Mask
    """[column]. Whether it is independent of all others, so that its term means what it says."""
    has_origin: bool
    """Whether the constant is the value where all predictors are 0."""


@dataclass(frozen=True)
class Identification:
    of_ability: Terms
    of_items: list[Terms]

    @property
    def fitted(self) -> Mask:
        """[column, item]."""
        return np.array([terms.fitted for terms in self.of_items]).T

    def is_linked(self, anchors: Mask) -> bool:
        """Whether the persons who share these items differ in every way that ability may."""
        shared = np.zeros_like(self.of_ability.covariance)
        for item in np.flatnonzero(anchors).tolist():
            shared += self.of_items[item].covariance
        return _rank(shared) >= int(self.of_ability.fitted.sum())


def identify(columns: Floats, answered: Mask) -> Identification:
    """The arguments are [person, column] and [person, item]."""
    of_all = _terms(columns)
    of_items = [of_all if persons.all() else _terms(columns[persons]) for persons in answered.T]
    return Identification(of_all, of_items)


def _terms(columns: Floats) -> Terms:
    persons, count = max(len(columns), 1), columns.shape[1]
    means = columns.sum(axis=0) / persons
    covariance = columns.T @ columns / persons - np.outer(means, means)
    rank = _rank(covariance)
    if rank == count:
        return Terms(covariance, np.ones(count, bool), np.ones(count, bool), True)
    of_first = [_rank(covariance[:size, :size]) for size in range(count + 1)]
    of_others = [_rank(np.delete(np.delete(covariance, x, 0), x, 1)) for x in range(count)]
    has_origin = _rank(covariance + np.outer(means, means)) == rank
    return Terms(covariance, np.diff(of_first) > 0, np.array(of_others) < rank, has_origin)


def _rank(covariance: Floats) -> int:
    return int(np.count_nonzero(np.linalg.eigvalsh(covariance) > _NEGLIGIBLE_VARIANCE))
