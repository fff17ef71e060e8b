"""The Wald test of a Rasch difficulty, from each group's conditional maximum likelihood estimates.

With e the focal minus the reference difficulties, the effect is an item's e less the anchors' mean
e. It is in logits, and positive when the item is harder for the focal group.
"""

import numpy as np
from numpy.typing import NDArray

from difdb.irt.conditional import ConditionalFit, fit_conditional
from difdb.methods.interface import DeclaredEstimates, Estimate, Method, once
from difdb.methods.options import AnchorOptions
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tail, chi_square_tails


class RaschWaldOptions(AnchorOptions):
    def describe(self) -> str:
        return (
            "The Wald test of the difference in an item's Rasch difficulty, estimated in each "
            "group by conditional maximum likelihood, with the groups' scales joined at the "
            "anchors' mean difficulty."
        )


class _Calibrations:
    """Both groups' fits to one data set. The arrays hold 0 for an item that either lacks."""

    def __init__(self, responses: NDArray[np.int8], groups: NDArray[np.integer]) -> None:
        of_groups = [responses[groups == group] for group in (0, 1)]
        self.status = np.zeros(responses.shape[1], np.uint8)
        self.fits: list[ConditionalFit] = []
        self.b = np.zeros((2, responses.shape[1]))
        self.covariance = np.zeros((responses.shape[1],) * 2)
        if all(map(len, of_groups)):
            self.fits = [fit_conditional(each) for each in of_groups]
            self.b = np.array([fit.b for fit in self.fits])
            self.covariance = self.fits[0].covariance + self.fits[1].covariance
        if not self.fits or np.isnan(self.b).any():
            self.status[np.isnan(self.b).any(axis=0)] = Status.SEPARATION
            varies = (responses == 0).any(axis=0) & (responses == 1).any(axis=0)
            self.status[~varies] = Status.CONSTANT_ITEM
            for each in of_groups:
                self.status[(each < 0).all(axis=0)] = Status.EMPTY_GROUP
            self.b, self.covariance = np.nan_to_num(self.b), np.nan_to_num(self.covariance)


def _calibrate(data: DataSets) -> NDArray[np.object_]:
    return np.array([_Calibrations(each, data.groups) for each in data.responses], object)


def _test(data: DataSets, options: RaschWaldOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    calibrations = once(data.shared, "conditional fits", lambda: _calibrate(data))
    status = np.array([each.status for each in calibrations])
    b = np.array([each.b for each in calibrations])
    covariance = np.array([each.covariance for each in calibrations])
    usable = status == Status.OK
    anchors = anchors & usable
    count = anchors.sum(axis=1, keepdims=True)
    status[usable & (count == anchors)] = Status.NO_ANCHORS
    known = np.where(status == Status.OK, 1.0, np.nan)

    weights = anchors / count.clip(1)
    b = b - np.sum(weights[:, None] * b, axis=2, keepdims=True)
    effect = (b[:, 1] - b[:, 0]) * known
    with_anchor = np.einsum("sjk,sk->sj", covariance, weights)
    of_anchor = np.sum(weights * with_anchor, axis=1, keepdims=True)
    se = np.sqrt((covariance.diagonal(axis1=1, axis2=2) - 2 * with_anchor + of_anchor) * known)
    z = effect / se
    p_value = chi_square_tails(z**2, 1)
    # Where every item is an anchor, each is set against the others alone. That leaves z as it is.
    all_others = (anchors == usable).all(axis=1, keepdims=True)
    stretch = np.where(all_others, count / (count - 1).clip(1), 1)

    centre = np.sum(b[:, 0] * usable, axis=1) / usable.sum(axis=1).clip(1)
    b = (b - centre[:, None, None]) * known[:, None]
    return ItemStatistics(
        status,
        z,
        p_value=p_value,
        effect=effect * stretch,
        effect_se=se * stretch,
        estimates={"b_reference": b[:, 0], "b_focal": b[:, 1]},
        test_estimates=_andersen(data, calibrations) if options.keeps("andersen") else {},
    )


def _andersen(data: DataSets, calibrations: NDArray[np.object_]) -> dict[str, Floats]:
    """Andersen's likelihood ratio for all items at once, where all have finite estimates."""
    statistic, p_value = np.full((2, len(calibrations)), np.nan)
    for each, calibration in enumerate(calibrations):
        usable = calibration.status == Status.OK
        if usable.any() and (usable | (calibration.status == Status.CONSTANT_ITEM)).all():
            apart = sum(fit.log_likelihood for fit in calibration.fits)
            pooled = fit_conditional(data.responses[each]).log_likelihood
            statistic[each] = max(2 * (apart - pooled), 0)
            p_value[each] = chi_square_tail(statistic[each], usable.sum() - 1.0)
    return {"andersen": statistic, "andersen_p": p_value}


def _true_b(data: DataSets, group: int) -> Floats | None:
    """In logits about the reference group's mean, where the Rasch model generated the items."""
    if data.truth is None or data.item_models is None:
        return None
    slopes, b = data.truth.slopes, -data.truth.intercepts
    is_rasch = (slopes == slopes[:, :1, :1]).all(axis=(1, 2))
    is_rasch &= np.isin(data.item_models, ("1pl", "2pl")).all(axis=1)
    return np.where(is_rasch[:, None], b[:, group] - b[:, 0].mean(axis=1, keepdims=True), np.nan)


_ESTIMATES: DeclaredEstimates = {
    "b_reference": Estimate(
        "item", lambda data, _: _true_b(data, 0), "The reference group's difficulty; mean 0."
    ),
    "b_focal": Estimate(
        "item", lambda data, _: _true_b(data, 1), "The focal group's difficulty on that scale."
    ),
    "andersen": Estimate("test", meaning="Andersen's likelihood-ratio test of all items at once."),
}

METHOD = Method(
    "rasch_wald",
    "Wald test of equal Rasch difficulties, by conditional maximum likelihood.",
    RaschWaldOptions,
    _test,
    sources=(
        "Andersen, E. B. (1973). A goodness of fit test for the Rasch model. Psychometrika, "
        "38(1), 123-140.",
        "Glas, C. A. W., & Verhelst, N. D. (1995). Testing the Rasch model. In G. H. Fischer & "
        "I. W. Molenaar (Eds.), Rasch models: Foundations, recent developments, and applications. "
        "Springer.",
    ),
    estimates=_ESTIMATES,
)
