"""Lord's and Raju's tests: calibrate each group, link the scales, and compare the estimates."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from difdb.methods.distributions import chi_square_tail
from difdb.methods.interface import once
from difdb.methods.irt.areas import area
from difdb.methods.irt.constraints import constrain
from difdb.methods.irt.estimates import Estimates, estimates_of
from difdb.methods.irt.findings import Findings
from difdb.methods.irt.fits import fit, sampling_errors
from difdb.methods.irt.linking import LINKINGS, with_linking_error
from difdb.methods.irt.options import FEWEST_ITEMS, LinkingOptions
from difdb.methods.irt.sample import Model, lay_out, screen
from difdb.records.arrays import Floats, Mask
from difdb.records.datasets import DataSets
from difdb.records.statistics import ItemStatistics, Status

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
    """Lord's chi-square for the differences in a and every b; in b alone for the 1PL."""

    def test(linked: Estimates, areas: Floats, errors: Floats) -> dict[str, Floats]:
        statistic, df = chi_square(linked, with_slope=options.model != "1pl")
        return {"statistic": statistic, "df": df, "p_value": _tails(statistic, df)}

    return _compare(data, options, anchors, test, ("statistic", "df", "p_value"))


def raju(data: DataSets, options: LinkingOptions, anchors: Mask, tested: Mask) -> ItemStatistics:
    """Raju's z: the area over its standard error by the delta method, two-sided."""

    def test(linked: Estimates, areas: Floats, errors: Floats) -> dict[str, Floats]:
        z = areas / errors
        return {"statistic": z, "p_value": _tails(z**2, np.ones(len(z)))}

    return _compare(data, options, anchors, test, ("statistic", "p_value"))


def chi_square(linked: Estimates, *, with_slope: bool) -> tuple[Floats, Floats]:
    """Give each item's Wald statistic and degrees of freedom."""
    assert linked.errors is not None
    compared = np.column_stack([np.full(len(linked.steps), with_slope), linked.steps])
    difference = (linked.parameters[1] - linked.parameters[0]) * compared
    errors = (linked.errors[:, 1] - linked.errors[:, 0]) * compared[..., None]
    covariance = np.einsum("jan,jbn->jab", errors, errors)
    covariance += np.eye(compared.shape[1]) * ~compared[..., None]
    weighted = np.linalg.solve(covariance, difference[..., None])[..., 0]
    return np.maximum((difference * weighted).sum(axis=1), 0), compared.sum(axis=1, dtype=float)


def area_with_error(linked: Estimates, kind: str) -> tuple[Floats, Floats]:
    assert linked.errors is not None
    areas, gradient = area(linked, kind)
    errors = np.linalg.norm(np.einsum("gjv,jgvn->jn", gradient, linked.errors), axis=1)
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
    errors = sampling_errors(found) if found.converged else None
    if errors is None:
        status[items] = Status.NOT_IDENTIFIED if found.converged else Status.NOT_CONVERGED
        return Calibration(status)
    status[items[(errors**2).sum(axis=2).max(axis=1) > _LARGEST_VARIANCE]] = Status.NOT_IDENTIFIED
    status[items[found.unbounded]] = Status.NOT_CONVERGED
    kept = status[items] == Status.OK
    estimates = estimates_of(found, errors, model.common_slope)
    return Calibration(status, estimates.of_items(kept) if kept.any() else None)


def _calibrations(data: DataSets, options: LinkingOptions) -> Iterable[Calibration]:
    """Calibrate each data set, once for all analyses unless they need the bulky full errors."""
    model = Model.of(options)
    each_set = (calibrate(responses, data.groups, model) for responses in data.responses)
    if options.linking_error:
        return each_set

    def keep() -> NDArray[np.object_]:
        small = [
            replace(each, estimates=each.estimates and each.estimates.itemwise())
            for each in each_set
        ]
        return np.array(small, object)

    return once(data.shared, model, keep)


def _compare(
    data: DataSets, options: LinkingOptions, anchors: Mask, test: Test, names: Sequence[str]
) -> ItemStatistics:
    findings = Findings(data, (*names, "effect", "effect_se", "link_slope", "link_intercept"))
    for each, calibration in enumerate(_calibrations(data, options)):
        status = findings.status[each]
        status[:] = calibration.status
        if (estimates := calibration.estimates) is None:
            continue
        items = np.flatnonzero(status == Status.OK)
        status[items] = Status.NO_ANCHORS
        chosen = anchors[each, items]
        if (line := _link(estimates, chosen, options)) is None:
            continue
        linked = estimates.linked(*line)
        if options.linking_error:
            linked = with_linking_error(linked, chosen, options.linking, options.model != "1pl")
        # An anchor that the link cannot do without would be compared with itself.
        thresholds = linked.steps.sum(axis=1) * chosen
        needed = 2 if options.linking == "mean_sigma" and options.model != "1pl" else 1
        testable = thresholds.sum() - thresholds >= needed
        linked, at = linked.of_items(testable), (each, items[testable])
        areas, errors = area_with_error(linked, options.area)
        findings.status[at] = np.where(np.isnan(areas), Status.INFINITE_EFFECT, Status.OK)
        findings.record(at, effect=areas, effect_se=errors, **test(linked, areas, errors))
        findings.record(at, link_slope=line[0], link_intercept=line[1])
        findings.record_parameters(at, linked)
    return findings.statistics()


def _link(
    estimates: Estimates, anchors: Mask, options: LinkingOptions
) -> tuple[float, float] | None:
    if not anchors.any():
        return None
    slope = float(estimates.a[1, 0, 0] / estimates.a[0, 0, 0]) if options.model == "1pl" else None
    return LINKINGS[options.linking](estimates.of_items(anchors), slope)


def _tails(statistics: Floats, df: Floats) -> Floats:
    return np.array(list(map(chi_square_tail, statistics.tolist(), df.tolist())))
