"""Turning a user's function into a generator of data sets, and finding it by name."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from difdb.errors import InputError, suggest
from difdb.plugins.functions import TIME_LIMIT, OwnFunction, define, own_functions
from difdb.plugins.importing import load_modules
from difdb.plugins.python_functions import describe_function

Function = TypeVar("Function", bound=Callable[..., Any])


def generator(
    *, version: str, name: str | None = None, time_limit: float = TIME_LIMIT
) -> Callable[[Function], Function]:
    """Make a function a source of data for designs, in place of their test, groups and DIF.

    The function takes `rng`, a NumPy Generator, and then the arguments that a design's
    `[generator]` gives. It returns a dict with `responses` [person, item], `groups` [person] and
    `is_dif`, [item] or [focal group, item]; and any of `covariates`, `covariate_kinds`, `truth`,
    `traits`, `categories`, `item_names` and `group_names`.

    Args:
        version: Stored with the study. Change it whenever the data would change.
        name: What designs call the generator; by default the function's name.
        time_limit: Seconds after which a call is ended and recorded as failed.
    """

    def decorate(function: Function) -> Function:
        define(describe_function("generator", function, name, version, time_limit=time_limit))
        return function

    return decorate


def find_generator(name: str, version: str | None = None) -> OwnFunction:
    """Give the generator of this name, or raise InputError."""
    if ("generator", name) not in own_functions():
        from importlib.metadata import entry_points

        load_modules([each.module for each in entry_points(group="difdb.generators", name=name)])
    if not (found := own_functions().get(("generator", name))):
        known = [each for kind, each in own_functions() if kind == "generator"]
        raise InputError(
            f"The generator {name!r} is not loaded here. Name its file with --methods-from. "
            f"{suggest(name, known) if known else ''}".strip()
        )
    if version not in (None, found.version):
        raise InputError(
            f"The study has version {version} of the {found}, and version {found.version} is "
            "loaded. Load the study's version, or register the design under a new name."
        )
    return found


def check_arguments(function: OwnFunction, arguments: Mapping[str, Any]) -> None:
    for name in arguments:
        if name not in function.parameters:
            raise InputError(
                f"generator.{name}: {function.name} has no such parameter. "
                f"{suggest(name, function.parameters)}"
            )
    for name, parameter in function.parameters.items():
        if parameter.required and name not in arguments:
            in_r = name == "rng" and function.source and function.source.form == "r"
            advice = "In R, remove it: R's own random numbers are seeded." if in_r else "Add it."
            raise InputError(f"generator.{name} is missing, and {function.name} needs it. {advice}")
