"""The caches that commit with results: how much is done, and tallies for the declared alphas."""

from collections import defaultdict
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
from difdb.store.numbers import fetch_numbers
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
    return read_progress_by_study(connection, [study])[study.id]


def read_progress_by_study(
    connection: sa.Connection, chosen: Sequence[StoredStudy]
) -> dict[int, dict[Pair, Progress]]:
    columns = progress.c["condition_id", "analysis_id", *Progress._fields]
    ours = among(connection, conditions.c.study_id, {study.id for study in chosen})
    query = sa.select(conditions.c.study_id, *columns).join(progress).where(ours)
    found: dict[int, dict[Pair, Progress]] = defaultdict(dict)
    for row in fetch_tuples(connection, query) if chosen else ():
        found[row[0]][row[1], row[2]] = Progress(*row[3:])
    return found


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


def read_tallies(
    connection: sa.Connection,
    condition_ids: Collection[int],
    analysis_ids: Collection[int],
    alphas: Collection[float],
    kinds: Collection[bool],
) -> Floats:
    """Give [column, row]: the analysis id, alpha, condition id and is_dif, and then TALLY_SUMS."""
    is_dif = sa.case((tallies.c.is_dif, 1), else_=0)
    keys = tallies.c["analysis_id", "alpha", "condition_id"]
    # Adding 0 keeps the planner from trying every analysis with every condition.
    query = sa.select(*keys, is_dif, *tallies.c[TALLY_SUMS]).where(
        among(connection, tallies.c.condition_id, sorted(condition_ids)),
        among(connection, tallies.c.analysis_id + 0, analysis_ids),
        sa.or_(sa.false(), *(tallies.c.alpha == alpha for alpha in alphas)),
        sa.or_(sa.false(), *(is_dif == int(kind) for kind in kinds)),
    )
    return fetch_numbers(connection, query)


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
