"""Tables of rates from a paper or another program, turned into one row for each rate."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from difdb.errors import InputError, suggest
from difdb.files.cells import as_number, as_text, holds_remarks, is_absent, is_error, name_key
from difdb.files.columns import Sheet
from difdb.files.sheets import read_sheet
from difdb.model.expressions import parse_expression
from difdb.model.external import ITEM_NUMBERS, ITEM_TEXTS
from difdb.model.study import FACT_COLUMNS, RESERVED_NAMES

KINDS = {
    **dict.fromkeys(("detection", "power", "true_positive", "tpr", "true", "1"), True),
    **dict.fromkeys(("false_positive", "type_i_error", "type_1_error", "fpr", "false", "0"), False),
}
"""The words for a kind of rate, each with whether it is of items with DIF."""
OF_A_RATE = ("analysis", "alpha", "kind", "mcse", "replications", "items_tested")
KNOWN = (*OF_A_RATE, *FACT_COLUMNS, *ITEM_TEXTS, *ITEM_NUMBERS)

_OTHER_NAMES = {"method": "analysis", "is_dif": "kind"}
_RATE_COLUMNS = ("rate", "percent", "detection", "power", "false_positive", "type_i_error")
# What SimDesign records about a run.
_BOOKKEEPING = ("sim_time", "seed", "completed", "ram_used", "errors", "warnings")
_DASHES = ("-", "--", "\N{EN DASH}", "\N{EM DASH}")
_MOST_LEVELS = 40


@dataclass(frozen=True)
class RateTable:
    """Where a table is, and how to read it."""

    data: Any
    """A path, a data frame, or a list of rows as dicts."""
    sheet: str | None = None
    rates: Mapping[str, str] = field(default_factory=dict)
    """The columns of rates, each with its analysis, kind or alpha, parted by commas."""
    factors: Sequence[str] | None = None
    """By default, every column that has no other meaning."""
    set: Mapping[str, Any] = field(default_factory=dict)
    """Columns to add: a value, or an expression over the table's own, such as "2 * $n"."""
    percent: bool = False


@dataclass(frozen=True)
class RateRow:
    place: str
    """For messages."""
    rate: float | None
    """A proportion; None where the table has a gap."""
    unit: int
    """100 if the rate, and so its error, was in percent."""
    values: Mapping[str, str]
    """Of the KNOWN columns that it has."""
    levels: Mapping[str, str]


def column_key(name: str) -> str:
    return re.sub(r"\W+", "_", name_key(name)).strip("_")


def read_rate_rows(table: RateTable) -> list[RateRow]:
    sheet = _open(table)
    rates = _rate_columns(sheet, table)
    known = {}
    for column in sheet.columns:
        if column.name not in rates and (key := column_key(column.name)) in KNOWN:
            known[key] = column.name
    for column in sheet.columns:
        if (key := column_key(column.name)) in _OTHER_NAMES:
            known.setdefault(_OTHER_NAMES[key], column.name)
    if "mcse" in known and len(rates) > 1:
        raise InputError(
            f"{sheet.source} has one mcse for {len(rates)} columns of rates. Give each rate a row "
            "of its own, or remove that column."
        )
    factors = _factor_columns(sheet, table, {*rates, *known.values()})
    added = {key: _added_column(sheet, key, given) for key, given in table.set.items()}
    added = {_OTHER_NAMES.get(key, key): values for key, values in added.items()}
    units = {name: _unit(sheet, name, table.percent) for name in rates}
    columns = {column.name: column for column in sheet.columns}
    rows = []
    for position, number in enumerate(sheet.columns[0].rows.tolist()):
        values = {key: columns[name].text(position) for key, name in known.items()}
        values |= {key: own[position] for key, own in added.items()}
        values = {key: text for key, text in values.items() if not is_absent(text)}
        levels = {}
        for factor, name in factors.items():
            levels[factor] = _label(columns[name].text(position), columns[name].where(position))
        for name, meaning in rates.items():
            rate, unit = _rate(
                columns[name].text(position), units[name], columns[name].where(position)
            )
            rows.append(
                RateRow(f"{sheet.source}, row {number}", rate, unit, values | meaning, levels)
            )
    return rows


def _open(table: RateTable) -> Sheet:
    if isinstance(table.data, str | Path):
        return read_sheet(table.data, list(table.rates or _RATE_COLUMNS), table.sheet)
    from difdb.files.memory import read_memory

    return read_memory(table.data, {})


def _rate_columns(sheet: Sheet, table: RateTable) -> dict[str, dict[str, str]]:
    """Give each column of rates with what it says of them."""
    found: dict[str, dict[str, str]] = {}
    for name, words in table.rates.items():
        meaning = found[sheet.column(name).name] = {}
        for word in filter(None, map(str.strip, str(words).split(","))):
            key = "analysis"
            if as_number(word) is not None or column_key(word) in KINDS:
                key = "kind" if as_number(word) is None else "alpha"
            if meaning.setdefault(key, word) != word:
                raise InputError(
                    f"--rate {name}={words}: both {meaning[key]!r} and {word!r} would be the "
                    f'{key}. Write as in "{name}=mh,detection,0.05".'
                )
    for column in () if table.rates else sheet.columns:
        if (key := column_key(column.name)) in _RATE_COLUMNS:
            found[column.name] = {"kind": key} if key in KINDS else {}
    if not found:
        raise InputError(
            f"{sheet.source} has no column rate or percent. Name each column of rates, as in "
            '--rate "MH=mh,detection".'
        )
    return found


def _factor_columns(sheet: Sheet, table: RateTable, used: set[str]) -> dict[str, str]:
    """Give the columns' names, by the names that they get as factors."""
    if table.factors is not None:
        columns = [sheet.column(x) for x in table.factors if column_key(x) not in FACT_COLUMNS]
    else:
        columns = [
            column
            for column in sheet.columns
            if column.name not in used
            and column_key(column.name) not in _BOOKKEEPING
            and not holds_remarks(column.name)
        ]
    factors: dict[str, str] = {}
    for column in columns:
        if table.factors is None and len(column.tally()) > _MOST_LEVELS:
            raise InputError(
                f"{sheet.source}: column {column.name!r} has {len(column.tally()):,} values, and "
                "looks more like a result than a factor. Name the factors with --factor."
            )
        name = re.sub(r"\W+", "_", column.name).strip("_")
        if not name.isidentifier() or column_key(name) in (*RESERVED_NAMES, *KNOWN, *_OTHER_NAMES):
            name = f"factor_{name}"
        if factors.setdefault(name, column.name) != column.name:
            raise InputError(f"{sheet.source}: two columns would be the factor {name}. Rename one.")
    return factors


def _added_column(sheet: Sheet, key: str, given: Any) -> list[str]:
    if key not in (*KNOWN, *_OTHER_NAMES):
        raise InputError(f"--set {key}: rates have no such column. {suggest(key, KNOWN)}")
    text, count = as_text(given), len(sheet.columns[0].rows)
    if "$" not in text:
        return [text] * count
    if re.fullmatch(r"\$[\w.]+|\$`[^`]+`", text):
        return list(map(sheet.column(text[1:].strip("`")).text, range(count)))
    expression, values = parse_expression(text.replace("$`", "`")), {}
    for name in expression.names:
        column = sheet.column(name)
        own = [_label(column.text(row), column.where(row)) for row in range(count)]
        values[name] = ["nan" if is_absent(label) else label for label in own]
    return [as_text(value) for value in expression.evaluate(values).tolist()]


def _label(text: str, place: str) -> str:
    """One spelling for each level, so that 0.50 and 0,5 are the same."""
    if is_error(text) or re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
        raise InputError(
            f"{place}: {text!r} is no clear value. Write numbers with a decimal point, and "
            "without commas between thousands."
        )
    number = as_number(text)
    return "NA" if is_absent(text) else text if number is None else as_text(number)


def _unit(sheet: Sheet, name: str, percent: bool) -> int:
    if percent or column_key(name) != "percent":
        return 100 if percent else 1
    numbers = [x for text in sheet.column(name).tally() if (x := as_number(text)) is not None]
    if numbers and max(numbers) <= 1:  # a spreadsheet shows 0.05 as 5%
        raise InputError(
            f"{sheet.source}: no value of {name!r} is above 1. If they are proportions, name the "
            "column rate. If they are percent, add --percent."
        )
    return 100


def _rate(text: str, unit: int, place: str) -> tuple[float | None, int]:
    if is_absent(text) or text in _DASHES:
        return None, unit
    if text.endswith("%"):
        text, unit = text.removesuffix("%").strip(), 100
    if (number := as_number(text)) is None:
        raise InputError(f"{place}: {text!r} is not a rate. Give the number alone, or leave a gap.")
    if not 0 <= number <= unit:
        advice = "If the rates are in percent, add --percent." if unit == 1 else "Correct it."
        raise InputError(f"{place}: a rate cannot be {text}{'%' * (unit == 100)}. {advice}")
    return round(number / unit, 14), unit
