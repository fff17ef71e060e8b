"""Drawing ordered outcomes from logistic models, eight items abreast. Each takes 32 random bits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers, Mask
from difdb.numerics.bits import Words, fill_words
from difdb.numerics.compiling import formula, kernel, summing_kernel
from difdb.numerics.lanes import LANES, Lanes, absolute, exp, fill, load, store, where
from difdb.numerics.padding import aligned_zeros, padded_width

# Persons at a time. It is even, so that no bits are left over and its value changes no outcome.
TILE = 64
# The rows of the kernel's table. The factors are followed by any weights, and then by the slopes.
_INTERCEPT, _FLOOR, _STEPS, _ADJACENT, _FACTORS = range(5)
# Several times the largest error of a probability in `_decide_tile`.
_DOUBT = 3e-6


class LogisticModels(NamedTuple):
    """Step k has the logit slopes . x + intercept + offsets[k]. Arrays broadcast to [row, group,
    item], and there is either one row or one for each row of outcomes."""

    slopes: Floats
    """[row, group, predictor, item]."""
    intercepts: Floats
    offsets: Floats
    """[row, group, step, item], padded with NaN. An item of one step needs none."""
    steps: Integers
    floors: Floats
    """The least chance of passing the first step."""
    is_adjacent: Mask
    """Whether a step's logit is that of k against k - 1. Otherwise it is that of k or more."""


def draw_outcomes(
    states: Words, x: Floats, bounds: Integers, models: LogisticModels, out: NDArray[np.int8]
) -> None:
    """Fill out[row, person * item] for x[row, person, predictor].

    Group g is the persons from bounds[g] to bounds[g + 1].
    """
    categories = max(models.offsets.shape[2], 1) + 1
    work = aligned_zeros(TILE, LANES), aligned_zeros(categories, LANES)
    _draw(states, x, bounds, _tabulate(models), work, out)


def _tabulate(models: LogisticModels) -> Floats:
    """Give [row, group, quantity, item], padded to whole lanes.

    A step's odds are those of the intercept's logit times its factor, so that one exponential
    serves all of an item's steps.
    """
    rows, groups, predictors, items = models.slopes.shape
    steps = max(models.offsets.shape[2], 1)
    weights = 2 * (steps + 1) if models.is_adjacent.any() else 0
    quantities = _FACTORS + steps + weights + predictors
    padded = aligned_zeros(rows, groups, quantities, padded_width(items))
    table = padded[..., :items]
    table[:, :, _INTERCEPT] = models.intercepts
    table[:, :, _FLOOR] = models.floors
    table[:, :, _STEPS] = models.steps
    table[:, :, _ADJACENT] = models.is_adjacent
    table[:, :, -predictors:] = models.slopes
    if models.offsets.size:
        factors = np.exp(np.minimum(models.offsets, 700))
        table[:, :, _FACTORS : _FACTORS + steps] = np.fmax(factors, 0)
    if weights:
        category_weights = _category_weights(models.offsets, table[:, :, _STEPS])
        table[:, :, _FACTORS + steps : -predictors] = category_weights
    table[:, :, _FACTORS][table[:, :, _STEPS] == 1] = 1
    return padded


def _category_weights(logits: Floats, steps: Floats) -> Floats:
    """Give the weights of adjacent categories where the mean logit is 0, as rows of the table.

    They come in pairs: of category k, and of the k-th from the top.
    """
    sums = np.insert(logits.cumsum(axis=2), 0, 0, axis=2)
    rising = np.fmax(np.exp(np.minimum(sums, 700)), 0)
    from_top = steps[:, :, None].astype(np.int64) - np.arange(rising.shape[2])[:, None]
    # A negative index lands in the padding, which is 0.
    falling = np.take_along_axis(rising, from_top, axis=2)
    return np.stack([rising, falling], axis=3).reshape(*rising.shape[:2], -1, rising.shape[3])


@kernel
def _draw(
    states: Words,
    x: Floats,
    bounds: Integers,
    table: Floats,
    work: tuple[Floats, Floats],
    out: NDArray[np.int8],
) -> None:
    items = out.shape[1] // x.shape[1]
    words = np.zeros(TILE * items // 2 + LANES, np.uint64)
    bits = words.view(np.int32)
    scores = np.empty(TILE * items + LANES)
    rough = np.empty((2, TILE * items + LANES), np.float32)
    is_dichotomous = len(table[0, 0]) == _FACTORS + 1 + x.shape[2]
    for row in range(len(out)):
        for group in range(len(bounds) - 1):
            own = table[min(row, len(table) - 1), group]
            for start in range(bounds[group], bounds[group + 1], TILE):
                end = min(start + TILE, bounds[group + 1])
                count = (end - start) * items
                fill_words(states, row, words, (count + 1) // 2)
                target = out[row, start * items : end * items]
                if is_dichotomous and _decide_tile(x[row, start:end], own, bits, rough, target):
                    continue
                _score_tile(x[row, start:end], own, items, bits, work, scores)
                for index in range(count):
                    target[index] = np.int8(scores[index])


@formula
def _logit(x: Floats, person: int, table: Floats, first: int) -> Lanes:
    slopes = len(table) - x.shape[1]
    logit = load(table, (slopes, first)) * x[person, 0] + load(table, (_INTERCEPT, first))
    for other in range(1, x.shape[1]):
        logit += load(table, (slopes + other, first)) * x[person, other]
    return logit


@kernel
def _decide_tile(
    x: Floats,
    table: Floats,
    bits: NDArray[np.int32],
    rough: NDArray[np.float32],
    out: NDArray[np.int8],
) -> bool:
    """Draw dichotomous outcomes in single precision, which is three times as quick.

    They stand only if no uniform number is so near its probability that the precision matters.
    """
    items, single = len(out) // len(x), np.float32
    for first in range(table.shape[1] - LANES, -1, -LANES):
        floor = load(table, (_FLOOR, first))
        for person in range(len(x)):
            store(rough, (0, person * items + first), _logit(x, person, table, first))
            store(rough, (1, person * items + first), floor)
    clear = np.int32(0)
    for index in range(len(out)):
        odds = rough_exp(rough[0, index])
        uniform = single(bits[index]) * single(2.0**-32) + single(0.5)
        gap = odds * (single(1) - uniform) - (uniform - rough[1, index])
        out[index] = gap > 0
        clear = np.int32(clear + (abs(gap) > single(_DOUBT) * (single(1) + odds)))
    return bool(clear == len(out))


@summing_kernel
def rough_exp(logit: np.float32) -> np.float32:
    """Odds whose probability is right to 5e-7: the 16th power of a Taylor polynomial."""
    single = np.float32
    r = logit if logit > single(-15) else single(-15)
    r = (r if r < single(15) else single(15)) * single(1 / 16)
    root = single(1 / 6) + r * (single(1 / 24) + r * single(1 / 120))
    root = single(1) + r * (single(1) + r * (single(1 / 2) + r * root))
    for _ in range(4):
        root *= root
    return root


@kernel
def _score_tile(
    x: Floats,
    table: Floats,
    items: int,
    bits: NDArray[np.int32],
    work: tuple[Floats, Floats],
    scores: Floats,
) -> None:
    ratios, sums = work
    weights = len(table) - x.shape[1] - 2 * len(sums)
    # The last items go first, because their spare lanes spill into the next person's first items.
    for first in range(table.shape[1] - LANES, -1, -LANES):
        cumulative_steps = adjacent_steps = 0
        for item in range(first, first + LANES):
            if table[_ADJACENT, item]:
                adjacent_steps = max(adjacent_steps, int(table[_STEPS, item]))
            else:
                cumulative_steps = max(cumulative_steps, int(table[_STEPS, item]))
        floor, factor = load(table, (_FLOOR, first)), load(table, (_FACTORS, first))
        for person in range(len(x)):
            place = (person * items + first,)
            uniform = load_uniforms(bits, place)
            odds = exp(_logit(x, person, table, first))
            # uniform < c + (1 - c) odds / (1 + odds), without the division
            bound = odds * (1 - uniform)
            score = uniform - floor < bound * factor
            for step in range(1, cumulative_steps):
                passed = uniform < bound * load(table, (_FACTORS + step, first))
                score = where(passed, score + 1, score)
            store(scores, place, score)
            if adjacent_steps:
                store(ratios, (person, 0), where(odds > 1, -1 / odds, odds))
        # In a loop of its own, no sum over categories waits for an exponential and a division.
        for person in range(len(x) if adjacent_steps else 0):
            place = (person * items + first,)
            uniform, ratio = load_uniforms(bits, place), load(ratios, (person, 0))
            adjacent = _draw_adjacent(uniform, ratio, table, (weights, first), adjacent_steps, sums)
            cumulative = load(scores, place)
            store(scores, place, where(load(table, (_ADJACENT, first)), adjacent, cumulative))


@formula
def load_uniforms(bits: NDArray[np.int32], place: tuple[int]) -> Lanes:
    return load(bits, place) * 2.0**-32 + (0.5 + 2.0**-33)


@formula
def _draw_adjacent(
    uniform: Lanes,
    signed_ratio: Lanes,
    table: Floats,
    at: tuple[int, int],
    steps: int,
    sums: Floats,
) -> Lanes:
    """Category k has its weight times odds ** k.

    Where the odds are above 1 it counts from the top with their inverse, so no power overflows.
    `signed_ratio` is the odds, or in that case minus their inverse.
    """
    row, first = at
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
