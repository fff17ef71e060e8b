"""Whether a factor stands for the same thing in two studies, which its name does not tell.

One study's `n` is the size of each group and another's the total. What a factor does shows in the
facts of the conditions that have its levels, and in the parameters that the design sets with it.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import sqlalchemy as sa

from difdb.errors import InputError
from difdb.model.stored import StoredStudy
from difdb.model.study import FACT_COLUMNS, Factor
from difdb.store.holdings import read_documents
from difdb.summarize.filters import tidy
from difdb.summarize.questions import USE_COMMON_COLUMNS

# What makes a stored design slow to parse, and sets no parameter: rows of items, and analyses.
_BULK = re.compile(
    r"^    \{[^$\n]*\},\n|^\[analyses\..*\n(?:\w+ = .*[^[\n]\n)*(?=\n|\Z)", re.MULTILINE
)
_COUNTS = ("reference_n", "focal_n", "total_n", "item_count")


@dataclass(frozen=True)
class Meaning:
    equals: list[str]
    """The facts that equal the factor's level in every cell."""
    surely_equals: list[str]
    """Those of them for which that is no coincidence of a single level, such as 0."""
    parameters: set[str]
    """What the design sets to the level, such as "dif.b"."""
    facts_of_labels: dict[str, dict[str, Any]]
    """For each fact that the factor decides, its value at each level that is not a number."""


def check_same_meaning(
    connection: sa.Connection, studies: Sequence[StoredStudy], column: str
) -> None:
    """Refuse a factor that is shown to stand for different things in two of these studies."""
    factors = {x: factor for x in studies for factor in x.factors if factor.name == column}
    meanings = {study: _meaning_by_facts(study, factor) for study, factor in factors.items()}
    if not all(meaning.equals for meaning in meanings.values()):
        documents = read_documents(connection, list(factors))
        for study, factor in factors.items():
            parameters = _parameters_set_by(factor, documents[study.id])
            meanings[study] = replace(meanings[study], parameters=parameters)
    distinct: dict[str, StoredStudy] = {}
    for study, meaning in meanings.items():
        distinct.setdefault(repr(meaning), study)
    for first, second in combinations(distinct.values(), 2):
        if found := _difference(meanings[first], meanings[second]):
            raise InputError(
                f"The factor {column!r} {found[0]} in {first.name}, but {found[1]} in "
                f"{second.name}, so they cannot be pooled on it. {USE_COMMON_COLUMNS}"
            )


def _meaning_by_facts(study: StoredStudy, factor: Factor) -> Meaning:
    facts = defaultdict(list)
    for cell in study.cells:
        if factor.name in cell.labels:
            facts[cell.labels[factor.name]].append(study.conditions[cell.condition_key].facts)
    has_words = any(level.number is None for level in factor.levels)
    values: dict[str, dict[str, set[Any]]] = {}
    for fact in FACT_COLUMNS if has_words else (*_COUNTS, "ability_gap"):
        values[fact] = {x: set(map(tidy, {row[fact] for row in own})) for x, own in facts.items()}
    levels = {label: tidy(value) for label, value in factor.values.items()}

    equals = []
    candidates = [(fact, fact, 1) for fact in _COUNTS]
    candidates += [("ability_gap", "ability_gap", 1), ("-ability_gap", "ability_gap", -1)]
    for name, fact, sign in candidates:
        if all(found == {sign * levels[label]} for label, found in values[fact].items()):
            equals.append(name)

    facts_of_labels = {}
    for fact, by_label in values.items():
        is_decided = all(len(found) == 1 for found in by_label.values())
        if is_decided and len(set().union(*by_label.values())) > 1:
            facts_of_labels[fact] = {
                label: min(found)
                for label, found in by_label.items()
                if isinstance(levels[label], str)
            }

    surely_equals = [name for name in equals if len(levels) > 1 or name in _COUNTS]
    return Meaning(equals, surely_equals, set(), facts_of_labels if has_words else {})


def _parameters_set_by(factor: Factor, document: str) -> set[str]:
    parameters: set[str] = set()
    if all(level.definition == level.number for level in factor.levels):
        design = tomllib.loads(_BULK.sub("", document))
        for section in ("dif", "test"):
            keys = _keys_set_to(f"${factor.name}", design.get(section))
            parameters.update(f"{section}.{key}" for key in keys)
    return parameters


def _keys_set_to(reference: str, node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for each in node:
            yield from _keys_set_to(reference, each)
    elif isinstance(node, dict):
        for key, value in node.items():
            if value == reference:
                yield key
            else:
                yield from _keys_set_to(reference, value)


def _difference(first: Meaning, second: Meaning) -> tuple[str, str] | None:
    """Say what the factor is in each of two studies, if there is evidence that it differs."""
    for one, other in ((first, second), (second, first)):
        if one.surely_equals and set(one.surely_equals).isdisjoint(other.equals):
            return _what_it_equals(first), _what_it_equals(second)
    if first.equals and second.equals:
        return None
    if first.parameters and second.parameters and first.parameters.isdisjoint(second.parameters):
        return f"sets {min(first.parameters)}", f"sets {min(second.parameters)}"
    for fact, ours in first.facts_of_labels.items():
        theirs = second.facts_of_labels.get(fact, {})
        for label in ours:
            if label in theirs and ours[label] != theirs[label]:
                return f"at {label!r} has {fact} = {ours[label]}", f"has {theirs[label]}"
    return None


def _what_it_equals(meaning: Meaning) -> str:
    return f"is {' and '.join(meaning.equals) or 'something else'}"
