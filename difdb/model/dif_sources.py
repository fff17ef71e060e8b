"""Which of an item's sources of DIF count for a test: the groups, and DIF along each covariate.

A test along x has a true null hypothesis if every source of the item's DIF is independent of x
among persons of equal ability. That follows from which variables the design links.
"""

from collections.abc import Collection, Mapping
from enum import IntEnum
from itertools import combinations

from difdb.model.expressions import parse_expression
from difdb.model.recipes import ABILITY, BOOKLET, CLUSTER, NOISE, ContrastRecipe, Recipe
from difdb.model.study import GROUP

_OTHER_TRAITS = "other traits"


class Verdict(IntEnum):
    """Whether there is DIF for a test. With several sources, the highest holds."""

    NO_DIF = 0
    UNCLEAR = 1
    DIF = 2


def judge_sources(recipe: Recipe, tested: Collection[str]) -> list[Verdict]:
    """Say what DIF in each focal group, and then along each contrast, is for a test of these."""
    focal_count, contrasts = len(recipe.groups) - 1, recipe.persons.contrasts
    if set(tested) == {GROUP}:  # the groups' own truth has all DIF that covariates make there
        return [Verdict.DIF] * focal_count + [Verdict.NO_DIF] * len(contrasts)
    causes, seen = _causes(recipe), _seen_through(recipe, tested)

    def judge(names: Collection[str], contrast: ContrastRecipe | None = None) -> Verdict:
        if not seen.isdisjoint(names):
            return Verdict.DIF
        involved = {*names, GROUP} if contrast and contrast.groups else names
        return Verdict.UNCLEAR if _are_linked(recipe, causes, tested, involved) else Verdict.NO_DIF

    return [judge([GROUP])] * focal_count + [judge(x.covariates, x) for x in contrasts]


def uses_other_traits(recipe: Recipe, tested: Collection[str]) -> bool:
    """Whether a tested covariate is computed from a trait other than ability."""
    return _OTHER_TRAITS in _with_causes(_causes(recipe), set(tested) - {GROUP})


def _seen_through(recipe: Recipe, tested: Collection[str]) -> set[str]:
    """Give the tested variables, those that they decide, and those of which they are bands."""
    persons, seen = recipe.persons, set(tested)
    if CLUSTER in seen and persons.clusters:
        seen.update(each.name for each in persons.covariates if each.per_cluster)
        if not persons.clusters.mixed:
            seen.add(GROUP)
    formulas = {x.name: x.formula.strip() for x in persons.covariates if x.formula}
    for name, formula in formulas.items():
        if seen.issuperset(parse_expression(formula).names):
            seen.add(name)
    for name, formula in reversed(formulas.items()):
        if name in seen and any(each.name == formula for each in persons.covariates):
            seen.add(formula)
    if persons.cut_from in seen:
        seen.add(GROUP)
    return seen


def _causes(recipe: Recipe) -> dict[str, set[str]]:
    """Give, for each variable of the persons, those that its distribution directly depends on."""
    persons, (reference, *focal) = recipe.persons, recipe.groups

    def group_if_differing(*fields: str) -> set[str]:
        differs = any(
            getattr(x, name) != getattr(reference, name) for x in focal for name in fields
        )
        return {GROUP} if differs else set()

    impact = group_if_differing("ability")
    if any(each.impact for each in recipe.groups):
        impact = {GROUP}
    causes = {
        GROUP: {persons.cut_from} if persons.cut_from else set(),
        ABILITY: impact | {each.name for each in persons.covariates if each.is_tied},
        _OTHER_TRAITS: {ABILITY} | impact | group_if_differing("nuisance", "traits"),
        BOOKLET: group_if_differing("booklets"),
    }
    if clusters := persons.clusters:
        causes[CLUSTER] = {each.name for each in persons.covariates if each.per_cluster}
        if not clusters.mixed:
            causes[CLUSTER].add(GROUP)
        if clusters.icc:
            causes[ABILITY].add(CLUSTER)
    for covariate in persons.covariates:
        differs = any(group.own(covariate) != reference.own(covariate) for group in focal)
        found = {GROUP} if differs else set()
        for name in parse_expression(covariate.formula).names if covariate.formula else ():
            if name != NOISE:
                found.add(name if name in causes else _OTHER_TRAITS)
        causes[covariate.name] = found
    return causes


def _with_causes(causes: Mapping[str, set[str]], names: Collection[str]) -> set[str]:
    found = set(names)
    for _ in causes:
        found.update(*(causes.get(name, ()) for name in tuple(found)))
    return found


def _are_linked(
    recipe: Recipe, causes: Mapping[str, set[str]], some: Collection[str], others: Collection[str]
) -> bool:
    """Whether variables may depend on each other at equal ability.

    They cannot, unless a chain of links avoids ability. Links join a variable to its causes, and
    these to each other. Only what leads to these variables or to ability matters.
    """
    relevant = _with_causes(causes, {*some, *others, ABILITY})
    links = [{name, *causes.get(name, ())} - {ABILITY} for name in relevant]
    for (index, earlier), (_, later) in combinations(enumerate(recipe.persons.covariates), 2):
        pair = {earlier.name, later.name}
        if later.correlations and later.correlations[index] and pair <= relevant:
            links.append(pair)
    reached = set(some)
    for _ in links:
        reached.update(*(link for link in links if link & reached))
    return not reached.isdisjoint(others)
