"""Logistic regression of flags among tests."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from difdb.errors import InputError
from difdb.model.arrays import Floats
from difdb.stats.influence import Influence
from difdb.stats.regression.linear import NO_FINITE_ESTIMATES, Sample

# No estimate that is finite has a logit as uncertain as this.
_DIVERGED_LOGIT_ERROR = 100


class Logit:
    """A fit to a matrix [row, column] of full rank. Every test weighs the same."""

    def __init__(self, sample: Sample, matrix: Floats) -> None:
        # In orthonormal columns, one tolerance suits predictors on every scale.
        shares = sample.counts / sample.counts.sum()
        to_coefficients = np.linalg.inv(np.linalg.qr(matrix * np.sqrt(shares)[:, None], mode="r"))
        matrix = matrix @ to_coefficients
        estimates, converged = _maximize_likelihood(matrix, sample.y, shares)
        mean = expit(matrix @ estimates)
        roots = matrix * np.sqrt(sample.counts * np.maximum(mean * (1 - mean), 1e-30))[:, None]
        spread = np.linalg.inv(np.linalg.qr(roots, mode="r"))
        if not converged or not np.abs(matrix @ spread).max() < _DIVERGED_LOGIT_ERROR:
            raise InputError(NO_FINITE_ESTIMATES)
        self.coefficients: Floats = to_coefficients @ estimates
        of_value = matrix @ spread @ spread.T @ to_coefficients.T * sample.counts[:, None]
        self.influence = Influence(of_value, of_value * (sample.y - mean)[:, None])
        """On the coefficients."""


def _maximize_likelihood(matrix: Floats, y: Floats, shares: Floats) -> tuple[Floats, bool]:
    """Give the estimates, and whether the likelihood is level there."""

    def gradient(estimates: Floats) -> Floats:
        return np.asarray((shares * (expit(matrix @ estimates) - y)) @ matrix)

    def information(estimates: Floats) -> Floats:
        mean = expit(matrix @ estimates)
        return np.asarray(matrix.T * (shares * mean * (1 - mean)) @ matrix)

    def loss(estimates: Floats) -> float:
        logits = matrix @ estimates
        return float(shares @ (np.logaddexp(0, logits) - y * logits))

    start = np.zeros(matrix.shape[1])
    found = minimize(loss, start, jac=gradient, hess=information, method="trust-exact", tol=1e-14)
    # The solver stops once the loss is level to rounding. A Newton step gives the last digits.
    step = np.linalg.lstsq(information(found.x), gradient(found.x))[0]
    return found.x - step, bool(np.abs(step).max() < 1e-4)
