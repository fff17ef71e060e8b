"""Raw estimates as Arrow batches: the columns of the `estimates` view, and the factors."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from difdb.model.statistics import ESTIMATE_PARTS
from difdb.model.stored import StoredStudy
from difdb.summarize.estimate_values import EstimateReader, about_estimates
from difdb.summarize.scan import GroupedChunk, Scan
from difdb.summarize.truths import Truths
from difdb.workflows.raw_rows import TEXT, RawRows, as_arrow, coded

_AFTER_FACTORS = {
    **{"replication": pa.int32(), "analysis": TEXT, "name": TEXT},
    **{"item": TEXT, "group_name": TEXT},
    **dict.fromkeys(ESTIMATE_PARTS, pa.float64()),
    **{"form": pa.int32(), "position": pa.int32(), "dif_type": TEXT},
    **{"method": TEXT, "retired": pa.bool_()},
}


class RawEstimates(RawRows):
    def __init__(
        self,
        study: StoredStudy,
        names: Sequence[str],
        truths: Truths,
        *,
        where: Sequence[str],
        analysis: Sequence[str],
        each_cell: bool,
    ) -> None:
        super().__init__(study, where=where, analysis=analysis, each_cell=each_cell)
        self._set_columns(_AFTER_FACTORS)
        asked = about_estimates([self.question], names, truths)
        self._readers = [(x, EstimateReader(x, truths)) for together in asked for x in together]

    def batches(self, connection: sa.Connection) -> Iterator[pa.RecordBatch]:
        """The rows of one estimate stand together."""
        for question, reader in self._readers:
            names = ["item", "group_name", "form", "dif_type", *reader.item_columns]
            for some in Scan(connection, question, names).map(partial(self._batches_of, reader)):
                yield from some

    def _batches_of(self, reader: EstimateReader, grouped: GroupedChunk) -> list[pa.RecordBatch]:
        question, batches = grouped.question, []
        read = [reader.read(grouped, each.source.name) for each in question.procedures]
        listed = np.stack([each.listed for each in read], axis=1)
        for place, columns in self._rows(grouped, listed):
            for part in ESTIMATE_PARTS:
                values = np.stack([getattr(each, part) for each in read], axis=1)
                columns[part] = as_arrow(values[place], pa.float64())
            count = len(place[2])
            columns["name"] = coded(np.zeros(count), [question.estimate or ""])
            columns["position"] = pa.nulls(count, pa.int32())
            if question.layout.has_items:
                positions = place[2] % grouped.chunk.rows.item_total + 1
                columns["position"] = as_arrow(positions, pa.int32())
            if not question.layout.focal:
                columns["group_name"] = pa.nulls(count, TEXT)
            batches.append(self._batch(columns))
        return batches
