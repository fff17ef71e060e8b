"""What a stored study consists of, as tables."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import sqlalchemy as sa

from difdb import methods
from difdb.errors import InputError
from difdb.model.log import LogEntry
from difdb.model.stored import Part, StoredCondition, StoredStudy, cell_part, describe_labels
from difdb.model.study import Analysis
from difdb.model.table import Table
from difdb.store.catalogue import read_settings
from difdb.store.history import read_history
from difdb.store.log import read_log
from difdb.summarize.selection import select

_LEVELS_SHOWN = 12


def overview(study: StoredStudy) -> Table:
    current = study.current
    counts = sorted({each.replications for each in current.conditions.values()})
    rows = [
        ("study", study.name, study.description),
        ("imported", "", study.citation) if study.citation else ("seed", str(study.seed), ""),
        ("conditions", str(len(current.conditions)), f"in {len(current.cells)} cells"),
        ("replications", " to ".join(map(str, sorted({counts[0], counts[-1]}))), ""),
        ("alphas", ", ".join(map(str, current.alphas)), ""),
    ]
    for factor in study.factors:
        labels = [
            level.label + _mark(study, Part("level", (factor.name, level.label)))
            for level in factor.levels
        ]
        more = f", ... ({len(labels)} levels)" if len(labels) > _LEVELS_SHOWN else ""
        name = factor.name + _mark(study, Part("factor", factor.name))
        rows.append(("factor", name, ", ".join(labels[:_LEVELS_SHOWN]) + more))
    for analysis in study.analyses:
        options = "".join(
            f", {key}={json.dumps(value)}" for key, value in _unusual_options(analysis).items()
        )
        if analysis.estimates:
            options += f"; keeps {', '.join(analysis.estimates)}"
        name = analysis.name + _mark(study, Part("analysis", analysis.name))
        rows.append(("analysis", name, analysis.method + options))
    for rule in study.rules:
        name = rule.name + _mark(study, Part("analysis", rule.name))
        rows.append(("rule", name, f"{rule.combine} of {', '.join(rule.members)}"))
    return Table(("part", "name", "detail"), rows)


def _unusual_options(analysis: Analysis) -> dict[str, Any]:
    """The options that are not at their defaults, or all of them for a method that is not here."""
    try:
        defaults = methods.resolve_analysis(analysis.name, analysis.method, {}).options
    except InputError:
        defaults = {}
    options = methods.all_options(analysis)
    return {key: value for key, value in options.items() if defaults.get(key) != value}


def _mark(study: StoredStudy, part: Part) -> str:
    return " (retired)" if part in study.retired else ""


def history(connection: sa.Connection, study: StoredStudy) -> Table:
    """Each registration is a revision of the design."""
    rows, revisions = [], count(1)
    for each in read_history(connection, study.id):
        when = f"{each.registered_at:%Y-%m-%d %H:%M}"
        revision = next(revisions) if each.is_registration else None
        rows.append((when, each.user_name, each.host, each.changes, revision))
    return Table(("registered_utc", "user", "host", "changes", "revision"), rows)


def with_catalogue(connection: sa.Connection, study: StoredStudy, overview: Table) -> Table:
    """Add to an overview what the lab has said of the study."""
    settings = read_settings(connection, [study.id])[study.id]
    log = read_log(connection, [study.id])
    latest = {entry.action: entry for entry in log}
    rows = [("owner", study.owner or "none", "")]
    if study.seed_name not in (None, study.name):
        rows.append(("seed_name", str(study.seed_name), "seeds its data, in place of the name"))
    if settings.tags:
        rows.append(("tags", ", ".join(sorted(settings.tags)), ""))
    if settings.priority:
        rows.append(("priority", str(settings.priority), ""))
    for part, action in (("locked", "lock"), ("excluded", "exclude")):
        if getattr(settings, part):
            entry = latest.get(action)  # a journal archive has no log
            rows.append((part, _signature(entry), entry.detail) if entry else (part, "", ""))
    rows += [("note", _signature(entry), entry.detail) for entry in log if entry.action == "note"]
    return replace(overview, rows=[*overview.rows, *rows])


def _signature(entry: LogEntry) -> str:
    return f"{entry.user_name}, {entry.logged_at:%Y-%m-%d}"


def cells(study: StoredStudy) -> Table:
    """A row for each cell. Cells with one condition_id share their replications."""
    values = {factor.name: factor.values for factor in study.factors}
    facts = ("reference_n", "focal_n", "item_count", "dif_item_share")
    rows = []
    for cell in study.cells:
        condition = study.conditions[cell.condition_key]
        own = [levels.get(cell.labels.get(name, "")) for name, levels in values.items()]
        row = (condition.id, *own, condition.replications, *map(condition.facts.get, facts))
        rows.append((*row, cell_part(cell) in study.retired) if study.retired else row)
    columns = ("condition_id", *values, "replications", *facts)
    return Table((*columns, "retired") if study.retired else columns, rows)


def one_condition(
    study: StoredStudy, condition_id: int | None, where: Sequence[str]
) -> StoredCondition:
    """The condition with this id, or the only one that `where` leaves."""
    if condition_id is not None:
        where = [*where, f"condition_id = {condition_id}"]
    selection = select([study], (), where)
    if selection.item_columns:
        raise InputError(
            f"--where chooses a condition here, so {selection.item_columns[0]} cannot be used."
        )
    found = list(selection.conditions(study.current) or selection.conditions(study))
    if len(found) != 1:
        example = describe_labels(study.cells[0].labels).replace(", ", " and ")
        by_levels = f'as in --where "{example}", or ' if study.cells[0].labels else ""
        raise InputError(
            f"{len(found)} conditions of {study.name!r} match, and one is needed. Choose it "
            f"{by_levels}with --condition ID; `difdb show {study.name} --conditions` lists them."
        )
    return found[0]
