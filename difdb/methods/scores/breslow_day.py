"""The Breslow-Day test of one odds ratio in all strata, with Tarone's and the trend variants."""

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import LANES, Lanes, fill, greater, root, store, where
from difdb.methods.scores import BreslowDayOptions, results
from difdb.methods.scores.counting import Counts
from difdb.methods.scores.mantel_haenszel import add_strata, odds_ratio_status, two_by_two
from difdb.methods.scores.tables import ScoreTable, on_score_table
from difdb.records.arrays import Floats
from difdb.records.statistics import ItemStatistics


@on_score_table
def breslow_day(table: ScoreTable, options: BreslowDayOptions) -> ItemStatistics:
    """Undefined unless alpha is finite and two strata hold both groups and both responses."""
    tarone, trend = options.variant == "tarone", options.variant == "trend"
    scores = table.counts.shape[3]
    lacks = ("effect", "effect_se", "effect_class")
    return table.run(_test, table.strata, scores, tarone, trend, lacks=lacks)


@kernel
def _residual(cells: tuple[Lanes, ...], alpha: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Whether a stratum is usable, its reference passes less those expected, and their variance."""
    a, b, c, d = cells
    reference, focal, passes = a + b, c + d, a + c
    usable = reference * focal * passes * (b + d) > 0
    # The root of the quadratic that lies within the margins, in a form that holds at alpha = 1.
    linear = alpha * (reference + passes) + focal - passes
    constant = 2 * alpha * reference * passes
    expected = constant / (linear + root(linear * linear - 2 * (alpha - 1) * constant))
    residual = a - expected
    precision = 1 / expected + 1 / (b + residual) + 1 / (c + residual) + 1 / (d - residual)
    return usable, where(usable, residual, 0), where(usable, 1 / precision, 0)


@kernel
def _test(counts: Counts, scores: int, tarone: bool, trend: bool, values: Floats) -> None:
    for data_set in range(len(counts)):
        for first in range(0, counts.shape[-1], LANES):
            r, s, _, _ = add_strata(counts, data_set, first)
            strata = statistic = residuals = variances = slope = moment = squares = fill(0)
            for stratum in range(counts.shape[2]):
                cells = two_by_two(counts, data_set, stratum, first)
                usable, residual, variance = _residual(cells, r / s)
                score = stratum % scores
                strata += usable
                statistic += where(usable, residual * residual / variance, 0)
                residuals += residual
                variances += variance
                slope += residual * score
                moment += variance * score
                squares += variance * (score * score)
            df, enough = strata - 1, strata > 1
            if tarone:
                statistic = greater(statistic - residuals * residuals / variances, 0)
            if trend:
                spread = squares - moment * moment / variances
                statistic, df = slope * slope / spread, fill(1)
                enough *= spread > 1e-12 * squares
            status = odds_ratio_status(r, s)
            status = where(status, status, where(enough, results.OK, results.NO_USABLE_STRATA))
            store(values, (results.STATUS, data_set, first), status)
            store(values, (results.STATISTIC, data_set, first), where(status, np.nan, statistic))
            store(values, (results.DF, data_set, first), df)
