"""Sums that need no scan of results: the tallies, and the rates of imported studies."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Floats
from difdb.model.stored import Part
from difdb.stats.flags import PLAIN
from difdb.stats.item_groups import LEFT_OUT
from difdb.store.external import read_external_rates
from difdb.store.numbers import places_among
from difdb.store.tables import TALLY_SUMS
from difdb.store.tallies import read_tallies
from difdb.summarize.questions import Question
from difdb.summarize.scan import GroupSums
from difdb.summarize.selection import KINDS

COUNTS = ("flagged", "tests", "undefined", "failed")

_RATIO = [
    TALLY_SUMS.index(name)
    for name in ("flagged", "tests", "flagged_squares", "tests_squares", "products")
]


def is_tallied(question: Question) -> bool:
    study, selection = question.study, question.selection
    if question.criteria != PLAIN or selection.item_columns or selection.measure or study.citation:
        return False
    if any(each.cut_at for each in study.conditions.values()):  # tallies count every replication
        return False
    return all(
        alpha in (*study.alphas, None) and Part("analysis", source.name) in study.ids
        for source, alpha, _ in question.procedures
    )


def tallied_sums(connection: sa.Connection, questions: Sequence[Question]) -> list[GroupSums]:
    """One query serves all the questions, which differ only in their studies and procedures."""
    if not questions:
        return []
    places: dict[tuple[float, float], tuple[int, int]] = {}
    for number, question in enumerate(questions):
        study = question.study
        for index, (source, alpha, _) in enumerate(question.procedures):
            # A method without a p-value is tallied alike under every alpha.
            places[study.analysis_id(source.name), alpha or study.alphas[0]] = number, index
    kinds = [kind for kind in (True, False) if questions[0].selection.wants_kind(kind)]
    ids = [np.array([each.id for each in x.conditions], np.int64) for x in questions]
    analysis_ids, alphas = (set(each) for each in zip(*places, strict=True))
    read = read_tallies(connection, set(np.concatenate(ids).tolist()), analysis_ids, alphas, kinds)
    found = [places.get(key, (len(questions), 0)) for key in zip(*read[:2].tolist(), strict=True)]
    numbers, procedures = np.array(found, np.intp).reshape(-1, 2).T
    ends = np.bincount(numbers, minlength=len(questions)).cumsum()
    answers = []
    for question, own, rows in zip(questions, ids, np.split(numbers.argsort(), ends), strict=False):
        sums: Floats = np.zeros((len(own), len(kinds), len(question.procedures), len(TALLY_SUMS)))
        if len(own):
            conditions = places_among(own, read[2, rows].astype(np.int64))
            is_asked = own[conditions] == read[2, rows]
            rows, conditions = rows[is_asked], conditions[is_asked]
            kind = (read[3, rows] == 0) * (len(kinds) - 1)
            sums[conditions, kind, procedures[rows]] = read[4:, rows].T
        sums = sums.reshape(len(own) * len(kinds), len(question.procedures), len(TALLY_SUMS))
        figures = {x: sums[:, :, TALLY_SUMS.index(x), None] for x in ("replications", *COUNTS)}
        figures["rate"] = sums[:, :, _RATIO]
        keys = [(KINDS[kind],) for kind in kinds] * len(own)
        answers.append(GroupSums(np.arange(len(own)).repeat(len(kinds)), keys, figures))
    return answers


def imported_sums(connection: sa.Connection, question: Question) -> GroupSums:
    """Give the sums over replications that have the imported rates and their variances."""
    rates = read_external_rates(connection, question.study)
    for unknown in question.selection.item_columns:
        rates.setdefault(unknown, np.full(len(rates["rate"]), None))
    procedures = np.full(len(rates["rate"]), LEFT_OUT)
    for index, (source, alpha, _) in enumerate(question.procedures):
        at_alpha = rates["alpha"] == alpha if alpha else np.isnan(rates["alpha"])
        procedures[at_alpha & (rates["analysis_id"] == question.study.analysis_id(source.name))] = (
            index
        )
    indices = {condition.id: index for index, condition in enumerate(question.conditions)}
    conditions = np.array([indices.get(each, LEFT_OUT) for each in rates["condition_id"].tolist()])
    [codes], keys = question.selection.group_items({x: each[None] for x, each in rates.items()})
    kept = (procedures != LEFT_OUT) & (conditions != LEFT_OUT) & (codes != LEFT_OUT)
    pairs, groups = np.unique(conditions[kept] * len(keys) + codes[kept], return_inverse=True)

    def add_up(values: Floats, how: np.ufunc = np.add) -> Floats:
        sums = np.zeros((len(pairs), len(question.procedures), 1))
        how.at(sums, (groups, procedures[kept], 0 * groups), values[kept])
        return sums

    replications = add_up(rates["replications"], np.maximum)
    x, n = add_up(rates["rate"] * rates["tests"]), add_up(rates["tests"])
    variance_of_x, count = add_up(rates["variance"] * rates["tests"] ** 2), replications.clip(1)
    xx = x * x / count + variance_of_x * (count - 1) / count
    figures = {
        "replications": replications,
        "rate": np.concatenate([x, n, xx, n * n / count, x * n / count], axis=2),
        "flagged": x.round(),
        "tests": n,
        **dict.fromkeys(("undefined", "failed"), 0 * n),
    }
    return GroupSums(pairs // max(len(keys), 1), [keys[x % len(keys)] for x in pairs], figures)
