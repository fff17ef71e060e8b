"""A user's R functions: what their file declares, and their arguments as R wants them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from difdb.errors import InputError
from difdb.model.datasets import MISSING
from difdb.plugins.functions import OwnFunction, Parameter, Source
from difdb.plugins.r_format import NA_INTEGER

# R's code for its default generators (see ?.Random.seed), and a position that starts a new block.
_MERSENNE_TWISTER = np.array([10403, 624], np.int32)


def describe_functions(source: Source, defined: Any) -> Iterator[OwnFunction]:
    """Read what difdb_method and difdb_generator were given."""
    if not defined:
        raise InputError(
            f"{source.path} defines nothing for difdb. Hand its function over, as in "
            'difdb_method("mine", version = "1", my_function).'
        )
    for each in defined.values():
        parameters = list((each.pop("parameters") or {}).items())
        estimates = {
            name: _scalar(kind) for name, kind in (each.pop("estimates", None) or {}).items()
        }
        sources = each.pop("sources", None)
        declared = {key: _scalar(value) for key, value in each.items() if value is not None}
        leading = 2 if declared["kind"] == "method" else 0
        if len(parameters) < leading:
            raise InputError(
                f"The method {declared['name']!r} must first take the responses and the groups."
            )
        yield OwnFunction(
            origin=source.path,
            parameters={name: _parameter(x) for name, x in parameters[leading:] if name != "..."},
            source=source,
            summary=f"A function in R, from {source.path.rpartition('/')[2]}.",
            estimates=estimates,
            sources=() if sources is None else sources.tolist(),
            **declared,
        )


def _scalar(vector: Any) -> Any:
    values = np.ravel(vector).tolist()
    return values[0] if len(values) == 1 else values


def _parameter(described: Mapping[str, Any]) -> Parameter:
    default = described.get("default")
    if not isinstance(default, np.ndarray) or default.ndim > 1:
        return Parameter(required="required" in described)
    if default.dtype.kind == "f" and not np.isfinite(default).all():
        return Parameter()
    # R does not tell a value from a vector of one.
    kind: Any = {"b": bool, "i": int, "f": float, "U": str}[default.dtype.kind]
    return Parameter(_scalar(default), type=kind | list[kind])


def r_request(
    function: OwnFunction, seed: Sequence[int], data: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, Any]:
    # The whole state: set.seed takes 32 bits, which large studies would repeat.
    state = np.random.PCG64DXSM(list(seed)).random_raw(312).view(np.int32)
    given = {}
    if data:
        responses = data[0].T.astype(np.int32, order="C")
        responses[responses == MISSING] = NA_INTEGER
        given = {"responses": responses.T, "groups": data[1]}
    return {
        "kind": function.kind,
        "name": function.name,
        "seed": np.concatenate([_MERSENNE_TWISTER, state]),
        "data": given,
        "named": {name: _as_doubles(value) for name, value in named.items()},
    }


def _as_doubles(value: Any) -> Any:
    """A design's whole numbers as R would read them, so that their products do not overflow."""
    if isinstance(value, dict):
        return {key: _as_doubles(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_doubles(each) for each in value]
    return float(value) if type(value) is int else value
