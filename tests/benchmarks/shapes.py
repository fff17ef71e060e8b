"""Designs that nothing was tuned for, through the commands and Python, each beside its floor."""

import sys
import time

import difdb
from difdb.design import load_design
from tests.benchmarks.floor import floor_seconds
from tests.benchmarks.whole_process import both_databases, timed
from tests.studies import write_design

NORMAL = {"distribution": "normal", "mean": 0, "sd": 1}
BASE = {
    "name": "shape",
    "seed": 1,
    "replications": 10_000,
    "sizes": 500,
    "test": {"scale": 1.7, "count": 40, "b": NORMAL, "c": 0.2, "drawn": "study"},
    "dif": [{"share": 0.1, "b": 0.5}],
    "analyses": {"mh": {"method": "mh"}, "lr": {"method": "logistic"}},
}
SHAPES = {
    "40 items, 1,000 persons": {},
    "10 items": {"test.count": 10, "replications": 40_000},
    "300 items": {"test.count": 300, "replications": 1500},
    "30 persons": {"sizes": 15, "replications": 20_000},
    "200,000 persons": {"sizes": 100_000, "replications": 150},
    "5,000 conditions of 10": {
        "factors": {"n": list(range(200, 300)), "size": [each / 50 for each in range(1, 51)]},
        "sizes": "$n",
        "dif": [{"share": 0.1, "b": "$size"}],
        "replications": 10,
    },
    "1 condition of 200,000": {"sizes": 100, "test.count": 20, "replications": 200_000},
    "purified": {"analyses.mh.purify": True, "analyses.lr.purify": True, "replications": 5000},
    "polytomous": {
        "test.c": None,
        "test.model": "grm",
        "test.thresholds": [-1.2, -0.4, 0.4, 1.2],
        "analyses.mh.method": "mantel",
        "replications": 2000,
    },
    "redrawn": {"test.drawn": "replication"},
}
STUDIES = 200


def seconds(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def measure(design, make):
    db, again = make(), make()
    commands = {
        "register": ("register", design),
        "run": ("run",),
        "status": ("status",),
        "rates": ("rates",),
        "by item": ("rates", "--by", "item"),
        "verify": ("verify", "shape"),
        "copy": ("copy", "shape", "--to", make()),
        "delete": ("delete", "shape", "--yes"),
    }
    costs = {name: timed(*command, db=db) for name, command in commands.items()}
    difdb.register(design, db=again)
    figures = {name: cost.wall for name, cost in costs.items()}
    return {**figures, "run MB": costs["run"].megabytes, "difdb.run": seconds(difdb.run, db=again)}


def many_studies(folder, db):
    for number in range(STUDIES):
        changes = {"name": f"study-{number}", "replications": 20}
        difdb.register(write_design(folder, changes), db=db)
    commands = ("run", "status", "rates", "rates study-7 --by item", "db check")
    return ", ".join(f"{each} {timed(*each.split(), db=db).wall:.1f}" for each in commands)


def main(wanted=()):
    print("Seconds of wall time. The floor draws the bits and inserts the rows, on one thread.")
    with both_databases() as (folder, new):
        for name, changes in SHAPES.items():
            if wanted and not any(word in name for word in wanted):
                continue
            warm = new["SQLite"]()
            difdb.register(write_design(folder, changes, BASE), db=warm)
            difdb.run(db=warm, time_limit=0.1)  # compiles, if need be
            design = folder / "design.toml"
            floor = floor_seconds(load_design(design), new["SQLite"]())
            print(f"{name}: floor {floor:.1f}")
            for kind, make in new.items():
                figures = measure(design, make)
                listed = ", ".join(f"{key} {value:.1f}" for key, value in figures.items())
                print(
                    f"  {kind}: {listed} = {figures['difdb.run'] / floor:.2f} x the floor",
                    flush=True,
                )
        for kind, make in new.items() if not wanted or "studies" in wanted else ():
            print(f"{STUDIES} studies, {kind}: {many_studies(folder, make())}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
