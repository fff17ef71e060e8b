"""Keeping a copy from mixing recomputed results with those that they were meant to replace."""

from difdb.errors import ConflictError
from difdb.manage.agreement import differing_values
from difdb.manage.catalogue_merging import name_of_counterpart
from difdb.manage.merging import Snapshot, read_snapshot, same_pair
from difdb.model.ranges import in_both
from difdb.model.results import Wanted
from difdb.store.database import Database
from difdb.store.history import read_history
from difdb.store.replications import chunk_replications
from difdb.store.stored_results import read_results
from difdb.store.studies import find_study, read_study, refresh_study


def refuse_outdated_results(source: Database, here: Snapshot, target: Database) -> None:
    """An analysis that one side has recomputed since they last met must agree where both have it.

    Nothing is removed on the other side, which may hold far more than can be made again soon.
    """
    with target.reading() as connection:
        study_id = find_study(connection, name_of_counterpart(connection, here.catalogue))
        if not study_id or not any(
            entry.recomputed for entry in [*here.history, *read_history(connection, study_id)]
        ):
            return
        there = read_snapshot(connection, read_study(connection, study_id))
    only_here, only_there = _recomputed_alone(here, there), _recomputed_alone(there, here)
    for name in sorted(only_here | only_there):
        command = f"`difdb run {here.stored.name}"
        for database, ours, theirs, names in (
            (source, here, there, only_here - only_there),
            (target, there, here, only_there - only_here),
        ):
            if name in names and _owes_what_other_has(ours, theirs, name):
                raise ConflictError(
                    f"{name!r} is being recomputed in {database.label}, and a copy would fill in "
                    f"the old results. Nothing was copied. Finish it there with {command}` first."
                )
        if _results_differ(source, here, target, there, name):
            outdated = "the one that is out of date"
            if name not in only_here & only_there:
                outdated = target.label if name in only_here else source.label
            raise ConflictError(
                f"{name!r} was recomputed, and now has other results in {source.label} than in "
                f"{target.label}. Nothing was copied. Run {command} --recompute {name}` on "
                f"{outdated}, and then copy again."
            )


def _recomputed_alone(ours: Snapshot, theirs: Snapshot) -> set[str]:
    """The analyses of both sides that ours has recomputed without the other's knowing."""
    known = {entry.token for entry in theirs.history}
    names: set[str] = set()
    for entry in ours.history:
        if entry.token not in known:
            names.update(entry.recomputed)
    # The merge itself refuses an analysis that has two versions.
    versions = [{(each.name, each.version) for each in x.stored.analyses} for x in (ours, theirs)]
    return names & {name for name, _ in versions[0] & versions[1]}


def _owes_what_other_has(ours: Snapshot, theirs: Snapshot, name: str) -> bool:
    for pair, ranges in ours.owed.items():
        key = ours.stored.conditions_by_id[pair[0]].key
        if pair[1] == ours.stored.analysis_id(name) and key in theirs.stored.conditions:
            other = same_pair(pair, ours.stored, theirs.stored)
            if in_both(ranges, theirs.succeeded.get(other, ())):
                return True
    return False


def _results_differ(
    source: Database, here: Snapshot, target: Database, there: Snapshot, name: str
) -> bool:
    with source.reading() as ours, target.reading() as theirs:
        # Either may have been deleted meanwhile.
        study, other = refresh_study(ours, here.stored), refresh_study(theirs, there.stored)
        for key in study.conditions.keys() & other.conditions.keys():
            for chunk in chunk_replications(ours, study.conditions[key], 1):
                asked = chunk.numbers, [name], Wanted()
                first = read_results(ours, study, study.conditions[key], *asked)
                second = read_results(theirs, other, other.conditions[key], *asked)
                if any(differing_values(first[name], second[name])):
                    return True
    return False
