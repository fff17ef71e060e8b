"""Where batches are computed: on this machine's threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from difdb.cores import available_cores
from difdb.errors import DifdbError, InputError
from difdb.execute.compute import Task
from difdb.execute.own_code import Shipment, Shipper, work_with
from difdb.plugins.pools import current_pool, lasting_workers

Value = TypeVar("Value")

_MOST_THREADS = 1024
_DASK_CONNECT_SECONDS = 10
_DASK_ANSWER_SECONDS = 3


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: Callable[[], int]
    """How many batches can be computed at once just now; a cluster may grow and shrink."""
    cancels_only_unstarted: bool
    """Dask would also cancel a batch that is being computed."""
    ship: Callable[[Sequence[Task]], Shipment | None] = lambda tasks: None

    def submit(
        self, work: Callable[[Any], Value], argument: Any, tasks: Sequence[Task]
    ) -> "Future[tuple[Value, dict[str, str]]]":
        """Start `work` with any own code that these tasks use. See `work_with` for the result."""
        return self.executor.submit(work_with, self.ship(tasks), work, argument)


@contextmanager
def local_workers(count: int | None) -> Iterator[Workers]:
    threads = available_cores() if count is None else count
    if not 1 <= threads <= _MOST_THREADS:
        raise InputError(f"--workers is {threads}; give a number from 1 to {_MOST_THREADS}.")
    # A thread hands each call of a user's function to a process, and waits for it.
    with lasting_workers() as pool:
        executor = ThreadPoolExecutor(threads, "difdb", current_pool.set, (pool,))
        try:
            yield Workers(executor, lambda: threads, cancels_only_unstarted=True)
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
                client.get_executor(pure=False),
                partial(_count_threads, client),
                cancels_only_unstarted=False,
                ship=Shipper(stack.enter_context(lasting_workers())),
            )
        except (distributed.KilledWorker, CancelledError, OSError) as error:
            raise DifdbError(
                f"The Dask cluster failed ({type(error).__name__}: {error}). What was committed "
                "is kept; run again to do the rest."
            ) from error


def _count_threads(client: Any) -> int:
    try:
        return sum(client.nthreads(callback_timeout=_DASK_ANSWER_SECONDS).values())
    except TimeoutError:  # a silent scheduler offers no workers
        return 0
