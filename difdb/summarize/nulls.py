"""Whether p-values are uniform where there is no DIF.

Items of one data set share its persons and its matching score, so their p-values are dependent,
and a Kolmogorov-Smirnov test of them all would reject too often. One item is taken from each data
set, in rotation, which makes the test and the band of the QQ plot exact.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from zlib import crc32

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, betaincinv, smirnov

from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.results import Wanted
from difdb.model.stored import StoredStudy
from difdb.model.study import Analysis
from difdb.model.table import Table, as_rows
from difdb.stats.bradley import FEWEST_DATA_SETS, verdict
from difdb.stats.flags import flag, needed_for_flags
from difdb.summarize.answer_rows import in_reading_order
from difdb.summarize.notes import left_out_notes
from difdb.summarize.questions import Question, Request, ask
from difdb.summarize.scan import GroupedChunk, Scan
from difdb.summarize.selection import Key

_TEST_COLUMNS = (
    *("values", "ks_distance", "p_value", "p_liberal", "p_conservative", "verdict"),
    *("rate", "ci_low", "ci_high", "undefined"),
)
_QUANTILE_COLUMNS = ("expected", "observed", "band_low", "band_high")
_LEVEL_EACH_SIDE = 0.025
_TAIL = 0.05
_POINTS = 75


@dataclass(frozen=True)
class NullCheck:
    tests: Table
    """A row for each study, `by` values and analysis."""
    quantiles: Table
    """The points of a QQ plot of p-values for each of those, with a pointwise 95% band."""


def ask_of_nulls(
    connection: sa.Connection, studies: Sequence[StoredStudy], request: Request
) -> list[Question]:
    """Narrow a request to the items without DIF, and to each analysis with a p-value once."""
    where = [*request.where, "kind = false_positive"]
    questions = []
    for question in ask(connection, studies, replace(request, where=where, alphas=[_TAIL])):
        procedures, notes = [], list(question.notes)
        for procedure in question.procedures:
            if procedure.alpha and isinstance(procedure.source, Analysis):
                procedures.append(procedure)
            elif procedure.label in request.names:
                notes.append(f"{question.study.name}: {procedure.label} has no p-value to check.")
        questions.append(replace(question, procedures=procedures, notes=notes))
    return questions


def check_nulls(
    connection: sa.Connection, questions: Sequence[Question], last_replication: int
) -> NullCheck:
    """The questions are those of `ask_of_nulls`."""
    tests, quantiles, mixing, answered = [], [], [], []
    for question in (each for each in questions if each.procedures):
        name = question.study.name
        samples = _sample(Scan(connection, question, (), last_replication), question)
        for key in in_reading_order([question], list(samples)):
            for label, sample in samples[key].items():
                rising = np.sort(np.concatenate(sample.p_values))
                tests.append((name, *key, label, *uniformity(rising), sample.undefined))
                quantiles += [(name, *key, label, *point) for point in _quantiles(rising)]
        if samples:
            answered.append(name)
            if factors := question.selection.mixed_factors(question.study):
                mixing.append(f"{name}: rows pool the data sets over {', '.join(factors)}.")
    selection = questions[0].selection
    notes = (*left_out_notes(connection, questions, answered), *mixing)
    return NullCheck(
        Table(selection.heading(["analysis", *_TEST_COLUMNS]), tests, notes),
        Table(selection.heading(["analysis", *_QUANTILE_COLUMNS]), quantiles, notes),
    )


@dataclass
class _NullValues:
    p_values: list[Floats] = field(default_factory=list)
    undefined: int = 0
    """Tests of any of the row's items that have no p-value."""


def _sample(scan: Scan, question: Question) -> dict[Key, dict[str, _NullValues]]:
    samples: dict[Key, dict[str, _NullValues]] = defaultdict(lambda: defaultdict(_NullValues))
    cell_keys = list(question.conditions.values())
    # So that conditions of few replications do not all give their first items.
    offsets = np.array([crc32(each.key.encode()) for each in question.conditions])

    def draw(grouped: GroupedChunk) -> dict[str, tuple[Integers, Floats]]:
        turns = grouped.chunk.rows.numbers + offsets[grouped.chunk.conditions]
        selected, found = grouped.selected, {}
        for source, _, label in question.procedures:
            flags = flag(source, grouped.read({source.name: needed_for_flags([0])}, selected), 0)
            chosen = _one_of_each_data_set(
                grouped, selected & flags.tested & ~flags.undefined, turns
            )
            read = grouped.read({source.name: Wanted(("p_value",))}, chosen)[source.name]
            taken = chosen | (selected & flags.undefined)  # those read as NaN, and are counted
            p_values = np.where(chosen, read.values["p_value"], np.nan)
            found[label] = grouped.group_ids[grouped.codes[taken]], p_values[taken]
        return found

    drawn = list(scan.map(draw))
    for label in drawn[0] if drawn else ():
        own = [each[label] for each in drawn]
        ids, p_values = map(np.concatenate, zip(*own, strict=True))
        order = np.argsort(ids)
        group_ids, starts = np.unique(ids[order], return_index=True)
        parts = np.split(p_values[order], starts)[1:]
        for condition, item_key, part in zip(*scan.describe(group_ids), parts, strict=True):
            defined = part[~np.isnan(part)]
            for cell_key in cell_keys[condition]:
                sample = samples[question.selection.arrange(cell_key, item_key)][label]
                sample.p_values.append(defined)
                sample.undefined += len(part) - len(defined)
    return samples


def _one_of_each_data_set(grouped: GroupedChunk, among: Mask, turns: NDArray[Any]) -> Mask:
    row, item = np.nonzero(among)
    samples = grouped.data_set_groups.samples[row, item]
    order = np.argsort(samples, kind="stable")
    starts = np.flatnonzero(np.diff(samples[order], prepend=-1))
    sizes, first = np.diff(starts, append=len(order)), order[starts]
    picks = order[starts + (turns[row[first]] + grouped.forms[item[first]]) % sizes]
    chosen = np.zeros_like(among)
    chosen[row[picks], item[picks]] = True
    return chosen


def uniformity(rising: Floats) -> tuple[Any, ...]:
    """Give _TEST_COLUMNS, but for `undefined`.

    The sides are told apart, as only too many small p-values do harm. Each has two exact tests,
    under Bonferroni's correction: Smirnov's of the whole distribution, and the binomial test of
    the tail that flags come from, where Smirnov's is nearly blind.
    """
    count = len(rising)
    if not count:
        return 0, *[None] * 8
    above = float((np.arange(1, count + 1) / count - rising).max())
    below = float((rising - np.arange(count) / count).max())
    flagged = int(np.count_nonzero(rising <= _TAIL))
    too_many = bdtrc(flagged - 1, count, _TAIL) if flagged else 1.0
    too_few = bdtr(flagged, count, _TAIL)
    liberal = min(1.0, 2 * float(min(smirnov(count, above), too_many)))
    conservative = min(1.0, 2 * float(min(smirnov(count, below), too_few)))

    rate = flagged / count  # with Clopper and Pearson's interval
    low = float(betaincinv(flagged, count - flagged + 1, 0.025)) if flagged else 0.0
    high = float(betaincinv(flagged + 1, count - flagged, 0.975)) if flagged < count else 1.0

    is_liberal = liberal < conservative
    if max(liberal, conservative) < _LEVEL_EACH_SIDE:  # the curve crosses the diagonal
        is_liberal = rate > _TAIL
    side = liberal if is_liberal else conservative
    if count < FEWEST_DATA_SETS:
        found = "undecided"
    elif side < _LEVEL_EACH_SIDE:
        found = "liberal" if is_liberal else "conservative"
    elif verdict(low, high, _TAIL, "liberal") == "within":
        found = "fits"
    else:
        found = "undecided"
    p_value = min(1.0, 2 * side)
    return count, max(above, below), p_value, liberal, conservative, found, rate, low, high


def _quantiles(rising: Floats) -> list[tuple[Any, ...]]:
    """The kth of n uniform values follows Beta(k, n + 1 - k)."""
    count = len(rising)
    if not count:
        return []
    spaced = np.geomspace(1, count, _POINTS), np.linspace(1, count, _POINTS)
    ranks = np.unique(np.concatenate(spaced).round().astype(np.intp))
    band = (betaincinv(ranks, count + 1 - ranks, each) for each in (0.025, 0.975))
    return as_rows([ranks / (count + 1), rising[ranks - 1], *band])
