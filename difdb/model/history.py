"""What was done to a study, in a form that survives being merged with another copy's history."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

# Starts the token of an entry that was stored in format 0001, which recorded no ancestry.
FIRST_FORMAT = "0001-"
# How that format marked a merge, which changed no design file.
_MERGED = "merges a copy that was amended apart"


@dataclass(frozen=True)
class HistoryEntry:
    """A registration that changed the study, or a recompute."""

    token: str
    """Names the entry in every database that it is copied to."""
    registered_at: datetime
    user_name: str
    host: str
    changes: str
    document: str
    earlier: frozenset[str]
    """The tokens of its ancestors: all entries that its database held when it was made.

    In format 0001 these are the entries stored before it, which in a database that it was copied
    to may include some that it never met.
    """
    recomputed: tuple[str, ...] = ()
    surplus: Mapping[str, int] = field(default_factory=dict)
    """By condition key, the replications that were stored, where the design asks for fewer."""

    @property
    def is_registration(self) -> bool:
        return not self.recomputed and not self.changes.startswith(_MERGED)

    @property
    def knows_its_ancestors(self) -> bool:
        return not self.token.startswith(FIRST_FORMAT)


def merge_histories(*histories: Iterable[HistoryEntry]) -> list[HistoryEntry]:
    """Give each entry once, oldest first, in an order that is the same in every database."""
    entries: dict[str, HistoryEntry] = {}
    for history in histories:
        for entry in history:
            # An ancestor comes before it in every database.
            known = entries.get(entry.token, entry)
            entries[entry.token] = replace(known, earlier=entry.earlier & known.earlier)
    return sorted(entries.values(), key=_place)


def was_amended_apart(history: Sequence[HistoryEntry]) -> bool:
    """Whether the study may ask for more than any one of its designs does."""
    *others, last = (entry for entry in history if not entry.recomputed)
    if last.knows_its_ancestors:
        return any(entry.token not in last.earlier for entry in others)
    return bool(others)


def _place(entry: HistoryEntry) -> tuple[datetime, int, str]:
    # Format 0001 has whole seconds. Within one, an entry has more ancestors than its parent.
    return entry.registered_at.replace(microsecond=0), len(entry.earlier), entry.token
