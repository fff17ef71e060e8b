"""Putting one question to studies whose results are to be pooled."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from difdb.errors import InputError
from difdb.model.stored import StoredStudy
from difdb.model.study import Analysis
from difdb.summarize.factor_meanings import check_same_meaning
from difdb.summarize.filters import parse_filters
from difdb.summarize.notes import fold_notes
from difdb.summarize.questions import (
    USE_COMMON_COLUMNS,
    Question,
    Request,
    ask,
    check_procedures,
    sources_of,
    with_variants,
)
from difdb.summarize.same_analyses import CommonNames, Settings, tell_apart
from difdb.summarize.selection import lacking_factors

ALL_METHODS = "all methods"


@dataclass(frozen=True)
class Pool:
    questions: Sequence[Question]
    """Procedures with one label are the same analysis, but for the options that are split by."""
    names: CommonNames
    notes: Sequence[str]


def shared_alphas(studies: Sequence[StoredStudy]) -> list[float]:
    """Every study answers at the same alphas: those that all declare, or else that any does."""
    declared = list(dict.fromkeys(alpha for study in studies for alpha in study.alphas))
    return [
        alpha for alpha in declared if all(alpha in each.alphas for each in studies)
    ] or declared


def ask_together(
    connection: sa.Connection,
    studies: Sequence[StoredStudy],
    request: Request,
    *,
    join_methods: bool = False,
) -> Pool:
    """With `join_methods`, a question that is split by `method` gives all methods one label."""
    studies, notes = _without_excluded(studies, request)
    request = with_variants(studies, request)
    check_procedures(studies, request)
    filtered = [each.column for text in request.where for each in parse_filters(text)]
    names = CommonNames(connection, studies, {*request.names, *request.by, *filtered})
    common = replace(names.translate(request), alphas=request.alphas or shared_alphas(studies))
    questions = ask(connection, names.studies, common)
    if request.studies_named:
        answering = {question.study.id for question in questions if question.procedures}
        for question in questions:
            if question.study.id not in answering:
                raise InputError(" ".join([*question.notes, "Leave that study out of the list."]))
    _check_factors(connection, questions, common)
    used = {each.label for question in questions for each in question.procedures}
    for label, note in names.notes:
        if label in used:
            notes.append(f"{note}: the same method, options and version.")
    joined = _join_variants(questions, names, join_methods=join_methods)
    return Pool(_note_partial_pools(joined, common), names, notes)


def _without_excluded(
    studies: Sequence[StoredStudy], request: Request
) -> tuple[Sequence[StoredStudy], list[str]]:
    if len(studies) == 1 and request.studies_named:  # which is no pool
        return studies, []
    excluded = [study.name for study in studies if study.excluded]
    notes = fold_notes(
        (name, f"{name} is excluded, and left out; `difdb include {name}` brings it back.")
        for name in excluded
    )
    if len(excluded) == len(studies):
        raise InputError(" ".join(["No study is left to answer this.", *notes]))
    return [study for study in studies if not study.excluded], notes


def _check_factors(
    connection: sa.Connection, questions: Sequence[Question], request: Request
) -> None:
    """Each study with the analyses needs each factor that is asked about, in the same sense."""
    columns = questions[0].selection.columns_of_studies
    studies = list(dict.fromkeys(x.study for x in questions if sources_of(x.study, request)))
    for study in studies:
        if lacking := lacking_factors(study, columns):
            raise InputError(
                f"{study.name} has no factor {lacking[0]!r}, so it cannot be pooled on it. "
                f"{USE_COMMON_COLUMNS}"
            )
    for column in columns if len(studies) > 1 else ():
        check_same_meaning(connection, studies, column)


def _join_variants(
    questions: Sequence[Question], names: CommonNames, *, join_methods: bool
) -> Sequence[Question]:
    """Give one label to analyses that differ only in options that the question is split by."""
    split_by = set(questions[0].selection.options_split_by)
    if not join_methods:
        split_by.discard("method")
    if not split_by:
        return questions
    sources = (each.source for question in questions for each in question.procedures)
    methods = {each.name: each.method for each in sources if isinstance(each, Analysis)}
    if "method" in split_by:
        _refuse_mixed_forms(questions)
        labels = dict.fromkeys(methods, ALL_METHODS)
    else:
        families, titles = _families({x: names.settings[x] for x in methods}, split_by), {}
        for rest, family in families.items():
            titles[rest] = methods[family[0]] if len(family) > 1 else family[0]
        titles = tell_apart(titles, {rest: rest for rest in families})
        labels = {label: titles[rest] for rest, family in families.items() for label in family}
    for factor in split_by:  # one that only analyses use, and so stands in their names
        level = re.compile(rf"\.{re.escape(factor)}-.*?(?=\.[A-Za-z_]\w*-| |$)")
        labels = {label: level.sub("", title) for label, title in labels.items()}
    joined = []
    for question in questions:
        procedures = [x._replace(label=labels.get(x.label, x.label)) for x in question.procedures]
        joined.append(replace(question, procedures=procedures))
    return joined


def _families(settings: Mapping[str, Settings], options: set[str]) -> dict[Settings, list[str]]:
    """Group analyses by the rest of their settings, apart from these options.

    An option's details, as `purify_passes` is one of `purify`, go with it, unless that would put
    two forms in one place.
    """
    details = tuple(f"{option}_" for option in options)
    alike: dict[Settings, dict[str, Settings]] = defaultdict(dict)
    for name, own in settings.items():
        rest = frozenset(pair for pair in own if pair[0] not in options)
        alike[frozenset(pair for pair in rest if not pair[0].startswith(details))][name] = rest
    families = defaultdict(list)
    for broad, members in alike.items():
        places = {settings[name] - rest for name, rest in members.items()}
        for name, rest in members.items():
            families[broad if len(places) == len(members) else rest].append(name)
    return families


def _refuse_mixed_forms(questions: Sequence[Question]) -> None:
    forms: dict[object, str] = {}
    for question in questions:
        for source, _, label in question.procedures:
            first = forms.setdefault(question.selection.analysis_values, label)
            if first != label and isinstance(source, Analysis):
                raise InputError(
                    f"--formula: {first} and {label} are different forms of {source.method}, so "
                    "`method` cannot stand for both. Choose one form of each method with "
                    "--analysis or --where, or add the options that differ to the formula."
                )


def _note_partial_pools(questions: Sequence[Question], request: Request) -> list[Question]:
    """Say which studies lack an analysis that others have. `ask` tells of those asked by name."""
    labels = dict.fromkeys(each.label for question in questions for each in question.procedures)
    own: dict[int, set[str]] = defaultdict(set)
    for question in questions:
        own[question.study.id].update(each.label for each in question.procedures)
    noted = []
    for question in questions:
        has = own[question.study.id]
        lacking = [label for label in labels if label not in has and label not in request.names]
        if lacking and has:
            note = (
                f"{question.study.name} has no part in the results of {', '.join(lacking)}: "
                "analyses pool only if their method, options and version agree."
            )
            question = replace(question, notes=[*question.notes, note])
        noted.append(question)
    return noted
