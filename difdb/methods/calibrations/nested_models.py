"""What the likelihood-ratio, Wald and score tests share: for each item, a pair of nested models.

The starting model holds the anchors equal and leaves the other items, and the focal groups' means
and SDs, free. An anchor is tested by freeing its parameters, any other item by holding them equal.
To test one focal group, its parameters are held equal to the reference group's.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from difdb.irt.cells import Constraints, natural_values
from difdb.irt.estimation import estimate_from
from difdb.irt.fits import Fit
from difdb.methods.calibrations.free_parameters import FreeParameters
from difdb.methods.calibrations.item_values import (
    IMPACT,
    PARAMETERS,
)
from difdb.methods.calibrations.model_notes import notes
from difdb.methods.calibrations.model_options import AreaOptions, IrtOptions, check_slopes
from difdb.methods.calibrations.shared_fits import joint_fit, model_of
from difdb.methods.findings import Findings
from difdb.model.arrays import Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.lazy import lazy
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tails

TOLERANCE = 1e-5  # enough for a likelihood ratio
_KINDS = {"all": slice(0, 2), "slopes": slice(0, 1), "intercepts": slice(1, 2)}


class NestedOptions(IrtOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {"other_groups": "equal"}

    parameters: Literal["all", "slopes", "intercepts"] = Field(
        default="all", description="Which of an item's parameters are tested."
    )
    other_groups: Literal["free", "equal"] = Field(
        default="free",
        description="While an anchor is tested in one group, what it is in the other focal groups.",
    )

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        check_slopes(self.model, self.parameters)
        return self

    def describe_test(self, name: str) -> str:
        tested = {
            "all": "slope and intercepts (intercepts alone where the items share a slope)",
            "slopes": "slope",
            "intercepts": "intercepts",
        }[self.parameters]
        groups = "over all groups"
        if self.per_group and self.other_groups == "free":
            groups = "between each focal group and the reference group, free in all others"
        elif self.per_group:
            groups = "in each focal group in turn, as it is in the starting model in all others"
        return (
            f"The {name} of an item's {tested}, {groups}, with the anchors held equal and the "
            f"focal groups' means and SDs free. All groups are fitted at once to "
            f"{self.describe_model()}."
        )


@dataclass(frozen=True, eq=False)
class Variant:
    """The starting model with other `ties`, or itself. It is fitted only if a test asks."""

    start: Fit
    ties: Integers | None = None

    @lazy
    def constraints(self) -> Constraints:
        if self.ties is None:
            return self.start.solution.constraints
        return self.start.layout.constrain(self.ties, self.start.moderated)

    @lazy
    def fit(self) -> Fit:
        if self.ties is None:
            return self.start
        solution = estimate_from(self.start.solution, self.constraints, TOLERANCE)
        status = Status.NOT_CONVERGED if np.isnan(solution.maximum) else Status.OK
        return Fit(self.start.layout, solution, self.ties, self.start.moderated, TOLERANCE, status)


class Nested(NamedTuple):
    """Two models that differ in one item."""

    larger: Variant
    smaller: Variant
    position: int
    """The item's place among those that are fitted."""
    is_separated: bool
    """Whether one of the groups compared gave only one response."""


NestedTest = Callable[[Nested], float | Status]
"""Gives the chi-square, or why there is none."""


def compare_nested(
    data: DataSets,
    options: NestedOptions,
    anchors: Mask,
    tested: Mask,
    test: NestedTest,
    *,
    item_errors: bool = False,
) -> ItemStatistics:
    """Test each item over all groups and, with `per_group`, in each focal group.

    With options that name an area, the larger models also give effects and item parameters, and
    with `item_errors` the standard errors of those.
    """
    has_area = isinstance(options, AreaOptions)
    fields = ("statistic", "df", "p_value", "effect")[: 3 + has_area]
    estimates = {**IMPACT, **PARAMETERS} if has_area else IMPACT
    overall = Findings(data, fields)
    overall.declare(estimates, estimates if item_errors else IMPACT)
    apart = range(1, data.groups.max() + 1) if options.per_group and data.groups.max() > 1 else ()
    by_group = {focal: Findings(data, fields) for focal in apart}
    for each in range(len(data.responses)):
        model = model_of(data, each, options)
        if options.parameters == "slopes" and model.common_slope:
            model = replace(model, families=("2pl",) * len(model.families))
        start = joint_fit(data, each, model, anchors[each])
        weighted = data.weights is not None
        comparisons = [_Comparison(start, None, overall, each, weighted)]
        comparisons += [_Comparison(start, k, x, each, weighted) for k, x in by_group.items()]
        if start.converged:
            _record_impact(start, overall, each, weighted)
            _test_items(start, comparisons, options, tested, test)
    statistics = overall.statistics(notes(data, options))
    if not options.per_group:
        return statistics
    parts = [values.statistics() for values in by_group.values()]
    return replace(statistics, by_group=tuple(parts) or (replace(statistics, notes=()),))


def _record_impact(start: Fit, values: Findings, each: int, weighted: bool) -> None:
    """Record the focal groups' means and SDs, in SDs of the reference group."""
    constraints = start.solution.constraints
    means, log_sds = natural_values(constraints, start.estimates)[:, 0, -2:].T
    of_means, of_log_sds = constraints.slots[:, 0, -2:].T
    means, sds = means[1:] / np.exp(log_sds[0]), np.exp(log_sds[1:] - log_sds[0])
    focal, rates = np.arange(len(sds)), np.zeros((2, len(sds), 1, constraints.size + 1))
    rates[0, focal, 0, of_means[1:]], rates[1, focal, 0, of_log_sds[1:]] = np.exp(-log_sds[0]), sds
    rates[:, :, 0, of_log_sds[0]] = -means, -sds
    errors = np.sqrt(start.covariance_of(rates[..., :-1], sandwich=weighted)[..., 0, 0])
    values.record_of_groups(each, focal_mean=means, focal_sd=sds)
    values.record_of_groups(each, focal_mean_se=errors[0], focal_sd_se=errors[1])


def _test_items(
    start: Fit,
    comparisons: Sequence["_Comparison"],
    options: NestedOptions,
    tested: Mask,
    test: NestedTest,
) -> None:
    fitted, kinds, itself = start.layout.fitted, _KINDS[options.parameters], Variant(start)
    every = np.arange(len(start.ties))
    for position in np.flatnonzero(tested[fitted]).tolist():
        item = fitted[position]
        is_anchor = not start.ties[0, item, 0]

        def with_own(groups: Integers, item: int = item) -> Variant:
            """The model in which just these groups have their own tested parameters."""
            ties = start.ties.copy()
            ties[:, item, kinds], ties[groups, item, kinds] = 0, groups[:, None] + 1
            return Variant(start, ties)

        free = with_own(every[1:]) if is_anchor else itself
        for comparison in comparisons:
            groups = comparison.groups
            if is_anchor and len(groups) == len(every) - 1:
                larger, smaller = free, itself
            elif is_anchor and options.other_groups == "equal":
                larger, smaller = with_own(groups), itself
            else:
                larger, smaller = free, with_own(np.delete(every, [0, *groups]))
            comparison.test(Nested(larger, smaller, position, comparison.is_uniform[item]), test)
    for comparison in comparisons:
        comparison.finish(options.area if isinstance(options, AreaOptions) else None)


class _Comparison:
    """One data set's tests of the reference group against one `focal` group, or against all."""

    def __init__(
        self, start: Fit, focal: int | None, found: Findings, each: int, weighted: bool
    ) -> None:
        screened, structure = start.layout.screened, start.solution.structure
        self.start, self.found, self.each, self.status = start, found, each, found.status[each]
        self.groups = np.arange(1, len(start.ties)) if focal is None else np.array([focal])
        self.is_uniform = screened.uniform[0] | screened.uniform[self.groups].any(axis=0)
        self.status[:] = screened.status
        usable = np.where(self.is_uniform[screened.varying], Status.SEPARATION, Status.OK)
        self.status[screened.varying] = start.status or usable
        anchors = np.count_nonzero(start.ties[0, start.layout.fitted, 0] == 0)
        self.may_come_apart = anchors < 2 or not structure.seen.all()
        self.parameters = FreeParameters(start, weighted, "b_focal_se" in found.values)

    def test(self, pair: Nested, test: NestedTest) -> None:
        item, values = self.start.layout.fitted[pair.position], self.found.values
        df = pair.larger.constraints.size - pair.smaller.constraints.size
        if self.may_come_apart and not self.start.layout.structure.is_linked(
            pair.larger.constraints
        ):
            self.status[item] = Status.NO_ANCHORS
        elif not df:
            self.status[item] = Status.EMPTY_GROUP
        elif isinstance(statistic := test(pair), Status):
            self.status[item] = statistic
        else:
            values["statistic"][self.each, item], values["df"][self.each, item] = statistic, df
            if "effect" in values and self.status[item] == Status.OK:
                self.status[item] = self.parameters.add(pair.larger.fit, pair.position)

    def finish(self, kind: str | None) -> None:
        """Add the p-values, and areas of this kind."""
        values, each = self.found.values, self.each
        values["p_value"][each] = chi_square_tails(values["statistic"][each], values["df"][each])
        if kind:
            self.parameters.record(self.groups, kind, self.found, self.each)
