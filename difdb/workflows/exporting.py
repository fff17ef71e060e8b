"""Results and tables as files."""

import io
import logging
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from difdb.errors import InputError
from difdb.manage.importing import refuse_if_imported
from difdb.model.query_options import OF_ESTIMATE
from difdb.model.table import Table
from difdb.report.arrow_files import write_batches
from difdb.report.estimates_layout import estimate_tables
from difdb.report.formats import write_table
from difdb.report.manuscript_tables import write_sections
from difdb.report.rates_layout import Sections, paper_tables
from difdb.saving import format_of, new_file
from difdb.store.location import Target
from difdb.store.opening import open_database
from difdb.store.studies import read_studies
from difdb.summarize.truths import parse_truths
from difdb.workflows.arguments import as_list, per_analysis, study_name
from difdb.workflows.estimates import estimates as read_estimates
from difdb.workflows.rates import rates as read_rates
from difdb.workflows.raw_estimates import RawEstimates
from difdb.workflows.raw_results import RawResults
from difdb.workflows.raw_rows import RawRows

_RAW_ENDINGS = ("parquet", "csv")
_MANUSCRIPT_FORMATS = {"tex": "latex", "md": "markdown"}
_TABLE_ENDINGS = (*_RAW_ENDINGS, "json", *_MANUSCRIPT_FORMATS)


def export(
    source: str | Table,
    out: str | Path,
    *,
    db: Target = None,
    where: str | Sequence[str] = (),
    analysis: str | Sequence[str] = (),
    retired: bool = False,
    each_cell: bool = False,
    rates: bool = False,
    estimates: bool = False,
    summary: bool = False,
    overwrite: bool = False,
    **rate_options: Any,
) -> int:
    """Write a study's raw results, its estimates, rates or any table to a file, and count the rows.

    Args:
        source: a study's name, or a table that another function gave.
        out: a .parquet or .csv file; for rates and tables also .json, .tex or .md.
        db: an SQLite file or a postgresql:// URL; by default DIFDB_URL, else ./difdb.sqlite.
        where: comparisons that conditions and items must pass, such as "n >= 400".
        analysis: by default all. For raw results, a rule stands for its members.
        retired: include what has been dropped from the design.
        each_cell: repeat a result for each cell that shares its condition, and mark the repeats.
        rates: write rates in place of raw results.
        estimates: write each stored estimate in place of raw results; `name` chooses some.
        summary: with `estimates`, write what the function `estimates` gives.
        overwrite: replace `out` if it exists.
        rate_options: further arguments of `rates` or `estimates`, such as `by`.

    Example:
        export("kennedy-1994", "results.parquet")
        export("kennedy-1994", "table-10.tex", rates=True, by="n", alpha=0.05)
    """
    path = Path(out)
    if isinstance(source, Table):
        if any((db, where, analysis, retired, each_cell, rates, estimates, summary, rate_options)):
            raise InputError("A table is written as it is. Give only `out` and `overwrite`.")
    else:
        _check_options(
            rate_options, rates=rates, estimates=estimates, summary=summary, each_cell=each_cell
        )
    if isinstance(source, Table) or rates or summary:
        ending = format_of(path, _TABLE_ENDINGS, "a table")
    elif estimates:
        ending = format_of(path, _RAW_ENDINGS, "raw estimates (as opposed to --summary)")
    else:
        ending = format_of(path, _RAW_ENDINGS, "raw results (as opposed to --rates)")
    chosen: dict[str, Any] = {"where": as_list(where), "analysis": as_list(analysis)}
    with new_file(path, overwrite=overwrite) as stream:
        if isinstance(source, Table):
            return _write_table(source, path.stem, ending, stream)
        if rates or summary:
            ask, layout = (read_rates, paper_tables) if rates else (read_estimates, estimate_tables)
            table = ask(source, db=db, retired=retired, **chosen, **rate_options)
            return _write_table(table, path.stem, ending, stream, layout)
        with open_database(db) as database, database.reading() as connection:
            [study] = read_studies(connection, [study_name(source)])
            refuse_if_imported(study, "results to export")
            study = study if retired else study.current
            raw: RawRows
            if estimates:
                truths = parse_truths(per_analysis(rate_options.get("truth")), "--truth")
                names = as_list(rate_options.get("name"))
                raw = RawEstimates(study, names, truths, each_cell=each_cell, **chosen)
            else:
                raw = RawResults(study, each_cell=each_cell, **chosen)
            count = write_batches(raw.schema, raw.batches(connection), ending, stream)
            _tell(raw.notes(connection) if count else [*raw.notes(connection), "No results match."])
            return count


def _check_options(
    options: Collection[str], *, rates: bool, estimates: bool, summary: bool, each_cell: bool
) -> None:
    if rates and estimates:
        raise InputError("Give --rates or --estimates. For the estimates' figures, add --summary.")
    if summary and not estimates:
        raise InputError("--summary is for --estimates. For the tests' figures, give --rates.")
    if each_cell and (rates or summary):
        raise InputError("--each-cell is for raw results. Split rates with --by.")
    for option in options:
        flag = f"--{option.replace('_', '-')}"
        if option in OF_ESTIMATE and not estimates:
            raise InputError(f"{flag} is for estimates. Add --estimates, or remove it.")
        if option not in OF_ESTIMATE and not (rates or summary):
            what, needed = ("their summary", "--summary") if estimates else ("rates", "--rates")
            raise InputError(f"{flag} is for {what}. Add {needed}, or remove it.")


def _write_table(
    table: Table,
    name: str,
    ending: str,
    stream: BinaryIO,
    layout: Callable[..., Sections] | None = None,
) -> int:
    _tell(table.notes)
    if ending == "parquet":
        arrow = table.to_arrow()
        return write_batches(arrow.schema, arrow.to_batches(), ending, stream)
    text = io.StringIO()
    if ending not in _MANUSCRIPT_FORMATS:
        write_table(table, ending, text)
    else:
        sections = [("", table.as_printed())]
        if layout:
            sections = [*layout(table.as_printed(), fit=False), ("", Table((), (), table.notes))]
        write_sections(sections, _MANUSCRIPT_FORMATS[ending], text, name)
    stream.write(text.getvalue().encode())
    return len(table)


def _tell(notes: Sequence[str]) -> None:
    for note in notes:
        logging.getLogger("difdb").warning("%s", note)
