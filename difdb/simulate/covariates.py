"""The covariates of persons, their ties to ability, and the contrasts along which items differ."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from difdb.errors import InputError
from difdb.model.arrays import Floats, Integers
from difdb.model.expressions import parse_expression
from difdb.model.levels import as_number
from difdb.model.recipes import (
    BOOKLET,
    CLUSTER,
    NOISE,
    ClusterRecipe,
    ContrastRecipe,
    CovariateRecipe,
    GroupRecipe,
    PersonsRecipe,
    Real,
    Recipe,
)
from difdb.simulate.distributions import from_normals, moments
from difdb.simulate.streams import Draws
from difdb.simulate.traits import cholesky, correlation_matrix

PersonValues = dict[str, Floats]
"""By name, each [replication, person]."""
Value = TypeVar("Value")

read_formula = lru_cache(maxsize=256)(parse_expression)


def runs(of_groups: Sequence[Value], bounds: Integers) -> Iterator[tuple[Value, Any]]:
    """Give each value with the index of its persons. Neighbours with one value go together."""
    first = 0
    for value, same in groupby(of_groups):
        end = first + len(list(same))
        yield value, np.s_[:, bounds[first] : bounds[end]]
        first = end


def assign_clusters(clusters: ClusterRecipe, bounds: Integers) -> Integers:
    """Give each person's cluster. Clusters are as equal as can be, and no larger than the size."""
    parts, first = [], 0
    for persons in [bounds[-1]] if clusters.mixed else np.diff(bounds):
        count = math.ceil(persons / clusters.size)
        parts.append(first + np.arange(persons) % count)
        first += count
    return np.concatenate(parts)


def visible_covariates(recipe: Recipe, sizes: Sequence[int]) -> list[CovariateRecipe]:
    """Describe the variables that methods see, with any booklets and clusters among them."""
    visible = [CovariateRecipe(name) for name in recipe.criteria]
    visible += [each for each in recipe.persons.covariates if not each.hidden]
    if clusters := recipe.persons.clusters:
        count = sum(
            math.ceil(n / clusters.size) for n in ([sum(sizes)] if clusters.mixed else sizes)
        )
        visible.append(
            CovariateRecipe(CLUSTER, "nominal", levels=tuple(map(str, range(1, count + 1))))
        )
    if recipe.booklets:
        names = tuple([booklet.name for booklet in recipe.booklets])
        visible.append(CovariateRecipe(BOOKLET, "nominal", levels=names))
    return visible


def draw_covariates(
    persons: PersonsRecipe,
    groups: Sequence[GroupRecipe],
    bounds: Integers,
    cluster_of: Integers | None,
    draws: Draws,
) -> PersonValues:
    """Draw those without a formula, each as a function of a normal variable of its own."""
    from scipy.special import ndtri

    drawn = [each for each in persons.covariates if each.formula is None]
    root = cholesky(correlation_matrix([each.correlations for each in drawn]))
    noises, values = [], {}
    for covariate, weights in zip(drawn, root, strict=True):
        purpose = f"covariates/{covariate.name}"
        if covariate.per_cluster and cluster_of is not None:
            noises.append(draws.normals(purpose, cluster_of.max() + 1)[:, cluster_of])
        else:
            noises.append(draws.normals(purpose, bounds[-1]))
        x = np.zeros(noises[0].shape)
        for index in np.flatnonzero(weights):
            x += weights[index] * noises[index]
        for own, members in runs([group.own(covariate) for group in groups], bounds):
            if own.distribution:
                x[members] = from_normals(own.distribution, x[members])
            else:
                x[members] = _count_below(ndtri(_cumulative(own.shares)), x[members])
        values[covariate.name] = x
    return values


def _cumulative(shares: Sequence[Real]) -> Floats:
    return np.minimum(np.cumsum(shares[:-1], dtype=np.float64), 1)


def _count_below(cuts: Floats, values: Floats) -> Floats:
    count = np.zeros(values.shape)
    for cut in cuts:
        count += values > cut
    return count


def _sample_quantiles(values: Floats, shares: Floats) -> Floats:
    """Give [share, replication, 1]: the values at or below which these shares of persons are."""
    counts = np.rint(shares * values.shape[1]).astype(np.int64)
    ordered = np.insert(np.sort(values, axis=1), 0, -np.inf, axis=1)
    return ordered[:, counts].T[..., None]


def compute_covariates(
    persons: PersonsRecipe, traits: PersonValues, covariates: PersonValues, draws: Draws
) -> None:
    """Add those with a formula to `covariates`."""
    shape = next(iter(traits.values())).shape
    for covariate in persons.covariates:
        if covariate.formula is None:
            continue
        formula, known = read_formula(covariate.formula), dict[str, Any](traits)
        for name in formula.names:
            if name == NOISE and covariate.distribution:
                normals = draws.normals(f"covariates/{covariate.name}", shape[1])
                known[name] = from_normals(covariate.distribution, normals)
            elif name in covariates:
                known[name] = _as_written(persons.covariate(name), covariates[name])
        x = np.broadcast_to(formula.evaluate(known), shape)
        if np.isnan(x).any():
            raise InputError(
                f"covariates.{covariate.name}.formula, {covariate.formula!r}, has no value for "
                "some persons. Keep logarithms, roots and divisions within their ranges."
            )
        if covariate.levels:
            x = _count_below(_sample_quantiles(x, _cumulative(covariate.shares)), x)
        covariates[covariate.name] = x.copy()


def _as_written(covariate: CovariateRecipe, values: Floats) -> Any:
    """A formula sees a level as its label, which may be a number."""
    if not covariate.levels:
        return values
    numbers = [as_number(label) for label in covariate.levels]
    return np.array(covariate.levels if None in numbers else numbers)[values.astype(np.intp)]


def declared_moments(covariate: CovariateRecipe) -> tuple[float, float]:
    """Give the mean and SD that "for each SD" refers to in every group."""
    if not covariate.levels:
        assert covariate.distribution
        return moments(covariate.distribution)
    codes, shares = np.arange(len(covariate.shares)), np.array(covariate.shares)
    mean = float(codes @ shares)
    return mean, math.sqrt((codes - mean) ** 2 @ shares)


def ties(persons: PersonsRecipe, covariates: PersonValues) -> tuple[Any, Any]:
    """Give what the covariates add to each person's mean ability, and multiply its SD by."""
    shift: Any = 0.0
    ratio: Any = 1.0
    for covariate in persons.covariates:
        if not covariate.is_tied:
            continue
        x = covariates[covariate.name]
        mean, sd = declared_moments(covariate)
        if isinstance(covariate.ability, tuple):
            shift = shift + np.array(covariate.ability)[x.astype(np.intp)]
        elif covariate.ability and sd:
            shift = shift + covariate.ability / sd * (x - mean)
        if isinstance(covariate.ability_sd_ratio, tuple):
            ratio = ratio * np.array(covariate.ability_sd_ratio)[x.astype(np.intp)]
        elif covariate.ability_sd_ratio != 1 and sd:
            ratio = ratio * np.exp(math.log(covariate.ability_sd_ratio) / sd * (x - mean))
    return shift, ratio


def contrast_values(
    contrast: ContrastRecipe,
    covariates: Mapping[str, Floats],
    bounds: Integers,
    standard: tuple[float, float] = (0, 1),
) -> Floats:
    """Give [replication, person]. `standard` is the mean and SD for a linear contrast."""
    values = np.ones(covariates[contrast.covariates[0]].shape)
    if contrast.along:
        x = covariates[contrast.along]
        if contrast.quantile is not None:
            values *= x > _sample_quantiles(x, np.array([contrast.quantile]))[0]
        elif contrast.cut is not None:
            values *= x > contrast.cut
        else:
            values = (x - standard[0]) / standard[1]
    for name, codes in contrast.when:
        values *= sum(covariates[name] == code for code in codes)
    if contrast.groups:
        values *= np.isin(np.arange(len(bounds) - 1), contrast.groups).repeat(np.diff(bounds))
    return values


def describe_contrast(
    contrast: ContrastRecipe, persons: PersonsRecipe, groups: Sequence[str]
) -> str:
    parts = []
    if contrast.quantile is not None:
        parts.append(f"{contrast.along} above its {contrast.quantile:g} quantile")
    elif contrast.cut is not None:
        parts.append(f"{contrast.along} above {contrast.cut:g}")
    elif contrast.along:
        parts.append(f"each SD of {contrast.along}")
    for name, codes in contrast.when:
        levels = persons.covariate(name).levels
        parts.append(f"{name} is {' or '.join(levels[code] for code in codes)}")
    if contrast.groups:
        parts.append(f"group is {' or '.join(groups[index] for index in contrast.groups)}")
    return ", where ".join([parts[0], " and ".join(parts[1:])] if parts[1:] else parts)
