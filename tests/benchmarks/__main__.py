"""Run every benchmark, or the named ones: python -m tests.benchmarks [NAME]..."""

import subprocess
import sys

NAMES = (
    *("main_job", "methods", "irt", "analyze", "generators"),
    *("questions", "reports", "commands", "shapes", "scale", "lab"),
)

for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    # A process each, so that none inherits another's threads, memory or warm imports.
    subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"], check=True)
