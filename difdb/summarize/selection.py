"""Which conditions and items each output row is made of, from `--by` and `--where`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from difdb.errors import InputError, suggest
from difdb.model.arrays import Indices
from difdb.model.items import DIF_TYPES
from difdb.model.levels import Level, as_number
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.model.study import FACT_COLUMNS, ITEM_COLUMNS, Analysis, Cell, Rule
from difdb.stats.item_groups import LEFT_OUT, combinations, factorize
from difdb.store.layouts import GROUP_COLUMNS, ItemColumns
from difdb.summarize.analysis_columns import AnalysisColumns
from difdb.summarize.filters import Filter, parse_filters, rounded, tidy

KINDS = FALSE_POSITIVE, DETECTION = "false_positive", "detection"
"""Of a rate, for items without DIF and with it."""
Key = tuple[Any, ...]

CONDITION_COLUMNS = ("condition_id", *FACT_COLUMNS)


@dataclass(frozen=True)
class Selection:
    by: tuple[str, ...]
    filters: tuple[Filter, ...]
    measure: str | None = field(default=None, kw_only=True)
    """The name of a measure of whole data sets, which takes items with and without DIF together."""
    group_columns: tuple[str, ...] = field(default=GROUP_COLUMNS, kw_only=True)
    """The names for the group of a test or an estimate that no factor has taken."""
    of_analyses: AnalysisColumns | None = field(default=None, kw_only=True, compare=False)
    """None if no column that is named is `method` or an option."""
    analysis_values: tuple[tuple[str, Any], ...] = field(default=(), kw_only=True)
    """Those of the `by` columns, which are alike for all the procedures of a question."""

    @property
    def known_item_columns(self) -> tuple[str, ...]:
        return *ITEM_COLUMNS, *self.group_columns

    def is_of_analyses(self, column: str) -> bool:
        return self.of_analyses is not None and column in self.of_analyses.levels

    @property
    def columns_of_studies(self) -> list[str]:
        """The columns that are named, but for `method` and options."""
        named = dict.fromkeys([*self.by, *(each.column for each in self.filters)])
        return [column for column in named if not self.is_of_analyses(column)]

    @property
    def options_split_by(self) -> list[str]:
        columns = self.of_analyses
        return [columns.option(x) for x in self.by if columns and self.is_of_analyses(x)]

    def place_analysis(self, source: Analysis | Rule) -> tuple[tuple[str, Any], ...] | None:
        """Give its `analysis_values`, or None if it is filtered out."""
        if self.of_analyses is None:
            return ()
        filters = [each for each in self.filters if self.is_of_analyses(each.column)]
        values = self.of_analyses.values(source, [each.column for each in filters])
        if not all(each.accepts(values[each.column]) for each in filters):
            return None
        return tuple(self.of_analyses.values(source, filter(self.is_of_analyses, self.by)).items())

    @property
    def cell_by(self) -> list[str]:
        return [column for column in self.by if column not in self.known_item_columns]

    @property
    def item_by(self) -> list[str]:
        return [column for column in self.by if column in self.known_item_columns]

    @property
    def item_columns(self) -> list[str]:
        """The item columns that are grouped by or filtered on."""
        named = {*self.by, *(each.column for each in self.filters)}
        return [column for column in self.known_item_columns if column in named]

    def _cells(self, study: StoredStudy) -> Iterator[tuple[Cell, Key]]:
        """The selected cells, each with its values of `cell_by`."""
        values = {}
        for factor in study.factors:
            values[factor.name] = {label: tidy(value) for label, value in factor.values.items()}
        filters = [
            each for each in self.filters if each.column not in (*self.known_item_columns, "kind")
        ]
        filters = [each for each in filters if not self.is_of_analyses(each.column)]
        by = self.cell_by
        for cell in study.cells:
            condition = study.conditions[cell.condition_key]
            row = {name: values[name][label] for name, label in cell.labels.items()}
            row = {**condition.facts, **row}
            row["condition_id"] = condition.id
            row.update(self.analysis_values)
            if all(each.accepts(row.get(each.column)) for each in filters):
                yield cell, tuple(map(row.get, by))

    def conditions(self, study: StoredStudy) -> dict[StoredCondition, list[Key]]:
        """The selected conditions, each with the values of `cell_by` in the rows it belongs to."""
        keys: dict[str, dict[Key, None]] = defaultdict(dict)
        for cell, key in self._cells(study):
            keys[cell.condition_key][key] = None
        # In the order of the keys, so that sums of floats do not depend on the order of factors.
        return {study.conditions[key]: list(keys[key]) for key in sorted(keys)}

    def mixed_factors(self, study: StoredStudy) -> list[str]:
        """The factors in which the conditions of some row differ."""
        first_cells: dict[Key, Cell] = {}
        mixed: set[str] = set()
        for cell, key in self._cells(study):
            first = first_cells.setdefault(key, cell)
            if cell.condition_key != first.condition_key:
                mixed.update(name for name, _ in cell.labels.items() ^ first.labels.items())
        return [factor.name for factor in study.factors if factor.name in mixed]

    def heading(self, columns: Sequence[str]) -> tuple[str, ...]:
        """The columns of an answer: `study`, the `by` columns, and then these."""
        if name := next((each for each in self.by if each in columns), None):
            raise InputError(
                f"--by {name}: this answer has a column {name!r} of its own. Choose the levels "
                f'one at a time, with --where "{name} = ...".'
            )
        return "study", *self.by, *columns

    def wants_kind(self, is_dif: bool) -> bool:
        return all(each.accepts(KINDS[is_dif]) for each in self.filters if each.column == "kind")

    def without_dif(self) -> "Selection":
        """All the items without DIF in the same conditions, as one group."""
        kept = (
            each for each in self.filters if each.column not in (*self.known_item_columns, "kind")
        )
        filters = *kept, Filter("kind", "in", KINDS[:1])
        return Selection(
            tuple(self.cell_by),
            filters,
            group_columns=self.group_columns,
            of_analyses=self.of_analyses,
            analysis_values=self.analysis_values,
        )

    def group_items(self, items: ItemColumns) -> tuple[Indices, list[Key]]:
        """Give each item's group or LEFT_OUT, and each group's values of `item_by` and its kind."""
        selected = np.where(items["is_dif"], self.wants_kind(True), self.wants_kind(False))
        for each in self.filters:
            if each.column in self.known_item_columns:
                selected &= each.mask(items[each.column])
        columns = [factorize(rounded(items[name][selected])) for name in self.item_by]
        if self.measure:
            columns.append((np.zeros(np.count_nonzero(selected), np.intp), [self.measure]))
        else:
            columns.append((items["is_dif"][selected].astype(np.intp), list(KINDS)))
        numbers, first = combinations(*(codes for codes, _ in columns))
        groups = np.full(selected.shape, LEFT_OUT, np.intp)
        groups[selected] = numbers
        values = []
        for codes, distinct in columns:
            values.append([distinct[code] for code in codes[first].tolist()])
        return groups, list(zip(*values, strict=True))

    @cached_property
    def _places(self) -> list[int]:
        return list(map([*self.cell_by, *self.item_by].index, self.by))

    def arrange(self, cell_key: Key, item_key: Key) -> Key:
        """Put a row's values in the order of `by`."""
        return tuple(map((cell_key + item_key).__getitem__, self._places))


def lacking_factors(study: StoredStudy, columns: Iterable[str]) -> list[str]:
    """Those of these columns that only other studies have."""
    known = {*ITEM_COLUMNS, *GROUP_COLUMNS, *CONDITION_COLUMNS, "kind"}
    known.update(factor.name for factor in study.factors)
    return [column for column in columns if column not in known]


def select(
    studies: Sequence[StoredStudy],
    by: Iterable[str],
    where: Iterable[str],
    measure: str | None = None,
) -> Selection:
    """Check `--by` and `--where` against the studies that they are asked of."""
    filters = tuple(each for expression in where for each in parse_filters(expression))
    labels: dict[str, list[Level]] = defaultdict(list)
    for factor in (factor for study in studies for factor in study.factors):
        labels[factor.name] += factor.levels
    free = tuple(name for name in GROUP_COLUMNS if name not in labels)
    selection = Selection(tuple(dict.fromkeys(by)), filters, measure=measure, group_columns=free)
    if measure and any(each.column == "kind" for each in filters):
        raise InputError(
            "--measure takes items with and without DIF together. Remove kind from --where."
        )
    known = [*labels, *selection.known_item_columns, *CONDITION_COLUMNS]
    if not set(known).issuperset(set(selection.columns_of_studies) - {"kind"}):
        of_analyses = AnalysisColumns(studies)  # only now, as it loads their methods
        selection = replace(selection, of_analyses=of_analyses)
        labels.update(of_analyses.levels)
        known += of_analyses.levels
    for column in selection.by:
        if column not in known:
            raise InputError(f"--by: there is no column {column!r}. {suggest(column, known)}")
    for column, names in (("kind", KINDS), ("dif_type", DIF_TYPES)):
        labels[column] = [Level(name, None, None) for name in names]
    for each in filters:
        if each.column in labels:
            _check_labels(each, labels[each.column])
        elif each.column not in known:
            raise InputError(
                f"--where: there is no column {each.column!r}. {suggest(each.column, known)}"
            )
    return selection


def _check_labels(condition: Filter, levels: Sequence[Level]) -> None:
    """A misspelt level would select nothing, or with != everything."""
    known = dict.fromkeys(level.label for level in levels)
    numbers = {tidy(level.number) for level in levels} - {None}
    for value in condition.values if condition.sign.endswith("in") else ():
        if value not in known and tidy(as_number(value)) not in numbers:
            raise InputError(
                f"--where: {condition.column} has no level {value!r}. {suggest(value, known)}"
            )
