"""From the user's formula to a matrix.

Formulaic runs parts of a formula as Python. So the formula is never made of anything that a
database holds: names and labels reach it only as the keys and values of a data frame.
"""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import pandas
from formulaic import Formula
from formulaic.errors import DataMismatchWarning
from formulaic.parser.algos.tokenize import tokenize
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval

from difdb.errors import InputError, suggest
from difdb.model.arrays import Floats

OUTCOMES = ("rate", "mean_effect")
OUTCOMES_OF_ESTIMATES = ("mean", "bias", "mse", "coverage", "rejection_rate")
PROPORTIONS = ("rate", "coverage", "rejection_rate")

MOST_COLUMNS = 2_000
MOST_VALUES = 50_000_000

_QUOTED = r"'[^']*'|\"[^\"]*\""
# A name that is not called, and is no attribute, keyword argument or one of Formulaic's modules.
_VARIABLE = re.compile(r"(?<![\w.])(?!np\.|contr\.)[A-Za-z_]\w*\b(?!\s*\(|\s*=[^=])")
_EXAMPLE = 'Write a formula such as "rate ~ p_difference * n".'


def _categorical(values: Any, *arguments: Any, **options: Any) -> Any:
    """Formulaic's C, with levels named as the design has them: 200, not 200.0."""
    values = pandas.Series(values)
    if values.dtype.kind == "f" and (values % 1 == 0).all():
        values = values.astype(np.int64)
    return TRANSFORMS["C"](values, *arguments, **options)


def _logarithm(values: Any, base: float = np.e) -> Any:
    return np.log(values) / np.log(base)


# Besides Formulaic's, such as poly and center.
_FUNCTIONS = {
    "C": _categorical,
    "factor": _categorical,
    "log": _logarithm,
    "sqrt": np.sqrt,
    "TRUE": True,
    "FALSE": False,
}


@dataclass(frozen=True)
class ParsedFormula:
    outcome: str
    predictors: str
    """The formula's right side."""
    variables: tuple[str, ...]
    """The columns that it names."""
    known: Collection[str]

    def with_study_effect(self) -> "ParsedFormula":
        """Give each study an intercept of its own, unless the formula says what to do with it."""
        if "study" in self.variables:
            return self
        predictors = f"{self.predictors} + study"
        return replace(self, predictors=predictors, variables=(*self.variables, "study"))


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    factors: frozenset[str]
    columns: Sequence[int]


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    matrix: Floats
    names: Sequence[str]
    """[column]"""
    terms: Sequence[Term]
    """Without the intercept."""
    intercept: Sequence[int]
    """Its column, if there is one."""
    empty_terms: Sequence[str]
    """Categorical ones with a single level, which get no column."""
    _model: ParsedFormula
    _frame: pandas.DataFrame
    _spec: Any

    def matrix_at(self, points: Mapping[str, Sequence[Any]]) -> Floats:
        """The matrix of other values of the variables."""
        frame = pandas.DataFrame(points)
        alone = self._matrix_of(frame)
        # A term such as n - n.mean() would be worked out from the points, and not from the data.
        together = self._matrix_of(pandas.concat([self._frame, frame], ignore_index=True))
        agrees = np.isclose(together, np.vstack([self.matrix, alone]), rtol=1e-9, atol=1e-12)
        for name, column in zip(self.names, agrees.T, strict=True):
            if not column.all():
                raise InputError(
                    f"--at cannot predict from {name}, since its value for one observation "
                    "depends on the others. Write center(...) or scale(...), which remember the "
                    "data, or put in the number itself."
                )
        return alone

    def _matrix_of(self, frame: pandas.DataFrame) -> Floats:
        with _explained(self._model, "--at"):
            built = self._spec.get_model_matrix(frame, context=_FUNCTIONS)
        return _finite(built, "--at", "at those values. Choose others.")


def read_formula(formula: str, known: Collection[str]) -> ParsedFormula:
    outcome, tilde, predictors = map(str.strip, formula.partition("~"))
    is_known = outcome in OUTCOMES + OUTCOMES_OF_ESTIMATES
    if not tilde or not is_known or not predictors or "~" in predictors:
        raise InputError(
            f"The formula {formula!r} needs {' or '.join(OUTCOMES)} to the left of one ~ (or with "
            f"--name, {', '.join(OUTCOMES_OF_ESTIMATES)}), and predictors to its right. {_EXAMPLE}"
        )
    variables = tuple(name for name in _variables(predictors) if name in known)
    model = ParsedFormula(outcome, _in_formulaics_notation(predictors), variables, known)
    with _explained(model):
        factors = [factor for term in Formula(model.predictors) for factor in term.factors]
        _check_powers(model.predictors)
        for factor in factors:  # found now, a misspelt name costs no scan
            if factor.expr.isidentifier() and factor.expr not in known:
                raise _unknown(model, factor.expr)
            if factor.eval_method.value == "python":
                _check_sums_of_comparisons(factor.expr)
    return model


def _in_formulaics_notation(predictors: str) -> str:
    """R's ^ is a power, where Python's is a bitwise or. Intercept names the constant's column."""
    spellings = {"^": "**", "Intercept": "I(Intercept)"}
    pattern = rf"{_QUOTED}|`[^`]*`|\^|\bIntercept\b"
    return re.sub(pattern, lambda found: spellings.get(found[0], found[0]), predictors)


def _check_powers(predictors: str) -> None:
    """Outside a function, n^2 crosses n with itself, which is just n. Nobody means that."""
    tokens = [token.token for token in tokenize(predictors)]
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token == "**" and before != ")":
            raise InputError(
                f"--formula: {before}^{after} is just {before} in a formula. For the power, "
                f"write I({before}^{after})."
            )


def _check_sums_of_comparisons(expression: str) -> None:
    """R adds true and true to 2, and NumPy to 1."""
    for node in ast.walk(ast.parse(expression.replace("`", "_"))):
        is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
        if is_sum and sum(isinstance(x, ast.Compare) for x in ast.iter_child_nodes(node)) == 2:
            raise InputError(
                f"--formula: {expression} adds comparisons, which R and Python do differently. "
                "Write 1 * (...) + 1 * (...) to count them, or (...) | (...) for either."
            )


def names_in(formula: str) -> list[str]:
    """Those to the right of ~ that may be columns."""
    return _variables(formula.partition("~")[2])


def _variables(predictors: str) -> list[str]:
    return list(dict.fromkeys(_VARIABLE.findall(re.sub(_QUOTED, "", predictors))))


def _unknown(model: ParsedFormula, name: str) -> InputError:
    return InputError(f"--formula: there is no column {name!r}. {suggest(name, model.known)}")


@contextmanager
def _explained(model: ParsedFormula, option: str = "--formula") -> Iterator[None]:
    """Turn what goes wrong inside Formulaic, or in the user's Python, into a message."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            # Formulaic only warns, and codes an unknown level as the reference level.
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except DataMismatchWarning as error:
        raise InputError(
            f"{option}: a categorical term of {model.predictors!r} meets a value that is not "
            "among its levels. Keep to the levels, or make the term numeric."
        ) from error
    except InputError:
        raise
    except Exception as error:
        for name in _variables(model.predictors):
            if name not in model.known and repr(name) in str(error):
                raise _unknown(model, name) from error
        reason = str(error).partition("\n")[0].rstrip(".")
        advice = _EXAMPLE if option == "--formula" else "Keep within the values that were run."
        raise InputError(
            f"{option}: {model.predictors!r} cannot be used: {reason}. {advice}"
        ) from error


def build_design(
    model: ParsedFormula, columns: Mapping[str, Sequence[Any]], levels: Mapping[str, Sequence[Any]]
) -> ModelMatrix:
    """`levels` puts a column's text in order; the first that occurs is the reference level."""
    frame = pandas.DataFrame(
        {name: _column(columns[name], levels.get(name, ())) for name in model.variables},
        index=range(len(next(iter(columns.values())))),
    )
    with _explained(model):
        formula = Formula(model.predictors)
        _check_size(formula, frame)
        built = formula.get_model_matrix(frame, _FUNCTIONS, na_action="ignore")
    advice = "for some items. Change that term, or leave those items out with --where."
    spec, matrix = built.model_spec, _finite(built, "--formula", advice)
    _check_rank(matrix, spec.column_names)
    terms = [
        Term(str(term), frozenset(each.expr for each in term.factors), indices)
        for term, indices in spec.term_indices.items()
        if indices
    ]
    intercept = [column for term in terms if term.name == "1" for column in term.columns]
    terms = [term for term in terms if term.name != "1"]
    empty = [str(term) for term, indices in spec.term_indices.items() if not indices]
    if empty and not terms:
        raise InputError(
            f"--formula: {empty[0]} cannot be estimated, as among these {len(matrix):,} "
            "observations it has only one value. Drop it, or widen --where."
        )
    return ModelMatrix(matrix, spec.column_names, terms, intercept, empty, model, frame, spec)


def _check_size(formula: Any, frame: pandas.DataFrame) -> None:
    """Count the columns before making them, since a category for each item may fill the memory."""
    known = {**TRANSFORMS, **_FUNCTIONS, **dict(frame.items())}

    def width(factor: Any) -> int:
        if factor.eval_method.value == "literal":
            return 1
        if factor.eval_method.value == "lookup":
            values = frame[factor.expr]
        else:
            values = stateful_eval(factor.expr, known, None, None, None)
        values = getattr(values, "__wrapped__", values)
        if isinstance(values, dict):  # a spline
            return len(values)
        if factor.expr.startswith(("C(", "factor(")) or np.asarray(values).dtype == object:
            return int(pandas.Series(values).nunique())
        return int(np.size(values) // len(frame))

    widths = {str(term): prod(map(width, term.factors)) for term in formula}
    columns = sum(widths.values())
    if columns > MOST_COLUMNS or columns * len(frame) > MOST_VALUES:
        raise InputError(
            f"--formula makes about {columns:,} columns for {len(frame):,} observations. The "
            f"limits are {MOST_COLUMNS:,} columns and {MOST_VALUES:,} values. Drop "
            f"{max(widths, key=widths.__getitem__)}, or narrow it with --where."
        )


def _column(values: Sequence[Any], order: Sequence[Any]) -> Any:
    distinct = set(values)
    if str not in set(map(type, distinct)):
        return np.array(values, float)  # powers of whole numbers would overflow in silence
    declared = [str(each) for each in order if each in distinct]
    categories = dict.fromkeys([*declared, *sorted(map(str, distinct))])
    return pandas.Categorical(list(map(str, values)), list(categories))


def _finite(built: Any, option: str, advice: str) -> Floats:
    matrix = np.asarray(built, np.float64)
    for name, column in zip(built.model_spec.column_names, matrix.T, strict=True):
        if not np.isfinite(column).all():
            raise InputError(f"{option}: {name} is infinite or undefined {advice}")
    return matrix


def _check_rank(matrix: Floats, names: Sequence[str]) -> None:
    if not names:
        raise InputError(f"--formula has no terms. {_EXAMPLE}")
    lengths = np.linalg.norm(matrix, axis=0)
    new = np.abs(np.diag(np.linalg.qr(matrix / np.where(lengths, lengths, 1), mode="r")))
    for index, name in enumerate(names):
        if index >= len(new) or new[index] < 1e-9:
            advice = ' For no intercept of each study, add "- study".' * name.startswith("study[")
            raise InputError(
                f"--formula: {name} cannot be estimated, as among these {len(matrix):,} "
                f"observations it is constant or follows from the terms before it. Drop a term, "
                f"or widen --where.{advice}"
            )
