"""`report` and `export` as whole processes: at 8 million rows, and on shapes that differ."""

import sys

from tests.benchmarks.whole_process import both_databases, line, timed
from tests.studies import write_design

# What a user would do without `export`: page through the view into a Parquet file.
THROUGH_THE_VIEW = """
import sqlite3, sys, pandas
frames = pandas.read_sql("SELECT * FROM results", sqlite3.connect(sys.argv[1]), chunksize=200_000)
for number, frame in enumerate(frames):
    frame.to_parquet(f"{sys.argv[2]}.{number}")
"""
SHAPES = {
    "2,000 conditions of 10": {
        "replications": 10,
        "factors.n": list(range(100, 600)),
        "factors.dif_size": [0.3, 0.6],
    },
    "redrawn items, 1 million rows": {
        "replications": 1400,
        "test": {"scale": 1, "count": 40, "b": {"sd": 1}, "drawn": "replication"},
    },
}


def measure(what, *arguments, db, beside=""):
    cost = timed(*arguments, "--overwrite", db=db)
    line(what, f"{cost.wall:.1f} s, {cost.megabytes:.0f} MB", f"CPU {cost.cpu:.1f} s{beside}")


def main():
    with both_databases() as (folder, new):
        page, parquet = ("--out", folder / "out.html"), ("--out", folder / "out.parquet")
        for kind, make in new.items():
            db, study = make(), "kennedy-1994"
            timed("register", study, "--replications", 1011, db=db)
            timed("run", db=db)
            name = f"{kind}, 8 million rows"
            measure(f"{name}: report", "report", study, *page, db=db, beside="; limit 10 s")
            measure(f"{name}: Parquet", "export", study, *parquet, db=db, beside="; limit 15 s")
        measure(f"{name}: CSV", "export", study, "--out", folder / "out.csv", db=db)
        for name, changes in SHAPES.items():
            db = new["SQLite"]()
            timed("register", write_design(folder, changes), db=db)
            timed("run", db=db)
            measure(f"SQLite, {name}: report", "report", "small", *page, db=db)
            view = timed(db, folder / "view", program=[sys.executable, "-c", THROUGH_THE_VIEW])
            beside = f"; pandas through the view {view.wall:.1f} s"
            measure(f"SQLite, {name}: Parquet", "export", "small", *parquet, db=db, beside=beside)


if __name__ == "__main__":
    main()
