"""Differences in item means within strata: standardization and Mantel's test."""

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import LANES, Lanes, fill, greater, root, store, where
from difdb.methods.options import StrataOptions
from difdb.methods.scores import StandardizationOptions, results
from difdb.methods.scores.counting import Counts, moments
from difdb.methods.scores.results import size_class
from difdb.methods.scores.tables import ScoreTable, on_score_table
from difdb.records.arrays import Floats
from difdb.records.statistics import ItemStatistics

_WEIGHTS = {"reference": (1.0, 0.0), "focal": (0.0, 1.0), "total": (1.0, 1.0)}


@on_score_table
def standardization(table: ScoreTable, options: StandardizationOptions) -> ItemStatistics:
    """P-DIF, focal minus reference, and its z. Undefined where Mantel-Haenszel is."""
    return table.run(_test, table.strata, _WEIGHTS[options.weights], False, lacks=("df",))


@on_score_table
def mantel(table: ScoreTable, options: StrataOptions) -> ItemStatistics:
    """Mantel's (1963) chi-square and the standardized mean difference, focal minus reference.

    Undefined unless some stratum holds both groups and more than one response.
    """
    return table.run(_test, table.strata, _WEIGHTS["focal"], True, details=("z", "effect_in_sd"))


@kernel
def _add_strata(
    counts: Counts, data_set: int, first: int, weighing: tuple[float, float]
) -> tuple[Lanes, Lanes, Lanes]:
    """Give Mantel's z, the weighted mean difference, and its standard error given the margins."""
    excess = variance = weights = difference = difference_variance = fill(0)
    for stratum in range(counts.shape[2]):
        reference, reference_points, reference_squares = moments(
            counts, data_set, 0, stratum, first
        )
        focal, focal_points, focal_squares = moments(counts, data_set, 1, stratum, first)
        pairs, n = reference * focal, greater(reference + focal, 2)
        points = reference_points + focal_points
        # The focal group's points beyond their expectation, and the hypergeometric variance
        own_excess = (reference * focal_points - focal * reference_points) / n
        own_variance = pairs * (n * (reference_squares + focal_squares) - points * points)
        own_variance /= n * n * (n - 1)
        excess += own_excess
        variance += own_variance
        weight = where(pairs, weighing[0] * reference + weighing[1] * focal, 0)
        scale = weight * n / greater(pairs, 1)
        weights += weight
        difference += scale * own_excess
        difference_variance += scale * scale * own_variance
    error = where(variance, root(difference_variance) / weights, np.nan)
    return excess / root(variance), difference / weights, error


@kernel
def _pooled_sd(counts: Counts, data_set: int, first: int) -> Lanes:
    within = df = fill(0)
    for group in range(2):
        persons = points = squares = fill(0)
        for stratum in range(counts.shape[2]):
            own = moments(counts, data_set, group, stratum, first)
            persons, points, squares = persons + own[0], points + own[1], squares + own[2]
        within += squares - points * points / persons
        df += persons - 1
    return root(within / df)


@kernel
def _test(counts: Counts, weighing: tuple[float, float], is_mantel: bool, values: Floats) -> None:
    for data_set in range(len(counts)):
        for first in range(0, counts.shape[-1], LANES):
            z, difference, error = _add_strata(counts, data_set, first, weighing)
            if is_mantel:
                in_sd = difference / _pooled_sd(counts, data_set, first)
                statistic, size = z * z, size_class(in_sd, 0.17, 0.25)
                store(values, (results.DF, data_set, first), fill(1))
                store(values, (results.DETAILS, data_set, first), z)
                store(values, (results.DETAILS + 1, data_set, first), in_sd)
            else:
                statistic, size = difference / error, size_class(difference, 0.05, 0.10)
            status = where(error > 0, results.OK, results.NO_USABLE_STRATA)
            store(values, (results.STATUS, data_set, first), status)
            store(values, (results.STATISTIC, data_set, first), statistic)
            store(values, (results.EFFECT, data_set, first), difference)
            store(values, (results.EFFECT_SE, data_set, first), error)
            store(values, (results.EFFECT_CLASS, data_set, first), size)
