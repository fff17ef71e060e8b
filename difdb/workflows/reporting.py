"""Reports and figures."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from matplotlib.figure import Figure

from difdb.errors import InputError, suggest
from difdb.manage.importing import refuse_if_imported
from difdb.model.choices import FigureFormat, check_choice
from difdb.model.table import Table
from difdb.report.canvas import Plate, compose, save
from difdb.report.figures import SIZE_ADJUSTED
from difdb.report.findings import Findings
from difdb.report.lab import MOST_IN_FULL, lab_document
from difdb.report.manuscript import plates_of, study_document
from difdb.report.writing import DOCUMENT_FORMATS, report_files
from difdb.saving import format_of
from difdb.stats.measures import MEASURES
from difdb.store.location import Target
from difdb.summarize.questions import Request
from difdb.workflows.arguments import Modules, as_list, load_methods, study_name
from difdb.workflows.queries import read_names, reading_studies
from difdb.workflows.rates import rates
from difdb.workflows.report_questions import ReportRequest, gather_findings, gather_main_findings

_MEASURES = (*MEASURES, SIZE_ADJUSTED)
_log = logging.getLogger("difdb")

Names = str | Sequence[str]
StudyFigures = tuple[Findings, dict[str, Plate]]


def write_report(
    study: str | None,
    out: str | Path,
    *,
    db: Target = None,
    by: Names = (),
    where: Names = (),
    alpha: float | Sequence[float] = (),
    analysis: Names = (),
    measure: Names = (),
    figure: str | None = None,
    figures: FigureFormat | None = None,
    methods_from: Modules = (),
    overwrite: bool = False,
) -> list[Path]:
    """Write a report, or one of its figures, and give the files written.

    Args:
        study: the study's name, or None for every study in the database.
        out: an .html, .docx, .md or .tex file; or with `figure`, a .pdf, .svg or .png file.
        db: an SQLite file or a postgresql:// URL; by default DIFDB_URL, else ./difdb.sqlite.
        by: for the crossed figures, the column along the axis, and up to two for the panels.
        where: comparisons that conditions and items must pass, such as "n >= 400".
        alpha: significance levels; by default the design's. Figures are drawn at the first.
        analysis: analyses and rules; by default all.
        measure: further outcomes to report: "fdr", "auc", "all_right" or "size-adjusted".
        figure: the name of the one figure to write, such as "detection".
        figures: "pdf", "svg" or "png", to save every figure beside the report as well.
        methods_from: files with methods of your own, whose descriptions the report then gives.
        overwrite: replace files that exist.

    Example:
        write_report("kennedy-1994", "paper.docx", figures="pdf")
        write_report("kennedy-1994", "power.png", figure="detection-crossed", by=["n", "a"])
    """
    path = Path(out)
    asked = _read_options(study, by, where, alpha, analysis, measure, figure)
    check_choice("figures", figures, FigureFormat, optional=True)
    if figure and figures:
        raise InputError("Give --figure for one figure, or --figures for a page with all of them.")
    if figure:
        ending = format_of(path, get_args(FigureFormat), "a figure")
    else:
        ending = format_of(path, DOCUMENT_FORMATS, "a report (as opposed to one --figure NAME)")
    load_methods(methods_from)
    with report_files(path, overwrite) as files:
        if figure:
            files.stream.write(save(_draw(db, study, asked), ending))
            return files.written
        studies = _gather(db, study, asked, with_figures=bool(figures))
        if study:
            files.write(study_document(*studies[0]), ending)
        else:
            files.write(lab_document(studies, _pool(db, asked.request.alphas)), ending)
        for findings, own in studies if figures else ():
            stem = path.stem if study else f"{path.stem}-{findings.study.name}"
            for plate in own.values():
                files.add_figure(plate, str(figures), stem)
    for findings, _ in studies:
        _tell_notices(findings)
    return files.written


def figure(
    study: str,
    name: str = "detection",
    *,
    db: Target = None,
    by: Names = (),
    where: Names = (),
    alpha: float | Sequence[float] = (),
    analysis: Names = (),
) -> Figure:
    """Give one figure of a study's report as a Matplotlib figure, to show, change or save.

    `name` is such as "detection", "false-positives", "conditions" or "fdr". The other arguments
    are those of `write_report`.

    Example:
        figure("kennedy-1994", "detection-crossed", by=["n", "a"]).savefig("power.pdf")
    """
    return _draw(db, study, _read_options(study, by, where, alpha, analysis, (), name))


def _read_options(
    study: str | None,
    by: Names,
    where: Names,
    alpha: float | Sequence[float],
    analysis: Names,
    measure: Names,
    figure: str | None,
) -> ReportRequest:
    along, *facets = dict.fromkeys(as_list(by)) or [""]
    crossed = [*facets, along] if along else []
    request = Request(crossed, as_list(where), as_list(alpha), *read_names(analysis))
    if not study and (figure or request.by or request.where or request.names):
        raise InputError("--figure, --by, --where and --analysis are for one study. Name it.")
    if len(request.by) > 3:
        raise InputError("--by takes a column for the axis, and at most two for the panels.")
    measures = list(dict.fromkeys(as_list(measure)))
    for name in measures:
        if name not in _MEASURES:
            raise InputError(f"There is no measure {name!r}. {suggest(name, _MEASURES)}")
    if figure:
        measures = [figure] if figure in _MEASURES else []
    return ReportRequest(request, measures, figure)


def _gather(
    db: Target, study: str | None, asked: ReportRequest, *, with_figures: bool = True
) -> list[StudyFigures]:
    names = [] if study is None else [study_name(study)]
    gathered: list[StudyFigures] = []
    with reading_studies(db, names, retired=False) as (connection, studies):
        if study:
            refuse_if_imported(studies[0], "results to report")
        studies = [each for each in studies if not each.citation]  # they show only in the pool
        for each in studies:
            if len(studies) > MOST_IN_FULL and not with_figures:
                gathered.append((gather_main_findings(connection, each, asked.request), {}))
            else:
                findings = gather_findings(connection, each, asked)
                gathered.append((findings, plates_of(findings)))
    return gathered


def _pool(db: Target, alphas: Sequence[float]) -> Table | str:
    """Text says why the studies cannot be pooled."""
    try:
        return rates(db=db, each_study=True, alpha=alphas[:1])
    except InputError as error:
        return str(error)


def _draw(db: Target, study: str | None, asked: ReportRequest) -> Figure:
    [(findings, available)] = _gather(db, study, asked)
    if asked.figure not in available:
        [(findings, available)] = _gather(db, study, replace(asked, figure=None))
        measures = [x for x in _MEASURES if findings.overall and x != asked.figure]
        advice = " ".join([suggest(str(asked.figure), [*available, *measures]), *findings.notices])
        raise InputError(f"{study} has no figure {asked.figure!r}. {advice}")
    plate = available[asked.figure]
    _log.info("%s", plate.caption)
    _tell_notices(findings)
    return compose(plate)


def _tell_notices(findings: Findings) -> None:
    for notice in findings.notices:
        _log.warning("%s", notice)
