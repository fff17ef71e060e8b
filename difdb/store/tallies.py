"""The caches that commit with results: how much is done, and tallies for the declared alphas."""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Floats, Integers
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.store.bulk import insert_columns
from difdb.store.dialects import among, fetch_tuples
from difdb.store.numbers import fetch_numbers, places_among
from difdb.store.tables import (
    ITEM_SUMS,
    TALLY_SUMS,
    conditions,
    estimate_values,
    item_tallies,
    outcomes,
    progress,
    scored_items,
    tallies,
)

Pair = tuple[int, int]
"""A condition id and an analysis id."""


class Progress(NamedTuple):
    done: int = 0
    failed: int = 0
    replication_sum: int = 0
    dropped_count: int = 0
    """Of those done, how many have a known share of persons dropped. Format 0001 stored none."""
    dropped_sum: float = 0
    """The sum of those shares."""
    estimate_count: int = 0
    """How many estimates, by name, those done have between them."""

    @property
    def stored(self) -> int:
        return self.done + self.failed

    @property
    def has_gaps(self) -> bool:
        """No other set of as many distinct numbers has a sum as small as 1 + 2 + ... + n."""
        return self.replication_sum != self.stored * (self.stored + 1) // 2


class TallyKey(NamedTuple):
    condition_id: int
    analysis_id: int
    alpha: float
    is_dif: bool


Tallies = dict[TallyKey, Integers]
"""Each value holds TALLY_SUMS."""
ItemTallies = dict[tuple[int, int, float], Floats]
"""By condition id, analysis id and alpha: [ITEM_SUMS, item, is_dif]."""


def read_progress(connection: sa.Connection, study: StoredStudy) -> dict[Pair, Progress]:
    """Progress by condition id and analysis id, where there is any."""
    query = sa.select(*progress.c["condition_id", "analysis_id", *Progress._fields])
    query = query.join(conditions).where(conditions.c.study_id == study.id)
    return {(row[0], row[1]): Progress(*row[2:]) for row in fetch_tuples(connection, query)}


def count_outcomes(
    connection: sa.Connection, condition_ids: Collection[int]
) -> dict[Pair, Progress]:
    """Count from the results themselves what `read_progress` gives from the cache."""
    key = outcomes.c.condition_id, outcomes.c.analysis_id
    failed = sa.func.count(outcomes.c.error)
    names = sa.select(sa.func.count(estimate_values.c.name_id.distinct()))
    names = names.where(estimate_values.c.outcome_id == outcomes.c.id)
    query = sa.select(
        *key,
        sa.func.count() - failed,
        failed,
        sa.func.sum(outcomes.c.replication),
        sa.func.count(outcomes.c.persons_dropped),
        sa.func.coalesce(sa.func.sum(outcomes.c.persons_dropped), 0),
        sa.cast(sa.func.sum(names.scalar_subquery()), sa.BigInteger),
    )
    query = query.where(among(connection, key[0], condition_ids)).group_by(*key)
    return {(row[0], row[1]): Progress(*row[2:]) for row in fetch_tuples(connection, query)}


def recount_progress(connection: sa.Connection, condition_ids: Collection[int]) -> None:
    connection.execute(
        progress.delete().where(among(connection, progress.c.condition_id, condition_ids))
    )
    counted = [(*key, *each) for key, each in count_outcomes(connection, condition_ids).items()]
    if counted:
        columns = zip(progress.columns.keys(), zip(*counted, strict=True), strict=True)
        insert_columns(connection, progress, **dict(columns))


def read_tally_sums(
    connection: sa.Connection, condition_ids: Sequence[int], procedures: Sequence[tuple[int, float]]
) -> Integers:
    """Give TALLY_SUMS as [condition, is_dif, procedure, sum], for analysis ids with alphas."""
    table = tallies
    sums = np.zeros((len(condition_ids), 2, len(procedures), len(TALLY_SUMS)), np.int64)
    which = (
        ((table.c.analysis_id == analysis_id) & (table.c.alpha == alpha), index)
        for index, (analysis_id, alpha) in enumerate(procedures)
    )
    procedure, is_dif = sa.case(*which), sa.case((table.c.is_dif, 1), else_=0)
    query = sa.select(table.c.condition_id, is_dif, procedure, *table.c[TALLY_SUMS])
    query = query.where(among(connection, table.c.condition_id, condition_ids), procedure >= 0)
    read = fetch_numbers(connection, query).astype(np.int64)
    sums[places_among(np.array(condition_ids), read[0]), read[1], read[2]] = read[3:].T
    return sums


def add_tallies(connection: sa.Connection, additions: Mapping[TallyKey, Integers]) -> None:
    if additions:
        keys = zip(TallyKey._fields, zip(*additions, strict=True), strict=True)
        sums = zip(TALLY_SUMS, np.array(list(additions.values())).T, strict=True)
        insert_columns(connection, tallies, **dict(keys), **dict(sums))


def read_item_tallies(connection: sa.Connection, chosen: Sequence[StoredCondition]) -> ItemTallies:
    columns, lengths = item_tallies.c, {each.id: each.item_total for each in chosen}
    query = sa.select(*columns[*item_tallies.primary_key.columns.keys(), *ITEM_SUMS])
    query = query.where(among(connection, columns.condition_id, lengths))
    found: ItemTallies = {}
    rows = fetch_tuples(connection, query.order_by(*item_tallies.primary_key))
    for key, own in groupby(rows, itemgetter(0, 1, 2)):
        position, is_dif, *sums = np.array([row[3:] for row in own], float).T
        found[key] = np.zeros((len(ITEM_SUMS), lengths[key[0]], 2))
        found[key][:, position.astype(np.intp) - 1, is_dif.astype(np.intp)] = sums
    return found


def add_item_tallies(connection: sa.Connection, additions: ItemTallies) -> None:
    if not additions:
        return
    keys = sorted(additions)
    lengths = np.array([additions[key].shape[1] for key in keys])
    sums = np.concatenate([additions[key] for key in keys], axis=1)
    item, is_dif = np.nonzero(sums[ITEM_SUMS.index("tests")])
    owner = np.repeat(np.arange(len(keys)), lengths)[item]
    condition_ids, analysis_ids, alphas = (
        np.array(each)[owner] for each in zip(*keys, strict=True)
    )
    *counts, effect_sum = sums[:, item, is_dif]
    insert_columns(
        connection,
        item_tallies,
        condition_id=condition_ids,
        analysis_id=analysis_ids,
        alpha=alphas,
        position=item - (lengths.cumsum() - lengths)[owner] + 1,
        is_dif=is_dif.astype(bool),
        effect_sum=effect_sum,
        **dict(zip(ITEM_SUMS, np.array(counts, np.int64), strict=False)),
    )


def clear_tallies(connection: sa.Connection, condition_ids: Collection[int]) -> None:
    for table in (tallies, item_tallies, scored_items):
        connection.execute(
            table.delete().where(among(connection, table.c.condition_id, condition_ids))
        )


def read_failures(
    connection: sa.Connection, pairs: Collection[Pair]
) -> list[tuple[int, int, int, str]]:
    """The condition id, analysis id, replication and error of failures, for pairs of those ids."""
    query = sa.select(*outcomes.c["condition_id", "analysis_id", "replication", "error"]).where(
        among(connection, outcomes.c.condition_id, {pair[0] for pair in pairs}),
        among(connection, outcomes.c.analysis_id, {pair[1] for pair in pairs}),
        outcomes.c.error.is_not(None),
    )
    asked = set(pairs)
    return sorted(row for row in fetch_tuples(connection, query) if row[:2] in asked)
