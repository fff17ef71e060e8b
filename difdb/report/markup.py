"""A document as Markdown or LaTeX, with its figures as files beside it."""

import io
from collections.abc import Callable
from urllib.parse import quote

from difdb.report.canvas import Plate, split_into_pages
from difdb.report.document import CaptionedTable, Document, Heading, Listing, Paragraph
from difdb.report.formats import display
from difdb.report.latex import latex_text
from difdb.report.manuscript_tables import Page, markdown_text, write_captioned

SaveFigure = Callable[[Plate], str]
"""Saves a figure beside the document, and gives its file's name."""

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=1in]{geometry}
\usepackage{booktabs,float,graphicx,longtable}
\setlength{\emergencystretch}{3em}
"""
_PAGE = Page(92, "H")  # tables and figures stay under their headings
_SECTIONS = ("section", "subsection", "subsubsection")


def as_markdown(document: Document, save_figure: SaveFigure) -> str:
    def text(words: str) -> str:
        return markdown_text(display(words))

    stream = io.StringIO()
    stream.write(f"# {text(document.title)}\n\n")
    tables = figures = 0
    for block in document.blocks:
        if isinstance(block, Heading):
            stream.write(f"{'#' * block.level} {text(block.text)}\n\n")
        elif isinstance(block, Paragraph):
            start = "> " if block.role in ("notice", "verdict") else ""
            lead = f"**{text(block.lead)}** " if block.lead else ""
            stream.write(f"{start}{lead}{text(block.text)}\n\n")
        elif isinstance(block, Listing):  # indented, since any fence might stand in the text
            stream.writelines(f"    {display(line)}\n" for line in [*block.text.splitlines(), ""])
        elif isinstance(block, CaptionedTable):
            tables += 1
            caption = f"Table {tables}. {block.caption}"
            write_captioned(caption, "", block.table, block.key_count, "markdown", stream)
        else:
            figures += 1
            stream.write(f"![Figure {figures}]({quote(save_figure(block))})\n\n")
            stream.write(f"Figure {figures}. {text(block.caption)}\n\n")
    return stream.getvalue()


def as_latex(document: Document, save_figure: SaveFigure) -> str:
    def text(words: str) -> str:
        return latex_text(display(words))

    stream = io.StringIO()
    stream.write(f"{_PREAMBLE}\\title{{{text(document.title)}}}\n\\author{{}}\n\\date{{}}\n")
    stream.write("\\begin{document}\n\\maketitle\n\n")
    top = min(block.level for block in document.blocks if isinstance(block, Heading))
    tables = figures = 0
    for block in document.blocks:
        if isinstance(block, Heading):
            stream.write(f"\\{_SECTIONS[block.level - top]}*{{{text(block.text)}}}\n\n")
        elif isinstance(block, Paragraph):
            lead = f"\\textbf{{{text(block.lead)}}} " if block.lead else ""
            start = {"text": "", "reference": "\\noindent\\hangindent=2em "}
            stream.write(start.get(block.role, "\\smallskip\\noindent "))
            stream.write(f"{lead}{text(block.text)}\n\n")
        elif isinstance(block, Listing):  # not verbatim, which a user's text could end
            lines = "".join(f"\\mbox{{}}{text(line)}\\par\n" for line in block.text.splitlines())
            stream.write(f"{{\\ttfamily\\footnotesize\\raggedright\n{lines}}}\n\n")
        elif isinstance(block, CaptionedTable):
            tables += 1
            label = f"tab:{tables}"
            write_captioned(
                block.caption, label, block.table, block.key_count, "latex", stream, _PAGE
            )
        else:
            for page in split_into_pages(block):
                figures += 1
                stream.write(
                    "\\begin{figure}[H]\n\\centering\n"
                    f"\\includegraphics[width=\\linewidth]{{{save_figure(page)}}}\n"
                    f"\\caption{{{text(page.caption)}}}\\label{{fig:{figures}}}\n\\end{{figure}}\n\n"
                )
    stream.write("\\end{document}\n")
    return stream.getvalue()
