"""Conditions whose responses come from item response models."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from difdb.design import language, limits, person_variables
from difdb.design.blocks import surroundings_in
from difdb.design.booklets import plan_booklets
from difdb.design.dif import declare_dif, plan_dif
from difdb.design.dif_scope import GroupNames
from difdb.design.drafts import Draft, Setting
from difdb.design.factors import Factors, Labels, Varying, in_condition
from difdb.design.groups import GroupPlan
from difdb.design.item_rows import Surroundings, read_rows
from difdb.design.person_variables import Variables, plan_variables
from difdb.design.persons import PersonsPlan, describe_groups, plan_persons
from difdb.design.plain_tables import ChangeRows
from difdb.design.test_plan import ItemList, TestPlan, plan_test
from difdb.design.validation import digest, validate
from difdb.errors import InputError, suggest
from difdb.model.items import ItemSets, item_facts, split_tests
from difdb.model.recipes import ABILITY, NUISANCE, PLAIN_PERSONS, GroupRecipe, TestRecipe
from difdb.model.study import Condition
from difdb.simulate.assembly import (
    build_tests,
    check_redrawing,
    settle_blocks,
    settle_dif,
)
from difdb.simulate.persons import impact_draws, settle_impact
from difdb.simulate.streams import Draws

_ITEMS_AT_ONCE = 10_000
_TRAIT_KEY = re.compile(r"(?:shared_)?(\w+?)_(a|b|d|own|a_ratio)")


@dataclass(frozen=True, eq=False)
class _Test:
    """A test with its DIF, before the groups' traits are known."""

    recipe: TestRecipe
    items: ItemList
    declared: Mapping[str, Any]
    has_nuisance: bool
    has_dif: bool
    drawn: set[str]
    testlet_count: int

    @cached_property
    def identity(self) -> str:
        return digest(self.declared)


@dataclass(frozen=True, eq=False)
class _Given:
    """A part of the design. Compared by identity, so that it can key a cache."""

    value: Any


class ModelledConditions:
    """Drafts each cell's condition, and then builds each distinct test once."""

    def __init__(self, design: dict[str, Any], factors: Factors, folder: Path, study: str) -> None:
        if "test" not in design:
            raise InputError("test is missing. Add [test] with scale and items, or [population].")
        self._factors, self._folder, self._study = factors, folder, study
        self._traits = _declared_traits(design, factors)
        self._read_tables(design)
        self._tests = Varying(factors, design["test"], "test", self._read_test)
        self._entries = Varying(factors, design.get("dif", []), "dif", self._read_entries)
        of_persons = {key: design[key] for key in person_variables.KEYS if key in design}
        self._variables = Varying(factors, of_persons, "", plan_variables)
        self._booklets = Varying(factors, design.get("booklets"), "booklets", _read_booklets)
        self._combine = cache(partial(_combine, study=study))
        self._names = cache(lambda groups: tuple([(x.name, x.table) for x in groups]))
        self._plan = cache(partial(_plan_for_groups, study=study))
        self._plans: dict[Hashable, tuple[_Test, TestRecipe]] = {}
        self._stored_items = self._stored_cells = 0

    def _read_tables(self, design: dict[str, Any]) -> dict[str, Any]:
        """Put checked rows in place of each table of items, or of changes to them."""

        def read(table: Any, key: str, around: Surroundings) -> Any:
            return read_rows(table, self._folder, key, around)

        def read_block(block: Any, key: str) -> Any:
            for source in "items", "bank":
                if isinstance(block, dict) and source in block:
                    in_block = partial(read, around=surroundings_in(block, self._traits))
                    self._factors.read_tables(block, [source], in_block, key)
            return block

        self._factors.rewrite(design, ["test"], read_block, "")
        self._factors.rewrite(design, ["test", "blocks", "*"], read_block, "")
        # A table of focal parameters has the test's models, and need not have every parameter.
        around = Surroundings(surroundings_in(design.get("test"), ()).model, traits=self._traits)
        self._factors.read_tables(design, ["dif", "*", "table"], partial(read, around=around))
        read_changes = partial(ChangeRows.read, folder=self._folder, most=limits.CHANGES)
        self._factors.read_tables(design, ["dif", "*", "changes"], read_changes)
        return design

    def _read_test(self, given: Any) -> TestPlan:
        if (
            isinstance(given, dict)
            and "scale" not in given
            and all(map(language.Test.takes, given))
        ):
            raise InputError(
                "test.scale is missing. Add scale = 1.7 if the slopes are on the normal metric, or "
                "scale = 1 if they are on the logistic one."
            )
        test = validate(language.Test, self._read_tables({"test": given})["test"], "test")
        return plan_test(test, self._study)

    def _read_entries(self, given: Any) -> _Given:
        if isinstance(given, dict):
            raise InputError("dif is a list of entries. Write [[dif]] with double brackets.")
        return _Given(validate(language.Entries, self._read_tables({"dif": given})["dif"], "dif"))

    def draft(self, labels: Labels, groups: tuple[GroupPlan, ...], sizes: list[int]) -> Setting:
        variables, entries = self._variables.at(labels), self._entries.at(labels)
        test = self._combine(self._tests.at(labels), entries, self._names(groups), variables)
        _check_person_values(test, variables, sum(sizes))
        shares = tuple([round(n / sum(sizes), 9) for n in sizes]) if variables.covariates else ()
        plan, identity = self._plan(test, groups, variables, self._booklets.at(labels), shares)
        if identity not in self._plans or test.drawn or plan.is_drawn:
            self._count_stored(test)
        if identity not in self._plans:
            recipe = plan.recipe
            self._plans[identity] = (
                test,
                replace(test.recipe, groups=recipe.groups, persons=recipe.persons),
            )
        return Setting(
            items=test.items,
            declared={**test.declared, **plan.declared},
            groups=describe_groups(plan.recipe, sizes, plan.moments),
            declared_groups=plan.declared_groups,
            recipe=plan.recipe,
            test=identity,
        )

    def _count_stored(self, test: _Test) -> None:
        positions = sum(map(len, test.items.forms))
        self._stored_items += positions
        self._stored_cells += positions * len(test.recipe.groups)
        for block in test.recipe.blocks:
            if block.bank and block.drawn == "replication":
                self._stored_items += len(block.bank["source"])
        what, advice = "The study's tests hold {} items or more", "Split the study."
        limits.check_limit(self._stored_items, limits.STORED_ITEMS, what, advice)
        what = "The study's tests hold {} item-by-group cells or more"
        limits.check_limit(self._stored_cells, limits.STORED_CELLS, what, advice)

    def finish(self, drafts: Sequence[Draft]) -> Iterator[Condition]:
        sharing: dict[Hashable, list[Draft]] = defaultdict(list)
        for draft in drafts:
            sharing[draft.setting.test].append(draft)
        for identity, same in sharing.items():
            test, recipe = self._plans[identity]
            same = [_with_own_impact(draft) for draft in same]
            # True effect sizes, and any parameter that is solved for one, follow the impact.
            impact = impact_draws(recipe.groups) if test.has_dif else set()
            finish: Callable[[TestRecipe, Sequence[Draft]], Iterator[Condition]] = _fixed
            if "replication" in {*test.drawn, *impact}:
                finish = _redrawn
            elif test.drawn:
                finish = _drawn_for_each
            if "condition" in impact:
                for draft in same:
                    yield from finish(replace(recipe, groups=draft.recipe.groups), [draft])
            else:
                yield from finish(recipe, same)


def _declared_traits(design: dict[str, Any], factors: Factors) -> list[str]:
    """Name the traits of all cells, since a table of items is read once for all."""
    factors.used_by(design.get("traits"), "traits")  # refuses a factor that does not exist
    names: list[str] = []
    for traits in factors.values_at(design, ["traits"]):
        if isinstance(traits, dict):
            names += traits
    return names


def _read_booklets(given: Any) -> _Given:
    return _Given(None if given is None else validate(language.Booklets, given, "booklets"))


def _combine(
    test: TestPlan, given: _Given, groups: GroupNames, variables: Variables, study: str
) -> _Test:
    entries, contrasts = plan_dif(given.value, test, groups, variables.persons, study)
    columns: set[str] = set()
    testlets = [0]
    for block in test.recipe.blocks:
        columns.update(block.columns, block.bank)
        testlets += np.ravel(block.columns.get("testlet", 0)).tolist()  # type: ignore[arg-type]
    changed: set[str] = set()
    for entry in entries:
        changed.update(entry.changes, entry.table)
    written = [key for entry in given.value for key in entry.model_extra or ()]
    _check_traits(sorted({*columns, *changed, *written}), variables)
    slopes = {key.removeprefix("shared_") for key in columns | changed}
    nuisances = [NUISANCE, *(name for name, trait in variables.traits.items() if trait.nuisance)]
    loads_on_nuisance = any(f"{name}_a" in slopes for name in nuisances)
    drawn = {block.drawn for block in test.recipe.blocks} | {entry.drawn for entry in entries}
    names = [name for name, _ in groups]
    return _Test(
        recipe=replace(
            test.recipe,
            dif=entries,
            groups=[GroupRecipe(name) for name in names],
            persons=replace(variables.persons, contrasts=contrasts),
        ),
        items=test.items,
        declared={"test": test.declared}
        | ({"dif": declare_dif(entries, contrasts, names)} if entries else {}),
        has_nuisance=f"{NUISANCE}_a" in slopes or variables.formulas_use_nuisance,
        has_dif=bool(entries or loads_on_nuisance or columns & {"a_difference", "b_difference"}),
        drawn={when for when in drawn if when},
        testlet_count=max(testlets),
    )


def _check_traits(keys: Sequence[str], variables: Variables) -> None:
    known = [ABILITY, NUISANCE, *variables.traits]
    for found in filter(None, map(_TRAIT_KEY.fullmatch, keys)):
        name, is_own = found[1], found[2] == "own"
        if name not in known:
            raise InputError(
                f"Items have {f'trait = {name!r}' if is_own else found[0]}, but there is no trait "
                f"{name!r}. Add [traits.{name}]. {suggest(name, known)}"
            )
        if is_own and (name == NUISANCE or variables.traits[name].nuisance):
            raise InputError(
                f"Items have trait = {name!r}, which is a nuisance. For an item that measures "
                f"only that, write a = 0 and {name}_a."
            )


def _check_person_values(test: _Test, variables: Variables, persons: int) -> None:
    each = 1 + test.has_nuisance + len(variables.traits) + len(variables.covariates)
    each += test.testlet_count + len(test.recipe.persons.contrasts)
    what = "A replication has {} values of traits, covariates and testlets"
    limits.check_limit(persons * each, limits.PERSON_VALUES, what, "Use fewer persons.")


def _plan_for_groups(
    test: _Test,
    groups: tuple[GroupPlan, ...],
    variables: Variables,
    given_booklets: _Given,
    shares: tuple[float, ...],
    study: str,
) -> tuple[PersonsPlan, Hashable]:
    """Also gives what decides the test."""
    booklets = plan_booklets(given_booklets.value, test.items)
    if name := min(variables.covariates.keys() & set(test.items.names), default=""):
        raise InputError(f"covariates.{name} has the name of an item. Rename one of them.")
    persons = replace(test.recipe.persons, group_shares=shares)
    plan = plan_persons(groups, variables, persons, booklets, study, has_nuisance=test.has_nuisance)
    groups_alone = tuple([replace(group, booklets=()) for group in plan.recipe.groups])
    changes_reference = any(0 in entry.groups for entry in test.recipe.dif)
    # True effect sizes rest on the focal abilities, and with other variables on all persons.
    relevant: Hashable = groups_alone[1:] if test.has_dif else None
    if test.has_nuisance or variables.traits or changes_reference or persons != PLAIN_PERSONS:
        relevant = groups_alone, persons
    elif test.has_dif and plan.is_drawn:
        relevant = groups_alone
    return plan, (test.identity, relevant, tuple([group.name for group in groups]))


def _with_own_impact(draft: Draft) -> Draft:
    """Draw the means and SDs that each condition draws for itself."""
    if "condition" not in impact_draws(draft.recipe.groups):
        return draft
    recipe = replace(
        draft.recipe, groups=settle_impact(draft.recipe.groups, "condition", draft.key)
    )
    groups = describe_groups(recipe, [group.size for group in draft.setting.groups])
    return replace(draft, recipe=recipe, setting=replace(draft.setting, groups=groups))


def _fixed(recipe: TestRecipe, drafts: Sequence[Draft]) -> Iterator[Condition]:
    with in_condition(drafts[0].labels):
        test = build_tests(recipe, Draws([""]))
    facts = _facts(recipe, test)
    return (draft.condition(test, **facts) for draft in drafts)


def _drawn_for_each(recipe: TestRecipe, drafts: Sequence[Draft]) -> Iterator[Condition]:
    step = max(1, _ITEMS_AT_ONCE // sum(map(len, recipe.forms)))
    for batch in (drafts[start : start + step] for start in range(0, len(drafts), step)):
        try:
            tests = build_tests(recipe, Draws([draft.key for draft in batch]))
        except InputError:
            for draft in batch:  # find the condition to name
                with in_condition(draft.labels):
                    build_tests(recipe, Draws([draft.key]))
            raise
        for draft, test in zip(batch, split_tests(tests), strict=True):
            yield draft.condition(test, **_facts(recipe, test))


def _redrawn(recipe: TestRecipe, drafts: Sequence[Draft]) -> Iterator[Condition]:
    try:
        facts = _facts(recipe, check_redrawing(recipe))
    except InputError:
        facts = None  # what each condition draws for itself may still be possible
    for draft in drafts:
        with in_condition(draft.labels):
            own = replace(
                recipe,
                blocks=settle_blocks(recipe.blocks, "condition", draft.key),
                dif=settle_dif(recipe, "condition", draft.key),
            )
            own_facts = facts or _facts(recipe, check_redrawing(own))
        yield draft.condition(None, own, **own_facts)


def _facts(recipe: TestRecipe, tests: ItemSets) -> dict[str, Any]:
    kinds, is_dif = set(tests.models.ravel().tolist()), tests.is_dif
    return {
        "scale": recipe.scale,
        "model": kinds.pop() if len(kinds) == 1 else "mixed",
        "dif_item_share": round(int(np.count_nonzero(is_dif)) / is_dif.size, 12),
        "item_facts": item_facts(tests),
    }
