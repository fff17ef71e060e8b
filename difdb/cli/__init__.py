"""The command line: parse, call a public function, print."""

import errno
import gc
import io
import logging
import os
import sys
from importlib import import_module
from itertools import pairwise
from typing import Annotated

import typer

import difdb
from difdb.cli.shared import say
from difdb.errors import PASSWORD, DifdbError, InputError

# In the order of a study's life, which is the order of --help.
_FAMILIES = (
    *("reproducing", "designs", "running", "inspecting", "questions", "importing"),
    *("plan", "reports", "analyze", "catalogue", "upkeep"),
)
_TAKE_URLS = ("--db", "--to")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"difdb {difdb.__version__}")
        raise typer.Exit


def _take_version(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def build_app() -> typer.Typer:
    """Gather the commands: each module in `commands` has a Typer `app`."""
    app = typer.Typer(
        help="Monte Carlo studies of differential item functioning (DIF).",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # it would print locals, such as a URL's password
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_take_version)
    for family in _FAMILIES:
        app.add_typer(import_module(f"difdb.cli.commands.{family}").app)
    return app


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _refuse_stray_passwords(arguments: list[str]) -> None:
    """Anywhere but after --db or --to, a URL would be repeated in a message or a file's name."""
    for before, argument in pairwise(["", *arguments]):
        if before in _TAKE_URLS or argument.partition("=")[0] in _TAKE_URLS:
            continue
        is_sentence = len(argument.split()) > 1 and not argument.startswith(("host=", "dbname="))
        if PASSWORD.search(argument) and not is_sentence:  # a query may speak of passwords
            raise InputError(
                "An argument holds a password, so it is not repeated here. "
                "A database's URL goes after --db, in quotes."
            )


def main() -> None:
    """Run the command line. This is the one place where errors become messages."""
    # The libraries make millions of lasting objects as they load; looking for garbage among them,
    # then and again at exit, would take a fifth of a short command.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would pipe in a legacy code page
    logger = logging.getLogger("difdb")
    logger.addHandler(_Messages())
    logger.setLevel(logging.INFO)
    try:
        _refuse_stray_passwords(sys.argv[1:])
        build_app()(prog_name="difdb")
    except DifdbError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_status)
    except MemoryError:
        say("Error: out of memory. What was committed is kept. Use fewer --workers, or less data.")
        sys.exit(1)
    except OSError as error:
        # A reader that leaves early is EPIPE elsewhere, on which Typer exits in this same way.
        if os.name != "nt" or error.errno != errno.EINVAL or error.filename:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        sys.exit(1)
    finally:
        gc.freeze()
