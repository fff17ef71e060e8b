"""Which items of a test share a testlet effect."""

from typing import Any

from difdb.design.item_rows import ItemRows
from difdb.design.language import Block
from difdb.design.parameters import per_item, squeeze
from difdb.errors import InputError


class Testlets:
    """Numbers the testlets of one test from 1, as its blocks name them."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}

    def columns(self, block: Block, table: ItemRows, count: int, key: str) -> dict[str, Any]:
        """Give the block's columns testlet and testlet_sd, unless its rows have the second."""
        names = _name_testlets(block, table, count, key)
        if not any(names):
            return {}
        for name in filter(None, names):
            self._numbers.setdefault(name, len(self._numbers) + 1)
        columns = {"testlet": squeeze([self._numbers.get(name, 0) for name in names])}
        if any("testlet_sd" in row for row in table.rows):
            if block.testlet_sd is not None:
                raise InputError(f"{key}.testlet_sd is also given by the rows of {key}. Keep one.")
            return columns
        if block.testlet_sd is None:
            raise InputError(f"{key} has testlets, so it needs testlet_sd. Add it.")
        distinct = list(dict.fromkeys(filter(None, names)))
        if isinstance(block.testlet_sd, list) and len(distinct) % len(block.testlet_sd):
            raise InputError(
                f"{key}.testlet_sd has {len(block.testlet_sd)} values for {len(distinct)} "
                "testlet(s). Give one for each."
            )
        sds = per_item(block.testlet_sd, len(distinct), f"{key}.testlet_sd")
        if isinstance(sds, list):
            of_testlet = dict(zip(distinct, sds, strict=True))
            sds = [of_testlet.get(name, 0) for name in names]
        return columns | {"testlet_sd": sds}


def _name_testlets(block: Block, table: ItemRows, count: int, key: str) -> list[Any]:
    """Give each item's testlet, or None."""
    if not any("testlet" in row for row in table.rows):
        has_sds = any("testlet_sd" in row for row in table.rows)
        if not has_sds and not block.given("testlet_size", "testlet_sd"):
            return []
        return [(key, item // (block.testlet_size or count)) for item in range(count)]
    if block.bank:
        raise InputError(
            f"{key}.bank names testlets, which sampling its rows would break up. Use items, or "
            "give testlet_size."
        )
    if block.testlet_size:
        raise InputError(f"{key} has testlet_size, and its rows name testlets. Keep one.")
    for row, place in zip(table.rows, table.places, strict=True):
        is_whole = "testlet_sd" in row if "testlet" in row else not row.get("testlet_sd")
        if not is_whole and block.testlet_sd is None:
            raise InputError(f"{place} needs both a testlet and a testlet_sd. Add the other.")
    size = len(block.items.rows) if block.items else count  # each copy has testlets of its own
    return [
        row.get("testlet") and (row["testlet"], place // size)
        for place, row in enumerate(table.rows)
    ]
