"""Figures with a row for each analysis, item or study."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from difdb.report.canvas import (
    BAND,
    CHARACTERS_PER_INCH,
    GUIDE,
    POINTS_AS_VECTORS,
    Look,
    PanelSet,
    in_runs,
    label,
)
from difdb.report.curves import Point, Scale

_MOST_ROWS = 25
_GOLDEN = 0.6180339887  # its multiples spread evenly, with no random numbers
_INSIDE: Look = {"color": "0.5", "marker": "o", "linestyle": "none", "markerfacecolor": "none"}
_OUTSIDE: Look = {"color": "#801800", "marker": "x", "linestyle": "none"}


def interval_rows(
    points: Sequence[Point],
    looks: Mapping[str, Look],
    scale: Scale,
    legend: Sequence[tuple[str, Look]] = (),
) -> list[PanelSet]:
    """A row for each point, named by its `x`, with its interval."""
    sets = []
    for run in in_runs(points, _MOST_ROWS):
        height = _height([point.x for point in run], 0.2)
        sets.append(PanelSet([partial(_draw_intervals, run, looks, scale)], legend, 1, height))
    return sets


def swarm_rows(points: Sequence[Point], scale: Scale) -> list[PanelSet]:
    """A row for each series, with all its points. Hollow ones are marked as outside the band."""
    legend = [("a condition", _INSIDE)]
    if any(point.hollow for point in points):
        legend.append(("its whole 95% interval is outside the band", _OUTSIDE))
    names = list(dict.fromkeys(point.series for point in points))
    return [
        PanelSet([partial(_draw_swarms, points, run, scale)], legend, 1, _height(run, 0.42))
        for run in in_runs(names, _MOST_ROWS // 2)
    ]


def _height(names: Sequence[str], least: float) -> float:
    lines = max(label(name, 18).count("\n") + 1 for name in names)
    return 0.6 + len(names) * max(least, 0.14 * lines)


def _draw_rows(axes: Axes, names: Sequence[str], scale: Scale, width: float) -> None:
    room = max(18, int(CHARACTERS_PER_INCH * width / 3))
    axes.set_yticks(range(len(names)), [label(name, room) for name in names])
    axes.set(ylim=(len(names) - 0.5, -0.5), xlim=scale.limits, xlabel=label(scale.title, room + 8))
    axes.grid(axis="x")
    if scale.band:
        axes.axvspan(*scale.band, color=BAND, linewidth=0)
    if scale.guide is not None:
        axes.axvline(scale.guide, color=GUIDE, linewidth=0.6, zorder=1.5)


def _draw_intervals(
    points: Sequence[Point], looks: Mapping[str, Look], scale: Scale, axes: Axes, width: float
) -> None:
    _draw_rows(axes, [point.x for point in points], scale, width)
    for row, point in enumerate(points):
        look = looks[point.series]
        axes.plot([point.low, point.high], [row, row], color=look["color"], linewidth=0.8)
        fill = "white" if point.hollow else look["color"]
        axes.plot(point.y, row, **{**look, "markerfacecolor": fill, "markersize": 4.5})


def _draw_swarms(
    points: Sequence[Point], names: Sequence[str], scale: Scale, axes: Axes, width: float
) -> None:
    _draw_rows(axes, names, scale, width)
    many = len(points) > POINTS_AS_VECTORS
    for row, name in enumerate(names):
        own = sorted((point for point in points if point.series == name), key=lambda x: x.y)
        x, outside = np.array([each.y for each in own]), np.array([each.hollow for each in own])
        y = row + 0.7 * ((np.arange(len(own)) * _GOLDEN + 0.5) % 1 - 0.5)
        for chosen, look in ((~outside, _INSIDE), (outside, _OUTSIDE)):
            size = 1.5 if many else 3.2
            axes.plot(x[chosen], y[chosen], **look, mew=0.6, markersize=size, rasterized=many)
