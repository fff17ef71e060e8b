"""Regularized DIF (Belzak and Bauer, 2020): the moderated model, with a lasso in place of anchors.

Every item has DIF terms, for standardized predictors. The estimates maximize the log likelihood
less the penalty times the sum of those terms' absolute values. An item is flagged if it keeps any.
"""

import math
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from difdb.irt.fits import Fit
from difdb.irt.penalties import LassoPath
from difdb.methods.calibrations.model_notes import notes
from difdb.methods.calibrations.model_options import check_model
from difdb.methods.covariates import moderated_models, sources
from difdb.methods.covariates.moderated_models import (
    ModeratedOptions,
    dif_terms,
    fit_each,
    record_impact,
    record_items,
    testable_items,
)
from difdb.methods.findings import Findings
from difdb.methods.interface import DeclaredEstimates, Estimate, Method
from difdb.methods.options import refuse_idle
from difdb.model.arrays import Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status

ESTIMATES: DeclaredEstimates = {
    "penalty": Estimate("test", meaning="The penalty of the estimates."),
    "bic": Estimate("test", meaning="-2 log likelihood + ln(persons) x parameters that are not 0."),
    **moderated_models.ESTIMATES,
}
_ROUGH, _FINE = 1e-3, 1e-7  # tolerances for comparing penalties, and for the estimates
_RATIO = 0.85
_MOST_PENALTIES = 60
_HOPELESS = 4  # the path ends when BIC is worse than its best by the price of so many terms

Penalty = Annotated[float, Field(gt=0, le=1e9)]


class LassoOptions(ModeratedOptions):
    STANDARDIZES: ClassVar[bool] = True

    penalty: Literal["bic"] | Penalty = Field(
        default="bic",
        description="What a DIF term of size 1 costs in log likelihood, or bic to choose.",
    )
    penalties: list[Penalty] = Field(
        default=[],
        max_length=1000,
        description="Those to choose from. By default a falling series.",
    )

    @model_validator(mode="after")
    def _check_penalties(self) -> Self:
        refuse_idle(self, "penalties", used=self.penalty == "bic", needs="penalty is bic")
        return self

    def describe(self) -> str:
        penalty = "is chosen by BIC" if self.penalty == "bic" else f"is {self.penalty:g}"
        return (
            "Moderated nonlinear factor analysis with a lasso on the DIF terms of all items "
            f"(Belzak and Bauer, 2020), whose penalty {penalty}. {self.describe_moderation()} An "
            "item is flagged if any of its terms is not 0."
        )


def _test(data: DataSets, options: LassoOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    findings = Findings(data, ("statistic", "effect", "decision"))
    everything = np.ones(len(tested), bool)
    for each, without_dif, coding in fit_each(data, options, np.zeros_like(anchors), findings):
        items = np.flatnonzero(testable_items(without_dif, coding))
        start = without_dif.at(moderated=options.moved(everything, coding.identified))
        terms = dif_terms(start, items)
        chosen = (
            _choose(start, terms, len(coding.predictors.columns), options) if len(terms) else None
        )
        if chosen is None:
            findings.status[each, items] = (
                Status.NOT_CONVERGED if len(terms) else Status.NOT_IDENTIFIED
            )
            continue
        bic, penalty, model = chosen
        for item in items.tolist():
            sizes = np.abs(model.estimates[dif_terms(model, item)])
            count, largest = int(np.count_nonzero(sizes)), sizes.max(initial=0)
            findings.record(each, item, statistic=count, effect=largest, decision=count > 0)
        findings.array("penalty", "test")[each], findings.array("bic", "test")[each] = penalty, bic
        record_impact(findings, data, each, model, coding, errors=False)
        record_items(findings, data, each, model, coding, items, errors=False)
    return findings.statistics(notes(data, options, items_differ=False))


def _choose(
    start: Fit, terms: Integers, persons: int, options: LassoOptions
) -> tuple[float, float, Fit] | None:
    """Give the least BIC, with its penalty and model. None if a search that mattered failed."""
    penalized = np.isin(np.arange(len(start.estimates)), terms)
    path, price = LassoPath(start, penalized), math.log(persons)
    least, chosen, model = math.inf, math.nan, start
    for penalty in _penalties(options, path.largest_useful_penalty):
        if not path.maximize(penalty, _ROUGH):
            return None
        bic = _bic(path.fit, penalized, price)
        if bic < least:
            least, chosen, model = bic, penalty, path.fit
        elif not options.penalties and bic > least + _HOPELESS * price:
            break
    path.fit = model
    if not path.maximize(chosen, _FINE):
        return None
    return _bic(path.fit, penalized, price), chosen, path.fit


def _bic(model: Fit, penalized: Mask, price: float) -> float:
    return -2 * model.log_likelihood + price * np.count_nonzero(~penalized | (model.estimates != 0))


def _penalties(options: LassoOptions, largest: float) -> list[float]:
    if options.penalty != "bic":
        return [options.penalty]
    if options.penalties:
        return sorted(options.penalties, reverse=True)
    # A hair above the largest useful penalty, rounding lets no term in.
    return [1.001 * largest * _RATIO**step for step in range(_MOST_PENALTIES)]


METHOD = Method(
    "lasso",
    "Moderated nonlinear factor analysis with a lasso, which needs no anchors.",
    LassoOptions,
    _test,
    has_p_value=False,
    estimates=ESTIMATES,
    ordered=True,
    many_groups=True,
    check=check_model,
    sources=(sources.BAUER, sources.BELZAK_BAUER),
)
