"""Taking people and machines out of a database that is to be published."""

import sqlalchemy as sa

from difdb.store import tables


def remove_people(connection: sa.Connection) -> None:
    """The log goes whole, as it holds private notes and the places of other databases."""
    connection.execute(tables.log.delete())
    connection.execute(tables.studies.update().values(owner=None))
    for table in (tables.amendments, tables.runs):
        connection.execute(table.update().values(user_name="", host=""))


def holds_real_responses(connection: sa.Connection, study_id: int) -> bool:
    query = sa.select(tables.populations.c.id).where(tables.populations.c.study_id == study_id)
    return connection.scalar(query.limit(1)) is not None
