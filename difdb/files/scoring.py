"""Turn columns of answers into scores, and refuse what does not look like one."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError
from difdb.files.cells import as_number, holds_remarks, is_absent, name_key, value_key
from difdb.files.columns import Column
from difdb.records.arrays import Mask
from difdb.records.datasets import MISSING

MAX_SCORE = 20
_NOT_A_SCORE = -2
_FEWEST_IN_EXTRA_CATEGORIES = 5
_HIGHEST_PARTIAL_CREDIT = 6
_SUM_NAME = re.compile("total|sum|score", re.IGNORECASE)
_ID_NAME = re.compile(r"(.* )?id|(person|subject|student|respondent|examinee|case)( ?id)?")
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Scored:
    column: Column
    scores: NDArray[np.int8]
    """[person]. As written, or MISSING, or _NOT_A_SCORE."""
    counts: dict[int, int]
    """How many persons have each score."""


def score_column(column: Column, missing: Collection[str]) -> Scored:
    table = np.array([_score(text, missing) for text in column.texts], np.int8)
    sizes = np.bincount(column.codes, minlength=len(table))
    counts = np.bincount(table[table >= 0], sizes[table >= 0]).astype(np.int64).tolist()
    seen = {score: count for score, count in enumerate(counts) if count}
    return Scored(column, table.take(column.codes), seen)


def _score(text: str, missing: Collection[str]) -> int:
    key = value_key(text)
    if is_absent(text) or key in missing:
        return MISSING
    number = {"false": 0.0, "true": 1.0}.get(key, as_number(text))
    is_score = number is not None and number.is_integer() and 0 <= number <= MAX_SCORE
    return int(number or 0) if is_score else _NOT_A_SCORE


def why_no_item(column: Column) -> str | None:
    """Say what a column holds if it is plainly no item: remarks, or an id by its name or values."""
    if holds_remarks(column.name):
        return "holds remarks"
    many = len(column.texts) >= len(column.codes) > MAX_SCORE + 1
    if _ID_NAME.fullmatch(name_key(column.name)) or (many and np.bincount(column.codes).max() == 1):
        return "identifies persons"
    return None


def find_total(items: Sequence[Scored]) -> Scored | None:
    """Give the column that is the sum of all the others, if there is one."""
    if len(items) < 3:
        return None
    widest = max(
        items, key=lambda item: (item.scores.min() == _NOT_A_SCORE, max(item.counts or [0]))
    )
    others = [item for item in items if item is not widest]
    head = slice(_ROWS_AT_ONCE)
    sums = sum(item.scores[head].clip(0).astype(np.int64) for item in others)
    numbers = [as_number(text) for text in widest.column.texts]
    written = np.array(numbers, np.float64).take(widest.column.codes[head])
    given = ~np.isnan(written)
    varies = len(np.unique(written[given])) > 2
    return widest if varies and (written == sums)[given].all() else None


def check_scores(items: Sequence[Scored], declared: tuple[int, int] | None) -> int:
    """Refuse the first stray value, and give the lowest score of the scale.

    Unless the range is `declared`, it is what most items have.
    """
    for item in items:
        if item.scores.min() == _NOT_A_SCORE:
            advice = "" if item.counts else " Raw answers must be scored first, as 0 and 1."
            strays = item.scores == _NOT_A_SCORE
            raise _stray(item, strays, f"a whole score from 0 to {MAX_SCORE}", advice)
        if not item.counts:
            raise InputError(
                f"{item.column.source}: nobody has a score in column {item.column.name!r}. "
                "Leave it out with the option 'ignore' or 'items'."
            )
    lowest, usual = declared or _usual_range(items)
    for item in items:
        highest = usual if declared else _own_highest(item, lowest, usual)
        if min(item.counts) < lowest or max(item.counts) > highest:
            strays = (item.scores > highest) | ((item.scores >= 0) & (item.scores < lowest))
            advice = "" if declared else " If it is a score, give the range in the option 'scores'."
            raise _stray(item, strays, f"among the scores {lowest} to {highest}", advice)
    return lowest


def longer_items(items: Sequence[Scored]) -> list[str]:
    """Name the items that go higher than most, each with its highest score."""
    usual = _usual_range(items)[1]
    return [
        f"{item.column.name!r} (to {max(item.counts)})"
        for item in items
        if max(item.counts) > usual
    ]


def _usual_range(items: Sequence[Scored]) -> tuple[int, int]:
    highest = max(1, median_low(_end_of_run(item, min(item.counts)) for item in items))
    starts_at_one = highest > 1 and median_low(min(item.counts) for item in items) > 0
    return int(starts_at_one), highest


def _own_highest(item: Scored, lowest: int, usual: int) -> int:
    """Let an item go higher than most if it looks like one with partial credit."""
    highest = _end_of_run(item, usual)
    higher = sum(item.counts[score] for score in range(usual + 1, highest + 1))
    is_credible = (
        lowest in item.counts
        and higher >= _FEWEST_IN_EXTRA_CATEGORIES
        and highest <= _HIGHEST_PARTIAL_CREDIT
        and not _SUM_NAME.search(item.column.name)
    )
    return highest if is_credible else usual


def _end_of_run(item: Scored, start: int) -> int:
    while start + 1 in item.counts:
        start += 1
    return start


def _stray(item: Scored, strays: Mask, expected: str, advice: str = "") -> InputError:
    position = int(strays.argmax())
    return InputError(
        f"{item.column.where(position)}: {item.column.text(position)[:40]!r} is not {expected}. "
        "Correct it; or, if it marks no answer, give it in the option 'missing'; or, if the "
        f"column is no item, use 'ignore', 'items' or 'long'.{advice}"
    )


def response_matrix(items: Sequence[Scored], lowest: int) -> NDArray[np.int8]:
    """Give [person, item], with categories from 0."""
    matrix = np.empty((len(items[0].scores), len(items)), np.int8)
    for start in range(0, len(matrix), _ROWS_AT_ONCE):  # a block stays in the cache as it turns
        rows = slice(start, start + _ROWS_AT_ONCE)
        block = np.array([item.scores[rows] for item in items])
        matrix[rows] = np.maximum(block - lowest, MISSING).T
    return matrix
