"""The options that the IRT methods share."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from difdb.errors import InputError
from difdb.irt.layout import FEWEST_ITEMS, MOST_VALUES
from difdb.irt.models import (
    COMMON_SLOPE,
    DICHOTOMOUS,
    INTERCEPT_SD,
    MODEL_NAMES,
    SLOPE_SD,
    USUAL_C,
    USUAL_PRIOR_WEIGHT,
    Guessing,
)
from difdb.methods.interface import Options
from difdb.methods.options import AnchorOptions, refuse_idle
from difdb.model.arrays import Integers

_LINKING_NAMES = {
    "stocking_lord": "Stocking-Lord",
    "haebara": "Haebara",
    "mean_sigma": "mean-sigma",
    "mean_mean": "mean-mean",
}
_LINKING_SOURCES = {
    "stocking_lord": (
        "Stocking, M. L., & Lord, F. M. (1983). Developing a common metric in item response "
        "theory. Applied Psychological Measurement, 7(2), 201-210."
    ),
    "haebara": (
        "Haebara, T. (1980). Equating logistic ability scales by a weighted least squares method."
        " Japanese Psychological Research, 22(3), 144-149."
    ),
    "mean_sigma": (
        "Kolen, M. J., & Brennan, R. L. (2014). Test equating, scaling, and linking: Methods and "
        "practices (3rd ed.). Springer."
    ),
}
_LINKING_SOURCES["mean_mean"] = _LINKING_SOURCES["mean_sigma"]


class ModelOptions(Options):
    """Which item model is fitted."""

    CLASSIC: ClassVar[Mapping[str, Any]] = {"model": "2pl"}

    model: Literal["auto", "rasch", "1pl", "2pl", "3pl", "grm", "pcm", "gpcm"] = Field(
        default="auto",
        description="The item model; auto is the one that generated the data, or that they favour.",
    )
    guessing: Guessing = Field(
        default="prior",
        description="Whether the 3PL's c has a beta prior, is fixed, or is free of any prior.",
    )
    c: float = Field(
        default=USUAL_C, gt=0, lt=1, description="The fixed c of the 3PL, or the mode of its prior."
    )
    prior_weight: float = Field(
        default=USUAL_PRIOR_WEIGHT,
        ge=1,
        le=1e6,
        description="How many responses the prior on c is worth.",
    )

    @model_validator(mode="after")
    def _check_guessing(self) -> Self:
        has_c = self.model == "3pl" or (self.model == "auto" and self.guessing == "free")
        refuse_idle(self, "guessing", used=has_c, needs="model is 3pl")
        for key in ("c", "prior_weight"):
            refuse_idle(self, key, used=self.model == "3pl", needs="model is 3pl")
        refuse_idle(self, "prior_weight", used=self.guessing == "prior", needs="guessing is prior")
        refuse_idle(self, "c", used=self.guessing != "free", needs="guessing is prior or fixed")
        return self

    @property
    def has_weak_priors(self) -> bool:
        return False

    def describe_model(self) -> str:
        weight = self.prior_weight
        guessing = f"a beta({1 + weight * self.c:g}, {1 + weight * (1 - self.c):g}) prior on each c"
        if self.guessing == "fixed":
            guessing = f"c fixed at {self.c:g}"
        if self.guessing == "free":
            guessing = "no prior on c"
        if self.model == "auto":
            if self.guessing == "prior":
                guessing += ", whose mode is raised if the items share a higher c"
            return (
                "the model that generated each item or, for real responses, the one that they "
                f"favour (under the three-parameter model, with {guessing})"
            )
        return f"the {MODEL_NAMES[self.model]}" + (
            f" with {guessing}" if self.model == "3pl" else ""
        )


class IrtOptions(ModelOptions, AnchorOptions):
    """Those of a method that fits an item model and has anchors."""


class AreaOptions(IrtOptions):
    area: Literal["unsigned", "signed"] = Field(
        default="unsigned", description="Which area between the groups' curves is the effect."
    )


class LinkingOptions(AreaOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {
        "weak_priors": False,
        "linking": "mean_sigma",
        "linking_error": False,
    }

    weak_priors: bool = Field(
        default=True,
        description="Keep slopes and intercepts finite in small groups, by wide normal priors.",
    )
    linking: Literal["stocking_lord", "haebara", "mean_sigma", "mean_mean"] = Field(
        default="stocking_lord", description="How the focal group is put on the reference scale."
    )
    linking_error: bool = Field(
        default=True, description="Allow for the sampling error of the linking constants."
    )

    @property
    def has_weak_priors(self) -> bool:
        return self.weak_priors

    def sources(self) -> tuple[str, ...]:
        return (*super().sources(), _LINKING_SOURCES[self.linking])

    def describe_calibration(self) -> str:
        priors = "without priors on slopes and intercepts"
        if self.weak_priors:
            priors = (
                f"under normal priors with mean 0 and SDs of {SLOPE_SD:g} on slopes and "
                f"{INTERCEPT_SD:g} on intercepts"
            )
        linking = _LINKING_NAMES[self.linking]
        error = "whose sampling error is allowed for" if self.linking_error else "taken as exact"
        return (
            f"Each group is fitted on its own scale to {self.describe_model()}, {priors}, and "
            f"the scales are joined by {linking} linking, {error}."
        )


def check_slopes(model: str, parameters: str) -> None:
    """For a validator of options."""
    if parameters == "slopes" and model in COMMON_SLOPE:
        raise ValueError(
            f"the {model} model gives no item a slope of its own to test. "
            "Set model to 2pl, grm or gpcm, or test the intercepts"
        )


def check_model(options: ModelOptions, categories: Integers) -> None:
    """Raise InputError unless the model can be fitted to items with these categories."""
    if options.model in DICHOTOMOUS and categories.max() > 2:
        raise InputError(
            f"the {options.model} model needs dichotomous items, and item "
            f"{categories.argmax() + 1} has {categories.max()} categories. "
            "Set model to grm, pcm, gpcm or auto."
        )
    if len(categories) < FEWEST_ITEMS:
        raise InputError(
            f"an IRT model needs at least {FEWEST_ITEMS} items. Use mh, mantel or logistic."
        )
    if len(categories) * categories.max() > MOST_VALUES:
        raise InputError(
            f"{len(categories):,} items of up to {categories.max()} categories are past the IRT "
            f"methods' limit of {MOST_VALUES:,} for items times categories. Use fewer items."
        )
