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
    """Run pdflatex, and give its log."""
    preamble = r"\documentclass{article}\usepackage[margin=2cm]{geometry}"
    preamble += r"\usepackage{booktabs,longtable}\showoutput"
    source = folder / "paper.tex"
    source.write_text(f"{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n", "utf-8")
    command = [program("pdflatex"), "-no-shell-escape", "-halt-on-error", "-interaction=batchmode"]
    done = subprocess.run([*command, source.name], cwd=folder, capture_output=True, timeout=120)
    log = (folder / "paper.log").read_text("latin-1")
    assert done.returncode == 0, log[-2000:]
    return log
