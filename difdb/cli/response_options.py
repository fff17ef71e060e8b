"""The options that say how to read a response file, for every command that takes one."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from difdb.cli.shared import Repeated, option, split_commas

ResponseFile = Annotated[
    str, typer.Argument(metavar="FILE", help="Text, a workbook, or SPSS, Stata, SAS, R or Parquet.")
]


def _read_layout(
    group: Annotated[str | None, option("COLUMN", "The column of each person's group.")] = None,
    reference: Annotated[str | None, option("VALUE", "The reference group.")] = None,
    focal: Annotated[
        Repeated, option("VALUE", "A focal group. Repeatable. Default: all the others.")
    ] = None,
    items: Annotated[
        Repeated, option("COLUMNS", "The items, as in q1,q2 or q1:q20 or 'q*'. Default: all.")
    ] = None,
    ignore: Annotated[Repeated, option("COLUMNS", "Columns that are no items.")] = None,
    missing: Annotated[
        Repeated, option("CODES", "Codes for no answer to an item, as in 9,-99 or q7=6.")
    ] = None,
    scores: Annotated[
        str | None,
        option("LOW-HIGH", "The valid scores, as in 1-5 or never,often. Default: as most items."),
    ] = None,
    key: Annotated[
        str | None, option("FILE_OR_LIST", "The right answers, as in B,C,A or q1=B,q2=C.")
    ] = None,
    reverse: Annotated[Repeated, option("ITEMS", "Items whose scores are to be reversed.")] = None,
    as_scored: Annotated[
        bool, typer.Option("--as-scored", help="Pass the checks on the order of scores.")
    ] = False,
    counts: Annotated[str | None, option("COLUMN", "How many persons each row stands for.")] = None,
    weights: Annotated[str | None, option("COLUMN", "Sampling weights.")] = None,
    long: Annotated[
        str | None,
        option("PERSON,ITEM,RESPONSE", "The columns of a file with a row per response."),
    ] = None,
    sheet: Annotated[
        str | None, option("NAME", "The workbook's sheet, or the .rda file's object.")
    ] = None,
    fixed: Annotated[
        Repeated,
        option("NAME=FIRST-LAST", "The columns of a fixed-width file, as in sex=6,q=8-47."),
    ] = None,
    split: Annotated[
        Repeated, option("COLUMNS", "Strings of responses, with a character for each item.")
    ] = None,
    encoding: Annotated[
        str | None, option("NAME", "The text's encoding, such as shift_jis.")
    ] = None,
) -> dict[str, Any]:
    return {
        "group": group,
        "reference": reference,
        "focal": focal or (),
        "items": split_commas(items),
        "ignore": split_commas(ignore),
        "missing": split_commas(missing),
        "scores": _scores(scores or ""),
        "key": key,
        "reverse": split_commas(reverse),
        "as_scored": as_scored,
        "counts": counts,
        "weights": weights,
        "long": split_commas([long or ""]),
        "sheet": sheet,
        "fixed": split_commas(fixed),
        "split": split_commas(split),
        "encoding": encoding,
    }


def _scores(text: str) -> list[str]:
    """Read a range, such as 1-5 or -2:2, or else a list."""
    match = re.fullmatch(r"(-?[\d.]+) *[-:] *([-+]?[\d.]+)", text.strip())
    return [match[1], match[2]] if match else split_commas([text])


def with_layout_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those options, in place of its parameter `layout`, which gets their values."""
    options = inspect.signature(_read_layout).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        layout = _read_layout(**{name: given.pop(name) for name in options})
        command(**given, layout=layout)

    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        parameters += options.values() if name == "layout" else [parameter]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(run)["__signature__"] = inspect.Signature(parameters)
    return run
