"""regress."""

from typing import Annotated

import typer

import difdb
from difdb.cli import asking
from difdb.cli.shared import (
    DbOption,
    FormatOption,
    StudiesArgument,
    WhereOption,
    print_table,
)
from difdb.records.choices import (
    RegressionModel,
    RegressionView,
)

app = typer.Typer()


@app.command()
def regress(
    formula: Annotated[
        str, typer.Option(metavar="TEXT", help='Such as "rate ~ p_difference * n".')
    ],
    studies: StudiesArgument = None,
    model: Annotated[RegressionModel, typer.Option(help="Least squares, or logistic.")] = "linear",
    show: Annotated[
        RegressionView, typer.Option(help="What to print of each fit.")
    ] = "coefficients",
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="EXPR", help='Predict at "n = 400 and a = 0.7". Repeatable.'),
    ] = None,
    where: WhereOption = None,
    alpha: asking.AlphaOption = None,
    analysis: asking.AnalysisOption = None,
    adjust: asking.AdjustOption = None,
    effect_class: asking.EffectClassOption = None,
    min_effect: asking.MinEffectOption = None,
    undefined: asking.UndefinedOption = "unflagged",
    retired: asking.RetiredOption = False,
    format: FormatOption = "table",
    db: DbOption = None,
) -> None:
    """Regress items' rates or mean effects, over one study or many."""
    table = difdb.regress(
        *studies or (),
        formula=formula,
        db=db,
        model=model,
        show=show,
        at=at or (),
        where=where or (),
        alpha=alpha or (),
        analysis=analysis or (),
        retired=retired,
        **asking.flagging(adjust, effect_class, min_effect, undefined),
    )
    print_table(table, format)
