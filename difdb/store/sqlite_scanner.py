"""Answering queries of numbers in a process of its own, which runs this file.

Python's driver makes an object of each value and holds the GIL meanwhile. Arrow's driver is three
times as fast, but brings its own SQLite, and two in one process would undo each other's locks.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any

# The driver takes a column's type from its first batch, and fails if a later one differs.
_ROWS_PER_BATCH = 2**20


class Scanner:
    def __init__(self, uri: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, uri],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # idle ones spin as NumPy loads
        )

    def fetch(self, query: str) -> Any:
        """Give the answer as [column, row], with NaN for NULL; or None if the process has ended."""
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(query, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


def _serve(uri: str) -> None:
    sys.modules["pandas"] = None  # type: ignore[assignment]  # Arrow would load it, for nothing
    import adbc_driver_sqlite
    import numpy as np
    import pyarrow as pa
    from adbc_driver_manager import AdbcConnection, AdbcStatement

    connection = AdbcConnection(adbc_driver_sqlite.connect(uri))
    batch_rows = {adbc_driver_sqlite.StatementOptions.BATCH_ROWS.value: str(_ROWS_PER_BATCH)}
    while True:
        with AdbcStatement(connection) as statement:
            statement.set_options(**batch_rows)
            statement.set_sql_query(pickle.load(sys.stdin.buffer))
            table = pa.RecordBatchReader.from_stream(statement.execute_query()[0]).read_all()
        numbers = np.array([column.to_numpy() for column in table.columns], np.float64)
        pickle.dump(numbers, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
