"""regress."""

from enum import StrEnum
from typing import Annotated

import typer

import difdb
from difdb.cli import asking
from difdb.cli.shared import (
    DbOption,
    Format,
    FormatOption,
    StudiesArgument,
    WhereOption,
    print_table,
)

app = typer.Typer()


class Model(StrEnum):
    LINEAR = "linear"
    BINOMIAL = "binomial"


class Show(StrEnum):
    COEFFICIENTS = "coefficients"
    SHARES = "shares"
    SUBSETS = "subsets"
    CORRELATIONS = "correlations"
    FITTED = "fitted"


@app.command()
def regress(
    formula: Annotated[
        str, typer.Option(metavar="TEXT", help='Such as "rate ~ p_difference * n".')
    ],
    studies: StudiesArgument = None,
    model: Annotated[Model, typer.Option(help="Least squares, or logistic.")] = Model.LINEAR,
    show: Annotated[Show, typer.Option(help="What to print of each fit.")] = Show.COEFFICIENTS,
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
    undefined: asking.UndefinedOption = asking.Undefined.UNFLAGGED,
    retired: asking.RetiredOption = False,
    format: FormatOption = Format.TABLE,
    db: DbOption = None,
) -> None:
    """Regress items' rates or mean effects, over one study or many."""
    table = difdb.regress(
        *studies or (),
        formula=formula,
        db=db,
        model=model.value,
        show=show.value,
        at=at or (),
        where=where or (),
        alpha=alpha or (),
        analysis=analysis or (),
        retired=retired,
        **asking.flagging(adjust, effect_class, min_effect, undefined),
    )
    print_table(table, format)
