"""rates, estimates, compare, null-check, regress and forest."""

from pathlib import Path
from typing import Annotated, Any

import typer

import difdb
from difdb.cli.query_options import with_query_options
from difdb.cli.shared import (
    DbOption,
    FormatOption,
    Repeated,
    StudiesArgument,
    StudyArgument,
    option,
    print_laid_out,
    print_table,
    say,
)
from difdb.model.choices import RegressionModel, RegressionView
from difdb.model.query_options import (
    OF_COMPARE,
    OF_ESTIMATES,
    OF_FOREST,
    OF_NULL_CHECK,
    OF_RATES,
    OF_REGRESS,
)
from difdb.report.estimates_layout import estimate_comparison_tables, estimate_tables
from difdb.report.pooled_layout import pooled_tables
from difdb.report.rates_layout import comparison_tables, paper_tables

app = typer.Typer()


@app.command()
@with_query_options(OF_RATES)
def rates(
    studies: StudiesArgument = None,
    format: FormatOption = "table",
    db: DbOption = None,
    **options: Any,
) -> None:
    """Give detection and false-positive rates."""
    is_pooled = options.get("pool") or options.get("each_study")
    table = difdb.rates(*studies or (), db=db, **options)
    print_laid_out(table, format, pooled_tables if is_pooled else paper_tables)


@app.command()
@with_query_options(OF_ESTIMATES)
def estimates(
    studies: StudiesArgument = None,
    format: FormatOption = "table",
    db: DbOption = None,
    **options: Any,
) -> None:
    """Give the bias, RMSE, coverage and rejection rate of estimates."""
    print_laid_out(difdb.estimates(*studies or (), db=db, **options), format, estimate_tables)


@app.command()
@with_query_options(OF_COMPARE)
def compare(
    study: StudyArgument,
    a: Annotated[str, typer.Argument(metavar="A", help="An analysis or rule.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The one to subtract from it.")],
    format: FormatOption = "table",
    db: DbOption = None,
    **options: Any,
) -> None:
    """Compare two analyses on the data sets that both have."""
    layout = estimate_comparison_tables if "name" in options else comparison_tables
    print_laid_out(difdb.compare(study, a, b, db=db, **options), format, layout)


@app.command()
@with_query_options(OF_NULL_CHECK)
def null_check(
    studies: StudiesArgument = None,
    quantiles: Annotated[
        bool, typer.Option("--quantiles", help="Print the points of the QQ plots instead.")
    ] = False,
    format: FormatOption = "table",
    db: DbOption = None,
    **options: Any,
) -> None:
    """Test whether p-values are uniform where there is no DIF."""
    found = difdb.null_check(*studies or (), db=db, **options)
    print_table(found.quantiles if quantiles else found.tests, format)


@app.command()
@with_query_options([name for name in OF_REGRESS if name != "familywise"])
def regress(
    formula: Annotated[str, option("TEXT", 'Such as "rate ~ p_difference * n".')],
    studies: StudiesArgument = None,
    model: Annotated[RegressionModel, typer.Option(help="Of rates, or their logits.")] = "linear",
    show: Annotated[
        RegressionView, typer.Option(help="What to print of each fit.")
    ] = "coefficients",
    at: Annotated[Repeated, option("EXPR", 'Predict at "n = 400 and a = 0.7". Repeatable.')] = None,
    format: FormatOption = "table",
    db: DbOption = None,
    **options: Any,
) -> None:
    """Regress rates, mean effects or estimates, over one study or many."""
    table = difdb.regress(
        *studies or (), formula=formula, db=db, model=model, show=show, at=at or (), **options
    )
    print_table(table, format)


@app.command()
@with_query_options(OF_FOREST)
def forest(
    studies: StudiesArgument = None,
    out: Annotated[Path, option("FILE", "A .pdf, .svg or .png.")] = Path("forest.pdf"),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    format: FormatOption = "table",
    db: DbOption = None,
    **options: Any,
) -> None:
    """Draw each study's rate and weight above the pooled rate, and print them."""
    from difdb.workflows.forest import draw_forest

    table = difdb.rates(*studies or (), db=db, each_study=True, **options)
    draw_forest(table, out, overwrite=overwrite)
    print_laid_out(table, format, pooled_tables)
    say(f"Wrote {out}.")
