"""Kennedy at 10,000 replications beside 1,000; with --quick, on SQLite alone."""

from contextlib import chdir
from pathlib import Path

from tests.benchmarks.whole_process import both_databases, line, timed, ways
from tests.studies import one, write_design

RATES = ("rates", "--by", "n")
QUESTIONS = [
    ("status",),
    RATES,
    (*RATES, "--adjust", "holm"),
    (*RATES, "--effects"),
    (*RATES, "--size-adjusted"),
    ("compare", "kennedy-1994", "mh", "lr_uniform"),
    ("regress", "--formula", "rate ~ p_difference * n"),
    ("report", "kennedy-1994", "--overwrite", "--out", "report.html"),
    ("export", "kennedy-1994", "--overwrite", "--out", "results.parquet"),
]


def run_kennedy(db, replications):
    timed("register", "kennedy-1994", "--replications", replications, db=db)
    return timed("run", db=db)


def small_study_seconds(db, folder):
    design = write_design(folder, {"replications": 500})
    commands = ("register", design), ("run", "small"), ("rates", "small", "--by", "item")
    return sum(timed(*command, db=db).wall for command in commands)


def bytes_used(db):
    if db.startswith("postgres"):
        return one(db, "SELECT pg_database_size(current_database())")
    return Path(db).stat().st_size


def main():
    with both_databases() as (folder, new):
        small_study_seconds(new["SQLite"](), folder)  # compiles, if need be
        for kind in dict(ways()):
            make = new[kind]
            smaller, db = make(), make()
            modest, large = run_kennedy(smaller, 1000), run_kennedy(db, 10_000)
            line(f"{kind}: 1,000 replications", f"{modest.wall:.1f} s, {modest.megabytes:.0f} MB")
            ratio = f"{large.wall / 10 / modest.wall:.2f} x the time per replication"
            line(
                f"{kind}: 10,000 replications",
                f"{large.wall:.1f} s, {large.megabytes:.0f} MB",
                ratio,
            )
            line(
                f"{kind}: disk for each of the 79 million rows",
                f"{bytes_used(db) / 79.2e6:.0f} bytes",
            )
            for question in QUESTIONS:
                with chdir(folder):
                    few, many = (timed(*question, db=each) for each in (smaller, db))
                line(f"{kind}: {' '.join(question)}"[:57], many, f"{few} at 1,000")
            beside, alone = small_study_seconds(db, folder), small_study_seconds(make(), folder)
            line(
                f"{kind}: a small study in that database", f"{beside:.1f} s", f"{alone:.1f} s alone"
            )


if __name__ == "__main__":
    main()
