"""The design as the database keeps it: one TOML text that needs no item file."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from difdb.design.factors import Factors, label_of
from difdb.design.item_rows import ItemRows
from difdb.design.validation import LiteralText
from difdb.model.study import Analysis

STORED_POPULATION = re.compile(r"responses-[0-9a-f]{12}\.csv")
"""The file name by which a stored design refers to responses that the database holds."""


def write_document(
    design: dict[str, Any], factors: Factors, analyses: Sequence[Analysis], replications: int | None
) -> str:
    """Write the design with its tables inline, and every option of its analyses spelled out."""
    document = dict(design)
    if factors.levels:
        document["factors"] = {
            name: list(levels.values())
            if list(map(label_of, levels.values())) == list(levels)
            else levels
            for name, levels in factors.levels.items()
        }
    spell_out_analyses(document, analyses)
    if replications is not None:
        crossing = {
            key: x for key, x in design.get("crossing", {}).items() if key != "replications"
        }
        if factors.used_by(design["replications"], "replications"):
            # A factor may have no other use, so it stays and is overridden.
            crossing["replications"] = [{"where": {}, "count": replications}]
        else:
            document["replications"] = replications
        document.pop("crossing", None)
        document |= {"crossing": crossing} if crossing else {}
    return write_toml(document)


def spell_out_analyses(document: dict[str, Any], analyses: Sequence[Analysis]) -> None:
    document["analyses"] = {
        each.name: {"method": each.method, **each.settings} for each in analyses
    }
    protect_names(document)


def protect_names(document: dict[str, Any]) -> None:
    """Keep a $ in a population's names or an analysis's options from being read as a factor."""
    for options in document["analyses"].values():
        options.update(_as_literal(options))
    for table in tables_in(document):
        if STORED_POPULATION.fullmatch(str(table.get("file"))):
            for key in table.keys() - {"blocks", "replace", "truth"}:  # these may use factors
                table[key] = _as_literal(table[key])


def tables_in(node: Any) -> Iterator[dict[str, Any]]:
    """Give every table of a design, however deep."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for each in node:
            yield from tables_in(each)


def _as_literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_literal(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_literal(each) for each in value]
    return LiteralText(value) if isinstance(value, str) and "$" in value else value


def write_toml(document: dict[str, Any]) -> str:
    """Write a design as TOML, keeping the order of its blocks, groups and levels."""
    tables_last = sorted(document.items(), key=lambda pair: isinstance(pair[1], dict))
    return "\n".join(_lines(dict(tables_last), [])) + "\n"


# tomli-w and tomlkit write a table's plain values before its subtables. Here the order of
# blocks, groups and levels has a meaning, and any of them may be either.
def _lines(table: dict[str, Any], path: list[str]) -> Iterator[str]:
    keys = list(table)
    inline = len(keys)
    while (
        inline
        and isinstance(table[keys[inline - 1]], dict)
        and _gets_header([*path, keys[inline - 1]])
    ):
        inline -= 1
    if path and (inline or not keys):
        yield f"\n[{'.'.join(map(_key, path))}]"
    yield from (f"{_key(key)} = {_value(table[key])}" for key in keys[:inline])
    for key in keys[inline:]:
        yield from _lines(table[key], [*path, key])


def _gets_header(path: list[str]) -> bool:
    return (
        len(path) == 1
        or path[:-1] in (["groups"], ["analyses"], ["rules"])
        or "blocks" in path[-2:]
    )


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: Any) -> str:
    if isinstance(value, ItemRows):
        value = _as_literal(value.rows)
    if isinstance(value, LiteralText):
        value = {"literal": str(value)}
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(x)}" for key, x in value.items()) + " }"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + "".join(f"    {_value(row)},\n" for row in value) + "]"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
