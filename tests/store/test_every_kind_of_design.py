"""Whatever a design can say survives the database: a worker needs nothing else."""

import numpy as np
import pytest

import difdb
from difdb.design import load_design
from difdb.simulate import generate
from tests.studies import complete, one, rate_rows, snapshot, write_design

NORMAL = {"distribution": "normal", "mean": 0, "sd": 1}
ORDERED = {"analyses": {"gmh": {"method": "gmh"}, "lr": {"method": "logistic"}}, "rules": None}
KINDS = {
    "redrawn": {
        "test": {"scale": 1.7, "count": 7, "b": NORMAL, "drawn": "replication"},
        "dif": [{"count": 2, "at": "random", "drawn": "replication", "b": "$dif_size"}],
    },
    "redrawn from a bank of graded items, for three groups": {
        **ORDERED,
        "test": {
            "scale": 1,
            "model": "grm",
            "bank": [{"a": 1 + index / 9, "thresholds": [-1, index / 9]} for index in range(9)],
            "count": 5,
            "drawn": "replication",
        },
        "groups.other": {"size": 30},
        "dif": [{"items": [1], "b": "$dif_size"}, {"items": [1, 2], "a": 0.5, "groups": ["other"]}],
    },
    "forms": {
        "test": {
            "scale": 1.7,
            "blocks": {
                "core": {"count": 5, "b": NORMAL, "drawn": "study"},
                "studied": {"grid": {"b": [-1, 0, 1], "a_difference": [0, 1]}, "forms": 3},
            },
        },
        "dif": [{"items": [1], "b": "$dif_size"}],
        "analyses.pure": {"method": "mh", "purify": True},
    },
    "a real population": {
        "test": None,
        "dif": None,
        "factors": {"n": [20, 30]},
        "population": {"file": "people.csv", "group": "sex", "truth": ["q1"]},
        "groups.reference.from": "f",
        "groups.focal.from": "m",
    },
}


@pytest.fixture(params=KINDS)
def changes(request, tmp_path):
    answers = np.random.default_rng(1).integers(0, 2, (80, 5))
    rows = [",".join(["fm"[index % 2], *map(str, row)]) for index, row in enumerate(answers)]
    (tmp_path / "people.csv").write_text("\n".join(["sex,q1,q2,q3,q4,q5", *rows]))
    return {"factors.share": None, "replications": 6, **KINDS[request.param]}


def without_ids(table):
    return sorted((row[2:] for row in table.rows), key=str)


def item_counts(db):
    key = "item, analysis, alpha, is_dif"
    found = difdb.sql(
        f"SELECT {key}, SUM(flagged), SUM(tests) FROM item_rates GROUP BY {key}", db=db
    )
    return {row[:4]: row[4:] for row in found.rows}


def test_it_is_stored_amended_copied_and_verified(db, tmp_path, changes):
    once = tmp_path / "once.sqlite"
    complete(once, tmp_path, changes)
    design = load_design(write_design(tmp_path, changes))
    checksums = [generate(each, range(1, 7)).checksums for each in design.conditions]
    assert {row[3] for row in snapshot(once)} == set(np.concatenate(checksums).tolist())

    part = tmp_path / "part.sqlite"
    first = {"analyses": {"lr": {"method": "logistic"}}, "rules": None, "replications": 4}
    complete(
        part,
        tmp_path,
        {key: value for key, value in changes.items() if key != "analyses.pure"} | first,
    )
    difdb.copy("small", db=part, to=db)
    complete(db, tmp_path, changes, batch_size=3)
    assert snapshot(db) == snapshot(once)
    assert len(difdb.verify("small", db=db, sample=None)) == 0
    for question in ({}, {"by": "item"}, {"by": "b"}):
        assert rate_rows(db, **question) == rate_rows(once, **question)
    assert rate_rows(db) == rate_rows(db, where="form > 0")  # the tallies, and a scan
    by_item = "SELECT * FROM item_rates"
    assert without_ids(difdb.sql(by_item, db=db)) == without_ids(difdb.sql(by_item, db=once))
    counts = item_counts(db)
    for row in difdb.rates(db=db, by="item", weight="tests"):
        key = row["item"], row["analysis"], row["alpha"], row["kind"] == "detection"
        assert counts[key] == (row["flagged"], row["tests"])
    difdb.delete("small", db=db)
    assert one(db, "SELECT COUNT(*) FROM items") == len(difdb.db_check(db=db)) == 0


def test_the_parameters_really_used_can_be_queried(db, tmp_path):
    changes = {
        "factors.share": None,
        **KINDS["redrawn from a bank of graded items, for three groups"],
    }
    complete(db, tmp_path, {**changes, "factors.n": [40], "factors.dif_size": [0.9]})
    [condition] = load_design(tmp_path / "design.toml").conditions
    used = generate(condition, [9]).tests
    place = "WHERE replication = 9 ORDER BY group_number, position"
    stored = difdb.sql(f"SELECT a, source, p_difference FROM item_parameters {place}", db=db)
    assert stored.column("a") == used.parameters.a.ravel().tolist()
    assert stored.column("source")[:5] == used.sources[0].tolist()
    assert stored.column("p_difference") == [0] * 5 + used.truth.p_difference.ravel().tolist()
    steps = difdb.sql(f"SELECT value FROM item_thresholds {place}, step", db=db)
    assert steps.column("value") == used.parameters.thresholds.ravel().tolist()
    types = "SELECT DISTINCT position, dif_type FROM results ORDER BY position"
    assert difdb.sql(types, db=db).column("dif_type") == ["mixed", "nonuniform", *["none"] * 3]
    shown = difdb.show_items("small", db=db, replication=9)
    assert shown.column("a")[::2] == stored.column("a")[:5] and len(shown) == 2 * 5
