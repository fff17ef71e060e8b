"""How much disk results will take."""

from collections.abc import Mapping
from typing import NamedTuple

from difdb.model.results import rows_per_item
from difdb.model.study import Study
from difdb.store.location import Location


class _RowBytes(NamedTuple):
    """Measured, with indexes."""

    statistic: int
    outcome: int
    redrawn_item: int


_SQLITE = _RowBytes(statistic=50, outcome=50, redrawn_item=70)
_POSTGRES = _RowBytes(statistic=118, outcome=190, redrawn_item=190)


def estimate_bytes(location: Location, design: Study, outcomes: Mapping[str, int]) -> int:
    """`outcomes` counts pairs of replication and analysis, by condition key."""
    sizes = _SQLITE if location.path else _POSTGRES
    total = 0.0
    for condition in design.conditions:
        rows = rows_per_item(design.analyses, len(condition.groups))
        redrawn = 0 if condition.test else sizes.redrawn_item
        per_item = (rows * sizes.statistic + redrawn) / len(design.analyses)
        total += outcomes[condition.key] * (sizes.outcome + condition.item_total * per_item)
    return round(total)
