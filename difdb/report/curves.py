"""Values with intervals along an axis: a line for each analysis or group, in one panel or many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from difdb.model.arrays import Floats
from difdb.report.canvas import (
    BAND,
    CHARACTERS_PER_INCH,
    GUIDE,
    POINTS_AS_VECTORS,
    Look,
    PanelSet,
    columns_for,
    in_runs,
    label,
)

HOLLOW: tuple[str, Look] = (
    "Type I error is inflated here",
    {"color": "0.3", "marker": "o", "linestyle": "none", "markerfacecolor": "white"},
)
_MOST_SERIES = 5
_MOST_TICKED = 12
_MOST_MARKERS = 25
_MARKER_WIDTH = 0.06  # inches
_MARGIN = 0.6  # of a panel, for its vertical axis


class Point(NamedTuple):
    series: str
    x: Any
    y: float
    low: float
    high: float
    hollow: bool = False


@dataclass(frozen=True)
class Scale:
    """The axis of the values."""

    title: str
    limits: tuple[float, float]
    guide: float | None = None
    """Where a line marks what the value should be."""
    band: tuple[float, float] | None = None

    @classmethod
    def around(cls, title: str, points: Sequence[Point], guide: float | None = None) -> "Scale":
        ends = [end for point in points for end in (point.low, point.y, point.high)]
        ends += [] if guide is None else [guide]
        room = 0.06 * (max(ends) - min(ends)) or 0.5
        return cls(title, (min(ends) - room, max(ends) + room), guide)


@dataclass(frozen=True)
class Curves:
    """What one panel shows: at most one point for each series and level."""

    points: Sequence[Point]
    levels: Sequence[Any]
    x_title: str
    title: str = ""
    printed: Mapping[Any, Any] = field(default_factory=dict)
    """Other names for levels."""
    is_continuous: bool = False
    """Whether the levels are mere steps along a scale, which need no tick each."""

    @property
    def is_numeric(self) -> bool:
        return not any(isinstance(level, str) or level is None for level in self.levels)


def curve_sets(
    panels: Sequence[Curves], looks: Mapping[str, Look], scale: Scale, columns: int | None = None
) -> list[PanelSet]:
    """Give the panels under a legend, and again for each further few series."""
    cut = [part for panel in panels for part in _with_few_names(panel)]
    columns = columns if columns and len(cut) == len(panels) else columns_for(len(cut))
    present = {point.series for panel in cut for point in panel.points}
    runs = in_runs([name for name in looks if name in present], _MOST_SERIES)
    height = 1.9 if ceil(len(cut) / columns) * len(runs) > 2 else 2.6 if columns == 1 else 2.2
    sets = []
    for names in runs:
        own = {name: looks[name] for name in names}
        legend = list(own.items())
        if any(point.hollow and point.series in own for panel in cut for point in panel.points):
            legend.append(HOLLOW)
        painters = [partial(_draw_panel, panel, own, scale) for panel in cut]
        sets.append(PanelSet(painters, legend, columns, height))
    return sets


def _with_few_names(panel: Curves) -> list[Curves]:
    """Every named level needs its tick, so many of them take several panels."""
    if panel.is_numeric:
        return [panel]
    return [
        replace(panel, levels=run, points=[each for each in panel.points if each.x in run])
        for run in in_runs(panel.levels, _MOST_TICKED)
    ]


def _draw_panel(
    panel: Curves, looks: Mapping[str, Look], scale: Scale, axes: Axes, width: float
) -> None:
    inches = width - _MARGIN
    room = int(CHARACTERS_PER_INCH * inches)
    places, step = _lay_out_axis(axes, panel, len(looks), inches)
    for index, (name, look) in enumerate(looks.items()):
        own = sorted((x for x in panel.points if x.series == name), key=lambda x: places[x.x])
        x = np.array([places[point.x] for point in own]) + step * (index - (len(looks) - 1) / 2)
        _draw_series(axes, x, own, look if panel.is_numeric else {**look, "linestyle": "none"})
    if scale.band:
        axes.axhspan(*scale.band, color=BAND, linewidth=0)
    if scale.guide is not None:
        axes.axhline(scale.guide, color=GUIDE, linewidth=0.6, zorder=1.5)
    axes.set(ylim=scale.limits, ylabel=label(scale.title))
    axes.grid(axis="y")
    if panel.title:
        axes.set_title("\n".join(label(line, room) for line in panel.title.split("\n")))


def _draw_series(axes: Axes, x: Floats, points: Sequence[Point], look: Look) -> None:
    y, low, high = np.array([(each.y, each.low, each.high) for each in points]).reshape(-1, 3).T
    colour, raster = look["color"], len(points) > POINTS_AS_VECTORS / 10
    hollow = np.array([point.hollow for point in points], bool)
    marked = np.ones(len(points), bool)
    if len(points) > _MOST_MARKERS and look["linestyle"] != "none":
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0, rasterized=raster)
        marked = np.arange(len(points)) % ceil(len(points) / 10) == 0
    else:
        axes.vlines(x, low, high, color=colour, linewidth=0.7, rasterized=raster)
    axes.plot(x, y, **{**look, "marker": ""}, rasterized=raster)
    for chosen, fill in ((marked & ~hollow, colour), (marked & hollow, "white")):
        if chosen.any():
            dots = {**look, "linestyle": "none", "markerfacecolor": fill}
            axes.plot(x[chosen], y[chosen], **dots, zorder=3, rasterized=raster)


def _lay_out_axis(
    axes: Axes, panel: Curves, series: int, inches: float
) -> tuple[dict[Any, float], float]:
    """Give each level's place, and how far apart to set the series there."""
    room = int(CHARACTERS_PER_INCH * inches)
    levels = sorted(panel.levels) if panel.is_numeric else list(panel.levels)
    texts = [panel.printed.get(level, level) for level in levels]
    places, title = np.arange(len(levels), dtype=float), panel.x_title
    is_scale = panel.is_numeric and (panel.is_continuous or len(levels) > _MOST_TICKED)
    if panel.is_numeric and len(levels) > 1:
        values = np.array(levels, float)
        closest = inches * np.diff(values).min() / (np.ptp(values) + np.diff(values).min())
        longest = max(len(label(text)) for text in texts)
        needed = max((longest + 1) / CHARACTERS_PER_INCH, series * _MARKER_WIDTH)
        is_even = np.allclose(np.diff(values), np.diff(values).mean())
        if closest >= needed or is_even or is_scale:
            places = values
        else:
            title += " (not to scale)"
    gap = float(np.diff(places).min()) if len(levels) > 1 else 1.0
    span = float(np.ptp(places)) + gap
    if is_scale:
        axes.locator_params(axis="x", nbins=max(3, room // 7))
    else:
        _name_ticks(axes, places, texts, int(room * gap / span))
    margin = max(gap / 2, 0.02 * span)
    axes.set(xlim=(places[0] - margin, places[-1] + margin), xlabel=label(title, room + 4))
    step = min(_MARKER_WIDTH * span / inches, 0.85 * gap / series)
    return dict(zip(levels, places.tolist(), strict=True)), step * (len(levels) <= _MOST_MARKERS)


def _name_ticks(axes: Axes, places: Floats, texts: Sequence[Any], room: int) -> None:
    """Set every level's name, on end if `room` characters are too few."""
    if max(len(word) for text in texts for word in [*label(text).split(), ""]) < room:
        axes.set_xticks(places, [label(text, room - 1) for text in texts])
        return
    lines = min(3, max(1, room // 2))
    names = []
    for text in texts:
        name = label(text, 14)
        if name.count("\n") >= lines:
            name = name.replace("\n", " ")
            name = name if len(name) <= 18 else f"{name[:9]}…{name[-8:]}"
        names.append(name)
    axes.set_xticks(places, names, rotation=90)
