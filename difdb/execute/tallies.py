"""Tallies: sums per condition, analysis or rule, and declared alpha; by kind, and by item."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from difdb.execute.scoring import Scorer, Scorers
from difdb.model.arrays import Floats, Integers, Mask
from difdb.model.dif_sources import Verdict
from difdb.model.results import Piece, Results, Wanted
from difdb.model.scoring import scored_apart
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.model.study import Analysis, Rule
from difdb.stats.flags import (
    Flags,
    analyses_behind,
    flag,
    needed_for_flags,
    tests_each_group,
    within,
)
from difdb.stats.item_groups import LEFT_OUT, ItemGroups
from difdb.stats.measures import count_failed, item_tests, rate
from difdb.store.chunks import read_chunks
from difdb.store.layouts import Layout
from difdb.store.results import store_pieces
from difdb.store.scored_items import ScoredRows, add_scored_rows
from difdb.store.stored_results import read_results, read_rows
from difdb.store.tables import TALLY_SUMS
from difdb.store.tallies import (
    ItemTallies,
    Tallies,
    TallyKey,
    add_item_tallies,
    add_tallies,
    clear_tallies,
)

_CONDITIONS_AT_ONCE = 200
# Effects are added as multiples of this, so that their sum is exact in any order.
_EFFECT_STEP = 2.0**-36


class Tally:
    """Sums on their way to the database."""

    def __init__(self, study: StoredStudy) -> None:
        self._study = study
        self.by_kind: Tallies = {}
        self.by_item: ItemTallies = {}
        self.scored: ScoredRows = {}

    def count(
        self,
        condition: StoredCondition,
        truth: Mapping[bool, Mask],
        sources: Iterable[Analysis | Rule],
        results: Mapping[str, Results],
        scorer: Scorer | None,
    ) -> None:
        """Add some replications of a condition.

        `truth` has the DIF of the tests by group under True, and of the others under False, with
        a row for each replication or one for all. A `scorer` has a truth for each of those others.
        """
        replications = len(next(iter(results.values())).present)
        kinds: dict[bool, ItemGroups] = {}
        for source in sources:
            per_group = tests_each_group(source, self._study.analyses)
            is_dif = truth[per_group]
            if per_group not in kinds:
                kinds[per_group] = ItemGroups(is_dif.astype(np.intp), 2, replications)
            groups, is_clear = kinds[per_group], None
            if scorer and not per_group:
                scored = scorer.score(source)
                is_dif, is_clear = scored.verdict == Verdict.DIF, scored.verdict != Verdict.UNCLEAR
                groups = ItemGroups(np.where(is_clear, is_dif, LEFT_OUT), 2, replications)
                done = np.all([results[x].present for x in analyses_behind([source])], axis=0)
                self.scored |= scorer.rows(source, scored, done)
            effects = None
            for alpha in self._study.alphas:
                flags = flag(source, results, alpha)
                if is_clear is not None:
                    flags = within(flags, is_clear)
                key = condition.id, self._study.analysis_id(source.name), alpha
                for kind, sums in enumerate(_sum_by_kind(flags, is_dif, groups)):
                    if sums.any():
                        kind_key = TallyKey(*key, bool(kind))
                        self.by_kind[kind_key] = self.by_kind.get(kind_key, 0) + sums
                effects = effects or _effects(results.get(source.name), flags.tested)
                quantities = flags.flagged, flags.tested, flags.undefined, *effects
                by_item = _sum_by_item(quantities, is_dif)
                if per_group:
                    by_item = by_item.reshape(len(by_item), -1, condition.item_total, 2).sum(axis=1)
                self.by_item[key] = self.by_item.get(key, 0) + by_item

    def store(self, connection: sa.Connection) -> None:
        add_tallies(connection, self.by_kind)
        add_item_tallies(connection, self.by_item)
        add_scored_rows(connection, self.scored)


def _sum_by_kind(flags: Flags, is_dif: Mask, groups: ItemGroups) -> Integers:
    """Give [is_dif, sum], in the order of TALLY_SUMS."""
    tests = item_tests(flags, is_dif, groups)
    flagged, count, flagged_squares, tests_squares, products = groups.add_up(rate(tests)).T
    sums = {
        "replications": np.full(2, np.count_nonzero(flags.succeeded)),
        "flagged": flagged,
        "tests": count,
        "undefined": groups.add_up(groups.count(flags.undefined))[:, 0],
        "failed": groups.add_up(count_failed(flags, groups))[:, 0],
        "flagged_squares": flagged_squares,
        "tests_squares": tests_squares,
        "products": products,
    }
    return np.array([sums[name] for name in TALLY_SUMS], np.int64).T


def _effects(results: Results | None, tested: Mask) -> tuple[Mask, Floats]:
    """Where an effect is known, and its value there. A rule has no results of its own."""
    effect = results.values.get("effect", np.nan) if results else np.nan
    known = tested & ~np.isnan(effect)
    return known, np.where(known, np.rint(effect / _EFFECT_STEP) * _EFFECT_STEP, 0)


def _sum_by_item(quantities: Sequence[NDArray[Any]], is_dif: Mask) -> Floats:
    if len(is_dif) == 1:
        totals = np.array([each.sum(axis=0) for each in quantities])
        return np.asarray(totals[..., None] * (is_dif.T == [False, True]))
    return np.array(
        [[each.sum(axis=0, where=kind) for each in quantities] for kind in (~is_dif, is_dif)]
    ).transpose(1, 2, 0)


def store_and_tally(
    connection: sa.Connection, study: StoredStudy, pieces: Sequence[Piece], run_id: int = 0
) -> list[Piece]:
    """Store what is new in these pieces, with its tallies, and give that much of them."""
    fresh = store_pieces(connection, study, pieces, run_id)
    tally = Tally(study)
    scorers = Scorers(connection, study, (study.conditions[x.condition_key] for x in fresh))
    for piece in fresh:
        condition = study.conditions[piece.condition_key]
        analyses = [each for each in study.analyses if each.name in piece.results]
        truth = {False: piece.is_dif, True: piece.group_dif.reshape(len(piece.group_dif), -1)}
        scorer = scorers.of(condition, piece.replications, piece.redrawn_tests)
        tally.count(condition, truth, analyses, piece.results, scorer)
        for rule in study.rules:
            if completed := _completed_members(connection, study, condition, piece, rule):
                tally.count(condition, truth, [rule], completed, scorer)
    tally.store(connection)
    return fresh


def _completed_members(
    connection: sa.Connection,
    study: StoredStudy,
    condition: StoredCondition,
    piece: Piece,
    rule: Rule,
) -> dict[str, Results]:
    """A rule's members, where this piece adds to them: the last member to arrive tallies it."""
    members = {name: piece.results[name] for name in rule.members if name in piece.results}
    added = np.any([each.present for each in members.values()], axis=0)
    if not added.any():
        return {}
    earlier = [
        name for name in rule.members if name not in members or not members[name].present.all()
    ]
    if earlier:
        wanted = needed_for_flags(study.alphas)
        members |= read_results(connection, study, condition, piece.replications, earlier, wanted)
    return {name: replace(each, present=each.present & added) for name, each in members.items()}


def count_again(
    connection: sa.Connection, study: StoredStudy, conditions: Sequence[StoredCondition]
) -> Iterator[tuple[Sequence[StoredCondition], Tally]]:
    """Work the tallies out from the stored statistics, for a few conditions at a time."""
    sources: list[Analysis | Rule] = [*study.analyses, *study.rules]
    names = analyses_behind(sources)
    wanted = Wanted((*needed_for_flags(study.alphas).values, "effect"))
    layout = Layout.of_tests([each.per_group for each in study.analyses])
    has_many_rows = any(not each.test_id for each in scored_apart(study, conditions))
    step = 1 if has_many_rows else _CONDITIONS_AT_ONCE
    for start in range(0, len(conditions), step):
        some, tally = conditions[start : start + step], Tally(study)
        scorers = Scorers(connection, study, some)
        for chunk in read_chunks(connection, some, len(names), layout=layout):
            results = read_rows(connection, study, chunk.rows, dict.fromkeys(names, wanted))
            starts = np.flatnonzero(np.diff(chunk.conditions, prepend=-1)).tolist()
            for rows in map(slice, starts, [*starts[1:], len(chunk.conditions)]):
                own = {name: each.rows(rows) for name, each in results.items()}
                is_dif = chunk.items["is_dif"][np.unique(chunk.tests[rows])]
                truth = {x: is_dif[:, chunk.columns_of(per_group=x)] for x in (False, True)}
                condition = some[chunk.conditions[rows.start]]
                scorer = scorers.of(condition, chunk.rows.numbers[rows])
                tally.count(condition, truth, sources, own, scorer)
        yield some, tally


def rebuild_tallies(
    connection: sa.Connection, study: StoredStudy, conditions: Sequence[StoredCondition]
) -> None:
    """Replace the tallies of some conditions of a held study."""
    clear_tallies(connection, [condition.id for condition in conditions])
    for _, tally in count_again(connection, study, conditions):
        tally.store(connection)
