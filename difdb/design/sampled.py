"""Conditions whose responses are sampled from a real file."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from difdb.design import language, limits
from difdb.design.drafts import Draft, Setting
from difdb.design.factors import Factors, Labels, Varying, label_of
from difdb.design.groups import GroupPlan
from difdb.design.population_files import (
    READING_KEYS,
    Needs,
    PopulationFile,
    read_population,
    stored_keys,
)
from difdb.design.reading import DataFiles
from difdb.design.test_plan import ItemList
from difdb.design.validation import canonical, digest, located, validate
from difdb.errors import InputError, suggest
from difdb.files.cells import value_key
from difdb.methods import check_analysis, compute, resolve_analysis
from difdb.methods.registry import find_method
from difdb.model.arrays import Floats, Mask
from difdb.model.datasets import MISSING, DataSets
from difdb.model.items import ONLY_BLOCK, ItemSets, observed_test
from difdb.model.recipes import GroupRecipe, Recipe
from difdb.model.statistics import Status
from difdb.model.study import Condition, Group, Population


@dataclass(frozen=True, eq=False)
class _Section:
    model: language.Population
    reading: str
    """A hash of the keys that say how to read the file."""

    @classmethod
    def read(cls, given: Any) -> "_Section":
        model = validate(language.Population, given, "population")
        if model.weights:
            if given.get("replace") is False:
                raise InputError(
                    "population.weights draws persons in proportion to their weights, which needs "
                    "replacement. Remove replace = false."
                )
            model = model.model_copy(update={"replace": True})
        return cls(model, _reading(given))


def _reading(given: dict[str, Any]) -> str:
    return digest({key: given[key] for key in READING_KEYS if key in given})


class SampledConditions:
    """Drafts each cell's condition, reading each file once."""

    def __init__(self, design: dict[str, Any], factors: Factors, data_files: DataFiles) -> None:
        if clash := [key for key in language.MODELLED if key in design]:
            raise InputError(f"population has real responses, so it takes no {clash[0]}. Keep one.")
        self._design, self._factors, self._data_files = design, factors, data_files
        self._rewrite(partial(_refuse_varying_file, factors))
        self._given = Varying(factors, design["population"], "population", _Section.read)
        self._needs = _find_needs(design, factors)
        self._files: dict[str, PopulationFile] = {}
        self._tests: dict[Hashable, tuple[Population, ItemSets]] = {}
        self._plan = cache(self._plan_test)

    def _rewrite(self, change: Any) -> None:
        self._factors.rewrite(self._design, ["population"], change, "")

    def draft(self, labels: Labels, groups: tuple[GroupPlan, ...], sizes: list[int]) -> Setting:
        given = self._given.at(labels)
        _check_groups(given.model, groups)
        if given.reading not in self._files:
            self._files[given.reading] = read_population(
                given.model, self._data_files, groups[0].source, self._needs
            )
        file = self._files[given.reading]
        pools = tuple([_find_pool(file.population, group) for group in groups])
        items, declared, available, test = self._plan(given, pools)
        if not given.model.replace:
            _check_sizes(file.population, pools, sizes, available)
        recipe = Recipe(
            groups=tuple([GroupRecipe(pool=pool) for pool in pools]),
            has_missing=file.has_missing,
            categories=tuple(file.categories),
            replace=given.model.replace,
            criteria=tuple(file.population.criteria),
        )
        return Setting(
            items=items,
            declared={"population": declared},
            groups=tuple(
                Group(x.name, size, None, None) for x, size in zip(groups, sizes, strict=True)
            ),
            declared_groups=[{"from": file.population.group_names[pool]} for pool in pools],
            recipe=recipe,
            test=test,
        )

    def _plan_test(
        self, given: _Section, pools: tuple[int, ...]
    ) -> tuple[ItemList, dict[str, Any], list[int], str]:
        model, file = given.model, self._files[given.reading]
        items = _list_items(file, model.blocks)
        declared: dict[str, Any] = {"responses": file.population.key}
        if model.replace:
            declared["replace"] = True
        if model.blocks:
            declared["blocks"] = f"list {digest(items.labels)[:16]}"
        if len(set(pools)) > 1:
            declared["truth"] = _declare_truth(model.truth, items)
        test = digest([declared, pools])
        if test not in self._tests:
            self._tests[test] = file.population, _observe(file, items, pools, model.truth)
        return items, declared, np.bincount(file.population.groups).tolist(), test

    def finish(self, drafts: Sequence[Draft]) -> Iterator[Condition]:
        """Give the conditions, and make the design name its files as a stored design does."""
        self._rewrite(self._as_stored)
        for draft in drafts:
            population, test = self._tests[draft.setting.test]
            share = round(float(test.is_dif.mean()), 12)
            yield draft.condition(
                test, scale=None, model="observed", dif_item_share=share, population=population
            )

    def _as_stored(self, given: Any, key: str) -> Any:
        if not isinstance(given, dict) or _reading(given) not in self._files:
            return given  # a level that no cell has
        others = {name: value for name, value in given.items() if name not in READING_KEYS}
        return stored_keys(self._files[_reading(given)]) | others


def _find_needs(design: dict[str, Any], factors: Factors) -> Needs:
    sources = [str(label_of(each)) for each in factors.values_at(design, ["groups", "*", "from"])]
    criteria, dichotomous = [], False
    for analysis in design["analyses"].values():
        if analysis.get("match_on"):
            criteria.append(analysis["match_on"])
        has_dichotomous_model = analysis.get("model") in ("rasch", "1pl", "2pl", "3pl")
        dichotomous |= has_dichotomous_model or not find_method(analysis["method"]).ordered
    return Needs(sources, criteria, dichotomous)


def _refuse_varying_file(factors: Factors, given: Any, key: str) -> Any:
    for name in READING_KEYS:
        if isinstance(given, dict) and factors.used_by(given.get(name), name):
            raise InputError(
                f"{key}.{name} cannot vary by itself. Make each level a whole table, "
                'and write population = "$name".'
            )
    return given


def _check_groups(given: language.Population, groups: Sequence[GroupPlan]) -> None:
    for group in groups:
        key = f"groups.{group.name}"
        if traits := group.given.given("ability", "nuisance", "traits", "covariates", "booklets"):
            raise InputError(
                f"{key} is drawn from real persons, so it has no {traits[0]}. Remove it."
            )
        if given.group and group.source is None:
            raise InputError(
                f"{key}.from is missing. Give the value of the column {given.group!r} to draw from."
            )
        if not given.group and group.source is not None:
            raise InputError(f"{key}.from needs population.group, the column of groups. Add it.")


def _find_pool(population: Population, group: GroupPlan) -> int:
    known = [value_key(name) for name in population.group_names]
    if group.source is None or value_key(group.source) in known:
        return 0 if group.source is None else known.index(value_key(group.source))
    raise InputError(
        f"groups.{group.name}.from is {group.source!r}, which is no group of the population. "
        f"{suggest(group.source, population.group_names)}"
    )


def _check_sizes(
    population: Population, pools: Sequence[int], sizes: Sequence[int], available: Sequence[int]
) -> None:
    for pool in pools:
        wanted = sum(size for size, each in zip(sizes, pools, strict=True) if each == pool)
        if wanted > available[pool]:
            name = f" of the group {population.group_names[pool]!r}" if len(available) > 1 else ""
            raise InputError(
                f"The groups need {wanted:,} persons{name}, but the population has "
                f"{available[pool]:,}. Lower the sizes, or set population.replace = true."
            )


def _list_items(file: PopulationFile, blocks: dict[str, list[Any]]) -> ItemList:
    names = list(file.population.item_names)
    limits.check_limit(len(names), limits.FORM_ITEMS, "population has {} items", "Choose fewer.")
    items = ItemList(names, [ONLY_BLOCK] * len(names), file.categories, [list(range(len(names)))])
    for block, members in blocks.items():
        for item in items.find(members, f"population.blocks.{block}"):
            if items.labels[item] != ONLY_BLOCK:
                raise InputError(f"population.blocks has item {names[item]} twice. Remove one.")
            items.labels[item] = block
    return items


def _declare_truth(truth: Any, items: ItemList) -> Any:
    if truth is None:
        raise InputError(
            "population.truth is missing, and the groups come from different persons. List the "
            'items with DIF ([] for none), or give a rule such as { method = "mh", effect = 1 }.'
        )
    if isinstance(truth, list):
        return [items.names[item] for item in sorted(items.find(truth, "population.truth"))]
    return canonical(truth.model_dump())


def _observe(file: PopulationFile, items: ItemList, pools: Sequence[int], truth: Any) -> ItemSets:
    """Give the file's items with their truth. Groups drawn from one pool differ in nothing."""
    is_dif = np.zeros((len(pools) - 1, len(items.names)), np.bool_)
    p_difference = np.zeros(is_dif.shape)
    for index, pool in enumerate(pools[1:]):
        if pool != pools[0]:
            pair = _whole_groups(file, items, pools[0], pool)
            with located("population.truth: "):
                is_dif[index] = _find_dif(pair, items, truth)
            p_difference[index] = np.where(is_dif[index], _p_differences(pair), 0)
    test = observed_test(items.names, items.labels, is_dif, len(pools))
    return replace(test, truth=replace(test.truth, p_difference=p_difference[None]))


def _whole_groups(file: PopulationFile, items: ItemList, reference: int, focal: int) -> DataSets:
    population = file.population
    rows = np.isin(population.groups, (reference, focal))
    return DataSets(
        responses=population.responses[rows][None],
        groups=(population.groups[rows] == focal).astype(np.int8),
        item_names=population.item_names,
        categories=np.array(file.categories, np.int64),
        seeds=np.zeros(1, np.uint64),
        has_missing=file.has_missing,
        item_blocks=tuple(items.labels),
        covariates={name: scores[rows][None] for name, scores in population.criteria.items()},
        weights=None if population.weights is None else population.weights[rows],
    )


def _find_dif(pair: DataSets, items: ItemList, truth: Any) -> Mask:
    if isinstance(truth, list):
        return np.isin(np.arange(len(items.names)), items.find(truth, "population.truth"))
    analysis = resolve_analysis("truth", truth.method, truth.model_extra)
    check_analysis(
        analysis,
        item_names=items.names,
        item_blocks=items.labels,
        categories=pair.categories,
        group_count=2,
        has_truth=False,
        covariates=dict.fromkeys(pair.covariates, 1),
        weighted=pair.weights is not None,
    )
    found = compute(analysis, pair)
    if found.effect is None:
        raise InputError(f"{truth.method} has no effect size. Use another method, such as mh.")
    boundless = found.status[0] == Status.INFINITE_EFFECT
    no_dif = np.isin(found.status[0], (Status.CONSTANT_ITEM, Status.NOT_TESTED))
    for group in 0, 1:  # no sample can test an item that a group never saw
        no_dif |= (pair.responses[0, pair.groups == group] == MISSING).all(axis=0)
    if len(unknown := np.flatnonzero(np.isnan(found.effect[0]) & ~boundless & ~no_dif)):
        raise InputError(
            f"{truth.method} gives item {items.names[unknown[0]]} no effect size in the whole file "
            f"({Status(found.status[0, unknown[0]]).name.lower()}), so its truth is unknown. "
            "Use another method or other options, or list the items with DIF."
        )
    return np.asarray((np.abs(found.effect[0]) >= truth.effect) | boundless)


def _p_differences(pair: DataSets) -> Floats:
    """Give reference minus focal mean scores at equal totals, weighted by the focal group.

    The total is over the items answered, scaled to the whole test.
    """
    responses, steps = pair.responses[0], pair.categories - 1
    answered = responses != MISSING
    possible = np.maximum(np.einsum("pi,i->p", answered, steps), 1)
    totals = np.rint(np.maximum(responses, 0).sum(axis=1) * steps.sum() / possible).astype(np.int64)
    cells, size = 2 * totals + pair.groups, 2 * (steps.sum() + 1)
    weights = np.ones(len(cells)) if pair.weights is None else pair.weights
    differences = np.full(len(steps), np.nan)
    for item in range(len(steps)):
        rows = answered[:, item]
        counts = np.bincount(cells[rows], weights[rows], size).reshape(-1, 2)
        sums = np.bincount(cells[rows], weights[rows] * responses[rows, item], size).reshape(-1, 2)
        if (both := counts.all(axis=1)).any():
            means = sums[both] / counts[both]
            differences[item] = np.average(means[:, 0] - means[:, 1], weights=counts[both, 1])
    return differences.round(9)
