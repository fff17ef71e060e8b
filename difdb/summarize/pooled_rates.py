"""Rates over several studies, allowing for variation between studies and between conditions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from difdb.model.arrays import Indices
from difdb.model.choices import Weight
from difdb.model.table import RowByName, Table, nan_to_none
from difdb.stats.intervals import critical_values, rate_interval
from difdb.stats.monte_carlo import RatioSums, average
from difdb.stats.regression.multilevel import Evidence, fit_linear
from difdb.summarize.answer_rows import AnswerRows
from difdb.summarize.notes import TYPICAL_VARIANCES

POOLED = "pooled"
POOL_COLUMNS = ("studies", "weights", "se", "df", "study_sd", "condition_sd")

PLAIN_EFFECTS = (
    "Pooled effects are plain means over the conditions that have any, with their Monte Carlo "
    'errors. To allow for variation between studies, use `regress --formula "mean_effect ~ 1"`.'
)

_WEIGHTS = {
    "auto": "Each condition weighs by its precision",
    "conditions": "Each condition weighs the same",
    "studies": "Each study weighs the same",
    "tests": "Each test weighs the same",
}


class PooledRates:
    """The rate of each row, with its interval. A row of one study has that study's own."""

    def __init__(self, rows: AnswerRows, sums: RatioSums, weight: Weight, *, fixed: bool) -> None:
        """With `fixed` the conditions are all there are, and only the Monte Carlo error counts."""
        self._rows, self._sums, self._weight = rows, sums, weight
        plain = rows.average(sums, weight)
        self.low, self.high = rate_interval(plain)
        self.rates = replace(plain, mean=plain.mean.copy(), mcse=plain.mcse.copy())
        self._of_parts = average(sums, np.arange(len(sums.n)), len(sums.n), "conditions")
        self.columns: dict[int, tuple[Any, ...]] = {}
        """POOL_COLUMNS, for each row that has a rate."""
        self._modelled: list[int] = []
        self._smoothed: list[int] = []
        used = np.flatnonzero(sums.n > 0)
        used = used[np.argsort(rows.of_parts[used], kind="stable")]
        found, starts = np.unique(rows.of_parts[used], return_index=True)
        for row, parts in zip(found.tolist(), np.split(used, starts[1:]), strict=False):
            self._pool(row, parts, fixed=fixed)

    def _pool(self, row: int, parts: Indices, *, fixed: bool) -> None:
        owners, studies = np.unique(self._rows.owners_of_parts[parts], return_inverse=True)
        rates, variances = self._of_parts.mean[parts], self._of_parts.mcse[parts] ** 2
        evidence = Evidence(rates, variances, self._sums.n[parts], studies, np.arange(len(parts)))
        figures = [np.nan] * 4
        if fixed or len(owners) == 1:
            shares = np.bincount(studies, evidence.fixed_weights(self._weight)).astype(float)
        else:
            fit, is_smoothed = fit_linear(evidence, np.ones((len(parts), 1)), self._weight)
            [rate], ([error], df) = fit.coefficients.clip(0, 1), fit.errors(np.eye(1))
            [half] = critical_values(df) * error
            self.rates.mean[row] = rate
            self.rates.mcse[row] = np.sqrt(variances @ fit.solver[:, 0] ** 2)
            self.low[row], self.high[row] = max(rate - half, 0), min(rate + half, 1)
            spreads = np.sqrt([fit.components.get(x, np.nan) for x in ("study", "condition")])
            figures, shares = [float(error), int(df[0]), *spreads.tolist()], fit.study_shares()
            self._modelled.append(row)
            if is_smoothed:
                self._smoothed.append(row)
        names = " ".join(self._rows.study_names[each] for each in owners.tolist())
        weights = " ".join(f"{share:.4g}" for share in (shares / shares.sum()).tolist())
        self.columns[row] = names, weights, *nan_to_none(figures)

    def notes(self) -> list[str]:
        if not self._modelled:
            return []
        notes = [
            "Pooled rates allow for variation between studies and between conditions, in `se` and "
            f"the interval; `mcse` is the Monte Carlo error alone. {_WEIGHTS[self._weight]}."
        ]
        if len(self._modelled) < len(self.columns):
            notes.append(
                "A row of one study has that study's own rate and interval, which say nothing of "
                "other studies."
            )
        if self._smoothed:
            rows = f"{len(self._smoothed)} of the {len(self._modelled)} pooled rates"
            notes.append(f"{rows}: {TYPICAL_VARIANCES}")
        return notes


def with_each_study(pooled: Table, apart: Table) -> Table:
    """Put the studies' own rows before each pooled row, with their shares of its `weight`."""
    keys = pooled.columns[1 : pooled.columns.index("rate")]
    own: dict[tuple[Any, ...], dict[str, RowByName]] = defaultdict(dict)
    for row in apart:
        own[tuple(row[key] for key in keys)][row["study"]] = row
    rows: list[Sequence[Any]] = []
    for row in pooled:
        studies = own[tuple(row[key] for key in keys)]
        names, weights = ((row[column] or "").split() for column in ("studies", "weights"))
        for name, weight in zip(names, weights, strict=True):
            rows.append((*map(studies[name].get, pooled.columns), float(weight)))
        rows.append((*row.values(), 1.0 if names else None))
    return replace(pooled, columns=(*pooled.columns, "weight"), rows=rows)
