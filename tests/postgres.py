"""A throw-away Postgres server, listening only on a private socket."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg


def find_programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    on_path = shutil.which("initdb")
    if on_path:
        return Path(on_path).resolve().parent
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return installed[-1].parent if installed else None


class Server:
    def __init__(self, folder, settings):
        self.folder = Path(folder)
        self._settings = settings
        self._numbers = count()
        # Postgres refuses to run as root.
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)

    def call(self, program, *arguments):
        command = [find_programs() / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        options = f"-k {self.folder} -c listen_addresses='' {self._settings}"
        self.call("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def crash(self):
        self.call("pg_ctl", "stop", "--wait", "--mode", "immediate")

    def url(self, database, user="owner"):
        return f"postgresql://{user}@/{database}?host={self.folder}"

    def new_database(self):
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def emptied_database(self):
        """Always the same database, which is much quicker than making and removing many."""
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return self.url("postgres")


@contextmanager
def running_server(settings="-c fsync=off"):
    with tempfile.TemporaryDirectory(prefix="difdb-") as folder:  # a socket's path must be short
        server = Server(folder, settings)
        server.call("initdb", "--username=owner", "--auth=trust", "--encoding=UTF8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.crash()
