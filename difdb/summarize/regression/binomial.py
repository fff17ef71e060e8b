"""Logistic regression of flags among tests."""

import warnings

import numpy as np
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.tools.sm_exceptions import PerfectSeparationWarning

from difdb.errors import InputError
from difdb.records.arrays import Floats
from difdb.summarize.observations import Influence
from difdb.summarize.regression.linear import Sample

# No estimate that is finite has a logit as uncertain as this.
_DIVERGED_LOGIT_ERROR = 100


class Logit:
    """A fit to a matrix [row, column] of full rank. Every test weighs the same."""

    def __init__(self, sample: Sample, matrix: Floats) -> None:
        scale = np.abs(matrix).max(axis=0)
        matrix = matrix / scale
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore", PerfectSeparationWarning)  # a saturated model too
            fit = GLM(sample.y, matrix, Binomial(), var_weights=sample.counts).fit()
        mean = fit.fittedvalues
        roots = matrix * np.sqrt(sample.counts * mean * (1 - mean))[:, None]
        spread = np.linalg.inv(np.linalg.qr(roots, mode="r"))
        if not fit.converged or not np.abs(matrix @ spread).max() < _DIVERGED_LOGIT_ERROR:
            raise InputError(
                "The binomial model has no finite estimates: the formula sets apart items that "
                "are always or never flagged. Drop that term, or those items with --where."
            )
        self.coefficients: Floats = fit.params / scale
        of_value = matrix @ spread @ spread.T * sample.counts[:, None] / scale
        self.influence = Influence(of_value, of_value * (sample.y - mean)[:, None])
        """On the coefficients."""
