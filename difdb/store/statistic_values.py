"""The statistics of some outcomes as arrays, in as few rows and columns as will do.

Handing values over from the database is most of what a scan costs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.errors import DatabaseError
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.results import Wanted
from difdb.model.statistics import Status
from difdb.store.dialects import among, is_sqlite, listed
from difdb.store.numbers import fetch_numbers, places_among
from difdb.store.tables import group_statistics, statistics

# Looking an item up costs about as much as passing over this many.
_LOOKUP_COST = 3
_MARGIN = 1e-12  # SQLite may misread the last digit of a number in a query
_PLACES = 2**23  # more than any outcome has tests
# These travel in one column, a byte each, with 0 for NULL.
_CODES = ("status", "effect_class", "decision")


@dataclass(frozen=True)
class StoredTests:
    """Where the tests of an analysis are stored, and how many each outcome has."""

    item_total: int
    focal_groups: int = 0
    """0 unless each has tests of its own."""

    @property
    def table(self) -> sa.Table:
        return group_statistics if self.focal_groups else statistics

    @property
    def count(self) -> int:
        return self.item_total * max(self.focal_groups, 1)

    @property
    def place(self) -> sa.ColumnElement[int]:
        """The outcome and the test's index there, in one number."""
        columns = self.table.c
        place = columns.outcome_id * _PLACES + columns.position - 1
        if self.focal_groups:
            return place + (columns.group_number.cast(sa.Integer) - 1) * self.item_total
        return place

    def at(self, place: sa.ColumnElement[int]) -> list[sa.ColumnElement[bool]]:
        columns, index = self.table.c, place % _PLACES
        key = [
            columns.outcome_id == place // _PLACES,
            columns.position == index % self.item_total + 1,
        ]
        if self.focal_groups:
            key.append(columns.group_number == index // self.item_total + 1)
        return key


def read_values(
    connection: sa.Connection,
    ids: Integers,
    tests: StoredTests,
    wanted: Wanted,
    needed: Mask | None,
) -> dict[str, Floats]:
    """Give each value as [row, test]. `ids` has each row's outcome, or 0 where it has none."""
    if not wanted.values:
        return {}
    table = tests.table
    codes = [name for name in _CODES if name in wanted.values]
    measures = [name for name in wanted.values if name not in codes]
    columns: list[sa.ColumnElement[Any]] = [table.c[name] for name in measures]
    if wanted.only_flags:  # the codes travel in place of a missing p-value, below 0
        p_value = sa.case((table.c.status != Status.NOT_TESTED.value, table.c.p_value))
        columns = [sa.func.coalesce(p_value, -_packed(codes))]
    elif codes:
        columns.append(_packed(codes))
    query = sa.select(*columns)
    filters, skipped = _skipping(table, wanted)
    query = query.where(*filters)
    if needed is not None and _LOOKUP_COST * np.count_nonzero(needed) < needed.size:
        row, index = np.nonzero(needed & (ids > 0)[:, None])
        asked = listed(connection, (ids[row] * _PLACES + index).tolist())
        places, read = _fetch(connection, query.where(*tests.at(asked)), ids, tests)
    else:
        chosen = among(connection, table.c.outcome_id, np.sort(ids).tolist())
        fetch = _fetch if filters else _fetch_all
        places, read = fetch(connection, query.where(chosen), ids, tests)
    found = dict(zip(measures, read, strict=False))
    if wanted.only_flags:
        has_p_value = read[0] >= 0
        found["p_value"] = np.where(has_p_value, read[0], np.nan)
        found |= _unpacked(codes, np.where(has_p_value, Status.OK + 1, -read[0]))
    elif codes:
        found |= _unpacked(codes, read[-1])
    values = {}
    for name, column in found.items():
        values[name] = np.full((len(ids), tests.count), skipped.get(name, np.nan), np.float64)
        values[name].reshape(-1)[places] = column
    return values


def _fetch(
    connection: sa.Connection, query: sa.Select[Any], ids: Integers, tests: StoredTests
) -> tuple[Integers, Floats]:
    """Give where each row belongs in a flat [row, test], and the query's columns."""
    read = fetch_numbers(connection, query.add_columns(tests.place))
    outcome_ids, indices = np.divmod(read[-1].astype(np.int64), _PLACES)
    return places_among(ids, outcome_ids) * tests.count + indices, read[:-1]


def _fetch_all(
    connection: sa.Connection, query: sa.Select[Any], ids: Integers, tests: StoredTests
) -> tuple[Integers, Floats]:
    """The same for every test. SQLite keeps their order, which spares the column of places."""
    rows = np.argsort(ids)[np.count_nonzero(ids == 0) :]
    if is_sqlite(connection):
        places = (rows[:, None] * tests.count + np.arange(tests.count)).ravel()
        read = fetch_numbers(connection, query.order_by(*tests.table.primary_key))
    else:
        places, read = _fetch(connection, query, ids, tests)
    if read.shape[1] != len(rows) * tests.count:
        raise DatabaseError("Stored statistics are missing. Run `difdb verify` on the study.")
    return places, read


def _packed(codes: Sequence[str]) -> sa.ColumnElement[int]:
    parts = (f"COALESCE({name} + 1, 0) * {256**byte}" for byte, name in enumerate(codes))
    return sa.literal_column(f"({' + '.join(parts)})", sa.Integer)


def _unpacked(codes: Sequence[str], packed: Floats) -> dict[str, Floats]:
    meanings, whole = np.array([np.nan, *range(255)]), packed.astype(np.int64)
    return {name: meanings[whole >> 8 * byte & 255] for byte, name in enumerate(codes)}


def _skipping(
    table: sa.Table, wanted: Wanted
) -> tuple[list[sa.ColumnElement[bool]], dict[str, float]]:
    """What an item must pass to be read, and what the others read as. NULL is always read."""
    fails = []
    if wanted.p_at_most is not None and wanted.p_at_most < 1:
        fails.append(table.c.p_value > wanted.p_at_most * (1 + _MARGIN))
    if wanted.effect_at_least is not None:
        fails.append(sa.func.abs(table.c.effect) < wanted.effect_at_least * (1 - _MARGIN))
    if wanted.class_at_least is not None:
        fails.append(table.c.effect_class < wanted.class_at_least)
    tests: list[sa.ColumnElement[bool]] = [each.is_not(sa.true()) for each in fails]
    skipped = {"p_value": 1.0, "status": Status.OK, "effect": 0, "effect_class": 0}
    return tests, skipped if tests else {}
