"""Whether DIF along a covariate is also DIF between groups.

It is where, at equal ability, a group and the reference group differ in that covariate. This
follows from which variables the design links.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from difdb.model.arrays import Mask
from difdb.model.recipes import ContrastRecipe, GroupRecipe, PersonsRecipe
from difdb.simulate.census import affected_shares
from difdb.simulate.covariates import read_formula
from difdb.simulate.traits import correlation_matrix, traits_of


def groups_that_differ(
    contrast: ContrastRecipe, groups: Sequence[GroupRecipe], persons: PersonsRecipe
) -> Mask:
    """Give [focal group]: whether the contrast's distribution differs from the reference's."""
    sources = sources_of(contrast.covariates, persons)
    tied = {each.name for each in persons.covariates if each.is_tied}
    # Among persons of one ability, all covariates that are tied to it depend on each other.
    tells_of_ability = bool(_correlated(sources, persons) & tied)
    uses_nuisance = any(x.is_nuisance and x.name in sources for x in traits_of(groups[0]))
    follows_cut = False
    if persons.cut_from:
        of_cut = _correlated(sources_of([persons.cut_from], persons), persons)
        shared = of_cut & sources & {each.name for each in persons.covariates}
        follows_cut = bool(shared) or (tells_of_ability and bool(of_cut & tied))

    def what_matters(group: GroupRecipe) -> list[object]:
        names = sources | tied if tells_of_ability else sources
        found: list[object] = [group.own(x) for x in persons.covariates if x.name in names]
        if tells_of_ability or uses_nuisance:
            found += [group.ability, group.impact, traits_of(group) if uses_nuisance else None]
        return found

    members, reference = contrast.groups or range(len(groups)), what_matters(groups[0])
    differ = []
    for number, group in enumerate(groups[1:], 1):
        if number in members and 0 in members:
            impact = group.impact if tells_of_ability or uses_nuisance else None
            is_drawn = impact is not None and bool(impact.mean_drawn or impact.sd_drawn)
            differ.append(follows_cut or is_drawn or what_matters(group) != reference)
        else:
            differ.append(number in members or 0 in members)
    return np.asarray(np.array(differ, bool) & ~_same_for_all(contrast, groups, persons))


def _same_for_all(
    contrast: ContrastRecipe, groups: Sequence[GroupRecipe], persons: PersonsRecipe
) -> Mask:
    """Give [focal group]: whether it lies wholly on the reference group's side of the contrast."""
    shares = affected_shares(contrast, tuple(groups), persons)
    # Where a cut between groups is also the contrast's, rounding may put a few persons across it.
    slack = 0.005 if persons.cut_from else 0
    none, every = shares <= slack, (shares >= 1 - slack) & (not contrast.is_linear)
    return np.asarray((none[0] & none[1:]) | (every[0] & every[1:]))


def sources_of(names: Iterable[str], persons: PersonsRecipe) -> set[str]:
    """Give these covariates, with the covariates and traits that their formulas rest on."""
    found = set(names)
    for covariate in reversed(persons.covariates):
        if covariate.name in found and covariate.formula:
            found.update(read_formula(covariate.formula).names)
    return found


def _correlated(names: set[str], persons: PersonsRecipe) -> set[str]:
    """Give these names, and the covariates that correlate with any of them."""
    matrix = correlation_matrix([each.correlations for each in persons.covariates])
    named = [each.name in names for each in persons.covariates]
    linked = np.flatnonzero(matrix[named].any(axis=0))
    return names | {persons.covariates[index].name for index in linked}
