"""What a run or a status says about users' own code."""

import sqlalchemy as sa

from difdb.errors import InputError
from difdb.methods.registry import is_built_in
from difdb.model.stored import StoredStudy, count_of
from difdb.store.own_code import count_warnings, read_generators

_MESSAGES_SHOWN = 3


def missing_generator(connection: sa.Connection, study: StoredStudy) -> str | None:
    """Why this process cannot make the study's data, and what to do about it."""
    try:
        for name, version in read_generators(connection, study):
            from difdb.plugins.generators import find_generator

            find_generator(name, version)
    except InputError as error:
        return f"{study.name}: {error}"
    return None


def warning_notes(connection: sa.Connection, study: StoredStudy) -> list[str]:
    """For each analysis, how often users' functions warned, and the most frequent messages."""
    analyses = study.current.analyses_by_id
    is_generated = bool(read_generators(connection, study))
    # Only own code warns, and other studies are spared a pass over their outcomes.
    own = [key for key, each in analyses.items() if is_generated or not is_built_in(each.method)]
    warned = count_warnings(connection, study, own) if own else []
    notes = []
    for key in own:
        if found := [each for each in warned if each.analysis_id == key]:
            total = count_of(sum(each.warnings for each in found), "warning")
            replications = count_of(sum(each.replications for each in found), "replication")
            lines = [f"{x.replications:,} x {x.message}" for x in found[:_MESSAGES_SHOWN]]
            opening = f"{study.name}: {analyses[key].name} had {total} in {replications}, first:"
            notes.append("\n  ".join([opening, *lines]))
    return notes
