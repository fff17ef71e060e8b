"""A study with each method and each generating model, at five sizes, as multiples of the floor.

Each is run on both databases, as a process and as a call in a warm Python, with as many
replications as take about a second. The start of a process is timed apart, and taken off.

python -m tests.benchmarks.runs [WORD OF A METHOD OR MODEL]... [--quick]
"""

import logging

import difdb
from difdb.design import load_design
from tests.benchmarks.floor import floor_seconds
from tests.benchmarks.shapes import BASE, MODELS, SIZES, ordered, population
from tests.benchmarks.whole_process import both_databases, chosen, seconds, timed, ways
from tests.studies import write_design

SECONDS = 1.0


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
    """Give the replications that take about SECONDS, and at least one for each core."""
    replications, db = 2, make()
    difdb.register(design, db=db, replications=1)
    difdb.run(db=db)  # compiles, if need be
    while (taken := run_seconds(design, replications, make(), "Python")) < SECONDS / 4:
        replications *= 4
    return max(2, round(replications * SECONDS / taken))


def measure(design, new, start):
    replications = fill_the_time(design, new["SQLite"])
    floor = floor_seconds(load_design(design, replications=replications), new["SQLite"]())
    taken = [run_seconds(design, replications, new[x](), y) - start[x, y] for x, y in ways()]
    ratios = "".join(f"{each / floor:>19.1f}" for each in taken)
    return f"{1e6 * floor / replications:>9.0f}{ratios}"


def main():
    logging.getLogger("difdb").setLevel(logging.WARNING)
    with both_databases() as (folder, new):
        design = write_design(folder, analysis("mh"), BASE)
        start = {
            (kind, way): min(run_seconds(design, 1, new[kind](), way) for _ in range(3))
            for kind, way in ways()
        }
        titles = "".join(f"{', '.join(each):>19}" for each in ways())
        print(f"{'':<39}{titles}\n{'seconds to start':<39}", end="")
        print("".join(f"{each:>19.2f}" for each in start.values()))
        for title, size in SIZES.items():
            print(f"\n{title:<30}{'floor, us':>9}{titles}")
            for name in chosen(changes := cases()):
                design = write_design(folder, size | changes[name](folder, size), BASE)
                print(f"{name:<30}{measure(design, new, start)}", flush=True)


if __name__ == "__main__":
    main()
