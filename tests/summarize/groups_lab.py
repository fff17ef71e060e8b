"""Studies of three groups, with estimates of every kind and tests by group."""

from pathlib import Path

import pytest

import difdb
from difdb.store import replications

ESTIMATORS = [str(Path(__file__).with_name("estimators.py"))]
_DRAWN = {"a": 1, "b": {"distribution": "normal", "mean": 0, "sd": 1}}
FIXED = {
    "name": "fixed",
    "seed": 3,
    "replications": 16,
    "factors": {"n": [60, 120], "size": [0, 1.5]},
    "test": {"scale": 1.7, "items": [{"a": 1, "b": index / 4 - 0.5} for index in range(6)]},
    "groups": {"reference": {"size": "$n"}, "north": {"size": "$n"}, "south": {"size": "$n"}},
    "dif": [
        {"items": [1], "groups": ["north"], "b": 0.8},
        {"items": [1, 2], "groups": ["south"], "b": "$size"},
    ],
    "analyses": {
        "means": {"method": "means", "skips": 0.2, "truth": {"shift": "-p_difference"}},
        "noisy": {"method": "means", "noise": 0.05},
        "mh": {"method": "mh", "per_group": True, "keep": ["alpha"]},
        "purified": {"method": "mh", "per_group": True, "purify": True, "keep": ["in_anchor"]},
        "gmh": {"method": "gmh"},
        "north_only": {"method": "first_focal_only"},
    },
    "rules": {"protected": {"all": ["gmh", "mh"]}},
}
DESIGNS = [
    FIXED,
    FIXED
    | {
        "name": "redrawn",
        "factors": {"n": [60], "size": [1.5]},
        "test": {
            "scale": 1.7,
            "blocks": {
                "core": {"count": 4, **_DRAWN, "drawn": "replication"},
                "studied": {"count": 4, **_DRAWN, "drawn": "replication", "forms": 2},
            },
        },
        "dif": [
            {"count": 2, "at": "random", "drawn": "replication", "groups": ["south"], "b": "$size"}
        ],
    },
]


def complete(design, db):
    difdb.register(design, db=db, methods_from=ESTIMATORS)
    difdb.run(db=db, workers=1)
    return db


def frame(query, db):
    return difdb.sql(query, db=db).to_pandas()


@pytest.fixture(scope="session")
def sqlite_groups(tmp_path_factory):
    db = str(tmp_path_factory.mktemp("groups") / "lab.sqlite")
    for design in DESIGNS:
        complete(design, db)
    return db


@pytest.fixture(scope="session")
def postgres_groups(sqlite_groups, postgres):
    db = postgres.new_database()
    for design in DESIGNS:
        difdb.copy(design["name"], to=db, db=sqlite_groups)
    return db


@pytest.fixture(params=["sqlite", "postgres", "in pieces"])
def groups_lab(request, sqlite_groups, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(replications, "_VALUES_PER_CHUNK", 250)
    is_postgres = request.param == "postgres"
    return request.getfixturevalue("postgres_groups") if is_postgres else sqlite_groups
