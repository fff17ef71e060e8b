"""The columns of a chunk: the items once, or once for each group, or just the forms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.model.arrays import Integers
from difdb.model.results import NO_GROUP
from difdb.model.scoring import Scoring
from difdb.model.statistics import EstimateKind
from difdb.store.dialects import among, fetch_tuples
from difdb.store.tables import condition_groups

ItemColumns = Mapping[str, NDArray[Any]]
"""Item columns and `is_dif`, each [test, item]. With scorings there is also `is_unclear`."""

GROUP_COLUMNS = ("group", "group_name")
"""Two names for one column, since a factor may be called `group`."""


@dataclass(frozen=True)
class Layout:
    """Which blocks of columns stand side by side. Each has a truth of its own."""

    overall: bool = True
    """A block for what is of all groups together."""
    reference: bool = False
    focal: bool = False
    """A block for each focal group."""
    has_items: bool = True
    """Otherwise a block has a column for each form."""
    scorings: tuple[Scoring, ...] = ()
    """If any, there is an overall block for each, with its truth in place of the items' own."""

    @classmethod
    def of_tests(cls, per_group: Sequence[bool]) -> "Layout":
        """For analyses and rules, of which some may test each group."""
        return cls(overall=not any(per_group) or not all(per_group), focal=any(per_group))

    @classmethod
    def of_estimate(cls, kind: EstimateKind) -> "Layout":
        has_groups = kind in ("group", "item_group")
        return cls(not has_groups, has_groups, has_groups, kind in ("item", "item_group"))

    def groups(self, group_count: int) -> tuple[int, ...]:
        """The group of each block."""
        numbers = [NO_GROUP] * max(len(self.scorings), self.overall)
        if self.reference:
            numbers.append(0)
        if self.focal:
            numbers += range(1, group_count)
        return tuple(numbers)


OVERALL = Layout()


def read_group_names(
    connection: sa.Connection, condition_ids: Integers, groups: Sequence[int]
) -> NDArray[np.object_]:
    """[condition, block]. Where there is just one focal group, an overall test is of that group."""
    distinct, index = np.unique(condition_ids, return_inverse=True)
    columns = condition_groups.c
    query = sa.select(*columns["condition_id", "group_number", "name"])
    query = query.where(among(connection, columns.condition_id, distinct.tolist()))
    known = {(row[0], row[1]): row[2] for row in fetch_tuples(connection, query)}
    names = np.empty((len(distinct), len(groups)), object)
    for row, condition_id in enumerate(distinct.tolist()):
        if (condition_id, 2) not in known:
            known[condition_id, NO_GROUP] = known.get((condition_id, 1))
        names[row] = [known.get((condition_id, group)) for group in groups]
    return names[index]


def group_names_of(connection: sa.Connection, condition_ids: Sequence[int]) -> list[str]:
    """The names of these conditions' groups, in the order of the groups."""
    columns = condition_groups.c
    query = sa.select(columns.name).where(among(connection, columns.condition_id, condition_ids))
    query = query.group_by(columns.name).order_by(sa.func.min(columns.group_number), columns.name)
    return list(connection.scalars(query))
