"""Asking a run to stop: by Ctrl-C, by SIGTERM or by a time limit."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from types import FrameType

INTERRUPTED = "interrupted"
_SIGNALS = {signal.SIGINT: INTERRUPTED, signal.SIGTERM: "terminated"}


class Stop:
    def __init__(self, time_limit: float | None) -> None:
        self._deadline = inf if time_limit is None else time.monotonic() + time_limit
        self._signalled: str | None = None

    @property
    def reason(self) -> str | None:
        """Why no more work should be started, if that is so."""
        return self._signalled or ("time limit" if time.monotonic() >= self._deadline else None)

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Let the batches in hand commit after a signal. A second Ctrl-C gives them up."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = {number: signal.signal(number, self._note) for number in _SIGNALS}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _note(self, number: int, _: FrameType | None) -> None:
        if self._signalled and number == signal.SIGINT:
            raise KeyboardInterrupt
        self._signalled = _SIGNALS[signal.Signals(number)]
