"""The Mantel-Haenszel procedure (Holland and Thayer, 1986)."""

import math

import numpy as np
from numpy.typing import NDArray

from difdb.compiled import kernel
from difdb.methods.distributions import chi_square_tail
from difdb.methods.lanes import LANES, fill, greater, load, store
from difdb.methods.scores import MantelHaenszelOptions
from difdb.methods.scores.counting import Counts
from difdb.methods.scores.tables import ScoreTable, on_score_table
from difdb.records.statistics import Floats, ItemStatistics, Status

_VALUES = ("statistic", "df", "p_value", "effect", "effect_se", "effect_class", "alpha", "mh_z")
_STATISTIC, _DF, _P_VALUE, _DELTA, _DELTA_SE, _CLASS, _ALPHA, _MH_Z = range(len(_VALUES))
DEVIATION, VARIANCE, FOR_REFERENCE, FOR_FOCAL, LOG_ALPHA_VARIANCE = range(5)

_ONE_SIDED_5_PERCENT = 1.6448536269514722


@on_score_table
def mantel_haenszel(table: ScoreTable, options: MantelHaenszelOptions) -> ItemStatistics:
    """The chi-square and delta = -2.35 ln alpha, which is negative against the focal group.

    Undefined unless some stratum holds both groups and both responses.
    """
    return table.run(_test, _VALUES, stratum_sums(table), 0.5 * options.correct)


def stratum_sums(table: ScoreTable) -> Floats:
    """[sum, data set, item]. The common odds ratio is FOR_REFERENCE / FOR_FOCAL."""
    sums = np.empty((5, *table.status.shape))
    _add_strata(table.strata, sums)
    return sums


@kernel
def _add_strata(counts: Counts, sums: Floats) -> None:
    sets, _, strata, _, width = counts.shape
    for data_set in range(sets):
        for first in range(0, width, LANES):
            deviation, variance, r, s = fill(0), fill(0), fill(0), fill(0)
            agreeing_r, agreeing_s = fill(0), fill(0)
            for stratum in range(strata):
                a = load(counts, (data_set, 0, stratum, 1, first))
                b = load(counts, (data_set, 0, stratum, 0, first))
                c = load(counts, (data_set, 1, stratum, 1, first))
                d = load(counts, (data_set, 1, stratum, 0, first))
                # A stratum of under two persons adds 0 whatever its divisor.
                n = greater(a + b + c + d, 2)
                per_pair = 1 / (n * (n - 1))
                per_person = per_pair * (n - 1)
                deviation += (a * d - b * c) * per_person
                variance += (a + b) * (c + d) * (a + c) * (b + d) * per_pair * per_person
                r += a * d * per_person
                s += b * c * per_person
                agreeing_r += (a + d) * per_person * (a * d * per_person)
                agreeing_s += (a + d) * per_person * (b * c * per_person)
            store(sums, (DEVIATION, data_set, first), deviation)
            store(sums, (VARIANCE, data_set, first), variance)
            store(sums, (FOR_REFERENCE, data_set, first), r)
            store(sums, (FOR_FOCAL, data_set, first), s)
            # Robins, Breslow and Greenland's estimator
            mixed = (agreeing_s + r - agreeing_r) / (r * s)
            log_variance = (agreeing_r / (r * r) + mixed + (s - agreeing_s) / (s * s)) / 2
            store(sums, (LOG_ALPHA_VARIANCE, data_set, first), log_variance)


@kernel
def ets_class(delta: float, error: float, p_value: float) -> float:
    """A if small or not significant, C if large and significantly above 1, else B."""
    if p_value > 0.05 or abs(delta) < 1:
        return 0.0
    return 2.0 if abs(delta) >= 1.5 and abs(delta) - 1 > _ONE_SIDED_5_PERCENT * error else 1.0


@kernel
def _test(sums: Floats, correction: float, status: NDArray[np.uint8], values: Floats) -> None:
    for data_set in range(status.shape[0]):
        for item in range(status.shape[1]):
            if status[data_set, item]:
                continue
            if sums[VARIANCE, data_set, item] == 0:
                status[data_set, item] = Status.NO_USABLE_STRATA
                continue
            excess = max(abs(sums[DEVIATION, data_set, item]) - correction, 0.0)
            statistic = excess * excess / sums[VARIANCE, data_set, item]
            p_value = chi_square_tail(statistic, 1.0)
            values[_STATISTIC, data_set, item] = statistic
            values[_DF, data_set, item] = 1
            values[_P_VALUE, data_set, item] = p_value
            alpha = sums[FOR_REFERENCE, data_set, item] / sums[FOR_FOCAL, data_set, item]
            if not 0 < alpha < np.inf:
                status[data_set, item] = Status.INFINITE_EFFECT
                continue
            for_focal = 0.0 - math.log(alpha)
            error = 2.35 * math.sqrt(sums[LOG_ALPHA_VARIANCE, data_set, item])
            values[_DELTA, data_set, item] = 2.35 * for_focal
            values[_DELTA_SE, data_set, item] = error
            values[_CLASS, data_set, item] = ets_class(2.35 * for_focal, error, p_value)
            values[_ALPHA, data_set, item] = alpha
            values[_MH_Z, data_set, item] = for_focal / 1.7
