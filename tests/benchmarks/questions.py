"""Commands on Kennedy's study at 8 million rows, beside SQLite's sum of one of their columns."""

from functools import partial

import difdb
from tests.benchmarks.floor import summing_seconds
from tests.benchmarks.whole_process import both_databases, line, seconds, timed, typical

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
]
FILES = [("report", "html"), ("export", "parquet"), ("export", "csv")]
FUNCTIONS = {
    "rates, alpha 0.1": partial(difdb.rates, by="n", alpha=0.1),
    "rates, holm": partial(difdb.rates, by="n", adjust="holm"),
    "rates, effects": partial(difdb.rates, by="n", effects=True),
    "rates, auc": partial(difdb.rates, by="n", measure="auc"),
    "compare": partial(difdb.compare, STUDY, "mh", "lr_uniform", by="n"),
    "regress": partial(difdb.regress, formula=REGRESS[-1]),
}


def main():
    with both_databases() as (folder, new):
        dbs = {kind: make() for kind, make in new.items()}
        for db in dbs.values():
            difdb.register(STUDY, db=db, replications=REPLICATIONS)
            difdb.run(db=db)
        difdb.db_vacuum(db=dbs["Postgres"])  # or the server does it during the first questions

        def compare(what, measure):
            """The floor is timed next to each, as the machine's speed drifts."""
            floor = summing_seconds(dbs["SQLite"])
            ours, served = (measure(db) for db in dbs.values())
            wall, other = (getattr(each, "wall", each) for each in (ours, served))
            ratios = f"{wall / floor:.1f} x {floor:.2f} s; Postgres {other / wall:.2f} x that"
            line(what[:57], ours if ours is not wall else f"{wall:.2f} s", ratios)

        for question in QUESTIONS:
            compare(" ".join(question), lambda db, x=question: typical(*x, db=db))
        for name, function in FUNCTIONS.items():
            function(db=dbs["SQLite"])  # for its imports
            compare(f"Python: {name}", lambda db, x=function: seconds(x, db=db))
        for command, ending in FILES:
            arguments = command, STUDY, "--overwrite", "--out", folder / f"out.{ending}"
            compare(f"{command} as {ending}", lambda db, x=arguments: timed(*x, db=db))
        compare("verify", lambda db: timed("verify", STUDY, db=db))
        kinds = {db: kind for kind, db in dbs.items()}
        compare("copy", lambda db: timed("copy", STUDY, "--to", new[kinds[db]](), db=db))


if __name__ == "__main__":
    main()
