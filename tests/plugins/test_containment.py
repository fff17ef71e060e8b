"""Crashes, time limits, wrong shapes and edits of users' Python methods."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest

import difdb
from difdb.plugins import functions
from tests.commands import DIFDB, difdb_command
from tests.plugins.designs import ITEMS, column, complete, design, rows, write
from tests.processes import posix_only, wait_until

COIN = """
import difdb

@difdb.method(version="1", estimates={"toss": "test"})
def coin(responses, groups, rng):
    toss = rng.random()
    if toss < FAILS:
        raise ValueError(f"it fell at {toss:.6f}")
    return {"p_value": rng.random(responses.shape[1]) ** POWER, "toss": toss + SHIFT}

FAILS, POWER, SHIFT = 0, 1, 0
"""


def coin(values):
    return write("coin.py", COIN.replace("0, 1, 0", values))


def is_gone(process_id):
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@posix_only
def test_a_crash_an_exit_and_a_timeout_fail_only_their_own_replication():
    def steady(responses, groups, rng):
        return {"p_value": np.full(ITEMS, rng.random())}

    difdb.method(version="1", name="unsteady")(steady)
    complete(design("unsteady", "mh"), db="sound.sqlite")
    query = "SELECT DISTINCT replication, p_value FROM results WHERE analysis = 'unsteady'"
    draws = dict(rows(query, "sound.sqlite"))
    functions._defined.clear()

    @difdb.method(version="1", time_limit=1)
    def unsteady(responses, groups, rng):
        found = steady(responses, groups, rng)
        if found["p_value"][0] == draws[2]:
            ctypes.string_at(0)
        if found["p_value"][0] == draws[4]:
            os._exit(3)
        while found["p_value"][0] == draws[6]:
            pass
        return found

    assert complete(design("unsteady", "mh")).failed == 3
    assert rows("SELECT replication, analysis, error FROM failures ORDER BY 1") == [
        (
            2,
            "unsteady",
            "Crash: the process of the method 'unsteady' crashed (Segmentation fault).",
        ),
        (4, "unsteady", "Crash: the process of the method 'unsteady' exited with status 3."),
        (6, "unsteady", "Timeout: the method 'unsteady' passed its time limit of 1 s."),
    ]
    assert dict(rows(query)) == {number: draws[number] for number in (1, 3, 5, 7, 8)}
    assert column("SELECT COUNT(*) FROM results WHERE analysis = 'mh'") == [8 * ITEMS]


@pytest.mark.slow
def test_workers_are_other_processes_that_last_and_end_with_the_run():
    @difdb.method(version="1", estimates={"process": "test"})
    def whereabouts(responses, groups):
        time.sleep(0.02)
        return {"process": os.getpid()}

    complete(design("whereabouts", replications=40), workers=2, batch_size=2)
    used = {int(each) for each in column("SELECT value FROM estimates")}
    assert len(used) == 2 and os.getpid() not in used
    assert all(map(is_gone, used))


@posix_only
@pytest.mark.slow
def test_a_killed_runner_takes_its_workers_and_their_children_along():
    code = write(
        "stuck.py",
        """
import ctypes, os, pathlib, subprocess, difdb

@difdb.method(version="1")
def stuck(responses, groups):
    child = subprocess.Popen(["sleep", "300"])
    pathlib.Path("ids").write_text(f"{os.getpid()} {child.pid}\\n")
    ctypes.PyDLL(None).sleep(300)  # holds the interpreter's lock
""",
    )
    difdb.register(design("stuck"), methods_from=code)
    with subprocess.Popen([*DIFDB, "run", "--methods-from", code]) as runner:
        wait_until(lambda: Path("ids").exists() and Path("ids").read_text().endswith("\n"))
        ids = [each.pid for each in psutil.Process(runner.pid).children(recursive=True)]
        runner.kill()
    assert set(map(int, Path("ids").read_text().split())) < set(ids)
    wait_until(lambda: all(map(is_gone, ids)), 30)


@posix_only
def test_sigterm_to_a_whole_job_is_no_failure_of_the_method():
    @difdb.method(version="1")
    def signalled(responses, groups):
        os.kill(os.getpid(), signal.SIGTERM)
        return {"p_value": np.ones(ITEMS)}

    assert complete(design("signalled", replications=2)).failed == 0


def test_a_wrong_shape_is_reported_once_before_anything_is_stored():
    @difdb.method(version="1")
    def fixed_length(responses, groups):
        return {"p_value": np.ones(ITEMS)}

    test = {"scale": 1.7, "count": "$length", "b": 0}
    given = design("fixed_length", "mh", factors={"length": [ITEMS, 7]}, test=test)
    with pytest.raises(difdb.InputError, match=r"each of the 7 items.*length = 7.*Nothing was run"):
        complete(given)
    assert column("SELECT COUNT(*) FROM outcomes") == [0]


def test_an_edited_method_is_not_pooled_with_its_old_self():
    complete(design("coin"), methods_from=coin("0, 1, 0"))
    more = design("coin", replications=10)
    for edit, name in ("0, 2, 0", "p_value"), ("0, 1, 1", "toss"):
        told = rf"(?s)now answers otherwise.*{name} is stored as.*recompute"
        with pytest.raises(difdb.ConflictError, match=told):
            complete(more, methods_from=coin(edit))
    assert column("SELECT COUNT(*) FROM outcomes") == [8]
    assert difdb.run("own", recompute="coin", methods_from="coin.py", workers=1).computed == 10


@pytest.mark.slow
def test_a_repair_may_be_added_and_a_failure_replays_with_its_random_numbers():
    failed = complete(design("coin"), methods_from=coin("0.5, 1, 0")).failed
    errors = rows("SELECT replication, error FROM failures ORDER BY 1")
    assert 1 < failed < 8
    with pytest.raises(ValueError, match=errors[0][1].removeprefix("ValueError: ")):
        difdb.replay("own")
    arguments = "own", "--replication", errors[1][0], "--debug", "--methods-from", "coin.py"
    done = subprocess.run(
        [*DIFDB, "replay", *map(str, arguments)],
        input="p f'{toss:.6f}'\n",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and errors[1][1] in done.stderr
    assert f"(Pdb) '{errors[1][1].split()[-1]}'" in done.stdout

    repaired = difdb.run(retry_failed=True, methods_from=coin("0, 1, 0"), workers=1)
    assert (repaired.computed, repaired.failed) == (failed, 0)
    stored = column("SELECT p_value FROM results WHERE replication = 8 ORDER BY position")
    assert difdb.replay("own", replication=8).column("p_value") == stored
    with pytest.raises(difdb.InputError, match="no such failure"):
        difdb.replay("own")


@pytest.mark.slow
def test_a_file_that_is_edited_during_a_run_does_not_reach_a_new_worker():
    code = """
import os, pathlib, difdb

@difdb.method(version="1", estimates={"edition": "test"})
def edits_itself(responses, groups, rng):
    file = pathlib.Path(__file__)
    file.write_text(file.read_text().replace("= 1" + "00", "= 200"))
    if rng.random() < 0.3:
        os._exit(1)
    return {"edition": EDITION}

EDITION = 100
"""
    assert complete(design("edits_itself"), methods_from=write("edits.py", code)).failed
    assert set(column("SELECT value FROM estimates")) == {100}


@pytest.mark.slow
def test_a_script_without_a_main_guard_sends_its_functions_as_they_stand():
    script = f"""
import os, numpy as np, difdb

@difdb.method(version="1", estimates={{"found": "group"}})
def mine(responses, groups):
    return {{"found": [helper(), os.getpid() == RUNNER]}}

def helper():
    return SETTING + np.random.random()

RUNNER = os.getpid()
for SETTING in (10, 20):
    difdb.register({design("mine", replications=1)!r}, db=f"{{SETTING}}.sqlite")
    difdb.run(db=f"{{SETTING}}.sqlite")
"""
    subprocess.run([sys.executable, write("script.py", script)], check=True)
    query = "SELECT value FROM estimates ORDER BY group_name DESC"
    first, second = column(query, "10.sqlite"), column(query, "20.sqlite")
    assert 10 < first[0] < 11 and second == [pytest.approx(first[0] + 10), 0]


@pytest.mark.filterwarnings("always::UserWarning")
def test_a_function_that_cannot_be_copied_runs_here_as_it_would_in_a_worker(caplog):
    def drawing(responses, groups):
        warnings.warn("θ drifts", stacklevel=1)
        time.sleep(0.002)  # any other thread now seeds the stream anew
        return {"p_value": np.random.random(ITEMS)}

    lock = threading.Lock()
    difdb.method(version="1", name="mine")(drawing)
    given = design("mine", factors={"n": [30, 40, 50, 60]}, sizes="$n")
    complete(given, db="sent.sqlite")
    functions._defined.clear()
    difdb.method(version="1", name="mine")(lambda y, groups: lock and drawing(y, groups))
    np.random.seed(5)
    assert complete(given, db="here.sqlite", workers=4).computed == 32
    assert np.random.random() == np.random.RandomState(5).random()
    assert caplog.text.count("cannot be sent to a worker process") == 1
    for columns in "p_value FROM results", "first_message FROM warnings":
        query = f"SELECT condition_id, replication, {columns} ORDER BY 1, 2, 3"
        assert rows(query, "here.sqlite") == rows(query, "sent.sqlite") != []


@pytest.mark.slow
def test_warnings_are_counted_and_copied(db):
    @difdb.method(version="1")
    def worried(responses, groups, rng):
        draw = rng.random()
        for _ in range(2 * (draw < 0.5)):
            warnings.warn("θ drifts", stacklevel=1)
        return {"p_value": np.full(ITEMS, draw)}

    summary = complete(design("worried"), db=db)
    low = column("SELECT DISTINCT replication FROM results WHERE p_value < 0.5 ORDER BY 1", db)
    assert 0 < len(low) < 8 and f"{2 * len(low)} warnings in {len(low)} repl" in summary.notes[0]
    difdb.copy("own", db=db, to="copy.sqlite")
    for each in db, "copy.sqlite":
        found = rows("SELECT replication, warnings, first_message FROM warnings ORDER BY 1", each)
        assert found == [(number, 2, "UserWarning: θ drifts") for number in low]


@pytest.mark.slow
def test_analyze_survives_an_exit_and_keeps_prints_out_of_its_table():
    code = """
import os, difdb

@difdb.method(version="1")
def noisy(responses, groups, quits=False):
    print("chatter")
    if quits:
        os._exit(0)
    return {"p_value": responses.mean(axis=0)}
"""
    answers = np.random.default_rng(1).normal(size=(200, 1)) > np.random.default_rng(2).normal(
        size=(200, 4)
    )
    lines = [",".join(map(str, [index % 2, *row * 1])) for index, row in enumerate(answers)]
    write("data.csv", "\n".join(["group,a,b,c,d", *lines]))
    command = "analyze", "data.csv", "--group", "group", "--reference", "0", "--format", "csv"
    command += "--method", "noisy", "--methods-from", write("noisy.py", code)
    done = difdb_command(*command, cwd=".")
    assert "chatter" in done.stderr and len(done.stdout.splitlines()) == 5
    done = difdb_command(*command, "--set", "quits=true", cwd=".", expect=1)
    assert "'noisy' exited with status 0" in done.stderr


@pytest.mark.slow
def test_a_watching_runner_passes_over_an_edited_method_and_serves_the_others(run_until_it_says):
    complete(design("coin"), methods_from=coin("0, 1, 0"))
    difdb.register(design("coin", replications=10))
    difdb.register(design("mh", name="other"))
    summary = run_until_it_says("new work", watch=True, workers=1, methods_from=coin("0, 2, 0"))
    assert (summary.computed, summary.pending) == (8, 2)
