"""Factors and their levels, and putting a cell's levels in place of "$name"."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import numpy as np

from difdb.design.item_rows import ItemRows
from difdb.design.validation import canonical, show
from difdb.errors import InputError, suggest
from difdb.model.expressions import parse_expression
from difdb.model.levels import Level, as_number
from difdb.model.stored import describe_labels
from difdb.model.study import RESERVED_NAMES, Factor

Labels = Mapping[str, str]
"""A cell: each factor's label."""
Value = TypeVar("Value")

FACTOR_REFERENCE = r"^\$[A-Za-z_]\w*(\.[^.]+)*$"
_MENTION = re.compile(r"\$([A-Za-z_]\w*)((?:\.\w+)*)")


def label_of(value: Any) -> str | None:
    """Give the label of a level that has none of its own, or None if it needs one."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | str):
        return str(canonical(value))
    if isinstance(value, list) and not any(isinstance(each, list | dict) for each in value):
        return "/".join(str(label_of(each)) for each in value) or "none"
    return None


def _is_reference(node: Any) -> bool:
    # A LiteralText is of another type.
    return type(node) is str and node.startswith("$") and bool(re.match(FACTOR_REFERENCE, node))


def _has_part(value: Any, parts: Sequence[str]) -> bool:
    if not parts:
        return True
    return isinstance(value, dict) and parts[0] in value and _has_part(value[parts[0]], parts[1:])


def _part_of(value: Any, parts: Sequence[str], text: str, name: str, label: str) -> Any:
    for part in parts:
        if not _has_part(value, [part]):
            raise InputError(
                f"{show(text)} asks for a part that level {label!r} of {name} lacks. "
                f"Make the level a table with the key {part!r}."
            )
        value = value[part]
    return value


def _as_operand(value: Any) -> str:
    """A level that is text is itself a piece of formula."""
    return f"({int(value) if isinstance(value, bool) else value})"


def _advise_literal(text: str) -> str:
    return f" or, if this is a name, write {{ literal = {show(text)} }}."


def _children(node: Any, key: str) -> Iterator[tuple[Any, Any, str]]:
    """Give the index, the value and the full key of everything directly in a table or list."""
    if isinstance(node, dict):
        yield from ((name, value, f"{key}.{name}".lstrip(".")) for name, value in node.items())
    elif isinstance(node, list):
        yield from ((index, value, f"{key}[{index + 1}]") for index, value in enumerate(node))


class Factors:
    """The design's factors. A level may be any value, and may itself hold "$name"."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.levels = {name: _read_levels(name, levels) for name, levels in given.items()}
        self._used: dict[str, set[str]] = {}
        folded = [name.lower() for name in given]
        if twins := [name for name in given if folded.count(name.lower()) > 1]:
            raise InputError(f"factors.{twins[0]} and {twins[1]} differ only in case. Rename one.")

    def used_by(self, node: Any, key: str, within: tuple[str, ...] = ()) -> set[str]:
        """Give the factors that `node` depends on, directly or through a level."""
        if type(node) is not str:
            return {
                name
                for _, each, at in _children(node, key)
                for name in self.used_by(each, at, within)
            }
        names = [name for name, _ in _MENTION.findall(node)]
        if _is_reference(node) and names[0] not in self.levels:
            raise InputError(self._no_factor(node, names[0], key))
        used = set()
        for name in filter(self.levels.__contains__, names):
            if name in within:
                raise InputError(
                    f"{key} is {show(node)}, so {name} depends on itself. Give a value."
                )
            if name not in self._used:
                self._used[name] = self.used_by(
                    self.levels[name], f"factors.{name}", (*within, name)
                )
            used |= {name, *self._used[name]}
        if used and not _is_reference(node):
            self._check_formula(node, names, key)
        return used

    def _no_factor(self, text: str, name: str, key: str) -> str:
        return (
            f"{key} is {show(text)}, but there is no factor {name!r}. Add it to [factors]"
            f"{_advise_literal(text)} {suggest(name, self.levels) if self.levels else ''}"
        ).strip()

    def _check_formula(self, text: str, names: Sequence[str], key: str) -> None:
        for name in names:
            if name not in self.levels:
                raise InputError(self._no_factor(text, name, key))
        try:
            parse_expression(_MENTION.sub(r"`\1\2`", text))
        except InputError as error:
            raise InputError(
                f'{key} is {show(text)}, which is neither a factor alone, as in "${names[0]}", nor '
                f'arithmetic, as in "${names[0]} / 2". Correct it{_advise_literal(text)}'
            ) from error

    def fill(self, node: Any, labels: Labels) -> Any:
        """Give `node` with each "$name" or "$name.part" replaced by its value in a cell."""
        if isinstance(node, dict):
            return {key: self.fill(value, labels) for key, value in node.items()}
        if isinstance(node, list):
            return [self.fill(value, labels) for value in node]
        if type(node) is not str or "$" not in node:
            return node
        if _is_reference(node):
            name, *parts = node[1:].split(".")
            value = self.fill(self.levels[name][labels[name]], labels)
            # "$size.b / 2" could name the part "b / 2".
            if _MENTION.fullmatch(node) or _has_part(value, parts):
                return _part_of(value, parts, node, name, labels[name])
        if not any(name in self.levels for name, _ in _MENTION.findall(node)):
            return node
        return self._compute(node, labels)

    def _compute(self, text: str, labels: Labels) -> Any:
        """Give the value of arithmetic on levels. A covariate's formula only gets them put in."""
        formula = parse_expression(_MENTION.sub(r"`$\1\2`", text))
        values = {name: self.fill(name, labels) for name in formula.names if name.startswith("$")}
        for name, value in values.items():
            if label_of(value) is None or (
                isinstance(value, list) and len(values) < len(formula.names)
            ):
                raise InputError(f"{show(text)} needs a number for {name}, which is {show(value)}.")
        if len(values) < len(formula.names):
            return _MENTION.sub(lambda found: _as_operand(values[found[0]]), text)
        try:
            result = formula.evaluate(values)
        except ValueError as error:
            raise InputError(f"{show(text)} has lists of different lengths. Use one.") from error
        if np.isnan(result).any():
            raise InputError(f"{show(text)} has no finite value. Check its divisions and roots.")
        # So that 0.1 * 3 is the same condition as 0.3.
        return canonical(np.vectorize(lambda x: float(f"{x:.13g}"), [float])(result).tolist())

    def rewrite(
        self, node: Any, path: Sequence[str], change: Callable[[Any, str], Any], key: str
    ) -> Any:
        """Apply `change` to what stands at `path` (* is any key), even where a level holds it."""
        if _is_reference(node):
            name, *parts = node[1:].split(".")
            self.rewrite(self.levels[name], ["*", *parts, *path], change, f"factors.{name}")
        elif not path:
            return change(node, key)
        else:
            for index, value, at in _children(node, key):
                if path[0] in ("*", index):
                    node[index] = self.rewrite(value, path[1:], change, at)
        return node

    def values_at(self, design: Any, path: Sequence[str]) -> list[Any]:
        """Give all that stands at `path`, in any cell."""
        found = []

        def collect(value: Any, key: str) -> Any:
            found.append(value)
            return value

        self.rewrite(design, path, collect, "")
        return found

    def read_tables(
        self, design: Any, path: Sequence[str], read: Callable[[Any, str], Any], key: str = ""
    ) -> None:
        """Put checked rows in place of the tables at `path`. One with "$name" awaits its cell."""

        def read_unless_varied(table: Any, key: str) -> Any:
            if not self.used_by(table, key):
                return read(table, key)
            if isinstance(table, dict):
                raise InputError(
                    f"{key} cannot vary by its parts. Make each level a whole table, with its file."
                )
            return table

        self.rewrite(design, path, read_unless_varied, key)

    def find_label(self, name: str, given: Any, key: str) -> str:
        """Give the label that a `crossing` entry means; 0.5 finds "0.50"."""
        label = label_of(given) or show(given)
        if label in self.levels[name]:
            return label
        for known in self.levels[name]:
            if as_number(label) is not None and as_number(known) == as_number(label):
                return known
        raise InputError(
            f"{key}.{name} is {show(given)}, which is no level of {name}. "
            f"{suggest(label, self.levels[name])}"
        )

    def as_records(self) -> tuple[Factor, ...]:
        return tuple(
            Factor(name, tuple(Level(x, as_number(x), _define(each[x])) for x in each))
            for name, each in self.levels.items()
        )


def _define(value: Any) -> Any:
    if isinstance(value, ItemRows):
        return {"table": value.digest}
    if isinstance(value, dict):
        return {key: _define(each) for key, each in _as_first_spelled(value).items()}
    return [_define(each) for each in value] if isinstance(value, list) else canonical(value)


def _as_first_spelled(table: dict[str, Any]) -> dict[str, Any]:
    """Undo what `upgrades` does to a distribution, so that its level stays the stored one."""
    if "kurtosis" in table:
        return {key: value for key, value in table.items() if key != "root"}
    ends = table.get("range")
    if "shape1" in table and isinstance(ends, list) and not table.keys() & {"min", "max"}:
        others = {key: value for key, value in table.items() if key != "range"}
        return others | dict(zip(("min", "max"), ends, strict=False))
    return table


def _read_levels(name: str, given: Any) -> dict[str, Any]:
    key = f"factors.{name}"
    if not re.fullmatch(r"[A-Za-z_]\w{0,59}", name, re.ASCII):
        raise InputError(f"{key} cannot be a column. Use letters, digits and _, as in dif_size.")
    if name.lower() in RESERVED_NAMES:
        raise InputError(
            f"{key} has the name of a built-in column. Rename it, say to {name}_level."
        )
    if not isinstance(given, list | dict) or not given:
        raise InputError(
            f"{key} is {show(given)}, but it should be a list of levels, such as [250, 1000], or a "
            "table of labelled ones, such as { small = 250, large = 1000 }."
        )
    levels: dict[str, Any] = {}
    seen: set[str | float] = set()
    for index, value, at in _children(given, key):
        label = index if isinstance(given, dict) else label_of(value)
        if not label or len(label) > 200:
            raise InputError(
                f"{at} needs a short label. Write {name} = {{ some_label = ..., ... }}."
            )
        if label.isdigit() and isinstance(value, dict) and all(map(str.isdigit, value or "x")):
            number = f"{label}.{next(iter(value))}"
            raise InputError(f'{key} has the label {number} without quotes. Write "{number}".')
        number_or_label = label if (value_of := as_number(label)) is None else value_of
        if number_or_label in seen:
            raise InputError(f"{key} has the level {label} twice. Remove one.")
        seen.add(number_or_label)
        levels[label] = value
    return levels


class _PlacedError(InputError):
    """Its message has already named every level that bears on the fault."""


@contextmanager
def in_condition(labels: Labels) -> Iterator[None]:
    """Name these levels in any InputError, unless a narrower part of the work has named its own."""
    try:
        yield
    except _PlacedError:
        raise
    except InputError as error:
        place = f" (In the condition {describe_labels(labels)}.)" if labels else ""
        raise _PlacedError(f"{error}{place}") from error.__cause__


class Varying(Generic[Value]):
    """A part of the design, worked out once for each combination of the levels that it uses."""

    def __init__(
        self, factors: Factors, node: Any, key: str, resolve: Callable[[Any], Value]
    ) -> None:
        self._factors, self._node, self._resolve = factors, node, resolve
        used = factors.used_by(node, key)
        self._names = [name for name in factors.levels if name in used]
        self._values: dict[tuple[str, ...], Value] = {}

    def at(self, labels: Labels) -> Value:
        levels = tuple([labels[name] for name in self._names])
        if levels not in self._values:
            with in_condition(dict(zip(self._names, levels, strict=True))):
                self._values[levels] = self._resolve(self._factors.fill(self._node, labels))
        return self._values[levels]
