"""Reading the values that a user's function returns."""

from typing import Any

import numpy as np

from difdb.errors import InputError
from difdb.model.arrays import Floats
from difdb.plugins.functions import OwnFunction


def as_numbers(function: OwnFunction, name: str, given: Any) -> Floats:
    """A table of columns counts as a matrix, and nothing as NaN."""
    try:
        values = (
            np.column_stack(list(given.values())) if isinstance(given, dict) else np.asarray(given)
        )
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        return values.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"The {function} returned a {name} that is not numbers: {error}."
        ) from error


def describe_shape(shape: tuple[int, ...]) -> str:
    if len(shape) > 1:
        return f"{' x '.join(map(str, shape))} values"
    return f"{shape[0]} values" if shape and shape != (1,) else "one value"
