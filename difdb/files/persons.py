"""Columns that describe persons: frequencies, sampling weights and external scores."""

import re
from collections.abc import Collection

import numpy as np

from difdb.errors import InputError
from difdb.files.cells import as_number, as_text, is_absent, value_key
from difdb.files.columns import Column
from difdb.model.arrays import Floats, Mask

_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def _numbers(column: Column) -> Floats:
    """Give [row], with NaN for what is no number."""
    return np.array([as_number(text) for text in column.texts], np.float64).take(column.codes)


def refuse_first(column: Column, is_wrong: Mask, problem: str) -> None:
    if is_wrong.any():
        position = int(is_wrong.argmax())
        raise InputError(f"{column.where(position)}: {column.text(position)[:40]!r} {problem}")


def _refuse_thousands(column: Column, marks: str) -> None:
    """1,234 among numbers such as 987 may be over a thousand, or just over 1."""
    marked = [text for text in column.texts if "," in text or "." in text]
    plain = [text for text in column.texts if text.isdigit()]
    if plain and marked and all(_THOUSANDS.fullmatch(x) and x[-4] in marks for x in marked):
        refuse_first(
            column,
            column.map(lambda text: bool(_THOUSANDS.fullmatch(text)), np.bool_),
            "may have a mark for thousands or for decimals. Write the column without marks for "
            "thousands, and with a point for any decimals.",
        )


def read_counts(column: Column) -> Floats:
    """Give how many persons each row stands for."""
    _refuse_thousands(column, ".,")
    counts = _numbers(column)
    refuse_first(
        column,
        ~(counts >= 0) | (counts != counts.round()),
        "is not a number of persons. Correct it; or, if the column holds sampling weights, give "
        "it in the option 'weights' in place of 'counts'.",
    )
    if not counts.any():
        raise InputError(f"{column.source}: column {column.name!r} counts nobody. Check it.")
    return counts


def read_weights(column: Column) -> Floats:
    _refuse_thousands(column, ",")
    weights = _numbers(column)
    refuse_first(
        column,
        ~(weights >= 0),
        "is not a weight. Write a positive number without marks for thousands, or 0 to leave the "
        "person out.",
    )
    return weights


def read_criterion(
    column: Column, own_codes: Collection[str], item_codes: Collection[str]
) -> tuple[Floats, list[str]]:
    """Give an external score, with NaN for none, and notes.

    The items' code for no answer, such as 9, may well be a true score here. It counts as no score
    only where it lies more than an SD beyond all the others.
    """
    # Among many true decimals beside whole numbers, some would have fewer than three places.
    _refuse_thousands(column, ".," if len(column.texts) > 50 else ",")
    scores = _numbers(column)
    has_none = column.map(
        lambda x: is_absent(x) or bool(own_codes and value_key(x) in own_codes), np.bool_
    )
    refuse_first(
        column,
        np.isnan(scores) & ~has_none,
        "is not a number. Correct it; or, if it marks no score, give it in the option 'missing', "
        f"as {column.name}=CODE.",
    )
    scores[has_none] = np.nan
    codes = [number for code in item_codes if (number := as_number(code)) is not None]
    others = scores[~has_none & ~np.isin(scores, codes)]
    if len(np.unique(others)) < 2:
        raise InputError(
            f"{column.source}: column {column.name!r} does not vary, so it cannot tell persons "
            "apart. Check the option that names it."
        )
    notes = []
    for code in sorted(codes):
        if count := np.count_nonzero(scores == code):
            is_score = others.min() - others.std() <= code <= others.max() + others.std()
            if is_score:
                meaning = f"a score. If it marks none, add {column.name}={code:g} to 'missing'"
            else:
                scores[scores == code] = np.nan
                meaning = "no score"
            notes.append(f"In {column.name!r}, {as_text(code)} ({count:,}) counts as {meaning}.")
    return scores, notes
