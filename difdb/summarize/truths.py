"""True values from an expression over item columns, factors and facts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from difdb.errors import InputError
from difdb.model.arrays import Floats, Mask
from difdb.model.expressions import Expression, parse_expression
from difdb.model.study import FACT_COLUMNS, ITEM_COLUMNS, Analysis, Study
from difdb.store.layouts import GROUP_COLUMNS
from difdb.summarize.questions import Question
from difdb.summarize.scan import GroupedChunk

Truths = Mapping[str | None, Expression]
"""What a question gives as true, by analysis; under None, for all others."""


def parse_truths(given: Mapping[str | None, str | float], option: str) -> Truths:
    try:
        return {analysis: parse_expression(text) for analysis, text in given.items()}
    except InputError as error:
        raise InputError(f"{option}: {error}") from error


def _known_names(factors: Sequence[str], *, has_items: bool) -> list[str]:
    of_items = [*ITEM_COLUMNS, "is_dif"] if has_items else ["form"]
    return list(dict.fromkeys([*factors, *FACT_COLUMNS, *of_items, *GROUP_COLUMNS]))


def check_design_truths(design: Study) -> None:
    """Refuse a misspelt name before the study is run, and not only when it is asked about."""
    factors = [factor.name for factor in design.factors]
    for analysis in design.analyses:
        for name, text in analysis.truth.items():
            has_items = analysis.estimates.get(name) not in ("test", "group")
            try:
                parse_expression(text).check_names(_known_names(factors, has_items=has_items))
            except InputError as error:
                raise InputError(f"analyses.{analysis.name}.truth.{name}: {error}") from error


class TrueValues:
    """An expression, checked against a question's study."""

    def __init__(self, question: Question, expression: Expression, origin: str) -> None:
        self._expression, self._origin = expression, f"{origin} of {question.study.name}"
        selection, study = question.selection, question.study
        factors = [factor.name for factor in study.factors]
        try:
            expression.check_names(_known_names(factors, has_items=question.layout.has_items))
        except InputError as error:
            raise InputError(f"{self._origin}: {error}") from error
        self._of_cells = [name for name in expression.names if name in (*factors, *FACT_COLUMNS)]
        self.item_columns = [name for name in expression.names if name not in self._of_cells]
        by_levels = replace(selection, by=tuple(self._of_cells))
        cells = by_levels.conditions(study) if self._of_cells else {}
        self._levels = [cells.get(condition, [()]) for condition in question.conditions]

    @classmethod
    def choose(
        cls, question: Question, analysis: Analysis, name: str, given: Truths, option: str
    ) -> "TrueValues | None":
        """What the question gives comes before what the design does."""
        if expression := given.get(analysis.name, given.get(None)):
            return cls(question, expression, option)
        if name in analysis.truth:
            origin = f"analyses.{analysis.name}.truth.{name}"
            return cls(question, parse_expression(analysis.truth[name]), origin)
        return None

    def of(self, grouped: GroupedChunk, needed: Mask) -> Floats:
        """Give [row, column]. Cells that share a condition must agree on it where it is needed."""
        chunk = grouped.chunk
        conditions = np.empty(chunk.tests[-1] + 1, np.intp)
        conditions[chunk.tests] = chunk.conditions
        levels = [self._levels[each] for each in conditions.tolist()]
        first, *others = (
            self._evaluate(grouped, [own[cell % len(own)] for own in levels])
            for cell in range(max(map(len, levels)))
        )
        for other in others:
            if (needed & ~np.isclose(first, other, equal_nan=True)).any():
                raise InputError(
                    f"{self._origin}: {self._expression.text!r} differs between cells that share "
                    "their data, and so their truth. Write it with item columns or facts, or "
                    "choose one of the cells with --where."
                )
        return first

    def _evaluate(self, grouped: GroupedChunk, levels: list[tuple[Any, ...]]) -> Floats:
        chunk = grouped.chunk
        values = {name: chunk.items[name] for name in self.item_columns}
        for index, name in enumerate(self._of_cells):
            values[name] = np.array([own[index] for own in levels], object)[:, None]
        try:
            of_tests = self._expression.evaluate(values)
        except InputError as error:
            raise InputError(f"{self._origin}: {error}") from error
        return np.asarray(np.broadcast_to(of_tests, chunk.items["is_dif"].shape)[chunk.tests])
