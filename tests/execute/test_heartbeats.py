"""Who counts as alive, what becomes of claims, and what a stop gives up."""

import os
import signal
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

import difdb
from difdb.errors import UnavailableError
from difdb.execute import runner, stopping
from difdb.execute.compute import compute_batch, compute_task
from difdb.execute.ledger import Ledger
from difdb.store.opening import open_database
from tests.processes import posix_only, started_ledger, wait_until
from tests.studies import one, register, tamper

ONCE = {"replications": 1}
NO_SUCH_PID = 2**31 - 1


def claims(db):
    return one(db, "SELECT COUNT(*) FROM work WHERE run_id <> 0")


def silent_for(db, seconds):
    moment = datetime.now(UTC) - timedelta(seconds=seconds)
    zone = "+00" if str(db).startswith("postgres") else ""
    tamper(db, f"UPDATE runs SET heartbeat_at = '{moment:%Y-%m-%d %H:%M:%S}{zone}' WHERE id = 1")


def test_a_runner_elsewhere_keeps_its_claims_for_as_long_as_it_beats(db, tmp_path):
    register(db, tmp_path, ONCE)
    with started_ledger(db) as distant, started_ledger(db) as ours:
        distant.claim()
        tamper(db, f"UPDATE runs SET host = 'elsewhere', pid = {NO_SUCH_PID} WHERE id = 1")
        silent_for(db, 5)
        ours.beat(1, idle=True)
        assert claims(db) == 1

        silent_for(db, 20)
        distant.beat(1, idle=False)
        ours.beat(1, idle=True)
        assert claims(db) == 1

        silent_for(db, 20)
        ours.beat(1, idle=True)
        assert claims(db) == 0


def test_a_busy_runner_beats_within_its_lease(tmp_path, monkeypatch):
    register(db := tmp_path / "lab.sqlite", tmp_path, ONCE)
    clock, states = SimpleNamespace(now=0), []
    monkeypatch.setattr(
        runner, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=time.sleep)
    )

    def let_time_pass(study, done, total):
        if 0 < done < total and not states:
            silent_for(db, 20)
            clock.now += 5
            states.append("silenced")
        elif len(states) == 1:
            states.extend(difdb.status(db=db, by="run").column("state"))

    difdb.run(db=db, workers=1, batch_size=1, on_progress=let_time_pass)
    assert states == ["silenced", "running"]


def test_a_claim_whose_answer_was_lost_is_taken_again(tmp_path, monkeypatch):
    register(db := tmp_path / "lab.sqlite", tmp_path, ONCE)
    claim, lost = Ledger.claim, []

    def claim_and_lose_the_connection(ledger):
        batch = claim(ledger)
        if not lost:
            lost.append(batch)
            raise UnavailableError("The connection broke.")
        return batch

    monkeypatch.setattr(Ledger, "claim", claim_and_lose_the_connection)
    assert difdb.run(db=db, time_limit=10).computed == 18


def test_a_batch_of_a_methods_old_version_is_dropped(tmp_path):
    register(db := tmp_path / "lab.sqlite", tmp_path, ONCE)
    with started_ledger(db) as ledger:
        batch = ledger.claim()
        tamper(db, "UPDATE analyses SET method_version = 'next' WHERE name = 'mh'")
        tamper(db, "UPDATE studies SET revision = revision + 1")
        [stored] = ledger.commit(batch, list(map(compute_task, batch.tasks)))
    assert sorted(stored.results) == ["low", "lr"]


@posix_only
def test_a_stop_does_not_start_the_batch_that_was_waiting(tmp_path, monkeypatch):
    calls = []

    def terminate_and_compute(tasks):
        calls.append(1)
        wait_until(lambda: claims(db) == 2)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(1)  # the runner looks up five times a second
        return compute_batch(tasks)

    monkeypatch.setattr("difdb.execute.runner.compute_batch", terminate_and_compute)
    db = tmp_path / "lab.sqlite"
    register(db, tmp_path, {"analyses": {"mh": {"method": "mh"}}, "rules": None})
    summary = difdb.run(db=db, workers=1, batch_size=1)
    assert (summary.stopped, summary.computed, len(calls)) == ("terminated", 1, 1)
    assert claims(db) == 0


def test_a_second_ctrl_c_gives_up_at_once_and_the_programs_handlers_come_back():
    before = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    stop = stopping.Stop(None)
    with stop.on_signals():
        signal.raise_signal(signal.SIGINT)
        assert stop.reason == "interrupted"
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    assert (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == before


def test_an_outage_is_waited_out_for_half_an_hour(monkeypatch):
    pauses = []
    clock = SimpleNamespace(monotonic=lambda: sum(pauses), sleep=pauses.append)
    monkeypatch.setattr(stopping, "time", clock)

    def unreachable():
        assert sum(pauses) < 3600
        raise UnavailableError("Cannot reach it.")

    with pytest.raises(difdb.DifdbError, match="What was committed is kept"):
        stopping.Stop(None).persist(unreachable)
    assert sum(pauses) == pytest.approx(1800, abs=2)


def test_the_server_would_end_a_frozen_writer_but_not_a_slow_reader(postgres):
    query = "SHOW idle_in_transaction_session_timeout"
    url = postgres.emptied_database() + "&options=-cidle_in_transaction_session_timeout%3D1h"
    with open_database(url, create=True) as database:
        with database.writing() as connection:
            assert connection.exec_driver_sql(query).scalar() == "2min"
        with database.reading() as connection:
            assert connection.exec_driver_sql(query).scalar() == "0"
