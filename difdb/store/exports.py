"""Reading every stored value of many conditions, in blocks of bounded size.

The `results` view would send each item's columns once for every row. Here the narrow tables are
read apart, and each row points into them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.records.items import DIF_TYPES
from difdb.records.stored import StoredCondition, StoredStudy
from difdb.records.study import ITEM_COLUMNS
from difdb.store.bulk import Columns
from difdb.store.counts import Progress, read_progress
from difdb.store.dialects import among, fetch_tuples
from difdb.store.item_scans import read_item_numbers
from difdb.store.items import read_item_columns
from difdb.store.numbers import fetch_numbers
from difdb.store.scans import ALL_REPLICATIONS, chunk_replications, chunk_size
from difdb.store.tables import DIFFERENCES, outcomes, replications, statistics

MEASURES = ("statistic", "df", "p_value", "effect", "effect_se")
_WHOLE_SPAN = (1, ALL_REPLICATIONS)

# Each column costs a Python object a row, so the small whole numbers travel as one.
_CODES: sa.ColumnElement[int] = sa.literal_column(
    "(position * 4096 + status * 16"
    " + COALESCE(effect_class + 1, 0) * 4 + COALESCE(decision + 1, 0))"
)


@dataclass(frozen=True, eq=False)
class Block:
    """Rows in the order of condition, replication, analysis and position."""

    values: Columns
    """[row]. MEASURES, with NaN for NULL; position, status, effect_class and decision, with -1."""
    outcomes: Columns
    """replication and run_id; and condition and analysis, as indices into those asked for."""
    outcome_of_row: NDArray[np.intp]
    items: Columns
    """ITEM_COLUMNS."""
    item_of_row: NDArray[np.intp]


def read_blocks(
    connection: sa.Connection,
    study: StoredStudy,
    conditions: Sequence[StoredCondition],
    analyses: Sequence[str],
) -> Iterator[Block]:
    """Go through the results of these conditions and analyses. The last block may be empty."""
    analysis_ids = [study.analysis_id(name) for name in analyses]
    ranks = (
        {condition.id: rank for rank, condition in enumerate(conditions)},
        {analysis_id: rank for rank, analysis_id in enumerate(analysis_ids)},
    )
    for some, span in _plan_blocks(connection, study, conditions, analysis_ids):
        found = _read_outcomes(connection, some, span, *ranks)
        outcome_of_row, values = _read_values(connection, found["id"])
        test_ids = found["test_id"].tolist()
        owners = map(conditions.__getitem__, found["condition"].tolist())
        items, starts = _read_items(connection, dict(zip(test_ids, owners, strict=True)))
        first_items = np.array([starts[each] for each in test_ids], np.intp)
        item_of_row = first_items[outcome_of_row] + values["position"] - 1
        yield Block(values, found, outcome_of_row, items, item_of_row)


def _plan_blocks(
    connection: sa.Connection,
    study: StoredStudy,
    conditions: Sequence[StoredCondition],
    analysis_ids: Sequence[int],
) -> Iterator[tuple[list[int], tuple[int, int]]]:
    """Give condition ids and a span of replications: small ones whole, large ones in parts."""
    progress = read_progress(connection, study)
    waiting: list[int] = []
    filled = 0.0
    for condition in conditions:
        done = max(
            (progress.get((condition.id, each), Progress()).done for each in analysis_ids),
            default=0,
        )
        share = done / chunk_size(condition, len(analysis_ids))
        if waiting and filled + share > 1:
            yield waiting, _WHOLE_SPAN
            waiting, filled = [], 0
        if share <= 1:
            waiting.append(condition.id)
            filled += share
            continue
        for chunk in chunk_replications(connection, condition, len(analysis_ids)):
            yield [condition.id], (int(chunk.numbers[0]), int(chunk.numbers[-1]))
    yield waiting, _WHOLE_SPAN


def _read_outcomes(
    connection: sa.Connection,
    condition_ids: Sequence[int],
    span: tuple[int, int],
    condition_ranks: Mapping[int, int],
    analysis_ranks: Mapping[int, int],
) -> Columns:
    def select(table: sa.Table, *names: str) -> sa.Select[Any]:
        return sa.select(*table.c["condition_id", "replication", *names]).where(
            among(connection, table.c.condition_id, condition_ids),
            table.c.replication.between(*span),
        )

    # Joined here, as Postgres may plan a join from statistics that lag far behind the study.
    tests = {row[:2]: row[2] for row in fetch_tuples(connection, select(replications, "test_id"))}
    query = select(outcomes, "analysis_id", "id", "run_id").where(
        among(connection, outcomes.c.analysis_id, analysis_ranks), outcomes.c.error.is_(None)
    )
    rows = sorted(
        (
            condition_ranks[condition],
            number,
            analysis_ranks[analysis],
            *ids,
            tests[condition, number],
        )
        for condition, number, analysis, *ids in fetch_tuples(connection, query)
    )
    names = ("condition", "replication", "analysis", "id", "run_id", "test_id")
    return dict(zip(names, np.array(rows, np.int64).reshape(-1, len(names)).T, strict=True))


def _read_values(
    connection: sa.Connection, outcome_ids: NDArray[np.int64]
) -> tuple[NDArray[np.intp], Columns]:
    by_id = np.argsort(outcome_ids)
    rising = outcome_ids[by_id]
    query = sa.select(statistics.c.outcome_id, _CODES, *statistics.c[MEASURES])
    chosen = among(connection, statistics.c.outcome_id, rising.tolist())
    ids, packed, *measures = fetch_numbers(connection, query.where(chosen))
    outcome_of_row = by_id[np.searchsorted(rising, ids.astype(np.int64))]
    codes = packed.astype(np.int64)
    order = np.argsort(outcome_of_row << 32 | codes >> 12, kind="stable")
    codes = codes[order]
    return outcome_of_row[order], {
        **{name: values[order] for name, values in zip(MEASURES, measures, strict=True)},
        "position": codes >> 12,
        "status": codes >> 4 & 255,
        "effect_class": (codes >> 2 & 3) - 1,
        "decision": (codes & 3) - 1,
    }


def _read_items(
    connection: sa.Connection, owners: Mapping[int, StoredCondition]
) -> tuple[Columns, dict[int, int]]:
    """From each test's condition, give the items one after another, and where each test starts."""
    alike: dict[tuple[int, bool], list[int]] = defaultdict(list)
    for test_id, condition in sorted(owners.items(), key=lambda each: each[0]):
        alike[condition.item_total, condition.test_id is None].append(test_id)
    parts, starts, total = [], {}, 0
    for (length, is_redrawn), ids in alike.items():
        if is_redrawn:
            parts.append(_read_redrawn(connection, ids, [owners[each] for each in ids]))
        else:
            parts.append(read_item_columns(connection, ids, ITEM_COLUMNS))
        for test_id in ids:
            starts[test_id], total = total, total + length
    items = {
        name: np.concatenate([part[name].ravel() for part in parts] or [np.empty(0)])
        for name in ITEM_COLUMNS
    }
    return items, starts


def _read_redrawn(
    connection: sa.Connection, test_ids: Sequence[int], owners: Sequence[StoredCondition]
) -> Columns:
    """There are as many tests as replications, but those of a condition share their names."""
    examples = {condition.id: test_id for condition, test_id in zip(owners, test_ids, strict=True)}
    layout = read_item_columns(connection, list(examples.values()), ("item", "block", "form"))
    places = {condition_id: place for place, condition_id in enumerate(examples)}
    rows = [places[condition.id] for condition in owners]
    read = partial(read_item_numbers, connection, np.array(test_ids), owners[0].item_total)
    numbers = read(("a", "b", "c")) | read(("dif_type", *DIFFERENCES), only_dif=True)
    types = np.array(DIF_TYPES, object)[numbers["dif_type"].astype(np.intp)]
    return {**{name: each[rows] for name, each in layout.items()}, **numbers, "dif_type": types}
