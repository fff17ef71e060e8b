"""The least that a study could cost: drawing its random bits and inserting its rows."""

import sqlite3
import time
from contextlib import closing

import numpy as np

ROWS_PER_COMMIT = 200_000


def floor_seconds(design, file):
    """One thread, 32 bits a response and plain `executemany`. Making the rows is not counted."""
    wanted = {cell.condition_key: cell.replications for cell in design.cells}
    bits, row_count = np.random.PCG64DXSM(1), 0
    started = time.perf_counter()
    for condition in design.conditions:
        responses = condition.item_total * sum(group.size for group in condition.groups)
        for _ in range(wanted[condition.key]):
            bits.random_raw(responses // 2)
        row_count += wanted[condition.key] * condition.item_total * len(design.analyses)
    seconds = time.perf_counter() - started

    values = np.random.default_rng(1).random((ROWS_PER_COMMIT, 4)).tolist()
    items = design.conditions[0].item_total
    with closing(sqlite3.connect(file)) as connection:
        connection.execute(
            "CREATE TABLE s (id INTEGER, item INTEGER, df INTEGER, status INTEGER, "
            "x REAL, p REAL, e REAL, se REAL, PRIMARY KEY (id, item)) WITHOUT ROWID"
        )
        for first in range(0, row_count, ROWS_PER_COMMIT):
            numbered = enumerate(values[: row_count - first], first)
            rows = [(*divmod(row, items), 1, 0, *each) for row, each in numbered]
            started = time.perf_counter()
            connection.executemany("INSERT INTO s VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            connection.commit()
            seconds += time.perf_counter() - started
    return seconds


def summing_seconds(file, column="effect", table="statistics"):
    """The least that a question about every result could cost: SQLite's sum of one column."""
    times = []
    with closing(sqlite3.connect(file)) as connection:
        for _ in range(3):
            started = time.perf_counter()
            connection.execute(f"SELECT sum({column}) FROM {table}").fetchall()
            times.append(time.perf_counter() - started)
    return sorted(times)[1]
