"""A condition that has its key, and does not yet have its test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from difdb.design import limits
from difdb.design.blocks import ItemList
from difdb.design.factors import Labels
from difdb.design.people import GroupPlan, plan_missing
from difdb.design.validation import digest
from difdb.records.items import ItemSets
from difdb.records.study import Condition, Group
from difdb.simulate.streams import GENERATOR_VERSION


@dataclass(frozen=True, eq=False)
class Setting:
    """What a source of responses, a model or a population, says about one cell."""

    items: ItemList
    declared: Mapping[str, Any]
    groups: tuple[Group, ...]
    declared_groups: Sequence[Mapping[str, Any]]
    recipe: Mapping[str, Any]
    test: str
    """Equal for cells that can share a test."""


@dataclass(frozen=True, eq=False)
class Draft:
    key: str
    declared: Mapping[str, Any]
    recipe: Mapping[str, Any]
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
        missing = [plan_missing(group, setting.items) for group in groups]
        described = zip(setting.groups, setting.declared_groups, missing, strict=True)
        declared = {
            **setting.declared,
            "groups": {group.name: {"size": group.size, **own, **x} for group, own, x in described},
        }
        if len(groups) > 2:
            declared["group_order"] = [group.name for group in groups]
        recipe = dict(setting.recipe)
        if any(missing):
            recipe["groups"] = [own | x for own, x in zip(recipe["groups"], missing, strict=True)]
            if any(each and "as_wrong" not in each["missing"] for each in missing):
                recipe["has_missing"] = True
        return cls(digest([study, declared]), declared, recipe, setting, labels)

    def condition(
        self, test: ItemSets | None, recipe: Mapping[str, Any] | None = None, **facts: Any
    ) -> Condition:
        return Condition(
            key=self.key,
            declared=self.declared,
            recipe={**self.recipe, **(recipe or {})},
            generator_version=GENERATOR_VERSION,
            groups=self.setting.groups,
            test=test,
            form_count=len(self.setting.items.forms),
            item_total=sum(map(len, self.setting.items.forms)),
            **facts,
        )
