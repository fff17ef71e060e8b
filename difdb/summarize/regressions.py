"""The answers of `regress`: one fit for each analysis and alpha."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from difdb.errors import InputError, suggest
from difdb.model.arrays import Floats
from difdb.model.choices import RegressionModel, RegressionView, Weight
from difdb.model.levels import as_number
from difdb.model.published import Outcome
from difdb.model.table import Table, nan_to_none
from difdb.stats.influence import Influence
from difdb.stats.intervals import critical_values
from difdb.stats.regression import variance
from difdb.stats.regression.linear import LeastSquares
from difdb.summarize.filters import parse_filters, tidy
from difdb.summarize.meta_regression import MULTILEVEL_COLUMNS, STUDY_COLUMNS, MetaRegression
from difdb.summarize.notes import at_most_a_screenful, list_studies
from difdb.summarize.regression_cases import Case, Cases, name_of

if TYPE_CHECKING:
    from difdb.stats.regression.binomial import Logit

DESCRIPTIVE_VIEWS = ("shares", "subsets", "correlations")
"""These describe the observations by least squares, also across studies."""

_TableRows = Iterator[tuple[Any, ...]]

_COEFFICIENT_COLUMNS = (
    *("term", "estimate", "se", "mcse"),
    *("observations", "r_squared", "r_squared_mcse"),
)


@dataclass(frozen=True)
class Fitting:
    family: RegressionModel
    weight: Weight
    fixed: bool
    """Across studies, allow for nothing but the Monte Carlo error."""
    levels: Mapping[str, Sequence[Any]]
    """The factors' levels in the order of the designs."""


class Regression:
    def __init__(self, sets: Sequence[Cases], order: Sequence[str], fitting: Fitting) -> None:
        """`order` has the labels of the analyses."""
        self._sets, self._fitting = sets, fitting
        self._cases: list[Case] = []
        self._failures: list[tuple[Outcome, InputError]] = []
        self._notes = [note for each in sets for note in each.notes]
        study_effects = fitting.fixed and fitting.family == "binomial"
        for each in sets:
            for outcome, case in each.build(fitting.levels, study_effects=study_effects):
                if isinstance(case, Case):
                    self._cases.append(case)
                else:
                    self._failures.append((outcome, case))
        if len(sets) > 1:
            self._cases.sort(key=lambda case: order.index(case.outcome.label))
        self._any_across = any(map(self._is_across, self._cases))

    def _is_across(self, case: Case) -> bool:
        return len(case.studies) > 1 and not self._fitting.fixed

    def table(self, outcome: str, show: RegressionView, at: Sequence[str]) -> Table:
        """Give one view of the fits, or with `at` their predictions there."""
        columns, rows_of = self._view(outcome, "at" if at else show, at)
        # Where `kind` is a predictor, each row has its own.
        heading = ["analysis", "alpha"] if "kind" in columns else ["analysis", "alpha", "kind"]
        rows, fitted = [], []
        for case in self._cases:
            head = (case.outcome.label, case.outcome.alpha, case.kind)[: len(heading)]
            try:
                own = [nan_to_none(row) for row in rows_of(case)]
            except InputError as error:
                self._failures.append((case.outcome, error))
                continue
            rows += [(*head, *row, *[None] * (len(columns) - len(row))) for row in own]
            fitted.append(case)
            if empty := ", ".join(case.design.empty_terms):
                self._notes.append(f"{name_of(case.outcome)}: {empty} has one value, so no term.")
        if self._failures and not fitted:
            raise self._failures[0][1]
        failures = [f"{name_of(outcome)} has no fit. {error}" for outcome, error in self._failures]
        notes = [*failures, *self._scope(fitted, show), *dict.fromkeys(self._notes)]
        return Table((*heading, *columns), rows, tuple(at_most_a_screenful(notes)))

    def _view(
        self, outcome: str, view: str, at: Sequence[str]
    ) -> tuple[Sequence[str], Callable[[Case], _TableRows]]:
        variables = list(dict.fromkeys(x for case in self._cases for x in case.model.variables))
        placing = list(dict.fromkeys(["study", "condition_id", "item", *variables]))
        coefficients, predictions = list(_COEFFICIENT_COLUMNS), ["fitted", "mcse"]
        if self._any_across:
            coefficients += MULTILEVEL_COLUMNS
            predictions += ["se", "ci_low", "ci_high"]
        views: dict[str, tuple[Sequence[str], Callable[[Case], _TableRows]]] = {
            "coefficients": (coefficients, self._coefficients),
            "shares": (variance.SHARE_COLUMNS, self._shares),
            "subsets": (
                variance.SUBSET_COLUMNS,
                lambda x: variance.best_subsets(x.sample, x.design),
            ),
            "correlations": (("x", "y", "r", "mcse"), self._correlations),
            "fitted": (
                _beside(placing, [outcome, "tests", "fitted"]),
                lambda x: self._fitted(x, placing),
            ),
            "studies": (STUDY_COLUMNS, self._studies),
            "at": (_beside(variables, predictions), lambda x: self._predictions(x, variables, at)),
        }
        return views[view]

    def _scope(self, cases: Sequence[Case], show: RegressionView) -> list[str]:
        """Say which studies each fit is over, if there are several, and how."""
        if len({study for case in cases for study in case.studies}) < 2:
            return []
        fits = defaultdict(list)
        for case in cases:
            counts = Counter(case.columns["study"])
            studies = list_studies([f"{study} ({count:,})" for study, count in counts.items()], 8)
            fits[studies].append(name_of(case.outcome))
        notes = [f"{', '.join(names)}: fitted to observations of {x}." for x, names in fits.items()]
        if self._any_across and show in DESCRIPTIVE_VIEWS:
            notes.append(
                "These figures describe the observations of these studies. They allow for no "
                "variation between studies, and so have no tests."
            )
        elif self._any_across:
            notes.append(
                "Across studies, `se` allows for variation between studies and between conditions; "
                "`mcse` is the Monte Carlo error alone."
            )
        return notes

    def _fit(self, case: Case) -> "LeastSquares | Logit | MetaRegression":
        family, weight = self._fitting.family, self._fitting.weight
        if self._is_across(case):
            fit = MetaRegression(case, family, weight)
            self._notes += fit.notes()
            return fit
        if weight != "auto":
            self._notes.append(f"{name_of(case.outcome)} has one study, so --weight does nothing.")
        if family == "linear":
            return LeastSquares(case.sample, case.design.matrix)
        from difdb.stats.regression.binomial import Logit

        return Logit(case.sample, case.design.matrix)

    def _coefficients(self, case: Case) -> _TableRows:
        fit, count = self._fit(case), len(case.design.names)
        errors = mcse = case.sample.errors(fit.influence)
        rest: list[tuple[Any, ...]] = [()] * count
        if isinstance(fit, LeastSquares):
            errors = fit.standard_errors
            rest = [(fit.r_squared, case.sample.errors(fit.r_squared_influence).item())] * count
        elif isinstance(fit, MetaRegression):
            errors, _ = fit.errors(np.eye(count))
            rest = [(fit.r_squared, None, *row) for row in fit.inference()]
        figures = (each.tolist() for each in (fit.coefficients, errors, mcse))
        for *row, more in zip(case.design.names, *figures, rest, strict=True):
            yield *row, len(case.sample.rows), *more

    def _shares(self, case: Case) -> _TableRows:
        for row in variance.shares(case.sample, case.design):
            yield row[:-2] if self._is_across(case) else row  # without the F test

    def _studies(self, case: Case) -> _TableRows:
        if isinstance(fit := self._fit(case), MetaRegression):
            return fit.study_rows()
        conditions = len(set(case.columns["condition_id"]))
        return iter([(case.studies[0], conditions, len(case.sample.rows), 1.0)])

    def _as_outcome(self, linear: Floats) -> Floats:
        return linear if self._fitting.family == "linear" else np.asarray(expit(linear))

    def _fitted(self, case: Case, placing: Sequence[str]) -> _TableRows:
        fitted = self._as_outcome(case.design.matrix @ self._fit(case).coefficients)
        counts = case.sample.counts.round().astype(int)
        figures = (each.tolist() for each in (case.sample.y, counts, fitted))
        places = (case.columns.get(name, [None] * len(fitted)) for name in placing)
        yield from zip(*places, *figures, strict=True)

    def _predictions(self, case: Case, variables: Sequence[str], at: Sequence[str]) -> _TableRows:
        points = [point for text in at for point in _points(text, case, variables)]
        frame = {name: [point[name] for point in points] for name in case.model.variables}
        matrix = case.design.matrix_at(frame or {"": [0] * len(points)})
        fit = self._fit(case)
        linear = matrix @ fit.coefficients
        fitted = self._as_outcome(linear)
        slopes = 1 if self._fitting.family == "linear" else fitted * (1 - fitted)
        mcse = case.sample.errors(Influence(*(each @ matrix.T for each in fit.influence)))
        figures = [fitted, slopes * mcse]
        if isinstance(fit, MetaRegression):
            errors, df = fit.errors(matrix)
            half = critical_values(df) * errors
            figures += [slopes * errors, *map(self._as_outcome, (linear - half, linear + half))]
        for point, *row in zip(points, *(each.tolist() for each in figures), strict=True):
            yield *map(point.get, variables), *row

    def _correlations(self, case: Case) -> _TableRows:
        sample, design, name = case.sample, case.design, case.outcome.name
        predictors = [
            (each, design.matrix[:, column])
            for column, each in enumerate(design.names)
            if column not in design.intercept
        ]
        [cases] = self._sets
        for other in (each for each in self._cases if each is not case):
            if len(rows := np.intersect1d(sample.rows, other.sample.rows)) > 1:
                own, theirs = cases.sample(case.outcome, rows), cases.sample(other.outcome, rows)
                label = f"{name} of {name_of(other.outcome)}"
                yield name, label, *variance.correlation(own, theirs.y, theirs)
        for predictor, values in predictors:
            yield name, predictor, *variance.correlation(sample, values, None)
        for index, (first, x) in enumerate(predictors):
            for second, y in predictors[index + 1 :]:
                [[xx, xy], [_, yy]] = np.cov(x, y, aweights=sample.weights).tolist()
                yield first, second, round(xy / np.sqrt(xx * yy).item(), 14) + 0.0, None


def _beside(predictors: Sequence[str], figures: Sequence[str]) -> list[str]:
    """Name the columns of a view. A factor that is named like a figure gets a prefix."""
    return [*(f"factor_{name}" if name in figures else name for name in predictors), *figures]


def _points(text: str, case: Case, variables: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Read `n in (100, 200) and p_difference = 0.1` as every combination of those values."""
    filters = parse_filters(text, "--at")
    given = {each.column: each.values for each in filters}
    if any(x.sign != "in" for x in filters) or sorted(x.column for x in filters) != sorted(
        variables
    ):
        example = " and ".join(f"{name} = ..." for name in variables)
        raise InputError(f'--at {text!r} must give each predictor once. Write "{example}".')
    axes: dict[str, list[Any]] = {}
    for name in case.model.variables:
        found = dict.fromkeys(case.columns[name])
        labels = list(map(str, found)) if any(isinstance(each, str) for each in found) else None
        axes[name] = [value if labels else tidy(as_number(value)) for value in given[name]]
        for value in given[name]:
            if value not in labels if labels else as_number(value) is None:
                advice = suggest(value, labels) if labels else "Give a number."
                raise InputError(f"--at: {name} has no value {value!r}. {advice}")
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
