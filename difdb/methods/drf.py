"""Differential response functioning (Chalmers, 2018), with Raju's NCDIF, CDIF and DTF.

D is the focal group's expected score less the reference group's at one ability. Every measure is a
mean over abilities, in points of the item or the test. Signed ones are negative against the focal
group.
"""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from difdb.irt.fits import Fit
from difdb.irt.functioning import MEASURES, Gaps, density_of, measures
from difdb.irt.models import PARTIAL_CREDIT
from difdb.methods.calibrations.model_notes import notes
from difdb.methods.calibrations.model_options import IrtOptions, check_model
from difdb.methods.calibrations.shared_fits import joint_fit, model_of
from difdb.methods.calibrations.true_functioning import true_gaps
from difdb.methods.interface import DeclaredEstimates, Estimate, Method
from difdb.methods.options import ANCHOR_OPTIONS
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tails

# In the order of MEASURES
_OF_ITEMS = ("sdrf", "udrf", "ncdif", "root_ncdif")
_OF_TEST = ("sdtf", "udtf", "dtf", "root_dtf")
_WORDS = ("mean", "mean absolute", "mean squared", "root mean squared")


class DrfOptions(IrtOptions):
    effect: Literal["signed", "unsigned", "ncdif", "root_ncdif"] = Field(
        default="signed", description="Which mean of the gap in expected score is tested."
    )
    density: Literal["focal", "marginal", "eap"] = Field(
        default="focal",
        description="Average over the focal normal, both groups' posteriors, or focal EAP scores.",
    )
    draws: int = Field(
        default=0,
        ge=0,
        le=100_000,
        multiple_of=10,
        description="Draws of the parameters for standard errors; 0 for the delta method.",
    )

    def describe(self) -> str:
        density = {
            "focal": "the focal group's fitted normal distribution",
            "marginal": "both groups' summed posteriors",
            "eap": "the focal group's EAP scores",
        }
        errors = f"{self.draws:,} draws of the parameters" if self.draws else "the delta method"
        test = "its standard error"
        if self.effect != "signed":
            test = "its large-sample distribution without DIF"
        return (
            f"The {_WORDS[MEASURES.index(self.effect)]} difference in an item's expected score "
            f"over {density[self.density]}, tested by {test}. Standard errors come from {errors}. "
            f"All groups are fitted at once to {self.describe_model()}, with the anchors held "
            "equal; an anchor is tested by freeing it alone."
        )


class _Found:
    """Arrays are [data set, focal group, item or last the test], after any axis of measures."""

    def __init__(self, data: DataSets, options: DrfOptions) -> None:
        self.data, self.options = data, options
        shape = len(data.responses), int(data.groups.max()), len(data.item_names) + 1
        self.values, self.se = np.full((2, len(MEASURES), *shape), np.nan)
        self.p_value, self.cdif = np.full((2, *shape), np.nan)
        self.status = np.zeros((shape[0], shape[2] - 1), np.uint8)
        self.both_answered = np.ones(shape, bool)[..., :-1]

    def add(self, each: int, fit: Fit, free: Integers, *, whole_test: bool) -> None:
        """Record the items that are free in a fit and, if they are all that may differ, the sum."""
        data, options = self.data, self.options
        self.status[each, free] = fit.item_status[free]
        separated = self.status[each] == Status.SEPARATION
        if not fit.converged or fit.error_vectors is None:
            return
        partial_credit = np.isin(model_of(data, each, options).families, PARTIAL_CREDIT)
        for focal in range(1, len(fit.mean)):
            items = free[~np.isnan(fit.a[0, free] + fit.d[0, free, 0] + fit.d[focal, free, 0])]
            if not items.size:
                continue
            density = density_of(fit, data.groups, focal, options.density)
            gaps = Gaps(fit, focal, items, partial_credit, density)
            if options.draws:
                se = gaps.simulated_errors(options.draws, int(data.seeds[each]))
            else:
                se = gaps.delta_errors()
            p_value = chi_square_tails((gaps.values[0] / se[0]) ** 2, 1)
            if options.effect != "signed":
                p_value[:-1] = gaps.null_tails(options.effect)
            places = np.append(items, -1) if whole_test else items
            at, given = (each, focal - 1, places), slice(len(places))
            # The curve of a separated item has a limit, but its errors mean nothing.
            se[:, :-1][:, separated[items]] = p_value[:-1][separated[items]] = np.nan
            self.values[:, *at], self.se[:, *at] = gaps.values[:, given], se[:, given]
            self.p_value[at] = p_value[given]
            if whole_test:
                self.cdif[at] = (gaps.gaps * gaps.gaps[-1] * density.weights).sum(axis=1)

    def tests(self, focal_groups: Integers, comparisons: Integers | int) -> ItemStatistics:
        """Give the tests of one focal group for each [data set, item], by Bonferroni's bound."""
        sets, items = np.indices(self.status.shape)
        at, measure = (sets, focal_groups, items), MEASURES.index(self.options.effect)
        effect, se = self.values[measure][at], self.se[measure][at]
        p_value = np.minimum(self.p_value[at] * comparisons, 1)
        unexplained = np.isnan(p_value) & (self.status == Status.OK)
        why = np.where(self.both_answered[at], Status.NOT_IDENTIFIED, Status.EMPTY_GROUP)
        status = np.where(unexplained, why.astype(np.uint8), self.status)
        statistic = effect / se if self.options.effect == "signed" else effect
        return ItemStatistics(status, statistic, p_value=p_value, effect=effect, effect_se=se)


def _test(data: DataSets, options: DrfOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    found = _Found(data, options)
    for each, equal in enumerate(anchors):
        start = joint_fit(data, each, options, equal)
        found.status[each] = start.item_status
        if not start.converged:
            continue
        fitted, answered = start.categories > 0, start.layout.screened.counts.sum(axis=2) > 0
        found.both_answered[each] = answered[0] & answered[1:]
        if (fitted & ~equal).any():
            found.add(each, start, np.flatnonzero(fitted & ~equal), whole_test=True)
        for item in np.flatnonzero(fitted & equal & tested).tolist():
            freed = start.refit(anchors=equal & (np.arange(len(equal)) != item))
            found.add(each, freed, np.array([item]), whole_test=False)

    of_items, of_test = {"cdif": found.cdif[..., :-1]}, {"sdtf_p": found.p_value[..., -1]}
    for measure, (item_name, test_name) in enumerate(zip(_OF_ITEMS, _OF_TEST, strict=True)):
        for part, values in ("", found.values[measure]), ("_se", found.se[measure]):
            of_items[item_name + part], of_test[test_name + part] = (
                values[..., :-1],
                values[..., -1],
            )
    p_values = found.p_value[..., :-1]
    least = np.nan_to_num(p_values, nan=2).argmin(axis=1)
    focal_groups = range(p_values.shape[1]) if options.per_group else ()
    return replace(
        found.tests(least, np.sum(~np.isnan(p_values), axis=1)),
        estimates=of_items,
        test_estimates=of_test,
        by_group=tuple(found.tests(np.full_like(least, group), 1) for group in focal_groups),
        notes=notes(data, options),
    )


def _truth(name: str, data: DataSets, options: DrfOptions) -> Floats | None:
    values = []
    for each in range(len(data.responses)):
        for focal in range(1, int(data.groups.max()) + 1):
            found = true_gaps(data, each, focal, options.density)
            if found is None:
                return None
            gaps, weights = found
            if name in _OF_ITEMS:
                values.append(measures(gaps, weights)[_OF_ITEMS.index(name)])
            elif name in _OF_TEST:
                values.append(measures(gaps.sum(axis=0), weights)[_OF_TEST.index(name)])
            else:
                values.append((gaps * gaps.sum(axis=0) * weights).sum(axis=1))
    return np.reshape(values, (len(data.responses), -1, *np.shape(values[0])))


def _has_free_items(options: DrfOptions) -> bool:
    """With every item an anchor, the test's functioning cannot be told from impact."""
    return options.may_leave_items_out


def _declare() -> DeclaredEstimates:
    of_free_items = partial(Estimate, applies=_has_free_items, needs=f"Set {ANCHOR_OPTIONS}")
    meaning = "The item's share of dtf (CDIF)."
    declared = {"cdif": of_free_items("item_group", partial(_truth, "cdif"), meaning)}
    for item, test, words in zip(_OF_ITEMS, _OF_TEST, _WORDS, strict=True):
        meaning = f"The {words} gap in expected item score."
        declared[item] = Estimate("item_group", partial(_truth, item), meaning)
        meaning = f"The {words} gap in expected test score."
        declared[test] = of_free_items("group", partial(_truth, test), meaning)
    return declared


METHOD = Method(
    "drf",
    "Differential response functioning of items and the test: signed, unsigned, NCDIF and DTF.",
    DrfOptions,
    _test,
    sources=(
        "Chalmers, R. P. (2018). Model-based measures for detecting and quantifying response bias. "
        "Psychometrika, 83(3), 696-732.",
        "Raju, N. S., van der Linden, W. J., & Fleer, P. F. (1995). IRT-based internal measures of "
        "differential functioning of items and tests. Applied Psychological Measurement, 19(4), "
        "353-368.",
    ),
    estimates=_declare(),
    ordered=True,
    many_groups=True,
    tests_each_group=True,
    check=check_model,
)
