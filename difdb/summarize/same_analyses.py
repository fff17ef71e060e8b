"""Which analyses of different studies are the same: by method, options and version, not by name."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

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
        for study in studies:
            own = {each.name: in_effect[_as_stored(each)] for each in study.analyses}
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


def _as_stored(analysis: Analysis) -> tuple[str, str, str]:
    return analysis.method, analysis.version, repr(analysis.options)


def _settings_in_effect(
    connection: sa.Connection, studies: Sequence[StoredStudy], *, keep_missing: bool
) -> dict[tuple[str, str, str], Settings]:
    """An option that a method has gained counts at its old value; `missing` only if any are."""
    distinct = {_as_stored(each): each for study in studies for each in study.analyses}
    forms: dict[str, set[frozenset[str]]] = defaultdict(set)
    for analysis in distinct.values():
        forms[analysis.method].add(frozenset(analysis.options))
    options: dict[tuple[str, str, str], dict[str, Any]] = {}
    for key, analysis in distinct.items():
        is_of_one_release = len(forms[analysis.method]) == 1  # then no method need be loaded
        options[key] = (
            dict(analysis.options) if is_of_one_release else methods.all_options(analysis)
        )
    treatments = {repr(each["missing"]) for each in options.values() if "missing" in each}
    is_idle = len(treatments) > 1 and not keep_missing
    if is_idle and not conditions_with_gaps(connection, studies):
        for own in options.values():
            if own.get("missing") in ("estimate", "exclude", "zero"):
                del own["missing"]
    settings = {}
    for key, analysis in distinct.items():
        own = options[key] | {"method": analysis.method, "method_version": analysis.version}
        settings[key] = frozenset((name, json.dumps(x, sort_keys=True)) for name, x in own.items())
    return settings


def _settings_of_rule(rule: Rule, of_analyses: Mapping[str, Settings]) -> Settings:
    pairs = {(str(rule.combine), json.dumps(sorted(rule.members)))}
    for member in rule.members:
        pairs.update((f"{member}.{name}", value) for name, value in of_analyses[member])
    return frozenset(pairs)


def _renamed(study: StoredStudy, common: Mapping[str, str]) -> StoredStudy:
    """Of two that are the same within a study, the first serves, since their data are the same."""
    if all(name == label for name, label in common.items()):
        return study
    first = {label: name for name, label in reversed(common.items())}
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
