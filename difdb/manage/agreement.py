"""Whether two computations of one analysis agree."""

from collections.abc import Iterator

import numpy as np

from difdb.model.arrays import Floats, Mask
from difdb.model.results import NO_GROUP, NO_ITEM, STORED_VALUES, Estimates, Results
from difdb.model.statistics import ESTIMATE_PARTS, Status

# Another CPU may differ in the last bits, and an iterative fit carries that a little further.
_RELATIVE_TOLERANCE = 1e-6
_ABSOLUTE_TOLERANCE = 1e-9

Difference = tuple[int, int | None, str]
"""The row, the item's position if it concerns one item, and what differs."""


def compare_results(stored: Results, fresh: Results) -> Iterator[Difference]:
    for row in np.flatnonzero(stored.succeeded).tolist():
        if row in fresh.errors:
            yield row, None, f"it has statistics, but now raises {fresh.errors[row]}"
        elif (old := stored.purifications.get(row)) != (new := fresh.purifications.get(row)):
            yield row, None, f"purification is stored as {old}, and recomputed as {new}"
    shares, others = stored.persons_dropped, fresh.persons_dropped
    if shares is not None and others is not None:
        known = ~np.isnan(shares) & fresh.succeeded
        for row in np.flatnonzero(known & ~_agree(shares, others)).tolist():
            yield row, None, _describe("persons_dropped", shares[row], others[row])
    yield from differing_values(stored, fresh)


def differing_values(stored: Results, fresh: Results) -> Iterator[Difference]:
    """Compare the items' statistics, and the estimates, in the rows where both have them."""
    both = (stored.succeeded & fresh.succeeded)[:, None]
    for name in STORED_VALUES:
        values = stored.values[name]
        others = np.broadcast_to(fresh.values.get(name, np.nan), values.shape)
        same = _agree(values, others) | _may_differ(name, stored, others)
        items = values.shape[1] // max(stored.focal_groups, 1)
        for row, index in np.argwhere(both & ~same).tolist():
            group, position = divmod(index, items)
            title = f"{name} of focal group {group + 1}" if stored.focal_groups else name
            yield row, position, _describe(title, values[row, index], others[row, index])
    for name in stored.estimates.keys() & fresh.estimates.keys():
        yield from _differing_estimates(name, stored.estimates[name], fresh.estimates[name], both)


def _differing_estimates(
    name: str, stored: Estimates, fresh: Estimates, both: Mask
) -> Iterator[Difference]:
    """A replication that was stored before its analysis kept the estimate has none to compare."""
    rows = np.intersect1d(np.intersect1d(stored.row, fresh.row), np.flatnonzero(both))
    stored, fresh = (each.take(np.isin(each.row, rows)) for each in (stored, fresh))
    places, index = np.unique(np.hstack([stored.places, fresh.places]), axis=1, return_inverse=True)
    sides = np.repeat([0, 1], [len(stored.row), len(fresh.row)])
    for part, ending in ESTIMATE_PARTS.items():
        values = np.full((2, places.shape[1]), np.nan)
        values[sides, index.ravel()] = np.concatenate([stored.parts[part], fresh.parts[part]])
        # An estimate near 0 keeps the rounding error of those beside it.
        same = _agree(*values) | (np.abs(values[0] - values[1]) < 1e-7)
        for place in np.flatnonzero(~same).tolist():
            row, group, position, _ = places[:, place].tolist()
            title = name + ending + (f" of group {group}" if group != NO_GROUP else "")
            item = None if position == NO_ITEM else position - 1
            yield row, item, _describe(title, *values[:, place])


def _may_differ(name: str, stored: Results, others: Floats) -> Mask:
    """Where two right computations of a value can be further apart than the tolerance."""
    values = stored.values[name]
    allowed = np.zeros(values.shape, bool)
    if name == "statistic":
        # A difference of two log likelihoods keeps their rounding error, however small it is.
        allowed |= np.abs(values - others) < 1e-7
    if name == "p_value":
        # Near a chi-square of 0, it moves with the root of the statistic's rounding error.
        allowed |= (values > 0.9999) & (others > 0.9999)
    if name == "effect_class":
        # The first release gave an infinite effect no class.
        infinite = stored.values["status"] == Status.INFINITE_EFFECT
        allowed |= infinite & (np.isnan(values) | np.isnan(others))
        # A difference in proportions can lie right on a cut-off, such as 0.05.
        effect = stored.values["effect"]
        allowed |= np.abs(effect - effect.round(2)) < _ABSOLUTE_TOLERANCE
    return allowed


def _agree(values: Floats, others: Floats) -> Mask:
    return np.isclose(values, others, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE, equal_nan=True)


def _describe(name: str, stored: float, fresh: float) -> str:
    return f"{name} is stored as {stored:.8g}, and recomputed as {fresh:.8g}".replace("nan", "NULL")
