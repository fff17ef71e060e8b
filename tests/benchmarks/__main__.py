"""Run every benchmark, or the named ones: python -m tests.benchmarks [NAME]..."""

import compileall
import subprocess
import sys
from pathlib import Path

import difdb

NAMES = (
    *("main_job", "methods", "irt", "analyze", "generators"),
    *("questions", "commands", "runs", "scale", "cores", "lab", "lanes", "screening", "own_code"),
    *("pools", "estimates", "functioning", "covariates", "program", "upgrade", "designs"),
)

compileall.compile_dir(Path(difdb.__file__).parent, quiet=1)  # as installing a wheel does
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    # A process each, so that none inherits another's threads, memory or warm imports.
    subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"], check=True)
