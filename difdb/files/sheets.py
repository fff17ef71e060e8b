"""Open any kind of table. Each library is imported only for its own kind."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from difdb.errors import InputError, suggest
from difdb.files.cells import as_text
from difdb.files.columns import Column, Sheet, encode, tidy_sheet
from difdb.files.headers import ROWS_SEARCHED, likeliest_header, no_header

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SPSS = (".sav", ".zsav")


def read_sheet(path: str | Path, expected: Sequence[str], sheet: str | None = None) -> Sheet:
    """Read the table whose header has some of the `expected` names."""
    path = Path(path)
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in _WORKBOOKS:
        raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}. Leave it out.")
    try:
        if suffix in _WORKBOOKS:
            columns = _read_workbook(path, expected, sheet)
        elif suffix in _SPSS:
            columns = _read_spss(path)
        else:
            from difdb.files.delimited import read_delimited

            columns = read_delimited(path, expected)
    except OSError as error:
        # In a design's double quotes, the \t of a Windows path has become a tab.
        advice = "Check the path." if str(path).isprintable() else "Write the path with /, not \\."
        raise InputError(f"{path} cannot be read: {error.strerror}. {advice}") from error
    return tidy_sheet(str(path), columns)


def _read_workbook(path: Path, expected: Sequence[str], sheet: str | None) -> list[Column]:
    grids = _read_grids(path, sheet)
    headers = {
        name: likeliest_header([list(map(as_text, row)) for row in grid[:ROWS_SEARCHED]], expected)
        for name, grid in grids.items()
    }
    most = max(header.matches for header in headers.values())
    if not most:
        raise no_header(str(path), expected, headers.values())
    # A code book or a cover sheet may mention the columns too, one to a row.
    found = [name for name, header in headers.items() if header.matches == most]
    found = [name for name in found if headers[name].merit[1] > 2] or found
    if len(found) > 1:
        raise InputError(
            f"{path} has a table on each of the sheets {', '.join(map(repr, found))}. "
            "Save one as a file of its own or, for responses, choose it with the option 'sheet'."
        )
    header = headers[found[0]]
    body = grids[found[0]][header.index + 1 :]
    rows = np.arange(len(body), dtype=np.int32) + header.index + 2
    return [
        Column(str(path), name, *encode(row[index] for row in body), rows)
        for index, name in enumerate(header.names)
    ]


def _read_grids(path: Path, sheet: str | None) -> Mapping[str, Sequence[Sequence[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
        names = workbook.sheet_names
        if sheet is not None and sheet not in names:
            raise InputError(f"{path} has no sheet {sheet!r}. {suggest(sheet, names)}")
        return {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in (names if sheet is None else [sheet])
        }
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook: {error}. Save it again as .xlsx or .csv."
        ) from error


def _read_spss(path: Path) -> list[Column]:
    import pyreadstat

    from difdb.files.memory import frame_columns

    path.open("rb").close()  # pyreadstat does not say why a file will not open
    try:
        frame, metadata = pyreadstat.read_sav(str(path))  # declared missing codes become NaN
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            f"{path} cannot be read as an SPSS file: {error}. Save it again as .sav or .csv."
        ) from error
    labels = {
        name: {as_text(value): as_text(label) for value, label in each.items()}
        for name, each in metadata.variable_value_labels.items()
    }
    columns = frame_columns(str(path), frame)
    return [replace(column, labels=labels.get(column.name, {})) for column in columns]
