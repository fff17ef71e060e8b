"""Bringing rates that were found elsewhere into the database."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from difdb.design.bundled import STUDIES
from difdb.design.external import load_external
from difdb.design.reading import read_design
from difdb.design.validation import located
from difdb.errors import InputError
from difdb.manage.importing import import_study
from difdb.store.location import Target
from difdb.store.opening import open_database
from difdb.workflows.arguments import Modules, as_list, load_methods


@dataclass(frozen=True)
class Import:
    """What importing a table did."""

    study: str
    changed: bool
    """False if the database already had just this study."""
    conditions: int
    rates: int
    factors: tuple[str, ...]
    facts: tuple[str, ...]
    """Those that are known, and so can be pooled on."""
    notes: tuple[str, ...]
    """What was assumed."""


def import_rates(
    file: Any,
    *,
    name: str | None = None,
    citation: str | None = None,
    replications: int | None = None,
    rates: Mapping[str, str] | None = None,
    factors: str | Sequence[str] | None = None,
    set: Mapping[str, Any] | None = None,
    analyses: Mapping[str, str | Mapping[str, Any]] | None = None,
    percent: bool = False,
    sheet: str | None = None,
    replace: bool = False,
    force: bool = False,
    methods_from: Modules = (),
    db: Target = None,
) -> Import:
    """Store the rates of a published table or a SimDesign result as an external study.

    Args:
        file: a table (CSV, xlsx, .rds or a data frame), a .toml file that describes several, or
            "kennedy-1994" for the tables of that thesis.
        name: the study's name.
        citation: where the rates come from.
        replications: how many each rate rests on, unless a column says so.
        rates: the columns of rates in a wide table, as {"MH.power": "mh, detection, 0.05"}.
        factors: the columns that tell conditions apart; by default all without another meaning.
        set: facts and other columns to add, as {"item_count": 40, "focal_n": "$n"}.
        analyses: which method each is, as {"lr": {"method": "logistic", "hypothesis": "uniform"}}.
        percent: the rates are in percent.
        sheet: the sheet of a workbook.
        replace: put these rates in place of those imported under this name.
        force: do so even if that study is another's.

    Example:
        import_rates("kennedy-1994")
    """
    load_methods(methods_from)
    table = {"sheet": sheet, "rates": rates, "factors": as_list(factors), "percent": percent}
    described, folder = _describe(file, {key: value for key, value in table.items() if value})
    described |= {key: x for key, x in (("name", name), ("citation", citation)) if x is not None}
    counts = {} if replications is None else {"replications": replications}
    methods = {key: _read_method(each) for key, each in (analyses or {}).items()}
    for key, given in (("set", {**counts, **(set or {})}), ("analyses", methods)):
        if given:
            described[key] = {**described.get(key, {}), **given}
    study = load_external(described, folder)
    with open_database(db, create=True) as database, database.writing() as connection:
        changed = import_study(connection, study, replace=replace, force=force)
    return Import(
        study.name,
        changed,
        conditions=len(study.conditions),
        rates=sum(len(condition.rates) for condition in study.conditions),
        factors=tuple(study.conditions[0].levels),
        facts=tuple(dict.fromkeys(fact for each in study.conditions for fact in each.facts)),
        notes=tuple(study.notes),
    )


def _describe(file: Any, reading: dict[str, Any]) -> tuple[dict[str, Any], Path]:
    """Give a description's keys, and the folder of its files."""
    is_name = isinstance(file, str) and not Path(file).is_file()
    if is_name and (bundled := STUDIES / file / "printed.toml").is_file():
        file = bundled
    if not isinstance(file, str | Path) or Path(file).suffix.lower() != ".toml":
        return {"tables": [{"file": file, **reading}]}, Path()
    if reading:
        raise InputError(f"{file} says how to read its tables. Write {min(reading)} there.")
    with located(f"{file}: "):
        return read_design(Path(file)), Path(file).parent


def _read_method(given: str | Mapping[str, Any]) -> dict[str, Any]:
    """Text is a method and its options, as in "logistic,hypothesis=uniform"."""
    if not isinstance(given, str):
        return dict(given)
    method, *options = re.split(r",\s*(?=\w+\s*=)", given.strip())
    pairs = (option.split("=", 1) for option in options)
    return {"method": method} | {key.strip(): value.strip() for key, value in pairs}
