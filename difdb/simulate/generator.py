"""The data sets of a condition's replications."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from difdb.errors import DifdbError
from difdb.model.arrays import Floats, Integers
from difdb.model.datasets import DataSets
from difdb.model.items import ItemSets
from difdb.model.recipes import STANDARD_NORMAL, GroupRecipe, MissingRecipe
from difdb.model.study import Condition
from difdb.model.truth import Truth
from difdb.numerics.logistic_draws import draw_outcomes
from difdb.simulate.answering import (
    ResponseArray,
    blank_responses,
    count_categories,
    response_models,
)
from difdb.simulate.assembly import build_tests
from difdb.simulate.distributions import as_of_version, draw
from difdb.simulate.streams import GENERATOR_VERSION, Draws
from difdb.simulate.truth import nuisance_regression


@dataclass(frozen=True, eq=False)
class Generated:
    forms: Sequence[DataSets]
    """One for each form of the test, with a data set for each replication."""
    checksums: Integers
    """[replication]. XXH3 of the responses; each form's hash seeds the next."""
    tests: ItemSets
    """The fixed test, or one for each replication."""


def generate(condition: Condition, replications: Sequence[int]) -> Generated:
    """Draw these replications, counted from 1. Each rests on its condition and number alone."""
    if condition.generator_version > GENERATOR_VERSION:
        raise DifdbError(
            f"This study's responses come from generator version {condition.generator_version}, "
            f"and this difdb has version {GENERATOR_VERSION}. Upgrade difdb."
        )
    if condition.recipe.generator:
        from difdb.simulate.own import draw_replication

        [replication] = replications  # each may have other persons in its groups
        data, checksum, test = draw_replication(condition, replication)
        return Generated([data], np.array([checksum]), test)
    recipe = as_of_version(condition.recipe, condition.generator_version)
    condition = replace(condition, recipe=recipe)
    sources = [f"{condition.key}/{replication}" for replication in replications]
    tests = condition.test or build_tests(recipe.test, Draws(sources))
    forms = []
    checksums = [0] * len(sources)
    for form in range(1, condition.form_count + 1):
        items = slice(bisect_left(tests.forms, form), bisect_left(tests.forms, form + 1))
        data = _draw_form(condition, tests, items, Draws([f"{each}/{form}" for each in sources]))
        forms.append(data)
        checksums = [
            xxh3_64_intdigest(responses, seed)
            for responses, seed in zip(data.responses, checksums, strict=True)
        ]
    return Generated(forms, np.array(checksums, np.uint64).view(np.int64), tests)


def _draw_form(condition: Condition, tests: ItemSets, items: slice, draws: Draws) -> DataSets:
    recipe, names = condition.recipe, tests.names[items]
    sizes = [group.size for group in condition.groups]
    bounds = np.cumsum([0, *sizes], dtype=np.int64)
    traits, covariates = None, {}
    if condition.population is None:
        assert condition.scale is not None
        responses = np.empty((len(draws), bounds[-1], len(names)), np.int8)
        traits = _draw_traits(recipe.groups, bounds, draws)
        models = response_models(tests, items, condition.scale, traits.shape[2])
        draw_outcomes(draws.states("responses"), traits, bounds, models, _flat(responses))
        categories = count_categories(tests)[items]
    else:
        rows = _draw_rows(condition, bounds, draws)
        responses = condition.population.responses.take(rows, 0)
        covariates = {name: x[rows] for name, x in condition.population.criteria.items()}
        categories = np.array(recipe.categories, np.int64)
    for index, group in enumerate(recipe.groups):
        if group.missing:
            _blank(group.missing, index, bounds, names, draws, responses)
    repeats = len(draws) // len(tests.models)
    truth = Truth(tests, np.arange(len(draws)) // repeats, items, condition.scale)
    if condition.population is None:
        moments = np.array([(x.ability_mean, x.ability_sd) for x in condition.groups], np.float64)
        means, sds = np.broadcast_to(moments.T[:, None], (2, len(draws), len(sizes)))
        truth = replace(truth, ability_means=means, ability_sds=sds)
    return DataSets(
        truth=truth,
        responses=responses,
        groups=np.arange(len(sizes), dtype=np.int16).repeat(sizes),
        item_names=names,
        categories=categories,
        seeds=draws.states("methods")[:, 0].copy(),
        has_missing=recipe.has_missing,
        item_blocks=tests.blocks[items],
        covariates=covariates,
        traits=traits,
        is_dif=tests.is_dif[:, items].repeat(repeats, axis=0),
        item_models=_families(tests, items).repeat(repeats, axis=0),
    )


def _families(tests: ItemSets, items: slice) -> NDArray[np.str_]:
    """Give [test, item]: each item's model, or a wider one where its label fits only some groups.

    DIF can give an item a c or another slope, and blocks of 1PL items can differ in slope.
    """
    models = tests.models[:, items]
    a, c = tests.parameters.a[..., items], tests.parameters.c[..., items]
    models = np.where(models == "3pl", "2pl", models)
    models = np.where((c > 0).any(axis=1), "3pl", models)
    one_slope = (a == a[:, :1, :1]).all(axis=(1, 2)) & (models == "1pl").all(axis=1)
    one_slope &= ~(tests.parameters.nuisance_a[..., items] > 0).any(axis=(1, 2))
    return np.where((models == "1pl") & ~one_slope[:, None], "2pl", models)


def _flat(responses: ResponseArray) -> ResponseArray:
    return responses.reshape(len(responses), -1)


def _draw_traits(groups: Sequence[GroupRecipe], bounds: Integers, draws: Draws) -> Floats:
    """Give [replication, person, trait]: the ability and, if items measure one, the nuisance."""
    members = [np.s_[:, bounds[index] : bounds[index + 1]] for index in range(len(groups))]
    theta = draws.uniforms("abilities", bounds[-1])
    for group, own in zip(groups, members, strict=True):
        assert group.ability is not None
        theta[own] = draw(group.ability, theta[own])
    if groups[0].nuisance is None:
        return theta.reshape(*theta.shape, 1)
    eta = draw(STANDARD_NORMAL, draws.uniforms("nuisance", bounds[-1]))
    for group, own in zip(groups, members, strict=True):
        intercept, slope, sd = nuisance_regression(group)
        eta[own] = intercept + slope * theta[own] + sd * eta[own]
    return np.stack([theta, eta], axis=2)


def _draw_rows(condition: Condition, bounds: Integers, draws: Draws) -> Integers:
    """Give [replication, person]: rows of the population. Groups of one pool share no person."""
    assert condition.population is not None
    pools = np.array([group.pool for group in condition.recipe.groups]).repeat(np.diff(bounds))
    rows = np.empty((len(draws), len(pools)), np.int64)
    for pool in {group.pool for group in condition.recipe.groups}:
        members = np.flatnonzero(condition.population.groups == pool)
        seats = np.flatnonzero(pools == pool)
        if condition.population.weights is not None:
            cumulative = condition.population.weights[members].cumsum()
            points = draws.uniforms(f"persons/{pool}", len(seats)) * cumulative[-1]
            chosen = np.searchsorted(cumulative[:-1], points, side="right")
        elif condition.recipe.replace:
            chosen = (draws.uniforms(f"persons/{pool}", len(seats)) * len(members)).astype(np.int64)
        else:
            chosen = draws.sample(f"persons/{pool}", len(members), len(seats))
        rows[:, seats] = members[chosen]
    return rows


def _blank(
    missing: MissingRecipe,
    group: int,
    bounds: Integers,
    names: Sequence[str],
    draws: Draws,
    responses: ResponseArray,
) -> None:
    affected = set(missing.items or names)
    rate = float(missing.rate or 0)
    wrong_rate = rate if missing.wrong_rate is None else missing.wrong_rate
    rates = np.outer([wrong_rate, rate], [name in affected for name in names])
    answered = np.full((len(draws), bounds[group + 1] - bounds[group]), len(names), np.int64)
    if missing.unfinished:
        # Below the share who stop early, the same uniform number says where they stop.
        place = draws.uniforms(f"unfinished/{group}", answered.shape[1]) / missing.unfinished
        answered -= np.where(place < 1, np.ceil(place * missing.last), 0).astype(np.int64)
    states = draws.states(f"missing/{group}")
    blank_responses(states, bounds[group], answered, rates, missing.as_wrong, _flat(responses))
