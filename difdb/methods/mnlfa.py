"""Moderated nonlinear factor analysis (Bauer, 2017), with a test for each item."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from difdb.irt.estimation import likelihood_ratio
from difdb.irt.fits import Fit
from difdb.methods.calibrations.model_notes import notes
from difdb.methods.calibrations.model_options import check_model
from difdb.methods.covariates import sources
from difdb.methods.covariates.identification import Identification
from difdb.methods.covariates.moderated_models import (
    ESTIMATES,
    ModeratedOptions,
    dif_terms,
    fit_each,
    record_impact,
    record_items,
    testable_items,
)
from difdb.methods.findings import Findings
from difdb.methods.interface import Method
from difdb.methods.options import AnchorOptions
from difdb.model.arrays import Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tail

_TOLERANCE = 1e-4


class MnlfaOptions(ModeratedOptions, AnchorOptions):
    test: Literal["lrt", "wald"] = Field(
        default="lrt", description="Likelihood ratio, or Wald, which with anchors needs one fit."
    )

    def describe(self) -> str:
        test = "likelihood-ratio" if self.test == "lrt" else "Wald"
        return (
            f"Moderated nonlinear factor analysis (Bauer, 2017), with a {test} test of all DIF "
            f"terms of each item. {self.describe_moderation()} The anchors have no such terms."
        )


def _test(data: DataSets, options: MnlfaOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    """The starting model has DIF terms for all items but the anchors.

    An anchor is tested by giving it those terms, and any other item by taking its terms away.
    """
    findings = Findings(data, ("statistic", "df", "p_value"))
    names = [f"{parameter}_{name}" for parameter in "ad" for name in options.covariates]
    errors = options.test == "wald" or any(map(options.keeps, names))  # they cost as much as a fit
    for each, start, coding in fit_each(data, options, ~anchors, findings):
        record_impact(findings, data, each, start, coding, errors=True)
        is_anchor, in_model = anchors[each], start.categories > 0
        for item in np.flatnonzero(tested & testable_items(start, coding)).tolist():
            others = np.arange(len(tested)) != item
            if not coding.identified.is_linked(in_model & is_anchor & others):
                findings.status[each, item] = Status.NO_ANCHORS
                continue
            larger, statistic = _compare(start, coding.identified, is_anchor, item, options)
            df = float(len(dif_terms(larger, item)))
            if df == 0 or np.isnan(statistic):
                failed = df > 0 and not (options.test == "wald" and larger.converged)
                findings.status[each, item] = (
                    Status.NOT_CONVERGED if failed else Status.NOT_IDENTIFIED
                )
                continue
            p_value = chi_square_tail(statistic, df)
            findings.record(each, item, statistic=statistic, df=df, p_value=p_value)
            findings.status[each, item] = larger.item_status[item]
            if findings.status[each, item] == Status.OK:
                record_items(findings, data, each, larger, coding, np.array([item]), errors=errors)
    return findings.statistics(notes(data, options, items_differ=False))


def _compare(
    start: Fit, identified: Identification, is_anchor: Mask, item: int, options: MnlfaOptions
) -> tuple[Fit, float]:
    """Give the model in which the item has DIF terms, and their chi-square or NaN."""
    moved = ~is_anchor
    moved[item] = is_anchor[item]
    other = start
    if is_anchor[item] or options.test == "lrt":
        moderated = options.moved(moved, identified)
        other = replace(start, tolerance=_TOLERANCE).refit(moderated=moderated)
    smaller, larger = (start, other) if is_anchor[item] else (other, start)
    if options.test == "lrt":
        return larger, likelihood_ratio(larger.solution, smaller.solution)
    terms = dif_terms(larger, item)
    if not larger.converged:
        return larger, np.nan
    covariance = larger.covariance_of(terms[:, None] == np.arange(len(larger.estimates)))
    if np.isnan(covariance).any():
        return larger, np.nan
    effects = larger.estimates[terms]
    return larger, float(effects @ np.linalg.solve(covariance, effects))


METHOD = Method(
    "mnlfa",
    "Moderated nonlinear factor analysis: DIF along several covariates at once.",
    MnlfaOptions,
    _test,
    estimates=ESTIMATES,
    ordered=True,
    many_groups=True,
    check=check_model,
    has_effect=False,
    sources=(sources.BAUER,),
)
