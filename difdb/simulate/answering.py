"""Drawing item responses, and blanking some of them."""

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers
from difdb.model.datasets import MISSING
from difdb.model.items import ItemSets
from difdb.numerics.bits import Words, fill_words
from difdb.numerics.compiling import kernel
from difdb.numerics.logistic_draws import TILE, LogisticModels
from difdb.simulate.item_draws import step_slopes

ResponseArray = NDArray[np.int8]


def count_categories(tests: ItemSets) -> Integers:
    """Give each position's number of categories, which all of the tests share."""
    steps = np.isfinite(tests.parameters.thresholds[0, 0]).sum(axis=-1, dtype=np.int64)
    return np.asarray(np.maximum(steps, 1) + 1)


def response_models(tests: ItemSets, form: slice, scale: float, traits: int) -> LogisticModels:
    """Step k has the logit D (a (theta - b_k) + nuisance_a eta)."""
    parameters = tests.parameters
    slopes = [scale * parameters.a[..., form], scale * parameters.nuisance_a[..., form]]
    a, b = scale * step_slopes(parameters.a[..., form])[..., 0], parameters.b[..., form]
    thresholds = np.moveaxis(parameters.thresholds[:, :, form], 3, 2)
    return LogisticModels(
        slopes=np.stack(slopes[:traits], axis=2),
        intercepts=-a * b,
        offsets=a[:, :, None] * (b[:, :, None] - thresholds),
        steps=count_categories(tests)[form] - 1,
        floors=np.fmax(parameters.c[..., form], 0),
        is_adjacent=tests.models[:, None, form] == "gpcm",
    )


@kernel
def blank_responses(
    states: Words, start: int, answered: Integers, rates: Floats, as_wrong: bool, out: ResponseArray
) -> None:
    """Blank responses at random, and all that a person has not `answered` [replication, person].

    `rates` has a row for scores of 0 and one for the others, and a column for each item. `out` is
    [replication, person * item], and the persons begin at `start`.
    """
    items, blank = rates.shape[1], np.int8(0 if as_wrong else MISSING)
    words = np.empty(TILE * items // 2, np.uint64)
    bits = words.view(np.uint32)
    limits = np.empty((2, TILE * items), np.uint32)
    for kind in range(2):
        for person in range(TILE):
            for item in range(items):
                limits[kind, person * items + item] = np.uint32(rates[kind, item] * 2.0**32)
    for row in range(len(out)):
        for first in range(0, answered.shape[1], TILE):
            persons = min(TILE, answered.shape[1] - first)
            fill_words(states, row, words, (persons * items + 1) // 2)
            target = out[row, (start + first) * items :]
            for index in range(persons * items):
                score, wrong_limit, limit = target[index], limits[0, index], limits[1, index]
                target[index] = blank if bits[index] < (limit if score else wrong_limit) else score
            for person in range(persons):
                for item in range(answered[row, first + person], items):
                    target[person * items + item] = blank
