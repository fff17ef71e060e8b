"""The arrays that the likelihood works in. Each thread keeps its latest, for the next fit.

To have them from the system anew for every fit would cost more than the fit of a long test.
"""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from difdb.irt.cells import Jacobian, new_jacobian
from difdb.irt.probabilities import Curves, new_curves
from difdb.irt.sample import Items, Persons
from difdb.model.arrays import Floats
from difdb.numerics.mixtures import (
    MATRIX_MULTIPLE,
    MOST_POLYNOMIALS,
    NODE_MULTIPLE,
    TERMS_AT_ONCE,
)
from difdb.numerics.padding import aligned_zeros

Value = TypeVar("Value")

_MOST_KEPT = 8
_of_thread = threading.local()


class Room(NamedTuple):
    curves: Curves
    jacobian: Jacobian
    table: Floats
    """[pattern, node]. The probability of each pattern of each bundle."""
    tally: Floats
    """[pattern, node]. The weighted posteriors of those who gave it."""
    scores: Floats
    """[item, level, parameter, node]."""
    basis: Floats
    terms: Floats
    spare: Floats


def padded_values(items: Items) -> int:
    """Give the size of a cell's information matrix."""
    return -(-len(items.categories) * items.width // MATRIX_MULTIPLE) * MATRIX_MULTIPLE


def curves_for(items: Items, nodes: int) -> Curves:
    key = items.categories.tobytes(), items.levels, nodes
    return _kept(key, lambda: new_curves(items, nodes))


def room_for(items: Items, persons: Persons, nodes: int) -> Room:
    count, terms = len(items.categories), persons.terms.shape[1]
    patterns = persons.patterns.shape[1] * items.levels**persons.bundle

    def make() -> Room:
        natural = count * items.width + 3 * items.dimensions - 1
        wider = nodes | NODE_MULTIPLE  # rows of an odd number of lines spread over the whole cache
        return Room(
            new_curves(items, nodes),
            new_jacobian(terms, natural, items.dimensions),
            aligned_zeros(patterns, wider),
            aligned_zeros(patterns, wider),
            aligned_zeros(count, items.levels, items.width, wider),
            aligned_zeros(MOST_POLYNOMIALS + 1, nodes),
            aligned_zeros(TERMS_AT_ONCE, padded_values(items) | NODE_MULTIPLE),
            np.empty(NODE_MULTIPLE),
        )

    # The kernels count on entries that they never write, and these arrays say which those are.
    kinds = (
        items.categories.tobytes(),
        items.partial_credit.tobytes(),
        items.estimates_guessing.tobytes(),
    )
    return _kept((*kinds, items.levels, items.dimensions, terms, patterns, nodes), make)


def _kept(key: Hashable, make: Callable[[], Value]) -> Value:
    kept: dict[Hashable, Any] = _of_thread.__dict__.setdefault("kept", {})
    value = kept[key] = kept.pop(key, None) or make()
    if len(kept) > _MOST_KEPT:
        del kept[next(iter(kept))]
    return cast(Value, value)
