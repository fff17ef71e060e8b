"""Raw results as Arrow batches: the columns of the `results` view, and the factors."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from difdb.model.results import STORED_VALUES, Wanted
from difdb.model.statistics import EFFECT_CLASSES, Status
from difdb.model.stored import StoredStudy
from difdb.model.study import ITEM_COLUMNS
from difdb.stats.flags import with_infinite_effects_classed
from difdb.store.tables import DIFFERENCES
from difdb.summarize.scan import GroupedChunk, Scan
from difdb.workflows.raw_rows import TEXT, RawRows, as_arrow, coded

_MEASURES = ("statistic", "df", "p_value", "effect", "effect_se")
_AFTER_FACTORS = {
    **{"replication": pa.int32(), "analysis": TEXT, "item": TEXT},
    **{"is_dif": pa.bool_(), "dif_type": TEXT},
    **dict.fromkeys(_MEASURES, pa.float64()),
    **{"status": TEXT, "effect_class": TEXT, "decision": pa.bool_()},
    **{"block": TEXT, "form": pa.int32()},
    **dict.fromkeys(("a", "b", "c", *DIFFERENCES), pa.float64()),
    **{"position": pa.int32(), "method": TEXT, "method_version": TEXT},
    **{"run_id": pa.int64(), "retired": pa.bool_(), "dif_along": TEXT},
}


class RawResults(RawRows):
    def __init__(
        self, study: StoredStudy, *, where: Sequence[str], analysis: Sequence[str], each_cell: bool
    ) -> None:
        super().__init__(study, where=where, analysis=analysis, each_cell=each_cell)
        self._of_groups = {"group_name": TEXT} if self.question.layout.focal else {}
        self._set_columns(_AFTER_FACTORS | self._of_groups)

    def batches(self, connection: sa.Connection) -> Iterator[pa.RecordBatch]:
        """A condition's rows stand together, by replication, analysis, group and position."""
        scan = Scan(connection, self.question, [*ITEM_COLUMNS, *self._of_groups])
        return chain.from_iterable(scan.map(lambda grouped: list(self._batches_of(grouped))))

    def _batches_of(self, grouped: GroupedChunk) -> Iterator[pa.RecordBatch]:
        analyses = self._analyses
        wanted = {analysis.name: Wanted() for analysis in analyses}
        read = grouped.read(wanted, grouped.selected)
        kept = np.zeros((len(grouped.codes), len(analyses), grouped.codes.shape[1]), bool)
        for index, each in enumerate(analyses):
            if each.method == "mh":  # as the view of results does
                read[each.name] = with_infinite_effects_classed(read[each.name])
            kept[read[each.name].succeeded, index, grouped.columns_of(each)] = True
        kept &= grouped.selected[:, None]
        values = {
            name: np.stack([each.values[name] for each in read.values()], axis=1)
            for name in STORED_VALUES
        }
        run_ids = np.array([each.run_ids for each in read.values()])
        for (row, analysis, column), columns in self._rows(grouped, kept):
            place = np.ravel_multi_index((row, analysis, column), kept.shape)
            found = {name: each.take(place) for name, each in values.items()}
            columns |= {name: as_arrow(found[name], pa.float64()) for name in _MEASURES}
            decision = found["decision"]
            columns |= {
                "run_id": pa.array(run_ids[analysis, row]),
                "position": as_arrow(column % grouped.chunk.rows.item_total + 1, pa.int32()),
                "status": coded(found["status"], [status.name.lower() for status in Status]),
                "effect_class": coded(found["effect_class"], EFFECT_CLASSES),
                "decision": pa.array(decision == 1, mask=np.isnan(decision)),
            }
            yield self._batch(columns)
