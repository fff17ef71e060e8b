"""Writing a design: new parts are added, and those it no longer names are retired."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import sqlalchemy as sa

from difdb.model.option_text import option_text
from difdb.model.stored import Part, StoredStudy, heirs_of_cells, parts_of, wanted_replications
from difdb.model.study import Analysis, Study
from difdb.store import tables
from difdb.store.bulk import insert_columns
from difdb.store.conditions import write_conditions
from difdb.store.dialects import Lock, among, insert_rows, lock, update_rows
from difdb.store.estimates import write_kept_estimates
from difdb.store.signatures import user_name
from difdb.store.studies import find_study, read_study

_TABLES = {
    "alpha": tables.alphas,
    "factor": tables.factors,
    "level": tables.levels,
    "analysis": tables.analyses,
    "cell": tables.cells,
}


def hold_named(connection: sa.Connection, name: str) -> StoredStudy | None:
    """Take sole hold of the study with this name, if there is one."""
    while study_id := find_study(connection, name):
        lock(connection, Lock.STUDY, study_id)
        if find_study(connection, name) == study_id:  # not deleted or renamed while we waited
            return read_study(connection, study_id)
    return None


def hold_or_create(connection: sa.Connection, design: Study) -> StoredStudy:
    """Take sole hold of the study with this design's name. A new one has no parts yet."""
    if stored := hold_named(connection, design.name):
        return stored
    lock(connection, Lock.NAMES, 0)
    return hold_named(connection, design.name) or create_study(connection, design.name, design.seed)


def create_study(connection: sa.Connection, name: str, seed: int) -> StoredStudy:
    """Add an empty study that belongs to the user. The caller holds the names."""
    row = {"name": name, "description": "", "seed": seed, "document": "", "revision": 0}
    [study_id] = insert_rows(connection, tables.studies, [row | {"owner": user_name(connection)}])
    return read_study(connection, study_id)


def write_design(
    connection: sa.Connection, stored: StoredStudy, design: Study, current: Mapping[Part, Any]
) -> StoredStudy:
    """Add what `design` has beyond `stored`. Parts that are not in `current` end up retired."""
    new = [each for each in design.conditions if each.key not in stored.conditions]
    condition_ids = {key: condition.id for key, condition in stored.conditions.items()}
    condition_ids.update(
        zip((each.key for each in new), write_conditions(connection, stored.id, new), strict=True)
    )
    parts = parts_of(stored) | parts_of(design) | dict(current)
    positions = {part: position for position, part in enumerate(current)}
    superseded = _superseded_cells(parts, current)
    gone = [stored.ids[part] for part in superseded if part in stored.ids]
    connection.execute(tables.cells.delete().where(among(connection, tables.cells.c.id, gone)))

    ids = dict(stored.ids)
    for kind, table in _TABLES.items():
        states = {
            part: {"position": positions.get(part, 0), "retired": part not in current}
            | ({"replications": parts[part].replications} if kind == "cell" else {})
            for part in parts
            if part.kind == kind and part not in superseded
        }
        update_rows(connection, table, {ids[part]: states[part] for part in states.keys() & ids})
        added = [part for part in states if part not in ids]
        rows = [
            _identity(part, parts, stored.id, ids, condition_ids) | states[part] for part in added
        ]
        ids.update(zip(added, insert_rows(connection, table, rows), strict=True))
    added = [part for part in ids if part not in stored.ids]
    _link_levels(connection, added, parts, ids)
    options = {ids[x]: parts[x].options for x in added if isinstance(parts[x], Analysis)}
    write_option_values(connection, options)

    write_kept_estimates(connection, stored, design.analyses, current, ids)
    wanted = wanted_replications(current)
    changes = {each: {"replications": wanted.get(key, 0)} for key, each in condition_ids.items()}
    update_rows(connection, tables.conditions, changes)
    return revise(
        connection,
        stored,
        description=design.description,
        seed=design.seed,
        seed_name=design.seed_name or design.name,
        document=design.document,
    )


def _superseded_cells(parts: Mapping[Part, Any], current: Mapping[Part, Any]) -> set[Part]:
    """Cells that live on under more factors, unless the design has gone back to them."""
    superseded = set()
    for part, heirs in heirs_of_cells(parts).items():
        if part not in current or any(heir in current for heir in heirs):
            superseded.add(part)
    return superseded


def _identity(
    part: Part,
    parts: Mapping[Part, Any],
    study_id: int,
    ids: Mapping[Part, int],
    condition_ids: Mapping[str, int],
) -> dict[str, Any]:
    """The columns of a part's row that never change."""
    value = parts[part]
    match part:
        case ("alpha", _):
            return {"study_id": study_id, "alpha": value}
        case ("factor", name):
            return {"study_id": study_id, "name": name}
        case ("level", (factor, label)):
            level = {"label": label, "value": value.number, "definition": value.definition}
            return {"factor_id": ids[Part("factor", factor)], **level}
        case ("cell", _):
            return {"study_id": study_id, "condition_id": condition_ids[value.condition_key]}
    is_analysis = isinstance(value, Analysis)
    members = [value] if is_analysis else [parts[Part("analysis", each)] for each in value.members]
    return {
        "study_id": study_id,
        "name": value.name,
        "method": value.method if is_analysis else None,
        "options": value.options if is_analysis else {value.combine: value.members},
        "method_version": value.version if is_analysis else None,
        "has_p_value": any(each.has_p_value for each in members),
    }


def _link_levels(
    connection: sa.Connection,
    added: Collection[Part],
    parts: Mapping[Part, Any],
    ids: Mapping[Part, int],
) -> None:
    links = [
        (ids[part], ids[Part("level", level)])
        for part in added
        if part.kind == "cell"
        for level in parts[part].labels.items()
    ]
    cell_ids, level_ids = np.array(links, np.int64).reshape(-1, 2).T
    insert_columns(connection, tables.cell_levels, cell_id=cell_ids, level_id=level_ids)


def revise(connection: sa.Connection, study: StoredStudy, **values: Any) -> StoredStudy:
    """Mark a held study as changed, so that runners read it again, and give it as it is now."""
    update_rows(connection, tables.studies, {study.id: {**values, "revision": study.revision + 1}})
    return read_study(connection, study.id)


def set_method(connection: sa.Connection, study: StoredStudy, analysis: Analysis) -> None:
    """Move an analysis that has no results to another version of its method."""
    values: dict[str, Any] = {
        "method_version": analysis.version,
        "has_p_value": analysis.has_p_value,
    }
    values["estimates"] = analysis.estimates or None
    update_rows(connection, tables.analyses, {study.analysis_id(analysis.name): values})


def write_option_values(
    connection: sa.Connection, options: Mapping[int, Mapping[str, Any]]
) -> None:
    """Replace what the view `analysis_options` shows of the analyses with these ids."""
    option_values = tables.option_values
    theirs = among(connection, option_values.c.analysis_id, options)
    connection.execute(option_values.delete().where(theirs))
    rows = []
    for analysis_id, own in options.items():
        for name, value in own.items():
            rows.append({"analysis_id": analysis_id, "name": name, "value": option_text(value)})
    if rows:
        connection.execute(option_values.insert(), rows)
