"""Arithmetic over names, such as `-4 * a * b_difference`. It is parsed, and never executed."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from difdb.errors import InputError, suggest
from difdb.model.arrays import Floats

_LONGEST = 400
_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|\$?(?P<name>[^\W\d]\w*)"""
    r"""|`(?P<quoted>[^`]+)`|(?P<text>"[^"]*"|'[^']*')|(?P<sign>\*\*|[<>=!]=|[-+*/^(),<>&|]))"""
)
# As in R: ^ is the power, and & and | bind less tightly than comparisons.
_PYTHON_SIGNS = {"^": "**", "&": "and", "|": "or"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
}


def _if_else(test: Floats, yes: Floats, no: Floats) -> Floats:
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


_FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "abs": (1, np.abs),
    "sqrt": (1, np.sqrt),
    "exp": (1, np.exp),
    "log": (1, np.log),
    "round": (1, np.rint),
    "floor": (1, np.floor),
    "ceiling": (1, np.ceil),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "ifelse": (3, _if_else),
}


@dataclass(frozen=True)
class Expression:
    text: str
    names: tuple[str, ...]
    """Those that need a value, in the order in which they first appear."""
    _tree: ast.expr = field(repr=False, compare=False)

    def check_names(self, known: Collection[str]) -> None:
        for name in self.names:
            if name not in known:
                raise InputError(f"{self.text!r} has the unknown {name!r}. {suggest(name, known)}")

    def evaluate(self, values: Mapping[str, ArrayLike]) -> Floats:
        """Give the value, broadcast over the arrays in `values`; NaN where it is not finite."""
        self.check_names(values)
        with np.errstate(all="ignore"):
            result = self._number(self._tree, values)
        return np.where(np.isfinite(result), result, np.nan)

    def _number(self, node: ast.expr, values: Mapping[str, ArrayLike]) -> Floats:
        def apply(function: Callable[..., Any], *operands: ast.expr) -> Floats:
            return np.asarray(function(*[self._number(each, values) for each in operands]), float)

        match node:
            case ast.BinOp(left, operator, right):
                return apply(_OPERATORS[type(operator)], left, right)
            case ast.UnaryOp(sign, operand):
                return apply(_OPERATORS[type(sign)], operand)
            case ast.Call(ast.Name(function), arguments):
                return apply(_FUNCTIONS[function][1], *arguments)
            case ast.BoolOp(connective, operands):
                tests = [self._number(each, values) for each in operands]
                return _unless_unknown(reduce(_OPERATORS[type(connective)], tests), *tests)
            case ast.Compare(left, [comparison], [right]):
                if _is_text(left) or _is_text(right):
                    return self._compare_text(left, comparison, right, values)
                sides = self._number(left, values), self._number(right, values)
                return _unless_unknown(_OPERATORS[type(comparison)](*sides), *sides)
        try:
            return np.asarray(_leaf(node, values), float)
        except ValueError as error:
            name = node.id if isinstance(node, ast.Name) else ast.unparse(node)
            raise InputError(
                f"{self.text!r}: {name} is text, and not a number. Compare it, as in "
                f"ifelse(name == 'level', 1, 0)."
            ) from error

    def _compare_text(
        self, left: ast.expr, comparison: ast.cmpop, right: ast.expr, values: Mapping[str, Any]
    ) -> Floats:
        are_leaves = all(isinstance(side, ast.Name | ast.Constant) for side in (left, right))
        if not are_leaves or not isinstance(comparison, ast.Eq | ast.NotEq):
            raise InputError(f"{self.text!r}: text can only be compared with a name, by == or !=.")
        first, second = (np.asarray(_leaf(side, values)).astype(str) for side in (left, right))
        return np.asarray((first == second) == isinstance(comparison, ast.Eq), float)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _leaf(node: ast.expr, values: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return values[node.id]
    assert isinstance(node, ast.Constant)
    return node.value


def _unless_unknown(outcome: ArrayLike, *operands: Floats) -> Floats:
    return np.where(reduce(np.logical_or, map(np.isnan, operands)), np.nan, outcome)


def parse_expression(given: str | float) -> Expression:
    """Read numbers, names, + - * / ^, comparisons, & and |, and a few functions, as R writes them.

    A name may have a $ before it, or stand between backticks. Raises InputError for all else.
    """
    text = str(given).strip()
    if len(text) > _LONGEST:
        raise InputError(f"The expression {text[:30]!r}... is longer than {_LONGEST} characters.")
    source, words = _as_python(text)
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, MemoryError) as error:
        raise _not_arithmetic(text) from error
    functions = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    variables = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = words[int(node.id[1:])]
            if node not in functions:
                variables.add(node.id)
    _check(tree, text)
    return Expression(text, tuple(word for word in dict.fromkeys(words) if word in variables), tree)


def _as_python(text: str) -> tuple[str, list[str]]:
    """Number the names, so that one like `lambda` means nothing to Python's parser."""
    parts: list[str] = []
    words: list[str] = []
    at = 0
    while at < len(text):
        if not (token := _TOKEN.match(text, at)):
            raise _not_arithmetic(text)
        at = token.end()
        if word := token["name"] or token["quoted"]:
            parts.append(f"_{len(words)}")
            words.append(word)
        elif token["number"]:
            parts.append(repr(min(float(token["number"]), 1e308)))
        elif token["text"]:
            parts.append(repr(token["text"][1:-1]))
        else:
            parts.append(_PYTHON_SIGNS.get(token["sign"], token["sign"]))
    return " ".join(parts), words


def _check(tree: ast.expr, text: str) -> None:
    plain = ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.Name | ast.Constant | ast.Load
    level: list[ast.AST] = [tree]
    for _ in range(100):
        for node in level:
            match node:
                case ast.Call(ast.Name(function), arguments, []):
                    _check_call(function, len(arguments), text)
                case ast.Compare(_, [_], [_]):
                    pass
                case _ if not isinstance(node, plain) and type(node) not in _OPERATORS:
                    raise _not_arithmetic(text)
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise InputError(f"The expression {text[:30]!r}... is nested too deeply.")


def _check_call(function: str, argument_count: int, text: str) -> None:
    if function not in _FUNCTIONS:
        raise InputError(f"{text!r}: {function} is no function. {suggest(function, _FUNCTIONS)}")
    if argument_count != (needed := _FUNCTIONS[function][0]):
        raise InputError(f"{text!r}: {function} takes {needed} value(s), not {argument_count}.")


def _not_arithmetic(text: str) -> InputError:
    return InputError(
        f"{text!r} is not arithmetic. Write numbers and names with + - * / ^ and parentheses, "
        'as in "-4 * a * b_difference".'
    )
