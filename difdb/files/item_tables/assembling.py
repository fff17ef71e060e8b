"""An item table as columns of text, and what a design says about reading it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from difdb.errors import InputError
from difdb.files.cells import as_number, is_absent, value_key

_NOT_APPLICABLE = re.compile(r"[-\u2010-\u2015\u2212\u2020]+")  # dashes, and NAEP's dagger
_WITH_ERROR = re.compile(r"(\S+) ?\([\d.,]+\)")

CellRows = list[tuple[int, list[str]]]
"""Each line's number, and its cells."""
ItemFields = dict[str, Any]


@dataclass(frozen=True)
class Reading:
    """The keys that `design.item_rows.TableFile` explains, and what the table's block gives."""

    columns: Mapping[str, str] | Sequence[str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    convention: str | None = None
    group: str | int | None = None
    sheet: str | None = None
    encoding: str | None = None
    model: str | None = None
    given_beside: Collection[str] = ()
    """The parameters that the table need not have."""
    further: Collection[str] = ()
    """Columns that are read only under these names, such as testlet or speed_a."""
    most_items: int = 20_000


@dataclass(frozen=True, eq=False)
class TextColumn:
    name: str
    cells: Sequence[str]

    def is_blank(self, row: int) -> bool:
        return is_blank(self.cells[row])

    @cached_property
    def filled(self) -> list[int]:
        """The rows that have a value."""
        return [row for row, text in enumerate(self.cells) if not is_blank(text)]

    @cached_property
    def numbers(self) -> dict[int, float]:
        """By row. A standard error in brackets, as in 1.23 (0.05), is left out."""
        numbers = {}
        for row in self.filled:
            with_error = _WITH_ERROR.fullmatch(self.cells[row])
            number = as_number(with_error[1] if with_error else self.cells[row])
            if number is not None:
                numbers[row] = number
        return numbers

    def has_only_fractions_within(self, low: float, high: float) -> bool:
        """Whether it looks like an estimate of that size, and not like a count or a code."""
        values = self.numbers.values()
        if len(values) < len(self.filled) or all(value.is_integer() for value in values):
            return False
        return all(low <= value <= high for value in values)


@dataclass
class ParameterSheet:
    source: str
    columns: list[TextColumn]
    row_numbers: list[int]
    """Where each row stands in the file, from 1."""
    row_names: TextColumn | None = None
    convention: str | None = None
    """What the steps are, where the kind of file settles it."""
    scale: float | None = None
    """D, where the kind of file settles it."""
    remarks: list[str] = field(default_factory=list)
    """Clauses of the one note that says how the table was read."""
    problems: list[str] = field(default_factory=list)

    @classmethod
    def of_items(
        cls, source: str, items: Sequence[tuple[int, Mapping[str, Any]]]
    ) -> "ParameterSheet":
        """Make a table from each item's row number and named values."""
        names = dict.fromkeys(name for _, values in items for name in values)
        columns = []
        for name in names:
            columns.append(TextColumn(name, [str(values.get(name, "")) for _, values in items]))
        return cls(source, columns, [number for number, _ in items])

    def where(self, row: int) -> str:
        return f"{self.source}, row {self.row_numbers[row]}"

    def object_to(self, problem: str) -> None:
        """Note a problem of the table as a whole."""
        self.problems.append(f"{self.source} {problem}")

    def note_abilities(self, mean: float | None, variance: float | None) -> None:
        """Say so if the items were calibrated on other abilities than a design's default."""
        if mean is not None and variance and (mean, variance) != (0, 1):
            self.remarks.append(
                f"its persons had mean {mean:.3g} and sd {abs(variance) ** 0.5:.3g}, which "
                "only a group's ability can set"
            )


def is_blank(text: str) -> bool:
    return is_absent(text) or bool(_NOT_APPLICABLE.fullmatch(text))


def choose_group(source: str, names: Sequence[str], chosen: str | int | None) -> int:
    """Give the index of the group whose parameters are wanted, by its name or its number."""
    if chosen is None and len(names) == 1:
        return 0
    for known in names, range(1, len(names) + 1):
        keys = [value_key(each) for each in known]
        if chosen is not None and value_key(chosen) in keys:
            return keys.index(value_key(chosen))
    choices = " or ".join(f'group = "{name}"' for name in names)
    raise InputError(f"{source} has the parameters of {len(names)} group(s). Choose {choices}.")
