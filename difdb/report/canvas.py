"""What all figures share: a look that survives grey print, a grid of panels, and saving."""

import io
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from math import ceil
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from difdb.report.formats import display

WIDTH = 6.5  # inches: the text of a Letter or A4 page
BAND = "0.88"
POINTS_AS_VECTORS = 1500  # more would make files large and viewers slow

Look = Mapping[str, Any]
Looks = Mapping[str, Look]
"""How each analysis is drawn, by name."""

_SETTINGS = {
    "text.parse_math": False,  # a label with two dollar signs is not a formula
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "0.93",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "difdb",
}
# Marker and dash alone tell the analyses apart. No panel has more analyses than there are looks.
_LOOKS: tuple[Look, ...] = (
    {"color": "#000000", "marker": "o", "linestyle": "-"},
    {"color": "#d55e00", "marker": "s", "linestyle": (0, (4, 1.5))},
    {"color": "#0060a0", "marker": "^", "linestyle": (0, (1, 1.2))},
    {"color": "#009e73", "marker": "D", "linestyle": (0, (5, 1.2, 1, 1.2))},
    {"color": "#a8407f", "marker": "v", "linestyle": (0, (9, 2))},
)
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def render(draw: Callable[[], Figure], format: str) -> bytes:
    """Draw a figure and give its file, whatever the user's matplotlib settings are."""
    stream = io.BytesIO()
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        if format == "svg":  # its text is set by the viewer, which has more fonts
            warnings.filterwarnings("ignore", "Glyph .* missing")
        dots = 300 if format == "png" else 200
        draw().savefig(stream, format=format, dpi=dots, metadata=_UNDATED[format])
    return stream.getvalue()


def label(value: Any, width: int = 28) -> str:
    """A value as a label of up to three lines. One that is longer keeps both its ends."""
    text = display(value) if value is not None else "(none)"
    if not isinstance(value, str):
        return text.replace("-", "\N{MINUS SIGN}")
    if len(text) > 3 * width:
        text = f"{text[: 3 * width // 2 - 1]}…{text[-(3 * width // 2) :]}"
    return "\n".join(textwrap.wrap(text, width))


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def columns_for(panel_count: int, most: int = 4) -> int:
    """As few columns as give the fewest rows."""
    return ceil(panel_count / ceil(panel_count / most))


def panel_grid(figure: Any, count: int, columns: int, y_label: str) -> list[Axes]:
    """Panels in reading order. They have one vertical scale, which each row shows once."""
    grid = figure.add_gridspec(ceil(count / columns), columns)
    panels: list[Axes] = [figure.add_subplot(grid[index]) for index in range(count)]
    for index, axes in enumerate(panels):
        axes.grid(axis="y")
        if index % columns:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel(y_label)
    return panels


def analysis_panels(
    analyses: Sequence[str], count: int, columns: int, y_label: str
) -> tuple[Figure, list[tuple[Looks, list[Axes]]]]:
    """Give `count` panels under a legend, and again for each further few analyses."""
    size = ceil(len(analyses) / ceil(len(analyses) / len(_LOOKS)))
    groups = [analyses[start : start + size] for start in range(0, len(analyses), size)]
    rows = ceil(count / columns)
    row_height = 1.75 if rows * len(groups) > 2 else {1: 2.8, 2: 2.4}.get(columns, 2.1)
    names = [[label(name, 70) for name in group] for group in groups]
    across = list(map(_legend_columns, names))
    heights = [
        rows * row_height + 0.15 + 0.16 * ceil(len(group) / each)
        for group, each in zip(groups, across, strict=True)
    ]
    figure = new_figure(sum(heights))
    parts = figure.subfigures(len(groups), squeeze=False, height_ratios=heights).ravel()
    drawn: list[tuple[Looks, list[Axes]]] = []
    for part, group, texts, each in zip(parts, groups, names, across, strict=True):
        looks = dict(zip(group, _LOOKS, strict=False))
        part.legend(
            [Line2D([], [], **look) for look in looks.values()],
            [f" {text}" for text in texts],  # matplotlib hides what starts with _
            loc="outside upper center",
            ncols=each,
        )
        drawn.append((looks, panel_grid(part, count, columns, y_label)))
    return figure, drawn


def _legend_columns(names: Sequence[str]) -> int:
    sample, room = 10, 100  # in characters
    if sum(len(name) + sample for name in names) <= room:
        return len(names)
    return max(1, room // (max(map(len, names)) + sample))
