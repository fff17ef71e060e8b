"""A study with each method and each generating model, at five sizes, as multiples of the floor.

Each is run on both databases, as a call in a warm Python and as a command, whose time includes
its start. The replications are as many as take about CPU_SECONDS.

python -m tests.benchmarks.runs [WORD OF A METHOD OR MODEL]... [--quick]
"""

import logging
import time

import difdb
from difdb.design import load_design
from tests.benchmarks.floor import floor_seconds
from tests.benchmarks.shapes import BASE, MODELS, SIZES, ordered, population
from tests.benchmarks.whole_process import both_databases, chosen, seconds, timed, ways
from tests.studies import write_design

CPU_SECONDS = 1.5


def analysis(method, **options):
    return {"analyses": {"only": {"method": method, **options}}}


def cases():
    """Give each case's changes, as a function of the folder and the size."""
    changes = {name: analysis(name) for name in difdb.list_methods().column("method")}
    for name in ("logistic", "sibtest", "mantel", "gmh", "liu_agresti"):
        changes[f"{name}, 5 categories"] = analysis(name) | ordered("grm", 5)
    for name in ("logistic", "gmh"):
        groups = {group: {} for group in ("reference", "first", "second")}
        changes[f"{name}, 3 groups"] = analysis(name) | {"groups": groups}
    changes |= {
        "lord, 3pl": analysis("lord", model="3pl"),
        "mh, purified": analysis("mh", purify=True),
        "mh, 10% missing": analysis("mh")
        | {"groups": {key: {"missing": {"rate": 0.1}} for key in ("reference", "focal")}},
        "logistic, 20 categories": analysis("logistic") | ordered("gpcm", 20),
        "logistic, cubic": analysis("logistic", curve="cubic"),
        "mh, rest score": analysis("mh", match="rest"),
        "mh, low sample": analysis("mh", sample="low"),
        "mh, thick strata": analysis("mh", strata="equal_count"),
        "mh, least cell": analysis("mh", strata="min_cell"),
    }
    # Mantel's test takes every model, and costs little.
    changes |= {f"model: {name}": each | analysis("mantel") for name, each in MODELS.items()}
    found = {name: lambda folder, size, own=own: own for name, own in changes.items()}
    found["model: population"] = lambda folder, size: population(folder, size) | analysis("mantel")
    return found


def run_seconds(design, replications, db, way):
    difdb.register(design, db=db, replications=replications)
    taken = seconds(difdb.run, db=db) if way == "Python" else timed("run", db=db).wall
    assert not sum(difdb.status(db=db).column("failed"))
    return taken


def fill_the_time(design, make):
    """Give the replications that take about CPU_SECONDS, and at least one for each core."""

    def cpu_seconds(replications):
        difdb.register(design, db=(db := make()), replications=replications)
        started = time.process_time()
        difdb.run(db=db)
        return time.process_time() - started

    # A long time is taken twice, as compiling or collecting garbage may have caused it.
    replications, enough = 2, CPU_SECONDS / 5
    while cpu_seconds(replications) < enough or (taken := cpu_seconds(replications)) < enough:
        replications *= 4
    return max(2, round(replications * CPU_SECONDS / taken))


def measure(design, new):
    replications = fill_the_time(design, new["SQLite"])
    floor = floor_seconds(load_design(design, replications=replications), new["SQLite"]())
    taken = [run_seconds(design, replications, new[kind](), way) for kind, way in ways()]
    return f"{replications:>13,}" + "".join(f"{each / floor:>19.1f}" for each in taken)


def main():
    logging.getLogger("difdb").setLevel(logging.WARNING)
    titles = "".join(f"{', '.join(each):>19}" for each in ways())
    with both_databases(reuse=True) as (folder, new):
        for title, size in SIZES.items():
            print(f"\n{title:<26}{'replications':>13}{titles}")
            for name in chosen(changes := cases()):
                design = write_design(folder, size | changes[name](folder, size), BASE)
                print(f"{name:<26}{measure(design, new)}", flush=True)


if __name__ == "__main__":
    main()
