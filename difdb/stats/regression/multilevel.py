"""The multilevel model of meta-analysis, which metafor's `rma.mv` fits.

    observation = terms + study's effect + condition's effect + items' effect + Monte Carlo error

The effects are random, and their variances are estimated by REML. The Monte Carlo variance is
known. Items have an effect only where a condition has several observations.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from difdb.errors import InputError
from difdb.model.arrays import Floats, Indices, Mask
from difdb.model.choices import Weight
from difdb.stats.intervals import critical_values
from difdb.stats.regression.linear import NO_FINITE_ESTIMATES
from difdb.stats.regression.reml import NestedCovariance, estimate_components, group_sums

LEVELS = ("study", "condition", "item")

# A bias of this share of the interval's half-width would bring its coverage down to 92%.
_TOLERATED_BIAS = 1 / 4
_BEYOND_CHANCE = 3  # standard errors
_LARGEST_LOGIT = 25


@dataclass(frozen=True, eq=False)
class Evidence:
    """What studies found. Each array is [observation]."""

    values: Floats
    variances: Floats
    """Of the Monte Carlo error; NaN where it is not known."""
    counts: Floats
    """The tests or estimates behind the value."""
    studies: Indices
    conditions: Indices
    """These two number their groups from 0, without gaps."""

    @cached_property
    def typical_variances(self) -> Floats:
        """What each observation's variance would be if all tests varied alike."""
        known = ~np.isnan(self.variances) & (self.counts > 1)
        of_one_test = np.sum(self.variances[known] * self.counts[known]) / max(known.sum(), 1)
        return np.asarray((of_one_test or np.var(self.values) or 1.0) / self.counts)

    @property
    def usable_variances(self) -> Floats:
        """One of 0 would take all the weight, and becomes that of a single test gone otherwise."""
        least = np.minimum(self.typical_variances, 1 / self.counts**2)
        known = np.where(self.variances > 0, self.variances, least)
        return np.where(np.isnan(self.variances), self.typical_variances, known)

    def fixed_weights(self, weight: Weight) -> Floats | None:
        """None leaves the weights to the model."""
        if weight == "tests":
            return self.counts
        if weight not in ("conditions", "studies"):
            return None
        shares = self.counts / np.bincount(self.conditions, self.counts)[self.conditions]
        if weight == "studies":
            shares /= np.bincount(self.studies, shares)[self.studies]
        return np.asarray(shares)


class Level(NamedTuple):
    groups: Indices
    df: int
    """How many contrasts of its groups the terms leave, to tell its variance from."""
    constant_terms: Mask
    """[column]. Those that do not vary within any of its groups."""


def _levels(evidence: Evidence, matrix: Floats) -> dict[str, Level]:
    """Give the levels whose variances the data can tell, outermost first. Studies are always in."""
    scaled = matrix / np.linalg.norm(matrix, axis=0)
    levels, spent = {}, 0
    nesting = evidence.studies, evidence.conditions, np.arange(len(matrix))
    for name, groups in zip(LEVELS, nesting, strict=True):
        sizes = np.bincount(groups)
        within = scaled - (group_sums(groups, scaled) / sizes[:, None])[groups]
        varies = np.abs(within).max(axis=0) > 1e-10
        rank = int(np.linalg.matrix_rank(within[:, varies], tol=1e-9)) if varies.any() else 0
        left = len(sizes) - (matrix.shape[1] - rank)
        if left > spent or name == "study":
            levels[name] = Level(groups, left - spent, ~varies)
        spent = left
        if len(sizes) == len(matrix):
            break
    return levels


class Multilevel:
    """A fit to a matrix [observation, column] of full rank.

    Without `weights`, each observation weighs by its precision under the model.
    """

    def __init__(
        self, evidence: Evidence, variances: Floats, matrix: Floats, weights: Floats | None = None
    ) -> None:
        self.evidence, self._variances, self._matrix = evidence, variances, matrix
        self._weights = weights
        self.levels = _levels(evidence, matrix)
        names = [name for name, level in reversed(self.levels.items()) if level.df > 0]
        self._nesting = [self.levels[name].groups for name in names]
        # In orthonormal columns, predictors on any scale are alike to the solver.
        self._basis, self._triangle = np.linalg.qr(matrix)
        self._components = estimate_components(
            evidence.values, variances, self._basis, self._nesting
        )
        self.components = dict(zip(names, self._components.tolist(), strict=True))
        """The variance of each level that the data can tell."""
        self.solver = self._solver(variances)
        """[observation, column]. Each coefficient is a weighted sum of the values."""
        self.coefficients: Floats = evidence.values @ self.solver

    def _weigh(self, columns: Floats, variances: Floats) -> Floats:
        if self._weights is not None:
            return np.asarray(columns * self._weights[:, None])
        return NestedCovariance(variances, self._nesting, self._components).solve(columns)

    def _solver(self, variances: Floats) -> Floats:
        weighted = self._weigh(self._basis, variances)
        return np.linalg.solve(weighted.T @ self._basis @ self._triangle, weighted.T).T

    def _spread(self, name: str, solver: Floats) -> Floats:
        """What a variance of 1 at a level adds to that of each weighted sum."""
        return np.asarray(np.sum(group_sums(self.levels[name].groups, solver) ** 2, axis=0))

    def errors(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Give the standard errors of [contrast, column], and their degrees of freedom.

        A term that is constant within studies has the degrees of freedom that the studies leave.
        Another has Satterthwaite's, by the shares that the levels have in its variance, and comes
        down to the studies' as more of it lies between them.
        """
        solver = self.solver @ contrasts.T
        noise = self._variances @ solver**2
        parts = {name: x * self._spread(name, solver) for name, x in self.components.items()}
        errors = np.sqrt(noise + sum(parts.values()))
        if "study" in parts:  # few studies often estimate their variance as 0, which it is not
            of_one = self._variances + sum(self.components.values()) - self.components["study"]
            unseen = np.median(1 / np.bincount(self.evidence.studies, 1 / of_one))
            parts["study"] = np.maximum(parts["study"], unseen * self._spread("study", solver))
        df: Floats = np.full(len(contrasts), np.inf)
        if parts:
            parts[next(iter(parts))] += noise
            inverse = sum(part**2 / self.levels[name].df for name, part in parts.items())
            with np.errstate(divide="ignore", invalid="ignore"):
                df = np.asarray(sum(parts.values()) ** 2 / inverse)
        if "study" in parts:
            studies = self.levels["study"]
            sums, sizes = group_sums(studies.groups, solver), np.bincount(studies.groups)
            between = (1 / sizes) @ sums**2 / np.sum(solver**2, axis=0).clip(1e-300)
            df = np.minimum(df, studies.df / (between**2).clip(1e-12))
            df = np.where(contrasts[:, studies.constant_terms].any(axis=1), studies.df, df)
        return errors, df

    def study_shares(self) -> Floats:
        """[study]. Its share of the weight, as in a mean without predictors."""
        weights = self._weigh(np.ones((len(self._matrix), 1)), self._variances)[:, 0]
        return np.asarray(np.bincount(self.evidence.studies, weights) / weights.sum())

    @cached_property
    def without_each_study(self) -> Floats:
        """[study, column]. The coefficients of the other studies; NaN for one that they lack."""
        weighted, studies = self._weigh(self._basis, self._variances), self.evidence.studies
        residuals = self.evidence.values - self._matrix @ self.coefficients
        scores = group_sums(studies, weighted * residuals[:, None])
        root = np.linalg.inv(np.linalg.cholesky(weighted.T @ self._basis)).T
        to_coefficients = np.linalg.solve(self._triangle, root)
        lengths = np.linalg.norm(to_coefficients, axis=1)
        found = []
        members = np.split(np.argsort(studies), np.bincount(studies).cumsum()[:-1])
        for rows, score in zip(members, scores, strict=True):
            own = root.T @ weighted[rows].T @ self._basis[rows] @ root
            shares, directions = np.linalg.eigh(own)
            is_told, effects = shares < 1 - 1e-8, to_coefficients @ directions
            pulls = (score @ root @ directions)[is_told] / (1 - shares[is_told])
            is_lost = (np.abs(effects[:, ~is_told]) > 1e-6 * lengths[:, None]).any(axis=1)
            found.append(np.where(is_lost, np.nan, self.coefficients - effects[:, is_told] @ pulls))
        return np.array(found)

    def with_random_effects(self) -> Floats:
        """[observation]. The fitted values plus the estimated effects of their groups."""
        covariance = NestedCovariance(self._variances, self._nesting, self._components)
        residuals = self.evidence.values - self._matrix @ self.coefficients
        noise = self._variances * covariance.solve(residuals[:, None])[:, 0]
        return np.asarray(self.evidence.values - noise)

    def is_biased_by_its_weights(self) -> bool:
        """Whether weights that do not depend on the values would move a coefficient by much.

        Other weights always move it a little, so the shift must also be beyond chance.
        """
        change = self._solver(self.evidence.typical_variances) - self.solver
        shifts = np.abs(self.evidence.values @ change)
        parts = [x * self._spread(name, change) for name, x in self.components.items()]
        is_real = shifts > _BEYOND_CHANCE * np.sqrt(self._variances @ change**2 + sum(parts))
        if not is_real.any():
            return False
        errors, df = self.errors(np.eye(len(shifts)))
        return bool((is_real & (shifts > _TOLERATED_BIAS * critical_values(df) * errors)).any())


def fit_linear(evidence: Evidence, matrix: Floats, weight: Weight) -> tuple[Multilevel, bool]:
    """Give the fit, and whether typical variances stand in for the observations' own.

    A rate near 0 that came out too low has too small a variance as well, and so too much weight.
    Where the conditions hardly differ, that would pull the estimate towards 0.
    """
    weights = evidence.fixed_weights(weight)
    fit = Multilevel(evidence, evidence.usable_variances, matrix, weights)
    if weights is None and fit.is_biased_by_its_weights():
        return Multilevel(evidence, evidence.typical_variances, matrix), True
    return fit, False


def fit_logistic(evidence: Evidence, matrix: Floats, weight: Weight) -> Multilevel:
    """Fit the model to the logits of rates, by penalized quasi-likelihood.

    The logit is made linear about the last fit, so rates of 0 and 1 need no correction.
    """
    rates, counts, weights = evidence.values, evidence.counts, evidence.fixed_weights(weight)
    logits = np.log((rates * counts + 0.5) / ((1 - rates) * counts + 0.5))
    for _ in range(200):
        expected = 1 / (1 + np.exp(-logits))
        slopes = expected * (1 - expected)
        linear = replace(evidence, values=logits + (rates - expected) / slopes)
        fit = Multilevel(linear, 1 / (counts * slopes), matrix, weights)
        before, logits = logits, fit.with_random_effects()
        if np.abs(logits).max() > _LARGEST_LOGIT:
            break
        if np.abs(logits - before).max() < 1e-6:
            return fit
    raise InputError(NO_FINITE_ESTIMATES)
