"""Figures that set each analysis against a standard: the null distribution, or a paper."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from difdb.model.arrays import Floats
from difdb.model.table import RowByName
from difdb.report.canvas import BAND, GUIDE, Look, PanelSet, label
from difdb.report.curves import Point, Scale

_SMALLEST_P = 1e-8
_LOG = "\N{MINUS SIGN}log₁₀ p"


def null_panels(quantiles: Sequence[RowByName], looks: Mapping[str, Look]) -> list[PanelSet]:
    """A QQ plot of each analysis's p-values on items without DIF."""
    names = ("expected", "observed", "band_low", "band_high")
    values = np.array([[row[name] for name in names] for row in quantiles], float)
    values = -np.log10(values.clip(_SMALLEST_P))
    owners = np.array([row["analysis"] for row in quantiles], object)
    corner = values[:, 0].max() * 1.05, values.max() * 1.05
    panels = [
        partial(_draw_quantiles, name, values[owners == name], look, corner)
        for name, look in looks.items()
        if name in owners
    ]
    return [PanelSet(panels, columns=3)]


def _draw_quantiles(
    name: str, values: Floats, look: Look, corner: tuple[float, float], axes: Axes, width: float
) -> None:
    expected, observed, low, high = values[values[:, 0].argsort()].T
    right, top = corner
    axes.fill_between(expected, low, high, color=BAND, linewidth=0)
    axes.plot([0, right], [0, right], color=GUIDE, linewidth=0.6)
    axes.plot(expected, observed, "o", color=look["color"], markersize=1.6, markeredgewidth=0)
    axes.set(xlim=(0, right), ylim=(0, top), xlabel=f"Expected {_LOG}", ylabel=f"Observed {_LOG}")
    axes.set_title(label(name))


def scatter_panels(
    points: Sequence[Point], looks: Mapping[str, Look], scale: Scale, x_title: str
) -> list[PanelSet]:
    """A panel for each series, whose points would hide each other in one."""
    panels = []
    for name, look in looks.items():
        if own := [point for point in points if point.series == name]:
            panels.append(partial(_draw_scatter, own, look, scale, x_title))
    return [PanelSet(panels, columns=min(3, max(2, len(panels))))]


def _draw_scatter(
    points: Sequence[Point], look: Look, scale: Scale, x_title: str, axes: Axes, width: float
) -> None:
    x, y, low, high = np.array([(each.x, each.y, each.low, each.high) for each in points]).T
    axes.axhline(scale.guide or 0, color=GUIDE, linewidth=0.6)
    axes.vlines(x, low, high, color=look["color"], linewidth=0.4, alpha=0.6)
    axes.plot(x, y, **{**look, "linestyle": "none", "markersize": 2.6})
    axes.set(ylim=scale.limits, xlabel=x_title, ylabel=label(scale.title))
    axes.set_title(label(points[0].series))
