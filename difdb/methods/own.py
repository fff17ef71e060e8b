"""Turning a user's function, in Python or R, into a method."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Literal, TypeVar, cast

import numpy as np
from pydantic import Field, create_model

from difdb.errors import InputError, suggest
from difdb.methods.combining import concatenate
from difdb.methods.interface import DeclaredEstimates, Method, Options
from difdb.methods.options import AnchorOptions
from difdb.methods.own_results import check_estimates, read_result
from difdb.methods.registry import is_built_in
from difdb.model.arrays import Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import EstimateKind, ItemStatistics
from difdb.model.study import GROUP
from difdb.plugins.functions import TIME_LIMIT, OwnFunction, define, noting_warnings
from difdb.plugins.pools import lasting_workers
from difdb.plugins.python_functions import describe_function

Function = TypeVar("Function", bound=Callable[..., Any])

_ALWAYS_SUPPLIED = ("anchors", "categories", "rng")
# With a default that a design could state, a parameter of such a name is an option.
_ON_REQUEST = ("covariates", "traits", "item_parameters", "is_dif", "truth", "levels", "item_names")


def method(
    *,
    version: str,
    name: str | None = None,
    estimates: Mapping[str, EstimateKind] | None = None,
    has_p_value: bool = True,
    ordered: bool = False,
    many_groups: bool = False,
    needs_groups: bool = True,
    per_group: bool = False,
    time_limit: float = TIME_LIMIT,
    sources: Sequence[str] = (),
) -> Callable[[Function], Function]:
    """Make a function a method for designs and `analyze`.

    The function takes `responses` [person, item] (-1 is no answer) and `groups` [person] (0 is
    the reference group). It returns a dict with its estimates, and with per-item values: `p_value`
    and any of `statistic`, `df`, `effect`, `effect_se`, `effect_class` and `not_tested`. It may
    ask by name for `rng`, `categories`, `anchors`, `item_names`, `covariates`, `traits`,
    `item_parameters`, `is_dif`, `truth` and `levels`; its other parameters are its options.

    Args:
        version: Stored with the results. Change it whenever they would change.
        name: What designs call the method; by default the function's name.
        estimates: Each name, and what has one value: "test", "group", "item" or "item_group".
        has_p_value: False if the function returns a `decision` in place of `p_value`.
        ordered: Whether it takes items with more than two categories.
        many_groups: Whether it takes more than two groups.
        needs_groups: False if it tests along covariates, and takes any number of groups or one.
        per_group: Whether it tests each focal group itself, and returns [focal group, item].
        time_limit: Seconds after which a call is ended and recorded as failed.
        sources: References for the report to cite.
    """

    def decorate(function: Function) -> Function:
        own = describe_function(
            "method",
            function,
            name,
            version,
            estimates=estimates or {},
            has_p_value=has_p_value,
            ordered=ordered,
            many_groups=many_groups,
            needs_groups=needs_groups,
            per_group=per_group,
            time_limit=time_limit,
            sources=[sources] if isinstance(sources, str) else sources,
        )
        as_method(own)
        define(own)
        return function

    return decorate


@lru_cache(maxsize=256)
def as_method(function: OwnFunction) -> Method:
    if is_built_in(function.name):
        raise InputError(
            f"{function.origin} cannot be the {function}: difdb has that name. "
            f'Call it "own_{function.name}", as `difdb db upgrade` does in stored studies.'
        )
    check_estimates(function)
    return Method(
        function.name,
        function.summary,
        _model_options(function),
        partial(_test, function),
        function.version,
        function.has_p_value,
        sources=tuple(function.sources),
        estimates=cast(DeclaredEstimates, function.estimates),
        keeps_all_estimates=True,
        ordered=function.ordered,
        many_groups=function.many_groups or function.per_group or not function.needs_groups,
        tests_each_group=function.per_group,
    )


def _is_supplied(function: OwnFunction, name: str) -> bool:
    return name in _ALWAYS_SUPPLIED or (
        name in _ON_REQUEST and function.parameters[name].default is None
    )


def _model_options(function: OwnFunction) -> type[Options]:
    base = AnchorOptions if "anchors" in function.parameters else Options
    in_r = function.source is not None and function.source.form == "r"
    fields: dict[str, Any] = {}
    for name, parameter in function.parameters.items():
        if name == "rng" and in_r:
            raise InputError(f"The {function} needs no rng: R's own random numbers are seeded.")
        if _is_supplied(function, name):
            continue
        if name == "method" or name in base.model_fields:
            raise InputError(f"The {function}: difdb uses the option {name!r}. Rename it.")
        if isinstance(parameter.default, int | float | str | list):
            fields[name] = (parameter.type, parameter.default)
        elif parameter.required or not in_r:  # in R, a default such as NULL is left alone
            raise InputError(
                f"The {function}: the option {name!r} needs a default that a design could state: "
                "a number, a string, a boolean or a list. Without one it can ask for "
                f"{', '.join((*_ALWAYS_SUPPLIED, *_ON_REQUEST))}."
            )
    takes_covariates = "covariates" in function.parameters and _is_supplied(function, "covariates")
    if takes_covariates:
        meaning = "The persons' variables to hand to the function. In a study, by default all."
        fields["covariates"] = (list[str], Field(default=[], description=meaning))
    if function.per_group:
        fields["per_group"] = (Literal[True], Field(default=True, description="Always so."))

    class OwnOptions(base):  # type: ignore[valid-type, misc]
        def moderators(self) -> tuple[str, ...]:
            named = tuple(self.covariates) if takes_covariates else ()
            return (GROUP, *named) if function.needs_groups else named

    model: type[Options] = create_model(function.name, __base__=OwnOptions, **fields)
    return model


def _test(
    function: OwnFunction, data: DataSets, options: Options, anchors: Mask, tested: Mask
) -> ItemStatistics:
    # A method that gave up its name to a built-in one keeps its random numbers.
    first_name = function.name.removeprefix("own_")
    first_name = first_name if is_built_in(first_name) else function.name
    stream = int.from_bytes(hashlib.sha256(first_name.encode()).digest()[:8])
    group_count = int(data.groups.max()) + 1
    settings = options.model_dump()
    found = []
    with lasting_workers() as pool, noting_warnings() as warned:
        for index, responses in enumerate(data.responses):
            named = {}
            for name in function.parameters:
                if name == "anchors":
                    named[name] = anchors[index]
                elif _is_supplied(function, name):
                    named[name] = _supply(function, name, data, index, settings)
                elif name in settings:
                    named[name] = settings[name]
            seed = int(data.seeds[index]), stream
            returned = pool.call(function, seed, (responses, data.groups), named)
            found.append(read_result(function, returned, group_count, len(tested)))
    statistics = found[0] if len(found) == 1 else concatenate(found)
    if not warned:
        return statistics
    notes = [f"it warned {count} time(s): {text}" for text, count in Counter(warned).most_common(5)]
    return replace(statistics, notes=tuple(notes))


def _supply(
    function: OwnFunction, name: str, data: DataSets, index: int, settings: Mapping[str, Any]
) -> Any:
    """Give what a function asks for, for one data set. The worker makes `rng`."""
    value = None
    match name:
        case "rng":
            return None
        case "categories":
            return data.categories
        case "item_names":
            return list(data.item_names)
        case "levels":
            return dict(data.levels)
        case "covariates":
            value = _covariates(data, index, settings["covariates"])
        case "traits" if data.traits is not None:
            value = data.traits[index]
        case "is_dif" if data.is_dif is not None:
            value = data.is_dif[index]
        case "truth" if data.truth and data.truth.named:
            value = {key: values[index] for key, values in data.truth.named.items()}
        case "item_parameters" if data.truth and data.truth.scale:
            value = {key: x[index] for key, x in data.truth.parameters.arrays().items()}
            value["scale"] = np.float64(data.truth.scale)
    if value is None and function.parameters[name].required:
        advice = (
            "Name them in its option covariates, or"
            if name == "covariates"
            else "Use data that have them, or"
        )
        raise InputError(
            f"The {function} asks for {name}, which these data lack. {advice} give the parameter "
            "the default None (in R, NULL) and do without."
        )
    return value


def _covariates(data: DataSets, index: int, names: Sequence[str]) -> dict[str, Any] | None:
    for name in names:
        if name not in data.covariates:
            raise InputError(
                f"covariates has {name!r}, which is no variable of these data. "
                f"{suggest(name, data.covariates)}"
            )
    return {name: data.covariates[name][index] for name in names or data.covariates} or None
