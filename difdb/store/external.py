"""Imported studies. Only questions see their conditions, so nothing tries to run or verify them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.model.external import ITEM_NUMBERS, ITEM_TEXTS, MOST_CONDITIONS, ExternalStudy
from difdb.model.levels import Level, as_number
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.model.study import FACT_COLUMNS, Cell, Factor
from difdb.store import tables
from difdb.store.designs import revise, write_option_values
from difdb.store.dialects import among, insert_rows
from difdb.store.tables import external_conditions, external_levels, external_rates

RateColumns = dict[str, NDArray[Any]]
"""The columns of `external_rates`, each [rate], with NaN for a number that is not known."""


def find_same_rates(connection: sa.Connection, study: StoredStudy, fingerprint: int) -> str | None:
    """The name of another imported study with this fingerprint."""
    columns = tables.studies.c
    others = columns.citation.is_not(None), columns.name.is_not(None), columns.id != study.id
    query = sa.select(columns.name).where(*others, columns.seed == fingerprint)
    name: str | None = connection.scalar(query)
    return name


def write_external(
    connection: sa.Connection, held: StoredStudy, study: ExternalStudy, fingerprint: int
) -> StoredStudy:
    """Put an imported study in place of all that a held one has.

    A fingerprint of its rates stands in the place of a seed, which also tells whose data they are.
    """
    for table in (external_conditions, tables.analyses, tables.alphas):
        connection.execute(table.delete().where(table.c.study_id == held.id))
    part = {"study_id": held.id, "retired": False}
    alphas = [part | {"alpha": x, "position": index} for index, x in enumerate(study.alphas)]
    insert_rows(connection, tables.alphas, alphas)
    rows = [
        part
        | {"name": each.name, "method": each.method, "options": each.options, "position": index}
        | {"method_version": each.version, "has_p_value": each.has_p_value}
        for index, each in enumerate(study.analyses)
    ]
    analyses = dict(
        zip(insert_rows(connection, tables.analyses, rows), study.analyses, strict=True)
    )
    write_option_values(connection, {key: each.options for key, each in analyses.items()})
    _write_conditions(connection, held.id, study, {x.name: key for key, x in analyses.items()})
    texts = {"description": study.description, "citation": study.citation}
    return revise(connection, held, document=study.document, seed=fingerprint, **texts)


def _write_conditions(
    connection: sa.Connection, study_id: int, study: ExternalStudy, analysis_ids: dict[str, int]
) -> None:
    rows: dict[sa.Table, list[dict[str, Any]]] = defaultdict(list)
    for number, condition in enumerate(study.conditions, 1):
        condition_id = -(study_id * (MOST_CONDITIONS + 1) + number)
        replications = max(each.replications for each in condition.rates)
        head = {"id": condition_id, "study_id": study_id, "replications": replications}
        rows[external_conditions].append(head | {x: condition.facts.get(x) for x in FACT_COLUMNS})
        for factor, label in condition.levels.items():
            level = {"factor": factor, "label": label, "value": as_number(label)}
            rows[external_levels].append({"condition_id": condition_id, **level})
        for position, rate in enumerate(condition.rates):
            row = {x: rate.item_columns.get(x) for x in ITEM_TEXTS + ITEM_NUMBERS}
            row |= {x: value for x, value in vars(rate).items() if x in external_rates.c}
            place = {"condition_id": condition_id, "position": position}
            rows[external_rates].append(row | place | {"analysis_id": analysis_ids[rate.analysis]})
    for table, own in rows.items():
        connection.execute(table.insert(), own)


def with_external_conditions(
    connection: sa.Connection, studies: Sequence[StoredStudy]
) -> list[StoredStudy]:
    """Give imported studies their factors, cells and conditions."""
    ids = [study.id for study in studies if study.citation]
    if not ids:
        return list(studies)
    ours = among(connection, external_conditions.c.study_id, ids)
    labels: dict[int, dict[str, str]] = defaultdict(dict)
    query = external_levels.select().join(external_conditions).where(ours)
    for row in connection.execute(query.order_by(external_levels.c.factor)):
        labels[row.condition_id][row.factor] = row.label
    conditions: dict[int, list[StoredCondition]] = defaultdict(list)
    query = external_conditions.select().where(ours).order_by(external_conditions.c.id.desc())
    for found in connection.execute(query).mappings():
        facts = {name: found[name] for name in FACT_COLUMNS}
        own = StoredCondition(found["id"], str(found["id"]), None, 1, found["replications"], facts)
        conditions[found["study_id"]].append(own)
    return [
        _with_conditions(study, conditions[study.id], labels) if study.citation else study
        for study in studies
    ]


def _with_conditions(
    study: StoredStudy, conditions: list[StoredCondition], labels: dict[int, dict[str, str]]
) -> StoredStudy:
    cells = tuple(Cell(labels[each.id], each.key, each.replications) for each in conditions)
    levels: dict[str, dict[str, Level]] = defaultdict(dict)
    for cell in cells:
        for factor, label in cell.labels.items():
            levels[factor][label] = Level(label, as_number(label), label)
    factors = tuple(Factor(name, tuple(own.values())) for name, own in levels.items())
    return replace(study, factors=factors, cells=cells, conditions={x.key: x for x in conditions})


def read_external_rates(connection: sa.Connection, study: StoredStudy) -> RateColumns:
    query = external_rates.select().join(external_conditions)
    query = query.where(external_conditions.c.study_id == study.id)
    found = connection.execute(query.order_by(external_rates.c.condition_id.desc(), "position"))
    kinds: dict[str, type] = {"condition_id": int, "analysis_id": int, "is_dif": bool}
    kinds |= dict.fromkeys(ITEM_TEXTS, object)
    columns = zip(found.keys(), zip(*found.all(), strict=True), strict=True)
    return {name: np.array(values, kinds.get(name, float)) for name, values in columns}
