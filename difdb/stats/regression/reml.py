"""Variance components of nested groups, by restricted maximum likelihood (REML).

The covariance of the observations is M = V + sum over levels of sigma² Z Z', where V is diagonal
and known, and Z says which group of a level each observation is in. Each level changes M's inverse
by one term for each group (Sherman and Morrison), so no step costs more than a pass over the data.
"""

from collections.abc import Sequence

import numpy as np

from difdb.model.arrays import Floats, Indices

Levels = Sequence[Indices]
"""Each observation's group at each level, numbered from 0, with the innermost level first."""

_MOST_STEPS = 300


def group_sums(groups: Indices, values: Floats) -> Floats:
    """From [observation, column] to [group, column]."""
    return np.array([np.bincount(groups, column) for column in values.T], float).T


class NestedCovariance:
    def __init__(self, variances: Floats, levels: Levels, components: Floats) -> None:
        self._variances, self._levels = variances, levels
        self._steps: list[tuple[Indices, Floats, Floats, float]] = []
        self.log_determinant = float(np.log(variances).sum())
        self.traces = np.zeros(len(levels))
        """[level]. The trace of M⁻¹ Z Z'."""
        precision = 1 / variances  # M⁻¹ times a column of ones, for the levels so far
        for level, (groups, component) in enumerate(zip(levels, components, strict=True)):
            totals = np.bincount(groups, precision)
            shrinkage = 1 / (1 + component * totals)
            self._steps.append((groups, precision, shrinkage, component))
            self.log_determinant -= float(np.log(shrinkage).sum())
            self.traces[level] = totals @ shrinkage
            for inner, inner_groups in enumerate(levels[:level]):
                taken = np.bincount(inner_groups, precision * np.sqrt(shrinkage)[groups])
                self.traces[inner] -= component * (taken @ taken)
            precision = precision * shrinkage[groups]

    def solve(self, values: Floats) -> Floats:
        """M⁻¹ times [observation, column]."""
        solved = values / self._variances[:, None]
        for groups, precision, shrinkage, component in self._steps:
            if len(shrinkage) == len(groups):  # the same as below, but with nothing to cancel
                solved = solved * shrinkage[groups, None]
            else:
                shared = component * shrinkage[:, None] * group_sums(groups, solved)
                solved = solved - precision[:, None] * shared[groups]
        return solved


class _Likelihood:
    """The restricted log-likelihood at some values of the components."""

    def __init__(
        self, y: Floats, variances: Floats, matrix: Floats, levels: Levels, components: Floats
    ) -> None:
        self.components, self._levels = components, levels
        self._covariance = NestedCovariance(variances, levels, components)
        self._weighted = self._covariance.solve(matrix)
        information = matrix.T @ self._weighted
        self._spread = np.linalg.inv(information)
        self._residuals = self._project(y[:, None])
        determinants = self._covariance.log_determinant + np.linalg.slogdet(information)[1]
        self.value = -float(determinants + y @ self._residuals[:, 0]) / 2

    def _project(self, values: Floats) -> Floats:
        """M⁻¹ times the residuals that generalized least squares leaves of these values."""
        fitted = self._weighted @ (self._spread @ (self._weighted.T @ values))
        return np.asarray(self._covariance.solve(values) - fitted)

    def step(self) -> Floats:
        """Newton's, with the average of the observed and the expected information."""
        traces, squares, directions = self._covariance.traces.copy(), [], []
        for level, groups in enumerate(self._levels):
            sums = group_sums(groups, self._weighted)
            traces[level] -= np.sum(sums @ self._spread * sums)
            totals = np.bincount(groups, self._residuals[:, 0])
            squares.append(totals @ totals)
            directions.append(totals[groups])
        gradient, columns = np.array(squares) - traces, np.array(directions, float).T
        # The last term keeps the step finite where the residuals vanish.
        information = columns.T @ self._project(columns) + 1e-9 * np.diag(traces**2) / len(columns)
        step = np.zeros(len(gradient))
        free = (self.components > 0) | (gradient > 0)
        for _ in self._levels:
            # One that would pass 0 falls to a tenth, so that no maximum on the way is missed.
            pull = gradient[free] - information[free][:, ~free] @ step[~free]
            step[free] = np.linalg.solve(information[free][:, free], pull)
            falling = free & (step < -0.9 * self.components)
            if not (falling & (gradient <= 0)).any():
                break
            step[falling & (gradient <= 0)] = -0.9 * self.components[falling & (gradient <= 0)]
            free &= ~(falling & (gradient <= 0))
        return np.maximum(step, -0.9 * self.components)


def estimate_components(y: Floats, variances: Floats, matrix: Floats, levels: Levels) -> Floats:
    """Give sigma² for each level. `matrix` [observation, column] has full rank."""
    if not levels:
        return np.empty(0)
    y = y - matrix @ np.linalg.lstsq(matrix, y)[0]  # which changes nothing but the rounding
    start = np.full(len(levels), (y @ y / len(y) + np.median(variances)) / len(levels))
    best = _Likelihood(y, variances, matrix, levels, start)
    for _ in range(_MOST_STEPS):
        step = best.step()
        # What is small beside the variance of a whole study's mean can change no figure.
        negligible = 1e-5 / np.bincount(levels[-1], 1 / (variances + best.components[0])).max()
        if (np.abs(step) <= 1e-7 * best.components + 1e-3 * negligible).all():
            break
        for _ in range(30):
            components = best.components + step
            components[(step < 0) & (components < negligible)] = 0
            trial = _Likelihood(y, variances, matrix, levels, components)
            if trial.value >= best.value - 1e-11 * abs(best.value):
                break
            step /= 2
        else:
            break
        best = trial
    return best.components
