"""The analyses and rules of a design, and whether they suit its conditions."""

import json
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from difdb.design import language
from difdb.design.document import spell_out_analyses, write_toml
from difdb.design.drafts import Draft
from difdb.design.factors import in_condition
from difdb.design.reading import read_literals
from difdb.design.validation import located
from difdb.errors import InputError, suggest
from difdb.methods import all_options, check_analysis, resolve_analysis
from difdb.methods.registry import find_method
from difdb.model.recipes import CovariateRecipe, GeneratorRecipe
from difdb.model.study import Analysis, Rule, Study
from difdb.simulate.covariates import visible_covariates


def read_analyses(given: Mapping[str, language.Analysis]) -> tuple[Analysis, ...]:
    analyses = []
    for name, analysis in given.items():
        with located(f"analyses.{name}: "):
            find_method(analysis.method)
        analyses.append(resolve_analysis(name, analysis.method, analysis.model_extra or {}))
    return tuple(analyses)


def keep_stored_options(design: Study, stored: Iterable[Analysis]) -> tuple[Study, list[str]]:
    """Give the options that a design leaves out their stored values, whatever the defaults are now.

    Also gives a sentence for each analysis that so differs from what its file alone would make.
    """
    stored_by_name = {analysis.name: analysis for analysis in stored}
    analyses, notes = [], []
    for analysis in design.analyses:
        kept = _with_stored_options(analysis, stored_by_name.get(analysis.name))
        analyses.append(kept)
        settings = [
            f"{key} = {json.dumps(value)}"
            for key, value in kept.options.items()
            if value != analysis.options[key]
        ]
        if settings:
            notes.append(
                f"The analysis {analysis.name!r} keeps its stored {', '.join(settings)}, which the "
                "file leaves out. For the defaults, add an analysis under a new name."
            )
    if not notes:
        return design, []
    document = read_literals(tomllib.loads(design.document))
    spell_out_analyses(document, analyses)
    return replace(design, analyses=tuple(analyses), document=write_toml(document)), notes


def _with_stored_options(analysis: Analysis, stored: Analysis | None) -> Analysis:
    if stored is None or stored.method != analysis.method:
        return analysis
    options = analysis.settings
    for key, value in all_options(stored).items():
        if key in analysis.options and key not in analysis.stated:
            options[key] = value
    try:
        return resolve_analysis(analysis.name, analysis.method, options)
    except InputError:  # the file contradicts what is stored, which registering will point out
        return analysis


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
        generator = draft.recipe.generator
        shown = visible_covariates(draft.recipe, [group.size for group in draft.setting.groups])
        covariates = {each.name: len(each.levels) or 1 for each in shown}
        if generator:
            covariates = dict(generator.covariates)
            _check_generated(analyses, generator)
        shape = items.identity, groups, tuple(covariates.items()), tuple(x.kind for x in shown)
        if shape in seen:
            continue
        seen.add(shape)
        with in_condition(draft.labels):
            _check_matching_variables(analyses, draft, shown)
        study_names = {*items.names, *items.labels}
        unordered = [each.name for each in shown if each.is_unordered]
        for form in items.forms:
            for analysis in analyses:
                with in_condition(draft.labels):
                    check_analysis(
                        analysis,
                        item_names=[items.names[item] for item in form],
                        item_blocks=[items.labels[item] for item in form],
                        categories=[items.categories[item] for item in form],
                        group_count=groups,
                        covariates=covariates,
                        unordered=unordered,
                        study_names=study_names,
                    )


def _check_matching_variables(
    analyses: Sequence[Analysis], draft: Draft, shown: Sequence[CovariateRecipe]
) -> None:
    continuous = [each.name for each in shown if each.kind == "continuous"]
    unordered = [each.name for each in shown if each.is_unordered]
    hidden = [each.name for each in draft.recipe.persons.covariates if each.hidden]
    for analysis in analyses:
        for key in "stratify_by", "match_on", "along":
            name, place = analysis.options.get(key), f"analyses.{analysis.name}.{key}"
            if name in hidden:
                raise InputError(f"{place} is {name}, which is hidden. Remove hidden = true.")
            if key == "stratify_by" and name in continuous:
                raise InputError(
                    f"{place} is {name}, which is continuous. Use match_on, or cut it into a "
                    f'covariate with formula = "{name}" and levels = 5.'
                )
            if key == "match_on" and name in unordered:
                raise InputError(f"{place} is {name}, whose levels have no order. Use stratify_by.")


def _check_generated(analyses: Sequence[Analysis], generator: GeneratorRecipe) -> None:
    for analysis in analyses:
        if analysis.per_group and not generator.has_group_truth:
            raise InputError(
                f"{analysis.name} tests each focal group, and the generator {generator.function!r} "
                "does not say which have DIF. Return is_dif with a row for each focal group."
            )
        name = analysis.options.get("stratify_by")
        if generator.covariates.get(str(name)) == 1:
            raise InputError(
                f"analyses.{analysis.name}.stratify_by is {name}, which is continuous. Use "
                "match_on, or let the generator call it nominal in covariate_kinds."
            )
