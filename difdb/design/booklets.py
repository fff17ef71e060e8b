"""The booklets of a cell: which items each has, and which groups get it."""

from collections.abc import Sequence
from typing import Any

from difdb.design.factors import label_of
from difdb.design.groups import GroupPlan
from difdb.design.person_keys import Rotation
from difdb.design.test_plan import ItemList
from difdb.errors import InputError, suggest
from difdb.model.recipes import BookletRecipe


def plan_booklets(given: Any, items: ItemList) -> tuple[BookletRecipe, ...]:
    if given is None:
        return ()
    if len(items.forms) > 1:
        raise InputError(
            "The design has both booklets and forms. Booklets share one data set, and each form "
            "has its own. Keep one."
        )
    if isinstance(given, Rotation):
        booklets = _rotate(given, len(items.names))
    else:
        booklets = [_find_items(name, entries, items) for name, entries in given.items()]
    if left_out := set(range(len(items.names))).difference(*(x.items for x in booklets)):
        name = items.names[min(left_out)]
        raise InputError(f"booklets leave out item {name}. Put it in one of them.")
    return tuple(booklets)


def _rotate(given: Rotation, count: int) -> list[BookletRecipe]:
    if count % given.parts:
        raise InputError(
            f"booklets.parts is {given.parts}, which does not divide the {count} items evenly. "
            "Change one of them, or list each booklet's blocks."
        )
    if max(given.first) > given.parts or len(set(given.first)) < len(given.first):
        raise InputError(f"booklets.first should have different parts from 1 to {given.parts}.")
    size, booklets = count // given.parts, []
    for turn in range(given.parts):
        starts = [(part - 1 + turn) % given.parts * size for part in given.first]
        positions = [start + item for start in starts for item in range(size)]
        booklets.append(BookletRecipe(str(turn + 1), tuple(positions)))
    return booklets


def _find_items(name: str, entries: Sequence[int | str], items: ItemList) -> BookletRecipe:
    """An entry is a block, or else an item."""
    listed: list[int | str] = []
    for entry in entries:
        of_block = [x for x, label in zip(items.names, items.labels, strict=True) if label == entry]
        listed += of_block or [entry]
    return BookletRecipe(name, tuple(items.find(listed, f"booklets.{name}")))


def booklets_of(group: GroupPlan, booklets: Sequence[BookletRecipe]) -> tuple[int, ...]:
    """Give the numbers of a group's booklets, or none if it gets them all."""
    if group.given.booklets is None:
        return ()
    known, own = [booklet.name for booklet in booklets], set()
    for name in map(str, map(label_of, group.given.booklets)):
        if name not in known:
            advice = suggest(name, known) if known else "Add [booklets]."
            raise InputError(f"{group.key}.booklets has {name!r}, which is no booklet. {advice}")
        own.add(known.index(name))
    return tuple(sorted(own)) if len(own) < len(known) else ()
