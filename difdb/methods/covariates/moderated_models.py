"""What `mnlfa` and `lasso` share: a model whose parameters are linear in the covariates.

    logit = d + sum(d_z z) + (a + sum(a_z z)) theta

Ability is normal, with the mean sum(mean_z z) and the log SD sum(log_sd_z z).
"""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from difdb.irt import fit
from difdb.irt.fits import Fit
from difdb.methods.calibrations.model_options import ModelOptions
from difdb.methods.calibrations.shared_fits import model_of
from difdb.methods.covariates.findings import Findings
from difdb.methods.covariates.true_effects import true_effect
from difdb.methods.covariates.variables import Predictors, predictors
from difdb.methods.interface import GROUP, DeclaredEstimates, Estimate
from difdb.model.arrays import Floats, Indices, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import Status

_MOVED = {"a": "the slope", "d": "the intercepts", "mean": "mean ability", "log_sd": "its log SD"}


class ModeratedOptions(ModelOptions):
    STANDARDIZES: ClassVar[bool] = False
    """Whether the predictors that mark categories are z scores too."""

    covariates: Annotated[
        list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)
    ] = Field(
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
                    estimate = Estimate("item_group" if is_group else "item", truth, meaning)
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

    def moved(self, items: Mask, columns: int) -> Mask:
        """Give [column, item, slope or intercepts]: the DIF terms of these items."""
        kinds = [self.parameters != "intercepts", self.parameters != "slopes"]
        return np.broadcast_to(items[:, None] & kinds, (columns, len(items), 2))


def _true_effect(
    parameter: str, covariate: str, data: DataSets, options: ModeratedOptions
) -> Floats | None:
    return true_effect(data, parameter, covariate, options.covariates, centred=options.STANDARDIZES)


def check_slopes(model: str, parameters: str) -> None:
    if parameters == "slopes" and model in ("rasch", "1pl", "pcm"):
        raise ValueError(f"the {model} model has no slopes to test. Set parameters to all")


def fit_each(
    data: DataSets, options: ModeratedOptions, items: Mask, findings: Findings
) -> Iterator[tuple[int, Fit, Predictors]]:
    """Fit each data set with DIF terms for items[data set, item], and record the items' statuses.

    Gives the number, the fit and the predictors of those that could be fitted.
    """
    for each, with_terms in enumerate(items):
        coded = predictors(data, each, options.covariates, standardize=options.STANDARDIZES)
        if set(coded.covariates) != set(options.covariates):  # one does not vary
            findings.status[each] = Status.NOT_IDENTIFIED
            continue
        found = fit(
            data.responses[each, coded.persons],
            model=model_of(data, each, options),
            covariates=coded.columns,
            moderated=options.moved(with_terms, len(coded.covariates)),
        )
        findings.status[each] = found.item_status
        if found.converged:
            findings.record(each, np.flatnonzero(found.categories), persons=len(coded.columns))
            yield each, found, coded


def dif_terms(model: Fit, items: int | Indices) -> Indices:
    """Give the places of these items' DIF terms among the estimates."""
    places = np.concatenate([model.effect_index.a[:, items], model.effect_index.d[:, items, 0]])
    return np.asarray(places[places >= 0])


def record_impact(
    findings: Findings, data: DataSets, each: int, model: Fit, coded: Predictors, *, errors: bool
) -> None:
    for name, place, values in _effects(data, model, coded, ("mean", "log_sd"), errors):
        findings.of_test(name, by_group=bool(place))[(each, *place)] = values


def record_items(
    findings: Findings,
    data: DataSets,
    each: int,
    model: Fit,
    coded: Predictors,
    items: Indices,
    *,
    errors: bool,
) -> None:
    """Record some items' parameters. Of several intercepts, `d` is the mean."""
    intercepts = np.nansum(model.d[0, items], axis=1) / np.maximum(model.categories[items] - 1, 1)
    findings.record(each, items, a=model.a[0, items], d=intercepts)
    for name, place, values in _effects(data, model, coded, ("d", "a"), errors):
        of_items = values[items] if values.ndim == 1 else values[items, 0]
        findings.of_items(name, by_group=bool(place))[each][place][items] = of_items


def _effects(
    data: DataSets, model: Fit, coded: Predictors, parameters: tuple[str, ...], errors: bool
) -> Iterator[tuple[str, tuple[int, ...], Floats]]:
    """Give each effect's name, its place among any focal groups, and its values.

    The effect of a category is that of being in it, even if its predictor was standardized.
    """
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
            for ending, values in parts.items():
                yield (
                    f"{parameter}_{label}{ending}",
                    place,
                    unit * getattr(values, parameter)[column],
                )


ESTIMATES: DeclaredEstimates = {
    "a": Estimate("item", meaning="The slope where the predictors are 0."),
    "d": Estimate("item", meaning="The intercept there, or the mean of the intercepts."),
    "persons": Estimate("item", meaning="How many persons have every covariate."),
}
