"""What difdb adds to a call of a user's function, and how such functions gain from a second core.

Name `calls` or `cores` to run one part. The second needs two idle cores.
"""

import os
import shutil
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import difdb

PYTHON = """
import numpy as np
import difdb

ONES = np.ones(40)
DATA = np.random.default_rng(1).integers(2, size=(1000, 40))

@difdb.method(version="1")
def idle_python(responses, groups):
    return {"statistic": ONES, "p_value": ONES}

@difdb.generator(version="1")
def ready_python(rng):
    DATA[0] = rng.integers(2, size=40)
    return {"responses": DATA, "groups": np.arange(1000) % 2, "is_dif": ONES < 0}

@difdb.method(version="1")
def busy_python(responses, groups):
    rows = responses.tolist()
    for _ in range(10):
        sums = [sum(row[item] for row in rows) for item in range(40)]
    return {"p_value": np.array(sums) / 1000}
"""
R = """
difdb_method("idle_r", version = "1", function(responses, groups) {
  list(statistic = rep(1, 40), p_value = rep(1, 40))
})
data <- matrix(rbinom(40000, 1, 0.5), 1000)
difdb_generator("ready_r", version = "1", function() {
  data[1, ] <- rbinom(40, 1, 0.5)
  list(responses = data, groups = rep(0:1, 500), is_dif = logical(40))
})
difdb_method("busy_r", version = "1", function(responses, groups) {
  sums <- numeric(40)
  for (time in 1:10) for (item in 1:40) for (x in responses[, item]) sums[item] <- sums[item] + x
  list(p_value = sums / 10000)
})
"""
MODELLED = {"sizes": 500, "test": {"scale": 1.7, "count": 40, "b": {"from": -2, "to": 2}}}
_databases = count()


def registered(method, replications, file, generator=None):
    source = {"generator": {"function": generator}} if generator else MODELLED
    design = {"name": "own", "seed": 1, "replications": replications, **source}
    db = f"{next(_databases)}.sqlite"
    difdb.register(design | {"analyses": {"x": {"method": method}}}, db=db, methods_from=file)
    return db


def cpu_seconds():
    """Of this process and of the workers that have ended."""
    return sum(psutil.Process().cpu_times()[:4])


def per_replication(method, file, generator=None):
    """In ms of CPU and of wall time: the slope from 500 to 3,500, which leaves starting out."""
    spent = []
    for replications in (500, 3500):
        db = registered(method, replications, file, generator)
        cpu, wall = cpu_seconds(), time.perf_counter()
        assert difdb.run(db=db, workers=1).failed == 0
        spent.append((cpu_seconds() - cpu, time.perf_counter() - wall))
    return [(more - less) / 3 for less, more in zip(*spent, strict=True)]


def time_calls(files):
    print(f"{'ms a replication at 1,000 x 40, stored':<46}{'CPU':>6}{'wall':>6}")
    difdb.run(db=registered("mh", 10, ()))
    cases = {"built-in data, mh": ("mh", ())}
    for language, file in files.items():
        cases[f"built-in data, an idle method in {language}"] = f"idle_{language.lower()}", file
        cases[f"an idle generator in {language}, mh"] = "mh", file, f"ready_{language.lower()}"
    for title, case in cases.items():
        print(f"{title:<46}", *(f"{each:5.2f}" for each in per_replication(*case)), flush=True)


def time_cores(files):
    print(
        f"{'seconds of `difdb run`, 1,500 replications':<46}{'1 core':>8}{'2 cores':>8}{'gain':>6}"
    )
    for language, file in files.items():
        seconds = []
        for workers in "12":
            db = registered(f"busy_{language.lower()}", 1500, file)
            command = ["run", "--db", db, "--workers", workers, "--methods-from", file]
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "difdb", *command], check=True, capture_output=True
            )
            seconds.append(time.perf_counter() - started)
        one, two = seconds
        print(f"{f'loops in {language}':<46}{one:8.1f}{two:8.1f}{one / two:6.2f}", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        started_in = Path.cwd()
        os.chdir(folder)
        Path("own.py").write_text(PYTHON)
        Path("own.R").write_text(R)
        files = {"Python": "own.py"} | ({"R": "own.R"} if shutil.which("Rscript") else {})
        for part in sys.argv[1:] or ("calls", "cores"):
            {"calls": time_calls, "cores": time_cores}[part](files)
        os.chdir(started_in)
