"""Streams of Arrow batches as Parquet or CSV."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
from pyarrow import csv, parquet

from difdb.report.formats import as_spreadsheet_text

# Their values hardly ever repeat, so a dictionary would be built only to be given up.
_CONTINUOUS = ("statistic", "p_value", "effect", "effect_se")


def write_batches(batches: Iterable[pa.RecordBatch], format: str, stream: BinaryIO) -> int:
    """Write one batch or more as "parquet" or "csv", each while the next is made. Counts rows."""
    remaining = iter(batches) if format == "parquet" else map(_for_spreadsheets, batches)
    first = next(remaining)
    if format == "parquet":
        repeating = [name for name in first.schema.names if name not in _CONTINUOUS]
        writer = parquet.ParquetWriter(stream, first.schema, use_dictionary=repeating)
    else:
        writer = csv.CSVWriter(stream, first.schema)
    count = 0
    writing: Future[None] | None = None
    with writer, ThreadPoolExecutor(1) as thread:
        for batch in chain([first], remaining):
            if writing:
                writing.result()
            writing = thread.submit(writer.write_batch, batch) if batch.num_rows else None
            count += batch.num_rows
        if writing:
            writing.result()
    return count


def _for_spreadsheets(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Text comes in dictionaries, so each label is guarded once."""
    columns = [
        pa.array(map(as_spreadsheet_text, column.dictionary.to_pylist()), pa.string()).take(
            column.indices
        )
        if pa.types.is_dictionary(column.type)
        else column
        for column in batch.columns
    ]
    return pa.record_batch(columns, names=batch.schema.names)
