"""One fit of `regress` across studies, and what must be said of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import chdtri, stdtr

from difdb.model.arrays import Floats
from difdb.model.choices import RegressionModel, Weight
from difdb.stats.influence import Influence
from difdb.stats.intervals import critical_values
from difdb.stats.regression.multilevel import LEVELS, fit_linear, fit_logistic
from difdb.summarize.notes import TYPICAL_VARIANCES, list_studies
from difdb.summarize.regression_cases import Case, name_of

MULTILEVEL_COLUMNS = (
    *("df", "p_value", "ci_low", "ci_high", "robust_se", "studies"),
    *(f"{level}_sd" for level in LEVELS),
)
STUDY_COLUMNS = ("study", "conditions", "observations", "weight")

# With no more degrees of freedom than this, the variance between studies is little but a guess.
_FEW = 3
_SHARES_TOLD = 8


class MetaRegression:
    def __init__(self, case: Case, family: RegressionModel, weight: Weight) -> None:
        self._case, self._is_linear = case, family == "linear"
        evidence, matrix, self._is_smoothed = case.evidence, case.design.matrix, False
        if self._is_linear:
            self._fit, self._is_smoothed = fit_linear(evidence, matrix, weight)
            of_value = self._fit.solver
        else:
            self._fit = fit_logistic(evidence, matrix, weight)
            rates = 1 / (1 + np.exp(-self._fit.with_random_effects()))
            of_value = self._fit.solver / (rates * (1 - rates))[:, None]
        self.coefficients = self._fit.coefficients
        self.influence = Influence(of_value, 0 * of_value)
        """On the coefficients, with the weights taken as given."""
        self._names_study = any("study" in term.factors for term in case.design.terms)
        self._studies = self._fit.levels["study"]

    def errors(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Give standard errors and degrees of freedom; NaN where the studies cannot tell them."""
        errors, df = self._fit.errors(contrasts)
        if self._studies.df or self._names_study:
            return errors, df
        is_untold = contrasts[:, self._studies.constant_terms].any(axis=1)
        return np.where(is_untold, np.nan, errors), np.where(is_untold, np.nan, df)

    @property
    def r_squared(self) -> float:
        """Of the terms alone, with each observation counting the same."""
        y = self._case.sample.y
        residuals = y - self._case.design.matrix @ self.coefficients
        total = np.sum((y - y.mean()) ** 2) or np.nan
        return float(1 - residuals @ residuals / total) if self._is_linear else np.nan

    @property
    def _robust_errors(self) -> Floats:
        """The jackknife's, over the studies."""
        shifts, count = self._fit.without_each_study - self.coefficients, len(self._case.studies)
        return np.asarray(np.sqrt(np.sum(shifts**2, axis=0) * (count - 1) / count))

    def inference(self) -> Iterator[tuple[Any, ...]]:
        """MULTILEVEL_COLUMNS for each coefficient."""
        estimates, count = self.coefficients, len(self._case.studies)
        errors, df = self.errors(np.eye(len(estimates)))
        half = critical_values(df) * errors
        p_values = 2 * stdtr(df, -np.abs(estimates / errors))
        figures = df.round(1), p_values, estimates - half, estimates + half, self._robust_errors
        spreads = np.sqrt([self._fit.components.get(level, np.nan) for level in LEVELS]).tolist()
        for row in zip(*(each.tolist() for each in figures), strict=True):
            yield *row, count, *spreads

    def study_rows(self) -> Iterator[tuple[Any, ...]]:
        evidence = self._fit.evidence
        _, first = np.unique(evidence.conditions, return_index=True)
        counts = np.bincount(evidence.studies[first]), np.bincount(evidence.studies)
        figures = (each.tolist() for each in (*counts, self._fit.study_shares()))
        return zip(self._case.studies, *figures, strict=True)

    def notes(self) -> list[str]:
        shares = sorted(self.study_rows(), key=lambda row: -row[-1])
        told = [f"{row[0]} {row[-1]:.0%}" for row in shares]
        notes = [f"shares of the weight are {list_studies(told, _SHARES_TOLD)}."]
        if self._is_smoothed:
            notes.append(TYPICAL_VARIANCES)
        if self._names_study:
            notes.append("the formula has `study`, so the errors hold for these studies alone.")
        else:
            notes += self._too_few_studies() + self._unequal_effects()
        return [f"{name_of(self._case.outcome)}: {note}" for note in notes]

    def _unequal_effects(self) -> list[str]:
        """Name the terms within studies that the studies disagree on by more than chance."""
        names, df = self._case.design.names, len(self._case.studies) - 1
        errors, _ = self._fit.errors(np.eye(len(names)))
        differs = (self._robust_errors / errors) ** 2 > chdtri(df, 0.01) / df
        unequal = [
            names[x] for x in np.flatnonzero(differs & ~self._studies.constant_terms).tolist()
        ]
        if not unequal:
            return []
        return [
            f"the effect of {', '.join(unequal)} differs between studies, which `se` does not "
            f"allow for. For other studies, use `robust_se` with {df} degrees of freedom."
        ]

    def _too_few_studies(self) -> list[str]:
        design, studies = self._case.design, self._case.studies
        _, df = self._fit.errors(np.eye(len(design.names)))
        between, alone = [], {}
        for term in design.terms:
            columns = list(term.columns)
            is_lost = np.isnan(self._fit.without_each_study[:, columns]).any(axis=1)
            if self._studies.constant_terms[columns].any() or df[columns].min() <= _FEW:
                between.append(term.name)
            elif is_lost.any():
                alone[term.name] = [studies[each] for each in np.flatnonzero(is_lost)]
        notes = []
        if between and self._studies.df <= _FEW:
            verdict = "tell it only roughly"
            if not self._studies.df:
                verdict = "cannot tell it from chance, so it has no `se`"
            notes.append(
                f"too few studies for {', '.join(between)}. The effect rests on differences "
                f"between studies, and {len(studies)} studies {verdict}."
            )
        for name, own in alone.items():
            notes.append(
                f"too few studies for {name}. Without {list_studies(own)} it could not be "
                "estimated, so nothing shows that it holds in other studies."
            )
        return notes
