"""Finding studies by tag, owner, method, option, fact, factor or words."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa

from difdb.errors import InputError, suggest
from difdb.model.stored import Named
from difdb.model.study import FACT_COLUMNS, as_number
from difdb.store.catalogue import read_owners, read_settings
from difdb.store.surveys import read_texts, read_view
from difdb.summarize.filters import Filter, parse_filters

NO_OWNER = "none"


@dataclass(frozen=True)
class Search:
    tags: Sequence[str] = ()
    """A study needs all of them."""
    owners: Sequence[str] = ()
    methods: Sequence[str] = ()
    """A study needs any of them."""
    where: Sequence[str] = ()
    words: str = ""


def find(connection: sa.Connection, studies: Sequence[Named], search: Search) -> list[Named]:
    """Those of these studies that meet the whole search."""
    if search.tags:
        settings = read_settings(connection, [each.id for each in studies])
        studies = [each for each in studies if settings[each.id].tags.issuperset(search.tags)]
    if search.owners:
        owners = read_owners(connection)
        studies = [each for each in studies if (owners[each.id] or NO_OWNER) in search.owners]
    if words := search.words.casefold():
        ids = {study_id for study_id, text in read_texts(connection) if words in text.casefold()}
        studies = [each for each in studies if each.id in ids]
    filters = [each for text in search.where for each in parse_filters(text)]
    if search.methods:
        filters.append(Filter("method", "in", tuple(search.methods)))
    for names in _passing(connection, filters):
        studies = [each for each in studies if each.name in names]
    return list(studies)


def _passing(connection: sa.Connection, filters: Sequence[Filter]) -> Iterator[set[str]]:
    """The studies in which one analysis passes, and those in which one condition does.

    A column is a fact, else `method` or an option, else a factor.
    """
    others = [each for each in filters if each.column not in FACT_COLUMNS]
    analyses = _analyses(connection) if others else {}
    options = {name for values in analyses.values() for name in values}
    if of_analyses := [each for each in others if each.column in options]:
        yield {
            study
            for (study, _), values in analyses.items()
            if all(each.accepts(values.get(each.column)) for each in of_analyses)
        }
    passing = [_with_fact(connection, each) for each in filters if each not in others]
    passing += [
        _with_level(connection, each, options) for each in others if each not in of_analyses
    ]
    if passing:
        yield {study for study, _ in set.intersection(*passing)}


def _analyses(connection: sa.Connection) -> dict[tuple[str, str], dict[str, Any]]:
    """Each one's method and options, by study and analysis."""
    found: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    columns = "study", "analysis", "method", "option", "value"
    for study, name, method, option, value in read_view(connection, "analysis_options", columns):
        found[study, name]["method"] = method
        if option is not None:
            number = as_number(value)
            found[study, name][option] = value if number is None else number
    return found


def _with_fact(connection: sa.Connection, wanted: Filter) -> set[tuple[str, int]]:
    rows = read_view(connection, "condition_facts", ("study", "condition_id", wanted.column))
    accepts = cache(wanted.accepts)
    return {(study, condition) for study, condition, value in rows if accepts(value)}


def _with_level(
    connection: sa.Connection, wanted: Filter, options: Collection[str]
) -> set[tuple[str, int]]:
    columns = "study", "condition_id", "label", "value"
    rows = read_view(connection, "condition_levels", columns, factor=wanted.column)
    if not rows:
        factors = [name for (name,) in read_view(connection, "condition_levels", ["factor"])]
        advice = suggest(wanted.column, [*FACT_COLUMNS, *sorted(options), *factors])
        raise InputError(f"--where: no study has {wanted.column!r}. {advice}")
    accepts = cache(wanted.accepts)
    return {
        (study, condition)
        for study, condition, label, value in rows
        if accepts(label if value is None else value)
    }
