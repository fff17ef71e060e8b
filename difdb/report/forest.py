"""Forest plots: each study's rate and share of the weight, above the pooled rate."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes

from difdb.model.table import RowByName, Table
from difdb.report.canvas import GUIDE, PanelSet, Plate, label
from difdb.report.pooled_layout import Pooled, pools_in

_MOST_NAMED = 35
_ROW_HEIGHT = 0.19
_CAPTION = (
    "Squares are the studies' own rates, with 95% intervals for their Monte Carlo error; their "
    "areas are as the studies' weights. The diamond is the pooled rate, with a 95% interval that "
    "also allows for variation between studies and between conditions."
)


def forest_plate(rates: Table) -> Plate:
    """A panel for each pooled row of the table that `rates` gives with `each_study`."""
    sets = []
    for pool in pools_in(rates):
        rows = min(len(pool.studies), _MOST_NAMED) + 1
        sets.append(PanelSet([partial(_draw, pool)], height=0.85 + _ROW_HEIGHT * rows))
    return Plate("forest", _CAPTION, sets)


def _draw(pool: Pooled, axes: Axes, width: float) -> None:
    studies, whole = pool.studies, pool.row
    is_named = len(studies) <= _MOST_NAMED
    if not is_named:  # too many to name, so their order shows the spread
        studies = sorted(studies, key=lambda row: row["rate"])
    step = 1.0 if is_named else (_MOST_NAMED - 1) / len(studies)
    places = [index * step for index in range(len(studies))]
    bottom = min(len(studies), _MOST_NAMED) + 0.3
    rates, lows, highs = (_percent(studies, name) for name in ("rate", "ci_low", "ci_high"))
    axes.hlines(
        places, lows, highs, color="black" if is_named else "0.6", linewidth=0.8 * step**0.5
    )
    heaviest = max(row["weight"] for row in studies)
    areas = [2 + 45 * step * max(row["weight"], 0) / heaviest for row in studies]
    axes.scatter(rates, places, areas, "black", marker="s", linewidths=0, zorder=3)
    [rate], [low], [high] = (_percent([whole], name) for name in ("rate", "ci_low", "ci_high"))
    axes.fill([low, rate, high, rate], [bottom, bottom - 0.35, bottom, bottom + 0.35], "#0060a0")
    axes.axvline(rate, color="#0060a0", linewidth=0.6, linestyle=":")
    if whole["kind"] == "false_positive" and whole["alpha"]:
        axes.axvline(100 * whole["alpha"], color=GUIDE, linewidth=0.6)

    named: list[RowByName] = [*studies, whole] if is_named else [whole]
    ticks = [*places, bottom] if is_named else [bottom]
    names = [label(row["study"], 200)[:32] for row in named[:-1]]
    axes.set_yticks(ticks, [*names, "pooled" if is_named else f"{len(studies):,} studies"])
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set(ylim=(bottom + 0.7, -0.7), xlabel=f"{pool.outcome}, %")
    axes.set_title(label(pool.title + _spreads(whole), int(13 * width)), loc="left")
    if width > 4:
        figures = axes.secondary_yaxis("right")
        figures.set_yticks(ticks, list(map(_figures, named)))
        figures.tick_params(length=0)
        figures.spines["right"].set_visible(False)


def _percent(rows: Sequence[RowByName], column: str) -> list[float]:
    return [100 * row[column] for row in rows]


def _figures(row: RowByName) -> str:
    rate, low, high = (100 * row[name] for name in ("rate", "ci_low", "ci_high"))
    return f"{rate:.1f} [{low:.1f}, {high:.1f}]   {row['weight']:.0%}"


def _spreads(row: RowByName) -> str:
    told = [
        f"{100 * row[column]:.1f} between {units}"
        for column, units in (("study_sd", "studies"), ("condition_sd", "conditions"))
        if row[column] is not None
    ]
    return f". SD {', '.join(told)}" if told else ""
