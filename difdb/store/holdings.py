"""What many studies hold, each read in one query, so that a thousand cost little more than one."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Floats
from difdb.model.stored import StoredStudy
from difdb.store.dialects import among, fetch_tuples
from difdb.store.numbers import fetch_numbers
from difdb.store.tables import TALLY_SUMS, conditions, progress, studies, tallies
from difdb.store.tallies import Pair, Progress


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


def read_progress_by_study(
    connection: sa.Connection, chosen: Sequence[StoredStudy]
) -> dict[int, dict[Pair, Progress]]:
    columns = progress.c["condition_id", "analysis_id", *Progress._fields]
    query = sa.select(conditions.c.study_id, *columns).join(progress).where(_of(connection, chosen))
    found: dict[int, dict[Pair, Progress]] = defaultdict(dict)
    for row in fetch_tuples(connection, query) if chosen else ():
        found[row[0]][row[1], row[2]] = Progress(*row[3:])
    return found


def read_documents(connection: sa.Connection, chosen: Sequence[StoredStudy]) -> dict[int, str]:
    ours = among(connection, studies.c.id, [study.id for study in chosen])
    return dict(fetch_tuples(connection, sa.select(studies.c.id, studies.c.document).where(ours)))


def read_tallies(
    connection: sa.Connection,
    condition_ids: Collection[int],
    analysis_ids: Collection[int],
    alphas: Collection[float],
    kinds: Collection[bool],
) -> Floats:
    """Give [column, row]: the analysis id, alpha, condition id and is_dif, and then TALLY_SUMS."""
    is_dif = sa.case((tallies.c.is_dif, 1), else_=0)
    keys = tallies.c["analysis_id", "alpha", "condition_id"]
    # Adding 0 keeps the planner from trying every analysis with every condition.
    query = sa.select(*keys, is_dif, *tallies.c[TALLY_SUMS]).where(
        among(connection, tallies.c.condition_id, sorted(condition_ids)),
        among(connection, tallies.c.analysis_id + 0, analysis_ids),
        sa.or_(sa.false(), *(tallies.c.alpha == alpha for alpha in alphas)),
        sa.or_(sa.false(), *(is_dif == int(kind) for kind in kinds)),
    )
    return np.asarray(fetch_numbers(connection, query))
