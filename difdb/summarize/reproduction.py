"""Our rates and regressions beside a paper's, and whether they agree."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.errors import InputError
from difdb.model.arrays import Indices
from difdb.model.published import (
    Comparison,
    Finding,
    Margin,
    Outcome,
    Paper,
    PrintedCells,
    PrintedFit,
)
from difdb.model.stored import StoredStudy
from difdb.model.table import Table
from difdb.stats.influence import Influence, Series
from difdb.stats.intervals import critical_values
from difdb.stats.monte_carlo import satterthwaite
from difdb.stats.regression.linear import LeastSquares, Sample, gain
from difdb.summarize.observations import Observations, observe
from difdb.summarize.published_results import LEAST_REPLICATIONS, compare_results
from difdb.summarize.questions import Request, ask

# How often chance alone may fail a faithful reproduction, over all of its comparisons.
_FALSE_ALARMS = 0.01

_FIGURES = ("mcse", "published", "published_se", "z", "agrees")


@dataclass(frozen=True)
class Reproduction:
    agrees: bool
    verdict: str
    table: Table
    """A row for each rate that is compared, as a proportion."""
    regressions: Table
    """A row for each coefficient and R² that is compared, in the paper's units."""
    estimates: Table
    """A row for each other figure of an estimate that is compared, such as its bias."""


def compare_with_paper(connection: sa.Connection, study: StoredStudy, paper: Paper) -> Reproduction:
    """Agree if the paper's findings hold and no difference is beyond Monte Carlo error."""
    _check_factors(study, paper)
    ours = {
        name: _Ours(study, paper, cells, _observe(connection, study, paper, name))
        for name, cells in paper.cells.items()
    }
    rates = [row for margin in paper.margins for row in ours[margin.cells].rates(margin)]
    fits = [row for fit in paper.fits for row in ours[fit.cells].fit(fit)]
    estimates: list[Comparison] = []
    for results in paper.results:
        compared = compare_results(connection, study, results, paper.replications)
        (rates if results.is_proportion else estimates).extend(compared)
    tested = [row for row in (*rates, *fits, *estimates) if row.z is not None]
    level = _FALSE_ALARMS / len(tested)  # Bonferroni's correction
    limits = critical_values(np.array([row.df for row in tested]), level).tolist()
    within = {row: abs(row.z or 0) <= limit for row, limit in zip(tested, limits, strict=True)}
    findings = [ours[each.pairs[0][0].cells].finding(each) for each in paper.findings]
    beyond = len(tested) - sum(within.values())
    agrees = not beyond and all(holds for holds, _ in findings)
    worst = max(tested, key=lambda row: abs(row.z or 0))
    mean = fmean(abs(row.ours - row.published) for row in rates if row.published is not None)
    verdict = [
        f"{'AGREES' if agrees else 'DOES NOT AGREE'} with {paper.source}: {beyond or 'none'} of "
        f"{len(tested)} figures differ by more than the Monte Carlo error of both studies allows.",
        f"Rates differ by {100 * mean:.2f} points on average; the largest difference is "
        f"{abs(worst.z or 0):.1f} standard errors (limit {limits[tested.index(worst)]:.1f}).",
        *(text for _, text in findings),
        *paper.notes,
    ]
    for table_of_ours in ours.values():
        verdict += table_of_ours.observations.infinite_notes()

    def table(columns: Sequence[str], rows: Sequence[Comparison]) -> Table:
        return Table((*columns, *_FIGURES), [(*x.place, *x[1:-1], within.get(x)) for x in rows])

    return Reproduction(
        agrees,
        "\n".join(verdict),
        table(("table", "row", "analysis", "alpha", "rate"), rates),
        table(("table", "outcome", "analysis", "alpha", "term", "estimate"), fits),
        table(("table", "row", "analysis", "alpha", "estimate"), estimates),
    )


def _check_factors(study: StoredStudy, paper: Paper) -> None:
    """A figure of ours must not average over a factor that the paper did not vary."""
    for factor in study.factors:
        levels = {cell.labels[factor.name] for cell in study.cells}
        if factor.name not in paper.keys and len(levels) > 1:
            raise InputError(
                f"{study.name!r} varies {factor.name}, and the paper did not. `difdb reproduce` "
                "without --design compares the paper's own conditions."
            )


def _observe(
    connection: sa.Connection, study: StoredStudy, paper: Paper, name: str
) -> Observations:
    cells, fits = paper.cells[name], [fit for fit in paper.fits if fit.cells == name]
    by = [*cells.keys, *(column for fit in fits for term in fit.terms for column in term)]
    names, alphas = ([figure[key] for figure in cells.figures] for key in ("analysis", "alpha"))
    where = [*cells.where, f"kind = {cells.kind}"]
    request = Request([*by, "item"] if fits else by, where, alphas, list(dict.fromkeys(names)))
    effects = [fit.outcome.label for fit in fits if fit.outcome.name == "mean_effect"]
    return observe(connection, ask(connection, [study], request), effects=effects)


class _Ours:
    """Our observations of one of the paper's detailed tables."""

    def __init__(
        self, study: StoredStudy, paper: Paper, cells: PrintedCells, observations: Observations
    ) -> None:
        self._study, self._paper, self._keys = study, paper, cells.keys
        self._rounded_to = cells.rounded_to / 100
        self.observations = observations
        self._rows = defaultdict(list)
        keys = zip(*(observations.columns[key] for key in cells.keys), strict=True)
        for row, key in enumerate(keys):
            self._rows[key].append(row)
        self._printed = {tuple(x[key] for key in cells.keys): x for x in cells.figures}
        for key in self._printed:
            if key not in self._rows:
                place = ", ".join(f"{x} = {y}" for x, y in zip(self._keys, key, strict=True))
                raise InputError(
                    f"{self._study.name!r} has no results for the paper's cell with {place}. "
                    "Keep the paper's levels and items in your design."
                )

    def _predictor(self, name: str) -> list[float]:
        """As the paper prints it, if it does, so that its rounding is no difference between us."""
        ours = self.observations.columns[name]
        return [
            x.get(name, ours[row]) for key, x in self._printed.items() for row in self._rows[key]
        ]

    def _series(self, outcome: Outcome, rows: Indices) -> Series:
        series = self.observations.series[outcome]
        if series.counts[rows].min() < 1 or series.replications_of(rows).min() < LEAST_REPLICATIONS:
            raise InputError(
                f"{self._study.name!r} does not have {LEAST_REPLICATIONS} replications of "
                f"{outcome.label} in each of the paper's conditions. Give more --replications."
            )
        return series

    def rates(self, margin: Margin) -> Iterator[Comparison]:
        """The printed cells choose the items, and each cell weighs the same on both sides."""
        printed: dict[Outcome, dict[tuple[Any, ...], list[Any]]] = defaultdict(dict)
        for figure in margin.figures:
            cells = printed[Outcome("rate", figure["analysis"], figure["alpha"])]
            cells.setdefault(tuple(figure[key] for key in self._keys), []).append(figure["percent"])
        for outcome, cells in printed.items():
            rows = np.array([row for key in cells for row in self._rows[key]])
            sizes = np.array([len(self._rows[key]) for key in cells])
            weights = (1 / len(cells) / sizes).repeat(sizes)[:, None]
            series, percents = self._series(outcome, rows), list(cells.values())
            published = None if None in percents[0] else fmean(map(fmean, percents)) / 100
            rate = (series.values[rows] @ weights).item()
            yield from self._compare(
                [((margin.table, margin.label, *outcome[1:]), rate, published, self._rounded_to)],
                series,
                rows,
                Influence(weights, 0 * weights),
            )

    def _least_squares(self, fit: PrintedFit) -> tuple[Sample, LeastSquares]:
        rows = np.array([row for key in self._printed for row in self._rows[key]])
        sample = Sample(self._series(fit.outcome, rows), rows, np.arange(len(rows)))
        terms = (np.prod(list(map(self._predictor, term)), axis=0) for term in fit.terms)
        return sample, LeastSquares(sample, np.column_stack([np.ones(len(rows)), *terms]))

    def _r_squared(self, sample: Sample, found: LeastSquares) -> float:
        """Noise lowers R², so ours is given as it would be at the paper's replications."""
        series, rows = sample.series, sample.rows
        more = series.noise(rows) @ (series.replications_of(rows) / self._paper.replications - 1)
        unexplained = found.residuals @ found.residuals + more * found.residual_df / len(rows)
        return float(1 - unexplained / ((sample.centred(sample.y) ** 2).sum() + more))

    def fit(self, fit: PrintedFit) -> Iterator[Comparison]:
        sample, found = self._least_squares(fit)
        names = ["intercept", *map(":".join, fit.terms), "r_squared"]
        units = np.array([fit.unit] * len(found.coefficients) + [1])
        estimates = (np.append(found.coefficients, self._r_squared(sample, found)) * units).tolist()
        both = zip(found.influence, found.r_squared_influence, strict=True)
        influence = Influence(*(np.hstack(pair) * units for pair in both))
        kept = [index for index, name in enumerate(names) if name in fit.printed]
        figures = [
            ((fit.table, *fit.outcome, names[index]), estimates[index], *fit.printed[names[index]])
            for index in kept
        ]
        influence = Influence(*(each[:, kept] for each in influence))
        return self._compare(figures, sample.series, sample.rows, influence)

    def finding(self, finding: Finding) -> tuple[bool, str]:
        """Whether the first of each pair of models explains more, beyond Monte Carlo error."""
        gains, errors = [], []
        for better, worse in finding.pairs:
            (sample, first), (_, second) = self._least_squares(better), self._least_squares(worse)
            more, influence = gain(first, second)
            gains.append(more)
            errors.append(sample.errors(influence).item())
        limit = critical_values(np.array([np.inf]), _FALSE_ALARMS).item()
        holds = all(more > limit * error for more, error in zip(gains, errors, strict=True))
        return holds, (
            f"{'Confirmed' if holds else 'NOT CONFIRMED'}: {finding.claim} (R² differs by "
            f"{min(gains):.2f} to {max(gains):.2f}, with errors up to {max(errors):.3f})."
        )

    def _compare(
        self,
        figures: Sequence[tuple[tuple[Any, ...], float, float | None, float]],
        series: Series,
        rows: Indices,
        influence: Influence,
    ) -> Iterator[Comparison]:
        """Each figure has its place, our value, the printed one, and what that was rounded to."""
        counts = series.replications
        variances = series.variances(rows, series.scores(rows, influence))
        for (place, value, published, step), ours in zip(figures, variances.T, strict=True):
            theirs, rounding = ours * counts / self._paper.replications, step**2 / 12
            both = ours + theirs
            df = float(satterthwaite(both, counts))
            published_se = z = None
            if published is not None:
                published_se = float(np.sqrt(theirs.sum() + rounding))
                z = (value - published) / max(float(np.sqrt(both.sum() + rounding)), 1e-12)
            mcse = float(np.sqrt(ours.sum()))
            yield Comparison(place, value, mcse, published, published_se, z, df)
