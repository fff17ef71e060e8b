"""Who did what and when: the log, with the amendments and runs that are stored apart from it."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from difdb.errors import InputError, suggest
from difdb.model.history import HistoryEntry
from difdb.model.log import LogEntry, merge_logs
from difdb.model.stored import count_of
from difdb.model.table import Table
from difdb.store.history import read_history
from difdb.store.log import logged_names, read_log
from difdb.store.runs import Run, read_runs
from difdb.store.studies import study_ids

_COLUMNS = ("time_utc", "study", "user", "host", "action", "detail")


def amendments_and_runs(connection: sa.Connection, study_id: int, name: str) -> list[LogEntry]:
    """As entries of the log, into which they go when their study is deleted."""
    entries = [_of_amendment(each, name) for each in read_history(connection, study_id)]
    return entries + [_of_run(each, name) for each in read_runs(connection, study_id).values()]


def _of_amendment(entry: HistoryEntry, name: str) -> LogEntry:
    action = "recompute" if entry.recomputed else "amend" if entry.earlier else "register"
    signature = entry.registered_at, entry.user_name, entry.host
    return LogEntry(entry.token, name, *signature, action, entry.changes)


def _of_run(run: Run, name: str) -> LogEntry:
    detail = f"runs the study on {count_of(run.workers, 'worker')} ({run.ending or 'running'})"
    return LogEntry(run.token, name, run.started_at, run.user_name, run.host, "run", detail)


def activity(connection: sa.Connection, names: Sequence[str], users: Collection[str]) -> Table:
    """Of every study that has had one of these names, or of all. Each goes by its last name."""
    living = {study_id: name for name, study_id in study_ids(connection).items()}
    known = logged_names(connection)
    for study_id, name in living.items():
        known.setdefault(name, set()).add(study_id)
    for name in names:
        if name not in known:
            raise InputError(f"The log knows no study {name!r}. {suggest(name, known)}")

    entries: list[LogEntry] = []
    last_names: dict[str, str] = {}
    # A study that came back has a later id, and the same tokens as before.
    for study_id in sorted({each for name in names or known for each in known[name]}):
        own = read_log(connection, [study_id])
        name = living.get(study_id) or own[-1].study
        if study_id in living:
            own += amendments_and_runs(connection, study_id, name)
        last_names |= {entry.token: name for entry in own}
        entries += own
    rows = []
    for entry in merge_logs(entries):
        if not users or entry.user_name in users:
            when, name = f"{entry.logged_at:%Y-%m-%d %H:%M:%S}", last_names[entry.token]
            rows.append((when, name, entry.user_name, entry.host, entry.action, entry.detail))
    return Table(_COLUMNS, rows)
