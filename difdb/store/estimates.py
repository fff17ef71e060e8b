"""Storing and reading estimates, and which outcomes lack those that an amendment asked for."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.ranges import as_ranges
from difdb.model.results import Estimates
from difdb.model.statistics import ESTIMATE_PARTS, EstimateKind
from difdb.model.stored import Part, StoredStudy
from difdb.model.study import Analysis
from difdb.store.dialects import among, fetch_tuples, insert_missing, update_rows
from difdb.store.layouts import Layout
from difdb.store.numbers import fetch_numbers, places_among
from difdb.store.tables import analyses, estimate_names, estimate_values, outcomes
from difdb.store.tallies import Pair, Progress

_COLUMNS = estimate_values.c


def kept_after(stored: Analysis | None, given: Analysis) -> dict[str, EstimateKind]:
    """A stored analysis loses no estimate, and gains only those that are asked for by name."""
    if stored is None:
        return dict(given.estimates)
    return {name: given.estimates[name] for name in given.keep} | dict(stored.estimates)


def write_kept_estimates(
    connection: sa.Connection,
    stored: StoredStudy,
    given: Iterable[Analysis],
    current: Mapping[Part, Any],
    ids: Mapping[Part, int],
) -> None:
    """Record what the analyses of a design keep."""
    before = {analysis.name: analysis for analysis in stored.analyses}
    changes = {}
    for analysis in given:
        part = Part("analysis", analysis.name)
        kept = kept_after(before.get(analysis.name), analysis)
        truth = current.get(part, analysis).truth
        changes[ids[part]] = {"estimates": kept or None, "truth": truth or None}
    update_rows(connection, analyses, changes)


def find_name_ids(connection: sa.Connection, names: Collection[str]) -> dict[str, int]:
    """The ids of those of the names that any study has stored."""
    query = sa.select(estimate_names.c.name, estimate_names.c.id)
    return dict(fetch_tuples(connection, query.where(estimate_names.c.name.in_(names))))


def make_name_ids(connection: sa.Connection, names: Collection[str]) -> dict[str, int]:
    """Give each name's id. Of two writers that pick one id, the later tries the next."""
    while True:
        known = find_name_ids(connection, names) if names else {}
        if len(known) == len(names):
            return known
        last = connection.scalar(sa.select(sa.func.max(estimate_names.c.id))) or 0
        first_new = min(name for name in names if name not in known)
        insert_missing(connection, estimate_names, [{"id": last + 1, "name": first_new}])


def outcomes_with(connection: sa.Connection, outcome_ids: Integers, name_id: int) -> Integers:
    """Those of the outcomes that have values of an estimate."""
    query = sa.select(outcomes.c.id).where(
        among(connection, outcomes.c.id, outcome_ids.tolist()), _has_estimate(name_id)
    )
    return fetch_numbers(connection, query).ravel().astype(np.int64)


def _has_estimate(name_id: int) -> sa.ColumnElement[bool]:
    return sa.exists().where(_COLUMNS.outcome_id == outcomes.c.id, _COLUMNS.name_id == name_id)


def lacking_estimates(
    connection: sa.Connection, study: StoredStudy, progress: Mapping[Pair, Progress]
) -> dict[Pair, list[range]]:
    """The replications that were stored before their analysis kept all that it keeps now."""
    lacking = {}
    for pair, so_far in progress.items():
        names = study.analyses_by_id[pair[1]].estimates
        is_current = pair[0] in study.current.conditions_by_id
        if is_current and so_far.estimate_count < so_far.done * len(names):
            name_ids = find_name_ids(connection, names)
            query = sa.select(outcomes.c.replication).where(
                outcomes.c.condition_id == pair[0],
                outcomes.c.analysis_id == pair[1],
                outcomes.c.error.is_(None),
                ~sa.and_(*(_has_estimate(name_ids.get(name, 0)) for name in names)),
            )
            lacking[pair] = as_ranges(connection.scalars(query))
    return lacking


def read_estimates(
    connection: sa.Connection, outcome_ids: Integers, names: Collection[str]
) -> dict[str, Estimates]:
    """Read all that is stored of some estimates. `outcome_ids` has 0 for a row that has none."""
    found = {}
    for name, name_id in find_name_ids(connection, names).items() if names else ():
        key = _COLUMNS["outcome_id", "form", "group_number", "position"]
        read = _fetch(connection, outcome_ids, name_id, [*key, *_COLUMNS[*ESTIMATE_PARTS]])
        ids, form, group, position = read[: len(key)].astype(np.int64)
        parts = dict(zip(ESTIMATE_PARTS, read[len(key) :], strict=True))
        estimates = Estimates(places_among(outcome_ids, ids), form, group, position, parts)
        found[name] = estimates.in_order()
    return found


def read_estimate_columns(
    connection: sa.Connection,
    outcome_ids: Integers,
    name: str,
    layout: Layout,
    shape: tuple[int, int],
    parts: Sequence[str],
) -> tuple[Mask, dict[str, Floats]]:
    """Give where an estimate is stored, and some parts of it, each as [row, column].

    `shape` has the number of the layout's blocks, and their width.
    """
    blocks, width = shape
    column = (_COLUMNS.position if layout.has_items else _COLUMNS.form) - 1
    if layout.focal:
        column += _COLUMNS.group_number.cast(sa.Integer) * width
    name_id = find_name_ids(connection, [name]).get(name, 0)
    place = _COLUMNS.outcome_id * (blocks * width) + column
    read = _fetch(connection, outcome_ids, name_id, [place, *_COLUMNS[*parts]])
    ids, columns = np.divmod(read[0].astype(np.int64), blocks * width)
    places = places_among(outcome_ids, ids), columns
    listed = np.zeros((len(outcome_ids), blocks * width), bool)
    listed[places] = True
    values = np.full((len(parts), *listed.shape), np.nan)
    values[:, *places] = read[1:]
    return listed, dict(zip(parts, values, strict=True))


def _fetch(
    connection: sa.Connection, outcome_ids: Integers, name_id: int, columns: Iterable[Any]
) -> Floats:
    chosen = among(connection, _COLUMNS.outcome_id, np.sort(outcome_ids).tolist())
    return fetch_numbers(connection, sa.select(*columns).where(chosen, _COLUMNS.name_id == name_id))
