"""Work on a database as a whole: backups, upgrades and giving space back."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from difdb.errors import DatabaseError, InputError, StorageError
from difdb.saving import new_file
from difdb.store.database import Database
from difdb.store.location import Location
from difdb.store.opening import VERSION_TABLE, migrate, newest_version, read_version
from difdb.store.sqlite import SqliteFile
from difdb.store.tables import metadata

if TYPE_CHECKING:
    from difdb.store.postgres import PostgresServer

_PAGES_PER_STEP = 2000
_IN_OUR_SCHEMA = "relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
_RELATIONS = f"""
    SELECT relname FROM pg_class WHERE {_IN_OUR_SCHEMA} AND relkind IN ('r', 'p', 'v', 'm', 'f')"""
# The tables and views that each view reads. Those of another schema come as NULL.
_VIEW_SOURCES = f"""
    SELECT reader.relname, array_agg(source.relname::text)
    FROM (SELECT oid, relname FROM pg_class WHERE {_IN_OUR_SCHEMA} AND relkind = 'v') AS reader
    JOIN pg_rewrite ON ev_class = reader.oid
    JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid
        AND refclassid = 'pg_class'::regclass AND refobjid <> reader.oid
    LEFT JOIN (SELECT oid, relname FROM pg_class WHERE {_IN_OUR_SCHEMA}) AS source
        ON source.oid = refobjid
    GROUP BY reader.relname"""


def upgrade(database: Database, *, back_up_first: bool) -> tuple[str | None, Path | None]:
    """Migrate in one transaction. Gives the version found, and any backup made first."""
    with database.migrating() as connection:
        # Read under the lock: of two upgrades that start at once, the second finds nothing to do.
        version = read_version(connection, database.label)
        backup = None
        if version != newest_version():
            if back_up_first and (path := database.path):
                moment = f"{datetime.now(UTC):%Y%m%dT%H%M%S}"
                backup = path.with_name(f"{path.stem}.schema-{version}.{moment}{path.suffix}")
                back_up(database.location, backup)
            migrate(connection)
    return version, backup


def back_up(location: Location, destination: Path) -> None:
    """Write a consistent copy while others keep working: an SQLite file, or a pg_dump archive."""
    if destination.exists():
        raise InputError(f"{destination} exists, and a backup never overwrites. Give a new name.")
    with new_file(destination, overwrite=False) as partial, closing(Database(location)) as database:
        if isinstance(database.backend, SqliteFile):
            _copy_sqlite(database, Path(partial.name))
        else:
            with database.explaining():
                _dump_postgres(database.backend, Path(partial.name))


def _copy_sqlite(database: Database, destination: Path) -> None:
    assert database.path
    with database.reading() as connection:
        old: Any = connection.connection.driver_connection
        try:
            shutil.copymode(database.path, destination)  # as private as the original
            with closing(sqlite3.connect(destination)) as new:
                # In steps, between which Python notices Ctrl-C.
                old.backup(new, pages=_PAGES_PER_STEP, progress=lambda *_: None)
                new.execute("PRAGMA journal_mode = delete")
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"Cannot write the backup in {destination.parent} ({error}). Check the free space "
                "and your rights there."
            ) from error


def _dump_postgres(server: "PostgresServer", destination: Path) -> None:
    from psycopg.conninfo import make_conninfo

    instead = "or keep studies in an SQLite file with `difdb copy STUDY --to FILE`."
    program = shutil.which("pg_dump")
    if program is None:
        raise DatabaseError(f"Backing up Postgres needs pg_dump on the PATH. Install it, {instead}")
    if server.shares_sessions():
        raise DatabaseError(
            "This URL leads to a pooler, where pg_dump would leave its settings to other clients. "
            f"Give the URL of the server itself, {instead}"
        )
    # Other users can read a command line, but not the environment.
    settings = dict(server.settings)
    password = settings.pop("password", None)
    for key in settings:
        if re.search("password|secret|scram", key):
            raise InputError(
                f"pg_dump would show the URL's {key} to other users. Put it in ~/.pg_service.conf, "
                "and name that service in the URL."
            )
    done = subprocess.run(
        [
            program,
            "--format=custom",
            "--compress=1",  # harder tries gain little on random digits
            "--no-password",
            "--lock-wait-timeout=10s",  # it would wait in silence
            *_choose_for_dump(server),
            f"--file={destination}",
            f"--dbname={make_conninfo(**settings)}",
        ],
        env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise StorageError(f"No backup was made. {done.stderr.strip()}")


def _choose_for_dump(server: "PostgresServer") -> list[str]:
    """The options that make pg_dump take difdb's tables and views, and nobody else's."""
    with server.reading() as connection:
        ours = _own_tables(connection)
        views = {row[0]: row[1] for row in connection.exec_driver_sql(_VIEW_SOURCES)}
        others = connection.exec_driver_sql(_RELATIONS).scalars().all()
    for _ in views:  # a view may rest on other views
        ours |= {view for view, sources in views.items() if ours.issuperset(sources)}

    def quoted(*names: str | None) -> str:
        return ".".join('"' + str(name).replace('"', '""') + '"' for name in names)

    if server.schema != "public" and ours.issuperset(others):
        return [f"--schema={quoted(server.schema)}"]  # so that pg_restore makes the schema too
    return [f"--table={quoted(server.schema, name)}" for name in sorted(ours)]


def _own_tables(connection: sa.Connection) -> set[str]:
    return {VERSION_TABLE, *metadata.tables} & set(sa.inspect(connection).get_table_names())


def vacuum(database: Database) -> None:
    """Shrink an SQLite file to what it holds; in Postgres, make deleted rows' space reusable."""
    with database.explaining():
        if isinstance(database.backend, SqliteFile):
            database.backend.vacuum()
        else:
            with database.reading() as connection:
                tables = sorted(_own_tables(connection))
            database.backend.vacuum(tables)
