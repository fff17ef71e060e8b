"""Every command on one study of 800,000 rows: as a process, and as a call in a warm Python."""

import difdb
from tests.benchmarks.shapes import BASE, seconds
from tests.benchmarks.whole_process import both_databases, timed
from tests.studies import write_design

DESIGN = {"factors": {"n": [250, 500]}, "sizes": "$n", "replications": 5000}
QUERY = "SELECT analysis, AVG(rate) FROM item_rates GROUP BY analysis"


def commands(folder, design, other):
    """The words of each command, and the same as a function with its arguments."""
    yield f"new {folder}/new.toml", difdb.new, [folder / "new.toml"], None
    yield "schema", difdb.design_schema, [], None
    yield "methods", difdb.list_methods, [], None
    yield f"register {design}", difdb.register, [design], {}
    yield "run", difdb.run, [], {}
    yield "status", difdb.status, [], {}
    yield "show shape", difdb.show, ["shape"], {}
    yield "responses shape --where n=500", difdb.responses, ["shape"], {"where": "n=500"}
    yield ["sql", QUERY], difdb.sql, [QUERY], {}
    yield "rates --by n", difdb.rates, [], {"by": "n"}
    yield "compare shape mh lr", difdb.compare, ["shape", "mh", "lr"], {}
    yield "null-check", difdb.null_check, [], {}
    yield "regress --formula rate~b+n", difdb.regress, [], {"formula": "rate~b+n"}
    yield f"report --out {folder}/r.html", difdb.write_report, [None, folder / "r.html"], {}
    yield (
        f"export shape --out {folder}/r.parquet",
        difdb.export,
        ["shape", folder / "r.parquet"],
        {},
    )
    yield "verify shape", difdb.verify, ["shape"], {}
    yield ["copy", "shape", "--to", other], difdb.copy, ["shape"], {"to": other}
    yield "db check", difdb.db_check, [], {}
    yield "db rebuild", difdb.db_rebuild, [], {}
    yield "db upgrade", difdb.db_upgrade, [], {}
    yield f"db backup {folder}/backup", difdb.db_backup, [folder / "backup"], {}
    scenario = difdb.Scenario("mh", b_difference=0.5)
    yield "plan --method mh --b-difference 0.5", difdb.plan, [scenario], {}
    yield "delete shape --yes", difdb.delete, ["shape"], {}
    yield "db vacuum", difdb.db_vacuum, [], {}
    yield "reproduce mazor-1993", difdb.reproduce, ["mazor-1993"], {}


def measure(folder, design, make, in_python):
    folder.mkdir()
    db, figures = make(), {}
    for words, function, arguments, options in commands(folder, design, make()):
        words = words.split() if isinstance(words, str) else words
        name = " ".join(words[: 1 + (words[0] == "db")])
        if in_python:
            figures[name] = seconds(
                function, *arguments, **({} if options is None else {**options, "db": db})
            )
        else:
            figures[name] = timed(*words, db=db).wall
    return figures


def main():
    with both_databases() as (folder, new):
        design = write_design(folder, DESIGN, BASE)
        measure(folder / "warm", design, new["SQLite"], in_python=True)
        columns = {
            f"{kind}, {way}": measure(folder / f"{kind}-{way}", design, make, way == "Python")
            for kind, make in new.items()
            for way in ("command", "Python")
        }
    print(f"{'seconds':<12}" + "".join(f"{title:>19}" for title in columns))
    for name in columns["SQLite, command"]:
        print(f"{name:<12}" + "".join(f"{figures[name]:>19.2f}" for figures in columns.values()))


if __name__ == "__main__":
    main()
