"""Results on their way into a database or out of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from difdb.records.items import ItemSets

# The fields of ItemStatistics that a study stores.
STORED_VALUES = (
    *("status", "statistic", "df", "p_value"),
    *("effect", "effect_se", "effect_class", "decision"),
)

Arrays = TypeVar("Arrays", bound=Any)
Value = TypeVar("Value")


class Purification(NamedTuple):
    form: int
    passes: int
    stop_reason: str


@dataclass(frozen=True, eq=False)
class Results:
    """One analysis of some replications of a condition. Rows count those replications from 0."""

    present: NDArray[np.bool_]
    """[row]. Whether the analysis was done there, even if it raised."""
    values: Mapping[str, NDArray[Any]]
    """Some of STORED_VALUES, each [row, item]; meaningless in a row that is absent or raised."""
    errors: Mapping[int, str] = field(default_factory=dict)
    """What was raised, by row."""
    purifications: Mapping[int, Sequence[Purification]] = field(default_factory=dict)
    run_ids: NDArray[np.int64] | None = None
    """[row]. The runs that computed stored results."""

    @property
    def failed(self) -> NDArray[np.bool_]:
        failed = np.zeros(len(self.present), bool)
        failed[list(self.errors)] = True
        return failed & self.present

    @property
    def succeeded(self) -> NDArray[np.bool_]:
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
        )


@dataclass(frozen=True, eq=False)
class Piece:
    """Replications of one condition, with the results of some analyses by name."""

    condition_key: str
    replications: NDArray[np.int64]
    """Rising."""
    checksums: NDArray[np.int64]
    is_dif: NDArray[np.bool_]
    """[row, item], or [1, item] for a fixed test."""
    redrawn_tests: ItemSets | None
    results: Mapping[str, Results]

    @property
    def outcome_count(self) -> int:
        """How many pairs of replication and analysis it holds."""
        return sum(int(each.present.sum()) for each in self.results.values())


def combine_tests(parts: Sequence[ItemSets], rows: Any = slice(None)) -> ItemSets:
    """Join sets of tests that have the same items, and keep the given rows."""

    def join(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        if arrays[0].ndim == 4:  # thresholds, whose padding depends on the items drawn
            steps = max(array.shape[3] for array in arrays)
            arrays = [
                np.pad(array, [(0, 0)] * 3 + [(0, steps - array.shape[3])], constant_values=np.nan)
                for array in arrays
            ]
        return np.asarray(np.concatenate(arrays)[rows])

    def join_fields(records: Sequence[Arrays]) -> Arrays:
        names = [each.name for each in fields(records[0])]
        joined = {name: join([getattr(record, name) for record in records]) for name in names}
        return replace(records[0], **joined)

    sources = [part.sources for part in parts if part.sources is not None]
    return replace(
        parts[0],
        models=join([part.models for part in parts]),
        parameters=join_fields([part.parameters for part in parts]),
        truth=join_fields([part.truth for part in parts]),
        sources=join(sources) if sources else None,
    )
