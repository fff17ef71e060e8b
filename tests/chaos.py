"""Many runners, a reader, random kills and a server crash, on one study."""

import random
import time
from contextlib import ExitStack

import difdb
from tests.processes import finish, runner, wait_until


def done(db):
    return sum(row["done"] for row in difdb.status(db=db))


def run_in_chaos(db, *, runners, kills, seconds_per_coin, server=None, seed=1):
    """Finish what is pending. Gives how many kills hit while there still was work."""
    draw = random.Random(seed)
    hits = 0
    with ExitStack() as stack:

        def start():
            arguments = "--workers", "1", "--batch-size", str(draw.randint(1, 9))
            env = {"COIN_SECONDS": str(seconds_per_coin)}
            return stack.enter_context(runner(db, *arguments, env=env))

        def working():
            runs = difdb.status(db=db, by="run")
            return {row["pid"] for row in runs if row["state"] == "running"}

        def ready():
            difdb.rates(db=db, by="item")  # a reader beside the runners
            return working() or not difdb.status(db=db).column("pending")[0]

        processes = [start() for _ in range(runners)]
        wait_until(lambda: done(db))
        for kill in range(kills):
            wait_until(ready)
            time.sleep(draw.uniform(0, 0.1))
            pids = working()
            if busy := [each for each in processes if each.pid in pids]:
                victim = draw.choice(busy)
                victim.kill()
                victim.wait()
                hits += 1
                processes[processes.index(victim)] = start()
            if server and kill == kills // 2:
                # Runners that are still starting would rightly refuse an unreachable server.
                wait_until(lambda: working() >= {p.pid for p in processes if p.poll() is None})
                server.crash()
                time.sleep(0.5)
                server.start()
        for process in processes:
            finish(process)
    return hits
