"""What public functions do with their arguments alike."""

from collections.abc import Iterable
from typing import TypeVar, cast

Value = TypeVar("Value", str, float)


def as_list(values: Value | Iterable[Value]) -> list[Value]:
    """Take one value for a list of one, so that `by="size"` does not mean four columns."""
    return cast(list[Value], [values] if isinstance(values, str | float | int) else list(values))
