"""Tests: items with their parameters in each group, and their true DIF."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from difdb.records.statistics import Floats

DIF_TYPES = ("none", "uniform", "nonuniform", "mixed")


@dataclass(frozen=True, eq=False)
class ItemParameters:
    """Arrays are [test, group, item], the reference group first. NaN where a model has none."""

    a: Floats
    b: Floats
    """For ordered categories, the mean of the thresholds."""
    c: Floats
    nuisance_a: Floats
    """The slope on a second trait; 0 for an item that measures one trait."""
    thresholds: Floats
    """[test, group, item, step], padded with NaN. The last axis is empty if all are binary."""


@dataclass(frozen=True, eq=False)
class TrueDif:
    """Arrays are [test, focal group, item]. Differences are 0 where `dif_type` is none."""

    dif_type: NDArray[np.int8]
    """An index into DIF_TYPES."""
    a_difference: Floats
    b_difference: Floats
    p_difference: Floats
    signed_area: Floats
    unsigned_area: Floats


@dataclass(frozen=True, eq=False)
class ItemSets:
    """One test, or one for each of several replications when items are redrawn.

    A test that is dealt into forms lists them one after another, so a core item has a position
    in each form, under one name.
    """

    names: tuple[str, ...]
    blocks: tuple[str, ...]
    forms: tuple[int, ...]
    """Each item's form, from 1, in rising order."""
    models: NDArray[np.str_]
    """[test, item]: 1pl, 2pl, 3pl, grm, gpcm, or observed for an item of a real population."""
    parameters: ItemParameters
    truth: TrueDif
    sources: NDArray[np.str_] | None = None
    """[test, item]. The bank item that fills each position, or "" where there is none."""

    @property
    def is_dif(self) -> NDArray[np.bool_]:
        """[test, item]. An item has DIF if it differs for any focal group."""
        return np.asarray(self.truth.dif_type.any(axis=1))
