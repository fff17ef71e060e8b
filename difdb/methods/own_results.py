"""Checking what a user's method returns for one data set."""

import re
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from difdb.errors import InputError, suggest
from difdb.model.arrays import Floats
from difdb.model.statistics import VALUE_FIELDS, EstimateKind, ItemStatistics, Status
from difdb.plugins.functions import OwnFunction
from difdb.plugins.returned import as_numbers, describe_shape

# A larger one counts as infinite: the sums of its squares would be.
_LARGEST_EFFECT = 1e100
_ENDINGS = ("", "_se", "_p")
_CODES = {"decision": (0, 1), "effect_class": (0, 1, 2), "not_tested": (0, 1)}

Shape = tuple[int, ...]


def check_estimates(function: OwnFunction) -> None:
    for name, kind in function.estimates.items():
        if kind not in get_args(EstimateKind):
            raise InputError(
                f"The {function} declares {name} for {kind!r}. "
                f"{suggest(str(kind), get_args(EstimateKind))}"
            )
        if not re.fullmatch(r"[A-Za-z]\w{0,59}", name, re.ASCII):
            raise InputError(f"The {function} declares {name!r}. Use letters, digits and _.")
        if name in (*VALUE_FIELDS, "not_tested") or name.endswith(("_se", "_p", "_truth")):
            raise InputError(
                f"The {function} cannot declare the estimate {name!r}. Item tests, and an "
                "estimate's _se and _p, are returned without being declared."
            )


def read_result(function: OwnFunction, returned: Any, groups: int, items: int) -> ItemStatistics:
    """Give the statistics of one data set, or raise InputError."""
    verdict, unused = ("p_value", "decision") if function.has_p_value else ("decision", "p_value")
    fields = [name for name in (*VALUE_FIELDS, "not_tested") if name != unused]
    if not isinstance(returned, dict):
        wanted = " or ".join(map(repr, [verdict, *function.estimates][:2]))
        raise InputError(f"The {function} must return a dict with {wanted}; in R, a named list.")
    known = fields + [name + ending for name in function.estimates for ending in _ENDINGS]
    for name in returned:
        if name not in known:
            raise InputError(
                f"The {function} returned {name!r}. {suggest(name, known)} "
                "An estimate of your own must be declared in `estimates`."
            )
    tests = {name: returned[name] for name in fields if returned.get(name) is not None}
    if verdict not in tests and (tests or not function.estimates):
        raise InputError(f"The {function} must return a dict with {verdict!r}.")
    shape = (groups - 1, items) if function.per_group else (items,)
    values = {name: _read(function, name, given, [shape]) for name, given in tests.items()}
    statistics = (_with_groups if function.per_group else _item_tests)(
        values, fields, verdict, shape
    )
    of_items, of_test = _read_estimates(function, returned, groups, items)
    return replace(statistics, estimates=of_items, test_estimates=of_test)


def _item_tests(
    values: dict[str, Floats], fields: list[str], verdict: str, shape: Shape
) -> ItemStatistics:
    blank = np.full((1, shape[-1]), np.nan)
    arrays: dict[str, Any] = {
        name: values[name][None] if name in values else blank for name in fields
    }
    left_out = (arrays.pop("not_tested") == 1) | (not values)
    status = np.where(np.isnan(arrays[verdict]), Status.UNDEFINED.value, Status.OK.value)
    if left_out.any():
        status[left_out] = Status.NOT_TESTED
        arrays = {name: np.where(left_out, np.nan, array) for name, array in arrays.items()}
    return ItemStatistics(status.astype(np.uint8), **arrays)


def _with_groups(
    values: dict[str, Floats], fields: list[str], verdict: str, shape: Shape
) -> ItemStatistics:
    """Purification drops an item that any group flags, after Bonferroni's correction."""
    by_group = tuple(
        _item_tests({name: x[group] for name, x in values.items()}, fields, verdict, shape)
        for group in range(shape[0])
    )
    verdicts = np.concatenate([getattr(each, verdict) for each in by_group])
    if verdict == "decision":
        overall = np.fmax.reduce(verdicts)
    else:
        overall = np.minimum(1, np.fmin.reduce(verdicts) * (~np.isnan(verdicts)).sum(axis=0))
    untested = np.concatenate([each.status == Status.NOT_TESTED for each in by_group]).all(axis=0)
    whole = _item_tests(
        {verdict: overall, "not_tested": np.asarray(untested, float)}, fields, verdict, shape
    )
    return replace(whole, by_group=by_group)


def _read_estimates(
    function: OwnFunction, returned: dict[str, Any], groups: int, items: int
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    shapes: dict[str, list[Shape]] = {
        "test": [()],
        "group": [(groups,), (groups - 1,)],
        "item": [(items,)],
        "item_group": [(groups, items), (groups - 1, items)],
    }
    of_items: dict[str, Floats] = {}
    of_test: dict[str, Floats] = {}
    for name, kind in function.estimates.items():
        if name not in returned:
            raise InputError(
                f"The {function} declares the estimate {name!r}, and did not return it. "
                "Return NaN (in R, NA) where it has no value."
            )
        value = _read(function, name, returned[name], shapes[kind])
        found = of_items if kind.startswith("item") else of_test
        found[name] = value[None]
        for part in (name + "_se", name + "_p"):
            if part in returned:
                found[part] = _read(function, part, returned[part], [value.shape])[None]
    return of_items, of_test


def _read(function: OwnFunction, name: str, given: Any, shapes: list[Shape]) -> Floats:
    values = _in_shape(function, name, as_numbers(function, name, given), shapes)
    known = values[~np.isnan(values)]
    if name in _CODES and not np.isin(known, _CODES[name]).all():
        raise InputError(f"The {function} returned a {name} that is not in {_CODES[name]}.")
    if (name == "p_value" or name.endswith("_p")) and ((known < 0) | (known > 1)).any():
        raise InputError(f"The {function} returned a {name} outside 0 to 1.")
    if name.endswith("_se") and name != "effect_se" and (known < 0).any():
        raise InputError(f"The {function} returned a negative {name}.")
    usable = np.isfinite(values) if name in ("statistic", "df") else abs(values) <= _LARGEST_EFFECT
    return np.where(usable, values, np.nan)


def _in_shape(function: OwnFunction, name: str, values: Floats, shapes: list[Shape]) -> Floats:
    """Axes of length 1 may be added or left out: R has no scalars, and drops such axes."""
    for shape in shapes:
        if values.squeeze().shape == tuple(length for length in shape if length != 1):
            return values.reshape(shape)
    is_one_for_all = values.size == 1 and (name == "df" or np.isnan(values).all())
    is_row_for_all = name == "not_tested" and values.shape == shapes[0][-1:]
    if is_one_for_all or is_row_for_all:
        return np.broadcast_to(values.ravel() if is_row_for_all else values.item(), shapes[-1])
    kind = function.estimates.get(re.sub(r"_(se|p)$", "", name), "item")
    wanted = " or ".join(map(describe_shape, shapes))
    if len(shapes[0]) == 2:
        wanted += ": a row for each group, or focal group, and a column for each item"
    elif kind == "item":
        wanted = f"one value for each of the {shapes[0][0]} items"
    raise InputError(
        f"The {function} returned {name} with {describe_shape(values.shape)}; it needs {wanted}."
    )
