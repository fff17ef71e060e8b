"""Questions put to stored results, as whole processes, beside one pass of plain SQL over them.

python -m tests.benchmarks.questions [kennedy|many|redrawn]... [--sqlite]
"""

import sys
import time

import difdb
from tests.benchmarks.whole_process import both_databases, line, timed
from tests.studies import write_design

_ANALYSES = {
    "analyses": {
        "mh": {"method": "mh"},
        "lr_uniform": {"method": "logistic", "hypothesis": "uniform"},
        "lr_nonuniform": {"method": "logistic", "hypothesis": "nonuniform"},
    },
    "alphas": [0.05, 0.01],
    "rules": None,
}
_DRAWN = {"scale": 1.7, "a": 0.7, "b": {"distribution": "normal", "mean": 0, "sd": 1}}
SHAPES = {
    "kennedy": None,
    "many": {  # 5,000 conditions of 10 replications
        "replications": 10,
        "factors": {"n": list(range(100, 200)), "dif_size": [x / 50 for x in range(1, 51)]},
        "test": {**_DRAWN, "count": 53, "drawn": "study"},
        "dif": [{"count": 6, "b": "$dif_size"}],
    },
    "redrawn": {  # new items, and new ones with DIF, in each replication
        "replications": 2000,
        "factors": {"n": [100, 125, 150, 175, 200], "dif_size": [0.2, 0.4, 0.6, 0.8]},
        "test": {**_DRAWN, "count": 66, "drawn": "replication"},
        "dif": [{"count": 6, "at": "random", "drawn": "replication", "b": "$dif_size"}],
    },
}
RATES = ("rates", "--by", "n")
REGRESS = ("regress", "--formula", "rate ~ p_difference * n")
QUESTIONS = [
    RATES,
    (*RATES, "--bradley", "liberal"),
    (*RATES, "--alpha", "0.1"),
    (*RATES, "--adjust", "holm"),
    (*RATES, "--adjust", "bh", "--familywise"),
    (*RATES, "--effect-class", "B"),
    (*RATES, "--min-effect", "mh=1"),
    (*RATES, "--analysis", "any(mh, lr_uniform, lr_nonuniform)"),
    (*RATES, "--undefined", "omit"),
    ("rates", "--by", "item", "--where", "b > 0"),
    (*RATES, "--effects"),
    ("compare", "study", "mh", "lr_uniform", "--by", "n"),
    ("null-check",),
    REGRESS,
    (*REGRESS, "--model", "binomial", "--analysis", "mh"),
]
FLOOR = "SELECT COUNT(*), SUM(CASE WHEN p_value <= 0.1 THEN 1 ELSE 0 END) FROM statistics"


def fill(db, folder, shape):
    if SHAPES[shape]:
        name = difdb.register(write_design(folder, _ANALYSES | SHAPES[shape]), db=db).study
    else:
        name = difdb.register("kennedy-1994", db=db, replications=1000).study
    difdb.run(db=db)
    return name


def measure(db, name, title):
    started = time.perf_counter()
    [(rows, _)] = difdb.sql(FLOOR, db=db).rows
    line(
        f"{title}: {rows:,} rows", f"{time.perf_counter() - started:.2f} s", "to count them in SQL"
    )
    for question in QUESTIONS:
        cost = timed(*(name if each == "study" else each for each in question), db=db)
        figure = f"{cost.wall:.2f} s, {cost.megabytes:.0f} MB"
        line(f"  {' '.join(question)}"[:57], figure, f"{cost.cpu:.2f} s of CPU")


def main():
    with both_databases() as (folder, makers):
        for shape in [each for each in sys.argv[1:] if each in SHAPES] or ["kennedy"]:
            for kind in ["SQLite"] if "--sqlite" in sys.argv else makers:
                db = makers[kind]()
                measure(db, fill(db, folder, shape), f"{shape}, {kind}")


if __name__ == "__main__":
    main()
