"""Giving a command the options of a question, from their one declaration."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any

import typer

from difdb.cli.shared import split_commas
from difdb.errors import InputError
from difdb.model.query_options import QUERY_OPTIONS, QueryOption

Command = Callable[..., None]

_ASSIGNING = re.compile(r"(?<![<>=!])=(?!=)")


def with_query_options(names: Sequence[str]) -> Callable[[Command], Command]:
    """The command's `**options` get those that were given, as the public functions take them."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            options = {}
            for name in names:
                option, given = QUERY_OPTIONS[name][1], values.pop(name)
                if (given or given == 0) and given != option.default:
                    options[name] = _from_text(name, option, given)
            command(**values, **options)

        *own, _ = inspect.signature(command).parameters.values()
        first = [each for each in own if each.name not in ("format", "db")]
        parameters = [*first, *map(_parameter, names), *own[len(first) :]]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    kind, option = QUERY_OPTIONS[name]
    text, default = option.help, option.default
    if option.metavar:
        kind = list[float] if option.each is float and not option.is_per_analysis else list[str]
        kind, text, default = kind | None, f"{text} Repeatable.", None
    described = typer.Option(_flag(name), metavar=option.metavar, help=text)
    return inspect.Parameter(
        name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=default,
        annotation=Annotated[kind, described],
    )


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _from_text(name: str, option: QueryOption, given: Any) -> Any:
    if name in ("by", "name"):
        return split_commas(given)
    if not option.is_per_analysis:
        return given
    values: dict[str | None, Any] = {}
    for text in given:  # each is NAME=VALUE or, for all other analyses, just VALUE
        *before, value = _ASSIGNING.split(text)
        analysis = "=".join(before).strip() or None
        if analysis in values and option.each is not float:
            raise InputError(
                f"{_flag(name)} {text!r}: give one for each analysis, as NAME={value}."
            )
        try:
            values.setdefault(analysis, []).append(option.each(value))
        except ValueError as error:
            raise InputError(f"{_flag(name)} is {value!r}; write 1.5 or mh=1.5.") from error
    return {analysis: each if len(each) > 1 else each[0] for analysis, each in values.items()}
