"""Responses, as the simulator or a file gives them and as the methods take them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

MISSING = -1


@dataclass(frozen=True, eq=False)
class DataSets:
    """One or more data sets with the same items and the same group sizes."""

    responses: NDArray[np.int8]
    """[data set, person, item], C-contiguous. Categories count from 0; MISSING is no answer."""
    groups: NDArray[np.int8]
    """[person], in any order. 0 is the reference group; focal groups count from 1."""
    item_names: tuple[str, ...]
    categories: NDArray[np.int64]
    """[item]. How many categories each item has: 2 for right or wrong."""
    seeds: NDArray[np.uint64]
    """[data set]. Entropy for methods that draw random numbers."""
    has_missing: bool = False
    """Whether any response may be MISSING."""
    item_blocks: tuple[str, ...] | None = None
    is_dif: NDArray[np.bool_] | None = None
    """[data set, item]. The truth, known only in a simulation."""
    covariates: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)
    """Further variables to stratify on, each [data set, person] with codes from 0."""
    shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    """Work that analyses of these data sets have in common, such as score tables."""
