"""What many studies hold, each read in one query, so that a thousand cost little more than one."""

from collections.abc import Sequence

import sqlalchemy as sa

from difdb.model.stored import StoredStudy
from difdb.store.dialects import among, fetch_tuples
from difdb.store.tables import conditions, progress, studies


def _of(connection: sa.Connection, chosen: Sequence[StoredStudy]) -> sa.ColumnElement[bool]:
    return among(connection, conditions.c.study_id, {study.id for study in chosen})


def conditions_with_gaps(connection: sa.Connection, chosen: Sequence[StoredStudy]) -> set[int]:
    """The ids of the conditions in which responses can be missing, as they can in a real file."""
    has_gaps = sa.cast(conditions.c.recipe, sa.Text).contains('"has_missing"')
    query = sa.select(conditions.c.id).where(
        _of(connection, chosen), has_gaps | conditions.c.population_id.is_not(None)
    )
    return set(connection.scalars(query))


def studies_with_failures(connection: sa.Connection, chosen: Sequence[StoredStudy]) -> set[int]:
    query = sa.select(conditions.c.study_id).join(progress).distinct()
    return set(connection.scalars(query.where(_of(connection, chosen), progress.c.failed > 0)))


def read_documents(connection: sa.Connection, chosen: Sequence[StoredStudy]) -> dict[int, str]:
    ours = among(connection, studies.c.id, [study.id for study in chosen])
    return dict(fetch_tuples(connection, sa.select(studies.c.id, studies.c.document).where(ours)))
