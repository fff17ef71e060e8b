"""Tallies: sums per condition, analysis or rule, declared alpha and kind of item."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from difdb.records.results import Piece, Results
from difdb.records.stored import StoredCondition, StoredStudy
from difdb.records.study import Analysis, Rule
from difdb.store.counts import Tallies, TallyKey, add_tallies, clear_tallies
from difdb.store.results import store_pieces
from difdb.store.scans import read_results
from difdb.summarize.counting import Grouping
from difdb.summarize.flags import Mask, analyses_behind, flag, needed_for_flags
from difdb.summarize.scanning import scan


def store_and_tally(
    connection: sa.Connection, study: StoredStudy, pieces: Sequence[Piece], run_id: int = 0
) -> list[Piece]:
    """Store what is new in these pieces, with its tallies, and give that much of them."""
    fresh = store_pieces(connection, study, pieces, run_id)
    tallies: Tallies = {}
    for piece in fresh:
        condition = study.conditions[piece.condition_key]
        analyses = [each for each in study.analyses if each.name in piece.results]
        _add(tallies, study, condition, piece.is_dif, analyses, piece.results)
        for rule in study.rules:
            if completed := _completed_members(connection, study, condition, piece, rule):
                _add(tallies, study, condition, piece.is_dif, [rule], completed)
    add_tallies(connection, tallies)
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


def count_tallies(
    connection: sa.Connection, study: StoredStudy, conditions: Iterable[StoredCondition]
) -> Tallies:
    """Work the tallies out anew from the stored statistics."""
    measures: list[Analysis | Rule] = [*study.analyses, *study.rules]
    names, wanted = analyses_behind(measures), needed_for_flags(study.alphas)
    tallies: Tallies = {}
    for condition in conditions:
        for chunk in scan(connection, study, condition, names, wanted):
            _add(tallies, study, condition, chunk.items["is_dif"], measures, chunk.results)
    return tallies


def rebuild_tallies(
    connection: sa.Connection, study: StoredStudy, conditions: Sequence[StoredCondition]
) -> None:
    """Replace the tallies of some conditions of a held study."""
    clear_tallies(connection, [condition.id for condition in conditions])
    add_tallies(connection, count_tallies(connection, study, conditions))


def _add(
    tallies: Tallies,
    study: StoredStudy,
    condition: StoredCondition,
    is_dif: Mask,
    measures: Iterable[Analysis | Rule],
    results: Mapping[str, Results],
) -> None:
    if not results:
        return
    grouping = Grouping(is_dif.astype(np.intp), 2, len(next(iter(results.values())).present))
    for measure in measures:
        for alpha in study.alphas:
            for kind, sums in enumerate(grouping.count(flag(measure, results, alpha))):
                if sums.any():
                    key = TallyKey(condition.id, study.analysis_id(measure.name), alpha, bool(kind))
                    tallies[key] = tallies.get(key, 0) + sums
