"""Conditions with all that regenerates their responses: groups, tests and populations."""

import math
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.model.items import ItemSets, item_facts
from difdb.model.recipes import as_json, recipe_from_json
from difdb.model.study import Condition, Group, Population
from difdb.store import tables
from difdb.store.dialects import among, fetch_tuples, insert_rows
from difdb.store.items import read_fixed_tests, write_tests

_CACHED_CONDITIONS = 2000
_ITEM_FACTS = ("testlet_count", "dif_cell_share", "covariate_dif_share")


def facts(condition: Condition) -> dict[str, Any]:
    """What every study has in common, whatever it named its factors. Focal groups are averaged."""
    reference, *focal = condition.groups
    gap = ratio = None
    if focal and reference.ability_mean is not None and reference.ability_sd:
        gap = round(reference.ability_mean - fmean(each.ability_mean or 0 for each in focal), 12)
        ratio = round(fmean(each.ability_sd or 0 for each in focal) / reference.ability_sd, 12)
    focal_n = sum(group.size for group in focal)
    return {
        "group_count": len(condition.groups),
        "reference_n": reference.size,
        "focal_n": focal_n,
        "total_n": reference.size + focal_n,
        "ability_gap": gap,
        "ability_sd_ratio": ratio,
        "item_count": condition.item_total / condition.form_count,
        "form_count": condition.form_count,
        "dif_item_share": condition.dif_item_share,
        "scale_d": condition.scale,
        "item_model": condition.model,
        **_person_facts(condition),
        **dict.fromkeys(_ITEM_FACTS),
        **(condition.item_facts or (item_facts(condition.test) if condition.test else {})),
    }


def _person_facts(condition: Condition) -> dict[str, Any]:
    recipe, sizes = condition.recipe, [group.size for group in condition.groups]
    lengths = [len(booklet.items) for booklet in recipe.booklets]
    given = condition.item_total / condition.form_count
    if lengths:
        of_groups = [
            fmean(lengths[x] for x in each.booklets or range(len(lengths)))
            for each in recipe.groups
        ]
        given = round(fmean(of_groups, sizes), 12)
    first, clusters = recipe.groups[0], recipe.persons.clusters
    covariates = recipe.generator.covariates if recipe.generator else recipe.persons.covariates
    return {
        "smallest_n": min(sizes),
        "impact_sd": _impact_sd(condition),
        "trait_count": first.ability and 1 + bool(first.nuisance) + len(first.traits),
        "covariate_count": len(covariates) + len(recipe.criteria),
        "cluster_n": clusters.size if clusters else 1,
        "ability_icc": clusters.icc if clusters else 0,
        "booklet_count": max(len(lengths), 1),
        "items_per_person": given,
    }


def _impact_sd(condition: Condition) -> float | None:
    """The root of the expected sample variance of the groups' mean abilities."""
    means = [group.ability_mean for group in condition.groups if group.ability_mean is not None]
    if len(means) < 2:
        return None
    total = float(np.var(means, ddof=1)) if len(set(means)) > 1 else 0
    for group in condition.recipe.groups:
        if group.impact:
            total += group.impact.mean_sd**2 / len(means)
    return round(math.sqrt(total), 9)


def write_conditions(
    connection: sa.Connection, study_id: int, conditions: Sequence[Condition]
) -> list[int]:
    """Store new conditions, as yet with no replications asked of them, and give their ids."""
    tests = list(dict.fromkeys(each.test for each in conditions if each.test))
    test_ids = {
        test: int(ids[0])
        for test, ids in zip(tests, write_tests(connection, study_id, tests), strict=True)
    }
    populations = {each.population.key: each.population for each in conditions if each.population}
    population_ids = {
        key: _write_population(connection, study_id, population)
        for key, population in populations.items()
    }
    rows = [
        {
            "study_id": study_id,
            "key": condition.key,
            "declared": condition.declared,
            "recipe": as_json(condition.recipe),
            "generator_version": condition.generator_version,
            "test_id": condition.test and test_ids[condition.test],
            "population_id": condition.population and population_ids[condition.population.key],
            "item_total": condition.item_total,
            "replications": 0,
            **facts(condition),
        }
        for condition in conditions
    ]
    ids = insert_rows(connection, tables.conditions, rows)
    groups = [
        {"condition_id": condition_id, "group_number": number, **vars(group)}
        for condition_id, condition in zip(ids, conditions, strict=True)
        for number, group in enumerate(condition.groups)
    ]
    if groups:
        connection.execute(tables.condition_groups.insert(), groups)
    return ids


def _write_population(connection: sa.Connection, study_id: int, population: Population) -> int:
    table = tables.populations
    query = sa.select(table.c.id).where(table.c.study_id == study_id, table.c.key == population.key)
    weights = population.weights
    row = {
        "study_id": study_id,
        "key": population.key,
        "item_names": population.item_names,
        "group_names": population.group_names,
        "responses": population.responses.tobytes(),
        "person_groups": population.groups.tobytes(),
        "weights": None if weights is None else weights.astype("<f8").tobytes(),
        "criterion_names": list(population.criteria),
        "criteria": np.array(list(population.criteria.values()), "<f8").tobytes(),
    }
    return connection.execute(query).scalar() or insert_rows(connection, table, [row])[0]


def _read_population(connection: sa.Connection, population_id: int) -> Population:
    table = tables.populations
    row = connection.execute(table.select().where(table.c.id == population_id)).one()
    groups = np.frombuffer(row.person_groups, np.uint8).copy()
    responses = np.frombuffer(row.responses, np.int8).reshape(len(groups), -1).copy()
    weights = None if row.weights is None else np.frombuffer(row.weights, "<f8").copy()
    scores = np.frombuffer(row.criteria or b"", "<f8").reshape(-1, len(groups)).copy()
    criteria = dict(zip(row.criterion_names or (), scores, strict=True))
    items, group_names = tuple(row.item_names), tuple(row.group_names)
    return Population(row.key, items, group_names, responses, groups, weights, criteria)


def read_populations(connection: sa.Connection, study_id: int) -> list[Population]:
    query = sa.select(tables.populations.c.id).where(tables.populations.c.study_id == study_id)
    return [_read_population(connection, each) for each in connection.scalars(query).all()]


def read_generator_versions(connection: sa.Connection, study_id: int) -> dict[str, int]:
    """By condition key."""
    table = tables.conditions
    query = sa.select(table.c.key, table.c.generator_version).where(table.c.study_id == study_id)
    return dict(fetch_tuples(connection, query))


class ConditionReader:
    """Reads conditions by id. They never change, so recent ones and what they share are kept."""

    def __init__(self) -> None:
        self._recent: dict[int, Condition] = {}
        self._tests: dict[int, ItemSets] = {}
        self._populations: dict[int, Population] = {}

    def read(self, connection: sa.Connection, ids: Collection[int]) -> dict[int, Condition]:
        for kept in (self._recent, self._tests):
            if len(kept) > _CACHED_CONDITIONS:
                kept.clear()
        if wanted := set(ids) - self._recent.keys():
            groups: dict[int, list[Group]] = {each: [] for each in wanted}
            table = tables.condition_groups
            query = table.select().where(among(connection, table.c.condition_id, wanted))
            for condition_id, _, *group in connection.execute(query.order_by(*table.primary_key)):
                groups[condition_id].append(Group(*group))
            table = tables.conditions
            rows = connection.execute(
                table.select().where(among(connection, table.c.id, wanted))
            ).all()
            self._read_shared(connection, rows)
            self._recent |= {row.id: self._build(row, groups[row.id]) for row in rows}
        return {each: self._recent[each] for each in ids}

    def _read_shared(self, connection: sa.Connection, rows: Sequence[sa.Row[Any]]) -> None:
        new = (row for row in rows if row.test_id and row.test_id not in self._tests)
        shapes = {row.test_id: (row.item_total, row.group_count) for row in new}
        self._tests |= read_fixed_tests(connection, shapes)
        for each in {row.population_id for row in rows} - {None, *self._populations}:
            self._populations[each] = _read_population(connection, each)

    def _build(self, row: sa.Row[Any], groups: list[Group]) -> Condition:
        return Condition(
            key=row.key,
            declared=row.declared,
            recipe=recipe_from_json(row.recipe),
            generator_version=row.generator_version,
            groups=tuple(groups),
            test=self._tests.get(row.test_id),
            form_count=row.form_count,
            item_total=row.item_total,
            dif_item_share=row.dif_item_share,
            scale=row.scale_d,
            model=row.item_model,
            item_facts={name: getattr(row, name) for name in _ITEM_FACTS},
            population=self._populations.get(row.population_id),
        )
