"""Lord's and Raju's tests: calibrate each group, link the scales, and compare the estimates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from difdb.methods.distributions import chi_square_tail
from difdb.methods.interface import Mask, once
from difdb.methods.irt.areas import area
from difdb.methods.irt.constraints import constrain
from difdb.methods.irt.estimates import Estimates, estimates_of
from difdb.methods.irt.findings import Findings
from difdb.methods.irt.fits import fit, item_covariances
from difdb.methods.irt.linking import LINKINGS
from difdb.methods.irt.options import FEWEST_ITEMS, LinkingOptions
from difdb.methods.irt.sample import Model, lay_out, screen
from difdb.records.datasets import DataSets
from difdb.records.statistics import Floats, ItemStatistics, Status

_TOLERANCE = 1e-7
_LARGEST_VARIANCE = 1e3  # of a slope or intercept; past it the likelihood is flat

Test = Callable[[Estimates, Floats, Floats], dict[str, Floats]]
"""(linked estimates, areas, their standard errors) -> values by name."""


@dataclass(frozen=True, eq=False)
class Calibration:
    status: NDArray[np.uint8]
    """[item]."""
    estimates: Estimates | None = None
    """Of the items whose status is OK."""


def lord(data: DataSets, options: LinkingOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    """Lord's (1980) chi-square for the differences in a and every b; in b alone for the 1PL."""

    def test(linked: Estimates, areas: Floats, errors: Floats) -> dict[str, Floats]:
        statistic, df = chi_square(linked, with_slope=options.model != "1pl")
        return {"statistic": statistic, "df": df, "p_value": _tails(statistic, df)}

    return _compare(data, options, anchors, test, ("statistic", "df", "p_value"))


def raju(data: DataSets, options: LinkingOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    """Raju's (1990) z: the area over its standard error by the delta method, two-sided."""

    def test(linked: Estimates, areas: Floats, errors: Floats) -> dict[str, Floats]:
        z = areas / errors
        return {"statistic": z, "p_value": _tails(z**2, np.ones(len(z)))}

    return _compare(data, options, anchors, test, ("statistic", "p_value"))


def chi_square(linked: Estimates, *, with_slope: bool) -> tuple[Floats, Floats]:
    """Give each item's Wald statistic and degrees of freedom."""
    assert linked.covariance is not None
    _, items, count = linked.parameters.shape
    compared = np.column_stack([np.full(items, with_slope), linked.steps])
    blocks = linked.covariance.reshape(items, 2, count, 2, count)
    covariance = blocks[:, 0, :, 0] + blocks[:, 1, :, 1] - blocks[:, 0, :, 1] - blocks[:, 1, :, 0]
    covariance = np.where(compared[:, None] & compared[..., None], covariance, np.eye(count))
    difference = (linked.parameters[1] - linked.parameters[0]) * compared
    weighted = np.linalg.solve(covariance, difference[..., None])[..., 0]
    return np.maximum((difference * weighted).sum(axis=1), 0), compared.sum(axis=1, dtype=float)


def area_with_error(linked: Estimates, kind: str) -> tuple[Floats, Floats]:
    assert linked.covariance is not None
    areas, gradient = area(linked, kind)
    errors = np.sqrt(np.einsum("ja,jab,jb->j", gradient, linked.covariance, gradient))
    return areas, np.where(np.isnan(areas), np.nan, errors)


def calibrate(responses: NDArray[np.int8], groups: NDArray[np.int8], model: Model) -> Calibration:
    """Fit each group on its own scale, leaving out the items that have no finite estimates."""
    screened = screen(responses, groups)
    status = screened.status
    items = np.flatnonzero(status == Status.OK)
    if len(items) < FEWEST_ITEMS:
        status[items] = Status.NOT_IDENTIFIED
        return Calibration(status)
    sample = lay_out(screened, items, model)
    found = fit(sample, constrain(sample, model.common_slope, None), _TOLERANCE)
    covariance = item_covariances(found) if found.converged else None
    if covariance is None:
        status[items] = Status.NOT_IDENTIFIED if found.converged else Status.NOT_CONVERGED
        return Calibration(status)
    status[items[covariance.max(axis=(1, 2)) > _LARGEST_VARIANCE]] = Status.NOT_IDENTIFIED
    status[items[found.unbounded]] = Status.NOT_CONVERGED
    estimates = estimates_of(found, covariance, model.common_slope)
    return Calibration(status, estimates.of_items(status[items] == Status.OK))


def _calibrate_each(data: DataSets, model: Model) -> NDArray[np.object_]:
    return np.array([calibrate(each, data.groups, model) for each in data.responses], object)


def _compare(
    data: DataSets, options: LinkingOptions, anchors: Mask, test: Test, names: Sequence[str]
) -> ItemStatistics:
    model = Model.of(options)
    findings = Findings(data, (*names, "effect", "effect_se", "link_slope", "link_intercept"))
    for each, calibration in enumerate(
        once(data.shared, model, lambda: _calibrate_each(data, model))
    ):
        status = findings.status[each]
        status[:] = calibration.status
        items = np.flatnonzero(status == Status.OK)
        if calibration.estimates is None or not len(items):
            continue
        line = _link(calibration.estimates, anchors[each, items], options)
        if isinstance(line, Status):
            status[items] = line
            continue
        linked = calibration.estimates.linked(*line)
        areas, errors = area_with_error(linked, options.area)
        status[items[np.isnan(areas)]] = Status.INFINITE_EFFECT
        at = each, items
        findings.record(at, effect=areas, effect_se=errors, **test(linked, areas, errors))
        findings.record(at, link_slope=line[0], link_intercept=line[1])
        findings.record_parameters(at, linked)
    return findings.statistics()


def _link(
    estimates: Estimates, anchors: Mask, options: LinkingOptions
) -> tuple[float, float] | Status:
    if not anchors.any():
        return Status.NO_ANCHORS
    slope = float(estimates.a[1, 0, 0] / estimates.a[0, 0, 0]) if options.model == "1pl" else None
    return LINKINGS[options.linking](estimates.of_items(anchors), slope) or Status.NO_ANCHORS


def _tails(statistics: Floats, df: Floats) -> Floats:
    return np.array(list(map(chi_square_tail, statistics.tolist(), df.tolist())))
