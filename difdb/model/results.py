"""Results on their way into a database or out of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.items import ItemSets
from difdb.model.statistics import VALUE_FIELDS
from difdb.model.study import Analysis

STORED_VALUES = ("status", *VALUE_FIELDS)

NO_GROUP, NO_ITEM = -1, 0
"""The group number and the position of what is not of one group, or of one item."""
NO_DATA = 0
"""The checksum of a replication in which a user's generator failed."""

Value = TypeVar("Value")


@dataclass(frozen=True)
class Wanted:
    """What to read of the statistics. The less, the faster."""

    values: Sequence[str] = STORED_VALUES
    p_at_most: float | None = None
    """Skip items whose p-value is larger. They read as tested, with p = 1."""
    only_flags: bool = False
    """The status and the decision are wanted only of tests that have no p-value."""
    effect_at_least: float | None = None
    class_at_least: int | None = None
    """Skip items whose absolute effect, or its class, is smaller. They read as 0."""
    purifications: bool = False
    estimates: bool = False


class Purification(NamedTuple):
    form: int
    passes: int
    stop_reason: str


@dataclass(frozen=True, eq=False)
class Estimates:
    """The values of one estimate in some replications. Every array is [value]."""

    row: Integers
    form: Integers
    group: Integers
    """0 is the reference group."""
    position: Integers
    """From 1, over all forms."""
    parts: Mapping[str, Floats]
    """Each of ESTIMATE_PARTS, with NaN for what is not known."""

    @property
    def places(self) -> Integers:
        """[4, value]. What tells the values apart."""
        return np.array([self.row, self.group, self.position, self.form])

    def take(self, chosen: Mask | Integers) -> "Estimates":
        parts = {part: values[chosen] for part, values in self.parts.items()}
        places = (each[chosen] for each in (self.row, self.form, self.group, self.position))
        row, form, group, position = places
        return Estimates(row, form, group, position, parts)

    def in_order(self) -> "Estimates":
        return self.take(np.lexsort(self.places[::-1]))

    def rows(self, rows: slice) -> "Estimates":
        own = self.take((rows.start <= self.row) & (self.row < rows.stop))
        return replace(own, row=own.row - rows.start)

    @classmethod
    def join(cls, some: Sequence["Estimates"]) -> "Estimates":
        row, group, position, form = np.hstack([each.places for each in some])
        parts = {part: np.concatenate([x.parts[part] for x in some]) for part in some[0].parts}
        return cls(row, form, group, position, parts).in_order()


@dataclass(frozen=True, eq=False)
class Results:
    """One analysis of some replications of a condition. Rows count those replications from 0."""

    present: Mask
    """[row]. Whether the analysis was done there, even if it raised."""
    values: Mapping[str, NDArray[Any]]
    """Some of STORED_VALUES, each [row, item]; meaningless in a row that is absent or raised."""
    errors: Mapping[int, str] = field(default_factory=dict)
    """What was raised, by row."""
    purifications: Mapping[int, Sequence[Purification]] = field(default_factory=dict)
    run_ids: Integers | None = None
    """[row]. The runs that computed stored results."""
    persons_dropped: Floats | None = None
    """[row]. The share of persons left out for missing responses; NaN or None if not known."""
    estimates: Mapping[str, Estimates] = field(default_factory=dict)
    focal_groups: int = 0
    """With `per_group`, how many. The values then have all items for each focal group in turn."""
    warnings: Mapping[int, tuple[int, str]] = field(default_factory=dict)
    """By row, how often users' functions warned, and the first message."""

    @property
    def failed(self) -> Mask:
        failed = np.zeros(len(self.present), bool)
        failed[list(self.errors)] = True
        return failed & self.present

    @property
    def succeeded(self) -> Mask:
        return self.present & ~self.failed if self.errors else self.present

    def rows(self, rows: slice) -> "Results":
        """A range of the rows, counted from 0 again."""

        def within(by_row: Mapping[int, Value]) -> dict[int, Value]:
            numbers = range(rows.start, rows.stop) if by_row else ()
            return {row - rows.start: by_row[row] for row in numbers if row in by_row}

        return Results(
            self.present[rows],
            {name: each[rows] for name, each in self.values.items()},
            within(self.errors),
            within(self.purifications),
            None if self.run_ids is None else self.run_ids[rows],
            None if self.persons_dropped is None else self.persons_dropped[rows],
            {name: each.rows(rows) for name, each in self.estimates.items()},
            self.focal_groups,
            within(self.warnings),
        )


@dataclass(frozen=True, eq=False)
class Piece:
    """Replications of one condition, with the results of some analyses by name."""

    condition_key: str
    replications: Integers
    """Rising."""
    checksums: Integers
    is_dif: Mask
    """[row, item], or [1, item] for a fixed test."""
    group_dif: Mask
    """Likewise [row, focal group, item]."""
    redrawn_tests: ItemSets | None
    results: Mapping[str, Results]
    supplemented: int = 0
    """How many outcomes that were stored before have gained estimates from it."""

    @property
    def outcome_count(self) -> int:
        """How many pairs of replication and analysis it holds."""
        return self.supplemented + sum(int(each.present.sum()) for each in self.results.values())


def rows_per_item(analyses: Iterable[Analysis], group_count: int) -> int:
    """At most how many rows of tests and estimates a replication stores for each item."""
    rows = 0
    for analysis in analyses:
        kinds = list(analysis.estimates.values())
        rows += group_count - 1 if analysis.per_group else 1
        rows += kinds.count("item") + group_count * kinds.count("item_group")
    return rows
