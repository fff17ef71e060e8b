"""Replaying one replication in the foreground, for a debugger."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from difdb.errors import InputError, suggest
from difdb.execute.compute import Task
from difdb.execute.levels import with_levels
from difdb.execute.replaying import replay_task
from difdb.manage.contents import one_condition
from difdb.manage.importing import refuse_if_imported
from difdb.manage.status import obstacle, read_standing
from difdb.methods.registry import installed_version
from difdb.model.statistics import VALUE_FIELDS, ItemStatistics, Status
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.model.study import Analysis
from difdb.model.table import Table
from difdb.plugins.functions import is_own, own_functions
from difdb.plugins.pools import lasting_workers
from difdb.store.conditions import ConditionReader
from difdb.store.location import Target
from difdb.store.opening import open_database
from difdb.store.studies import read_studies
from difdb.store.tallies import read_failures
from difdb.workflows.arguments import Modules, as_list, load_methods, study_name


def replay(
    study: str,
    *,
    db: Target = None,
    analysis: str | None = None,
    condition: int | None = None,
    where: str | Sequence[str] = (),
    replication: int | None = None,
    save: str | Path | None = None,
    methods_from: Modules = (),
) -> Table:
    """Compute one analysis of one replication again, in this process, and store nothing.

    By default it is the first failure. The data and the random numbers are those of the run, and
    there is no time limit. An exception passes through, for a debugger. Gives the item tests.

    Args:
        analysis, condition, where, replication: narrow the choice; it need not have failed.
        save: for R, a new .RData file in which `replay()` repeats the call.
        methods_from: modules, .py files or .R files that define your own functions.
    """
    if save is not None and Path(save).exists():
        raise InputError(f"{save} exists. Name a new file for --save.")
    load_methods(methods_from)
    if save is not None and not any(
        x.source and x.source.form == "r" for x in own_functions().values()
    ):
        raise InputError("--save is for functions in R. For Python, use --debug.")
    with open_database(db) as database, database.reading() as connection:
        [stored] = read_studies(connection, [study_name(study)])
        refuse_if_imported(stored, "replications to replay")
        place = None
        if condition is not None or where:
            place = one_condition(stored, condition, as_list(where))
        place, chosen, number = _choose(connection, stored, place, analysis, replication)
        read = ConditionReader().read(connection, [place.id])[place.id]
    if installed_version(chosen.method) is None:
        raise InputError(obstacle(stored, chosen) or "")
    logging.getLogger("difdb").info(
        "Replaying %s in replication %s of %s.", chosen.name, number, stored.describe(place)
    )
    with lasting_workers(foreground=True, save=None if save is None else str(Path(save).resolve())):
        try:
            forms = replay_task(with_levels(stored, Task(read, [number], (chosen,))))
        except SystemExit as error:  # it would end the command as if all were well
            raise RuntimeError(f"The function called sys.exit({error.code!r}).") from error
    return _table(forms, [group.name for group in read.groups[1:]])


def _choose(
    connection: sa.Connection,
    study: StoredStudy,
    place: StoredCondition | None,
    name: str | None,
    number: int | None,
) -> tuple[StoredCondition, Analysis, int]:
    analyses = {each.name: each for each in study.current.analyses}
    if name is not None and name not in analyses:
        raise InputError(f"{study.name} has no analysis {name!r}. {suggest(name, analyses)}")
    failures = read_failures(connection, read_standing(connection, study).failing_pairs)
    for condition_id, analysis_id, failed, _ in failures:
        condition = study.conditions_by_id[condition_id]
        analysis = study.analyses_by_id[analysis_id]
        is_there = place in (None, condition) and number in (None, failed)
        if is_there and name in (None, analysis.name):
            return condition, analysis, failed
    if name is None:
        own = [each.name for each in analyses.values() if is_own(each.method)] or list(analyses)
        name = own[0] if len(own) == 1 else None
    if name is None or number is None:
        raise InputError(
            f"{study.name} has no such failure. To replay another replication, give --analysis "
            "and --replication."
        )
    place = place or one_condition(study, None, ())
    if not 1 <= number <= place.replications:
        raise InputError(
            f"There is no replication {number}: {study.describe(place)} has 1 to "
            f"{place.replications}."
        )
    return place, analyses[name], number


def _table(forms: Sequence[ItemStatistics], focal_groups: Sequence[str]) -> Table:
    """A row for each item, and with tests by group for each group. Other estimates are notes."""
    rows, notes = [], []
    for form, found in enumerate(forms, 1):
        for index, tests in enumerate(found.by_group or [found]):
            group = focal_groups[index] if found.by_group else None
            for item, status in enumerate(tests.status[0].tolist()):
                arrays = [getattr(tests, name) for name in VALUE_FIELDS]
                values = [np.nan if each is None else float(each[0, item]) for each in arrays]
                known = [None if np.isnan(each) else each for each in values]
                rows.append((form, item + 1, group, Status(status).name.lower(), *known))
        notes += [
            f"{name} = {each[0].round(6).tolist()}" for name, each in found.test_estimates.items()
        ]
        notes += found.notes
    columns = ("form", "position", "group", "status", *VALUE_FIELDS)
    used = [index for index in range(len(columns)) if any(row[index] is not None for row in rows)]
    used = used[1:] if len(forms) == 1 else used
    return Table(
        tuple(columns[index] for index in used),
        [tuple(row[index] for index in used) for row in rows],
        tuple(notes),
    )
