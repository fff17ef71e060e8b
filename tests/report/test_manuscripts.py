"""Reports for a journal: Word, Markdown, LaTeX, printed names and the archive."""

import getpass
import hashlib
import re
import shlex
import socket
import zipfile

import docx
import pytest
from markdown_it import MarkdownIt

import difdb
from difdb import InputError, methods, write_report
from difdb.report.rates_layout import paper_tables
from difdb.report.references import with_citations
from tests.cli.in_process import printed
from tests.commands import difdb_command
from tests.report.programs import run_pdflatex
from tests.studies import complete, register, snapshot, write_design

ODD = r"\end{document} 100% <b> *n* & _x_"
LABELS = {
    "factors": {"n": "Persons", "dif_size": ODD},
    "levels": {"share": {"1": "one item", "2": "two items"}},
    "analyses": {"mh": "Mantel-Haenszel", "either": "Split"},
}
COINS = """
import difdb

@difdb.generator(version="1")
def coins(rng):
    responses = rng.integers(2, size=(40, 5))
    return {"responses": responses, "groups": [0, 1] * 20, "is_dif": [False] * 5}
"""


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    complete(folder / "lab.sqlite", folder, {"labels": LABELS, "description": ODD})
    return folder / "lab.sqlite"


def mean_power(db):
    [row] = difdb.rates(db=db, analysis="mh", alpha=0.05, where="kind = detection")
    return f"{100 * row['rate']:.2f} ({100 * row['mcse']:.2f})"


def test_word_has_the_text_tables_figures_and_captions(labelled, tmp_path):
    assert len(write_report("small", tmp_path / "paper.docx", db=labelled, analysis="mh")) == 1
    word = docx.Document(tmp_path / "paper.docx")
    headings = [x.text for x in word.paragraphs if x.style.name == "Heading 2"]
    assert headings[:5] == [
        "Aims",
        "Data generation",
        "Estimands",
        "Analyses",
        "Performance measures",
    ]
    assert any(x.text.startswith(ODD) for x in word.paragraphs)
    captions = [x._p.xpath("string(.)") for x in word.paragraphs if x.style.name == "Caption"]
    assert sum(x.startswith("Figure") for x in captions) == len(word.inline_shapes) == 7
    assert captions[0].startswith("Table") and "The factors and their levels" in captions[0]
    assert all(x.height.inches < 8 for x in word.inline_shapes)
    rows = [[cell.text for cell in row.cells] for table in word.tables for row in table.rows]
    assert ["Mantel-Haenszel", "0.05", mean_power(labelled)] in [row[:3] for row in rows]
    assert word.tables[0].cell(0, 0).paragraphs[0].style.name == "Table text"


def test_markdown_shows_users_text_as_text_and_links_its_figures(labelled, tmp_path):
    paper, *figures = write_report(
        "small", tmp_path / "my paper.md", db=labelled, analysis="mh", where="kind = detection"
    )
    html = MarkdownIt().enable("table").render(paper.read_text("utf-8"))
    assert "<b>" not in html and "<em>" not in html and "100% &lt;b&gt; *n*" in html
    assert re.findall(r'src="(.*?)"', html) == [x.name.replace(" ", "%20") for x in figures]
    assert mean_power(labelled) in html and "Table 1. The factors" in html


def test_latex_compiles_and_fits_the_page(labelled, tmp_path):
    paper, *figures = write_report("small", tmp_path / "100% paper.tex", db=labelled)
    log = run_pdflatex(paper.rename(tmp_path / "paper.tex"))
    assert "Overfull" not in log and "too large" not in log and "multiply defined" not in log
    assert len(figures) == 7 and all(each.name in log.replace("\n", "") for each in figures)


def test_labels_are_printed_for_people_and_never_in_data(labelled):
    rates = "rates", "--db", labelled, "--by", "n,share", "--alpha", "0.05"
    for format in ("table", "latex", "markdown"):
        shown = printed(*rates, "--format", format)
        assert all(x in shown for x in ("Persons", "two items", "Mantel-Haenszel", "Split"))
    assert "Mantel" not in printed(*rates, "--format", "csv")
    compared = difdb.compare("small", "mh", "lr", db=labelled, by="share")
    assert compared.column("analysis_a")[0] == "mh"
    assert compared.as_printed().column("analysis_a")[0] == "Mantel-Haenszel"
    figure = difdb.figure("small", db=labelled)
    assert figure.axes[0].get_xlabel() == "Persons"
    assert [x.get_text() for x in figure.axes[-1].get_xticklabels()] == ["one item", "two items"]


def test_changing_labels_changes_no_result_and_leaves_nothing_to_run(db, tmp_path):
    complete(db, tmp_path, {"replications": 2})
    before = snapshot(db)
    register(db, tmp_path, {"replications": 2, "labels": LABELS})
    assert difdb.status(db=db).column("pending") == [0] and snapshot(db) == before
    assert "Persons" in difdb.rates(db=db, by="n").as_printed().columns


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"factors": {"dif_sise": "Size"}}, "Did you mean 'dif_size'"),
        ({"levels": {"share": {"3": "three"}}}, "labels.levels.share: there is no '3'"),
        ({"analyses": {"mh": "lr"}}, "would name two things"),
        ({"factors": {"n": "rate"}}, "would name two things"),
    ],
)
def test_a_label_must_name_one_thing(tmp_path, labels, message):
    with pytest.raises(InputError, match=message):
        register(tmp_path / "lab.sqlite", tmp_path, {"labels": labels})


def test_sources_are_cited_unless_the_description_does_so():
    sources = [
        "Li, H.-H., & Stout, W. (1996). A.",
        "De Boeck, P., Cho, S., & Wilson, M. (2011). B.",
    ]
    cited = with_citations("Li and Stout's (1996) test. It is signed.", sources)
    assert cited == "Li and Stout's (1996) test (De Boeck et al., 2011). It is signed."
    assert with_citations("A test.", sources[:1]) == "A test (Li & Stout, 1996)."


def test_an_archive_verifies_by_its_own_instructions_and_names_nobody(db, tmp_path):
    complete(db, tmp_path, {"replications": 3, "analyses.gap": {"method": "gap"}})
    register(db, tmp_path, {"name": "private"})
    difdb.archive("small", tmp_path / "small.zip", db=db)  # its method is loaded already
    zipfile.ZipFile(tmp_path / "small.zip").extractall(tmp_path / "reader")
    folder = tmp_path / "reader" / "small"
    sums = dict(line.split()[::-1] for line in (folder / "SHA256SUMS").read_text().splitlines())
    assert set(sums) == {
        *("README.txt", "code/own_methods.py", "design.toml", "rates.csv", "report.html"),
        *("study.sqlite", "versions.txt"),
    }
    assert all(hashlib.sha256((folder / x).read_bytes()).hexdigest() == sums[x] for x in sums)
    stored = (folder / "study.sqlite").read_bytes()
    assert stored[18:20] == b"\1\1"  # no write-ahead log, so it opens from a read-only folder
    assert socket.gethostname().encode() not in stored and b"private" not in stored
    query = "SELECT user_name FROM runs UNION SELECT user_name FROM amendments"
    assert getpass.getuser() not in difdb.sql(query, db=folder / "study.sqlite").column("user_name")
    assert snapshot(folder / "study.sqlite") == snapshot(db)
    if db.startswith("postgres"):  # from here on it is the same file, whatever it was made from
        return
    for line in re.findall(r"^    difdb (.*)", (folder / "README.txt").read_text(), re.MULTILINE):
        done = difdb_command(*shlex.split(line), cwd=folder)
        if line.startswith("rates"):
            assert done.stdout == (folder / "rates.csv").read_text()
    assert snapshot(folder / "again.sqlite") == snapshot(db)


def test_an_archive_is_refused_if_unfinished_or_if_it_would_publish_real_responses(tmp_path):
    db, out = tmp_path / "lab.sqlite", tmp_path / "out" / "a.zip"
    out.parent.mkdir()
    difdb.register("resampling", db=db, replications=1)
    with pytest.raises(InputError, match="unfinished"):
        difdb.archive("resampling", out, db=db)
    difdb.run(db=db)
    with pytest.raises(InputError, match="--with-responses"):
        difdb.archive("resampling", out, db=db)
    assert not list(out.parent.iterdir())
    difdb.archive("resampling", out, db=db, with_responses=True)
    difdb.import_rates("kennedy-1994", db=db)
    with pytest.raises(difdb.DifdbError, match="imported"):
        difdb.archive("kennedy-1994-printed", tmp_path / "b.zip", db=db)
    assert any("responses-" in name for name in zipfile.ZipFile(out).namelist())


def test_an_archive_is_refused_without_the_code_of_its_generator(tmp_path):
    (code := tmp_path / "coins.py").write_text(COINS)
    design = {"generator": {"function": "coins"}, "factors": None, "replications": 1}
    file = write_design(tmp_path, design | {"test": None, "groups": None, "dif": None})
    difdb_command("register", file, "--methods-from", code, cwd=tmp_path)
    difdb_command("run", "--workers", 1, "--methods-from", code, cwd=tmp_path)
    with pytest.raises(InputError, match=r"could not verify.*coins"):
        difdb.archive("small", tmp_path / "a.zip", db=tmp_path / "difdb.sqlite")


def test_analyses_that_differ_in_their_anchors_are_described_differently(tmp_path):
    forms = [{}, {"anchors": [7, 8]}, {"subtest": [7, 8]}, {"true_anchors": True}, {"purify": True}]
    for method in ("irt_lrt", "lord", "mh", "delta_plot", "drf"):
        texts = {methods.describe(methods.resolve_analysis("a", method, x)) for x in forms}
        assert len(texts) == len(forms) - (method == "mh")  # it names the items in both cases


def test_an_option_as_a_factor_makes_rows_and_not_further_columns(tmp_path):
    changes = {"factors.pure": [False, True], "analyses.mh.purify": "$pure", "replications": 2}
    complete(db := tmp_path / "lab.sqlite", tmp_path, changes)
    (_, table), _ = paper_tables(difdb.rates(db=db, by="pure", alpha=0.05, method="mh"), fit=False)
    assert (
        table.columns.count("mh .05") == 1
        and sum(x is not None for x in table.column("mh .05")) == 2
    )
    register(db, tmp_path, {**changes, "labels": {"analyses": {"either": "Split"}}})
    assert "Split (pure = true)" in difdb.rates(db=db).as_printed().column("analysis")
    labels = {
        "factors": {"pure": "Purified (twice)"},
        "levels": {"pure": {"false": "no", "true": "yes"}},
        "analyses": {"mh": "MH (all)"},
    }
    register(db, tmp_path, {**changes, "labels": labels})
    rates = difdb.rates(db=db, by="pure", alpha=0.05, analysis="mh")
    (_, shown), _ = paper_tables(rates.as_printed(), fit=False)
    assert shown.columns == ("Purified (twice)", "MH (all) .05")
    assert shown.rows == list(zip(("no", "yes"), filter(None, table.column("mh .05")), strict=True))
