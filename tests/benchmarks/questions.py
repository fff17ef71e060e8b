"""Commands on Kennedy's study at 8 million rows, beside the driver's walk through those rows."""

import sys

import difdb
from tests.benchmarks.floor import reading_seconds
from tests.benchmarks.whole_process import both_databases, line, timed

STUDY, REPLICATIONS = "kennedy-1994", 1011
RATES = ("rates", "--by", "n")
REGRESS = ("regress", "--formula", "rate ~ p_difference * n")
QUESTIONS = [
    ("status",),
    RATES,
    (*RATES, "--bradley", "liberal"),
    (*RATES, "--alpha", "0.1"),
    (*RATES, "--adjust", "holm"),
    (*RATES, "--adjust", "bh", "--familywise"),
    (*RATES, "--effect-class", "B"),
    (*RATES, "--min-effect", "mh=1"),
    (
        *RATES,
        "--analysis",
        "mh",
        *("--min-effect", "1", "--min-effect", "1.5", "--min-effect", "2"),
    ),
    (*RATES, "--measure", "fdr"),
    (*RATES, "--measure", "auc"),
    (*RATES, "--size-adjusted"),
    (*RATES, "--analysis", "any(mh, lr_uniform, lr_nonuniform)"),
    (*RATES, "--undefined", "omit"),
    ("rates", "--by", "a", "--by", "b"),
    (*RATES, "--effects"),
    ("compare", STUDY, "mh", "lr_uniform", "--by", "n"),
    ("null-check",),
    REGRESS,
    (*REGRESS, "--model", "binomial", "--analysis", "mh"),
    ("verify", STUDY),
]
FILES = {"report": ["html"], "export": ["parquet", "csv"]}
# What a user would do without `export`: page through the view into Parquet files.
THROUGH_THE_VIEW = """
import sqlite3, sys, pandas
frames = pandas.read_sql("SELECT * FROM results", sqlite3.connect(sys.argv[1]), chunksize=200_000)
for frame in frames:
    frame.to_parquet(sys.argv[2])
"""


def main():
    with both_databases() as (folder, new):
        for kind, make in new.items():
            print(kind)
            difdb.register(STUDY, db=(db := make()), replications=REPLICATIONS)
            difdb.run(db=db)
            for question in QUESTIONS:
                line(f"  {' '.join(question)}"[:57], timed(*question, db=db))
            for command, endings in FILES.items():
                for ending in endings:
                    cost = timed(command, STUDY, "--out", folder / f"{kind}.{ending}", db=db)
                    line(f"  {command} as {ending}", cost)
            line("  copy", timed("copy", STUDY, "--to", make(), db=db))
            if kind == "SQLite":
                line("  the driver alone, through every row", f"{reading_seconds(db):.2f} s")
                program = sys.executable, "-c", THROUGH_THE_VIEW
                line("  pandas, through the view", timed(db, folder / "view", program=program))


if __name__ == "__main__":
    main()
