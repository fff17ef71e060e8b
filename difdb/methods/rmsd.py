"""The root mean square deviation and mean deviation of each group's item curves from common ones.

A group's observed curve is its share of each response at each ability, with persons spread over
abilities by their posteriors. The mean deviation is negative where the item is harder for a group.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from difdb.irt.fits import Fit
from difdb.methods.calibrations.model_notes import notes
from difdb.methods.calibrations.model_options import ModelOptions, check_model
from difdb.methods.calibrations.shared_fits import joint_fit
from difdb.methods.interface import DeclaredEstimates, Estimate, Method
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status


class RmsdOptions(ModelOptions):
    cutoff: float = Field(default=0.1, gt=0, lt=1, description="The RMSD above which to flag.")
    density: Literal["normal", "posterior"] = Field(
        default="normal",
        description="Average over a group's fitted normal distribution, or its mean posterior.",
    )

    def describe(self) -> str:
        density = "fitted normal density" if self.density == "normal" else "mean posterior"
        flagged = "for a group if its RMSD" if self.per_group else "if any group's RMSD"
        return (
            "The root mean square deviation (RMSD) of each group's observed item curve from the "
            f"common one, averaged over the group's {density}. An item is flagged {flagged} "
            f"exceeds {self.cutoff:g}. All groups are fitted at once to {self.describe_model()}, "
            "with all items equal and each focal group's mean and SD free."
        )


def deviations(fit: Fit, density: str) -> tuple[Floats, Floats]:
    """Give the RMSD and the MD, [group, item], with NaN where a group did not answer the item.

    The RMSD's square is the mean over the item's categories. The MD is that of the item score.
    """
    counts = fit.expected_counts
    persons = counts.sum(axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = persons / persons.sum(axis=2, keepdims=True)
        gaps = counts / persons[:, :, None] - fit.probabilities(fit.nodes)
    gaps = np.where(persons[:, :, None] > 0, gaps, 0)
    if density == "normal":
        weights = np.where(np.isnan(weights), np.nan, fit.node_weights)
    squares = np.einsum("gjkq,gjkq,gjq->gj", gaps, gaps, weights) / fit.categories.clip(1)
    md = np.einsum("gjkq,gjq,k->gj", gaps, weights, np.arange(gaps.shape[2], dtype=float))
    return np.sqrt(squares), md


def _test(data: DataSets, options: RmsdOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    fits = [joint_fit(data, each, options) for each in range(len(anchors))]
    status = np.array([fit.item_status for fit in fits])
    rmsd, md = np.full((2, len(fits), *fits[0].a.shape), np.nan)
    for each, fit in enumerate(fits):
        if fit.converged:
            rmsd[each], md[each] = deviations(fit, options.density)

    def judge(values: Floats) -> ItemStatistics:
        unknown = np.isnan(values)
        why = np.where(np.isin(status, (Status.OK, Status.SEPARATION)), Status.EMPTY_GROUP, status)
        decision = np.where(unknown, np.nan, values > options.cutoff)
        known_status = np.where(unknown, why, Status.OK).astype(np.uint8)
        return ItemStatistics(known_status, values, effect=values, decision=decision)

    # An item that one group alone answered has nothing to differ from.
    rmsd[np.broadcast_to((~np.isnan(rmsd)).sum(axis=1, keepdims=True) < 2, rmsd.shape)] = np.nan
    focal_groups = range(1, rmsd.shape[1]) if options.per_group else ()
    return replace(
        judge(np.fmax.reduce(rmsd, axis=1)),
        estimates={"rmsd": rmsd, "md": md + 0 * rmsd},
        by_group=tuple(judge(rmsd[:, group]) for group in focal_groups),
        notes=notes(data, options, items_differ=False),
    )


def _zero_without_dif(data: DataSets, options: RmsdOptions) -> Floats | None:
    """Any DIF moves the common curves and the groups' means, and so leaves no simple truth."""
    if data.truth is None or data.is_dif is None:
        return None
    has_dif = np.reshape(data.is_dif.any(axis=1), (-1, 1, 1))
    return np.where(has_dif, np.nan, np.zeros(data.truth.dif.shape))


_ESTIMATES: DeclaredEstimates = {
    "rmsd": Estimate("item_group", _zero_without_dif, "The root mean square deviation."),
    "md": Estimate("item_group", _zero_without_dif, "The mean deviation, observed minus model."),
}

METHOD = Method(
    "rmsd",
    "RMSD and MD of each group's item curves from the common ones, for many groups.",
    RmsdOptions,
    _test,
    has_p_value=False,
    sources=(
        "Oliveri, M. E., & von Davier, M. (2011). Investigation of model fit and score scale "
        "comparability in international assessments. Psychological Test and Assessment Modeling, "
        "53, 315-333.",
    ),
    estimates=_ESTIMATES,
    ordered=True,
    many_groups=True,
    tests_each_group=True,
    takes_weights=True,
    check=check_model,
)
