"""Merging one copy of a study into another: its design, its history, and what it still owes."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import sqlalchemy as sa

from difdb.errors import ConflictError
from difdb.manage.ancestry import standing_entries, united
from difdb.manage.catalogue_merging import (
    CatalogueEntry,
    hold_counterpart,
    merge_catalogue,
    read_catalogue_entry,
)
from difdb.manage.changes import changes_no_result, describe_changes, with_rewording
from difdb.manage.redoing import reopen_failures
from difdb.manage.registration import amend, conflicts_with
from difdb.model.documents import with_names
from difdb.model.history import HistoryEntry, merge_histories
from difdb.model.ranges import in_both, without
from difdb.model.stored import Asked, Part, StoredStudy, parts_of
from difdb.model.study import Study
from difdb.store.conditions import ConditionReader, read_populations
from difdb.store.history import read_history, replace_history
from difdb.store.log import add_to_log
from difdb.store.owed import Ranges, failed_ranges, owe, read_owed, stored_ranges
from difdb.store.queue import plan_work
from difdb.store.studies import read_document
from difdb.store.tallies import Pair, Progress, read_progress


@dataclass(frozen=True)
class Snapshot:
    """All of a study but its statistics, as a database held it at one moment."""

    stored: StoredStudy
    design: Study
    """With its retired parts."""
    catalogue: CatalogueEntry
    progress: Mapping[Pair, Progress]
    succeeded: Ranges
    owed: Ranges

    @property
    def history(self) -> Sequence[HistoryEntry]:
        return self.catalogue.history


def read_snapshot(connection: sa.Connection, stored: StoredStudy) -> Snapshot:
    design = Study(
        name=stored.name,
        description=stored.description,
        seed=stored.seed,
        alphas=stored.alphas,
        factors=stored.factors,
        cells=stored.cells,
        conditions=tuple(ConditionReader().read(connection, stored.conditions_by_id).values()),
        analyses=stored.analyses,
        rules=stored.rules,
        document=read_document(connection, stored.id),
        seed_name=stored.seed_name,
    )
    progress = read_progress(connection, stored)
    return Snapshot(
        stored,
        design,
        read_catalogue_entry(connection, stored),
        progress,
        _succeeded_ranges(connection, progress),
        read_owed(connection, stored, progress),
    )


def _succeeded_ranges(connection: sa.Connection, progress: Mapping[Pair, Progress]) -> Ranges:
    failed = failed_ranges(connection, progress)
    return {
        pair: without(stored_ranges(connection, pair, progress), failed.get(pair, ()))
        for pair in progress
    }


def same_pair(pair: Pair, here: StoredStudy, there: StoredStudy) -> Pair:
    """Translate the ids of a condition and an analysis into those of another database."""
    key, name = here.conditions_by_id[pair[0]].key, here.analyses_by_id[pair[1]].name
    return there.conditions[key].id, there.analysis_id(name)


def merge_study(
    connection: sa.Connection, source: Snapshot, *, origin: str = "elsewhere", force: bool = False
) -> tuple[StoredStudy, list[str]]:
    """Make ready for the source's results. Also gives how the study there was changed."""
    there = hold_counterpart(connection, source.catalogue)
    known = read_history(connection, there.id)
    history = merge_histories(known, source.history)
    related = len(history) < len(known) + len(source.history)
    _refuse_conflicts(connection, there, source.design, related=related)
    design, current, changes = source.design, parts_of(source.stored.current), []
    if known:
        document, current = _merge_designs(connection, there, known, source, history)
        description = tomllib.loads(document).get("description", "")
        design = replace(design, document=document, description=description)
        changes = describe_changes(there, current)
        changes = with_rewording(changes, read_document(connection, there.id), document)
    old_name = there.name
    there = merge_catalogue(
        connection,
        there,
        source.catalogue,
        amends=bool(changes),
        alters_results=not changes_no_result(changes),
        adds_results=there.locked and _adds_results(connection, there, source),
        force=force,
    )
    if there.name != old_name:
        changes.append(f"renames {old_name} to {there.name}")
    elif there.name != design.name:
        changes.append(f"goes into {there.name}, as the study is now named")
    add_to_log(connection, there, "copy", "; ".join([f"copies the study from {origin}", *changes]))
    if history != known:
        replace_history(connection, there.id, history)
    document = with_names(design.document, there.name, design.seed_name)
    merged = amend(connection, there, replace(design, name=there.name, document=document), current)
    return _merge_owed(connection, merged, source), changes


def _adds_results(connection: sa.Connection, there: StoredStudy, source: Snapshot) -> bool:
    succeeded = _succeeded_ranges(connection, read_progress(connection, there))
    for pair in source.progress:
        try:
            ours = succeeded.get(same_pair(pair, source.stored, there), [])
        except KeyError:  # of a condition or an analysis that came and went in the source
            return True
        if without(source.succeeded[pair], ours):
            return True
    return bool(source.owed)  # which would reopen failures


def _merge_designs(
    connection: sa.Connection,
    there: StoredStudy,
    known: Sequence[HistoryEntry],
    source: Snapshot,
    history: Sequence[HistoryEntry],
) -> tuple[str, dict[Part, Any]]:
    """Give the document that describes the merged study best, and its current parts."""
    populations = read_populations(connection, there.id)
    populations += {each.population for each in source.design.conditions if each.population}

    @cache
    def asked_by(document: str) -> Asked:
        from difdb.design.loading import asked_by  # slow to import, and most copies do without

        return asked_by(document, populations)

    standing = standing_entries(history, asked_by)
    if len(standing) == 1 and standing[0].knows_its_ancestors:
        # It descends from all others, so whichever side has it is just as it left it.
        later = there if standing[0] in known else source.stored
        return standing[0].document, parts_of(later.current)
    documents = [entry.document for entry in reversed(standing)]
    asked = united([asked_by(each) for each in documents])
    complete = [each for each in documents if asked_by(each) == asked]
    parts = parts_of(source.stored) | parts_of(there)
    return (complete or documents)[0], {part: cell or parts[part] for part, cell in asked.items()}


def _merge_owed(connection: sa.Connection, merged: StoredStudy, source: Snapshot) -> StoredStudy:
    """A failure gives way to a success, and to a retry that is still to be run."""
    owed, better = {}, {}
    for pair in source.owed.keys() | source.succeeded.keys():
        ours = same_pair(pair, source.stored, merged)
        owed[ours] = source.owed.get(pair, [])
        better[ours] = owed[ours] + source.succeeded.get(pair, [])
    owe(connection, owed)
    failed = failed_ranges(connection, read_progress(connection, merged))
    outdated = {pair: in_both(ranges, better.get(pair, ())) for pair, ranges in failed.items()}
    if any(outdated.values()):
        return reopen_failures(connection, merged, outdated)
    if source.owed:
        plan_work(connection, merged)
    return merged


def _refuse_conflicts(
    connection: sa.Connection, there: StoredStudy, design: Study, *, related: bool
) -> None:
    # Factors that came or went since a common ancestor were checked when they were registered.
    conflicts = conflicts_with(connection, there, design, across_factors=not related)
    versions = {analysis.name: analysis.version for analysis in there.analyses}
    conflicts = conflicts or [
        f"the method version of {each.name!r}: {versions[each.name]} -> {each.version} "
        f"(`difdb run {design.name} --recompute {each.name}` brings the older one up to date)"
        for each in design.analyses
        if versions.get(each.name, each.version) != each.version
    ]
    if conflicts:
        raise ConflictError(
            f"The target has another study named {design.name!r} (there -> here):\n"
            + "".join(f"  {each}\n" for each in conflicts)
            + "Nothing was copied. Copy it to another database, or delete the study there."
        )
