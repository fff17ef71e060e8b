"""The score table, which is all that a method on observed scores needs to know of the responses."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.methods.anchors import withhold_unanchored
from difdb.methods.combining import combine, concatenate
from difdb.methods.interface import ItemTest, once
from difdb.methods.scores.count_kernels import (
    Counts,
    Persons,
    add_margins,
    add_own_response,
    count_complete_persons,
)
from difdb.methods.scores.estimated_scores import score_incomplete_persons
from difdb.methods.scores.matching import NOT_GIVEN, find_levels, place_criterion
from difdb.methods.scores.matching_options import ScoreOptions
from difdb.methods.scores.samples import (
    MatchedSample,
    answer_counts,
    group_sizes,
    rasch_items,
    screen,
    with_missing_scored,
    without_unseen,
)
from difdb.methods.scores.score_list import score_list
from difdb.methods.scores.shape import table_shape
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.padding import padded_width

# A batch whose table would have more cells is taken in parts, to keep memory flat.
_BATCH_CELLS = 4_000_000
# Purification shares no tables, and makes them in pairs. Large ones would each be fresh memory.
_PURIFIED_BATCH_CELLS = 1_200_000
# With more cells for each item than both of these, a table is so empty that a list is quicker.
_SPARSE_CELLS, _SPARSE_CELLS_PER_PERSON = 2000, 4
_NO_WEIGHTS = np.empty(0, np.int32)


@dataclass(eq=False, kw_only=True)
class ScoreTable(MatchedSample):
    """Persons counted by their matching score for each item."""

    counts: Counts
    """[data set, group, level, score, category, item]; with sampling weights, their sums. Here and
    in the next two, the items are padded, as the logistic fits need."""
    squared_weights: Counts
    """As `counts`, and empty without sampling weights."""
    persons_by_score: NDArray[np.int32]
    """[data set, level, score, item]."""
    scores: Floats
    """[score]. What each place on that axis stands for."""
    unweighted: Counts
    """The counts of persons, whatever their weights."""
    whole: "ScoreTable | None" = None
    """The table that this one is a part of."""

    def keeping(self, kept: Mask) -> "ScoreTable":
        """Give the part of the table at kept[data set, score, item]."""
        padded = np.zeros((*kept.shape[:2], self.counts.shape[-1]), bool)
        padded[:, :, : kept.shape[2]] = kept
        cells = padded[:, None, None, :, None, :]
        unweighted = self.unweighted * cells
        by_score, persons, status = _screen(unweighted, len(self.categories))
        status[self.status == Status.TOO_MANY_MISSING] = Status.TOO_MANY_MISSING
        part = replace(self, counts=unweighted, unweighted=unweighted, whole=self.whole or self)
        if self.is_weighted:
            part.counts, part.squared_weights = self.counts * cells, self.squared_weights * cells
        return replace(part, persons_by_score=by_score, persons=persons, status=status)


def on_score_table(method: Callable[[Any, Any], ItemStatistics]) -> ItemTest:
    """Make a test of items from a function of a MatchedSample and the options."""

    def on_anchors(
        data: DataSets, options: ScoreOptions, anchors: Mask, listed: bool
    ) -> ItemStatistics:
        match = score_list if listed else score_table
        sample = match(with_missing_scored(data, options), options, anchors)
        found = method(sample, options)
        estimates = dict(found.estimates)
        estimates.setdefault("persons", sample.persons)
        if data.has_missing and options.missing != "zero":
            answered = answer_counts(data).sum(axis=1)
            dropped = answered - sample.persons_in_whole
            estimates["share_dropped"] = dropped / np.maximum(answered, 1)
        found = replace(found, estimates=estimates, notes=sample.notes + found.notes)
        return found if options.match_on else withhold_unanchored(found, sample.anchors)

    def test(data: DataSets, options: ScoreOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
        listed, step = _choose_form(data, options)
        if step < len(anchors):
            parts = [slice(start, start + step) for start in range(0, len(anchors), step)]
            return concatenate(
                [test(data.select(part), options, anchors[part], tested) for part in parts]
            )
        if options.match != "block":
            return on_anchors(data, options, anchors, listed)
        assert data.item_blocks is not None
        names, block_of = np.unique(data.item_blocks, return_inverse=True)
        by_block = []
        for block in range(len(names)):  # each copy of the data frees its table when it is done
            own_anchors = anchors & (block_of == block)
            by_block.append(on_anchors(replace(data), options, own_anchors, listed))
        items = np.arange(len(block_of))
        return combine(by_block, lambda *arrays: np.stack(arrays, axis=-1)[..., items, block_of])

    return test


def _choose_form(data: DataSets, options: ScoreOptions) -> tuple[bool, int]:
    """Say whether to list the persons instead of counting them, and how many data sets at once."""
    sets, persons, items = data.responses.shape
    shape = table_shape(data.categories, len(group_sizes(data)))
    is_sparse = math.prod(shape) > items * max(_SPARSE_CELLS, _SPARSE_CELLS_PER_PERSON * persons)
    listed = options.needs_list or (is_sparse and options.takes_list and data.weights is None)
    if sets == 1 or options.match_on:  # each data set has its own values of an external score
        return listed, 1
    levels = find_levels(data, options).scales.shape[1]
    cells = 2 * persons * items if listed else levels * math.prod(shape)
    return listed, max((_PURIFIED_BATCH_CELLS if options.purify else _BATCH_CELLS) // cells, 1)


def score_table(data: DataSets, options: ScoreOptions, anchors: Mask) -> ScoreTable:
    """Count the responses, or take the table that another analysis counted."""
    key: tuple[Hashable, ...] = (anchors.tobytes(), options.leaves_item_out, options.stratify_by)
    if data.has_missing or options.stratify_by or options.match_on:
        key += (options.missing, options.match_on, options.USES_STRATA)
    table = once(data.shared, key, lambda: _make_table(data, options, anchors))
    if options.sample == "all":
        return table
    return once(data.shared, (key, options.sample), lambda: _halve(table, options.sample == "low"))


def count_unmatched(data: DataSets) -> tuple[Counts, Floats, NDArray[np.uint8]]:
    """Give counts[data set, group, category, item], and each item's persons and status."""
    sets, _, items = data.responses.shape
    counts = np.zeros((sets, *_padded_shape(data, 1, 1)), np.int32)
    persons = Persons(
        data.responses, data.groups, NOT_GIVEN, NOT_GIVEN, _NO_WEIGHTS, data.has_missing
    )
    count_complete_persons(persons, np.zeros((sets, items), bool), counts)
    _, answered, status = _screen(counts, items, group_sizes(data))
    return counts[:, :, 0, 0, :, :items], answered, status


def _make_table(data: DataSets, options: ScoreOptions, anchors: Mask) -> ScoreTable:
    levels = find_levels(data, options)
    notes = levels.notes
    rest, is_estimated = options.leaves_item_out, options.missing == "estimate"
    if options.match_on:
        criterion, scores = place_criterion(data.covariates[options.match_on], options)
        anchors = np.zeros_like(anchors)
    else:
        criterion, scores = NOT_GIVEN, np.arange((data.categories - 1).sum() + 1.0)
        if data.has_missing and is_estimated:
            anchors, left_out = without_unseen(data, anchors)
            notes += left_out
    shape = (len(anchors), *_padded_shape(data, levels.scales.shape[1], len(scores)))
    stretch = np.ones(shape[:3])

    def count(weights: NDArray[Any]) -> Counts:
        persons = Persons(
            data.responses, data.groups, levels.of_person, criterion, weights, data.has_missing
        )
        counts = np.zeros(shape, weights.dtype)
        count_complete_persons(persons, anchors, counts)
        if not options.match_on and (rest or np.count_nonzero(anchors) < anchors.size):
            by_anchor_score, counts = counts, np.zeros(shape, weights.dtype)
            add_own_response(by_anchor_score, anchors == rest, -1 if rest else 1, counts)
        if data.has_missing and is_estimated and not options.match_on:
            rasch = rasch_items(data)
            score_incomplete_persons(
                persons, rasch, anchors, levels.scales, rest, stretch, counts, None
            )
        return counts

    counts = unweighted = count(_NO_WEIGHTS)
    squares = counts[:0]
    if data.weights is not None:
        weights = data.weights / data.weights.mean()
        counts, squares = count(weights), count(weights**2)
    sizes = None if is_estimated else group_sizes(data)
    by_score, persons, status = _screen(unweighted, len(data.categories), sizes)
    return ScoreTable(
        counts=counts,
        squared_weights=squares,
        persons_by_score=by_score,
        scores=scores,
        status=status,
        persons=persons,
        persons_in_whole=persons,
        is_weighted=data.weights is not None,
        anchors=anchors,
        categories=data.categories,
        stretch=stretch,
        unweighted=unweighted,
        notes=notes,
    )


def _halve(table: ScoreTable, low: bool) -> ScoreTable:
    """Keep the scores below each item's mean matching score, or those at or above it."""
    persons = table.persons_by_score[..., : len(table.categories)].sum(axis=1)
    points = table.scores @ persons
    is_low = table.scores[:, None] * table.persons[:, None] < points[:, None]
    return table.keeping(is_low if low else ~is_low)


def _screen(
    counts: Counts, items: int, sizes: Integers | None = None
) -> tuple[NDArray[np.int32], Floats, NDArray[np.uint8]]:
    """Give the persons at each score, and what `screen` gives."""
    sets, groups, levels, scores, categories, width = counts.shape
    by_score = np.zeros((sets, levels, scores, width), np.int32)
    by_response = np.zeros((sets, groups, categories, width), np.int32)
    add_margins(counts, by_score, by_response)
    return by_score, *screen(by_response, items, sizes)


def _padded_shape(data: DataSets, levels: int, scores: int) -> tuple[int, ...]:
    *shape, items = table_shape(data.categories, len(group_sizes(data)), levels, scores)
    return *shape, padded_width(items)
