"""Saying what an amendment does."""

import json
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from difdb.model.stored import Part, StoredStudy, count_of, parts_of, wanted_replications
from difdb.model.study import Analysis, Cell, Rule, Study
from difdb.store.estimates import kept_after

_PRESENTATION = {
    "labels": "changes the labels",
    "tags": "changes the tags",
    "assumed": "changes what is said to be assumed",
}
_MOST_NAMED = 8


def describe_changes(stored: StoredStudy, current: Mapping[Part, Any]) -> list[str]:
    """List how a study differs once exactly these parts are current."""
    known, before = parts_of(stored), parts_of(stored.current)
    new = {part: each for part, each in current.items() if part not in before}
    lines = [
        *_list("adds", {part: each for part, each in new.items() if part not in known}),
        *_list("brings back", {part: each for part, each in new.items() if part in known}),
        *_list("retires", {part: each for part, each in before.items() if part not in current}),
    ]
    for part, each in current.items():
        if isinstance(each, Analysis) and isinstance(known.get(part), Analysis):
            lines += _estimate_changes(known[part], each)
    old = {key: each.replications for key, each in stored.current.conditions.items()}
    wanted = wanted_replications(current)
    for verb, keys in (
        ("adds", wanted.keys() - stored.conditions.keys()),
        ("brings back", wanted.keys() & stored.conditions.keys() - old.keys()),
        ("retires", old.keys() - wanted.keys()),
    ):
        if keys:
            lines.append(f"{verb} {count_of(len(keys), 'condition')}")
    steps = Counter((old[key], wanted[key]) for key in old.keys() & wanted.keys())
    lines += [
        f"{'raises' if new > old else 'lowers'} the replications of "
        f"{count_of(count, 'condition')} from {old:,} to {new:,}"
        for (old, new), count in sorted(steps.items())
        if old != new
    ]
    return lines


def with_rewording(changes: list[str], old: str, new: str) -> list[str]:
    """Add how the stored designs differ in ways that the parts of a study do not show."""
    if old == new:
        return changes
    before, after = tomllib.loads(old), tomllib.loads(new)
    if not changes and _wording(before) != _wording(after):
        changes = ["restates the design, with the same conditions and analyses"]
    return changes + [
        text for key, text in _PRESENTATION.items() if before.get(key) != after.get(key)
    ]


def changes_no_result(changes: Sequence[str]) -> bool:
    return all(each in _PRESENTATION.values() for each in changes)


def _wording(design: Mapping[str, Any]) -> str:
    """Each release spells out the options of analyses in its own way."""
    left_out = ("name", "seed_name", *_PRESENTATION)
    kept = {key: value for key, value in design.items() if key not in left_out}
    return json.dumps(kept | {"analyses": list(design.get("analyses", ()))})


def only_adds(stored: StoredStudy, design: Study) -> bool:
    """Whether a design still asks for all that the study does."""
    asked = parts_of(design)
    for part, old in parts_of(stored.current).items():
        if part not in asked:
            return False
        if isinstance(old, Cell) and asked[part].replications < old.replications:
            return False
    return True


def _estimate_changes(old: Analysis, new: Analysis) -> list[str]:
    lines = []
    if added := [name for name in kept_after(old, new) if name not in old.estimates]:
        lines.append(f"keeps {', '.join(added)} of {new.name}")
    for name in dict.fromkeys([*old.truth, *new.truth]):
        if old.truth.get(name) != new.truth.get(name):
            now = new.truth.get(name, "not set")
            lines.append(f"changes the truth of {new.name}'s {name} to {now}")
    return lines


def _list(verb: str, parts: Mapping[Part, Any]) -> list[str]:
    names: dict[str, list[str]] = {}
    for part, each in parts.items():
        match part:
            case ("level", (factor, label)):
                if Part("factor", factor) not in parts:
                    names.setdefault(f"{factor} =", []).append(str(label))
            case (kind, key) if kind != "cell":
                names.setdefault("rule" if isinstance(each, Rule) else kind, []).append(str(key))
    lines = []
    for kind, found in names.items():
        shown = found if len(found) <= _MOST_NAMED else [*found[:_MOST_NAMED], "..."]
        lines.append(f"{verb} {kind} {', '.join(shown)}")
    return lines
