"""Checking a part of a design against its model, and saying what is wrong in the file's terms."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from typing import Annotated, Any, Union, cast

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    GetPydanticSchema,
    Tag,
    TypeAdapter,
    ValidationError,
)
from pydantic import model_validator as validator

from difdb.errors import InputError, suggest

_SHAPES = {"number": "a number", "text": "text", "list": "a list", "table": "a table"}
_TAG = "\0"
_MOST_PROBLEMS = 50


class LiteralText(str):
    """Text in which $ stands for no factor. A file writes it as { literal = "$5" }."""


_SHAPE_OF = {int: "number", float: "number", str: "text", LiteralText: "text", list: "list"}


class Section(BaseModel):
    """A table of the design file."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        arbitrary_types_allowed=True,
        defer_build=True,
    )

    @validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if not cls.takes(key):
                    raise ValueError(f"has the unknown key {key!r}. {suggest(key, _keys(cls))}")
        return given

    @classmethod
    def takes(cls, key: str) -> bool:
        if key in _keys(cls):
            return True
        if extra := cast(dict[str, Any] | None, cls.model_config.get("json_schema_extra")):
            return bool(re.match(extra["traitKeys"]["pattern"], key, re.ASCII))
        return cls.model_config["extra"] == "allow"

    def given(self, *keys: str) -> list[str]:
        """Give those of the keys that the file sets."""
        return [key for key in keys if key in self.model_fields_set]


def trait_keys(endings: str, meaning: str) -> ConfigDict:
    """Let a section have keys such as speed_a, which begin with the name of any trait."""
    keys = {"pattern": rf"^[A-Za-z]\w*_({endings})$", "description": meaning}
    return ConfigDict(extra="allow", json_schema_extra={"traitKeys": cast(Any, keys)})


@cache
def _keys(model: type[Section]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def either(**choices: Any) -> GetPydanticSchema:
    """Annotate a value of several shapes, so that a fault is reported for its own shape alone.

    A choice is named number, text, list or table, or else for a key that marks its kind of table.
    """

    def choose(value: Any) -> str:
        if isinstance(value, dict):
            return _TAG + next((key for key in value if key in choices), "table")
        return _TAG + _SHAPE_OF.get(type(value), "")

    shapes = " or ".join(dict.fromkeys(_SHAPES.get(name, "a table") for name in choices))
    tagged = tuple(Annotated[kind, Tag(_TAG + name)] for name, kind in choices.items())
    message = f"Input should be {shapes}"
    chooser = Discriminator(choose, custom_error_type="shape", custom_error_message=message)
    kind = Annotated[Union[tagged], chooser]  # type: ignore[valid-type]  # noqa: UP007
    return GetPydanticSchema(lambda source, handler: handler.generate_schema(kind))


_adapters: dict[int, tuple[Any, TypeAdapter[Any]]] = {}


def validate(kind: Any, value: Any, key: str, whole: str = "The design") -> Any:
    """Give `value` as a `kind`, or raise InputError naming its first fault under `key`."""
    if id(kind) not in _adapters:  # not every type can be hashed
        _adapters[id(kind)] = kind, TypeAdapter(kind)
    try:
        return _adapters[id(kind)][1].validate_python(value, strict=True)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0], key, whole)) from None


def _explain(problem: Mapping[str, Any], key: str, whole: str) -> str:
    for step in problem["loc"]:
        if isinstance(step, int):
            key += f"[{step + 1}]"
        elif not step.startswith(_TAG) and step != "[key]":
            key += f".{step}"
    key = key.strip(".") or whole
    if problem["type"] == "missing":
        return f"{key} is missing. Add it."
    if problem["type"] == "value_error":
        return f"{key} {problem['ctx']['error']}"
    if problem["type"] == "too_short":
        return f"{key} has too few values. Give at least {problem['ctx']['min_length']}."
    if problem["type"] == "too_long":
        return f"{key} has too many values. Give at most {problem['ctx']['max_length']:,}."
    for bound, words in ("ge", "at least"), ("le", "at most"):
        if (limit := problem.get("ctx", {}).get(bound)) is not None:
            return (
                f"{key} is {show(problem['input'])}, but it should be {words} {canonical(limit):,}."
            )
    wanted = {
        "list_type": "be a list in brackets, such as [1, 2]",
        "model_type": "be a table",
        "dict_type": "be a table",
        "int_type": "be a whole number",
        "string_type": "be text, in quotes",
        "bool_type": "be true or false",
    }.get(problem["type"], problem["msg"].partition(" should ")[2].replace("a valid ", "a "))
    return f"{key} is {show(problem['input'])}, but it should {wanted}."


def show(value: Any) -> str:
    """Write a value for a message, much as the file has it."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:57]}..."


@contextmanager
def located(place: str) -> Iterator[None]:
    """Add to the message of any InputError where it arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{error}") from error.__cause__


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    """Add the message of any InputError to `problems`, and go on."""
    try:
        yield
    except InputError as error:
        problems.append(str(error))


def list_problems(problems: Sequence[str]) -> str:
    """Put a table's problems in one message. One that many rows share is given once."""
    rows_by_problem: dict[tuple[str, str], list[str]] = {}
    for problem in dict.fromkeys(problems):
        parts = re.fullmatch(r"(.*?(?:, row |items\[|bank\[|table\[))(\d+)(.*)", problem)
        before, row, after = parts.groups() if parts else (problem, "", "")
        rows_by_problem.setdefault((before, after), []).append(row)
    lines = []
    for (before, after), (first, *others) in rows_by_problem.items():
        more = f" and {len(others) - 10:,} more" if len(others) > 10 else ""
        also = f" (Also row {', '.join(others[:10])}{more}.)" if others else ""
        lines.append(f"{before}{first}{after}{also}")
    if len(lines) == 1:
        return lines[0]
    count = len(lines)
    if count > _MOST_PROBLEMS:
        lines[_MOST_PROBLEMS:] = [f"... and {count - _MOST_PROBLEMS:,} more."]
    return f"The table has {count:,} problems." + "".join(f"\n  {line}" for line in lines)


def canonical(value: Any) -> Any:
    """Give JSON data in which equal numbers are written alike: 1.0 as 1, and -0.0 as 0."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, dict):
        return {key: canonical(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [canonical(each) for each in value]
    return value


_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def digest(value: Any) -> str:
    """Hash canonical JSON data, whatever the order of its keys."""
    return sha256(_encode(value).encode()).hexdigest()[:32]
