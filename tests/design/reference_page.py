"""Writes docs/design-reference.md from the models: `python -m tests.design.reference_page`."""

import json
import re
from pathlib import Path

from difdb.design.json_schema import plain_schema
from difdb.design.language import VARYING

PAGE = Path(__file__).parents[2] / "docs" / "design-reference.md"
WORDS = {"string": "text", "object": "table"}
# Kinds of value that many keys take, and that the head of the page explains.
SHORT = {
    "number(s); or [Distribution](#distribution); or [Spaced](#spaced)": "*values*",
    "number; or [Distribution](#distribution)": "*value*",
    "integer; or text": "*name*",
    "number; or text": "*code*",
}


def describe(schema, linked):
    """Say what a value may be, noting in `linked` the tables that it names."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        linked += [name] * (name not in linked)
        return f"[{name}](#{name.lower()})"
    if "oneOf" in schema:
        first, *others = (describe(each, linked) for each in schema["oneOf"])
        if others[0] == f"list of {first}":
            first, others = re.sub(r"\w+", r"\g<0>(s)", first, count=1), others[1:]
        choices = "; or ".join([first, *others])
        return SHORT.get(choices, choices)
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
        yield f"As {link}, with:\n"
        schema = schema | {
            kind: {key: x for key, x in schema[kind].items() if parts[base][kind].get(key) != x}
            for kind in parts[base].keys() & {"properties", "patternProperties"}
        }
    yield "| key | value | meaning |\n|---|---|---|"
    for key, value in schema["properties"].items():
        kind, default = describe(value, linked), value.get("default", "")
        if key in schema.get("required", ()):
            kind += "; **required**"
        elif default not in ("", []) and not isinstance(default, dict):
            kind += f"; default `{json.dumps(default)}`"
        yield f"| `{key}` | {kind} | {' '.join(value['description'].split())} |"
    for pattern, value in schema.get("patternProperties", {}).items():
        keys = ", ".join(f"`TRAIT_{x}`" for x in pattern.partition("(")[2][:-2].split("|"))
        yield f"| {keys} | {describe(value, linked)} | {value['description']} |"


def render():
    schema, linked = plain_schema(), []
    lines = [
        "# Design reference\n",
        "Every key of a design file. [Designs](designs.md) explains them by example.",
        '`"$factor"`, or arithmetic on factors, may stand for any value under',
        f"{', '.join(f'`{key}`' for key in VARYING)}.\n",
        "Parameters and their changes lie between -100 and 100.",
        "A *value* is a number or a [Distribution](#distribution); *values* may",
        "also be a list or [Spaced](#spaced). A *name* is text or a position from 1, and a *code*",
        "text or a number. With (s), give one or a list.\n",
        "<!-- Generated from difdb/design/ by `python -m tests.design.reference_page`. -->",
        *section("Design", schema, linked, {}),
    ]
    for name in linked:  # grows as it goes
        lines += section(name, schema["$defs"][name], linked, schema["$defs"])
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
