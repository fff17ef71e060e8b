"""The data sets of a condition's replications."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from difdb.errors import DifdbError
from difdb.model.arrays import Floats, Integers
from difdb.model.datasets import MISSING, DataSets
from difdb.model.items import ItemSets, split_tests
from difdb.model.recipes import BOOKLET, Recipe
from difdb.model.study import Condition
from difdb.model.truth import Truth
from difdb.numerics.logistic_draws import draw_outcomes
from difdb.numerics.sparse_logistic_draws import Segments
from difdb.simulate.answering import (
    ResponseArray,
    blank_responses,
    count_categories,
    response_models,
)
from difdb.simulate.assembly import build_tests
from difdb.simulate.booklets import administered, blank_booklet_ends, deal_booklets
from difdb.simulate.census import ability_moments, standard_of
from difdb.simulate.covariates import contrast_values, visible_covariates
from difdb.simulate.distributions import as_of_version
from difdb.simulate.item_by_item import draw_item_by_item
from difdb.simulate.persons import Impact, Persons, draw_impact, draw_persons
from difdb.simulate.streams import GENERATOR_VERSION, Draws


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
    impact = None if condition.population else draw_impact(recipe.groups, Draws(sources))
    tests = condition.test or build_tests(recipe.test, Draws(sources), impact)
    forms = []
    checksums = [0] * len(sources)
    for form in range(1, condition.form_count + 1):
        items = slice(bisect_left(tests.forms, form), bisect_left(tests.forms, form + 1))
        draws = Draws([f"{each}/{form}" for each in sources])
        data = _draw_form(condition, tests, items, impact, draws)
        forms.append(data)
        checksums = [
            xxh3_64_intdigest(responses, seed)
            for responses, seed in zip(data.responses, checksums, strict=True)
        ]
    return Generated(forms, np.array(checksums, np.uint64).view(np.int64), tests)


def _draw_form(
    condition: Condition, tests: ItemSets, items: slice, impact: Impact | None, draws: Draws
) -> DataSets:
    recipe, names = condition.recipe, tests.names[items]
    sizes = [group.size for group in condition.groups]
    bounds = np.cumsum([0, *sizes], dtype=np.int64)
    segments, booklet_of = deal_booklets(recipe, bounds, len(names))
    test_of = np.arange(len(draws)) % len(tests.models)
    truth = Truth(tests, test_of, items, condition.scale, recipe.persons)
    is_dif = tests.is_dif[test_of, items]
    if recipe.test and recipe.test.has_fixed_items:
        tests = next(split_tests(tests))
    if impact is None:
        assert condition.population is not None
        rows = _draw_rows(condition, bounds, draws)
        responses = condition.population.responses.take(rows, 0)
        covariates = {name: x[rows] for name, x in condition.population.criteria.items()}
        traits, categories = None, np.array(recipe.categories, np.int64)
    else:
        persons = draw_persons(recipe.groups, recipe.persons, impact, bounds, draws)
        traits, covariates = _stack(list(persons.traits.values())), persons.covariates
        responses = _answer(condition, tests, items, persons, traits, segments, draws)
        categories = count_categories(tests)[items]
        hidden = {x.name: covariates.pop(x.name) for x in recipe.persons.covariates if x.hidden}
        truth = replace(truth, hidden=hidden, **_true_moments(recipe, impact, len(draws)))
    for index, group in enumerate(recipe.groups):
        if group.missing:
            _blank(recipe, index, bounds, booklet_of, names, draws, responses)
    if booklet_of is not None:
        covariates[BOOKLET] = np.tile(booklet_of.astype(np.float64), (len(draws), 1))
    shown = visible_covariates(recipe, sizes)
    return DataSets(
        responses=responses,
        groups=np.arange(len(sizes), dtype=np.int16).repeat(sizes),
        item_names=names,
        categories=categories,
        seeds=draws.states("methods")[:, 0].copy(),
        has_missing=recipe.has_missing,
        administered=administered(segments) if recipe.booklets else None,
        item_blocks=tests.blocks[items],
        covariates=covariates,
        covariate_kinds={each.name: each.kind for each in shown},
        covariate_levels={each.name: each.levels for each in shown if each.levels},
        traits=traits,
        truth=truth,
        is_dif=is_dif,
        item_models=_families(tests, items).repeat(len(draws) // len(tests.models), axis=0),
    )


def _true_moments(recipe: Recipe, impact: Impact, count: int) -> dict[str, Any]:
    means, sds = ability_moments(recipe.groups, recipe.persons, impact)
    moments = {"ability_means": means, "ability_sds": sds}
    if not recipe.persons.cut_from:
        moments |= {"own_means": impact[0], "own_sds": impact[1]}
    return {name: x.repeat(count // len(x), axis=0) for name, x in moments.items()}


def _stack(traits: Sequence[Floats]) -> Floats:
    """Give [replication, person, trait]."""
    return np.stack(traits, axis=2) if len(traits) > 1 else traits[0].reshape(*traits[0].shape, 1)


def _answer(
    condition: Condition,
    tests: ItemSets,
    items: slice,
    persons: Persons,
    traits: Floats,
    segments: Segments,
    draws: Draws,
) -> ResponseArray:
    recipe, scale = condition.recipe, condition.scale
    assert scale is not None
    shape = *traits.shape[:2], len(tests.names[items])
    responses = np.full(shape, MISSING, np.int8) if recipe.booklets else np.empty(shape, np.int8)
    has_further = tests.parameters.further.keys() - {"shifted"} or recipe.groups[0].traits
    if not (has_further or recipe.persons.contrasts or recipe.booklets):
        models = response_models(tests, items, scale, traits.shape[2])
        draw_outcomes(draws.states("responses"), traits, segments.bounds, models, _flat(responses))
        return responses
    bounds, contrasts = np.cumsum([0, *(group.size for group in condition.groups)]), []
    for contrast in recipe.persons.contrasts:
        standard = standard_of(contrast, recipe.groups, recipe.persons)
        contrasts.append(contrast_values(contrast, persons.covariates, bounds, standard))
    draw_item_by_item(tests, items, scale, persons.traits, contrasts, segments, draws, responses)
    return responses


def _families(tests: ItemSets, items: slice) -> NDArray[np.str_]:
    """Give [test, item]: each item's model, or a wider one where its label fits only some groups.

    DIF can give an item a c or another slope, and blocks of 1PL items can differ in slope.
    """
    parameters, models = tests.parameters, tests.models[:, items]
    a, c = parameters.a[..., items], parameters.c[..., items]
    if tests.along:
        a = np.concatenate([a, tests.along.parameters.a[..., items]], axis=1)
        c = np.concatenate([c, tests.along.parameters.c[..., items]], axis=1)
    models = np.where((models == "3pl") | (models == "4pl"), "2pl", models)
    models = np.where((c > 0).any(axis=1), "3pl", models)
    one_slope = (a == a[:, :1, :1]).all(axis=(1, 2)) & (models == "1pl").all(axis=1)
    one_slope &= ~(parameters.nuisance_a[..., items] != 0).any(axis=(1, 2))
    for name in parameters.further.keys() - {"u", "shifted", "testlet"}:
        one_slope &= ~parameters.further[name][..., items].any(axis=(1, 2))
    return np.where((models == "1pl") & ~one_slope[:, None], "2pl", models)


def _flat(responses: ResponseArray) -> ResponseArray:
    return responses.reshape(len(responses), -1)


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
    recipe: Recipe,
    group: int,
    bounds: Integers,
    booklet_of: Integers | None,
    names: Sequence[str],
    draws: Draws,
    responses: ResponseArray,
) -> None:
    missing, members = recipe.groups[group].missing, slice(bounds[group], bounds[group + 1])
    assert missing is not None
    affected = set(missing.items or names)
    rate = float(missing.rate or 0)
    wrong_rate = rate if missing.wrong_rate is None else missing.wrong_rate
    rates = np.outer([wrong_rate, rate], [name in affected for name in names])
    left = np.zeros((len(draws), bounds[group + 1] - bounds[group]), np.int64)
    if missing.unfinished:
        # Below the share who stop early, the same uniform number says where they stop.
        place = draws.uniforms(f"unfinished/{group}", left.shape[1]) / missing.unfinished
        left += np.where(place < 1, np.ceil(place * missing.last), 0).astype(np.int64)
    states = draws.states(f"missing/{group}")
    answered = len(names) - (left if booklet_of is None else 0 * left)
    blank_responses(states, bounds[group], answered, rates, missing.as_wrong, _flat(responses))
    if booklet_of is not None:
        blank_booklet_ends(
            recipe, booklet_of[members], left, missing.as_wrong, responses[:, members]
        )
