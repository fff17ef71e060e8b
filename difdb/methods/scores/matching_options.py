"""The options that say how persons are matched."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from difdb.methods.options import AnchorOptions, refuse_idle
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets


class ScoreOptions(AnchorOptions):
    """How a matching score is made of the anchors."""

    CLASSIC: ClassVar[Mapping[str, Any]] = {"missing": "exclude"}
    USES_STRATA: ClassVar[bool] = True
    """False for a regression, which needs one scale for all booklets and no rounded criterion."""

    match: Literal["total", "rest", "block"] = Field(
        default="total",
        description="The score with the studied item, without it, or within the item's own block.",
    )
    sample: Literal["all", "low", "high"] = Field(
        default="all", description="Everyone, those below the mean matching score, or the others."
    )
    stratify_by: str = Field(
        default="", description="A covariate, or a response file's column, to match on too."
    )
    match_on: str = Field(
        default="",
        description="A covariate, or a response file's column, to match on in place of the items.",
    )
    missing: Literal["estimate", "exclude", "zero"] = Field(
        default="estimate",
        description="For a person who skipped matching items: estimate the score, leave the person "
        "out, or score the skipped items as 0.",
    )

    @model_validator(mode="after")
    def _check_criterion(self) -> Self:
        for key in ("match", "subtest", "purify", "true_anchors", "anchor_selection"):
            refuse_idle(self, key, used=not self.match_on, needs="match_on is left out")
        return self

    @property
    def leaves_item_out(self) -> bool:
        return self.match == "rest"

    @property
    def takes_list(self) -> bool:
        """Whether the method gives the same on a ScoreList as on a ScoreTable."""
        return self.sample == "all" and not self.match_on

    @property
    def needs_list(self) -> bool:
        return False

    def abilities(self, data: DataSets, anchors: Mask) -> Floats | None:
        """[data set, item, person]. What persons are matched on, if that is no observed score."""
        return None

    def describe_score(self) -> str:
        return "the rest score" if self.leaves_item_out else "the total score"

    def describe_matching(self) -> str:
        """A sentence on the matching score, and one on missing responses."""
        if self.match_on:
            return f"Persons are matched on {self.match_on}{self._describe_strata()}."
        score = self.describe_score()
        if self.match == "block":
            score += " of the item's block"
        score += self._describe_anchors()
        missing = {
            "estimate": "Any skipped item counts in the score with its Rasch expectation.",
            "exclude": "A person who skipped a matching item is left out.",
            "zero": "A skipped item is scored 0.",
        }
        return f"Persons are matched on {score}{self._describe_strata()}. {missing[self.missing]}"

    def describe_anchors(self) -> list[str]:
        return self.describe_selection()  # the rest is in the sentence on the matching score

    def _describe_anchors(self) -> str:
        words = ""
        if chosen := self.anchors or self.subtest:
            words += f" over the anchors ({', '.join(map(str, chosen))})"
        if self.true_anchors:
            words += (
                " that truly have no DIF" if chosen else " over the items that truly have no DIF"
            )
        if self.selects_anchors:
            words += " over the selected anchors"
        if self.purify:
            words += f", {self.describe_purification()}"
        return words

    def _describe_strata(self) -> str:
        words = f", within {self.stratify_by}" if self.stratify_by else ""
        if self.sample != "all":
            side = "below" if self.sample == "low" else "at or above"
            words += f", in the {self.sample} half of the sample ({side} the mean matching score)"
        return words


class StrataOptions(ScoreOptions):
    """How matching scores are joined into strata."""

    strata: Literal["thin", "equal_width", "equal_count", "min_cell"] = Field(
        default="thin", description="One stratum for each score, or a way to join scores."
    )
    strata_count: int = Field(
        default=5, ge=1, le=10_000, description="How many strata of equal width or count."
    )
    strata_min_cell: int = Field(
        default=1,
        ge=1,
        le=10**9,
        description="The fewest persons in each group-by-response cell of a min_cell stratum.",
    )

    @model_validator(mode="after")
    def _check_strata(self) -> Self:
        equal = self.strata.startswith("equal")
        refuse_idle(self, "strata_count", used=equal, needs="strata is equal_width or equal_count")
        refuse_idle(
            self, "strata_min_cell", used=self.strata == "min_cell", needs="strata is min_cell"
        )
        return self

    @property
    def takes_list(self) -> bool:
        return super().takes_list and self.strata == "thin"

    def _describe_strata(self) -> str:
        words = super()._describe_strata()
        if self.strata == "min_cell":
            words += f", with scores joined until each cell holds {self.strata_min_cell} or more"
        elif self.strata != "thin":
            words += f", in {self.strata_count} strata of {self.strata.replace('_', ' ')}"
        return words
