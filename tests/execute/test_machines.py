"""What a machine grants a runner: cores, and room for compiled code. And how long it will take."""

import errno
import os
import subprocess
import sys

import pytest

import difdb
from difdb.cli.progress_bar import Pace
from difdb.cores import available_cores
from tests.processes import posix_only
from tests.studies import complete

KERNEL = """
from difdb.numerics.compiling import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), len(double.made.stats.cache_hits))
"""


@pytest.mark.parametrize(
    ("slurm", "membership", "files", "cores"),
    [
        ("", "0::/job/step", {"job/step/cpu.max": "max 100000"}, 64),
        ("4", "0::/", {}, 4),
        ("100", "0::/", {}, 64),
        ("", "0::/", {"cpu.max": "250000 100000"}, 3),
        ("8", "0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 1"}, 1),
        ("", "3:cpu:/a", {"cpu/cpu.cfs_quota_us": "200", "cpu/cpu.cfs_period_us": "100"}, 2),
        ("", "3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
    ],
)
def test_workers_keep_to_the_cores_granted(tmp_path, monkeypatch, slurm, membership, files, cores):
    # A test cannot join a control group, so it lays out the files of a machine with 64 cores.
    for name, text in {**files, "own": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr("difdb.cores._CGROUP_ROOT", tmp_path)
    monkeypatch.setattr("difdb.cores._OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm)
    assert available_cores() == cores


@posix_only
def test_a_cache_that_is_full_or_damaged_only_costs_compiling(tmp_path):
    import resource

    (tmp_path / "kernels.py").write_text(KERNEL)

    def run(**options):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, tmp_path / "kernels.py"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, **options)

    full = run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)))
    assert full.stdout == "42 0\n" and "NUMBA_CACHE_DIR" in full.stderr
    [index] = tmp_path.rglob("*.nbi")
    index.write_bytes(index.read_bytes()[:100])
    assert [run().stdout, run().stdout] == ["42 0\n", "42 1\n"]


def test_a_full_quota_is_not_a_replications_failure(tmp_path):
    @difdb.method(version="1")
    def writes_files(responses, groups):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    db = tmp_path / "lab.sqlite"
    with pytest.raises(difdb.DifdbError, match="Free some space"):
        complete(db, tmp_path, {"analyses.files": {"method": "writes_files"}})
    assert difdb.status(db=db).column("failed") == [0]


def test_the_time_left_does_not_count_compiling():
    pace, total = Pace(), 100_000
    early = [(0, 0), (1, 31), (2, 31), (18, 62), (300, 62), (4000, 63), (5000, 64)]
    assert [pace.describe_rest(done, total, now) for done, now in early] == [""] * 7
    assert pace.describe_rest(10_000, total, 69) == "about 0:01:30 left"
