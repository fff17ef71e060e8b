"""Work on a database as a whole: backups, upgrades and giving space back."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from difdb.errors import DatabaseError, InputError, StorageError
from difdb.saving import new_file
from difdb.store.database import Database
from difdb.store.location import Location
from difdb.store.schema import migrate, newest_version, read_version


def upgrade(database: Database) -> tuple[str | None, Path | None]:
    """Migrate in one transaction. Gives the version found, and any backup made first."""
    with database.migrating() as connection:
        # Read under the lock: of two upgrades that start at once, the second finds nothing to do.
        version = read_version(connection, database.label)
        backup = None
        if version != newest_version():
            if path := database.path:
                moment = f"{datetime.now(UTC):%Y%m%dT%H%M%S}"
                backup = path.with_name(f"{path.stem}.schema-{version}.{moment}{path.suffix}")
                back_up(database.location, backup)
            migrate(connection)
    return version, backup


def back_up(location: Location, destination: Path) -> None:
    """Write a consistent copy while others keep working: an SQLite file, or a pg_dump archive."""
    if destination.exists():
        raise InputError(f"{destination} exists, and a backup never overwrites. Give a new name.")
    with new_file(destination, overwrite=False) as partial:
        if location.path:
            _copy_sqlite(location.path, Path(partial.name))
        else:
            _dump_postgres(location, Path(partial.name))


def _copy_sqlite(source: Path, destination: Path) -> None:
    try:
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(destination)) as new:
            shutil.copymode(source, destination)  # as private as the original
            old.backup(new)
            new.execute("PRAGMA journal_mode = delete")
    except (sqlite3.Error, OSError) as error:
        raise StorageError(
            f"Cannot write the backup in {destination.parent} ({error}). Check the free space and "
            "your rights there."
        ) from error


def _dump_postgres(location: Location, destination: Path) -> None:
    import psycopg

    assert location.url
    program = shutil.which("pg_dump")
    if program is None:
        raise DatabaseError(
            "Backing up Postgres needs pg_dump on the PATH. Install it, or keep studies in an "
            "SQLite file with `difdb copy STUDY --to FILE`."
        )
    url = location.url
    settings: dict[str, Any] = url.translate_connect_args(
        username="user", database="dbname"
    ) | dict(url.query)
    password = settings.pop("password", None)  # other users can read a command line
    server = psycopg.conninfo.make_conninfo(**settings)
    done = subprocess.run(
        [
            program,
            "--format=custom",
            "--compress=1",  # harder tries gain little on random digits
            "--no-password",
            f"--file={destination}",
            f"--dbname={server}",
        ],
        env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise StorageError(f"No backup was made. {done.stderr.strip()}")


def vacuum(database: Database) -> None:
    """Shrink an SQLite file to what it holds; in Postgres, make deleted rows' space reusable."""
    with database.connected() as connection:
        if database.path:
            connection.exec_driver_sql("PRAGMA query_only = OFF")
            connection.exec_driver_sql("VACUUM")
        else:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql("VACUUM ANALYZE")
