"""Drawing item responses, and blanking some of them. A response takes 32 random bits."""

import math

import numpy as np
from numpy.typing import NDArray

from difdb.compiled import kernel, kernel_with
from difdb.lanes import LANES, Lanes, absolute, exp, fill, load, store, where
from difdb.records.arrays import Floats, Integers
from difdb.records.datasets import MISSING
from difdb.records.items import ItemSets
from difdb.simulate.bits import Words, fill_words

Responses = NDArray[np.int8]

# Persons at a time. It is even, so that no bits are left over and its value changes no response.
_TILE = 64
_SLOPE, _NUISANCE_SLOPE, _INTERCEPT, _FLOOR, _STEPS, _PARTIAL_CREDIT, _FACTORS = range(7)


def count_categories(tests: ItemSets) -> Integers:
    """Give each position's number of categories, which all of the tests share."""
    steps = np.isfinite(tests.parameters.thresholds[0, 0]).sum(axis=-1, dtype=np.int64)
    return np.asarray(np.maximum(steps, 1) + 1)


def tabulate_items(tests: ItemSets, form: slice, scale: float) -> Floats:
    """Give [test, group, quantity, item] for `draw_responses`, padded to whole lanes.

    A step's odds are exp(slope * theta + nuisance slope * eta + intercept) times its factor, so
    that one exponential serves all of an item's steps.
    """
    parameters = tests.parameters
    a, b = scale * parameters.a[..., form], parameters.b[..., form]
    thresholds = np.moveaxis(parameters.thresholds[:, :, form], 3, 2)
    items, steps = a.shape[2], max(thresholds.shape[2], 1)
    partial_credit = tests.models[:, None, form] == "gpcm"
    rows = _FACTORS + steps + 2 * (steps + 1) * partial_credit.any()
    padded = _aligned_zeros(*a.shape[:2], rows, items + -items % LANES)
    table = padded[..., :items]
    table[:, :, _SLOPE] = a
    table[:, :, _NUISANCE_SLOPE] = scale * parameters.nuisance_a[..., form]
    table[:, :, _INTERCEPT] = -a * b
    table[:, :, _FLOOR] = np.fmax(parameters.c[..., form], 0)
    table[:, :, _STEPS] = count_categories(tests)[form] - 1
    table[:, :, _PARTIAL_CREDIT] = partial_credit
    if thresholds.size:
        logits = a[:, :, None] * (b[:, :, None] - thresholds)
        table[:, :, _FACTORS : _FACTORS + steps] = np.fmax(np.exp(np.minimum(logits, 700)), 0)
        if partial_credit.any():
            table[:, :, _FACTORS + steps :] = _category_weights(logits, table[:, :, _STEPS])
    table[:, :, _FACTORS][table[:, :, _STEPS] == 1] = 1
    return padded


def _aligned_zeros(*shape: int) -> Floats:
    """Lanes that straddle two cache lines would make many categories up to a third slower."""
    room = np.zeros(math.prod(shape) + LANES)
    start = -(room.ctypes.data // room.itemsize) % LANES
    return room[start : start - LANES].reshape(shape)


def _category_weights(logits: Floats, steps: Floats) -> Floats:
    """Give the partial credit categories' weights at theta = b, as the last rows of the table.

    They come in pairs: of category k, and of the k-th from the top.
    """
    sums = np.insert(logits.cumsum(axis=2), 0, 0, axis=2)
    rising = np.fmax(np.exp(np.minimum(sums, 700)), 0)
    from_top = steps[:, :, None].astype(np.int64) - np.arange(rising.shape[2])[:, None]
    # A negative index lands in the padding, which is 0.
    falling = np.take_along_axis(rising, from_top, axis=2)
    return np.stack([rising, falling], axis=3).reshape(*rising.shape[:2], -1, rising.shape[3])


def draw_responses(
    states: Words, theta: Floats, eta: Floats, bounds: Integers, table: Floats, out: Responses
) -> None:
    """Fill `out` [replication, person * item]. Group g is persons bounds[g] to bounds[g + 1]."""
    categories = (table.shape[2] - _FACTORS + 1) // 3
    work = _aligned_zeros(_TILE, LANES), _aligned_zeros(categories, LANES)
    _draw(states, theta, eta, bounds, table, work, out)


@kernel
def _draw(
    states: Words,
    theta: Floats,
    eta: Floats,
    bounds: Integers,
    table: Floats,
    work: tuple[Floats, Floats],
    out: Responses,
) -> None:
    items = out.shape[1] // theta.shape[1]
    words = np.zeros(_TILE * items // 2 + LANES, np.uint64)
    bits = words.view(np.int32)
    scores = np.empty(_TILE * items + LANES)
    for row in range(len(out)):
        for group in range(len(bounds) - 1):
            own = table[min(row, len(table) - 1), group]
            for start in range(bounds[group], bounds[group + 1], _TILE):
                end = min(start + _TILE, bounds[group + 1])
                count = (end - start) * items
                fill_words(states, row, words, (count + 1) // 2)
                traits = theta[row, start:end], eta[row, start:end]
                _score_tile(traits[0], traits[1], own, items, bits, work, scores)
                target = out[row, start * items :]
                for index in range(count):
                    target[index] = np.int8(scores[index])


@kernel
def _score_tile(
    theta: Floats,
    eta: Floats,
    table: Floats,
    items: int,
    bits: NDArray[np.int32],
    work: tuple[Floats, Floats],
    scores: Floats,
) -> None:
    ratios, sums = work
    # The last items go first, because their spare lanes spill into the next person's first items.
    for first in range(table.shape[1] - LANES, -1, -LANES):
        graded_steps = credit_steps = 0
        for item in range(first, first + LANES):
            if table[_PARTIAL_CREDIT, item]:
                credit_steps = max(credit_steps, int(table[_STEPS, item]))
            else:
                graded_steps = max(graded_steps, int(table[_STEPS, item]))
        slope, nuisance_slope = load(table, (_SLOPE, first)), load(table, (_NUISANCE_SLOPE, first))
        intercept, floor = load(table, (_INTERCEPT, first)), load(table, (_FLOOR, first))
        factor = load(table, (_FACTORS, first))
        for person in range(len(theta)):
            place = (person * items + first,)
            uniform = _uniform(bits, place)
            odds = exp(slope * theta[person] + intercept + nuisance_slope * eta[person])
            # uniform < c + (1 - c) odds / (1 + odds), without the division
            bound = odds * (1 - uniform)
            score = uniform - floor < bound * factor
            for step in range(1, graded_steps):
                passed = uniform < bound * load(table, (_FACTORS + step, first))
                score = where(passed, score + 1, score)
            store(scores, place, score)
            if credit_steps:
                store(ratios, (person, 0), where(odds > 1, -1 / odds, odds))
        # In a loop of its own, no sum over categories waits for an exponential and a division.
        for person in range(len(theta) if credit_steps else 0):
            place = (person * items + first,)
            uniform, ratio = _uniform(bits, place), load(ratios, (person, 0))
            credit = _give_partial_credit(uniform, ratio, table, first, credit_steps, sums)
            graded = load(scores, place)
            store(scores, place, where(load(table, (_PARTIAL_CREDIT, first)), credit, graded))


@kernel_with(inline="always")
def _uniform(bits: NDArray[np.int32], place: tuple[int]) -> Lanes:
    return load(bits, place) * 2.0**-32 + (0.5 + 2.0**-33)


@kernel_with(inline="always")
def _give_partial_credit(
    uniform: Lanes, signed_ratio: Lanes, table: Floats, first: int, steps: int, sums: Floats
) -> Lanes:
    """Category k has its weight times odds ** k.

    Where the odds are above 1 it counts from the top with their inverse, so no power overflows.
    `signed_ratio` is the odds, or in that case minus their inverse.
    """
    row = len(table) - 2 * len(sums)
    from_top, ratio = signed_ratio < 0, absolute(signed_ratio)
    power, total = fill(1.0), fill(0.0)
    for category in range(steps + 1):
        rising, falling = load(table, (row, first)), load(table, (row + 1, first))
        total += power * where(from_top, falling, rising)
        store(sums, (category, 0), total)
        power *= ratio
        row += 2
    threshold, count = uniform * total, fill(0.0)
    for category in range(steps):
        count = where(load(sums, (category, 0)) < threshold, count + 1, count)
    return where(from_top, load(table, (_STEPS, first)) - count, count)


@kernel
def blank_responses(
    states: Words, start: int, answered: Integers, rates: Floats, as_wrong: bool, out: Responses
) -> None:
    """Blank responses at random, and all that a person has not `answered` [replication, person].

    `rates` has a row for scores of 0 and one for the others, and a column for each item. `out` is
    [replication, person * item], and the persons begin at `start`.
    """
    items, blank = rates.shape[1], np.int8(0 if as_wrong else MISSING)
    words = np.empty(_TILE * items // 2, np.uint64)
    bits = words.view(np.uint32)
    limits = np.empty((2, _TILE * items), np.uint32)
    for kind in range(2):
        for person in range(_TILE):
            for item in range(items):
                limits[kind, person * items + item] = np.uint32(rates[kind, item] * 2.0**32)
    for row in range(len(out)):
        for first in range(0, answered.shape[1], _TILE):
            persons = min(_TILE, answered.shape[1] - first)
            fill_words(states, row, words, (persons * items + 1) // 2)
            target = out[row, (start + first) * items :]
            for index in range(persons * items):
                score, wrong_limit, limit = target[index], limits[0, index], limits[1, index]
                target[index] = blank if bits[index] < (limit if score else wrong_limit) else score
            for person in range(persons):
                for item in range(answered[row, first + person], items):
                    target[person * items + item] = blank
