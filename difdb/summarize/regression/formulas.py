"""From the user's formula to a matrix.

Formulaic runs parts of a formula as Python. So the formula is never made of anything that a
database holds: names and labels reach it only as the keys and values of a data frame.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas
from formulaic import Formula
from formulaic.errors import FormulaicError

from difdb.errors import InputError, suggest
from difdb.records.arrays import Floats

OUTCOMES = ("rate", "mean_effect")

_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
# A name that is not called, is no attribute or keyword argument, and has no attribute.
_VARIABLE = re.compile(r"(?<![\w.])[A-Za-z_]\w*\b(?!\s*[(.]|\s*=[^=])")
_FUNCTIONS = {"sqrt": np.sqrt}  # besides Formulaic's, such as log and poly
_EXAMPLE = 'Write a formula such as "rate ~ p_difference * n".'


@dataclass(frozen=True)
class Model:
    outcome: str
    predictors: str
    """The formula's right side."""
    variables: tuple[str, ...]
    """The columns that it names."""
    known: Collection[str]

    def with_study_effect(self) -> "Model":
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
class Design:
    matrix: Floats
    names: Sequence[str]
    """[column]"""
    terms: Sequence[Term]
    """Without the intercept."""
    intercept: Sequence[int]
    """Its column, if there is one."""
    _spec: Any

    def matrix_at(self, frame: Mapping[str, Sequence[Any]]) -> Floats:
        """The matrix of other values of the variables."""
        return _finite(self._spec.get_model_matrix(pandas.DataFrame(frame), context=_FUNCTIONS))


def read_formula(formula: str, known: Collection[str]) -> Model:
    outcome, tilde, predictors = map(str.strip, formula.partition("~"))
    if not tilde or outcome not in OUTCOMES or not predictors or "~" in predictors:
        raise InputError(
            f"The formula {formula!r} needs {' or '.join(OUTCOMES)} to the left of one ~, and "
            f"predictors to its right. {_EXAMPLE}"
        )
    variables = tuple(name for name in _variables(predictors) if name in known)
    model = Model(outcome, predictors, variables, known)
    try:
        terms = [factor for term in Formula(predictors) for factor in term.factors]
    except (FormulaicError, SyntaxError, AttributeError) as error:
        raise _explain(model, error) from error
    for factor in terms:  # found now, a misspelt name costs no scan
        if factor.expr.isidentifier() and factor.expr not in known:
            raise _unknown(model, factor.expr)
    return model


def _variables(predictors: str) -> list[str]:
    return list(dict.fromkeys(_VARIABLE.findall(_QUOTED.sub("", predictors))))


def _unknown(model: Model, name: str) -> InputError:
    return InputError(f"--formula: there is no column {name!r}. {suggest(name, model.known)}")


def _explain(model: Model, error: Exception) -> InputError:
    for name in _variables(model.predictors):
        if name not in model.known and repr(name) in str(error):
            return _unknown(model, name)
    reason = str(error).splitlines()[0].rstrip(".")
    return InputError(f"--formula {model.predictors!r} cannot be used: {reason}. {_EXAMPLE}")


def build_design(
    model: Model, columns: Mapping[str, Sequence[Any]], levels: Mapping[str, Sequence[Any]]
) -> Design:
    """`levels` puts a column's text in order; the first that occurs is the reference level."""
    frame = pandas.DataFrame(
        {name: _column(columns[name], levels.get(name, ())) for name in model.variables},
        index=range(len(next(iter(columns.values())))),
    )
    try:
        with np.errstate(all="ignore"):
            built = Formula(model.predictors).get_model_matrix(
                frame, _FUNCTIONS, na_action="ignore"
            )
    except (FormulaicError, ValueError, TypeError) as error:
        raise _explain(model, error) from error
    spec, matrix = built.model_spec, _finite(built)
    _check_rank(matrix, spec.column_names)
    terms = [
        Term(str(term), frozenset(each.expr for each in term.factors), indices)
        for term, indices in spec.term_indices.items()
        if indices
    ]
    intercept = [column for term in terms if term.name == "1" for column in term.columns]
    return Design(matrix, spec.column_names, [x for x in terms if x.name != "1"], intercept, spec)


def _column(values: Sequence[Any], order: Sequence[Any]) -> Any:
    distinct = set(values)
    if str not in set(map(type, distinct)):
        return np.array(values)
    declared = [str(each) for each in order if each in distinct]
    categories = dict.fromkeys([*declared, *sorted(map(str, distinct))])
    return pandas.Categorical(list(map(str, values)), list(categories))


def _finite(built: Any) -> Floats:
    matrix = np.asarray(built, np.float64)
    for name, column in zip(built.model_spec.column_names, matrix.T, strict=True):
        if not np.isfinite(column).all():
            raise InputError(
                f"--formula: {name} is infinite or undefined for some items. Change that term, "
                "or leave those items out with --where."
            )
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
