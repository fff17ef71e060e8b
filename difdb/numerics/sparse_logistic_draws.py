"""Drawing ordered outcomes one item at a time, eight persons abreast. Each takes 32 random bits.

`logistic_draws` takes the items abreast, which is quickest when all rest on the same one or two
predictors. Here each item has only its own few terms, however many variables there are, and the
items that a person is not given cost nothing. Stored responses rest on the order in which each of
the two takes its bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers, Mask
from difdb.numerics.bits import Words, fill_words
from difdb.numerics.compiling import formula, kernel, lean_kernel
from difdb.numerics.lanes import LANES, Lanes, exp, fill, greater, lesser, load, store, where
from difdb.numerics.logistic_draws import load_uniforms

_TILE = 512
# An item has these sums of terms. The further ones are what each later step adds to the logit, or
# the logits of hurdles, whose chances multiply the first.
LOGIT, FLOOR, CEILING, FURTHER = range(4)
CUMULATIVE, ADJACENT, HURDLES = range(3)
# The product of 19 steps' odds must fit in a float.
_LARGEST_ODDS = 1e15


class Segments(NamedTuple):
    """Runs of persons who are in one group and get the same items."""

    bounds: Integers
    groups: Integers
    given: Mask
    """[segment, item]."""


class SparseModels(NamedTuple):
    """There is one test, or one for each row of responses."""

    weights: Floats
    """[test, layer, item, sum, term]. The terms are the first variables, and last the item's own.
    A layer for each group is followed by what one unit of each contrast adds."""
    kinds: Integers
    own_variables: Integers
    """Both are [test, item]."""
    steps: Integers
    contrasts: Integers
    """The variable that multiplies each contrast's layer."""


class _Sums(NamedTuple):
    """One item's sums: each is its constant, plus weights times products of two variables."""

    constants: Floats
    ends: Integers
    """Where each sum's terms end. They begin where those of the sum before it do."""
    weights: Floats
    rows: Integers


def new_variables(rows: int, count: int, persons: int) -> Floats:
    """Give [row, variable, person] to fill in, with spare lanes after the last person.

    The first variable is 1.
    """
    variables = np.empty((rows, count, persons + LANES))
    variables[:, 0], variables[:, :, persons:] = 1, 0
    return variables


@kernel
def draw_sparse_outcomes(
    states: Words, variables: Floats, segments: Segments, model: SparseModels, out: NDArray[np.int8]
) -> None:
    """Fill out[row, person, item], but for the items that a person is not given."""
    sum_count, term_count = model.weights.shape[3:]
    most = sum_count * term_count * (1 + len(model.contrasts))
    ends, rows = np.zeros(sum_count + 1, np.int64), np.zeros((most, 2), np.int64)
    sums = _Sums(np.zeros(sum_count), ends, np.zeros(most), rows)
    words = np.zeros(_TILE // 2, np.uint64)
    bits, scores, work = words.view(np.int32), np.empty(_TILE), np.empty((sum_count, LANES))
    for row in range(len(out)):
        test, x = min(row, len(model.weights) - 1), variables[row]
        for segment, group in enumerate(segments.groups):
            for start in range(segments.bounds[segment], segments.bounds[segment + 1], _TILE):
                count = min(_TILE, segments.bounds[segment + 1] - start)
                for item in range(out.shape[2]):
                    if not segments.given[segment, item]:
                        continue
                    _list_terms(model, test, group, item, sums)
                    fill_words(states, row, words, (count + 1) // 2)
                    if model.steps[item] == 1:
                        has_hurdles = model.kinds[test, item] == HURDLES
                        _score_dichotomous(sums, has_hurdles, x, start, count, bits, scores)
                    else:
                        shape = model.steps[item], model.kinds[test, item] == ADJACENT
                        _score_polytomous(sums, shape, x, start, count, bits, work, scores)
                    for person in range(count):
                        out[row, start + person, item] = np.int8(scores[person])


@lean_kernel
def _list_terms(model: SparseModels, test: int, group: int, item: int, sums: _Sums) -> None:
    weights, count = model.weights, 0
    groups, terms = weights.shape[1] - len(model.contrasts), weights.shape[4]
    for which in range(weights.shape[3]):
        sums.constants[which] = weights[test, group, item, which, 0]
        for contrast in range(-1, len(model.contrasts)):
            layer = group if contrast < 0 else groups + contrast
            for term in range(1 if contrast < 0 else 0, terms):
                if weights[test, layer, item, which, term] != 0:
                    sums.weights[count] = weights[test, layer, item, which, term]
                    sums.rows[count, 0] = (
                        term if term < terms - 1 else model.own_variables[test, item]
                    )
                    sums.rows[count, 1] = 0 if contrast < 0 else model.contrasts[contrast]
                    count += 1
        sums.ends[which + 1] = count


@formula
def _add_up(sums: _Sums, which: int, x: Floats, person: int) -> Lanes:
    total = fill(sums.constants[which])
    for term in range(sums.ends[which], sums.ends[which + 1]):
        product = load(x, (sums.rows[term, 0], person)) * load(x, (sums.rows[term, 1], person))
        total += sums.weights[term] * product
    return total


@formula
def _varies(sums: _Sums, which: int) -> bool:
    return bool(sums.ends[which + 1] > sums.ends[which])


@lean_kernel
def _score_dichotomous(
    sums: _Sums,
    has_hurdles: bool,
    x: Floats,
    start: int,
    count: int,
    bits: NDArray[np.int32],
    scores: Floats,
) -> None:
    # In a loop of their own, no exponential waits for a sum of varying length.
    for place in range(0, count, LANES):
        store(scores, (place,), _add_up(sums, LOGIT, x, start + place))
    for place in range(0, count, LANES):
        odds = exp(load(scores, (place,)))
        store(scores, (place,), odds / (1 + odds))
    for hurdle in range(FURTHER, len(sums.constants) if has_hurdles else 0):
        for place in range(0, count if _varies(sums, hurdle) else 0, LANES):
            odds = exp(_add_up(sums, hurdle, x, start + place))
            store(scores, (place,), load(scores, (place,)) * (odds / (1 + odds)))
    for place in range(0, count, LANES):
        floor = _add_up(sums, FLOOR, x, start + place)
        ceiling = _add_up(sums, CEILING, x, start + place)
        chance = floor + (ceiling - floor) * load(scores, (place,))
        store(scores, (place,), load_uniforms(bits, (place,)) < chance)


@lean_kernel
def _score_polytomous(
    sums: _Sums,
    shape: tuple[int, bool],
    x: Floats,
    start: int,
    count: int,
    bits: NDArray[np.int32],
    work: Floats,
    scores: Floats,
) -> None:
    steps, is_adjacent = shape
    factors = sums.constants  # where a step adds the same for all, one exponential serves it too
    for which in range(FURTHER, FURTHER + steps - 1):
        if not _varies(sums, which):
            factors[which] = np.exp(min(factors[which], 700))
    for place in range(0, count, LANES):
        store(scores, (place,), exp(_add_up(sums, LOGIT, x, start + place)))
    for place in range(0, count, LANES):
        first_odds, uniform = load(scores, (place,)), load_uniforms(bits, (place,))
        score, weight, total = fill(0.0), fill(1.0), fill(1.0)
        for step in range(steps):
            odds, which = first_odds, FURTHER + step - 1
            if step and _varies(sums, which):
                odds *= exp(_add_up(sums, which, x, start + place))
            elif step:
                odds *= factors[which]
            if is_adjacent:
                store(work, (step, 0), total)
                weight *= greater(lesser(odds, _LARGEST_ODDS), 1 / _LARGEST_ODDS)
                total += weight
            else:
                score = where(uniform < odds * (1 - uniform), score + 1, score)
        for step in range(steps if is_adjacent else 0):
            score = where(load(work, (step, 0)) < uniform * total, score + 1, score)
        store(scores, (place,), score)
