"""Every command on every shape and both databases: as a process, and as a call in a warm Python.

python -m tests.benchmarks.commands [WORD OF A SHAPE]... [--quick]
"""

import difdb
from difdb.design import load_design
from tests.benchmarks.floor import floor_seconds, reading_seconds
from tests.benchmarks.shapes import BASE, SHAPES, write_responses
from tests.benchmarks.whole_process import both_databases, chosen, seconds, timed, ways
from tests.studies import write_design

QUERY = "SELECT analysis, AVG(rate) FROM item_rates GROUP BY analysis"
STUDIES = 200


def on_a_study(folder, design, other):
    """Give each command's name and words, and the same as a call that takes the database."""
    page, parquet, backup = (folder / name for name in ("r.html", "r.parquet", "backup"))
    cell = " and ".join(map("=".join, load_design(design).cells[0].labels.items()))
    yield "register", ["register", design], lambda db: difdb.register(design, db=db)
    yield "run", ["run"], lambda db: difdb.run(db=db)
    yield "status", ["status"], lambda db: difdb.status(db=db)
    yield "show", ["show", "shape"], lambda db: difdb.show("shape", db=db)
    yield (
        "responses",
        ["responses", "shape", "--where", cell],
        lambda db: difdb.responses("shape", db=db, where=cell),
    )
    yield "sql", ["sql", QUERY], lambda db: difdb.sql(QUERY, db=db)
    yield "rates", ["rates", "--by", "n"], lambda db: difdb.rates(db=db, by="n")
    yield "rates by item", ["rates", "--by", "item"], lambda db: difdb.rates(db=db, by="item")
    yield "rates, Holm", ["rates", "--adjust", "holm"], lambda db: difdb.rates(db=db, adjust="holm")
    yield "rates, effects", ["rates", "--effects"], lambda db: difdb.rates(db=db, effects=True)
    yield (
        "compare",
        ["compare", "shape", "mh", "lr"],
        lambda db: difdb.compare("shape", "mh", "lr", db=db),
    )
    yield "null-check", ["null-check"], lambda db: difdb.null_check(db=db)
    yield (
        "regress",
        ["regress", "--formula", "rate ~ b"],
        lambda db: difdb.regress(db=db, formula="rate ~ b"),
    )
    yield "report", ["report", "--out", page], lambda db: difdb.write_report(None, page, db=db)
    yield (
        "export",
        ["export", "shape", "--out", parquet],
        lambda db: difdb.export("shape", parquet, db=db),
    )
    yield "verify", ["verify", "shape"], lambda db: difdb.verify("shape", db=db)
    yield "copy", ["copy", "shape", "--to", other], lambda db: difdb.copy("shape", db=db, to=other)
    yield "db check", ["db", "check"], lambda db: difdb.db_check(db=db)
    yield "db rebuild", ["db", "rebuild"], lambda db: difdb.db_rebuild(db=db)
    yield "db backup", ["db", "backup", backup], lambda db: difdb.db_backup(backup, db=db)
    yield "delete", ["delete", "shape", "--yes"], lambda db: difdb.delete("shape", db=db)
    yield "db vacuum", ["db", "vacuum"], lambda db: difdb.db_vacuum(db=db)


def on_no_study(folder):
    file, scenario = write_responses(folder / "r.csv", 1000, 40), difdb.Scenario("mh", 0.5)
    yield "new", ["new", folder / "new.toml"], lambda db: difdb.new(folder / "new.toml")
    yield "schema", ["schema"], lambda db: difdb.design_schema()
    yield "methods", ["methods"], lambda db: difdb.list_methods()
    yield (
        "analyze",
        ["analyze", file, "--group", "group", "--reference", "R"],
        lambda db: difdb.analyze(file, group="group", reference="R"),
    )
    yield (
        "plan",
        ["plan", "--method", "mh", "--b-difference", "0.5"],
        lambda db: difdb.plan(scenario, db=db),
    )
    yield "reproduce", ["reproduce", "mazor-1993"], lambda db: difdb.reproduce("mazor-1993", db=db)
    yield "db upgrade", ["db", "upgrade"], lambda db: difdb.db_upgrade(db=db)


def time_all(folder, new, commands, prepare=lambda db: None):
    """Print the seconds of `commands(folder, make)` in each way, and give them by way and name."""
    columns = {}
    for kind, way in ways():
        own = folder / str(len(list(folder.iterdir())))
        own.mkdir()
        prepare(db := new[kind]())
        columns[f"{kind}, {way}"] = {
            name: seconds(call, db) if way == "Python" else timed(*words, db=db).wall
            for name, words, call in commands(own, new[kind])
        }
    print(f"{'seconds':<16}" + "".join(f"{title:>19}" for title in columns))
    for name in next(iter(columns.values())):
        print(f"{name:<16}" + "".join(f"{figures[name]:>19.2f}" for figures in columns.values()))
    return columns


def time_shape(folder, new, changes):
    design, db = write_design(folder, changes, BASE), new["SQLite"]()
    difdb.register(design, db=db)
    difdb.run(db=db)  # which also compiles, if need be
    floor = floor_seconds(load_design(design), new["SQLite"]())
    print(f"The floor is {floor:.2f} s. Fetching every row takes {reading_seconds(db):.2f} s.")
    columns = time_all(folder, new, lambda own, make: on_a_study(own, design, make()))
    ratios = (f"{figures['run'] / floor:>19.1f}" for figures in columns.values())
    print(f"{'run / floor':<16}" + "".join(ratios), flush=True)


def time_a_lab(folder, new):
    """The commands that name no study work on all of them, and the others on the last."""

    def register_the_others(db):
        for number in range(1, STUDIES):
            difdb.register(write_design(folder, small | {"name": f"s{number}"}, BASE), db=db)
        write_design(folder, small, BASE)

    small, design = {"replications": 50, "factors.n": [100, 200]}, folder / "design.toml"
    time_all(folder, new, lambda own, make: on_a_study(own, design, make()), register_the_others)


def main():
    with both_databases() as (folder, new):
        for name in chosen(["no study", *SHAPES, f"{STUDIES} studies"]):
            print(f"\n{name}")
            if name in SHAPES:
                time_shape(folder, new, SHAPES[name])
            elif name == "no study":
                time_all(folder, new, lambda own, make: on_no_study(own))
            else:
                time_a_lab(folder, new)


if __name__ == "__main__":
    main()
