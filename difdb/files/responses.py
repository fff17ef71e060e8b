"""Real responses, from a file or from memory, checked and scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difdb.errors import InputError, suggest
from difdb.files import scoring
from difdb.files.cells import is_absent, name_key, value_key
from difdb.files.columns import Column, Sheet, select_rows
from difdb.files.groups import LEFT_OUT, Groups, assign_groups, sort_key
from difdb.files.long import widen
from difdb.files.sheets import read_sheet
from difdb.records.arrays import Integers
from difdb.records.datasets import MISSING


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the columns and codes of a response table mean."""

    group: str | None = None
    """The column of groups. With None, everyone is in one group."""
    reference: str | float | None = None
    focal: Sequence[str | float] = ()
    """The focal groups; anyone else is left out. By default, all but the reference group."""
    items: Sequence[str] = ()
    """Names, ranges such as "q1:q20" or patterns such as "q*". By default, all other columns."""
    ignore: Sequence[str] = ()
    """Columns that are no items, in the same forms."""
    missing: Sequence[str | float] = ()
    """Codes for no answer, besides an empty cell, NA and the like."""
    scores: tuple[int, int] | None = None
    """The lowest and highest valid score. By default, what most items have."""
    covariates: Sequence[str] = ()
    long: Sequence[str] = ()
    """For a row per response: the columns of the person, the item and the response."""
    sheet: str | None = None

    def __post_init__(self) -> None:
        if (self.group is None) != (self.reference is None):
            raise InputError("The options 'group' and 'reference' go together. Give both.")
        if len(self.long) not in (0, 3):
            raise InputError("The option 'long' takes three columns: person, item and response.")
        if self.scores and not 0 <= self.scores[0] < self.scores[1] <= scoring.MAX_SCORE:
            raise InputError(
                f"The option 'scores' is {self.scores[0]} to {self.scores[1]}. Give the lowest "
                f"score and then the highest, between 0 and {scoring.MAX_SCORE}."
            )

    @classmethod
    def of(cls, given: Mapping[str, Any], **fixed: Any) -> "Layout":
        """Build a layout from a user's keywords, where one value may stand for a list of it."""
        defaults = {each.name: each.default for each in fields(cls) if each.name not in fixed}
        for key, value in given.items():
            if key not in defaults:
                raise InputError(f"There is no option {key!r}. {suggest(key, defaults)}")
            if value is not None and defaults[key] == ():
                value = [str(each) for each in ([value] if np.isscalar(value) else value)]
            fixed[key] = defaults[key] if value is None else value
        return cls(**fixed)

    @property
    def person_columns(self) -> list[str]:
        return [*([] if self.group is None else [self.group]), *self.covariates]


@dataclass(frozen=True, eq=False)
class Responses:
    """Scored responses, with persons and items in the order of the file."""

    responses: NDArray[np.int8]
    """[person, item]. Categories count from 0; MISSING is no answer."""
    groups: NDArray[np.int8]
    """[person]. An index into `group_names`; 0 is the reference group."""
    group_names: tuple[str, ...]
    item_names: tuple[str, ...]
    categories: Integers
    """[item]. One more than the highest category seen, and at least 2."""
    has_missing: bool
    covariates: dict[str, Integers]
    """Each [person], with codes from 0 in the order of the values, or MISSING."""
    notes: tuple[str, ...]
    """What was left out or recoded. The user must be told."""


def read_responses(path: str | Path, layout: Layout) -> Responses:
    """Read and score a CSV, TSV, spreadsheet or SPSS file."""
    named_items = [name for name in layout.items if not {":", "*"} & set(name)]
    expected = [*layout.person_columns, *(layout.long or named_items), *layout.ignore]
    return _score_sheet(read_sheet(path, expected, layout.sheet), layout)


def responses_from_memory(data: Any, layout: Layout, groups: Any = None) -> Responses:
    """Score a data frame, a dict of columns or a [person, item] array.

    `groups`, a value for each row, becomes the column that `layout.group` names.
    """
    from difdb.files.memory import read_memory

    return _score_sheet(read_memory(data, {} if groups is None else {layout.group: groups}), layout)


def _score_sheet(sheet: Sheet, layout: Layout) -> Responses:
    if layout.long:
        sheet = widen(sheet, layout.long, layout.person_columns)
    missing = set(map(value_key, layout.missing))
    groups = _groups(sheet, layout, missing)
    kept = groups.codes != LEFT_OUT
    sheet = replace(sheet, columns=select_rows(sheet.columns, kept))
    items, notes = _score_items(sheet, layout, missing)
    lowest = scoring.check_scores(items, layout.scores)
    if not layout.scores and (longer := scoring.longer_items(items)):
        notes.append(f"Scores above most items' count as partial credit in {', '.join(longer)}.")
    if lowest:
        notes.append(f"Scores start at {lowest}, so {lowest} was taken from each.")
    responses = scoring.response_matrix(items, lowest)
    return Responses(
        responses=responses,
        groups=groups.codes[kept],
        group_names=groups.names,
        item_names=tuple(item.column.name for item in items),
        categories=np.array([max(2, max(item.counts) - lowest + 1) for item in items], np.int64),
        has_missing=bool(responses.min() == MISSING),
        covariates={name: _covariate(sheet.column(name)) for name in layout.covariates},
        notes=(*groups.notes, *notes),
    )


def _groups(sheet: Sheet, layout: Layout, missing: set[str]) -> Groups:
    if layout.group is None:
        return Groups(np.zeros(len(sheet.columns[0].codes), np.int8), ("all",), ())
    focal = [str(name) for name in layout.focal]
    return assign_groups(sheet.column(layout.group), str(layout.reference), focal, missing)


def _score_items(
    sheet: Sheet, layout: Layout, missing: set[str]
) -> tuple[list[scoring.Scored], list[str]]:
    taken = {*map(sheet.column, layout.person_columns), *_select(sheet, layout.ignore)}
    wanted = _select(sheet, layout.items) if layout.items else set(sheet.columns)
    columns = [column for column in sheet.columns if column in wanted and column not in taken]
    named = set(map(name_key, layout.items))
    items, notes = [], []
    for column in columns:
        if name_key(column.name) not in named and (reason := scoring.why_no_item(column)):
            notes.append(f"Left out column {column.name!r}, which {reason}.")
        else:
            items.append(scoring.score_column(column, missing))
    if total := scoring.find_total(items):
        items.remove(total)
        notes.append(f"Left out column {total.column.name!r}, which is the sum of the items.")
    if len(items) < 2:
        raise InputError(
            f"{sheet.source} has {len(items)} item column(s), and at least 2 are needed. "
            "If it has a row for each response, name its columns with the option 'long'."
        )
    return items, notes


def _select(sheet: Sheet, patterns: Sequence[str]) -> set[Column]:
    keys = [name_key(column.name) for column in sheet.columns]
    chosen: set[Column] = set()
    for pattern in patterns:
        key = name_key(pattern)
        matches = [c for c, name in zip(sheet.columns, keys, strict=True) if fnmatchcase(name, key)]
        if key not in keys and pattern.count(":") == 1:
            ends = sorted(sheet.columns.index(sheet.column(end)) for end in pattern.split(":"))
            chosen.update(sheet.columns[ends[0] : ends[1] + 1])
        else:
            chosen.update(matches if matches and key not in keys else [sheet.column(pattern)])
    return chosen


def _covariate(column: Column) -> Integers:
    texts = (column.texts[code] for code in np.unique(column.codes))
    keys = sorted({value_key(text) for text in texts if not is_absent(text)}, key=sort_key)
    codes = {key: code for code, key in enumerate(keys)}
    return column.map(lambda text: codes.get(value_key(text), MISSING), np.int64)
