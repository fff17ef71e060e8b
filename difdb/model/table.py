"""The table that every question to difdb is answered with."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import TYPE_CHECKING, Any

from difdb.errors import InputError, suggest
from difdb.model.labels import PrintedNames
from difdb.model.table_display import Excerpt, shown_rows

if TYPE_CHECKING:
    import pandas
    import pyarrow

RowByName = Mapping[str, Any]


def nan_to_none(values: Iterable[Any]) -> list[Any]:
    return [None if each != each else each for each in values]


def as_rows(columns: Iterable[Any]) -> list[tuple[Any, ...]]:
    """Turn NumPy columns into rows of plain values, with None for NaN."""
    return list(zip(*(nan_to_none(column.tolist()) for column in columns), strict=True))


@dataclass(frozen=True, repr=False)
class Table:
    """Rows of plain Python values, with None for NULL. Iterating gives a dict for each row."""

    columns: tuple[str, ...]
    rows: Sequence[Sequence[Any]]
    notes: tuple[str, ...] = ()
    """What a reader must know about these rows, such as that the study is unfinished."""
    printed_names: Mapping[str, PrintedNames] = field(
        default_factory=dict, compare=False, repr=False
    )
    """The `[labels]` of the studies in the column `study`, for those that have any."""

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)

    def __repr__(self) -> str:
        return self._excerpt().as_text()

    def _repr_html_(self) -> str:
        return self._excerpt().as_html()

    def _excerpt(self) -> Excerpt:
        shown = replace(self, rows=shown_rows(self.rows)).as_printed()
        return Excerpt(shown.columns, shown.rows, len(self), self.notes)

    def column(self, name: str) -> list[Any]:
        """Give one column's values."""
        if name not in self.columns:
            raise InputError(f"There is no column {name!r}. {suggest(name, self.columns)}")
        index = self.columns.index(name)
        return [row[index] for row in self.rows]

    def as_printed(self) -> "Table":
        """Give the table with the designs' `[labels]` in place of their own names."""
        if not self.printed_names:
            return self
        columns: list[str] = []
        for column in self.columns:
            labels = {x.factors[column] for x in self.printed_names.values() if column in x.factors}
            is_clear = len(labels) == 1 and labels.isdisjoint([*self.columns, *columns])
            columns.append(labels.pop() if is_clear else column)
        rows = []
        # A table without that column is of one study.
        studies = self.column("study") if "study" in self.columns else None
        for study, row in zip(studies or cycle(self.printed_names), self.rows, strict=False):
            names = self.printed_names.get(study, PrintedNames())
            rows.append(tuple(map(names.cell, self.columns, row)))
        return replace(self, columns=tuple(columns), rows=rows, printed_names={})

    def to_pandas(self) -> "pandas.DataFrame":
        """Convert to a pandas data frame."""
        import pandas

        return pandas.DataFrame(list(self.rows), columns=list(self.columns))

    def to_arrow(self) -> "pyarrow.Table":
        """Convert to an Arrow table. A column that mixes numbers and text becomes text."""
        import pyarrow

        arrays = []
        for index in range(len(self.columns)):
            values = [row[index] for row in self.rows]
            if any(isinstance(value, str) for value in values):
                values = [None if value is None else str(value) for value in values]
            arrays.append(pyarrow.array(values))
        return pyarrow.table(arrays, names=list(self.columns))
