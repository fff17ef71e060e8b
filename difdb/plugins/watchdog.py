"""A program that ends a runner's workers when the runner is gone, even if that was killed.

It reads their process ids until its input closes. A worker could not watch for itself: R has one
thread, and compiled code can keep Python's others from running.
"""

import signal
import sys
from contextlib import suppress

import psutil


def kill_with_children(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                each.kill()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    workers = []
    for line in sys.stdin:
        with suppress(psutil.Error):
            workers.append(psutil.Process(int(line)))
    for worker in workers:
        kill_with_children(worker)
