"""Score-based tests of measurement invariance along a covariate (Merkle and Zeileis, 2013).

One model without DIF is fitted to everybody. If an item changes along the covariate, then the
derivatives of persons' log likelihoods drift as they are summed in its order.
"""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from difdb.errors import InputError
from difdb.irt import fit
from difdb.irt.conditional import fit_conditional
from difdb.methods.calibrations.model_notes import notes
from difdb.methods.calibrations.model_options import IrtOptions, check_model, check_slopes
from difdb.methods.calibrations.shared_fits import kept, model_of
from difdb.methods.covariates import functionals, sources, standard_scores
from difdb.methods.covariates.functionals import Fluctuation, Functional, fluctuation
from difdb.methods.covariates.standard_scores import StandardScores, decorrelate
from difdb.methods.covariates.variables import SMALLEST_SLICE, slice_up, variable
from difdb.methods.findings import Findings
from difdb.methods.interface import DeclaredEstimates, Estimate, Method
from difdb.methods.options import refuse_idle
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import MISSING, CovariateKind, DataSets
from difdb.model.statistics import ItemStatistics, Status
from difdb.model.study import GROUP

ESTIMATES: DeclaredEstimates = {
    "whole_test": Estimate(
        "test", meaning="The statistic for all items at once, with its p-value."
    ),
    "cut": Estimate("item", meaning="The covariate's value at which the item changes most."),
    "persons": Estimate("item", meaning="How many persons the item's test rests on."),
}
_USUAL: dict[str, Functional] = {"continuous": "maxlm", "ordinal": "maxlmo", "nominal": "lmuo"}


class ScoreTestOptions(IrtOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"impact": "groups", "scores": "mirt"}

    along: str = Field(default=GROUP, min_length=1, description="A covariate, or the groups.")
    functional: Literal["auto", "dm", "cvm", "maxlm", "lmuo", "maxlmo", "wdmo"] = Field(
        default="auto",
        description="The statistic; auto is maxlm, maxlmo or lmuo, for a continuous, ordinal or "
        "nominal covariate.",
    )
    parameters: Literal["all", "slopes", "intercepts"] = Field(
        default="all", description="Which of an item's parameters are tested."
    )
    impact: Literal["along", "groups", "none"] = Field(
        default="along",
        description="Where ability may differ: along the covariate, between groups, or nowhere.",
    )
    slices: int = Field(
        default=0,
        ge=0,
        le=200,
        description="Into how many parts, each with its own ability distribution, an ordered "
        "covariate is cut. With 0 the sample size decides.",
    )
    scores: Literal["efficient", "mirt", "psychotools"] = Field(
        default="efficient",
        description="Scores freed of ability and standardized in each slice; or only decorrelated, "
        "as R's strucchange does with the scores of either package.",
    )

    @model_validator(mode="after")
    def _check_impact(self) -> Self:
        refuse_idle(self, "slices", used=self.impact == "along", needs="impact is along")
        check_slopes(self.model, self.parameters)
        return self

    def moderators(self) -> tuple[str, ...]:
        return (self.along,)

    def check_order(self, unordered: Collection[str]) -> None:
        if self.along in unordered and self.functional not in ("auto", "lmuo"):
            raise InputError(
                f"{self.functional} needs an order, and {self.along!r} has unordered categories. "
                "Set functional to lmuo, or give their order."
            )

    def describe(self) -> str:
        along = "between the groups" if self.along == GROUP else f"along {self.along}"
        statistic = functionals.NAMES.get(self.functional, "Lagrange multiplier statistic")
        if self.functional == "auto" and self.along != GROUP:
            statistic += ", maximized over the cuts if the covariate has an order"
        parameters = "slope and intercepts" if self.parameters == "all" else self.parameters
        model = "The Rasch model is fitted by conditional maximum likelihood."
        if self.model != "rasch":
            slices = f"each of {self.slices} slices" if self.slices else "each category or slice"
            where = {"along": f"{slices} of the covariate", "groups": "each group", "none": "all"}
            model = (
                f"All persons are fitted at once to {self.describe_model()}, with one normal "
                f"distribution of ability for {where[self.impact]}."
            )
        scores = {
            "efficient": "freed of ability's distribution and standardized wherever that differs",
            "mirt": "decorrelated over the whole sample, together with any of ability",
            "psychotools": "decorrelated over the whole sample, without any of ability",
        }[self.scores]
        return (
            f"The score-based test (Merkle and Zeileis, 2013) of each item's {parameters} {along}, "
            f"by the {statistic}. {model} The scores are {scores}."
        )

    def sources(self) -> tuple[str, ...]:
        is_ordinal = self.functional in ("auto", "maxlmo", "wdmo") and self.along != GROUP
        return (*super().sources(), *([sources.MERKLE_FAN_ZEILEIS] if is_ordinal else []))


def _test(data: DataSets, options: ScoreTestOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    """Each item is fitted and tested with the anchors alone, and the whole test with all items."""
    findings = Findings(data, ("statistic", "df", "p_value", "cut", "persons"))
    of_test, p_of_test = (
        findings.array("whole_test", "test"),
        findings.array("whole_test_p", "test"),
    )
    everything = np.ones(len(tested), bool)
    for each in range(len(anchors)):
        along = variable(data, each, options.along)
        functional = _USUAL[along.kind] if options.functional == "auto" else options.functional
        order = np.argsort(along.values, kind="stable")[: np.count_nonzero(along.values >= -np.inf)]
        covariate = along.values[order]
        if not len(order) or covariate[0] == covariate[-1]:
            findings.status[each] = Status.NOT_IDENTIFIED
            continue
        if along.kind == "continuous" and functional in functionals.FOR_CATEGORIES:
            slices = slice_up(covariate, along.kind, options.slices or None)
            covariate = covariate[np.searchsorted(slices, slices, "right") - 1]

        scores, status = _scores(data, each, options, order, everything)
        was_asked = _was_asked(data.responses[each, order] != MISSING, covariate, along.kind)
        if scores and was_asked[:, scores.has_term.any(axis=1)].all():
            whole = _test_all(scores, covariate, functional, options)
            of_test[each], p_of_test[each] = whole.statistic, whole.p_value
        for item in np.flatnonzero(tested).tolist():
            fitted = anchors[each] | (np.arange(len(tested)) == item)
            own, own_status = scores, status
            if not fitted.all():
                own, own_status = _scores(data, each, options, order, fitted)
            findings.status[each, item] = own_status[item]
            if own and own_status[item] in (Status.OK, Status.SEPARATION):
                persons = own.counted[:, item] & was_asked[:, item]
                columns = own.values[:, item][persons][:, _tested_terms(own, options)[item]]
                if len(columns) < own.counted[:, item].sum() and columns.size:
                    columns = decorrelate(columns - columns.mean(axis=0))[0]
                found = fluctuation(columns, covariate[persons], functional, columns.shape[1])
                findings.record(each, item, **found._asdict(), persons=len(columns))
                if np.isnan(found.statistic):
                    varies = len(np.unique(covariate[persons])) > 1
                    findings.status[each, item] = (
                        Status.NOT_IDENTIFIED if varies else Status.EMPTY_GROUP
                    )
    return findings.statistics(notes(data, options, items_differ=False))


def _was_asked(answered: Mask, covariate: Floats, kind: CovariateKind) -> Mask:
    """Give [person, item]: False throughout a category of some size in which nobody answered."""
    asked = np.ones(answered.shape, bool)
    if kind != "continuous" and not answered.all():
        for level in np.unique(covariate):
            members = covariate == level
            if members.sum() >= SMALLEST_SLICE:
                asked[members] = answered[members].any(axis=0)
    return asked


def _scores(
    data: DataSets, each: int, options: ScoreTestOptions, order: Integers, items: Mask
) -> tuple[StandardScores | None, Integers]:
    """Fit some items to the persons in `order`, and give their scores and each item's status."""

    def compute() -> tuple[StandardScores | None, Integers]:
        responses = np.where(items, data.responses[each, order], np.int8(MISSING))
        values, kind = variable(data, each, options.along)
        if options.impact == "along":
            slices = slice_up(values[order], kind, options.slices or None)
        else:
            groups = data.groups[order] * (options.impact == "groups")
            slices = slice_up(groups.astype(float), "nominal")
        if options.model == "rasch":
            conditional = fit_conditional(responses)
            status = np.where(np.isnan(conditional.b), Status.NOT_IDENTIFIED, Status.OK)
            status[~((responses == 0).any(axis=0) & (responses == 1).any(axis=0))] = (
                Status.CONSTANT_ITEM
            )
            if options.scores != "efficient":
                return standard_scores.plain_conditional_scores(conditional), status
            return standard_scores.conditional_scores(conditional, slices), status
        found = fit(responses, slices, model=model)
        status = found.item_status.astype(np.int64)
        if not found.converged:
            return None, status
        if options.scores != "efficient":
            return standard_scores.plain_scores(
                found, with_ability=options.scores == "mirt"
            ), status
        return standard_scores.efficient_scores(found, slices), status

    model = model_of(data, each, options)
    key = "scores", model, options.along, options.impact, options.slices, options.scores
    return kept(data, each, (*key, items.tobytes()), compute, 3 * data.responses[each].size)


def _tested_terms(scores: StandardScores, options: ScoreTestOptions) -> Mask:
    is_slope = np.arange(scores.has_term.shape[1]) == scores.has_term.shape[1] - 1
    if options.parameters == "all":
        return scores.has_term
    return np.asarray(scores.has_term & (is_slope == (options.parameters == "slopes")))


def _test_all(
    scores: StandardScores, covariate: Floats, functional: Functional, options: ScoreTestOptions
) -> Fluctuation:
    terms = _tested_terms(scores, options)
    columns, rank = scores.values[:, terms], int(terms.sum())
    if not 1 < rank <= len(columns) / 2:
        return functionals.UNDEFINED
    if not scores.all_uncorrelated:
        # To move all intercepts, or all slopes, is to move ability's mean or SD, and is no DIF.
        columns, rank = decorrelate(columns, int(terms[:, 0].any()) + int(terms[:, -1].any()))
        if functional in functionals.BY_COMPONENT:
            columns, rank = columns / np.sqrt((columns**2).mean(axis=0)), columns.shape[1]
    return fluctuation(columns, covariate, functional, rank)


METHOD = Method(
    "score_test",
    "Score-based tests along a continuous, ordinal or nominal covariate.",
    ScoreTestOptions,
    _test,
    estimates=ESTIMATES,
    ordered=True,
    many_groups=True,
    check=check_model,
    has_effect=False,
    sources=(sources.MERKLE_ZEILEIS, sources.SCHNEIDER),
)
