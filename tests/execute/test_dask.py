"""A real Dask scheduler with worker processes, on this machine's loopback."""

import os
import signal

import distributed
import psutil
import pytest

import difdb
from tests.processes import posix_only
from tests.r import rscript
from tests.studies import OWN_METHODS, complete, one, register, snapshot

DESIGN = {"analyses": {"mh": {"method": "mh"}, "coin": {"method": "coin"}}, "rules": None}
# A scheduler serves HTTP even without a dashboard, by default on a port that may be taken.
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as started:
        yield started


def test_dask_gives_the_rows_of_threads_though_a_worker_is_killed(db, tmp_path, cluster):
    complete(tmp_path / "threads.sqlite", tmp_path, DESIGN)
    register(db, tmp_path, DESIGN)
    with distributed.Client(cluster, set_as_default=False) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_midway(study, done, total):
            if victims and total / 3 < done < total:
                psutil.Process(victims.pop()).kill()

        # A client on one database, and an address as `--dask` takes it on the other.
        dask = client if db.startswith("postgres") else cluster.scheduler_address
        summary = difdb.run(
            db=db, dask=dask, methods_from=OWN_METHODS, batch_size=3, on_progress=kill_midway
        )
    assert not victims and summary.computed == 144
    assert snapshot(db) == snapshot(tmp_path / "threads.sqlite")


def test_an_address_that_is_none_is_bad_input(tmp_path):
    register(tmp_path / "lab.sqlite", tmp_path)
    with pytest.raises(difdb.InputError, match="No Dask scheduler answers"):
        difdb.run(db=tmp_path / "lab.sqlite", dask="nonsense://127.0.0.1:1")


def test_status_shows_workers_that_joined_after_the_start(tmp_path):
    register(db := tmp_path / "lab.sqlite", tmp_path)
    with (
        distributed.LocalCluster(n_workers=0, threads_per_worker=3, **LOOPBACK) as growing,
        distributed.Client(growing, set_as_default=False) as client,
    ):
        difdb.run(db=db, dask=client, on_progress=lambda *_: growing.scale(1))
    assert difdb.status(db=db, by="run").column("workers") == [3]


@posix_only
def test_sigterm_commits_the_batches_that_workers_have(tmp_path, cluster):
    register(db := tmp_path / "lab.sqlite", tmp_path, DESIGN)
    in_hand = []

    def terminate(study, done, total):
        if done and not in_hand:
            in_hand.append(done + 2 * one(db, "SELECT COUNT(*) FROM work WHERE run_id <> 0"))
            signal.raise_signal(signal.SIGTERM)

    options = {"methods_from": OWN_METHODS, "batch_size": 1, "on_progress": terminate}
    summary = difdb.run(db=db, dask=cluster.scheduler_address, **options)
    assert summary.stopped == "terminated" and summary.computed == in_hand[0] > 2


def test_a_cluster_without_workers_is_waited_for_until_the_time_limit(tmp_path, run_until_it_says):
    register(db := tmp_path / "lab.sqlite", tmp_path)
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty:
        summary = run_until_it_says("cluster to have a worker", db=db, dask=empty.scheduler_address)
    assert summary.stopped == "time limit"


@pytest.mark.slow
def test_dask_workers_get_the_runners_code_and_outlive_its_crashes(tmp_path, cluster):
    rscript()
    (file := tmp_path / "gone.R").write_text("""
        difdb_method("sent_from_r", version = "1", function(responses, groups) {
          list(p_value = runif(ncol(responses)))
        })""")

    @difdb.method(version="1")
    def sent_from_here(responses, groups, rng):
        if len(groups) < 100:
            os._exit(1)
        return {"p_value": rng.random(8)}

    analyses = {name: {"method": name} for name in ("sent_from_r", "sent_from_here")}
    changes = {"analyses": analyses, "rules": None, "replications": 1}
    difdb.list_methods(methods_from=file)
    file.unlink()
    failed = complete(tmp_path / "threads.sqlite", tmp_path, changes, workers=1).failed
    with distributed.Client(cluster, set_as_default=False) as client:
        before = client.run(os.getpid)
        summary = complete(db := tmp_path / "lab.sqlite", tmp_path, changes, dask=client)
        assert client.run(os.getpid) == before
    assert summary.failed == failed == 3 and snapshot(db) == snapshot(tmp_path / "threads.sqlite")
    assert ", R 4" in difdb.status(db=db, by="run").column("versions")[0]

    helpers = [x for each in before.values() for x in psutil.Process(each).children()]
    assert helpers and not psutil.wait_procs(helpers, timeout=60)[1]
