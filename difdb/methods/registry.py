"""Finding methods: built in, from installed packages, or from modules that the user names."""

import importlib
import importlib.util
import json
from functools import cache
from typing import TYPE_CHECKING, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from difdb.errors import InputError, suggest
from difdb.methods.estimates import estimates_of
from difdb.methods.interface import Method
from difdb.model.table import Table
from difdb.plugins.functions import own_functions
from difdb.plugins.importing import load_modules

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

# Each is a file of this package with a METHOD. It loads when it is first named.
_BUILT_IN = (
    "mh",
    "logistic",
    "standardization",
    "breslow_day",
    "sibtest",
    "crossing_sibtest",
    "delta_plot",
    "mantel",
    "gmh",
    "liu_agresti",
    "lord",
    "raju",
    "irt_lrt",
    "score_test",
    "mnlfa",
    "lasso",
    "irt_wald",
    "irt_score",
    "rasch_wald",
    "robust_scaling",
    "residual",
    "rmsd",
    "drf",
)


def is_built_in(name: str) -> bool:
    return name in _BUILT_IN


@cache
def _entry_points() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {each.name: each for each in entry_points(group="difdb.methods")}


@cache
def _built_in(name: str) -> Method:
    method: Method = importlib.import_module(f"difdb.methods.{name}").METHOD
    return method


def _look_up(name: str) -> Method | None:
    key = "method", name
    if key not in own_functions():
        if name in _BUILT_IN:
            return _built_in(name)
        if (entry := _entry_points().get(name)) is None:
            return None
        load_modules([entry.module])
        if key not in own_functions():
            raise InputError(
                f"The entry point {name} = {entry.value!r} defines no method of that name. "
                f"Decorate its function with @method(name={name!r}, version=...)."
            )
    from difdb.methods.own import as_method

    return as_method(own_functions()["method", name])


def _names() -> list[str]:
    own = [name for kind, name in own_functions() if kind == "method"]
    return list(dict.fromkeys([*_BUILT_IN, *own, *_entry_points()]))


def find_method(name: str) -> Method:
    """Give the method of this name, or raise InputError."""
    if found := _look_up(name):
        return found
    raise InputError(
        f"There is no method {name!r}. {suggest(name, _names())} "
        "For a method of your own, name its module with --methods-from."
    )


def installed_version(method: str) -> str | None:
    """Give the version of a method, or None if this process lacks it."""
    found = _look_up(method)
    return found.version if found else None


def list_methods() -> Table:
    """List every method: a row for the method itself, then one for each of its options."""
    rows: list[tuple[object, ...]] = []
    for method in map(find_method, _names()):
        rows.append((method.name, method.version, None, None, None, method.summary))
        rows += [
            (method.name, method.version, key, _default(field), _choices(field), field.description)
            for key, field in method.options.model_fields.items()
        ]
        if estimates := estimates_of(method):
            kinds = ", ".join(f"{name} ({each.kind})" for name, each in estimates.items())
            meaning = "Estimates to store. Those of the test and of groups always are."
            rows.append((method.name, method.version, "keep", "", kinds, meaning))
        if classic := method.options.classic_values():
            settings = ", ".join(f"{key} = {json.dumps(value)}" for key, value in classic.items())
            meaning = f"The textbook form: short for {settings}."
            rows.append((method.name, method.version, "classic", "false", "true, false", meaning))
    return Table(("method", "version", "option", "default", "choices", "description"), rows)


def _default(field: FieldInfo) -> str | None:
    if field.is_required():
        return None
    if isinstance(field.default, list):
        return ",".join(map(str, field.default))
    return str(field.default).lower() if isinstance(field.default, bool) else str(field.default)


def _choices(field: FieldInfo) -> str | None:
    if get_origin(field.annotation) is Literal:
        return ", ".join(map(str, get_args(field.annotation)))
    return "true, false" if field.annotation is bool else None
