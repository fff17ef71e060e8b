"""A condition that has its key, and does not yet have its test."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from difdb.design import limits
from difdb.design.factors import Labels
from difdb.design.groups import REFERENCE, GroupPlan, plan_missing
from difdb.design.test_plan import ItemList
from difdb.design.validation import digest
from difdb.model.items import ItemSets
from difdb.model.recipes import Recipe, TestRecipe, as_json
from difdb.model.study import Condition, Group
from difdb.simulate.streams import GENERATOR_VERSION


@dataclass(frozen=True, eq=False)
class Setting:
    """What a source of responses, a model or a population, says about one cell."""

    items: ItemList
    declared: Mapping[str, Any]
    groups: tuple[Group, ...]
    declared_groups: Sequence[Mapping[str, Any]]
    recipe: Recipe
    test: Hashable
    """Equal for cells that can share a test."""


@dataclass(frozen=True, eq=False)
class Draft:
    key: str
    declared: Mapping[str, Any]
    recipe: Recipe
    setting: Setting
    labels: Labels

    @classmethod
    def of(
        cls, setting: Setting, groups: Sequence[GroupPlan], labels: Labels, study: str
    ) -> "Draft":
        persons = sum(group.size for group in setting.groups)
        responses = persons * sum(map(len, setting.items.forms))
        advice = "Use fewer persons or items."
        limits.check_limit(responses, limits.RESPONSES, "A replication has {} responses", advice)
        declared: dict[str, Any] = {**setting.declared, "groups": {}}
        recipes, has_missing = list(setting.recipe.groups), setting.recipe.has_missing
        for index, group in enumerate(groups):
            described = {"size": setting.groups[index].size, **setting.declared_groups[index]}
            if missing := plan_missing(group, setting.items, setting.recipe.booklets):
                described["missing"] = as_json(missing)
                recipes[index] = replace(recipes[index], missing=missing)
                has_missing |= not missing.as_wrong
            declared["groups"][group.name] = described
        if len(groups) > 2 or groups[0].name != REFERENCE:
            declared["group_order"] = [group.name for group in groups]
        recipe = replace(setting.recipe, groups=tuple(recipes), has_missing=has_missing)
        return cls(digest([study, declared]), declared, recipe, setting, labels)

    def condition(
        self, test: ItemSets | None, redrawn: TestRecipe | None = None, **facts: Any
    ) -> Condition:
        return Condition(
            key=self.key,
            declared=self.declared,
            recipe=replace(self.recipe, test=redrawn),
            generator_version=GENERATOR_VERSION,
            groups=self.setting.groups,
            test=test,
            form_count=len(self.setting.items.forms),
            item_total=sum(map(len, self.setting.items.forms)),
            **facts,
        )
