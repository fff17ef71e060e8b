"""DIF procedures on real responses, with no database."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from difdb import methods
from difdb.api.arguments import Modules, as_list, load_methods
from difdb.errors import InputError, suggest
from difdb.files import Layout, Responses, read_responses, responses_from_memory
from difdb.methods.adjustments import ADJUSTMENTS
from difdb.methods.registry import find_method
from difdb.records.arrays import Floats
from difdb.records.choices import Adjustment, check_choice
from difdb.records.datasets import DataSets
from difdb.records.statistics import EFFECT_CLASSES, ItemStatistics, Status
from difdb.records.study import Analysis
from difdb.records.table import Table

Label = str | float


def analyze(
    data: Any,
    *,
    group: Any,
    reference: Label,
    method: str | Sequence[str] = "mh",
    options: Mapping[str, Any] | None = None,
    alpha: float = 0.05,
    adjust: Adjustment | None = None,
    seed: int = 0,
    methods_from: Modules = (),
    **layout: Any,
) -> Table:
    """Test each item for DIF, and give a row for each method and item.

    Args:
        data: The path of a CSV, TSV, xlsx or SPSS file; a data frame; a dict of columns; or a
            [person, item] array, whose items are named "1", "2", ...
        group: The column of groups or, for data in memory, each person's group.
        reference: The reference group's value.
        method: One or several methods. "NAME=METHOD" gives one a name of its own.
        options: The methods' options. "KEY" goes to each method that has it, "NAME.KEY" to one.
        alpha: The level at which an item is flagged.
        adjust: "holm" or "bh", to flag on those p-values in place of the plain ones.
        seed: For methods that draw random numbers.
        methods_from: Modules or .py files that define methods of your own.
        **layout: `focal`, `items`, `ignore`, `missing`, `scores`, `long` and `sheet`, as in
            `difdb.files.Layout`.

    Example:
        >>> table = analyze("exam.csv", group="sex", reference="F", method=["mh", "logistic"])
        >>> [row["item"] for row in table if row["flagged"]]  # doctest: +SKIP
    """
    _check_settings(alpha, adjust, seed)
    load_methods(methods_from)
    analyses = _resolve(as_list(method), options or {})
    stratifiers = dict.fromkeys(each.options.get("stratify_by") for each in analyses)
    scored = _read(data, group, reference, [name for name in stratifiers if name], layout)
    for analysis in analyses:
        _check(analysis, scored)
    data_sets = _as_data_sets(scored, seed)
    notes, parts = [*scored.notes, _describe(scored)], []
    for analysis in analyses:
        statistics = methods.compute(analysis, data_sets)
        parts.append(_columns(analysis, statistics, scored.item_names, alpha, adjust))
        notes += [f"{analysis.name}: {note}" for note in _notes(statistics, len(scored.groups))]
    names = tuple(dict.fromkeys(name for part in parts for name in part))
    blank = [None] * len(scored.item_names)
    rows = [row for part in parts for row in zip(*(part.get(n, blank) for n in names), strict=True)]
    return Table(names, rows, tuple(notes))


def list_methods(name: str | None = None, *, methods_from: Modules = ()) -> Table:
    """List every method, or the named one: a row for the method, then one for each option."""
    load_methods(methods_from)
    table = methods.list_methods()
    if name is None:
        return table
    find_method(name)
    return Table(table.columns, [row for row in table.rows if row[0] == name])


def _check_settings(alpha: float, adjust: Adjustment | None, seed: int) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. Give a level between 0 and 1, such as 0.05.")
    check_choice("adjust", adjust, Adjustment, optional=True)
    if not 0 <= seed < 2**64:
        raise InputError(f"seed is {seed}. Give a whole number from 0 to 2^64 - 1.")


def _resolve(entries: Sequence[str], options: Mapping[str, Any]) -> list[Analysis]:
    named = {entry.split("=")[0]: find_method(entry.split("=", 1)[-1]) for entry in entries}
    if not named or len(named) < len(entries):
        raise InputError(
            "Name each method once. To run one with two sets of options, give each run a name, "
            "as in low=mh."
        )
    given: dict[str, dict[str, Any]] = {name: {} for name in named}
    for key in sorted(options, key=lambda key: "." in key):  # one method's own setting wins
        name, _, option = key.rpartition(".")
        if name and name not in named:
            raise InputError(f"The option {key!r} is for no method here. {suggest(name, named)}")
        takers = [each for each in named if option in named[each].options.model_fields]
        for each in [name] if name else takers or named:  # with no taker, the first refuses it
            given[each][option] = options[key]
    return [
        methods.resolve_analysis(name, found.name, given[name], from_text=True)
        for name, found in named.items()
    ]


def _read(
    data: Any, group: Any, reference: Label, covariates: Sequence[str], layout: Mapping[str, Any]
) -> Responses:
    is_column = np.ndim(group) == 0
    name = str(group) if is_column else "(group)"
    meaning = Layout.of(layout, group=name, reference=reference, covariates=covariates)
    if not isinstance(data, str | PathLike):
        return responses_from_memory(data, meaning, None if is_column else group)
    if not is_column:
        raise InputError("With a file, group is the name of one of its columns.")
    return read_responses(Path(data), meaning)


def _check(analysis: Analysis, scored: Responses) -> None:
    methods.check_analysis(
        analysis,
        item_names=scored.item_names,
        item_blocks=None,
        categories=scored.categories,
        group_count=len(scored.group_names),
        has_truth=False,
        covariates={
            name: max(int(codes.max()), 0) + 1 for name, codes in scored.covariates.items()
        },
    )


def _as_data_sets(scored: Responses, seed: int) -> DataSets:
    return DataSets(
        responses=scored.responses[None],
        groups=scored.groups,
        item_names=scored.item_names,
        categories=scored.categories,
        seeds=np.array([seed], np.uint64),
        has_missing=scored.has_missing,
        covariates={name: codes[None] for name, codes in scored.covariates.items()},
    )


def _columns(
    analysis: Analysis,
    statistics: ItemStatistics,
    items: Sequence[str],
    alpha: float,
    adjust: Adjustment | None,
) -> dict[str, Sequence[Any]]:
    def first(values: Floats | None) -> Floats:
        return np.full(len(items), np.nan) if values is None else values[0]

    p_values = {"none": first(statistics.p_value)}
    p_values |= {name: rule(p_values["none"]) for name, rule in ADJUSTMENTS.items()}
    flags = (
        p_values[adjust or "none"] <= alpha
        if analysis.has_p_value
        else first(statistics.decision) == 1
    )
    classes = _plain(first(statistics.effect_class), int)
    columns: dict[str, Sequence[Any]] = {
        "method": [analysis.name] * len(items),
        "item": items,
        "statistic": _plain(first(statistics.statistic)),
        "df": _plain(first(statistics.df), lambda df: int(df) if df.is_integer() else df),
        "p_value": _plain(p_values["none"]),
        **{f"p_{name}": _plain(p_values[name]) for name in ADJUSTMENTS},
        "effect": _plain(first(statistics.effect)),
        "effect_se": _plain(first(statistics.effect_se)),
        "effect_class": [None if each is None else EFFECT_CLASSES[each] for each in classes],
        "status": [Status(code).name.lower() for code in statistics.status[0].tolist()],
        "flagged": flags.tolist(),
    }
    for name, values in statistics.details.items():
        columns.setdefault(name, _plain(values[0], int if name == "persons" else None))
    return columns


def _plain(values: Floats, convert: Any = None) -> list[Any]:
    """Give Python values, with None for what is not finite."""
    return [
        (convert(value) if convert else value) if finite else None
        for value, finite in zip(values.tolist(), np.isfinite(values), strict=True)
    ]


def _describe(scored: Responses) -> str:
    sizes = np.bincount(scored.groups).tolist()
    reference, *focal = (
        f"{name!r} ({size:,})" for name, size in zip(scored.group_names, sizes, strict=True)
    )
    ordered = np.count_nonzero(scored.categories > 2)
    items = f"{len(scored.item_names):,} items"
    if ordered:
        items += f", {ordered:,} of them with ordered categories"
    if scored.has_missing:
        items += f"; {np.count_nonzero(scored.responses < 0):,} missing response(s)"
    return f"Reference {reference}, focal {', '.join(focal)}; {items}."


def _notes(statistics: ItemStatistics, persons: int) -> list[str]:
    notes = []
    if statistics.purification_stop and statistics.purification_passes is not None:
        notes.append(
            f"purification ended after {statistics.purification_passes[0]} retest(s): "
            f"{statistics.purification_stop[0].replace('_', ' ')}."
        )
    used = statistics.details.get("persons", np.empty(0))
    if (fewer := used[used < persons]).size:
        notes.append(f"some tests rest on only {fewer.min():,.0f} of the {persons:,} persons.")
    if (statistics.status == Status.TOO_MANY_MISSING).any():
        notes.append(
            "too few persons answered every matching item. Match on items that most answered, "
            "with the option subtest or anchors, or use irt_lrt."
        )
    return notes
