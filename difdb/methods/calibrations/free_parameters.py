"""Items' parameters and areas, each out of the model in which that item is free."""

import numpy as np

from difdb.irt.areas import area
from difdb.irt.cells import natural_values
from difdb.irt.fits import Fit
from difdb.irt.item_estimates import estimates_of
from difdb.methods.calibrations.item_values import largest, mean_thresholds, record_parameters
from difdb.methods.findings import Findings
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.statistics import Status


class FreeParameters:
    """Gathers them item by item, for the models around one `start`."""

    def __init__(self, start: Fit, weighted: bool, with_errors: bool) -> None:
        seen = start.layout.structure.seen
        self.start, self.weighted, self.with_errors = start, weighted, with_errors
        self.values: Floats = np.ones((*seen.shape, start.layout.structure.items.width))
        """[group, item, parameter]. Slopes and intercepts, with the reference group standard."""
        self.errors: Floats = np.full((2, *seen.shape), np.nan)
        self.has_values: Mask = np.zeros(len(start.layout.fitted), np.bool_)

    def add(self, found: Fit, j: int) -> Status:
        """Take item j among those that are fitted, and give its status."""
        width = self.values.shape[2]
        if found.solution.is_unbounded[j]:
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

    def record(self, groups: Integers, kind: str, values: Findings, each: int) -> None:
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
            record_parameters(
                values, each, items, estimates.a[..., 0] + blank, mean_thresholds(estimates) + blank
            )
            if self.with_errors:
                errors = self.errors[:, :, chosen] + blank
                record_parameters(values, each, items, errors[0], errors[1], "_se")
