"""How many cores there are to work on."""

import os
from contextlib import suppress
from math import ceil
from pathlib import Path

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def available_cores() -> int:
    """The cores that this process may use, which in a job or a container is not all of them."""
    limits = [os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    if granted.isdecimal():
        limits.append(int(granted))
    return max(1, min(limits + _cgroup_quotas()))


def _cgroup_quotas() -> list[int]:
    """In cores, the quotas of this process's Linux control groups and of those above them."""
    quotas = []
    memberships = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        # Version 2 has one tree and names no controller; version 1 has a tree for each.
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        relative = Path(group.lstrip("/"))
        for level in (relative, *relative.parents):
            folder = _CGROUP_ROOT / controllers / level
            with suppress(OSError, ValueError):  # no such file, or "max" for no quota
                text = " ".join((folder / name).read_text() for name in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(ceil(quota / period))
    return quotas
