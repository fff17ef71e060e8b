"""One model of one data set: evaluating it, and finding its maximum from near or far."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from difdb.irt.cells import (
    Constraints,
    natural_values,
    second_order_information,
)
from difdb.irt.constraints import Structure, kept_places
from difdb.irt.expected import expect_responses, move_cells
from difdb.irt.inverses import NO_INVERSE, Inverse, invert, invert_somehow, update
from difdb.irt.likelihood import (
    FARTHEST,
    PERSONS_AT_ONCE,
    STEEPEST,
    Likelihood,
    State,
    evaluate,
    gather,
    write_scores,
)
from difdb.irt.maximizing import maximize
from difdb.irt.probabilities import peak_information
from difdb.irt.quadrature import FEWEST_NODES, kernel_grid, nodes_needed
from difdb.irt.room import curves_for, padded_values, room_for
from difdb.irt.sample import Items, Persons
from difdb.irt.starting import on_one_scale, starting_values
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.lazy import lazy

SERIES_CUTOFF = 0.02
_STEEP, _STEEP_WITH_GUESSING = 3.5, 2.5
_PILOT_TOLERANCE = 1e-2
_LARGEST_SHORTFALL = 1e-2  # by more, a larger model below a smaller one has missed its maximum
_WORTH_UPDATING = 120  # with fewer parameters, to factor anew is quicker
_NOTHING, _NO_ROWS = np.empty((0, 0)), np.empty(0, np.int64)

Information = Literal["observed", "first_order", "complete", "cross_product"]


class Evaluation(NamedTuple):
    log_posterior: float
    gradient: Floats
    information: Floats
    """To first order in the Jacobian."""
    state: State


class Expected(NamedTuple):
    """The cells' gradients, and their information at the responses expected at each ability."""

    complete: State
    """If abilities were known."""
    marginal: State


@dataclass(frozen=True, eq=False)
class Solution:
    """A model, and values of its free parameters."""

    structure: Structure
    persons: Persons
    constraints: Constraints
    point: Floats
    nodes: int
    windows: Integers | None = None
    """Those of a nearby maximum, on these nodes."""
    maximum: float = math.nan
    """The log posterior, if the point is its maximum."""
    found_values: Floats | None = None

    @property
    def has_covariates(self) -> bool:
        return bool(len(self.structure.impact))

    @lazy
    def values(self) -> Floats:
        """[cell, item, parameter], on each cell's standard normal scale."""
        if self.found_values is not None:
            return self.found_values
        return self.gathered(self.new_state(), _NO_ROWS)[2]

    @lazy
    def is_unbounded(self) -> Mask:
        """[fitted item]. Whether only the penalty keeps some estimate finite."""
        sizes = np.abs(self.values).max(axis=0)
        slopes = sizes[:, : self.structure.items.dimensions]
        return np.asarray((slopes.max(axis=1) > STEEPEST) | (sizes.max(axis=1) > FARTHEST))

    def at(self, point: Floats, constraints: Constraints | None = None) -> "Solution":
        constraints = constraints or self.constraints
        return Solution(self.structure, self.persons, constraints, point, self.nodes)

    def on(self, persons: Persons) -> "Solution":
        return Solution(self.structure, persons, self.constraints, self.point, self.nodes)

    def likelihood(self, *, narrows: bool = False) -> Likelihood:
        items = self.structure.items
        grid = kernel_grid(self.nodes, items.dimensions)
        room = room_for(items, self.persons, grid.shape[1])
        narrows &= items.dimensions == 1  # in two, the nodes have no order
        return Likelihood(items, self.persons, self.constraints, grid, room, narrows)

    def new_state(self, *, keep: str = "") -> State:
        """Make room for an evaluation, which can `keep` all "counts" or all "posteriors"."""
        items, cells = self.structure.items, len(self.persons.groups)
        count, nodes = len(items.categories), kernel_grid(self.nodes, items.dimensions).shape[1]
        persons, padded = len(self.persons.weights), padded_values(items)
        if self.windows is None:
            windows = np.zeros((persons, 2), np.int64)
            windows[:, 1] = nodes
        else:
            windows = self.windows.copy()
        return State(
            np.empty((cells, count, items.width)),
            np.zeros((cells, count * items.width)),
            windows,
            np.empty((1 if self.has_covariates else cells, padded, padded)),
            np.empty((cells if keep == "counts" else 1, count, items.levels, nodes)),
            np.empty((persons if keep == "posteriors" else min(persons, PERSONS_AT_ONCE), nodes)),
        )

    def evaluated(self, cutoff: float = 0.0, *, whole: bool = False, keep: str = "") -> Evaluation:
        """A positive `cutoff` for its series adds the information. `whole` uses no windows."""
        size, state = self.constraints.size, self.new_state(keep=keep)
        gradient, information = np.empty(size), np.zeros((size, size)) if cutoff else _NOTHING
        likelihood = self.likelihood(narrows=not whole)
        log_posterior = evaluate(likelihood, state, self.point, gradient, cutoff, information)
        return Evaluation(log_posterior, gradient, information, state)

    @lazy
    def curvature(self) -> Evaluation:
        return self._with_information()

    def _with_information(self, keep: str = "") -> Evaluation:
        # A steep curve takes polynomials of a high degree, and they reach far into the tails.
        steep = _STEEP_WITH_GUESSING if self.structure.items.guessing.any() else _STEEP
        is_steep = bool(np.abs(self.values[..., 0]).max() > steep)
        return self.evaluated(SERIES_CUTOFF, whole=is_steep, keep=keep)

    @lazy
    def own_windows(self) -> Integers | None:
        if self.nodes == FEWEST_NODES[1]:
            return None  # too few to shed any that count
        return self.evaluated().state.windows

    @lazy
    def steering(self) -> Inverse | None:
        return invert(self.curvature.information)

    @lazy
    def information(self) -> Floats:
        """The observed information."""
        every = np.arange(self.constraints.size)
        return self.with_second_order(self.curvature.information, every, self.curvature.state)

    @lazy
    def inverse(self) -> Inverse | None:
        """That of the observed information; None if it is singular."""
        return invert(self.information, 1e-10)

    @lazy
    def cross_products(self) -> State:
        """The cells' gradients and, in place of their information, the products of the scores.

        It serves models without covariates or weights.
        """
        items, persons = self.structure.items, self.persons
        state, count = self.evaluated(keep="posteriors").state, self.values[0].size
        slots = np.full_like(self.constraints.slots[:1], -1)
        slots[0, 0, :count] = np.arange(count)
        as_they_are = Constraints(slots, np.zeros(slots.shape[2]), count)
        scores, state.information[:] = np.zeros((len(persons.weights), count)), 0.0
        at_c = np.flatnonzero(items.estimates_guessing) * items.width + items.dimensions + 1
        for cell, values in enumerate(self.values.reshape(len(persons.groups), count)):
            one = persons._replace(starts=persons.starts[cell:], groups=np.zeros(1, np.int64))
            likelihood = self.likelihood()._replace(persons=one, constraints=as_they_are)
            write_scores(likelihood, values, state.posteriors, scores)
            own = scores[persons.starts[cell] : persons.starts[cell + 1]]
            state.information[cell, :count, :count] = own.T @ own
            prior = items.prior_weight / (2 + 2 * np.cosh(values[at_c]))  # times c (1 - c)
            state.information[cell, at_c, at_c] += prior
        return state._replace(posteriors=_NOTHING)

    @lazy
    def cross_product_inverse(self) -> Inverse | None:
        return invert(self.gathered(self.cross_products, np.arange(self.constraints.size))[1])

    @lazy
    def expected(self) -> Expected:
        """It serves models without covariates."""
        state = self._with_information(keep="counts").state
        complete = np.empty(state.information.shape)
        expect_responses(self.likelihood(), state, complete)
        return Expected(state._replace(information=complete), state)

    @lazy
    def complete_inverse(self) -> Inverse | None:
        return invert(self.gathered(self.expected.complete, np.arange(self.constraints.size))[1])

    def information_along(self, directions: Floats, *states: State) -> list[Floats]:
        """Give W I W' for the rows W of `directions`, with each state's information as I."""
        cells, values, _ = states[0].information.shape
        moves = np.zeros((cells, len(directions), values))
        move_cells(self.likelihood(), self.point, directions, moves)
        return [(moves @ each.information @ moves.swapaxes(1, 2)).sum(axis=0) for each in states]

    def state_of(self, kind: Information) -> State:
        if kind == "cross_product":
            return self.cross_products
        return self.expected.complete if kind == "complete" else self.curvature.state

    def inverse_of(self, kind: Information) -> Inverse | None:
        if kind == "complete":
            return self.complete_inverse
        if kind == "cross_product":
            return self.cross_product_inverse
        return self.inverse if kind == "observed" else self.steering

    def gathered(self, state: State, rows: Integers) -> tuple[Floats, Floats, Floats]:
        """Give the gradient, rows of the information, and cells' values, from earlier derivatives.

        `rows` gives each free parameter's row, or -1.
        """
        size = self.constraints.size
        state = state._replace(values=np.empty(state.values.shape))
        gradient, information = np.zeros(size), np.zeros((np.count_nonzero(rows >= 0), size))
        gather(self.likelihood(), state, self.point, gradient, rows, information)
        return gradient, information, state.values

    def with_second_order(self, information: Floats, rows: Integers, state: State) -> Floats:
        """Add what the first order leaves out, to the `rows` of the information."""
        persons, slots = self.persons, self.constraints.slots
        if slots[:, :, state.gradient.shape[1] :].max() < 0:
            return information
        natural = natural_values(self.constraints, self.point)[persons.groups]
        natural = (natural * persons.terms[..., None]).sum(axis=1)
        gradient = state.gradient.reshape(state.values.shape)
        one, other, amounts = second_order_information(
            self.structure.items, slots[persons.groups], persons.terms, natural, gradient
        )
        information = information.copy()
        for row, column in (rows[one], other), (rows[other], one):
            wanted = row >= 0
            np.add.at(information, (row[wanted], column[wanted]), amounts[wanted])
        return information


def start_afresh(structure: Structure, persons: Persons, constraints: Constraints) -> Solution:
    values = starting_values(structure, persons)
    point = structure.nearest(on_one_scale(structure, values), constraints)
    return Solution(structure, persons, constraints, point, _enough_nodes(structure.items, values))


def estimate(
    start: Solution,
    tolerance: float,
    inverse: Inverse = NO_INVERSE,
    known: Evaluation | None = None,
) -> Solution:
    """Maximize, on more nodes if the estimates call for them. The maximum is NaN on failure.

    An `inverse` steers the first steps. `known` holds the cells' information from which it came,
    and the gradient at the start unless its log posterior is NaN.
    """
    solution = replace(start, point=start.point.copy(), found_values=None)
    # With guessing a posterior can have a second mode, which a window cut on the way would miss.
    narrows = not start.structure.items.guessing.any()
    log_posterior, gradient = known[:2] if known else (math.nan, np.empty(len(start.point)))
    latest = known.state if known else None
    while True:
        state, point = solution.new_state(), solution.point
        log_posterior, renewed = maximize(
            solution.likelihood(narrows=narrows),
            state,
            point,
            gradient,
            log_posterior,
            inverse,
            tolerance,
        )
        values, latest = solution.gathered(state, _NO_ROWS)[2], state if renewed else latest
        needed = 0 if math.isnan(log_posterior) else _enough_nodes(start.structure.items, values)
        if needed <= solution.nodes:
            return replace(solution, windows=None, maximum=log_posterior, found_values=values)
        solution, log_posterior = replace(solution, nodes=needed, windows=None), math.nan
        if latest and not solution.has_covariates:
            inverse = invert_somehow(solution.gathered(latest, np.arange(len(point)))[1])


def estimate_from(similar: Solution, constraints: Constraints, tolerance: float) -> Solution:
    """Maximize a model without covariates from another's maximum, whose information steers."""
    point, moved = similar.structure.carry_over(similar.point, similar.constraints, constraints)
    start = replace(similar.at(point, constraints), windows=similar.own_windows)
    known = similar.curvature
    gradient, inverse = borrow_information(similar, start, "first_order", moved=moved)
    if inverse is None:
        inverse = invert_somehow(start.gathered(known.state, np.arange(len(point)))[1])
    log_posterior = math.nan if moved else known.log_posterior
    return estimate(
        start, tolerance, inverse, Evaluation(log_posterior, gradient, _NOTHING, known.state)
    )


def estimate_with_pilot(
    start: Solution, pilot: Persons, tolerance: float, *, is_near: bool
) -> Solution:
    """Maximize a model with covariates, steered by the same model on the pilot's few cells."""
    if pilot is start.persons:
        return estimate(start, tolerance)
    rough = start.on(pilot)
    if not is_near:
        rough = estimate(rough, _PILOT_TOLERANCE)
        if math.isnan(rough.maximum):
            return estimate(start, tolerance)
        start = rough.on(start.persons)
    return estimate(start, tolerance, invert_somehow(rough.curvature.information))


def borrow_information(
    source: Solution, other: Solution, kind: Information, *, moved: bool = False
) -> tuple[Floats, Inverse | None]:
    """Give another model's gradient and inverse information, from the source's cells.

    They hold for it too, unless its values have `moved`.
    """
    state = source.state_of(kind)
    size = other.constraints.size
    rows, places, old = np.arange(size), _NO_ROWS, None
    if size >= _WORTH_UPDATING:
        places = kept_places(source.constraints, other.constraints)
        if moved:  # an ability's derivatives depend on the slopes
            abilities = other.constraints.slots[:, :, state.gradient.shape[1] :]
            places[abilities[abilities >= 0]] = -1
        changes = size + source.constraints.size - 2 * np.count_nonzero(places >= 0)
        if 10 * changes < size:
            old = source.inverse_of(kind)
    if old:
        rows = np.where(places < 0, np.cumsum(places < 0) - 1, -1)
    gradient, information, _ = other.gathered(state, rows)
    if kind == "observed":
        information = other.with_second_order(information, rows, state)
    return gradient, update(old, places, information) if old else invert(information)


def likelihood_ratio(larger: Solution, smaller: Solution) -> float:
    """Twice the gain between two maxima. NaN if either was not found."""
    statistic = 2 * (larger.maximum - smaller.maximum)
    return max(statistic, 0.0) if statistic > -_LARGEST_SHORTFALL else math.nan


def _enough_nodes(items: Items, values: Floats) -> int:
    grid = kernel_grid(FEWEST_NODES[items.dimensions], items.dimensions)
    information = peak_information(items, values, grid, curves_for(items, grid.shape[1]))
    steepest = float(np.abs(values[..., : items.dimensions]).max())
    return nodes_needed(information, steepest, items.dimensions)
