"""What is asked of each study: which conditions and items, by which analyses, flagged how."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import sqlalchemy as sa

from difdb.errors import InputError, suggest
from difdb.model.analysis_names import levels_in_name, without_levels
from difdb.model.scoring import Scoring, scored_apart
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.model.study import FACT_COLUMNS, Analysis, Rule
from difdb.stats.flags import PLAIN, Criteria, analyses_behind, tests_each_group
from difdb.stats.measures import OF_P_VALUES
from difdb.store.item_columns import has_item, some_item_names
from difdb.store.layouts import Layout, group_names_of
from difdb.store.stored_results import stores_any
from difdb.summarize.selection import Key, Selection, lacking_factors, select

USE_COMMON_COLUMNS = (
    "Name the studies that have it alike, or use what all studies have: "
    f"{', '.join(FACT_COLUMNS)} and the item columns."
)
_MOST_REASONS = 12


class Procedure(NamedTuple):
    """An analysis or a rule at one alpha, which is None if no p-value decides it."""

    source: Analysis | Rule
    alpha: float | None
    label: str
    """Its name in the answer. Only procedures with one label and alpha are ever pooled."""


@dataclass(frozen=True)
class Question:
    study: StoredStudy
    selection: Selection
    procedures: Sequence[Procedure]
    criteria: Criteria = PLAIN
    notes: Sequence[str] = ()
    """Why analyses, or the whole study, are left out."""
    estimate: str | None = None
    """The estimate that is asked for in place of the tests. The analyses have it in one kind."""
    paired: bool = False
    """Only the items that are of one kind for all procedures, which then share their columns."""
    keeps_unclear: bool = False
    """Items of neither kind are selected too, unless a kind is asked for."""

    def is_per_group(self, source: Analysis | Rule) -> bool:
        return tests_each_group(source, self.study.analyses)

    @cached_property
    def layout(self) -> Layout:
        sources = [each.source for each in self.procedures]
        layout = Layout.of_tests([self.is_per_group(each) for each in sources])
        if self.estimate and isinstance(sources[0], Analysis):
            layout = Layout.of_estimate(sources[0].estimates[self.estimate])
        scorings = tuple(dict.fromkeys(self.scorings.values()))
        if self.paired and len(scorings) > 1:
            scorings = (Scoring(combine="alike", members=scorings),)
        return replace(layout, scorings=scorings)

    @cached_property
    def scorings(self) -> dict[str, Scoring]:
        """By name, for procedures with one value an item; none where the items' own DIF serves."""
        study = self.study
        if not scored_apart(study, self.conditions):
            return {}
        from difdb.methods.registry import is_built_in

        sources = [each.source for each in self.procedures if self._is_overall(each.source)]
        names = analyses_behind(sources)
        tested = {x.name: is_built_in(x.method) and x.tested_along for x in study.analyses}
        scorings = {}
        for name in names:
            alike = (other for other in names if tested[other] == tested[name])
            scorings[name] = Scoring(tuple(map(study.analysis_id, alike)))
        for rule in (each for each in sources if isinstance(each, Rule)):
            members = tuple(dict.fromkeys(scorings[name] for name in rule.members))
            scorings[rule.name] = Scoring((), rule.combine, members) if members[1:] else members[0]
        return {each.name: scorings[each.name] for each in sources}

    def _is_overall(self, source: Analysis | Rule) -> bool:
        if self.estimate and isinstance(source, Analysis):
            return source.estimates[self.estimate] == "item"
        return not self.is_per_group(source)

    def block_of(self, name: str) -> int:
        """Which of the layout's overall blocks has the truth of an analysis or a rule."""
        scoring, scorings = self.scorings.get(name), self.layout.scorings
        return scorings.index(scoring) if scoring in scorings else 0

    @cached_property
    def conditions(self) -> dict[StoredCondition, list[Key]]:
        return self.selection.conditions(self.study)

    @property
    def ranks_p_values(self) -> bool:
        return _ranks_p_values(self.selection.measure, self.criteria)


@dataclass(frozen=True)
class Request:
    """A question as the user puts it, before it is checked against studies."""

    by: Sequence[str] = ()
    where: Sequence[str] = ()
    alphas: Sequence[float] = ()
    """By default those that each study declares."""
    names: Sequence[str] = ()
    """Of analyses and rules; by default all that are stored."""
    rules: Sequence[Rule] = ()
    """What those names stand for that are rules for this question alone."""
    criteria: Criteria = PLAIN
    studies_named: bool = False
    """The user named the studies, and so expects each to have a part in the answer."""
    measure: str | None = None
    """One of MEASURES, in place of the rates of items."""
    methods: Sequence[str] = ()
    """Only their analyses; by default any."""


def ask(
    connection: sa.Connection, studies: Sequence[StoredStudy], request: Request
) -> list[Question]:
    """Check a request, and give the question for each study.

    A study has several if the request is split by `method` or an option: one for each value.
    """
    selection = select(studies, request.by, request.where, request.measure)
    check_item_names(connection, studies, selection)
    request = with_variants(studies, request)
    check_procedures(studies, request)
    filtered = [x.column for x in selection.filters if not selection.is_of_analyses(x.column)]
    questions = []
    for study in studies:
        if lacking := lacking_factors(study, filtered):
            problem = f"{study.name} has no factor {lacking[0]!r}"
            if request.studies_named:
                raise InputError(f"--where: {problem}. {USE_COMMON_COLUMNS}")
            notes = [f"{problem}, and is left out."]
            questions.append(Question(study, selection, [], request.criteria, notes))
            continue
        procedures, notes = _procedures(connection, study, request)
        alike: dict[tuple[tuple[str, Any], ...], list[Procedure]] = {}
        for procedure in procedures:
            if (values := selection.place_analysis(procedure.source)) is not None:
                alike.setdefault(values, []).append(procedure)
        if procedures and not alike:
            notes.append(f"{study.name} has no analysis that matches --where, and is left out.")
        for values, own in alike.items() or [((), [])]:
            placed = replace(selection, analysis_values=values) if values else selection
            questions.append(Question(study, placed, own, request.criteria, notes))
    if not any(each.procedures for each in questions):
        reasons = [note for each in questions for note in each.notes][:_MOST_REASONS]
        raise InputError(" ".join(["No analysis can answer this.", *reasons]))
    return questions


def ask_one(connection: sa.Connection, study: StoredStudy, request: Request) -> Question:
    """For an answer that sets a study's analyses side by side."""
    question, *_ = ask(connection, [study], request)
    if options := question.selection.options_split_by:
        raise InputError(
            f"--by {options[0]}: this answer has each analysis apart already. Leave that out."
        )
    return question


def _procedures(
    connection: sa.Connection, study: StoredStudy, request: Request
) -> tuple[list[Procedure], list[str]]:
    """Give those that can answer, and notes on those that cannot."""
    sources = sources_of(study, request)
    if study.citation and (request.criteria != PLAIN or request.measure):
        return [], [f"{study.name} is left out, as only its plain rates were imported."]
    obstacles = _obstacles(connection, study, analyses_behind(sources), request.criteria)
    if _ranks_p_values(request.measure, request.criteria):
        for source in sources:
            if isinstance(source, Rule) or not source.has_p_value:
                obstacles[source.name] = "has no p-value"
    procedures = [
        Procedure(source, alpha, source.name)
        for source in sources
        if obstacles.keys().isdisjoint([source.name, *analyses_behind([source])])
        for alpha in _alphas(study, source, request)
    ]
    notes = [f"{study.name}: {name} is left out, as it {why}." for name, why in obstacles.items()]
    found = [source.name for source in sources]
    if absent := [name for name in request.names if name not in found]:
        own = ", ".join(each.name for each in sources_of(study, Request()))
        notes.append(
            f"{study.name} has no part in the results of {', '.join(absent)}: its analyses "
            f"are named {own}."
        )
    elif not sources:
        notes.append(f"{study.name} has no analysis by {' or '.join(request.methods)}.")
    return procedures, notes


def _ranks_p_values(measure: str | None, criteria: Criteria) -> bool:
    return measure in OF_P_VALUES or criteria.size_adjusted


def check_item_names(
    connection: sa.Connection, studies: Sequence[StoredStudy], selection: Selection
) -> None:
    """A misspelt name would select nothing, or with != everything."""
    ids = [study.id for study in studies]
    for each in selection.filters:
        if each.column in selection.group_columns and "in" in each.sign:
            known = group_names_of(connection, [x for y in studies for x in y.conditions_by_id])
            for name in each.values:
                if name not in known:
                    raise InputError(f"--where: there is no group {name!r}. {suggest(name, known)}")
        for name in each.values if each.column in ("item", "block") and "in" in each.sign else ():
            if not has_item(connection, ids, each.column, name) and (
                known := some_item_names(connection, ids, each.column)
            ):
                raise InputError(
                    f"--where: there is no {each.column} {name!r}. {suggest(name, known)}"
                )


def variants_of(names: Sequence[str], known: Collection[str]) -> list[str]:
    """Where no analysis is called mh, that stands for all such as mh.purified-true."""
    stems = {each: without_levels(each, levels_in_name(each)) for each in known}
    found = []
    for name in names:
        variants = [each for each in known if stems[each] == name]
        found += variants if variants and name not in known else [name]
    return list(dict.fromkeys(found))


def with_variants(studies: Sequence[StoredStudy], request: Request) -> Request:
    known: dict[str, None] = {}
    for study in studies if request.names else ():
        known |= dict.fromkeys([x.name for x in study.analyses] + [x.name for x in study.rules])
    return replace(request, names=variants_of(request.names, known))


def two_labels(question: Question) -> list[str]:
    """The two sides of a comparison."""
    labels = list(dict.fromkeys(each.label for each in question.procedures))
    if len(labels) != 2:
        raise InputError(f"Name two analyses to compare. These names choose {', '.join(labels)}.")
    return labels


def check_procedures(studies: Sequence[StoredStudy], request: Request) -> None:
    methods = dict.fromkeys(each.method for study in studies for each in study.analyses)
    for name in request.methods:
        if name not in methods:
            raise InputError(f"--method: no analysis is by {name!r}. {suggest(name, methods)}")
    analyses = dict.fromkeys(each.name for study in studies for each in study.analyses)
    rules = [*(rule for study in studies for rule in study.rules), *request.rules]
    known = analyses | dict.fromkeys(rule.name for rule in rules)
    for name in request.names:
        if name not in known:
            raise InputError(f"There is no analysis or rule {name!r}. {suggest(name, known)}")
    for name in (*analyses_behind(request.rules), *filter(None, request.criteria.min_effects)):
        if name not in analyses:
            raise InputError(f"There is no analysis {name!r}. {suggest(name, analyses)}")
    for alpha in request.alphas:
        if not isinstance(alpha, Real) or not 0 < alpha < 1:
            raise InputError(
                f"--alpha {alpha!r} is not a number between 0 and 1. For 5%, give 0.05."
            )


def sources_of(study: StoredStudy, request: Request) -> list[Analysis | Rule]:
    """Those of the analyses and rules that are asked for which this study has."""
    analyses = {each.name for each in study.analyses}
    rules = [rule for rule in request.rules if analyses.issuperset(rule.members)]
    sources: list[Analysis | Rule] = [*study.analyses, *study.rules]
    if request.methods:
        sources = [each for each in study.analyses if each.method in request.methods]
    elif not study.citation:  # an imported study has no flags to combine
        sources += rules
    by_name = {each.name: each for each in sources}
    return [by_name[name] for name in dict.fromkeys(request.names or by_name) if name in by_name]


def _obstacles(
    connection: sa.Connection, study: StoredStudy, names: Sequence[str], criteria: Criteria
) -> dict[str, str]:
    """Analyses that lack what the criteria go by. Their rate would be a misleading 0."""
    found = {}
    for analysis in (each for each in study.analyses if each.name in names):
        if criteria.adjust and not analysis.has_p_value:
            found[analysis.name] = "has no p-value to adjust"
        for value in criteria.effect_values(analysis.name):
            if not stores_any(connection, study, analysis.name, value):
                found[analysis.name] = f"has stored no {value}"
    return found


def _alphas(study: StoredStudy, source: Analysis | Rule, request: Request) -> list[float | None]:
    if request.measure in OF_P_VALUES:
        return [None]
    members = (each for each in study.analyses if each.name in analyses_behind([source]))
    if any(each.has_p_value and request.criteria.uses_test(each.name) for each in members):
        return list(dict.fromkeys(request.alphas or study.alphas))
    return [None]
