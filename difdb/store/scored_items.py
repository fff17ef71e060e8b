"""The true DIF of items for each analysis and rule, where it is not simply the item's own."""

from collections.abc import Collection
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Integers, Mask
from difdb.model.dif_sources import Verdict
from difdb.model.items import DIF_TYPES, DIFFERENCES
from difdb.model.scoring import ScoredItems, Scoring, combine_scores
from difdb.model.table import nan_to_none
from difdb.store.dialects import among, fetch_tuples, insert_missing
from difdb.store.item_columns import as_number
from difdb.store.numbers import fetch_numbers
from difdb.store.tables import replications, scored_items

ScoredRows = dict[tuple[int, ...], tuple[Any, ...]]
"""By condition id, analysis id, test id and position: the other columns."""

_NAMES = scored_items.columns.keys()
_KEY_LENGTH = len(scored_items.primary_key)


def as_scored_rows(
    condition_id: int, analysis_id: int, test_ids: Integers, scored: ScoredItems, chosen: Mask
) -> ScoredRows:
    rows: ScoredRows = {}
    for test, item in np.argwhere(chosen).tolist():
        is_unclear = scored.verdict[test, item] == Verdict.UNCLEAR
        rows[condition_id, analysis_id, int(test_ids[test]), item + 1] = (
            None if is_unclear else DIF_TYPES[scored.dif_type[test, item]],
            *nan_to_none(scored.differences[test, item].tolist()),
        )
    return rows


def add_scored_rows(connection: sa.Connection, rows: ScoredRows) -> None:
    """A fixed test's rows come again with every few replications, and are kept once."""
    if rows:
        values = [dict(zip(_NAMES, key + rows[key], strict=True)) for key in sorted(rows)]
        insert_missing(connection, scored_items, values)


def read_scored_rows(connection: sa.Connection, condition_ids: Collection[int]) -> ScoredRows:
    theirs = among(connection, scored_items.c.condition_id, condition_ids)
    rows = fetch_tuples(connection, scored_items.select().where(theirs))
    return {row[:_KEY_LENGTH]: row[_KEY_LENGTH:] for row in rows}


def read_scored_items(
    connection: sa.Connection,
    scoring: Scoring,
    condition_ids: Integers,
    test_ids: Integers,
    own: ScoredItems,
) -> ScoredItems:
    """Give the truth that a scoring names. The ids are [test], and `own` is the items' own DIF."""
    if scoring.members:
        parts = [
            read_scored_items(connection, each, condition_ids, test_ids, own)
            for each in scoring.members
        ]
        return combine_scores(parts, scoring.combine)
    columns = scored_items.c
    query = sa.select(*columns["condition_id", "test_id", "position"], as_number(columns.dif_type))
    query = query.add_columns(*columns[DIFFERENCES]).where(
        among(connection, columns.condition_id, set(condition_ids.tolist())),
        among(connection, columns.analysis_id, scoring.analysis_ids),
        columns.test_id.between(int(test_ids.min()), int(test_ids.max())),
    )
    read = fetch_numbers(connection, query)
    pairs = zip(condition_ids.tolist(), test_ids.tolist(), strict=True)
    places = {pair: index for index, pair in enumerate(pairs)}
    test = np.array([places.get((x, y), -1) for x, y in read[:2].T.tolist()], np.intp)
    read, test = read[:, test >= 0], test[test >= 0]
    item, dif_type = read[2].astype(np.intp) - 1, read[3]
    scored = ScoredItems(own.verdict.copy(), own.dif_type.copy(), own.differences.copy())
    scored.verdict[test, item] = np.select(
        [dif_type > 0, dif_type == 0], [Verdict.DIF, Verdict.NO_DIF], Verdict.UNCLEAR
    )
    scored.dif_type[test, item] = np.nan_to_num(dif_type)
    scored.differences[test, item] = read[4:].T
    return scored


def read_unclear(
    connection: sa.Connection, condition_ids: Collection[int], analysis_ids: Collection[int]
) -> list[tuple[int, int]]:
    """Give the pairs of those ids for which some item is of neither kind."""
    columns = scored_items.c
    query = sa.select(columns.condition_id, columns.analysis_id).where(
        among(connection, columns.condition_id, condition_ids),
        among(connection, columns.analysis_id, analysis_ids),
        columns.dif_type.is_(None),
    )
    return sorted(fetch_tuples(connection, query.distinct()))


def read_test_ids(connection: sa.Connection, condition_id: int, numbers: Integers) -> Integers:
    """Give the tests of some stored replications, whose numbers rise."""
    columns = replications.c
    query = sa.select(columns.test_id).where(
        columns.condition_id == condition_id,
        among(connection, columns.replication, numbers.tolist()),
    )
    return np.array(connection.scalars(query.order_by(columns.replication)).all(), np.int64)
