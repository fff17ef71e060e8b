"""Two Postgres transactions that are really open at once. Each test fails without its lock."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import sqlalchemy as sa

import difdb
from difdb.execute.compute import compute_task
from difdb.execute.ledger import Batch
from difdb.store.dialects import Lock, lock
from difdb.store.opening import open_database
from tests.postgres import execute
from tests.processes import started_ledger, wait_until
from tests.studies import complete, one, register, write_design

WAITING = "SELECT COUNT(*) FROM pg_locks WHERE NOT granted"


@pytest.fixture
def db(postgres):
    return postgres.emptied_database()


def overlap(db, first, second, *, pause_before=None):
    """Hold `first` just before its commit, or a statement, until `second` waits for it or ends."""
    paused, resume = threading.Event(), threading.Event()

    def pause(*_):
        if not paused.is_set():
            paused.set()
            assert resume.wait(100)

    def pause_at_statement(connection, cursor, statement, *_):
        if statement.startswith(pause_before):
            pause()

    listener = ("before_cursor_execute", pause_at_statement) if pause_before else ("commit", pause)
    sa.event.listen(sa.Engine, *listener)
    try:
        with ThreadPoolExecutor(2) as threads:
            try:
                early = threads.submit(first)
                wait_until(lambda: paused.is_set() or early.done())
                assert not early.done(), early.result()
                late = threads.submit(second)
                wait_until(lambda: late.done() or execute(db, WAITING) != [(0,)])
            finally:
                resume.set()
            return early.result(), late.result()
    finally:
        sa.event.remove(sa.Engine, *listener)


def ready_to_commit(ledger, batch):
    pieces = list(map(compute_task, batch.tasks))
    return lambda: sum(piece.outcome_count for piece in ledger.commit(batch, pieces))


def with_one_analysis(batch, index):
    claims = [replace(each, analysis_ids=(each.analysis_ids[index],)) for each in batch.claims]
    tasks = [replace(each, analyses=(each.analyses[index],)) for each in batch.tasks]
    return Batch(batch.study, claims, tasks)


def assert_sound(db):
    difdb.run(db=db)
    assert difdb.db_check(db=db).rows == []
    assert set(difdb.status(db=db).column("state")) == {"done"}


def test_of_two_commits_of_one_batch_the_second_adds_nothing(db, tmp_path):
    register(db, tmp_path, {"replications": 2})
    with started_ledger(db) as one_runner, started_ledger(db) as another:
        batch = one_runner.claim()
        stored = overlap(db, ready_to_commit(one_runner, batch), ready_to_commit(another, batch))
    assert stored == (3, 0)
    assert_sound(db)


def test_a_rule_is_tallied_when_its_members_are_committed_at_once(db, tmp_path):
    """Unless they take turns, each commit leaves the rule to the other, and no error shows it."""
    only_logistic = {"analyses": {"lr": {"method": "logistic"}}, "rules": None}
    complete(db, tmp_path, {"replications": 2, **only_logistic})
    register(db, tmp_path, {"replications": 2})
    with started_ledger(db) as one_runner, started_ledger(db) as another:
        batch = one_runner.claim()
        mh, low = with_one_analysis(batch, 0), with_one_analysis(batch, 1)
        assert overlap(db, ready_to_commit(one_runner, mh), ready_to_commit(another, low)) == (1, 1)
    assert_sound(db)


def test_commits_to_different_conditions_do_not_wait_for_each_other(db, tmp_path):
    register(db, tmp_path, {"replications": 1})
    with started_ledger(db) as one_runner, started_ledger(db) as another:
        first = ready_to_commit(one_runner, one_runner.claim())
        second = ready_to_commit(another, another.claim())

        def commit_and_count():
            second()
            return one(db, "SELECT COUNT(*) FROM outcomes")

        assert overlap(db, first, commit_and_count) == (3, 3)
        assert one(db, "SELECT COUNT(*) FROM outcomes") == 6


def test_two_claims_at_once_get_different_work(db, tmp_path):
    register(db, tmp_path, {"replications": 2})
    with started_ledger(db) as one_runner, started_ledger(db) as another:
        first, second = overlap(db, one_runner.claim, another.claim)
        assert first.claims != second.claims
        assert one_runner.beat(1, idle=False) == 36


def test_a_heartbeat_does_not_free_the_claim_of_a_runner_that_has_just_started(db, tmp_path):
    register(db, tmp_path)

    def start_and_claim():
        with started_ledger(db) as newcomer:
            return newcomer.claim()

    with started_ledger(db) as ledger:
        beat = partial(ledger.beat, 1, idle=False)
        overlap(db, beat, start_and_claim, pause_before="UPDATE work")
    assert one(db, "SELECT COUNT(*) FROM work WHERE run_id <> 0") == 1


@pytest.mark.parametrize("commit_first", [True, False])
def test_a_new_alpha_counts_a_batch_that_is_committed_meanwhile(db, tmp_path, commit_first):
    complete(db, tmp_path, {"replications": 1})
    register(db, tmp_path, {"replications": 2})
    amend = partial(register, db, tmp_path, {"replications": 2, "alphas": [0.05, 0.2, 0.5]})
    with started_ledger(db) as ledger:
        commit = ready_to_commit(ledger, ledger.claim())
        overlap(db, *((commit, amend) if commit_first else (amend, commit)))
    assert_sound(db)


@pytest.mark.parametrize("command", ["delete", "db_rebuild", "recompute"])
def test_removing_or_recounting_results_waits_for_a_commit(db, tmp_path, command):
    register(db, tmp_path, {"replications": 1})
    commands = {
        "delete": partial(difdb.delete, "small", db=db),
        "db_rebuild": partial(difdb.db_rebuild, db=db),
        "recompute": partial(difdb.run, "small", db=db, recompute="mh"),
    }
    with started_ledger(db) as ledger:
        overlap(db, ready_to_commit(ledger, ledger.claim()), commands[command])
    assert difdb.db_check(db=db).rows == []
    if command == "recompute":  # nothing of the first run's is left in that analysis
        assert one(db, "SELECT MIN(run_id) FROM results WHERE analysis = 'mh'") == 2
    if command == "db_rebuild":  # and what has been stored is not pending again
        assert one(db, "SELECT COUNT(*) FROM work") == 5


@pytest.mark.parametrize("has_tables", [False, True], ids=["the schema", "the study's name"])
def test_two_first_registrations_at_once_make_one_study(db, tmp_path, has_tables):
    if has_tables:
        register(db, tmp_path, {"name": "earlier", "replications": 1})
    registration = partial(difdb.register, write_design(tmp_path, {"replications": 1}), db=db)
    overlap(db, registration, registration)
    assert one(db, "SELECT COUNT(*) FROM studies WHERE name = 'small'") == 1
    assert_sound(db)


def test_two_amendments_at_once_both_count(db, tmp_path):
    complete(db, tmp_path, {"replications": 1})
    amend = partial(register, db, tmp_path, {"replications": 1, "factors.n": [40, 90, 120]})
    first, second = overlap(db, amend, amend)
    assert first.changes and not second.changes
    assert_sound(db)


def test_locks_are_taken_in_one_order_so_that_commits_cannot_deadlock(db, tmp_path):
    register(db, tmp_path, {"replications": 1})

    def hold(*ids):
        with open_database(db) as database, database.writing() as connection:
            lock(connection, Lock.CONDITION, *ids)

    with ThreadPoolExecutor(1) as thread, open_database(db) as database:
        with database.writing() as connection:
            lock(connection, Lock.CONDITION, 1)
            other = thread.submit(hold, 2, 1)
            wait_until(lambda: execute(db, WAITING) != [(0,)])
            lock(connection, Lock.CONDITION, 2)
        other.result()
