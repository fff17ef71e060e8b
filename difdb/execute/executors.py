"""Where batches are computed: on this machine's threads, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from difdb.errors import DifdbError, InputError

_MOST_THREADS = 1024
_DASK_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: Callable[[], int]
    """How many batches can be computed at once just now; a cluster may grow and shrink."""


def available_cores() -> int:
    """The cores that this process may use, which under a job scheduler is not all of them."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def local_workers(count: int | None) -> Iterator[Workers]:
    threads = available_cores() if count is None else count
    if not 1 <= threads <= _MOST_THREADS:
        raise InputError(f"--workers is {threads}; give a number from 1 to {_MOST_THREADS}.")
    executor = ThreadPoolExecutor(threads, "difdb")
    try:
        yield Workers(executor, lambda: threads)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def dask_workers(cluster: Any) -> Iterator[Workers]:
    """Use a Dask client, or connect to a scheduler's address."""
    try:
        import distributed
    except ImportError:
        raise InputError("--dask needs Dask. Install difdb with its extra: difdb[dask].") from None
    with ExitStack() as stack:
        client = cluster
        if not isinstance(cluster, distributed.Client):
            try:
                connected = distributed.Client(
                    cluster, timeout=_DASK_CONNECT_SECONDS, set_as_default=False
                )
            except (OSError, ValueError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {cluster} ({error}). Give the address that "
                    "`dask scheduler` printed, such as tcp://HOST:8786."
                ) from error
            client = stack.enter_context(connected)
        try:
            yield Workers(
                client.get_executor(pure=False), lambda: max(1, sum(client.nthreads().values()))
            )
        except (distributed.KilledWorker, CancelledError, OSError) as error:
            raise DifdbError(
                f"The Dask cluster failed ({type(error).__name__}: {error}). What was committed "
                "is kept; run again to do the rest."
            ) from error
