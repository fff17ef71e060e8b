"""The persons of a cell: its groups, with their traits, covariates and booklets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from difdb.design.booklets import booklets_of
from difdb.design.groups import GroupPlan
from difdb.design.person_variables import Variables, plan_group
from difdb.design.validation import digest
from difdb.errors import InputError
from difdb.model.recipes import (
    STANDARD_NORMAL,
    STANDARD_NUISANCE,
    BookletRecipe,
    GroupRecipe,
    PersonsRecipe,
    Recipe,
    as_json,
)
from difdb.model.study import Group
from difdb.simulate.census import ability_moments, census_of, standard_of
from difdb.simulate.persons import draw_impact, impact_draws, settle_impact

Moments = list[list[float]]
"""The mean and the SD of each group's abilities."""


@dataclass(frozen=True, eq=False)
class PersonsPlan:
    recipe: Recipe
    declared: Mapping[str, Any]
    declared_groups: Sequence[Mapping[str, Any]]
    """Both leave out defaults, so that a new key of designs leaves the old conditions alone."""
    moments: Moments
    is_drawn: bool
    """Whether a condition or a replication draws some group's mean or SD."""


def plan_persons(
    plans: Sequence[GroupPlan],
    variables: Variables,
    persons: PersonsRecipe,
    booklets: Sequence[BookletRecipe],
    study: str,
    *,
    has_nuisance: bool,
) -> PersonsPlan:
    groups = []
    for plan in plans:
        if plan.source is not None:
            raise InputError(f"{plan.key}.from needs a [population]. Add one, or remove it.")
        if persons.cut_from and (plan.impact or plan.ability != plans[0].ability):
            raise InputError(
                f"{plan.key}.ability must be fixed, and the same for all groups, since they are "
                f"cut from {persons.cut_from} after the persons are drawn. For impact, tie "
                f"{persons.cut_from} to ability."
            )
        group = plan_group(plan, variables, has_nuisance=has_nuisance)
        groups.append(replace(group, booklets=booklets_of(plan, booklets)))
    recipe = Recipe(
        settle_impact(groups, "study", study),
        bool(booklets),
        persons=persons,
        booklets=tuple(booklets),
    )
    if any(covariate.formula for covariate in persons.covariates):
        census_of(recipe.groups, persons)  # refuses a formula that some persons have no value of
    for contrast in persons.contrasts:
        standard_of(contrast, recipe.groups, persons)
    declared = as_json(replace(persons, contrasts=(), group_shares=()))
    if booklets:
        declared["booklets"] = {each.name: f"list {digest(each.items)[:16]}" for each in booklets}
        declared["booklet_order"] = [each.name for each in booklets]
    is_drawn = bool(impact_draws(recipe.groups))
    return PersonsPlan(
        recipe, declared, list(map(_declare, recipe.groups)), _moments(recipe), is_drawn
    )


def _declare(group: GroupRecipe) -> Any:
    ability = None if group.ability == STANDARD_NORMAL else group.ability
    nuisance = None if group.nuisance == STANDARD_NUISANCE else group.nuisance
    return as_json(replace(group, name="", ability=ability, nuisance=nuisance))


def _moments(recipe: Recipe) -> Moments:
    means, sds = ability_moments(recipe.groups, recipe.persons, draw_impact(recipe.groups))
    return [[mean, sd] for mean, sd in zip(means[0].tolist(), sds[0].tolist(), strict=True)]


def describe_groups(
    recipe: Recipe, sizes: Sequence[int], moments: Moments | None = None
) -> tuple[Group, ...]:
    """A mean or an SD that each replication draws is given by its expected value."""
    described = zip(recipe.groups, sizes, moments or _moments(recipe), strict=True)
    return tuple([Group(group.name, size, *own) for group, size, own in described])
