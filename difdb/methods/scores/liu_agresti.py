"""The common cumulative odds ratio of Liu and Agresti (1996)."""

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import LANES, Lanes, fill, greater, load, log, root, store, where
from difdb.methods.options import StrataOptions
from difdb.methods.scores import results
from difdb.methods.scores.counting import Counts, moments
from difdb.methods.scores.mantel_haenszel import odds_ratio_status
from difdb.methods.scores.results import ets_class
from difdb.methods.scores.tables import ScoreTable, on_score_table
from difdb.records.arrays import Floats
from difdb.records.statistics import ItemStatistics


@on_score_table
def liu_agresti(table: ScoreTable, options: StrataOptions) -> ItemStatistics:
    """ln alpha, positive against the focal group, and its Wald chi-square.

    Undefined when alpha is 0 or infinite.
    """
    return table.run(_test, table.strata, details=("alpha",))


@kernel
def _add_strata(counts: Counts, data_set: int, first: int, alpha: Lanes) -> tuple[Lanes, ...]:
    """Give r and s, whose ratio is alpha, and the variance of r - alpha s at the given alpha."""
    r = s = variance = fill(0)
    for stratum in range(counts.shape[2]):
        reference = moments(counts, data_set, 0, stratum, first)[0]
        focal = moments(counts, data_set, 1, stratum, first)[0]
        per_person = 1 / greater(reference + focal, 1)
        # Persons at or below a cut, and twice the sum of those at the earlier cuts, with which
        # this one covaries
        low_reference = low_focal = earlier_reference = earlier_focal = fill(0)
        for category in range(counts.shape[3] - 1):
            low_reference += load(counts, (data_set, 0, stratum, category, first))
            low_focal += load(counts, (data_set, 1, stratum, category, first))
            high_reference, high_focal = reference - low_reference, focal - low_focal
            r += low_focal * high_reference * per_person
            s += high_focal * low_reference * per_person
            one = high_focal * (earlier_reference + low_reference)
            one *= alpha * (high_reference + alpha * low_reference)
            other = high_reference * (earlier_focal + low_focal) * (alpha * high_focal + low_focal)
            variance += (one + other) * per_person * per_person
            earlier_reference += 2 * low_reference
            earlier_focal += 2 * low_focal
    return r, s, variance


@kernel
def _test(counts: Counts, values: Floats) -> None:
    for data_set in range(len(counts)):
        for first in range(0, counts.shape[-1], LANES):
            r, s, _ = _add_strata(counts, data_set, first, fill(1))
            alpha = where(r * s, r / s, np.nan)
            error = root(_add_strata(counts, data_set, first, alpha)[2]) / r
            effect = where(r * s, log(alpha), np.nan)
            size = ets_class(2.35 * effect, 2.35 * error)
            store(values, (results.STATUS, data_set, first), odds_ratio_status(r, s))
            store(values, (results.STATISTIC, data_set, first), effect * effect / (error * error))
            store(values, (results.DF, data_set, first), fill(1))
            store(values, (results.EFFECT, data_set, first), effect)
            store(values, (results.EFFECT_SE, data_set, first), error)
            store(values, (results.EFFECT_CLASS, data_set, first), size)
            store(values, (results.DETAILS, data_set, first), alpha)
