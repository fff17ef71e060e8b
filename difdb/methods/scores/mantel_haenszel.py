"""The Mantel-Haenszel procedure (Holland and Thayer, 1986)."""

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import LANES, Lanes, absolute, fill, greater, load, log, root, store, where
from difdb.methods.scores import MantelHaenszelOptions, results
from difdb.methods.scores.counting import Counts
from difdb.methods.scores.results import ets_class
from difdb.methods.scores.tables import ScoreTable, on_score_table
from difdb.records.arrays import Floats
from difdb.records.statistics import ItemStatistics


@on_score_table
def mantel_haenszel(table: ScoreTable, options: MantelHaenszelOptions) -> ItemStatistics:
    """The chi-square and delta = -2.35 ln alpha, which is negative against the focal group.

    Undefined unless some stratum holds both groups and both responses.
    """
    return table.run(_test, table.strata, 0.5 * options.correct, details=("alpha", "mh_z"))


@kernel
def two_by_two(counts: Counts, data_set: int, stratum: int, first: int) -> tuple[Lanes, ...]:
    """The reference group's passes and fails, then the focal group's."""
    return (
        load(counts, (data_set, 0, stratum, 1, first)),
        load(counts, (data_set, 0, stratum, 0, first)),
        load(counts, (data_set, 1, stratum, 1, first)),
        load(counts, (data_set, 1, stratum, 0, first)),
    )


@kernel
def add_strata(counts: Counts, data_set: int, first: int) -> tuple[Lanes, ...]:
    """Give r and s, whose ratio is alpha, the variance of r - s, and that of ln alpha."""
    variance = r = s = agreeing_r = agreeing_s = fill(0)
    for stratum in range(counts.shape[2]):
        a, b, c, d = two_by_two(counts, data_set, stratum, first)
        n = greater(a + b + c + d, 2)  # a stratum of fewer persons adds 0 whatever its divisor
        per_pair = 1 / (n * (n - 1))
        per_person = per_pair * (n - 1)
        variance += (a + b) * (c + d) * (a + c) * (b + d) * per_pair * per_person
        r += a * d * per_person
        s += b * c * per_person
        agreeing_r += (a + d) * per_person * (a * d * per_person)
        agreeing_s += (a + d) * per_person * (b * c * per_person)
    # Robins, Breslow and Greenland's estimator
    mixed = (agreeing_s + r - agreeing_r) / (r * s)
    return r, s, variance, (agreeing_r / (r * r) + mixed + (s - agreeing_s) / (s * s)) / 2


@kernel
def odds_ratio_status(r: Lanes, s: Lanes) -> Lanes:
    return where(r * s, results.OK, where(r + s, results.INFINITE_EFFECT, results.NO_USABLE_STRATA))


@kernel
def _test(counts: Counts, correction: float, values: Floats) -> None:
    for data_set in range(len(counts)):
        for first in range(0, counts.shape[-1], LANES):
            r, s, variance, log_variance = add_strata(counts, data_set, first)
            excess = greater(absolute(r - s) - correction, 0)
            for_focal = where(r * s, log(s / r), np.nan)
            delta, error = 2.35 * for_focal, 2.35 * root(log_variance)
            store(values, (results.STATUS, data_set, first), odds_ratio_status(r, s))
            store(values, (results.STATISTIC, data_set, first), excess * excess / variance)
            store(values, (results.DF, data_set, first), fill(1))
            store(values, (results.EFFECT, data_set, first), delta)
            store(values, (results.EFFECT_SE, data_set, first), error)
            store(values, (results.EFFECT_CLASS, data_set, first), ets_class(delta, error))
            store(values, (results.DETAILS, data_set, first), where(r, r / s, np.nan))
            store(values, (results.DETAILS + 1, data_set, first), for_focal / 1.7)
