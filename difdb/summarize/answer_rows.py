"""The rows of an answer: which groups of items make up each, and the order to read them in."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Indices, Integers
from difdb.model.choices import Weight
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.stats.monte_carlo import Averages, RatioSums, average
from difdb.summarize.filters import tidy
from difdb.summarize.questions import Question
from difdb.summarize.scan import GroupSums
from difdb.summarize.selection import DETECTION, FALSE_POSITIVE, Key


class Heading(NamedTuple):
    key: Key
    """The values of `by`."""
    label: str
    alpha: float | None
    kind: str


class AnswerRows:
    """Pools the sums of one or more studies. A *part* is what one condition adds to one row."""

    def __init__(self, questions: Sequence[Question], sums: Sequence[GroupSums]) -> None:
        self._questions, self._sums = questions, sums
        self._conditions = [list(question.conditions) for question in questions]
        self._procedures: dict[tuple[str, float | None], int] = {}
        for question in questions:
            for _, alpha, label in question.procedures:
                self._procedures.setdefault((label, alpha), len(self._procedures))
        # The rows of all procedures for one key and kind stand together, as a block.
        self._blocks: dict[tuple[Key, str], int] = {}
        self._groups, rows, conditions = [], [], []
        for question, own in zip(questions, sums, strict=True):
            groups, blocks = self._place(question, own)
            procedures = [self._procedures[each.label, each.alpha] for each in question.procedures]
            self._groups.append(groups)
            rows.append((blocks[:, None] * len(self._procedures) + procedures).ravel())
            conditions.append(own.conditions[groups].repeat(len(procedures)))
        self.count = len(self._blocks) * len(self._procedures)
        self.of_parts = np.concatenate(rows)
        """[part]. The row that it belongs to."""
        self.studies_of_parts = np.arange(len(rows)).repeat([len(each) for each in rows])
        """[part]. An index into the questions."""
        self.study_names = list(dict.fromkeys(question.study.name for question in questions))
        numbers = {name: number for number, name in enumerate(self.study_names)}
        owners = np.array([numbers[question.study.name] for question in questions])
        self.owners_of_parts = owners[self.studies_of_parts]
        """[part]. An index into `study_names`."""
        self.conditions_of_parts = np.concatenate(conditions)
        """[part]. An index into the conditions of its study's question."""
        alphas = np.array([alpha for _, alpha in self._procedures], float)
        self.alphas = np.tile(alphas, len(self._blocks))
        """[row]. NaN where there is none."""
        self.kinds = np.array([kind for _, kind in self._blocks], str).repeat(len(alphas))
        """[row]"""

    def _place(self, question: Question, sums: GroupSums) -> Indices:
        """Pair groups with blocks. A condition that cells share may be in several."""
        cell_keys, arrange = list(question.conditions.values()), question.selection.arrange
        pairs = []
        for group, (condition, key) in enumerate(zip(sums.conditions, sums.keys, strict=True)):
            for cell_key in cell_keys[condition]:
                block = arrange(cell_key, key), key[-1]
                pairs.append((group, self._blocks.setdefault(block, len(self._blocks))))
        return np.array(pairs, np.intp).reshape(-1, 2).T

    def source_of(self, part: int) -> tuple[StoredStudy, StoredCondition, str]:
        """Give a part's study, its condition, and the label of its analysis."""
        study = self.studies_of_parts[part]
        condition = self._conditions[study][self.conditions_of_parts[part]]
        label, _ = list(self._procedures)[self.of_parts[part] % len(self._procedures)]
        return self._questions[study].study, condition, label

    def with_sums(self, sums: Sequence[GroupSums]) -> "AnswerRows":
        """Give the same rows, with other sums for the same groups."""
        rows = copy(self)
        rows._sums = sums
        return rows

    def counts(self, name: str) -> Floats:
        """[part]. A figure that is a plain count."""
        return self._parts(name, 1)[0]

    def ratio(self, name: str, counted: NDArray[Any] | bool = True) -> RatioSums:
        """[part]. A figure that is a ratio. Parts that are not `counted` have no denominator."""
        x, n, xx, nn, xn = self._parts(name, 5)
        return RatioSums(self.counts("replications"), x, n * counted, xx, nn, xn)

    def _parts(self, name: str, width: int) -> list[Floats]:
        parts = [np.empty((0, width))]
        for own, groups in zip(self._sums, self._groups, strict=True):
            if len(groups):
                parts.append(own.figures[name][groups].reshape(-1, width))
        return list(np.concatenate(parts).T)

    def average(self, sums: RatioSums, weight: Weight) -> Averages:
        if weight != "studies":
            return average(sums, self.of_parts, self.count, weight)
        pairs = self.of_parts * len(self.study_names) + self.owners_of_parts
        _, study_in_row = np.unique(pairs, return_inverse=True)
        conditions = np.bincount(study_in_row, sums.n > 0)[study_in_row]
        return average(sums, self.of_parts, self.count, 1 / conditions.clip(1))

    def total(self, parts: NDArray[Any]) -> Integers:
        """Add up a count over the parts of each row."""
        return np.bincount(self.of_parts, parts, self.count).astype(np.int64)

    def headings(self) -> Iterator[tuple[int, Heading]]:
        """Give each row's index and heading, in reading order."""
        keys = list(dict.fromkeys(key for key, _ in self._blocks))
        kinds = DETECTION, FALSE_POSITIVE, self._questions[0].selection.measure or ""
        for key in in_reading_order(self._questions, keys):
            for (label, alpha), index in self._procedures.items():
                for kind in kinds:
                    if (key, kind) in self._blocks:
                        row = self._blocks[key, kind] * len(self._procedures) + index
                        yield row, Heading(key, label, alpha, kind)


def in_reading_order(questions: Sequence[Question], keys: list[Key]) -> list[Key]:
    """Levels as a design lists them, numbers rising, and other text as the test has it."""
    declared = {}
    if len(questions) == 1:
        factors = questions[0].study.factors
        declared = {factor.name: list(map(tidy, factor.values.values())) for factor in factors}
    ranks = []
    for index, column in enumerate(questions[0].selection.by):
        found = list(dict.fromkeys(key[index] for key in keys if key[index] is not None))
        if column in declared:
            found = declared[column]
        elif column not in ("item", "block", *questions[0].selection.group_columns):
            found.sort(key=lambda value: (isinstance(value, str), value))
        elif all(name.isdecimal() for name in found):
            found.sort(key=int)
        ranks.append({value: rank for rank, value in enumerate([*found, None])})
    return sorted(keys, key=lambda key: [rank[x] for rank, x in zip(ranks, key, strict=True)])
