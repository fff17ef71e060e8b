"""One item's strata, from a score table or a score list, and the joining of scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.methods.scores.count_kernels import Counts
from difdb.methods.scores.samples import MatchedSample
from difdb.methods.scores.score_list import ScoreList
from difdb.methods.scores.score_table import ScoreTable
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import GroupCodes
from difdb.numerics.compiling import formula, kernel, lean_kernel

JOINING = ("thin", "equal_width", "equal_count", "min_cell")
THIN, _EQUAL_WIDTH, _EQUAL_COUNT, _MIN_CELL = range(4)
_NOBODY, _SEVERAL = -1, -2


class TableArrays(NamedTuple):
    counts: Counts
    squared_weights: Counts
    is_occupied: Mask
    """[data set, level, score]. Whether any item has persons there."""
    scores: Floats


class ListArrays(NamedTuple):
    responses: NDArray[np.int8]
    scores: Floats
    groups: GroupCodes
    levels: Integers
    strata: Integers
    """[level, score]. Room for the number of each stratum."""


class Room(NamedTuple):
    """For one item's Strata."""

    cells: Floats
    squares: Floats
    scores: Floats
    levels: Integers
    places: Integers


def lay_out(sample: MatchedSample) -> tuple[TableArrays | None, ListArrays | None, Room]:
    table = listed = None
    if isinstance(sample, ScoreTable):
        is_occupied = np.logical_or.reduce(sample.persons_by_score, axis=3)
        table = TableArrays(
            sample.counts,
            sample.squared_weights,
            is_occupied,
            sample.scores,
        )
        count = sample.level_count * len(sample.scores)
    else:
        assert isinstance(sample, ScoreList)
        strata = np.empty((sample.level_count, (sample.categories - 1).sum() + 1), np.int64)
        listed = ListArrays(sample.responses, sample.scores, sample.groups, sample.levels, strata)
        count = sample.group_count + min(strata.size, len(sample.groups))
    cells = np.empty((count, sample.group_count, max(*sample.categories.tolist(), 2)))
    squares = np.empty_like(cells) if sample.is_weighted else cells[:0]
    levels, places = np.empty((2, count), np.int64)
    return table, listed, Room(cells, squares, np.empty(count), levels, places)


@lean_kernel
def strata_from_table(table: TableArrays, data_set: int, item: int, room: Room) -> int:
    """Fill the room, and give the number of strata."""
    _, groups, categories = room.cells.shape
    if groups == categories == 2 and not room.squares.size:  # a copy without the inner loops
        return _copy_strata(table, data_set, item, room, 2, 2, False)
    return _copy_strata(table, data_set, item, room, groups, categories, room.squares.size > 0)


@formula
def _copy_strata(
    table: TableArrays,
    data_set: int,
    item: int,
    room: Room,
    groups: int,
    categories: int,
    is_weighted: bool,
) -> int:
    _, _, levels, scores, _, width = table.counts.shape
    counts, used = table.counts[data_set].flat, 0
    for level in range(levels):
        is_occupied = table.is_occupied[data_set, level]
        for place in range(scores):
            if not is_occupied[place]:
                continue
            is_held = False
            for group in range(groups):
                for category in range(categories):
                    # Unsigned indexes spare the check for negative ones.
                    row = ((group * levels + level) * scores + place) * categories + category
                    cell = np.uint64((used * groups + group) * categories + category)
                    count = counts[np.uint64(row * width + item)]
                    room.cells.flat[cell] = count
                    is_held |= count > 0
                    if is_weighted:
                        at = data_set, group, level, place, category, item
                        room.squares.flat[cell] = table.squared_weights[at]
            room.levels[np.uint64(used)], room.scores[np.uint64(used)] = level, table.scores[place]
            used += is_held
    return used


@lean_kernel
def strata_from_list(listed: ListArrays, data_set: int, item: int, room: Room) -> int:
    """Likewise. `listed.strata` first holds the one group at each score, if there is just one."""
    scores, strata, group_count = listed.scores[data_set, item], listed.strata, len(room.cells[0])
    for level, score in np.ndindex(strata.shape):
        strata[level, score] = _NOBODY
    for person in range(len(scores)):
        if not np.isnan(scores[person]):
            at = np.uint64(listed.levels[data_set, person]), np.uint64(scores[person])
            group = listed.groups[person]
            is_alone = (strata[at] == _NOBODY) | (strata[at] == group)
            strata[at] = group if is_alone else _SEVERAL
    for group in range(group_count):
        room.levels[group], room.scores[group] = 0, -2.0
    used = group_count
    for level in range(strata.shape[0]):
        for score in range(strata.shape[1]):
            if strata[level, score] == _SEVERAL:
                strata[level, score], room.levels[used], room.scores[used] = used, level, score
                used += 1
    for cell in range(used * group_count * room.cells.shape[2]):
        room.cells.flat[cell] = 0
    for person in range(len(scores)):
        if not np.isnan(scores[person]):
            stratum = strata[np.uint64(listed.levels[data_set, person]), np.uint64(scores[person])]
            answer = np.uint8(listed.responses[data_set, item, person])
            room.cells[np.uint64(stratum), np.uint16(listed.groups[person]), answer] += 1
    return used


@kernel
def join_scores(
    cells: Floats,
    squares: Floats,
    scores: Floats,
    levels: Integers,
    used: int,
    joining: tuple[int, int],
    numbers: Integers,
) -> int:
    """Join neighbouring scores within each level, in place, and give the number of strata left."""
    rule, size = joining
    start = 0
    for end in range(1, used + 1):
        if end == used or levels[end] != levels[start]:
            if rule == _MIN_CELL:
                _number_by_cells(cells[start:end], size, numbers[start:end])
            elif rule == _EQUAL_COUNT:
                _number_by_count(cells[start:end], size, numbers[start:end])
            else:
                _number_by_width(scores[start:end], size, numbers[start:end])
            start = end
    last = -1
    for row in range(used):
        is_new = last < 0 or levels[row] != levels[last] or numbers[row] != scores[last]
        if is_new:
            last += 1
            scores[last], levels[last] = numbers[row], levels[row]
        for group, category in np.ndindex(cells.shape[1:]):
            before = 0.0 if is_new else cells[last, group, category]
            cells[last, group, category] = before + cells[row, group, category]
            if squares.size:
                before = 0.0 if is_new else squares[last, group, category]
                squares[last, group, category] = before + squares[row, group, category]
    return last + 1


@kernel
def _number_by_width(scores: Floats, count: int, numbers: Integers) -> None:
    """Divide the observed range, in which a whole score is one unit wide, into equal parts."""
    unit = 1.0
    for row in range(1, len(scores)):
        unit = min(unit, scores[row] - scores[row - 1])
    for row in range(len(scores)):
        numbers[row] = (scores[row] - scores[0]) * count // (scores[-1] - scores[0] + unit)


@kernel
def _number_by_count(cells: Floats, count: int, numbers: Integers) -> None:
    """Persons with one score stay together, where their middle rank falls."""
    everyone, below = cells.sum(), 0.0
    for row in range(len(cells)):
        persons = cells[row].sum()
        numbers[row] = (2 * below + persons) * count // (2 * everyone)
        below += persons


@kernel
def _number_by_cells(cells: Floats, fewest: int, numbers: Integers) -> None:
    """Close a stratum, from the lowest score up, once every cell in use has enough persons."""
    rows = cells.reshape(len(cells), -1)
    totals, held = np.zeros(rows.shape[1]), np.zeros(rows.shape[1])
    for row, cell in np.ndindex(rows.shape):
        totals[cell] += rows[row, cell]
    number = 0
    for row in range(len(rows)):
        numbers[row] = number
        is_full = True
        for cell in range(len(held)):
            held[cell] += rows[row, cell]
            is_full &= held[cell] >= fewest or totals[cell] == 0
        if is_full:
            number += 1
            held[:] = 0
    for row in range(len(rows)):  # what is left over at the top joins the last full stratum
        numbers[row] = min(numbers[row], max(number - 1, 0))
