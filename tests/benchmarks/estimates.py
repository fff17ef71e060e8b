"""What estimates and tests by group add to a run, and questions about 8 million estimates."""

import difdb
from tests.benchmarks.floor import summing_seconds
from tests.benchmarks.whole_process import both_databases, line, timed

_ITEMS = {"scale": 1.7, "a": 1, "b": {"distribution": "normal", "mean": 0, "sd": 1}}


def design(name, analysis, *, groups=2, items=50, replications=160_000):
    sizes = {each: {"size": 300} for each in ["reference", *(f"g{x}" for x in range(1, groups))]}
    return {
        **{"name": name, "seed": 1, "replications": replications, "groups": sizes},
        "test": {**_ITEMS, "count": items, "drawn": "study"},
        "dif": [{"count": 5, "groups": ["g1"], "b": 0.5}],
        "analyses": {"mh": {"method": "mh", **analysis}},
    }


STUDIES = [
    design("none-kept", {}),
    design("one-kept", {"keep": ["mh_z"]}),
    design("80-groups", {"per_group": True}, groups=80, items=29, replications=873),
]
QUESTIONS = {
    "one-kept": [("estimates",), ("estimates", "--by", "item", "--truth", "-b_difference")],
    "80-groups": [("rates",), ("rates", "--by", "group")],
}


def main():
    with both_databases() as (_, new):
        for kind, make in new.items():
            print(kind)
            for study in STUDIES:
                difdb.register(study, db=(db := make()))
                cost = timed("run", "--workers", 1, db=db)
                line(f"  run {study['name']}", f"{cost}, {cost.cpu:.2f} s of CPU")
                for question in QUESTIONS.get(study["name"], ()):
                    cost = timed(*question, db=db)
                    line(f"    {' '.join(question)}", f"{cost}, {cost.cpu:.2f} s of CPU")
                if kind == "SQLite" and study["name"] == "one-kept":
                    floor = summing_seconds(db, "value", "estimate_values")
                    line("    SELECT sum(value)", f"{floor:.2f} s")


if __name__ == "__main__":
    main()
