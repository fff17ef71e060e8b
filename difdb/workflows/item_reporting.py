"""Writing what `analyze` found as a report."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from difdb import methods
from difdb.files import Responses
from difdb.model.choices import Adjustment
from difdb.model.study import Analysis
from difdb.model.table import Table
from difdb.report.item_report import Analysed, item_document
from difdb.report.writing import DOCUMENT_FORMATS, report_files
from difdb.saving import format_of

_P_VALUES = {None: "p-value", "holm": "Holm-adjusted p-value", "bh": "Benjamini-Hochberg p-value"}


@contextmanager
def item_report(path: Path, overwrite: bool) -> Iterator[Callable[..., None]]:
    """Refuse a bad name before anything is computed, and give the function that writes."""
    ending = format_of(path, DOCUMENT_FORMATS, "a report")
    with report_files(path, overwrite) as files:

        def write(
            source: Any,
            results: Table,
            scored: Responses,
            analyses: Sequence[Analysis],
            alpha: float,
            adjust: Adjustment | None,
        ) -> None:
            analysed = Analysed(
                f"DIF in {Path(source).name}" if isinstance(source, str | PathLike) else "DIF",
                results,
                scored.as_data_sets(seed=0),
                scored.group_names,
                f"its {_P_VALUES[adjust]} is at most {alpha:g}",
                [source for analysis in analyses for source in methods.sources(analysis)],
            )
            files.write(item_document(analysed), ending)

        yield write
