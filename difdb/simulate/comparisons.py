"""What, besides the items, decides true DIF: the traits of the persons who are compared."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.recipes import STANDARD_NORMAL, GroupRecipe, PersonsRecipe, TestRecipe
from difdb.numerics.padding import padded_width
from difdb.simulate.census import ability_moments, affected_abilities, census_of
from difdb.simulate.distributions import moments, quadrature, sample_quadrature
from difdb.simulate.expected_scores import Curves
from difdb.simulate.item_draws import (
    PARTIAL_CREDIT,
    Items,
    by_trait,
    own_traits,
    parameter,
    step_slopes,
)
from difdb.simulate.persons import Impact, impact_draws, with_ties
from difdb.simulate.traits import Regression, Traits, cholesky, trait_names, traits_of

MOST_HURDLES = 2
"""The further traits of a noncompensatory item. Its true DIF is an integral over them."""
# The trapezoid rule converges geometrically: 91 points give 6 decimals up to this slope per SD.
_STEEP, _COARSE, _FINE = 8, 48, 6


class Rows(NamedTuple):
    """Indices into arrays [test, column, item]. The columns are the groups, then the contrasts."""

    tests: Integers
    columns: Integers
    items: Integers


class Comparisons:
    """A column's persons answer its own items, and the reference group's.

    Both sides have those persons' target traits. Nuisance traits are as the side's own group has
    them at those values. The arrays here begin with [test, column].
    """

    def __init__(self, recipe: TestRecipe, impact: Impact) -> None:
        self._groups, self._persons = tuple(recipe.groups), recipe.persons
        self._scale, self._impact = recipe.scale, impact
        times = [block.drawn for block in recipe.blocks] + [entry.drawn for entry in recipe.dif]
        self._is_redrawn = "replication" in [*times, *impact_draws(recipe.groups)]
        self.names = trait_names(self._groups[0])
        self.is_target: Mask = np.array(
            [1, *(not x.is_nuisance for x in traits_of(self._groups[0]))], bool
        )
        # A contrast's persons have the traits of the first of its groups, on both sides.
        contrasts = [min(each.groups, default=0) for each in self._persons.contrasts]
        self.focal_side = np.array([*range(len(self._groups)), *contrasts])
        self.reference_side = np.array([0] * len(self._groups) + contrasts)

    @cached_property
    def _of_groups(self) -> Traits:
        """Before any groups are cut from a covariate, which leaves the regressions as they are."""
        return Traits.of(self._groups, *with_ties(self._groups, self._persons, self._impact))

    @cached_property
    def given_targets(self) -> Regression:
        """[test, group]."""
        return Regression.of(self._of_groups, self.is_target)

    @cached_property
    def _abilities(self) -> tuple[Floats, Floats]:
        means, sds = ability_moments(self._groups, self._persons, self._impact)
        if self._persons.contrasts:
            affected = _shapes(self._groups, self._persons, _COARSE).moments[
                :, None, len(self._groups) : -1
            ]
            means, sds = np.dstack([[means, sds], affected.repeat(len(means), axis=1)])
        return means, sds

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """The means and covariances of all traits."""
        groups = self._of_groups
        linear = (x[:, self.focal_side] for x in (groups.intercepts, groups.slopes, groups.roots))
        traits = Traits(*self._abilities, *linear)
        return traits.means(), traits.covariances()

    def reference_curves(self, items: Items, rows: Rows) -> Curves:
        return self._curves(items, rows, self.reference_side[rows.columns])

    def focal_curves(self, items: Items, rows: Rows) -> Curves:
        return self._curves(items, rows, self.focal_side[rows.columns])

    def _curves(self, items: Items, rows: Rows, groups: Integers) -> Curves:
        """Give the expected scores as functions of each item's own trait."""
        slope, intercepts = items.a, -step_slopes(items.a) * items.steps
        variance = (items.a * parameter(items, "testlet_sd")) ** 2
        hurdles = np.empty((len(slope), 0, 2))
        if len(self.names) > 1:
            own, loadings = own_traits(items, self.names), by_trait(items, self.names, "a")
            has_hurdles = parameter(items, "noncompensatory")[:, None]
            line = self._regress((loadings * (1 - has_hurdles))[:, None], own, rows, groups)
            slope, intercepts = slope + line[1][:, 0], line[0] + intercepts
            variance = variance + line[2][:, 0, 0]
            if has_hurdles.any():
                hurdles = self._hurdles(items, loadings * has_hurdles, rows, groups)
        return Curves(
            slope=self._scale * slope,
            intercepts=np.where(np.isnan(intercepts), -np.inf, self._scale * intercepts),
            spread=self._scale * np.sqrt(variance),
            floor=items.c,
            ceiling=parameter(items, "u"),
            partial_credit=items.model == PARTIAL_CREDIT,
            hurdles=self._scale * hurdles,
        )

    def _hurdles(self, items: Items, loadings: Floats, rows: Rows, groups: Integers) -> Floats:
        count = np.count_nonzero(loadings, axis=1).max()
        traits = np.argsort(loadings == 0, axis=1, kind="stable")[:, :count]
        weights = np.eye(len(self.names))[traits] * loadings[:, None]
        own = own_traits(items, self.names)
        intercepts, slopes, covariances = self._regress(weights, own, rows, groups)
        intercepts += np.take_along_axis(by_trait(items, self.names, "d"), traits, axis=1)
        intercepts[~weights.any(axis=2)] = np.inf
        return np.dstack([intercepts, slopes, cholesky(covariances)])

    def _regress(
        self, weights: Floats, own: Floats, rows: Rows, groups: Integers
    ) -> tuple[Floats, Floats, Floats]:
        """Give the intercepts, slopes and residual covariances of sums of traits on the own one.

        `weights` is [row, sum, trait], and `own` [row, trait].
        """
        given = self.given_targets
        tests = rows.tests if len(given.slopes) > 1 else 0
        means, covariances = (values[tests, rows.columns] for values in self._moments)
        with_own = np.einsum("rjk,rk->rj", covariances, own)
        on_own = with_own / (with_own * own).sum(axis=1, keepdims=True)
        at_zero = means - on_own * (means * own).sum(axis=1, keepdims=True)
        left = covariances - on_own[:, :, None] * with_own[:, None]
        on_targets = weights @ given.slopes[tests, groups]
        intercepts = np.einsum("rsk,rk->rs", weights, given.intercepts[tests, groups])
        intercepts += np.einsum("rsk,rk->rs", on_targets, at_zero)
        residual = weights @ given.noise[tests, groups] @ weights.swapaxes(1, 2)
        residual += on_targets @ left @ on_targets.swapaxes(1, 2)
        residual[np.abs(residual) < 1e-13] = 0
        return intercepts, np.einsum("rsk,rk->rs", on_targets, on_own), residual

    def mean_scores(self, curves: Curves, items: Items, rows: Rows) -> Floats:
        """Give each item's mean score over its column's persons, on a finer grid if it is steep.

        With `rows.tests` as a column, each of those tests gets a row of scores.
        """
        tests = rows.tests if len(self._abilities[0]) > 1 else 0 * rows.tests
        mean, sd = (values[tests, rows.columns] for values in self._abilities)
        shapes = rows.columns
        if self.is_target[1:].any():  # any other trait is taken as normal
            own = own_traits(items, self.names).argmax(axis=1)
            mean = self._moments[0][tests, rows.columns, own]
            sd = np.sqrt(self._moments[1][tests, rows.columns, own, own])
            shapes = np.where(own == 0, shapes, len(self.focal_side))
        if rows.tests.ndim > 1:
            each = np.tile(np.arange(len(shapes)), len(rows.tests))
            curves, shapes = curves[each], shapes[each]
        curves = curves.rescaled(mean.ravel(), sd.ravel())
        steep, scores = curves.steepness() > _STEEP, np.empty(len(shapes))
        for chosen, stride in ((~steep, _COARSE), (steep, _FINE)):
            if chosen.any():
                points, weights, _ = _shapes(self._groups, self._persons, stride)
                some = curves if chosen.all() else curves[chosen]
                scores[chosen] = some.means(
                    shapes[chosen], points, weights, compiled=self._is_redrawn
                )
        return scores.reshape(mean.shape)


class _Shapes(NamedTuple):
    """The distribution of ability in each column, and last the normal one."""

    points: Floats
    """[column, point], in SDs from the mean."""
    weights: Floats
    moments: Floats
    """[mean or SD, column]."""


@lru_cache(maxsize=64)
def _shapes(groups: tuple[GroupRecipe, ...], persons: PersonsRecipe, stride: int) -> _Shapes:
    def of_sample(sample: Floats) -> tuple[Floats, Floats, float, float]:
        return *sample_quadrature(sample, stride), sample.mean(), max(sample.std(), 1e-6)

    has_no_formula = persons.cut_from or any(each.is_tied for each in persons.covariates)
    columns = []
    for number, group in enumerate(groups):
        assert group.ability
        if has_no_formula:
            columns.append(of_sample(census_of(groups, persons).abilities(number)))
        else:
            columns.append((*quadrature(group.ability, stride), *moments(group.ability)))
    columns += [of_sample(affected_abilities(x, groups, persons)) for x in persons.contrasts]
    columns.append((*quadrature(STANDARD_NORMAL, stride), 0, 1))
    points, weights = np.zeros(
        (2, len(columns), padded_width(max(len(each[0]) for each in columns)))
    )
    for column, (own_points, own_weights, mean, sd) in enumerate(columns):
        points[column, : len(own_points)] = (own_points - mean) / sd
        weights[column, : len(own_points)] = own_weights
    return _Shapes(points, weights, np.array([each[2:] for each in columns]).T)
