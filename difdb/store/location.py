"""Where a database is, from what the user typed. No message repeats a password."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sa

from difdb.errors import InputError

Target = str | os.PathLike[str] | None

_LOCAL_FILE_SYSTEMS = frozenset(
    ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay", "apfs", "hfs")
) | {"ntfs", "refs"}
_URL_HELP = (
    "Give the path of an SQLite file, or postgresql://USER:PASSWORD@HOST:PORT/DATABASE "
    "(in a password, write @ as %40)."
)


@dataclass(frozen=True)
class Location:
    label: str
    """Safe to print."""
    path: Path | None = None
    url: sa.URL | None = field(default=None, repr=False)


def locate(target: Target) -> Location:
    """Resolve `--db`, which defaults to DIFDB_URL and then to ./difdb.sqlite."""
    text = os.fspath(target or os.environ.get("DIFDB_URL") or "difdb.sqlite")
    # A mistyped URL must not become a file name, least of all with its password.
    if not re.search(r"^[A-Za-z][\w+]+:/|^postgres(ql)?:|:[^\\/]*@|password\s*=", text):
        return _file(text)
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"The database URL cannot be read. {_URL_HELP}") from None
    if url.get_backend_name() == "sqlite" and url.database:
        return _file(url.database)
    stray_at = "@" in f"{url.host}{url.database}{list(url.query)}"
    if url.get_backend_name() not in ("postgresql", "postgres") or stray_at:
        raise InputError(f"The database URL cannot be used. {_URL_HELP}")
    shown = url.set(query={key: value for key, value in url.query.items() if key == "host"})
    return Location(shown.render_as_string(), url=url.set(drivername="postgresql+psycopg"))


def _file(text: str) -> Location:
    return Location(text, path=Path(text).expanduser().resolve())


def is_on_local_disk(path: Path) -> bool:
    """Whether the file system is known to be local. Any other may be shared between machines."""
    import psutil

    mounts = [
        mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)
    ]
    # Of mounts on one folder, the last hides the others.
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return (
        nearest is not None
        and nearest.fstype.lower() in _LOCAL_FILE_SYSTEMS
        and "remote" not in nearest.opts.split(",")  # a mapped drive on Windows
    )
