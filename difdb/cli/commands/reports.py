"""report, export and archive."""

from pathlib import Path
from typing import Annotated, Any

import typer

import difdb
from difdb.cli.query_options import with_query_options
from difdb.cli.shared import (
    DbOption,
    ModulesOption,
    OverwriteOption,
    Repeated,
    StudyArgument,
    option,
    say,
    split_commas,
)
from difdb.model.choices import FigureFormat
from difdb.model.query_options import OF_ESTIMATE, OF_RATES

app = typer.Typer()


@app.command()
@with_query_options(["where", "analysis"])
def report(
    out: Annotated[
        Path, option("FILE", "An .html, .docx, .md or .tex file; with --figure .pdf, .svg or .png.")
    ],
    study: Annotated[
        str | None, typer.Argument(metavar="STUDY", help="Default: every study.")
    ] = None,
    by: Annotated[
        Repeated,
        typer.Option(
            metavar="COLUMN",
            callback=split_commas,
            help="The axis of the crossed figures; repeat it, at most twice, for their panels.",
        ),
    ] = None,
    alpha: Annotated[
        list[float] | None, option("A", "Default: the design's. Figures use the first. Repeatable.")
    ] = None,
    measure: Annotated[
        Repeated,
        typer.Option(
            metavar="NAME",
            callback=split_commas,
            help="Also report fdr, auc, all_right or size-adjusted. Repeatable.",
        ),
    ] = None,
    figure: Annotated[
        str | None, option("NAME", "Write just this figure, such as detection.")
    ] = None,
    figures: Annotated[
        FigureFormat | None, typer.Option(help="Also save every figure beside the report.")
    ] = None,
    methods_from: ModulesOption = None,
    overwrite: OverwriteOption = False,
    db: DbOption = None,
    **options: Any,
) -> None:
    """Write a report as HTML, Word, Markdown or LaTeX, or one of its figures."""
    page, *beside = difdb.write_report(
        study,
        out,
        db=db,
        by=by or (),
        alpha=alpha or (),
        measure=measure or (),
        methods_from=methods_from or (),
        figure=figure,
        figures=figures,
        overwrite=overwrite,
        **options,
    )
    say(f"Wrote {page}, with {len(beside)} figure file(s)." if beside else f"Wrote {page}.")


@app.command()
@with_query_options([*(name for name in OF_RATES if name != "pool"), *OF_ESTIMATE])
def export(
    study: StudyArgument,
    out: Annotated[
        Path, option("FILE", "A .parquet or .csv file; for rates also .json, .tex, .md.")
    ],
    each_cell: Annotated[
        bool, typer.Option("--each-cell", help="Repeat results for cells that share a condition.")
    ] = False,
    overwrite: OverwriteOption = False,
    rates: Annotated[
        bool,
        typer.Option(
            "--rates", help="Write rates. Raw results take only --where, --analysis and --retired."
        ),
    ] = False,
    estimates: Annotated[
        bool, typer.Option("--estimates", help="Write each stored estimate; --name chooses some.")
    ] = False,
    summary: Annotated[
        bool, typer.Option("--summary", help="With --estimates, write their bias, RMSE and so on.")
    ] = False,
    db: DbOption = None,
    **options: Any,
) -> None:
    """Write raw results, estimates or rates to a file."""
    count = difdb.export(
        study,
        out,
        db=db,
        each_cell=each_cell,
        rates=rates,
        estimates=estimates,
        summary=summary,
        overwrite=overwrite,
        **options,
    )
    say(f"Wrote {count:,} {'rates' if rates else 'rows'} to {out}.")


@app.command()
def archive(
    study: StudyArgument,
    out: Annotated[Path, option("FILE", "A .zip file.")],
    methods_from: ModulesOption = None,
    with_responses: Annotated[
        bool, typer.Option("--with-responses", help="Allow real persons' responses in it.")
    ] = False,
    overwrite: OverwriteOption = False,
    db: DbOption = None,
) -> None:
    """Write a finished study as an archive for a journal, with how to verify it."""
    difdb.archive(
        study,
        out,
        db=db,
        methods_from=methods_from or (),
        with_responses=with_responses,
        overwrite=overwrite,
    )
    say(f"Wrote {out}.")
