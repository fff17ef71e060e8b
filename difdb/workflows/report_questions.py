"""Putting to a study every question that its report answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import sqlalchemy as sa

from difdb import methods
from difdb.design import upgrade_document
from difdb.errors import InputError
from difdb.manage.status import by_run, by_study
from difdb.model.labels import PrintedNames
from difdb.model.stored import StoredStudy
from difdb.model.study import ITEM_COLUMNS
from difdb.report.figures import SIZE_ADJUSTED
from difdb.report.findings import Findings, Procedure, Split
from difdb.report.wording import alternatives, listing
from difdb.stats.flags import PLAIN
from difdb.store.item_columns import read_dif_items
from difdb.store.labels import read_printed_names
from difdb.store.studies import read_document
from difdb.store.tallies import Progress, read_progress
from difdb.summarize.binning import detection_by_size, join_levels
from difdb.summarize.estimate_values import estimate_names
from difdb.summarize.estimates import estimate_table
from difdb.summarize.notes import NO_TESTS, left_out_notes
from difdb.summarize.nulls import NullCheck, ask_of_nulls, check_nulls
from difdb.summarize.questions import Request, ask_one, variants_of
from difdb.summarize.rates import Summary, rate_table
from difdb.summarize.reproduction import compare_with_paper
from difdb.workflows.papers import published_studies, read_paper

_SUMMARY = Summary(bradley="liberal")
_RESULTS_FOR_NULL_CHECK = 2_000_000
_FEWEST_NULL_VALUES = 20  # fewer make no plot worth reading
_MOST_PANELS = 24
_MOST_PANELS_UNASKED = 8


@dataclass(frozen=True)
class ReportRequest:
    request: Request
    """Its `by` is that of the crossed figures."""
    measures: Sequence[str] = ()
    figure: str | None = None
    """If only one figure is wanted, what no other needs is not read."""

    def wants(self, part_of_name: str) -> bool:
        return self.figure is None or part_of_name in self.figure


def gather_findings(
    connection: sa.Connection, study: StoredStudy, asked: ReportRequest
) -> Findings:
    found = _gather_all(connection, study, asked)
    has_paper = study.name in published_studies() and not asked.request.where
    if not has_paper or not asked.wants("published"):
        return found
    try:
        published = compare_with_paper(connection, study, read_paper(study.name))
    except InputError as error:
        return replace(found, published=str(error))
    return replace(found, published=published)


def gather_main_findings(
    connection: sa.Connection, study: StoredStudy, request: Request
) -> Findings:
    """What the tallies tell at once: the rates overall and in each condition."""
    alpha = (request.alphas or study.alphas)[0]
    overall = _split(connection, study, request, ()).rates
    at_alpha = replace(request, alphas=[alpha])
    status = by_study(connection, [study])
    is_finished = not status.column("pending")[0]
    question = ask_one(connection, study, replace(at_alpha, by=()))
    notices = _on_narrowing(study, request)
    if not is_finished:
        notices.append(_on_progress(connection, study))
    left_out = left_out_notes(connection, [question], set(overall.column("study")))
    # The status tells of failures more fully.
    notices += [note for note in left_out if " raised an error in " not in note]
    procedures = {
        x.name: Procedure(methods.describe(x), methods.sources(x), methods.all_options(x))
        for x in study.analyses
    }
    return Findings(
        study=study,
        document=upgrade_document(read_document(connection, study.id)),
        names=read_printed_names(connection, [study]).get(study.name, PrintedNames()),
        procedures=procedures,
        dif_items=read_dif_items(connection, study.conditions.values()),
        runs=by_run(connection, [study]),
        is_finished=is_finished,
        notices=[*notices, *status.notes],
        where=tuple(request.where),
        alpha=alpha,
        overall=overall,
        by_condition=_split(connection, study, at_alpha, ["condition_id"]).rates,
    )


def _gather_all(connection: sa.Connection, study: StoredStudy, asked: ReportRequest) -> Findings:
    request = asked.request
    found = gather_main_findings(connection, study, request)
    at_alpha = replace(request, alphas=[found.alpha])
    levels = _varied_levels(connection, study, request)
    by = request.by or _default_crossing(levels)
    margins = [_split(connection, study, request, [name]) for name in levels]
    found = replace(found, varied=list(levels), margins=margins)
    if request.by or len(by) > 1:
        found = replace(found, crossed=_split(connection, study, at_alpha, by))
        _check_panels(found.crossed)
    measures = {}
    for name in asked.measures:
        measured = replace(at_alpha, measure=name)
        if name == SIZE_ADJUSTED:
            measured = replace(at_alpha, criteria=replace(PLAIN, size_adjusted=True))
        measures[name] = _split(connection, study, measured, by, Summary())
    found = replace(found, measures=measures)
    if asked.wants("-by-group"):
        found = replace(found, by_group=_by_group(connection, study, at_alpha))
    if asked.wants("estimate-"):
        found = replace(found, estimates=_estimates(connection, study, at_alpha, by[-1:]))
    if not found.tests_items:
        found = replace(found, notices=[x for x in found.notices if NO_TESTS not in x])
    if asked.wants("effect-size"):
        question = ask_one(connection, study, replace(at_alpha, by=()))
        found = replace(found, by_size=detection_by_size(connection, question, _SUMMARY))
    if asked.wants("null"):
        nulls, last = _check_nulls(connection, study, request)
        found = replace(found, nulls=nulls, null_replications=last)
    return found


def _split(
    connection: sa.Connection,
    study: StoredStudy,
    request: Request,
    by: Sequence[str],
    summary: Summary = _SUMMARY,
) -> Split:
    question = ask_one(connection, study, replace(request, by=by))
    coarser = join_levels(question)
    question = coarser or question
    repeated = set()
    if question.selection.cell_by == list(by):
        repeated = {key for keys in question.conditions.values() if len(keys) > 1 for key in keys}
    return Split(tuple(by), rate_table(connection, [question], summary), repeated, bool(coarser))


def _by_group(connection: sa.Connection, study: StoredStudy, request: Request) -> Split | None:
    question = ask_one(connection, study, replace(request, by=()))
    names = [x.source.name for x in question.procedures if question.is_per_group(x.source)]
    if not names or all(each.facts["group_count"] == 2 for each in question.conditions):
        return None
    column = question.selection.group_columns[0]
    return _split(connection, study, replace(request, names=names), [column])


def _estimates(
    connection: sa.Connection, study: StoredStudy, request: Request, by: Sequence[str]
) -> Split | None:
    factors = [name for name in by if name not in ITEM_COLUMNS]  # a test's estimates have no item
    question = ask_one(connection, study, replace(request, by=factors))
    if not estimate_names([question]):
        return None
    coarser = join_levels(question)
    table = estimate_table(connection, [coarser or question], alphas=request.alphas)
    return Split(tuple(factors), table, is_joined=bool(coarser)) if table else None


def _varied_levels(
    connection: sa.Connection, study: StoredStudy, request: Request
) -> dict[str, set[Any]]:
    """For each factor that has several among the selected conditions with results."""
    names = [factor.name for factor in study.factors]
    question = ask_one(connection, study, replace(request, by=names))
    begun = {condition_id for condition_id, _ in read_progress(connection, study)}
    keys = [key for each, own in question.conditions.items() if each.id in begun for key in own]
    levels = {name: {key[place] for key in keys} for place, name in enumerate(names)}
    return {name: own for name, own in levels.items() if len(own) > 1}


def _on_narrowing(study: StoredStudy, request: Request) -> list[str]:
    notices = []
    if request.where:
        notices.append(f"Results cover only {' and '.join(request.where)}.")
    stored = [each.name for each in study.analyses] + [each.name for each in study.rules]
    chosen = variants_of(request.names, stored)
    if chosen and (left_out := [name for name in stored if name not in chosen]):
        notices.append(
            f"Results cover only {listing(request.names)}. The study also has {listing(left_out)}."
        )
    return notices


def _on_progress(connection: sa.Connection, study: StoredStudy) -> str:
    progress, conditions = read_progress(connection, study), study.conditions.values()
    done = [
        min(progress.get((each.id, key), Progress()).stored for key in study.analyses_by_id)
        for each in conditions
    ]
    wanted = [each.replications for each in conditions]
    total = sum(map(min, done, wanted))
    return (
        f"This study is unfinished: every analysis is done for {total:,} of its {sum(wanted):,} "
        f"replications, {alternatives(done)} in a condition."
    )


def _check_panels(crossed: Split | None) -> None:
    if not crossed:
        return
    count = len({row[1 : len(crossed.by)] for row in crossed.rates.rows})
    if count > _MOST_PANELS:
        raise InputError(
            f"--by {' and '.join(crossed.by[:-1])} would make {count:,} panels, and "
            f"{_MOST_PANELS} is the most. Put the column with most values first, or leave some out "
            "with --where."
        )


def _default_crossing(levels: Mapping[str, set[Any]]) -> list[str]:
    """Along the axis the numeric factor with most levels, in a panel for each of the next's."""
    ranked = sorted(
        levels, key=lambda name: (any(isinstance(x, str) for x in levels[name]), -len(levels[name]))
    )
    facets = [name for name in ranked[1:] if len(levels[name]) <= _MOST_PANELS_UNASKED]
    return [*facets[:1], *ranked[:1]]


def _check_nulls(
    connection: sa.Connection, study: StoredStudy, request: Request
) -> tuple[NullCheck, int | None]:
    """Check the first replications of a large study, and say how many; of a small one, all."""
    [question] = ask_of_nulls(connection, [study], replace(request, by=()))
    per_replication = len(question.procedures) * sum(
        each.item_total for each in question.conditions
    )
    last = ceil(_RESULTS_FOR_NULL_CHECK / max(1, per_replication))
    check = check_nulls(connection, [question], last)
    enough = {row["analysis"] for row in check.tests if row["values"] >= _FEWEST_NULL_VALUES}
    tests, quantiles = (
        replace(table, rows=[row for row in table.rows if row[1] in enough])
        for table in (check.tests, check.quantiles)
    )
    is_cut = any(each.replications > last for each in question.conditions)
    return NullCheck(tests, quantiles), last if is_cut else None
