"""Keeping the meaning of designs that the first release stored.

That release took a beta's min and max for its range, used the first Fleishman cubic that it found,
and wrote a name from a file as it stood, even with a $.
"""

import logging
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any

from difdb.design.document import protect_names, tables_in, write_toml
from difdb.design.factors import FACTOR_REFERENCE, Factors
from difdb.design.parameters import Distribution
from difdb.design.reading import read_literals
from difdb.design.validation import LiteralText, show, validate
from difdb.errors import InputError

StoredDocument = Callable[[str], str | None]
TomlTable = dict[str, Any]


def upgrade_document(document: str) -> str:
    """Give a stored design in words that mean today what it meant when it was stored."""
    design = read_literals(tomllib.loads(document))
    before = write_toml(design)
    protect_names(design)
    factors = Factors(design.get("factors", {}))
    for row in _rows_in(design):
        for key in row.keys() & {"item", "block"}:
            if _is_name_from_file(row[key], factors, document):
                row[key] = LiteralText(row[key])
    for table in list(_doubtful_distributions(design, factors)):
        _replace(table, _as_first_read(table))
    after = write_toml(design)
    return document if after == before else after


def settle_distributions(
    design: TomlTable, factors: Factors, stored_document: StoredDocument
) -> None:
    """Spell out, in place, the distributions that today's reading and the first one differ on.

    One that the stored study of this name has keeps the meaning that it has there.
    """
    doubtful = list(_doubtful_distributions(design, factors))
    document = stored_document(design["name"]) if doubtful else None
    stored = list(tables_in(tomllib.loads(upgrade_document(document)))) if document else []
    for table in doubtful:
        if (meant := _as_first_read(table)) in stored:
            key = "range" if "range" in meant else "root"
            logging.getLogger("difdb").warning(
                "The %s distribution keeps its stored meaning, %s = %s, which a new study would "
                "not get. See Distributions in the manual's page on designs.",
                table["distribution"],
                key,
                show(meant[key]),
            )
            _replace(table, meant)
        elif "kurtosis" in table:
            table["root"] = "usual"


def _doubtful_distributions(design: TomlTable, factors: Factors) -> Iterator[TomlTable]:
    for table in tables_in(design):
        if "distribution" not in table or table.keys() & {"range", "root"}:
            continue
        if "kurtosis" not in table and "shape1" not in table:
            continue
        with suppress(InputError):  # a fault is reported where its key is known
            names = list(factors.used_by(table, ""))
            for labels in product(*(factors.levels[name] for name in names)):
                filled = factors.fill(table, dict(zip(names, labels, strict=True)))
                given = validate(Distribution, filled, "")
                if given.is_ambiguous or given.has_two_roots:
                    yield table
                    break


def _as_first_read(table: TomlTable) -> TomlTable:
    if "kurtosis" in table:
        return table | {"root": "first"}
    others = {key: value for key, value in table.items() if key not in ("min", "max")}
    return others | {"range": [table["min"], table["max"]]}


def _replace(table: TomlTable, new: TomlTable) -> None:
    table.clear()
    table.update(new)


def _rows_in(design: TomlTable) -> Iterator[TomlTable]:
    for table in tables_in(design):
        for value in table.values():
            if isinstance(value, list):
                yield from (row for row in value if isinstance(row, dict))


def _is_name_from_file(name: Any, factors: Factors, document: str) -> bool:
    """Whether a row's text has a $, and yet does not stand for a factor's level."""
    if type(name) is not str or "$" not in name:
        return False
    factor, _, part = name[1:].partition(".")
    if not re.match(FACTOR_REFERENCE, name) or factor not in factors.levels:
        return True
    # Every factor has a use. If it has another, and its levels are no names, this is none.
    has_other_use = re.search(rf'(?<!item = )(?<!block = )"\${factor}[".]', document)
    kinds = (str, dict) if part else str
    are_names = all(isinstance(level, kinds) for level in factors.levels[factor].values())
    return bool(has_other_use) and not are_names
