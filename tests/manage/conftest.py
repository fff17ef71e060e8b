import pytest

from tests.postgres import execute


@pytest.fixture
def member(monkeypatch):
    """`member("ann", db)` gives the database as Ann uses it, from now on."""

    def log_in(name, db):
        monkeypatch.setenv("LOGNAME", name)
        if not str(db).startswith("postgres"):
            return db
        if not execute(db, f"SELECT 1 FROM pg_roles WHERE rolname = '{name}'"):
            execute(db, f"CREATE USER {name} SUPERUSER")
        monkeypatch.setenv("LOGNAME", "an-account-that-does-not-count")
        return db.replace("owner@", f"{name}@")

    return log_in
