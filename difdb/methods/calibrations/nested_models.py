"""What the likelihood-ratio, Wald and score tests share: for each item, a pair of nested models.

The starting model holds the anchors equal and leaves the other items, and the focal groups' means
and SDs, free. An anchor is tested by freeing its parameters, any other item by holding them equal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from difdb.irt.areas import area
from difdb.irt.cells import natural_values
from difdb.irt.estimation import climb_from
from difdb.irt.fits import Fit, is_unbounded
from difdb.irt.item_estimates import estimates_of
from difdb.irt.lazy import lazy
from difdb.irt.models import UNIT_SLOPE
from difdb.methods.calibrations.item_values import (
    IMPACT,
    PARAMETERS,
    ItemValues,
    largest,
    mean_thresholds,
)
from difdb.methods.calibrations.model_notes import notes
from difdb.methods.calibrations.model_options import AreaOptions, IrtOptions
from difdb.methods.calibrations.shared_fits import joint_fit, model_of
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tails

_TOLERANCE = 1e-5
_KINDS = {"all": slice(0, 2), "slopes": slice(0, 1), "intercepts": slice(1, 2)}


class NestedOptions(IrtOptions):
    parameters: Literal["all", "slopes", "intercepts"] = Field(
        default="all", description="Which of an item's parameters are tested."
    )

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        if self.parameters == "slopes" and self.model in ("1pl", *UNIT_SLOPE):
            raise ValueError(
                f"the {self.model} model gives no item a slope of its own to test. "
                "Set model to 2pl, grm or gpcm, or test the intercepts"
            )
        return self

    def describe_test(self, name: str) -> str:
        tested = {
            "all": "slope and intercepts (intercepts alone where the items share a slope)",
            "slopes": "slope",
            "intercepts": "intercepts",
        }[self.parameters]
        groups = "in each focal group in turn" if self.per_group else "over all groups"
        return (
            f"The {name} of an item's {tested}, {groups}, with the anchors held equal and the "
            f"focal groups' means and SDs free. All groups are fitted at once to "
            f"{self.describe_model()}."
        )


@dataclass(frozen=True, eq=False)
class Nested:
    """The starting model, and the one that differs from it in one item."""

    start: Fit
    ties: Integers
    """Those of the other model."""
    position: int
    """The item's place among those that are fitted."""
    frees: bool
    """Whether the other model is the larger."""
    is_separated: bool
    """Whether one of the groups compared gave only one response."""

    @lazy
    def unfitted(self) -> Fit:
        """The other model, of which only the constraints are of use."""
        start = self.start
        constraints = start.layout.constrain(self.ties, start.moderated)
        solution = start.solution.at(start.estimates, constraints)
        return Fit(start.layout, solution, self.ties, start.moderated, _TOLERANCE)

    @lazy
    def other(self) -> Fit:
        solution = climb_from(self.start.solution, self.unfitted.solution.constraints, _TOLERANCE)
        status = Status.NOT_CONVERGED if np.isnan(solution.maximum) else Status.OK
        return Fit(self.start.layout, solution, self.ties, self.start.moderated, _TOLERANCE, status)

    @property
    def larger(self) -> Fit:
        return self.other if self.frees else self.start

    @property
    def smaller(self) -> Fit:
        return self.start if self.frees else self.other

    @property
    def df(self) -> int:
        return abs(self.unfitted.solution.constraints.size - len(self.start.estimates))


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
    overall = ItemValues(data, fields, estimates, [*estimates] if item_errors else [*IMPACT])
    apart = range(1, data.groups.max() + 1) if options.per_group and data.groups.max() > 1 else ()
    by_group = {focal: ItemValues(data, fields, {}) for focal in apart}
    for each in range(len(data.responses)):
        model = model_of(data, each, options)
        if options.parameters == "slopes" and model.common_slope:
            model = replace(model, families=("2pl",) * len(model.families))
        start = joint_fit(data, each, model, anchors[each])
        if start.converged:
            _record_impact(start, overall, each, data.weights is not None)
        for focal, values in (None, overall), *by_group.items():
            _test_items(start, focal, options, tested, test, values, each, data.weights is not None)
    statistics = overall.statistics(notes(data, options))
    if not options.per_group:
        return statistics
    parts = [values.statistics() for values in by_group.values()]
    return replace(statistics, by_group=tuple(parts) or (replace(statistics, notes=()),))


def _record_impact(start: Fit, values: ItemValues, each: int, weighted: bool) -> None:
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
    focal: int | None,
    options: NestedOptions,
    tested: Mask,
    test: NestedTest,
    values: ItemValues,
    each: int,
    weighted: bool,
) -> None:
    """Test in one `focal` group, or in all."""
    screened, fitted, status = start.layout.screened, start.layout.fitted, values.status[each]
    status[:] = screened.status
    if not start.converged:
        status[screened.varying] = start.status
        return
    structure = start.solution.structure
    groups = np.arange(1, len(start.ties)) if focal is None else np.array([focal])
    is_uniform = screened.uniform[0, fitted] | screened.uniform[groups][:, fitted].any(axis=0)
    status[fitted] = np.where(is_uniform, Status.SEPARATION, Status.OK)
    is_anchor = (start.ties[1, fitted] == 0).all(axis=1)
    may_come_apart = is_anchor.sum() < 2 or not structure.seen.all()
    larger = _LargerModels(start, weighted, "b_focal_se" in values.values)
    for position in np.flatnonzero(tested[fitted]).tolist():
        item, ties, kinds = fitted[position], start.ties.copy(), _KINDS[options.parameters]
        ties[0, item, kinds] = 0
        ties[groups, item, kinds] = groups[:, None] + 1 if is_anchor[position] else 0
        pair = Nested(start, ties, position, is_anchor[position], is_uniform[position])
        if may_come_apart and not structure.is_linked(pair.unfitted.solution.constraints):
            status[item] = Status.NO_ANCHORS
        elif not pair.df:
            status[item] = Status.EMPTY_GROUP
        elif isinstance(statistic := test(pair), Status):
            status[item] = statistic
        else:
            values.values["statistic"][each, item], values.values["df"][each, item] = (
                statistic,
                pair.df,
            )
            if "effect" in values.values and status[item] == Status.OK:
                status[item] = larger.add(pair)
    has_test = np.flatnonzero(~np.isnan(values.values["statistic"][each]))
    statistics, df = (values.values[name][each, has_test] for name in ("statistic", "df"))
    values.record(each, has_test, p_value=chi_square_tails(statistics, df))
    if isinstance(options, AreaOptions):
        larger.record(groups, options.area, values, each)


class _LargerModels:
    """Each item's parameters, out of the model in which it is free."""

    def __init__(self, start: Fit, weighted: bool, with_errors: bool) -> None:
        self.start, self.weighted, self.with_errors = start, weighted, with_errors
        self.values: Floats = np.ones(start.solution.values.shape)
        """[group, item, parameter]. Slopes and intercepts, with the reference group standard."""
        self.errors: Floats = np.full((2, *start.solution.structure.seen.shape), np.nan)
        self.has_values: Mask = np.zeros(len(start.layout.fitted), np.bool_)

    def add(self, pair: Nested) -> Status:
        found, j, width = pair.larger, pair.position, self.values.shape[2]
        if is_unbounded(found.solution)[j]:
            return Status.SEPARATION
        constraints, columns = found.solution.constraints, slice(j * width, (j + 1) * width)
        natural = natural_values(constraints, found.estimates)[:, 0]
        self.values[:, j], self.has_values[j] = natural[:, columns], True
        self.values[:, j, 0] *= np.exp(natural[0, -1])
        if self.with_errors:
            steps = found.solution.structure.items.categories[j] - 1
            slots = constraints.slots[:, 0, columns][:, : 1 + steps]
            self._add_errors(found, j, slots, np.exp(natural[0, -1]))
        return Status.OK

    def _add_errors(self, found: Fit, j: int, slots: Integers, unit: float) -> None:
        """Those of a and of the mean threshold. Either the slope is free, or the reference SD."""
        groups, steps = np.arange(len(slots)), slots.shape[1] - 1
        a = np.where(self.values[:, j, 0] == 0, np.nan, self.values[:, j, 0])
        b = -self.values[:, j, 1 : 1 + steps].mean(axis=1) / a
        rates = np.zeros((2, len(slots), 1, len(found.estimates) + 1))
        rates[0, groups, 0, slots[:, 0]] = unit
        rates[0, :, 0, found.solution.constraints.slots[0, 0, -1]] = a
        rates[1] = -(b / a)[:, None, None] * rates[0]
        rates[1, groups[:, None], 0, slots[:, 1:]] = -1 / (a * steps)[:, None]
        variances = found.covariance_of(rates[..., :-1], sandwich=self.weighted)
        self.errors[:, :, j] = np.sqrt(variances[..., 0, 0])

    def record(self, groups: Integers, kind: str, values: ItemValues, each: int) -> None:
        chosen = self.has_values
        if not chosen.any():
            return
        items, seen = (
            self.start.layout.fitted[chosen],
            self.start.solution.structure.seen[:, chosen],
        )
        estimates = estimates_of(self.start, self.values).of_items(chosen)
        has_area = seen[0] & seen[groups]
        areas: Floats = np.array([area(estimates.of_pair(focal), kind)[0] for focal in groups])
        is_infinite = (np.isnan(areas) & has_area).any(axis=0)
        areas[~has_area | is_infinite] = np.nan
        values.record(each, items, effect=areas[largest(areas)])
        values.status[each, items[is_infinite]] = Status.INFINITE_EFFECT
        if "b_focal" in values.values:
            blank = np.where(seen, 0, np.nan)
            values.record_parameters(
                each, items, estimates.a[..., 0] + blank, mean_thresholds(estimates) + blank
            )
            if self.with_errors:
                errors = self.errors[:, :, chosen] + blank
                values.record_parameters(each, items, errors[0], errors[1], "_se")
