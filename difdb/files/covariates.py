"""Covariates: which kind a column holds, and its values."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from difdb.errors import InputError
from difdb.files.cells import as_number, is_absent, is_error, value_key
from difdb.files.columns import Column, Sheet
from difdb.files.groups import sort_key
from difdb.files.layout import Layout
from difdb.files.persons import read_criterion, refuse_first
from difdb.files.roles import listed
from difdb.model.datasets import Covariate, CovariateKind

_MOST_ORDERED_NUMBERS = 12
_FEW_PERSONS = 5


def read_covariate(
    sheet: Sheet, name: str, layout: Layout, own_codes: Collection[str], item_codes: Collection[str]
) -> tuple[Covariate, list[str]]:
    """Read a column, and give notes on how. The codes are those that mark no answer.

    Numbers are continuous or, if there are few, ordinal. Words, and numbers with labels, are
    nominal unless the layout or the file gives their order.
    """
    column = sheet.column(name)
    refuse_first(column, column.map(is_error, np.bool_), "is no value. Correct it.")
    names: dict[str, str] = {}
    for text in sorted(column.tally()):
        key = value_key(text)
        is_skip = key in own_codes or (key in item_codes and as_number(text) is None)
        if not (is_absent(text) or is_skip):
            names.setdefault(key, column.labels.get(text, text))
    if len(names) < 2 and column not in sheet.select(layout.nominal):
        raise InputError(
            f"{column.source}: column {column.name!r} has {len(names)} value(s), so nothing can "
            "change along it. Check the option that names it."
        )
    numbers = sum(as_number(key) is not None for key in names)
    if len(names) > _MOST_ORDERED_NUMBERS:  # such as 1 200 or $35, which are then refused
        numbers = sum(bool(re.match(r"\W*\d", key)) for key in names)
    has_labels = sum(value_key(name) != key for key, name in names.items()) > len(names) / 2

    notes: list[str] = []
    if order := _given_order(sheet, column, layout) or column.order:
        found = _as_categories(column, names, _in_order(column, names, order), "ordinal")
    elif column in sheet.select(layout.nominal) or has_labels or numbers <= len(names) / 2:
        found = _as_categories(column, names, sorted(names, key=sort_key), "nominal")
    else:
        word_codes = [code for code in item_codes if as_number(code) is None]
        values, notes = read_criterion(column, [*own_codes, *word_codes], item_codes)
        few = len(np.unique(values[~np.isnan(values)])) <= _MOST_ORDERED_NUMBERS
        found = Covariate(values, "ordinal" if few else "continuous")
    return found, [_describe(column.name, found), *notes]


def check_kinds(sheet: Sheet, layout: Layout) -> None:
    """Refuse a kind that is given for a column which no method uses as a covariate."""
    covariates = set(map(sheet.column, layout.covariates))
    ordered = {sheet.column(entry.partition("=")[0]) for entry in layout.order}
    for option, columns in ("nominal", sheet.select(layout.nominal)), ("order", ordered):
        if others := sorted(column.name for column in columns - covariates):
            raise InputError(
                f"The option {option!r} has {listed(others)}, but takes only covariates. Name the "
                "column in a method's option too, as in along=COLUMN."
            )


def _given_order(sheet: Sheet, column: Column, layout: Layout) -> list[str]:
    for entry in layout.order:
        name, _, levels = entry.partition("=")
        if sheet.column(name) is column:
            if not levels:
                raise InputError(
                    f"The option 'order' has no categories for {name!r}. List them from the "
                    f"lowest up, as in {name}=low,middle,high."
                )
            return levels.split(",")
    return []


def _in_order(column: Column, names: dict[str, str], order: Sequence[str]) -> list[str]:
    """Give the keys of the values in the order of `order`, which has values or their labels."""
    by_label = {value_key(name): key for key, name in names.items()}
    keys = [key if key in names else by_label.get(key) for key in map(value_key, order)]
    refuse_first(
        column,
        column.map(lambda text: value_key(text) in names and value_key(text) not in keys, np.bool_),
        "is not among the categories in the option 'order'. Add it there; or, if it marks no "
        f"value, give it in the option 'missing', as {column.name}=CODE.",
    )
    return [key for key in dict.fromkeys(keys) if key is not None]


def _as_categories(
    column: Column, names: dict[str, str], keys: Sequence[str], kind: CovariateKind
) -> Covariate:
    codes = {key: code for code, key in enumerate(keys)}
    values = column.map(lambda text: codes.get(value_key(text), np.nan), np.float64)
    return Covariate(values, kind, tuple(names[key] for key in keys))


def _describe(name: str, found: Covariate) -> str:
    known = found.values[~np.isnan(found.values)]
    words = f"{name!r} is read as {found.kind}"
    if found.levels:
        words += f": {listed(found.levels)}"
        sizes = np.bincount(known.astype(np.int64))
        if rare := [found.levels[level] for level in np.flatnonzero(sizes < _FEW_PERSONS)]:
            words += f". Under {_FEW_PERSONS} persons have {listed(rare)}: correct any slip"
    elif known.size:
        words += f", with {found.distinct:,} values from {known.min():g} to {known.max():g}"
    if found.kind == "ordinal" and not found.levels and found.distinct > 2:
        words += " (if they have no order, name it in the option 'nominal')"
    if unknown := len(found.values) - len(known):
        words += f". {unknown:,} person(s) have no value, and are left out where it is used"
    return f"{words}."
