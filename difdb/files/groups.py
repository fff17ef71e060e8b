"""Who belongs to which group."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from difdb.errors import InputError, suggest
from difdb.files.cells import as_number, is_absent, is_error, value_key
from difdb.files.columns import Column
from difdb.model.datasets import GroupCodes

MAX_GROUPS = 200
LEFT_OUT = -1
_SMALLEST_UNNAMED_GROUP = 5
_MARKS = re.compile(r"\d+|[ _-]\w$")


@dataclass(frozen=True, eq=False)
class GroupColumn:
    codes: GroupCodes
    """[row]. 0 for the reference group, focal groups from 1, or LEFT_OUT."""
    names: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass
class _Level:
    name: str
    size: int


def assign_groups(
    column: Column,
    reference: str,
    focal: Sequence[str],
    *,
    unwanted: Collection[str],
    item_codes: Collection[str],
) -> GroupColumn:
    """Code the groups. With no `focal` named, every other value but the `unwanted` is focal.

    `item_codes` mark no answer to an item. They drop no group, which may well have such a number.
    """
    levels = _count_levels(column)
    chosen = [_find_level(column, levels, name) for name in (reference, *focal)]
    if len(set(chosen)) < len(chosen):
        raise InputError("A group is named twice among 'reference' and 'focal'. Name each once.")
    if not focal:
        others = [key for key in levels if key not in chosen and not is_absent(key)]
        chosen += sorted([key for key in others if key not in unwanted] or others, key=sort_key)
    if not focal and (error := column.first(is_error)) is not None:
        raise InputError(f"{column.where(error)}: {column.text(error)!r} is no group. Correct it.")
    _check_sizes(column, {key: levels[key] for key in chosen})
    if not focal and len(chosen) > 2:
        _refuse_misspellings(column, {key: levels[key] for key in chosen})
    index = {key: code for code, key in enumerate(chosen)}
    codes = column.map(lambda text: index.get(value_key(text), LEFT_OUT), np.int16)
    left_out = [level for key, level in levels.items() if key not in index]
    notes = [_left_out_note(column, left_out, codes)] if left_out else []
    for key in chosen[1:]:
        if key in item_codes and not focal and len(chosen) > 2:
            notes.append(
                f"{levels[key].name!r} counts as a group, since the option 'missing' is for items. "
                "If it is none, name the groups to compare with the option 'focal'."
            )
    return GroupColumn(codes, tuple(levels[key].name for key in chosen), tuple(notes))


def sort_key(key: str) -> tuple[bool, float, str]:
    """Order values whatever the order of the rows: numbers by size, then texts."""
    number = as_number(key)
    return number is None, number or 0.0, key


def _count_levels(column: Column) -> dict[str, _Level]:
    levels: dict[str, _Level] = {}
    for text, size in zip(column.texts, np.bincount(column.codes).tolist(), strict=False):
        if size:
            if value_key(text) in levels and column.is_guess and _is_garbled(text):
                raise InputError(
                    f"{_first_cell(column, value_key(text))}: the file is not in UTF-8, and its "
                    "groups cannot be told apart without its encoding. Give that in the option "
                    "'encoding', such as shift_jis or cp1250, or save the file as CSV (UTF-8)."
                )
            level = levels.setdefault(value_key(text), _Level(column.labels.get(text, text), 0))
            level.size += size
    return levels


def _is_garbled(text: str) -> bool:
    """In a wrong encoding, two letters of another script may pass for one in two cases."""
    return sum(not character.isascii() for character in text) >= max(1, len(text) / 3)


def _find_level(column: Column, levels: dict[str, _Level], name: str) -> str:
    by_label = {value_key(level.name): key for key, level in levels.items()}
    wanted = value_key(name)
    if wanted in levels or wanted in by_label:
        return wanted if wanted in levels else by_label[wanted]
    names = [level.name for level in levels.values() if level.name]
    advice = suggest(name, names)
    if column.is_guess and not name.isascii():
        advice += " If the names are garbled, give the file's encoding in the option 'encoding'."
    raise InputError(f"{column.source}: nobody has {name!r} in column {column.name!r}. {advice}")


def _check_sizes(column: Column, levels: dict[str, _Level]) -> None:
    if not 2 <= len(levels) <= MAX_GROUPS:
        raise InputError(
            f"{column.source}: column {column.name!r} has {len(levels):,} group(s), and 2 to "
            f"{MAX_GROUPS} are needed. Check the options 'group' and 'focal'."
        )
    for key, level in levels.items():
        if level.size < 2:
            raise InputError(
                f"{_first_cell(column, key)}: only one person is in group {level.name!r}. "
                "Correct the cell, or name the groups to compare with the option 'focal'."
            )


def _refuse_misspellings(column: Column, levels: dict[str, _Level]) -> None:
    for key, level in levels.items():
        alike = [
            other.name
            for other in levels.values()
            if level.size < other.size and _look_alike(level.name, other.name)
        ]
        if alike or level.size < _SMALLEST_UNNAMED_GROUP:
            doubt = f"a misspelling of {alike[0]!r}" if alike else "a slip"
            raise InputError(
                f"{_first_cell(column, key)}: group {level.name!r}, with {level.size:,} persons, "
                f"may be {doubt}. Correct it, or name the groups to compare with the option "
                "'focal'."
            )


def _look_alike(one: str, other: str) -> bool:
    """Whether one name could be a slip for the other, or short for it.

    Names that differ in a number or in a closing letter, as "form A" and "form B" do, are not.
    """
    one, other = one.casefold(), other.casefold()
    if _MARKS.findall(one) != _MARKS.findall(other):
        return False
    if {one, other} in ({"male", "female"}, {"men", "women"}, {"man", "woman"}):
        return False
    abbreviates = one.startswith(other) or other.startswith(one)
    return abbreviates or SequenceMatcher(None, one, other).ratio() >= 0.75


def _first_cell(column: Column, key: str) -> str:
    return column.where(column.first(lambda text: value_key(text) == key) or 0)


def _left_out_note(column: Column, levels: Sequence[_Level], codes: GroupCodes) -> str:
    listed = ", ".join(f"{level.name!r} ({level.size:,})" for level in levels[:10])
    return (
        f"Left out {sum(level.size for level in levels):,} person(s) in none of the groups, the "
        f"first in row {column.rows[(codes == LEFT_OUT).argmax()]}: {listed}."
    )
