"""A data set prepared for fitting, and the way from results back to its rows and columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from difdb.errors import InputError
from difdb.irt import arguments
from difdb.irt.cells import Constraints
from difdb.irt.constraints import Structure
from difdb.irt.models import IrtModel
from difdb.irt.sample import Items, Persons, lay_out_items, lay_out_persons
from difdb.irt.screening import Screened
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.statistics import Status

FEWEST_ITEMS = 3
MOST_VALUES = 2_000
"""Of items times categories."""
MOST_PARAMETERS = 6_000
_PERSONS_PER_PILOT_CELL = 40


@dataclass(frozen=True, eq=False)
class Parameters:
    """Something of each parameter, by group or by covariate and then as below.

    With two dimensions `a`, `mean` and `log_sd` have a last axis for them.
    """

    a: NDArray[Any]
    """[item]."""
    d: NDArray[Any]
    """[item, step]."""
    logit_c: NDArray[Any]
    """[item]."""
    mean: NDArray[Any]
    log_sd: NDArray[Any]
    fisher_z: NDArray[Any]
    """The artanh of the two dimensions' correlation."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A data set, prepared for the fits of one item model."""

    structure: Structure
    persons: Persons
    pilot: Persons
    """The persons with their covariates coarsened, whose few cells give a cheap information."""
    order: Integers
    """[person]. The row of the data that each came from."""
    fitted: Integers
    """The column of the data that each item came from."""
    screened: Screened
    status: Status
    """Why nothing can be fitted, if so."""

    def constrain(self, ties: Integers, moderated: Mask) -> Constraints:
        constraints = self.structure.constrain(ties[:, self.fitted], moderated[:, self.fitted])
        if constraints.size > MOST_PARAMETERS:
            raise InputError(
                f"the model has {constraints.size:,} free parameters, and the limit is "
                f"{MOST_PARAMETERS:,}. Hold more items equal, or use fewer groups or items."
            )
        return constraints

    def named(self, natural: NDArray[Any], blank: float) -> Parameters:
        """Sort [row, natural value] by name, with `blank` for what is not there."""
        items, dimensions = self.structure.items, self.structure.items.dimensions
        count, steps = len(items.categories), np.arange(items.categories.max() - 1)
        values = natural[:, : count * items.width].reshape(len(natural), count, items.width)
        abilities = natural[:, count * items.width :]
        d = np.where(steps < items.categories[:, None] - 1, values[..., dimensions + steps], blank)
        c = np.where(
            items.estimates_guessing, values[..., min(dimensions + 1, items.width - 1)], blank
        )
        return Parameters(
            self.squeeze(self.by_item(values[..., :dimensions], 1, blank)),
            self.by_item(d, 1, blank),
            self.by_item(c, 1, blank),
            self.squeeze(abilities[:, :dimensions]),
            self.squeeze(abilities[:, dimensions : 2 * dimensions]),
            np.where(dimensions == 2, abilities[:, -1], blank),
        )

    def squeeze(self, values: NDArray[Any]) -> NDArray[Any]:
        """Drop the last axis, of dimensions, if there is only one."""
        return values[..., 0] if self.structure.items.dimensions == 1 else values

    def by_item(self, values: NDArray[Any], axis: int, blank: float) -> NDArray[Any]:
        """Give the fitted items' values their places among all items."""
        shape = list(values.shape)
        shape[axis] = len(self.screened.status)
        placed = np.full(shape, blank, values.dtype)
        placed.swapaxes(0, axis)[self.fitted] = values.swapaxes(0, axis)
        return placed

    def by_person(self, values: NDArray[Any]) -> NDArray[Any]:
        """Put the persons back in the order of the data."""
        placed = np.empty(values.shape, values.dtype)
        placed[self.order] = values
        return placed


def lay_out(
    screened: Screened,
    model: IrtModel,
    *,
    fitted: Integers | None = None,
    separate: bool = False,
    weights: Floats | None = None,
    loadings: Mask | None = None,
    fixed: Mapping[str, ArrayLike] | None = None,
    covariates: Floats | None = None,
    impact: Mask | None = None,
) -> Layout:
    """Prepare a data set for any number of fits. By default all items that vary are `fitted`."""
    fitted, status = screened.varying if fitted is None else fitted, Status.OK
    seen = screened.counts[:, fitted].sum(axis=2) > 0
    if len(fitted) < FEWEST_ITEMS:  # one item stands in, since results still need their shapes
        fitted, seen = np.zeros(1, np.int64), np.full((len(seen), 1), True)
        status = Status.NOT_IDENTIFIED
    elif not seen.any(axis=1).all():
        status = Status.EMPTY_GROUP
    loadings = np.ones((len(fitted), 1), bool) if loadings is None else loadings[fitted]
    items = lay_out_items(screened, fitted, model, loadings.shape[1])
    if len(fitted) * items.categories.max() > MOST_VALUES:
        raise InputError(
            f"{len(fitted):,} items of up to {items.categories.max()} categories are past the "
            f"limit of {MOST_VALUES:,} for items times categories. Use fewer items."
        )
    structure = Structure(
        items,
        tuple(model.families[item] for item in fitted.tolist()),
        model,
        seen,
        separate,
        loadings,
        _fixed_values(fixed or {}, screened, fitted, items),
        np.empty((0, 2), bool) if impact is None else impact,
    )
    persons, order = lay_out_persons(screened, fitted, items.levels, weights, covariates)
    pilot = persons
    if covariates is not None and len(persons.groups) > len(order) / _PERSONS_PER_PILOT_CELL:
        coarse = _coarsen(covariates, len(order) / _PERSONS_PER_PILOT_CELL / len(seen))
        pilot = lay_out_persons(screened, fitted, items.levels, weights, coarse)[0]
    return Layout(structure, persons, pilot, order, fitted, screened, status)


def _fixed_values(
    fixed: Mapping[str, ArrayLike], screened: Screened, fitted: Integers, items: Items
) -> Floats:
    """Give [fitted item, parameter], NaN where it is not fixed."""
    values, dimensions = np.full((len(fitted), items.width), np.nan), items.dimensions
    if not fixed:
        return values
    count, categories = screened.codes.shape
    a, d, c = arguments.read_fixed(fixed, count, dimensions, categories - 1)
    for j, item in enumerate(fitted.tolist()):
        steps = items.categories[j] - 1
        is_given = ~np.isnan(d[item])
        if is_given.any() and (is_given != (np.arange(categories - 1) < steps)).any():
            raise InputError(
                f"fixed['d'] has {is_given.sum()} intercepts for item {item}, whose categories in "
                f"use call for {steps}. Fix just those, or none."
            )
        values[j, :dimensions], values[j, dimensions : dimensions + steps] = (
            a[item],
            d[item, :steps],
        )
        if not np.isnan(c[item, 0]):
            if not items.estimates_guessing[j]:
                raise InputError(f"fixed['c'] has a value for item {item}, which estimates no c.")
            values[j, dimensions + 1] = np.log(c[item, 0] / (1 - c[item, 0]))
    return values


def _coarsen(covariates: Floats, cells: float) -> Floats:
    """Replace the covariates by their means in quantile slices, for about so many cells."""
    slices = max(3, int(cells ** (1 / covariates.shape[1])))
    coarse = covariates.copy()
    for column in coarse.T:
        if len(np.unique(column)) > slices:
            cuts = np.quantile(column, np.arange(1, slices) / slices)
            # A value on a cut is a slice of its own, lest a common one swallow its neighbours.
            labels = np.searchsorted(cuts, column, "left") + np.searchsorted(cuts, column, "right")
            column[:] = np.bincount(labels, column)[labels] / np.bincount(labels)[labels]
    return coarse
