"""regress."""

from typing import Annotated, Any

import typer

import difdb
from difdb.cli.query_options import with_query_options
from difdb.cli.shared import (
    DbOption,
    FormatOption,
    StudiesArgument,
    print_table,
)
from difdb.model.choices import (
    RegressionModel,
    RegressionView,
)
from difdb.model.query_options import OF_REGRESS

app = typer.Typer()


@app.command()
@with_query_options([name for name in OF_REGRESS if name != "familywise"])
def regress(
    formula: Annotated[
        str, typer.Option(metavar="TEXT", help='Such as "rate ~ p_difference * n".')
    ],
    studies: StudiesArgument = None,
    model: Annotated[RegressionModel, typer.Option(help="Of rates, or their logits.")] = "linear",
    show: Annotated[
        RegressionView, typer.Option(help="What to print of each fit.")
    ] = "coefficients",
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="EXPR", help='Predict at "n = 400 and a = 0.7". Repeatable.'),
    ] = None,
    format: FormatOption = "table",
    db: DbOption = None,
    **options: Any,
) -> None:
    """Regress rates, mean effects or estimates, over one study or many."""
    table = difdb.regress(
        *studies or (), formula=formula, db=db, model=model, show=show, at=at or (), **options
    )
    print_table(table, format)
