"""Which data a study draws.

Its streams are seeded by its seed and its seed name, which is the name that it was first registered
under. A rename leaves both alone, and no two studies of one database have the same pair.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import count

import sqlalchemy as sa

from difdb.errors import ConflictError
from difdb.model.documents import with_names
from difdb.model.stored import StoredStudy
from difdb.model.study import Study
from difdb.store.log import deleted_seeds
from difdb.store.studies import read_seeds

Seeds = dict[tuple[str, int], str]
"""The names of studies, by their seed name and seed."""


def with_own_data(
    connection: sa.Connection, stored: StoredStudy | None, design: Study
) -> tuple[Study, list[str]]:
    """Give a design the seed name of the stored study, or else one that no other study has.

    Also gives a note if the name of a study that was renamed is used again.
    """
    others = {key: name for key, name in read_seeds(connection).items() if name != design.name}
    if design.seed_name:
        _check_stated_seed_name(stored, design, others)
        return _seeded(design, design.seed_name), []
    seed_name = (stored and stored.seed_name) or design.name
    if stored and (stored.seed_name, stored.seed) == (seed_name, design.seed):
        return _seeded(design, seed_name), []
    notes = []
    if other := others.get((seed_name, design.seed)):
        notes.append(
            f"A study of this name was renamed to {other!r}, so this is another one, with data of "
            f'its own. To amend that one, write name = "{other}" in the design.'
        )
    # A deleted study may come back. Registered anew under its last name, it gets its data again.
    restorable = [key for key, name in deleted_seeds(connection) if name != design.name]
    return _seeded(design, _unused(seed_name, design.seed, {*others, *restorable})), notes


def _unused(name: str, seed: int, taken: Collection[tuple[str, int]]) -> str:
    seed_name, numbers = name, count(2)
    while (seed_name, seed) in taken:
        seed_name = f"{name.partition('#')[0]}#{next(numbers)}"  # no study's name has this mark
    return seed_name


def _check_stated_seed_name(stored: StoredStudy | None, design: Study, others: Seeds) -> None:
    if stored and stored.seed_name not in (None, design.seed_name):
        raise ConflictError(
            f"The stored study {design.name!r} has the seed_name {stored.seed_name!r}, so this "
            f"design, with {design.seed_name!r}, would draw other data. Nothing was changed. To "
            "amend the stored study, remove that line. For a study of its own, give another name."
        )
    if other := others.get((str(design.seed_name), design.seed)):
        raise ConflictError(
            f"With seed_name = {design.seed_name!r}, {design.name!r} would draw the same data as "
            f"{other!r}. Nothing was changed. For a new study, remove that line from the design. "
            f'To amend the stored one, write name = "{other}".'
        )


def _seeded(design: Study, seed_name: str) -> Study:
    document = with_names(design.document, design.name, seed_name)
    if seed_name != (design.seed_name or design.name):
        from difdb.design.loading import load_stored_design

        populations = {each.population for each in design.conditions if each.population}
        # The analyses remember which options the file itself gave.
        design = replace(load_stored_design(document, list(populations)), analyses=design.analyses)
    return replace(design, seed_name=seed_name, document=document)
