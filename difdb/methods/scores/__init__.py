"""Methods that work on observed scores, with their options. Their code loads on first use."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from difdb.errors import InputError
from difdb.methods.interface import Method
from difdb.methods.options import AnchorOptions, ScoreOptions, StrataOptions, refuse_idle
from difdb.records.arrays import Integers


class MantelHaenszelOptions(StrataOptions):
    correct: bool = Field(default=True, description="Apply the continuity correction.")


class LogisticOptions(ScoreOptions):
    hypothesis: Literal["both", "uniform", "nonuniform"] = Field(
        default="both", description="Test the group and its interaction with the score, or one."
    )
    test: Literal["lrt", "wald"] = Field(default="lrt", description="Likelihood ratio or Wald.")


class StandardizationOptions(StrataOptions):
    weights: Literal["focal", "reference", "total"] = Field(
        default="focal", description="Whose counts weigh the strata."
    )


class BreslowDayOptions(StrataOptions):
    variant: Literal["plain", "tarone", "trend"] = Field(
        default="plain", description="As published, with Tarone's correction, or for a trend."
    )


class SibtestOptions(ScoreOptions):
    match: Literal["rest", "block"] = Field(
        default="rest", description="All other anchors, or the others in the item's own block."
    )
    min_cell: int = Field(
        default=2, ge=2, le=10**9, description="The fewest persons of each group at a score in use."
    )
    cells: Literal["all", "varying"] = Field(
        default="all",
        description="With varying, use only scores at which each group's responses differ.",
    )
    correct: bool = Field(default=True, description="Apply the regression correction.")
    guessing: float = Field(
        default=0.0, ge=0, lt=1, description="The chance of guessing right, to correct for."
    )

    @property
    def leaves_item_out(self) -> bool:
        return True


def _check_guessing(options: SibtestOptions, categories: Integers) -> None:
    if options.guessing and categories.max() > 2:
        raise InputError("guessing is for tests of right-or-wrong items only. Remove it.")


class DeltaPlotOptions(AnchorOptions):
    threshold: Annotated[float, Field(gt=0)] | Literal["normal"] = Field(
        default=1.5,
        description="The distance that flags an item; normal takes it from the distances' spread.",
    )
    threshold_alpha: float = Field(
        default=0.05, gt=0, lt=1, description="The level of the normal threshold."
    )

    @model_validator(mode="after")
    def _check_threshold(self) -> Self:
        normal = self.threshold == "normal"
        refuse_idle(self, "threshold_alpha", used=normal, needs="threshold is normal")
        refuse_idle(self, "purify_alpha", used=False, needs="the method has a p-value")
        return self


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
        terms=lambda groups, levels, categories: categories - 1 + levels + 2 * (groups - 1),
    ),
    Method(
        "standardization",
        "The weighted difference in proportions right, P-DIF.",
        StandardizationOptions,
        f"{__name__}.mean_differences:standardization",
    ),
    Method(
        "breslow_day",
        "Whether the odds ratio differs between strata: non-uniform DIF.",
        BreslowDayOptions,
        f"{__name__}.breslow_day:breslow_day",
    ),
    Method(
        "sibtest",
        "Shealy and Stout's regression-corrected difference in item means.",
        SibtestOptions,
        f"{__name__}.sibtest:sibtest",
        ordered=True,
        check=_check_guessing,
    ),
    Method(
        "crossing_sibtest",
        "SIBTEST on each side of the score where the groups cross, with Chalmers's chi-square.",
        SibtestOptions,
        f"{__name__}.sibtest:crossing_sibtest",
        ordered=True,
        check=_check_guessing,
    ),
    Method(
        "delta_plot",
        "Angoff's distance from the major axis of the groups' item difficulties.",
        DeltaPlotOptions,
        f"{__name__}.delta_plot:delta_plot",
        has_p_value=False,
    ),
    Method(
        "mantel",
        "Mantel's test for ordered categories, with the standardized mean difference.",
        StrataOptions,
        f"{__name__}.mean_differences:mantel",
        ordered=True,
    ),
    Method(
        "gmh",
        "Generalized Mantel-Haenszel chi-square, for any categories and groups.",
        StrataOptions,
        f"{__name__}.generalized:generalized_mantel_haenszel",
        ordered=True,
        many_groups=True,
        terms=lambda groups, levels, categories: (groups - 1) * (categories - 1),
    ),
    Method(
        "liu_agresti",
        "The common cumulative odds ratio for ordered categories.",
        StrataOptions,
        f"{__name__}.liu_agresti:liu_agresti",
        ordered=True,
    ),
)
