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
from difdb.numerics.compiling import formula, inner_kernel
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
from difdb.numerics.padding import aligned_zeros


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
    order: Integers
    """[data set, outcome]. Outcomes go abreast in this order. Like ones need least padding."""
    categories: int


X, PERSONS, PASSES, ODDS, Z = range(5)


class Layers(NamedTuple):
    points: Floats
    """[layer, point, X to Z, lane]. Only those that hold someone. The odds are the fit's."""
    point_counts: Integers
    """[layer]."""
    ranges: Floats
    """[layer, 3, lane]. The lowest x, the highest x and the largest absolute z."""
    spacing: Floats
    """[layer]. The usual distance between neighbouring points."""
    follows: NDArray[np.bool_]
    """[layer, point]. Whether the point lies at that distance from the one before."""
    totals: Floats
    """[category, lane]. Its persons, the unused categories of an outcome coming last."""


class Sorting(NamedTuple):
    """Room for eight outcomes' listed persons, sorted by class and category."""

    persons: Floats
    """[lane, place, 3]: x, the weight and z."""
    starts: Integers
    """[lane, class * categories + category]. The first place of each, and the end."""
    used: Integers
    """[lane, rank]. The categories that are in use, and then -1."""


def empty_layers(classes: int, categories: int, points: int) -> Layers:
    count = classes * (categories - 1)
    return Layers(
        points=aligned_zeros(count, points, Z + 1, LANES),
        point_counts=np.empty(count, np.int64),
        ranges=np.zeros((count, 3, LANES)),
        spacing=np.zeros(count),
        follows=np.zeros((count, points), bool),
        totals=np.empty((categories, LANES)),
    )


def empty_sorting(classes: int, categories: int, persons: int) -> Sorting:
    starts = np.empty((LANES, classes * categories + 2), np.int64)
    return Sorting(np.empty((LANES, persons, 3)), starts, np.empty((LANES, categories), np.int64))


@inner_kernel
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
        for index in range(classes):
            layer, used = index * cuts + cut, 0
            for point in range(points):
                fails = load(counts, (data_set, index, point, cut, first))
                passes = load(counts, (data_set, index, point, cut + 1, first))
                if not plain:
                    fails = passes = fill(0)
                    for category in range(cut, categories):
                        count = load(counts, (data_set, index, point, category, first))
                        fails += count * (below == category) * (above < categories)
                        passes += count * (above == category)
                store(layers.points, (layer, used, X, 0), fill(counted.x[data_set, point]))
                store(layers.points, (layer, used, PERSONS, 0), fails + passes)
                store(layers.points, (layer, used, PASSES, 0), passes)
                used += any_lane(fails + passes)
            layers.point_counts[layer] = used
            _note_spacing(layers, layer, used)
    _close_up(layers.totals)


@inner_kernel
def _note_spacing(layers: Layers, layer: int, points: int) -> None:
    x, middle = layers.points[layer, :, X, 0], points // 2
    store(layers.ranges, (layer, 0, 0), fill(x[0]))
    store(layers.ranges, (layer, 1, 0), fill(x[max(points - 1, 0)]))
    spacing = layers.spacing[layer] = x[middle] - x[max(middle - 1, 0)]
    for point in range(1, points):
        distance = x[point] - x[point - 1]
        layers.follows[layer, point] = abs(distance - spacing) < 1e-13


@inner_kernel
def _nth_in_use(totals: Floats, rank: int) -> Lanes:
    """The category that is so many places, from 0, among those in use; else their count."""
    found, seen = fill(len(totals)), fill(0)
    for category in range(len(totals)):
        used = load(totals, (category, 0)) > 0
        found = where(used * (seen == rank), category, found)
        seen += used
    return found


@inner_kernel
def _close_up(totals: Floats) -> None:
    cuts = len(totals) - 1
    for _ in range(cuts):  # each round moves the unused categories one place towards the end
        for category in range(cuts):
            total, following = load(totals, (category, 0)), load(totals, (category + 1, 0))
            store(totals, (category, 0), where(total, total, following))
            store(totals, (category + 1, 0), where(total, following, 0))


@inner_kernel
def gather_listed(listed: Listed, data_set: int, first: int, room: Sorting, layers: Layers) -> None:
    """Fill the layers for the eight outcomes from `first` on, in their order."""
    outcomes = listed.order[data_set]
    for lane in range(LANES):  # spare lanes repeat the last outcome
        outcome = outcomes[min(first + lane, len(outcomes) - 1)]
        _sort_persons(listed, data_set, outcome, lane, room, layers.totals)
    _close_up(layers.totals)
    for layer in range(len(layers.points)):
        _fill_layer(room, layer, layers)


@inner_kernel
def _sort_persons(
    listed: Listed, data_set: int, outcome: int, lane: int, room: Sorting, totals: Floats
) -> None:
    responses, x = listed.responses[data_set, outcome], listed.x[data_set, outcome]
    classes, z, categories = listed.classes[data_set], listed.z[data_set], listed.categories
    starts, persons = room.starts[lane], room.persons[lane]
    # A counting sort. The counts stand two places on, and the filling moves the starts back one.
    for cell in range(len(starts)):
        starts[cell] = 0
    for person in range(len(x)):
        if not np.isnan(x[person]):
            starts[np.uint64(classes[person] * categories + responses[person] + 2)] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for category in range(categories):
        totals[category, lane], room.used[lane, category] = 0, -1
    for person in range(len(x)):
        if not np.isnan(x[person]):
            following = np.uint64(classes[person] * categories + responses[person] + 1)
            place, weight = np.uint64(starts[following]), listed.weights[person]
            starts[following] += 1
            persons[place, 0], persons[place, 1], persons[place, 2] = x[person], weight, z[person]
            totals[np.uint8(responses[person]), lane] += weight
    rank = 0
    for category in range(categories):
        if totals[category, lane] > 0:
            room.used[lane, rank] = category
            rank += 1


@formula
def _sides(room: Sorting, layer: int, lane: int) -> tuple[int, int, int]:
    """The places at which a layer's fails begin, its passes begin, and these end."""
    categories = room.used.shape[1]
    index, cut = divmod(layer, categories - 1)
    below, above = room.used[lane, cut], room.used[lane, cut + 1]
    if above < 0:
        return 0, 0, 0
    starts = room.starts[lane, index * categories :]
    return starts[below], starts[above], starts[above + 1]


@inner_kernel
def _fill_layer(room: Sorting, layer: int, layers: Layers) -> None:
    """Every lane gets as many points as the fullest has."""
    points, count = layers.points[layer], 0
    for lane in range(LANES):
        start, _, end = _sides(room, layer, lane)
        count = max(count, end - start)
    layers.point_counts[layer] = count
    for point in range(count):
        for quantity in X, PERSONS, PASSES, Z:
            store(points, (point, quantity, 0), fill(0))
    for lane in range(LANES):
        start, middle, end = _sides(room, layer, lane)
        persons = room.persons[lane, start:end]
        for point in range(len(persons)):
            points[point, X, lane], points[point, Z, lane] = persons[point, 0], persons[point, 2]
            points[point, PERSONS, lane] = persons[point, 1]
            points[point, PASSES, lane] = persons[point, 1] * (start + point >= middle)
    lowest = highest = farthest = fill(0)
    for point in range(count):
        x, z = load(points, (point, X, 0)), load(points, (point, Z, 0))
        lowest, highest = lesser(lowest, x), greater(highest, x)
        farthest = greater(farthest, absolute(z))
    store(layers.ranges, (layer, 0, 0), lowest)
    store(layers.ranges, (layer, 1, 0), highest)
    store(layers.ranges, (layer, 2, 0), farthest)
