"""What raw results and raw estimates have in common: the cells and the analyses of their rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.errors import InputError, suggest
from difdb.manage.status import read_standing
from difdb.model.analysis_names import levels_in_name
from difdb.model.arrays import Indices, Mask
from difdb.model.stored import Part, StoredCondition, StoredStudy
from difdb.model.study import Analysis, Factor
from difdb.summarize.notes import unfinished_notes
from difdb.summarize.questions import Procedure, Question, variants_of
from difdb.summarize.scan import GroupedChunk
from difdb.summarize.selection import Key, Selection, select

TEXT = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class _InOrderOfIds(Selection):
    def conditions(self, study: StoredStudy) -> dict[StoredCondition, list[Key]]:
        cells = super().conditions(_without_replaced_cells(study))
        return dict(sorted(cells.items(), key=lambda pair: pair[0].id))


class RawRows:
    """Each stored value once; or, with `each_cell`, once for each cell that shares it."""

    def __init__(
        self, study: StoredStudy, *, where: Sequence[str], analysis: Sequence[str], each_cell: bool
    ) -> None:
        self._study, self._each_cell = study, each_cell
        self._analyses = _choose_analyses(study, analysis)
        selection = _InOrderOfIds(**vars(select([study], (), where)))
        procedures = [Procedure(each, None, each.name) for each in self._analyses]
        self.question = Question(study, selection, procedures, keeps_unclear=True)
        cells = replace(selection, by=tuple(each.name for each in study.factors)).conditions(study)
        self._conditions = list(cells)
        self._shared = sum(len(keys) > 1 for keys in cells.values())
        self._cells = [keys if each_cell else [_in_common(keys)] for keys in cells.values()]
        self._cell_counts = np.array(list(map(len, self._cells)), np.intp)
        self._first_cells = self._cell_counts.cumsum() - self._cell_counts
        self._retired = np.array([not each.replications for each in self._conditions], bool)

    def _set_columns(self, after_factors: Mapping[str, pa.DataType]) -> None:
        self._cell_columns = self._describe_cells(after_factors)
        kinds = {name: column.type for name, column in self._cell_columns.items()}
        kinds |= after_factors
        self._analysis_columns = self._describe_analyses({name.lower() for name in kinds})
        self.schema = pa.schema(kinds | {x: y.type for x, y in self._analysis_columns.items()})

    def _describe_analyses(self, taken: set[str]) -> dict[str, pa.Array]:
        """A column for each factor that only analyses use, with a value for each of the study's."""
        levels = [levels_in_name(each.name) for each in self._study.analyses]
        columns = {}
        for factor in dict.fromkeys(name for each in levels for name in each):
            name, values = factor, [each.get(factor) for each in levels]
            while name.lower() in taken:
                name = f"factor_{name}"
            taken.add(name.lower())
            if any(isinstance(value, str) for value in values):
                columns[name] = pa.array([None if x is None else str(x) for x in values], TEXT)
            else:
                columns[name] = pa.array(values)
        return columns

    def batches(self, connection: sa.Connection) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def _rows(
        self, grouped: GroupedChunk, kept: Mask
    ) -> Iterator[tuple[tuple[Indices, ...], dict[str, pa.Array]]]:
        """Give the places in `kept`, which is [replication, analysis, column], for each copy.

        With them come the columns that say whose rows they are.
        """
        chunk, analyses = grouped.chunk, [each.source for each in grouped.question.procedures]
        methods = [each for each in analyses if isinstance(each, Analysis)]
        retired = np.array([Part("analysis", x.name) in self._study.retired for x in analyses])
        places = np.array([self._study.analyses.index(each) for each in methods])
        copies = self._cell_counts[chunk.conditions]
        for copy in range(copies.max()):
            row, analysis, column = np.nonzero(kept & (copies > copy)[:, None, None])
            condition = chunk.conditions[row]
            cell = pa.array(self._first_cells[condition] + copy)
            columns = {name: each.take(cell) for name, each in self._cell_columns.items()}
            columns |= {x: y.take(places[analysis]) for x, y in self._analysis_columns.items()}
            columns["replication"] = as_arrow(chunk.rows.numbers[row], pa.int32())
            columns["analysis"] = coded(analysis, [each.name for each in methods])
            columns["method"] = coded(analysis, [each.method for each in methods])
            columns["method_version"] = coded(analysis, [each.version for each in methods])
            columns["retired"] = pa.array(self._retired[condition] | retired[analysis])
            of_test = pa.array(chunk.tests[row] * kept.shape[2] + column)
            for name in (chunk.items.keys() & self.schema.names) - columns.keys():
                own = chunk.items[name]
                if name == "is_dif" and "is_unclear" in chunk.items:
                    own = np.where(chunk.items["is_unclear"], np.array(None), own)
                values = as_arrow(own.ravel(), self.schema.field(name).type)
                columns[name] = values.take(of_test)
            yield (row, analysis, column), columns

    def _batch(self, columns: Mapping[str, pa.Array]) -> pa.RecordBatch:
        return pa.record_batch([columns[name] for name in self.schema.names], self.schema)

    def notes(self, connection: sa.Connection) -> list[str]:
        """What the rows do not show by themselves."""
        name, standing = self._study.name, read_standing(connection, self._study)
        done, failed, pending = (
            sum(counts[self._study.analysis_id(each.name)] for each in self._analyses)
            for counts in (standing.done, standing.failed, standing.pending)
        )
        notes = unfinished_notes(name, done + failed, pending)
        if failed:
            notes.append(
                f"Analyses that raised an error have no rows. {name} has {failed:,}; "
                f"`difdb status {name} --by failure` lists them."
            )
        if self._shared:
            notes.append(
                f"Several cells share {self._shared:,} of the conditions. "
                + (
                    "Their results are repeated for each cell; is_repeat marks the copies."
                    if self._each_cell
                    else "Their results are written once, with a factor left empty where the "
                    "cells differ in it; --each-cell repeats them for each cell."
                )
            )
        return notes

    def _describe_cells(self, after_factors: Mapping[str, pa.DataType]) -> dict[str, pa.Array]:
        cells = [
            (condition.id, number, key)
            for condition, keys in zip(self._conditions, self._cells, strict=True)
            for number, key in enumerate(keys)
        ]
        columns = {
            "study": pa.array([self._study.name] * len(cells), TEXT),
            "condition_id": pa.array([cell[0] for cell in cells], pa.int64()),
        }
        if self._each_cell:
            columns["is_repeat"] = pa.array([cell[1] > 0 for cell in cells], pa.bool_())
        taken = {*columns, *after_factors}
        factor_names = {factor.name.lower() for factor in self._study.factors}
        for index, factor in enumerate(self._study.factors):
            name = factor.name
            while name.lower() in (taken if name == factor.name else factor_names):
                name = f"factor_{name}"
            columns[name] = _levels(factor, [cell[2][index] for cell in cells])
        return columns


def _choose_analyses(study: StoredStudy, names: Sequence[str]) -> list[Analysis]:
    known: dict[str, tuple[str, ...]] = {each.name: (each.name,) for each in study.analyses}
    members = known | {each.name: each.members for each in study.rules}
    names = variants_of(names, members)
    for name in names:
        if name not in members:
            raise InputError(f"There is no analysis or rule {name!r}. {suggest(name, members)}")
    wanted = {member for name in names or known for member in members[name]}
    return [each for each in study.analyses if each.name in wanted]


def _without_replaced_cells(study: StoredStudy) -> StoredStudy:
    """As in `condition_levels`, a retired cell counts only if its condition has no other."""
    dropped = (
        cell for cell in study.cells if not study.conditions[cell.condition_key].replications
    )
    return replace(study, cells=(*study.current.cells, *dropped))


def _in_common(keys: Sequence[Key]) -> Key:
    return tuple(values[0] if len(set(values)) == 1 else None for values in zip(*keys, strict=True))


def _levels(factor: Factor, values: Sequence[Any]) -> pa.Array:
    """A factor is a column of numbers if all its labels are, whichever of them were chosen."""
    labels = {level.value: level.label for level in factor.levels}
    if any(isinstance(value, str) for value in labels):
        return pa.array([labels.get(value) for value in values], TEXT)
    if all(isinstance(value, int) and abs(value) < 2**53 for value in labels):
        return pa.array(values, pa.int64())
    return as_arrow(np.array(values, float), pa.float64())


def as_arrow(values: NDArray[Any], kind: pa.DataType) -> pa.Array:
    if kind == TEXT:
        return pa.array(values.astype(object), pa.string()).dictionary_encode()
    return pa.array(values, kind, from_pandas=True)  # which makes NaN null


def coded(codes: NDArray[Any], names: Sequence[str]) -> pa.Array:
    """The name at each code, or null where there is none."""
    known = codes < len(names)
    return pa.array(names, TEXT).take(
        pa.array(np.where(known, codes, 0).astype(np.int32), mask=~known)
    )
