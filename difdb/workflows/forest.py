"""The forest plot of a pool of studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack, get_args

from difdb.errors import InputError
from difdb.model.choices import FigureFormat
from difdb.model.query_options import OF_FOREST, QueryOptions
from difdb.model.table import Table
from difdb.report.pooled_layout import pools_in
from difdb.saving import format_of, new_file
from difdb.store.location import Target
from difdb.workflows.arguments import Studies
from difdb.workflows.queries import takes_query_options
from difdb.workflows.rates import rates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 24


@takes_query_options(OF_FOREST)
def forest(
    *studies: Studies,
    db: Target = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[QueryOptions],
) -> "Figure":
    """Draw each study's rate and weight above the pooled rate, as a Matplotlib figure.

    There is a panel for each row of `rates(pool=True)`, and `rates(each_study=True)` has the
    numbers. `out` also saves the figure, as .pdf, .svg or .png.

    Example:
        forest(method="mh", alpha=0.05, where="kind = false_positive", out="forest.pdf")
    """
    table = rates(*studies, db=db, **options | {"each_study": True})
    return draw_forest(table, out, overwrite=overwrite)


def draw_forest(table: Table, out: str | Path | None, *, overwrite: bool) -> "Figure":
    from difdb.report.canvas import compose, save
    from difdb.report.forest import forest_plate

    if not (count := len(pools_in(table))):
        raise InputError(" ".join(["There is no rate to draw.", *table.notes]))
    if count > MOST_PANELS:
        raise InputError(
            f"This makes {count:,} forest plots, and the limit is {MOST_PANELS}. Choose with "
            "--method, --analysis, --alpha or --where."
        )
    figure = compose(forest_plate(table))
    if out is not None:
        ending = format_of(Path(out), get_args(FigureFormat), "a figure")
        with new_file(Path(out), overwrite=overwrite) as stream:
            stream.write(save(figure, ending))
    return figure
