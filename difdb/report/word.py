"""A document as a Word file."""

import io
from typing import Any, BinaryIO

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor

from difdb.model.table import Table
from difdb.report.canvas import WIDTH, Plate, compose, save, split_into_pages
from difdb.report.document import CaptionedTable, Document, Heading, Listing, Paragraph
from difdb.report.formats import display, fit_to_page, numeric_columns, page_widths

_CHARACTERS = 95
_SMALL = Pt(9)


def write_word(document: Document, stream: BinaryIO) -> None:
    word: Any = docx.Document()
    _set_styles(word, document.title)
    word.add_heading(display(document.title), 0)
    top = min(block.level for block in document.blocks if isinstance(block, Heading))
    tables = figures = 0
    for block in document.blocks:
        if isinstance(block, Heading):
            word.add_heading(display(block.text), block.level - top + 1)
        elif isinstance(block, Paragraph):
            _add_paragraph(word, block)
        elif isinstance(block, Listing):
            word.add_paragraph("\n".join(map(display, block.text.splitlines())), "macro")
        elif isinstance(block, CaptionedTable):
            tables += 1
            caption = _add_caption(word, "Table", tables, block.caption)
            caption.paragraph_format.keep_with_next = True
            for part in fit_to_page(block.table, block.key_count, _CHARACTERS):
                _add_table(word, part)
        else:
            figures += 1
            _add_figure(word, block)
            _add_caption(word, "Figure", figures, block.caption)
    word.save(stream)


def _set_styles(word: Any, title: str) -> None:
    properties = word.core_properties
    properties.title, properties.author, properties.comments = display(title)[:255], "", ""
    section = word.sections[0]
    section.left_margin = section.right_margin = Inches(1)
    for name in ("Title", "Heading 1", "Heading 2", "Heading 3", "Caption"):
        word.styles[name].font.color.rgb = RGBColor(0, 0, 0)
    word.styles["Caption"].font.bold = False
    word.styles["macro"].font.size = Pt(8)
    cell = word.styles.add_style("Table text", word.styles["Normal"].type)
    cell.font.size, cell.paragraph_format.space_after = _SMALL, Pt(1)


def _add_paragraph(word: Any, block: Paragraph) -> None:
    paragraph = word.add_paragraph()
    if block.lead:
        paragraph.add_run(f"{display(block.lead)} ").bold = True
    run = paragraph.add_run(display(block.text))
    run.italic = block.role == "notice"
    if block.role == "note":
        run.font.size = _SMALL
    if block.role == "reference":
        paragraph.paragraph_format.left_indent = Inches(0.5)
        paragraph.paragraph_format.first_line_indent = Inches(-0.5)


def _add_caption(word: Any, kind: str, number: int, text: str) -> Any:
    """The number is a field, so that Word renumbers it when an author moves things."""
    paragraph = word.add_paragraph(f"{kind} ", "Caption")
    field = OxmlElement("w:fldSimple", {qn("w:instr"): rf"SEQ {kind} \* ARABIC"})
    field.append(paragraph.add_run(str(number))._r)
    paragraph._p.append(field)
    paragraph.add_run(f". {display(text)}")
    return paragraph


def _add_figure(word: Any, plate: Plate) -> None:
    for page in split_into_pages(plate):
        word.add_picture(io.BytesIO(save(compose(page), "png")), width=Inches(WIDTH))
        word.paragraphs[-1].paragraph_format.keep_with_next = True


def _add_table(word: Any, table: Table) -> None:
    """With rules above and below the headings and at the foot, as journals set them."""
    numeric, widths = numeric_columns(table), [each + 2 for each in page_widths(table)]
    inch = WIDTH / max(sum(widths), 0.8 * _CHARACTERS)
    lines = [table.columns, *table.rows]
    grid = word.add_table(len(lines), len(table.columns))
    grid.autofit = False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Inches(inch * width)
    for index, (row, values) in enumerate(zip(grid.rows, lines, strict=True)):
        rules = ("top", "bottom") if index == 0 else ("bottom",) if index == len(table) else ()
        for cell, value, is_number, width in zip(row.cells, values, numeric, widths, strict=True):
            cell.width = Inches(inch * width)
            [paragraph] = cell.paragraphs
            paragraph.add_run(display(value))
            paragraph._p.style = "Tabletext"  # by its id: a look-up by name takes a millisecond
            if is_number:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if rules:
                _add_rules(cell, rules)
    grid.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    for note in table.notes or [""]:
        _add_paragraph(word, Paragraph(note, "note"))


def _add_rules(cell: Any, sides: tuple[str, ...]) -> None:
    borders = OxmlElement("w:tcBorders")
    for side in sides:
        borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))
    cell._tc.get_or_add_tcPr().append(borders)
