"""What a reader of an answer must be told: what its rows average over, and what is left out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import sqlalchemy as sa

from difdb.model.arrays import Floats, Mask
from difdb.model.choices import Weight
from difdb.model.stored import StoredCondition, StoredStudy, count_of, describe_labels
from difdb.model.study import Analysis
from difdb.stats.flags import analyses_behind
from difdb.store.holdings import (
    conditions_with_gaps,
    studies_with_failures,
)
from difdb.store.queue import count_pending_by_study
from difdb.store.scored_items import read_unclear
from difdb.store.tallies import Pair, Progress, read_progress_by_study
from difdb.summarize.answer_rows import AnswerRows
from difdb.summarize.questions import Question
from difdb.summarize.selection import Key

TYPICAL_VARIANCES = (
    "the conditions' Monte Carlo variances go with their values so closely that weighing by them "
    "would bias the estimate, so the number of tests stands in for them."
)
NO_TESTS = "has no tests of items that match."

_ROWS_NAMED = 8
_STUDIES_NAMED = 3
_MOST_NOTES = 40


def fold_notes(notes: Iterable[tuple[str, str]]) -> list[str]:
    """Of pairs of a study and a note, say once what holds alike for more than a few studies."""
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for study, note in notes:
        wording = note.removeprefix(study).replace(f" {study}`", "`")
        alike[wording][study] = note
    folded: list[str] = []
    for own in alike.values():
        if len(own) <= _STUDIES_NAMED:
            folded += dict.fromkeys(own.values())
        else:
            first, *others = own
            folded.append(f"{own[first]} The same holds for {list_studies(others)}.")
    return at_most_a_screenful(folded)


def at_most_a_screenful(notes: list[str]) -> list[str]:
    if len(notes) <= _MOST_NOTES:
        return notes
    rest = f"{len(notes) - _MOST_NOTES:,} more notes are not shown. Name fewer studies for them."
    return [*notes[:_MOST_NOTES], rest]


def list_studies(names: Sequence[str], most: int = _STUDIES_NAMED) -> str:
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more studies"


def left_out_notes(
    connection: sa.Connection,
    questions: Sequence[Question],
    answered: Collection[str],
    *,
    on_dropping: bool = True,
) -> list[str]:
    """Name what has no part in an answer. `answered` has the studies that have one.

    A caller that reads the shares of persons dropped has those notes, and needs none `on_dropping`.
    """
    asked = [each for each in questions if each.procedures and each.conditions]
    studies, answered = [each.study for each in asked], set(answered)
    pending, failing = (
        count_pending_by_study(connection),
        studies_with_failures(connection, studies),
    )
    with_holes = {x.id: x for x in studies if x.id in pending or x.id in failing or x.retired}
    progress = read_progress_by_study(connection, list(with_holes.values()))
    notes = [(question.study.name, note) for question in questions for note in question.notes]
    dropped = read_dropped_shares(connection, asked) if on_dropping else [({}, [])] * len(asked)
    for question, (_, of_persons) in zip(asked, dropped, strict=True):
        study, own = question.study, _unclear_notes(connection, question)
        if study.id in with_holes:
            missing = sum(pending.get(study.id, {}).values())
            own += _completeness_notes(question, missing, progress[study.id])
        if study.citation and study.name in answered:
            source = study.citation.removesuffix(".")
            own.append(f"{study.name} is external: its rates are imported from {source}.")
        notes += [(study.name, note) for note in own + of_persons]
    for question in questions:
        name = question.study.name
        if name in answered or question.notes:
            continue
        if question.study.citation:
            notes.append((name, f"{name} is left out, as none of its imported rates answers this."))
        elif _may_only_estimate(question):
            notes.append((name, f"{name} {NO_TESTS} `difdb estimates {name}` gives its estimates."))
        elif answered:
            notes.append((name, f"{name} has no results that match, and is left out."))
    if not answered and not notes:
        return ["No results match."]
    return fold_notes(notes)


def _may_only_estimate(question: Question) -> bool:
    """Built-in methods all test items, and one's own need not."""
    from difdb.methods.registry import is_built_in

    sources = [each.source for each in question.procedures]
    if question.estimate or not sources or not question.conditions:
        return False
    return all(
        isinstance(each, Analysis) and each.estimates and not is_built_in(each.method)
        for each in sources
    )


def averaging_notes(questions: Sequence[Question], weight: Weight | None) -> list[str]:
    """Name the factors whose levels the rows mix. A weight of None is told elsewhere."""
    unit = {"tests": "test", "studies": "of its conditions"}.get(weight or "", "condition")
    weighing = f", with the same weight for each {unit}" if weight else ""
    notes = []
    for question in questions:
        if factors := question.selection.mixed_factors(question.study):
            name = question.study.name
            notes.append((name, f"{name}: rows average over {', '.join(factors)}{weighing}."))
    return fold_notes(notes)


def _unclear_notes(connection: sa.Connection, question: Question) -> list[str]:
    """Tell of the items that are of neither kind for an analysis."""
    if question.keeps_unclear or not question.scorings:
        return []
    study = question.study
    names = analyses_behind(
        x.source for x in question.procedures if x.source.name in question.scorings
    )
    ids = [study.analysis_id(name) for name in names]
    places = defaultdict(list)
    for condition, analysis in read_unclear(connection, [x.id for x in question.conditions], ids):
        places[study.analyses_by_id[analysis].name].append(study.conditions_by_id[condition])
    return [
        f"{study.name}: for {name}, items are left out in {_some_of(study, conditions)}. They "
        "depend on something that may go with what it tests, so a flag is neither right nor false. "
        "`difdb export` has their results."
        for name, conditions in places.items()
    ]


def _some_of(study: StoredStudy, conditions: Collection[StoredCondition]) -> str:
    first = study.describe(min(conditions, key=lambda condition: condition.id))
    if len(conditions) == 1:
        return first
    return f"{count_of(len(conditions), 'condition')}, such as {first}"


def untested_notes(rows: AnswerRows, untested: Mask, subject: str = "") -> list[str]:
    """Tell of the parts of rows in which every test is undefined, for each study and analysis."""
    places = defaultdict(set)
    for part in np.flatnonzero(untested).tolist():
        study, condition, label = rows.source_of(part)
        places[study, subject or label].add(condition)
    notes = []
    for (study, label), conditions in places.items():
        where = _some_of(study, conditions)
        notes.append(
            f"{study.name}: {label} gave no statistic for any test of a row's items in {where}. "
            "A row leaves such conditions out."
        )
    return at_most_a_screenful(notes)


def percent_done(stored: int, pending: int) -> float:
    """Rounded down, so that only a finished study shows 100."""
    return 1000 * stored // (stored + pending) / 10 if pending else 100.0


def unfinished_notes(name: str, stored: int, pending: int) -> list[str]:
    """One note, or none if nothing is pending."""
    percent = percent_done(stored, pending)
    return [f"{name} is {percent:g}% done; `difdb run {name}` does the rest."] if pending else []


def _completeness_notes(
    question: Question, pending: int, progress: Mapping[Pair, Progress]
) -> list[str]:
    study, conditions = question.study, question.conditions
    stored = sum(each.stored for each in progress.values())
    notes = unfinished_notes(study.name, stored, pending)
    if not stored:
        return notes
    names = analyses_behind(procedure.source for procedure in question.procedures)
    totals = Counter(key for keys in conditions.values() for key in keys)
    lacking: dict[tuple[Key, int], list[str]] = {}
    for name in names:
        analysis_id = study.analysis_id(name)
        empty = Counter(
            key
            for condition, keys in conditions.items()
            if not progress.get((condition.id, analysis_id), Progress()).done
            for key in keys
        )
        for key, count in empty.items():
            lacking.setdefault((key, count), []).append(name)
        own = [progress.get((condition.id, analysis_id), Progress()) for condition in conditions]
        if failed := sum(each.failed for each in own):
            notes.append(
                f"{study.name}: {name} raised an error in {failed:,} of "
                f"{sum(each.stored for each in own):,} replications, which are left out."
            )
    for (key, count), lacking_names in list(lacking.items())[:_ROWS_NAMED]:
        labels = dict(zip(question.selection.cell_by, map(str, key), strict=True))
        rows = f"Rows with {describe_labels(labels)}" if labels else "All rows"
        notes.append(
            f"{rows} lack {count} of their {totals[key]} conditions ({', '.join(lacking_names)})."
        )
    if len(lacking) > _ROWS_NAMED:
        notes.append(f"{len(lacking) - _ROWS_NAMED} more groups of rows lack conditions.")
    return notes


def read_dropped_shares(
    connection: sa.Connection, questions: Sequence[Question]
) -> list[tuple[dict[str, Floats], list[str]]]:
    """For each question, [condition] by label of analysis (NaN where unknown), and notes."""
    studies = [question.study for question in questions]
    with_gaps = conditions_with_gaps(connection, studies)
    dropping = [x for x in studies if with_gaps and not with_gaps.isdisjoint(x.conditions_by_id)]
    progress = read_progress_by_study(connection, dropping)
    return [_dropped_shares(x, with_gaps, progress[x.study.id]) for x in questions]


def _dropped_shares(
    question: Question, with_gaps: Collection[int], progress: Mapping[Pair, Progress]
) -> tuple[dict[str, Floats], list[str]]:
    study = question.study
    analyses = {x.label: x.source for x in question.procedures if isinstance(x.source, Analysis)}
    shares, notes = {}, []
    for label, analysis in analyses.items():
        shares[label] = own = np.zeros(len(question.conditions))
        uncounted = 0
        for index, condition in enumerate(question.conditions if progress else ()):
            stored = progress.get((condition.id, study.analysis_id(analysis.name)), Progress())
            if stored.dropped_count:
                own[index] = stored.dropped_sum / stored.dropped_count
            could_drop = condition.id in with_gaps and analysis.options.get("missing") == "exclude"
            if could_drop and stored.dropped_count < stored.done:
                uncounted += stored.done - stored.dropped_count
                if not stored.dropped_count:
                    own[index] = np.nan
        if progress and (own > 0).any():
            notes.append(
                f"{study.name}: {label} dropped persons with missing responses, up to "
                f"{np.nanmax(own):.1%} in a condition."
            )
        if uncounted:
            notes.append(
                f"{study.name}: how many persons {label} dropped for missing responses is not "
                f"known for {uncounted:,} replications, which an earlier release stored."
            )
    return shares, notes
