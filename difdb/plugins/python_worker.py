"""The program of a worker process for Python: load what the runner sends, and answer its calls."""

import os
import pickle
import signal
import socket
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from difdb.plugins.functions import Source, own_functions
from difdb.plugins.python_functions import call_function

_loaded: dict[str, Callable[..., Any]] = {}
_warned: list[str] = []


def serve() -> None:
    port, token = os.environ.pop("DIFDB_WORKER").split()
    # A scheduler signals every process of a job, and the runner still wants the calls in hand.
    signal.signal(signal.SIGTERM, lambda *_: None)
    warnings.simplefilter("always", append=True)
    warnings.showwarning = lambda text, kind, *_, **__: _warned.append(f"{kind.__name__}: {text}")
    # A runner that was killed resets the connection, and nobody is left to tell.
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", int(port))) as runner:
        runner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        runner.sendall(token.encode())
        requests = runner.makefile("rb")
        while size := int.from_bytes(requests.read(4), "little"):
            answer = pickle.dumps(_answer(requests.read(size)))
            sys.stdout.flush()
            runner.sendall(len(answer).to_bytes(4, "little") + answer)


def _answer(message: bytes) -> dict[str, Any]:
    _warned.clear()
    try:
        request = pickle.loads(message)
        if "load" in request:
            _load(request["load"], request["kind"], request["name"], request["key"])
            return {}
        function = _loaded[request["key"]]
        value = call_function(function, request["seed"], request["data"], request["named"])
        return {"value": value, "warnings": _warned}
    except BaseException as error:
        return describe_error(error) | {"warnings": _warned}


def describe_error(error: BaseException) -> dict[str, Any]:
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        text = f"a call of sys.exit({error.code!r}). Raise an exception instead, or return NaN."
    code = error.errno if isinstance(error, OSError) else None
    return {"error": text, "errno": code, "trace": "".join(traceback.format_exception(error))}


def _load(source: Source, kind: str, name: str, key: str) -> None:
    if source.form == "pickle":
        _loaded[key] = pickle.loads(source.content)
        return
    from difdb.plugins.importing import run_python_file

    run_python_file(source)
    function = own_functions()[kind, name].function
    assert function
    _loaded[key] = function
