"""Writing and registering designs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from difdb.design import design_json_schema, load_design, write_new_design
from difdb.errors import InputError
from difdb.manage.registration import (
    FIRST_REGISTRATION,
    Amendment,
    apply_amendment,
    consider,
    missing_outcomes,
)
from difdb.model.results import rows_per_item
from difdb.model.stored import StoredStudy
from difdb.model.study import Study
from difdb.plugins.pools import lasting_workers
from difdb.store.designs import hold_or_create
from difdb.store.location import Target, locate
from difdb.store.opening import NoDatabaseError, open_database
from difdb.store.space import estimate_bytes
from difdb.store.studies import find_study, read_document, read_study
from difdb.summarize.truths import check_design_truths
from difdb.workflows.arguments import Modules, load_methods


@dataclass(frozen=True)
class Registration:
    """What registering a design did, or would do."""

    study: str
    changes: tuple[str, ...]
    """Empty if the database already had this design."""
    cells: int
    conditions: int
    pending: int
    """Pairs of replication and analysis that are still to be computed."""
    pending_rows: int
    pending_bytes: int
    """About how much disk those rows will take."""
    notes: tuple[str, ...] = ()
    """Such as where an analysis keeps stored options that the file leaves out."""


def new(file: str | Path = "design.toml", *, source: str | None = None) -> list[Path]:
    """Write a commented design to start from, or the bundled design named `source`.

    Gives the files written. An existing file is never overwritten.
    """
    return write_new_design(Path(file), source)


def design_schema() -> dict[str, Any]:
    """Give the JSON Schema of design files, for editors."""
    return design_json_schema()


@lasting_workers()
def register(
    file: str | Path | Mapping[str, Any],
    *,
    db: Target = None,
    replications: int | None = None,
    precision: float | None = None,
    dry_run: bool = False,
    force: bool = False,
    methods_from: Modules = (),
) -> Registration:
    """Store a design, or amend the stored study of the same name.

    Args:
        file: a design file, the name of a bundled study, or a dict with a design's keys.
        db: an SQLite file or a postgresql:// URL; by default DIFDB_URL, else ./difdb.sqlite.
        replications: a count to use in place of the design's.
        precision: sets that count so that no rate's Monte Carlo error can exceed this.
        dry_run: only say what would happen.
        force: amend a study that belongs to someone else.
        methods_from: modules or .py files that define your own methods.

    Raises:
        InputError: the design is faulty or would change what stored results mean, or the study
            is locked or another's.
    """
    if precision is not None:
        if replications is not None:
            raise InputError("Give --replications or --precision, as either one sets the count.")
        replications = _replications_for(precision)
    load_methods(methods_from)
    design = load_design(
        file, replications=replications, stored_document=partial(stored_document, db)
    )
    check_design_truths(design)
    if dry_run:
        return _preview(design, db, force)
    with open_database(db, create=True) as database, database.writing() as connection:
        stored = hold_or_create(connection, design)
        design, amendment = consider(connection, stored, design, force=force)
        stored = apply_amendment(connection, stored, design, amendment)
        return _summarize(design, amendment, db, connection, stored)


def stored_document(db: Target, name: str) -> str | None:
    """The design of the study with this name, if the database has one."""
    with suppress(NoDatabaseError), open_database(db) as database, database.reading() as connection:
        if study_id := find_study(connection, name):
            return read_document(connection, study_id)
    return None


def _replications_for(precision: float) -> int:
    """A share between 0 and 1 has an estimated standard error of at most 0.5 / sqrt(R - 1)."""
    if not 1e-6 <= precision <= 0.5:
        raise InputError(f"--precision is {precision}. Give a proportion: 0.005 is half a point.")
    return ceil(round(0.25 / precision**2, 6)) + 1


def _preview(design: Study, db: Target, force: bool) -> Registration:
    with suppress(NoDatabaseError), open_database(db) as database, database.reading() as connection:
        study_id = find_study(connection, design.name)
        stored = read_study(connection, study_id) if study_id else None
        design, amendment = consider(connection, stored, design, force=force)
        return _summarize(design, amendment, db, connection, stored)
    return _summarize(design, FIRST_REGISTRATION, db)


def _summarize(
    design: Study,
    amendment: Amendment,
    db: Target,
    connection: sa.Connection | None = None,
    stored: StoredStudy | None = None,
) -> Registration:
    missing = missing_outcomes(connection, stored, design)
    lengths = {each.key: each.item_total for each in design.conditions}
    if stored:  # a retired condition may be owed results
        lengths |= {key: each.item_total for key, each in stored.conditions.items()}
    groups = {each.key: len(each.groups) for each in design.conditions}
    rows = sum(
        count * lengths[key] * rows_per_item(design.analyses, groups.get(key, 2))
        for key, count in missing.items()
    )
    return Registration(
        study=design.name,
        changes=tuple(amendment.changes),
        cells=len(design.cells),
        conditions=len(design.conditions),
        pending=sum(missing.values()),
        pending_rows=rows // len(design.analyses),
        pending_bytes=estimate_bytes(locate(db), design, missing),
        notes=tuple(amendment.notes),
    )
