"""What `analyze` says of one method's statistics: a column for each value, and notes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from difdb.files import Responses
from difdb.model.arrays import Floats
from difdb.model.choices import Adjustment
from difdb.model.statistics import EFFECT_CLASSES, ESTIMATE_PARTS, ItemStatistics, Status
from difdb.report.analyze_layout import was_tested, why_untested
from difdb.stats.adjustments import ADJUSTMENTS
from difdb.stats.flags import is_significant

_MOST_DESCRIBED = 12
_Columns = dict[str, Sequence[Any]]


def item_rows(statistics: ItemStatistics, scored: Responses, alpha: float) -> list[dict[str, Any]]:
    """Give a row for each item or, with tests by group, for each focal group and item."""
    rows, items = [], scored.item_names
    for focal, tests in enumerate(statistics.by_group or [statistics], 1):
        columns = _test_columns(tests, items, alpha)
        if len(statistics.by_group) > 1:
            columns["focal"] = [scored.group_names[focal]] * len(items)
        only = focal if statistics.by_group else None
        for name, values in _by_name(statistics.estimates, 1, scored.group_names, only).items():
            columns.setdefault(name, _plain(values, int if name == "persons" else None))
        for name, value in _by_name(statistics.test_estimates, 0, scored.group_names, only).items():
            columns.setdefault(name, _plain(np.full(len(items), value)))
        rows += [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    return rows


def adjust_p_values(
    rows: Sequence[dict[str, Any]], alpha: float, adjust: Adjustment | None
) -> None:
    """Fill in the adjusted p-values, over all of one method's tests, and flag on any asked."""
    p_values = np.array([row["p_value"] for row in rows], float)
    for name, rule in ADJUSTMENTS.items():
        for row, adjusted in zip(rows, _plain(rule(p_values)), strict=True):
            row[f"p_{name}"] = adjusted
            if name == adjust and adjusted is not None:
                row["flagged"] = bool(is_significant(np.array(adjusted), None, alpha))


def _by_name(
    estimates: Mapping[str, Floats], axes: int, groups: Sequence[str], only: int | None = None
) -> dict[str, Floats]:
    """Give the values of the one data set, with a name for each group's, as in b_group_Asian_se.

    `axes` is how many there are beside those of data sets and groups. The name stays plain if just
    one group has values, or is wanted.
    """
    named = {}
    for name, [values] in estimates.items():
        if values.ndim == axes:
            named[name] = values
        elif only is not None or len(values) == 1:
            named[name] = values[-1 if only is None else only - len(groups)]
        else:
            stem, ending = _split_ending(name)
            for group, own in zip(groups[-len(values) :], values, strict=True):
                named[f"{stem}_{group}{ending}"] = own
    return named


def _split_ending(name: str) -> tuple[str, str]:
    for ending in ESTIMATE_PARTS.values():
        if ending and name.endswith(ending):
            return name.removesuffix(ending), ending
    return name, ""


def has_only_estimates(statistics: ItemStatistics) -> bool:
    """Whether a method that tests no item has estimated something."""
    estimates = [*statistics.estimates.values(), *statistics.test_estimates.values()]
    tests_nothing = not statistics.by_group and (statistics.status == Status.NOT_TESTED).all()
    return bool(tests_nothing) and any(np.isfinite(each).any() for each in estimates)


def _test_columns(statistics: ItemStatistics, items: Sequence[str], alpha: float) -> _Columns:
    def first(values: Floats | None) -> Floats:
        return np.full(len(items), np.nan) if values is None else values[0]

    flags = is_significant(first(statistics.p_value), first(statistics.decision), alpha)
    classes = _plain(first(statistics.effect_class), int)
    return {
        "item": items,
        "statistic": _plain(first(statistics.statistic)),
        "df": _plain(first(statistics.df), lambda df: int(df) if df.is_integer() else df),
        "p_value": _plain(first(statistics.p_value)),
        **{f"p_{name}": [None] * len(items) for name in ADJUSTMENTS},
        "effect": _plain(first(statistics.effect)),
        "effect_se": _plain(first(statistics.effect_se)),
        "effect_class": [None if each is None else EFFECT_CLASSES[each] for each in classes],
        "status": [Status(code).name.lower() for code in statistics.status[0].tolist()],
        "flagged": flags.tolist(),
    }


def _plain(values: Floats, convert: Any = None) -> list[Any]:
    """Give Python values, with None for what is not finite."""
    return [
        (convert(value) if convert else value) if finite else None
        for value, finite in zip(values.tolist(), np.isfinite(values), strict=True)
    ]


def method_notes(
    statistics: ItemStatistics, rows: Sequence[Mapping[str, Any]], scored: Responses
) -> list[str]:
    """Say what the method chose, what it found for the whole test, and what it left out."""
    notes, persons = list(statistics.notes), len(scored.groups)
    if of_test := _describe_estimates(_by_name(statistics.test_estimates, 0, scored.group_names)):
        notes.append(of_test)
    if statistics.purification_stop and statistics.purification_passes is not None:
        notes.append(
            f"purification ended after {statistics.purification_passes[0]} retest(s): "
            f"{statistics.purification_stop[0].replace('_', ' ')}."
        )
    fewest = min(
        (row.get("persons") or persons for row in rows if was_tested(row)), default=persons
    )
    if fewest < persons:
        notes.append(f"some tests rest on only {fewest:,} of the {persons:,} persons.")
    if untested := why_untested(rows):
        notes.append(f"not tested: {untested}.")
    if any(row["status"] == "too_many_missing" for row in rows):
        notes.append(
            "too few persons answered every matching item. Without the options missing=exclude "
            "and classic, everyone who answered an item is kept."
        )
    return notes


def _describe_estimates(values: Mapping[str, Floats]) -> str:
    """As in "impact -0.51 (SE 0.07), whole_test 31.2 (p 0.004)." """
    phrases = []
    for name, value in values.items():
        if _split_ending(name)[1] or not np.isfinite(value):
            continue
        parts = []
        for label, ending in ("SE", "_se"), ("p", "_p"):
            if np.isfinite(values.get(name + ending, np.nan)):
                parts.append(f"{label} {values[name + ending]:.3g}")
        phrases.append(f"{name} {value:.5g}" + (f" ({', '.join(parts)})" if parts else ""))
    if len(phrases) > _MOST_DESCRIBED:
        phrases[_MOST_DESCRIBED:] = ["and more in the csv and json formats"]
    return f"{', '.join(phrases)}." if phrases else ""
