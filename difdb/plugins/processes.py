"""One worker process, in Python or R, and the messages that pass between it and the runner."""

import json
import os
import pickle
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from difdb.plugins import r_format
from difdb.plugins.functions import WorkerError
from difdb.plugins.watchdog import kill_with_children

_START_SECONDS = 300
_POLL_SECONDS = 0.5
_SERVE = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from difdb.plugins.python_worker import serve; serve()"
)
# There is a worker for each core already.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Out of reach of Ctrl-C, after which the runner still wants the calls in hand.
APART: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


class EndedError(Exception):
    """The process ended before it answered."""

    def __init__(self, status: int) -> None:
        self.terminated = status == -signal.SIGTERM
        if status >= 0:
            super().__init__(f"exited with status {status}")
        elif status == -9:
            super().__init__("was killed, perhaps for lack of memory")
        else:
            super().__init__(f"crashed ({signal.strsignal(-status)})")


def find_rscript() -> str:
    home = os.environ.get("R_HOME")
    found = shutil.which("Rscript") or (home and shutil.which("Rscript", path=Path(home, "bin")))
    if not found:
        raise WorkerError(
            "Code in a .R file needs R, and Rscript is not on the PATH. Install R, and add its "
            "bin folder to the PATH or set R_HOME."
        )
    return found


class Worker:
    """Talks over a socket on the loopback, since R cannot keep users' output off a pipe."""

    def __init__(self, *, in_r: bool, watch: Callable[[int], None]) -> None:
        self.loaded: set[str] = set()
        self._format: Any = r_format if in_r else pickle
        if in_r:
            command = [find_rscript(), str(Path(__file__).with_name("worker.R"))]
        else:
            command = [sys.executable, "-P", "-c", _SERVE, json.dumps(list(map(str, sys.path)))]
        token = secrets.token_hex(16)
        # R removes its own temporary folder only when it ends by itself.
        self._folder = (
            tempfile.TemporaryDirectory("-difdb", ignore_cleanup_errors=True) if in_r else None
        )
        with socket.create_server(("127.0.0.1", 0)) as door:
            given = {"DIFDB_WORKER": f"{door.getsockname()[1]} {token}"}
            if self._folder:
                given["TMPDIR"] = self._folder.name
            self._process = subprocess.Popen(
                command,
                env=_ONE_THREAD | dict(os.environ) | given,
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard output is for difdb's tables
                **APART,
            )
            try:
                watch(self._process.pid)
                self._socket = self._admit(door, token.encode())
            except BaseException:
                self.kill()
                raise

    def _admit(self, door: socket.socket, token: bytes) -> socket.socket:
        """Take the connection that knows the token: anyone on this machine could knock."""
        door.settimeout(_POLL_SECONDS)
        deadline = time.monotonic() + _START_SECONDS
        while self.is_alive() and time.monotonic() < deadline:
            with suppress(OSError):
                caller, _ = door.accept()
                caller.settimeout(10)
                if secrets.compare_digest(caller.recv(len(token)), token):
                    caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    return caller
                caller.close()
        if self._process.returncode == -signal.SIGTERM:
            raise EndedError(self._process.returncode)
        raise WorkerError("A worker process for your own code did not start. See its output above.")

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        """Raises TimeoutError or EndedError, after which the worker is of no further use."""
        message = self._format.dumps(request)
        deadline = time.monotonic() + seconds
        try:
            self._socket.settimeout(_START_SECONDS)
            self._socket.sendall(len(message).to_bytes(4, "little") + message)
            self._socket.settimeout(min(seconds, _POLL_SECONDS))
            size = int.from_bytes(self._receive(4, deadline), "little")
            answer: dict[str, Any] = self._format.loads(self._receive(size, deadline + 60))
        except ConnectionError:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self.kill()
            raise EndedError(self._process.returncode) from None
        return answer

    def _receive(self, size: int, deadline: float) -> bytearray:
        message = bytearray(size)
        rest = memoryview(message)
        while rest:
            try:
                count = self._socket.recv_into(rest)
            except TimeoutError:
                if time.monotonic() >= deadline:
                    raise
                if self.is_alive():  # its children may hold the socket open after its death
                    continue
                count = 0
            if not count:
                raise ConnectionError
            rest = rest[count:]
        return message

    def kill(self) -> None:
        if self.is_alive():
            with suppress(psutil.Error):
                kill_with_children(psutil.Process(self._process.pid))
        self._process.wait()
        if self._folder:
            self._folder.cleanup()

    def hang_up(self) -> None:
        """Tell an idle worker to end, so that it can flush the files that its code has open."""
        self._socket.close()

    def close(self, patience: float = 0) -> None:
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        self.kill()
