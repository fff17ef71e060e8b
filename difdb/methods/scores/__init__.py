"""Methods that work on observed scores, with their options. Their code loads on first use."""

from typing import Literal

from pydantic import Field

from difdb.methods.interface import Method
from difdb.methods.options import ScoreOptions, StrataOptions


class MantelHaenszelOptions(StrataOptions):
    correct: bool = Field(default=True, description="Apply the continuity correction.")


class LogisticOptions(ScoreOptions):
    hypothesis: Literal["both", "uniform", "nonuniform"] = Field(
        default="both", description="Test the group and its interaction with the score, or one."
    )
    test: Literal["lrt", "wald"] = Field(default="lrt", description="Likelihood ratio or Wald.")


METHODS = (
    Method(
        "mh",
        "Mantel-Haenszel chi-square, with delta and the ETS classes.",
        MantelHaenszelOptions,
        f"{__name__}.mantel_haenszel:mantel_haenszel",
    ),
    Method(
        "logistic",
        "Logistic regression on the matching score; proportional odds for ordered categories.",
        LogisticOptions,
        f"{__name__}.logistic:logistic",
        ordered=True,
        many_groups=True,
    ),
)
