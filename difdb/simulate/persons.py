"""Drawing persons: their covariates, their traits, and their groups if those are cut from one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from difdb.model.arrays import Floats, Integers
from difdb.model.recipes import (
    ABILITY,
    CLUSTER,
    NUISANCE,
    STANDARD_NORMAL,
    DistributionRecipe,
    Drawn,
    GroupRecipe,
    PersonsRecipe,
)
from difdb.simulate.covariates import (
    PersonValues,
    assign_clusters,
    compute_covariates,
    draw_covariates,
    runs,
    ties,
)
from difdb.simulate.distributions import draw, from_normals, moments
from difdb.simulate.item_draws import DRAWN_DECIMALS
from difdb.simulate.streams import Draws, EvenDraws
from difdb.simulate.traits import Traits, trait_names

# What an even spread of points can tell of a distribution that has no formula.
INTEGRATED_DECIMALS = 3
_POINTS_FOR_TIES = 2**16

Impact = tuple[Floats, Floats]
"""The means and SDs of ability, each [replication, group] or with one row for all."""


@dataclass(frozen=True, eq=False)
class Persons:
    traits: PersonValues
    covariates: PersonValues


def draw_impact(groups: Sequence[GroupRecipe], draws: Draws | None = None) -> Impact:
    """Give ability's moments before any covariate. Without `draws`, their expected values."""
    if not any(group.impact for group in groups):
        fixed = np.array([moments(group.ability) for group in groups])
        return fixed[None, :, 0], fixed[None, :, 1]
    draws = draws if impact_draws(groups) else None
    found = np.empty((2, len(draws) if draws else 1, len(groups)))
    for which, name in enumerate(("mean", "sd")):
        given = []
        for group in groups:
            assert group.ability
            own = getattr(group.impact, name) if group.impact else moments(group.ability)[which]
            given.append(own)
        uniforms = None
        if draws and any(isinstance(each, DistributionRecipe) for each in given):
            uniforms = draws.uniforms(f"impact/{name}", len(groups))
        for value, same in runs(given, np.arange(len(groups) + 1)):
            if not isinstance(value, DistributionRecipe):
                found[which][same] = value
            elif uniforms is None:
                found[which][same] = moments(value)[0]
            else:
                found[which][same] = draw(value, uniforms[same]).round(DRAWN_DECIMALS)
    return found[0], found[1]


def settle_impact(
    groups: Sequence[GroupRecipe], when: Drawn, source: str
) -> tuple[GroupRecipe, ...]:
    """Draw the means and SDs that are drawn `when`, and give the groups with plain values."""
    if when not in impact_draws(groups):
        return tuple(groups)
    means, sds = draw_impact(groups, Draws([source]))
    settled = []
    for group, mean, sd in zip(groups, means[0].tolist(), sds[0].tolist(), strict=True):
        impact = group.impact
        if impact and impact.mean_drawn == when:
            impact = replace(impact, mean=mean, mean_drawn=None, mean_sd=0)
        if impact and impact.sd_drawn == when:
            impact = replace(impact, sd=sd, sd_drawn=None)
        settled.append(replace(group, impact=impact))
    return tuple(settled)


def impact_draws(groups: Sequence[GroupRecipe]) -> set[Drawn]:
    """Say when the groups' means and SDs are drawn."""
    times: set[Drawn | None] = set()
    for group in groups:
        if group.impact:
            times.update((group.impact.mean_drawn, group.impact.sd_drawn))
    return {when for when in times if when}


def with_ties(groups: Sequence[GroupRecipe], persons: PersonsRecipe, impact: Impact) -> Impact:
    """Give ability's moments with what the covariates add, before groups are cut from one."""
    if not any(covariate.is_tied for covariate in persons.covariates):
        return impact
    common = PersonsRecipe(persons.covariates)
    shift, variance, squared_ratio = np.transpose(
        [_tie_moments(common, GroupRecipe(covariates=group.covariates)) for group in groups]
    )
    sds = np.sqrt(variance + squared_ratio * impact[1] ** 2)
    return impact[0] + shift.round(INTEGRATED_DECIMALS), sds.round(INTEGRATED_DECIMALS)


@lru_cache(maxsize=1024)
def _tie_moments(persons: PersonsRecipe, group: GroupRecipe) -> tuple[float, float, float]:
    bounds = np.array([0, _POINTS_FOR_TIES])
    shift, ratio = ties(persons, draw_covariates(persons, [group], bounds, None, EvenDraws()))
    return float(np.mean(shift)), float(np.var(shift)), float(np.mean(np.square(ratio)))


def draw_persons(
    groups: Sequence[GroupRecipe],
    persons: PersonsRecipe,
    impact: Impact,
    bounds: Integers,
    draws: Draws,
) -> Persons:
    """Group g is the persons from bounds[g] to bounds[g + 1]."""
    sizes = np.diff(bounds)
    cluster_of = assign_clusters(persons.clusters, bounds) if persons.clusters else None
    theta = _draw_abilities(groups, persons, bounds, cluster_of, draws)
    if any(group.impact for group in groups):
        is_standard = np.array([group.impact is not None for group in groups])
        theta *= np.where(is_standard, impact[1], 1).repeat(sizes, axis=1)
        theta += np.where(is_standard, impact[0], 0).repeat(sizes, axis=1)
    covariates: PersonValues = {}
    if persons.covariates:
        covariates = draw_covariates(persons, groups, bounds, cluster_of, draws)
    if any(covariate.is_tied for covariate in persons.covariates):
        shift, ratio = ties(persons, covariates)
        mean = impact[0].repeat(sizes, axis=1)
        theta = mean + shift + ratio * (theta - mean)
    traits = {ABILITY: theta}
    if len(names := trait_names(groups[0])) > 1:
        model = Traits.of(groups, *with_ties(groups, persons, impact))
        traits |= _draw_other_traits(names, model, theta, sizes, draws)
    compute_covariates(persons, traits, covariates, draws)
    if cluster_of is not None:
        covariates[CLUSTER] = np.tile(cluster_of.astype(np.float64), (len(draws), 1))
    if persons.cut_from and len(groups) > 1:
        _sort_into_groups(persons, bounds, traits, covariates)
    return Persons(traits, covariates)


def _draw_abilities(
    groups: Sequence[GroupRecipe],
    persons: PersonsRecipe,
    bounds: Integers,
    cluster_of: Integers | None,
    draws: Draws,
) -> Floats:
    transform: Callable[[DistributionRecipe, Floats], Floats]
    if persons.clusters and cluster_of is not None:
        icc, transform = persons.clusters.icc, from_normals
        between = draws.normals("abilities/clusters", cluster_of.max() + 1)[:, cluster_of]
        within = draws.normals("abilities", bounds[-1])
        theta = math.sqrt(icc) * between + math.sqrt(1 - icc) * within
    else:
        theta, transform = draws.uniforms("abilities", bounds[-1]), draw
    for ability, members in runs([group.ability for group in groups], bounds):
        assert ability is not None
        theta[members] = transform(ability, theta[members])
    return theta


def _draw_other_traits(
    names: Sequence[str], model: Traits, theta: Floats, sizes: Integers, draws: Draws
) -> PersonValues:
    def for_persons(values: Floats) -> Floats:
        return values.repeat(sizes, axis=1)

    traits, noises = {}, {}
    for trait, name in enumerate(names[1:], 1):
        if name == NUISANCE:  # stored studies have it from this slower draw
            noises[trait] = draw(STANDARD_NORMAL, draws.uniforms(name, theta.shape[1]))
        else:
            noises[trait] = draws.normals(f"traits/{name}", theta.shape[1])
        values = for_persons(model.slopes[..., trait]) * theta
        values += for_persons(model.intercepts[..., trait])
        for source, noise in noises.items():
            if (weights := model.roots[:1, :, trait, source]).any():
                values += for_persons(weights) * noise
        traits[name] = values
    return traits


def _sort_into_groups(
    persons: PersonsRecipe, bounds: Integers, traits: PersonValues, covariates: PersonValues
) -> None:
    x = covariates[str(persons.cut_from)]
    order = np.argsort(-x if persons.descending else x, axis=1, kind="stable")
    for start, end in pairwise(bounds):
        order[:, start:end].sort(axis=1)  # within a group, the order tells nothing
    for variables in traits, covariates:
        for name, values in variables.items():
            variables[name] = np.take_along_axis(values, order, axis=1)
