"""The items of a table, in the terms of a design's rows."""

import math
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from difdb.files.cells import holds_remarks, name_key
from difdb.files.item_tables.assembling import ItemFields, ParameterSheet, Reading, TextColumn
from difdb.files.item_tables.formats import open_table
from difdb.files.item_tables.meanings import ColumnMeanings
from difdb.files.item_tables.names import MODELS, TEXT_ROLES, key_of
from difdb.files.item_tables.steps import MEANINGS, Steps, read_steps

_SUMMARIES = ("total", "totals", "sum", "mean", "average", "sd", "median", "min", "max")
_PLAIN_NUMBERS = ("a", "b", "c", "d", "u", "nuisance_a", "a_difference", "b_difference")
_TRUTH_VALUES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WITHOUT_SLOPE = ("rasch", "pc", "pcm")


@dataclass(frozen=True)
class ItemTable:
    rows: list[ItemFields]
    """With the keys of a design's row. Empty cells are left out."""
    places: list[str]
    """Where each row stands, for messages."""
    scale: float | None
    """D, if the table tells it."""
    note: str | None
    """How the table was read, unless it was in a design's own terms."""
    problems: list[str]
    """All that keep the table from being used."""
    unfinished: set[int]
    """The rows that lack something because of those problems."""


def read_item_table(path: str | Path, reading: Reading | None = None) -> ItemTable:
    """Read a table of item parameters. InputError is only for a file that holds no table."""
    reading = reading or Reading()
    table = open_table(Path(path), reading)
    columns = ColumnMeanings(table, reading)
    columns.check_passed_over()
    in_doubt = bool(table.problems)
    steps = read_steps(table, columns, reading)
    if table.columns and not steps and not columns.by_role.keys() & {*_PLAIN_NUMBERS, "par1"}:
        in_doubt = True
        names = ", ".join(each.name for each in table.columns[:20])
        table.object_to(
            f"has no column of a parameter among {names}. Say which is which, as in "
            'columns = { a = "...", b = "..." }.'
        )
    rows, unfinished = [], set()
    for row in range(len(table.row_numbers)):
        item, problems = _read_item(columns, row, steps.get(row))
        rows.append(item)
        table.problems += [f"{table.where(row)}{problem}" for problem in problems]
        if in_doubt or problems or (row in steps and steps[row].convention is None):
            unfinished.add(row)
    _name_items(table, columns, rows)
    return ItemTable(
        rows=rows,
        places=[table.where(row) for row in range(len(rows))],
        scale=table.scale or _known_scale(table, columns),
        note=_write_note(table, columns, steps),
        problems=table.problems,
        unfinished=unfinished,
    )


def _read_item(
    columns: ColumnMeanings, row: int, steps: Steps | None
) -> tuple[ItemFields, list[str]]:
    """Give the item, and its problems as the ends of sentences that begin with its place."""
    item: ItemFields = {}
    problems = []
    cells = {role: column.cells[row] for role, column in columns.by_role.items()}
    numbers = {}
    for role, column in columns.by_role.items():
        if role in ("item", "block", "trait", "testlet"):
            item |= {role: cells[role]} if cells[role] not in ("", "NA") else {}
        elif role == "compensatory":
            if not column.is_blank(row):
                item[role] = _TRUTH_VALUES.get(cells[role].lower(), cells[role])
        elif row in column.numbers:
            numbers[role] = column.numbers[row]
        elif role != "model" and not column.is_blank(row):
            problems.append(
                f", column {column.name!r}: {cells[role]!r} is not a number. Write it like -0.75."
            )
    item |= {role: numbers[role] for role in _PLAIN_NUMBERS if role in numbers}
    item |= {role: x for role, x in numbers.items() if "_" in role}  # such as speed_a
    for role, asymptote in ("logitg", "c"), ("logitu", "u"):
        if role in numbers:
            item[asymptote] = round(_logistic(numbers[role]), 12)
    is_named = "model" in cells and not columns.by_role["model"].is_blank(row)
    named = key_of(cells["model"]) if is_named else ""
    if named and named not in MODELS:
        problems.append(f": the model {cells['model']!r} is none of 1pl to 4pl, grm and gpcm.")
        return item, problems
    if by_position := [numbers.get(f"par{number}") for number in columns.family("par")]:
        problems = problems or _add_by_position(item, named, by_position, numbers.get("categories"))
    elif steps:
        _add_steps(item, steps)
    if item.get("u") == 1:
        del item["u"]
    _add_model(item, named, steps, has_slopes="a" in columns.by_role or bool(by_position))
    if not problems and (steps is None or steps.convention):
        problems = _find_unsupported(item, numbers, columns)
    return item, problems


def _logistic(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def _add_steps(item: ItemFields, steps: Steps) -> None:
    location = item.pop("b", 0)
    if steps.convention == "intercepts":
        item["intercepts"] = steps.values
    elif steps.convention == "offsets":
        item["thresholds"] = [round(location - value, 12) for value in steps.values]
    elif steps.convention == "deviations":
        item["thresholds"] = [round(location + value, 12) for value in steps.values]
    elif steps.convention == "thresholds":
        item["thresholds"] = steps.values


def _add_by_position(
    item: ItemFields, named: str, cells: list[float | None], categories: float | None
) -> list[str]:
    """Read PAR1, PAR2, ... as TestDesign and irtQ do: any slope, the difficulties, and any c."""
    values = [value for value in cells if value is not None]
    if not named:
        return [' has numbered parameters and no model. Name them: columns = { a = "PAR1", ... }.']
    if not values or cells[: len(values)] != values:
        return [" has an empty cell among its parameters. Fill it in."]
    is_polytomous = MODELS[named] in ("grm", "gpcm")
    if not is_polytomous:
        has_slope = len(values) > 1 or MODELS[named] != "1pl"
    elif categories and named in _WITHOUT_SLOPE:
        has_slope = len(values) == categories
    elif named == "pcm":
        return [": PCM does not tell if PAR1 is a slope. Write GPCM if it is, and PC if not."]
    else:
        has_slope = named != "pc"
    item["a"] = values.pop(0) if has_slope else 1
    if is_polytomous and values:
        item["thresholds"] = values
    elif len(values) in (1, 2) or (len(values) == 3 and (values[2] == 1 or named == "4pl")):
        item |= dict(zip("bcu", values, strict=False))
    else:
        return [f" has too {'many' if values else 'few'} parameters for its model. Check it."]
    return []


def _add_model(item: ItemFields, named: str, steps: Steps | None, *, has_slopes: bool) -> None:
    model = MODELS[named] if named else steps and steps.model
    values = item.get("thresholds") or item.get("intercepts") or []
    if named == "rasch" and len(values) > 1:
        model = "gpcm"
    if len(values) == 1 and model not in ("grm", "gpcm") and (model or item.get("c")):
        # A dichotomous item may stand in the column of the first step.
        old, new = ("thresholds", "b") if "thresholds" in item else ("intercepts", "d")
        item[new] = item.pop(old)[0]
    if named in _WITHOUT_SLOPE and has_slopes:
        item.setdefault("a", 1)
    if model and model != "dichotomous":
        item["model"] = model


def _find_unsupported(
    item: ItemFields, numbers: dict[str, float], columns: ColumnMeanings
) -> list[str]:
    problems = []
    steps = len(item.get("thresholds") or item.get("intercepts") or [0])
    if any(numbers.get(f"ak{score}", score) != score for score in columns.family("ak")):
        problems.append(" is a nominal item, which cannot be simulated. Fit it as gpcm.")
    elif steps > 1 and item.get("c"):
        problems.append(
            " has both steps and a c. A polytomous item has no lower asymptote; if c is a "
            "location, as in mirt's rating scale models, give each item's own thresholds instead."
        )
    elif steps > 1 and "d" in item:
        problems.append(" has both steps and a d. Give each item's own thresholds instead.")
    scores = sum(f"ak{score}" in numbers for score in columns.family("ak"))
    categories = numbers.get("categories", scores if "ak0" in numbers else None)
    if categories and categories != steps + 1:
        problems.append(f" has {categories:g} categories but {steps} step(s). Check both.")
    return problems


def _name_items(table: ParameterSheet, columns: ColumnMeanings, rows: list[ItemFields]) -> None:
    """Use R's row names if no column names the items, and object to a row of means."""
    names = table.row_names
    if "item" not in columns.by_role and names and not all(x.isdigit() for x in names.cells if x):
        for item, name in zip(rows, names.cells, strict=True):
            item |= {"item": name} if name not in ("", "NA") else {}
    if "naepid" in columns.keys:  # its tables name a block only beside the first item
        for above, item in pairwise(rows):
            if "block" in above:
                item.setdefault("block", above["block"])
    first = table.columns[0] if table.columns else TextColumn("", [])
    for row, item in enumerate(rows[1:], 1):
        labels = [item.get("item", "")]
        if row >= len(rows) - 5:
            labels += [first.cells[row]] if first.cells.count(first.cells[row]) == 1 else []
        for label in dict.fromkeys(labels):
            if is_summary(label):
                table.problems.append(
                    f"{table.where(row)}: {label!r} looks like a summary of the items above. "
                    "Remove the row, or rename the item."
                )


def is_summary(label: str) -> bool:
    """Whether a row with this label is likely to sum up the others."""
    return name_key(label).rstrip(":") in _SUMMARIES


def _known_scale(table: ParameterSheet, columns: ColumnMeanings) -> float | None:
    keys = columns.keys
    if keys & {"naepid", "dj1"}:
        return 1.7
    has_mirts_intercepts = "a1" in keys and keys & {"d", "d1"} and table.row_names
    if has_mirts_intercepts or {"g", "u"} <= keys or keys & {"ak1", "dffclt", "extrmt1", "catgr1"}:
        return 1
    return None


def _write_note(
    table: ParameterSheet, columns: ColumnMeanings, steps: dict[int, Steps]
) -> str | None:
    clauses = list(table.remarks)
    renamed = []
    for role, column in columns.by_role.items():
        if role in (*_PLAIN_NUMBERS, *TEXT_ROLES) and key_of(column.name) != key_of(role):
            renamed.append(f"{column.name} as {role}")
    if renamed:
        clauses.append(f"took {', '.join(renamed)}")
    if columns.numbers("d") and not table.convention:
        clauses.append(f"{columns.by_role['d'].name} is the intercept")
    if "u" in columns.by_role:
        clauses.append(f"{columns.by_role['u'].name} is the upper asymptote")
    if columns.family("par"):
        clauses.append("the parameters are in the order a, b, c, or a and the thresholds")
    conventions = {each.convention for each in steps.values()} - {"thresholds"}
    for convention in MEANINGS:
        if convention in conventions and not table.convention:
            clauses.append(f"the steps are {MEANINGS[convention]}")
    if implied := sorted({each.model for each in steps.values() if each.model}):
        clauses.append(f"its columns are those of {' and '.join(implied)} items")
    others = [each.name for each in columns.passed_over if not holds_remarks(each.name)]
    if others:
        clauses.append(f"passed over {', '.join(others)}")
    return f"{table.source}: {'; '.join(clauses)}." if clauses else None
