"""Options and output that commands have in common."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Annotated, Any

import typer

from difdb.errors import InputError
from difdb.model.choices import TableFormat
from difdb.model.table import Table
from difdb.report.formats import count_keys, fit_to_terminal, overflows_terminal, write_table
from difdb.report.manuscript_tables import write_sections

Repeated = list[str] | None


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


DbOption = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="PATH_OR_URL",
        help="SQLite file or postgresql:// URL. Default: DIFDB_URL, else ./difdb.sqlite.",
    ),
]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Do it even if the study belongs to someone else.")
]
FormatOption = Annotated[TableFormat, typer.Option("--format", help="How to print the table.")]
ModulesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--methods-from",
        metavar="MODULE",
        help="Load your own methods and generators from this module, .py or .R file. Repeatable.",
    ),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]
ReplicationsOption = Annotated[
    int | None, typer.Option(metavar="N", help="Replications per condition, over the design's.")
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(metavar="EXPR", help='Such as "n >= 400" or "block = core". Repeatable.'),
]
WorkersOption = Annotated[
    int | None, typer.Option(metavar="N", help="Cores to compute on. Default: all cores.")
]
StudiesArgument = Annotated[
    list[str] | None, typer.Argument(metavar="STUDY", help="Default: every study.")
]
StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="The study's name.")]


def split_commas(values: list[str] | None) -> list[str]:
    """Read a repeatable option whose values may also come as a,b."""
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def read_pairs(flag: str, texts: Repeated, example: str) -> dict[str, str]:
    """Read a repeatable option such as `--set KEY=VALUE`."""
    pairs: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals or key in pairs:
            raise InputError(f"{flag} {text}: give each name once, as in {flag} {example}.")
        pairs[key] = value
    return pairs


def say(message: str) -> None:
    """Tell the user something, apart from the data on standard output."""
    print(message, file=sys.stderr, flush=True)


def print_table(table: Table, format: TableFormat) -> None:
    """Print a table; in a terminal that is too narrow, as parts that repeat its rows' keys."""
    if format not in ("csv", "json"):
        table = table.as_printed()
    if format == "table" and overflows_terminal(table):
        print_sections(("", part) for part in fit_to_terminal(table, count_keys(table)))
    else:
        _print_whole(table, format)


def _print_whole(table: Table, format: TableFormat) -> None:
    """Print the rows as data and the notes as messages."""
    if format in ("latex", "markdown"):
        write_sections([("", replace(table, notes=()))], format, sys.stdout)
    else:
        write_table(table, format, sys.stdout)
    sys.stdout.flush()
    for note in table.notes:
        say(note)


def print_sections(sections: Iterable[tuple[str, Table]]) -> None:
    """Print titled tables for the terminal."""
    for index, (title, table) in enumerate(sections):
        if index:
            print()
        if title:
            print(title)
        _print_whole(table, "table")


def print_laid_out(
    table: Table, format: TableFormat, layout: Callable[[Table], Iterable[tuple[str, Table]]]
) -> None:
    """Print a table's rows as data, or for the terminal or a page in a layout of its own."""
    if format == "table":
        print_sections(layout(table.as_printed()))
    elif format == "latex":
        write_sections(layout(table.as_printed()), format, sys.stdout)
    else:
        print_table(table, format)
        return
    for note in table.notes:
        say(note)
