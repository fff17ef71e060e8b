"""Reports and figures."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import get_args

import sqlalchemy as sa

from difdb import methods
from difdb.api.arguments import as_list
from difdb.api.asking import read_names, reading_studies
from difdb.errors import InputError, suggest
from difdb.records.choices import FigureFormat, check_choice
from difdb.records.stored import StoredStudy
from difdb.records.study import Analysis
from difdb.records.table import Table
from difdb.report.canvas import render
from difdb.report.figures import plates
from difdb.report.findings import Findings
from difdb.report.page import write_page
from difdb.saving import format_of, new_file
from difdb.store.location import Target
from difdb.store.snapshots import read_meanwhile
from difdb.store.studies import read_document
from difdb.summarize import contents, progress
from difdb.summarize.binning import detection_by_size, join_levels
from difdb.summarize.nulls import NullCheck, check_nulls
from difdb.summarize.published import published_studies, read_paper
from difdb.summarize.questions import Request, ask
from difdb.summarize.rates import Summary, rate_table
from difdb.summarize.reproduction import Reproduction, compare_with_paper

_SUMMARY = Summary(bradley="liberal")
_RESULTS_FOR_NULL_CHECK = 2_000_000
_FEWEST_NULL_VALUES = 20  # fewer would "fit" whatever the statistic does
_MOST_PANELS = 24
_MOST_PANELS_UNASKED = 8


def write_report(
    study: str | None,
    out: str | Path,
    *,
    db: Target = None,
    by: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    alpha: float | Sequence[float] = (),
    analysis: str | Sequence[str] = (),
    figure: str | None = None,
    figures: FigureFormat | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a self-contained HTML report, or one of its figures, and give the files written.

    Args:
        study: the study's name, or None for every study in the database.
        out: an .html file; or with `figure`, a .pdf, .svg or .png file.
        db: an SQLite file or a postgresql:// URL; by default DIFDB_URL, else ./difdb.sqlite.
        by: for the crossed figures, the column along the axis, and up to two for the panels.
        where: comparisons that conditions and items must pass, such as "n >= 400".
        alpha: significance levels; by default the design's. Figures are drawn at the first.
        analysis: analyses and rules; by default all.
        figure: the name of the one figure to write, such as "detection".
        figures: "pdf", "svg" or "png", to save every figure beside the page as well.
        overwrite: replace files that exist.

    Example:
        write_report("kennedy-1994", "report.html", figures="pdf")
        write_report("kennedy-1994", "power.png", figure="detection-crossed", by=["n", "a"])
    """
    path = Path(out)
    along, *facets = dict.fromkeys(as_list(by)) or [""]
    crossed = [*facets, along] if along else []
    request = Request(crossed, as_list(where), as_list(alpha), *read_names(analysis))
    ending = _check_options(study, path, request, figure, figures)
    written = [path]
    # Every file takes its name only once all of them have been drawn.
    with ExitStack() as files:
        stream = files.enter_context(new_file(path, overwrite=overwrite))
        with reading_studies(db, [study] if study else [], retired=False) as (connection, studies):
            with_paper = not request.where and figure in (None, "published")
            gather = _gather_with_paper if with_paper else _gather
            found = [gather(connection, each, request) for each in studies]
        if figure:
            available = plates(found[0])
            if figure not in available:
                raise InputError(f"{study} has no figure {figure!r}. {suggest(figure, available)}")
            stream.write(render(available[figure].draw, ending))
            logging.getLogger("difdb").info("%s", available[figure].caption)
        else:
            write_page(found, stream, whole_lab=not study)
        for findings in found if figures else ():
            for name, plate in plates(findings).items():
                stem = path.stem if study else f"{path.stem}-{findings.study.name}"
                written.append(path.with_name(f"{stem}-{name}.{figures}"))
                with files.enter_context(new_file(written[-1], overwrite=overwrite)) as beside:
                    beside.write(render(plate.draw, str(figures)))
    for note in (note for findings in found for note in findings.notices):
        logging.getLogger("difdb").warning("%s", note)
    return written


def _check_options(
    study: str | None,
    path: Path,
    request: Request,
    figure: str | None,
    figures: FigureFormat | None,
) -> str:
    """Gives the format of `path`."""
    check_choice("figures", figures, FigureFormat, optional=True)
    if not study and (figure or request.by or request.where or request.names):
        raise InputError("--figure, --by, --where and --analysis are for one study. Name it.")
    if figure and figures:
        raise InputError("Give --figure for one figure, or --figures for a page with all of them.")
    if len(request.by) > 3:
        raise InputError("--by takes a column for the axis, and at most two for the panels.")
    if figure:
        return format_of(path, get_args(FigureFormat), "a figure")
    return format_of(path, ("html", "htm"), "a report (as opposed to one --figure NAME)")


def _gather(connection: sa.Connection, study: StoredStudy, request: Request) -> Findings:
    alpha = (request.alphas or study.alphas)[0]
    joined: set[str] = set()

    def rates(by: Sequence[str], alphas: Sequence[float] = request.alphas) -> Table:
        [asked] = ask(connection, [study], replace(request, by=by, alphas=alphas))
        if coarser := join_levels(asked):
            joined.add(by[-1])
        return rate_table(connection, [coarser or asked], _SUMMARY)

    margins = {each.name: rates([each.name]) for each in study.factors if len(each.levels) > 1}
    margins = {name: each for name, each in margins.items() if len(set(each.column(name))) > 1}
    crossed = rates(by, [alpha]) if (by := request.by or _default_crossing(margins)) else None
    _check_panels(crossed, by)
    [at_alpha] = ask(connection, [study], replace(request, by=(), alphas=[alpha]))
    nulls, null_replications = _check_nulls(connection, study, request, alpha)
    return Findings(
        study=study,
        document=read_document(connection, study.id),
        overview=contents.overview(study),
        procedures={
            x["method"]: x["description"] for x in methods.list_methods() if not x["option"]
        },
        runs=progress.by_run(connection, [study]),
        status=progress.by_study(connection, [study]),
        where=tuple(request.where),
        alpha=alpha,
        overall=rates(()),
        margins=margins,
        crossed=crossed,
        joined=joined,
        by_condition=rates(["condition_id"], [alpha]),
        by_size=detection_by_size(connection, at_alpha, _SUMMARY),
        nulls=nulls,
        null_replications=null_replications,
    )


def _check_panels(crossed: Table | None, by: Sequence[str]) -> None:
    if crossed and (count := len({row[1 : len(by)] for row in crossed.rows})) > _MOST_PANELS:
        raise InputError(
            f"--by {' and '.join(by[:-1])} would make {count:,} panels, and {_MOST_PANELS} is the "
            "most. Put the column with most values first, or leave some out with --where."
        )


def _default_crossing(margins: Mapping[str, Table]) -> list[str]:
    """Along the axis the numeric factor with most levels, in a panel for each of the next's."""
    levels = {name: set(rates.column(name)) for name, rates in margins.items()}
    ranked = sorted(
        levels, key=lambda name: (any(isinstance(x, str) for x in levels[name]), -len(levels[name]))
    )
    facets = [name for name in ranked[1:] if len(levels[name]) <= _MOST_PANELS_UNASKED]
    return [facets[0], ranked[0]] if facets else []


def _check_nulls(
    connection: sa.Connection, study: StoredStudy, request: Request, alpha: float
) -> tuple[NullCheck, int | None]:
    """Check the first replications of a large study, and say how many; of a small one, all."""
    where = [*request.where, "kind = false_positive"]
    [question] = ask(connection, [study], replace(request, by=(), where=where, alphas=[alpha]))
    measures = [x for x in question.measures if x.alpha and isinstance(x.source, Analysis)]
    per_replication = len(measures) * sum(each.item_total for each in question.conditions)
    last = ceil(_RESULTS_FOR_NULL_CHECK / max(1, per_replication))
    check = check_nulls(connection, [replace(question, measures=measures)], last)
    enough = {row["analysis"] for row in check.tests if row["values"] >= _FEWEST_NULL_VALUES}
    tests, quantiles = (
        replace(table, rows=[row for row in table.rows if row[1] in enough])
        for table in (check.tests, check.quantiles)
    )
    is_cut = any(each.replications > last for each in question.conditions)
    return NullCheck(tests, quantiles), last if is_cut else None


def _gather_with_paper(connection: sa.Connection, study: StoredStudy, request: Request) -> Findings:
    def compare(reader: sa.Connection) -> Reproduction | str:
        try:
            return compare_with_paper(reader, study, read_paper(study.name))
        except InputError as error:
            return str(error)

    if study.name not in published_studies():
        return _gather(connection, study, request)
    with read_meanwhile(connection, compare) as comparison:
        return replace(_gather(connection, study, request), published=comparison())
