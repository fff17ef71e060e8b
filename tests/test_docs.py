"""The manual's examples run, in order, and its links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

import difdb
from difdb.cli import build_app
from tests import reference_pages
from tests.r import rscript

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(sh|python|sql|r|toml)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# An example that starts with a file's name is saved under it.
FILE_NAME = re.compile(r"# ([\w-]+\.(?:toml|R|py))\n")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These pages need files to work on, and have tests beside the code that they describe.
RUN_ELSEWHERE = (
    *("analyze.md", "irt.md", "recipes.md"),
    *("own-methods.md", "own-generators.md", "own-r.md"),
)


def run_commands(block):
    for line in block.replace("\\\n", "").splitlines():
        command, _, file = (
            line.partition(" > ") if re.search(r" > \S+\.\w+$", line) else (line, "", "")
        )
        words = shlex.split(command, comments=True)
        if words[:1] == ["difdb"]:  # installing and testing are left to CI
            done = CliRunner().invoke(build_app(), words[1:], catch_exceptions=False)
            assert done.exit_code == 0, f"{line}\n{done.output}"
            if file:
                Path(file).write_text(done.stdout, encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        each
        for each in PAGES
        if each.name not in RUN_ELSEWHERE and EXAMPLE.search(each.read_text(encoding="utf-8"))
    ],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if named := FILE_NAME.match(block):
            Path(named[1]).write_text(block, encoding="utf-8")
        elif language == "r":
            rscript(block, cwd=tmp_path)
        elif language == "toml":
            tomllib.loads(block)
        elif language == "sh":
            run_commands(block)
        elif language == "python":
            exec(block, names)
        elif block.startswith(("SELECT", "WITH")):
            assert len(difdb.sql(block)), block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
            ]


def test_the_readme_lists_every_page_and_ci_runs_its_test_command():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    [command] = [line for line in readme.splitlines() if line.endswith("pytest")]
    assert f"\n{command} || exit\n" in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize("name", reference_pages.PAGES)
def test_the_references_are_what_the_code_gives(name):
    written = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert written == reference_pages.PAGES[name](), "Run `python -m tests.reference_pages`."
