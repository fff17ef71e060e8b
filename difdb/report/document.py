"""A report as a list of blocks, which the writers of HTML, Word, Markdown and LaTeX all take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from difdb.model.table import Table
from difdb.report.canvas import Plate


@dataclass(frozen=True)
class Heading:
    level: int
    """1 for a study, 2 for a section and 3 for a part of it."""
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    role: Literal["text", "note", "notice", "verdict", "finding", "reference"] = "text"
    lead: str = ""
    """Words in bold at its start."""


@dataclass(frozen=True)
class CaptionedTable:
    caption: str
    table: Table
    key_count: int = 1
    """How many leading columns name a row."""


@dataclass(frozen=True)
class Listing:
    text: str


Block = Heading | Paragraph | CaptionedTable | Plate | Listing


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
