"""Writes docs/design-reference.md from the models: `python -m tests.design.reference_page`."""

import json
from pathlib import Path

from difdb.design.json_schema import plain_schema
from difdb.design.language import VARYING

PAGE = Path(__file__).parents[2] / "docs" / "design-reference.md"
WORDS = {
    "string": "text",
    "integer": "whole number",
    "boolean": "`true` or `false`",
    "object": "table",
}


def describe(schema, linked):
    """Say what a value may be, noting in `linked` the tables that it names."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        linked += [name] * (name not in linked)
        return f"[{name}](#{name.lower()})"
    if "oneOf" in schema:
        return "; or ".join(describe(each, linked) for each in schema["oneOf"])
    if "const" in schema:
        return f'`"{schema["const"]}"`'
    if "enum" in schema:
        return ", ".join(f'`"{each}"`' for each in schema["enum"])
    if schema["type"] == "array":
        item = describe(schema["items"], linked)
        return f"list of ({item})" if "; or" in item else f"list of {item}"
    if isinstance(schema.get("additionalProperties"), dict) and schema["additionalProperties"]:
        return f"named {describe(schema['additionalProperties'], linked)}"
    return WORDS.get(schema["type"], schema["type"]) + interval(schema)


def interval(schema):
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum", schema.get("exclusiveMaximum"))
    if low is None or (low, high) == (-100, 100) or low == -1e9:
        return ""
    start, end = "[" if "minimum" in schema else "(", "]" if "maximum" in schema else ")"
    if high is None or high >= 1e9:
        return f" {'from' if start == '[' else 'above'} {low:g}"
    return f" in {start}{low:.10g}, {high:.10g}{end}"


def basis(schema, parts):
    """Name the table that has most of this one's rows, and no key that this one lacks."""
    own, found, most = schema["properties"], None, 3
    for name, part in parts.items():
        keys = part["properties"]
        is_simpler = keys.keys() < own.keys() or (
            name == "Distribution" and keys.keys() == own.keys()
        )
        shared = sum(own.get(key) == value for key, value in keys.items())
        if part is not schema and is_simpler and shared > most:
            found, most = name, shared
    return found


def section(name, schema, linked, parts):
    yield f"\n## {name}\n\n{schema['description']}\n"
    if base := basis(schema, parts):
        link = describe({"$ref": base}, linked)
        yield f"It has the keys of {link}, with these added or changed.\n"
        schema = schema | {
            kind: {key: x for key, x in schema[kind].items() if parts[base][kind].get(key) != x}
            for kind in parts[base].keys() & {"properties", "patternProperties"}
        }
    yield "| key | value | default | meaning |\n|---|---|---|---|"
    for key, value in schema["properties"].items():
        default = (
            "" if value.get("default", "") in ("", [], {}) else f"`{json.dumps(value['default'])}`"
        )
        default = "required" if key in schema.get("required", ()) else default
        meaning = " ".join(value["description"].split())
        yield f"| `{key}` | {describe(value, linked)} | {default} | {meaning} |"
    for pattern, value in schema.get("patternProperties", {}).items():
        keys = ", ".join(f"`TRAIT_{x}`" for x in pattern.partition("(")[2][:-2].split("|"))
        yield f"| {keys} | {describe(value, linked)} | | {value['description']} |"


def render():
    schema, linked = plain_schema(), []
    lines = [
        "# Design reference\n",
        "Every key of a design file. [Designs](designs.md) explains them by example.",
        '`"$factor"`, or arithmetic on factors, may stand for any value under',
        f"{', '.join(f'`{key}`' for key in VARYING)}.\n",
        "Parameters and their changes lie between -100 and 100.\n",
        "<!-- Generated from difdb/design/ by `python -m tests.design.reference_page`. -->",
        *section("Design", schema, linked, {}),
    ]
    for name in linked:  # grows as it goes
        lines += section(name, schema["$defs"][name], linked, schema["$defs"])
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
