"""Real runners in processes of their own."""

import os
import subprocess
import time
from contextlib import contextmanager

from tests.commands import DIFDB
from tests.studies import OWN_METHODS


@contextmanager
def runner(db, *arguments, env=(), **options):
    command = [*DIFDB, "run", "--db", db, "--methods-from", *OWN_METHODS, *arguments]
    environment = os.environ | dict(env)
    with subprocess.Popen(
        command, env=environment, stderr=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, expect=0):
    _, messages = process.communicate(timeout=200)
    assert process.returncode == expect and "Traceback" not in messages, messages
    return messages


def wait_until(holds, seconds=200):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)  # asking more often would take a core from the runners
