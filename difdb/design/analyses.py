"""The analyses and rules of a design, and whether they suit its conditions."""

from collections.abc import Iterable, Mapping, Sequence

from difdb.design import language
from difdb.design.drafts import Draft
from difdb.design.validation import located
from difdb.errors import InputError, suggest
from difdb.methods import check_analysis, resolve_analysis
from difdb.records.study import Analysis, Rule


def read_analyses(given: Mapping[str, language.Analysis]) -> tuple[Analysis, ...]:
    analyses = []
    for name, analysis in given.items():
        for key, value in analysis.model_dump().items():
            if isinstance(value, str) and value.startswith("$"):
                raise InputError(
                    f'analyses.{name}.{key} is "{value}", but every analysis runs on every '
                    "condition. Write an analysis for each value."
                )
        with located(f"analyses.{name}: "):
            analyses.append(resolve_analysis(name, analysis.method, analysis.model_extra or {}))
    return tuple(analyses)


def read_rules(
    given: Mapping[str, language.Rule], analyses: Sequence[Analysis]
) -> tuple[Rule, ...]:
    known = [analysis.name for analysis in analyses]
    rules = []
    for name, rule in given.items():
        if name in known:
            raise InputError(f"rules.{name} has the name of an analysis. Rename one of them.")
        if (rule.any is None) == (rule.all is None):
            raise InputError(f"rules.{name} needs one of any and all, with a list of analyses.")
        members = tuple(dict.fromkeys(rule.any or rule.all or ()))
        for member in members:
            if member not in known:
                raise InputError(
                    f"rules.{name} has {member!r}, which is no analysis. {suggest(member, known)}"
                )
        rules.append(Rule(name, "any" if rule.any else "all", members))
    return tuple(rules)


def check_analyses(analyses: Sequence[Analysis], drafts: Iterable[Draft]) -> None:
    """Refuse an analysis that cannot run on some form of some condition."""
    seen: set[object] = set()
    for draft in drafts:
        items, groups = draft.setting.items, len(draft.setting.groups)
        shape = items.identity, groups, draft.recipe.get("has_missing", False)
        if shape in seen:
            continue
        seen.add(shape)
        study_names = {*items.names, *items.labels}
        for form in items.forms:
            for analysis in analyses:
                with located(after=draft.where):
                    check_analysis(
                        analysis,
                        item_names=[items.names[item] for item in form],
                        item_blocks=[items.labels[item] for item in form],
                        categories=[items.categories[item] for item in form],
                        group_count=groups,
                        has_missing=shape[2],
                        study_names=study_names,
                    )
