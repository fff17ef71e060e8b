"""What a user says about a table of responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any

import numpy as np

from difdb.errors import InputError, suggest
from difdb.files.cells import as_number, as_text, value_key

MAX_STEPS = 20
"""From an item's lowest score to its highest."""

AnswerKey = str | PathLike[str] | Sequence[str | float] | Mapping[str, str | float]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the columns and codes of a response table mean."""

    group: str | None = None
    """The column of groups. With None, everyone is in one group."""
    reference: str | float | None = None
    focal: Sequence[str | float] = ()
    """The focal groups; anyone else is left out. By default, all but the reference group."""
    unwanted_groups: Sequence[str] = ()
    """Values that are not focal by default, unless there is no other."""
    items: Sequence[str] = ()
    """Names, ranges such as "q1:q20" or patterns such as "q*". By default, all other columns."""
    ignore: Sequence[str] = ()
    """Columns that are no items, in the same forms."""
    missing: Sequence[str | float] = ()
    """Codes for no answer, besides an empty cell, NA and the like. "q1:q5=9" is for those only."""
    scores: Sequence[str | float] = ()
    """The lowest and highest valid score, or every answer in order. By default, as most items."""
    key: AnswerKey | None = None
    """The right answers: in the order of the items, by the items' names, or in a file."""
    reverse: Sequence[str] = ()
    """Items whose scores are to be reversed."""
    as_scored: bool = False
    """Pass the checks on the order of scores, and on columns that seem to be no items."""
    counts: str | None = None
    """A column that says how many persons each row stands for."""
    weights: str | None = None
    """A column of sampling weights."""
    covariates: Sequence[str] = ()
    """Columns of other variables of the persons."""
    nominal: Sequence[str] = ()
    """Covariates whose numbers are only names of categories."""
    order: Sequence[str] = ()
    """The order of a covariate's categories, as in "school=primary,secondary,college"."""
    criteria: Sequence[str] = ()
    """Columns of external scores to match on."""
    long: Sequence[str] = ()
    """For a row per response: the columns of the person, the item and the response."""
    sheet: str | None = None
    """The sheet of a workbook, or the object of an .rda file."""
    fixed: Sequence[str] = ()
    """For a fixed-width file: each column's positions, such as "sex=6" or "q=8-47"."""
    split: Sequence[str] = ()
    """Columns that hold a string of responses, one character for each item."""
    encoding: str | None = None

    def __post_init__(self) -> None:
        if (self.group is None) != (self.reference is None):
            raise InputError("The options 'group' and 'reference' go together. Give both.")
        if len(self.long) not in (0, 3):
            raise InputError("The option 'long' takes three columns: person, item and response.")
        if self.score_range:
            lowest, highest = self.score_range
            is_valid = 0 < highest - lowest <= MAX_STEPS and not (2 * lowest % 1 or 2 * highest % 1)
        else:
            distinct = len(set(map(value_key, self.scores)))
            is_valid = distinct == len(self.scores) != 1 and distinct <= MAX_STEPS + 1
        if not is_valid:
            raise InputError(
                f"The option 'scores' is {', '.join(map(as_text, self.scores))}. Give the lowest "
                f"score and then the highest, at most {MAX_STEPS} apart, as in 1-5; or each answer "
                "once, lowest first, as in never,sometimes,often."
            )

    @classmethod
    def of(cls, given: Mapping[str, Any], **settled: Any) -> "Layout":
        """Build a layout from a user's keywords, where one value may stand for a list of it."""
        defaults = {each.name: each.default for each in fields(cls) if each.name not in settled}
        for key, value in given.items():
            if key not in defaults:
                raise InputError(f"There is no option {key!r}. {suggest(key, defaults)}")
            if value is not None and defaults[key] == ():
                if isinstance(value, Mapping):
                    value = [f"{name}={_listed(each)}" for name, each in value.items()]
                value = [str(each) for each in ([value] if np.isscalar(value) else value)]
            settled[key] = defaults[key] if value is None else value
        return cls(**settled)

    @property
    def score_range(self) -> tuple[float, float] | None:
        """The lowest and highest score, if `scores` gives those."""
        if len(self.scores) != 2:
            return None
        lowest, highest = (as_number(as_text(score)) for score in self.scores)
        return None if lowest is None or highest is None else (lowest, highest)

    @property
    def person_columns(self) -> list[str]:
        """The columns that describe persons, and so are no items."""
        names = [self.group, self.counts, self.weights, *self.covariates, *self.criteria]
        return list(dict.fromkeys(name for name in names if name is not None))


def _listed(values: Any) -> str:
    return ",".join(map(str, values)) if isinstance(values, list | tuple) else str(values)
