"""The traits, covariates and clusters of a cell, as the simulator's recipes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from difdb.design import language
from difdb.design.factors import label_of
from difdb.design.groups import GroupPlan
from difdb.design.parameters import Distribution, resolve_distribution
from difdb.design.person_keys import Clusters, Covariate, GroupCovariate, GroupTrait, Trait
from difdb.design.validation import canonical, located, validate
from difdb.errors import InputError, suggest
from difdb.model.recipes import (
    ABILITY,
    BOOKLET,
    CLUSTER,
    NOISE,
    NUISANCE,
    ClusterRecipe,
    CovariateRecipe,
    GroupRecipe,
    NuisanceRecipe,
    PersonsRecipe,
    Real,
    TraitRecipe,
)
from difdb.simulate.covariates import read_formula
from difdb.simulate.dependence import sources_of
from difdb.simulate.traits import correlation_matrix

KEYS = ("traits", "covariates", "clusters")
_TAKEN_NAMES = (ABILITY, NOISE, CLUSTER, BOOKLET, "group", "shared")

Correlations = dict[frozenset[str], float]


@dataclass(frozen=True, eq=False)
class Variables:
    """What a design says about all persons. Compared by identity, so that it can key a cache."""

    traits: Mapping[str, Trait]
    covariates: Mapping[str, Covariate]
    persons: PersonsRecipe
    formulas_use_nuisance: bool


def plan_variables(given: Mapping[str, Any]) -> Variables:
    traits = validate(language.Traits, given.get("traits", {}), "traits")
    covariates = validate(language.Covariates, given.get("covariates", {}), "covariates")
    for table, names in ("traits", traits), ("covariates", covariates):
        for name in names:
            is_trait = table == "covariates" and name in (NUISANCE, *traits)
            if name in _TAKEN_NAMES or name.startswith("shared_") or is_trait:
                raise InputError(f"{table}.{name} has a name that means something else. Rename it.")
    if NUISANCE in traits and traits[NUISANCE].given("nuisance") and not traits[NUISANCE].nuisance:
        raise InputError("traits.nuisance is always a nuisance. Give a target trait another name.")
    clusters = None
    if "clusters" in given:
        keys = validate(Clusters, given["clusters"], "clusters")
        clusters = ClusterRecipe(keys.size, canonical(keys.icc), keys.mixed)
    recipes = _plan_covariates(covariates, [ABILITY, NUISANCE, *traits], clusters)
    persons = _with_cut(PersonsRecipe(recipes, clusters), covariates, traits)
    return Variables(traits, covariates, persons, NUISANCE in sources_of(covariates, persons))


def _plan_covariates(
    given: Mapping[str, Covariate], traits: Sequence[str], clusters: ClusterRecipe | None
) -> tuple[CovariateRecipe, ...]:
    order = sorted(given, key=lambda x: (given[x].formula is not None, given[x].per == "person"))
    recipes: dict[str, CovariateRecipe] = {}
    for name in order:
        key = f"covariates.{name}"
        if given[name].per == "cluster" and not clusters:
            raise InputError(f"{key} is per cluster. Add [clusters] with their size.")
        if given[name].formula is not None:
            _check_formula(given[name], [*traits, *recipes, NOISE], key)
        recipes[name] = _plan_covariate(name, given[name], key)
    drawn = [name for name in order if given[name].formula is None]
    pairs = _pairs({name: given[name].correlations for name in drawn}, drawn, "covariates")
    for name in {name for pair, value in pairs.items() if value for name in pair}:
        if recipes[name].is_unordered:
            raise InputError(
                f"covariates.{name} has a correlation, but its levels have no order. Add "
                'kind = "ordinal", or give each group its own shares.'
            )
    for name, row in zip(drawn, _rows(pairs, drawn, "covariates"), strict=True):
        recipes[name] = replace(recipes[name], correlations=row)
    return tuple(recipes.values())


def _check_formula(given: Covariate, known: Collection[str], key: str) -> None:
    if other := given.given("ability", "ability_sd_ratio", "correlations", "per"):
        raise InputError(f"{key} has a formula, so it takes no {other[0]}. Keep one.")
    with located(f"{key}.formula: "):
        formula = read_formula(str(given.formula))
        formula.check_names(known)
    if NOISE not in formula.names and (idle := given.given(*Distribution.model_fields)):
        raise InputError(f"{key}.{idle[0]} describes noise, which its formula lacks. Add noise.")


def _plan_covariate(name: str, given: Covariate, key: str) -> CovariateRecipe:
    levels = _read_levels(given, key)
    kind = given.kind or ("continuous" if not levels else "ordinal" if given.formula else "nominal")
    if (kind == "continuous") == bool(levels):
        advice = "Remove its levels and shares." if levels else "Give its levels."
        raise InputError(f"{key} is {kind}. {advice}")
    distribution = None
    if not levels or given.formula:
        distribution = resolve_distribution(given, key)
    elif idle := given.given(*Distribution.model_fields):
        raise InputError(f"{key} has levels, so it takes no {idle[0]}. Give their shares.")
    ties: dict[str, Any] = {}
    for tie, neutral in ("ability", 0), ("ability_sd_ratio", 1):
        value = canonical(getattr(given, tie))
        is_listed = isinstance(value, list)
        if is_listed:
            fits = bool(levels) and len(value) == len(levels)
        else:
            fits = kind != "nominal" or value == neutral
        if not fits:
            wanted = f"a list of {len(levels)}, one for each level" if levels else "one number"
            raise InputError(f"{key} is {kind}, so its {tie} should be {wanted}.")
        ties[tie] = (tuple(value) if set(value) != {neutral} else neutral) if is_listed else value
    return CovariateRecipe(
        name=name,
        kind=kind,
        distribution=distribution,
        levels=levels,
        shares=_read_shares(given.shares or [1] * len(levels), levels, key),
        formula=given.formula and " ".join(given.formula.split()),
        per_cluster=given.per == "cluster",
        hidden=given.hidden,
        **ties,
    )


def _read_levels(given: Covariate, key: str) -> tuple[str, ...]:
    if not isinstance(given.levels, list):
        return tuple([str(level + 1) for level in range(given.levels or len(given.shares or ()))])
    labels = tuple([str(label_of(level)) for level in given.levels])
    if len(set(labels)) < len(labels) or "" in labels:
        raise InputError(f"{key}.levels has an empty or repeated label. Give each its own.")
    return labels


def _read_shares(shares: Sequence[float], levels: Sequence[str], key: str) -> tuple[Real, ...]:
    if len(shares) != len(levels):
        raise InputError(f"{key}.shares has {len(shares)} values for {len(levels)} levels.")
    if levels and not any(shares):
        raise InputError(f"{key}.shares are all 0. Give some level a share.")
    return tuple([canonical(round(share / sum(shares), 15)) for share in shares])


def _pairs(
    given: Mapping[str, Mapping[str, float]], known: Sequence[str], key: str
) -> Correlations:
    """Either of two variables may state their correlation."""
    pairs: Correlations = {}
    for name, correlations in given.items():
        for other, value in correlations.items():
            if other == name or other not in known:
                others = [each for each in known if each != name]
                advice = suggest(other, others) if others else "Remove it."
                if other == ABILITY:
                    advice = "Tie it to ability with the key ability, or with a formula."
                raise InputError(f"{key}.{name}.correlations cannot have {other!r}. {advice}")
            if pairs.setdefault(frozenset((name, other)), value) != value:
                raise InputError(f"{key} gives {name} and {other} two correlations. Keep one.")
    return pairs


def _rows(pairs: Correlations, names: Sequence[str], key: str) -> list[tuple[Real, ...]]:
    """Give each variable's correlations with the earlier ones, as recipes have them."""
    rows = []
    for index, name in enumerate(names):
        row = [canonical(pairs.get(frozenset((name, other)), 0)) for other in names[:index]]
        rows.append(tuple(row) if any(row) else ())
    if len(names) > 2 and np.linalg.eigvalsh(correlation_matrix(rows))[0] < -1e-12:
        raise InputError(
            f"{key} have correlations that no variables can have together: their matrix is not "
            "positive semidefinite. Make them smaller, or more alike."
        )
    return rows


def _with_cut(
    persons: PersonsRecipe, covariates: Mapping[str, Covariate], traits: Collection[str]
) -> PersonsRecipe:
    cutting = [name for name, covariate in covariates.items() if covariate.cuts_groups]
    if len(cutting) > 1:
        raise InputError(f"covariates.{cutting[0]} and {cutting[1]} both cut the groups. Keep one.")
    if not cutting:
        return persons
    if used := sorted(sources_of(cutting, persons) & {NUISANCE, *traits}):
        raise InputError(
            f"covariates.{cutting[0]} cuts the groups, so it can rest on no trait but ability, "
            f"and it rests on {used[0]}. Give each group its own mean of that trait instead."
        )
    if persons.clusters and not persons.clusters.mixed and covariates[cutting[0]].per != "cluster":
        raise InputError(
            f"covariates.{cutting[0]} cuts the groups, which puts the persons of a cluster in "
            'several. Write mixed = true under [clusters], or give the covariate per = "cluster".'
        )
    descending = covariates[cutting[0]].cuts_groups == "descending"
    return replace(persons, cut_from=cutting[0], descending=descending)


def plan_group(group: GroupPlan, variables: Variables, *, has_nuisance: bool) -> GroupRecipe:
    """Give a group its traits and covariates. It has the nuisance trait only if that is used."""
    recipe = GroupRecipe(group.name, group.ability, impact=group.impact)
    given = group.given
    if variables.persons.cut_from and (own := given.given("nuisance", "traits", "covariates")):
        raise InputError(
            f"{group.key}.{own[0]} sets the group apart, but the groups are cut from "
            f"{variables.persons.cut_from} after the persons are drawn. Remove it."
        )
    if has_nuisance or variables.traits or given.traits or given.nuisance:
        traits = _plan_traits(group, variables.traits, has_nuisance)
        if has_nuisance:
            first = traits.pop(0)
            nuisance = NuisanceRecipe(first.mean, first.sd, sum(first.correlations))
            recipe = replace(recipe, nuisance=nuisance)
        recipe = replace(recipe, traits=tuple(traits))
    own_covariates = []
    for name, keys in sorted(given.covariates.items()):
        covariate = _own_covariate(name, keys, variables, f"{group.key}.covariates.{name}")
        if covariate != variables.persons.covariate(name):
            own_covariates.append(covariate)
    return replace(recipe, covariates=tuple(own_covariates)) if own_covariates else recipe


def _plan_traits(
    group: GroupPlan, common: Mapping[str, Trait], has_nuisance: bool
) -> list[TraitRecipe]:
    own = dict(group.given.traits)
    if group.given.nuisance:
        if NUISANCE in own:
            raise InputError(f"{group.key} has both nuisance and traits.nuisance. Keep one.")
        own[NUISANCE] = group.given.nuisance
    known = list(dict.fromkeys([ABILITY, NUISANCE, *common]))
    for name in own:
        if name not in known[1:]:
            raise InputError(
                f"{group.key}.traits.{name} is no further trait. Add [traits.{name}]. "
                f"{suggest(name, known[1:])}"
            )
    pairs = _trait_pairs(common, known, "traits") | _trait_pairs(own, known, f"{group.key}.traits")
    names = [name for name in known if has_nuisance or name != NUISANCE]
    traits = []
    for name, row in zip(names, _rows(pairs, names, f"The traits of {group.key}"), strict=True):
        values: dict[str, Any] = {}
        for keys in filter(None, (common.get(name), own.get(name))):
            values |= {key: canonical(getattr(keys, key)) for key in keys.given("mean", "sd")}
        is_nuisance = name in common and common[name].nuisance
        traits.append(TraitRecipe(name, **values, correlations=row, is_nuisance=is_nuisance))
    return traits[1:]


def _trait_pairs(given: Mapping[str, GroupTrait], known: Sequence[str], key: str) -> Correlations:
    stated = {}
    for name, trait in given.items():
        stated[name] = dict(trait.correlations)
        own = trait.correlation
        if trait.given("correlation") and stated[name].setdefault(ABILITY, own) != own:
            raise InputError(f"{key} gives {name} and ability two correlations. Keep one.")
    return _pairs(stated, known, key)


def _own_covariate(
    name: str, given: GroupCovariate, variables: Variables, key: str
) -> CovariateRecipe:
    if name not in variables.covariates:
        advice = suggest(name, variables.covariates) if variables.covariates else ""
        raise InputError(f"{key} is no covariate. Add [covariates.{name}]. {advice}".strip())
    common = variables.persons.covariate(name)
    if common.formula:
        raise InputError(f"{key} comes from a formula, which holds in every group. Remove it.")
    clusters = variables.persons.clusters
    if common.per_cluster and clusters and clusters.mixed:
        raise InputError(f"{key} belongs to clusters, which the groups share. Remove it.")
    if unfit := given.given(*Distribution.model_fields) if common.levels else given.given("shares"):
        raise InputError(f"{key} is {common.kind}, so it takes no {unfit[0]}. Remove it.")
    if common.levels:
        return replace(
            common, shares=_read_shares(given.shares or common.shares, common.levels, key)
        )
    keys = given.model_dump(exclude_unset=True)
    if not given.given("distribution"):
        inherited = variables.covariates[name]
        keys = (
            inherited.model_dump(include=set(Distribution.model_fields), exclude_unset=True) | keys
        )
    return replace(
        common, distribution=resolve_distribution(validate(GroupCovariate, keys, key), key)
    )
