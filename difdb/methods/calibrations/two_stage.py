"""The two-stage likelihood-ratio test of intercepts, against which Halpin sets robust scaling."""

from dataclasses import replace

import numpy as np

from difdb.irt.fits import Fit
from difdb.methods.calibrations.nested_models import TOLERANCE, Variant
from difdb.model.arrays import Floats, Mask
from difdb.numerics.chi_square import chi_square_tail
from difdb.stats.adjustments import benjamini_hochberg

ALPHA = 0.05


def unflagged_in_two_stages(all_equal: Fit) -> Mask:
    """Give [item]: those not flagged. The groups' slopes are equal throughout.

    Each item's intercepts are tested against all others', and those not significant become anchors.
    Then every item is tested against the anchors, with Benjamini and Hochberg's adjustment.
    """
    suspects = _p_values(all_equal) <= ALPHA
    if not suspects.any():
        return np.full(len(suspects), all_equal.converged)
    ties = all_equal.ties.copy()
    ties[1, suspects, 1] = 1
    anchored = replace(all_equal, tolerance=TOLERANCE).refit(ties=ties)
    return np.asarray(~(benjamini_hochberg(_p_values(anchored)) <= ALPHA) & anchored.converged)


def _p_values(start: Fit) -> Floats:
    """Free each item's intercepts if they are equal, and make them equal if they are free."""
    p_values, fitted = np.full(start.ties.shape[1], np.nan), start.layout.fitted
    is_equal = start.ties[0, :, 1] == start.ties[1, :, 1]
    structure = start.layout.structure
    may_come_apart = is_equal[fitted].sum() < 2 or not structure.seen.all()
    for item in fitted.tolist() if start.converged else ():
        ties = start.ties.copy()
        ties[1, item, 1] = ties[0, item, 1] + is_equal[item]
        other = Variant(start, ties)
        if may_come_apart and not structure.is_linked(other.constraints):
            continue
        if other.fit.converged:
            statistic = 2 * abs(other.fit.log_posterior - start.log_posterior)
            df = abs(other.constraints.size - len(start.estimates))
            p_values[item] = chi_square_tail(statistic, float(df))
    return p_values
