"""Priorities, fair shares, a runner that stays, and the speed that it reports."""

import signal
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import difdb
from difdb.execute import schedule as scheduling
from difdb.execute import speed
from difdb.execute.compute import compute_task
from difdb.execute.schedule import Schedule
from difdb.store.opening import open_database
from tests.manage.lab import TINY, status_of
from tests.processes import finish, posix_only, read_until, runner, wait_until
from tests.studies import register


def add(db, folder, name, replications=100):
    register(db, folder, TINY | {"name": name, "replications": replications})


@contextmanager
def stepped(db):
    """Gives a schedule, and a function that takes it through batches of one replication."""
    with open_database(db) as database:
        schedule = Schedule(database, None, batch_size=1)

        def step(count, **seconds):
            schedule.beat(1)
            names = []
            while len(names) < count and (batch := schedule.claim()):
                names.append(batch.study.name)
                pieces = list(map(compute_task, batch.tasks))
                schedule.commit(batch, pieces, [seconds.get(batch.study.name, 1)])
            return names

        yield schedule, step


def test_the_highest_priority_goes_first_also_when_it_changes(db, tmp_path):
    for name in "abc":
        add(db, tmp_path, name, 3)
    difdb.priority("a", -1, db=db)
    difdb.priority("c", 2, db=db)
    with stepped(db) as (_, step):
        assert step(4) == list("cccb")
        difdb.priority("a", 1, db=db)
        assert step(9) == list("aaabb")


def test_equal_priorities_get_equal_time_and_a_newcomer_is_owed_none(tmp_path):
    db = tmp_path / "lab.sqlite"
    add(db, tmp_path, "slow")
    add(db, tmp_path, "quick")
    with stepped(db) as (_, step):
        assert Counter(step(20, slow=4)) == {"quick": 16, "slow": 4}
        add(db, tmp_path, "late")
        assert Counter(step(18, slow=4)) == {"quick": 8, "late": 8, "slow": 2}


def test_short_runs_take_turns(db, tmp_path):
    for name in "abc":
        add(db, tmp_path, name)
    first = []
    for _ in range(4):
        with stepped(db) as (schedule, step):
            first += step(1)
            schedule.end("time limit")
    assert first == list("abca")


def test_a_study_that_is_passed_over_pauses_and_goes_on_as_the_same_run(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduling, "_PAUSE_SECONDS", 0)
    add(db := tmp_path / "lab.sqlite", tmp_path, "a", 2)
    with stepped(db) as (schedule, step):
        step(1)
        add(db, tmp_path, "b", 2)
        difdb.priority("b", 1, db=db)
        assert step(1) == ["b"]
        assert difdb.status(db=db).column("state") == ["pending", "running"]
        assert step(3) == ["b", "a"] and not schedule.beat(1)
    assert difdb.status(db=db, by="run").column("state") == ["finished", "finished"]


def test_status_gives_the_speed_of_all_runners_and_the_time_left(db, tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(speed, "time", SimpleNamespace(monotonic=lambda: clock.now))
    add(db, tmp_path, "small")
    with stepped(db) as (first, step), stepped(db) as (second, other_step):
        for clock.now in (100, 102, 104):  # what came before the first commit does not count
            assert status_of(db)["per_second"] is None or clock.now == 104
            step(1), other_step(1)
        first.beat(1), second.beat(1)
        row = status_of(db)
        assert (row["pending"], row["per_second"], row["seconds_left"]) == (94, 1, 94)
        first.end("time limit"), second.end("time limit")
    row = status_of(db)
    assert (row["state"], row["per_second"], row["seconds_left"]) == ("pending", 0.5, 188)


@posix_only
@pytest.mark.slow
def test_a_watching_runner_takes_up_new_studies_and_amendments(db, tmp_path):
    add(db, tmp_path, "first", 2)
    with runner(db, "--watch", "--workers", "1") as process:
        read_until(process, "Waiting for new work")
        add(db, tmp_path, "first", 3)
        add(db, tmp_path, "second", 2)
        *_, last = difdb.follow_status(db=db, every=0.1)
        assert last.column("done") == [3, 2]
        difdb.delete("first", db=db)
        wait_until(lambda: difdb.status(db=db, by="run").column("state") == ["finished"])
        process.send_signal(signal.SIGTERM)
        assert "Stored 5 " in finish(process)


def test_refreshing_needs_a_sensible_pause():
    with pytest.raises(difdb.InputError, match="--every is 0"):
        next(difdb.follow_status(every=0))
