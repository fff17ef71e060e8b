"""Registering a design, for the first time or as an amendment."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from difdb.design.analyses import keep_stored_options
from difdb.errors import ConflictError
from difdb.execute.tallies import rebuild_tallies
from difdb.manage.catalogue import change_tags
from difdb.manage.changes import changes_no_result, describe_changes, with_rewording
from difdb.manage.conflicts import find_conflicts
from difdb.manage.guards import is_forced, refuse_if_locked, require_owner
from difdb.manage.identity import with_own_data
from difdb.model.stored import Part, StoredStudy, parts_of, wanted_replications
from difdb.model.study import Condition, Study
from difdb.store.conditions import ConditionReader
from difdb.store.designs import hold_or_create, write_design
from difdb.store.estimates import kept_after, lacking_estimates
from difdb.store.history import add_to_history
from difdb.store.owed import read_owed
from difdb.store.queue import missing_ranges, plan_work
from difdb.store.removal import clear_design
from difdb.store.studies import read_document
from difdb.store.tallies import Progress, read_progress


@dataclass(frozen=True)
class Amendment:
    changes: Sequence[str]
    """Empty if the database already has this design."""
    starts_over: bool = False
    """The design conflicts with the stored one, which has no results and so can be replaced."""
    notes: Sequence[str] = ()


FIRST_REGISTRATION = Amendment(["registers the study"])


def conflicts_with(
    connection: sa.Connection, stored: StoredStudy, design: Study, *, across_factors: bool = True
) -> list[str]:
    def read_condition(key: str) -> Condition:
        condition_id = stored.conditions[key].id
        return ConditionReader().read(connection, [condition_id])[condition_id]

    return find_conflicts(stored, design, read_condition, across_factors=across_factors)


def consider(
    connection: sa.Connection, stored: StoredStudy | None, design: Study, *, force: bool = False
) -> tuple[Study, Amendment]:
    """Give the design as it would be stored, and what registering it would do; or refuse it."""
    if stored and stored.citation:
        raise ConflictError(
            f"An imported study is named {stored.name!r}. Give the design another `name`."
        )
    design, notes = with_own_data(connection, stored, design)
    if not stored or not stored.conditions:
        return design, replace(FIRST_REGISTRATION, notes=notes or ())
    design, kept = keep_stored_options(design, stored.analyses)
    notes += kept
    conflicts = conflicts_with(connection, stored, design)
    if conflicts:
        changes = [f"replaces, before any was run, {each}" for each in conflicts]
    else:
        changes = describe_changes(stored, parts_of(design))
        changes = with_rewording(changes, read_document(connection, stored.id), design.document)
    if not changes_no_result(changes):
        refuse_if_locked(stored, "amend")
    if changes:
        advice = "For a study of your own, give the design another `name`. "
        is_forced(connection, stored.name, stored.owner, "amend", force=force, advice=advice)
    if conflicts:
        _refuse_if_begun(connection, stored, conflicts)
    return design, Amendment(changes, starts_over=bool(conflicts), notes=notes)


def _refuse_if_begun(
    connection: sa.Connection, stored: StoredStudy, conflicts: Sequence[str]
) -> None:
    progress = read_progress(connection, stored)
    if progress or read_owed(connection, stored, progress):
        raise ConflictError(
            f"This edit would change what the stored results of {stored.name!r} mean "
            "(stored -> yours):\n"
            + "".join(f"  {each}\n" for each in conflicts)
            + "Nothing was changed. You can:\n"
            "  - add the new values under a new label or analysis name, or as a level of a new "
            "factor whose other level is the stored value;\n"
            "  - give the design another `name`, which makes it a study of its own;\n"
            f"  - or remove the stored study with `difdb delete {stored.name}`."
        )


def register_design(
    connection: sa.Connection, design: Study, *, force: bool = False
) -> tuple[StoredStudy, Amendment]:
    stored = hold_or_create(connection, design)
    design, amendment = consider(connection, stored, design, force=force)
    return apply_amendment(connection, stored, design, amendment), amendment


def apply_amendment(
    connection: sa.Connection, stored: StoredStudy, design: Study, amendment: Amendment
) -> StoredStudy:
    """Carry out in a held study what `consider` has allowed."""
    if not amendment.changes:
        return stored
    require_owner(connection, stored, "amend", force=True)
    old_tags = tomllib.loads(read_document(connection, stored.id)).get("tags", [])
    if amendment.starts_over:
        stored = clear_design(connection, stored)
    stored = amend(connection, stored, design, parts_of(design))
    changes, surplus = "; ".join(amendment.changes), _surplus(connection, stored)
    add_to_history(connection, stored.id, changes, design.document, surplus=surplus)
    # Tags that were given by command, and never stood in the design, stay.
    dropped, added = set(old_tags) - set(design.tags), set(design.tags) - set(old_tags)
    change_tags(connection, stored, add=added, remove=dropped)
    return stored


def _surplus(connection: sa.Connection, study: StoredStudy) -> dict[str, int]:
    """By condition key, the replications that are stored where a lowered count asks for fewer."""
    surplus: dict[str, int] = {}
    for (condition_id, _), progress in read_progress(connection, study).items():
        condition = study.conditions_by_id[condition_id]
        if 0 < condition.replications < progress.stored:
            surplus[condition.key] = max(progress.stored, surplus.get(condition.key, 0))
    return surplus


def amend(
    connection: sa.Connection, stored: StoredStudy, design: Study, current: Mapping[Part, Any]
) -> StoredStudy:
    """Write a design over a held study, and bring its tallies and its queue in line."""
    amended = write_design(connection, stored, design, current)
    if len(amended.alphas) > len(stored.alphas) or len(amended.rules) > len(stored.rules):
        begun = {condition_id for condition_id, _ in read_progress(connection, amended)}
        rebuild_tallies(connection, amended, [amended.conditions_by_id[each] for each in begun])
    plan_work(connection, amended)
    return amended


def missing_outcomes(
    connection: sa.Connection | None, stored: StoredStudy | None, design: Study
) -> dict[str, int]:
    """By condition key, how many pairs of replication and analysis are still to be computed."""
    wanted = wanted_replications(parts_of(design))
    missing = {key: count * len(design.analyses) for key, count in wanted.items()}
    if connection and stored:
        progress = read_progress(connection, stored)
        owed = read_owed(connection, stored, progress)
        names = {analysis.name for analysis in design.analyses}
        ids = [key for key, analysis in stored.analyses_by_id.items() if analysis.name in names]
        # Stored results are analysed again for the estimates that they lack.
        lacking, gaining = lacking_estimates(connection, stored, progress), set()
        for analysis in design.analyses:
            analysis_id = stored.ids.get(Part("analysis", analysis.name), 0)
            old = stored.analyses_by_id.get(analysis_id)
            if old and kept_after(old, analysis) != old.estimates:
                gaining.add(analysis_id)
        for key, condition in stored.conditions.items():
            asked = wanted.get(key, 0)
            missing[key] = asked * (len(names) - len(ids))
            for analysis_id in ids:
                pair = condition.id, analysis_id
                gaps = missing_ranges(connection, pair, asked, progress, owed)
                missing[key] += sum(map(len, gaps))
                if asked and analysis_id in gaining:
                    missing[key] += progress.get(pair, Progress()).done
                elif asked:
                    missing[key] += sum(map(len, lacking.get(pair, ())))
    return missing
