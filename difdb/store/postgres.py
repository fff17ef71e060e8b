"""A Postgres server: connections, the settings of each transaction, and waits.

A session keeps no state. Behind a pooler such as PgBouncer, the next transaction may get another
server process, and some other application may get ours.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import sql
from psycopg.conninfo import make_conninfo

from difdb.errors import InputError
from difdb.store.dialects import LOCK_SPACE, Lock
from difdb.store.location import Location
from difdb.store.waiting import Wait, stopped_by

FROZEN_SECONDS = 60
"""A process that sends one batch for longer than this, while others wait, loses its connection."""

_SECONDS_BETWEEN_LOOKS = 5
_LONGEST_STATEMENT_AFTER_STOP = 30
_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "30", "application_name": "difdb"}

_SETTINGS = (
    # Every query here goes by a key, and the planner's statistics lag far behind a running study.
    "SET LOCAL enable_seqscan = off",
    "SET LOCAL jit = off",
    # Long scans come in pieces on several connections. Workers for each would only slow them.
    "SET LOCAL max_parallel_workers_per_gather = 0",
    # Values must come back whole and in the form that the driver reads, on any server.
    "SET LOCAL extra_float_digits = 3",
    "SET LOCAL DateStyle = ISO",
    "SET LOCAL IntervalStyle = postgres",
)
_FOR_READING = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "SET LOCAL idle_in_transaction_session_timeout = 0",
)
_FOR_WRITING = (
    # A process that freezes, or whose machine vanishes, must not hold its locks for good.
    "SET LOCAL idle_in_transaction_session_timeout = '2min'",
    "SET LOCAL tcp_keepalives_idle = 30",
    "SET LOCAL tcp_keepalives_interval = 5",
)
_FIND_SCHEMA = """
    SELECT COALESCE(
        (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
         WHERE pg_class.oid = to_regclass('difdb_version')),
        current_schema())"""
# No timeout of the server's reaches a client that freezes in the middle of sending, as in COPY.
# Only one that holds a lock of difdb's counts as frozen here, so never another application.
_FIND_BLOCKERS = f"""
    SELECT pid, usename, application_name,
        state = 'active' AND wait_event_type = 'Client'
        AND state_change < now() - make_interval(secs => %s)
        AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted
            AND classid::bigint BETWEEN {LOCK_SPACE} AND {LOCK_SPACE + max(Lock)})
    FROM pg_stat_activity WHERE pid = ANY(pg_blocking_pids(%s)) ORDER BY pid"""


class _GaveUpError(psycopg.OperationalError):
    pass


class _WatchedConnection(psycopg.Connection[Any]):
    """A connection that looks up every tenth of a second while the server is silent."""

    server_pid: int | None = None
    """The server process of the open transaction."""
    new_watch: Callable[[int | None], Callable[[], bool]]
    """Gives, for one wait, a function that says whether to give up."""

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().wait(self._watched(gen), *args, **kwargs)
        except _GaveUpError:
            with suppress(psycopg.Error):
                self.cancel_safe(timeout=1)  # or the server would keep our place in a lock's queue
            self.close()
            raise

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        must_give_up = None
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if not ready:
                    must_give_up = must_give_up or self.new_watch(self.server_pid)
                    if must_give_up():
                        raise _GaveUpError("no answer")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value


class PostgresServer:
    def __init__(self, location: Location) -> None:
        assert location.url
        self._label = location.label
        self.schema = location.schema
        """Where difdb's tables are, or will be made. Known after the first transaction."""
        try:
            self.engine = sa.create_engine(
                location.url,
                isolation_level="READ COMMITTED",  # a statement sees all commits before its lock
                use_native_hstore=False,
            )
        except sa.exc.ArgumentError:
            raise InputError(f"The hosts, ports or options of {self._label} are amiss.") from None
        _, given = self.engine.dialect.create_connect_args(location.url)
        self._adapters = given.pop("context", None)
        self.settings: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "utf8"}
        sa.event.listen(self.engine, "do_connect", lambda *_: self._connect(self._watch))

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._transaction(*_FOR_READING) as connection:
            yield connection

    @contextmanager
    def reading_beside(self, first: sa.Connection) -> Iterator[sa.Connection | None]:
        """A further reader of what `first` sees, if the server has room for one."""
        snapshot = first.exec_driver_sql("SELECT pg_export_snapshot()").scalar_one()
        beside = self._transaction(*_FOR_READING, f"SET TRANSACTION SNAPSHOT '{snapshot}'")
        with ExitStack() as stack:
            connection = None
            # Never wait long for it: a small pool may have none until `first` ends.
            with (
                suppress(sa.exc.OperationalError, psycopg.OperationalError),
                stopped_by(lambda: "no free connection"),
            ):
                connection = stack.enter_context(beside)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self._transaction(*_FOR_WRITING) as connection:
            yield connection
            connection.commit()

    migrating = writing

    @contextmanager
    def _transaction(self, *first: str) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            driver.server_pid = None
            if self.schema is None:
                self.schema = connection.exec_driver_sql(_FIND_SCHEMA).scalar()
                connection.rollback()
            statements = [*first, *_SETTINGS]
            if self.schema:  # alone in the path, so that no other application's table is in reach
                statements.append(
                    f"SET LOCAL search_path = {sql.Identifier(self.schema).as_string()}"
                )
            connection.begin()
            cursor = driver.execute(";".join([*statements, "SELECT pg_backend_pid()"]))
            while cursor.nextset():
                pass
            [driver.server_pid] = cursor.fetchone()
            yield connection

    def vacuum(self, tables: list[str]) -> None:
        assert self.schema
        names = sql.SQL(", ").join(sql.Identifier(self.schema, table) for table in tables)
        with closing(self._connect(self._watch, autocommit=True)) as connection:
            connection.server_pid = connection.info.backend_pid
            connection.execute(sql.SQL("VACUUM ANALYZE {}").format(names))

    def recover(self) -> None:
        """After an outage, no earlier connection can be trusted."""
        self.engine.dispose()

    def shares_sessions(self) -> bool:
        """Whether a pooler hands out the server's sessions one transaction at a time."""

        def server_pid(connection: _WatchedConnection) -> int:
            [(pid,)] = connection.execute("SELECT pg_backend_pid()")
            return int(pid)

        with closing(self._connect(self._watch, autocommit=True)) as one:
            own = server_pid(one)
            if own == one.info.backend_pid:  # nothing stands between
                return False
            if server_pid(one) != own:
                return True
            with closing(self._connect(self._watch, autocommit=True)) as other:
                return server_pid(other) == own or server_pid(one) != own

    def _connect(
        self,
        new_watch: Callable[[int | None], Callable[[], bool]],
        *,
        autocommit: bool = False,
        **changes: Any,
    ) -> _WatchedConnection:
        try:
            connection = _WatchedConnection.connect(
                make_conninfo(**self.settings | changes),
                autocommit=autocommit,
                context=self._adapters,
                prepare_threshold=None,  # a prepared statement would belong to the session
            )
        except UnicodeError:
            raise InputError(f"The host's name in {self._label} is not a valid one.") from None
        connection.new_watch = new_watch
        return connection

    def _watch(self, server_pid: int | None) -> Callable[[], bool]:
        """Follow one wait: say what it is for, and give up on it when the command is to stop."""
        wait, next_look = Wait(), 0.0
        obstacle: str | None = None

        def must_give_up() -> bool:
            nonlocal next_look, obstacle
            if wait.is_long and wait.seconds >= next_look:
                obstacle = self._find_obstacle(server_pid)
                next_look = wait.seconds + _SECONDS_BETWEEN_LOOKS
                if obstacle:
                    wait.announce(obstacle)
            in_vain = obstacle is not None or wait.seconds > _LONGEST_STATEMENT_AFTER_STOP
            return in_vain and wait.must_end()

        return must_give_up

    def _find_obstacle(self, server_pid: int | None) -> str | None:
        """Ask on another connection what holds ours up. None if the server is simply at work."""
        if server_pid is None:
            return f"{self._label} to answer, or its pooler to have a free connection"
        try:
            with closing(self._connect(_briefly, autocommit=True, connect_timeout=2)) as other:
                blockers = other.execute(_FIND_BLOCKERS, (FROZEN_SECONDS, server_pid)).fetchall()
                for pid, _, _, is_frozen in blockers:
                    if is_frozen:
                        with suppress(psycopg.errors.InsufficientPrivilege):
                            other.execute("SELECT pg_terminate_backend(%s)", (pid,))
        except psycopg.Error:
            return f"{self._label} to answer"
        if not blockers:
            return None
        pid, role, program, _ = blockers[0]
        return (
            f"a lock in {self._label}, held by {program or 'a session'} of the role {role}. "
            f"If that is stuck, the role can end it with SELECT pg_terminate_backend({pid})"
        )


def _briefly(_: int | None) -> Callable[[], bool]:
    wait = Wait()
    return lambda: wait.seconds > 1
