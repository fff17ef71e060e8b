"""What describes a study besides its design: name, owner, lock, exclusion, priority and tags."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import sqlalchemy as sa

from difdb.model.documents import with_names
from difdb.model.log import Settings
from difdb.model.stored import StoredStudy
from difdb.store.designs import revise
from difdb.store.dialects import among, fetch_tuples, update_rows
from difdb.store.studies import read_document
from difdb.store.tables import studies, study_tags


def read_settings(connection: sa.Connection, study_ids: Collection[int]) -> dict[int, Settings]:
    tags = defaultdict(set)
    query = study_tags.select().where(among(connection, study_tags.c.study_id, study_ids))
    for study_id, tag in fetch_tuples(connection, query):
        tags[study_id].add(tag)
    query = sa.select(*studies.c["id", "name", "locked", "excluded", "priority"])
    return {
        row.id: Settings(row.name, row.locked, row.excluded, row.priority, frozenset(tags[row.id]))
        for row in connection.execute(query.where(among(connection, studies.c.id, study_ids)))
    }


def read_owners(connection: sa.Connection) -> dict[int, str | None]:
    return dict(fetch_tuples(connection, sa.select(studies.c.id, studies.c.owner)))


def write_settings(connection: sa.Connection, study: StoredStudy, new: Settings) -> StoredStudy:
    """Change the settings of a held study, and give it as it is then."""
    old = read_settings(connection, [study.id])[study.id]
    if new.tags != old.tags:
        connection.execute(study_tags.delete().where(study_tags.c.study_id == study.id))
        for tag in sorted(new.tags):
            connection.execute(study_tags.insert().values(study_id=study.id, tag=tag))
    update_rows(connection, studies, {study.id: {"priority": new.priority}})
    if replace(new, tags=old.tags, priority=old.priority) == old:
        return study  # a new revision would stop a copy that is under way
    document = read_document(connection, study.id)
    return revise(
        connection,
        study,
        name=new.name,
        locked=new.locked,
        excluded=new.excluded,
        document=with_names(document, new.name, study.seed_name),
    )
