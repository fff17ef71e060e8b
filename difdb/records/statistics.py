"""What an analysis finds for each item."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

EFFECT_CLASSES = ("A", "B", "C")


class Status(IntEnum):
    """Why values are missing. Codes are stored, and shown as the lower-case name: only append."""

    OK = 0
    NOT_TESTED = 1  # such as a given anchor; left out of every rate
    CONSTANT_ITEM = 2


@dataclass(frozen=True, eq=False)
class ItemStatistics:
    """Arrays are [data set, item]. NaN marks what cannot be computed; nothing is infinite.

    A test is undefined where it has neither a p-value nor a decision. Its status then says why.
    A field that the method never fills is None.
    """

    status: NDArray[np.uint8]
    statistic: Floats
    df: Floats | None = None
    p_value: Floats | None = None
    effect: Floats | None = None
    effect_se: Floats | None = None
    effect_class: Floats | None = None
    """An index into EFFECT_CLASSES: negligible, moderate or large."""
    decision: Floats | None = None
    """1 for flagged and 0 for not, from a method that has no p-value."""
    purification_passes: NDArray[np.int64] | None = None
    """[data set]. How many times the items were tested again."""
    purification_stop: tuple[str, ...] | None = None
    """[data set]. Why purification ended."""
    details: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Further per-item values that `analyze` shows and a study does not store."""
