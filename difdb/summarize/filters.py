"""`--where` expressions. They are parsed into comparisons, and never reach SQL or `eval`."""

import operator
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError
from difdb.model.arrays import Mask
from difdb.model.levels import as_number
from difdb.stats.item_groups import factorize

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_VALUE = r"""(?:'(?:[^']|'')*'|"[^"]*"|[^\s<>!=(),'"]+)"""
_CLAUSE = re.compile(
    rf"""\s*(?P<column>{_VALUE})
    (?: \s*(?P<sign>[<>!=]=|<>|[<>=])\s*(?P<value>{_VALUE})
      | \s+(?P<negated>not\s+)?in\s*\((?P<values>\s*{_VALUE}\s*(?:,\s*{_VALUE}\s*)*)\)
    )(?:\s+and\s+(?=\S)|\s*$)""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Filter:
    column: str
    sign: str
    """An ordering, "in" or "not in"."""
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.column} {self.sign} {', '.join(self.values)}"

    def as_text(self) -> str:
        """Write it so that `parse_filters` reads it back."""
        values = ", ".join("'" + value.replace("'", "''") + "'" for value in self.values)
        return f"{self.column} {self.sign} {values if self.sign in _ORDERINGS else f'({values})'}"

    def accepts(self, value: Any) -> bool:
        """Test one value of a column. As in SQL, NULL passes no filter."""
        if value is None:
            return False
        if isinstance(value, str):
            if self.sign in _ORDERINGS:
                raise InputError(
                    f"--where {str(self)!r} needs numbers, but {self.column} has the value "
                    f"{value!r}. Use =, != or in (...)."
                )
            return (value in self.values) == (self.sign == "in")
        if self.sign in _ORDERINGS:
            return bool(_ORDERINGS[self.sign](tidy(value), self._numbers()[0]))
        return (tidy(value) in map(tidy, map(as_number, self.values))) == (self.sign == "in")

    def mask(self, values: NDArray[Any]) -> Mask:
        """Test an item column."""
        if values.dtype == object:
            codes, distinct = factorize(values.ravel())
            return np.array(list(map(self.accepts, distinct)))[codes].reshape(values.shape)
        numbers, values = rounded(np.array(self._numbers(), float)), rounded(values)
        if self.sign in _ORDERINGS:
            return np.asarray(_ORDERINGS[self.sign](values, numbers[0]))
        return np.asarray(np.isin(values, numbers, invert=self.sign != "in") & ~np.isnan(values))

    def _numbers(self) -> list[float]:
        numbers = [number for number in map(as_number, self.values) if number is not None]
        if len(numbers) < len(self.values):
            raise InputError(
                f"--where {str(self)!r}: {self.column} holds numbers, so give a number."
            )
        return list(map(tidy, numbers))


def tidy(value: Any) -> Any:
    """Take the rounding error off a computed number, so that 0.2 * 3 is the 0.6 that rows show."""
    if not isinstance(value, float):
        return value
    short = round(value, 8) + 0.0
    return short if abs(short - value) <= 1e-14 * max(1, abs(value)) else value


def rounded(values: NDArray[Any]) -> NDArray[Any]:
    """An item column as rows show it: sizes that differ only in their last bits are one."""
    return values.round(12) + 0.0 if values.dtype.kind == "f" else values


def parse_filters(expression: str, option: str = "--where") -> list[Filter]:
    """Read comparisons joined by `and`, such as `n >= 400 and block in (core, anchor)`."""
    filters: list[Filter] = []
    position = 0
    while position < len(expression) or not filters:
        if not (clause := _CLAUSE.match(expression, position)):
            raise InputError(
                f"{option} {expression!r} cannot be read. Write comparisons such as "
                '"n >= 400", "block = core" or "n in (100, 200)", joined by "and", '
                "and put a value that has spaces in quotes."
            )
        position = clause.end()
        negated = clause["negated"] or clause["sign"] in ("!=", "<>")
        sign = clause["sign"] if clause["sign"] in _ORDERINGS else "not in" if negated else "in"
        values = re.findall(_VALUE, clause["value"] or clause["values"])
        filters.append(Filter(_unquote(clause["column"]), sign, tuple(map(_unquote, values))))
    return filters


def _unquote(token: str) -> str:
    if token.startswith("'"):
        return token[1:-1].replace("''", "'")
    return token[1:-1] if token.startswith('"') else token
