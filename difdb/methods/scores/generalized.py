"""The generalized Mantel-Haenszel test of association between group and response."""

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import LANES, any_lane, fill, greater, increase, load, store, where
from difdb.methods.options import StrataOptions
from difdb.methods.scores import results
from difdb.methods.scores.counting import Counts, moments
from difdb.methods.scores.linear import clear, factor, solve
from difdb.methods.scores.tables import ScoreTable, on_score_table
from difdb.records.arrays import Floats
from difdb.records.statistics import ItemStatistics


@on_score_table
def generalized_mantel_haenszel(table: ScoreTable, options: StrataOptions) -> ItemStatistics:
    """A chi-square on (groups - 1)(categories - 1) df, less any that the strata cannot inform."""
    return table.run(_test, table.strata, lacks=("effect", "effect_se", "effect_class"))


@kernel
def _add_stratum(
    counts: Counts, at: tuple[int, int, int], margins: Floats, excess: Floats, covariance: Floats
) -> None:
    """Add the cells beyond the first group and category, less their expectation."""
    data_set, stratum, first = at
    _, groups, _, categories, _ = counts.shape
    n = fill(0)
    for group in range(groups):
        size = moments(counts, data_set, group, stratum, first)[0]
        store(margins, (0, group, 0), size)
        n += size
    if not any_lane(n > 1):
        return
    for category in range(1, categories):
        total = fill(0)
        for group in range(groups):
            total += load(counts, (data_set, group, stratum, category, first))
        store(margins, (1, category, 0), total)
    per_person, scale = 1 / greater(n, 1), 1 / greater(n * n * (n - 1), 1)
    for group in range(1, groups):
        for category in range(1, categories):
            row = (group - 1) * (categories - 1) + category - 1
            size, total = load(margins, (0, group, 0)), load(margins, (1, category, 0))
            own = load(counts, (data_set, group, stratum, category, first)) * n - size * total
            increase(excess, (row, 0), own * per_person)
            for other_group in range(1, group + 1):
                between = n * int(other_group == group) - load(margins, (0, other_group, 0))
                for other in range(1, categories):
                    among = n * int(other == category) - load(margins, (1, other, 0))
                    column = (other_group - 1) * (categories - 1) + other - 1
                    increase(covariance, (row, column, 0), size * between * total * among * scale)


@kernel
def _test(counts: Counts, values: Floats) -> None:
    sets, groups, strata, categories, width = counts.shape
    size = (groups - 1) * (categories - 1)
    margins = np.empty((2, groups + categories, LANES))
    excess, covariance = np.empty((size, LANES)), np.empty((size, size, LANES))
    for data_set in range(sets):
        for first in range(0, width, LANES):
            clear(excess)
            clear(covariance)
            for stratum in range(strata):
                _add_stratum(counts, (data_set, stratum, first), margins, excess, covariance)
            df = factor(covariance, size)
            statistic = where(df, solve(covariance, size, excess), np.nan)
            status = where(df, results.OK, results.NO_USABLE_STRATA)
            store(values, (results.STATUS, data_set, first), status)
            store(values, (results.STATISTIC, data_set, first), statistic)
            store(values, (results.DF, data_set, first), df)
