"""Logistic regression DIF (Swaminathan and Rogers, 1990): nested models compared."""

from functools import cache

import numpy as np

from difdb.compiled import kernel
from difdb.lanes import LANES, exp, fill, greater, load, store, where
from difdb.methods.interface import once
from difdb.methods.scores import LogisticOptions, results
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
from difdb.methods.scores.ordinal_fits import fit_ordinal
from difdb.methods.scores.results import size_class
from difdb.methods.scores.tables import ScoreTable, on_score_table
from difdb.records.arrays import Floats
from difdb.records.statistics import ItemStatistics

_HYPOTHESES = {"uniform": UNIFORM, "nonuniform": NONUNIFORM, "both": BOTH}


@on_score_table
def logistic(table: ScoreTable, options: LogisticOptions) -> ItemStatistics:
    """The chi-square and the gain in Nagelkerke's R^2, with the larger model's coefficients.

    Under separation the likelihood ratio takes its limit, and Wald values are undefined.
    """
    fits = once(table.shared, "logistic", lambda: _fit(table))
    hypothesis = _HYPOTHESES[options.hypothesis]
    details = _coefficient_names(table.counts.shape[1], hypothesis != UNIFORM)
    inputs = fits, table.persons, hypothesis, options.test == "wald"
    return table.run(_compare, *inputs, lacks=("effect_se",), details=details)


def _fit(table: ScoreTable) -> Fits:
    sets, groups, levels, _, categories, width = table.counts.shape
    fits = empty_fits(groups, sets, width)
    if categories == 2 and levels == 1:
        fit_binary(table.strata, fits)
    else:
        fit_ordinal(table.counts, fits)
    return fits


@cache
def _coefficient_names(groups: int, interactions: bool) -> tuple[str, ...]:
    focal = [""] if groups == 2 else [f"_{group}" for group in range(1, groups)]
    terms = ["intercept", *(f"group{each}" for each in focal), "score"]
    if interactions:
        terms += [f"interaction{each}" for each in focal]
    return tuple(f"{kind}_{term}" for term in terms for kind in ("b", "se"))


@kernel
def _compare(fits: Fits, persons: Floats, hypothesis: int, wald: bool, values: Floats) -> None:
    likelihoods, statuses, walds, coefficients = fits
    smaller = GROUP if hypothesis == NONUNIFORM else SCORE
    larger = GROUP if hypothesis == UNIFORM else INTERACTION
    _, _, _, groups, sets, width = coefficients.shape
    for data_set in range(sets):
        for first in range(0, width, LANES):
            stuck = load(statuses, (smaller, data_set, first)) == results.NOT_CONVERGED
            status = where(stuck, results.NOT_CONVERGED, load(statuses, (larger, data_set, first)))
            stands = (status == results.OK) + (status == results.SEPARATION)
            null = load(likelihoods, (INTERCEPT, data_set, first))
            base = load(likelihoods, (smaller, data_set, first))
            statistic = greater(2 * (load(likelihoods, (larger, data_set, first)) - base), 0)
            n = load(persons, (data_set, first))
            gain = exp(2 * (null - base) / n) * (1 - exp(0 - statistic / n))
            gain = where(stands, gain / (1 - exp(2 * null / n)), np.nan)
            if wald:
                statistic, stands = (
                    greater(load(walds, (hypothesis, data_set, first)), 0),
                    status == 0,
                )
            store(values, (results.STATUS, data_set, first), status)
            store(values, (results.STATISTIC, data_set, first), where(stands, statistic, np.nan))
            store(values, (results.DF, data_set, first), fill((larger - smaller) * (groups - 1)))
            store(values, (results.EFFECT, data_set, first), gain)
            store(values, (results.EFFECT_CLASS, data_set, first), size_class(gain, 0.035, 0.07))
            for row in range(len(values) - results.DETAILS):
                term, kind = row // 2, row % 2
                index = larger - GROUP, kind, term // groups, term % groups, data_set, first
                value = where(status, np.nan, load(coefficients, index))
                store(values, (results.DETAILS + row, data_set, first), value)
