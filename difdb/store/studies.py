"""Finding and reading registered studies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from difdb.errors import DeletedError, InputError, suggest
from difdb.model.levels import Level
from difdb.model.stored import Part, StoredCondition, StoredStudy, cell_part
from difdb.model.study import FACT_COLUMNS, Analysis, Cell, Factor, Rule
from difdb.store import tables
from difdb.store.dialects import Lock, among, fetch_tuples, lock
from difdb.store.tables import studies

_HEAD = (
    *("id", "name", "description", "seed", "revision"),
    *("seed_name", "owner", "locked", "excluded", "citation"),
)


def study_ids(connection: sa.Connection) -> dict[str, int]:
    """The studies' ids by name, in the order of the names."""
    query = sa.select(studies.c.name, studies.c.id).where(studies.c.name.is_not(None))
    return dict(sorted(fetch_tuples(connection, query)))


def find_study(connection: sa.Connection, name: str) -> int | None:
    return connection.execute(sa.select(studies.c.id).where(studies.c.name == name)).scalar()


def read_seeds(connection: sa.Connection) -> dict[tuple[str, int], str]:
    """The studies' names, by the seed name and the seed that their data are drawn from."""
    query = sa.select(*studies.c["seed_name", "seed", "name"]).where(studies.c.name.is_not(None))
    return {(seed_name, seed): name for seed_name, seed, name in connection.execute(query)}


def find_studies(connection: sa.Connection, names: Sequence[str]) -> list[int]:
    """The ids of the named studies, or of all studies if none is named."""
    known = study_ids(connection)
    for name in names:
        if name not in known:
            advice = _what_became_of(connection, name) or suggest(name, known)
            raise InputError(f"There is no study {name!r} in this database. {advice}")
    return [known[name] for name in dict.fromkeys(names or known)]


def _what_became_of(connection: sa.Connection, name: str) -> str | None:
    log = tables.log
    query = sa.select(log.c.action, log.c.user_name, log.c.value, log.c.kept.is_not(None)).where(
        log.c.study == name, log.c.action.in_(("rename", "delete"))
    )
    match connection.execute(query.order_by(log.c.logged_at.desc())).first():
        case ("rename", user, new_name, _):
            return f"{user} renamed it to {new_name!r}."
        case ("delete", user, _, can_be_restored) if can_be_restored:
            return f"{user} deleted it, and `difdb restore {name}` brings its design back."
    return None


def read_studies(connection: sa.Connection, names: Sequence[str]) -> list[StoredStudy]:
    """Read the named studies, or all studies if none is named."""
    return read_studies_by_id(connection, find_studies(connection, names))


def hold_study(connection: sa.Connection, study: StoredStudy, *, shared: bool) -> StoredStudy:
    """Keep a study's design from changing in this transaction, and give it as it is now."""
    lock(connection, Lock.STUDY, study.id, shared=shared)
    return refresh_study(connection, study)


def refresh_study(connection: sa.Connection, study: StoredStudy) -> StoredStudy:
    """Give the same object if the study has not changed since it was read."""
    query = sa.select(studies.c.revision).where(
        studies.c.id == study.id, studies.c.name.is_not(None)
    )
    revision = connection.execute(query).scalar()
    if revision is None:
        raise DeletedError(f"The study {study.name!r} has just been deleted.")
    return study if revision == study.revision else read_study(connection, study.id)


def read_document(connection: sa.Connection, study_id: int) -> str:
    return str(connection.scalar(sa.select(studies.c.document).where(studies.c.id == study_id)))


def read_study(connection: sa.Connection, study_id: int) -> StoredStudy:
    """Read a study's design, without its tests."""
    return read_studies_by_id(connection, [study_id])[0]


def require_study(connection: sa.Connection, study_id: int) -> StoredStudy:
    """Read a study that was seen in an earlier transaction."""
    if not connection.scalar(sa.select(studies.c.name).where(studies.c.id == study_id)):
        raise DeletedError("The study has just been deleted.")
    return read_study(connection, study_id)


def read_studies_by_id(connection: sa.Connection, ids: Sequence[int]) -> list[StoredStudy]:
    """Any number of studies take the same few queries."""
    query = sa.select(*studies.c[_HEAD]).where(among(connection, studies.c.id, ids))
    heads = {row["id"]: row for row in connection.execute(query).mappings()}
    reader = _PartReader(connection, ids)
    factors, conditions = reader.read_factors(), reader.read_conditions()
    analyses, alphas = reader.read_analyses(), reader.read_alphas()
    cells = reader.read_cells(conditions)
    return [
        StoredStudy(
            **heads[study_id],
            alphas=tuple(alphas[study_id]),
            factors=tuple(factors[study_id]),
            cells=tuple(cells[study_id]),
            conditions={condition.key: condition for condition in conditions[study_id]},
            analyses=tuple(each for each in analyses[study_id] if isinstance(each, Analysis)),
            rules=tuple(each for each in analyses[study_id] if isinstance(each, Rule)),
            ids=reader.ids[study_id],
            retired=frozenset(reader.retired[study_id]),
        )
        for study_id in ids
    ]


class _PartReader:
    """Each method gives lists by study id, in the design's order with what is retired last."""

    def __init__(self, connection: sa.Connection, study_ids: Sequence[int]) -> None:
        self._connection = connection
        self._study_ids = study_ids
        self._levels: dict[int, tuple[str, str]] = {}
        self.ids: dict[int, dict[Part, int]] = defaultdict(dict)
        self.retired: dict[int, set[Part]] = defaultdict(set)

    def _ours(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return among(self._connection, table.c.study_id, self._study_ids)

    def _rows(self, table: sa.Table) -> Sequence[sa.Row[Any]]:
        query = table.select().where(self._ours(table))
        return self._connection.execute(_in_order(query, table)).all()

    def _note(self, study_id: int, part: Part, row_id: int, retired: bool) -> None:
        self.ids[study_id][part] = row_id
        if retired:
            self.retired[study_id].add(part)

    def read_alphas(self) -> dict[int, list[float]]:
        found = defaultdict(list)
        for row in self._rows(tables.alphas):
            self._note(row.study_id, Part("alpha", row.alpha), row.id, row.retired)
            found[row.study_id].append(row.alpha)
        return found

    def read_factors(self) -> dict[int, list[Factor]]:
        query = tables.levels.select().join(tables.factors).where(self._ours(tables.factors))
        level_rows = defaultdict(list)
        for row in self._connection.execute(_in_order(query, tables.levels)):
            level_rows[row.factor_id].append(row)
        found = defaultdict(list)
        for factor in self._rows(tables.factors):
            study_id, name, levels = factor.study_id, factor.name, []
            self._note(study_id, Part("factor", name), factor.id, factor.retired)
            for row in level_rows[factor.id]:
                self._levels[row.id] = (name, row.label)
                self._note(study_id, Part("level", (name, row.label)), row.id, row.retired)
                levels.append(Level(row.label, row.value, row.definition))
            found[study_id].append(Factor(name, tuple(levels)))
        return found

    def read_conditions(self) -> dict[int, list[StoredCondition]]:
        table = tables.conditions
        names = ("study_id", "id", "key", "test_id", "item_total", "replications")
        query = sa.select(*table.c[*names, *FACT_COLUMNS]).where(self._ours(table))
        found = defaultdict(list)
        for row in fetch_tuples(self._connection, query.order_by(table.c.id)):
            facts = dict(zip(FACT_COLUMNS, row[len(names) :], strict=True))
            found[row[0]].append(StoredCondition(row[1], row[2], row[3], row[4], row[5], facts))
        return found

    def read_cells(self, conditions: dict[int, list[StoredCondition]]) -> dict[int, list[Cell]]:
        table = tables.cells
        query = tables.cell_levels.select().join(table).where(self._ours(table))
        cells_at_level = defaultdict(list)
        for cell_id, level_id in fetch_tuples(self._connection, query):
            cells_at_level[level_id].append(cell_id)
        labels: dict[int, dict[str, str]] = defaultdict(dict)
        for level_id, (factor, label) in self._levels.items():  # in the order of the factors
            for cell_id in cells_at_level[level_id]:
                labels[cell_id][factor] = label

        keys = {each.id: each.key for own in conditions.values() for each in own}
        query = sa.select(*table.c["study_id", "id", "condition_id", "replications", "retired"])
        rows = fetch_tuples(self._connection, _in_order(query.where(self._ours(table)), table))
        found = defaultdict(list)
        for study_id, cell_id, condition_id, replications, retired in rows:
            cell = Cell(labels[cell_id], keys[condition_id], replications)
            self._note(study_id, cell_part(cell), cell_id, retired)
            found[study_id].append(cell)
        return found

    def read_analyses(self) -> dict[int, list[Analysis | Rule]]:
        found = defaultdict(list)
        for row in self._rows(tables.analyses):
            self._note(row.study_id, Part("analysis", row.name), row.id, row.retired)
            found[row.study_id].append(as_analysis_or_rule(row))
        return found


def as_analysis_or_rule(row: sa.Row[Any]) -> Analysis | Rule:
    if row.method is None:
        [(combine, members)] = row.options.items()
        return Rule(row.name, combine, tuple(members))
    estimates = row.estimates or {}
    return Analysis(
        row.name,
        row.method,
        row.options,
        row.method_version,
        row.has_p_value,
        estimates=estimates,
        keep=tuple(estimates),
        truth=row.truth or {},
    )


def _in_order(query: sa.Select[Any], table: sa.Table) -> sa.Select[Any]:
    return query.order_by(table.c.retired, table.c.position, table.c.id)
