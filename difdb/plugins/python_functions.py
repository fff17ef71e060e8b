"""A user's Python function: reading its signature, packing it for a worker, and calling it."""

import inspect
import random
import sys
import sysconfig
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from types import GenericAlias
from typing import Any

import numpy as np

from difdb.errors import InputError
from difdb.plugins.functions import Kind, OwnFunction, Parameter, Source

file_being_loaded: ContextVar[Source | None] = ContextVar("file_being_loaded", default=None)

_LEADING = {"method": ("the responses", "the groups"), "generator": ("rng",)}
_packing = threading.Lock()


def describe_function(
    kind: Kind, function: Callable[..., Any], name: str | None, version: str, **declared: Any
) -> OwnFunction:
    name = name or function.__name__
    signature = list(inspect.signature(function, eval_str=True).parameters.values())
    leading = _LEADING[kind]
    if len(signature) < len(leading) or (
        kind == "generator" and signature[0].kind == signature[0].KEYWORD_ONLY
    ):
        raise InputError(f"The {kind} {name!r} must first take {' and '.join(leading)}.")
    parameters = {}
    for each in signature[len(leading) :]:
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise InputError(f"The {kind} {name!r} takes *{each.name}. Name each parameter.")
        default = None if each.default is each.empty else each.default
        annotation = _type_of(default) if each.annotation is each.empty else each.annotation
        parameters[each.name] = Parameter(default, each.default is each.empty, annotation)
    # By file where there is one, since a file may be loaded both by path and as a module.
    file = getattr(inspect.getmodule(function), "__file__", None)
    home = Path(file).resolve().as_posix() if file else function.__module__
    return OwnFunction(
        kind,
        name,
        str(version),
        origin=f"{function.__qualname__} in {home}",
        parameters=parameters,
        source=file_being_loaded.get(),
        function=function,
        summary=(inspect.getdoc(function) or "").partition("\n")[0],
        **declared,
    )


def _type_of(default: Any) -> Any:
    if isinstance(default, list) and default:
        return GenericAlias(list, _type_of(default[0]))
    return type(default) if isinstance(default, int | float | str | list) else Any


def pack(function: Callable[..., Any]) -> Source:
    """Pickle a function with the present values of all that it uses in its script or module.

    One from an installed package, or one whose values cannot be pickled, goes by its name.
    """
    import cloudpickle

    module = sys.modules.get(function.__module__)
    file = getattr(module, "__file__", None)
    if file and not Path(file).is_relative_to(sysconfig.get_path("purelib")):
        with _packing, suppress(Exception):
            cloudpickle.register_pickle_by_value(module)
            try:
                return Source("pickle", "", cloudpickle.dumps(function))
            finally:
                cloudpickle.unregister_pickle_by_value(module)
    return Source("pickle", "", cloudpickle.dumps(function))


def call_function(
    function: Callable[..., Any], seed: Sequence[int], data: Sequence[Any], named: dict[str, Any]
) -> Any:
    """Call a method with its data, or a generator, which has none."""
    # For libraries that draw from the global streams.
    words = np.random.SeedSequence([*seed, 1]).generate_state(8)
    np.random.seed(words[:4])
    random.seed(words[4:].tobytes())
    if not data or "rng" in named:
        rng = np.random.Generator(np.random.PCG64DXSM(list(seed)))
        if not data:
            return _plain(function(rng, **named))
        named = named | {"rng": rng}
    # Wide integers, so that the function's sums and products do not overflow.
    return _plain(function(*(each.astype(np.int64) for each in data), **named))


def _plain(value: Any) -> Any:
    """Reduce what a function returned to dicts and arrays, as R's answers are."""
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        return {str(key): _plain(value[key]) for key in getattr(value, "columns", value)}
    if value is None:
        return None
    if hasattr(value, "isna"):  # pandas, whose own mark for a missing value is no number
        value = np.where(value.isna(), None, value) if value.isna().any() else value.to_numpy()
    try:
        array = value if isinstance(value, np.ndarray) else np.ma.asarray(value)
        if array.dtype == object:
            if any(isinstance(each, str) for each in array.flat):
                texts = ["" if each is None else str(each) for each in array.flat]
                return np.reshape(texts, array.shape)
            array = array.astype(float)
        if np.ma.is_masked(array):
            return np.ma.filled(array.astype(float), np.nan)
        return np.asarray(array)
    except (TypeError, ValueError, OverflowError):
        return np.array(f"a {type(value).__name__}")
