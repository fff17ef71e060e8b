"""The traits of each group. Ability comes first, and the others are linear in it, plus noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from difdb.model.arrays import Floats, Mask
from difdb.model.recipes import ABILITY, NUISANCE, GroupRecipe, Real, TraitRecipe
from difdb.simulate.item_draws import DECIMALS

# A variance below this is what rounding leaves of 0.
_NO_VARIANCE = 1e-13


def traits_of(group: GroupRecipe) -> tuple[TraitRecipe, ...]:
    """Give the traits that follow ability."""
    if group.nuisance is None:
        return group.traits
    mean, sd, correlation = vars(group.nuisance).values()
    return TraitRecipe(NUISANCE, mean, sd, (correlation,), is_nuisance=True), *group.traits


def trait_names(group: GroupRecipe) -> list[str]:
    return [ABILITY, *(trait.name for trait in traits_of(group))]


def correlation_matrix(rows: Sequence[Sequence[Real]]) -> Floats:
    """Each row has a variable's correlations with the earlier ones, or is empty if all are 0."""
    lower = np.zeros((len(rows), len(rows)))
    for index, row in enumerate(rows):
        lower[index, : len(row)] = row
    return lower + lower.T + np.eye(len(rows))


def cholesky(covariances: Floats) -> Floats:
    """Give the lower triangular roots of [..., n, n]. Unlike NumPy's, they may be singular."""
    roots = np.zeros(covariances.shape)
    for column in range(covariances.shape[-1]):
        known = (roots[..., column:, :column] * roots[..., column, None, :column]).sum(axis=-1)
        rest = covariances[..., column:, column] - known
        variance = rest[..., :1]
        roots[..., column:, column] = rest / np.sqrt(
            np.where(variance > _NO_VARIANCE, variance, np.inf)
        )
    return roots


@dataclass(frozen=True)
class Traits:
    """The traits are intercepts + slopes * theta + roots @ noise, with standard normal noise.

    Arrays begin with [test, group]. There is one test, or one for each draw of the impact.
    """

    ability_mean: Floats
    ability_sd: Floats
    intercepts: Floats
    slopes: Floats
    """[test, group, trait]."""
    roots: Floats
    """[test, group, trait, noise]."""

    @classmethod
    def of(
        cls, groups: Sequence[GroupRecipe], ability_mean: Floats, ability_sd: Floats
    ) -> "Traits":
        count = len(trait_names(groups[0]))
        means, roots = np.zeros((len(groups), count)), np.zeros((len(groups), count, count))
        if count > 1:
            sds, correlations = np.ones(means.shape), np.empty(roots.shape)
            for index, traits in enumerate(map(traits_of, groups)):
                means[index, 1:] = [trait.mean for trait in traits]
                sds[index, 1:] = [trait.sd for trait in traits]
                correlations[index] = correlation_matrix([(), *(x.correlations for x in traits)])
            roots = sds[..., None] * cholesky(correlations)
        slopes = roots[..., 0] / ability_sd[..., None]
        intercepts = means - slopes * ability_mean[..., None]
        intercepts[..., 0], slopes[..., 0], roots[..., 0] = 0, 1, 0
        roots = np.broadcast_to(roots.round(DECIMALS), (len(slopes), *roots.shape))
        return cls(
            ability_mean, ability_sd, intercepts.round(DECIMALS), slopes.round(DECIMALS), roots
        )

    def means(self) -> Floats:
        return self.intercepts + self.slopes * self.ability_mean[..., None]

    def covariances(self) -> Floats:
        shared = self.slopes * self.ability_sd[..., None]
        noise = self.roots @ self.roots.swapaxes(-1, -2)
        return np.asarray(shared[..., :, None] * shared[..., None, :] + noise)


@dataclass(frozen=True)
class Regression:
    """All traits given some of them: intercepts + slopes @ traits, plus normal noise."""

    intercepts: Floats
    """[test, group, trait]."""
    slopes: Floats
    noise: Floats
    """The covariances. Both are [test, group, trait, trait]."""

    @classmethod
    def of(cls, traits: Traits, given: Mask) -> "Regression":
        means, covariances = traits.means(), traits.covariances()
        slopes = np.zeros(covariances.shape)
        among_given = covariances[..., given, :][..., given]
        slopes[..., given] = covariances[..., given] @ np.linalg.pinv(among_given, hermitian=True)
        slopes[..., given, :] = np.eye(len(given))[given]
        noise = covariances - slopes @ covariances
        noise[np.abs(noise) < _NO_VARIANCE] = 0
        intercepts = means - (slopes @ means[..., None])[..., 0]
        return cls(intercepts.round(DECIMALS), slopes.round(DECIMALS), noise)
