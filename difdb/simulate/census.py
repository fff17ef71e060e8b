"""What no formula tells about persons with covariates, from an even spread of very many."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from difdb.errors import InputError
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.recipes import ABILITY, ContrastRecipe, GroupRecipe, PersonsRecipe
from difdb.simulate.covariates import contrast_values, declared_moments, describe_contrast
from difdb.simulate.persons import (
    INTEGRATED_DECIMALS,
    Impact,
    Persons,
    draw_impact,
    draw_persons,
    with_ties,
)
from difdb.simulate.streams import EvenDraws

# Stored responses rest on these: see `streams.GENERATOR_VERSION`.
_PERSONS, _FOR_EACH_GROUP = 2**17, 2**12


@dataclass(frozen=True, eq=False)
class Census:
    """The persons of one vast replication, at the expected impact."""

    persons: Persons
    bounds: Integers

    def abilities(self, group: int) -> Floats:
        return self.persons.traits[ABILITY][0, self.bounds[group] : self.bounds[group + 1]]


@lru_cache(maxsize=8)
def take_census(groups: tuple[GroupRecipe, ...], persons: PersonsRecipe) -> Census:
    total = max(_PERSONS, _FOR_EACH_GROUP * len(groups))
    sizes = np.maximum(np.rint(total * np.array(persons.group_shares)).astype(np.int64), 64)
    bounds = np.cumsum([0, *sizes], dtype=np.int64)
    apart = replace(persons, clusters=None)  # clusters change no one person's distribution
    return Census(draw_persons(groups, apart, draw_impact(groups), bounds, EvenDraws()), bounds)


def census_of(groups: tuple[GroupRecipe, ...], persons: PersonsRecipe) -> Census:
    """Conditions that differ only in their items and their answering share one."""
    alike = tuple([replace(group, missing=None, booklets=()) for group in groups])
    return take_census(alike, replace(persons, contrasts=()))


def ability_moments(
    groups: tuple[GroupRecipe, ...], persons: PersonsRecipe, impact: Impact
) -> Impact:
    """Give the true mean and SD of each group's abilities."""
    if persons.cut_from is None:
        return with_ties(groups, persons, impact)
    return _moments_after_cut(groups, persons)


@lru_cache(maxsize=256)
def _moments_after_cut(groups: tuple[GroupRecipe, ...], persons: PersonsRecipe) -> Impact:
    samples = list(map(census_of(groups, persons).abilities, range(len(groups))))
    found = np.array([[each.mean() for each in samples], [each.std() for each in samples]])
    found = found.round(INTEGRATED_DECIMALS) + 0.0
    return found[:1], found[1:]


@lru_cache(maxsize=1024)
def standard_of(
    contrast: ContrastRecipe, groups: tuple[GroupRecipe, ...], persons: PersonsRecipe
) -> tuple[float, float]:
    """Give the mean and the SD from which a linear contrast counts."""
    if not contrast.is_linear:
        return 0, 1
    covariate = persons.covariate(str(contrast.along))
    if covariate.formula is None or covariate.levels:
        mean, sd = declared_moments(covariate)
        if sd:
            return mean, sd
    values = census_of(groups, persons).persons.covariates[covariate.name]
    sd = float(f"{values.std():.4g}")
    if sd < 1e-9:
        raise InputError(f"covariates.{covariate.name} does not vary, so no DIF can be along it.")
    return round(values.mean() / sd, INTEGRATED_DECIMALS) * sd, sd


def _affected(contrast: ContrastRecipe, census: Census) -> Mask:
    """Say for which persons a contrast is not 0."""
    covariates = dict(census.persons.covariates)
    if contrast.is_linear:
        covariates[str(contrast.along)] = np.ones_like(covariates[str(contrast.along)])
    return np.asarray(contrast_values(contrast, covariates, census.bounds)[0] != 0)


@lru_cache(maxsize=256)
def affected_shares(
    contrast: ContrastRecipe, groups: tuple[GroupRecipe, ...], persons: PersonsRecipe
) -> Floats:
    """Give each group's share of the persons for whom a contrast is not 0."""
    census = census_of(groups, persons)
    counts = np.add.reduceat(_affected(contrast, census), census.bounds[:-1], dtype=np.int64)
    return np.asarray(counts / np.diff(census.bounds))


def affected_abilities(
    contrast: ContrastRecipe, groups: tuple[GroupRecipe, ...], persons: PersonsRecipe
) -> Floats:
    """Give a sample of those persons' abilities."""
    census = census_of(groups, persons)
    affected = _affected(contrast, census)
    is_for_all = affected.all() and not contrast.is_linear
    if affected.sum() < 10 or is_for_all:
        words = describe_contrast(contrast, persons, [group.name for group in groups])
        raise InputError(
            f"There is DIF where {words}, which holds for {'every' if is_for_all else 'no'} "
            "person, or nearly so. Change the cut or the levels."
        )
    return np.asarray(census.persons.traits[ABILITY][0, affected])
