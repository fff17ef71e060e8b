"""Residual DIF (Lim, Choe and Han, 2022): the groups' mean residuals under one pooled calibration.

The effect is the focal group's mean residual less the reference group's, in points of the item. It
is negative against the focal group.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from difdb.irt.fits import Fit
from difdb.irt.residuals import THETA, sum_residuals
from difdb.methods.calibrations.model_notes import notes
from difdb.methods.calibrations.model_options import IrtOptions, check_model
from difdb.methods.calibrations.shared_fits import pooled_fit
from difdb.methods.interface import DeclaredEstimates, Estimate, Method
from difdb.methods.truths import zero_without_dif
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status
from difdb.numerics.chi_square import chi_square_tails


class ResidualOptions(IrtOptions):
    statistic: Literal["rs", "r", "s"] = Field(
        default="rs", description="Test mean residuals (r), mean squared residuals (s), or both."
    )

    def describe(self) -> str:
        tested = {
            "r": "mean residuals (RDIF-R)",
            "s": "mean squared residuals (RDIF-S)",
            "rs": "mean residuals and mean squared residuals together (RDIF-RS)",
        }
        return (
            f"The residual DIF test of the groups' {tested[self.statistic]}. Both groups are "
            f"calibrated as one population by {self.describe_model()}, and abilities are estimated "
            "by maximum likelihood between -5 and 5, from the anchors and the studied item."
        )


def _test(data: DataSets, options: ResidualOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    fits = [pooled_fit(data, each, options) for each in range(len(anchors))]
    status = np.array([fit.item_status for fit in fits])
    sums = [_sums(fit, data.groups, each) for fit, each in zip(fits, anchors, strict=True)]
    n, e, e_squared, second, third, fourth = np.stack(sums, axis=2)  # each [group, data set, item]
    usable = (status == Status.OK) | (status == Status.SEPARATION)
    status[usable & (n == 0).any(axis=0)] = Status.EMPTY_GROUP
    status[usable & ((anchors & usable).sum(axis=1, keepdims=True) == anchors)] = Status.NO_ANCHORS
    n = np.where((status == Status.OK) | (status == Status.SEPARATION), n, np.nan)

    r = e[1] / n[1] - e[0] / n[0]
    s = (e_squared[1] - second[1]) / n[1] - (e_squared[0] - second[0]) / n[0]
    se_r, se_s = np.sqrt((second / n**2).sum(axis=0)), np.sqrt((fourth / n**2).sum(axis=0))
    with np.errstate(divide="ignore", invalid="ignore"):
        z_r, z_s = r / se_r, s / se_s
        rho = (third / n**2).sum(axis=0) / (se_r * se_s)
        both = z_r**2 + (z_s - rho * z_r) ** 2 / (1 - rho**2)
    statistic = {"r": z_r, "s": z_s, "rs": both}[options.statistic]
    statistic = np.where(np.isfinite(statistic) & (np.abs(rho) < 1), statistic, np.nan)
    status[np.isnan(statistic) & ~np.isnan(r)] = Status.NOT_IDENTIFIED
    is_joint = options.statistic == "rs"
    return ItemStatistics(
        status,
        statistic,
        df=2 + 0 * statistic if is_joint else None,
        p_value=chi_square_tails(statistic, 2) if is_joint else chi_square_tails(statistic**2, 1),
        effect=r,
        effect_se=se_r,
        estimates={
            "rdif_r": r,
            "rdif_r_se": se_r,
            "rdif_r_p": chi_square_tails(z_r**2, 1),
            "rdif_s": s,
            "rdif_s_se": se_s,
            "rdif_s_p": chi_square_tails(z_s**2, 1),
        },
        notes=notes(data, options, items_differ=False),
    )


def _sums(fit: Fit, groups: NDArray[np.integer], anchors: Mask) -> Floats:
    if not fit.converged:
        return np.full((6, 2, len(anchors)), np.nan)
    probabilities = fit.probabilities(THETA)[0]
    scores = np.arange(probabilities.shape[1])[:, None]
    mean = (scores * probabilities).sum(axis=1)
    deviations = scores - mean[:, None]
    squares = probabilities * deviations**2
    central = [
        each.sum(axis=1)
        for each in (squares, squares * deviations, squares * deviations * deviations)
    ]
    logs = np.log(probabilities.clip(1e-300))
    return sum_residuals(fit.responses, groups, anchors, logs, np.stack([mean, *central], axis=2))


_ESTIMATES: DeclaredEstimates = {
    "rdif_r": Estimate("item", zero_without_dif, "The difference in mean residual."),
    "rdif_s": Estimate(
        "item", zero_without_dif, "The difference in mean squared residual, less its expectation."
    ),
}

METHOD = Method(
    "residual",
    "Residual DIF: the groups' mean residuals and squared residuals under one calibration.",
    ResidualOptions,
    _test,
    sources=(
        "Lim, H., Choe, E. M., & Han, K. T. (2022). A residual-based differential item functioning "
        "detection framework in item response theory. Journal of Educational Measurement, 59(1), "
        "80-104.",
    ),
    estimates=_ESTIMATES,
    ordered=True,
    check=check_model,
)
