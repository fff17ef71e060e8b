"""Which analyses of different studies are the same: by method, options and version, not by name."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, product
from typing import TypeVar

import sqlalchemy as sa

from difdb import methods
from difdb.model.analysis_names import levels_in_name
from difdb.model.stored import Part, StoredStudy
from difdb.model.study import Analysis, Rule
from difdb.store.holdings import conditions_with_gaps
from difdb.summarize.questions import Request

Settings = frozenset[tuple[str, str]]
"""Pairs of a name and a value as JSON: an analysis's method, version and options."""
Value = TypeVar("Value")
Group = TypeVar("Group", bound=Hashable)

_NAMES_TOLD = 4


class CommonNames:
    """Gives each analysis and rule one name in all studies, which no other has."""

    def __init__(
        self, connection: sa.Connection, studies: Sequence[StoredStudy], asked: Collection[str]
    ) -> None:
        """Of the names that an analysis goes by, one that is `asked` for is preferred."""
        in_effect = _settings_in_effect(connection, studies, keep_missing="missing" in asked)
        identities: list[dict[str, Hashable]] = []
        names: dict[Hashable, Counter[str]] = defaultdict(Counter)
        settings: dict[Hashable, Settings] = {}
        for study, own in zip(studies, in_effect, strict=True):
            identities.append(dict(own))
            settings |= {each: each for each in own.values()}
            for rule in study.rules:
                identity = rule.combine, frozenset(own[member] for member in rule.members)
                identities[-1][rule.name] = identity
                if identity not in settings:
                    settings[identity] = _settings_of_rule(rule, own)
            for name, found in identities[-1].items():
                names[found][name] += 1

        def is_asked(name: str) -> bool:
            return name in asked or not levels_in_name(name).keys().isdisjoint(asked)

        preferred = {}
        for found, counts in names.items():
            preferred[found] = max(counts, key=lambda name: (is_asked(name), counts[name]))
        labels = tell_apart(preferred, settings)

        self.settings = {labels[found]: each for found, each in settings.items()}
        """By common name."""
        self._common: dict[str, list[str]] = defaultdict(list)
        self.notes = []
        for found, counts in names.items():
            for name in counts:
                self._common[name].append(labels[found])
            if others := [name for name in counts if name != preferred[found]]:
                listed = ", ".join(others[:_NAMES_TOLD]) + ", ..." * (len(others) > _NAMES_TOLD)
                self.notes.append((labels[found], f"{labels[found]} also stands for {listed}"))
        self.studies = [
            _renamed(study, {name: labels[found] for name, found in own.items()})
            for study, own in zip(studies, identities, strict=True)
        ]

    def of(self, name: str) -> list[str]:
        """The common names of all that some study calls so."""
        return self._common.get(name, [name])

    def by_common_name(self, given: Mapping[str | None, Value]) -> dict[str | None, Value]:
        """Take over what is given for each analysis, and under None for all others."""
        found: dict[str | None, Value] = {}
        for name, value in given.items():
            found |= dict.fromkeys([None] if name is None else self.of(name), value)
        return found

    def translate(self, request: Request) -> Request:
        own_rules = {rule.name: rule for rule in request.rules}
        names, rules = [], []
        for name in request.names:
            if name not in own_rules:
                names += self.of(name)
                continue
            combine = own_rules[name].combine
            for members in product(*map(self.of, own_rules[name].members)):
                rules.append(Rule(f"{combine}({', '.join(members)})", combine, members))
                names.append(rules[-1].name)
        cuts = self.by_common_name(request.criteria.min_effects)
        criteria = replace(request.criteria, min_effects=cuts)
        return replace(request, names=list(dict.fromkeys(names)), rules=rules, criteria=criteria)


def tell_apart(names: Mapping[Group, str], settings: Mapping[Group, Settings]) -> dict[Group, str]:
    """Add to each name what differs among those that share it, as in `mh (purify=true)`."""
    shared: dict[str, Settings] = {}
    for group, name in names.items():
        shared[name] = shared.get(name, settings[group]) & settings[group]
    labels = {}
    for group, name in names.items():
        differing = ", ".join(map("=".join, sorted(settings[group] - shared[name])))
        labels[group] = f"{name} ({differing})" if differing else name
    return labels


def _settings_in_effect(
    connection: sa.Connection, studies: Sequence[StoredStudy], *, keep_missing: bool
) -> list[dict[str, Settings]]:
    """For each study, by name. An option that a method has gained counts at its old value."""
    keys = [
        [(x.method, x.version, repr(x.options), _followed_levels(study, x)) for x in study.analyses]
        for study in studies
    ]
    analyses = (analysis for study in studies for analysis in study.analyses)
    distinct = dict(zip(chain(*keys), analyses, strict=True))
    forms = Counter(x for x, _ in {(x.method, frozenset(x.options)) for x in distinct.values()})
    options = {}
    for key, analysis in distinct.items():
        # Among analyses of one release, no method need be loaded.
        own = methods.all_options(analysis) if forms[analysis.method] > 1 else analysis.options
        own = {**own, **json.loads(key[-1])}
        options[key] = {**own, "method": analysis.method, "method_version": analysis.version}

    # Without missing responses every treatment of them is the same, so it takes the usual one.
    is_complete, usual = [False] * len(studies), {}
    treatments = {repr(each["missing"]) for each in options.values() if "missing" in each}
    if len(treatments) > 1 and not keep_missing:
        with_gaps = conditions_with_gaps(connection, studies)
        is_complete = [with_gaps.isdisjoint(study.conditions_by_id) for study in studies]
        used = Counter(
            chain(*(own for own, whole in zip(keys, is_complete, strict=True) if not whole))
        )
        usual = {key[0]: options[key].get("missing") for key, _ in reversed(used.most_common())}

    @cache
    def settings(key: tuple[str, str, str, str], complete: bool) -> Settings:
        own = dict(options[key])
        if complete and own.get("missing") in ("estimate", "exclude", "zero"):
            own["missing"] = usual.get(key[0], "estimate")
        return frozenset((name, json.dumps(x, sort_keys=True)) for name, x in own.items())

    return [
        {x.name: settings(key, complete) for x, key in zip(study.analyses, own, strict=True)}
        for study, own, complete in zip(studies, keys, is_complete, strict=True)
    ]


def _followed_levels(study: StoredStudy, analysis: Analysis) -> str:
    """As JSON, the values that options take from factors. The factors' names tell nothing."""
    values = {}
    for option, reference in analysis.following.items():
        name, _, part = reference.partition(".")
        levels = [x.definition for each in study.factors if each.name == name for x in each.levels]
        values[option] = {part or "levels": sorted(levels, key=repr)}
    return json.dumps(values)


def _settings_of_rule(rule: Rule, of_analyses: Mapping[str, Settings]) -> Settings:
    pairs = {(str(rule.combine), json.dumps(sorted(rule.members)))}
    for member in rule.members:
        pairs.update((f"{member}.{name}", value) for name, value in of_analyses[member])
    return frozenset(pairs)


def _renamed(study: StoredStudy, common: Mapping[str, str]) -> StoredStudy:
    """Of two that are the same within a study, the first serves, since their data are the same."""
    if all(name == label for name, label in common.items()):
        return study
    first = {label: name for name, label in reversed(list(common.items()))}
    ids = {part: each for part, each in study.ids.items() if part.kind != "analysis"}
    ids |= {Part("analysis", label): study.analysis_id(name) for label, name in first.items()}
    analyses, rules = [], []
    for analysis in study.analyses:
        if first[common[analysis.name]] == analysis.name:
            analyses.append(replace(analysis, name=common[analysis.name]))
    for rule in study.rules:
        if first[common[rule.name]] == rule.name:
            members = tuple(dict.fromkeys(common[member] for member in rule.members))
            rules.append(Rule(common[rule.name], rule.combine, members))
    return replace(study, analyses=tuple(analyses), rules=tuple(rules), ids=ids)
