"""The array that every score method's kernel fills, and the last steps that all have in common.

`values` is [row, data set, item] and starts as NaN. A kernel writes the status and whichever
other rows it has, and its own details from row DETAILS on.
"""

import numpy as np
from numpy.typing import NDArray

from difdb.compiled import kernel
from difdb.lanes import Lanes, absolute, where
from difdb.methods.distributions import chi_square_tail
from difdb.records.arrays import Floats
from difdb.records.statistics import Status

FIELDS = ("statistic", "df", "p_value", "effect", "effect_se", "effect_class")
STATISTIC, DF, P_VALUE, EFFECT, EFFECT_SE, EFFECT_CLASS, STATUS, DETAILS = range(len(FIELDS) + 2)

# Plain numbers, as lanes hold them.
OK = Status.OK.value
NO_USABLE_STRATA = Status.NO_USABLE_STRATA.value
INFINITE_EFFECT = Status.INFINITE_EFFECT.value
SEPARATION = Status.SEPARATION.value
NOT_CONVERGED = Status.NOT_CONVERGED.value
NOT_IDENTIFIED = Status.NOT_IDENTIFIED.value

_ONE_SIDED_5_PERCENT = 1.6448536269514722


@kernel
def size_class(effect: Lanes, moderate: float, large: float) -> Lanes:
    """0, 1 or 2 by the effect's size; NaN without an effect."""
    size = absolute(effect)
    return where(size >= 0, (size >= moderate) + (size >= large), np.nan)


@kernel
def ets_class(delta: Lanes, error: Lanes) -> Lanes:
    """A below 1; C from 1.5 if significantly above 1; else B."""
    found = size_class(delta, 1.0, 1.5)
    return where(absolute(delta) - 1 > _ONE_SIDED_5_PERCENT * error, found, found - (found == 2))


@kernel
def finish(screened: Floats, values: Floats, status: NDArray[np.uint8]) -> None:
    """Blank what the screening ruled out and what is infinite, and add p-values.

    A statistic without degrees of freedom is a z. An effect whose chi-square is not significant
    at 5% is negligible, as the classes that go with those tests all require.
    """
    rows, sets, width = values.shape
    for row in range(rows):
        for data_set in range(sets):
            for item in range(width):
                value = values[row, data_set, item]
                kept = (screened[data_set, item] == OK) & (abs(value) < np.inf)
                values[row, data_set, item] = value if kept else np.nan
    for data_set in range(sets):
        for item in range(width):
            status[data_set, item] = screened[data_set, item] or values[STATUS, data_set, item]
            statistic, df = values[STATISTIC, data_set, item], values[DF, data_set, item]
            if np.isnan(statistic):
                values[DF, data_set, item] = values[EFFECT_CLASS, data_set, item] = np.nan
            elif np.isnan(df):
                values[P_VALUE, data_set, item] = chi_square_tail(statistic * statistic, 1.0)
            else:
                values[P_VALUE, data_set, item] = p_value = chi_square_tail(statistic, df)
                if p_value > 0.05:
                    values[EFFECT_CLASS, data_set, item] *= 0
