"""The item models."""

from dataclasses import dataclass
from typing import Literal

USUAL_C, USUAL_PRIOR_WEIGHT = 0.2, 20.0
SLOPE_SD, INTERCEPT_SD = 3.0, 5.0  # of the weak priors

MODEL_NAMES = {
    "rasch": "Rasch model",
    "1pl": "one-parameter logistic model",
    "2pl": "two-parameter logistic model",
    "3pl": "three-parameter logistic model",
    "grm": "graded response model",
    "pcm": "partial credit model",
    "gpcm": "generalized partial credit model",
}
DICHOTOMOUS = ("rasch", "1pl", "2pl", "3pl")
PARTIAL_CREDIT = ("pcm", "gpcm")
UNIT_SLOPE = ("rasch", "pcm")
COMMON_SLOPE = ("1pl", *UNIT_SLOPE)

Guessing = Literal["prior", "fixed", "free"]


@dataclass(frozen=True)
class IrtModel:
    """Step k of an item has the logit a theta + d_k.

    That is the logit of category k or higher, above any asymptote c; or, for a partial credit
    item, of category k against k - 1.
    """

    families: tuple[str, ...]
    """[item]. Keys of MODEL_NAMES. The 1pl items share one slope."""
    c: float = USUAL_C
    """The c of every 3PL item, the mode of its prior, or its starting value."""
    guessing: Guessing = "prior"
    prior_weight: float = USUAL_PRIOR_WEIGHT
    """How many responses the prior on each c is worth."""
    weak_priors: bool = False
    """Whether each slope and intercept has a wide normal prior, with mean 0."""
    common_c: bool = False
    """Whether the 3PL items share one c."""

    @property
    def common_slope(self) -> bool:
        """Whether no item has a slope of its own."""
        return set(self.families) <= set(COMMON_SLOPE)
