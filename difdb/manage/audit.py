"""Checking a stored study: its references, its caches, its design and the results themselves."""

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from difdb.design.loading import load_stored_design
from difdb.errors import DifdbError
from difdb.execute.compute import Task, compute_task
from difdb.execute.executors import Workers
from difdb.execute.ledger import can_compute
from difdb.execute.levels import with_levels
from difdb.execute.tallies import count_again
from difdb.manage.agreement import compare_results
from difdb.manage.conflicts import item_differences
from difdb.model.items import DIFFERENCES, ItemSets, split_tests
from difdb.model.results import Piece, rows_per_item
from difdb.model.stored import StoredCondition, StoredStudy
from difdb.model.study import Condition
from difdb.store.conditions import ConditionReader, read_populations
from difdb.store.database import Database
from difdb.store.integrity import broken_references
from difdb.store.items import read_fixed_tests, read_item_columns
from difdb.store.pieces import PieceRequest, read_pieces
from difdb.store.replications import StoredReplications, chunk_replications
from difdb.store.scored_items import read_scored_rows
from difdb.store.studies import read_document, refresh_study
from difdb.store.tables import ITEM_SUMS, TALLY_SUMS
from difdb.store.tallies import (
    Progress,
    TallyKey,
    count_outcomes,
    read_item_tallies,
    read_progress,
    read_tallies,
)


class Mismatch(NamedTuple):
    check: str
    condition_id: int
    replication: int | None
    analysis: str | None
    item: str | None
    detail: str

    def __str__(self) -> str:
        place = zip(("condition", "replication", "analysis", "item"), self[1:-1], strict=True)
        return f"{', '.join(f'{name} {value}' for name, value in place if value)}: {self.detail}"


def check_references(connection: sa.Connection, study: StoredStudy) -> Iterator[Mismatch]:
    for condition_id, replication, analysis_id, fault in broken_references(connection, study):
        yield Mismatch(
            "reference", condition_id, replication, _name(study, analysis_id), None, fault
        )


def _name(study: StoredStudy, analysis_id: int | None) -> str | None:
    for part, each in study.ids.items():
        if part.kind == "analysis" and each == analysis_id:
            return str(part.key)
    return None


def check_caches(connection: sa.Connection, study: StoredStudy) -> Iterator[Mismatch]:
    """Compare progress and tallies with the results that they count."""
    cached = read_progress(connection, study)
    counted = count_outcomes(connection, study.conditions_by_id)
    for pair in sorted(cached.keys() | counted.keys()):
        if detail := _compare_progress(cached.get(pair, Progress()), counted.get(pair, Progress())):
            yield Mismatch("progress", pair[0], None, _name(study, pair[1]), None, detail)
    analysis_ids = [each for part, each in study.ids.items() if part.kind == "analysis"]
    for conditions, true in count_again(connection, study, list(study.conditions.values())):
        ids = [each.id for each in conditions]
        read = read_tallies(connection, ids, analysis_ids, study.alphas, (False, True))
        by_kind = {}
        for analysis_id, alpha, condition_id, is_dif, *sums in read.T.tolist():
            by_kind[TallyKey(int(condition_id), int(analysis_id), alpha, bool(is_dif))] = sums
        by_item = read_item_tallies(connection, conditions)
        yield from _compare_tallies(study, TALLY_SUMS, by_kind, true.by_kind)
        yield from _compare_tallies(study, ITEM_SUMS, by_item, true.by_item)
        scored = read_scored_rows(connection, ids)
        for key in sorted({key for key, _ in scored.items() ^ true.scored.items()})[:1]:
            detail = f"the true DIF at position {key[3]} is not what the design gives this analysis"
            yield Mismatch("tally", key[0], None, _name(study, key[1]), None, detail)


def _compare_progress(cached: Progress, counted: Progress) -> str | None:
    if cached.stored != counted.stored:
        return f"{cached.stored} replications are counted, and {counted.stored} are stored"
    for name, ours, true in zip(Progress._fields, cached, counted, strict=True):
        if ours != true:
            return f"{name} is counted as {ours:.12g}, but the results give {true:.12g}"
    return None


def _compare_tallies(
    study: StoredStudy, names: Sequence[str], cached: Mapping[Any, Any], counted: Mapping[Any, Any]
) -> Iterator[Mismatch]:
    for key in sorted(cached.keys() | counted.keys()):
        sums, true = np.broadcast_arrays(cached.get(key, 0), counted.get(key, 0))
        for place in map(tuple, np.argwhere(np.abs(sums - true) > 1e-12 * np.abs(true))[:1]):
            among = (
                f"at position {place[1] + 1}"
                if place[1:]
                else f"among {'DIF' if key.is_dif else 'other'} items"
            )
            detail = (
                f"{names[place[0]]} {among}, alpha {key[2]}: tallied {sums[place]:.12g}, "
                f"but the statistics give {true[place]:.12g}"
            )
            yield Mismatch("tally", key[0], None, _name(study, key[1]), None, detail)


def check_design(connection: sa.Connection, study: StoredStudy) -> Iterator[Mismatch]:
    """Compare the stored tests, true DIF included, with those that the stored design gives."""
    document = read_document(connection, study.id)
    design = load_stored_design(document, read_populations(connection, study.id))
    # Many conditions may share a test, which is compared for the first of them.
    pairs: dict[tuple[ItemSets, int], tuple[int, Condition]] = {}
    for declared in design.conditions:
        if (place := study.conditions.get(declared.key)) is None:
            yield Mismatch("design", 0, None, None, None, f"condition {declared.key} is missing")
        elif declared.test and place.test_id:
            pairs.setdefault((declared.test, place.test_id), (place.id, declared))
    shapes = {key[1]: (each.item_total, len(each.groups)) for key, (_, each) in pairs.items()}
    stored = read_fixed_tests(connection, shapes)
    for (test, test_id), (condition_id, declared) in pairs.items():
        groups = [group.name for group in declared.groups]
        for each in islice(item_differences(test, stored[test_id], groups), 3):
            yield Mismatch("design", condition_id, None, None, None, f"design -> stored: {each}")
        for item, detail in islice(_wrong_summaries(connection, test, test_id), 3):
            yield Mismatch("design", condition_id, None, None, item, detail)


def _wrong_summaries(
    connection: sa.Connection, test: ItemSets, test_id: int
) -> Iterator[tuple[str, str]]:
    """Questions read an item's own row, which repeats the DIF of one group or contrast."""
    truth = test.truth.beside(test.along.truth) if test.along else test.truth
    is_dif = truth.dif_type[0] > 0
    if not is_dif.any():
        return
    for name, [stored] in read_item_columns(connection, [test_id], DIFFERENCES).items():
        same = np.isclose(getattr(truth, name)[0], stored, rtol=0, atol=1.5e-9, equal_nan=True)
        for item in np.flatnonzero(is_dif.any(axis=0) & ~(same & is_dif).any(axis=0)):
            yield test.names[item], f"{name} is stored as {stored[item]:g}, unlike the design's"


def choose_replications(
    connection: sa.Connection, study: StoredStudy, sample: int | None
) -> list[tuple[StoredCondition, StoredReplications]]:
    """All stored replications, or a fresh random sample that is spread over the conditions."""
    conditions = list(study.conditions.values())
    random.shuffle(conditions)
    chosen, left = [], sample
    for index, condition in enumerate(conditions):
        if left == 0:
            break
        per_item = rows_per_item(study.analyses, condition.facts["group_count"])
        chunks = list(chunk_replications(connection, condition, per_item))
        if left:
            chunks = _sample(chunks, ceil(left / (len(conditions) - index)))
            left -= sum(len(chunk.numbers) for chunk in chunks)
        chosen += [(condition, chunk) for chunk in chunks if len(chunk.numbers)]
    return chosen


def _sample(chunks: Sequence[StoredReplications], count: int) -> list[StoredReplications]:
    numbers = [number for chunk in chunks for number in chunk.numbers.tolist()]
    picked = random.sample(numbers, min(len(numbers), count))
    sampled = []
    for chunk in chunks:
        is_picked = np.isin(chunk.numbers, picked)
        sampled.append(StoredReplications(*(array[is_picked] for array in vars(chunk).values())))
    return sampled


def check_results(
    database: Database,
    study: StoredStudy,
    chosen: list[tuple[StoredCondition, StoredReplications]],
    workers: Workers,
) -> Iterator[Mismatch]:
    """Generate and analyse the chosen replications again, and compare."""
    reader = ConditionReader()
    analyses = tuple(filter(can_compute, study.analyses))
    step = 2 * workers.count()
    for start in range(0, len(chosen), step):
        window = chosen[start : start + step]
        with database.reading() as connection:
            _require_same_analyses(refresh_study(connection, study), study)
            conditions = reader.read(connection, {condition.id for condition, _ in window})
            futures = [
                workers.executor.submit(
                    compute_task,
                    with_levels(study, Task(conditions[each.id], chunk.numbers.tolist(), analyses)),
                )
                for each, chunk in window
            ]
            requests = [
                PieceRequest(each, chunk, conditions[each.id].test) for each, chunk in window
            ]
            pieces = read_pieces(connection, study, requests)
        for (place, _), stored, future in zip(window, pieces, futures, strict=True):
            yield from _compare_pieces(place.id, conditions[place.id], stored, future.result())


def _require_same_analyses(now: StoredStudy, before: StoredStudy) -> None:
    for key, analysis in before.analyses_by_id.items():
        if now.analyses_by_id.get(key) != analysis:
            raise DifdbError(f"{analysis.name!r} was replaced during the audit. Verify it again.")


def _compare_pieces(
    condition_id: int, condition: Condition, stored: Piece, fresh: Piece
) -> Iterator[Mismatch]:
    numbers = stored.replications.tolist()
    for row in np.flatnonzero(stored.checksums != fresh.checksums).tolist():
        detail = "the responses do not regenerate to the stored checksum"
        yield Mismatch("checksum", condition_id, numbers[row], None, None, detail)
    if stored.redrawn_tests and fresh.redrawn_tests:
        groups = [group.name for group in condition.groups]
        tests = split_tests(stored.redrawn_tests), split_tests(fresh.redrawn_tests)
        for number, old, new in zip(numbers, *tests, strict=True):
            for each in islice(item_differences(old, new, groups), 1):
                yield Mismatch(
                    "items", condition_id, number, None, None, f"stored -> redrawn: {each}"
                )
    test = condition.test or stored.redrawn_tests
    assert test
    for name, results in fresh.results.items():
        for row, position, detail in compare_results(stored.results[name], results):
            item = None if position is None else test.names[position]
            yield Mismatch("statistic", condition_id, numbers[row], name, item, detail)
