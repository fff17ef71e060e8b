"""Which analyses of different studies are the same procedure, and so may be pooled."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from difdb.errors import InputError
from difdb.records.stored import StoredStudy
from difdb.records.study import ITEM_COLUMNS, Analysis, Rule
from difdb.summarize.flags import analyses_behind
from difdb.summarize.questions import Question
from difdb.summarize.selection import CONDITION_COLUMNS

_Settings = tuple[tuple[str, str], ...]


def shared_alphas(studies: Sequence[StoredStudy]) -> list[float]:
    """Every study answers at the same alphas: those that all declare, or else that any does."""
    declared = list(dict.fromkeys(alpha for study in studies for alpha in study.alphas))
    return [
        alpha for alpha in declared if all(alpha in each.alphas for each in studies)
    ] or declared


def check_shared_columns(questions: Sequence[Question]) -> None:
    """A factor that a study lacks would drop it from the pool in silence."""
    for question in (each for each in questions if each.measures):
        known = {*ITEM_COLUMNS, *CONDITION_COLUMNS, "kind"}
        known.update(factor.name for factor in question.study.factors)
        selection = question.selection
        for column in (*selection.by, *(each.column for each in selection.filters)):
            if column not in known:
                raise InputError(
                    f"{question.study.name} has no factor {column!r}, so it cannot be pooled on "
                    "it. Name the studies that have it, or use what all studies have: "
                    f"{', '.join(CONDITION_COLUMNS[1:])} and the item columns."
                )


def tell_apart(questions: Sequence[Question]) -> list[Question]:
    """Label analyses that share a name but not their settings by what differs."""
    variants: dict[str, dict[_Settings, None]] = defaultdict(dict)
    for question in questions:
        for measure in question.measures:
            variants[measure.label][_settings(question.study, measure.source)] = None

    def label(study: StoredStudy, source: Analysis | Rule) -> str:
        settings, all_settings = _settings(study, source), variants[source.name]
        differing = [pair for pair in settings if any(pair not in each for each in all_settings)]
        if not differing:  # the others, if there are any, have settings beyond these
            return source.name
        return f"{source.name} ({', '.join(map('='.join, differing))})"

    return [
        replace(
            question,
            measures=[m._replace(label=label(question.study, m.source)) for m in question.measures],
        )
        for question in questions
    ]


def _settings(study: StoredStudy, source: Analysis | Rule) -> _Settings:
    settings: dict[str, Any] = {}
    if isinstance(source, Rule):
        settings[source.combine] = sorted(source.members)
    for each in study.analyses:
        if each.name in analyses_behind([source]):
            prefix = "" if each is source else f"{each.name}."
            own = {**each.options, "method": each.method, "method_version": each.version}
            settings |= {prefix + key: value for key, value in own.items()}
    return tuple(sorted((key, json.dumps(x, sort_keys=True)) for key, x in settings.items()))
