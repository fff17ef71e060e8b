"""Robust scaling (Halpin, 2024): DIF as outliers among the items' own estimates of impact.

The effect is an item's estimate of impact less the robust one from the other items, in SDs of
ability. It is negative when the item is harder for the focal group. For slopes alone, it is that of
the ratio of SDs.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from difdb.irt.bisquare import TUNING, bisquare, excess_variances, without_each_item
from difdb.irt.fits import Fit
from difdb.irt.scaling import Scalings, independent_errors, intercept_scalings, slope_scalings
from difdb.methods.calibrations.model_notes import notes
from difdb.methods.calibrations.model_options import IrtOptions, check_model, check_slopes
from difdb.methods.calibrations.shared_fits import joint_fit, model_of, separate_fit
from difdb.methods.calibrations.true_functioning import true_scalings
from difdb.methods.calibrations.two_stage import unflagged_in_two_stages
from difdb.methods.interface import Estimate, Method
from difdb.methods.options import ANCHOR_OPTIONS
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tail, chi_square_tails

_ITEM_VALUES = ("statistic", "df", "p_value", "effect", "effect_se", "weight")
_TEST_VALUES = {
    "intercepts": ("impact", "naive_impact", "dtf"),
    "slopes": ("spread", "naive_spread", "slope_dtf"),
}
# That 0 is the procedure's verdict. A study that dropped it would overstate the rate of rejection.
_NOTHING_LEFT_OUT = (
    "no item was left out, so dtf and its error are 0 by definition, which does not show that the "
    "test is free of DTF. The estimator bisquare gives it an interval."
)
_SCALINGS = {"intercepts": intercept_scalings, "slopes": slope_scalings}


class RobustScalingOptions(IrtOptions):
    CLASSIC: ClassVar[Mapping[str, Any]] = {
        "scale": "focal",
        "independent_items": True,
        "item_test": "efficient",
    }
    FEWEST_ANCHORS: ClassVar[int] = 2

    parameters: Literal["intercepts", "slopes", "all"] = Field(
        default="intercepts", description="What is scaled and tested."
    )
    estimator: Literal["bisquare", "mean", "lrt"] = Field(
        default="bisquare",
        description="How the anchors' values are averaged: robustly, plainly, or plainly over "
        "those that a two-stage likelihood-ratio test leaves.",
    )
    scale: Literal["pooled", "focal"] = Field(
        default="pooled", description="Whose slopes are the unit: both groups', or the focal one's."
    )
    independent_items: bool = Field(
        default=False, description="Ignore the covariances between different items' estimates."
    )
    item_test: Literal["leave_out", "efficient"] = Field(
        default="leave_out",
        description="Test an item against the bisquare estimate from the other items, with its "
        "own variance, or against that from all, taken as efficient.",
    )

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        check_slopes(self.model, self.parameters)
        if self.estimator == "lrt" and self.parameters != "intercepts":
            raise ValueError(
                "estimator = 'lrt' takes slopes as equal. Set parameters to intercepts"
            )
        return self

    @property
    def leaves_out(self) -> bool:
        return self.estimator == "bisquare" and self.item_test == "leave_out"

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("intercepts", "slopes") if self.parameters == "all" else (self.parameters,)

    def describe(self) -> str:
        average = {
            "bisquare": "a bisquare M estimate from the anchors",
            "mean": "the mean over the anchors",
            "lrt": "the mean over the items that a two-stage likelihood-ratio test of intercepts "
            "does not flag at a false discovery rate of .05",
        }[self.estimator]
        if self.leaves_out:
            average += " other than itself, allowing for that estimate's loss of efficiency"
        unit = "both groups' slopes" if self.scale == "pooled" else "the focal group's slopes"
        return (
            f"Robust scaling of the {' and '.join(self.kinds)}. Each group is fitted on its own "
            f"scale to {self.describe_model()}. Every item gives a value of the linking constant, "
            f"in the units of {unit}, and is tested against {average}"
            f"{', with items taken as independent' if self.independent_items else ''}. The test "
            "of differential test functioning sets that estimate against the mean of all items."
        )


class _Scaled(NamedTuple):
    """Arrays are [value]."""

    items: Integers
    residuals: Floats
    errors: Floats
    """[value, :]. Of the residuals, if no item has DIF."""
    excess: Floats
    """The SD of a further error, which an item's values share: the bisquare's inefficiency."""
    weights: Floats
    of_test: Floats
    """[estimate, value or standard error], in the order of _TEST_VALUES."""


def _scale(values: Scalings, anchors: Mask, options: RobustScalingOptions) -> _Scaled | None:
    """Estimate the constant from the anchors' values. None if that fails."""
    chosen = anchors[values.items]
    if not chosen.any():
        return None
    weights, influence, null_influence = np.tile(chosen.astype(float), (3, 1))
    if options.estimator != "bisquare":
        t = values.y[chosen].mean()
    else:
        terms = np.ascontiguousarray(values.variance_terms()[:, chosen])
        t, u = bisquare(values.y[chosen], terms, as_tests=options.independent_items)
        precision, inside = 1 / (terms[0] + t * terms[1] + t**2 * terms[2]), (1 - u**2).clip(0)
        weights[chosen], null_influence[chosen] = inside**2, precision
        influence[chosen] = (inside * (1 - 5 * u**2)).clip(0) * precision
    if np.isnan(t):
        return None

    if options.leaves_out:
        residuals, errors, excess = _against_others(values, chosen, t, options)
    else:
        residuals, errors, excess = values.y - t, values.errors(t), np.zeros(len(chosen))
        errors -= np.einsum("v,vn->n", null_influence / null_influence.sum(), errors)
    robust = influence / influence.sum() if influence.any() else np.nan * influence
    naive = np.full(len(robust), 1 / len(robust))
    of_test = np.einsum("ev,vn->en", [robust, naive, naive - robust], values.errors(values.y))
    estimates = t, values.y.mean(), values.y.mean() - t
    with_se = np.column_stack([estimates, np.linalg.norm(of_test, axis=1)])
    return _Scaled(values.items, residuals, errors, excess, weights, with_se)


def _against_others(
    values: Scalings, chosen: Mask, t: float, options: RobustScalingOptions
) -> tuple[Floats, Floats, Floats]:
    """Give each value less the other items' estimate, with that residual's errors and excess.

    An item far enough out to be flagged has no weight, so the estimate does not move toward it as a
    mean would. And the bisquare varies more than the efficient mean, which matters in a short test.
    """
    y, errors = values.y, values.errors(t)
    terms = values.variance_terms()
    variances = terms[0] + t * terms[1] + t**2 * terms[2]
    others = chosen & (values.items != values.items[:, None])
    estimates = without_each_item(y, terms, others, t, as_tests=options.independent_items)
    # Items with DIF lie outside, and add nothing to the estimate's precision.
    inside = others & (np.abs(y - estimates[:, None]) < TUNING * np.sqrt(variances))
    # The error that all values share moves the estimate along, and costs no efficiency.
    own_errors = errors - np.average(errors[chosen], axis=0, weights=1 / variances[chosen])
    slopes, excess = excess_variances(variances, (own_errors**2).sum(axis=1))
    shares = inside * slopes / variances
    shares /= np.where(inside.any(axis=1), shares.sum(axis=1), 1.0)[:, None]
    return y - estimates, errors - shares @ errors, np.sqrt(shares**2 @ excess)


def _test_items(scaled: list[_Scaled], count: int) -> dict[str, Floats]:
    """Test all of an item's residuals at once. The effect is the mean of the first kind's."""
    found = {name: np.full(count, np.nan) for name in _ITEM_VALUES}
    first = scaled[0]
    items = np.concatenate([each.items for each in scaled])
    residuals = np.concatenate([each.residuals for each in scaled])
    errors = np.concatenate([each.errors for each in scaled])
    kinds = np.repeat(np.eye(len(scaled)), [len(each.items) for each in scaled], axis=0)
    excess = np.concatenate([each.excess for each in scaled])
    errors = np.column_stack([errors, kinds * excess[:, None]])
    order, sizes = np.argsort(items, kind="stable"), np.bincount(items, minlength=count)
    of_first = np.bincount(first.items, minlength=count)
    for size, size_of_first in {*zip(sizes.tolist(), of_first.tolist(), strict=True)} - {(0, 0)}:
        alike = (sizes == size) & (of_first == size_of_first)
        rows = order[alike[items[order]]].reshape(-1, size)
        covariance = np.einsum("jan,jbn->jab", errors[rows], errors[rows])
        weighted = np.einsum("jab,jb->ja", np.linalg.pinv(covariance), residuals[rows])
        found["statistic"][alike] = (weighted * residuals[rows]).sum(axis=1).clip(0)
        found["df"][alike] = size
        own = slice(size_of_first)
        found["effect"][alike] = residuals[rows[:, own]].mean(axis=1)
        found["effect_se"][alike] = np.sqrt(covariance[:, own, own].mean(axis=(1, 2)))
        found["weight"][alike] = first.weights[rows[:, own]].mean(axis=1)
    found["p_value"] = chi_square_tails(found["statistic"], found["df"])
    return found


def _scale_each_kind(
    fit: Fit, anchors: Mask, kinds: tuple[str, ...], options: RobustScalingOptions
) -> dict[str, _Scaled] | Status:
    usable, errors = fit.item_status == Status.OK, fit.error_vectors
    if errors is None or not kinds:
        return Status.NOT_IDENTIFIED
    if (anchors & usable).sum() < 2:
        return Status.NO_ANCHORS
    if options.independent_items:
        errors = independent_errors(fit, errors, usable)
    scaled = {}
    for kind in kinds:
        found = _scale(_SCALINGS[kind](fit, errors, usable, options.scale), anchors, options)
        if found is None:
            return Status.NOT_CONVERGED
        scaled[kind] = found
    return scaled


def _test(
    data: DataSets, options: RobustScalingOptions, anchors: Mask, tested: Mask
) -> ItemStatistics:
    sets, count = anchors.shape
    status = np.zeros((sets, count), np.uint8)
    of_items = {name: np.full((sets, count), np.nan) for name in _ITEM_VALUES}
    of_test: dict[str, Floats] = {}
    for name in (name for kind in options.kinds for name in _TEST_VALUES[kind]):
        of_test |= {name + part: np.full(sets, np.nan) for part in ("", "_se", "_p")}
    for each in range(sets):
        fit, kinds = separate_fit(data, each, options), options.kinds
        status[each] = fit.item_status
        if not fit.converged:
            continue
        if model_of(data, each, options).common_slope:
            kinds = tuple(kind for kind in kinds if kind != "slopes")
        chosen = anchors[each]
        if options.estimator == "lrt":
            chosen = chosen & unflagged_in_two_stages(
                joint_fit(data, each, options, np.ones(count, bool))
            )
        scaled = _scale_each_kind(fit, chosen, kinds, options)
        if isinstance(scaled, Status):
            status[each, status[each] == Status.OK] = scaled
            continue
        for name, values in _test_items(list(scaled.values()), count).items():
            of_items[name][each] = values
        for kind, found in scaled.items():
            for name, (value, se) in zip(_TEST_VALUES[kind], found.of_test, strict=True):
                of_test[name][each], of_test[f"{name}_se"][each] = value, se
                null = kind == "slopes" and options.scale == "focal" and name != "slope_dtf"
                z = (value - null) / se if se else 0.0
                of_test[f"{name}_p"][each] = chi_square_tail(z**2, 1.0)
    status[(status == Status.OK) & np.isnan(of_items["p_value"])] = Status.NOT_IDENTIFIED
    weights = of_items["weight"]
    of_test["left_out"] = np.where(
        np.isnan(weights).all(axis=1), np.nan, (weights == 0).sum(axis=1)
    )
    sentences = notes(data, options)
    if options.estimator == "lrt" and data.truth is None and (of_test["left_out"] == 0).all():
        sentences += (_NOTHING_LEFT_OUT,)
    return replace(ItemStatistics.of(status, of_items, sentences), test_estimates=of_test)


def _truth(kind: str, is_dtf: bool, data: DataSets, options: RobustScalingOptions) -> Floats | None:
    found = true_scalings(data, kind, options.scale)
    if found is None:
        return None
    constant, mean_of_items = found
    return mean_of_items - constant if is_dtf else constant


def _estimate(kind: str, meaning: str, *, is_dtf: bool = False) -> Estimate:
    def applies(options: RobustScalingOptions) -> bool:
        """The plain mean of all items cannot differ from itself."""
        is_naive = options.estimator == "mean" and not options.may_leave_items_out
        return kind in options.kinds and not (is_dtf and is_naive)

    needs = f"Set parameters to {kind} or all"
    if is_dtf:
        needs += f". With estimator = 'mean', also set {ANCHOR_OPTIONS}"
    return Estimate("test", partial(_truth, kind, is_dtf), meaning, applies, needs)


METHOD = Method(
    "robust_scaling",
    "Robust scaling, which needs no known anchors, with a test of differential test functioning.",
    RobustScalingOptions,
    _test,
    sources=(
        "Halpin, P. F. (2024). Differential item functioning via robust scaling. Psychometrika, "
        "89(3), 796-821.",
        "Halpin, P. F. (2024). Differential test functioning via robust scaling [Preprint]. "
        "arXiv:2409.03502.",
    ),
    estimates={
        "impact": _estimate("intercepts", "The focal mean less the reference mean, in SDs."),
        "naive_impact": _estimate("intercepts", "The same from all items, with equal weights."),
        "dtf": _estimate("intercepts", "naive_impact less impact.", is_dtf=True),
        "spread": _estimate("slopes", "The focal SD over the reference SD; pooled, its logarithm."),
        "naive_spread": _estimate("slopes", "The same from all items, with equal weights."),
        "slope_dtf": _estimate("slopes", "naive_spread less spread.", is_dtf=True),
        "left_out": Estimate("test", meaning="How many items have no weight in the estimate."),
        "weight": Estimate("item", meaning="The item's weight in the estimate, from 0 to 1."),
    },
    ordered=True,
    check=check_model,
)
