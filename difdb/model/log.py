"""What was done to a study besides amending and running it, and where that leaves the study.

Copies of a study merge their logs, and the latest entry on a matter decides it in both.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class LogEntry:
    token: str
    """Names the entry in every database that it is copied to."""
    study: str
    """The study's name at the time."""
    logged_at: datetime
    user_name: str
    host: str
    action: str
    detail: str
    value: Any = None
    """The new name, the priority, the tags, or for a lock the number of results that it froze."""


@dataclass(frozen=True)
class Settings:
    name: str
    locked: bool = False
    excluded: bool = False
    priority: int = 0
    tags: frozenset[str] = frozenset()

    def without_tags(self) -> "Settings":
        return replace(self, tags=frozenset())

    def after(self, entries: Iterable[LogEntry]) -> "Settings":
        settings = self
        for entry in entries:
            match entry.action:
                case "rename":
                    settings = replace(settings, name=entry.value)
                case "lock" | "unlock":
                    settings = replace(settings, locked=entry.action == "lock")
                case "exclude" | "include":
                    settings = replace(settings, excluded=entry.action == "exclude")
                case "priority":
                    settings = replace(settings, priority=entry.value)
                case "tag":
                    settings = replace(settings, tags=settings.tags.union(entry.value))
                case "untag":
                    settings = replace(settings, tags=settings.tags.difference(entry.value))
        return settings


def merge_logs(*logs: Iterable[LogEntry]) -> list[LogEntry]:
    """Give each entry once, oldest first, in an order that is the same in every database."""
    entries = {entry.token: entry for log in logs for entry in log}
    return sorted(entries.values(), key=lambda entry: (entry.logged_at, entry.token))
