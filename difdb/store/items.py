"""Tests as rows: items, the groups and contrasts that differ, thresholds and further parameters.

In `thresholds` and `further_parameters`, the contrasts of DIF along covariates stand as the groups
-1, -2 and so on.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.errors import DatabaseError
from difdb.model.arrays import Floats, Integers
from difdb.model.items import (
    DIF_TYPES,
    CovariateDif,
    ItemParameters,
    ItemSets,
    TrueDif,
    split_tests,
    usual_value,
)
from difdb.store import tables
from difdb.store.bulk import Columns, Inserts
from difdb.store.dialects import allocate_ids, among, fetch_tuples
from difdb.store.tables import DIFFERENCES, PARAMETERS

_TYPE_NAMES = np.array(DIF_TYPES, dtype=object)
# It is stored only for tests with DIF along covariates.
_DIF_ALONG = sa.func.coalesce(
    tables.items.c.dif_along, sa.case((tables.items.c.dif_type == "none", "none"), else_="group")
).label("dif_along")
_ITEM_COLUMNS = [name for name in tables.items.columns.keys() if name != "dif_along"]  # noqa: SIM118


def write_tests(
    connection: sa.Connection, study_id: int, item_sets: Sequence[ItemSets]
) -> list[Integers]:
    """Store every test of each set, and give their ids."""
    counts = [len(each.models) for each in item_sets]
    all_ids = np.array(allocate_ids(connection, tables.tests, sum(counts)), np.int64)
    ids_by_set = np.split(all_ids, np.cumsum(counts, dtype=int))[:-1]
    rows = Inserts()
    for tests, ids in zip(item_sets, ids_by_set, strict=True):
        group_count, parameters, truth = tests.parameters.a.shape[1], tests.parameters, tests.truth
        rows.add(
            tables.tests, id=ids, study_id=study_id, group_count=group_count, **_further(tests)
        )
        rows.add(tables.focal_items, **_differing_rows(parameters, truth, ids, "group_number"))
        numbers = np.arange(group_count)
        if along := tests.along:
            rows.add(tables.covariate_items, **_covariate_rows(along, ids))
            parameters, truth = parameters.beside(along.parameters), truth.beside(along.truth)
            numbers = np.append(numbers, -1 - np.arange(len(along.names)))
        rows.add(tables.items, **_item_rows(tests, truth, ids))
        if parameters.thresholds.size:
            rows.add(tables.thresholds, **_threshold_rows(parameters, truth, ids, numbers))
        for name, values in parameters.further.items():
            rows.add(tables.further_parameters, **_further_rows(name, values, ids, numbers))
    rows.write(connection)
    return ids_by_set


def _further(tests: ItemSets) -> dict[str, Any]:
    """Name what a test has beyond the usual, some of which may have no rows."""
    names: dict[str, Any] = {"parameters": list(tests.parameters.further)}
    if tests.along:
        names |= {"along": tests.along.names, "contrasts": tests.along.contrasts}
    return {"further": np.array(json.dumps(names), object)} if any(names.values()) else {}


def _item_rows(tests: ItemSets, truth: TrueDif, ids: Integers) -> Columns:
    """`truth` has the focal groups and any contrasts. The one that differs most is kept."""
    if not truth.dif_type.shape[1]:
        truth = truth.map(lambda values: np.insert(values, 0, 0, axis=1))
    test, item = np.indices(tests.models.shape).reshape(2, -1)
    sizes = np.where(np.isnan(truth.p_difference), -0.5, np.abs(truth.p_difference))
    chosen = (test, np.where(truth.dif_type > 0, sizes, -1).argmax(axis=1).ravel(), item)
    return {
        "test_id": ids[test],
        "position": item + 1,
        "form": np.array(tests.forms)[item],
        **{name: getattr(tests.parameters, name)[:, 0].ravel() for name in PARAMETERS},
        **{name: getattr(truth, name)[chosen] for name in DIFFERENCES},
        # As bits, uniform and nonuniform together make mixed.
        "dif_type": _TYPE_NAMES[np.bitwise_or.reduce(truth.dif_type, axis=1).ravel()],
        "item": np.array(tests.names, dtype=object)[item],
        "block": np.array(tests.blocks, dtype=object)[item],
        "model": tests.models.ravel(),
        **({} if tests.sources is None else {"source": tests.sources.ravel()}),
        **({} if tests.along is None else {"dif_along": tests.dif_along().ravel()}),
    }


def _differing_rows(
    parameters: ItemParameters, truth: TrueDif, ids: Integers, number: str
) -> dict[str, NDArray[Any]]:
    """Give the rows of the focal groups or contrasts that differ, numbered from 1."""
    test, item, index = np.nonzero(truth.dif_type.transpose(0, 2, 1))
    own = index + parameters.a.shape[1] - truth.dif_type.shape[1]  # past any reference group
    return {
        "test_id": ids[test],
        "position": item + 1,
        number: index + 1,
        **{name: getattr(parameters, name)[test, own, item] for name in PARAMETERS},
        **{name: getattr(truth, name)[test, index, item] for name in DIFFERENCES},
        "dif_type": _TYPE_NAMES[truth.dif_type[test, index, item]],
    }


def _covariate_rows(along: CovariateDif, ids: Integers) -> Columns:
    rows = _differing_rows(along.parameters, along.truth, ids, "contrast_number")
    rows["along"] = np.array(along.names, object)[rows["contrast_number"] - 1]
    rows["contrast"] = np.array(along.contrasts, object)[rows["contrast_number"] - 1]
    return rows


def _threshold_rows(
    parameters: ItemParameters, truth: TrueDif, ids: Integers, numbers: Integers
) -> Columns:
    values = parameters.thresholds
    stored = ~np.isnan(values)
    stored[:, 1:] &= truth.dif_type[..., None] > 0
    test, item, group, step = np.nonzero(stored.transpose(0, 2, 1, 3))
    return {
        "test_id": ids[test],
        "position": item + 1,
        "group_number": numbers[group],
        "step": step + 1,
        "value": values[test, group, item, step],
    }


def _further_rows(name: str, values: Floats, ids: Integers, numbers: Integers) -> Columns:
    stored = values != values[:, :1]
    stored[:, 0] = values[:, 0] != usual_value(name)
    test, item, group = np.nonzero(stored.transpose(0, 2, 1))
    return {
        "test_id": ids[test],
        "position": item + 1,
        "group_number": numbers[group],
        "name": np.array(name, object),
        "value": values[test, group, item],
    }


def read_item_columns(
    connection: sa.Connection, test_ids: Sequence[int], names: Sequence[str]
) -> Columns:
    """Read columns of `items` as [test, item], for distinct tests of one length."""
    columns = _read(connection, tables.items, test_ids, ["test_id", *names])
    found, counts = np.unique(columns["test_id"], return_counts=True)
    if len(found) < len(test_ids) or counts.min() < counts.max():
        raise DatabaseError("Stored items are missing. Run `difdb verify` on the study.")
    order = np.searchsorted(found, test_ids)
    return {name: columns[name].reshape(len(found), -1)[order] for name in names}


def read_tests(connection: sa.Connection, test_ids: Sequence[int]) -> ItemSets:
    """Read distinct tests that have the same items, such as those of one condition."""
    items = read_item_columns(connection, test_ids, _ITEM_COLUMNS)
    return replace(_join_tests(connection, test_ids, items), **_layout(items, slice(None)))


def read_fixed_tests(
    connection: sa.Connection, shapes: Mapping[int, tuple[int, int]]
) -> dict[int, ItemSets]:
    """Give each test apart, from its id and its counts of items and groups."""
    alike = defaultdict(list)
    table = tables.tests
    query = sa.select(table.c.id, table.c.further).where(
        among(connection, table.c.id, list(shapes))
    )
    further = dict(fetch_tuples(connection, query)) if shapes else {}
    for test_id, shape in shapes.items():
        alike[shape, further.get(test_id)].append(test_id)
    found = {}
    for ids in alike.values():
        items = read_item_columns(connection, ids, _ITEM_COLUMNS)
        for row, test in enumerate(split_tests(_join_tests(connection, ids, items))):
            found[ids[row]] = replace(_unpadded(test), **_layout(items, slice(row, row + 1)))
    return found


def _unpadded(test: ItemSets) -> ItemSets:
    steps = np.isfinite(test.parameters.thresholds).any(axis=(0, 1, 2)).sum()

    def trimmed(part: Any) -> Any:
        thresholds = part.parameters.thresholds[..., :steps]
        return replace(part, parameters=replace(part.parameters, thresholds=thresholds))

    return replace(trimmed(test), along=test.along and trimmed(test.along))  # type: ignore[no-any-return]


def _layout(items: Columns, rows: slice) -> dict[str, Any]:
    names, blocks, forms = (
        tuple(items[name][rows][0].tolist()) for name in ("item", "block", "form")
    )
    sources = items["source"][rows]
    known = None if sources[0, 0] is None else sources.astype(str)
    return {"names": names, "blocks": blocks, "forms": forms, "sources": known}


def _join_tests(connection: sa.Connection, test_ids: Sequence[int], items: Columns) -> ItemSets:
    """Give the tests' models, parameters and truth, as yet with no names."""
    query = sa.select(*tables.tests.c["group_count", "further"])
    groups, text = connection.execute(query.where(tables.tests.c.id == test_ids[0])).one()
    further = json.loads(text or "{}")
    parameters, truth = _read_columns(connection, test_ids, items, groups, further)
    along = None
    if "along" in further:
        along = CovariateDif(
            tuple(further["along"]),
            tuple(further["contrasts"]),
            parameters.map(lambda values: values[:, groups:]),
            truth.map(lambda values: values[:, groups:]),
        )
    return ItemSets(
        names=(),
        blocks=(),
        forms=(),
        models=items["model"].astype(str),
        parameters=parameters.map(lambda values: values[:, :groups]),
        truth=truth.map(lambda values: values[:, 1:groups]),
        along=along,
    )


def _read_columns(
    connection: sa.Connection,
    test_ids: Sequence[int],
    items: Columns,
    groups: int,
    further: Mapping[str, Sequence[str]],
) -> tuple[ItemParameters, TrueDif]:
    """Give arrays [test, column, item], whose columns are all groups and then the contrasts."""
    index_of = {test_id: index for index, test_id in enumerate(test_ids)}
    count = groups + len(further.get("along", ()))

    def read(table: sa.Table) -> tuple[Columns, tuple[Integers, Integers, Integers]]:
        rows = _read(connection, table, test_ids, table.columns.keys())
        test = np.array([index_of[each] for each in rows["test_id"].tolist()], np.int64)
        number = rows["group_number"] if "group_number" in rows else -rows["contrast_number"]
        return rows, (test, np.where(number < 0, groups - 1 - number, number), rows["position"] - 1)

    def for_all(values: NDArray[Any]) -> NDArray[Any]:
        return values[:, None].repeat(count, axis=1)

    arrays = {name: for_all(items[name]) for name in PARAMETERS}
    # An item without DIF has the same differences in every group: those on its own row.
    is_dif = items["dif_type"] != "none"
    arrays |= {name: for_all(np.where(is_dif, 0, items[name])) for name in DIFFERENCES}
    dif_type = np.zeros(arrays["a"].shape, np.int8)
    for table in [tables.focal_items, tables.covariate_items][: 1 + (count > groups)]:
        rows, places = read(table)
        for name, array in arrays.items():
            array[places] = rows[name]
        dif_type[places] = list(map(DIF_TYPES.index, rows["dif_type"]))

    rows, places = read(tables.thresholds)
    thresholds = np.full((*dif_type.shape, rows["step"].max(initial=0)), np.nan)
    thresholds[*places, rows["step"] - 1] = rows["value"]
    thresholds = np.where(dif_type[..., None] == 0, thresholds[:, :1], thresholds)

    others = {}
    if further.get("parameters"):
        rows, places = read(tables.further_parameters)
    for name in further.get("parameters", ()):
        values, own = np.full(dif_type.shape, np.nan), rows["name"] == name
        values[tuple([index[own] for index in places])] = rows["value"][own]
        first = np.where(np.isnan(values[:, :1]), usual_value(name), values[:, :1])
        others[name] = np.where(np.isnan(values), first, values)
    a, b, c, nuisance_a = map(arrays.pop, PARAMETERS)
    return ItemParameters(a, b, c, nuisance_a, thresholds, others), TrueDif(dif_type, **arrays)


def _read(
    connection: sa.Connection, table: sa.Table, test_ids: Sequence[int], names: Sequence[str]
) -> Columns:
    selected = [_DIF_ALONG if x == "dif_along" else table.c[x] for x in dict.fromkeys(names)]
    query = sa.select(*selected).where(among(connection, table.c.test_id, test_ids))
    rows = fetch_tuples(connection, query.order_by(*table.primary_key))
    by_column = zip(*rows, strict=True) if rows else [()] * len(selected)
    kinds = {int: np.int64, float: np.float64, str: object}
    return {
        column.name: np.array(values, kinds[column.type.python_type])
        for column, values in zip(selected, by_column, strict=True)
    }
