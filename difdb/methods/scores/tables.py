"""The score table, which is all that a score-based method needs to know of the responses."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any

import numpy as np

from difdb.methods.anchors import withhold_unanchored
from difdb.methods.batches import VALUE_FIELDS, combine, concatenate, select
from difdb.methods.interface import ItemTest, Mask, once
from difdb.methods.lanes import LANES
from difdb.methods.options import ScoreOptions, StrataOptions
from difdb.methods.scores import counting, regrouping
from difdb.methods.scores.counting import Counts
from difdb.records.datasets import DataSets
from difdb.records.statistics import Floats, ItemStatistics, Status

# A batch whose table would have more cells is taken in parts, to keep memory flat.
_MOST_CELLS = 4_000_000
_NO_LEVELS = np.empty((0, 0), np.int64)


@dataclass(eq=False)
class ScoreTable:
    """Persons by their matching score for each item. Item axes are padded to whole lanes."""

    counts: Counts
    """[data set, group, level of the second variable, score or stratum, category, item]."""
    items: int
    status: Floats
    """[data set, item]. Not OK where no method could test the item."""
    persons: Floats
    """[data set, item]."""
    shared: dict[Hashable, Any] = field(default_factory=dict)
    """Work that analyses of this table have in common."""

    @property
    def strata(self) -> Counts:
        """[data set, group, stratum, category, item]: a stratum is a level and a score."""
        return _join_levels(self.counts)

    def run(
        self, kernel: Callable[..., None], names: tuple[str, ...], *inputs: Any
    ) -> ItemStatistics:
        """Call `kernel(*inputs, status, values)`, which fills values[name, data set, item].

        Values start as NaN. Those that are no field of ItemStatistics become its details.
        """
        status = self.status.astype(np.uint8)
        values = np.full((len(names), *status.shape), np.nan)
        kernel(*inputs, status, values)
        details = dict(zip(names, values[:, :, : self.items], strict=True))
        fields = {name: details.pop(name) for name in VALUE_FIELDS if name in details}
        details["persons"] = self.persons[:, : self.items]
        return ItemStatistics(status[:, : self.items], **fields, details=details)


def _join_levels(counts: Counts) -> Counts:
    sets, groups, _, _, categories, width = counts.shape
    return counts.reshape(sets, groups, -1, categories, width)


def _screened(counts: Counts, items: int, group_sizes: Floats) -> ScoreTable:
    status, persons = np.empty((2, len(counts), counts.shape[-1]))
    counting.screen(_join_levels(counts), group_sizes, status, persons)
    return ScoreTable(counts, items, status, persons)


@dataclass(frozen=True)
class _Layout:
    group_sizes: Floats
    shape: tuple[int, ...]
    """Of one data set's table."""


def _lay_out(data: DataSets, stratify_by: str) -> _Layout:
    sizes = np.bincount(data.groups, minlength=2).astype(float)
    levels = max(int(data.covariates[stratify_by].max()), 0) + 1 if stratify_by else 1
    categories = data.categories.tolist()
    scores = sum(categories) - len(categories) + 1
    width = -(-len(categories) // LANES) * LANES
    return _Layout(sizes, (len(sizes), levels, scores, max(*categories, 2), width))


def _layout(data: DataSets, stratify_by: str) -> _Layout:
    return once(data.shared, ("layout", stratify_by), lambda: _lay_out(data, stratify_by))


def _count(data: DataSets, anchors: Mask, stratify_by: str) -> Counts:
    counts = np.zeros((len(anchors), *_layout(data, stratify_by).shape), np.int32)
    levels = data.covariates[stratify_by] if stratify_by else _NO_LEVELS
    counting.count_by_anchor_score(
        data.responses, data.groups, levels, anchors, data.has_missing, counts
    )
    return counts


def _match(data: DataSets, anchors: Mask, rest: bool, stratify_by: str) -> ScoreTable:
    key = ("counts", anchors.tobytes(), stratify_by)
    counts = once(data.shared, key, lambda: _count(data, anchors, stratify_by))
    if rest or np.count_nonzero(anchors) < anchors.size:
        moved = np.zeros_like(counts)
        regrouping.add_own_response(counts, np.int8(not rest) - anchors, moved)
        counts = moved
    return _screened(counts, anchors.shape[1], _layout(data, stratify_by).group_sizes)


def _halve(table: ScoreTable, low: bool) -> ScoreTable:
    counts = np.empty_like(table.counts)
    regrouping.keep_half(table.counts, low, counts)
    half = _screened(counts, table.items, np.zeros(counts.shape[1]))
    half.status[table.status == Status.TOO_MANY_MISSING] = Status.TOO_MANY_MISSING
    return half


def _thicken(table: ScoreTable, options: StrataOptions) -> ScoreTable:
    sets, groups, levels, strata, categories, width = table.counts.shape
    if options.strata == "min_cell":
        rule, size = regrouping.MIN_CELL, options.strata_min_cell
    else:
        rule = regrouping.EQUAL_WIDTH if options.strata == "equal_width" else regrouping.EQUAL_COUNT
        size = strata = options.strata_count
    counts = np.zeros((sets, groups, levels, strata, categories, width), np.int32)
    regrouping.thicken(table.counts, rule, size, counts)
    return ScoreTable(counts, table.items, table.status, table.persons)


def score_table(data: DataSets, options: ScoreOptions, anchors: Mask) -> ScoreTable:
    """Count the responses, or take the table that another analysis counted."""
    rest, stratify_by = options.match == "rest", options.stratify_by
    key = ("table", anchors.tobytes(), rest, stratify_by)
    table = once(data.shared, key, lambda: _match(data, anchors, rest, stratify_by))
    if options.sample != "all":
        table = once(table.shared, options.sample, partial(_halve, table, options.sample == "low"))
    if isinstance(options, StrataOptions) and options.strata != "thin":
        table = _thicken(table, options)
    return table


def on_score_table(method: Callable[[ScoreTable, Any], ItemStatistics]) -> ItemTest:
    """Make a test of items from a function of the score table and the options."""

    @wraps(method)
    def test(data: DataSets, options: ScoreOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
        step = max(_MOST_CELLS // math.prod(_layout(data, options.stratify_by).shape), 1)
        if step < len(anchors):
            parts = [slice(start, start + step) for start in range(0, len(anchors), step)]
            return concatenate(
                [test(select(data, part), options, anchors[part], tested) for part in parts]
            )
        if options.match != "block":
            return method(score_table(data, options, anchors), options)
        assert data.item_blocks is not None
        names, block_of = np.unique(data.item_blocks, return_inverse=True)
        by_block = [
            withhold_unanchored(method(score_table(data, options, own), options), own)
            for own in (anchors & (block_of == block) for block in range(len(names)))
        ]
        items = np.arange(len(block_of))
        return combine(by_block, lambda *arrays: np.stack(arrays, axis=-1)[:, items, block_of])

    return test
