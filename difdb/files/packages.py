"""The data files of SPSS, Stata, SAS and R, and Parquet."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas

from difdb.errors import InputError, suggest
from difdb.files.cells import as_text
from difdb.files.columns import Column
from difdb.files.memory import frame_columns


def _unreadable(path: Path, kind: str, error: Exception) -> InputError:
    return InputError(
        f"{path} cannot be read as {kind} file: {error}. Save it again, or save it as .csv."
    )


def read_labelled(path: Path, kind: str, reader: str) -> list[Column]:
    """Read with that function of pyreadstat. Codes that are declared missing become no value."""
    import pyreadstat

    try:
        # No date is ever used, and one out of range must not stop the reading.
        frame, metadata = getattr(pyreadstat, reader)(str(path), disable_datetime_conversion=True)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise _unreadable(path, kind, error) from error
    labels = {
        as_text(name): {as_text(value): as_text(label) for value, label in each.items()}
        for name, each in metadata.variable_value_labels.items()
    }
    columns = frame_columns(str(path), frame)
    return [replace(column, labels=labels.get(column.name, {})) for column in columns]


def read_parquet(path: Path) -> list[Column]:
    import pyarrow
    import pyarrow.parquet

    columns = []
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            for name in file.schema_arrow.names:  # one at a time, so that memory stays small
                values = file.read([name]).column(0).to_pandas(date_as_object=False)
                header = "" if name.startswith("__index_level_") else name
                columns += frame_columns(str(path), values.to_frame(header))
    except (pyarrow.ArrowException, OSError) as error:
        raise _unreadable(path, "a Parquet", error) from error
    row_names = [column for column in columns if not column.name]
    return row_names[:1] + [column for column in columns if column.name]


def read_r(path: Path, name: str | None) -> list[Column]:
    """Read the data frame or matrix of an .rds file, or the one of that name in an .rda file."""
    import rdata

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of classes, such as tibble's, that it passes over
            if path.suffix.lower() == ".rds":
                parsed = rdata.parser.parse_file(path)
                parsed.object.attributes = _attributes_of_a_table(parsed.object.attributes)
                objects = {name or "": rdata.conversion.convert(parsed)}
            else:
                objects = rdata.read_rda(path)
    except Exception as error:  # it has no error class of its own
        raise _unreadable(path, "an R", error) from error
    tables = {str(key): each for key, each in objects.items() if getattr(each, "ndim", 0) == 2}
    if not tables:
        raise InputError(f"{path} holds no data frame or matrix. Save one with saveRDS().")
    if name is None and len(tables) > 1:
        raise InputError(
            f"{path} holds the tables {', '.join(map(repr, tables))}. Save one as a file of its "
            "own or, for responses, choose it with the option 'sheet'."
        )
    if name is not None and name not in tables:
        raise InputError(f"{path} holds no table {name!r}. {suggest(name, tables)}")
    return frame_columns(str(path), _with_row_names(tables[name or next(iter(tables))]))


def _attributes_of_a_table(pairs: Any) -> Any:
    """Drop the others from R's linked list: SimDesign keeps functions, which do not convert."""
    if pairs is None or pairs.tag is None:
        return pairs
    value, rest = pairs.value[0], _attributes_of_a_table(pairs.value[1])
    symbol = pairs.tag.referenced_object or pairs.tag
    if symbol.value.value not in (b"names", b"row.names", b"class", b"dim", b"dimnames"):
        return rest
    return replace(pairs, value=(value, rest))


def _with_row_names(table: Any) -> Any:
    frame = table.to_pandas() if hasattr(table, "to_pandas") else pandas.DataFrame(table)
    if pandas.api.types.is_integer_dtype(frame.columns):
        frame.columns = [f"V{number + 1}" for number in frame.columns]  # as R would name them
    if not pandas.api.types.is_integer_dtype(frame.index):
        frame.insert(0, "", frame.index)
    return frame
