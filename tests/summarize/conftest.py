import pytest

import difdb
from difdb.store import replications
from tests.summarize.by_hand import fill
from tests.summarize.groups_lab import groups_lab, postgres_groups, sqlite_groups  # noqa: F401


@pytest.fixture(scope="session")
def sqlite_lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    return fill(str(folder / "lab.sqlite"), folder)


@pytest.fixture(scope="session")
def postgres_lab(sqlite_lab, postgres):

    db = postgres.new_database()
    for study in ("fixed", "redrawn", "forms"):
        difdb.copy(study, to=db, db=sqlite_lab)
    return db


@pytest.fixture(params=["sqlite", "postgres", "in pieces"])
def lab(request, sqlite_lab, monkeypatch):
    """The same studies on each database, and read a few replications at a time."""
    if request.param == "in pieces":
        monkeypatch.setattr(replications, "_VALUES_PER_CHUNK", 350)
    return request.getfixturevalue("postgres_lab") if request.param == "postgres" else sqlite_lab
