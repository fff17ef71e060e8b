"""What Lord's and Raju's tests share: calibrating each group, and linking the scales."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from difdb.irt.areas import area
from difdb.irt.fits import Fit
from difdb.irt.item_estimates import ItemEstimates, estimates_of
from difdb.irt.linking import LINKINGS, with_linking_error
from difdb.methods.calibrations.item_values import (
    LINK,
    PARAMETERS,
    largest,
    mean_thresholds,
    record_parameters,
)
from difdb.methods.calibrations.model_notes import notes
from difdb.methods.calibrations.model_options import LinkingOptions
from difdb.methods.calibrations.shared_fits import kept, separate_fit
from difdb.methods.findings import Findings
from difdb.methods.interface import DeclaredEstimates
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.datasets import DataSets
from difdb.model.statistics import ItemStatistics, Status

LINKED_ESTIMATES: DeclaredEstimates = {**LINK, **PARAMETERS}

_LARGEST_VARIANCE = 1e3  # of a slope or intercept; past it the likelihood is flat

LinkedTest = Callable[[ItemEstimates, Mask, bool, Floats], dict[str, Floats]]
"""(linked estimates, [group, item] which of them to compare, whether slopes can differ, areas over
their errors) -> values by name."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """Each group's estimates on its own standard normal scale."""

    status: NDArray[np.uint8]
    """[item]."""
    items: Integers
    """Those that have estimates."""
    seen: Mask
    """[group, item with estimates]."""
    estimates: ItemEstimates | None = None
    unit_errors: Floats | None = None
    """[group, :]. Where the items share a slope, the error vectors of its logarithm. It is the
    unit of the scale and cancels in comparisons, so the estimates' errors leave it out."""


@dataclass(frozen=True, eq=False)
class Link:
    """One focal group on the reference scale."""

    estimates: ItemEstimates
    """Of the reference group and this one, with the errors that the test is to use."""
    focal_errors: Floats
    """[item, parameter, :]. With the linking error."""
    line: tuple[float, float]
    line_errors: Floats
    is_compared: Mask
    """[item]. Whether the group saw it, and the link can do without it."""


def differences(
    linked: ItemEstimates, groups: Mask, *, with_slope: bool
) -> tuple[Floats, Floats, Floats]:
    """Give each item's differences from the first of its `groups`, their covariances and number.

    A parameter that is not compared has the difference 0 and the variance 1.
    """
    assert linked.errors is not None
    items, first = np.arange(len(linked.steps)), groups.argmax(axis=0)
    has_parameter = np.concatenate([np.full((len(items), 1), with_slope), linked.steps], axis=1)
    is_other = groups[1:].T & (np.arange(1, len(groups)) != first[:, None])
    compared = (is_other[..., None] & has_parameter[:, None]).reshape(len(items), -1)
    difference = (linked.parameters[1:] - linked.parameters[first, items]).transpose(1, 0, 2)
    shared = linked.errors.shape[3] - linked.private_errors
    errors = linked.errors[:, 1:, :, :shared] - linked.errors[items, first, None, :, :shared]
    errors = errors.reshape(*compared.shape, -1)
    covariance = errors @ errors.transpose(0, 2, 1)
    if linked.private_errors:
        own = linked.errors[..., shared:] @ linked.errors[..., shared:].swapaxes(2, 3)
        blocks = np.einsum("gh,jgvw->jgvhw", np.eye(len(groups) - 1), own[:, 1:])
        covariance += (blocks + own[items, first, None, :, None]).reshape(covariance.shape)
    covariance = np.where(
        compared[..., None] & compared[:, None], covariance, np.eye(compared.shape[1])
    )
    return (
        difference.reshape(compared.shape) * compared,
        covariance,
        compared.sum(axis=1, dtype=float),
    )


def area_with_error(linked: ItemEstimates, kind: str) -> tuple[Floats, Floats]:
    assert linked.errors is not None
    areas, gradient = area(linked, kind)
    errors = _lengths(np.einsum("gjv,jgvn->jn", gradient, linked.errors))
    return areas, np.where(np.isnan(areas), np.nan, errors)


def calibration_of(found: Fit) -> Calibration:
    """Take a separate fit's estimates, leaving out the items that have no finite ones."""
    layout, structure = found.layout, found.solution.structure
    status, items, seen = layout.screened.status.copy(), layout.fitted, structure.seen
    if not found.converged or (rows := found.error_vectors) is None:
        was_fitted = status == Status.OK
        was_fitted |= (status == Status.SEPARATION) & structure.model.weak_priors
        status[was_fitted] = found.status or Status.NOT_IDENTIFIED
        return Calibration(status, items[:0], seen[:, :0])
    values, slots = found.solution.values, found.solution.constraints.slots[:, 0]
    vectors, private = _error_vectors(rows, slots)
    errors = vectors[:, : values[0].size].reshape(*values.shape, -1).transpose(1, 0, 2, 3).copy()
    is_flat = _lengths(errors).max(axis=(1, 2)) ** 2 > _LARGEST_VARIANCE
    runs_away = found.solution.is_unbounded
    status[items[is_flat]] = Status.NOT_IDENTIFIED
    status[items[runs_away]] = Status.NOT_CONVERGED
    unit_errors = None
    if structure.model.common_slope:  # either the slope is free, or the log SD
        unit_errors = errors[0, :, 0] / values[:, 0, :1] + vectors[:, -1]
        errors[:, :, 0] = 0
    values = values.copy()
    values[~seen, 0] = values[..., 0].max(axis=1).repeat((~seen).sum(axis=1))  # any but 0 will do
    estimates = replace(estimates_of(found, values, errors), private_errors=private)
    usable = ~is_flat & ~runs_away
    if not usable.all():
        estimates = estimates.of_items(usable)
    return Calibration(status, items[usable], seen[:, usable], estimates, unit_errors)


def _error_vectors(rows: Floats, slots: Integers) -> tuple[Floats, int]:
    """Give [group, natural value, :], and how many last entries are each focal group's alone.

    A group's estimates do not move with another's own parameters, so all can use the same entries.
    """
    if len(slots) == 2:
        return rows[slots], 0
    uses = np.zeros((len(slots), len(rows)), bool)
    np.put_along_axis(uses, slots, True, axis=1)
    is_shared = uses[0, :-1] | (uses[:, :-1].sum(axis=0) > 1)
    is_own, shared = uses[:, :-1] & ~is_shared, np.flatnonzero(is_shared)
    private = int(is_own.sum(axis=1).max())
    vectors = np.zeros((*slots.shape, len(shared) + private))
    for group, own in enumerate(is_own):
        columns = np.concatenate([shared, np.flatnonzero(own)])
        vectors[group, :, : len(columns)] = rows[np.ix_(slots[group], columns)]
    return vectors, private


def compare_linked(
    data: DataSets, options: LinkingOptions, anchors: Mask, test: LinkedTest, names: Sequence[str]
) -> ItemStatistics:
    with_errors = [*LINK, *PARAMETERS] if any(map(options.keeps, PARAMETERS)) else [*LINK]
    found = Findings(data, (*names, "effect", "effect_se"))
    found.declare(LINKED_ESTIMATES, with_errors)
    for each in range(len(data.responses)):
        fitted = separate_fit(data, each, options)
        key = "calibration", fitted.solution.structure.model
        calibration = kept(
            data, each, key, partial(calibration_of, fitted), len(fitted.estimates) ** 2
        )
        found.status[each] = calibration.status
        found.status[each, calibration.items] = Status.NO_ANCHORS
        chosen = anchors[each, calibration.items]
        links = [
            _link(calibration, focal, chosen, options) for focal in range(1, len(calibration.seen))
        ]
        if all(links):
            _test_items(calibration, [link for link in links if link], options, test, found, each)
    return found.statistics(notes(data, options))


def _link(
    calibration: Calibration, focal: int, anchors: Mask, options: LinkingOptions
) -> Link | None:
    anchors = anchors & calibration.seen[0] & calibration.seen[focal]
    if calibration.estimates is None or not anchors.any():
        return None
    pair, units = calibration.estimates.of_pair(focal), calibration.unit_errors
    first = anchors.argmax()
    slope = None if units is None else float(pair.a[1, first, 0] / pair.a[0, first, 0])
    line = LINKINGS[options.linking](pair if anchors.all() else pair.of_items(anchors), slope)
    if line is None:
        return None
    exact = pair.linked(*line)
    linked, moves = with_linking_error(exact, anchors, options.linking, units is None)
    assert linked.errors is not None
    stretch, of_slope = (
        (moves[1], moves[1]) if units is None else (-units[0], units[focal] - units[0])
    )
    line_errors = _lengths(np.array([line[0] * of_slope, moves[0] + line[1] * stretch]))
    # An anchor that the link cannot do without would be compared with itself.
    thresholds = pair.steps.sum(axis=1) * anchors
    needed = 2 if options.linking == "mean_sigma" and units is None else 1
    is_compared = calibration.seen[focal] & (thresholds.sum() - thresholds >= needed)
    tested = linked if options.linking_error else exact
    return Link(tested, linked.errors[:, 1], line, line_errors, is_compared)


def _test_items(
    calibration: Calibration,
    links: Sequence[Link],
    options: LinkingOptions,
    test: LinkedTest,
    found: Findings,
    each: int,
) -> None:
    groups = np.array([calibration.seen[0], *(link.is_compared for link in links)])
    testable, items = groups.sum(axis=0) > 1, calibration.items
    if not testable.any():
        return
    lines, errors = (
        np.array([link.line for link in links]).T,
        np.array([link.line_errors for link in links]).T,
    )
    found.record_of_groups(each, link_slope=lines[0], link_intercept=lines[1])
    found.record_of_groups(each, link_slope_se=errors[0], link_intercept_se=errors[1])
    linked, has_area = _side_by_side(links), groups[0] & groups[1:]
    by_group = np.array([area_with_error(link.estimates, options.area) for link in links])
    areas, area_errors = np.where(has_area, by_group.transpose(1, 0, 2), np.nan)
    is_infinite = (np.isnan(areas) & has_area).any(axis=0)
    effect, effect_se = (
        np.where(is_infinite, np.nan, x[largest(areas)]) for x in (areas, area_errors)
    )
    if not testable.all():
        linked, groups = linked.of_items(testable), groups[:, testable]
    values = test(
        linked, groups, calibration.unit_errors is None, effect[testable] / effect_se[testable]
    )
    found.record(each, items[testable], **values)
    status = np.where(np.isnan(values["p_value"]), Status.NOT_IDENTIFIED, Status.OK)
    found.status[each, items[testable]] = np.where(
        is_infinite[testable], Status.INFINITE_EFFECT, status
    )
    # The test of a separated item stands, but its estimates owe more to the prior than to data.
    is_separated = calibration.status[items] == Status.SEPARATION
    found.status[each, items[testable & is_separated]] = Status.SEPARATION
    shown = np.where(testable & ~is_separated, 0, np.nan)
    found.record(each, items, effect=effect + shown, effect_se=effect_se + shown)
    blank, items = np.where(groups, shown[testable], np.nan), items[testable]
    record_parameters(found, each, items, linked.a[..., 0] + blank, mean_thresholds(linked) + blank)
    if "b_focal_se" in found.values:
        errors = _parameter_errors(calibration, links)[..., testable] + blank
        record_parameters(found, each, items, errors[0], errors[1], "_se")


def _side_by_side(links: Sequence[Link]) -> ItemEstimates:
    """Give the estimates of all groups."""
    first, others = links[0].estimates, [link.estimates for link in links[1:]]
    if not others:
        return first
    parameters = np.concatenate([first.parameters, *(each.parameters[1:] for each in others)])
    errors = [each.errors[:, 1:] for each in others if each.errors is not None]
    return replace(
        first, parameters=parameters, errors=np.concatenate([first.errors, *errors], axis=1)
    )


def _parameter_errors(calibration: Calibration, links: Sequence[Link]) -> Floats:
    """Give the standard errors of the slopes and of the mean thresholds, each [group, item]."""
    first = links[0].estimates
    assert first.errors is not None
    shares = first.steps / first.steps.sum(axis=1, keepdims=True)
    groups = [(first.parameters[0], first.errors[:, 0])]
    groups += [(link.estimates.parameters[1], link.focal_errors) for link in links]
    unit = 0.0 if calibration.unit_errors is None else calibration.unit_errors[0]
    found = []
    for values, errors in groups:
        of_b = np.einsum("jk,jkn->jn", shares, errors[:, 1:] - values[:, 1:, None] * unit)
        found.append([_lengths(errors[:, 0] + values[:, :1] * unit), _lengths(of_b)])
    return np.array(found).transpose(1, 0, 2)


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors)))
