"""Finding studies by tag, owner, method, option, fact, factor or words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa

from difdb.errors import InputError, suggest
from difdb.model.levels import as_number
from difdb.model.stored import Named
from difdb.model.study import FACT_COLUMNS
from difdb.store.catalogue import read_owners, read_settings
from difdb.store.surveys import read_factor_names, read_texts, read_view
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
    for names in _passing(connection, filters) if filters else ():
        studies = [each for each in studies if each.name in names]
    return list(studies)


def _passing(connection: sa.Connection, filters: Sequence[Filter]) -> list[set[str]]:
    """The studies in which one analysis passes, and those in which one condition does."""
    analyses = _analyses(connection)
    options = {"method", *(name for values in analyses.values() for name in values)}
    of_condition = {*FACT_COLUMNS, *read_factor_names(connection)}
    for each in filters:
        if each.column not in options | of_condition:
            advice = suggest(each.column, sorted(options | of_condition))
            raise InputError(f"--where: no study has {each.column!r}. {advice}")

    def with_analysis(*wanted: Filter) -> set[str]:
        return {
            study
            for (study, _), values in analyses.items()
            if all(each.accepts(values.get(each.column)) for each in wanted)
        }

    def with_condition(*wanted: Filter) -> set[str]:
        passing = set.intersection(*(_conditions(connection, each) for each in wanted))
        return {study for study, _ in passing}

    found = []
    if wanted := [each for each in filters if each.column not in of_condition]:
        found.append(with_analysis(*wanted))
    if wanted := [each for each in filters if each.column not in options]:
        found.append(with_condition(*wanted))
    for each in filters:
        if each.column in options & of_condition:  # such as a factor that is named `model`
            found.append(with_analysis(each) | with_condition(each))
    return found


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


def _conditions(connection: sa.Connection, wanted: Filter) -> set[tuple[str, int]]:
    """The study and id of those that pass. A factor takes the place of a fact of its name."""
    values: dict[tuple[str, int], list[Any]] = defaultdict(list)
    columns = "study", "condition_id", "label", "value"
    for study, key, label, number in read_view(
        connection, "condition_levels", columns, factor=wanted.column
    ):
        values[study, key].append(label if number is None else number)
    if wanted.column in FACT_COLUMNS:
        for study, key, fact in read_view(
            connection, "condition_facts", (*columns[:2], wanted.column)
        ):
            values.setdefault((study, key), [fact])
    accepts = cache(wanted.accepts)
    return {key for key, own in values.items() if any(map(accepts, own))}
