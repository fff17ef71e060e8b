"""What `auto` fits where the design does not say: the families, and the prior on c."""

import math

import numpy as np

from difdb.irt.fits import Fit
from difdb.irt.fitting import fit_layout
from difdb.irt.layout import lay_out
from difdb.irt.models import USUAL_C, IrtModel
from difdb.irt.screening import Screened
from difdb.model.arrays import Floats
from difdb.numerics.chi_square import chi_square_tail

_TOLERANCE = 1e-3
_ALPHA = 0.05
_HIGHEST_MODE = 0.5
# While models are compared, each c must be free to come near 0. This prior only keeps it above.
_FAINT_MODE, _FAINT_WEIGHT = 0.05, 1.0


def prior_mode(screened: Screened, weights: Floats | None, families: tuple[str, ...]) -> float:
    """Give the usual mode, or a higher one where all items are easy to guess, as true or false is.

    A c that the prior holds too low passes for DIF under impact. One held too high does little
    harm, since hard items soon show that they cannot be guessed.
    """
    weight = _FAINT_WEIGHT / families.count("3pl")
    model = IrtModel(families, prior_weight=weight, weak_priors=True, common_c=True)
    found = _fit_without_dif(screened, weights, model)
    if not found.converged:
        return USUAL_C
    common_c = round(float(np.nanmax(found.c)), 1)
    return min(max(common_c, USUAL_C), _HIGHEST_MODE)


def favoured_families(screened: Screened, weights: Floats | None) -> tuple[str, ...]:
    """Choose one family for the polytomous items, and then one for the dichotomous.

    The two polytomous models have equally many parameters, so the likelier one wins. The 3PL wins
    by a test: BIC would keep the 2PL at sizes where its misfit passes for DIF. The 1PL is no
    candidate, since it cannot show a difference in slope.
    """
    polytomous = screened.counts.any(axis=0).sum(axis=1) > 2

    def families(dichotomous_family: str, polytomous_family: str) -> tuple[str, ...]:
        return tuple(np.where(polytomous, polytomous_family, dichotomous_family).tolist())

    def log_likelihood(dichotomous_family: str, polytomous_family: str) -> float:
        candidate = families(dichotomous_family, polytomous_family)
        model = IrtModel(candidate, _FAINT_MODE, prior_weight=_FAINT_WEIGHT, weak_priors=True)
        found = _fit_without_dif(screened, weights, model)
        return found.log_likelihood if found.converged else -math.inf

    ordered, best = "grm", log_likelihood("2pl", "grm")
    if polytomous.any():
        partial_credit = log_likelihood("2pl", "gpcm")
        if partial_credit > best:
            ordered, best = "gpcm", partial_credit
    if asymptotes := int(np.count_nonzero(~polytomous[screened.varying])):
        gain = log_likelihood("3pl", ordered) - best
        if gain > 0 and (gain == math.inf or boundary_tail(2 * gain, asymptotes) <= _ALPHA):
            return families("3pl", ordered)
    return families("2pl", ordered)


def boundary_tail(statistic: float, count: int) -> float:
    """The likelihood ratio's tail when each of `count` parameters is 0 and cannot be less.

    Each estimate leaves 0 half of the time, and only then adds a degree of freedom.
    """
    tail = 0.0
    for df in range(1, count + 1):
        tail += math.comb(count, df) / 2**count * chi_square_tail(statistic, float(df))
    return tail


def _fit_without_dif(screened: Screened, weights: Floats | None, model: IrtModel) -> Fit:
    return fit_layout(lay_out(screened, model, weights=weights), tolerance=_TOLERANCE)
