"""What a second core gives to a compute-bound study.

The ceiling is what this machine gives to two processes that share nothing, each with half the work.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import difdb
from tests.benchmarks.whole_process import line, timed
from tests.studies import write_design

REPLICATIONS = 1500


def run_seconds(*, processes=1, workers=1, replications=REPLICATIONS):
    with TemporaryDirectory() as folder, ThreadPoolExecutor(processes) as pool:
        design = write_design(folder, {"factors.n": [40_000, 60_000]})
        places = [Path(folder) / f"{each}.sqlite" for each in range(processes)]
        for db in places:
            difdb.register(design, db=db, replications=replications // processes)
        return max(pool.map(lambda db: timed("run", "--workers", workers, db=db).wall, places))


def main():
    run_seconds(replications=1)  # compiles, if need be
    # In turns, as the machine's speed drifts within minutes.
    turns = [(run_seconds(), run_seconds(workers=2), run_seconds(processes=2)) for _ in range(3)]
    one, *both = zip(*turns, strict=True)
    line("one worker", f"{median(one):.1f} s")
    for what, taken in zip(("two workers", "two separate processes"), both, strict=True):
        gains = sorted(alone / paired for alone, paired in zip(one, taken, strict=True))
        line(what, f"{median(taken):.1f} s", " ".join(f"{x:.2f}" for x in gains) + " x one")


if __name__ == "__main__":
    main()
