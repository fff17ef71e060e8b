"""Going through conditions' replications together with their items, in chunks of bounded size."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.model.arrays import Indices, Integers
from difdb.model.dif_sources import Verdict
from difdb.model.items import DIF_TYPES
from difdb.model.results import NO_GROUP
from difdb.model.scoring import ScoredItems, Scoring
from difdb.model.stored import StoredCondition
from difdb.store.item_columns import read_focal_numbers, read_item_numbers
from difdb.store.items import read_item_columns
from difdb.store.layouts import GROUP_COLUMNS, OVERALL, ItemColumns, Layout, read_group_names
from difdb.store.replications import (
    ALL_REPLICATIONS,
    chunk_replications,
    chunk_size,
    count_replications,
    read_all_replications,
)
from difdb.store.scored_items import read_scored_items
from difdb.store.stored_results import ReplicationRows
from difdb.store.tables import DIFFERENCES, PARAMETERS

# These are the same in every test of a condition.
_NAME_COLUMNS = ("item", "block", "form")
_ALONG_GROUPS = np.array(["none", "group"], object)


@dataclass(frozen=True, eq=False)
class Chunk:
    """Whole conditions whose tests have the same length and forms, or part of one condition."""

    rows: ReplicationRows
    """Condition by condition, with rising replications."""
    conditions: Indices
    """[row]. An index into the conditions that were asked for."""
    items: ItemColumns
    """A condition has a test for each replication, or one for all."""
    tests: Indices
    """[row]. An index into `items`."""
    groups: tuple[int, ...] = (NO_GROUP,)
    """The columns stand in blocks of one width, and these are their groups."""

    def columns_of(self, *, per_group: bool, block: int = 0) -> slice:
        """Where an analysis has its tests: in the groups' blocks, or in one of the overall ones."""
        width = self.items["is_dif"].shape[1] // len(self.groups)
        overall = width * self.groups.count(NO_GROUP)
        if per_group:
            return slice(overall, None)
        return slice(block * width, min(overall, (block + 1) * width))


def read_chunks(
    connection: sa.Connection,
    conditions: Sequence[StoredCondition],
    analysis_count: int,
    item_columns: Sequence[str] = (),
    last_replication: int = ALL_REPLICATIONS,
    layout: Layout = OVERALL,
) -> Iterator[Chunk]:
    """Cut up the stored replications. Small conditions share a chunk, and so its few queries."""
    sizes = [
        max(analysis_count, 1) * len(layout.groups(x.facts["group_count"])) for x in conditions
    ]
    for together in _sharing_chunks(connection, conditions, sizes, last_replication):
        first, index_of = (
            conditions[together[0]],
            {conditions[index].id: index for index in together},
        )
        groups = layout.groups(first.facts["group_count"])
        last = min(last_replication, first.cut_at or ALL_REPLICATIONS)
        for indices, numbers, test_ids in _replications(
            connection, index_of, first, sizes[together[0]], last
        ):
            starts = np.diff(indices, prepend=-1) != 0
            is_new = starts if first.test_id else np.ones_like(starts)
            ids = np.array([conditions[index].id for index in indices[starts]])
            owners = starts.cumsum() - 1
            naming_ids = test_ids[starts][owners[is_new]]
            tests = _Tests(connection, test_ids[is_new], naming_ids, first)
            if not layout.has_items:
                items = tests.forms(item_columns, groups)
            elif layout == OVERALL:
                items = tests.items(item_columns)
            else:
                items = tests.items_of_groups(item_columns, groups)
            if layout.scorings:
                tests.score(items, layout.scorings, ids[owners[is_new]])
            if not set(GROUP_COLUMNS).isdisjoint(item_columns):
                names = read_group_names(connection, ids[owners[is_new]], groups)
                width = items["is_dif"].shape[1] // len(groups)
                items |= dict.fromkeys(GROUP_COLUMNS, names.repeat(width, axis=1))
            rows = ReplicationRows(ids[owners], numbers, first.item_total)
            yield Chunk(rows, indices, items, is_new.cumsum() - 1, groups)


def _sharing_chunks(
    connection: sa.Connection,
    conditions: Sequence[StoredCondition],
    sizes: Sequence[int],
    last: int,
) -> list[list[int]]:
    """`sizes` has, for each condition, how many results there are to an item."""
    if len(conditions) == 1:
        return [[0]]
    stored = count_replications(connection, [each.id for each in conditions], last)
    sharing: dict[Any, list[list[int]]] = defaultdict(list)
    room: dict[Any, int] = defaultdict(int)
    for index, each in enumerate(conditions):
        if count := stored.get(each.id):
            forms = each.facts["form_count"] > 1 and each.id
            along = bool(each.facts["covariate_dif_share"])
            shape = each.item_total, not each.test_id, forms, sizes[index], each.cut_at, along
            if count > room[shape]:
                sharing[shape].append([])
                room[shape] = chunk_size(each, sizes[index])
            sharing[shape][-1].append(index)
            room[shape] -= count
    return [together for alike in sharing.values() for together in alike]


def _replications(
    connection: sa.Connection,
    index_of: Mapping[int, int],
    first: StoredCondition,
    analysis_count: int,
    last: int,
) -> Iterator[tuple[NDArray[Any], NDArray[Any], NDArray[Any]]]:
    """Give the condition's index, the number and the test id of the replications of each chunk."""
    if len(index_of) == 1:
        for some in chunk_replications(connection, first, analysis_count, last):
            yield np.full(len(some.numbers), index_of[first.id]), some.numbers, some.test_ids
    else:
        condition_ids, numbers, test_ids = read_all_replications(connection, index_of, last)
        indices = np.array([index_of[each] for each in condition_ids.tolist()])
        order = np.lexsort((numbers, indices))
        yield indices[order], numbers[order], test_ids[order]


@dataclass(frozen=True)
class _Tests:
    """The tests of a chunk. Each method gives columns as [test, column]."""

    connection: sa.Connection
    ids: Integers
    naming_ids: Integers
    """For each test, one of the same condition to take names and forms from."""
    like: StoredCondition

    def items(self, columns: Sequence[str]) -> dict[str, NDArray[Any]]:
        distinct, test = np.unique(self.ids, return_inverse=True)
        read = partial(read_item_numbers, self.connection, distinct, self.like.item_total)
        numbers = read(_of_dif(columns), only_dif=True)
        if parameters := [name for name in columns if name in PARAMETERS]:
            numbers |= read(parameters)
        items = _with_types_named({name: values[test] for name, values in numbers.items()})
        if "dif_along" in columns:
            items["dif_along"] = _ALONG_GROUPS[items["is_dif"].astype(np.intp)]
            if self.like.facts["covariate_dif_share"]:
                stored = read_item_columns(self.connection, distinct.tolist(), ["dif_along"])
                items["dif_along"] = stored["dif_along"][test]
        if texts := [name for name in columns if name in _NAME_COLUMNS]:
            distinct, test = np.unique(self.naming_ids, return_inverse=True)
            named = read_item_columns(self.connection, distinct.tolist(), texts)
            items |= {name: values[test] for name, values in named.items()}
        return items

    def items_of_groups(
        self, columns: Sequence[str], groups: Sequence[int]
    ) -> dict[str, NDArray[Any]]:
        """A group's block has that group's DIF, and the reference group's parameters."""
        distinct, test = np.unique(self.ids, return_inverse=True)
        shape = self.like.facts["group_count"], self.like.item_total
        numbers = read_focal_numbers(self.connection, distinct, shape, _of_dif(columns))
        of_groups = _with_types_named({name: values[test] for name, values in numbers.items()})
        of_groups["dif_along"] = _ALONG_GROUPS[of_groups["is_dif"].astype(np.intp)]
        items = {}
        for name, overall in self.items(columns).items():
            own = of_groups.get(name)
            blocks = [overall if own is None or x == NO_GROUP else own[:, x] for x in groups]
            items[name] = np.hstack(blocks)
        return items

    def score(
        self, items: dict[str, NDArray[Any]], scorings: Sequence[Scoring], condition_ids: Integers
    ) -> None:
        """Give each of the first blocks the DIF of its scoring."""
        distinct, test = np.unique(self.ids, return_inverse=True)
        width, names = self.like.item_total, _of_dif(DIFFERENCES)
        numbers = read_item_numbers(self.connection, distinct, width, names, only_dif=True)
        dif_type, *differences = (numbers[name][test] for name in names)
        verdict = np.where(dif_type > 0, Verdict.DIF, Verdict.NO_DIF)
        own = ScoredItems(verdict, dif_type.astype(np.intp), np.stack(differences, axis=-1))
        items["is_unclear"] = np.zeros(items["is_dif"].shape, bool)
        for block, scoring in enumerate(scorings):
            scored = read_scored_items(self.connection, scoring, condition_ids, self.ids, own)
            columns = _with_types_named({"dif_type": scored.dif_type})
            columns |= dict(zip(DIFFERENCES, np.moveaxis(scored.differences, 2, 0), strict=True))
            columns["is_unclear"] = scored.verdict == Verdict.UNCLEAR
            columns["dif_type"][columns["is_unclear"]] = None
            for name in columns.keys() & items.keys():
                items[name][:, block * width : (block + 1) * width] = columns[name]

    def forms(self, columns: Sequence[str], groups: Sequence[int]) -> dict[str, NDArray[Any]]:
        """What is of no item has no DIF, and nothing in the items' columns."""
        forms = np.tile(np.arange(self.like.facts["form_count"]) + 1, (len(self.ids), len(groups)))
        items: dict[str, NDArray[Any]] = {}
        for name in columns:
            is_number = name in (*PARAMETERS, *DIFFERENCES)
            items[name] = np.full(forms.shape, np.nan if is_number else None)
        return items | {"form": forms, "is_dif": np.zeros(forms.shape, bool)}


def _of_dif(columns: Sequence[str]) -> list[str]:
    return ["dif_type", *(name for name in columns if name in DIFFERENCES)]


def _with_types_named(numbers: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    codes = numbers["dif_type"].astype(np.intp)
    return numbers | {"is_dif": codes > 0, "dif_type": np.array(DIF_TYPES, object)[codes]}
