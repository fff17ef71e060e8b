"""R for the tests that need it: `from tests.r import rscript`, and call it inside the test."""

import shutil
import subprocess

from tests.conftest import require


def rscript(code=None, *, cwd=None):
    """Run R code and return what it prints. Without code, only see that R is there."""
    program = shutil.which("Rscript")
    require(program, "R is not installed: Rscript is not on the PATH")
    if code is None:
        return None
    done = subprocess.run(
        [program, "-e", "source(file('stdin'))"],
        input=code,
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
