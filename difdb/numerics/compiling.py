"""The one way that difdb compiles a function: Numba, free of the GIL, safely cached.

Numba takes a third of a second to import, and a method's file is also read just for its options.
So nothing here touches Numba before a kernel is first called.
"""

import hashlib
import threading
from collections.abc import Callable
from functools import partial, update_wrapper
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from types import FunctionType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

source_digests: dict[str, str] = {}
"""For each module that has kernels: of its source, and of those of the kernels that it imports."""
_MAKING = threading.RLock()


class Deferred:
    """Stands for one of Numba's objects, which is made when it is first needed."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._made: Any = None

    @property
    def made(self) -> Any:
        if self._made is None:
            with _MAKING:
                self._made = self._made or self._make()
        return self._made

    def __call__(self, *arguments: Any) -> Any:
        return self.made(*arguments)


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function` on first use. Division follows NumPy: x / 0 is infinite or NaN.

    `options` are further ones for `numba.njit`.
    """
    # Numba notices edits to a kernel's own file only. The name is part of its cache key, so a
    # digest in the name also retires the cache when a kernel imported from another file changes.
    function.__qualname__ += f"_{_digest_sources(function)}"
    deferred = Deferred(partial(_make_dispatcher, function, options))
    return cast(Function, update_wrapper(deferred, function))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be regrouped, to vectorise. NaN and infinity keep their meaning."""
    return kernel(function, fastmath={"reassoc", "contract"})


def lean_kernel(function: Function) -> Function:
    """A kernel that makes and returns no array.

    It does without Numba's count of references to each array that it is handed, which made the
    Mantel-Haenszel test 2.6 times as slow.
    """
    return kernel(function, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A lean, summing kernel for other kernels alone. An entry for Python is slow to compile."""
    return kernel(function, _nrt=False, fastmath={"reassoc", "contract"}, no_cpython_wrapper=True)


def formula(function: Function) -> Function:
    """A small lean kernel for an inner loop, into which it is always inlined."""
    return kernel(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def primitive(module: str, name: str) -> Any:
    """Stand for an intrinsic, in a module that imports Numba, without importing that yet."""
    deferred = Deferred(partial(resolve_name, f"{module}:{name}"))
    deferred.__module__ = module
    if module not in source_digests:
        spec = find_spec(module)
        assert spec and spec.origin
        source_digests[module] = hashlib.sha256(Path(spec.origin).read_bytes()).hexdigest()
    return deferred


def _make_dispatcher(function: Any, options: dict[str, Any]) -> Any:
    from difdb.numerics.dispatchers import make_dispatcher

    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(names.get(name), Deferred):
            names[name] = names[name].made
    with_callees = FunctionType(function.__code__, names, None, function.__defaults__)
    with_callees.__qualname__ = function.__qualname__
    return make_dispatcher(with_callees, options)


def _digest_sources(function: Any) -> str:
    module = function.__module__
    if module not in source_digests:
        imported = set()
        for value in function.__globals__.values():
            imported.add(source_digests.get(getattr(value, "__module__", ""), ""))
        source = Path(function.__code__.co_filename).read_bytes()
        source += "".join(sorted(imported)).encode()
        source_digests[module] = hashlib.sha256(source).hexdigest()[:8]
    return source_digests[module]
