"""Drawing responses one item at a time, eight persons abreast.

`numerics.logistic_draws` takes the items abreast, which is quickest when all rest on the same one
or two traits. Here each item has only its own few terms, so it serves any number of traits,
testlets and covariates, and passes over the items that a booklet lacks. Stored responses rest on
the order in which each takes its random bits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.items import ItemParameters, ItemSets
from difdb.numerics.bits import Words, fill_words
from difdb.numerics.compiling import formula, kernel, lean_kernel
from difdb.numerics.lanes import LANES, Lanes, exp, fill, greater, lesser, load, store, where
from difdb.simulate.answering import ResponseArray, count_categories
from difdb.simulate.item_draws import by_trait, own_traits, parameter, step_slopes
from difdb.simulate.streams import Draws

_TILE = 512
# An item has these sums of terms. The further ones are what each later step adds to the logit, or
# the logits of a noncompensatory item's hurdles.
_LOGIT, _FLOOR, _CEILING, _FURTHER = range(4)
_CUMULATIVE, _ADJACENT, _HURDLES = range(3)
# The product of 19 steps' odds must fit in a float.
_LARGEST_ODDS = 1e15


class Segments(NamedTuple):
    """Runs of persons who are in one group and get the same items."""

    bounds: Integers
    groups: Integers
    given: Mask
    """[segment, item]."""


class _Model(NamedTuple):
    """There is one test, or one for each row of responses."""

    weights: Floats
    """[test, layer, item, sum, term]. The terms are 1, the traits and the item's testlet effect.
    A layer for each group is followed by what one unit of each contrast adds."""
    kinds: Integers
    testlets: Integers
    """Both are [test, item]. A testlet is given by its row among the persons' variables."""
    steps: Integers
    contrasts: Integers
    """The row of each contrast."""


class _Sums(NamedTuple):
    """One item's sums: each is its constant, plus weights times products of two variables."""

    constants: Floats
    ends: Integers
    """Where each sum's terms end. They begin where those of the sum before it do."""
    weights: Floats
    rows: Integers


def draw_item_by_item(
    tests: ItemSets,
    form: slice,
    scale: float,
    traits: dict[str, Floats],
    contrasts: Sequence[Floats],
    segments: Segments,
    draws: Draws,
    out: ResponseArray,
) -> None:
    """Fill out[replication, person, item], but for the items that a person is not given."""
    persons = out.shape[1]
    testlets = parameter(tests.parameters, "testlet")[:, 0, form].astype(np.int64)
    rows = [1.0, *traits.values(), *contrasts]
    variables = np.empty((len(draws), len(rows) + testlets.max(), persons + LANES))
    variables[:, :, persons:] = 0
    for row, values in enumerate(rows):
        variables[:, row, :persons] = values
    if count := testlets.max():
        effects = draws.normals("testlets", count * persons)
        variables[:, len(rows) :, :persons] = effects.reshape(len(draws), count, persons)
    weights = _weights(tests.parameters, form, scale, list(traits))
    if tests.along:
        changes = _weights(tests.along.parameters, form, scale, list(traits)) - weights[:, :1]
        weights = np.concatenate([weights, changes], axis=1)
    kinds = np.where(tests.models[:, form] == "gpcm", _ADJACENT, _CUMULATIVE)
    kinds[parameter(tests.parameters, "noncompensatory")[:, 0, form] > 0] = _HURDLES
    model = _Model(
        weights=weights,
        kinds=kinds,
        testlets=np.ascontiguousarray(np.where(testlets, len(rows) - 1 + testlets, 0)),
        steps=count_categories(tests)[form] - 1,
        contrasts=1 + len(traits) + np.arange(len(contrasts)),
    )
    _draw(draws.states("responses"), variables, segments, model, out)


def _weights(parameters: ItemParameters, form: slice, scale: float, traits: list[str]) -> Floats:
    items = parameters.map(lambda values: values[:, :, form])
    steps = items.thresholds
    first = np.where(np.isnan(steps[..., 0]), items.b, steps[..., 0]) if steps.size else items.b
    loadings, has_hurdles = by_trait(items, traits, "a"), parameter(items, "noncompensatory") > 0
    further = max(steps.shape[-1] - 1, len(traits) if has_hurdles.any() else 0)
    weights = np.zeros((*items.a.shape, _FURTHER + further, len(traits) + 2))
    logit, slopes = weights[..., _LOGIT, :], step_slopes(items.a)
    logit[..., 0] = -slopes[..., 0] * first
    logit[..., 1:-1] = items.a[..., None] * own_traits(items, traits)
    logit[..., 1:-1] += loadings * ~has_hurdles[..., None]
    logit[..., -1] = items.a * parameter(items, "testlet_sd")
    later = np.nan_to_num(slopes * (first[..., None] - steps[..., 1:]))
    weights[..., _FURTHER : _FURTHER + later.shape[-1], 0] = later
    if has_hurdles.any():
        intercepts = np.where(loadings == 0, 0, by_trait(items, traits, "d"))
        for trait in range(len(traits)):
            hurdle = weights[..., _FURTHER + trait, :]
            hurdle[..., 0] += has_hurdles * intercepts[..., trait]
            hurdle[..., 1 + trait] = has_hurdles * loadings[..., trait]
    weights *= scale
    weights[..., _FLOOR, 0] = np.fmax(items.c, 0)
    weights[..., _CEILING, 0] = parameter(items, "u")
    return weights


@kernel
def _draw(
    states: Words, variables: Floats, segments: Segments, model: _Model, out: ResponseArray
) -> None:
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
                        has_hurdles = model.kinds[test, item] == _HURDLES
                        _score_dichotomous(sums, has_hurdles, x, start, count, bits, scores)
                    else:
                        shape = model.steps[item], model.kinds[test, item] == _ADJACENT
                        _score_polytomous(sums, shape, x, start, count, bits, work, scores)
                    for person in range(count):
                        out[row, start + person, item] = np.int8(scores[person])


@lean_kernel
def _list_terms(model: _Model, test: int, group: int, item: int, sums: _Sums) -> None:
    weights, count = model.weights, 0
    groups, terms = weights.shape[1] - len(model.contrasts), weights.shape[4]
    for which in range(weights.shape[3]):
        sums.constants[which] = weights[test, group, item, which, 0]
        for contrast in range(-1, len(model.contrasts)):
            layer = group if contrast < 0 else groups + contrast
            for term in range(1 if contrast < 0 else 0, terms):
                if weights[test, layer, item, which, term] != 0:
                    sums.weights[count] = weights[test, layer, item, which, term]
                    sums.rows[count, 0] = term if term < terms - 1 else model.testlets[test, item]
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


@formula
def _uniform(bits: NDArray[np.int32], place: int) -> Lanes:
    return load(bits, (place,)) * 2.0**-32 + (0.5 + 2.0**-33)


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
        store(scores, (place,), _add_up(sums, _LOGIT, x, start + place))
    for place in range(0, count, LANES):
        odds = exp(load(scores, (place,)))
        store(scores, (place,), odds / (1 + odds))
    for hurdle in range(_FURTHER, len(sums.constants) if has_hurdles else 0):
        for place in range(0, count if _varies(sums, hurdle) else 0, LANES):
            odds = exp(_add_up(sums, hurdle, x, start + place))
            store(scores, (place,), load(scores, (place,)) * (odds / (1 + odds)))
    for place in range(0, count, LANES):
        floor = _add_up(sums, _FLOOR, x, start + place)
        ceiling = _add_up(sums, _CEILING, x, start + place)
        chance = floor + (ceiling - floor) * load(scores, (place,))
        store(scores, (place,), _uniform(bits, place) < chance)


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
    for which in range(_FURTHER, _FURTHER + steps - 1):
        if not _varies(sums, which):
            factors[which] = np.exp(min(factors[which], 700))
    for place in range(0, count, LANES):
        store(scores, (place,), exp(_add_up(sums, _LOGIT, x, start + place)))
    for place in range(0, count, LANES):
        first_odds, uniform = load(scores, (place,)), _uniform(bits, place)
        score, weight, total = fill(0.0), fill(1.0), fill(1.0)
        for step in range(steps):
            odds, which = first_odds, _FURTHER + step - 1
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
