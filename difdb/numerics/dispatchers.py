"""What `compiling` needs of Numba itself: a dispatcher with its cache, and a word to the user."""

import gc
import hashlib
import logging
import pickle
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features

from difdb.numerics.compiling import source_digests

_DAMAGED = (EOFError, pickle.UnpicklingError)
# Unlike nodes of a cluster share a home folder, and must not race to write one cache file.
_PROCESSOR = hashlib.sha256(get_host_cpu_features().encode()).hexdigest()[:6]


def make_dispatcher(function: Any, options: dict[str, Any]) -> Any:
    function.__qualname__ += f"_{_PROCESSOR}"
    # Left unsaid, a kernel takes its arithmetic from whichever caller happens to compile it first.
    options = {"fastmath": False} | options
    # No kernel is passed as a value, and the C entry point for that takes a tenth of the compiling.
    dispatcher = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    with suppress(RuntimeError):  # no cache folder is writable
        dispatcher._cache = _OptionalCache(function)  # as `cache=True` sets Numba's own
    return dispatcher


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A full quota or a damaged cache file costs only the time to compile again."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except (OSError, *_DAMAGED):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except (OSError, *_DAMAGED):
            _announce_no_cache()


@cache
def _announce_no_cache() -> None:
    logging.getLogger("difdb").warning(
        "The compiled code cannot be saved, so the next run compiles again. "
        "Free some space, or set NUMBA_CACHE_DIR to a folder that has room."
    )


@cache
def _announce_compilation() -> None:
    logging.getLogger("difdb").warning("Compiling for this machine; later runs reuse the result.")


class _WhileCompiling(event.Listener):  # type: ignore[misc]
    """Tells the user, and pauses the garbage collector, whose searches would be in vain.

    Numba compiles under one lock, and a kernel's callees within its own turn.
    """

    def __init__(self) -> None:
        self._was_collecting: list[bool] = []

    def on_start(self, started: Any) -> None:
        self._was_collecting.append(gc.isenabled())
        if started.data["dispatcher"].py_func.__module__ in source_digests:
            _announce_compilation()
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if self._was_collecting.pop():
            gc.enable()


event.register("numba:compile", _WhileCompiling())
