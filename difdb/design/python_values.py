"""A design that is written in Python may hold NumPy values, ranges, paths and data frames."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from difdb.errors import InputError

_DEEPEST = 40


@contextmanager
def as_plain_design(design: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Give the design as TOML would have it.

    A data frame becomes a file for the while, so that it is read just as that file would be.
    """
    with TemporaryDirectory(prefix="difdb-") as folder:
        try:
            yield _plain(design, (), Path(folder))
        except InputError as error:
            if folder not in str(error):
                raise
            raise InputError(str(error).replace(folder + os.sep, "")) from error


def _plain(value: Any, keys: tuple[str, ...], folder: Path) -> Any:
    if type(value) in (str, int, float, bool) or len(keys) > _DEEPEST:
        return value
    if isinstance(value, Mapping):
        return {
            _plain(key, keys, folder): _plain(each, (*keys, str(key)), folder)
            for key, each in value.items()
        }
    if isinstance(value, np.floating):  # a float32 of 0.1 means 0.1
        return float(str(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.ndim:
        return _plain(value[()], keys, folder)
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "to_pandas"):  # Arrow's, Polars' and difdb's own tables
        value = value.to_pandas()
    if hasattr(value, "to_csv") and value.ndim == 2:
        return _table(value, keys, folder)
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_plain(each, (*keys, str(x + 1)), folder) for x, each in enumerate(value)]
    return value


def _table(frame: Any, keys: tuple[str, ...], folder: Path) -> Any:
    if keys == ("dif",) or keys[0] == "crossing":  # which are lists of tables, and never files
        rows = [row.dropna().to_dict() for _, row in frame.astype(object).iterrows()]
        return _plain(rows, keys, folder)
    name = ".".join("".join(filter(str.isalnum, key)) for key in keys)
    path = folder / f"{name}.csv"
    while path.exists():
        path = path.with_stem(f"{path.stem}_")
    # Row names are a column, but not the numbers that pandas gives to rows.
    frame.to_csv(path, index=frame.index.dtype.kind not in "iu" or frame.index.name is not None)
    return str(path)
