"""The score table, which is all that a score-based method needs to know of the responses."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from typing import Any

import numpy as np

from difdb.lanes import LANES
from difdb.methods.anchors import withhold_unanchored
from difdb.methods.batches import combine, concatenate
from difdb.methods.interface import ItemTest, once
from difdb.methods.options import ScoreOptions, StrataOptions
from difdb.methods.scores import counting, regrouping, results
from difdb.methods.scores.counting import Counts
from difdb.methods.scores.shape import table_shape
from difdb.records.arrays import Floats, Indices, Integers, Mask
from difdb.records.datasets import DataSets
from difdb.records.statistics import ItemStatistics, Status

# A batch whose table would have more cells is taken in parts, to keep memory flat.
_BATCH_CELLS = 4_000_000
_NO_LEVELS = np.empty((0, 0), np.int64)


@dataclass(eq=False)
class ScoreTable:
    """Persons by their matching score for each item."""

    counts: Counts
    """[data set, group, level of the second variable, score or stratum, category, item]. Here
    and in `status` and `persons`, the items are padded to whole lanes."""
    whole: Counts
    """The counts before a half was taken or scores were joined."""
    status: Floats
    """[data set, item]. Not OK where no method could test the item."""
    persons: Floats
    """[data set, item]."""
    anchors: Mask
    categories: Integers
    shared: dict[Hashable, Any] = field(default_factory=dict, init=False)
    """Work that analyses of this table have in common."""

    @property
    def strata(self) -> Counts:
        """[data set, group, stratum, category, item]: a stratum is a level and a score."""
        return _join_levels(self.counts)

    def run(
        self,
        kernel: Callable[..., None],
        *inputs: Any,
        lacks: tuple[str, ...] = (),
        details: tuple[str, ...] = (),
    ) -> ItemStatistics:
        """Call `kernel(*inputs, values)` and name what it finds; see `results`."""
        values = np.empty((results.DETAILS + len(details), *self.status.shape))
        values.fill(np.nan)
        kernel(*inputs, values)
        status = np.empty(self.status.shape, np.uint8)
        results.finish(self.status, values, status)
        items = len(self.categories)
        rows = values[:, :, :items]
        fields: dict[str, Any] = {
            name: rows[row] for row, name in enumerate(results.FIELDS) if name not in lacks
        }
        extras = {name: rows[row] for row, name in enumerate(details, results.DETAILS)}
        extras["persons"] = self.persons[:, :items]
        return ItemStatistics(status[:, :items], **fields, details=extras)


def _join_levels(counts: Counts) -> Counts:
    sets, groups, _, _, categories, width = counts.shape
    return counts.reshape(sets, groups, -1, categories, width)


def _screen(counts: Counts, group_sizes: Indices) -> tuple[Floats, Floats]:
    status = np.empty((len(counts), counts.shape[-1]))
    persons = np.empty_like(status)
    counting.screen(_join_levels(counts), group_sizes, status, persons)
    return status, persons


def _group_sizes(data: DataSets) -> Indices:
    def count() -> Indices:  # np.bincount would first copy the groups, at eight times their size
        groups = range(int(data.groups.max(initial=1)) + 1)
        return np.array([np.count_nonzero(data.groups == group) for group in groups], np.intp)

    return once(data.shared, "group sizes", count)


def _shape(data: DataSets, stratify_by: str) -> tuple[int, ...]:
    """The shape of one data set's counts."""

    def measure() -> tuple[int, ...]:
        levels = max(int(data.covariates[stratify_by].max()), 0) + 1 if stratify_by else 1
        *shape, items = table_shape(data.categories, len(_group_sizes(data)), levels)
        return *shape, math.ceil(items / LANES) * LANES

    return once(data.shared, ("table shape", stratify_by), measure)


def _count(data: DataSets, anchors: Mask, shape: tuple[int, ...], stratify_by: str) -> Counts:
    counts = np.zeros((len(anchors), *shape), np.int32)
    levels = data.covariates[stratify_by] if stratify_by else _NO_LEVELS
    counting.count_by_anchor_score(
        data.responses, data.groups, levels, anchors, data.has_missing, counts
    )
    return counts


def _match(data: DataSets, anchors: Mask, rest: bool, stratify_by: str) -> ScoreTable:
    count = partial(_count, data, anchors, _shape(data, stratify_by), stratify_by)
    counts = once(data.shared, ("counts", anchors.tobytes(), stratify_by), count)
    if rest or np.count_nonzero(anchors) < anchors.size:
        moved = np.zeros(counts.shape, np.int32)
        regrouping.add_own_response(counts, anchors == rest, -1 if rest else 1, moved)
        counts = moved
    return ScoreTable(
        counts, counts, *_screen(counts, _group_sizes(data)), anchors, data.categories
    )


def _halve(table: ScoreTable, low: bool) -> ScoreTable:
    counts = np.empty_like(table.counts)
    regrouping.keep_half(table.counts, low, counts)
    status, persons = _screen(counts, np.zeros(counts.shape[1], np.intp))
    status[table.status == Status.TOO_MANY_MISSING] = Status.TOO_MANY_MISSING
    return replace(table, counts=counts, status=status, persons=persons)


def _thicken(table: ScoreTable, options: StrataOptions) -> ScoreTable:
    sets, groups, levels, strata, categories, width = table.counts.shape
    if options.strata == "min_cell":
        rule, size = regrouping.MIN_CELL, options.strata_min_cell
    else:
        rule = regrouping.EQUAL_WIDTH if options.strata == "equal_width" else regrouping.EQUAL_COUNT
        size = strata = options.strata_count
    counts = np.zeros((sets, groups, levels, strata, categories, width), np.int32)
    regrouping.thicken(table.counts, rule, size, counts)
    return replace(table, counts=counts)


def _score_missing_as_zero(data: DataSets) -> DataSets:
    return replace(data, responses=np.maximum(data.responses, 0), has_missing=False)


def score_table(data: DataSets, options: ScoreOptions, anchors: Mask) -> ScoreTable:
    """Count the responses, or take the table that another analysis counted."""
    if data.has_missing and options.missing == "zero":
        data = once(data.shared, "missing as zero", partial(_score_missing_as_zero, data))
    rest, stratify_by = options.leaves_item_out, options.stratify_by
    key = ("table", anchors.tobytes(), rest, stratify_by)
    table = once(data.shared, key, partial(_match, data, anchors, rest, stratify_by))
    if options.sample != "all":
        table = once(table.shared, options.sample, partial(_halve, table, options.sample == "low"))
    if isinstance(options, StrataOptions) and options.strata != "thin":
        table = _thicken(table, options)
    return table


def unmatched_table(data: DataSets) -> ScoreTable:
    """Count every answer in one stratum."""
    groups, levels, _, categories, width = _shape(data, "")
    nothing = np.zeros((len(data.responses), len(data.categories)), bool)
    counts = _count(data, nothing, (groups, levels, 1, categories, width), "")
    return ScoreTable(
        counts, counts, *_screen(counts, _group_sizes(data)), nothing, data.categories
    )


def on_score_table(method: Callable[[ScoreTable, Any], ItemStatistics]) -> ItemTest:
    """Make a test of items from a function of the score table and the options."""

    @wraps(method)
    def test(data: DataSets, options: ScoreOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
        step = max(_BATCH_CELLS // math.prod(_shape(data, options.stratify_by)), 1)
        if step < len(anchors):
            parts = [slice(start, start + step) for start in range(0, len(anchors), step)]
            return concatenate(
                [test(data.select(part), options, anchors[part], tested) for part in parts]
            )
        if options.match != "block":
            return method(score_table(data, options, anchors), options)
        assert data.item_blocks is not None
        names, block_of = np.unique(data.item_blocks, return_inverse=True)
        by_block = [
            withhold_unanchored(method(score_table(replace(data), options, own), options), own)
            for own in (anchors & (block_of == block) for block in range(len(names)))
        ]
        items = np.arange(len(block_of))
        return combine(by_block, lambda *arrays: np.stack(arrays, axis=-1)[:, items, block_of])

    return test
