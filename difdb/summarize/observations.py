"""Gathering the rates, mean effects and estimates which regressions are fitted to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.errors import InputError
from difdb.model.arrays import Indices, Integers, Mask
from difdb.model.published import Outcome
from difdb.model.results import Wanted
from difdb.model.stored import count_of
from difdb.model.study import Analysis
from difdb.stats.influence import SampleLayout, Series
from difdb.stats.measures import rate, without
from difdb.stats.monte_carlo import RatioSums, average
from difdb.summarize.estimate_outcomes import EstimateFigure
from difdb.summarize.estimate_values import EstimateReader
from difdb.summarize.filters import rounded
from difdb.summarize.questions import Question
from difdb.summarize.scan import GroupedChunk, GroupSums, Scan
from difdb.summarize.selection import Key
from difdb.summarize.stored_sums import imported_sums, is_tallied, tallied_sums

MOST_OBSERVATIONS = 1_000_000


@dataclass(frozen=True, eq=False)
class Observations:
    """Each is a group of items under one set of `by` values; cells may share a condition."""

    columns: dict[str, list[Any]]
    """The `by` columns, `study`, `condition_id` and `kind`."""
    series: dict[Outcome, Series]
    infinite_effects: Counter[str]
    """By analysis, how many estimates the mean effects leave out."""
    dif_goes_both_ways: bool
    """Whether the mean effects are of DIF both against and for the focal group."""
    notes: Sequence[str] = ()

    def infinite_notes(self) -> list[str]:
        return [
            f"{label}: mean effects leave out {count_of(count, 'infinite estimate')}."
            for label, count in self.infinite_effects.items()
            if count
        ]


class _Counted(NamedTuple):
    """One outcome in one chunk. Arrays are [sample], but for the last: [replication]."""

    numerators: NDArray[Any]
    counts: NDArray[Any]
    any_defined: Mask
    succeeded: Mask


_Found = tuple[Outcome, _Counted, int]
"""The last counts the values that are left out."""


@dataclass
class _Layout:
    """The pieces of each array of a SampleLayout, with conditions by their ids."""

    groups_of_observations: list[Indices] = field(default_factory=list)
    conditions_of_groups: list[Integers] = field(default_factory=list)
    groups_of_samples: list[NDArray[np.int32]] = field(default_factory=list)
    replications_of_samples: list[NDArray[np.int32]] = field(default_factory=list)
    conditions_of_replications: list[Integers] = field(default_factory=list)
    numbers_of_replications: list[Integers] = field(default_factory=list)

    def join(self) -> tuple[SampleLayout, Indices]:
        """Also give each listed replication's place, since two questions may have read it."""
        observations, owners, groups, replications, ids, numbers = map(
            np.concatenate, vars(self).values()
        )
        distinct, conditions = np.unique(ids, return_inverse=True)
        keys, places = np.unique(conditions << 32 | numbers, return_inverse=True)
        replications = places.astype(np.int32)[replications]
        owners = np.searchsorted(distinct, owners)
        return SampleLayout(observations, owners, groups, replications, keys >> 32), places


class _Gatherer:
    """Numbers the groups and replications of several studies in one sequence."""

    def __init__(
        self, rates: bool, effects: Sequence[str] | None, estimate: EstimateFigure | None
    ) -> None:
        self._rates, self._effects, self._estimate = rates, effects, estimate
        self._lacking: Counter[Outcome] = Counter()
        self._keys: list[Key] = []
        self._layout = _Layout()
        self._counted: dict[Outcome, dict[int, _Counted]] = defaultdict(dict)
        """By outcome and the number of the chunk."""
        self._groups = self._replications = 0
        self._infinite: Counter[str] = Counter()
        self._directions: set[float] = set()

    def add(self, connection: sa.Connection, question: Question) -> None:
        layout = self._layout
        reader = EstimateReader(question, self._estimate.truths) if self._estimate else None
        is_of_effects = not self._rates and not reader
        columns = reader.item_columns if reader else ["p_difference"] * is_of_effects
        scan = Scan(connection, question, columns)
        chunk_ids, chunk_groups = [], []

        def count(grouped: GroupedChunk) -> tuple[GroupedChunk, list[_Found]]:
            found = self._count_estimates(reader, grouped) if reader else self._count(grouped)
            return grouped, list(found)

        for grouped, found in scan.map(count):
            groups, rows = grouped.groups, grouped.chunk.rows
            # Every sample has a place where they are few, and so some may hold nothing.
            kept = np.flatnonzero(groups.count(grouped.selected))
            counted = {}
            for outcome, (x, n, defined, succeeded), left_out in found:
                counted[outcome] = _Counted(x[kept], _compact(n[kept]), defined[kept], succeeded)
                if reader:
                    self._lacking[outcome] += left_out
                elif left_out:
                    self._infinite[outcome.label] += left_out
            self._add_chunk(counted, groups.replications[kept], rows.condition_ids, rows.numbers)
            if is_of_effects:
                harder = rounded(grouped.chunk.items["p_difference"])[grouped.chunk.tests]
                self._directions.update(np.unique(np.sign(harder[grouped.selected])))
            chunk_ids.append(grouped.group_ids)
            chunk_groups.append(groups.groups[kept].astype(np.int32))
            _check_size(len(self._keys) + scan.key_count)

        group_ids = np.unique(np.concatenate([np.empty(0, np.int64), *chunk_ids]))
        _check_size(len(self._keys) + len(group_ids))
        for ids, codes in zip(chunk_ids, chunk_groups, strict=True):
            places = self._groups + np.searchsorted(group_ids, ids)
            layout.groups_of_samples.append(places.astype(np.int32)[codes])
        conditions, keys = scan.describe(group_ids)
        condition_ids = np.array([each.id for each in question.conditions], np.int64)
        layout.conditions_of_groups.append(condition_ids[conditions])
        self._add_groups(question, conditions, keys)

    def add_sums(self, question: Question, sums: GroupSums) -> None:
        """Rates that come without their replications are independent of each other.

        Two made-up replications stand for each: the rate minus and plus its Monte Carlo error.
        They have just that mean, and give it just that error.
        """
        count, figures = len(sums.keys), sums.figures
        stand_ins = -1 - self._groups - np.arange(count)  # no simulated condition has such an id
        counted = {}
        for index, procedure in enumerate(question.procedures):
            ratio = RatioSums(figures["replications"][:, index, 0], *figures["rate"][:, index].T)
            own = average(ratio, np.arange(count), count, "conditions")
            has_error = ~np.isnan(own.mcse)
            tests = ratio.n[:, None] * np.where(has_error[:, None], [0.5, 0.5], [1, 0])
            rates = np.nan_to_num(own.mean)[:, None] + np.nan_to_num(own.mcse)[:, None] * [-1, 1]
            defined = (ratio.n > figures["undefined"][:, index, 0]).repeat(2)
            outcome = Outcome("rate", procedure.label, procedure.alpha)
            flags = (rates * tests).ravel()
            counted[outcome] = _Counted(flags, tests.ravel(), defined, tests.ravel() > 0)
        self._add_chunk(counted, np.arange(2 * count), stand_ins.repeat(2), np.tile([1, 2], count))
        groups = self._groups + np.arange(count, dtype=np.int32)
        self._layout.groups_of_samples.append(groups.repeat(2))
        self._layout.conditions_of_groups.append(stand_ins)
        self._add_groups(question, sums.conditions, sums.keys)

    def _add_chunk(
        self, counted: Mapping[Outcome, _Counted], rows: Indices, ids: Integers, numbers: Integers
    ) -> None:
        """`rows` is [sample], an index into the replications with these conditions and numbers."""
        layout = self._layout
        for outcome, each in counted.items():
            self._counted[outcome][len(layout.replications_of_samples)] = each
        layout.replications_of_samples.append((self._replications + rows).astype(np.int32))
        layout.conditions_of_replications.append(ids)
        layout.numbers_of_replications.append(numbers)
        self._replications += len(numbers)

    def _add_groups(self, question: Question, conditions: Indices, keys: Sequence[Key]) -> None:
        """Keep the columns and the group of each observation."""
        chosen, groups = list(question.conditions.items()), []
        for group, (index, key) in enumerate(zip(conditions.tolist(), keys, strict=True)):
            condition, cell_keys = chosen[index]
            for cell_key in cell_keys:
                place = question.study.name, condition.id, key[-1]
                self._keys.append((*question.selection.arrange(cell_key, key), *place))
                groups.append(self._groups + group)
        self._layout.groups_of_observations.append(np.array(groups, np.intp))
        self._groups += len(keys)

    def _count(self, grouped: GroupedChunk) -> Iterator[_Found]:
        count, question = grouped.groups.count, grouped.question
        for procedure in question.procedures if self._rates else ():
            flags = grouped.flags(procedure)
            tests = grouped.as_tests(flags)
            if question.criteria.omit_undefined:
                tests = without(tests, tests.undefined)
            flagged, tested = rate(tests)
            any_defined = tested > count(tests.undefined)
            counted = _Counted(_compact(flagged), tested, any_defined, flags.succeeded)
            yield Outcome("rate", procedure.label, procedure.alpha), counted, 0

        labels = {}
        for source, _, label in question.procedures:
            is_wanted = self._effects is None or source.name in self._effects
            if isinstance(source, Analysis) and is_wanted:
                labels[source.name] = label
        if not labels:
            return
        wanted = dict.fromkeys(labels, Wanted(("effect",)))
        for name, results in grouped.read(wanted, grouped.selected).items():
            infinite = int(grouped.infinite_effects(name, results).sum())
            effects = results.values["effect"]
            known = ~np.isnan(effects)
            finite = count(known)
            counted = _Counted(count(known, effects), finite, finite > 0, results.succeeded)
            yield Outcome("mean_effect", labels[name], None), counted, infinite

    def _count_estimates(self, reader: EstimateReader, grouped: GroupedChunk) -> Iterator[_Found]:
        assert self._estimate
        count = grouped.groups.count
        for outcome, terms, values in self._estimate.terms(reader, grouped):
            known = ~np.isnan(terms)
            lacking = int(np.count_nonzero(values.listed & ~known))
            defined = known if outcome.alpha is None else ~np.isnan(values.p_value)
            counted = _Counted(count(known, terms), count(known), count(defined) > 0, values.stored)
            yield outcome, counted, lacking

    def finish(self, by: Sequence[str]) -> Observations:
        names = *by, "study", "condition_id", "kind"
        if not self._keys:
            return Observations({name: [] for name in names}, {}, Counter(), False)
        layout, places = self._layout.join()
        series = {}
        for outcome in list(self._counted):
            chunks = self._with_absent_chunks(self._counted.pop(outcome))
            x, n, defined, succeeded = map(np.concatenate, zip(*chunks, strict=True))
            series[outcome] = Series(layout, x, n, defined, np.bincount(places, succeeded) > 0)
        if not any(each.counts.any() for each in series.values()) and self._rates:
            series = {}
        columns = dict(zip(names, map(list, zip(*self._keys, strict=True)), strict=True))
        notes = [
            f"{outcome.label}: {count_of(count, 'value')} left out, for want of an estimate, its "
            "error or its truth (which --truth can give)."
            for outcome, count in self._lacking.items()
            if count
        ]
        return Observations(columns, series, self._infinite, {-1, 1} <= self._directions, notes)

    def _with_absent_chunks(self, counted: dict[int, _Counted]) -> list[_Counted]:
        """A study that lacks the analysis has nothing in its samples."""
        chunks = []
        for chunk, samples in enumerate(self._layout.replications_of_samples):
            replications = self._layout.conditions_of_replications[chunk]
            nothing, none = np.zeros(len(samples), bool), np.zeros(len(replications), bool)
            chunks.append(counted.get(chunk) or _Counted(nothing, nothing, nothing, none))
        return chunks


def _compact(counts: NDArray[Any]) -> NDArray[Any]:
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


def _check_size(count: int) -> None:
    if count > MOST_OBSERVATIONS:
        raise InputError(
            f"This makes more than {MOST_OBSERVATIONS:,} observations, which is the limit. Narrow "
            "it with --where, or leave out the item columns that are redrawn in each replication."
        )


def _tallies_suffice(question: Question) -> bool:
    """They do not say how two rates of one condition go together, so each must have only one."""
    selection = question.selection
    has_one_kind = selection.wants_kind(True) != selection.wants_kind(False)
    return is_tallied(question) and has_one_kind and not selection.options_split_by


def observe(
    connection: sa.Connection,
    questions: Sequence[Question],
    *,
    rates: bool = True,
    effects: Sequence[str] | None = (),
    estimate: EstimateFigure | None = None,
    from_tallies: bool = False,
) -> Observations:
    """Give rates by every procedure, and mean effects of the named analyses (None: of all).

    With `estimate`, the questions are about it, and its figure comes in place of both.
    `from_tallies` spares the scan where it can, for rates that are not set beside each other.
    """
    gatherer = _Gatherer(rates, effects, estimate)
    asked = [each for each in questions if each.procedures]
    tallied = {x: each for x, each in enumerate(asked) if from_tallies and _tallies_suffice(each)}
    sums = dict(zip(tallied, tallied_sums(connection, list(tallied.values())), strict=True))
    for index, question in enumerate(asked):
        if index in sums:
            gatherer.add_sums(question, sums[index])
        elif not question.study.citation:
            gatherer.add(connection, question)
        elif rates:
            gatherer.add_sums(question, imported_sums(connection, question))
    return gatherer.finish(questions[0].selection.by)
