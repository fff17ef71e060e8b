"""A JSON Schema of the design file, for editors."""

from typing import Annotated, Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from difdb.design import language
from difdb.design.item_rows import Row, TableFile
from difdb.design.plain_tables import PlainFile, PlainRows
from difdb.design.validation import either
from difdb.methods import list_methods

_LEVEL = {"$ref": "#/$defs/Level"}
_FIXED_PARTS = ("Analysis", "Rule", "Crossing", "Override", "TableFile", "PlainFile")


class _TomlSchema(GenerateJsonSchema):
    """TOML has no null, and a key that is left out is simply absent."""

    def nullable_schema(self, schema: Any) -> Any:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Any:
        generated = super().default_schema(schema)
        return {key: x for key, x in generated.items() if key != "default" or x is not None}

    def is_instance_schema(self, schema: Any) -> Any:
        """A table of rows, the one kind of value that is read before it is validated."""
        kind = schema["cls"]
        file, row = (PlainFile, kind.ROW) if issubclass(kind, PlainRows) else (TableFile, Row)
        table = Annotated[Any, either(text=str, table=file, list=list[row])]  # type: ignore[valid-type]
        return self.generate_inner(TypeAdapter(table).core_schema)

    def model_schema(self, schema: Any) -> Any:
        generated = super().model_schema(schema)
        if keys := generated.pop("traitKeys", None):
            value = generated["additionalProperties"] | {"description": keys["description"]}
            generated |= {
                "patternProperties": {keys["pattern"]: value},
                "additionalProperties": False,
            }
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def plain_schema() -> dict[str, Any]:
    """Give the schema of a design in which nothing is "$factor"."""
    return language.Design.model_json_schema(schema_generator=_TomlSchema)


def design_json_schema() -> dict[str, Any]:
    """Give the JSON Schema of a design file. Checks that span keys are left to registration."""
    schema = plain_schema()
    parts = schema["$defs"]
    for name, part in parts.items():
        if name not in _FIXED_PARTS:
            for keys in part.keys() & {"properties", "patternProperties"}:
                part[keys] = {key: _open(each) for key, each in part[keys].items()}
    for key in language.VARYING:
        schema["properties"][key] = _open(schema["properties"][key])
    level = {"type": "string", "pattern": r"\$[A-Za-z_]", "description": "A level, or arithmetic."}
    literal = {
        "type": "object",
        "properties": {"literal": {"type": "string"}},
        "required": ["literal"],
        "description": "Text in which $ stands for no factor.",
    }
    parts["Level"] = {"anyOf": [level, literal]}
    parts["Analysis"]["properties"]["method"]["examples"] = list(
        dict.fromkeys(list_methods().column("method"))
    )
    return {"$schema": _TomlSchema.schema_dialect, **schema, "title": "difdb design"}


def _open(schema: dict[str, Any]) -> dict[str, Any]:
    """Let "$factor" stand for the value, or for any value within it."""
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    choices = schema.get("oneOf") or [{key: x for key, x in schema.items() if key not in notes}]
    opened = [
        choice
        | {
            key: _open(choice[key])
            for key in ("items", "additionalProperties")
            if isinstance(choice.get(key), dict)
        }
        for choice in choices
    ]
    return notes | {"anyOf": [*opened, _LEVEL]}
