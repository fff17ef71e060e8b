"""Which parameters are free, which are equal between groups, and which follow covariates."""

from dataclasses import dataclass

import numpy as np

from difdb.irt.cells import Constraints, natural_values
from difdb.irt.models import UNIT_SLOPE, IrtModel
from difdb.irt.sample import Items
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.lazy import lazy

SLOPES, INTERCEPTS, COMMON = 0, 1, 2
"""The kinds of an item's parameters. One that is COMMON is the same in all groups."""


@dataclass(frozen=True, eq=False)
class Structure:
    """What the models of one data set share. Items are those that are fitted."""

    items: Items
    families: tuple[str, ...]
    model: IrtModel
    seen: Mask
    """[group, item]. Whether anybody answered."""
    separate: bool
    """Whether each group has its own scale."""
    loadings: Mask
    """[item, dimension]."""
    fixed: Floats
    """[item, parameter]. NaN where it is to be estimated."""
    impact: Mask
    """[covariate, 2]. Whether it moves the mean, and the log SD."""

    @lazy
    def present(self) -> Mask:
        """[item, parameter]. Whether the item has it."""
        items = self.items
        counts = items.dimensions + items.categories - 1 + items.estimates_guessing
        return np.asarray(np.arange(items.width) < counts[:, None])

    @lazy
    def kinds(self) -> Integers:
        """[item, parameter]."""
        dimensions, place = self.items.dimensions, np.arange(self.items.width)
        kinds = np.where(
            place < dimensions + self.items.categories[:, None] - 1, INTERCEPTS, COMMON
        )
        kinds[:, :dimensions] = SLOPES
        if not self.separate:
            kinds[self._is_1pl, :dimensions] = COMMON
        return kinds

    @lazy
    def given(self) -> Floats:
        """[item, parameter]. The values that the caller or the model fixes, else NaN."""
        given = self.fixed.copy()
        slopes = given[:, : self.items.dimensions]
        slopes[[family in UNIT_SLOPE for family in self.families]] = 1.0
        slopes[~self.loadings] = 0.0
        return given

    @lazy
    def _is_1pl(self) -> Mask:
        return np.array([family == "1pl" for family in self.families])

    @lazy
    def _is_estimated(self) -> Mask:
        return np.asarray(self.present & np.isnan(self.given))

    @lazy
    def _labels(self) -> Integers:
        """[item, parameter]. The same for parameters that items share."""
        labels, dimensions = (
            np.arange(self.kinds.size).reshape(self.kinds.shape),
            self.items.dimensions,
        )
        labels[self._is_1pl, :dimensions] = labels[self._is_1pl.argmax(), :dimensions]
        if self.model.common_c and (guessed := self.items.estimates_guessing).any():
            labels[guessed, dimensions + 1] = labels[guessed.argmax(), dimensions + 1]
        return labels

    @lazy
    def _free_abilities(self) -> Mask:
        """[group, ability value]. What fixed parameters do not settle, the reference group does."""
        dimensions = self.items.dimensions
        is_given = ~np.isnan(self.given)
        has_origin = (is_given & (self.kinds == INTERCEPTS)).any(axis=1, keepdims=True)
        free = np.ones((len(self.seen), 3 * dimensions - 1), bool)
        standard = free[: len(free) if self.separate else 1]
        standard[:, :dimensions] = (has_origin & self.loadings).any(axis=0)
        standard[:, dimensions : 2 * dimensions] = (is_given[:, :dimensions] & self.loadings).any(0)
        return free

    @lazy
    def _constants(self) -> Floats:
        """A group that never saw an item still needs values for it, with thresholds in order."""
        place = self.items.dimensions - np.arange(self.items.width)
        values = np.where(np.isnan(self.given), (self.kinds == INTERCEPTS) * place, self.given)
        return np.concatenate([values.ravel(), np.zeros(self._free_abilities.shape[1])])

    @lazy
    def weights(self) -> Floats:
        """[group, 1, natural value]. 1 where the group's responses bear on it, else 0."""
        weights = np.ones((len(self.seen), 1, len(self._constants)))
        weights[:, 0, : self.kinds.size] = self.seen.repeat(self.items.width, axis=1)
        return weights

    @lazy
    def _lookups(self) -> tuple[Integers, Mask]:
        """Where each value finds its tie, and [group, value] whether it needs a parameter."""
        ties = 3 * np.arange(len(self.kinds))[:, None] + self.kinds
        return ties.ravel(), (self.seen[..., None] & self._is_estimated).reshape(len(self.seen), -1)

    def constrain(self, ties: Integers, moderated: Mask) -> Constraints:
        """Number the free parameters.

        Groups with the same `ties` [group, item, 2], from 0 to the number of groups, share the
        item's slopes, or intercepts. `moderated` is [covariate, item, 2]. Each group's own
        parameters come first and the shared ones last, which keeps the factors sparse.
        """
        groups, count = len(self.seen), self.kinds.size
        tie_of, needed = self._lookups
        blocks = np.full((*ties.shape[:2], 3), groups + 1)
        blocks[..., :2] = (ties - 1) % (groups + 1)
        labels = blocks.reshape(groups, -1)[:, tie_of] * count + self._labels.ravel()
        used = np.zeros((groups + 2) * count, bool)
        used[labels[needed]] = True
        numbers = used.cumsum()
        slots = np.full((groups, 1 + len(moderated), len(self._constants)), -1)
        slots[:, 0, :count] = (numbers * used)[labels] * self._is_estimated.ravel() - 1
        size = int(numbers[-1]) + np.count_nonzero(self._free_abilities)
        slots[:, 0, count:][self._free_abilities] = np.arange(numbers[-1], size)
        if len(moderated):
            effects = self._effects(moderated)
            slots[:, 1:] = np.where(effects >= 0, size + effects, -1)
            size += effects.max() + 1
        return Constraints(slots, self._constants, int(size))

    def _effects(self, moderated: Mask) -> Integers:
        """Number the covariates' effects [covariate, natural value]. Intercepts move as one."""
        dimensions, count = self.items.dimensions, self.kinds.size
        moves = np.zeros((len(moderated), len(self._constants)), bool)
        by_kind = moderated[:, np.arange(len(self.kinds))[:, None], self.kinds % COMMON]
        can_move = (self.kinds == INTERCEPTS) | (self._is_estimated & (self.kinds == SLOPES))
        moves[:, :count] = (by_kind & can_move).reshape(len(moves), -1)
        moves[:, count : count + 2 * dimensions] = self.impact.repeat(dimensions, axis=1)
        is_new = moves.copy()
        is_new[:, :count] &= np.tile(np.arange(self.items.width) <= dimensions, len(self.kinds))
        return np.where(moves, is_new.cumsum().reshape(moves.shape) - 1, -1)

    def nearest(self, natural: Floats, constraints: Constraints) -> Floats:
        """Give the free parameters nearest to [group, term, natural value]."""
        slots = constraints.slots.ravel() + 1
        weights = self.weights.repeat(natural.shape[1], axis=1).ravel()
        sums = np.bincount(slots, natural.ravel() * weights, constraints.size + 1)
        return sums[1:] / np.bincount(slots, weights, constraints.size + 1)[1:]

    def carry_over(self, point: Floats, old: Constraints, new: Constraints) -> tuple[Floats, bool]:
        """Give the nearest point under other constraints, and whether any value had to move."""
        natural = natural_values(old, point)
        nearest = self.nearest(natural, new)
        gaps = (natural_values(new, nearest) - natural) * self.weights
        return nearest, bool(np.abs(gaps).max() > 1e-12)

    def is_linked(self, constraints: Constraints) -> bool:
        """Whether shared intercepts lead from every group to one whose origin is set."""
        is_intercept = (self.kinds == INTERCEPTS).ravel()
        slots = constraints.slots[:, 0, : self.kinds.size][:, is_intercept]
        seen = self.weights[:, 0, : self.kinds.size][:, is_intercept] > 0
        linked = ~self._free_abilities[:, 0] | (seen & (slots < 0)).any(axis=1)
        while not linked.all():
            is_placed = np.zeros(constraints.size + 1, bool)
            is_placed[slots[linked][seen[linked]]] = True
            reached = linked | (is_placed[slots] & seen).any(axis=1)
            if (reached == linked).all():
                return False
            linked = reached
        return True


def kept_places(old: Constraints, new: Constraints) -> Integers:
    """Give each new parameter's place among the old if it stands for the same values, or -1."""
    before, after = old.slots.ravel() + 1, new.slots.ravel() + 1
    places, successors = np.zeros(new.size + 1, np.int64), np.zeros(old.size + 1, np.int64)
    places[after], successors[before] = before, after
    is_split = np.zeros(old.size + 1, bool)
    is_split[before[successors[before] != after]] = True
    changed = after[(places[after] != before) | is_split[before]]
    places[changed] = 0
    return places[1:] - 1


def contrasts(larger: Constraints, smaller: Constraints) -> Floats:
    """Give rows of 1 and -1 for the larger model's parameters that the smaller holds equal."""
    successors = np.empty(larger.size + 1, np.int64)
    successors[larger.slots] = smaller.slots
    successors, firsts = successors[:-1], np.full(smaller.size, larger.size)
    np.minimum.at(firsts, successors, np.arange(larger.size))
    later = np.flatnonzero(firsts[successors] != np.arange(larger.size))
    rows = np.zeros((len(later), larger.size))
    rows[np.arange(len(later)), later], rows[np.arange(len(later)), firsts[successors[later]]] = (
        1,
        -1,
    )
    return rows
