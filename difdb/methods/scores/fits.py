"""What the logistic regressions of a score table give, whichever kernel fits them."""

from typing import NamedTuple

import numpy as np

from difdb.records.statistics import Floats

# The nested models, each named for the term that it adds.
INTERCEPT, SCORE, GROUP, INTERACTION = range(4)
UNIFORM, NONUNIFORM, BOTH = range(3)


class Fits(NamedTuple):
    """Arrays end in [data set, item]."""

    log_likelihood: Floats
    """[model]. Under separation, its limit."""
    status: Floats
    """[model]."""
    wald: Floats
    """[hypothesis]."""
    coefficients: Floats
    """[model - GROUP, estimate or standard error, intercept or slope, group]. The reference
    group's values come first, then each focal group's difference from them."""


def empty_fits(groups: int, sets: int, width: int) -> Fits:
    return Fits(
        np.empty((4, sets, width)),
        np.zeros((4, sets, width)),
        np.empty((3, sets, width)),
        np.empty((2, 2, 2, groups, sets, width)),
    )
