"""Giving work to threads or to Dask together with the users' code that it needs."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from difdb.execute.compute import Task
from difdb.plugins.functions import Functions, OwnFunction, only, own_functions
from difdb.plugins.pools import Pool, current_pool, used_versions

Value = TypeVar("Value")

# A Dask worker cannot tell when a run is over, since its runner may have been killed.
_LINGER_SECONDS = 10.0


@dataclass(frozen=True)
class Shipment:
    """The code as the runner has it, so that every Dask worker computes with the same."""

    run: str
    functions: Functions


class Shipper:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._run = pool, secrets.token_hex(8)

    def __call__(self, tasks: Sequence[Task]) -> Shipment:
        keys = set()
        for task in tasks:
            keys |= {("method", analysis.method) for analysis in task.analyses}
            if task.condition.recipe.generator:
                keys.add(("generator", task.condition.recipe.generator.function))
        own = own_functions()
        return Shipment(self._run, {x: self._pool.for_sending(own[x]) for x in keys if x in own})


def work_with(
    shipment: Shipment | None, work: Callable[..., Value], *arguments: Any
) -> tuple[Value, dict[str, str]]:
    """Also gives the versions of R and of its packages, if they had a part in it."""
    if shipment:
        with _visit(shipment):
            return work_with(None, work, *arguments)
    versions: dict[str, str] = {}
    token = used_versions.set(versions)
    try:
        return work(*arguments), versions
    finally:
        used_versions.reset(token)


@dataclass
class _Guest:
    """What a Dask worker keeps for one run."""

    pool: Pool = field(default_factory=Pool)
    functions: dict[tuple[str, str], OwnFunction] = field(default_factory=dict)
    arrivals: int = 0
    present: int = 0


_guests: dict[str, _Guest] = {}
_lock = threading.Lock()


@contextmanager
def _visit(shipment: Shipment) -> Iterator[None]:
    with _lock:
        guest = _guests.setdefault(shipment.run, _Guest())
        guest.functions = {**shipment.functions, **guest.functions}
        guest.arrivals += 1
        guest.present += 1
    token = current_pool.set(guest.pool)
    try:
        with only(guest.functions):
            yield
    finally:
        current_pool.reset(token)
        with _lock:
            guest.present -= 1
            timer = threading.Timer(_LINGER_SECONDS, _dismiss, (shipment.run, guest.arrivals))
        timer.daemon = True
        timer.start()


def _dismiss(run: str, arrivals: int) -> None:
    with _lock:
        guest = _guests.get(run)
        if not guest or guest.present or guest.arrivals != arrivals:
            return
        del _guests[run]
    guest.pool.close()
