import numpy as np
import pytest

from difdb import InputError
from difdb.model.expressions import parse_expression

VALUES = {"a": [1, 4], "lambda": 2, "odd name": 3, "type": ["uniform", "none"], "gap": [np.nan, 1]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-4 * a * -lambda", [8, 32]),
        ("-2^2 + 2**3^2", 508),  # as in R, a power binds first, and from the right
        ("1 - 2 - 3 / 4 / 5e-1", -2.5),
        ("$a / `odd name` * 3", [1, 4]),
        ("sqrt(a) + abs(-1) + log(exp(1)) + min(a, 2) + max(a, 2)", [6, 10]),
        ("floor(1.5) + ceiling(1.5) + round(2.5)", 5),
        ("ifelse(type == 'uniform' | a > 3 & lambda < 0, a, -a)", [1, -4]),
        ("1 / (a - 1)", [np.nan, 1 / 3]),
        ("ifelse(gap > 0, 1, 2)", [np.nan, 1]),
        ("ifelse(1 - a, 1, 2)", [2, 1]),
        ("9^9^9^9", np.nan),
        (0.25, 0.25),
    ],
)
def test_arithmetic_is_that_of_r(text, expected):
    np.testing.assert_allclose(parse_expression(text).evaluate(VALUES), expected)


def test_names_are_listed_once_and_without_functions():
    assert parse_expression("abs(b) * abs + a / b").names == ("abs", "b", "a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "not arithmetic") for text in ("", "a.real", "a[0]", "1 < a < 3", "a, a", "2 a")),
        *((text, "not arithmetic") for text in ("abs(*a)", "abs(a)(1)", "a if a else a", "a = 1")),
        ("eval('1')", "eval is no function"),
        ("min(a)", "takes 2"),
        ("lamda", "Did you mean 'lambda'"),
        ("type * 2", "type is text"),
        ("type < 'x'", "by == or !="),
        ("-" * 200 + "1", "nested too deeply"),
        ("1" + " + 1" * 200, "longer than"),
    ],
)
def test_anything_else_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_expression(text).evaluate(VALUES)
