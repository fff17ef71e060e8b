"""A document as one HTML file, with no script and nothing to fetch."""

import re
from base64 import b64encode
from dataclasses import replace
from functools import cache, partial
from typing import Any, BinaryIO

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from difdb import __version__
from difdb.report.canvas import Panel, PanelSet, draw_alone, draw_sample, save
from difdb.report.document import CaptionedTable, Document
from difdb.report.formats import display, fit_to_page, numeric_columns

_CHARACTERS_IN_PRINT = 105
# Inches. At these widths a phone shows 8-point text at 12 pixels or more.
_PANEL_WIDTH, _LONE_PANEL_WIDTH = 2.7, 3.25


def write_page(document: Document, stream: BinaryIO) -> None:
    environment = Environment(
        loader=PackageLoader("difdb.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        kind=lambda block: type(block).__name__,
        display=display,
        numeric=numeric_columns,
        parts=_parts_for_print,
        panel=_panel_image,
        sample=lambda look: _sample_image(tuple(look.items())),
        commands=partial(_marked, r"`(difdb [^`]*)`", r"<code>\1</code>"),
        figure=partial(_marked, r"(?<=[\d)])( ?[*!^v?]+| \(!\))$", r'<span class="mark">\1</span>'),
    )
    page = environment.get_template("report.html").stream(document=document, version=__version__)
    page.dump(stream, "utf-8")


def _parts_for_print(block: CaptionedTable) -> list[CaptionedTable]:
    parts = fit_to_page(block.table, block.key_count, _CHARACTERS_IN_PRINT)
    return [replace(block, table=part) for part in parts]


def _panel_image(panel: Panel, panel_set: PanelSet) -> str:
    if panel_set.columns == 1:
        return _image(draw_alone(panel, _LONE_PANEL_WIDTH, panel_set.height))
    return _image(draw_alone(panel, _PANEL_WIDTH, 2.2))


@cache
def _sample_image(look: tuple[tuple[str, Any], ...]) -> str:
    return _image(draw_sample(dict(look)))


def _image(figure: Figure) -> str:
    """As an image a figure can be saved from the browser, and its ids cannot meet another's."""
    return f"data:image/svg+xml;base64,{b64encode(save(figure, 'svg')).decode()}"


def _marked(pattern: str, markup: str, value: Any) -> Markup:
    """Escape a value, and then wrap what matches in tags."""
    return Markup(re.sub(pattern, markup, str(escape(display(value)))))
