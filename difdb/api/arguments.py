"""What public functions do with their arguments alike."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar, cast

from difdb import methods

Value = TypeVar("Value", str, float)
Modules = str | Path | Sequence[str | Path]


def as_list(values: Value | Iterable[Value]) -> list[Value]:
    """Take one value for a list of one, so that `by="size"` does not mean four columns."""
    return cast(list[Value], [values] if isinstance(values, str | float | int) else list(values))


def load_methods(modules: Modules) -> list[str]:
    """Import one or several modules or .py files for their methods, and give their names."""
    names = list(map(str, [modules] if isinstance(modules, str | Path) else modules))
    methods.load_modules(names)
    return names
