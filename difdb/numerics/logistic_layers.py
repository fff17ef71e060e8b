"""The observations of eight logistic regressions, laid out side by side.

With F(k) = P(Y >= k), a category's probability is F(k) (1 - F(k + 1)) (1 - exp(-gap)), where the
gap is the distance between its two cuts. So the likelihood is that of a binary regression for each
class of persons and each cut (a *layer*), whose passes and fails are the categories on the cut's
two sides, times a term in the gaps alone. Categories that nobody used are closed up.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers
from difdb.numerics.compiling import lean_kernel
from difdb.numerics.lanes import (
    LANES,
    Lanes,
    absolute,
    any_lane,
    fill,
    greater,
    lesser,
    load,
    store,
    where,
)


class Counted(NamedTuple):
    """Persons counted at the same values of x for every outcome."""

    counts: NDArray[Any]
    """[data set, class, point, category, outcome]. The outcomes have their `padded_width`."""
    x: Floats
    """[data set, point], rising, on a scale near that of z scores."""


class Listed(NamedTuple):
    """Persons one by one."""

    responses: NDArray[np.int8]
    """[data set, outcome, person]."""
    x: Floats
    """[data set, outcome, person], on a scale near that of z scores. NaN leaves a person out."""
    z: Floats
    """[data set, person]. A second predictor, on such a scale."""
    classes: Integers
    """[data set, person]."""
    weights: Floats
    """[person]."""
    categories: int


class Layers(NamedTuple):
    """Arrays end in an axis of lanes, but for `point_counts`, `spacing`, `follows` and `ranks`."""

    x: Floats
    """[layer, point]. Here and in the next three, only the points that hold someone."""
    z: Floats
    persons: Floats
    passes: Floats
    point_counts: Integers
    """[layer]."""
    ranges: Floats
    """[layer, 3]. The lowest x, the highest x and the largest absolute z."""
    spacing: Floats
    """[layer]. The usual distance between neighbouring points."""
    follows: NDArray[np.bool_]
    """[layer, point]. Whether the point lies at that distance from the one before."""
    totals: Floats
    """[category]. Its persons, the unused categories of an outcome coming last."""
    ranks: Integers
    """[category], for one outcome. Its place among those in use."""
    filled: Integers
    """[layer]. Each outcome's points."""


def padded_width(outcomes: int) -> int:
    """The length that an axis of so many outcomes must have."""
    return outcomes + -outcomes % LANES


def empty_layers(classes: int, categories: int, points: int) -> Layers:
    count = classes * (categories - 1)
    x, z, persons, passes = np.empty((4, count, points, LANES))
    return Layers(
        x,
        z,
        persons,
        passes,
        point_counts=np.empty(count, np.int64),
        ranges=np.zeros((count, 3, LANES)),
        spacing=np.zeros(count),
        follows=np.zeros((count, points), bool),
        totals=np.empty((categories, LANES)),
        ranks=np.empty(categories, np.int64),
        filled=np.empty((count, LANES), np.int64),
    )


@lean_kernel
def gather_counted(counted: Counted, data_set: int, first: int, layers: Layers) -> None:
    """Fill the layers for the eight outcomes from `first` on."""
    counts = counted.counts
    _, classes, points, categories, _ = counts.shape
    cuts = categories - 1
    for category in range(categories):
        total = fill(0)
        for index in range(classes):
            for point in range(points):
                total += load(counts, (data_set, index, point, category, first))
        store(layers.totals, (category, 0), total)
    for cut in range(cuts):
        # The categories on this cut's two sides: the cut-th in use and the next.
        below, above = _nth_in_use(layers.totals, cut), _nth_in_use(layers.totals, cut + 1)
        plain = not any_lane(1 - (below == cut) * (above == cut + 1))
        lowest, highest = cut, cut + 1 if plain else cuts
        for index in range(classes):
            layer, used = index * cuts + cut, 0
            for point in range(points):
                fails = passes = fill(0)
                for category in range(lowest, highest + 1):
                    count = load(counts, (data_set, index, point, category, first))
                    fails += count * (below == category) * (above < categories)
                    passes += count * (above == category)
                store(layers.x, (layer, used, 0), fill(counted.x[data_set, point]))
                store(layers.persons, (layer, used, 0), fails + passes)
                store(layers.passes, (layer, used, 0), passes)
                used += any_lane(fails + passes)
            layers.point_counts[layer] = used
            _note_spacing(layers, layer, used)
    _close_up(layers.totals)


@lean_kernel
def _note_spacing(layers: Layers, layer: int, points: int) -> None:
    x, middle = layers.x, points // 2
    store(layers.ranges, (layer, 0, 0), load(x, (layer, 0, 0)))
    store(layers.ranges, (layer, 1, 0), load(x, (layer, max(points - 1, 0), 0)))
    spacing = layers.spacing[layer] = x[layer, middle, 0] - x[layer, max(middle - 1, 0), 0]
    for point in range(1, points):
        distance = x[layer, point, 0] - x[layer, point - 1, 0]
        layers.follows[layer, point] = abs(distance - spacing) < 1e-13


@lean_kernel
def _nth_in_use(totals: Floats, rank: int) -> Lanes:
    """The category that is so many places, from 0, among those in use; else their count."""
    found, seen = fill(len(totals)), fill(0)
    for category in range(len(totals)):
        used = load(totals, (category, 0)) > 0
        found = where(used * (seen == rank), category, found)
        seen += used
    return found


@lean_kernel
def _close_up(totals: Floats) -> None:
    cuts = len(totals) - 1
    for _ in range(cuts):  # each round moves the unused categories one place towards the end
        for category in range(cuts):
            total, following = load(totals, (category, 0)), load(totals, (category + 1, 0))
            store(totals, (category, 0), where(total, total, following))
            store(totals, (category + 1, 0), where(total, following, 0))


@lean_kernel
def gather_listed(listed: Listed, data_set: int, first: int, layers: Layers) -> None:
    """Fill the layers for the eight outcomes from `first` on."""
    for lane in range(LANES):
        for category in range(listed.categories):
            layers.totals[category, lane] = 0
        for layer in range(len(layers.filled)):
            layers.filled[layer, lane] = 0
        if first + lane < listed.x.shape[1]:
            _fill_lane(listed, data_set, first + lane, lane, layers)
    _close_up(layers.totals)
    for layer in range(len(layers.filled)):
        _pad(layers, layer)


@lean_kernel
def _fill_lane(listed: Listed, data_set: int, outcome: int, lane: int, layers: Layers) -> None:
    """Each person passes the cut below their category, and fails the one above it."""
    responses, x = listed.responses[data_set, outcome], listed.x[data_set, outcome]
    for person in range(len(x)):
        if not np.isnan(x[person]):
            layers.totals[np.uint8(responses[person]), lane] += listed.weights[person]
    in_use = 0
    for category in range(listed.categories):
        layers.ranks[category] = in_use
        in_use += layers.totals[category, lane] > 0
    cuts, z, classes = listed.categories - 1, listed.z[data_set], listed.classes[data_set]
    for person in range(len(x)):
        if np.isnan(x[person]):
            continue
        rank, weight = layers.ranks[np.uint8(responses[person])], listed.weights[person]
        # An end category lacks one of the cuts. To write a point that is not counted is quicker
        # than a branch which cannot be foreseen.
        for passes in range(2):
            cut = rank - passes
            layer = np.uint64(classes[person] * cuts + min(max(cut, 0), cuts - 1))
            at = layer, np.uint64(layers.filled[layer, lane]), np.uint64(lane)
            layers.filled[layer, lane] += (cut >= 0) & (cut < in_use - 1)
            layers.x[at], layers.z[at] = x[person], z[person]
            layers.persons[at], layers.passes[at] = weight, weight * passes


@lean_kernel
def _pad(layers: Layers, layer: int) -> None:
    """Give every lane as many points as the fullest has, and note their ranges."""
    points = 0
    for lane in range(LANES):
        points = max(points, layers.filled[layer, lane])
    layers.point_counts[layer] = points
    for lane in range(LANES):
        for point in range(layers.filled[layer, lane], points):
            at = layer, point, lane
            layers.x[at] = layers.z[at] = layers.persons[at] = layers.passes[at] = 0.0
    lowest = highest = farthest = fill(0)
    for point in range(points):
        x, z = load(layers.x, (layer, point, 0)), load(layers.z, (layer, point, 0))
        lowest, highest = lesser(lowest, x), greater(highest, x)
        farthest = greater(farthest, absolute(z))
    store(layers.ranges, (layer, 0, 0), lowest)
    store(layers.ranges, (layer, 1, 0), highest)
    store(layers.ranges, (layer, 2, 0), farthest)
