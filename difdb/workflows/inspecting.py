"""Looking at what a database holds."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from difdb.errors import DifdbError, InputError
from difdb.manage import contents
from difdb.manage.finding import Search, find
from difdb.manage.importing import refuse_if_imported
from difdb.manage.item_listing import list_items
from difdb.manage.revisions import as_of_revision, find_revision
from difdb.manage.status import by_analysis, by_condition, by_failure, by_run, by_study
from difdb.model.choices import StatusBy, StudyPart, check_choice
from difdb.model.datasets import MISSING
from difdb.model.documents import with_names
from difdb.model.history import was_amended_apart
from difdb.model.stored import Named, asked_of
from difdb.model.study import Condition
from difdb.model.table import Table
from difdb.store.conditions import ConditionReader, read_populations
from difdb.store.external import with_external_conditions
from difdb.store.history import read_history
from difdb.store.location import Target
from difdb.store.opening import open_database
from difdb.store.own_sql import run_query
from difdb.store.replications import read_replications
from difdb.store.studies import (
    find_studies,
    read_document,
    read_studies,
    read_studies_by_id,
    study_ids,
)
from difdb.workflows.arguments import (
    Modules,
    Studies,
    as_list,
    load_methods,
    study_name,
    study_names,
)

_DETAILS = {
    "analysis": by_analysis,
    "condition": by_condition,
    "run": by_run,
    "failure": by_failure,
}


def status(
    *studies: Studies,
    db: Target = None,
    by: StatusBy = "study",
    tag: str | Sequence[str] = (),
    owner: str | Sequence[str] = (),
    method: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    search: str = "",
    methods_from: Modules = (),
) -> Table:
    """Say how far the named studies, or all, have come; or find studies.

    For a study, `done`, `failed` and `pending` count pairs of replication and analysis.

    Args:
        by: gives a row for each study, analysis, condition, run or failure.
        tag: only studies with all these tags.
        owner: only those of one of these users; "none" finds those without an owner.
        method: only those with an analysis by one of these methods.
        where: only those with such an analysis and such a condition, by options, facts and
            factors, as in "purify = true and focal_n >= 500".
        search: only those with these words in the name, the description or a note.
    """
    check_choice("by", by, StatusBy)
    load_methods(methods_from)
    wanted = Search(as_list(tag), as_list(owner), as_list(method), as_list(where), search)
    with open_database(db) as database, database.reading() as connection:
        names = {study_id: name for name, study_id in study_ids(connection).items()}
        named = [Named(x, names[x]) for x in find_studies(connection, study_names(studies))]
        found = find(connection, named, wanted)
        if by == "study":
            table = by_study(connection, found)
        else:
            table = _DETAILS[by](connection, read_studies_by_id(connection, [x.id for x in found]))
    return replace(table, notes=("No study matches.",)) if named and not found else table


def follow_status(
    *studies: Studies, every: float = 2, by: StatusBy = "study", **options: Any
) -> Iterator[Table]:
    """Give `status`, with any of its options, every few seconds until nothing is left to run."""
    if not every >= 0.1:
        raise InputError(f"--every is {every}; give 0.1 seconds or more.")
    while True:
        overall = status(*studies, **options)
        yield overall if by == "study" else status(*studies, by=by, **options)
        if not any(row["pending"] and not row["locked"] for row in overall):
            return
        time.sleep(every)


def sql(query: str, *, db: Target = None) -> Table:
    """Run one read-only query, such as `SELECT * FROM condition_facts`."""
    with open_database(db) as database:
        return run_query(database, query)


def show(
    study: str, what: StudyPart = "overview", *, db: Target = None, revision: int | None = None
) -> Table:
    """Describe a stored study, its registrations, or its cells and their conditions.

    `revision` shows the study as an earlier design had it; the history has the numbers.
    """
    with open_database(db) as database, database.reading() as connection:
        [stored] = read_studies(connection, [study_name(study)])
        if revision is not None and what != "history":
            stored = as_of_revision(connection, stored, revision)
        [stored] = with_external_conditions(connection, [stored])
        match what:
            case "overview" if revision is not None:
                return contents.overview(stored)
            case "overview":
                return contents.with_catalogue(connection, stored, contents.overview(stored))
            case "history":
                return contents.history(connection, stored)
            case "conditions":
                return contents.cells(stored)
    raise InputError(f"show gives the overview, history or conditions, not {what!r}.")


def show_design(
    study: str, *, db: Target = None, out: str | Path | None = None, revision: int | None = None
) -> str:
    """Give a study's design as TOML that registers elsewhere to the same results.

    With `out`, also write it to that file, with the responses of any real population beside it.
    `revision` gives an earlier design, under the study's present name.
    """
    from difdb.design import upgrade_document, write_stored_design
    from difdb.design.loading import asked_by

    with open_database(db) as database, database.reading() as connection:
        [stored] = read_studies(connection, [study_name(study)])
        document = read_document(connection, stored.id)
        populations = read_populations(connection, stored.id)
        merged = was_amended_apart(read_history(connection, stored.id))
        if revision is not None:
            earlier = find_revision(connection, stored, revision).document
            document, merged = with_names(earlier, stored.name, stored.seed_name), False
    if merged and asked_by(document, populations) != asked_of(stored.current):
        logging.getLogger("difdb").warning(
            "This design lacks what a copy merged into the study, and registering it here would "
            "retire that. `difdb show %s` lists the whole study.",
            study,
        )
    if out is not None:
        write_stored_design(Path(out), document, populations)
    elif populations:
        raise InputError(f"{study!r} draws on a file of responses. Write both with --out FILE.")
    return document if stored.citation else upgrade_document(document)


def show_items(
    study: str,
    *,
    db: Target = None,
    condition: int | None = None,
    where: str | Sequence[str] = (),
    replication: int = 1,
    methods_from: Modules = (),
) -> Table:
    """Give a condition's items and their true DIF.

    Choose the condition by its id, or by `where`, as in `["n = 200", "dif_size = 0.4"]`.
    `replication` matters only if each one draws its own items.
    """
    load_methods(methods_from)
    chosen, _ = _read_condition(study, db, condition, where, replication)
    if chosen.test:
        return list_items(chosen, chosen.test)
    from difdb.simulate import generate

    return list_items(chosen, generate(chosen, [replication]).tests)


def responses(
    study: str,
    *,
    db: Target = None,
    condition: int | None = None,
    where: str | Sequence[str] = (),
    replication: int = 1,
    form: int | None = None,
    methods_from: Modules = (),
) -> Table:
    """Regenerate one replication's data: a `group` column, any covariates, and then the items.

    Choose the condition as in `show_items`. A test that is dealt into forms needs `form`.
    """
    from difdb.simulate import generate

    load_methods(methods_from)
    chosen, checksum = _read_condition(study, db, condition, where, replication)
    if not 1 <= (form or (chosen.form_count == 1)) <= chosen.form_count:
        raise InputError(f"Give --form, from 1 to {chosen.form_count}: each has its own examinees.")
    generated = generate(chosen, [replication])
    if checksum not in (None, generated.checksums[0]):
        raise DifdbError(
            f"Replication {replication} does not regenerate to its stored checksum. "
            f"Run `difdb verify {study}`."
        )
    data = generated.forms[(form or 1) - 1]
    groups = np.array([group.name for group in chosen.groups], object)[data.groups]
    answers = np.where(data.responses[0] == MISSING, np.array(None), data.responses[0])
    covariates = [data.as_written(name)[0] for name in data.covariates]
    rows = np.column_stack([groups, *covariates, answers]).tolist()
    return Table(("group", *data.covariates, *data.item_names), rows)


def _read_condition(
    study: str, db: Target, condition_id: int | None, where: str | Sequence[str], replication: int
) -> tuple[Condition, int | None]:
    """Give the chosen condition, and the replication's checksum if it has been run."""
    with open_database(db) as database, database.reading() as connection:
        [stored] = read_studies(connection, [study_name(study)])
        refuse_if_imported(stored, "items or responses")
        place = contents.one_condition(stored, condition_id, as_list(where))
        run = read_replications(connection, place, after=min(replication, 2**31) - 1, count=1)
        checksum = int(run.checksums[0]) if replication in run.numbers.tolist() else None
        if checksum is None and not 1 <= replication <= place.replications:
            raise InputError(
                f"There is no replication {replication}: {stored.describe(place)} has 1 to "
                f"{place.replications}."
            )
        return ConditionReader().read(connection, [place.id])[place.id], checksum
