"""What difdb knows of a user's function, and which ones this process has been given."""

import errno
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from difdb.errors import DifdbError, InputError

Kind = Literal["method", "generator"]
Functions = Mapping[tuple[str, str], "OwnFunction"]
"""By kind and name."""

TIME_LIMIT = 3600.0
# Faults of the machine, which say nothing about a replication.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class CodeError(DifdbError):
    """A user's function raised, crashed or ran out of time on one data set."""

    def __init__(self, function: "OwnFunction", recorded: str) -> None:
        super().__init__(f"The {function} failed with {recorded}")
        self.recorded = recorded


class WorkerError(DifdbError):
    """A user's code cannot be run on this machine, which says nothing about a replication."""


@dataclass(frozen=True)
class Source:
    """Code as a worker process gets it. A file is read once, so later edits cannot get in."""

    form: Literal["python", "r", "pickle"]
    path: str
    content: bytes = field(repr=False)

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.path.encode() + self.content).hexdigest()


@dataclass(frozen=True)
class Parameter:
    default: Any = None
    required: bool = False
    type: Any = Any


@dataclass(frozen=True, eq=False)
class OwnFunction:
    kind: Kind
    name: str
    version: str
    origin: str
    """Where it is defined, for messages. The same origin may define it anew, as in a notebook."""
    parameters: Mapping[str, Parameter]
    """Those that it takes by name: after a method's responses and groups, or a generator's rng."""
    source: Source | None
    """None unless it comes from a file that was named by its path."""
    function: Callable[..., Any] | None = None
    """None in R, and on a Dask worker."""
    time_limit: float = TIME_LIMIT
    summary: str = ""
    has_p_value: bool = True
    ordered: bool = False
    many_groups: bool = False
    needs_groups: bool = True
    per_group: bool = False
    sources: Sequence[str] = ()
    estimates: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.time_limit, int | float) or not self.time_limit > 0:
            raise InputError(f"The {self} has time_limit {self.time_limit!r}. Give seconds.")

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r}"


_defined: dict[tuple[str, str], OwnFunction] = {}
_sent: ContextVar[Functions | None] = ContextVar("sent", default=None)
_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


def define(function: OwnFunction) -> None:
    known = _defined.get((function.kind, function.name), function)
    if known.origin != function.origin:
        raise InputError(
            f"{function.origin} cannot be the {function}: {known.origin} has that name. "
            "Give it another with name=..."
        )
    _defined[function.kind, function.name] = function


def forget(path: str) -> None:
    """Drop what a file defined, before it is loaded again."""
    for key, function in list(_defined.items()):
        # A module that the file imports is not run again, so its functions stay.
        if function.source and function.source.path == path and function.origin.endswith(path):
            del _defined[key]


def own_functions() -> Functions:
    sent = _sent.get()
    return _defined if sent is None else sent


@contextmanager
def only(functions: Functions) -> Iterator[None]:
    """Use a runner's functions in this thread: others on its cluster may use the same names."""
    token = _sent.set(functions)
    try:
        yield
    finally:
        _sent.reset(token)


def is_own(method: str) -> bool:
    return ("method", method) in own_functions()


def note_warnings(texts: Iterable[str]) -> None:
    if (warned := _warnings.get()) is not None:
        warned += texts


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Gather the warnings of the own functions that this thread calls, also for an outer block."""
    warned: list[str] = []
    token = _warnings.set(warned)
    try:
        yield warned
    finally:
        _warnings.reset(token)
        note_warnings(warned)
