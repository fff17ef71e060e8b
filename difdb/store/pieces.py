"""Reading all that is stored of some replications, to copy or to audit it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from difdb.model.items import ItemSets
from difdb.model.results import Piece, Wanted
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.store.items import read_tests
from difdb.store.replications import StoredReplications
from difdb.store.stored_results import ReplicationRows, read_rows


class PieceRequest(NamedTuple):
    condition: StoredCondition
    replications: StoredReplications
    fixed_test: ItemSets | None
    """The condition's test, which the caller has read; None if it is redrawn."""


def read_pieces(
    connection: sa.Connection, study: StoredStudy, requests: Sequence[PieceRequest]
) -> list[Piece]:
    """Give a piece for each request. Those of one length and start share their queries."""
    everything = Wanted(purifications=True, estimates=True)
    wanted = {analysis.name: everything for analysis in study.analyses}
    alike = defaultdict(list)
    for index, (condition, chunk, _) in enumerate(requests):
        alike[condition.item_total, condition.facts["group_count"], int(chunk.numbers[0])].append(
            index
        )
    pieces = {}
    for (item_total, *_), indices in alike.items():
        numbers = [requests[index].replications.numbers for index in indices]
        ids = np.repeat(
            [requests[index].condition.id for index in indices], list(map(len, numbers))
        )
        results = read_rows(
            connection, study, ReplicationRows(ids, np.concatenate(numbers), item_total), wanted
        )
        start = 0
        for index in indices:
            condition, chunk, fixed_test = requests[index]
            rows = slice(start, start := start + len(chunk.numbers))
            tests = fixed_test or read_tests(connection, chunk.test_ids.tolist())
            pieces[index] = Piece(
                condition_key=condition.key,
                replications=chunk.numbers,
                checksums=chunk.checksums,
                is_dif=tests.is_dif,
                group_dif=tests.truth.dif_type > 0,
                redrawn_tests=None if fixed_test else tests,
                results={name: each.rows(rows) for name, each in results.items()},
            )
    return [pieces[index] for index in range(len(requests))]
