"""Reading the designs' `[labels]`, which are stored only in their documents."""

import tomllib
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from difdb.model.labels import PrintedNames
from difdb.model.stored import StoredStudy
from difdb.model.table import Table
from difdb.store import tables
from difdb.store.dialects import among

_HEADING = "\n[labels]\n"


def read_printed_names(
    connection: sa.Connection, studies: Sequence[StoredStudy]
) -> dict[str, PrintedNames]:
    """By study, for those that have any."""
    columns = tables.studies.c
    query = sa.select(columns.name, columns.document).where(
        among(connection, columns.id, [study.id for study in studies]),
        columns.document.contains(_HEADING),
    )
    names = {}
    for study, document in connection.execute(query):
        # Only that table is parsed, as the rest may hold thousands of items. A stored document
        # has no line break within a value.
        section = document.partition(_HEADING)[2].partition("\n[")[0]
        names[study] = PrintedNames(**tomllib.loads(section))
    return names


def with_printed_names(
    connection: sa.Connection, studies: Sequence[StoredStudy], table: Table
) -> Table:
    return replace(table, printed_names=read_printed_names(connection, studies))
