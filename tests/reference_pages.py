"""Writes docs/commands.md and docs/python.md from the code: `python -m tests.reference_pages`."""

import dataclasses
import inspect
import re
import textwrap
from pathlib import Path

import typer
from typer.main import get_command

import difdb
from difdb.cli import build_app

DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- Generated from the code by `python -m tests.reference_pages`. -->"


def cell(text):
    return " ".join(text.split()).replace("|", r"\|")


def commands_of(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def row_of(command, option):
    usage, meaning = option.get_help_record(typer.Context(command))
    return f"| `{cell(usage)}` | {cell(meaning)} |"


def command_page():
    """An option that commands have alike is explained once."""
    commands = dict(commands_of(get_command(build_app())))
    rows = {
        name: {x: row_of(command, x) for x in command.params if x.param_type_name == "option"}
        for name, command in commands.items()
    }
    every = [row for own in rows.values() for row in own.values()]
    shared = [row for row in dict.fromkeys(every) if every.count(row) > 1]
    lines = ["# Command reference", "", MARK, "", "`difdb COMMAND --help` prints the same.", ""]
    head = ["| option | meaning |", "|---|---|"]
    for name, command in commands.items():
        arguments = command.collect_usage_pieces(typer.Context(command))[1:]
        lines += [
            f"## {name}",
            "",
            f"`{re.sub('[{}]', '', ' '.join(['difdb', name, *arguments]))}`",
            "",
        ]
        lines += [inspect.cleandoc(command.help), ""]
        if own := [row for row in rows[name].values() if row not in shared]:
            lines += [*head, *own, ""]
        if also := [max(x.opts, key=len) for x, row in rows[name].items() if row in shared]:
            lines += [f"[Shared](#shared-options): {', '.join(f'`{x}`' for x in also)}.", ""]
    return "\n".join([*lines, "## Shared options", "", *head, *sorted(shared), ""])


def signature_of(function):
    parameters = [
        each.replace(annotation=inspect.Parameter.empty)
        for each in inspect.signature(function).parameters.values()
    ]
    return re.sub(r" at 0x\w+", "", str(inspect.Signature(parameters))).replace("'", '"')


def described(name, value):
    text = inspect.getdoc(value) or ""
    text = text.partition("\nOptions:\n")[0]  # those of the commands
    text, _, example = text.partition("\nExample:\n")
    summary, *sections = re.split(r"\n(?=(?:Args|Raises|Returns):\n)", text)
    if inspect.isclass(value):
        fields = (
            [x.name for x in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        )
        summary = "" if summary.startswith(f"{value.__name__}(") else summary
        members = [f"{x}()" for x, y in vars(value).items() if callable(y) and x[0] != "_"]
        has = f"It has {', '.join(f'`{x}`' for x in fields + members)}." if fields else ""
        return [f"## {name}", "", f"{summary.strip()} {has}".strip(), ""]
    lines = [f"## {name}", "", f"`difdb.{name}{signature_of(value)}`", "", summary.strip(), ""]
    for section in sections:
        for entry in re.split(r"\n(?=\S)", textwrap.dedent(section.partition("\n")[2]).strip()):
            key, _, meaning = " ".join(entry.split()).partition(": ")
            if key != "db":
                lines.append(f"- `{key}`: {meaning}")
    if example:
        lines += ["", "```py", textwrap.dedent(example).strip(), "```"]
    return [*lines, ""]


def python_page():
    lines = [
        *("# Python reference", "", MARK, ""),
        "Every command is a function of `difdb`, and `help(difdb.NAME)` prints its entry. An "
        "argument without a line here is the [command's option](commands.md) of that name. `db` is "
        "an SQLite file or a `postgresql://` URL; by default `DIFDB_URL`, else `./difdb.sqlite`.",
        "",
    ]
    for name in sorted(difdb.__all__, key=lambda name: (name[0].isupper(), name)):
        if callable(value := getattr(difdb, name)):
            lines += described(name, value)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


PAGES = {"commands.md": command_page, "python.md": python_page}

if __name__ == "__main__":
    for file, render in PAGES.items():
        (DOCS / file).write_text(render(), encoding="utf-8")
