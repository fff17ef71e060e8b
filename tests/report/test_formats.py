import csv
import io
import json
import re

import pytest
from rich.cells import cell_len

from difdb import Table
from difdb.report.formats import as_spreadsheet_text, fit_to_terminal, write_table
from difdb.report.manuscript_tables import write_sections
from tests.report.programs import compile_latex

AWKWARD = [
    *("50% & $more$ #1", r"\input{missing}", "a_b^c~{", "[2cm]", "*", "<b>|</b>", '"!` ?`"'),
    *("Größe ę þ «é»", "α ≤ Δ λ", "漢字 😀", "two\n\nlines", "^^M", "(x)"),  # noqa: RUF001
]


def written(table, format):
    stream = io.StringIO()
    if format in ("latex", "markdown"):
        write_sections([("", table)], format, stream)
    else:
        write_table(table, format, stream)
    return stream.getvalue()


def printed_glyphs(log):
    return "".join(re.findall(r"^\.+\\O[TM]\w/\S+ (\S)$", log, re.MULTILINE))


def test_latex_compiles_with_any_text_and_prints_it(tmp_path):
    short = Table(("(label)", "100%"), [(text, -0.5) for text in AWKWARD])
    long = Table(("row",), [(f"row{number}x",) for number in range(150)])
    log = compile_latex(written(short, "latex") + "\n" + written(long, "latex"), tmp_path)
    glyphs = printed_glyphs(log)
    for text in ("(label)100%", "50%&", "input", "missing", "[2cm]", "[U+6F22]", "row149x"):
        assert text in glyphs
    assert "Overfull \\vbox" not in log  # no row has run off the page


def test_a_wide_table_fits_the_page_with_its_keys_in_each_part(tmp_path):
    headings = [f"Mantel-Haenszel variant {number} .05" for number in range(14)]
    rows = [(f"key{row}x", *["100.00 (0.25)*"] * 14, "some long remark " * 9) for row in range(5)]
    stream = io.StringIO()
    write_sections(
        [("50% & more", Table(("n", *headings, "remark"), rows))], "latex", stream, "a b"
    )
    log = compile_latex(stream.getvalue(), tmp_path)
    assert "Overfull" not in log
    parts = stream.getvalue().count(r"\caption{50\% \& more")
    assert parts == printed_glyphs(log).count("key4x") > 3
    assert len(set(re.findall(r"\\label\{(tab:a-b-.*?)\}", stream.getvalue()))) == parts


def test_latex_sets_a_sign_as_a_minus_and_leaves_hyphens():
    text = written(Table(("label", "mean"), [("kennedy-1994", "-0.5")]), "latex")
    assert r"kennedy-1994 & $-$0.5 \\" in text
    assert "{tabular}{lr}" in text


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "-1+2", "+A1", "\t=1", " =1", "-1\n=2"])
def test_a_formula_becomes_text_in_a_spreadsheet(text):
    assert as_spreadsheet_text(text) == f"'{text}"


@pytest.mark.parametrize("value", [-1, -0.5, "-1", "-.5", "+2", "-1e-3", "a=b", "-", None])
def test_numbers_and_negative_labels_stay_as_they_are(value):
    assert as_spreadsheet_text(value) == value


def test_csv_keeps_line_breaks_inside_their_cells_and_every_digit():
    rows = [["a\r=1+1", repr(0.1 + 0.2)], ['"x",\ny', ""]]
    text = written(Table(("a", "b"), [("a\r=1+1", 0.1 + 0.2), ('"x",\ny', None)]), "csv")
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["a", "b"], *rows]


def test_json_stays_legal_with_an_infinity():
    assert json.loads(written(Table(("x",), [(float("inf"),), (None,)]), "json")) == [
        {"x": "inf"},
        {"x": None},
    ]


def test_markdown_renders_as_the_same_text():
    from bs4 import BeautifulSoup
    from markdown_it import MarkdownIt

    texts = [text for text in AWKWARD if "\n" not in text] + ["_a_ **b** `c` &amp; ![d](e)"]
    markdown = written(Table(("label",), [(text,) for text in texts]), "markdown")
    page = BeautifulSoup(MarkdownIt().enable("table").render(markdown), "html.parser")
    assert [cell.string for cell in page.find_all("td")] == texts


def test_the_terminal_wraps_text_and_never_digits(monkeypatch):
    words = [f"word-{number}" for number in range(30)] + ["漢字"] * 9
    table = Table(("n", "detail", "rate"), [(123456789012, " ".join(words), "12.34 (0.56)")])
    monkeypatch.setenv("COLUMNS", "60")
    lines = written(table, "table").splitlines()
    assert max(map(cell_len, lines)) <= 60
    assert lines[2].startswith("123456789012") and lines[2].endswith("12.34 (0.56)")
    assert re.findall(r"word-\d+|漢字", "\n".join(lines)) == words
    monkeypatch.setenv("COLUMNS", "10")
    assert "12.34 (0.56)" in written(table, "table")


def test_a_list_of_numbers_wraps_between_them(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    levels = ", ".join(map(str, range(1000, 1020)))
    lines = written(Table(("levels",), [(levels,)]), "table").splitlines()
    assert max(map(len, lines)) <= 30 and " ".join(lines[2:]) == levels


def test_terminal_codes_in_text_are_not_sent():
    assert "\x1b" not in written(Table(("a",), [("\x1b[2Jx",)]), "table")


def test_a_wide_table_is_cut_between_columns_and_keeps_its_keys(monkeypatch):
    table = Table(("key", "one", "two", "six"), [("k", 1, 2, 6)], ("note",))
    monkeypatch.setenv("COLUMNS", "13")
    parts = fit_to_terminal(table, 1)
    assert [part.columns for part in parts] == [("key", "one", "two"), ("key", "six")]
    assert [part.notes for part in parts] == [(), ("note",)]
    assert [part.columns for part in fit_to_terminal(table, 4)] == [table.columns]
