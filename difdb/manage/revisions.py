"""A study as an earlier revision of its design had it."""

import logging
from dataclasses import replace

import sqlalchemy as sa

from difdb.errors import InputError
from difdb.manage.importing import refuse_if_imported
from difdb.model.history import HistoryEntry
from difdb.model.stored import Part, StoredStudy, parts_of, wanted_replications
from difdb.model.study import Factor
from difdb.store.conditions import read_populations
from difdb.store.history import read_history
from difdb.store.tallies import read_progress


def find_revision(connection: sa.Connection, study: StoredStudy, number: int) -> HistoryEntry:
    """Revisions count a study's registrations from 1, in the order of its history."""
    revisions = [each for each in read_history(connection, study.id) if each.is_registration]
    if type(number) is not int or not 1 <= number <= len(revisions):
        raise InputError(
            f"--revision is {number!r}, and {study.name!r} has the revisions 1 to "
            f"{len(revisions)}. `difdb show {study.name} --history` lists them."
        )
    return revisions[number - 1]


def as_of_revision(connection: sa.Connection, study: StoredStudy, number: int) -> StoredStudy:
    """Only the cells, analyses, alphas and replications that a revision had."""
    from difdb.design.loading import asked_by  # slow to import

    refuse_if_imported(study, "earlier revisions")
    entry = find_revision(connection, study, number)
    later = [each for each in read_history(connection, study.id) if entry.token in each.earlier]
    asked = asked_by(entry.document, read_populations(connection, study.id))
    wanted, known = wanted_replications(asked), parts_of(study)
    is_stored = all(cell or part in known for part, cell in asked.items())
    is_stored &= wanted.keys() <= study.conditions.keys()
    if not is_stored or any(each.changes.startswith("replaces") for each in later):
        raise InputError(
            f"Of revision {number} of {study.name!r} only the design is left: it was replaced "
            "before it was run, or the study was deleted since. "
            f"`difdb show {study.name} --revision {number} --design` prints it."
        )

    def of_kind(kind: str) -> list[Part]:
        return [part for part in asked if part.kind == kind]

    places = {part: place for place, part in enumerate(asked)}
    factors = []
    for factor in (known[part] for part in of_kind("factor")):
        levels = {places.get(Part("level", (factor.name, x.label))): x for x in factor.levels}
        factors.append(Factor(factor.name, tuple(levels[x] for x in sorted(filter(None, levels)))))
    named = [known[part] for part in of_kind("analysis")]
    for name in sorted({name for each in later for name in each.recomputed}):
        if Part("analysis", name) in asked:
            logging.getLogger("difdb").warning(
                "%s was recomputed after revision %d, so its results are the new ones.",
                name,
                number,
            )

    outgrown = set()
    last = {key: max(count, entry.surplus.get(key, 0)) for key, count in wanted.items()}
    for (condition_id, _), progress in read_progress(connection, study).items():
        key = study.conditions_by_id[condition_id].key
        if key in last and (progress.stored > last[key] or progress.has_gaps):
            outgrown.add(key)
    conditions = {
        key: replace(x, replications=wanted[key], cut_at=last[key] if key in outgrown else None)
        for key, x in study.conditions.items()
        if key in wanted
    }
    return replace(
        study,
        alphas=tuple(known[part] for part in of_kind("alpha")),
        factors=tuple(factors),
        cells=tuple(cell for cell in asked.values() if cell),
        conditions=conditions,
        analyses=tuple(each for each in named if each in study.analyses),
        rules=tuple(each for each in named if each in study.rules),
        retired=frozenset(),
    )
