"""The worker processes of one job, which last from call to call."""

import copy
import logging
import os
import random
import subprocess
import sys
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from difdb.plugins.functions import (
    NO_ROOM,
    TIME_LIMIT,
    CodeError,
    OwnFunction,
    Source,
    WorkerError,
    note_warnings,
)
from difdb.plugins.python_functions import call_function, pack

if TYPE_CHECKING:
    from difdb.plugins.processes import Worker

current_pool: ContextVar["Pool | None"] = ContextVar("current_pool", default=None)
_calling_here = threading.RLock()
used_versions: ContextVar[dict[str, str] | None] = ContextVar("used_versions", default=None)
"""Gathers the versions of R and of its packages that this thread's calls compute with."""


class LoadError(WorkerError):
    def __init__(self, source: Source, reason: str) -> None:
        super().__init__(f"A worker process cannot load {source.path or 'a function'}: {reason}")
        self.reason = reason


class Pool:
    """Starts a worker whenever a thread finds none idle. Each R file has workers of its own."""

    def __init__(
        self, *, time_limit: float | None = None, foreground: bool = False, save: str | None = None
    ) -> None:
        """In the `foreground`, Python runs in this process. R writes each call to `save`."""
        self.time_limit, self._foreground, self._save = time_limit, foreground, save
        self._versions: dict[str, dict[str, str]] = {}
        """By file: of R, and of the packages that it has loaded."""
        self._lock = threading.RLock()
        self._idle: dict[str, list[Worker]] = defaultdict(list)
        self._busy: set[Worker] = set()
        self._packed: dict[OwnFunction, Source | None] = {}
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._closed = False

    def call(
        self, function: OwnFunction, seed: Sequence[int], data: Sequence[Any], named: dict[str, Any]
    ) -> Any:
        """Give what the function returns, as dicts and arrays, or raise CodeError."""
        if self._foreground and function.function:
            return call_function(function.function, seed, data, copy.deepcopy(named))
        answer = self._answer(function, seed, data, named)
        note_warnings(map(str, answer.get("warnings", ())))
        if function.source and (used := used_versions.get()) is not None:
            used |= self._versions.get(function.source.key, {})
        if "error" not in answer:
            return answer["value"]
        if answer.get("errno") in NO_ROOM:
            raise OSError(answer["errno"], os.strerror(answer["errno"]))
        error = CodeError(function, _text(answer["error"]))
        error.add_note(_text(answer.get("trace", "")))
        raise error

    def _answer(
        self, function: OwnFunction, seed: Sequence[int], data: Sequence[Any], named: dict[str, Any]
    ) -> dict[str, Any]:
        if source := self.source_of(function):
            try:
                return self._ask_worker(function, source, seed, data, named)
            except LoadError as error:
                if source.form != "pickle" or not function.function:
                    raise
                self._keep_here(function, error.reason)
        assert function.function
        return _answer_here(function.function, seed, data, copy.deepcopy(named))

    def source_of(self, function: OwnFunction) -> Source | None:
        """A function from a script or notebook is packed once for a job, as it then stands."""
        if function.source:
            return function.source
        with self._lock:
            if function not in self._packed:
                assert function.function
                try:
                    self._packed[function] = pack(function.function)
                except Exception as error:
                    self._keep_here(function, f"{type(error).__name__}: {error}")
            return self._packed[function]

    def _keep_here(self, function: OwnFunction, reason: str) -> None:
        with self._lock:
            if self._packed.get(function, True):
                logging.getLogger("difdb").warning(
                    "The %s cannot be sent to a worker process (%s). It runs in this one, on one "
                    "core and with no time limit. To change that, move it to a .py file and name "
                    "that with methods_from.",
                    function,
                    reason,
                )
            self._packed[function] = None

    def for_sending(self, function: OwnFunction) -> OwnFunction:
        """Give the function as data that another machine can read without running any of it."""
        if not (source := self.source_of(function)):
            raise WorkerError(f"The {function} cannot be sent to Dask. Move it to a .py file.")
        parameters = {name: replace(x, type=Any) for name, x in function.parameters.items()}
        limit = self.time_limit or function.time_limit
        return replace(
            function, source=source, function=None, parameters=parameters, time_limit=limit
        )

    def _ask_worker(
        self,
        function: OwnFunction,
        source: Source,
        seed: Sequence[int],
        data: Sequence[Any],
        named: dict[str, Any],
    ) -> dict[str, Any]:
        from difdb.plugins.processes import EndedError
        from difdb.plugins.r_functions import r_request

        if source.form == "r":
            key, load = source.key, _r_load(source)
            request = r_request(function, seed, data, named) | {"save": self._save}
        else:
            key = f"{source.key} {function}"
            load = {"load": source, "kind": function.kind, "name": function.name, "key": key}
            request = {"key": key, "seed": seed, "data": data, "named": named}
        limit = float("inf") if self._foreground else self.time_limit or function.time_limit
        may_repeat = True
        while True:
            try:
                with self._worker(source) as worker:
                    if key not in worker.loaded:
                        self._load(worker, source, key, load)
                    return self._ask(worker, source, request, limit)
            except TimeoutError:
                return {"error": f"Timeout: the {function} passed its time limit of {limit:g} s."}
            except EndedError as ending:
                # A scheduler sends SIGTERM to every process of a job: no fault of the function's.
                if not (ending.terminated and may_repeat):
                    return {"error": f"Crash: the process of the {function} {ending}."}
                may_repeat = False

    def read_r_file(self, source: Source) -> Any:
        """Give what a .R file defines."""
        with self._worker(source) as worker:
            return self._load(worker, source, source.key, _r_load(source))

    def _load(self, worker: "Worker", source: Source, key: str, request: dict[str, Any]) -> Any:
        from difdb.plugins.processes import EndedError

        try:
            answer = self._ask(worker, source, request, TIME_LIMIT)
        except TimeoutError:
            raise LoadError(source, "it does not finish") from None
        except EndedError as ending:
            if ending.terminated:
                raise
            raise LoadError(source, f"its process {ending}") from None
        if "error" in answer:
            raise LoadError(source, _text(answer["error"]))
        worker.loaded.add(key)
        return answer.get("value")

    def _ask(
        self, worker: "Worker", source: Source, request: dict[str, Any], seconds: float
    ) -> dict[str, Any]:
        answer = worker.ask(request, seconds)
        if versions := answer.get("versions"):
            with self._lock:
                known = self._versions.get(source.key, {})
                self._versions[source.key] = known | {x: _text(y) for x, y in versions.items()}
        return answer

    @contextmanager
    def _worker(self, source: Source) -> Iterator["Worker"]:
        from difdb.plugins.processes import Worker

        with self._lock:
            self._refuse_if_closed()
            idle = self._idle[source.key if source.form == "r" else "python"]
            worker = idle.pop() if idle else None
        if worker and not worker.is_alive():
            worker.close()
            worker = None
        worker = worker or Worker(in_r=source.form == "r", watch=self._watch)
        try:
            with self._lock:
                self._refuse_if_closed()
                self._busy.add(worker)
            yield worker
            with self._lock:
                self._refuse_if_closed()
                self._busy.remove(worker)
                idle.append(worker)
        except BaseException:
            with self._lock:
                self._busy.discard(worker)
            worker.close()
            self._refuse_if_closed()
            raise

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise WorkerError("The run has ended.")

    def _watch(self, process_id: int) -> None:
        from difdb.plugins.processes import APART

        with self._lock:
            self._refuse_if_closed()
            if not self._watchdog or self._watchdog.poll() is not None:
                command = [sys.executable, "-P", str(Path(__file__).with_name("watchdog.py"))]
                self._watchdog = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0, **APART
                )
            assert self._watchdog.stdin
            self._watchdog.stdin.write(b"%d\n" % process_id)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            busy, idle = list(self._busy), [each for some in self._idle.values() for each in some]
        for worker in busy:
            worker.kill()
        for worker in idle:
            worker.hang_up()
        for worker in idle:
            worker.close(patience=2)
        if self._watchdog:
            with suppress(OSError), self._watchdog:
                self._watchdog.kill()


def _answer_here(
    function: Callable[..., Any], seed: Sequence[int], data: Sequence[Any], named: dict[str, Any]
) -> dict[str, Any]:
    """Calls take turns, since all threads share the global random streams that each one seeds."""
    from difdb.plugins.python_worker import describe_error

    with _calling_here, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", append=True)
        numpy_state, python_state = np.random.get_state(), random.getstate()
        try:
            answer = {"value": call_function(function, seed, data, named)}
        except (Exception, SystemExit) as error:
            answer = describe_error(error)
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)
    return answer | {"warnings": [f"{x.category.__name__}: {x.message}" for x in warned]}


def _r_load(source: Source) -> dict[str, Any]:
    return {"text": source.content.decode(), "path": source.path}


def _text(value: Any) -> str:
    return str(np.ravel(value)[0])


@contextmanager
def lasting_workers(**settings: Any) -> Iterator[Pool]:
    """Keep workers for the length of this block, unless an outer one does. See Pool."""
    if not settings and (outer := current_pool.get()):
        yield outer
        return
    pool = Pool(**settings)
    token = current_pool.set(pool)
    try:
        yield pool
    finally:
        current_pool.reset(token)
        pool.close()
