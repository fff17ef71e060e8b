"""Going through a condition's results together with its items."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.records.results import Results
from difdb.records.stored import StoredCondition, StoredStudy
from difdb.store.items import read_item_columns
from difdb.store.scans import Wanted, chunk_replications, read_results

Items = Mapping[str, NDArray[Any]]
"""Item columns and `is_dif`, each [replication, item], or [1, item] for a fixed test."""


@dataclass(frozen=True, eq=False)
class Chunk:
    replications: NDArray[np.int64]
    items: Items
    results: Mapping[str, Results]


def read_items(connection: sa.Connection, test_ids: Sequence[int], columns: Sequence[str]) -> Items:
    items = read_item_columns(connection, test_ids, ["dif_type", *columns])
    return {**items, "is_dif": items["dif_type"] != "none"}


def scan(
    connection: sa.Connection,
    study: StoredStudy,
    condition: StoredCondition,
    analyses: Sequence[str],
    wanted: Wanted,
    *,
    item_columns: Sequence[str] = (),
    fixed_items: Items | None = None,
) -> Iterator[Chunk]:
    """Read a condition in chunks of bounded size. A caller that has its fixed test passes it."""
    for chunk in chunk_replications(connection, condition, len(analyses)):
        if condition.test_id and fixed_items is None:
            fixed_items = read_items(connection, [condition.test_id], item_columns)
        yield Chunk(
            chunk.numbers,
            fixed_items or read_items(connection, chunk.test_ids.tolist(), item_columns),
            read_results(connection, study, condition, chunk.numbers, analyses, wanted),
        )
