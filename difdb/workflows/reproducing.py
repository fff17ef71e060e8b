"""Reproducing a published study."""

import logging
import tomllib
from dataclasses import replace
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from difdb.design import load_design, upgrade_document
from difdb.design.analyses import keep_stored_options
from difdb.errors import ConflictError, InputError
from difdb.execute.runner import ProgressCallback
from difdb.manage.changes import only_adds
from difdb.manage.registration import FIRST_REGISTRATION, conflicts_with, register_design
from difdb.model.stored import StoredStudy
from difdb.model.study import Study
from difdb.store.designs import hold_named
from difdb.store.labels import with_printed_names
from difdb.store.location import Target
from difdb.store.opening import open_database
from difdb.store.studies import read_document, refresh_study
from difdb.summarize.published_results import LEAST_REPLICATIONS
from difdb.summarize.reproduction import Reproduction, compare_with_paper
from difdb.workflows.papers import read_paper
from difdb.workflows.running import run_to_the_end


def reproduce(
    name: str,
    *,
    db: Target = None,
    replications: int | None = None,
    design: str | Path | None = None,
    workers: int | None = None,
    on_progress: ProgressCallback | None = None,
    force: bool = False,
) -> Reproduction:
    """Register a bundled study, run it, and set its rates beside the paper's.

    If the database has the study with your amendments, they stay, and only the paper's own
    conditions are compared.

    Args:
        name: a bundled study with published figures, such as "kennedy-1994".
        db: an SQLite file or a postgresql:// URL; by default DIFDB_URL, else ./difdb.sqlite.
        replications: a count to use in place of the design's; at least 20.
        design: your edit of the bundled design, to compare in its place.
        workers: threads to compute on; by default one for each core.
        on_progress: as for `run`.
        force: amend the stored study though it belongs to someone else.
    """
    paper = read_paper(name)
    study = load_design(design or name, replications=replications)
    if (fewest := min(cell.replications for cell in study.cells)) < LEAST_REPLICATIONS:
        raise InputError(
            f"{fewest} replications are too few to estimate the paper's Monte Carlo error. "
            f"Give --replications {LEAST_REPLICATIONS} or more."
        )
    with open_database(db, create=True) as database, database.writing() as connection:
        amended = study if design else _with_amendments(connection, study, replications)
        stored, amendment = register_design(connection, amended, force=force)
    if amendment.changes and amendment != FIRST_REGISTRATION:
        logging.getLogger("difdb").info("%s: %s.", study.name, "; ".join(amendment.changes))
    run_to_the_end(study.name, db=db, workers=workers, on_progress=on_progress)
    with open_database(db) as database, database.reading() as connection:
        current = refresh_study(connection, stored).current
        found = compare_with_paper(connection, _within(current, study), paper)
        printed = partial(with_printed_names, connection, [current])
        return replace(
            found,
            table=printed(found.table),
            regressions=printed(found.regressions),
            estimates=printed(found.estimates),
        )


def _with_amendments(connection: sa.Connection, bundled: Study, replications: int | None) -> Study:
    """Give the design to register: the stored one, wherever the bundled one would undo an edit."""
    stored = hold_named(connection, bundled.name)
    if stored is None or not stored.conditions:
        return bundled
    current = stored.current
    problems = conflicts_with(connection, stored, keep_stored_options(bundled, stored.analyses)[0])
    lacks_conditions = any(each.key not in current.conditions for each in bundled.conditions)
    names = {each.name for each in current.analyses} | {each.name for each in current.rules}
    needed = {each.name for each in bundled.analyses} | {each.name for each in bundled.rules}
    lacks_alphas = not set(bundled.alphas).issubset(current.alphas)
    if not problems and (lacks_conditions or needed - names or lacks_alphas):
        if only_adds(stored, bundled):
            return bundled
        problems = ["it lacks some of the paper's conditions, analyses or alphas"]
    if problems:
        raise ConflictError(
            f"The stored study {bundled.name!r} is an edit of the paper's design, and nothing was "
            f"changed:\n  {problems[0]}\n"
            "To compare your edit with the paper, give its file as --design. "
            "To run the paper's own design, use another --db."
        )
    too_few = any(
        current.conditions[cell.condition_key].replications < cell.replications
        for cell in bundled.cells
    )
    if replications is None and too_few:
        replications = max(cell.replications for cell in (*bundled.cells, *current.cells))
    document = tomllib.loads(upgrade_document(read_document(connection, stored.id)))
    return load_design(document, replications=replications)


def _within(study: StoredStudy, design: Study) -> StoredStudy:
    """Leave out the conditions that were added to a design."""
    conditions = {each.key: study.conditions[each.key] for each in design.conditions}
    cells = tuple(cell for cell in study.cells if cell.condition_key in conditions)
    return replace(study, conditions=conditions, cells=cells)
