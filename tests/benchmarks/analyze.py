"""`difdb analyze` on a million persons, as a whole process, beside only parsing the file."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.commands import DIFDB

ITEMS = 100
PARSE = "import sys, {0}; {0}.read_csv(sys.argv[1])"


def write_responses(path, persons):
    random = np.random.default_rng(0)
    difficulties = random.normal(size=ITEMS)
    with path.open("wb") as file:
        file.write(",".join(["id", "group", *(f"q{j}" for j in range(ITEMS))]).encode() + b"\n")
        for start in range(0, persons, 10_000):
            size = min(10_000, persons - start)
            cells = np.full((size, 2 * ITEMS), ord(","), np.uint8)
            logits = random.normal(size=(size, 1)) - difficulties
            cells[:, 1::2] = ord("0") + (logits > random.logistic(size=logits.shape))
            file.writelines(
                b"%d,%c%b\n" % (start + i, b"RF"[i % 2], row.tobytes())
                for i, row in enumerate(cells)
            )


def measure(command):
    """Give the wall and CPU seconds and the peak megabytes of one process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def main():
    print(f"{'persons':>9}  {'job':32}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "responses.csv")
        analyze = [*DIFDB, "analyze", path, "--group", "group", "--reference", "R"]
        jobs = {
            "difdb analyze, mh and logistic": [*analyze, "--method", "mh,logistic"],
            "pandas.read_csv alone": [sys.executable, "-c", PARSE.format("pandas"), path],
            "pyarrow.csv.read_csv alone": [sys.executable, "-c", PARSE.format("pyarrow.csv"), path],
        }
        write_responses(path, 200)
        measure(jobs["difdb analyze, mh and logistic"])  # compile, if need be
        for persons in 1_000, 1_000_000:
            write_responses(path, persons)
            for job, command in jobs.items():
                wall, cpu, megabytes = measure(command)
                print(f"{persons:9,}  {job:32}{wall:8.2f}{cpu:8.2f}{megabytes:9.0f}", flush=True)


if __name__ == "__main__":
    main()
