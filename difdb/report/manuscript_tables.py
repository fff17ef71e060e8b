"""Tables for a manuscript in LaTeX or Markdown, with captions and notes."""

import re
import textwrap
from collections.abc import Iterable
from typing import NamedTuple, TextIO

from difdb.model.table import Table
from difdb.report.formats import (
    as_text,
    count_keys,
    display,
    fit_to_page,
    numeric_columns,
    page_widths,
)
from difdb.report.latex import latex_text

_LINES_ON_A_PAGE = 38


class Page(NamedTuple):
    characters: int
    """How many fit across it in \\small."""
    placement: str


ANY_PAGE = Page(68, "!htbp")  # the narrowest standard one, that of LaTeX's plain article


def write_sections(
    sections: Iterable[tuple[str, Table]], format: str, stream: TextIO, name: str = "table"
) -> None:
    """Write titled tables as "latex" or "markdown". LaTeX's labels are tab:NAME-1 and so on."""
    name = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")
    for number, (title, table) in enumerate(sections, 1):
        write_captioned(title, f"tab:{name}-{number}", table, count_keys(table), format, stream)


def write_captioned(
    caption: str,
    label: str,
    table: Table,
    key_count: int,
    format: str,
    stream: TextIO,
    page: Page = ANY_PAGE,
) -> None:
    if format == "markdown":
        if caption:
            stream.write(f"{markdown_text(display(caption))}\n\n")
        if table.columns:
            _write_markdown(table, stream)
        stream.writelines(f"\n{markdown_text(display(note))}\n" for note in table.notes)
        stream.write("\n" if caption or table.notes else "")
    elif not table.columns:
        stream.writelines(f"\\noindent {latex_text(display(x))}\n\n" for x in table.notes)
    else:
        for index, part in enumerate(fit_to_page(table, key_count, page.characters)):
            if index and caption:
                _write_latex(f"{caption} (continued)", f"{label}-{index + 1}", part, stream, page)
            else:
                _write_latex(caption, label, part, stream, page)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$^]|\b_|_\b|^#|^[+-](?= )", r"\\\g<0>", text)


def _write_markdown(table: Table, stream: TextIO) -> None:
    lines = [list(map(markdown_text, line)) for line in as_text(table)]
    lines.insert(1, ["---:" if numeric else "---" for numeric in numeric_columns(table)])
    stream.writelines(f"| {' | '.join(line)} |\n" for line in lines)


def _write_latex(caption: str, label: str, table: Table, stream: TextIO, page: Page) -> None:
    """Without a caption it is a bare tabular, which an author can put in a table of their own."""
    header, *body = as_text(table)
    numeric, widths = numeric_columns(table), page_widths(table)
    longest = [max((len(row[index]) for row in body), default=0) for index in range(len(widths))]
    wrapped = [index for index, width in enumerate(widths) if longest[index] > width]
    spare = max(0, page.characters - sum(widths) - 2 * (len(widths) - 1))
    columns = ["r" if is_number else "l" for is_number in numeric]
    for index in wrapped:
        widths[index] += spare // len(wrapped)
        columns[index] = f"p{{{widths[index] / (page.characters + 8):.2f}\\linewidth}}"
    headings = map(_heading, header, widths, numeric)
    head = ["\\toprule", " & ".join(headings) + " \\\\", "\\midrule"]
    rows = [" & ".join(map(_cell, row)) + " \\\\" for row in body]
    height = sum(1 + max((len(row[x]) // widths[x] for x in wrapped), default=0) for row in body)
    title = f"\\caption{{{latex_text(display(caption))}}}\\label{{{label}}}" if caption else ""
    notes = [f"\\par\\noindent {latex_text(display(note))}" for note in table.notes]
    if height > _LINES_ON_A_PAGE:  # a tabular would run off the page
        lines = ["% This table needs the packages booktabs and longtable.", "{\\small"]
        lines.append(f"\\begin{{longtable}}{{{''.join(columns)}}}")
        if title:
            lines += [f"{title} \\\\", *head, "\\endfirsthead"]
        lines += [*head, "\\endhead", *rows, "\\bottomrule", "\\end{longtable}", *notes, "\\par}"]
    else:
        lines = [f"\\begin{{tabular}}{{{''.join(columns)}}}", *head, *rows]
        lines += ["\\bottomrule", "\\end{tabular}"]
        if title:
            lines = [f"\\begin{{table}}[{page.placement}]", title, "\\small\\centering", *lines]
            lines += ["\\par\\smallskip\\raggedright\\footnotesize", *notes, "\\end{table}"]
        else:
            lines = ["{\\par\\small\\noindent", *lines, *notes, "\\par\\medskip}"]
    stream.write("\n".join(lines) + "\n\n")


def _heading(text: str, width: int, is_number: bool) -> str:
    lines = textwrap.wrap(text, max(1, width), break_on_hyphens=False)
    if len(lines) <= 1:
        return latex_text(text)
    stacked = "\\\\".join(map(latex_text, lines))
    return (
        f"\\begin{{tabular}}[b]{{@{{}}{'r' if is_number else 'l'}@{{}}}}{stacked}\\end{{tabular}}"
    )


def _cell(text: str) -> str:
    """TeX would not break a long name, such as a hash or words joined by underscores."""
    pieces = re.split(r"(?<=\S{20})(?=\S{4})", text) if len(text) > 24 else [text]
    return "\\allowbreak{}".join(map(latex_text, pieces))
