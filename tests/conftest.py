import compileall
import gc
import os
import signal
import time
from types import SimpleNamespace

import pytest

import difdb
from difdb.execute import stopping
from difdb.store import waiting
from difdb.store.opening import MIGRATIONS
from tests.postgres import find_pgbouncer, find_programs, running_server


def pytest_sessionstart():
    # Where Python is set to write no bytecode, each of the many commands would compile it again.
    compileall.compile_dir(difdb.__path__[0], quiet=1)
    compileall.compile_dir(MIGRATIONS, quiet=1)
    # A shell's background job ignores Ctrl-C, which some tests send to end an endless wait.
    signal.signal(signal.SIGINT, signal.default_int_handler)


# They mostly wait: for runners, clusters, poolers, locks or a browser.
_SLOW_FILES = (
    *("test_many_runners.py", "test_waits.py", "test_dask.py"),
    *("test_servers.py", "test_locks.py", "test_browser.py"),
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The default run has Postgres where SQL is the subject. CI repeats the other tests on it."""
    for item in items:
        given = item.callspec.params.values() if hasattr(item, "callspec") else ()
        is_repeat = any(isinstance(each, str) and each == "postgres" for each in given)
        if item.path.name in _SLOW_FILES or (is_repeat and item.path.parent.name != "store"):
            item.add_marker("slow")


def pytest_collection_finish():
    # As in the command line: the libraries' lasting objects are not worth searching for garbage.
    gc.freeze()
    gc.set_threshold(200_000)


def require(program, reason):
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def postgres():
    require(find_programs(), "Postgres is not installed: initdb is not on the PATH")
    with running_server() as server:
        yield server


@pytest.fixture
def pooled(postgres):
    require(find_pgbouncer(), "PgBouncer is not installed: pgbouncer is not on the PATH")
    return postgres.pooled


@pytest.fixture
def short_patience(monkeypatch):
    """Waits count as long, and so are announced and can be ended, after a moment."""
    monkeypatch.setattr(waiting, "QUIET_SECONDS", 0.4)


@pytest.fixture
def run_until_it_says(short_patience, monkeypatch, caplog):
    """Run with a time limit that is reached just when these words are said, on any machine."""

    def run(words, **options):
        clock = SimpleNamespace(
            monotonic=lambda: time.monotonic() + 100 * (words in caplog.text), sleep=time.sleep
        )
        with monkeypatch.context() as patch:
            patch.setattr(stopping, "time", clock)
            try:
                return difdb.run(time_limit=100, **options)
            finally:
                assert words in caplog.text

    return run


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    """Where a new database of each kind can be made."""
    if request.param == "sqlite":
        return str(tmp_path / "lab.sqlite")
    return request.getfixturevalue("postgres").emptied_database()


@pytest.fixture(autouse=True)
def away_from_the_users_database(monkeypatch):
    monkeypatch.delenv("DIFDB_URL", raising=False)
