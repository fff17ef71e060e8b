"""Going through the results that a question selects, and adding figures up by group of items."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.model.arrays import Floats, Indices, Integers, Mask
from difdb.model.lazy import lazy
from difdb.model.results import Results, Wanted
from difdb.model.statistics import Status
from difdb.model.study import Analysis, Rule
from difdb.stats.flags import (
    Criteria,
    Flags,
    adjusted,
    analyses_behind,
    flag,
    widen,
    with_infinite_effects_classed,
    within,
)
from difdb.stats.item_groups import LEFT_OUT, ItemGroups
from difdb.stats.measures import Figures, Tests, familywise, item_tests
from difdb.store.chunks import Chunk, read_chunks
from difdb.store.readers import read_each
from difdb.store.replications import ALL_REPLICATIONS
from difdb.store.stored_results import Outcomes, read_analysis, read_outcomes
from difdb.summarize.questions import Procedure, Question
from difdb.summarize.selection import Key

Value = TypeVar("Value")

_KEY_BITS = 31
_RESULTS_OF_LONG_SCAN = 1_000_000  # fewer are read before further readers have started


@dataclass(frozen=True, eq=False)
class GroupSums:
    """Sums over the replications, for each group of items in each condition."""

    conditions: Indices
    """[group]. An index into the question's conditions."""
    keys: Sequence[Key]
    """[group]. The values of the item columns that are grouped by, and the kind."""
    figures: Mapping[str, Floats]
    """By name, [group, procedure, sum], as from `ItemGroups.add_up`. One is "replications"."""
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class GroupedChunk:
    """A chunk of replications, with its items put into the question's groups."""

    connection: sa.Connection
    question: Question
    chunk: Chunk
    codes: Indices
    """[replication, item]. An index into `group_ids`, or LEFT_OUT."""
    group_ids: Integers
    """A group has the same id in every chunk."""
    wait_for_earlier: Callable[[], Any] = lambda: None
    """Chunks may be worked on at once. Call this before using what earlier ones leave behind."""

    @lazy
    def selected(self) -> Mask:
        """[replication, item]"""
        return np.asarray(self.codes != LEFT_OUT)

    @lazy
    def forms(self) -> NDArray[Any]:
        """[item]"""
        forms = self.chunk.items.get("form")
        return np.ones(self.codes.shape[1], np.intp) if forms is None else forms[0].astype(np.intp)

    @lazy
    def data_set_groups(self) -> ItemGroups:
        """The groups with a sample for each data set, and so for each form of a replication."""
        return ItemGroups(self.codes, len(self.group_ids), len(self.codes), self.forms)

    @lazy
    def groups(self) -> ItemGroups:
        """The groups with the samples that the question's figures are for."""
        if self.question.criteria.familywise or self.question.selection.measure:
            return self.data_set_groups
        return ItemGroups(self.codes, len(self.group_ids), len(self.codes))

    def split_ids(self, group_ids: Integers) -> tuple[Integers, Integers]:
        """Give the condition of groups, and a number that is theirs within it."""
        return group_ids >> _KEY_BITS, group_ids & (1 << _KEY_BITS) - 1

    @lazy
    def outcomes(self) -> dict[str, Outcomes]:
        names = analyses_behind(each.source for each in self.question.procedures)
        return read_outcomes(self.connection, self.question.study, self.chunk.rows, names)

    def read(self, wanted: Mapping[str, Wanted], needed: Mask | None) -> dict[str, Results]:
        """Values are [replication, column]. An analysis tests nothing outside its own columns."""
        results, width = {}, self.codes.shape[1]
        for name, each in wanted.items():
            results[name] = own = self._read(name, each, needed)
            if self.question.layout.overall and len(self.chunk.groups) > 1:
                values = {}
                for value, array in own.values.items():
                    elsewhere = Status.NOT_TESTED if value == "status" else np.nan
                    values[value] = widen(array, self._columns_of(name), width, elsewhere)
                results[name] = replace(own, values=values)
        return results

    def columns_of(self, source: Analysis | Rule) -> slice:
        per_group, block = self.question.is_per_group(source), self.question.block_of(source.name)
        return self.chunk.columns_of(per_group=per_group, block=block)

    def _columns_of(self, name: str) -> slice:
        study = self.question.study
        return self.columns_of(study.analyses_by_id[study.analysis_id(name)])

    def _read(self, name: str, wanted: Wanted, needed: Mask | None) -> Results:
        needed = None if needed is None else needed[:, self._columns_of(name)]
        study, rows = self.question.study, self.chunk.rows
        return read_analysis(
            self.connection, study, rows, name, self.outcomes[name], wanted, needed
        )

    def infinite_effects(self, name: str, results: Results) -> Mask:
        """Where an analysis's effect is missing for want of a finite estimate."""
        infinite = np.isnan(results.values["effect"]) & self.selected & results.succeeded[:, None]
        if infinite.any():  # few as a rule, so this is quicker than reading every status
            status = self.read({name: Wanted(("status",))}, infinite)[name].values["status"]
            infinite &= np.isin(status, (Status.INFINITE_EFFECT, Status.SEPARATION))
        return np.asarray(infinite)

    def flags(self, procedure: Procedure, stricter: Criteria | None = None) -> Flags:
        """By the question's criteria, or by the same with higher cut-offs."""
        criteria = stricter or self.question.criteria
        flags = flag(procedure.source, self._results, procedure.alpha or 0, criteria)
        flags = flags.placed(self.columns_of(procedure.source), self.codes.shape[1])
        unclear = self.chunk.items.get("is_unclear")
        return flags if unclear is None else within(flags, ~unclear[self.chunk.tests])

    def as_tests(self, flags: Flags) -> Tests:
        """Give what the question counts as tests: items, or whole samples."""
        tests = item_tests(flags, self.chunk.items["is_dif"][self.chunk.tests], self.groups)
        return familywise(tests) if self.question.criteria.familywise else tests

    @lazy
    def _results(self) -> dict[str, Results]:
        procedures, criteria = self.question.procedures, self.question.criteria
        alphas = [1.0 if self.question.ranks_p_values else x.alpha or 0 for x in procedures]
        names = analyses_behind(each.source for each in procedures)
        # Either adjustment is over the whole test, not the chosen items. And a rule may take an
        # overall test for each group, or have another truth than its members.
        layout = self.question.layout
        reads_all = criteria.adjust or criteria.size_adjusted or layout.focal or layout.scorings[1:]
        results = {}
        for name in names:
            stored = self._read(
                name, criteria.needed(name, alphas), None if reads_all else self.selected
            )
            results[name] = with_infinite_effects_classed(stored)
            if criteria.adjust:
                forms = self.forms[: stored.values["status"].shape[1]]  # alike in every block
                results[name] = adjusted(results[name], forms, criteria.adjust)
        return results


Counted = tuple[Mask, Figures]
"""The replications that count, and the figures for each sample."""


class Scan:
    """Goes through the items that a question selects, a chunk at a time."""

    def __init__(
        self,
        connection: sa.Connection,
        question: Question,
        item_columns: Sequence[str] = (),
        last_replication: int = ALL_REPLICATIONS,
    ) -> None:
        self._connection, self._question, self._last = connection, question, last_replication
        self._columns = [*question.selection.item_columns, *item_columns]
        if any((each.facts["form_count"] or 1) > 1 for each in question.conditions):
            self._columns.append("form")
        self._keys: dict[Key, int] = {}

    def map(self, work: Callable[[GroupedChunk], Value]) -> Iterator[Value]:
        """Give what `work` makes of each chunk, in order. It may run on several threads."""

        def read(connection: sa.Connection, chunk: GroupedChunk, wait: Callable[[], Any]) -> Value:
            return work(replace(chunk, connection=connection, wait_for_earlier=wait))

        question = self._question
        items = sum(min(x.replications, self._last) * x.item_total for x in question.conditions)
        names = analyses_behind(each.source for each in question.procedures)
        is_long = items * len(names) >= _RESULTS_OF_LONG_SCAN
        return read_each(self._connection, read, self._chunks(), is_long=is_long)

    def _chunks(self) -> Iterator[GroupedChunk]:
        question, conditions = self._question, list(self._question.conditions)
        if question.study.citation:  # an imported study has no results
            return
        names = analyses_behind(each.source for each in question.procedures)
        columns = list(dict.fromkeys(self._columns))
        chunks = read_chunks(
            self._connection, conditions, len(names), columns, self._last, question.layout
        )
        for chunk in chunks:
            codes, keys = question.selection.group_items(chunk.items)
            of_any_kind = all(map(question.selection.wants_kind, (True, False)))
            if "is_unclear" in chunk.items and not (question.keeps_unclear and of_any_kind):
                codes[chunk.items["is_unclear"]] = LEFT_OUT
            numbers = [self._keys.setdefault(key, len(self._keys)) for key in keys]
            condition_of_test = np.empty(len(codes), np.int64)
            condition_of_test[chunk.tests] = chunk.conditions
            selected = codes != LEFT_OUT
            ids = condition_of_test[np.nonzero(selected)[0]] << _KEY_BITS
            ids |= np.array(numbers, np.int64)[codes[selected]]
            group_ids, codes[selected] = np.unique(ids, return_inverse=True)
            yield GroupedChunk(self._connection, question, chunk, codes[chunk.tests], group_ids)

    @property
    def key_count(self) -> int:
        """How many kinds of group have turned up so far, over all conditions."""
        return len(self._keys)

    def describe(self, group_ids: Integers) -> tuple[Indices, list[Key]]:
        """Give the condition and the key of groups, as GroupSums has them."""
        conditions, numbers = np.divmod(group_ids, 1 << _KEY_BITS)
        keys = list(self._keys)
        return conditions, [keys[number] for number in numbers.tolist()]

    def add_up(self, count: Callable[[GroupedChunk], Sequence[Counted]]) -> GroupSums:
        """`count` gives what it finds in a chunk, for each procedure."""

        def add_up_chunk(
            grouped: GroupedChunk,
        ) -> tuple[Integers, dict[str, Floats], Indices, Mask]:
            succeeded, figures = zip(*count(grouped), strict=True)
            sums = {}
            for name in figures[0]:
                sums[name] = np.stack([grouped.groups.add_up(x[name]) for x in figures], axis=1)
            return grouped.group_ids, sums, grouped.chunk.conditions, np.transpose(succeeded)

        parts, replications = [], np.zeros((len(self._question.conditions), 1))
        for ids, sums, conditions, succeeded in self.map(add_up_chunk):
            parts.append((ids, sums))
            if len(parts) == 1:
                replications = np.tile(replications, succeeded.shape[1])
            # By condition, since a group of redrawn items may be missing from a whole chunk.
            np.add.at(replications, conditions, succeeded * 1.0)
        if not parts:
            return GroupSums(np.empty(0, np.intp), [], {})

        group_ids = np.unique(np.concatenate([ids for ids, _ in parts]))
        conditions, keys = self.describe(group_ids)
        totals = {"replications": replications[conditions][:, :, None]}
        while parts:
            ids, sums = parts.pop(0)
            places = np.searchsorted(group_ids, ids)
            for name, values in sums.items():
                if name not in totals:
                    totals[name] = np.zeros((len(group_ids), *values.shape[1:]))
                totals[name][places] += values
        return GroupSums(conditions, keys, totals)
