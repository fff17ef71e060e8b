"""What all figures share: a look that survives grey print, panels under a legend, and saving."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, TypeVar

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from difdb.report.formats import display

WIDTH = 6.5  # inches: the text of a Letter or A4 page
BAND = "0.88"
GUIDE = "0.45"
POINTS_AS_VECTORS = 1500  # more would make files large and viewers slow
CHARACTERS_PER_INCH = 14
_PAGE_HEIGHT = 7.8
_LEGEND_LINE = 0.17

Value = TypeVar("Value")
Look = Mapping[str, Any]
Panel = Callable[[Axes, float], None]
"""Draws on the axes, given the panel's width in inches."""

_SETTINGS = {
    "text.parse_math": False,  # a label with two dollar signs is not a formula
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titley": 1,  # or Matplotlib measures every tick to place a title
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "0.93",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1,
    "lines.markersize": 3.6,
    "lines.markeredgewidth": 0.8,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "difdb",
}
_COLOURS = (
    *("#000000", "#d55e00", "#0060a0", "#009e73", "#a8407f"),
    *("#8a6d00", "#5b3fb0", "#2b8fbf", "#9c1c1c", "#666666"),
)
_MARKERS = "os^DvPX<>*"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (9, 2)))
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@dataclass(frozen=True)
class PanelSet:
    """Panels under one legend."""

    panels: Sequence[Panel]
    legend: Sequence[tuple[str, Look]] = field(default=())
    columns: int = 1
    height: float = 2.1
    """Of one panel, in inches."""
    has_one_scale: bool = True
    """Whether a row of panels needs its vertical axis only once."""


@dataclass(frozen=True)
class Plate:
    """A figure that is drawn only if it is wanted."""

    name: str
    caption: str
    sets: Sequence[PanelSet]


class ShownFigure(Figure):
    """A notebook shows a plain Figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        return save(self, "png", dots=110)


def look_of(position: int) -> Look:
    """Give each analysis, by its place in the design, one look in all figures."""
    round_number, place = divmod(position, len(_COLOURS))
    return {
        "color": _COLOURS[place],
        "marker": _MARKERS[(place + round_number) % len(_MARKERS)],
        "linestyle": _DASHES[(place + place // len(_DASHES)) % len(_DASHES)],
    }


def label(value: Any, width: int = 28) -> str:
    """A value as a label of up to three lines. One that is longer keeps both its ends."""
    text = display(value) if value is not None else "(none)"
    if not isinstance(value, str):
        return text.replace("-", "\N{MINUS SIGN}")
    if len(text) > 3 * width:
        text = f"{text[: 3 * width // 2 - 1]}…{text[-(3 * width // 2) :]}"
    return "\n".join(textwrap.wrap(text, width))


def in_runs(values: Sequence[Value], most: int) -> list[Sequence[Value]]:
    """Cut into as few runs as hold `most` each, about equally long."""
    size = columns_for(len(values), most)
    return [values[start : start + size] for start in range(0, len(values), size)]


def columns_for(count: int, most: int = 3) -> int:
    """As few columns as give the fewest rows."""
    return ceil(count / ceil(count / most)) if count else 1


@contextmanager
def _our_style() -> Iterator[None]:
    with style.context(["default", _SETTINGS]):
        yield


def save(figure: Figure, format: str, dots: int | None = None) -> bytes:
    """Give a figure's file, whatever the user's Matplotlib settings are."""
    stream = io.BytesIO()
    with _our_style(), warnings.catch_warnings():
        if format == "svg":  # its text is set by the viewer, which has more fonts
            warnings.filterwarnings("ignore", "Glyph .* missing")
        dots = dots or (300 if format == "png" else 200)
        figure.savefig(stream, format=format, dpi=dots, metadata=_UNDATED[format])
    return stream.getvalue()


def compose(plate: Plate) -> Figure:
    """Draw all panels as one figure, as wide as a page."""
    heights = list(map(_height, plate.sets))
    with _our_style():
        figure = ShownFigure(figsize=(WIDTH, sum(heights)), layout="constrained")
        parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights).ravel()
        for part, panel_set in zip(parts, plate.sets, strict=True):
            _draw_set(part, panel_set)
    return figure


def draw_alone(panel: Panel, width: float, height: float) -> Figure:
    """Draw one panel, for a page that arranges its panels to fit the screen."""
    with _our_style():
        figure = Figure(figsize=(width, height), layout="constrained")
        panel(figure.add_subplot(), width)
    return figure


def draw_sample(look: Look) -> Figure:
    """Draw what stands before a name in a legend."""
    with _our_style():
        figure = Figure(figsize=(0.4, 0.12))
        figure.add_artist(Line2D([0, 0.5, 1], [0.5] * 3, markevery=[1], **look))
    return figure


def split_into_pages(plate: Plate) -> list[Plate]:
    """Cut between rows of panels, so that no part is taller than a page."""
    pages: list[list[PanelSet]] = [[]]
    for whole in plate.sets:
        rows = max(1, int((_PAGE_HEIGHT - _legend_height(whole)) // whole.height))
        for start in range(0, len(whole.panels), rows * whole.columns):
            part = replace(whole, panels=whole.panels[start : start + rows * whole.columns])
            if pages[-1] and sum(map(_height, [*pages[-1], part])) > _PAGE_HEIGHT:
                pages.append([])
            pages[-1].append(part)
    plates = [replace(plate, sets=pages[0])]
    for number, sets in enumerate(pages[1:], 2):
        plates.append(Plate(f"{plate.name}-{number}", "The figure before, continued.", sets))
    return plates


def _draw_set(part: SubFigure, panel_set: PanelSet) -> None:
    columns = panel_set.columns
    if panel_set.legend:
        part.legend(
            [Line2D([], [], **look) for _, look in panel_set.legend],
            [f" {label(name, 70)}" for name, _ in panel_set.legend],  # _ first would hide it
            loc="outside upper center",
            ncols=_legend_columns(panel_set),
        )
    grid = part.add_gridspec(ceil(len(panel_set.panels) / columns), columns)
    for index, panel in enumerate(panel_set.panels):
        axes = part.add_subplot(grid[index])
        panel(axes, (WIDTH - 0.55) / columns + 0.45 if panel_set.has_one_scale else WIDTH / columns)
        if index % columns and panel_set.has_one_scale:
            axes.tick_params(labelleft=False)
            axes.set_ylabel("")


def _height(panel_set: PanelSet) -> float:
    rows = ceil(len(panel_set.panels) / panel_set.columns)
    return rows * panel_set.height + _legend_height(panel_set)


def _legend_height(panel_set: PanelSet) -> float:
    if not panel_set.legend:
        return 0
    return 0.15 + _LEGEND_LINE * ceil(len(panel_set.legend) / _legend_columns(panel_set))


def _legend_columns(panel_set: PanelSet) -> int:
    sample, room = 10, 100  # in characters
    lengths = [min(70, len(name)) + sample for name, _ in panel_set.legend]
    return len(lengths) if sum(lengths) <= room else max(1, room // max(lengths))
