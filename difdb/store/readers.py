"""Several readers of one snapshot, so that a long scan uses several cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

import sqlalchemy as sa

from difdb.cores import available_cores
from difdb.model.lazy import lazy
from difdb.store.waiting import stopped_by

Part = TypeVar("Part")
Value = TypeVar("Value")

Read = Callable[[sa.Connection, Part, Callable[[], Any]], Value]
"""Takes a connection, a part, and a function that waits until all earlier parts are read."""

_MOST_READERS = 4  # more would only wait for the GIL


class Readers(ExitStack):
    """Opened when a scan first needs them, and kept to the end of the transaction."""

    def __init__(self, open_one: Callable[[], AbstractContextManager[sa.Connection | None]]):
        """`open_one` gives a connection that sees what the transaction does, or None."""
        super().__init__()
        self._open_one = open_one
        self._free: SimpleQueue[sa.Connection] = SimpleQueue()
        self._stop_reason: str | None = None

    @lazy
    def count(self) -> int:
        for _ in range(min(available_cores(), _MOST_READERS)):
            if not (connection := self.enter_context(self._open_one())):
                break
            self._free.put(connection)
        return self._free.qsize()

    @lazy
    def _threads(self) -> ThreadPoolExecutor:
        threads = ThreadPoolExecutor(self.count)

        @self.callback  # which comes before the connections close
        def stop() -> None:
            self._stop_reason = "the scan has ended"
            threads.shutdown(cancel_futures=True)

        return threads

    def map(self, read: Read[Part, Value], parts: Iterable[Part]) -> Iterator[Value]:
        def read_part(part: Part, earlier: list[Future[Value]]) -> Value:
            connection = self._free.get()
            try:
                with stopped_by(lambda: self._stop_reason):
                    return read(connection, part, partial(_wait, earlier))
            finally:
                earlier.clear()  # or each value would keep all those before it alive
                self._free.put(connection)

        pending: deque[Future[Value]] = deque()
        for part in parts:
            pending.append(self._threads.submit(read_part, part, list(pending)))
            if len(pending) > self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _wait(futures: list[Future[Any]]) -> None:
    for future in futures:
        future.result()


def read_each(
    connection: sa.Connection, read: Read[Part, Value], parts: Iterable[Part], *, is_long: bool
) -> Iterator[Value]:
    """Give what is read of each part, in order. A long scan reads several at once if it can."""
    readers: Readers | None = connection.get_execution_options().get("readers")
    if is_long and readers and readers.count:
        return readers.map(read, parts)
    return (read(connection, part, lambda: None) for part in parts)
