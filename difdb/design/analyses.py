"""The analyses and rules of a design, and whether they suit its conditions."""

from collections.abc import Iterable, Mapping, Sequence

from difdb.design import language
from difdb.design.drafts import Draft
from difdb.design.factors import in_condition
from difdb.design.validation import located
from difdb.errors import InputError, suggest
from difdb.methods import check_analysis, resolve_analysis
from difdb.methods.registry import find_method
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
            find_method(analysis.method)
        analyses.append(resolve_analysis(name, analysis.method, analysis.model_extra or {}))
        if analyses[-1].options.get("stratify_by"):
            raise InputError(
                f"analyses.{name}.stratify_by needs a column of a response file, and a study's "
                "persons have only a group. Remove it, or use `difdb analyze`."
            )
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
        if (items.identity, groups) in seen:
            continue
        seen.add((items.identity, groups))
        study_names = {*items.names, *items.labels}
        for form in items.forms:
            for analysis in analyses:
                with in_condition(draft.labels):
                    check_analysis(
                        analysis,
                        item_names=[items.names[item] for item in form],
                        item_blocks=[items.labels[item] for item in form],
                        categories=[items.categories[item] for item in form],
                        group_count=groups,
                        study_names=study_names,
                    )
