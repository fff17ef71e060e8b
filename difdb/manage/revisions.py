"""A study as an earlier revision of its design had it."""

import logging
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from difdb.errors import InputError
from difdb.manage.importing import refuse_if_imported
from difdb.methods.registry import is_built_in
from difdb.model.history import HistoryEntry
from difdb.model.stored import (
    Asked,
    Part,
    StoredCondition,
    StoredStudy,
    parts_of,
    wanted_replications,
)
from difdb.model.study import Analysis, Factor
from difdb.store.conditions import read_populations
from difdb.store.history import read_history
from difdb.store.tallies import read_progress


def find_revision(connection: sa.Connection, study: StoredStudy, number: int) -> HistoryEntry:
    """Revisions count a study's registrations from 1, in the order of its history."""
    revisions = [each for each in read_history(connection, study.id) if each.is_registration]
    if type(number) is not int or not 1 <= number <= len(revisions):
        raise InputError(
            f"--revision is {number!r}, and {study.name!r} has the revisions 1 to "
            f"{len(revisions)}. `difdb show {study.name} --history` lists them."
        )
    return revisions[number - 1]


def as_of_revision(connection: sa.Connection, study: StoredStudy, number: int) -> StoredStudy:
    """Only the cells, analyses, estimates, alphas and replications that a revision had."""
    from difdb.design.loading import asked_by  # slow to import

    refuse_if_imported(study, "earlier revisions")
    entry, history = find_revision(connection, study, number), read_history(connection, study.id)
    later = [each for each in history if entry.token in each.earlier]
    asked = asked_by(entry.document, read_populations(connection, study.id))
    wanted, known = wanted_replications(asked), parts_of(study)
    is_stored = all(cell or part in known for part, cell in asked.items())
    is_stored &= wanted.keys() <= study.conditions.keys()
    if not is_stored or any(each.changes.startswith("replaces") for each in later):
        raise InputError(
            f"Of revision {number} of {study.name!r} only the design is left: it was replaced "
            "before it was run, or the study was deleted since. "
            f"`difdb show {study.name} --revision {number} --design` prints it."
        )
    for name in sorted({name for each in later for name in each.recomputed}):
        if Part("analysis", name) in asked:
            logging.getLogger("difdb").warning(
                "%s was recomputed after revision %d, so its results are the new ones.",
                name,
                number,
            )
    named = [known[part] for part in asked if part.kind == "analysis"]
    return replace(
        study,
        alphas=tuple(known[part] for part in asked if part.kind == "alpha"),
        factors=_factors_then(known, asked),
        cells=tuple(cell for cell in asked.values() if cell),
        conditions=_conditions_then(connection, study, wanted, entry),
        analyses=_analyses_then([each for each in named if each in study.analyses], entry, history),
        rules=tuple(each for each in named if each in study.rules),
        retired=frozenset(),
    )


def _factors_then(known: Mapping[Part, Any], asked: Asked) -> tuple[Factor, ...]:
    factors: dict[Any, list[Any]] = {}
    for part in asked:
        match part:
            case ("level", (factor, _)):
                factors.setdefault(factor, []).append(known[part])
    return tuple(Factor(name, tuple(levels)) for name, levels in factors.items())


def _conditions_then(
    connection: sa.Connection, study: StoredStudy, wanted: Mapping[str, int], entry: HistoryEntry
) -> dict[str, StoredCondition]:
    conditions = {
        key: replace(each, replications=wanted[key])
        for key, each in study.conditions.items()
        if key in wanted
    }
    for (condition_id, _), progress in read_progress(connection, study).items():
        key = study.conditions_by_id[condition_id].key
        if key in wanted:
            last = max(wanted[key], entry.surplus.get(key, 0))
            if progress.stored > last or progress.has_gaps:
                conditions[key] = replace(conditions[key], cut_at=last)
    return conditions


def _analyses_then(
    analyses: Sequence[Analysis], entry: HistoryEntry, history: Sequence[HistoryEntry]
) -> tuple[Analysis, ...]:
    """With that revision's truths, and without the estimates that only later ones keep."""
    from difdb.design.reading import read_literals

    stated = {x.token: tomllib.loads(x.document)["analyses"] for x in history}
    so_far = entry.earlier | {entry.token}
    found = []
    for analysis in analyses:
        before: set[str] = set()
        since: set[str] = set()
        for token, of_design in stated.items():
            keep = _setting(analysis, of_design, "keep") or ()
            (before if token in so_far else since).update(keep)
        estimates = {}
        for name, kind in analysis.estimates.items():
            # Format 0001 stored none. Since then only built-in methods' items need asking for.
            needs_asking = is_built_in(analysis.method) and kind in ("item", "item_group")
            if name not in since - before or (entry.knows_its_ancestors and not needs_asking):
                estimates[name] = kind
        truth = read_literals(_setting(analysis, stated[entry.token], "truth") or {})
        found.append(replace(analysis, estimates=estimates, truth=truth))
    return tuple(found)


def _setting(analysis: Analysis, stated: Mapping[str, Any], key: str) -> Any:
    """An own method may have an option of the same name, which then is no such setting."""
    return None if key in analysis.options else stated.get(analysis.name, {}).get(key)
