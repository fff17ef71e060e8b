"""The options that take one of a few words, for commands and functions alike."""

from typing import Any, Literal, get_args

from difdb.errors import InputError

Adjustment = Literal["holm", "bh"]
EffectClass = Literal["B", "C"]
Undefined = Literal["unflagged", "omit"]
Weight = Literal["auto", "conditions", "tests", "studies"]
Strictness = Literal["liberal", "stringent"]
RegressionModel = Literal["linear", "binomial"]
RegressionView = Literal["coefficients", "shares", "subsets", "correlations", "fitted", "studies"]
StatusBy = Literal["study", "analysis", "condition", "run", "failure"]
StudyPart = Literal["overview", "history", "conditions"]
FigureFormat = Literal["pdf", "svg", "png"]
TableFormat = Literal["table", "csv", "json", "markdown", "latex"]


def check_choice(option: str, value: Any, choices: Any, *, optional: bool = False) -> None:
    """Refuse a value that is not one of these Literal choices."""
    if value not in get_args(choices) and not (optional and value is None):
        raise InputError(f"--{option} is {value!r}; give {' or '.join(get_args(choices))}.")
