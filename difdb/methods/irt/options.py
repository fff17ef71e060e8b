"""The settings of the IRT methods."""

from typing import Literal, Self

from pydantic import Field, model_validator

from difdb.errors import InputError
from difdb.methods.options import AnchorOptions, refuse_idle
from difdb.records.arrays import Integers

FEWEST_ITEMS = 3
MOST_PARAMETERS = 2_000


class IrtOptions(AnchorOptions):
    model: Literal["2pl", "1pl", "3pl", "grm"] = Field(
        default="2pl", description="The item model; grm is the graded response model."
    )
    area: Literal["unsigned", "signed"] = Field(
        default="unsigned", description="Which area between the groups' curves is the effect."
    )
    guessing: Literal["prior", "fixed"] = Field(
        default="prior",
        description="Whether the 3PL estimates each item's c under a beta prior, or fixes it.",
    )
    c: float = Field(
        default=0.2, gt=0, lt=1, description="The fixed c of the 3PL, or the mode of its prior."
    )
    prior_weight: float = Field(
        default=20.0, ge=1, le=1e6, description="How many responses the prior on c is worth."
    )

    @model_validator(mode="after")
    def _check_guessing(self) -> Self:
        for key in ("guessing", "c", "prior_weight"):
            refuse_idle(self, key, used=self.model == "3pl", needs="model is 3pl")
        refuse_idle(self, "prior_weight", used=self.guessing == "prior", needs="guessing is prior")
        return self


class LinkingOptions(IrtOptions):
    linking: Literal["mean_sigma", "stocking_lord"] = Field(
        default="mean_sigma", description="How the focal group is put on the reference scale."
    )
    linking_error: bool = Field(
        default=False,
        description="Allow for the error of the linking constants, as the published tests do not.",
    )


def check_model(options: IrtOptions, categories: Integers) -> None:
    """Raise InputError unless the model can be fitted to items with these categories."""
    if options.model != "grm" and categories.max() > 2:
        raise InputError(
            f"the {options.model} model needs right-or-wrong items, and item "
            f"{categories.argmax() + 1} has {categories.max()} categories. Set model to grm."
        )
    if len(categories) < FEWEST_ITEMS:
        raise InputError(
            f"an IRT model needs at least {FEWEST_ITEMS} items. Use mh, mantel or logistic."
        )
    if len(categories) * categories.max() > MOST_PARAMETERS:
        raise InputError(
            f"{len(categories):,} items of up to {categories.max()} categories are past the IRT "
            f"methods' limit of {MOST_PARAMETERS:,} for items times categories. Use fewer items."
        )
