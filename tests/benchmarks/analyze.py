"""`difdb analyze` on a million persons, as a whole process, beside only parsing the file."""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.shapes import write_responses
from tests.benchmarks.whole_process import line, timed

ITEMS = 100
PARSE = "import sys, {0}; {0}.read_csv(sys.argv[1])"


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "responses.csv")
        analyze = "analyze", path, "--group", "group", "--reference", "R", "--method", "mh,logistic"
        write_responses(path, 200, ITEMS)
        timed(*analyze)  # compiles, if need be
        for persons in 1_000, 1_000_000:
            write_responses(path, persons, ITEMS)
            costs = {"difdb analyze, mh and logistic": timed(*analyze)}
            for library in "pandas", "pyarrow.csv":
                program = sys.executable, "-c", PARSE.format(library)
                costs[f"{library}.read_csv alone"] = timed(path, program=program)
            for job, cost in costs.items():
                line(f"{persons:,} persons: {job}", cost, f"{cost.cpu:.2f} s of CPU")


if __name__ == "__main__":
    main()
