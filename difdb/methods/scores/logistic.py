"""Logistic regression DIF (Swaminathan and Rogers, 1990): nested models compared."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from difdb.compiled import kernel
from difdb.methods.distributions import chi_square_tail
from difdb.methods.interface import once
from difdb.methods.scores import LogisticOptions
from difdb.methods.scores.binary_fits import fit_binary
from difdb.methods.scores.fits import (
    BOTH,
    GROUP,
    INTERACTION,
    INTERCEPT,
    NONUNIFORM,
    SCORE,
    UNIFORM,
    Fits,
    empty_fits,
)
from difdb.methods.scores.tables import ScoreTable, on_score_table
from difdb.records.statistics import Floats, ItemStatistics, Status

_VALUES = ("statistic", "df", "p_value", "effect", "effect_class")
_STATISTIC, _DF, _P_VALUE, _GAIN, _CLASS, _COEFFICIENTS = range(len(_VALUES) + 1)
_HYPOTHESES = {"uniform": UNIFORM, "nonuniform": NONUNIFORM, "both": BOTH}


@on_score_table
def logistic(table: ScoreTable, options: LogisticOptions) -> ItemStatistics:
    """The chi-square and the gain in Nagelkerke's R^2, with the larger model's coefficients.

    Under separation the likelihood ratio takes its limit, and Wald values are undefined.
    """
    fits = once(table.shared, "logistic", lambda: _fit(table))
    hypothesis = _HYPOTHESES[options.hypothesis]
    names = _names(table.counts.shape[1], hypothesis != UNIFORM)
    return table.run(_compare, names, fits, table.persons, hypothesis, options.test == "wald")


def _fit(table: ScoreTable) -> Fits:
    sets, groups, _, _, _, width = table.counts.shape
    fits = empty_fits(groups, sets, width)
    fit_binary(table.strata, fits)
    return fits


@cache
def _names(groups: int, interactions: bool) -> tuple[str, ...]:
    focal = [""] if groups == 2 else [f"_{group}" for group in range(1, groups)]
    terms = ["intercept", *(f"group{each}" for each in focal), "score"]
    if interactions:
        terms += [f"interaction{each}" for each in focal]
    return (*_VALUES, *(f"{kind}_{term}" for term in terms for kind in ("b", "se")))


@kernel
def _compare(
    fits: Fits,
    persons: Floats,
    hypothesis: int,
    wald: bool,
    status: NDArray[np.uint8],
    values: Floats,
) -> None:
    likelihoods, statuses, walds, coefficients = fits
    smaller = GROUP if hypothesis == NONUNIFORM else SCORE
    larger = GROUP if hypothesis == UNIFORM else INTERACTION
    groups = coefficients.shape[3]
    df = float((larger - smaller) * (groups - 1))
    for data_set in range(status.shape[0]):
        for item in range(status.shape[1]):
            if status[data_set, item]:
                continue
            found = statuses[larger, data_set, item]
            if statuses[smaller, data_set, item] == Status.NOT_CONVERGED.value:
                found = Status.NOT_CONVERGED.value
            status[data_set, item] = found
            if found and found != Status.SEPARATION.value:
                continue
            null, base = (
                likelihoods[INTERCEPT, data_set, item],
                likelihoods[smaller, data_set, item],
            )
            statistic = max(2 * (likelihoods[larger, data_set, item] - base), 0.0)
            n = persons[data_set, item]
            gain = math.exp(2 * (null - base) / n) * (1 - math.exp(-statistic / n))
            gain /= 1 - math.exp(2 * null / n)
            values[_GAIN, data_set, item] = gain
            if wald and found:
                continue
            if wald:
                statistic = max(walds[hypothesis, data_set, item], 0.0)
            p_value = chi_square_tail(statistic, df)
            values[_STATISTIC, data_set, item] = statistic
            values[_DF, data_set, item] = df
            values[_P_VALUE, data_set, item] = p_value
            # Jodoin and Gierl's classes
            values[_CLASS, data_set, item] = (p_value <= 0.05) * ((gain >= 0.035) + (gain >= 0.07))
            if found:
                continue
            for term in range((len(values) - _COEFFICIENTS) // 2):
                is_slope = int(term >= groups)
                for kind in range(2):
                    values[_COEFFICIENTS + 2 * term + kind, data_set, item] = coefficients[
                        larger - GROUP, kind, is_slope, term - is_slope * groups, data_set, item
                    ]
