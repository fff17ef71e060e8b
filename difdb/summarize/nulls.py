"""Whether p-values are uniform where there is no DIF.

Items of one data set share its persons and its matching score, so their p-values are dependent,
and a Kolmogorov-Smirnov test of them all would reject too often. One item is taken from each data
set, in rotation, which makes the test and the band of the QQ plot exact.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from scipy.special import betaincinv, smirnov

from difdb.records.arrays import Floats, Mask
from difdb.records.stored import StoredStudy
from difdb.records.study import Analysis
from difdb.records.table import Table, as_rows
from difdb.store.values import Wanted
from difdb.summarize.counting import LEFT_OUT
from difdb.summarize.flags import flag, needed_for_flags
from difdb.summarize.gathering import Batch, Scan
from difdb.summarize.questions import Question, Request, ask
from difdb.summarize.rates import notes_on
from difdb.summarize.rows import in_reading_order
from difdb.summarize.selection import Key

_TEST_COLUMNS = ("values", "ks_distance", "p_value", "p_liberal", "p_conservative", "verdict")
_QUANTILE_COLUMNS = ("expected", "observed", "band_low", "band_high")
_LEVEL_EACH_SIDE = 0.025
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
    where, any_alpha = [*request.where, "kind = false_positive"], [0.05]
    return [
        replace(each, measures=[x for x in each.measures if x.alpha and type(x.source) is Analysis])
        for each in ask(connection, studies, replace(request, where=where, alphas=any_alpha))
    ]


def check_nulls(
    connection: sa.Connection, questions: Sequence[Question], last_replication: int
) -> NullCheck:
    """The questions are those of `ask_of_nulls`."""
    tests, quantiles = [], []
    for question in (each for each in questions if each.measures):
        samples = _sample(Scan(connection, question, (), last_replication), question)
        for key in in_reading_order([question], list(samples)):
            for label, parts in samples[key].items():
                heading, rising = (question.study.name, *key, label), np.sort(np.concatenate(parts))
                tests.append((*heading, *uniformity(rising)))
                quantiles += [(*heading, *point) for point in _quantiles(rising)]
    selection = questions[0].selection
    notes = notes_on(connection, questions, tests)
    return NullCheck(
        Table(selection.heading(["analysis", *_TEST_COLUMNS]), tests, notes),
        Table(selection.heading(["analysis", *_QUANTILE_COLUMNS]), quantiles, notes),
    )


def _sample(scan: Scan, question: Question) -> dict[Key, dict[str, list[Floats]]]:
    samples: dict[Key, dict[str, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    cell_keys = list(question.conditions.values())
    # So that conditions of few replications do not all give their first items.
    offsets = np.array([crc32(each.key.encode()) for each in question.conditions])
    drawn = []
    for batch in scan:
        turns = batch.span.rows.numbers + offsets[batch.span.conditions]
        for source, _, label in question.measures:
            assert isinstance(source, Analysis)
            chosen = _one_of_each_family(batch, _defined(batch, source), turns)
            read = batch.read({source.name: Wanted(("p_value",))}, chosen)[source.name]
            ids = batch.entry_ids[batch.entries[chosen]]
            drawn.append((label, ids, read.values["p_value"][chosen]))
    for measure in question.measures if drawn else ():
        own = [each[1:] for each in drawn if each[0] == measure.label]
        ids, p_values = map(np.concatenate, zip(*own, strict=True))
        order = np.argsort(ids)
        entry_ids, starts = np.unique(ids[order], return_index=True)
        parts = np.split(p_values[order], starts)[1:]
        for condition, item_key, part in zip(*scan.describe(entry_ids), parts, strict=True):
            for cell_key in cell_keys[condition]:
                samples[question.selection.arrange(cell_key, item_key)][measure.label].append(part)
    return samples


def _defined(batch: Batch, analysis: Analysis) -> Mask:
    selected = batch.entries != LEFT_OUT
    flags = flag(analysis, batch.read({analysis.name: needed_for_flags([0])}, selected), 0)
    return np.asarray(selected & flags.tested & ~flags.undefined)


def _one_of_each_family(batch: Batch, among: Mask, turns: NDArray[Any]) -> Mask:
    row, item = np.nonzero(among)
    families = batch.families[0][row, item]
    order = np.argsort(families, kind="stable")
    starts = np.flatnonzero(np.diff(families[order], prepend=-1))
    sizes, first = np.diff(starts, append=len(order)), order[starts]
    picks = order[starts + (turns[row[first]] + batch.forms[item[first]]) % sizes]
    chosen = np.zeros_like(among)
    chosen[row[picks], item[picks]] = True
    return chosen


def uniformity(rising: Floats) -> tuple[Any, ...]:
    """Give _TEST_COLUMNS. The sides are told apart, as only too many small p-values do harm."""
    count = len(rising)
    above = float((np.arange(1, count + 1) / count - rising).max())
    below = float((rising - np.arange(count) / count).max())
    liberal, conservative = (float(smirnov(count, each)) for each in (above, below))
    verdict = "conservative" if conservative < _LEVEL_EACH_SIDE else "fits"
    verdict = "liberal" if liberal < _LEVEL_EACH_SIDE else verdict
    distance = max(above, below)
    return count, distance, min(1.0, 2 * min(liberal, conservative)), liberal, conservative, verdict


def _quantiles(rising: Floats) -> list[tuple[Any, ...]]:
    """The kth of n uniform values follows Beta(k, n + 1 - k)."""
    count = len(rising)
    spaced = np.geomspace(1, count, _POINTS), np.linspace(1, count, _POINTS)
    ranks = np.unique(np.concatenate(spaced).round().astype(np.intp))
    band = (betaincinv(ranks, count + 1 - ranks, each) for each in (0.025, 0.975))
    return as_rows([ranks / (count + 1), rising[ranks - 1], *band])
