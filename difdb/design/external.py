"""From tables of rates, and what the user says of them, to an imported study."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from difdb.design import language
from difdb.design.document import write_toml
from difdb.design.validation import Section, canonical, validate
from difdb.errors import InputError, suggest
from difdb.files.cells import as_number
from difdb.files.rate_tables import KINDS, RateRow, RateTable, column_key, read_rate_rows
from difdb.methods import installed_version, resolve_analysis
from difdb.model.external import (
    ITEM_TEXTS,
    MOST_CONDITIONS,
    ExternalCondition,
    ExternalRate,
    ExternalStudy,
)
from difdb.model.items import DIF_TYPES
from difdb.model.study import FACT_COLUMNS, ITEM_COLUMNS, Analysis

UNKNOWN_VERSION = "external"

_TEXTS = (*ITEM_TEXTS, "item_model")
_LEAST_COUNTS = {
    **dict.fromkeys(("replications", "reference_n", "focal_n", "total_n", "group_count"), 2),
    **dict.fromkeys(("items_tested", "form", "form_count", "smallest_n", "cluster_n"), 1),
    **dict.fromkeys(("trait_count", "covariate_count", "booklet_count", "testlet_count"), 0),
}
_NO_DIF = dict.fromkeys(("a_difference", "b_difference", "p_difference"), 0) | {"dif_type": "none"}


class _Table(Section):
    file: Any = None
    rows: list[dict[str, Any]] | None = None
    sheet: str | None = None
    rates: dict[str, str] = Field(default={})
    factors: list[str] | None = None
    set: dict[str, Any] = Field(default={})
    percent: bool = False


class _Description(Section):
    name: language.Name
    citation: Annotated[str, Field(min_length=1)]
    description: str = ""
    set: dict[str, Any] = Field(default={})
    analyses: dict[str, dict[str, Any]] = Field(default={})
    tables: Annotated[list[_Table], Field(min_length=1)]


def load_external(given: Mapping[str, Any], folder: Path = Path()) -> ExternalStudy:
    """`given` has the keys of a description in TOML, whose files are looked for in `folder`."""
    for key, example in (("name", "smith-2004"), ("citation", '"Smith (2004), Table 2"')):
        if not str(given.get(key) or "").strip():
            raise InputError(f"The study needs a {key}. Add one, as in --{key} {example}.")
    described: _Description = validate(_Description, dict(given), "")
    rows = []
    for table in described.tables:
        data = folder / table.file if isinstance(table.file, str | Path) else table.file
        if (data is None) == (table.rows is None):
            raise InputError("Each of the tables needs either a file or rows.")
        settings = table.sheet, table.rates, table.factors, described.set | table.set, table.percent
        rows += read_rate_rows(RateTable(table.rows if data is None else data, *settings))
    filled = [row for row in rows if row.rate is not None]
    if not filled:
        raise InputError(f"{rows[0].place}: the table has no rate, here or in any other row.")
    analyses, notes = _read_analyses(described.analyses, filled)
    conditions = _gather_conditions(filled, analyses)
    if gaps := len(rows) - len(filled):
        notes.append(f"{gaps:,} cells have no rate, and are left out.")
    if not all(row.values.keys() & {"mcse", "items_tested", "item"} for row in filled):
        notes.append(
            "Monte Carlo errors are taken to be those of one item, which is cautious for a mean "
            "over several. To say over how many, add --set items_tested=N."
        )
    document = _write_document(described, list(analyses.values()), conditions)
    texts = described.name, described.citation.strip(), described.description
    return ExternalStudy(*texts, list(analyses.values()), conditions, document, notes)


def load_stored_external(document: str, name: str) -> ExternalStudy:
    return load_external(tomllib.loads(document) | {"name": name})


def _needed(row: RateRow, key: str, example: str) -> str:
    if key not in row.values:
        raise InputError(
            f"{row.place} does not say its {key}. Add a column {key}, or for all rows "
            f"--set {key}={example}."
        )
    return row.values[key]


def _analysis_name(text: str) -> str:
    return re.sub(r"[^\w.+#-]+", "_", text).strip("_")


def _read_analyses(
    given: Mapping[str, Mapping[str, Any]], rows: Sequence[RateRow]
) -> tuple[dict[str, Analysis], list[str]]:
    without_alpha: dict[str, bool] = {}
    for row in rows:
        name = _analysis_name(_needed(row, "analysis", "mh"))
        validate(language.Name, name, f"{row.place}: the analysis")
        without_alpha[name] = without_alpha.get(name, True) and row.values.get("alpha") == "none"
    settings = {_analysis_name(name): dict(each) for name, each in given.items()}
    for name in settings:
        if name not in without_alpha:
            raise InputError(f"--analysis: no rate is of {name!r}. {suggest(name, without_alpha)}")
    analyses: dict[str, Analysis] = {}
    notes = []
    for name, has_no_alpha in without_alpha.items():
        options = settings.get(name, {})
        method = str(options.pop("method", name.lower()))
        if "version" in options:  # as a stored document has it, which needs no method to be loaded
            found = Analysis(name, method, options.get("options", {}), str(options["version"]))
        elif name in settings or installed_version(method):
            found = resolve_analysis(name, method, {"classic": True} | options, from_text=True)
            if name not in settings:
                notes.append(f"{name} is taken for the method {method} in its classic form.")
        else:
            found = Analysis(name, method, {}, UNKNOWN_VERSION)
            notes.append(
                f"{name} is no method of difdb's, so it pools only with imports of that name. If "
                f'it is one, say which, as in --analysis "{name}=logistic,hypothesis=uniform".'
            )
        has_p_value = found.has_p_value and not has_no_alpha
        analysis = Analysis(name, method, found.options, found.version, has_p_value)
        for other in analyses.values():
            if replace(other, name=name) == analysis:
                raise InputError(
                    f"{other.name} and {name} would be the same analysis. Give them one name, or "
                    f'say how they differ, as in --analysis "{name}=mh,purify=true".'
                )
        analyses[name] = analysis
    return analyses, notes


def _value(row: RateRow, key: str) -> Any:
    text = row.values[key]
    if key in _TEXTS:
        if key == "dif_type" and text not in DIF_TYPES:
            raise InputError(f"{row.place}: dif_type is {text!r}. {suggest(text, DIF_TYPES)}")
        return text
    number = as_number(text)
    if key in _LEAST_COUNTS:
        least = _LEAST_COUNTS[key]
        has_thousands = re.fullmatch(r"\d{1,3}[.,]\d{3}", text)
        if has_thousands or number is None or number % 1 or not least <= number < 2**31:
            raise InputError(
                f"{row.place}: {key} is {text!r}. Give a whole number from {least}, "
                "in digits alone."
            )
    elif number is None:
        raise InputError(f"{row.place}: {key} is {text!r}. Give a number.")
    elif (key == "alpha" and not 0 < number < 1) or ("share" in key and not 0 <= number <= 1):
        raise InputError(f"{row.place}: {key} is {text}. Give a proportion: 0.05 for 5%.")
    return canonical(number)


def _facts(row: RateRow) -> dict[str, Any]:
    facts = {key: _value(row, key) for key in FACT_COLUMNS if key in row.values}
    if "reference_n" in facts and "focal_n" in facts:
        total = facts["reference_n"] + facts["focal_n"]
        if facts.setdefault("total_n", total) != total:
            raise InputError(f"{row.place}: total_n is not reference_n + focal_n. Correct one.")
    return {key: facts[key] for key in FACT_COLUMNS if key in facts}


def _rate(row: RateRow, analysis: Analysis) -> ExternalRate:
    assert row.rate is not None
    kind = column_key(_needed(row, "kind", "detection"))
    if kind not in KINDS:
        raise InputError(f"{row.place}: the kind is {kind!r}. Give detection or false_positive.")
    _needed(row, "replications", "100")
    if analysis.has_p_value:
        _needed(row, "alpha", "0.05 (or none, if no p-value decides)")
    replications = _value(row, "replications")
    tests = replications * (_value(row, "items_tested") if "items_tested" in row.values else 1)
    variance = row.rate * (1 - row.rate) / tests
    if "mcse" in row.values:
        error = _value(row, "mcse") / row.unit
        if not 0 <= error <= 0.5:
            raise InputError(f"{row.place}: mcse cannot be so. Give it in the unit of the rate.")
        variance = error**2 or variance  # one that was printed as 0.00 says nothing
    item = {key: _value(row, key) for key in ITEM_COLUMNS if key in row.values}
    alpha = _value(row, "alpha") if analysis.has_p_value else None
    return ExternalRate(
        analysis.name, alpha, KINDS[kind], row.rate, variance, replications, tests, item
    )


def _gather_conditions(
    rows: Sequence[RateRow], analyses: Mapping[str, Analysis]
) -> list[ExternalCondition]:
    factors = list(dict.fromkeys(name for row in rows for name in row.levels))
    rates: dict[tuple[Any, ...], list[ExternalRate]] = {}
    places: dict[tuple[Any, ...], RateRow] = {}
    for row in rows:
        condition = tuple(row.levels.get(name, "NA") for name in factors), *_facts(row).items()
        rate = _rate(row, analyses[_analysis_name(row.values["analysis"])])
        key = condition, rate.analysis, rate.alpha, rate.is_dif, *rate.item_columns.items()
        if (first := places.setdefault(key, row)) is not row:
            raise InputError(
                f"{row.place} gives a rate of {rate.analysis} that {first.place} gave already. If "
                'they are of different items, name these, as with --set "item=$COLUMN". If of '
                "different conditions, add the factor that tells them apart."
            )
        rates.setdefault(condition, []).append(rate)
    if len(rates) > MOST_CONDITIONS:
        raise InputError(f"The limit is {MOST_CONDITIONS:,} conditions. Import these in parts.")
    return [
        ExternalCondition(dict(zip(factors, labels, strict=True)), dict(facts), _with_items(own))
        for (labels, *facts), own in rates.items()
    ]


def _with_items(rates: Sequence[ExternalRate]) -> list[ExternalRate]:
    """Number a condition's single items, unless their names tell them apart."""
    given = []
    for rate in rates:
        given.append(tuple({**rate.item_columns, **({} if rate.is_dif else _NO_DIF)}.items()))
    single = {}
    for rate, item in zip(rates, given, strict=True):
        if rate.tests == rate.replications and rate.item_columns.keys() - _NO_DIF:
            single[item] = rate.item_columns.get("item")
    names = Counter(single.values())
    if None in names or max(names.values(), default=1) > 1:
        single = {item: str(number) for number, item in enumerate(single, 1)}
    named = []
    for rate, item in zip(rates, given, strict=True):
        columns = dict(item) | ({"item": single[item]} if item in single else {})
        ordered = {key: columns[key] for key in ITEM_COLUMNS if key in columns}
        named.append(replace(rate, item_columns=ordered))
    return named


def _write_document(
    described: _Description, analyses: Sequence[Analysis], conditions: Sequence[ExternalCondition]
) -> str:
    rows = []
    for condition in conditions:
        for rate in condition.rates:
            row = {**condition.levels, **condition.facts, **rate.item_columns}
            row |= {"analysis": rate.analysis, "alpha": rate.alpha or "none", "is_dif": rate.is_dif}
            row |= {"rate": rate.rate, "replications": rate.replications}
            row["items_tested"] = rate.tests // rate.replications
            if rate.variance != rate.rate * (1 - rate.rate) / rate.tests:
                row["mcse"] = rate.variance**0.5
            rows.append(row)
    return write_toml(
        {
            "name": described.name,
            "citation": described.citation.strip(),
            "description": described.description,
            "tables": [{"factors": list(conditions[0].levels), "rows": rows}],
            "analyses": {
                each.name: {"method": each.method, "version": each.version, "options": each.options}
                for each in analyses
            },
        }
    )
