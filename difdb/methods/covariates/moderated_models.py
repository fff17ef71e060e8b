"""What `mnlfa` and `lasso` share: a model whose parameters are linear in the covariates.

    logit = d + sum(d_z z) + (a + sum(a_z z)) theta

Ability is normal, with the mean sum(mean_z z) and the log SD sum(log_sd_z z).
"""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from difdb.irt import fit
from difdb.irt.fits import Fit
from difdb.irt.layout import Parameters
from difdb.irt.models import COMMON_SLOPE
from difdb.methods.calibrations.model_options import ModelOptions, check_slopes
from difdb.methods.calibrations.shared_fits import model_of
from difdb.methods.covariates.identification import Identification, identify
from difdb.methods.covariates.true_effects import true_effect
from difdb.methods.covariates.variables import Predictors, predictors
from difdb.methods.findings import Findings
from difdb.methods.interface import DeclaredEstimates, Estimate
from difdb.methods.options import as_list
from difdb.model.arrays import Floats, Indices, Mask
from difdb.model.datasets import MISSING, DataSets
from difdb.model.statistics import Status
from difdb.model.study import GROUP

_MOVED = {"a": "the slope", "d": "the intercepts", "mean": "mean ability", "log_sd": "its log SD"}
_NEEDS = {
    "a": "Set parameters to all or slopes, and model to one whose items have their own slopes",
    "d": "Set parameters to all or intercepts",
}


class ModeratedOptions(ModelOptions):
    STANDARDIZES: ClassVar[bool] = False
    """Whether the predictors that mark categories are z scores too."""

    covariates: Annotated[list[str], BeforeValidator(as_list)] = Field(
        default=[GROUP], min_length=1, description="Covariates by name, and group for groups."
    )
    parameters: Literal["all", "slopes", "intercepts"] = Field(
        default="all", description="Which of an item's parameters the covariates may move."
    )

    @model_validator(mode="after")
    def _check_covariates(self) -> Self:
        if len(set(self.covariates)) < len(self.covariates):
            raise ValueError("covariates has a name twice. Give each once")
        check_slopes(self.model, self.parameters)
        return self

    def moderators(self) -> tuple[str, ...]:
        return tuple(self.covariates)

    def further_estimates(self) -> DeclaredEstimates:
        declared = {}
        for covariate in self.covariates:
            is_group = covariate == GROUP
            cause = "a focal group" if is_group else f"an SD of {covariate}"
            for parameter, moved in _MOVED.items():
                truth = partial(_true_effect, parameter, covariate)
                meaning = f"What {cause} adds to {moved}."
                if parameter in ("a", "d"):
                    estimate = Estimate(
                        "item_group" if is_group else "item",
                        truth,
                        meaning,
                        attrgetter("moves_slopes" if parameter == "a" else "moves_intercepts"),
                        _NEEDS[parameter],
                    )
                else:
                    estimate = Estimate("group" if is_group else "test", truth, meaning)
                declared[f"{parameter}_{covariate}"] = estimate
        return declared

    def describe_moderation(self) -> str:
        names = " and ".join("the group" if x == GROUP else x for x in self.covariates)
        return (
            f"All persons are fitted at once to {self.describe_model()}, in which ability's mean "
            f"and log SD, and the {self.describe_parameters()} of an item with DIF, are linear in "
            f"{names}."
        )

    def describe_parameters(self) -> str:
        return {"all": "slope and intercept", "slopes": "slope"}.get(self.parameters, "intercept")

    @property
    def moves_slopes(self) -> bool:
        return self.parameters != "intercepts" and self.model not in COMMON_SLOPE

    @property
    def moves_intercepts(self) -> bool:
        return self.parameters != "slopes"

    def moved(self, items: Mask, identified: Identification) -> Mask:
        """Give [column, item, slope or intercepts]: the DIF terms of these items."""
        kinds = [self.moves_slopes, self.moves_intercepts]
        return np.asarray((identified.fitted & items)[..., None] & kinds)


def _true_effect(
    parameter: str, covariate: str, data: DataSets, options: ModeratedOptions
) -> Floats | None:
    return true_effect(data, parameter, covariate, options.covariates, centred=options.STANDARDIZES)


class Coding(NamedTuple):
    """A data set's predictors, and the terms that they allow."""

    predictors: Predictors
    identified: Identification


def fit_each(
    data: DataSets, options: ModeratedOptions, items: Mask, findings: Findings
) -> Iterator[tuple[int, Fit, Coding]]:
    """Fit each data set with DIF terms for items[data set, item], and record the items' statuses.

    Gives the number, the fit and the coding of those that could be fitted.
    """
    for each, with_terms in enumerate(items):
        coded = predictors(data, each, options.covariates, standardize=options.STANDARDIZES)
        if set(coded.covariates) != set(options.covariates):  # one does not vary
            findings.status[each] = Status.NOT_IDENTIFIED
            continue
        responses = data.responses[each, coded.persons]
        identified = identify(coded.columns, responses != MISSING)
        found = fit(
            responses,
            model=model_of(data, each, options),
            covariates=coded.columns,
            impact=identified.of_ability.fitted,
            moderated=options.moved(with_terms, identified),
        )
        status, in_model = findings.status[each], found.categories > 0
        is_linked = identified.is_linked(in_model & ~with_terms)
        status[:] = found.item_status
        if not is_linked and found.layout.status == Status.OK:
            status[in_model] = Status.NO_ANCHORS
        status[in_model & ~identified.fitted.any(axis=0)] = Status.EMPTY_GROUP
        if found.converged and is_linked:
            findings.record(each, np.flatnonzero(in_model), persons=len(coded.columns))
            yield each, found, Coding(coded, identified)


def testable_items(model: Fit, coding: Coding) -> Mask:
    """Mark the fitted items whose respondents differ in some predictor."""
    return np.asarray((model.categories > 0) & coding.identified.fitted.any(axis=0))


def dif_terms(model: Fit, items: int | Indices) -> Indices:
    """Give the places of these items' DIF terms among the estimates."""
    places = np.concatenate([model.effect_index.a[:, items], model.effect_index.d[:, items, 0]])
    return np.asarray(places[places >= 0])


def record_impact(
    findings: Findings, data: DataSets, each: int, model: Fit, coding: Coding, *, errors: bool
) -> None:
    for name, place, values in _effects(data, model, coding, ("mean", "log_sd"), errors):
        findings.array(name, "group" if place else "test")[(each, *place)] = values


def record_items(
    findings: Findings,
    data: DataSets,
    each: int,
    model: Fit,
    coding: Coding,
    items: Indices,
    *,
    errors: bool,
) -> None:
    """Record some items' parameters. Of several intercepts, `d` is the mean."""
    intercepts = np.nansum(model.d[0, items], axis=1) / np.maximum(model.categories[items] - 1, 1)
    known = np.array([1.0 if coding.identified.of_items[x].has_origin else np.nan for x in items])
    findings.record(each, items, a=known * model.a[0, items], d=known * intercepts)
    for name, place, values in _effects(data, model, coding, ("d", "a"), errors):
        findings.array(name, "item_group" if place else "item")[each][place][items] = values[items]


def _effects(
    data: DataSets, model: Fit, coding: Coding, parameters: tuple[str, ...], errors: bool
) -> Iterator[tuple[str, tuple[int, ...], Floats]]:
    """Give each effect's name, its place among any focal groups, and its values.

    The effect of a category is that of being in it, even if its predictor was standardized. One
    that the model lacks, or that stands in for another's as well, is NaN.
    """
    coded, identified = coding
    of_items = np.array([terms.estimable for terms in identified.of_items]).T
    parts = {"": model.effects, "_se": model.effect_se} if errors else {"": model.effects}
    for column, covariate in enumerate(coded.covariates):
        category, label, unit = coded.categories[column], covariate, 1.0
        place: tuple[int, ...] = ()
        if category is not None:
            unit = np.ptp(coded.columns[:, column])
            if covariate == GROUP:
                place = (category - 1,)
            elif coded.covariates.count(covariate) > 1:
                levels = data.covariate_levels.get(covariate)
                label += f"_{levels[category] if levels else category}"
        for parameter in parameters:
            estimable = of_items if parameter in ("a", "d") else identified.of_ability.estimable
            is_known = estimable[column] & (_of(model.effect_index, parameter)[column] >= 0)
            for ending, part in parts.items():
                values = np.where(is_known, unit * _of(part, parameter)[column], np.nan)
                yield f"{parameter}_{label}{ending}", place, values


def _of(effects: Parameters, parameter: str) -> Floats:
    """An item's intercepts move together, so the first stands for all."""
    return np.asarray(effects.d[..., 0] if parameter == "d" else getattr(effects, parameter))


ESTIMATES: DeclaredEstimates = {
    "a": Estimate("item", meaning="The slope where the predictors are 0."),
    "d": Estimate("item", meaning="The intercept there, or the mean of the intercepts."),
    "persons": Estimate("item", meaning="How many persons have every covariate."),
}
