"""Conditions whose data come from a user's generator."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from difdb.design import language, limits
from difdb.design.drafts import Draft, Setting
from difdb.design.factors import Factors, Labels, Varying, in_condition
from difdb.design.test_plan import ItemList
from difdb.design.validation import canonical, digest, validate
from difdb.errors import InputError
from difdb.model.items import ONLY_BLOCK, ItemSets, combine_tests, item_facts
from difdb.model.recipes import GeneratorRecipe, GroupRecipe, Recipe
from difdb.model.study import Condition, Group
from difdb.plugins.functions import CodeError
from difdb.plugins.generators import check_arguments, find_generator
from difdb.plugins.pools import lasting_workers
from difdb.simulate.own import as_test, call_generator, checksum_of, require_same_layout
from difdb.simulate.own_data import OwnData

# A generator may fail now and then, and only so many failures in a row refuse the design.
_ATTEMPTS = 3
# Facts that are not the same in the first few replications are means over more of them.
_FEW, _MANY = 5, 50


class GeneratedConditions:
    """Calls the generator for each condition, to learn its items, groups and covariates."""

    def __init__(self, design: dict[str, Any], factors: Factors, study: str) -> None:
        for key in language.VARYING:
            if key in design and key not in ("generator", "replications"):
                raise InputError(
                    f"The design has both generator and {key}. A generator makes the whole data "
                    f"set, so remove {key}, or hand its values to the function as arguments."
                )
        if not isinstance(design["generator"], dict):
            raise InputError('generator should be a table: [generator] with function = "NAME".')
        self._section, self._study = design["generator"], study
        self._recipes = Varying(factors, self._section, "generator", self._read)
        self._versions: dict[str, str] = {}
        self._facts: dict[str, dict[str, Any]] = {}
        self._tried: set[str] = set()

    def _read(self, given: dict[str, Any]) -> GeneratorRecipe:
        section = validate(language.Generator, given, "generator")
        version = section.version
        if isinstance(version, dict):
            version = version.get(section.function)
        version = version or find_generator(section.function).version
        self._versions[section.function] = version
        try:
            arguments = json.loads(json.dumps(section.model_extra, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"generator has a value that cannot be stored ({error}). Give finite numbers, "
                "text, true or false, and lists or tables of these."
            ) from error
        return GeneratorRecipe(section.function, version, arguments)

    def _declared(self, labels: Labels) -> dict[str, Any]:
        recipe = self._recipes.at(labels)
        named = {"function": recipe.function, "version": recipe.version}
        return {"generator": named | canonical(recipe.arguments)}

    def key(self, labels: Labels) -> str:
        """For a stored design, which states its versions, this needs no code."""
        return digest([self._study, self._declared(labels)])

    def drafts(self, cells: Sequence[Labels]) -> list[Draft]:
        keys = [self.key(labels) for labels in cells]
        drafts: dict[str, Draft] = {}
        with lasting_workers():
            for key, labels in zip(keys, cells, strict=True):
                if key not in drafts:
                    with in_condition(labels):
                        drafts[key] = self._draft(key, labels)
        only, *others = self._versions.values()
        self._section["version"] = self._versions if others else only
        return [drafts[key] for key in keys]

    def _draft(self, key: str, labels: Labels) -> Draft:
        recipe = self._recipes.at(labels)
        check_arguments(find_generator(recipe.function, recipe.version), recipe.arguments)
        number, own = _first_replication(recipe, key)
        if recipe.function not in self._tried:
            self._tried.add(recipe.function)
            _check_randomness(recipe, key, number, own)
        _check_limits(own)
        recipe = replace(
            recipe,
            item_names=own.item_names,
            dif_items=tuple(np.flatnonzero(own.is_dif.any(axis=0)).tolist()),
            is_polytomous=bool(own.categories.max() > 2),
            has_group_truth=own.says_which_group,
            covariates={name: len(x.levels) or 1 for name, x in own.covariates.items()},
        )
        sizes, tests = _try_replications(recipe, key, number, own)
        share = round(float(tests.is_dif.mean()), 12)
        self._facts[key] = {"dif_item_share": share, "item_facts": item_facts(tests)}
        count = len(own.item_names)
        setting = Setting(
            items=ItemList(
                list(own.item_names),
                [ONLY_BLOCK] * count,
                own.categories.tolist(),
                [list(range(count))],
            ),
            declared=self._declared(labels),
            groups=tuple(
                Group(name, size, None, None)
                for name, size in zip(own.group_names, sizes, strict=True)
            ),
            declared_groups=(),
            # Any later replication may have missing responses.
            recipe=Recipe(tuple(map(GroupRecipe, own.group_names)), True, generator=recipe),
            test=key,
        )
        return Draft(key, setting.declared, setting.recipe, setting, labels)

    def finish(self, drafts: Sequence[Draft]) -> Iterator[Condition]:
        for draft in drafts:
            yield draft.condition(None, scale=None, model="generated", **self._facts[draft.key])


def _first_replication(recipe: GeneratorRecipe, key: str) -> tuple[int, OwnData]:
    number = 1
    while True:
        try:
            return number, call_generator(recipe, key, number)
        except CodeError as error:
            if number == _ATTEMPTS:
                raise InputError("\n".join([str(error), *error.__notes__]).strip()) from error
            number += 1


def _try_replications(
    recipe: GeneratorRecipe, key: str, number: int, first: OwnData
) -> tuple[list[int], ItemSets]:
    """Give the groups' mean sizes, and the tests, of some replications from the `first` on."""
    group_count = len(first.group_names)
    sizes, marks = [np.bincount(first.groups)], [first.is_dif]
    for tried in range(1, _MANY):
        shapes = {(*n, x.sum(), x.any(axis=0).sum()) for n, x in zip(sizes, marks, strict=True)}
        if tried == _FEW and len(shapes) == 1:
            break
        with suppress(CodeError, InputError):  # the run records such a failure
            own = call_generator(recipe, key, number + tried)
            require_same_layout(recipe, own, group_count)
            sizes.append(np.bincount(own.groups))
            marks.append(own.is_dif)
    ends = np.floor(np.mean(sizes, axis=0).cumsum() + 0.5)  # so that a fixed total stays as it is
    tests = combine_tests([as_test(first.item_names, each, group_count) for each in marks])
    return np.diff(ends, prepend=0).astype(int).tolist(), tests


def _check_randomness(recipe: GeneratorRecipe, key: str, number: int, own: OwnData) -> None:
    try:
        again, following = (call_generator(recipe, key, each) for each in (number, number + 1))
    except CodeError:
        return
    if checksum_of(again) != checksum_of(own):
        raise InputError(
            f"The generator {recipe.function!r} gives other data when a replication is repeated. "
            "Draw only from its rng (in R, by R's functions), and keep nothing between calls."
        )
    if np.array_equal(following.responses, own.responses):
        raise InputError(
            f"The generator {recipe.function!r} gives the same responses in every replication. "
            "Remove any set.seed or seed of its own: difdb seeds each call."
        )


def _check_limits(own: OwnData) -> None:
    items, groups = len(own.item_names), len(own.group_names)
    limits.check_limit(items, limits.FORM_ITEMS, "The generator gives {} items", "Use fewer.")
    limits.check_limit(groups, limits.GROUPS, "The generator gives {} groups", "Use fewer.")
    advice = "Use fewer persons or items."
    limits.check_limit(
        own.responses.size, limits.RESPONSES, "A replication has {} responses", advice
    )
