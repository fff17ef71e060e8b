"""Run the real command line in a process of its own."""

import os
import subprocess
import sys

DIFDB = [sys.executable, "-m", "difdb"]


def difdb_command(*arguments, cwd, expect=0, env=None, stdin=""):
    environment = {name: value for name, value in os.environ.items() if name != "DIFDB_URL"}
    done = subprocess.run(
        [*DIFDB, *map(str, arguments)],
        cwd=cwd,
        env=environment | (env or {}),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return done
