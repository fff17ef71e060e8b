"""Every command on every shape and both databases: as a process, and as a call in a warm Python.

python -m tests.benchmarks.commands [WORD OF A SHAPE]... [--quick]
"""

import shlex
from functools import partial

import difdb
from difdb.design import load_design
from tests.benchmarks.floor import floor_seconds, summing_seconds
from tests.benchmarks.shapes import BASE, SHAPES, write_responses
from tests.benchmarks.whole_process import both_databases, chosen, seconds, timed, ways
from tests.studies import write_design

QUERY = "SELECT analysis, AVG(rate) FROM item_rates GROUP BY analysis"
STUDIES = 200
SMALL = {"replications": 50, "factors.n": [100, 200]}
EVERY_SHAPE = {"a small study": SMALL} | SHAPES


def job(command, function, *arguments, **options):
    """A command, and the same as a call that takes the database."""
    return command, partial(function, *arguments, **options)


def questions(cell):
    rates = difdb.rates
    return {
        "status": job("status", difdb.status),
        "status, a search": job("status --where n>0", difdb.status, where="n>0"),
        "log": job("log", difdb.log),
        "show": job("show shape", difdb.show, "shape"),
        "show --design": job("show shape --design", difdb.show_design, "shape"),
        "show --items": job(f"show shape --where '{cell}'", difdb.show_items, "shape", where=cell),
        "responses": job(f"responses shape --where '{cell}'", difdb.responses, "shape", where=cell),
        "replay": job(
            f"replay shape --where '{cell}' --analysis mh --replication 1",
            partial(difdb.replay, "shape", where=cell, analysis="mh", replication=1),
        ),
        "sql": job(f"sql '{QUERY}'", difdb.sql, QUERY),
        "rates": job("rates --by n", rates, by="n"),
        "rates by item": job("rates --by item", rates, by="item"),
        "rates, Holm": job("rates --adjust holm", rates, adjust="holm"),
        "rates, effects": job("rates --effects", rates, effects=True),
        "rates, AUC": job("rates --measure auc", rates, measure="auc"),
        "rates, adjusted": job("rates --size-adjusted", rates, size_adjusted=True),
        "rates, pooled": job("rates --pool", rates, pool=True),
        "rates, revision": job("rates shape --revision 1", rates, "shape", revision=1),
        "compare": job("compare shape mh lr", difdb.compare, "shape", "mh", "lr"),
        "null-check": job("null-check", difdb.null_check),
        "regress": job("regress --formula rate~b", difdb.regress, formula="rate~b"),
    }


def writing(folder):
    jobs = {}
    for ending in "html", "docx", "tex", "md":
        out = folder / f"r.{ending}"
        jobs[f"report, {ending}"] = job(f"report --out {out}", difdb.write_report, None, out)
    figure, forest, table, zipped = (folder / x for x in ("f.pdf", "g.pdf", "t.tex", "a.zip"))
    jobs["a figure"] = job(
        f"report shape --figure detection --out {figure}",
        partial(difdb.write_report, "shape", figure, figure="detection"),
    )
    jobs["forest"] = job(f"forest --out {forest}", difdb.forest, out=forest)
    for ending in "parquet", "csv":
        out = folder / f"r.{ending}"
        jobs[f"export, {ending}"] = job(f"export shape --out {out}", difdb.export, "shape", out)
    jobs["export, rates"] = job(
        f"export shape --rates --out {table}", difdb.export, "shape", table, rates=True
    )
    jobs["archive"] = job(f"archive shape --out {zipped}", difdb.archive, "shape", zipped)
    return jobs


def estimating(folder, design):
    """Keeping an estimate is an amendment, so that the other commands meet the plain study."""
    out = folder / "e.parquet"
    return {
        "amend": job(f"register {design}", difdb.register, design),
        "run, to keep": job("run", difdb.run),
        "estimates": job("estimates shape", difdb.estimates, "shape"),
        "export estimates": job(
            f"export shape --estimates --out {out}", difdb.export, "shape", out, estimates=True
        ),
    }


def upkeep(folder, other):
    backup = folder / "backup"
    jobs = {
        "verify": job("verify shape", difdb.verify, "shape"),
        "copy": job(f"copy shape --to '{other}'", difdb.copy, "shape", to=other),
        "tag": job("tag shape pilot", difdb.tag, "shape", "pilot"),
        "note": job("note shape Done.", difdb.note, "shape", "Done."),
        "priority": job("priority shape 1", difdb.priority, "shape", 1),
    }
    for name in "claim", "lock", "unlock", "exclude", "include":
        jobs[name] = job(f"{name} shape", getattr(difdb, name), "shape")
    return jobs | {
        "db check": job("db check", difdb.db_check),
        "db rebuild": job("db rebuild", difdb.db_rebuild),
        "db backup": job(f"db backup {backup}", difdb.db_backup, backup),
    }


def on_a_study(folder, changes, other):
    """Give each job by its name, in an order in which they can run."""
    (folder / "later").mkdir()
    design = write_design(folder, changes, BASE)
    keeping = write_design(folder / "later", changes | {"analyses.lr.keep": ["persons"]}, BASE)
    cell = " and ".join(map("=".join, load_design(design).cells[0].labels.items()))
    return {
        "register": job(f"register {design}", difdb.register, design),
        "run": job("run", difdb.run),
        **questions(cell),
        **writing(folder),
        **upkeep(folder, other),
        **estimating(folder, keeping),
        "rename": job("rename shape old", difdb.rename, "shape", "old"),
        "delete": job("delete old --yes", difdb.delete, "old"),
        "restore": job("restore old", difdb.restore, "old"),
        "db vacuum": job("db vacuum", difdb.db_vacuum),
    }


def on_no_study(folder):
    def needs_no_database(command, function, *arguments, **options):
        return command, lambda db: function(*arguments, **options)

    file = write_responses(folder / "r.csv", 1000, 40)
    new, fitted, page = folder / "new.toml", folder / "fitted.toml", folder / "items.html"
    read, groups = f"{file} --group group --reference R", {"group": "group", "reference": "R"}
    return {
        "new": needs_no_database(f"new {new}", difdb.new, new),
        "schema": needs_no_database("schema", difdb.design_schema),
        "methods": needs_no_database("methods", difdb.list_methods),
        "analyze": needs_no_database(f"analyze {read}", difdb.analyze, file, **groups),
        "analyze, report": needs_no_database(
            f"analyze {read} --out {page}", difdb.analyze, file, out=page, **groups
        ),
        "calibrate": needs_no_database(
            f"calibrate {read} --design {fitted}", difdb.calibrate, file, fitted, **groups
        ),
        "plan": job("plan --method mh --b-difference 0.5", difdb.plan, difdb.Scenario("mh", 0.5)),
        "reproduce": job("reproduce mazor-1993", difdb.reproduce, "mazor-1993"),
        "import": job("import kennedy-1994", difdb.import_rates, "kennedy-1994"),
        "db upgrade": job("db upgrade", difdb.db_upgrade),
    }


def time_all(folder, new, commands, prepare=lambda db: None):
    """Print the seconds of `commands(folder, make)` in each way, and give them by way and name."""
    columns = {}
    for kind, way in ways():
        own = folder / str(len(list(folder.iterdir())))
        own.mkdir()
        prepare(db := new[kind]())
        columns[f"{kind}, {way}"] = figures = {}
        for name, (command, call) in commands(own, new[kind]).items():
            if way == "Python":
                figures[name] = seconds(call, db=db)
            else:
                figures[name] = timed(*shlex.split(command), db=db).wall
    print(f"{'seconds':<18}" + "".join(f"{title:>19}" for title in columns))
    for name in next(iter(columns.values())):
        print(f"{name:<18}" + "".join(f"{figures[name]:>19.2f}" for figures in columns.values()))
    return columns


def time_shape(folder, new, changes):
    design, db = write_design(folder, changes, BASE), new["SQLite"]()
    difdb.register(design, db=db)
    difdb.run(db=db)  # which also compiles, if need be
    floor = floor_seconds(load_design(design), new["SQLite"]())
    print(f"The floor is {floor:.2f} s. A sum over every row takes {summing_seconds(db):.2f} s.")
    columns = time_all(folder, new, lambda own, make: on_a_study(own, changes, make()))
    ratios = (f"{figures['run'] / floor:>19.1f}" for figures in columns.values())
    print(f"{'run / floor':<18}" + "".join(ratios), flush=True)


def time_a_lab(folder, new):
    """The commands that name no study work on all of them, and the others on the last."""

    def register_the_others(db):
        for number in range(1, STUDIES):
            difdb.register(write_design(folder, SMALL | {"name": f"s{number}"}, BASE), db=db)

    time_all(folder, new, lambda own, make: on_a_study(own, SMALL, make()), register_the_others)


def main():
    with both_databases() as (folder, new):
        for name in chosen(["no study", *EVERY_SHAPE, f"{STUDIES} studies"]):
            print(f"\n{name}")
            if name in EVERY_SHAPE:
                time_shape(folder, new, EVERY_SHAPE[name])
            elif name == "no study":
                time_all(folder, new, lambda own, make: on_no_study(own))
            else:
                time_a_lab(folder, new)


if __name__ == "__main__":
    main()
