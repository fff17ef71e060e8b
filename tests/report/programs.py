"""The outside programs that check our files. CI must have them."""

import os
import shutil
import subprocess

import pytest


def program(*names):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return missing(f"{names[0]} is not on the PATH")


def compile_latex(body, folder):
    """Set some tables on the narrow page of a plain article, and give the log."""
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\showoutput"
    source = folder / "paper.tex"
    source.write_text(f"{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n", "utf-8")
    return run_pdflatex(source)


def run_pdflatex(source):
    folder = source.parent
    command = [program("pdflatex"), "-no-shell-escape", "-halt-on-error", "-interaction=batchmode"]
    done = subprocess.run([*command, source.name], cwd=folder, capture_output=True, timeout=120)
    log = source.with_suffix(".log").read_text("latin-1")
    assert done.returncode == 0, log[-2000:]
    return log
