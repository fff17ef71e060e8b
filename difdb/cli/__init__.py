"""The command line: parse, call a public function, print."""

import errno
import gc
import io
import logging
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

import difdb
from difdb.cli.shared import say
from difdb.errors import DifdbError

# In the order of a study's life, which is the order of --help.
_FAMILIES = (
    *("reproducing", "designs", "running", "inspecting", "rates"),
    *("regress", "plan", "reports", "analyze", "upkeep"),
)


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
        build_app()(prog_name="difdb")
    except DifdbError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        # A reader that leaves early is EPIPE elsewhere, on which Typer exits in this same way.
        if os.name != "nt" or error.errno != errno.EINVAL or error.filename:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        sys.exit(1)
    finally:
        gc.freeze()
